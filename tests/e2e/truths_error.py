"""The error function and the normal distribution."""
import mpmath as mp

from truth import Truth, inf, level_beyond, log_uniform, nan


def erfcx(x):
    if abs(x) > 1e6:
        return (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi)) if x > 0 else inf
    return mp.exp(x * x) * mp.erfc(x)


def norminv(p):
    if not 0 < p < 0.25:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1) if 0 <= p <= 1 else nan
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def probability(draws):
    return [draws.choice([draws.random(), log_uniform(draws, 1e-14, 1),
                          log_uniform(draws, 1e-323, 1), 1 - log_uniform(draws, 1e-16, 1)])]


TRUTHS = {
    "erf": Truth(level_beyond(1e3, mp.erf)), "erfc": Truth(level_beyond(1e3, mp.erfc)),
    "erfcx": Truth(erfcx), "normcdf": Truth(level_beyond(1e3, mp.ncdf)),
    "ndtr": Truth(level_beyond(1e3, mp.ncdf), draw=lambda draws: [draws.uniform(-39, 9)]),
    "norminv": Truth(norminv, draw=probability), "ndtri": Truth(norminv, ulps_of="norminv"),
    "erfinv": Truth(lambda x: mp.erfinv(x) if abs(x) <= 1 else nan,
                    draw=lambda draws: [2 * probability(draws)[0] - 1]),
}
