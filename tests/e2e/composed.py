"""Seeded integrals in 1 to 6 variables with closed forms, composed from hard_features.

    cases = composed.group(seed=1, index=7)    # cases 84 to 95

The cases of a group share a structure and differ in their numbers, so most groups cost one
compile. A group depends on its seed and index alone."""

import collections
import itertools
import math
import random
import re

from mpmath import mp

from hard_features import BLOCKS, DIGITS, DIVERGES, HALF_LINE, LINE, RIDGES, UNIT, Feature
from hard_features import nested_gaussian

GROUP_SIZE = 12
# A value below this share of the integral of the absolute value gets an atol.
MOST_CANCELLATION = 1e-3
# The tolerance is this many times what reading the numbers as decimals would change.
CONDITIONING_MARGIN = 100
# No other feature can be weighed against these, so they make up the only term.
UNWEIGHABLE = {"divergent", "scale"}
# How often a kind is drawn, where that is not 2.
KIND_WEIGHTS = {"cancellation": 6, "peak": 4, "layer": 4, "dip": 3, "nested": 3, "singular": 3,
                "loop": 1, "overflow": 1, "stop-band": 1, "branch": 1}

# `value` is a decimal string or "diverges". `swept` names the parameters that a sweep varies over
# the group, and is empty for cases that are asked for alone.
Case = collections.namedtuple(
    "Case", "number kinds formula limits parameters swept method rtol atol value")
# `limits` holds a (low, high) pair of formulas for each of x1, x2...
Integral = collections.namedtuple("Integral", "formula limits value size")


class Number(mp.mpf):
    """Its value in arithmetic, and its parameter's name in a formula."""

    def __format__(self, _):
        return self.name


class Draws:
    """The random choices for one case: its structure from the group's seed, its numbers from both.

    `hardness` is the share of each hard range that is used, and `shared` the chance that a draw is
    the same throughout the group. With `decimals`, numbers take those values instead."""

    blocks, kind_weights = BLOCKS, KIND_WEIGHTS

    def __init__(self, seed, member=0, rtol=1e-10, hardness=1.0, shared=0.0, decimals=None):
        self.structure = random.Random(f"structure {seed}")
        self.own = random.Random(f"numbers {seed} {member}")
        self.common = random.Random(f"numbers {seed}")
        self.rtol, self.hardness, self.shared, self.decimals = rtol, hardness, shared, decimals
        self.numbers = {}
        self.kinds = set()

    def choice(self, options, weights=None):
        return self.structure.choices(options, weights)[0]

    def chance(self, probability):
        return self.structure.random() < probability

    def fraction(self):
        return (self.common if self.common.random() < self.shared else self.own).random()

    def number(self, value, digits=4):
        """Rounded as a user would type it; the closed forms get the double that is sent."""
        name = f"p{len(self.numbers) + 1}"
        self.numbers[name] = float(f"{float(value):.{digits}g}")
        number = Number(repr(self.decimals[name]) if self.decimals else self.numbers[name])
        number.name = name
        return number

    def uniform(self, low, high):
        return self.number(low + (high - low) * self.fraction())

    def log_uniform(self, low, high):
        return self.number(low * (high / low)**self.fraction())

    def hard(self, mild, extreme):
        return self.log_uniform(mild, mild * (extreme / mild)**self.hardness)

    def place(self):
        return self.uniform(0.02, 0.98)

    def width(self):
        return self.hard(0.1, 1e-7)

    def width_that_matters(self):
        """For a feature of bounded height, which could be ignored if it were narrower."""
        return self.hard(0.1, max(1e-8, 3 * self.rtol))

    def share(self):
        """Of the integral, for an added term: often faint, but never below the tolerance."""
        return self.log_uniform(min(0.1, 20 * self.rtol) if self.chance(0.5) else 0.1, 1)


def size_of(feature):
    return max(feature.size, abs(feature.value))


def draw_block(draw, domain=None, without=()):
    """A hard one: first its kind, so that kinds with many blocks do not crowd out the others."""
    fitting = [b for b in draw.blocks if domain in (None, b.domain)
               and b.kind not in {"background", *without}]
    kinds = sorted({b.kind for b in fitting})
    kind = draw.choice(kinds, [draw.kind_weights.get(kind, 2) for kind in kinds])
    draw.kinds.add(kind)
    return draw.choice([b for b in fitting if b.kind == kind])


