"""Blocks, as in hard_features, that use complex numbers, special functions, tables, data and diff.

They take the Draws of composed_language, which can also hold arrays."""

import functools

import numpy as np
from mpmath import mp

import hard_features
from hard_features import HALF_LINE, LINE, SMOOTH_PEAKS, STEPS, UNIT, Feature, singular_power

BLOCKS = []
block = functools.partial(hard_features.block, into=BLOCKS)
family = functools.partial(hard_features.family, into=BLOCKS)


def mild(draw):
    return draw.uniform(0.3, 3)


# Complex numbers


def faddeeva(z):
    return mp.exp(-z * z) * mp.erfc(-1j * z)


@block("complex-pole", UNIT, HALF_LINE, LINE)
def pole_near_the_axis(draw, domain):
    place, width, side = draw.place(), draw.width(), draw.choice("+-")
    pole = mp.mpc(place, width)
    numerator, value = {UNIT: ("1", lambda: mp.log(1 - pole) - mp.log(-pole)),
                        HALF_LINE: ("exp(-#)", lambda: mp.exp(-pole) * mp.e1(-pole)),
                        LINE: ("exp(-#^2)", lambda: 1j * mp.pi * faddeeva(pole))}[domain]
    return Feature(f"{numerator}/(#-{place}{side}1j*{width})",
                   value() if side == "-" else mp.conj(value()), [(place, width)])


# A function of `z`, its antiderivative, the point at which its cut begins, and the cut's direction.
CUTS = [("log(z)", lambda z: z * mp.log(z) - z, 0, -1),
        ("sqrt(z)", lambda z: z * mp.sqrt(z) * 2 / 3, 0, -1),
        ("z^-0.7", lambda z: z**(1 - mp.mpf(0.7)) / (1 - mp.mpf(0.7)), 0, -1),
        ("z^(0.5+2j)", lambda z: z**(1.5 + 2j) / (1.5 + 2j), 0, -1),
        ("log1p(z)", lambda z: (1 + z) * mp.log(1 + z) - z, -1, -1),
        ("asin(z)", lambda z: z * mp.asin(z) + mp.sqrt(1 - z * z), 1, 1),
        ("acos(z)", lambda z: z * mp.acos(z) - mp.sqrt(1 - z * z), -1, -1),
        ("atanh(z)", lambda z: z * mp.atanh(z) + mp.log(1 - z * z) / 2, 1, 1),
        ("acosh(z)", lambda z: z * mp.acosh(z) - mp.sqrt(z - 1) * mp.sqrt(z + 1), 1, -1),
        ("atan(z)", lambda z: z * mp.atan(z) - mp.log(1 + z * z) / 2, 1j, 1j),
        ("asinh(z)", lambda z: z * mp.asinh(z) - mp.sqrt(1 + z * z), -1j, -1j)]


@block("complex-cut", UNIT)
def crossed_cut(draw):
    formula, antiderivative, start, direction = draw.choice(CUTS)
    place, depth = draw.place(), draw.hard(1, 1e-5)
    hair = mp.mpf(10)**-45

    def at(x):
        return antiderivative(start + direction * mp.mpc(depth, x - place))
    z = f"({start}+{direction}*({depth}+1j*(#-{place})))"
    return Feature(formula.replace("z", z),
                   (at(1) - at(place + hair) + at(place - hair) - at(0)) / (1j * direction),
                   [(place, depth)], size=1)


@block("complex-cut", UNIT)
def branch_point_on_the_axis(draw):
    c, p = draw.place(), singular_power(draw)
    return Feature(*draw.choice([
        (f"(#-{c}+0j)^-{p}", ((1 - c)**(1 - p) + mp.expjpi(-p) * c**(1 - p)) / (1 - p)),
        (f"sqrt(#-{c}+0j)", mp.mpc((1 - c)**1.5, c**1.5) * 2 / 3),
        (f"log(#-{c}+0j)", mp.mpc(c * mp.log(c) + (1 - c) * mp.log(1 - c) - 1, mp.pi * c))]),
                   [(c, 0)])


