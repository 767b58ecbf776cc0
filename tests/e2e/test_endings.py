"""Every method draws on one analysis of the integrand, and ends in the same way."""

import math
import re

import pytest

SQUARE = "x=0:1 y=0:1"
IN_SEVERAL = ["auto", "cubature", "qmc", "vegas"]
in_several = pytest.mark.parametrize("method", IN_SEVERAL)


def integrate(pool, formula, limits, method, *options, exit=0):
    return pool.ask("integrate", formula, *limits.split(), "--method", method, *options, exit=exit)


def point_of(answer):
    return [float(x) for x in re.findall(r"\w+ = ([^,\s]+)", answer["message"])]


@pytest.mark.parametrize("formula, limits, method", [
    *(("1/x", "x=0:1", method) for method in ["adaptive", "qmc", "vegas"]),
    *(("y/x", SQUARE, method) for method in IN_SEVERAL),
    *(("exp(x)*y+1e-13/abs(x-0.37)", SQUARE, method) for method in IN_SEVERAL)])
def test_a_divergent_integral_has_no_value(pool, formula, limits, method):
    answer = integrate(pool, formula, limits, method, "--max-evals", 1e7, exit=3)
    assert (answer["status"], answer["value"], answer["error"]) == ("divergent", "nan", "inf")


@pytest.mark.parametrize("formula, limits, method, words", [
    # The first four diverge, and the rest do not.
    ("u=x+y/20; (exp(-u^2)+1e-9/sqrt(1+u^2))/cosh(y-x/20)", "x=-inf:inf y=-inf:inf", "auto",
     "too slowly to tell"),
    ("exp(-(x-y)^2)", "x=-inf:inf y=-inf:inf", "cubature", "too slowly to tell"),
    ("v=(x^2+y^2+z^2)^1.5; exp(-v)+1e-7/((2+v)*log(2+v))", "x=0:inf y=0:inf z=0:inf", "vegas",
     "too slowly to tell"),
    ("1/(x+y^2)^1.5", SQUARE, "qmc", "too slowly to tell"),
    ("(1+x*y)*x^-0.9999", SQUARE, "auto", "too slowly to tell"),
    ("sin(x)/(x+y)", "x=1:inf y=0:1", "auto", "only by cancellation")])
def test_what_is_not_sure_to_diverge_is_not_said_to(pool, formula, limits, method, words):
    answer = integrate(pool, formula, limits, method, "--max-evals", 1e7, exit=3)
    assert (answer["status"], answer["value"], answer["error"]) == ("roundoff", "nan", "inf")
    assert words in answer["message"]


def test_a_pole_that_gains_at_first_and_fades_in_the_end_is_not_called_divergent(pool):
    answer = integrate(pool, "log(x)*(1+x*y)*x^-0.98", SQUARE, "vegas", "--max-evals", 1e7, exit=3)
    assert answer["status"] == "max_evals"
    assert abs(answer["value"] + 0.02 ** -2 + 1.02 ** -2 / 2) <= answer["error"]


@in_several
@pytest.mark.parametrize("formula, distance", [
    ("1/abs(x-y)", lambda x, y: x - y),
    ("1/(x^2+y^2-0.5)^2", lambda x, y: x * x + y * y - 0.5),
    ("1/(2-cos(x)-cos(y))", math.hypot)])
def test_a_pole_with_no_integral_is_found_before_any_kernel_runs(pool, method, formula, distance):
    answer = integrate(pool, formula, SQUARE, method, exit=3)
    assert (answer["status"], answer["evaluations"]) == ("divergent", 0)
    assert abs(distance(*point_of(answer))) < 1e-6


@in_several
@pytest.mark.parametrize("formula, limits, value", [
    ("abs(x-y)^-0.5", SQUARE, 8 / 3),
    ("1/hypot(x,y)", SQUARE, 2 * math.asinh(1)),
    ("y/(1+x^2)^0.75", "x=0:inf y=0:1",
     math.sqrt(math.pi) * math.gamma(0.25) / math.gamma(0.75) / 4),
    ("exp(x)/(1+exp(x))^2*y", "x=-inf:inf y=0:1", 0.5)])
def test_poles_and_tails_that_have_an_integral_get_it(pool, method, formula, limits, value):
    answer = integrate(pool, formula, limits, method, "--rtol", 0.02)
    assert answer["value"] == pytest.approx(value, rel=0.02)


