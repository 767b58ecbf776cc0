"""Whole integrals with closed forms, each around one part of the language or one option.

Each takes a Draws and the number of variables, and returns a Problem."""

import collections
import itertools
import re

import numpy as np
from mpmath import mp

import composed
from composed import draw_background, product, size_of, sum_of_products, weighted_sum
from composed_blocks import faddeeva, mild
from hard_features import BLOCKS, HALF_LINE, LINE, UNIT, Feature

# `values` and `sizes` have an entry for each component. With `--log` among the `options`, the
# values are logarithms.
Problem = collections.namedtuple("Problem", "formula limits values sizes options", defaults=((),))

POSITIVE_KINDS = {"peak", "support", "dip", "nested", "slope", "singular", "tail", "two-scales",
                  "kink", "step"}


def scalar(integral, options=()):
    return Problem(integral.formula, integral.limits, [integral.value], [integral.size], options)


def in_x(formula):
    return re.sub(r"\bu(\d)\b", r"x\1", formula)


def draw_domain(draw):
    return draw.choice([UNIT, HALF_LINE, LINE], [3, 1, 1])


def mixed(draw, variables):
    return scalar(composed.compose(draw, variables))


def inner(draw, variables):
    """The last variables of a composed integral become those of inner integrals."""
    depth = draw.choice([1, 2], [4, 1]) if variables == 1 else 1
    draw.kinds.add(f"inner-{depth}")
    integral = composed.compose(draw, variables + depth)
    formula = integral.formula
    for k in range(variables + depth, variables, -1):
        formula = "integral(x{}={}:{}, {})".format(k, *integral.limits[k - 1], formula)
    return scalar(integral._replace(formula=formula, limits=integral.limits[:variables]))


# Several outputs


def components(draw, variables):
    """Each has hard features of its own, and some are far smaller than the others."""
    domain = draw_domain(draw)
    features = [sum_of_products(draw, variables, domain, ["beat"] * (variables > 1))[0]
                for _ in range(draw.choice([2, 3, 4]))]
    scales = [draw.number(draw.choice([1, 1e-12]) / size_of(feature)) for feature in features]
    listed = ", ".join(f"{scale}*({f.formula})" for scale, f in zip(scales, features))
    return Problem(in_x(f"[{listed}]"), [domain] * variables,
                   [scale * f.value for scale, f in zip(scales, features)],
                   [scale * size_of(f) for scale, f in zip(scales, features)])


def long_vector(draw, variables):
    count = draw.choice([8, 40, 200], [3, 3, variables == 1])
    s, width, place = draw.uniform(0.5, 0.95), draw.width(), draw.place()
    body, domain, value = draw.choice([
        (f"x1^(k/2)*exp(-x1/{s})", HALF_LINE, lambda k: mp.gamma(k / 2 + 1) * s**(k / 2 + 1)),
        (f"exp(-((x1-{place}-k)/{width})^2)", LINE, lambda k: width * mp.sqrt(mp.pi)),
        (f"x1^(k-{s})", UNIT, lambda k: 1 / (k + 1 - s)),
        (f"(x1<{s}/(k+1))*exp(x1)", UNIT, lambda k: mp.expm1(s / (k + 1))),
        (f"exp((1j*k-{s})*x1)", HALF_LINE, lambda k: 1 / (s - 1j * k)),
        (f"1/(x1-{place}/(k+1)-1j*{width})", UNIT,
         lambda k: mp.log(1 - 1 / mp.mpc(place / (k + 1), width))),
        (f"integral(t=0:x1, t^k*{s})", UNIT, lambda k: s / ((k + 1) * (k + 2)))])
    blocks = [draw_background(draw, draw_domain(draw)) for _ in range(variables - 1)]
    others = [block.make(draw) for block in blocks]
    factors = "".join(f"*({f.formula})".replace("#", f"x{k}") for k, f in enumerate(others, 2))
    values = [value(mp.mpf(k)) * mp.fprod(f.value for f in others) for k in range(count)]
    return Problem(f"vector(k=0:{count - 1}, {body}{factors})",
                   [domain, *(block.domain for block in blocks)], values, list(map(abs, values)))


