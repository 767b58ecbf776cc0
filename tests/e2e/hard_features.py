"""Functions of one variable that are hard to integrate, with their integrals in closed form.

A block takes a composed.Draws and returns a Feature, whose formula has `#` for the variable. Its
text, and how many draws it takes, may depend on `draw.choice` but not on any number drawn, so that
one compiled kernel serves many sets of numbers. Blocks expect mpmath to work at DIGITS."""

import collections
import itertools

from mpmath import mp

# The closed form of tan(s*x)-sin(s*x) at s=1e-9 loses 36 digits, which is the most.
DIGITS = 60
UNIT, HALF_LINE, LINE = ("0", "1"), ("0", "inf"), ("-inf", "inf")
DIVERGES = mp.inf

# `places` are (point, width) pairs, where quadrature has to cut. `size` is roughly the integral of
# the absolute value, for a formula that changes sign.
Feature = collections.namedtuple("Feature", "formula value places size", defaults=((), 0))
Block = collections.namedtuple("Block", "name kind domain make")
# A function of `#` at unit width. `antiderivative(z)` is any; a RIDGES one also takes the number of
# times to integrate. `normal_mean(mean, deviation)` is its expectation under a normal law.
Profile = collections.namedtuple("Profile", "formula antiderivative normal_mean", defaults=(None,))

BLOCKS = []


def block(kind, *domains, into=BLOCKS):
    """Registers a block; one with several domains is told which."""
    def register(make):
        for domain in domains:
            bound = make if len(domains) == 1 else lambda draw, domain=domain: make(draw, domain)
            into.append(Block(make.__name__, kind, domain, bound))
        return make
    return register


def family(kind, domain, draw_number, *forms, into=BLOCKS):
    """Registers blocks of one number `s`. A form is a formula, its integral and maybe its size."""
    for formula, value, *size in forms:
        def make(draw, formula=formula, value=value, size=size):
            s = draw_number(draw)
            return Feature(formula.format(s=s), value(s), size=size[0](s) if size else 0)
        into.append(Block(formula.format(s="s"), kind, domain, make))


def clamp(z):
    return max(-1, min(1, z))


# Profiles


def gaussian_antiderivative(z, times=1):
    """From minus infinity, by the recurrence of the repeated integrals of erfc."""
    if abs(z) > 15:  # exp(-z^2) is below the working precision
        lower, upper = 0, mp.sqrt(mp.pi) * (z > 0)
    else:
        lower, upper = mp.exp(-z * z), mp.sqrt(mp.pi) / 2 * (1 + mp.erf(z))
    for n in range(1, times):
        lower, upper = upper, (z * upper + lower / 2) / n
    return upper


def gaussian_normal_mean(mean, deviation):
    spread = 1 + 2 * deviation**2
    return mp.exp(-mean**2 / spread) / mp.sqrt(spread)


def gaussian(_):
    return Profile("exp(-#^2)", gaussian_antiderivative, gaussian_normal_mean)


def lorentzian(_):
    def antiderivative(z, times=1):
        return ((z - 1j)**(times - 1) * mp.log(z - 1j)).imag / mp.factorial(times - 1)

    def voigt(mean, deviation):
        s = (1 - 1j * mean) / (deviation * mp.sqrt(2))
        return (mp.exp(s * s) * mp.erfc(s)).real * mp.sqrt(mp.pi / 2) / deviation
    return Profile("1/(1+#^2)", antiderivative, voigt)


def cusp(_):
    def antiderivative(z, times=1):
        if z < 0:
            return mp.exp(z)
        return (-1)**times * mp.exp(-z) + sum(2 * z**k / mp.factorial(k)
                                              for k in range(times - 1, -1, -2))

    def normal_mean(mean, deviation):
        return sum(mp.exp(deviation**2 / 2 - m) * mp.ncdf(m / deviation - deviation)
                   for m in (mean, -mean))
    return Profile("exp(-abs(#))", antiderivative, normal_mean)


def slab(_):
    def antiderivative(z, times=1):
        return (max(z + 1, 0)**times - max(z - 1, 0)**times) / mp.factorial(times)
    return Profile("(abs(#)<1)", antiderivative,
                   lambda mean, deviation: mp.ncdf(1, mean, deviation)
                   - mp.ncdf(-1, mean, deviation))


