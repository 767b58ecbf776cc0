"""Rounding inside the formula is avoided or counted, and a zero is claimed only if it is one."""

import math
from fractions import Fraction

import mpmath as mp
import pytest

ONE = "x=0:1"
SQUARE = "x=0:1 y=0:1"
IN_SEVERAL = ["auto", "cubature", "qmc", "vegas"]


def integrate(pool, formula, limits, *options, exit=0):
    return pool.ask("integrate", formula, *limits.split(), *options, exit=exit)


def normal_tail_integral(a):
    return math.exp(-a * a / 2) / math.sqrt(2 * math.pi) - a * math.erfc(a / math.sqrt(2)) / 2


@pytest.mark.parametrize("formula, limits, value", [
    ("1-normcdf(x)", "x=9:inf", normal_tail_integral(9)),
    ("1-(1+erf(x/sqrt(2)))/2", "x=9:inf", normal_tail_integral(9)),
    ("normcdf(x+1)-normcdf(x)", "x=9:inf", normal_tail_integral(9) - normal_tail_integral(10)),
    ("1-tanh(x)^2", "x=-inf:-25", 2 / (1 + math.exp(50))),
    ("1-1/(1+exp(-x))", "x=50:inf", math.log1p(math.exp(-50))),
    ("1-exp(x)/(1+exp(x))", "x=50:inf", math.log1p(math.exp(-50))),
    ("F=1-(1+x)^-1.25; 1-F", "x=0:inf", 4),
    ("1-(1-x/1e14)^10", ONE, 5e-14 - 15e-28),
    ("log(1+x/1e20)", ONE, 5e-21),
    ("log(1e12+x)-log(1e12)", ONE, 5e-13 - 1e-24 / 6),
    ("log(x+1)-log(x)", "x=1e15:2e15", math.log(2)),
    ("3*log(x^2)-3*log(x^2+2)", "x=1e9:inf", -6e-9),
    ("sqrt(4+x/1e18)-2", ONE, 1.25e-19),
    ("sqrt(1+2e-16*((x+4)/6))-1", ONE, 7.5e-17),
    ("sqrt(2+1e-40*(2*x+3))-sqrt(2)", ONE, math.sqrt(2) * 1e-40),
    ("sqrt(2+1e-40*((x+4)/6))-sqrt(2)", ONE, 0.375e-40 / math.sqrt(2)),
    ("log(1+1e-20*(2*x+3))", ONE, 4e-20),
    ("log(1+3e-20+2e-20*x)", ONE, 4e-20),
    ("(1+3e-17*(2*x+3))^x-1", ONE, 6.5e-17),
    ("(sqrt(x^2+1)-x)^2", "x=1e9:inf", 0.25e-9),
    ("1-x/sqrt(1+x^2)", "x=1e9:inf", 0.5e-9),
    ("1+x/sqrt(4+x*x)", "x=-inf:0", 2),
    ("pi/2-atan(x)-1/x", "x=1:inf", 1 - math.pi / 4 - math.log(2) / 2),
    ("(x+1e20)-1e20", ONE, 0.5),
    ("x*(1-cos(1e-4))", ONE, math.sin(5e-5) ** 2)])
def test_a_form_that_cancels_is_rewritten(pool, formula, limits, value):
    assert integrate(pool, formula, limits)["value"] == pytest.approx(value, rel=1e-10, abs=0)


@pytest.mark.parametrize("r", ["0.9", "0.9999999", "1.0000001"])
def test_constants_that_cancel_keep_their_digits_as_parameters_too(pool, r):
    value = 2 * math.pi / float(abs(1 - Fraction(r) ** 2))
    for formula, options in ((f"r={r}; ", ()), ("", ("--param", f"r={r}"))):
        answer = integrate(pool, formula + "1/(1-2*r*cos(x)+r^2)", "x=-pi:pi", *options)
        assert answer["value"] == pytest.approx(value, rel=1e-10)


def test_swept_constants_that_cancel_beside_a_singular_point_count_in_the_error(pool):
    answer = integrate(pool, "2*x*(1-r^2)/(1+r^2-2*r*(2*x^2-1))^1.5", ONE,
                       "--sweep=r=0.999994102:0.999994102:1", exit=(0, 3))
    assert abs(answer["value"][0] - 1) <= answer["error"][0]


@pytest.mark.parametrize("formula, limits, method, culprit", [
    ("x/1e9-sin(x/1e9)", ONE, "auto", "the subtraction x/1000000000 - sin(x/1000000000)"),
    *(("k*x*y-sin(k*x*y)", SQUARE, method, "the subtraction k*x*y - sin(k*x*y)")
      for method in IN_SEVERAL),
    ("x*(1-erf(7))", ONE, "auto", "a constant"),
    ("x/1e30+1-erf(7)", ONE, "auto", "a constant"),
    ("sqrt(2+3e-20+x/1e20)-sqrt(2)", ONE, "auto", "the subtraction sqrt("),
    ("sum(i=1:400, 1e15+i*x*y)-4e17", SQUARE, "cubature", "sum(...)")])