@pytest.mark.parametrize("formula, limits, method, value", [
    ("exp(-(x-1e7)-y)/sqrt(x-1e7)", "x=1e7:inf y=0:inf", "auto", math.sqrt(math.pi)),
    ("y*exp(-(x-1000)*1e4)/sqrt(x-1000)", "x=1000:1001 y=0:1", "auto", math.sqrt(math.pi) / 200),
    # 2 + d^2/6 + d^4/120 + ..., where d = x - y has the moments 1/6 and 1/15.
    ("(x-y)^2/(1-cos(x-y))", SQUARE, "qmc", 2 + 1 / 36 + 1 / 1800)])
def test_rounding_beside_a_singular_point_gives_no_verdict(pool, formula, limits, method, value):
    answer = integrate(pool, formula, limits, method, "--rtol", 1e-3)
    assert answer["value"] == pytest.approx(value, rel=1e-3)


def test_a_pole_that_only_cancellation_makes_is_not_called_divergent(pool):
    answer = integrate(pool, "(cos(x-y)-1+(x-y)^2/2)/(x-y)^4", SQUARE, "qmc", "--max-evals", 32,
                       exit=(0, 3))
    assert answer["status"] != "divergent"


@pytest.mark.parametrize("method", ["qmc", "vegas"])
def test_thin_undefined_strips_are_not_taken_for_lone_points(pool, method):
    answer = integrate(pool, "sqrt(sin(x)+0.9999)*y", "x=0:1e7 y=0:1", method, "--rtol", 0.01,
                       exit=3)
    assert answer["status"] == "non_finite" and math.sin(point_of(answer)[0]) < -0.9999


def test_a_ball_costs_no_more_for_touching_its_box(pool):
    answers = [integrate(pool, "x^2+y^2+z^2<1", f"x={side} y={side} z={side}", "cubature")
               for side in ("-1:1", "-2:2")]
    assert [answer["value"] for answer in answers] == pytest.approx([4 * math.pi / 3] * 2, rel=1e-6)
    assert answers[0]["evaluations"] <= answers[1]["evaluations"]


def test_a_range_too_long_for_a_double_is_not_taken_for_a_tail(pool):
    answer = integrate(pool, "1e-300*exp(-y)", "x=-1.5e308:1.5e308 y=0:inf", "cubature")
    assert answer["value"] == pytest.approx(3e8, rel=1e-6)


@in_several
def test_an_undefined_corner_that_no_point_falls_in_is_named(pool, method):
    answer = integrate(pool, "sqrt(x+y-1e-5)", SQUARE, method, "--rtol", 0.01, exit=3)
    assert (answer["status"], answer["value"], answer["error"]) == ("non_finite", "nan", "inf")
    assert sum(point_of(answer)) < 1e-5


@in_several
def test_overflow_in_a_live_tail_is_not_dropped(pool, method):
    answer = integrate(pool, "exp(x)/(exp(x)*x^2+y)", "x=1:inf y=0:1", method, exit=3)
    assert (answer["status"], answer["value"]) == ("non_finite", "nan")


@pytest.mark.parametrize("method", ["adaptive", *IN_SEVERAL])
def test_a_value_that_is_zero_to_rounding_converges(pool, method):
    limits = "x=-1:1" if method == "adaptive" else "x=-1:1 y=0:1"
    answer = integrate(pool, "sin(3*x)", limits, method)
    assert abs(answer["value"]) <= answer["error"] < 1e-12


def test_a_thin_slanted_step_is_not_taken_for_zero(pool):
    """Everywhere else its terms cancel, but their enclosures do so only to rounding."""
    formula = "x = w-u/4; tanh(1e9*(x-0.4)) - tanh(1e9*(x-0.400001))"
    answer = integrate(pool, formula, "u=0:1 w=u/4:1+u/4", "cubature", "--max-evals", 1e6,
                       exit=(0, 3))
    assert answer["status"] != "converged" or answer["value"] == pytest.approx(2e-6, rel=1e-6)


def test_a_budget_below_the_first_round_of_cubature_goes_to_sampling(pool):
    answer = integrate(pool, "sum(i=1:8, x[i]^3)", "x1..x8=0:1", "auto", "--rtol", 1e-9,
                       "--max-evals", 400, exit=3)
    assert answer["evaluations"] <= 400 and abs(answer["value"] - 2) <= answer["error"] < 1


@pytest.mark.parametrize("limit", [1e3, 1e5, 3e6])
def test_the_race_keeps_to_one_budget_for_both_methods(pool, limit):
    answer = integrate(pool, "x^3+y^3+z*z*z<1", "x=0:1 y=0:1 z=0:1", "auto", "--rtol", 1e-9,
                       "--max-evals", limit, exit=3)
    assert answer["status"] == "max_evals" and limit / 8 < answer["evaluations"] <= limit
    assert abs(answer["value"] - math.gamma(4 / 3) ** 3) <= answer["error"]
