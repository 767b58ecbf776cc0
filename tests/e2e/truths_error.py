"""The error function and its kin, the normal and logistic distributions, and Lambert's W."""
import functools
import itertools

import mpmath as mp

from truth import ARGUMENTS, Truth, either_sign, inf, level_beyond, log_uniform, nan


def wofz(z):
    """With each part to its own precision."""
    if abs(z) > 1e4 and z.imag >= 0:
        return 1j / (z * mp.sqrt(mp.pi)) * mp.polyval([105, 15, 3, 1, 1], 1 / (2 * z * z))
    with mp.extradps(15 + int(max(0, -mp.log10(min(abs(z.real) or 1, abs(z.imag) or 1))))):
        return mp.exp(-z * z) * mp.erfc(-1j * z) if z.imag else mp.exp(-z * z) * (
            1 + 1j * mp.erfi(z.real))


def wofz_slope(z):
    if abs(z) > 1e4:
        return -1j / (z * z * mp.sqrt(mp.pi)) * mp.polyval([105, 15, 3, 1], 1 / (2 * z * z))
    return 2j / mp.sqrt(mp.pi) - 2 * z * wofz(z)


def erfcx(x):
    if abs(x) > 1e6:
        return (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi)) if x > 0 else inf
    return mp.exp(x * x) * mp.erfc(x)


def norminv(p):
    if not 0 < p < 0.25:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1) if 0 <= p <= 1 else nan
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-mp.ncdf(-min(x, 1e3)))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def fresnel(function, x, mean=0):
    with mp.extradps(40):
        return (function(x) if abs(x) < 1e30 else mp.sign(x) / 2) - mean


def logaddexp(a, b):
    return max(a, b) + mp.log1p(mp.exp(max(-abs(a - b), -1e4)))


def xlogy(x, y):
    return 0 if x == 0 else nan if y < 0 else x * mp.log(y)


def probability(draws):
    return [draws.choice([draws.random(), log_uniform(draws, 1e-14, 1),
                          log_uniform(draws, 1e-323, 1), 1 - log_uniform(draws, 1e-16, 1)])]


def within(reach):
    """Mostly that near to 0, and now and then of any size."""
    return lambda draws: [either_sign(draws, draws.choice(
        [draws.uniform(0, reach), draws.uniform(0, reach / 8), log_uniform(draws, 1e-20, 1e20)]))]


def above_axis(draws):
    a, b = (draws.choice([draws.uniform(0, 2), draws.uniform(0, 9), log_uniform(draws, 1e-30, 1e12),
                          draws.uniform(0, 28)]) for _ in "ab")
    return either_sign(draws, a), b


def part_of(function, part, **more):
    return Truth(lambda a, b: getattr(function(mp.mpc(a, b)), part) if b >= 0 else nan,
                 cases=list(itertools.product([0, 1e-9, 0.12, -0.7, 2.5, 7.9, 8.1, -26, 1e5, 1e200],
                                              [-1, 0, 1e-30, 1e-6, 0.3, 6.6, 6.8, 1e12])),
                 draw=above_axis, **more)


def size_of(function):
    return lambda a, b: float(abs(function(mp.mpc(a, b))))


def erf_real(a, b):
    with mp.extradps(40):
        return mp.erf(mp.mpc(a, b)).real if a else mp.mpf(0)


def wave_of(function):
    return Truth(lambda x: fresnel(function, abs(x), 0.5), draw=within(20),
                 height=lambda x: 0.32 / abs(x) if 1 < abs(x) < 1e21 else 0.5)


TRUTHS = {
    "erf": Truth(level_beyond(1e3, mp.erf)), "erfc": Truth(level_beyond(1e3, mp.erfc)),
    "erfcx": Truth(erfcx, draw=within(28)), "normcdf": Truth(level_beyond(1e3, mp.ncdf)),
    "ndtr": Truth(level_beyond(1e3, mp.ncdf), draw=within(39)),
    "log_ndtr": Truth(log_ndtr, draw=within(45)),
    "norminv": Truth(norminv, draw=probability), "ndtri": Truth(norminv, ulps_of="norminv"),
    "erfinv": Truth(lambda x: mp.erfinv(x) if abs(x) <= 1 else nan,
                    draw=lambda draws: [2 * probability(draws)[0] - 1]),
    "erfi": Truth(level_beyond(1e3, mp.erfi), draw=within(27)),
    "dawsn": Truth(lambda x: mp.sqrt(mp.pi) / 2 * wofz(mp.mpc(x)).imag, draw=within(12)),
    "fresnel_c": Truth(functools.partial(fresnel, mp.fresnelc), draw=within(12)),
    "fresnel_s": Truth(functools.partial(fresnel, mp.fresnels), draw=within(12)),
    "fresnel_c_wave": wave_of(mp.fresnelc), "fresnel_s_wave": wave_of(mp.fresnels),
    "wofz": Truth(lambda x: mp.exp(-x * x), is_complex=True, ulps_of="wofz_real"),
    "wofz_real": part_of(wofz, "real"), "wofz_imag": part_of(wofz, "imag"),
    "wofz_slope_real": part_of(wofz_slope, "real", height=size_of(wofz_slope)),
    "wofz_slope_imag": part_of(wofz_slope, "imag", height=size_of(wofz_slope)),
    "erf_real": Truth(
        erf_real, cases=list(itertools.product([0, 1e-20, 0.3, -0.51, 2, 26], [0, 0.9, -3, 26])),
        draw=lambda draws: [either_sign(draws, log_uniform(draws, 0.01, 26)) for _ in "ab"],
        height=lambda a, b: float(abs(mp.erfc(mp.mpc(abs(a), b)))) * (abs(a * b) >= 0.5)),
    "expit": Truth(lambda x: 1 / (1 + mp.exp(-x)), draw=within(750)),
    "logit": Truth(lambda p: inf if p == 1 else mp.log(p / (1 - p)), draw=probability),
    "logaddexp": Truth(logaddexp, height=lambda a, b: max(0, min(1, -max(a, b))),
                       draw=lambda draws: within(50)(draws) + within(50)(draws)),
    "xlogy": Truth(xlogy, draw=lambda draws: within(50)(draws) + within(50)(draws)),
    "lambertw": Truth(mp.lambertw, cases=[(x,) for x in [*ARGUMENTS, -0.3678794411714423, -0.23]],
                      draw=lambda draws: [abs(within(4)(draws)[0]) - 0.3678794411714423]),
}
