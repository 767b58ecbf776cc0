"""Bessel functions of real order, the modified and the spherical ones, and Airy's."""
import functools
import itertools
import math

import mpmath as mp

from truth import ARGUMENTS, Truth, inf, log_uniform, nan

ORDERS = [0, 1, -3, 1 / 3, -0.5, 1.5, -2.3, 1 + 2.0 ** -20, 27.6, 99.7]
PLACES = [-2.5, 0, 1e-310, 1e-9, 0.9, 1.1, 2, 2.1, 9, 27, 101, 712, 1e22, 1e300]
# Around the turning point, in each expansion for a large order, and at the edges of the range.
LARGE = [(v, v * z) for v in (100, 310.25, -150.5) for z in (0.02, 0.5, 0.9, 1, 1.01, 1.2, 1.9, 4)]
CASES = [*itertools.product(ORDERS, PLACES), *((v, abs(x)) for v, x in LARGE), (1000.5, 1e7)]
WHOLE_CASES = [*itertools.product([0, 1, 2, 7, 60, -1], PLACES), (2.5, 1), (300, 310), (100, 0.07)]


def pole(share, otherwise):
    return inf * int(mp.sign(share)) if share else otherwise


def on_whole_axis(function):
    """Left of zero, a function of the first kind is real for whole orders alone."""
    def extended(v, x):
        if x == 0:
            return pole(mp.sinpi(-v) if v < 0 else 0, int(v == 0))
        if v != int(v):
            return function(v, x) if x > 0 else nan
        return function(v, x) if x > 0 else mp.cospi(v) * function(v, -x)
    return extended


def nudged(v):
    """Off a whole order, where the formulas below are 0/0."""
    return v + mp.mpf(2) ** -120 if v == int(v) else v


jv = on_whole_axis(functools.cache(mp.besselj))
iv = on_whole_axis(lambda v, x: mp.besseli(abs(v) if v == int(v) else v, x))


@functools.cache
def yv(v, x):
    if x <= 0:
        return pole(-mp.cospi(min(v, 0)), 0) if x == 0 else nan
    with mp.workdps(90):
        v = nudged(v)
        return (mp.besselj(v, x) * mp.cospi(v) - mp.besselj(-v, x)) / mp.sinpi(v)


@functools.cache
def kv(v, x):
    """DLMF 10.40.2 and 10.27.4. mpmath's own takes seconds over some of these."""
    if x <= 0:
        return inf if x == 0 else nan
    if x > max(60, abs(v) / 2):
        terms = itertools.accumulate(range(1, 100 + int(abs(v))), lambda term, k: term * (
            v * v - (k - 0.5) ** 2) / (2 * k * x), initial=mp.mpf(1))
        return mp.sqrt(mp.pi / 2 / x) * mp.exp(-x) * mp.fsum(terms)
    with mp.workdps(140):
        v = nudged(v)
        return mp.pi / 2 * (mp.besseli(-v, x) - mp.besseli(v, x)) / mp.sinpi(v)


def ive(v, x):
    return iv(v, x) * mp.exp(-abs(x))


def kve(v, x):
    return kv(v, x) * mp.exp(x)


def spherical(function, is_odd_at_0, at_zero):
    def value(n, x):
        if n < 0 or n != int(n) or x == 0:
            return at_zero(n) if n >= 0 and n == int(n) else nan
        sign = mp.cospi(n + is_odd_at_0) if x < 0 else 1
        return sign * function(n + 0.5, abs(x)) * mp.sqrt(mp.pi / 2 / abs(x))
    return value


def height_of_wave(v, x):
    """Before the turning point, the two parts of a negative order may cancel too."""
    v, x = mp.mpf(v), abs(mp.mpf(x))
    if x > max(0.5, abs(v)):
        return float(mp.sqrt(2 / mp.pi / mp.sqrt(x * x - v * v + x ** (4 / 3))))
    return float(abs(jv(-v, x))) if v < 0 else 0


def height_of_spherical(n, x):
    return height_of_wave(n + 0.5, x) * math.sqrt(math.pi / 2 / abs(x)) if abs(x) > 0.5 else 0


def height_of_reflection(function):
    return lambda v, x: float(abs(function(-mp.mpf(v), mp.mpf(x)))) if v < -1 and x > 0 else 0


def draw_order_and_argument(draws):
    v = draws.uniform(-1, 2) * log_uniform(draws, 0.1, 200)
    return v, abs(v) * draws.uniform(0, 2) if draws.random() < 0.5 else log_uniform(draws, 0.01, 99)


def draw_whole_order(draws):
    v, x = draw_order_and_argument(draws)
    return round(abs(v)), x


def of_order(function, **more):
    return Truth(function, CASES, [[1.3, -0.4]], draw_order_and_argument, **more)


def of_whole_order(function, **more):
    return Truth(function, WHOLE_CASES, [[0, 3]], draw_whole_order, **more)


def airy(function, derivative):
    """Left of -1e10 the phase has more digits than a twofold holds."""
    power = 0.25 if derivative else -0.25
    return Truth(lambda x: function(min(x, 1e6), derivative),
                 [(x,) for x in [*ARGUMENTS, 10.9, -10.9, 11.1, -11.1, 104, -9e9] if x > -1e10],
                 draw=lambda draws: [draws.uniform(-15, 15)],
                 height=lambda x: 0.56 * max(-x, 1) ** power if x < 0 else 0)


TRUTHS = {
    "jv": of_order(jv, height=height_of_wave), "yv": of_order(yv, height=height_of_wave),
    "iv": of_order(iv, height=height_of_reflection(iv)), "kv": of_order(kv),
    "ive": of_order(ive, height=height_of_reflection(ive)), "kve": of_order(kve),
    "kn": of_whole_order(lambda n, x: kv(n, x) if n == int(n) else nan),
    "spherical_jn": of_whole_order(spherical(jv, 0, lambda n: int(n == 0)),
                                   height=height_of_spherical),
    "spherical_yn": of_whole_order(spherical(yv, 1, lambda n: -inf), height=height_of_spherical),
    **{name % n: Truth(functools.partial(function, mp.mpf(n)),
                       draw=lambda draws: [log_uniform(draws, 0.1, 50)])
       for name, function in [("i%d", iv), ("i%de", ive), ("k%d", kv), ("k%de", kve)]
       for n in (0, 1)},
    "airy_ai": airy(mp.airyai, 0), "airy_ai_slope": airy(mp.airyai, 1),
    "airy_bi": airy(mp.airybi, 0), "airy_bi_slope": airy(mp.airybi, 1),
}
