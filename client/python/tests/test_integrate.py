"""The five routines: SciPy's arguments and results, sweeps, and warnings."""

import concurrent.futures
import decimal
import inspect
import itertools
import math

import numpy as np
import pytest
import scipy.integrate

import gpuq
from gpuq import integrate
from harness import wait_until
from workloads import CASES

pytestmark = [pytest.mark.usefixtures("pool"), pytest.mark.filterwarnings("error")]


def near(expected, rtol=1e-8):
    return pytest.approx(expected, rel=rtol, abs=0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_workload(case):
    if case["id"] == "orbit_mean_heating":
        with pytest.raises(gpuq.TraceError, match="a loop or a recursion"):
            case["run"](integrate)
    else:
        assert case["run"](integrate) == near(case["value"], case["rtol"])


@pytest.mark.parametrize("name", ["quad", "dblquad", "tplquad", "nquad", "quad_vec"])
def test_arguments_and_defaults_are_those_of_scipy(name):
    ours, theirs = (inspect.signature(getattr(m, name)) for m in (integrate, scipy.integrate))
    assert [(p.name, p.kind, p.default) for p in ours.parameters.values()] == [
        (p.name, p.kind, p.default) for p in theirs.parameters.values()
    ]


def test_quad_returns_two_floats_and_a_true_bound():
    value, error = integrate.quad(lambda x, n: x**n * math.exp(-x), 0, np.inf, args=3)
    assert type(value) is type(error) is float
    assert abs(value - 6) <= error <= 6 * 1.49e-8


@pytest.mark.parametrize(
    ("function", "a", "b", "expected"),
    [
        (math.sin, 0, math.pi, 2),
        (np.exp, -np.inf, 0, 1),
        (abs, -1, 2, 2.5),
        (lambda x: 3, 1, 2, 3),
        (lambda x: x, 2, 0, -2),
        (lambda x: x > 0.25, 0, 1, 0.75),
        (lambda x: np.array([x]), np.float32(0), np.array([2]), 2),
        (np.poly1d([3, 0, 0]), 0, 2, 8),
        (np.polynomial.Chebyshev([0, 0, 1], domain=[0, 4]), 0, 4, -4 / 3),
        (lambda e, pi=2.0: np.exp(-e) * np.pi * pi, 0, np.inf, 2 * np.pi),
        (lambda pi: pi * np.pi, 0, 1, np.pi / 2),
        (lambda λ: λ, 0, decimal.Decimal(1), 0.5),
    ],
)
def test_kinds_of_functions_and_limits(function, a, b, expected):
    assert integrate.quad(function, a, b)[0] == near(expected)


def test_equal_limits_give_zero():
    assert integrate.quad(lambda x: 1 / x, 0, 0) == (0, 0)


def test_a_small_integral_keeps_its_digits_under_the_default_epsabs():
    assert integrate.quad(lambda x: 1e-30 / np.sqrt(x), 0, 1)[0] == near(2e-30)
    value = integrate.dblquad(lambda y, x: 1e-30 * np.exp(5 * x * y) * x, 0, 1, 0, 1)[0]
    assert value == near(1e-30 * (math.expm1(5) / 25 - 0.2), 1e-7)


@pytest.mark.parametrize(
    ("function", "a", "b", "weight", "wvar", "expected"),
    [
        (lambda x: 1 / (1 + x * x), 0, np.inf, "cos", 2, math.pi / 2 * math.exp(-2)),
        (lambda x: x / (1 + x * x), 0, np.inf, "sin", 2, math.pi / 2 * math.exp(-2)),
        (lambda x: x, 0, math.pi, "sin", 1001, math.pi / 1001),
        (lambda x: 1, 1, 3, "alg", (-0.5, -0.5), math.pi),
        (lambda x: 1, 3, 1, "alg", (1, 0), -2),
        (lambda x: x, 0, 1, "alg-loga", (1, 0), -1 / 9),
        (lambda x: 1, 0, 1, "alg-logb", (0, -0.5), -4),
        (lambda x: 1, 0, 1, "alg-log", (0, 0), 2 - math.pi**2 / 6),
        (lambda x: x, 0, 3, "cauchy", 1, 3 + math.log(2)),
    ],
)
def test_weights(function, a, b, weight, wvar, expected):
    assert integrate.quad(function, a, b, weight=weight, wvar=wvar)[0] == near(expected, 1e-7)


def test_complex_values():
    value, error = integrate.quad(lambda x: np.exp(1j * x), 0, np.pi / 2, complex_func=True)
    assert value == near(1 + 1j) and type(error) is complex
    with pytest.warns(RuntimeWarning, match="complex_func"):
        assert integrate.quad(lambda x: np.exp(1j * x), 0, np.pi / 2)[0] == near(1)


def test_a_miss_warns_with_the_reason_at_the_callers_line():
    with pytest.warns(integrate.IntegrationWarning, match="diverge") as heard:
        assert math.isnan(integrate.quad(lambda x: 1 / x, 0, 1)[0])
    assert heard[0].filename == __file__
    assert issubclass(heard[0].category, scipy.integrate.IntegrationWarning)


@pytest.mark.parametrize(
    ("function", "top", "words"),
    [(abs, np.nan, "NaN"), (lambda x: integrate.quad(lambda t: x / t, 0, 1)[0], 1, "diverges")],
)
def test_no_value_is_a_warning_so_that_a_fit_goes_on(function, top, words):
    with pytest.warns(integrate.IntegrationWarning, match=words):
        assert math.isnan(integrate.quad(function, 0, top)[0])


def test_full_output_has_the_message_in_place_of_a_warning():
    *_, info, message = integrate.quad(lambda x: 1 / x, 0, 1, full_output=1)
    assert info["status"] == "divergent" and "diverge" in message
    assert integrate.quad(lambda x: x, 0, 1, full_output=1)[2]["neval"] >= 21


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: integrate.quad("x^2", 0, 1), TypeError, "Pool.integral"),
        (lambda: integrate.quad(abs, 0, "1"), TypeError, "a limit must be a number"),
        (lambda: integrate.quad(abs, 0, np.ma.masked_less([1, -9], 0)), ValueError, "masked"),
        (lambda: integrate.simpson, AttributeError, "from scipy.integrate"),
        (lambda: integrate.quad(abs, 0, 1j), TypeError, "must be real"),
        (lambda: integrate.quad(lambda x: (x, 0), 0, 1), TypeError, "returns a tuple"),
        (lambda: integrate.quad(lambda x: None, 0, 1), TypeError, "must be a number"),
        (lambda: integrate.quad(lambda x, a: x, 0, 1), TypeError, "missing 1 required"),
        (lambda: integrate.quad(lambda x: {}["k"], 0, 1), KeyError, "k"),
        (
            lambda: integrate.quad(lambda x: math.sqrt(x - 0.5), 0, 1),
            ValueError,
            "math domain|nonneg",
        ),
        (lambda: integrate.quad(abs, 0, 1, epsabs=0, epsrel=0), ValueError, "epsrel"),
        (lambda: integrate.quad(abs, 0, 1, weight="tan", wvar=1), ValueError, "weighting"),
        (lambda: integrate.nquad(abs, [[0, 1]], opts={"tol": 1}), TypeError, "tol"),
        (lambda: integrate.quad(np.add, 0, [1, 2], args=np.ones(3)), ValueError, "broadcast"),
    ],
)
def test_a_users_mistake_is_not_a_trace_error(call, error, words):
    with pytest.raises(error, match=words) as caught:
        call()
    assert not isinstance(caught.value, gpuq.TraceError)