def erfc_edge(_):
    return Profile("erfc(-#)",
                   lambda z, times=1: 2 / mp.sqrt(mp.pi) * gaussian_antiderivative(z, times + 1),
                   lambda mean, deviation: mp.erfc(-mean / mp.sqrt(1 + 2 * deviation**2)))


def jump(draw):
    low = draw.uniform(0, 0.9)
    return Profile(f"where(#>0,1,{low})",
                   lambda z, times=1: (1 if z > 0 else low) * z**times / mp.factorial(times),
                   lambda mean, deviation: low + (1 - low) * mp.ncdf(mean / deviation))


def power_of_distance(draw):
    p = draw.uniform(*draw.choice([(-0.6, -0.1), (0.1, 1.5)]))

    def antiderivative(z, times=1):
        return abs(z)**p * z**times / mp.rf(p + 1, times)

    def normal_mean(mean, deviation):
        return ((2 * deviation**2)**(p / 2) * mp.gamma((p + 1) / 2) / mp.sqrt(mp.pi)
                * mp.hyp1f1(-p / 2, 0.5, -(mean / deviation)**2 / 2))
    return Profile(f"abs(#)^{p}", antiderivative, normal_mean)


def nested_gaussian(draw):
    """g(a*exp(-z^2)) is a sum of Gaussians, by the Taylor series of g."""
    formula, largest, coefficient = draw.choice([
        ("exp(-{})", 5, lambda k: (-1)**k / mp.factorial(k)),
        ("(2+cos({}))", 4, lambda k: 2 * (k == 0) + (1, 0, -1, 0)[k % 4] / mp.factorial(k)),
        ("sqrt(1+{})", 0.5, lambda k: mp.binomial(0.5, k)),
        ("(1+log1p({}))", 0.5, lambda k: -mp.mpf(-1)**k / k if k else 1),
        ("1/(1+{})", 0.5, lambda k: (-1)**k)])
    a = draw.uniform(largest / 5, largest)
    # Enough terms for 1e-19 at the largest a.
    series = [(coefficient(k) * a**k, mp.sqrt(k)) for k in range(1, 64 if largest < 1 else 42)]

    def antiderivative(z, times=1):
        return coefficient(0) * z**times / mp.factorial(times) + sum(
            c * gaussian_antiderivative(root * z, times) / root**times for c, root in series)

    def normal_mean(mean, deviation):
        return coefficient(0) + sum(c * gaussian_normal_mean(root * mean, root * deviation)
                                    for c, root in series)
    return Profile(formula.format(f"{a}*exp(-#^2)"), antiderivative, normal_mean)


RIDGES = [gaussian, lorentzian, cusp, slab, erfc_edge, jump, power_of_distance, nested_gaussian]
SMOOTH_PEAKS = [gaussian(None), lorentzian(None), Profile("1/cosh(#)^2", mp.tanh)]
NARROW_SUPPORTS = [
    slab(None),
    Profile("max(0,1-abs(#))", lambda z: clamp(z) * (1 - abs(clamp(z)) / 2)),
    Profile("max(0,1-#^2)^2", lambda z: mp.polyval([3, 0, -10, 0, 15, 0], clamp(z)) / 15),
    Profile("where(abs(#)<1,sqrt(1-#^2),0)",
            lambda z: (clamp(z) * mp.sqrt(1 - clamp(z)**2) + mp.asin(clamp(z))) / 2)]
PEAKS = SMOOTH_PEAKS * 2 + [cusp(None)]
# Odd, and rising to 1 or to pi/2.
STEPS = [
    Profile("tanh(#)", lambda z: mp.log(mp.cosh(z))),
    Profile("erf(#)", lambda z: 2 / mp.sqrt(mp.pi) * gaussian_antiderivative(z, 2) - z),
    Profile("atan(#)", lambda z: z * mp.atan(z) - mp.log(1 + z * z) / 2),
    Profile("(2/(1+exp(-#))-1)", lambda z: 2 * mp.log(mp.cosh(z / 2))),
    Profile("#/sqrt(#^2+1)", lambda z: mp.sqrt(z * z + 1))]
