"""Single integrals that are hard for their dimension, their edge or their cost."""

import math
import statistics

import numpy as np

from rig import Line, expect_close, row

ASIAN_OPTION = "max(sum(i=1:64,100*exp(0.025*sum(j=1:i,norminv(x[j]))))/64-100,0)"
LIKELIHOOD = "-sum((d-a-b*t)^2)/(2*s^2)-len(d)*log(s)"
DATA = 10_000
MOMENTS = 8


def asian_option_by_numpy(paths=1 << 19):
    """With the geometric mean's option, whose price is Black and Scholes's, as a control variate.

    Returns the price and its deviation.
    """
    rng = np.random.default_rng(1)
    logs = np.cumsum(0.025 * rng.standard_normal((paths, 64)), axis=1)
    payoff = np.maximum(100 * np.exp(logs).mean(axis=1) - 100, 0)
    control = np.maximum(100 * np.exp(logs.mean(axis=1)) - 100, 0)
    deviation = 0.025 * math.sqrt(sum(k * k for k in range(1, 65))) / 64
    known = 100 * (math.exp(deviation**2 / 2) * statistics.NormalDist().cdf(deviation) - 0.5)
    rest = payoff - np.polyfit(control, payoff, 1)[0] * (control - known)
    return rest.mean(), rest.std() / math.sqrt(paths)


@row("option", needs_gpu=True)
def asian_option(rig):
    result = rig.time_calls(rig.main, 5, "integrate", ASIAN_OPTION, "auto", 0, 1e-4,
                            "x1..x64", 0, 1)
    price, deviation = asian_option_by_numpy()
    expect_close(result["value"], price, 1e-4 + 4 * deviation / price)
    yield Line("Asian option of 64 steps, to 1e-4", result["p50"], target=150e-3)


@row("ball")
def ball(rig):
    result = rig.time_calls(rig.main, 15, "integrate", "sum(i=1:6,x[i]^2)<1", "auto", 0, 1e-6,
                            "x1..x6", 0, 1)
    expect_close(result["value"], math.pi**3 / 6 / 64, 1e-6)
    yield Line("A ball's part of the cube in 6 variables, to 1e-6", result["p50"],
               target=rig.gpu_target(30e-3))


def fit_line(rig):
    """Stores the data. Gives the log of the evidence, and the posterior's means and widths."""
    t = np.linspace(0, 1, DATA)
    d = 1.5 + 2.5 * t + 0.5 * np.random.default_rng(1).standard_normal(DATA)
    for name, values in ("t", t), ("d", d):
        np.save(rig.folder / f"{name}.npy", values)
        rig.main.ask("put", name, rig.folder / f"{name}.npy", "--no-persist")
    design = np.stack([np.ones(DATA), t], axis=1)
    best, (squares,), *_ = np.linalg.lstsq(design, d, rcond=None)
    curvature, half = design.T @ design, (DATA - 3) / 2
    evidence = (math.log(math.pi / math.sqrt(np.linalg.det(curvature))) + math.lgamma(half)
                - half * math.log(squares / 2))
    s = math.sqrt(squares / DATA)
    deviations = s * np.sqrt([*np.diag(np.linalg.inv(curvature)), 0.5 / DATA])
    return evidence, [*best, s], deviations


@row("likelihood", needs_gpu=True)
def likelihood(rig):
    evidence, means, deviations = fit_line(rig)
    bare = rig.program("gpu_peers", "likelihood", DATA) if rig.with_peers else None
    peer = bare and bare["terms"] / bare["p50"]
    near = [word for name, mean, deviation in zip("abs", means, deviations)
            for word in (name, mean - 8 * deviation, mean + 8 * deviation)]
    for work, method, points, ranges in [
            ("on a grid of 512^3", "midpoint", 512, near),
            ("to 1e-6 over wide priors", "auto", 0, ["a", 0, 10, "b", 0, 10, "s", 0.1, 2])]:
        result = rig.time_calls(rig.main, 3, "logarithm", LIKELIHOOD, method, points, 1e-6, *ranges)
        assert abs(result["value"] - evidence) < 1e-6, (result["value"], evidence)
        yield Line(f"Likelihood of 1e4 points {work}", result["p50"])
        yield Line("The same, in terms", result["evaluations"] * DATA / result["p50"],
                   "bare CUDA loop", peer, peer and peer / 2, "terms/s")


def costly_gaussian(dims, terms):
    """Returns the formula, its integral, and its mean in x1."""
    turns = np.arange(1, terms + 1)
    centres = [2 + np.sin(k * turns) for k in range(1, dims + 1)]
    term = "+".join(f"(x{k}-2-sin({k}*i))^2" for k in range(1, dims + 1))
    integral = math.prod(math.sqrt(math.pi) * math.exp(-centre.var()) for centre in centres)
    return f"exp(-sum(i=1:{terms}, {term})/{terms})", integral, centres[0].mean()


def normal_moment(order, mean, variance):
    moments = [1, mean]
    for k in range(1, order):
        moments.append(mean * moments[-1] + k * variance * moments[-2])
    return moments[order]


@row("moments")
def moments(rig):
    for dims, terms, method, rtol in [(1, 2000, "auto", 1e-10), (1, 200_000, "auto", 1e-8),
                                      (2, 2000, "auto", 1e-6), (4, 2000, "vegas", 1e-3)]:
        formula, integral, mean = costly_gaussian(dims, terms)
        request = [method, 0, rtol, f"x1..x{dims}", -5, 10]
        last = MOMENTS - 1
        one = rig.time_calls(rig.main, 5, "integrate", f"x1^{last}*{formula}", *request)
        every = rig.time_calls(rig.main, 5, "vector",
                               f"L = {formula}; vector(k=0:{last}, x1^k*L)", *request)
        for result in one, every:
            expect_close(result["value"], integral * normal_moment(last, mean, 0.5), 2 * rtol)
        yield Line(f"Eight moments, {terms:,} terms in {dims}, by {method}", every["p50"],
                   "the last alone", one["p50"], 2 * one["p50"])