def draw_background(draw, domain):
    return draw.choice([b for b in BLOCKS if (b.kind, b.domain) == ("background", domain)])


def product(draw, blocks):
    """In u1, u2..."""
    factors = [block.make(draw) for block in blocks]
    formula = "*".join(f"({factor.formula})".replace("#", f"u{k}")
                       for k, factor in enumerate(factors, 1))
    return Feature(formula, mp.fprod(factor.value for factor in factors),
                   size=mp.fprod(map(size_of, factors)))


def weighted_sum(draw, first, *others):
    formula, value, size = first.formula, first.value, size_of(first)
    for term in others:
        sign = draw.choice([1, -0.3], [4, 1])
        weight = draw.number(sign * draw.share() * size_of(first) / size_of(term))
        formula += f"+{weight}*{term.formula}"
        value += weight * term.value
        size += abs(weight) * size_of(term)
    return Feature(formula, value, size=size)


def sum_of_products(draw, variables, domain=None, without=()):
    """A Feature in u1, u2..., and their domains."""
    lead = draw_block(draw, domain, without)
    domains = [domain or draw.choice([UNIT, HALF_LINE, LINE], [6, 2, 1]) for _ in range(variables)]
    lead_axis = draw.choice(range(variables))
    domains[lead_axis] = lead.domain

    def hard_block(axis):
        return draw_block(draw, domains[axis], {*without, *UNWEIGHABLE, "loop"})

    def term(hard_blocks):
        return product(draw, [hard_blocks.get(axis) or draw_background(draw, domains[axis])
                              for axis in range(variables)])

    hard_blocks = {lead_axis: lead}
    other_axis = draw.choice(range(variables))
    if other_axis != lead_axis and draw.chance(0.4):
        hard_blocks[other_axis] = hard_block(other_axis)
    terms = [term(hard_blocks)]
    if lead.kind not in UNWEIGHABLE:
        if draw.chance(0.6 if lead.kind in ("peak", "support") else 0.2):
            terms.insert(0, term({}))
        if draw.chance(0.25):
            axis = draw.choice(range(variables))
            terms.append(term({axis: hard_block(axis)}))
    if len(terms) > 1:
        draw.kinds.add("sum")
    return weighted_sum(draw, *terms), domains


# A variable of the integral: the u that it gives, the Jacobian that the formula is multiplied by,
# its limits, and the factor by which it changes the value.
Axis = collections.namedtuple("Axis", "u jacobian limits factor", defaults=(1,))

# For each domain of u: u of `#`, the size of its derivative, and the domain of `#`. None has pi in
# u, whose rounding would move a limit off a singular point. None is a logarithm, which would put a
# far peak or a long tail beyond the range of doubles.
SUBSTITUTIONS = {
    UNIT: [("#^2", "2*#", UNIT), ("sqrt(#)", "0.5/sqrt(#)", UNIT), ("1-#", "1", UNIT),
           ("#^2*(3-2*#)", "6*#*(1-#)", UNIT), ("expm1(#)/expm1(1)", "exp(#)/expm1(1)", UNIT),
           ("#/(1+#)", "1/(1+#)^2", HALF_LINE), ("exp(-#)", "exp(-#)", HALF_LINE),
           ("normcdf(#)", "exp(-#^2/2)/sqrt(2*pi)", LINE)],
    HALF_LINE: [("#/(1-#)", "1/(1-#)^2", UNIT), ("1/#-1", "1/#^2", UNIT),
                ("#^2", "2*#", HALF_LINE), ("1/#", "1/#^2", HALF_LINE),
                ("sinh(#)", "cosh(#)", HALF_LINE), ("exp(#)", "exp(#)", LINE)],
    LINE: [("sinh(#)", "cosh(#)", LINE), ("#^3+#", "3*#^2+1", LINE),
           ("#-1/#", "1+1/#^2", HALF_LINE), ("1/(1-#)-1/#", "1/(1-#)^2+1/#^2", UNIT)],
}


def plain(draw, k, domain):
    return Axis(f"x{k}", "1", domain)