# ---- Several variables ----


def test_the_order_of_variables_and_of_limits_arguments():
    assert integrate.dblquad(lambda y, x, c: c * x * y * y, 0, 2, 0, lambda x: x, [3])[0] == near(
        6.4
    )
    volume = integrate.tplquad(
        lambda z, y, x: x, 0, 1, 0, lambda x: x, lambda x, y: 0, lambda x, y: x * y**2
    )
    assert volume[0] == near(1 / 18)
    ranges = [lambda y, x, c: (0, x * y**2), lambda x, c: [0, c * x], (0, 1)]
    value, _, info = integrate.nquad(lambda z, y, x, c: x, ranges, args=(1,), full_output=True)
    assert value == near(1 / 18) and info["neval"] > 0


def test_limits_may_use_math_and_branch():
    def top(x):
        return math.sqrt(1 - x * x) if x > 0 else 1 + x

    assert integrate.dblquad(lambda y, x: 1, -1, 1, 0, top)[0] == near(0.5 + math.pi / 4, 1e-7)


def test_options_of_nquad_may_depend_on_outer_variables():
    def options(x):
        return {"points": [x], "weight": "cos", "wvar": 0.0, "epsrel": 1e-9}

    value = integrate.nquad(lambda y, x: abs(y - x), [(0, 1), (0, 1)], opts=[options, {}])[0]
    assert value == near(1 / 3)


