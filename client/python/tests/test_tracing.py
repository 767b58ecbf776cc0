"""Python's constructs in an integrand: each gives its closed form, or is refused by name."""
# ruff: noqa: E722, E731

import array
import bisect
import cmath
import collections
import dataclasses
import functools
import io
import logging
import math
import random
import sys
import threading
import warnings
from math import exp, sqrt

import numpy as np
import pytest

import gpuq
from gpuq import integrate

pytestmark = [pytest.mark.usefixtures("pool"), pytest.mark.filterwarnings("error")]

EDGES = np.linspace(0, 1, 201)
DATA = np.linspace(0, 1, 5001)
MATRIX = np.array([[2.0, 1.0], [1.0, 3.0]])
RIGHT = []


def covariance(x):
    return np.exp(-((EDGES[::50, None] - EDGES[::50]) ** 2) / (2 * (4 + x) ** 2))


def gives(expected):
    """The function's integral from 0 to 1."""
    return lambda function: RIGHT.append((function, expected)) or function


RIGHT += [
    (lambda x: sqrt(x) + exp(x), 2 / 3 + math.e - 1),
    (lambda x: math.log(x, 2) + math.pow(x, 3), -1 / math.log(2) + 1 / 4),
    (lambda x: math.erf(x), math.erf(1) + math.expm1(-1) / math.sqrt(math.pi)),
    (lambda x: math.lgamma(x), math.log(2 * math.pi) / 2),
    (lambda x: math.hypot(x, 2 * x, 2 * x) + math.dist((x, 0), (0, 0)), 2),
    (lambda x: math.fsum(x**k for k in range(3)) + math.prod([x, x]), 11 / 6 + 1 / 3),
    (lambda x: cmath.sqrt(x - 1).imag + cmath.phase(complex(-x, 0)), 2 / 3 + math.pi),
    (lambda x: abs(cmath.rect(x, 3)) + np.emath.sqrt(x - 1).imag, 1 / 2 + 2 / 3),
    (lambda x: float(x) + np.float64(x) + np.asarray(x, dtype=float) + np.array([x])[0], 2),
    (lambda x: int(4 * x) + round(2 * x) + math.floor(-x) + (4 * x) // 2, 1.5 + 1 - 1 + 0.5),
    (lambda x: round(x, 1) + divmod(3 * x, 1)[1] + x % 0.5, 0.5 + 0.5 + 0.25),
    (lambda x: max(x, 0.5) + min([x, 1 - x]) + max(x * k for k in (1, 2)), 0.625 + 0.25 + 1),
    (lambda x: max([x, -2 * x], key=abs) + sorted([x, 0.5])[0], -1 + 0.375),
    (lambda x: (0.25 < x <= 0.5 or x > 0.9) and 2, 0.7),
    (lambda x: 1 if np.isscalar(x) and isinstance(x, float) and type(x) is float else 0, 1),
    (lambda x: 0 if hasattr(x, "__len__") or np.ndim(x) or isinstance(x, np.ndarray) else 1, 1),
    (lambda x: sum(map(math.sqrt, [x, 4 * x])), 2),
    (lambda x: functools.reduce(math.hypot, [3 * x, 4 * x]), 2.5),
    (lambda x: eval("math.sqrt(x)", {"math": math}, {"x": x}), 2 / 3),
    (eval("lambda x: __import__('math').sqrt(x)"), 2 / 3),
    (functools.partial(lambda k, x, *, power: k * math.pow(x, power), 3, power=2), 1),
    (np.vectorize(lambda x: math.sqrt(x) if x > 0.25 else 0.0), 7 / 12),
    (functools.lru_cache(lambda x: math.sqrt(x)), 2 / 3),
    (lambda x: [1, 2, 6][int(3 * x)] + EDGES[int(200 * x)], 3 + 0.4975),
    (lambda x: [(1, x), (2, 0)][int(2 * x)][1] + (3, 5)[x > 0.5], 0.125 + 4),
    (lambda x: np.searchsorted(EDGES, x) + np.digitize(x, [0.5]), 100.5 + 0.5),
    (lambda x: bisect.bisect([0.1, 0.4, 0.8], x), 1.7),
    (
        lambda x: (
            np.interp(x, [0.25, 0.75], [0, 1], left=2) + np.interp(x, [0, 0.25], [0, 1], period=0.5)
        ),
        1.5,
    ),
    (
        lambda x: np.where(x < 0.5, x, 0) + np.clip(x, 0.25, None) + np.heaviside(x - 0.5, 0),
        1.15625,
    ),
    (lambda x: np.select([x < 0.25, x < 0.5], [4, 8], 2), 4),
    (lambda x: np.piecewise(x, [x < 0.5], [lambda t: 8 * t, 3.0]), 2.5),
    (lambda x: np.nan_to_num(np.sqrt(x - 0.75)), 1 / 12),
    (lambda x: np.polyval([3, 2, 1], x) + np.polynomial.legendre.legval(x, [0, 0, 1]), 3),
    (lambda x: np.sinc(x) * np.pi * x + np.angle(1j * x, deg=True), 2 / np.pi + 90),
    (lambda x: np.linalg.norm([3 * x, 4 * x]) + np.cross([x, 0, 0], [0, x, 0])[2], 2.5 + 1 / 3),
    (lambda x: np.array([x, 1]) @ MATRIX @ np.array([x, 1]) + MATRIX.dot([x, x])[0], 14 / 3 + 1.5),
    (lambda x: np.trace(np.linalg.inv([[1, x], [0, 2]])) + np.linalg.det(MATRIX * x), 1.5 + 5 / 3),
    (lambda x: np.linalg.solve(MATRIX, [5 * x, 0])[0] + np.cumsum([x, x])[-1], 2.5),
    (lambda x: np.concatenate([[x], np.full(2, x)]).mean() + np.exp([x, 0])[1], 1.5),
    (lambda x: np.mean((DATA - x) ** 2), DATA.var() + 1 / 12),
    (lambda x: np.dot(DATA, np.ones(5001) * x) + max(DATA * x) + sum(DATA * x), 2501),
    (lambda x: np.trapezoid(DATA * x, DATA) if hasattr(np, "trapezoid") else x / 2, 1 / 4),
    (lambda x: np.sum(np.outer(DATA * x, [1, 2]), axis=0)[1], 2500.5),
    (
        lambda x: np.sum((DATA[:, None] * x + [1, 2]).prod(axis=1)),
        np.sum(DATA**2 / 3 + 1.5 * DATA + 2),
    ),
    (lambda x: (DATA * x)[10:20].sum() + np.std(DATA * x), DATA[10:20].sum() / 2 + DATA.std() / 2),
    (
        lambda x: np.linalg.det(np.eye(8) + x) + np.linalg.solve(np.eye(8) + x, np.ones(8))[3],
        5 + math.log(9) / 8,
    ),
    (lambda x: np.linalg.inv(np.eye(4) + x).sum(), math.log(5)),
    (lambda x: np.float32(0.5) * x, 0.25),
    (lambda x: max(0, np.sqrt(x - 0.75)), 1 / 12),
    (lambda x: sum(math.fabs(d) * x for d in DATA[::4].tolist()), 1251 / 4),
    (lambda x: EDGES[np.argmin(abs(EDGES[::10] - x))], 0.05),
]


@gives(2 / 3)
def imports_inside(x):
    from math import sqrt as root

    return root(x)


@gives(0.5025)
def searches_a_long_list(x):
    found = 0.0
    for low, high in zip(EDGES[:-1], EDGES[1:], strict=True):  # noqa: RUF007
        if low <= x < high:
            found = high
    return found


def tent(t):
    if abs(t) > 1:
        return 0.0
    return 1 - abs(t)


@gives(1)
def calls_a_branching_helper_many_times(x):
    return sum(tent(40 * x - k) for k in range(41))


@gives(1.5)
def has_a_helper_that_changes_a_list_on_one_branch(x):
    terms = [1.0]

    def add(t):
        if t > 0.5:
            terms.append(1.0)

    add(x)
    return sum(terms)


def region(t):
    return "low" if t < 0.25 else "high"


def order(t):
    return 1 if t < 0.25 else 2


@gives(0.25 + 0.75 * 3 + 1.75)
def has_helpers_that_return_a_word_and_a_count(x):
    return {"low": 1, "high": 3}[region(x)] + len(range(order(x)))


def checked_root(t):
    if t < 0:
        raise ValueError("negative")
    return math.sqrt(t)


@gives(1 / 12 + 0.75 * 2)
def catches_its_helpers_error(x):
    try:
        return checked_root(x - 0.75)
    except ValueError:
        return 2


@gives(1 / 12 + 0.75 * 2)
def catches_a_domain_error(x):
    try:
        return math.sqrt(x - 0.75)
    except:
        return 2


@gives(1 - math.log(np.finfo(float).max) / 1000)
def catches_an_overflow(x):
    try:
        return 0 * math.exp(1000 * x) ** 0
    except OverflowError:
        return 1


@gives(2 / 3)
def raises_outside_the_range(x):
    assert x * x <= 1
    with np.errstate(all="ignore"):
        return checked_root(x)


@gives(0.375 + 1)
def assigns_under_a_mask(x):
    x = np.atleast_1d(x)
    out = np.zeros_like(x)
    out[x > 0.5] = x[x > 0.5]
    out[x <= 0.5] = 2
    return out


@gives(7 / 3)
def fills_a_matrix(x):
    m, v = np.zeros((2, 2)), np.array([1.0, 0.0])
    m[0][0] = v[1] = x
    alias = m
    alias += np.eye(2)
    m[1, :] *= x
    total = np.ones(2)
    total *= m @ v
    return total.sum() + x


@dataclasses.dataclass
class Shape:
    side: float

    def __post_init__(self):
        self.root = math.sqrt(self.side)

    @functools.cached_property
    def fourth_root(self):
        return math.sqrt(self.root)

    def area(self):
        return math.pow(self.side, 2)

    @staticmethod
    def half(t):
        return math.fabs(t) / 2


class Square(Shape):
    def area(self):
        return 3 * super().area()

    def __call__(self, x):
        self.side = x
        return self.area() + Square(x).fourth_root + self.half(x)


RIGHT.append((Square(1.0), 1 + 4 / 5 + 1 / 4))


@gives(2.5)
def recurses(x, depth=3):
    match depth:
        case 0:
            return 1.0
        case _:
            return math.fabs(x) + recurses(x, depth - 1)


@gives(11 / 6)
def uses_a_generator(x):
    def powers():
        for k in range(3):
            yield math.pow(x, k)

    return sum(powers())


@gives(0.75)
def reduces_its_argument_in_a_loop(x):
    for _ in range(3):
        if x > 0.5:
            x -= 0.5
    return 3 * x


@gives(3 * 0.3**2 / 2 + 0.1**2 / 2)
def wraps_its_argument(x):
    while x > 0.3:
        x -= 0.3
    return x


@gives(math.e - 1)
def sums_a_series_until_it_converges(x):
    total = term = 1.0
    k = 0
    while abs(term) > 1e-14:
        k += 1
        term *= x / k
        total += term
    return total


@gives(sum(k / 17 for k in range(1, 17)))
def has_many_independent_branches(x):
    total = 0
    for k in range(1, 17):
        if math.sqrt(x) < math.sqrt(k / 17) + 0 * k * x:
            total += 1
    return total


@gives(0.5)
def has_a_guard_that_cannot_be_traced(x):
    if math.exp(x) < 0:
        raise ValueError("the density is %g" % math.exp(x))  # noqa: UP031
    return x


@gives(2 * 0.25 + 5 * 0.5 + 0.25)
def catches_an_index_that_is_too_large(x):
    try:
        return [1.0, 2.0][int(4 * x)]
    except IndexError:
        return 5


@dataclasses.dataclass(slots=True)
class Gas:
    heat: float = 0.0

    @property
    def speed(self):
        return math.sqrt(self.heat)


GAS, CACHE = Gas(), {}


def speed_of_the_gas():
    return math.fabs(GAS.speed)


@gives(2 / 3)
def sets_an_object_that_a_helper_reads(x):
    GAS.heat = x
    return speed_of_the_gas()


@gives(2 / 3)
def keeps_a_cache(x):
    if x not in CACHE:
        CACHE[x] = math.sqrt(x)
    return CACHE[x]


@pytest.mark.parametrize(
    ("function", "expected"), RIGHT, ids=lambda f: getattr(f, "__name__", "").strip("<>")
)
def test_construct(function, expected):
    value, error = integrate.quad(function, 0, 1, epsabs=0, epsrel=1e-10)
    assert value == pytest.approx(expected, rel=2e-10) and error <= 1e-10 * abs(value)


def test_a_long_chain_of_operations():
    def series(x):
        total = 0.0
        for k in range(3000):
            total = total * 0.5 + x * k
        return total

    assert integrate.quad(series, 0, 1)[0] == pytest.approx(2998, rel=1e-9)


def test_an_overflow_in_a_dead_tail_does_no_harm():
    planck = lambda x: x**3 / (math.exp(x) - 1)
    assert integrate.quad(planck, 0, math.inf)[0] == pytest.approx(math.pi**4 / 15, rel=1e-8)


def test_a_captured_number_is_read_at_each_call_and_leaves_the_formula_alone(pool, monkeypatch):
    formulas, real = set(), gpuq.Pool._run_integral

    def run_integral(self, request, arrays):
        formulas.add(tuple(request.texts))
        return real(self, request, arrays)

    monkeypatch.setattr(gpuq.Pool, "_run_integral", run_integral)
    table = np.zeros(2)
    function = lambda x: rate * x
    for rate in (0.3, 0.7, 1.1):
        assert integrate.quad(function, 0, 2)[0] == pytest.approx(2 * rate)
    assert len(formulas) == 1
    for height in (1, 2):
        table[:] = height
        assert integrate.quad(lambda x: np.interp(x, [0, 1], table), 0, 1)[0] == pytest.approx(
            height
        )


def test_no_other_thread_sees_a_patched_module():
    seen = []

    def look():
        seen.append((math.sqrt, sqrt, np.asarray, min))

    def function(x):
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        return math.sqrt(x)

    look()
    integrate.quad(function, 0, 1)
    assert len(seen) > 2 and all(each == seen[0] for each in seen)


COUNT = 0


def test_a_path_that_no_point_takes_leaves_no_mark(capsys, caplog):
    shape, log, buffer, stream, scale = Shape(1.0), [], np.ones(2), io.StringIO(), 1

    def function(x):
        global COUNT
        nonlocal scale
        if math.exp(x) > 100:
            COUNT, scale, shape.side, buffer[0] = 1, 2, 3.0, 4
            shape.is_broken = True
            log.append(x)
            print("too large")
            stream.write("too large")
            logging.error("too large")
            warnings.warn("too large", stacklevel=1)
            sys.exit(1)
        return x * scale * shape.side * buffer[0] + COUNT + len(log)

    assert integrate.quad(function, 0, 1)[0] == pytest.approx(0.5)
    assert vars(shape) == vars(Shape(1.0))
    assert not (capsys.readouterr().out or caplog.text or stream.getvalue())


class Settings:
    def __init__(self):
        vars(self).update(stored={"k": 1.0}, checked=1.0)

    def __setitem__(self, key, value):
        self.stored[key] = value

    def __setattr__(self, name, value):
        super().__setattr__(name, abs(value))

    @property
    def k(self):
        return self.stored["k"]

    @k.setter
    def k(self, value):
        self.stored["k"] = value


def test_stores_through_setters_are_undone_too():
    first, second, table = Settings(), Settings(), collections.UserDict(k=1.0)

    def function(x):
        if math.exp(x) > 100:
            first.k = second["k"] = second.checked = table["k"] = 0.5
        return x * first.k * second.k * second.checked * table["k"]

    assert integrate.quad(function, 0, 1)[0] == pytest.approx(0.5)
    assert function(1) == 1


def test_a_change_that_cannot_be_undone_is_refused_or_not_made():
    frame = pytest.importorskip("pandas").DataFrame({"k": [1.0]})
    scales = array.array("d", [1.0])

    def stores_in_a_frame(x):
        if math.exp(x) > 100:
            frame.loc[0, "k"] = 0.5
        return x * frame.k[0]

    def stores_by_compiled_code(x):
        if math.exp(x) > 100:
            scales.insert(0, 0.5)
        return x * scales[0]

    assert integrate.quad(stores_in_a_frame, 0, 1)[0] == pytest.approx(0.5)
    with pytest.raises(gpuq.TraceError, match="changes when its branches are run"):
        integrate.quad(stores_by_compiled_code, 0, 1)


def test_what_a_function_sets_up_at_its_first_call_is_set_up_once():
    lines, kept = io.StringIO("3"), {}

    def function(x):
        if not kept:
            kept["scale"] = float(lines.read())
        return kept["scale"] if x > 0.5 else 0

    assert integrate.quad(function, 0, 1)[0] == pytest.approx(1.5)


def test_no_traced_value_stays_in_the_users_objects():
    seen, tables, shape = [], {}, Shape(0.0)

    def function(x, is_refused):
        seen.append(x)
        shape.side = max(shape.side, x)
        if not tables:
            tables["ys"] = np.zeros(2)
            tables["ys"][1] = 2
        return np.spacing(x) if is_refused else np.interp(x, [0, 1], tables["ys"])

    with pytest.raises(gpuq.TraceError):
        integrate.quad(function, 0, 1, True)
    assert integrate.quad(function, 0, 1, False)[0] == pytest.approx(1)
    assert {*map(type, seen), type(shape.side)} == {float} and type(tables["ys"]) is np.ndarray


# ---- Refusals ----

STATE, RANDOM = {"calls": 0}, np.random.default_rng(0)


def counts_its_calls(x):
    STATE["calls"] += 1
    return x * (1 + 1e-9 * STATE["calls"])


def swallows_the_refusal(x):
    try:
        return math.nextafter(x, 2)
    except:
        return x


def differs_on_a_narrow_branch(x):
    if 0.3 < x < 0.31:
        return 1.0 if repr(x)[0] == "0" else 2.0
    return 1.0


def differs_in_a_narrow_peak(x):
    return np.exp(-(((x - 0.3) / 1e-4) ** 2)) * (1 if repr(x)[0] == "0" else 2)


def iterates(x):
    root = 1.0
    while abs(root * root - x) > 1e-12:
        root = (root + x / root) / 2
    return root


def stops_once_converged(x):
    root = 1.0
    for _ in range(8):
        step = (root * root - 1 - x) / (2 * root)
        root -= step
        if abs(step) < 1e-12:
            break
    return root


def branches_too_often(x):
    total = 0
    for k in range(1, 200):
        if math.sin(k * k * x) > 0:
            total += 1
    return total


def is_refused_on_a_sliver(x):
    return math.nextafter(x, 2) if abs(x - 0.3) < 1e-7 else x


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x + random.random(), "the function gives .* random numbers"),
        (counts_its_calls, "keep state"),
        (lambda x: x if x > random.random() else 0, "changes from one call to the next"),
        (is_refused_on_a_sliver, "needs a plain number"),
        (lambda x: np.spacing(x) if math.cos(x - 0.4) > 1 - 1e-9 else 1, "the function spacing"),
        (swallows_the_refusal, r"needs a plain number[\s\S]*math.nextafter\(x, 2\)"),
        (differs_on_a_narrow_branch, "gives 1.0, and the trace 2.0"),
        (differs_in_a_narrow_peak, "the function gives"),
        (lambda x: RANDOM.uniform(1, 2) if int(2 * x) == 1 else 0, "random numbers"),
        (lambda x: np.linalg.det(covariance(x) * (1 + 1e-9 * np.arange(5))), "lose its digits"),
        (lambda x: abs((x - 0.5) ** 0.5), r"\*\* is undefined there"),
        (stops_once_converged, "a fixed number of steps"),
        (iterates, r"a loop or a recursion[\s\S]*while abs"),
        (branches_too_often, "so many paths"),
        (lambda x: {0: 1, 1: 2}[int(2 * x)], "key or a set"),
        (lambda x: sum(range(int(5 * x))), "a count or an index"),
        (lambda x: float(f"{x:.1f}"), "gives ValueError"),
        (lambda x: np.linalg.eigvalsh(MATRIX * x)[0], "eigvalsh"),
        (lambda x: np.spacing(x), "the function spacing"),
        (lambda x: np.interp(x, [1, 0], [0, 1]), "do not ascend"),
        (lambda x: DATA[x < DATA].size, "large mask"),
        (lambda x: float((np.sin(x) > 0.5) + (np.cos(x) > 0.86)), "the function gives"),
    ],
    ids=lambda f: getattr(f, "__name__", "").strip("<>"),
)
def test_refusal_names_the_construct_and_the_line(function, words):
    with pytest.raises(gpuq.TraceError, match=words) as caught:
        integrate.quad(function, 0, 1)
    assert f'File "{__file__}", line' in str(caught.value)


def test_a_path_that_raises_is_not_integrated_over():
    with pytest.raises(ValueError, match="negative"):
        integrate.quad(lambda x: checked_root(x - 0.01), 0, 1)