def substituted(draw, k, domain):
    u, jacobian, limits = draw.choice(SUBSTITUTIONS[domain])
    return Axis(u.replace("#", f"x{k}"), jacobian.replace("#", f"x{k}"), limits)


def affine(draw, k, domain):
    """The limits are the very numbers that the formula has, so that no rounding parts them."""
    scale = draw.log_uniform(*draw.choice([(0.01, 100), (1e-7, 1e7)], [3, 1]))
    origin = draw.number(scale * draw.uniform(-5, 5) * draw.choice([0, 1, 30], [2, 4, 1]))
    if domain == UNIT:
        end = draw.number(origin + scale, digits=8)
        axis = Axis(f"(x{k}-{origin})/({end}-{origin})", "1", (f"{origin}", f"{end}"), end - origin)
    elif domain == HALF_LINE and draw.chance(0.3):
        axis = Axis(f"({origin}-x{k})/{scale}", "1", ("-inf", f"{origin}"), scale)
    else:
        limits = LINE if domain == LINE else (f"{origin}", "inf")
        axis = Axis(f"(x{k}-{origin})/{scale}", "1", limits, scale)
    if draw.chance(0.2):
        return axis._replace(limits=axis.limits[::-1], factor=-axis.factor)
    return axis


def sheared(draw, k, domain):
    """Its limits depend on the variable before."""
    if k == 1:
        return plain(draw, k, domain)
    slope = draw.uniform(-1.5, 1.5)
    if domain == UNIT and draw.chance(0.3):
        top = f"1+({slope}*x{k - 1})^2"
        return Axis(f"x{k}/({top})", f"1/({top})", ("0", top))
    shift = f"{slope}*x{k - 1}"
    return Axis(f"x{k}-{shift}", "1", tuple(f"{limit}+{shift}" for limit in domain))


def through_axes(feature, axes):
    definitions = "".join(f"u{k}={axis.u}; " for k, axis in enumerate(axes, 1))
    jacobians = "".join(f"*({axis.jacobian})" for axis in axes if axis.jacobian != "1")
    factor = mp.fprod(axis.factor for axis in axes)
    return Integral(f"{definitions}({feature.formula}){jacobians}", [axis.limits for axis in axes],
                    factor * feature.value, abs(factor) * size_of(feature))


def mapped(change):
    """The composition in which one variable, and each other by chance, goes through `change`."""
    def compose(draw, variables):
        feature, domains = sum_of_products(draw, variables, without=["beat"] * (variables > 1))
        return through_axes(feature, [
            (change if k == variables or draw.chance(0.5) else plain)(draw, k, domain)
            for k, domain in enumerate(domains, 1)])
    return compose


def rotated(draw, variables):
    feature, domains = sum_of_products(draw, variables, LINE)
    axes = [plain(draw, k, LINE) for k in range(1, variables + 1)]
    first = draw.choice(range(1, variables))
    angle = draw.uniform(0.05, 3.1)
    cos, sin = draw.number(mp.cos(angle)), draw.number(mp.sin(angle))
    axes[first - 1] = Axis(f"{cos}*x{first}+{sin}*x{variables}", "1", LINE, 1 / (cos**2 + sin**2))
    axes[-1] = Axis(f"{cos}*x{variables}-{sin}*x{first}", "1", LINE)
    return through_axes(feature, axes)


def radial(draw, variables):
    """With u = r^d, the volume element is du times the volume of the unit ball."""
    domain = draw.choice([UNIT, HALF_LINE], [1, 2])
    feature, _ = sum_of_products(draw, 1, domain, without=["beat"])
    formula, squares, limits = f"({feature.formula})", [], []
    factor = mp.pi**(variables / 2) / mp.gamma(variables / 2 + 1)
    for k in range(1, variables + 1):
        if draw.chance(0.5):
            squares.append(f"x{k}^2")
            limits.append(domain)
            factor /= 2
        else:
            squares.append(f"(x{k}-{draw.uniform(-0.2, 0.2)})^2" if draw.chance(0.5) else f"x{k}^2")
            limits.append(("-1.25", "1.25") if domain == UNIT else LINE)
    if domain == UNIT:
        formula = f"where(u1<1,{formula},0)"
    return Integral(f"u1=({'+'.join(squares)})^{variables / 2:g}; {formula}", limits,
                    factor * feature.value, factor * size_of(feature))


