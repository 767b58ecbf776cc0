"""The gamma function and its kin."""
import math

import mpmath as mp

from truth import Truth, inf, nan


def with_poles(function, at_zero, at_others):
    return lambda x: function(x) if x > 0 or x != int(x) else at_others if x else at_zero


TRUTHS = {
    "gamma": Truth(with_poles(mp.gamma, inf, nan)),
    "lgamma": Truth(with_poles(lambda x: mp.loggamma(x).real, inf, inf),
                    slack=lambda x: 1e-14 * (x < 0)),
    "digamma": Truth(with_poles(mp.digamma, -inf, -inf),
                     slack=lambda x: 2e-15 * max(1, math.log(abs(x) or 1))),
}
