"""Random integrands on the unit cube with closed forms: Genz's six families, and peaked and
singular ones in one variable.

A family's formula has parameters a1.., u1.., so all its members share one kernel:

    members = genz.members("gaussian", dims=3, count=100, seed=1)
    results = genz.integrate(pool, members, tmp_path, "--method", "qmc", "--rtol", "1e-4")
    assert genz.coverage(results) >= 0.98

A. Genz, "Testing multidimensional integration routines" (1984), gives the six."""
import cmath
import collections
import itertools
import math
import random
from fractions import Fraction

import numpy

Member = collections.namedtuple("Member", "formula limits parameters value")
Result = collections.namedtuple("Result", "member value error converged")
# `difficulty` is the sum of the a's, from the number of variables.
Family = collections.namedtuple("Family", "formula value difficulty")


def each(joiner, pattern, dims):
    return joiner.join(pattern.replace("#", str(k + 1)) for k in range(dims))


def product_of(factor):
    return lambda a, u: math.prod(map(factor, a, u))


def oscillatory(a, u):
    factors = (cmath.exp(0.5j * c) * math.sin(c / 2) / (c / 2) for c in a)
    return (cmath.exp(2j * math.pi * u[0]) * math.prod(factors)).real


def corner_peak(a, _):
    exact = [Fraction(c) for c in a]
    corners = sum(Fraction((-1) ** size) / (1 + sum(chosen))
                  for size in range(len(a) + 1) for chosen in itertools.combinations(exact, size))
    return float(corners / (math.factorial(len(a)) * math.prod(exact)))


def discontinuous(a, u):
    return math.prod(math.expm1(c * (u[k] if k < 2 else 1)) / c for k, c in enumerate(a))


def gaussian_factor(c, w):
    return math.sqrt(math.pi) / (2 * c) * (math.erf(c * (1 - w)) + math.erf(c * w))


def lorentzian_factor(c, w):
    return c * (math.atan(c * (1 - w)) + math.atan(c * w))


GENZ = {
    "oscillatory": Family(
        lambda d: f"cos(2*pi*u1+{each('+', 'a#*x#', d)})", oscillatory, lambda d: 110 / d**1.5),
    "product-peak": Family(
        lambda d: f"1/({each('*', '(1/a#^2+(x#-u#)^2)', d)})", product_of(lorentzian_factor),
        lambda d: 600 / d**2),
    "corner-peak": Family(
        lambda d: f"(1+{each('+', 'a#*x#', d)})^(-{d + 1})", corner_peak, lambda d: 600 / d**2),
    "gaussian": Family(
        lambda d: f"exp(-({each('+', '(a#*(x#-u#))^2', d)}))", product_of(gaussian_factor),
        lambda d: 100 / d),
    "continuous": Family(
        lambda d: f"exp(-({each('+', 'a#*abs(x#-u#)', d)}))",
        product_of(lambda c, w: -(math.expm1(-c * w) + math.expm1(-c * (1 - w))) / c),
        lambda d: 150 / d**2),
    "discontinuous": Family(
        lambda d: f"where({each('||', 'x#>u#', min(d, 2))},0,exp({each('+', 'a#*x#', d)}))",
        discontinuous, lambda d: 100 / d**2),
}

# In one variable: the formula, its integral, and a1 from a uniform number.
ONE_VARIABLE = {
    "spike": ("exp(-(a1*(x1-u1))^2)", gaussian_factor, lambda r: 10 ** (1 + 5 * r)),
    "spike-on-slope": ("x1+a1*exp(-(a1*(x1-u1))^2)", lambda c, w: 0.5 + c * gaussian_factor(c, w),
                       lambda r: 10 ** (1 + 5 * r)),
    "lorentzian": ("1/(1/a1^2+(x1-u1)^2)", lorentzian_factor, lambda r: 10 ** (1 + 5 * r)),
    "end-power": ("x1^(-a1)+u1", lambda c, w: 1 / (1 - c) + w, lambda r: 0.05 + 0.8 * r),
    "inner-power": ("abs(x1-u1)^(-a1)", lambda c, w: (w ** (1 - c) + (1 - w) ** (1 - c)) / (1 - c),
                    lambda r: 0.05 + 0.65 * r),
    "inner-log": ("a1*log(abs(x1-u1))",
                  lambda c, w: c * (w * math.log(w) + (1 - w) * math.log1p(-w) - 1),
                  lambda r: 1 + r),
}


def member(formula, a, u, value):
    parameters = {f"{name}{k + 1}": x for name, xs in (("a", a), ("u", u))
                  for k, x in enumerate(xs)}
    return Member(formula, [f"x{k + 1}=0:1" for k in range(len(a))], parameters, value)


def members(family, dims=1, count=1, seed=0, difficulty=1.0):
    """`family` is a key of GENZ or of ONE_VARIABLE. `difficulty` scales the a's of the first."""
    rng = random.Random(f"{family} {dims} {seed}")
    found = []
    for _ in range(count):
        u = [rng.uniform(0.02, 0.98) for _ in range(dims)]
        if family in ONE_VARIABLE:
            formula, value, draw = ONE_VARIABLE[family]
            a = [draw(rng.random())]
            found.append(member(formula, a, u, value(a[0], u[0])))
        else:
            shares = [rng.uniform(0.05, 1) for _ in range(dims)]
            total = difficulty * GENZ[family].difficulty(dims)
            a = [total * share / sum(shares) for share in shares]
            found.append(member(GENZ[family].formula(dims), a, u, GENZ[family].value(a, u)))
    return found


def arguments(one):
    """What follows `gpuq integrate` for one member."""
    return [one.formula, *one.limits, *(f"--param={n}={x!r}" for n, x in one.parameters.items())]


def integrate(pool, family_members, directory, *options, together=False):
    """Runs members of one family and dimension as one sweep, with files in `directory`. In several
    variables and for sampling each goes through the full method, unless `together`."""
    first = family_members[0]
    is_adaptive = len(first.limits) == 1 and not {"qmc", "vegas"} & set(options)
    sweeps = [] if together or is_adaptive else ["--breaks=x1=" + ",".join(["-inf"] * 17)]
    for name in first.parameters:
        numpy.save(directory / f"{name}.npy", [m.parameters[name] for m in family_members])
        sweeps.append(f"--sweep={name}=@{directory / name}.npy")
    output = directory / "results.npy"
    done = pool.run("integrate", first.formula, *first.limits, *sweeps, "-o", str(output), *options)
    assert done.returncode in (0, 3), done.stderr
    rows = numpy.load(output)
    assert len(rows) == len(family_members)
    return [Result(m, row[-3], row[-2], bool(row[-1])) for m, row in zip(family_members, rows)]


def coverage(results):
    """The share whose reported error is at least the true one."""
    return sum(abs(r.value - r.member.value) <= r.error for r in results) / len(results)