def draw_ridge(draw, variables, point):
    """A profile across a plane through `point`: it, its formula, and z = slopes . x - offset."""
    # A series at each of many corners would take longer than gpuq does.
    make = draw.choice([r for r in RIDGES if variables <= 3 or r is not nested_gaussian])
    width = draw.width() if make in RIDGES[:4] else draw.width_that_matters()
    slopes = [draw.number(draw.choice([1, -1]) * draw.uniform(0.3, 2)) for _ in point]
    offset = draw.number(mp.fdot(slopes, point))
    across = "+".join(f"{slope}*x{k}" for k, slope in enumerate(slopes, 1))
    profile = make(draw)
    formula = profile.formula.replace("#", f"(({across}-{offset})/{width})")
    return profile, formula, [slope / width for slope in slopes], offset / width


def ridge_in_a_box(draw, variables):
    """Integrating once along each axis leaves an alternating sum over the corners."""
    profile, formula, slopes, offset = draw_ridge(draw, variables,
                                                  [draw.place() for _ in range(variables)])
    corners = sum((-1)**(variables - sum(corner))
                  * profile.antiderivative(mp.fdot(slopes, corner) - offset, variables)
                  for corner in itertools.product((0, 1), repeat=variables))
    terms = [Feature(formula, corners / mp.fprod(slopes))]
    if draw.chance(0.5):
        terms.insert(0, product(draw, [draw_background(draw, UNIT) for _ in range(variables)]))
    return through_axes(weighted_sum(draw, *terms),
                        [plain(draw, k, UNIT) for k in range(1, variables + 1)])


def ridge_under_a_gaussian(draw, variables):
    profile, formula, slopes, offset = draw_ridge(draw, variables,
                                                  [draw.uniform(-1, 1) for _ in range(variables)])
    terms = [Feature(formula, profile.normal_mean(-offset, mp.norm(slopes)))]
    if draw.chance(0.5):
        terms.insert(0, Feature("1", mp.one))
    mean = weighted_sum(draw, *terms)
    squares = "+".join(f"x{k}^2" for k in range(1, variables + 1))
    mass = (2 * mp.pi)**(variables / 2)
    return Integral(f"exp(-({squares})/2)*({mean.formula})", [LINE] * variables,
                    mass * mean.value, mass * mean.size)


# Each with its weight and the fewest variables that it takes.
COMPOSITIONS = {
    "product": (mapped(plain), 8, 1),
    "affine": (mapped(affine), 4, 1),
    "substitution": (mapped(substituted), 3, 1),
    "shear": (mapped(sheared), 3, 2),
    "rotation": (rotated, 1.5, 2),
    "radial": (radial, 2, 2),
    "ridge": (ridge_in_a_box, 2, 2),
    "gaussian-ridge": (ridge_under_a_gaussian, 1.5, 2),
}


def compose(draw, variables):
    names = [name for name, (_, _, fewest) in COMPOSITIONS.items() if variables >= fewest]
    name = draw.choice(names, [COMPOSITIONS[name][1] for name in names])
    draw.kinds.add(name)
    integral = COMPOSITIONS[name][0](draw, variables)
    if draw.chance(0.06) and not draw.kinds & UNWEIGHABLE:
        draw.kinds.add("scale")
        factor = draw.log_uniform(*draw.choice([(1e-280, 1e-20), (1e20, 1e200)]))
        return Integral(f"{integral.formula}*{factor}", integral.limits, factor * integral.value,
                        factor * integral.size)
    return integral


def tolerances(rtol, integral, in_decimals):
    """An rtol and an atol that are fair to ask."""
    if abs(integral.value) == DIVERGES:
        return rtol, 0.0
    floor = MOST_CANCELLATION * integral.size
    doubt = abs(integral.value - in_decimals.value) / max(abs(integral.value), floor)
    if CONDITIONING_MARGIN * doubt > rtol:
        rtol = float(f"1e{math.ceil(math.log10(CONDITIONING_MARGIN * doubt))}")
    return rtol, float(f"{float(rtol * floor):.1e}") if abs(integral.value) < floor else 0.0