# For z >= 0.
LAYERS = STEPS + [
    Profile("(1-exp(-#))", lambda z: z + mp.exp(-z)),
    Profile("(1+3*exp(-#))", lambda z: z - 3 * mp.exp(-z)),
    Profile("#/(#+1)", lambda z: z - mp.log(1 + z)),
    Profile("tanh(#)^2", lambda z: z - mp.tanh(z))]


def placed(profile, place, width, domain=UNIT):
    far = mp.mpf(10)**40  # stands for infinity; a Lorentzian has 1e-40 of itself beyond
    low = -far if domain == LINE else -place / width
    high = (1 - place) / width if domain == UNIT else far
    return Feature(profile.formula.replace("#", f"((#-{place})/{width})"),
                   width * (profile.antiderivative(high) - profile.antiderivative(low)),
                   [(place, width)])


def place_in(draw, domain):
    if domain == UNIT:
        return draw.place()
    return draw.hard(0.5, 1e3) if domain == HALF_LINE else draw.uniform(-8, 8)


# Smooth backgrounds

family("background", UNIT, lambda draw: draw.uniform(0.3, 3),
       ("1+{s}*#", lambda s: 1 + s / 2),
       ("exp(-{s}*#)", lambda s: -mp.expm1(-s) / s),
       ("2+cos({s}*#)", lambda s: 2 + mp.sin(s) / s),
       ("1/(1+{s}*#)", lambda s: mp.log(1 + s) / s),
       ("{s}*#", lambda s: s / 2),
       ("{s}", lambda s: s))
family("background", HALF_LINE, lambda draw: draw.uniform(0.3, 3),
       ("exp(-{s}*#)", lambda s: 1 / s),
       ("#*exp(-{s}*#)", lambda s: 1 / s**2),
       ("exp(-{s}*#^2)", lambda s: mp.sqrt(mp.pi / s) / 2),
       ("({s}+#)^-4", lambda s: 1 / (3 * s**3)))
family("background", LINE, lambda draw: draw.uniform(0.3, 3),
       ("exp(-{s}*#^2)", lambda s: mp.sqrt(mp.pi / s)),
       ("exp(-(#-{s})^2/2)", lambda s: mp.sqrt(2 * mp.pi)),
       ("1/cosh({s}*#)", lambda s: mp.pi / s))


# Peaks, dips and layers


@block("peak", UNIT, HALF_LINE, LINE)
def peak(draw, domain):
    return placed(draw.choice(PEAKS), place_in(draw, domain), draw.width(), domain)


@block("support", UNIT, HALF_LINE, LINE)
def narrow_support(draw, domain):
    return placed(draw.choice(NARROW_SUPPORTS), place_in(draw, domain), draw.width(), domain)


@block("dip", UNIT)
def dip(draw):
    hole = placed(draw.choice(PEAKS + NARROW_SUPPORTS), draw.place(), draw.width_that_matters())
    depth = draw.uniform(0.2, 1)
    return Feature(f"1-{depth}*{hole.formula}", 1 - depth * hole.value, hole.places)


@block("dip", UNIT)
def dark_soliton(draw):
    return placed(LAYERS[-1], draw.place(), draw.width_that_matters())


@block("nested", UNIT)
def nested_peak(draw):
    return placed(nested_gaussian(draw), draw.place(), draw.width_that_matters())


def under_normal_weight(draw, profile):
    place, width = draw.uniform(-2.5, 2.5), draw.width_that_matters()
    return Feature("exp(-#^2/2)*" + profile.formula.replace("#", f"((#-{place})/{width})"),
                   mp.sqrt(2 * mp.pi) * profile.normal_mean(-place / width, 1 / width),
                   [(place, width)])


@block("nested", LINE)
def weighted_nested_peak(draw):
    return under_normal_weight(draw, nested_gaussian(draw))


@block("step", LINE)
def weighted_step(draw):
    return under_normal_weight(draw, draw.choice([erfc_edge, jump])(draw))


