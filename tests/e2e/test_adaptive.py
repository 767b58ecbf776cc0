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
    "sine-cosine-beat-1e-9", "beat-bessel", "sinc-squared-gauss-cutoff", "damping-toward-zero",
    "slow-tail-beside-a-lost-term", "lost-root-cancels-a-harmonic-tail", "cosh-ratio-0-9999",
    "gamma-ratio", "undefined-in-the-other-branch", "log-times-power-0-99999",
    "smooth-mixture-in-a-long-loop", "needle-in-a-mixture", "bump-in-a-mixture",
}


def test_hard_cases_are_right(pool):
    cases = [case for case in read_cases("one_variable.tsv") if case["id"] in HARD_SAMPLE]
    assert len(cases) == len(HARD_SAMPLE)
    assert judge_cases(pool, cases, 1e7) == {}


def named_point(answer):
    return float(re.search(r"x = ([-+.\w]+)", answer["message"])[1])


@pytest.mark.parametrize("formula, limits, point", [
    ("tan(x)^2", "x=0:pi", math.pi / 2), ("1/x", "x=-1:1", 0), ("1/x", "x=-inf:-1", -math.inf),
    ("sin(x)", "x=0:inf", math.inf), ("1/x+(1-tanh(x))", "x=1:inf", math.inf),
    ("log(2*x)/x", "x=1:inf", math.inf), ("sin(x)^2/x", "x=1:inf", math.inf)])
def test_a_divergent_integral_names_its_point(pool, formula, limits, point):
    answer = pool.ask("integrate", formula, limits, exit=3)
    assert (answer["status"], answer["value"]) == ("divergent", "nan")
    assert named_point(answer) == pytest.approx(point)


@pytest.mark.parametrize("formula, limits", [
    ("x^-0.99999*log(2*x)", "x=0:1"), ("1/(x*(log(x)+1e5)^2)", "x=1:inf"),
    ("sin(log(x))/(x*log(x))", "x=1:inf"), ("sin(x)/x^0.001", "x=0:inf")])
def test_an_integral_that_barely_exists_is_not_called_divergent(pool, formula, limits):
    answer = pool.ask("integrate", formula, limits, exit=3)
    assert answer["status"] == "roundoff"
    assert "too slowly" in answer["message"]


def test_damping_that_cannot_be_followed_is_owned_up_to(pool):
    answer = pool.ask("integrate", "abs(sin(x))/x^1.5*exp(-x/1e9)", "x=1:inf", "--rtol", 1e-6,
                      "--max-evals", 1e6, exit=3)
    assert answer["status"] == "max_evals"


def test_a_pole_is_removable_though_the_value_there_is_rounded(pool):
    # 3.49 w is near pi, so the sine has lost three digits.
    answer = pool.ask("integrate", "(sin(3.49*x)^2-sin(3.49*w)^2)/(sin(3.49*x)-sin(3.49*w))",
                      "x=0.5:1.2", "--param", "w=0.9", "--rtol", 1e-12)
    exact = (math.cos(3.49 * 0.5) - math.cos(3.49 * 1.2)) / 3.49 + 0.7 * math.sin(3.49 * 0.9)
    assert answer["value"] == pytest.approx(exact, rel=1e-12)
    answer = pool.ask("integrate", "(log(x/0.9001)-log(w/0.9001))/(x-w)", "x=0:2*w",
                      "--param", "w=0.9", "--rtol", 1e-12)
    assert answer["value"] == pytest.approx(math.pi**2 / 4, rel=1e-12)


def test_a_pole_over_a_table_is_removable(pool):
    put(pool, "removable_xs", np.array([0, 0.7, 2]))
    put(pool, "removable_ys", np.array([0.3, 1.1, 0.4]))
    formula = "(interp(x,removable_xs,removable_ys)-interp(w,removable_xs,removable_ys))/(x-w)"
    answer = pool.ask("integrate", formula, "x=0:2", "--param", "w=0.9", "--rtol", 1e-13)
    left, right = 0.8 / 0.7, -0.7 / 1.3
    exact = 0.7 * left + 1.3 * right + (left - right) * 0.2 * math.log(0.2 / 0.9)
    assert answer["value"] == pytest.approx(exact, rel=1e-12)


def test_the_first_round_runs_on_any_budget(pool):
    answer = pool.ask("integrate", "exp(x)", "x=0:1", "--max-evals", 1)
    assert answer["evaluations"] == 23


def test_an_undefined_integrand_names_a_point(pool):
    answer = pool.ask("integrate", "sqrt(x)", "x=-1e-9:1", exit=3)
    assert answer["status"] == "non_finite"
    assert -1e-9 <= named_point(answer) < 0


@pytest.mark.parametrize("formula", ["sqrt((x-0.4)^2-1e-9)", "where(cos(x-0.4)>1-5e-10,nan,1)"])
def test_an_undefined_sliver_is_found_though_nothing_else_happens_there(pool, formula):
    answer = pool.ask("integrate", formula, "x=0:1", "--rtol", 1e-4, exit=3)
    assert answer["status"] == "non_finite"
    assert abs(named_point(answer) - 0.4) < 1.001 * 1e-9 ** 0.5


ONE = "(cos(x)^2+sin(x)^2)"


@pytest.mark.parametrize("formula, exact", [
    (f"x*min({ONE},1)", 0.5),
    (f"where(abs({ONE}-1)<1e-9,cos(x),nan)", math.sin(1)),
    (f"abs(x-0.3)*min({ONE},1)", 0.29),
    (f"1+abs({ONE}-1+1e8*(x-0.3)*exp(-((x-0.3)*1e5)^2))", 1.01)])
def test_kinks_in_rounding_errors_are_passed_over_and_hide_no_other(pool, formula, exact):
    answer = pool.ask("integrate", formula, "x=0:1", "--max-evals", 1e6)
    assert abs(answer["value"] - exact) <= answer["error"] + 2e-16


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
