"""The gamma function and its kin."""
import functools
import itertools
import math

import mpmath as mp

from truth import ARGUMENTS, Truth, either_sign, inf, log_uniform, nan


def is_pole(x):
    return x <= 0 and x == int(x)


def with_poles(function, at_zero, at_others):
    return lambda x: function(x) if not is_pole(x) else at_others if x else at_zero


def digits_for(*sizes):
    """Enough that the greatest may be added to the least, or taken from 1."""
    return mp.extradps(10 + int(sum(abs(mp.log10(abs(size))) for size in sizes if size)))


def continued_fraction(level):
    """1/(b0 + a1/(b1 + ...)), from level(k) = (ak, bk), and from ever further down."""
    before, depth = 0, 20
    while True:
        value = level(depth)[1]
        for k in range(depth, 0, -1):
            value = level(k - 1)[1] + level(k)[0] / value
        if abs(value - before) < abs(value) * mp.eps * 1e5:
            return 1 / value
        before, depth = value, 2 * depth


@functools.lru_cache(maxsize=4096)
def gamma_shares(a, x, _precision):
    """mpmath's own gives up for a large a. These are DLMF 8.7.1 and 8.9.2."""
    if a <= 0 or x <= 0:
        return (nan, nan) if min(a, x) < 0 or a == x else (int(x > a), int(x < a))
    with digits_for(a):
        front = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
        if x > a + 20 + 3 * mp.sqrt(a):
            upper = front * continued_fraction(lambda k: (k * (a - k), x + 2 * k + 1 - a))
            return 1 - upper, upper
        lower = front / a * mp.hyp1f1(1, a + 1, x, maxterms=10 ** 7)
        return lower, 1 - lower


@functools.lru_cache(maxsize=4096)
def beta_shares(a, b, x, _precision):
    """DLMF 8.17.22."""
    if min(a, b) <= 0 or not 0 < x < 1:
        return (x, 1 - x) if min(a, b) > 0 and x in (0, 1) else (nan, nan)
    with digits_for(a, b):
        front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta(a, b).real)
        is_mirrored = x > (a + 1) / (a + b + 2)
        a, b, x = (b, a, 1 - x) if is_mirrored else (a, b, x)

        def level(k):
            m = k // 2
            above = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
            return k and above * x / ((a + (k - 1)) * (a + k)), 1
        share = front / a * continued_fraction(level)
        return (1 - share, share) if is_mirrored else (share, 1 - share)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def beta(a, b):
    a, b = sorted([a, b])
    with digits_for(a, b):
        if is_pole(a) and b == int(b) and 0 < b <= -a:
            return (-1) ** (int(b) % 2) * beta(1 - a - b, b)
        if is_pole(a) or is_pole(b) or is_pole(a + b):
            return inf if is_pole(a) or is_pole(b) else 0
        return mp.exp(log_beta(a, b)).real


def zeta(s):
    return inf if s == 1 else 0 if s < 0 and s % 2 == 0 else mp.zeta(s)


def spence(x):
    """mpmath's dilogarithm is slow near the unit circle. This is DLMF 25.12.3 and 25.12.6."""
    if x <= 0:
        return nan if x else mp.pi ** 2 / 6
    if x > 1.5:
        return -mp.log(x) ** 2 / 2 - spence(1 / x)
    if x < 0.5:
        return mp.pi ** 2 / 6 - mp.log(x) * mp.log1p(-x) - mp.polylog(2, x)
    return mp.polylog(2, 1 - x)


def polygamma(n, z):
    if not z.imag and is_pole(z.real):
        return nan
    return mp.psi(int(n), z) if n >= 0 else mp.loggamma(z)


def any_real(reach):
    return lambda draws: [draws.choice([draws.uniform(-reach, reach), draws.uniform(-12, 12),
                                        draws.uniform(0, 3), log_uniform(draws, 1e-20, 1e20)])]


def shape(draws, most=1e6):
    return draws.choice([draws.uniform(0, 2), draws.uniform(0, 25), log_uniform(draws, 1e-12, most),
                         log_uniform(draws, 5, 2e3)])


def gamma_point(draws):
    a = shape(draws)
    return a, abs(draws.choice([a + 3 * math.sqrt(a) * draws.normal(), a * draws.uniform(0, 4),
                                log_uniform(draws, 1e-5, 800), draws.uniform(0, 4)]))


def beta_point(draws):
    a, b = shape(draws, 1e5), shape(draws, 1e12)
    mean = a / (a + b)
    x = draws.choice([mean + 3 * math.sqrt(mean * (1 - mean) / (a + b + 1)) * draws.normal(),
                      draws.random(), log_uniform(draws, 0.01, 50) / (a + b + 1)]) % 1
    return (a, b, x) if draws.random() < 0.5 else (b, a, 1 - x)


def beta_arguments(draws):
    return [shape(draws, 1e15) * (-1 if draws.random() < 0.15 else 1) for _ in "ab"]


def complex_point(draws):
    return [any_real(200)(draws)[0], either_sign(draws, abs(any_real(200)(draws)[0]))]


def loggamma_part(part):
    return Truth(lambda a, b: getattr(polygamma(-1, mp.mpc(a, b)), part), draw=complex_point,
                 cases=COMPLEX_CASES, others=[[1.3, -0.4, -6.2]],
                 height=lambda a, b: float(max(abs(mp.loggamma(mp.mpc(a, b))),
                                               min(1, abs(a - 1 + 1j * b), abs(a - 2 + 1j * b)))))