@block("slope", UNIT, HALF_LINE)
def gaussian_on_a_slope(draw, domain):
    rate, place, width = draw.hard(3, 200), draw.place(), draw.width()
    shift = rate * width / 2
    top = mp.erfc((1 - place) / width + shift) if domain == UNIT else 0
    bump = (width * mp.sqrt(mp.pi) / 2 * mp.exp(shift**2 - rate * place)
            * (mp.erfc(shift - place / width) - top))
    slope = (-mp.expm1(-rate) if domain == UNIT else 1) / rate
    height = draw.number(draw.share() * slope / bump)
    return Feature(f"exp(-{rate}*#)*(1+{height}*exp(-((#-{place})/{width})^2))",
                   slope + height * bump, [(place, width)])


@block("slope", HALF_LINE)
def resonance_on_a_slope(draw):
    rate, place, width = draw.hard(3, 40), draw.place(), draw.width()
    pole = -rate * mp.mpc(place, width)
    return Feature(f"exp(-{rate}*#)/((#-{place})^2+{width}^2)",
                   (mp.exp(pole) * mp.e1(pole)).imag / width, [(place, width)])


@block("layer", UNIT)
def layer_at_a_limit(draw):
    profile, width = draw.choice(LAYERS), draw.width_that_matters()
    distance, place = draw.choice([("#", 0), ("(1-#)", 1)])
    rise = profile.antiderivative(1 / width) - profile.antiderivative(mp.zero)
    return Feature(profile.formula.replace("#", f"({distance}/{width})"), width * rise,
                   [(place, width)])


family("layer", HALF_LINE, lambda draw: draw.width_that_matters(),
       ("erf(#/{s})*exp(-#)", lambda s: mp.exp(s * s / 4) * mp.erfc(s / 2)),
       ("tanh(#/{s})*exp(-#)", lambda s: s / 2 * (mp.psi(0, s / 4 + 0.5) - mp.psi(0, s / 4)) - 1),
       ("#/(#+{s})*exp(-#)", lambda s: 1 - s * mp.exp(s) * mp.e1(s)))


@block("step", UNIT)
def step_inside(draw):
    step = placed(draw.choice(STEPS), draw.place(), draw.width())
    level = draw.uniform(1.6, 4)
    return Feature(f"{level}+{step.formula}", level + step.value, step.places)


@block("stop-band", UNIT)
def stop_band(draw):
    profile, start, length = draw.choice(STEPS), draw.place(), draw.width_that_matters()
    width = draw.number(length * draw.log_uniform(0.01, 0.5))
    up = placed(profile, start, width)
    down = placed(profile, draw.number(start + length, digits=13), width)
    return Feature(f"1-({up.formula}-{down.formula})/3", 1 - (up.value - down.value) / 3,
                   up.places + down.places)


# Kinks, jumps and singularities


@block("kink", UNIT)
def rounded_kink(draw):
    place, width = draw.place(), draw.width()
    return Feature(f"sqrt((#-{place})^2+{width}^2)",
                   sum(t * mp.hypot(t, width) + width**2 * mp.asinh(t / width)
                       for t in (place, 1 - place)) / 2, [(place, width)])


@block("kink", UNIT)
def kink_or_jump(draw):
    c = draw.place()
    return Feature(*draw.choice([
        (f"abs(#-{c})", (c * c + (1 - c)**2) / 2),
        (f"max(#,{c})", (1 + c * c) / 2),
        (f"sqrt(abs(#-{c}))", (c**1.5 + (1 - c)**1.5) * 2 / 3),
        (f"where(#<{c},exp(#),#)", mp.expm1(c) + (1 - c * c) / 2),
        (f"2+sign(#-{c})", 3 - 2 * c)]), [(c, 0)])


@block("kink", UNIT)
def staircase(draw):
    rate = draw.hard(2.5, 300)
    steps = int(rate)
    return Feature(f"floor({rate}*#)", steps - steps * (steps + 1) / (2 * rate),
                   [((k + 1) / rate, 0) for k in range(steps)])


@block("kink", HALF_LINE)
def kink_in_a_tail(draw):
    c = draw.hard(0.5, 20)
    return Feature(*draw.choice([
        (f"abs(#-{c})*exp(-#)", c - 1 + 2 * mp.exp(-c)),
        (f"(#>{c})*exp(-#)", mp.exp(-c)),
        (f"min(1,({c}/#)^2)", 2 * c)]), [(c, 0)])


def singular_power(draw):
    return draw.number(1 - draw.hard(0.8, 0.03))


