"""The first answer to a formula, and the later ones."""

import math
import statistics
import time
from dataclasses import dataclass, field

import numpy as np

import references
from problems import Integral, Reduction
from python_peers import time_scipy
from rig import Failures, Line, row

FRESH_DAEMONS = 5
# A case that has taken this long in all is not asked again.
PATIENCE = 0.5
TIMEOUT = 3
SQUARE, CUBE = "x=0:1 y=0:1", "x=0:1 y=0:1 z=0:1"


@dataclass
class FirstAnswer:
    problem: object
    target: float = None
    items: int = 0
    label: str = ""
    times: list = field(default_factory=list)
    answers: list = field(default_factory=list)

    @property
    def name(self):
        return self.label + (f"{self.items:,} of " if self.items else "") + self.problem.name

    @property
    def parameters(self):
        return [np.linspace(0.5, 2, self.items)] if self.items else []

    def ask(self, rig, daemon):
        result = self.problem.time(rig.run_calls, daemon, 0, timeout=TIMEOUT,
                                   sweep=self.items and f"0.5:2:{self.items}")
        self.times.append(result["first"])
        self.answers.append(result["values"])

    def check(self):
        for values in self.answers:
            self.problem.check(values, *self.parameters)

    def line(self, rig):
        name, peer = time_scipy(rig, self.problem, *self.parameters)
        fewer = f" (of {len(self.times)})" if len(self.times) < FRESH_DAEMONS else ""
        return Line(self.name + fewer, statistics.median(self.times), name,
                    peer and peer * (self.items or 1), self.target)


def written_out(term, truth, terms=8000):
    """A sum over k, with no loop. The peer has it as an array."""
    formula = "+".join(term.replace("k", str(k)) for k in range(1, terms + 1))
    turns = np.arange(1.0, terms + 1)
    return Integral(formula, "x=0:1", lambda _: truth(turns).sum(), arrays={"k": turns},
                    python=f"({term.replace('^', '**')}).sum()",
                    name=f"{terms:,} terms `{term}`, x=0:1")


def many_reducers(count=200):
    reducers = [(["sum", "mean", "max", "std"][k % 4], k + 1) for k in range(count)]
    return Reduction([f"{name}(2+sin(n/{k}))" for name, k in reducers],
                     lambda n: [getattr(np, name)(2 + np.sin(n / k)) for name, k in reducers],
                     rows=10**4, name=f"{count} reducers, n=1:1e4")


def in_few_variables(one, several, label=""):
    """Takes the targets. The very first job of a daemon has a line of its own."""
    return [
        FirstAnswer(Integral("sqrt(1+x^4)", "x=0:2"), one, label=label + "a daemon's first job, "),
        *(FirstAnswer(problem, one, label=label) for problem in [
            Integral("x^3/expm1(x)", "x=0:50", references.planck_to_50),
            Integral("log(x)/sqrt(x)*cos(x)", "x=0:1", references.logarithm_over_root),
            Integral("x^2*kv(1,x)", "x=0:inf", lambda _: 2.0),
            Integral("abs(x-0.3)*exp(-x)", "x=0:inf", lambda _: 2 * math.exp(-0.3) - 0.7)]),
        *(FirstAnswer(problem, several, label=label) for problem in [
            Integral("exp(-x*y)*cos(x+y)", "x=0:1 y=0:x"),
            Integral("1/(1.1+x*y+z^2)", CUBE),
            Integral("log(2+x^2+sin(3*y))", SQUARE),
            Integral("cos(x*y+z*w)", CUBE + " w=0:1")])]


