"""Bessel functions of whole order."""
import functools
import math

import mpmath as mp

from truth import Truth, inf, nan


def bessel_y(n, x):
    return mp.bessely(n, x) if x > 0 else nan if x < 0 else inf if n < 0 and n % 2 else -inf


def height_of_wave(n, x):
    return math.sqrt(2 / math.pi / abs(x)) if abs(x) > max(0.5, abs(n)) else 0


TRUTHS = {
    "jn": Truth(mp.besselj, height=height_of_wave), "yn": Truth(bessel_y, height=height_of_wave),
    **{f"{kind}{n}": Truth(functools.partial(value, n), ulps_of=f"{kind}n",
                           height=functools.partial(height_of_wave, n))
       for kind, value in [("j", mp.besselj), ("y", bessel_y)] for n in (0, 1)},
}