family("singular", UNIT, singular_power,
       ("#^-{s}", lambda s: 1 / (1 - s)),
       ("(1-#)^-{s}", lambda s: 1 / (1 - s)),
       ("(1-#^2)^-{s}", lambda s: mp.beta(0.5, 1 - s) / 2),
       ("(#*(1-#))^-{s}", lambda s: mp.beta(1 - s, 1 - s)),
       ("-log(#)*#^-{s}", lambda s: 1 / (1 - s)**2),
       ("log(1-#)^2+{s}", lambda s: 2 + s))
family("singular", HALF_LINE, singular_power,
       ("#^-{s}*exp(-#)", lambda s: mp.gamma(1 - s)),
       ("#^-{s}/(1+#)^2", lambda s: mp.pi * s / mp.sinpi(s)))
family("singular", LINE, singular_power,
       ("abs(#)^-{s}*exp(-#^2)", lambda s: mp.gamma((1 - s) / 2)))
family("singular", UNIT, lambda draw: draw.hard(0.1, 1e-14),
       ("1/sqrt(#+{s})", lambda s: 2 * (mp.sqrt(1 + s) - mp.sqrt(s))),
       ("1/(#+{s})", lambda s: mp.log(1 + 1 / s)))


@block("singular", UNIT)
def singular_inside(draw):
    c, p = draw.place(), singular_power(draw)
    return Feature(*draw.choice([
        (f"abs(#-{c})^-{p}", (c**(1 - p) + (1 - c)**(1 - p)) / (1 - p)),
        (f"{p}-log(abs(#-{c}))", p + 1 - c * mp.log(c) - (1 - c) * mp.log(1 - c))]), [(c, 0)])


@block("singular", UNIT)
def removable_pole(draw):
    c = draw.place()
    return Feature(*draw.choice([
        (f"(#^3-{c}^3)/(#-{c})", mp.one / 3 + c / 2 + c * c),
        (f"(exp(#)-exp({c}))/(#-{c})",
         mp.exp(c) * (mp.ei(1 - c) - mp.ei(-c) - mp.log((1 - c) / c)))]), [(c, 0)])


@block("branch", UNIT)
def undefined_in_the_other_branch(draw):
    c = draw.place()
    root = mp.sqrt(c)
    return Feature(*draw.choice([
        (f"where(#<{c},sqrt({c}-#),sqrt(#-{c}))", (c**1.5 + (1 - c)**1.5) * 2 / 3),
        (f"where(#<{c},sin(sqrt({c}-#)),1)", 2 * (mp.sin(root) - root * mp.cos(root)) + 1 - c),
        (f"where(#>{c},-log(#-{c}),2)", (1 - c) * (1 - mp.log(1 - c)) + 2 * c),
        (f"where(#<{c},asin(#/{c}),#)", c * (mp.pi / 2 - 1) + (1 - c * c) / 2)]), [(c, 0)])


@block("branch", HALF_LINE)
def undefined_in_a_tail(draw):
    c = draw.hard(0.5, 50)
    return Feature(f"where(#<{c},exp(-sqrt({c}-#)),exp({c}-#))",
                   3 - 2 * (1 + mp.sqrt(c)) * mp.exp(-mp.sqrt(c)), [(c, 0)])


# Tails


@block("two-scales", HALF_LINE, LINE)
def two_scales(draw, domain):
    length = draw.hard(30, 1e12)
    height = draw.number(draw.share() / length)
    gaussian_tail = (f"exp(-(#/{length})^2)", mp.sqrt(mp.pi) / 2)
    lorentzian_tail = (f"1/(1+(#/{length})^2)", mp.pi / 2)
    if domain == LINE:
        tail, area = draw.choice([gaussian_tail, lorentzian_tail])
        return Feature(f"exp(-#^2)+{height}*{tail}", mp.sqrt(mp.pi) + 2 * height * length * area)
    tail, area = draw.choice([(f"exp(-#/{length})", 1), gaussian_tail, lorentzian_tail])
    return Feature(f"exp(-#)+{height}*{tail}", 1 + height * length * area)