def moments(draw, variables):
    """Of a chain of normal variables, each about a multiple of the one before."""
    squares, means, mass, mean, lever = [], [], mp.one, 0, 1
    for k in range(1, variables + 1):
        centre, width = draw.uniform(-2, 2), draw.hard(0.5, 1e-3)
        if k == 1:
            slope, variance = 0, width**2
        else:
            slope = draw.uniform(-0.9, 0.9)
            lever *= slope
        squares.append(f"((x{k}-{centre}{f'-{slope}*x{k - 1}' if k > 1 else ''})/{width})^2")
        mean = centre + slope * mean
        means.append(mean)
        mass *= width * mp.sqrt(2 * mp.pi)
    costly_one = draw.choice(["1", "(gammainc(2.5,1+x1^2)+gammaincc(2.5,1+x1^2))",
                              "sum(i=1:40, sin(i*x1)^2+cos(i*x1)^2)/40"])
    firsts = "".join(f"x{k}*L, " for k in range(1, variables + 1))
    expected = [1, *means, means[0]**2 + variance, means[0] * means[-1] + lever * variance]
    return Problem(f"L=exp(-({'+'.join(squares)})/2)*{costly_one}; "
                   f"[L, {firsts}x1^2*L, x1*x{variables}*L]",
                   [draw.choice([LINE, ("-40", "40")])] * variables,
                   [mass * moment for moment in expected], [mass] * len(expected))


# Logarithms


def log_factor(draw, domain):
    """The logarithm of a function of `#`, and that of its integral."""
    a, b = draw.hard(3, 1e6), draw.hard(3, 1e6)
    place, width = draw.uniform(-8, 8), draw.hard(1, 1e-5)
    z = f"((#-{place})/{width})"
    if draw.chance(0.25):
        hard = draw.choice([b for b in BLOCKS if b.domain == domain and b.kind in POSITIVE_KINDS])
        draw.kinds.add(hard.kind)
        feature = hard.make(draw)
        return f"log({feature.formula})", mp.log(feature.value)
    return draw.choice({
        UNIT: [(f"{a}*log(#)+{b}*log1p(-#)", mp.log(mp.beta(a + 1, b + 1))),
               (f"{a}*#", a + mp.log(-mp.expm1(-a) / a))],
        HALF_LINE: [(f"{a}*log(#)-{b}*#", mp.loggamma(a + 1) - (a + 1) * mp.log(b)),
                    (f"-{a}*log1p(#)", -mp.log(a - 1))],
        LINE: [(f"-{z}^2", mp.log(width * mp.sqrt(mp.pi))), (f"-abs{z}", mp.log(2 * width)),
               (f"-2*log1p({z}^2)", mp.log(width * mp.pi / 2))]}[domain])


def log_modes(draw, variables):
    """Modes of like mass, shifted far out of the range of doubles."""
    domains = [draw.choice([UNIT, HALF_LINE, LINE], [1, 1, 3]) for _ in range(variables)]
    modes = []
    for _ in range(draw.choice([1, 2, 3])):
        factors = [log_factor(draw, domain) for domain in domains]
        mass = mp.fsum(value for _, value in factors)
        weight = draw.number(mp.log(draw.share()) - mass, digits=10)
        terms = "".join(f"+({text})".replace("#", f"x{k}")
                        for k, (text, _) in enumerate(factors, 1))
        modes.append((f"{weight}{terms}", weight + mass))
    formula = modes[0][0]
    for text, _ in modes[1:]:
        formula = f"logaddexp({formula}, {text})"
    total = mp.log(mp.fsum(mp.exp(mass) for _, mass in modes))
    shift = draw.number(draw.choice([1, -1]) * draw.hard(800, 1e6))
    if draw.chance(0.25):
        draw.kinds.add("vector")
        return Problem(f"[{shift}+{formula}, {modes[0][0]}-{shift}]", domains,
                       [shift + total, modes[0][1] - shift], [1, 1], ["--log"])
    return Problem(f"{shift}+{formula}", domains, [shift + total], [1], ["--log"])