def with_literals(text, numbers):
    def literal(match):
        value = numbers.get(match[0])
        return match[0] if value is None else f"({value!r})" if value < 0 else repr(value)
    return re.sub(r"\bp\d+\b", literal, text)


Plan = collections.namedtuple("Plan", "variables method rtol hardness is_sweep literals shared")


def draw_method(draw, variables):
    """A method, and a tolerance that suits it."""
    method = draw.choice(["auto", "cubature", "qmc", "vegas"],
                         [76, 10, 7, 7] if variables > 1 else [92, 0, 4, 4])
    if method in ("qmc", "vegas") or variables > 4:
        rtol = draw.choice([5e-3, 1e-3, 1e-4, 1e-5], [1, 6, 2, 1])
    elif variables > 1:
        rtol = draw.choice([1e-3, 1e-4, 1e-6, 1e-8, 1e-10], [1, 2, 10, 2, 1])
    else:
        rtol = draw.choice([1e-4, 1e-6, 1e-8, 1e-10, 1e-12], [1, 1, 2, 10, 2])
    return method, rtol


def draw_plan(seed):
    draw = Draws(f"plan {seed}")
    variables = draw.choice(range(1, 7), [34, 32, 18, 7, 5, 4])
    method, rtol = draw_method(draw, variables)
    # "all" costs a compile for each case, and "shared" one for the group.
    literals = draw.choice(["none", "shared", "all"], [76, 22, 2])
    is_sweep = literals != "all" and draw.chance(0.35 if variables == 1 else 0.1)
    shared = 0.6 if literals == "shared" or (is_sweep and draw.chance(0.5)) else 0
    return Plan(variables, method, rtol, draw.choice([0.4, 0.7, 1], [1, 1, 2]), is_sweep, literals,
                shared)


def draw_member(seed, member, plan):
    """A Case with every number that it uses as a parameter."""
    options = dict(rtol=plan.rtol, hardness=plan.hardness, shared=plan.shared)
    draw = Draws(seed, member, **options)
    with mp.workdps(DIGITS):
        integral = compose(draw, plan.variables)
        in_decimals = compose(Draws(seed, member, **options, decimals=draw.numbers), plan.variables)
        # So that the library's own error in a Bessel function matters.
        is_tight = "bessel" in draw.kinds and plan.rtol == 1e-10
        rtol, atol = tolerances(1e-12 if is_tight else plan.rtol, integral, in_decimals)
        value = "diverges" if abs(integral.value) == DIVERGES else mp.nstr(integral.value, 20)
    limits = [f"x{k}={low}:{high}" for k, (low, high) in enumerate(integral.limits, 1)]
    used = set(re.findall(r"\bp\d+\b", " ".join([integral.formula, *limits])))
    parameters = {name: x for name, x in draw.numbers.items() if name in used}
    return Case(member, draw.kinds, integral.formula, limits, parameters, [], plan.method, rtol,
                atol, value)


def group(seed, index):
    """The cases numbered from index * GROUP_SIZE."""
    seed = f"{seed} {index}"
    plan = draw_plan(seed)
    for shared in (plan.shared, 0):  # again, if by chance every number was shared
        members = [draw_member(seed, index * GROUP_SIZE + k, plan._replace(shared=shared))
                   for k in range(GROUP_SIZE)]
        varying = [name for name in members[0].parameters
                   if len({case.parameters[name] for case in members}) > 1]
        if varying:
            break
    if plan.is_sweep:
        members = [case._replace(swept=varying, kinds=case.kinds | {"sweep"},
                                 rtol=max(other.rtol for other in members),
                                 atol=max(other.atol for other in members)) for case in members]
    if plan.literals != "none":
        members = [write_out(case, keep=varying if plan.literals == "shared" else [])
                   for case in members]
    return members


def write_out(case, keep):
    """With literals for all parameters but those in `keep`."""
    literals = {name: x for name, x in case.parameters.items() if name not in keep}
    return case._replace(formula=with_literals(case.formula, literals),
                         limits=[with_literals(limit, literals) for limit in case.limits],
                         parameters={name: case.parameters[name] for name in keep},
                         kinds=case.kinds | {"literals"} if literals else case.kinds)