family("tail", HALF_LINE, lambda draw: draw.number(1 + draw.hard(1.5, 0.01)),
       ("(1+#)^-{s}", lambda s: 1 / (s - 1)),
       ("1/(1+#^{s})", lambda s: mp.pi / s / mp.sinpi(1 / s)),
       ("log(1+#)*(1+#)^-{s}", lambda s: 1 / (s - 1)**2),
       ("(1+#)^-{s}+(1-tanh(#))", lambda s: 1 / (s - 1) + mp.log(2)),
       ("(1+#)^-{s}+(1-erf(#))", lambda s: 1 / (s - 1) + 1 / mp.sqrt(mp.pi)))
family("tail", LINE, lambda draw: draw.number(0.5 + draw.hard(1, 0.01)),
       ("(1+#^2)^-{s}", lambda s: mp.beta(0.5, s - 0.5)))
family("tail", HALF_LINE, lambda draw: draw.hard(1, 8),
       ("exp(-(log(#)/{s})^2)", lambda s: s * mp.sqrt(mp.pi) * mp.exp(s * s / 4)),
       ("exp(-#^(1/{s}))", lambda s: mp.gamma(1 + s)))
family("overflow", HALF_LINE, lambda draw: draw.number(1 - draw.hard(0.5, 1e-4), digits=7),
       ("cosh({s}*#)/cosh(#)", lambda s: mp.pi / 2 / mp.cospi(s / 2)))
family("overflow", LINE, lambda draw: draw.number(1 - draw.hard(0.5, 1e-4), digits=7),
       ("exp({s}*#)/(1+exp(#))", lambda s: mp.pi / mp.sinpi(s)))

family("divergent", HALF_LINE, lambda draw: draw.hard(1, 1e-12),
       *((formula, lambda s: DIVERGES) for formula in [
           "exp(-#)+{s}/(1+#)", "{s}/(1+#)+(1-tanh(#))", "{s}/sqrt(1+#)+(1-erf(#))",
           "exp(-#)+{s}/((2+#)*log(2+#))", "1-exp(-{s}/(1+#))", "#*(1-1/(1+{s}/#^2))"]))
family("divergent", UNIT, lambda draw: draw.hard(0.9, 1e-9),
       *((formula, lambda s: DIVERGES) for formula in [
           "1+{s}/#", "1+{s}/(1-#)^1.5", "1/abs(#-{s})", "1+{s}/(#-0.375)^2",
           "(1-cos({s}*#))/#^3"]))
family("divergent", LINE, lambda draw: draw.hard(1, 1e-12),
       ("exp(-#^2)+{s}/sqrt(1+#^2)", lambda s: DIVERGES))


# Cancellation


def erfc_tail(z):
    return mp.exp(-z * z) / mp.sqrt(mp.pi) - z * mp.erfc(z)


def mean_of_log1p(s):
    return (1 + s) * mp.log(1 + s) / s - 1


family("cancellation", UNIT, lambda draw: draw.hard(0.3, 1e-9),
       ("1-cos({s}*#)", lambda s: 1 - mp.sin(s) / s),
       ("(1-cos({s}*#))/#^2", lambda s: s * mp.si(s) - 1 + mp.cos(s)),
       ("cosh({s}*#)-1", lambda s: mp.sinh(s) / s - 1),
       ("{s}*#-sin({s}*#)", lambda s: s / 2 - (1 - mp.cos(s)) / s),
       ("tan({s}*#)-sin({s}*#)", lambda s: (mp.cos(s) - 1 - mp.log(mp.cos(s))) / s),
       ("exp({s}*#)-1-{s}*#", lambda s: mp.expm1(s) / s - 1 - s / 2),
       ("1-j0({s}*#)", lambda s: 1 - mp.hyp1f2(0.5, 1, 1.5, -s * s / 4)),
       ("(1/{s}+#)^2-1/{s}^2-2*#/{s}", lambda s: mp.one / 3))
family("cancellation", UNIT, lambda draw: draw.hard(0.3, 1e-17),
       ("1-exp(-{s}*#)", lambda s: 1 + mp.expm1(-s) / s),
       ("log(1+{s}*#)", mean_of_log1p),
       ("1-1/(1+{s}*#)", lambda s: 1 - mp.log(1 + s) / s),
       ("sqrt(1+{s}*#)-1", lambda s: ((1 + s)**1.5 - 1) / (1.5 * s) - 1),
       ("sin(1+{s}*#)-sin(1)", lambda s: (mp.cos(1) - mp.cos(1 + s)) / s - mp.sin(1)))