def test_quad_vec():
    value, error, info = integrate.quad_vec(
        lambda x: np.array([[1, x], [np.sin(2 * np.pi * x), 1j * x * x]]), 0, 1, full_output=True
    )
    assert value == pytest.approx(np.array([[1, 0.5], [0, 1j / 3]]), abs=1e-12)
    assert type(error) is float and info.success and info.status == 0
    powers = np.arange(3000).reshape(3, -1)
    assert integrate.quad_vec(lambda x, n: x**n, 0, 1, args=(powers,))[0] == near(1 / (powers + 1))
    assert integrate.quad_vec(lambda x: x, 0, 1, norm="max")[0] == near(0.5)


def test_quad_vec_of_a_field_on_a_grid():
    xs, ys = np.meshgrid(*[np.linspace(1, 2, 101)] * 2)

    def field(t):
        return np.linalg.norm(np.array([xs * t, ys * t, 0 * xs]), axis=0)

    assert integrate.quad_vec(field, 0, 1)[0] == near(np.hypot(xs, ys) / 2)


def test_quad_vec_of_more_components_than_a_request_takes():
    value = integrate.quad_vec(lambda x: np.array([k / 7 * x for k in range(1100)]), 0, 2)[0]
    assert value == near(2 / 7 * np.arange(1100))


# ---- Sweeps ----

RATES, TOPS = np.linspace(0.5, 2, 4), np.array([1.0, 2.0, np.inf])


def with_branch(x, rate):
    return math.exp(-rate * x) if rate > 0 else 0.0


@pytest.mark.parametrize("function", [lambda x, rate: np.exp(-rate * x), with_branch])
def test_arrays_among_arguments_and_limits_broadcast(function):
    value, error = integrate.quad(function, 0, TOPS, args=(RATES[:, None],))
    exact = -np.expm1(-RATES[:, None] * TOPS) / RATES[:, None]
    assert value.shape == error.shape == (4, 3)
    assert np.all(abs(value - exact) <= error + 1e-15) and value == near(exact)


def test_an_array_that_is_used_whole_is_data():
    xs, ys = np.array([0.0, 1, 2, 3]), np.array([0.0, 2, 2, 0])
    assert integrate.quad(lambda x, c: np.sum(c * x), 0, 1, args=(RATES,))[0] == near(2.5)

    def scaled(x, xs, rate, ys):
        return np.interp(x, xs, ys) * math.sqrt(rate)

    assert integrate.quad(scaled, 0, 3, args=(xs, RATES, ys))[0] == near(4 * np.sqrt(RATES))


def test_float_of_an_argument_has_it_swept_beside_data_of_its_shape():
    data = np.linspace(0, 1, 100)
    value = integrate.quad(lambda x, a: np.sum(data - float(a) * x), 0, 2, args=(data,))[0]
    assert value == pytest.approx(100 - 200 * data)


def test_an_array_is_swept_if_only_one_path_needs_that():
    value = integrate.quad(lambda x, a: math.sqrt(a) if x > 0.5 else 0, 0, 1, args=(RATES,))[0]
    assert value == near(np.sqrt(RATES) / 2)


def test_large_arrays_are_checked_by_their_elements_or_whole():
    many = np.linspace(1, 2, 5000)
    assert integrate.quad(lambda x, a: a * x, 0, 2, args=(many,))[0] == near(2 * many)
    centred = integrate.quad(lambda x, a: (a - np.mean(a) + 1) * x, 0, 2, args=(many,))[0]
    assert centred == near(2 * many - 1)


def test_the_small_items_of_a_sweep_keep_their_digits():
    heats = np.logspace(-6, 3, 10)
    value = integrate.quad(lambda x, t: x**3 / np.expm1(x / t), 0, np.inf, args=(heats,))[0]
    assert value == near(np.pi**4 / 15 * heats**4, 1e-7)


def test_a_function_that_needs_plain_arguments_is_swept_one_by_one():
    value = integrate.quad(lambda x, n: x**n / math.factorial(n), 0, [[1], [2]], (np.arange(3),))[0]
    assert value == near(np.array([[1, 1 / 2, 1 / 6], [2, 2, 4 / 3]]))


def test_other_sweeps():
    assert integrate.quad(lambda x: RATES * x, 0, 2)[0] == near(2 * RATES)
    assert integrate.quad(lambda x: 1, [0, 1], 3)[0] == near([3, 2])
    assert integrate.quad(lambda x, a: 0 * a + x, 0, 1, args=(np.empty((0, 2)),))[0].shape == (0, 2)
    waves = integrate.quad(lambda x: np.exp(-x), 0, np.inf, weight="cos", wvar=RATES)[0]
    assert waves == near(1 / (1 + RATES**2), 1e-7)
    areas = integrate.dblquad(lambda y, x, a: math.sqrt(a), 0, RATES, 0, lambda x: x, (RATES,))[0]
    assert areas == near(RATES**2.5 / 2)
    poles = RATES + 1j
    value = integrate.quad(lambda x, z: 1 / (x - z), 0, 1, args=(poles,), complex_func=True)[0]
    assert value == near(np.log(1 - poles) - np.log(-poles))


