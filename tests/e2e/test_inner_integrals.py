"""Inner integrals, against closed forms."""

import math

import mpmath
import numpy as np
import pytest

from harness import WITH_METRICS

slow = pytest.mark.slow
PI, ROOT_PI = math.pi, math.sqrt(math.pi)


def assert_honest(answer, truth, rtol=1e-10):
    value, error, truth = (np.array(v, float) for v in (answer["value"], answer["error"], truth))
    assert np.all(abs(value - truth) <= error + 4e-16 * abs(truth))
    assert np.all(error <= rtol * abs(truth))


def values(answer):
    return [float(result["value"]) for result in answer["results"]]


# One kernel serves all the exponents, and a second their second chances.
POWER = "integral(t=0:1, abs(t-x)^p)", "x=0:1"


@pytest.mark.parametrize("p", [1, -0.5, pytest.param(-0.7, marks=slow)])
def test_a_moving_kink_or_singularity(pool, p):
    answer = pool.ask("integrate", *POWER, "--param", f"p={p}", "--rtol", "1e-8")
    assert_honest(answer, 2 / ((p + 1) * (p + 2)), 1e-8)


def test_a_divergent_one_is_named_with_its_place(pool):
    answer = pool.ask("integrate", *POWER, "--param", "p=-1.5", exit=3)
    assert answer["status"] == "divergent" and answer["value"] == "nan"
    assert answer["message"].startswith("the inner integral(t=0:1, abs(t - x)^p) fails at x = ")


ON_THE_HEAD = {
    "integral(t=0:x, exp(-t))": 1 / math.e,
    "x*integral(t=0:x, x*t) + integral(t=x:2, t)": 1 / 10 + 11 / 6,  # `x` outlasts each turn
    "sum(i=1:3, integral(t=0:x, i*t^2))": 1 / 2,
    "integral(t=0:1, abs(t-x))": 1 / 3,
}


def test_the_head_samples_a_few_panels_itself_and_kernels_take_more(start_daemon):
    daemon = start_daemon(0, config=WITH_METRICS)
    before = daemon.launches()
    for formula, truth in ON_THE_HEAD.items():
        assert_honest(daemon.ask("integrate", formula, "x=0:1"), truth)
    assert daemon.launches() == before
    waves = daemon.ask("integrate", "integral(t=0:x, exp(-t)) + cos(400*x)", "x=0:1")
    assert_honest(waves, 1 / math.e + math.sin(400) / 400)
    assert daemon.launches() != before


def test_a_limit_that_fails_is_an_ending(pool):
    answer = pool.ask("integrate", "x", "x=0:integral(t=-1:1, sqrt(t))", exit=3)
    assert "the inner integral(t=-1:1, sqrt(t)) fails" in answer["message"]


@pytest.mark.parametrize("formula, words", [
    ("integral(a=0:x, integral(b=0:a, integral(c=0:b, integral(d=0:c, d))))", "the limit is 3"),
    ("integral(t=0:x, sum(i=1:t, i))", "a loop's bound cannot depend on an integral"),
    ("integral(t=0:1j, t)", "real"),
])
def test_refusals(pool, formula, words):
    done = pool.run("integrate", formula, "x=0:1")
    assert done.returncode not in (0, 3) and words in done.stderr


# Rows from 1 on converge, but the first few only with a second chance.
ROWS = "integral(t=0:1, abs(t-0.3)^(n/8-1))"


def row(n):
    return (0.3**(n / 8) + 0.7**(n / 8)) * 8 / n


def test_rows_get_a_second_chance_with_the_same_bits_on_any_workers(pools):
    one, three = (pools(workers).ask("reduce", f"sum({ROWS})", "n=1:300") for workers in (1, 3))
    assert values(one) == values(three)
    assert values(one) == pytest.approx([math.fsum(map(row, range(1, 301)))], rel=1e-10)


def test_a_row_that_fails_is_named(pool):
    answer = pool.ask("reduce", f"sum({ROWS})", "n=-1:9", exit=3)
    assert answer["status"] == "divergent" and "fails at n = -1" in answer["message"]