family("cancellation", UNIT, lambda draw: draw.hard(10, 1e17),
       ("({s}+#)-{s}", lambda s: mp.one / 2),
       ("log({s}+#)-log({s})", lambda s: mean_of_log1p(1 / s)),
       ("lgamma({s}+#+1)-lgamma({s}+#)", lambda s: mp.log(s) + mean_of_log1p(1 / s)))
family("cancellation", UNIT, lambda draw: draw.number(1 - draw.hard(0.2, 1e-6), digits=9),
       ("1/(1-2*{s}*cos(pi*#)+{s}^2)", lambda s: 1 / (1 - s * s)),
       ("(1-{s}^2)/(1+{s}^2-2*{s}*(2*#-1))^1.5", lambda s: mp.one))
family("cancellation", HALF_LINE, lambda draw: draw.uniform(0.5, 9),
       ("1-erf(#+{s})", erfc_tail),
       ("1-normcdf(#+{s})", lambda s: erfc_tail(s / mp.sqrt(2)) / mp.sqrt(2)),
       ("1-tanh(#+2*{s})", lambda s: mp.log1p(mp.exp(-4 * s))),
       ("1-1/(1+exp(-#-4*{s}))", lambda s: mp.log1p(mp.exp(-4 * s))),
       ("1-normcdf(2*log(#)/{s})", lambda s: mp.exp(s * s / 8)),
       ("log(1+({s}/#)^2)", lambda s: mp.pi * s))
family("cancellation", HALF_LINE, lambda draw: draw.number(1 + draw.hard(4, 0.2)),
       ("#*(1-1/(1+#^(-1-{s})))", lambda s: mp.pi / (1 + s) / mp.sinpi(2 / (1 + s))),
       ("1-exp(-#^-{s})", lambda s: mp.gamma(1 - 1 / s)),
       ("1-(1-(1+#)^-{s})", lambda s: 1 / (s - 1)),
       ("(sqrt(#^2+1)-#)^{s}", lambda s: s / (s * s - 1)))
family("cancellation", LINE, lambda draw: draw.hard(1, 1e-12),
       ("log(1+{s}/(1+#^2))", lambda s: 2 * mp.pi * (mp.sqrt(1 + s) - 1)),
       ("1-1/(1+{s}/(1+#^2))", lambda s: mp.pi * s / mp.sqrt(1 + s)))


# Oscillation

family("oscillation", UNIT, lambda draw: draw.hard(10, 2e4),
       ("cos({s}*#)", lambda s: mp.sin(s) / s, lambda s: 0.6),
       ("sin({s}*#)^2", lambda s: 0.5 - mp.sin(2 * s) / (4 * s)),
       ("1+#*sin({s}*#^2)", lambda s: 1 + (1 - mp.cos(s)) / (2 * s)),
       ("sinc({s}*#)", lambda s: mp.si(s) / s))
family("oscillation", LINE, lambda draw: draw.hard(2, 300),
       ("exp(-#^2)*(1+cos({s}*#))", lambda s: mp.sqrt(mp.pi) * (1 + mp.exp(-s * s / 4))))
family("oscillation", HALF_LINE, lambda draw: draw.hard(0.7, 1e-5),
       ("exp(-{s}*#)*sin(#)", lambda s: 1 / (1 + s * s), lambda s: 0.6 / s),
       ("exp(-{s}*#)*sin(#)^2", lambda s: 2 / (s * (s * s + 4))),
       ("exp(-{s}*#)*sinc(#)", lambda s: mp.atan(1 / s)),
       ("exp(-{s}*#)*j0(#)", lambda s: 1 / mp.hypot(1, s)))
# Some of these converge only by cancellation, so they have a meaning only in one variable.
family("beat", HALF_LINE, lambda draw: draw.number(1 - draw.hard(0.6, 1e-9), digits=12),
       ("sin(#)*cos({s}*#)/#", lambda s: mp.pi / 2),
       ("sin(#)*sin({s}*#)/#^2", lambda s: mp.pi * s / 2),
       ("j0({s}*#)*j1(#)", lambda s: mp.one),
       ("j1({s}*#)*j1(#)/#", lambda s: s / 2))