@block("complex-cut", UNIT)
def winding(draw):
    """The angle jumps once a turn."""
    rate = draw.hard(4, 300)
    turns = int(mp.nint(rate / (2 * mp.pi)))
    angle = rate - 2 * mp.pi * turns
    return Feature(*draw.choice([
        (f"sqrt(exp(1j*{rate}*#))", (4 * turns - 2j * mp.expm1(0.5j * angle)) / rate),
        (f"1+log(exp(1j*{rate}*#))", 1 + 0.5j * angle**2 / rate)]),
                   [((2 * k + 1) * mp.pi / rate, 0) for k in range(turns)])


family("complex-tail", HALF_LINE, lambda draw: draw.hard(0.7, 1e-3),
       ("exp((1j-{s})*#)", lambda s: 1 / (s - 1j), lambda s: 1 / s),
       ("exp((1j-{s})*#)/sqrt(#)", lambda s: mp.sqrt(mp.pi / (s - 1j))),
       ("exp(-({s}+1j)*#^2)", lambda s: mp.sqrt(mp.pi / (s + 1j)) / 2),
       ("(1+#)^-(1.5+1j/sqrt({s}))", lambda s: 1 / (0.5 + 1j / mp.sqrt(s))),
       ("1/(1+1j*{s}*#)^2", lambda s: -1j / s))
family("complex-tail", LINE, mild,
       ("exp(-#^2+1j*{s}*#)", lambda s: mp.sqrt(mp.pi) * mp.exp(-s * s / 4)),
       ("exp(1j*{s}*#)/cosh(#)", lambda s: mp.pi / mp.cosh(mp.pi * s / 2)),
       ("gamma(1.5+1j*#)*{s}^-(1.5+1j*#)", lambda s: 2 * mp.pi * mp.exp(-s)),
       ("exp(2*real(loggamma(0.5+1j*{s}*#)))", lambda s: mp.pi / s),
       ("real(wofz(#+1j*{s}))", lambda s: mp.sqrt(mp.pi)))
family("beat", HALF_LINE, lambda draw: draw.log_uniform(0.01, 100),
       ("exp(1j*{s}*#)/sqrt(#)", lambda s: mp.sqrt(1j * mp.pi / s)),
       ("exp(1j*{s}*#^2)", lambda s: mp.sqrt(1j * mp.pi / s) / 2),
       ("exp(1j*{s}*#)/(1+#)", lambda s: mp.expj(-s) * mp.e1(-1j * s)))


# Special functions


def order(low, high):
    """A function has no derivative in its order."""
    return lambda draw: draw.without_derivative(draw.log_uniform(low, high))


family("special", HALF_LINE, order(0.05, 0.9),
       ("kv({s},#)", lambda s: mp.pi / 2 / mp.cospi(s / 2)))
family("special", HALF_LINE, order(0.2, 60),
       ("exp(-#)*jv({s},#)", lambda s: (mp.sqrt(2) - 1)**s / mp.sqrt(2)),
       ("exp(-#)*ive({s},#)", lambda s: (2 - mp.sqrt(3))**s / mp.sqrt(3)),
       ("#^({s}+1)*kv({s},#)", lambda s: 2**s * mp.gamma(s + 1)),
       ("gammaincc({s}^2,#)", lambda s: s * s),
       ("#^{s}*exp(-#)*eval_genlaguerre(5,{s},#)^2", lambda s: mp.gamma(6 + s) / 120))