def polygamma_height(n, a, b=0):
    """That of its terms, which may cancel."""
    nearest = abs(mp.mpc(a - min(round(a), 0), b)) or 1
    return float(math.factorial(int(n)) * nearest ** -n if n else 1 + mp.log1p(abs(a)))


def polygamma_part(part):
    return Truth(lambda n, a, b: getattr(polygamma(n, mp.mpc(a, b)), part),
                 cases=[(n, *z) for n in (0, 1, 4) for z in COMPLEX_CASES[::3]],
                 others=[[0], [-0.4]],
                 draw=lambda draws: [draws.integers(5), *draws.uniform(-20, 20, 2)],
                 height=lambda n, a, b: max(polygamma_height(n, a, b),
                                            float(abs(polygamma(n, mp.mpc(a, b))))))


def share_of(shares, which, **more):
    return Truth(lambda *arguments: shares(*arguments, mp.mp.prec)[which], **more)


COMPLEX_CASES = list(itertools.product([-170.5, -3, -0.4, 0, 1e-9, 1, 1.46, 2.01, 7.9, 1e15],
                                       [1e-20, -0.3, 1.2, 9, -1e4]))
GAMMA_CASES = [*itertools.product([-1, 0, 1e-300, 1e-8, 0.5, 1, 9.9, 10, 150],
                                  [-1, 0, 1e-300, 0.7, 0.8, 3.2, 11, 24, 720, 1e300]),
               (1e6, 1e6), (1e6, 1.03e6), (1e6, 0.97e6), (1e15, 1.0000002e15), (1e300, 1e299)]
BETA_CASES = [*itertools.product([0, 1e-9, 0.5, 3, 40], [-1, 1e-9, 0.9, 12, 1e9],
                                 [-1, 0, 1e-30, 1e-9, 0.4, 0.999, 1]),
              (300, 250, 0.54), (300, 250, 0.7), (1e5, 3e5, 0.251), (1e9, 2, 1 - 3e-9),
              (900, 1e304, 1.2e-301)]
BETA_ARGUMENTS = list(itertools.combinations_with_replacement(
    [-200.3, -3, -0.7, -1e-200, 0, 1e-300, 1e-9, 0.5, 1, 2, 9.5, 12, 480, 1e15, 1e300], 2))
POSITIVE = [0.6, 4.3]
lgamma = with_poles(lambda x: mp.loggamma(x).real, inf, inf)

TRUTHS = {
    "gamma": Truth(with_poles(mp.gamma, inf, nan), draw=any_real(185)),
    "lgamma": Truth(lgamma, slack=lambda x: 1e-14 * (x < 0), draw=any_real(40)),
    "gammaln": Truth(lgamma, slack=lambda x: 1e-14 * (x < 0), ulps_of="lgamma"),
    "loggamma": Truth(lambda x: lgamma(x) if x >= 0 else nan, ulps_of="lgamma"),
    "digamma": Truth(with_poles(mp.digamma, -inf, nan), draw=any_real(200), cases=[
        (x,) for x in [*ARGUMENTS, 1.4616321449683623, -0.5040830082644554, -9.702672540001863]]),
    "loggamma_real": loggamma_part("real"), "loggamma_imag": loggamma_part("imag"),
    "polygamma_real": polygamma_part("real"), "polygamma_imag": polygamma_part("imag"),
    "polygamma": Truth(
        polygamma, others=[[1, 2]],
        draw=lambda draws: [draws.integers(1, 17), draws.uniform(-9, 30)],
        cases=list(itertools.product([1, 2, 16], [-7.3, -1e-9, 1e-300, 0.4, 9, 30, 1e9])),
        height=lambda n, x: polygamma_height(n, x) * (x < 0) if abs(x) > 1e-9 else 0),
    "zeta": Truth(zeta, draw=any_real(270), cases=[
        (s,) for s in [*ARGUMENTS, 8.5, 8.6, -9.9, -10.1, -2 - 1e-12, -255.5] if s > -1e5]),
    "zeta_less_one": Truth(lambda s: nan if s < 2 else mp.zeta(s, 2) if s < 200 else 2 ** -s,
                           draw=lambda draws: [log_uniform(draws, 2, 1100)]),
    "spence": Truth(spence, draw=any_real(5)),
    "gammainc": share_of(gamma_shares, 0, cases=GAMMA_CASES, others=[POSITIVE], draw=gamma_point),
    "gammaincc": share_of(gamma_shares, 1, cases=GAMMA_CASES, others=[POSITIVE], draw=gamma_point),
    "beta": Truth(beta, cases=BETA_ARGUMENTS, draw=beta_arguments, others=[[1.45, -0.35]]),
    "betaln": Truth(lambda a, b: mp.log(abs(beta(a, b))), cases=BETA_ARGUMENTS, draw=beta_arguments,
                    others=[[1.45, -0.35]], height=lambda a, b: 1),
    "betainc": share_of(beta_shares, 0, cases=BETA_CASES, others=[POSITIVE] * 2, draw=beta_point),
    "betaincc": share_of(beta_shares, 1, cases=BETA_CASES, others=[POSITIVE] * 2, draw=beta_point),
}