def test_a_sweep_names_the_item_that_misses():
    with pytest.warns(integrate.IntegrationWarning, match=r"1 of 3 .* \[2\]"):
        value = integrate.quad(lambda x, p: x**p, 0, 1, args=(np.array([1, 0, -1.5]),))[0]
    assert value[:2] == near([0.5, 1]) and np.isnan(value[2])


# ---- Integrals inside integrands ----


@pytest.mark.parametrize("inner", [integrate, scipy.integrate], ids=["gpuq", "scipy"])
def test_an_inner_integral(inner):
    quad = inner.quad

    def outer(x):
        value, error = quad(lambda x_, k: k * x_ * x if x_ < 1 else 0, 0, x, args=(2,))
        return value if error < 1 else 0

    assert integrate.quad(outer, 0, 2)[0] == near(1 / 4 + 3 / 2)


def test_inner_integrals_in_limits_in_sweeps_and_of_vectors():
    def top(x):
        return integrate.quad(lambda t: 2 * t, 0, x)[0]

    assert integrate.dblquad(lambda y, x: 1, 0, 1, 0, top)[0] == near(1 / 3)
    swept = integrate.quad(lambda x, a: integrate.quad(lambda t: a * t, 0, x)[0], 0, 1, (RATES,))
    assert swept[0] == near(RATES / 6)

    def summed(x):
        return integrate.quad_vec(lambda t: np.array([t, t * x]), 0, x)[0].sum()

    assert integrate.quad(summed, 0, 1)[0] == near(1 / 6 + 1 / 8)


def test_an_inner_integral_is_not_checked_far_out_where_it_is_beyond_reach():
    def outer(x):
        return math.exp(-x) * integrate.quad(math.cos, 0, x)[0]

    assert integrate.quad(outer, 0, np.inf)[0] == near(0.5)


def test_an_inner_integral_that_is_constant_is_a_plain_number():
    kept = {}

    def normalised(x):
        if not kept:
            kept["area"] = integrate.quad(math.sin, 0, math.pi)[0]
        return math.sin(x) / kept["area"]

    assert integrate.quad(normalised, 0, math.pi)[0] == near(1)
    assert type(kept["area"]) is float


def test_an_inner_integral_that_depends_on_a_branch_alone():
    def outer(x):
        return integrate.quad(lambda t: t if x > 0.25 else 3 * t, 0, 1)[0]

    assert integrate.quad(outer, 0, 1)[0] == near(0.75)
    assert integrate.quad(lambda x: outer(x) if x > 0.25 else 0, 0, 1)[0] == near(0.375)


def test_a_loose_inner_integral_that_is_constant_passes_the_check():
    def outer(x):
        return x * integrate.dblquad(lambda v, u: np.exp(9 * u * v) * u, 0, 1, 0, 1, epsrel=0.1)[0]

    assert integrate.quad(outer, 0, 2)[0] == near(2 * (math.expm1(9) / 81 - 1 / 9))


def test_a_check_that_fails_cancels_the_job_that_runs_meanwhile(daemon):
    calls, cancelled = itertools.count(), daemon.log().count("outcome=cancelled")

    def drifting(y, x):
        return np.sin(1e7 * x * y) + next(calls)

    with pytest.raises(gpuq.TraceError, match="cannot trust"):
        integrate.dblquad(drifting, 0, 1, 0, 1, epsabs=0, epsrel=1e-13)
    wait_until(lambda: daemon.log().count("outcome=cancelled") > cancelled, "the job's end", 10)
    assert integrate.quad(lambda x: x, 0, 2)[0] == near(2)


def test_threads_trace_at_once():
    def job(k):
        return integrate.quad(lambda x: math.sqrt(x) * k if x > 1 else 0.0, 0, 4)[0]

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(job, range(1, 41))) == near([14 / 3 * k for k in range(1, 41)])


def test_show_prints_a_formula_that_the_daemon_takes(pool, capsys):
    rate = float("1.5")
    gpuq.show(lambda t, n: t**n * math.exp(-rate * t) if t > 0 else 0, args=(2,))
    text = capsys.readouterr().out
    assert text == "where(t > 0, t^2*exp(_p0*t), 0)\n# _p0 = -1.5\n"
    gpuq.show(lambda t: np.exp(-t * rate))
    text = capsys.readouterr().out
    assert text == "exp(-t*rate)\n# rate = 1.5\n"
    assert pool.integral(text, t=(0, np.inf), params={"rate": 2}).value == near(0.5)