def test_a_loss_that_cannot_be_avoided_is_named(pool, formula, limits, method, culprit):
    answer = integrate(pool, formula, limits, "--method", method, "--param", "k=1e-7", exit=3)
    assert answer["status"] == "roundoff" and culprit in answer["message"]


def test_the_error_counts_a_loss_that_the_tolerance_allows(pool):
    answer = integrate(pool, "k*x*y-sin(k*x*y)", SQUARE, "--param", "k=1e-4", "--rtol", 1e-3)
    assert 1e-9 < answer["error"] / answer["value"]
    assert abs(answer["value"] - (1e-12 / 96 - 1e-20 / 4320)) <= answer["error"]


def test_the_error_counts_samples_that_keep_too_few_digits_to_be_used(pool):
    answer = integrate(pool, "asinh(x+1)-asinh(x)", "x=1e15:2e15", "--rtol", 0.2, exit=(0, 3))
    assert abs(answer["value"] - math.log(2)) <= answer["error"]


def test_a_tiny_difference_is_not_erased_beside_a_singular_point(pool):
    answer = integrate(pool, "u=(x-4e-7)/2e-7; (sqrt(1+a*u)-1)/a-log(abs(u-0.4))", "x=4e-7:6e-7",
                       "--sweep", "a=2e-17:2e-17:1", exit=(0, 3))
    value = 2e-7 * (1.25 - 0.4 * math.log(0.4) - 0.6 * math.log(0.6))
    assert abs(answer["value"][0] - value) <= answer["error"][0]


def test_the_error_counts_a_long_loop(pool):
    answer = integrate(pool, "sum(i=1:100000, 0.1+0*i*x)", ONE)
    assert abs(answer["value"] - 1e4) <= answer["error"]


def test_items_of_a_sweep_count_their_rounding(pool):
    answer = integrate(pool, "k*x-sin(k*x)", ONE, "--sweep", "k=1e-7:1:2", exit=3)
    assert answer["statuses"] == ["roundoff", "converged"]
    assert answer["value"][1] == pytest.approx(math.cos(1) - 0.5, rel=1e-10)


def test_a_tail_beside_a_live_term_is_kept_in_a_sweep(pool):
    answer = integrate(pool, "x*(1-1/(1+x^(-a)))+1/(1+x^2)", "x=0:inf", "--sweep", "a=3:8:101")
    values = [math.pi / a / math.sin(2 * math.pi / a) + math.pi / 2 for a in answer["sweep"]["a"]]
    assert answer["value"] == pytest.approx(values, rel=1e-10)


def test_a_bessel_function_of_high_order_meets_a_tight_tolerance(pool):
    value = 2 * mp.fsum(mp.besselj(101 + 2 * k, 100) for k in range(40))  # DLMF 10.22.9
    answer = integrate(pool, "jn(100,x)", "x=0:100", "--rtol", 1e-12)
    assert abs(answer["value"] - value) <= answer["error"] <= 1e-12 * value


@pytest.mark.parametrize("formula, limits, method", [
    ("x^6000*(1-x)^4000", ONE, "auto"), ("exp(-x^2)", "x=200:300", "auto"),
    ("x*exp(-800)", ONE, "auto"), ("1e-200*x*1e-200", ONE, "auto"),
    *(("(x*y)^6000*(1-x*y)^4000", SQUARE, method) for method in IN_SEVERAL)])
def test_an_integral_too_small_for_a_double_says_so(pool, formula, limits, method):
    answer = integrate(pool, formula, limits, "--method", method, exit=3)
    assert answer["status"] == "roundoff" and "too small" in answer["message"]
    answer = integrate(pool, formula, limits, "--method", method, "--atol", 1e-300)
    assert answer["value"] == 0 < answer["error"]


@pytest.mark.parametrize("method", IN_SEVERAL[1:])
def test_an_underflow_on_the_way_is_not_taken_for_zero(pool, method):
    answer = integrate(pool, "1e300*exp(-x-y)", "x=760:800 y=0:1", "--method", method,
                       "--max-evals", 1e6, exit=3)
    assert float(answer["error"]) >= 1e300 * math.exp(-380) * math.exp(-380) * (1 - 1 / math.e)


@pytest.mark.parametrize("formula, limits", [
    ("(x<0)*exp(-x)", "x=0:inf"), ("abs(x)-x", ONE), ("x-x", ONE), ("0*x", ONE),
    ("max(x+y-3,0)*exp(-1e4*y)", SQUARE), ("exp(x)", "x=0.1:0.1")])
def test_a_true_zero_is_exact(pool, formula, limits):
    answer = integrate(pool, formula, limits)
    assert (answer["value"], answer["error"]) == (0, 0)


def test_a_sweep_tells_true_zeros_from_underflows(pool):
    answer = integrate(pool, "(x<a)*exp(-800*a-x)", ONE, "--sweep", "a=-0.5:1:4", exit=3)
    assert answer["statuses"] == ["converged", "converged", "converged", "roundoff"]
    assert answer["value"][:2] == answer["error"][:2] == [0, 0]


def test_limits_that_doubles_cannot_tell_apart_give_no_zero(pool):
    answer = integrate(pool, "1", "x=1e20:1e20+1", exit=3)
    assert answer["status"] == "roundoff" and "limits" in answer["message"]
