"""time_python.py WORK MODULE: times MODULE.integrate, checks its answers, and prints the seconds
as JSON. It runs under a Python that has what the package needs."""

import importlib
import json
import math
import statistics
import sys
import time

import numpy as np


def gauss_legendre(function, upper, points=200):
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return upper / 2 * function(upper / 2 * (nodes + 1)) @ weights


def warm_call(integrate, takes_arrays):
    """The median of a distance in an expanding universe, whose density differs at each call."""
    def distance(matter):
        return integrate.quad(lambda z: 1 / math.sqrt(matter * (1 + z)**3 + 1 - matter), 0, 2)[0]

    densities = np.linspace(0.26, 0.36, 5000)
    values, times = [], []
    for matter in densities.tolist():
        start = time.perf_counter()
        values.append(distance(matter))
        times.append(time.perf_counter() - start)
    column = densities[:, None]
    truths = gauss_legendre(lambda z: (column * (1 + z)**3 + 1 - column)**-0.5, 2)
    np.testing.assert_allclose(values, truths, rtol=1e-8)
    return statistics.median(times)


def sweep(integrate, takes_arrays):
    """An item's share of the median run."""
    def planck(x, a):
        return x**3 / math.expm1(a * x)

    rates = np.linspace(0.5, 2, 10**5 if takes_arrays else 10**3)
    times = []
    for _ in range(7):
        start = time.perf_counter()
        if takes_arrays:
            values = integrate.quad(planck, 0, 50, args=(rates,))[0]
        else:
            values = [integrate.quad(planck, 0, 50, args=(a,))[0] for a in rates.tolist()]
        times.append(time.perf_counter() - start)
    end = 50 * rates  # beyond it, the integrand is x^3 exp(-a x) to 1e-10
    tail = np.exp(-end) * (end**3 + 3 * end**2 + 6 * end + 6)
    np.testing.assert_allclose(values, (math.pi**4 / 15 - tail) / rates**4, rtol=1e-7)
    return statistics.median(times) / len(rates)


def first_runs(integrate, takes_arrays):
    """By id. A program that cannot be traced has no time."""
    refusal = sys.modules["gpuq"].TraceError if "gpuq" in sys.modules else ()
    times = {}
    for case in importlib.import_module("workloads").CASES:
        start = time.perf_counter()
        try:
            value = case["run"](integrate)
        except refusal:
            continue
        times[case["id"]] = time.perf_counter() - start
        np.testing.assert_allclose(value, case["value"], rtol=case["rtol"], err_msg=case["id"])
    return times


def main(work, module):
    integrate = importlib.import_module(f"{module}.integrate")
    integrate.quad(lambda x: x, 0, 1)  # connecting is not timed
    works = {each.__name__: each for each in (warm_call, sweep, first_runs)}
    print(json.dumps(works[work](integrate, takes_arrays=module == "gpuq")))


if __name__ == "__main__":
    main(*sys.argv[1:])