@slow
@pytest.mark.parametrize("arguments, truth", [
    ([f"sum(where(n > 0, {ROWS}, 0))"], sum(map(row, range(1, 10)))),
    ([f"sum({ROWS})", "--where", "n > 0"], sum(map(row, range(1, 10)))),
    (["count()", "--where", f"n > 0 && {ROWS} > 3"], sum(row(n) > 3 for n in range(1, 10))),
    ([f"median({ROWS})", "--where", "n > 0"], row(5)),
    (["sum(n*integral(t=0:inf, sin(t)/t))"], 44 * PI / 2),
    (["integral(t=0:max(n), t)"], 40.5),
])
def test_only_the_rows_that_use_it_count(pool, arguments, truth):
    assert values(pool.ask("reduce", *arguments, "n=-1:9")) == pytest.approx([truth], rel=1e-10)


@slow
@pytest.mark.parametrize("formula", [f"count({ROWS} > 3)", f"nansum({ROWS})",
                                     "sum(n + (integral(t=0:1, 1/t) > 1))"])
def test_no_reducer_swallows_a_failure(pool, formula):
    assert pool.ask("reduce", formula, "n=-1:9", exit=3)["status"] == "divergent"


@slow
def test_too_many_rows_for_second_chances_are_flagged(pool):
    answer = pool.ask("reduce", "sum(integral(t=0:inf, sin(n*t)/t))", "n=1:4100", exit=3)
    assert "4100 rows" in answer["message"]


@slow
def test_eval_keeps_its_best_values(pool):
    pool.ask("eval", "inner_rows", ROWS, "n=0:9", "--no-persist", exit=3)
    found = values(pool.ask("reduce", "nansum(inner_rows)", "count(isnan(inner_rows))"))
    assert found == pytest.approx([sum(map(row, range(1, 10))), 1], rel=1e-10)


def elliptic_mean():
    return mpmath.quad(lambda x: mpmath.sqrt(2) * mpmath.ellipk(mpmath.sin(x / 2)**2), [0, 1])


HARD = {
    "peak-in-both": ("integral(t=0:1, exp(-((t-.5)^2+(x-.3)^2)/1e-10))+1e-10", "x=0:1",
                     (PI + 1) * 1e-10),
    "peaks-meet": ("1e-10+integral(t=0:1, exp(-((t-x)/1e-5)^2)*exp(-((t-.3)/1e-5)^2))", "x=0:1",
                   (PI + 1) * 1e-10),
    "peak-on-a-long-range": ("integral(t=0:1e6, exp(-(t-1e5*x-777)^2))", "x=0:1", ROOT_PI),
    "small-disc": ("integral(t=0:1, (t-.5)^2+(x-.3)^2<1e-8)", "x=0:1", PI * 1e-8),
    "hemisphere": ("integral(t=-sqrt(1-x^2):sqrt(1-x^2), sqrt(1-x^2-t^2))", "x=-1:1", 2 * PI / 3),
    "pendulum": ("integral(t=0:x, 1/sqrt(cos(t)-cos(x)))", "x=0:1", elliptic_mean()),
    "logarithm": ("integral(t=0:1, log(abs(t-x)))", "x=0:1", -1.5),
    "convolution": ("x^2*integral(t=-inf:inf, exp(-t^2)*exp(-(x-t)^2))", "x=-inf:inf", PI),
    "endless-waves-without-weight": ("exp(-x)*integral(t=0:x, sin(t)^2)", "x=0:inf", 0.4),
    "oscillating-tail": ("integral(t=0:inf, cos(x*t)/(1+t^2))", "x=1:2",
                         PI / 2 * (math.exp(-1) - math.exp(-2))),
    "waves-add-up": ("1+integral(t=0:inf, exp(-(t/300)^2)*cos((x-.3)*t))", "x=0:1", 1 + PI),
    "overflows": ("exp(-integral(t=0:x, exp(t)))", "x=0:inf", math.e * mpmath.e1(1)),
    "overflows-where-it-matters": ("exp(-x)*integral(t=0:x, exp(t))", "x=0:2000", 1999),
    "underflows-where-it-matters": ("exp(x)*integral(t=x:inf, exp(-t))", "x=0:2000", 2000),
    "underflow-beside-a-second-chance": ("integral(t=0:1, exp(-1e4*x)+x*(1-t)^-0.75)", "x=0:1",
                                         2.0001),
    "passes-through-zero": ("integral(t=0:x, sin(t))", "x=0:2*pi", 2 * PI),
    "reversed": ("integral(t=1:x, 1/t)", "x=0:1", -1),
    "under-a-root": ("1/sqrt(integral(t=x:1, 2*t))", "x=0:1", PI / 2),
    "compared": ("integral(t=0:x, t) > 0.125", "x=0:1", 0.5),
    "unused-branch": ("where(x < 0.5, integral(t=0:1, t^-x), 0)", "x=0:2", math.log(2)),
    "three-deep": ("integral(u=0:x, integral(v=0:u, integral(w=0:v, exp(-w))))", "x=0:1",
                   math.exp(-1) - 1 / 3),
    "in-a-long-loop": ("sum(i=1:300, integral(t=0:x, t*i))", "x=0:1", 45150 / 6),
    "around-a-long-loop": ("integral(t=0:x, sum(i=1:300, 1/(i+t)^2))", "x=0:1",
                           mpmath.harmonic(300) - mpmath.log(301)),
}


