"""Changes of variables that gpuq makes by itself: a support becomes limits, and normal variables
are rotated. Each budget is below what the formula needs as it is written."""

import math

import pytest

SQUARES = "sum(i=1:6, x[i]^2)"
BALL = math.pi**3 / 6


@pytest.mark.parametrize("formula, ranges, truth", [
    (f"where({SQUARES} < 1, 1, 0)", "x1..x6=-1:1", BALL),
    (f"(sqrt({SQUARES}) < 2)*x1^2", "x1..x6=-inf:inf", BALL * 2**8 / 8),
    ("where(sum(i=1:6, i*(x[i]-1)^2) <= 1, 1, 0)", "x1..x6=-5:5", BALL / math.sqrt(720)),
    ("where(sum(i=1:7, x[i]) < 1, x1, 0)", "x1..x7=0:1", 1 / math.factorial(8)),
], ids=["a ball", "its radius", "an ellipsoid", "a simplex"])
def test_a_support_needs_few_points(pool, formula, ranges, truth):
    answer = pool.ask("integrate", formula, ranges, "--rtol", "1e-5", "--max-evals", "3e7")
    assert answer["value"] == pytest.approx(truth, rel=1e-5)


def test_a_ball_that_the_box_cuts_is_not_taken_whole(pool):
    cap = math.pi * (math.pi / 6 - 3 * math.sqrt(3) / 16)
    answer = pool.ask("integrate", "where(x^2+y^2+z^2+w^2 < 1, 1, 0)", "x=-1:0.5", "y=-1:1",
                      "z=-1:1", "w=-1:1", "--rtol", "1e-3")
    assert answer["value"] == pytest.approx(math.pi**2 / 2 - cap, rel=1e-3)


def test_an_option_on_a_sum_of_normal_variables_is_one_on_a_single_variable(pools):
    words = ["integrate", "max(1 - exp(sum(i=1:32, norminv(u[i]))/sqrt(32)), 0)", "u1..u32=0:1",
             "--rtol", "1e-4", "--max-evals", "2e6"]
    one, three = pools(1).ask(*words), pools(3).ask(*words)
    assert one["value"] == pytest.approx(
        0.5 - math.exp(0.5) * math.erfc(math.sqrt(0.5)) / 2, rel=1e-4)
    assert (one["value"], one["error"]) == (three["value"], three["error"])