def evidence(draw, variables):
    """For a polynomial fit. The data are multiples of 1/64, so that their sums are exact."""
    count = draw.choice([50, 1000, 10000], [2, 2, variables == 1])
    times = draw.data.integers(-64, 65, count) / 64
    data = np.round(64 * (3 - 2 * times + draw.data.normal(size=count))) / 64
    powers = np.vander(times, variables, increasing=True)
    gram, projection = mp.matrix(powers.T @ powers), mp.matrix(powers.T @ data)
    scatter = data @ data - mp.fdot(projection, mp.lu_solve(gram, projection))
    t, d, noise = draw.array(times), draw.array(data), draw.hard(2, 0.03)
    model = "+".join(f"x{k + 1}*{t}^{k}" for k in range(variables))
    value = (variables * mp.log(2 * mp.pi * noise**2) - mp.log(mp.det(gram))
             - scatter / noise**2) / 2
    draw.kinds.add("data")
    return Problem(f"-sum((({d}-({model}))/{noise})^2)/2",
                   [draw.choice([LINE, ("-100", "100")])] * variables, [value], [1], ["--log"])


# Principal values


def draw_poles(draw, domain):
    """A formula of `#`, its principal value, and its poles."""
    c, s, width = draw.place(), mild(draw), draw.hard(1, 1e-4)
    near = draw.hard(0.3, 1e-8)
    apart = draw.number(c + (1 - c) * draw.hard(0.9, 1e-3), digits=8)
    formula, value, *poles = draw.choice({
        UNIT: [
            (f"exp({s}*#)/(#-{c})", lambda: mp.exp(s * c) * (mp.ei(s - s * c) - mp.ei(-s * c)), c),
            (f"1/(#-{near})", lambda: mp.log(1 / near - 1), near),
            (f"1/((#-{c})*(#-{apart}))",
             lambda: mp.log((1 / c - 1) / (1 / apart - 1)) / (c - apart), c, apart),
            (f"sqrt(#*(1-#))/(#-{c})", lambda: mp.pi * (0.5 - c), c),
            (f"#/sqrt(#*(1-#))/(#-{c})", lambda: mp.pi, c),
            (f"1/sin(#-{c})", lambda: mp.log(mp.tan((1 - c) / 2) / mp.tan(c / 2)), c)],
        HALF_LINE: [
            (f"#^-{c}/({s}-#)", lambda: -mp.pi * s**-c * mp.cot(mp.pi * c), s),
            (f"exp(-#)/(#-{s})", lambda: -mp.exp(-s) * mp.ei(s), s),
            (f"1/((#^2+{width}^2)*({s}^2-#^2))",
             lambda: mp.pi / (2 * width * (s * s + width**2)), s)],
        LINE: [
            (f"exp(-((#-{c})/{width})^2)/(#-{s})",
             lambda: -mp.pi * faddeeva((s - c) / width).imag, s),
            (f"1/((#-{c}+1j*{width})*(#-{s}))", lambda: 1j * mp.pi / mp.mpc(s - c, width), s)],
    }[domain])
    return formula, value(), poles


def principal_value(draw, variables):
    """In the last variable. Another term may put a hard feature into the window about a pole."""
    domain = draw_domain(draw)
    formula, value, poles = draw_poles(draw, domain)
    terms = [Feature(f"({formula})".replace("#", f"u{variables}"), value, size=1)]
    if variables > 1:
        others = product(draw, [draw_background(draw, domain) for _ in range(variables - 1)])
        terms = [Feature(f"{others.formula}*{terms[0].formula}", others.value * value,
                         size=others.size)]
    if draw.chance(0.6):
        hard, _ = sum_of_products(draw, variables, domain, ["beat"] * (variables > 1))
        terms.append(hard._replace(formula=f"({hard.formula})"))
    total = weighted_sum(draw, *terms)
    return Problem(in_x(total.formula), [domain] * variables, [total.value], [size_of(total)],
                   [f"--pv=x{variables}=" + ",".join(map(format, poles))])