@slow
@pytest.mark.parametrize("name", HARD)
def test_hard_ones(pool, name):
    formula, variable, truth = HARD[name]
    assert_honest(pool.ask("integrate", formula, variable, "--rtol", "1e-9"), truth, 1e-9)


@slow
def test_a_singular_line_with_parameters(pool):
    answer = pool.ask("integrate", "integral(t=0:1, abs((a*x+b*t-c)/0.3)^p)", "x=0:1", "--rtol",
                      "1e-8", *"--param a=-1.1 --param b=1.1 --param c=0 --param p=-0.25".split())
    assert_honest(answer, (1.1 / 0.3)**-0.25 * 2 / (0.75 * 1.75), 1e-8)


@slow
def test_a_comparison_does_not_swallow_a_failure(pool):
    answer = pool.ask("integrate", "integral(t=0:1, t^-x) < 5", "x=0:2", exit=3)
    assert "the inner integral" in answer["message"]


@slow
def test_the_inner_error_is_part_of_the_outer(pool):
    """The inner integral is a ten-billionth of that of its body's size."""
    answer = pool.ask("integrate", "integral(t=0:2*pi, 1e10*sin(t)+x)", "x=0:1", exit=3)
    assert answer["status"] == "roundoff" and "the inner integral" in answer["message"]
    assert_honest(answer, PI, 1e-3)


@slow
@pytest.mark.parametrize("method, rtol", [("cubature", 1e-8), ("qmc", 1e-4), ("vegas", 1e-3)])
def test_methods_for_several_variables(pools, method, rtol):
    one, three = (pools(workers).ask("integrate", "x*y*integral(t=0:x+y, exp(-t))", "x=0:1",
                                     "y=0:1", "--method", method, "--rtol", str(rtol))
                  for workers in (1, 3))
    assert one["value"] == three["value"]
    assert one["value"] == pytest.approx(0.25 - (1 - 2 / math.e)**2, rel=rtol)


@slow
def test_a_swept_limit(pool):
    answer = pool.ask("integrate", "x", "x=0:integral(t=0:a, t)", "--sweep", "a=1:3:3")
    assert_honest(answer, [1 / 8, 2, 81 / 8])


@slow
def test_a_sweep_has_the_same_bits_on_any_workers(pools):
    one, three = (pools(workers).ask("integrate", "integral(t=0:x, exp(-a*t))", "x=0:1", "--sweep",
                                     "a=1:9:200") for workers in (1, 3))
    a = np.linspace(1, 9, 200)
    assert one["value"] == three["value"]
    assert_honest(one, (1 + np.expm1(-a) / a) / a)


def test_a_body_that_may_leave_the_range_of_doubles_is_no_loss_outside(pool):
    answer = pool.ask("integrate", "integral(t=0:inf, 2*t*exp(-t^2)/cosh(2*x))", "x=-inf:inf")
    assert answer["value"] == pytest.approx(math.pi / 2, rel=1e-10)
