"""Sweeps of every kind, by the time that an item takes."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

import references
from problems import Integral
from python_peers import time_quadax, time_scipy
from rig import Failures, Line, row

# A sweep that would take longer than this is timed with fewer items.
PATIENCE = 0.8
TIMEOUT = 20
SQUARE, CUBE = "x=0:1 y=0:1", "x=0:1 y=0:1 z=0:1"
KNOTS = np.linspace(0, 10, 1000)
TABLE = {"XS": KNOTS, "YS": 2 + np.sin(3 * KNOTS) / (1 + KNOTS)}


@dataclass
class Sweep:
    """`target` is in microseconds an item. quadax's memory grows fast with its items."""

    integral: Integral
    target: float = None
    items: int = 10**5
    run: tuple = (0.5, 2)
    quadax_items: int = 10**4

    @property
    def trial_items(self):
        return max(self.items // 1000, 10)

    def time(self, timer, daemon, items, calls):
        result = self.integral.time(timer, daemon, calls, timeout=TIMEOUT,
                                    sweep=f"{self.run[0]}:{self.run[1]}:{items}")
        self.integral.check(result["values"], np.linspace(*self.run, items))
        return result


def over_table(rtol):
    """The knots are the edges of the reference's panels."""
    return Integral("interp(x,XS,YS)*exp(-a*x)", "x=0:10", python="np.interp(x,XS,YS)*exp(-a*x)",
                    name=f"A table of 1,000 knots times `exp(-a*x)`, to {rtol:g}", rtol=rtol,
                    arrays=TABLE)


def inner_arc(a):
    return Integral("exp(-a*(x*sqrt(1+x^2)+log(x+sqrt(1+x^2)))/2)", "x=0:3").truths(a)


SWEEPS = [
    Sweep(Integral("x^3/expm1(a*x)", "x=0:50", references.planck_to_50), 0.009 * 1.05, 10**6,
          quadax_items=10**5),
    Sweep(Integral("(1-x)^-0.3*exp(a*x)", "x=0:1", references.singular_end), 0.1,
          quadax_items=10**5),
    Sweep(Integral("(x*(2-x))^-0.4*exp(a*x)", "x=0:2", references.singular_ends)),
    Sweep(Integral("abs(x-a)^-0.3", "x=0:3", lambda a: (a**0.7 + (3 - a)**0.7) / 0.7)),
    Sweep(Integral("cos(a*x)/(1+x^2)", "x=0:inf", lambda a: math.pi / 2 * np.exp(-a)), 5),
    # JAX has no j0.
    Sweep(Integral("x*j0(a*x)/(1+x^2)^1.5", "x=0:inf", lambda a: np.exp(-a)), 5, quadax_items=0),
    Sweep(Integral("sin(a*x)/sqrt(x)", "x=0:inf", lambda a: np.sqrt(math.pi / (2 * a)))),
    Sweep(Integral("exp(-a*x*y)*cos(x+y)", SQUARE), 0.3),
    Sweep(Integral("1/(a+x*y+z^2)", CUBE), 1),
    Sweep(Integral("sqrt(a+x*y)", "x=0:2 y=0:x")),
    Sweep(Integral("exp(-a*x*y*z)/(1+w*x)", CUBE + " w=0:1"), items=10**4, quadax_items=10**3),
    Sweep(Integral("0.05/pi/((a+2*cos(x)+2*cos(y))^2+0.0025)", "x=-pi:pi y=-pi:pi",
                   references.lattice_states), 200, 1000, (-3, 3), quadax_items=100),
    Sweep(Integral("max(sum(i=1:16,exp(0.1*norminv(x[i])))/16-a,0)", "x1..x16=0:1",
                   references.basket_option, "np.maximum(exp(0.1*norminv(x)).mean(0)-a,0)"),
          50, 1000, (0.9, 1), quadax_items=0),
    Sweep(Integral("1/(a+sum(i=1:10,x[i]^2))", "x1..x10=0:1", references.reciprocal_of_squares,
                   "1/(a+(x*x).sum(0))"), items=1000, quadax_items=0),
    Sweep(over_table(1e-5), items=10**4),
    Sweep(over_table(1e-10), items=10**4),
    Sweep(Integral("exp(1j*a*x)/(x-1-0.1j)", "x=0:2", any_shape=True)),
    Sweep(Integral("vector(k=0:3,x^k*exp(-a*x))", "x=0:inf",
                   lambda a: np.stack([math.factorial(k) / a**(k + 1) for k in range(4)], axis=1),
                   "np.array([1,x,x*x,x*x*x])*exp(-a*x)", any_shape=True)),
    Sweep(Integral("exp(-integral(t=0:x,a*sqrt(1+t^2)))", "x=0:3", inner_arc,
                   "exp(-integral(lambda t: a*sqrt(1+t*t), 0, x))"), items=10**4),
]


def time_sweep(rig, sweep):
    """Grows to its full size while that would be quick. Returns the items and the result."""
    items = sweep.trial_items
    while True:
        result = sweep.time(rig.time_calls, rig.main, items, 0)
        more = min(sweep.items, 30 * items, int(items * PATIENCE / result["first"]))
        if items == sweep.items or more < min(sweep.items, 2 * items):
            break
        items = more
    if calls := min(int(PATIENCE / 3 / result["first"]), 9):
        result = sweep.time(rig.time_calls, rig.main, items, calls)
    return items, result


def lines_of(rig, sweep):
    items, result = time_sweep(rig, sweep)
    integral, seconds = sweep.integral, result.get("p50", result["first"])
    peers = [time_scipy(rig, integral, np.linspace(*sweep.run, sweep.items))]
    if sweep.quadax_items and rig.with_peers:
        count = sweep.quadax_items // (1 if rig.has_gpu else 100)
        peers.append(time_quadax(rig, integral, np.linspace(*sweep.run, count)))
    work = (f"{integral.name}: {items:,} items of {result['evaluations'] / items:,.0f} evaluations"
            + ("" if items == sweep.items else ", cut short"))
    return [Line("" if place else work, 1e6 * seconds / items, name, peer and 1e6 * peer,
                 rig.gpu_target(sweep.target), "µs an item")
            for place, (name, peer) in enumerate(peers)]


def put_table(rig, daemon):
    for name, values in TABLE.items():
        np.save(rig.folder / f"{name}.npy", values)
        daemon.ask("put", name, rig.folder / f"{name}.npy", "--no-persist")


def compile_ahead(rig, failures):
    """Saves time: a daemon whose jobs wait for their kernels builds more of them at once."""
    daemon = rig.daemon("compiler", rig.backend, 0, kernels="compiled",
                        cache_dir=rig.main.config["cache_dir"])
    put_table(rig, daemon)

    def ask(sweep):
        with failures.noting(sweep.integral.name):
            sweep.time(rig.run_calls, daemon, sweep.trial_items, 0)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        list(threads.map(ask, SWEEPS))
    rig.stop("compiler")


@row("sweeps")
def sweeps(rig):
    failures = Failures()
    put_table(rig, rig.main)
    compile_ahead(rig, failures)
    for sweep in SWEEPS:
        if sweep.integral.name not in failures.names:
            with failures.noting(sweep.integral.name):
                yield from lines_of(rig, sweep)
    failures.expect_none()