family("beat", HALF_LINE, lambda draw: draw.hard(0.9, 1e-8),
       ("sinc(#)^2*cos({s}*#)", lambda s: mp.pi / 2 * (1 - s / 2)),
       ("sinc(#)^2/(1+({s}*#)^2)", lambda s: mp.pi / 2 * (1 + s * mp.expm1(-2 / s) / 2)),
       ("sinc(#)^2*exp(-{s}*#)", lambda s: mp.atan(2 / s) - s / 4 * mp.log(1 + 4 / s**2)))

family("bessel", UNIT, lambda draw: draw.hard(8, 2e3),
       ("j1({s}*#)", lambda s: (1 - mp.j0(s)) / s, lambda s: s**-0.5),
       ("#*j0({s}*#)", lambda s: mp.j1(s) / s, lambda s: 0.3 * s**-0.5),
       ("#*j0({s}*#)^2", lambda s: (mp.j0(s)**2 + mp.j1(s)**2) / 2),
       ("#*y0({s}*#)", lambda s: mp.bessely(1, s) / s + 2 / (mp.pi * s * s),
        lambda s: 0.3 * s**-0.5))


@block("bessel", UNIT)
def bessel_of_high_order(draw):
    n = draw.choice([2, 5, 20, 50, 100])
    s = draw.number(n * draw.uniform(0.7, 2))
    return Feature(f"jn({n},{s}*#)", (s / 2)**n / mp.factorial(n + 1)
                   * mp.hyp1f2((n + 1) / 2, n + 1, (n + 3) / 2, -s * s / 4))


# Values near the ends of the range of doubles, and below it


@block("scale", UNIT)
def likelihood(draw):
    a = draw.hard(20, 1e4)
    b = draw.number(a * draw.uniform(0.3, 1))
    return Feature(f"#^{a}*(1-#)^{b}", mp.beta(a + 1, b + 1), [(a / (a + b), 0.3 / mp.sqrt(a))])


family("scale", HALF_LINE, lambda draw: draw.hard(4, 40),
       ("exp(-(#+{s})^2)", lambda s: mp.sqrt(mp.pi) / 2 * mp.erfc(s)),
       ("#^(4*{s})*exp(-#)", lambda s: mp.gamma(4 * s + 1)))
family("scale", LINE, lambda draw: draw.hard(4, 40),
       ("exp(-#^2-{s}^2)", lambda s: mp.sqrt(mp.pi) * mp.exp(-s * s)),
       ("exp({s}*#-#^2)", lambda s: mp.sqrt(mp.pi) * mp.exp(s * s / 4)))


# Loops too long to unroll


def loop_length(draw):
    return draw.choice([257, 300, 400])


@block("loop", UNIT)
def series_in_a_loop(draw):
    n, s = loop_length(draw), draw.uniform(0.5, 1)
    powers = itertools.accumulate([s] * n, mp.fmul)
    return Feature(f"sum(i=1:{n}, ({s}*#)^i/i)",
                   sum(power / (i * (i + 1)) for i, power in enumerate(powers, 1)))


@block("loop", LINE)
def mixture_in_a_loop(draw):
    n, width = loop_length(draw), draw.hard(0.5, 1e-4)
    return Feature(f"sum(i=1:{n}, exp(-((#-i/{n})/{width})^2))", n * width * mp.sqrt(mp.pi))


@block("loop", UNIT)
def rounding_in_a_loop(draw):
    n, big = loop_length(draw), draw.hard(10, 1e11)
    return Feature(f"sum(i=1:{n}, {big}+i*#)-{n}*{big}", mp.mpf(n * (n + 1)) / 4)


@block("loop", UNIT)
def feature_in_a_loop(draw):
    n = loop_length(draw)
    inner = draw.choice([dip, layer_at_a_limit, singular_inside, kink_or_jump])(draw)
    return Feature(f"sum(i=1:{n}, i*({inner.formula})+#/i)",
                   n * (n + 1) // 2 * inner.value + mp.harmonic(n) / 2, inner.places)
