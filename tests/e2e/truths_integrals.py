"""The exponential, sine, cosine and elliptic integrals, and the orthogonal polynomials."""
import itertools
import math

import mpmath as mp

from truth import Truth, inf, log_uniform, nan

PARAMETERS = [-1e300, -1e6, -0.5, 0, 1e-20, 0.7, 0.9991, 1 - 1e-15, 1, 1.5]
AMPLITUDES = [0, 1e-200, 0.3, -2, 1.57, 20, 1e9]
PLACES = [-2.5, -1, 0, 1e-200, 0.001, 0.41, 0.9999, 1, 1.0001, 6.5, 55, -1e120]


def expn(n, x):
    if n < 0 or n != int(n) or x <= 0:
        return nan if n < 0 or n != int(n) or x < 0 else 1 / (n - 1) if n > 1 else inf
    with mp.workdps(40 + int(min(x, 750))):  # mpmath's sum cancels
        return mp.expint(int(n), min(x, 1e5))


def si_tail(x):
    return mp.pi / 2 - mp.si(x) if x < 100 else -mp.e1(1j * x).imag


def height_of_tail(x):
    return 1 / max(abs(x), 1)


def incomplete(function):
    def value(phi, m):
        if m == 1 and abs(phi) > mp.pi / 2 and function is mp.ellipf:
            return inf * int(mp.sign(phi))
        with mp.workdps(60):
            return function(phi, m) if m <= 1 else nan
    return Truth(value, list(itertools.product(AMPLITUDES, PARAMETERS)), [[1.3, -0.4, 5]],
                 lambda draws: (draws.uniform(-5, 5), 1 - log_uniform(draws, 1e-12, 1e4)))


def complete(function):
    return Truth(lambda m: function(m) if m <= 1 else nan,
                 draw=lambda draws: [1 - log_uniform(draws, 1e-5, 1e5)])


def by_recurrence(step, for_negative_degree=nan):
    """With so many digits that nothing is lost. A step gives the next from the last two."""
    def value(n, *arguments):
        if n < 0 or n != int(n):
            return for_negative_degree if n == int(n) else nan
        with mp.workdps(80):
            before, last = 0, mp.mpf(1)
            for k in range(int(n)):
                before, last = last, step(k, before, last, *arguments)
        return last
    return value


legendre = by_recurrence(lambda k, before, last, x: ((2 * k + 1) * x * last - k * before) / (k + 1))
hermite = by_recurrence(lambda k, before, last, x: 2 * x * last - 2 * k * before)
laguerre = by_recurrence(lambda k, before, last, alpha, x: (
    (2 * k + 1 + alpha - x) * last - (k + alpha) * before) / (k + 1), 0)


def height_of_legendre(n, x):
    """Only from degree 100 on, where it is summed as a wave."""
    is_wave = n >= 100 and 1e-9 < abs(x) < 1
    return min(1, math.sqrt(0.6 / n / math.sqrt(1 - x * x))) if is_wave else 0


def draw_size(least, most):
    return lambda draws: [log_uniform(draws, least, most)]


TRUTHS = {
    "expi": Truth(mp.ei, draw=draw_size(0.01, 100)),
    "exp1": Truth(lambda x: mp.e1(x) if x >= 0 else nan, draw=draw_size(0.01, 100)),
    "expn": Truth(expn, list(itertools.product([-1, 0, 1, 2, 2.5, 19, 20, 100], PLACES)), [[0, 3]],
                  lambda draws: (draws.integers(40), log_uniform(draws, 0.01, 100))),
    "si": Truth(mp.si, draw=draw_size(0.1, 100)),
    "si_tail": Truth(si_tail, draw=draw_size(0.1, 100), height=height_of_tail),
    "ci": Truth(lambda x: mp.ci(abs(x)), draw=draw_size(0.1, 100), height=height_of_tail),
    "ellipk": complete(mp.ellipk), "ellipe": complete(mp.ellipe),
    "ellipkinc": incomplete(mp.ellipf), "ellipeinc": incomplete(mp.ellipe),
    "carlson_rd": Truth(lambda x, y, z: mp.elliprd(x, y, z) if z > 0 else inf if z == 0 else nan,
                        list(itertools.product([0, 0.3], [1e-9, 1, 1e20], [-1, 0, 1e-9, 1, 40])),
                        [[0.3], [1.3]]),
    "eval_legendre": Truth(lambda n, x: legendre(n if n >= 0 else -1 - n, x),
                           list(itertools.product([0, 1, 3, -4, 2.5, 40, 99, 100, 301], PLACES)),
                           [[0, 2, -4]],
                           lambda draws: (draws.integers(200), draws.uniform(-1.1, 1.1)),
                           height_of_legendre),
    "eval_hermite": Truth(hermite, list(itertools.product([-1, 0, 1, 2.5, 7, 150, 301], PLACES)),
                          [[0, 3]], lambda draws: (draws.integers(200), draws.uniform(-20, 20))),
    "eval_genlaguerre": Truth(
        lambda n, alpha, x: laguerre(n, alpha, x) if alpha > -1 else nan,
        list(itertools.product([-1, 0, 1, 7, 200], [-1, -0.5, 0, 10.1], PLACES)), [[0, 3], [0.5]],
        lambda draws: (draws.integers(200), draws.uniform(-1, 9), log_uniform(draws, 0.01, 900))),
}