family("special", HALF_LINE, lambda draw: draw.hard(1, 1e4),
       ("k0({s}*#)", lambda s: mp.pi / 2 / s),
       ("#*k1(#/{s})", lambda s: mp.pi / 2 * s * s),
       ("airy_ai({s}*#)", lambda s: 1 / (3 * s)),
       ("exp1(#/{s})", lambda s: s),
       ("expn(3,{s}*#)", lambda s: 1 / (3 * s)),
       ("lambertw({s}*#)/#^1.5", lambda s: 2 * mp.sqrt(2 * mp.pi * s)),
       ("#*expit({s}-#)", lambda s: s * s / 2 + mp.pi**2 / 6 + mp.polylog(2, -mp.exp(-s)).real),
       ("exp(-#)*i0e({s}*#)", lambda s: 1 / mp.sqrt(1 + 2 * s)))
family("special", HALF_LINE, lambda draw: draw.hard(1, 30),
       ("airy_ai(#-{s})^2", lambda s: mp.airyai(-s, 1)**2 + s * mp.airyai(-s)**2),
       ("exp(-#)*si({s}*#)", mp.atan),
       ("exp(-#)*ci(#/{s})", lambda s: -mp.log(1 + s * s) / 2))
family("special", UNIT, lambda draw: draw.number(1 - draw.hard(0.5, 1e-6), digits=9),
       ("ellipk({s}*#)", lambda s: 2 * (mp.ellipe(s) - (1 - s) * mp.ellipk(s)) / s),
       ("ellipe({s}*#)", lambda s: ((1 + s) * mp.ellipe(s) - (1 - s) * mp.ellipk(s)) / (1.5 * s)),
       ("erfinv({s}*#)", lambda s: -mp.expm1(-mp.erfinv(s)**2) / (s * mp.sqrt(mp.pi))))
family("special", UNIT, mild,
       ("{s}+ellipk(#)", lambda s: s + 2),
       ("{s}+ndtri(#)^2", lambda s: s + 1),
       ("exp(-{s}*ndtri(#)/3)", lambda s: mp.exp(s * s / 18)),
       ("{s}+logit(#)^2", lambda s: s + mp.pi**2 / 3),
       ("{s}+spence(#)", lambda s: s + mp.pi**2 / 6 - 1),
       ("{s}*eval_legendre(40,#)^2", lambda s: s / 81),
       ("xlogy(#,#/(1+{s}))", lambda s: -mp.log(1 + s) / 2 - 0.25),
       ("erfi({s}*#)", lambda s: mp.erfi(s) - mp.expm1(s * s) / (s * mp.sqrt(mp.pi))),
       ("dawsn({s}*#)", lambda s: s / 2 * mp.hyp2f2(1, 1, 1.5, 2, -s * s)),
       ("expi(-{s}*#)", lambda s: mp.ei(-s) + mp.expm1(-s) / s))
family("special", UNIT, lambda draw: draw.hard(0.5, 1e-12),
       ("digamma({s}+#)", mp.log),
       ("gammaln({s}+#)", lambda s: s * mp.log(s) - s + mp.log(2 * mp.pi) / 2, lambda s: 1))
family("special", UNIT, lambda draw: draw.hard(3, 60),
       ("fresnel_s({s}*#)", lambda s: mp.fresnels(s) + (mp.cospi(s * s / 2) - 1) / (mp.pi * s)),
       ("#^4*spherical_jn(2,{s}*#)", lambda s: mp.sqrt(mp.pi / 2 / s) * mp.besselj(3.5, s) / s,
        lambda s: 0.1 / s))
family("special", UNIT, order(0.2, 1e5),
       ("betainc({s},2*{s},#)", lambda s: mp.mpf(2) / 3))
family("special", LINE, lambda draw: draw.hard(1, 1e4),
       ("expit({s}*#)*expit(-{s}*#)", lambda s: 1 / s),
       ("exp(-#^2)*eval_hermite(12,#)^2/{s}", lambda s: mp.sqrt(mp.pi) * 2**12 * mp.fac(12) / s),
       ("exp(log_ndtr({s}*#-1)-#^2/2)",
        lambda s: mp.sqrt(2 * mp.pi) * mp.ncdf(-1 / mp.hypot(1, s))))