# Regions given by an indicator


def inside(draw, gauge):
    """(1-q)^power where q, the gauge, is below 1; and the power."""
    condition = draw.choice(["q<1", "1>=q", "sqrt(q)<1", "q-1<0"])
    p = draw.uniform(0.2, 3)
    body, power = draw.choice([(f"({condition})", 0), (f"({condition})*(1-q)^2", 2),
                               (f"where({condition},(1-q)^{p},0)", p), (f"max(1-q,0)^{p}", p)],
                              [3, 2, 2, 1])
    return f"q={gauge}; {body}", mp.mpf(power)


def ellipsoid(draw, variables):
    """The box may halve it along any axis, and cut a cap off along one."""
    is_ball, capped = draw.chance(0.4), draw.choice(range(2 * variables))
    radius = draw.log_uniform(0.05, 20)
    squares, limits, scale, cap = [], [], mp.one, None
    for k in range(1, variables + 1):
        centre, axis = draw.uniform(-1, 1), radius if is_ball else draw.log_uniform(0.05, 20)
        squares.append(f"((x{k}-{centre})/{axis})^2")
        low, high = draw.choice([(-1, 1), (-1.5, 2), (0, 1), (-4, 0)], [3, 3, 1, 1])
        scale *= axis / (2 if 0 in (low, high) and k != capped else 1)
        if k == capped:
            low, high = -1.25, (cap := draw.uniform(-0.8, 0.9))
        limits.append((f"{centre}+{low}*{axis}", f"{centre}+{high}*{axis}"))
    formula, power = inside(draw, "+".join(squares))
    half = mp.mpf(variables) / 2
    value = scale * mp.pi**half * mp.gamma(power + 1) / mp.gamma(power + 1 + half)
    if cap is not None:
        shape = power + half + 0.5
        value *= mp.betainc(shape, shape, 0, (1 + cap) / 2, regularized=True)
    return Problem(formula, limits, [value], [value])


def simplex(draw, variables):
    """The box may cut corners off, which inclusion and exclusion take away."""
    intercepts = [draw.log_uniform(0.05, 20) for _ in range(variables)]
    is_cut = draw.chance(0.5)
    reaches = [draw.uniform(0.15, 0.9) if is_cut and draw.chance(0.5) else draw.choice([1, 3])
               for _ in intercepts]
    formula, power = inside(draw, "+".join(f"x{k}/{a}" for k, a in enumerate(intercepts, 1)))
    cuts = [reach for reach in reaches if reach < 1]
    corners = mp.fsum((-1)**count * max(1 - mp.fsum(chosen), 0)**(variables + power)
                      for count in range(len(cuts) + 1)
                      for chosen in itertools.combinations(cuts, count))
    value = mp.fprod(intercepts) * corners / mp.rf(power + 1, variables)
    return Problem(formula, [("0", f"{reach}*{a}") for reach, a in zip(reaches, intercepts)],
                   [value], [value])


# Each with its weight, and the weights of 1, 2... variables.
PROBLEMS = {
    "mixed": (mixed, 10, [50, 25, 12, 5, 4, 4]),
    "inner": (inner, 5, [85, 15]),
    "components": (components, 4, [50, 25, 12, 5, 4, 4]),
    "long-vector": (long_vector, 1.5, [60, 25, 10, 0, 5]),
    "moments": (moments, 1.5, [1, 3, 3, 2, 2, 2]),
    "log-modes": (log_modes, 3, [35, 25, 15, 10, 8, 7]),
    "evidence": (evidence, 0.7, [3, 3, 1]),
    "pv": (principal_value, 3, [70, 20, 7, 0, 3]),
    "ellipsoid": (ellipsoid, 1.2, [0, 0, 0, 3, 2, 2, 1, 1]),
    "simplex": (simplex, 0.8, [0, 0, 0, 3, 2, 2, 1, 1]),
}
