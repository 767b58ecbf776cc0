"""What the adaptive method says when it stops short, and its options. Values: test_corpus.py."""

import math
import re

import numpy as np
import pytest

from arrays import put
from corpus import judge_cases, read_cases

# One for each mechanism. The rest of the table is slow.
HARD_SAMPLE = {
    "log-cubed-times-power-at-one", "inverse-log-squared-at-zero", "log-of-double-root",
    "third-order-cancellation", "tail-hidden-by-overflow", "needle-that-vanishes-at-centre",
    "needles-in-a-loop", "five-thousand-steps", "narrow-box", "fresnel", "peak-beyond-the-window",
    "sine-of-reciprocal-inside", "underflow-times-huge", "undefined-in-dead-tail",
}


def test_hard_cases_are_right(pool):
    cases = [case for case in read_cases("one_variable.tsv") if case["id"] in HARD_SAMPLE]
    assert len(cases) == len(HARD_SAMPLE)
    assert judge_cases(pool, cases, 1e7) == {}


def named_point(answer):
    return float(re.search(r"x = ([-+.\w]+)", answer["message"])[1])


@pytest.mark.parametrize("formula, limits, point", [
    ("tan(x)^2", "x=0:pi", math.pi / 2), ("1/x", "x=-1:1", 0), ("1/x", "x=-inf:-1", -math.inf),
    ("sin(x)", "x=0:inf", math.inf)])
def test_a_divergent_integral_names_its_point(pool, formula, limits, point):
    answer = pool.ask("integrate", formula, limits, exit=3)
    assert (answer["status"], answer["value"]) == ("divergent", "nan")
    assert named_point(answer) == pytest.approx(point)


def test_an_undefined_integrand_names_a_point(pool):
    answer = pool.ask("integrate", "sqrt(x)", "x=-1e-9:1", exit=3)
    assert answer["status"] == "non_finite"
    assert -1e-9 <= named_point(answer) < 0


@pytest.mark.parametrize("budget", [100, 1000, 10000])
def test_max_evals_is_honoured_with_an_honest_estimate(pool, budget):
    answer = pool.ask("integrate", "abs(sin(x))", "x=0:1000*pi", "--max-evals", budget, exit=3)
    assert answer["status"] == "max_evals"
    assert budget / 5 <= answer["evaluations"] <= budget
    assert abs(answer["value"] - 2000) <= answer["error"]


def test_a_time_out_gives_the_best_estimate(pool):
    pool.ask("integrate", "abs(sin(x))", "x=0:1")  # compiles
    answer = pool.ask("integrate", "abs(sin(x))", "x=0:1e9*pi", "--timeout", 0.2,
                      "--max-evals", 1e12, exit=3)
    assert answer["status"] == "timeout"
    assert abs(answer["value"] - 2e9) <= answer["error"]


def test_a_tolerance_below_rounding_is_reported(pool):
    answer = pool.ask("integrate", "exp(x)", "x=0:1", "--rtol", 1e-17, exit=3)
    assert answer["status"] == "roundoff"
    assert abs(answer["value"] - math.expm1(1)) <= answer["error"] < 1e-14


def test_zero_to_rounding_converges_without_atol(pool):
    answer = pool.ask("integrate", "sin(x)", "x=0:2*pi")
    assert abs(answer["value"]) <= answer["error"] < 1e-13


def test_an_easy_integral_takes_one_round(pool):
    answer = pool.ask("integrate", "exp(x)", "x=1:0", "--method", "adaptive")
    assert answer["value"] == pytest.approx(-math.expm1(1), rel=1e-15)
    assert answer["evaluations"] <= 100


def test_breaks_save_the_search_for_a_jump(pool):
    plain = pool.ask("integrate", "x>=0.3", "x=0:1", "--rtol", 1e-14)
    broken = pool.ask("integrate", "x>=0.3", "x=0:1", "--breaks", "x=7,c/10,0.3", "--param", "c=3",
                      "--max-evals", 50)
    assert plain["value"] == pytest.approx(0.7, rel=1e-14)
    assert broken["value"] == pytest.approx(0.7, rel=1e-14)


def test_a_table_is_integrated_knot_by_knot(pool):
    random = np.random.default_rng(2)
    xs, ys = np.sort(random.uniform(-1, 1, 500)), random.uniform(0, 1, 500)
    put(pool, "adaptive_xs", xs)
    put(pool, "adaptive_ys", ys)
    exact = math.fsum(np.diff(xs) * (ys[1:] + ys[:-1]) / 2)
    arguments = ("a*interp(x,adaptive_xs,adaptive_ys)", f"x={float(xs[0])!r}:{float(xs[-1])!r}")
    alone = pool.ask("integrate", *arguments, "--param", "a=1")
    assert alone["value"] == pytest.approx(exact, 1e-10)
    swept = pool.ask("integrate", *arguments, "--sweep", "a=1:2:2")
    assert swept["value"] == pytest.approx([exact, 2 * exact], 1e-10)