# Tables


def uneven_points(draw, count):
    """From 0 to 1."""
    points = np.cumsum([0, *draw.data.uniform(0.2, 1, count - 1)])
    return points / points[-1]


def trapezoid_sum(points, values):
    return mp.fsum((mp.mpf(b) - a) * (mp.mpf(f) + g) / 2
                   for a, b, f, g in zip(points, points[1:], values, values[1:]))


@block("table", UNIT)
def spike_in_a_table(draw):
    """The values zigzag and are flat at the ends, so that pchip has the slope 0 at every point."""
    count = draw.choice([8, 40, 300])
    points = uneven_points(draw, count)
    values = draw.data.uniform(1, 2, count) + np.arange(count) % 2
    values[0], values[-1] = values[1], values[-2]
    spike, width = 2 * draw.data.integers(1, count // 2 - 2) + 1, draw.choice([1e-3, 1e-5, 1e-7])
    points[spike - 1], points[spike + 1] = points[spike] - width / 3, points[spike] + width / 3
    values[spike] = 4 + draw.choice([1, 1e-2]) / width
    stretch, step = draw.uniform(1.05, 3), draw.choice([1, -1])
    table = f"{draw.array(points[::step])},{draw.array(values[::step])}"
    return Feature(f"{draw.choice(['interp', 'pchip'])}({stretch}*#,{table})",
                   (trapezoid_sum(points, values) + (stretch - 1) * values[-1]) / stretch,
                   [(point / stretch, 0) for point in points])


@block("table", UNIT)
def spline_of_a_cubic(draw):
    xs, a, c = draw.array(uneven_points(draw, draw.choice([4, 30, 5000]))), mild(draw), mild(draw)
    return Feature(*draw.choice([
        (f"spline(#,{xs},{a}*{xs}^3+{c})", a / 4 + c),
        (f"spline(#*(1+{a}),{xs},{xs}^3+1j*{xs})", (0.25 + 0.5j + a + 1j * a) / (1 + a)),
        (f"1/sqrt(spline(#,{xs},{xs})*{a})", 2 / mp.sqrt(a))]), [(1 / (1 + a), 0)])


@block("table", UNIT)
def slice_of_a_surface(draw):
    xs, ys = uneven_points(draw, draw.choice([5, 60])), uneven_points(draw, 7)
    c, axes = draw.place(), f"{draw.array(xs)},{draw.array(ys)}"
    if draw.chance(0.5):
        return Feature(f"spline2(#,{c}*#,{axes},{draw.array(1 + np.outer(xs**2, ys**3))})",
                       1 + c**3 / 6)
    heights = draw.data.uniform(0, 1, len(xs))**8
    return Feature(f"interp2(#,{c},{axes},{draw.array(np.outer(heights, 1 + ys))})",
                   trapezoid_sum(xs, heights) * (1 + c), [(x, 0) for x in xs])


# Elements, and reducers over data


def draw_data(draw):
    """Its name and its ascending values, inside the unit interval. Up to 256 are unrolled."""
    values = draw.data.uniform(0.02, 0.98, draw.choice([3, 20, 300], [2, 2, 3]))
    return draw.array(values), sorted(map(mp.mpf, values))


@block("data", UNIT)
def kinks_at_the_data(draw):
    (d, values), s = draw_data(draw), draw.uniform(0.5, 1)
    gaps = [b - a for a, b in zip(values, values[1:])]
    formula, value = draw.choice([
        (f"mean(abs(#-{s}*{d}))", lambda: mp.fsum((s * v)**2 - s * v + 0.5 for v in values)),
        (f"mean({s}*{d}<#)", lambda: mp.fsum(1 - s * v for v in values)),
        (f"mean(max(#-{s}*{d},0))", lambda: mp.fsum((1 - s * v)**2 / 2 for v in values)),
        (f"min(abs(#-{s}*{d}))", lambda: len(values) * (
            s * s * mp.fdot(gaps, gaps) / 4 + ((s * values[0])**2 + (1 - s * values[-1])**2) / 2))])
    middles = [a + gap / 2 for a, gap in zip(values, gaps)]
    return Feature(formula, value() / len(values), [(s * v, 0) for v in values + middles])


@block("data", LINE)
def peaks_at_the_data(draw):
    (d, values), width = draw_data(draw), draw.hard(0.3, 1e-5)
    formula, area = draw.choice([("exp(-{}^2)", mp.sqrt(mp.pi)), ("1/(1+{}^2)", mp.pi)])
    peak = formula.format(f"((#-{d})/{width})")
    return Feature(f"sum({d}*{peak})", width * area * mp.fsum(values),
                   [(v, width) for v in values])


@block("data", LINE)
def likelihood_of_the_data(draw):
    (d, values), s = draw_data(draw), draw.uniform(0.25, 1)
    count, mean = len(values), mp.fsum(values) / len(values)
    scatter = mp.fsum((v - mean)**2 for v in values)
    return Feature(draw.choice([f"exp(-sum(({d}-#)^2)/{s})", f"prod(exp(-({d}-#)^2/{s}))"]),
                   mp.exp(-scatter / s) * mp.sqrt(mp.pi * s / count), [(mean, mp.sqrt(s / count))])


@block("data", HALF_LINE)
def waves_of_the_data(draw):
    (d, values), s = draw_data(draw), draw.hard(1, 30)
    return Feature(f"exp(-#)*mean(exp(1j*{s}*{d}*#))",
                   mp.fsum(1 / (1 - 1j * s * v) for v in values) / len(values))


@block("data", UNIT)
def polynomial_of_elements(draw):
    values, s = draw.data.uniform(0, 1, draw.choice([4, 30, 300])), draw.uniform(0.9, 1)
    d = draw.array(values)
    return Feature(f"sum(i=0:len({d})-1, {d}[i]*({s}*#)^i)",
                   mp.fsum(s**i * v / (i + 1) for i, v in enumerate(values)))


# Derivatives in the formula


@block("diff", UNIT, LINE)
def slope_of_a_step(draw, domain):
    """A peak. An antiderivative's slope is the step itself, which is odd."""
    step, place, width = draw.choice(STEPS), draw.place(), draw.width()
    ends = (-place / width, (1 - place) / width) if domain == UNIT else (-1e25, 1e25)
    low, high = (mp.diff(step.antiderivative, mp.mpf(z)) for z in ends)
    body = step.formula.replace("#", f"((t-{place})/{width})")
    return Feature(f"(slope(t)=diff({body},t); slope(#))", high - low, [(place, width)])


@block("diff", LINE)
def curvature_of_a_peak(draw):
    """By parts twice, the second moment of the curvature is twice the area."""
    peak, place, width = draw.choice(SMOOTH_PEAKS[::2]), draw.uniform(-8, 8), draw.width()
    area = width * (peak.antiderivative(mp.mpf(1e3)) - peak.antiderivative(mp.mpf(-1e3)))
    body = peak.formula.replace("#", f"((t-{place})/{width})")
    return Feature(f"(bend(t)=diff(diff({body},t),t); (#-{place})^2*bend(#))", 2 * area,
                   [(place, width)])


@block("diff", UNIT)
def slope_of_a_kink(draw):
    c, p = draw.place(), singular_power(draw)
    body, value = draw.choice([
        (f"abs(t-{c})+2*t", 3 - 2 * c),
        (f"max(t,{c})^2", 1 - c * c),
        (f"t^(1-{p})+{c}*t", 1 + c),
        (f"sqrt(max(t-{c},0))", mp.sqrt(1 - c)),
        (f"integral(v=0:t, abs(v-{c})*t)", (c * c + (1 - c)**2) / 2)])
    return Feature(f"(slope(t)=diff({body},t); slope(#))", value, [(c, 0)])
