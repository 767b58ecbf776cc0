"""SciPy, NumPy and quadax on the benchmark's problems, at the tolerance that gpuq is given.

Each returns the peer's name and its seconds for one item, or None for those if it is absent. The
name says how far off a wrong answer is.
"""

import cmath
import math
import time
import warnings

import numpy as np

from problems import Reduction, names_in
from rig import median_seconds

PATIENCE = 0.5
# Student's t for a 99% bound from eight estimates.
REPLICATES, STUDENT = 8, 3.5


def judged(name, integral, values, parameters):
    miss = integral.miss(values, parameters)
    if miss <= integral.allowed_miss:
        return name
    return f"{name}, " + (f"wrong by {miss:.0e}" if math.isfinite(miss) else "fails on some")


def sobol_solver(scipy, integral):
    """Doubles the points until the replicates agree. The range is the unit cube."""
    function = integral.function(names_in(np, norminv=scipy.special.ndtri))

    def solve(a):
        sequences = [scipy.stats.qmc.Sobol(integral.dims, seed=seed) for seed in range(REPLICATES)]
        sums, points = np.zeros(REPLICATES), 0
        while not points or (STUDENT * sums.std(ddof=1) / math.sqrt(REPLICATES)
                             > integral.rtol * abs(sums.mean())):
            more = points or 256
            sums += [function(sequence.random(more).T, a).sum() for sequence in sequences]
            points += more
        return sums.mean() / points
    return solve


def quadpack_solver(scipy, integral):
    options = {"epsabs": 0, "epsrel": integral.rtol, "limit": 200}
    quad = scipy.integrate.quad

    def inner(function, lower, upper):
        return quad(function, lower, upper, **options)[0]

    module = np if integral.arrays or integral.any_shape else math
    if "1j" in integral.formula:
        module = cmath
    names = {**vars(math), **vars(module), "np": module, "integral": inner,
             "j0": scipy.special.j0, "kv": scipy.special.kv}
    function, limits = integral.function(names), integral.limit_functions(names)
    rule = scipy.integrate.quad_vec if integral.any_shape else quad

    def solve(a, *outer):
        ends = limits[len(outer)](a, *outer)
        if integral.dims == 1:
            return rule(function, *ends, args=(a,), **options)[0]
        if len(outer) + 1 == integral.dims:
            return inner(lambda last: function(*outer, last, a), *ends)
        return inner(lambda variable: solve(a, *outer, variable), *ends)
    return solve


def time_scipy(rig, problem, parameters=(1.0,)):
    """In a loop over as many of the parameters as its patience allows; NumPy for a reduction."""
    if isinstance(problem, Reduction):
        return "NumPy", median_seconds(problem.solve, 5) if rig.with_peers else None
    if not all(rig.peer_module(f"scipy.{part}", False) for part in ("integrate", "stats")):
        return "SciPy", None
    solver = sobol_solver if problem.is_sampled else quadpack_solver
    solve = solver(rig.peer_module("scipy", False), problem)
    asked, values, times = [], [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for a in np.random.default_rng(1).choice(parameters, 200).tolist():
            start = time.perf_counter()
            try:
                values.append(solve(a))
            except ArithmeticError:
                values.append(math.nan)
            times.append(time.perf_counter() - start)
            asked.append(a)
            if sum(times) > PATIENCE:
                break
    seconds = np.mean(times) if len(parameters) > 1 else np.median(times)
    return judged("SciPy", problem, values, asked), seconds


def time_quadax(rig, integral, parameters):
    """Under jax.vmap in float64, on JAX's own device. Its compile is not counted."""
    quadax = rig.peer_module("quadax", False)
    if not quadax:
        return "quadax", None
    jax, options = rig.peer_module("jax", False), {"epsabs": 0.0, "epsrel": integral.rtol}

    def inner(function, lower, upper):
        return quadax.quadgk(function, jax.numpy.array([lower, upper], float), **options)[0]

    names = names_in(jax.numpy, integral=inner)
    function, limits = integral.function(names), integral.limit_functions(names)

    def axis(a, number, words):
        if set(words[1:]) & set(integral.variables):
            return lambda earlier: jax.numpy.array(limits[number](a, *earlier), float)
        return jax.numpy.array(limits[number](a, *[None] * number), float)

    def solve(a):
        if integral.dims == 1:
            return inner(lambda x: function(x, a), *limits[0](a))
        axes = [axis(a, number, words) for number, words in enumerate(integral.ranges)]
        return quadax.cubegm(lambda point: function(*point, a), axes, **options)[0]

    solve_all, on_device = jax.jit(jax.vmap(solve)), jax.device_put(parameters)
    values = np.asarray(solve_all(on_device))
    times = []
    while len(times) < 5 and sum(times) < PATIENCE:
        start = time.perf_counter()
        np.asarray(solve_all(on_device))
        times.append(time.perf_counter() - start)
    return judged("quadax", integral, values, parameters), np.median(times) / len(parameters)