def of_other_kinds(target):
    """`target` maps a target on the GPU to the one that holds here."""
    return [
        FirstAnswer(Integral("exp(-sum(i=1:20,x[i])^2/100)", "x1..x20=0:1",
                             references.gaussian_of_sum, "exp(-x.sum(0)**2/100)"), target(3e-3)),
        FirstAnswer(Integral("1/(1+sum(i=1:10,x[i]^2))", "x1..x10=0:1",
                             references.reciprocal_of_squares, "1/(1+(x*x).sum(0))"), target(3e-3)),
        *(FirstAnswer(problem, target(2e-3), items=1000) for problem in [
            Integral("x^3/expm1(a*x)", "x=0:50", references.planck_to_50),
            Integral("cos(a*x)*exp(-x^2)", "x=0:inf",
                     lambda a: math.sqrt(math.pi) / 2 * np.exp(-a * a / 4))]),
        *(FirstAnswer(problem, target(2e-3)) for problem in [
            Reduction(["sum(1/n^2)"], lambda n: np.sum(1 / n**2)),
            Reduction(["median(sin(n))"], lambda n: np.median(np.sin(n))),
            Reduction(["mean(sin(n))"], lambda n: np.bincount(n.astype(int) % 10, np.sin(n)) / 1e5,
                      by="n%10"),
            Reduction(["std(log(n))"], lambda n: np.std(np.log(n))),
            Reduction(["quantile(sqrt(n)*cos(n),0.9)"],
                      lambda n: np.quantile(np.sqrt(n) * np.cos(n), 0.9))]),
        # These come last, since they run long enough to set a compiler going.
        FirstAnswer(many_reducers()),
        FirstAnswer(written_out("1/(x+k)^2", lambda k: 1 / k - 1 / (k + 1))),
        FirstAnswer(written_out("sin(x+k)/k", lambda k: (np.cos(k) - np.cos(k + 1)) / k))]


def time_first_answers(rig, backend, cases, failures):
    """Each daemon is new, has only the interpreters on disk, and is asked each formula once.

    The answers are checked at the end, so that the work of checking disturbs no call.
    """
    starts = []
    try:
        for _ in range(FRESH_DAEMONS):
            start = time.perf_counter()
            daemon = rig.daemon("fresh", backend)
            starts.append(time.perf_counter() - start)
            for case in cases:
                if sum(case.times) < PATIENCE and case.name not in failures.names:
                    with failures.noting(case.name):
                        case.ask(rig, daemon)
            rig.stop("fresh")
    finally:  # an interrupted run still shows what it has measured
        for case in cases:
            if case.times:
                with failures.noting(case.name):
                    case.check()
                    yield case.line(rig)
    yield Line(f"Starting such a daemon on {backend}, with mpirun", statistics.median(starts))


@row("first")
def first_answers(rig):
    failures = Failures()
    on_cpu = in_few_variables(3e-3, 3e-3, "CPU: ")
    others = of_other_kinds(rig.gpu_target)
    if rig.has_gpu:
        yield from time_first_answers(rig, "cuda", in_few_variables(1e-3, 2e-3) + others, failures)
    yield from time_first_answers(rig, "cpu", on_cpu + ([] if rig.has_gpu else others), failures)
    failures.expect_none()


@row("warm")
def warm_calls(rig):
    calls = 3000 if rig.has_gpu else 300
    distance = Integral("1/sqrt(0.31*(1+x)^3+0.69)", "x=0:2")
    varied = Integral("1/sqrt(a*(1+x)^3+1-a)", "x=0:a")
    target = rig.gpu_target(55e-6)

    def time_checked(problem, calls, **options):
        result = problem.time(rig.time_calls, rig.main, calls, **options)
        problem.check(result["values"])
        return result

    name, peer = time_scipy(rig, distance)
    yield Line(distance.name, time_checked(distance, calls)["p50"], name, peer, target)
    yield Line("The same from 64 clients", time_checked(distance, calls // 10, clients=64)["rate"],
               name, peer and 1 / peer, rig.gpu_target(50_000), "jobs/s")

    result = varied.time(rig.time_calls, rig.main, calls, vary=f"0.2:0.9:{calls}")
    parameters = np.linspace(0.2, 0.9, calls)
    varied.check(result["values"], parameters)
    yield Line(f"{varied.name}, a new a each call", result["p50"],
               *time_scipy(rig, varied, parameters), target)

    for problem, its_target in [(Integral("exp(-x^2)*cos(3*x)", "x=0:1"), target),
                                (Integral("x^3/expm1(x)", "x=0:50", references.planck_to_50), None),
                                (Integral("exp(-x*y)*cos(x+y)", "x=0:1 y=0:x"), None)]:
        yield Line(problem.name, time_checked(problem, calls // 10)["p50"],
                   *time_scipy(rig, problem), its_target)
