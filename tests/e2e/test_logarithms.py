"""`--log`: integrals far beyond the range of doubles."""

import math

import numpy as np
import pytest

LOG_ROOT_PI = math.log(math.pi) / 2


def ask_log(pool, formula, *rest, exit=0):
    return pool.ask("integrate", formula, *rest, "--log", exit=exit)


def test_the_scale_is_found_anew_for_each_item(pool):
    shifts = np.linspace(-3e5, 3e5, 5)
    answer = ask_log(pool, "c - (x-3)^2", "x=-inf:inf", "--sweep", "c=-3e5:3e5:5", "--rtol", "1e-9")
    assert np.all(abs(answer["value"] - (shifts + LOG_ROOT_PI)) <= answer["error"])
    assert max(answer["error"]) <= 1e-9


@pytest.mark.parametrize("formula, ranges, truth", [
    ("6000*log(p) + 4000*log1p(-p)", ["p=0:1"],
     math.lgamma(6001) + math.lgamma(4001) - math.lgamma(10002)),
    ("logaddexp(-9000 - x^2, -5000 - 1e8*(x-40)^2)", ["x=-inf:inf"],
     -5000 + LOG_ROOT_PI - math.log(1e4)),
    ("where(x+y < 1, 2000, -inf)", ["x=0:1", "y=0:1"], 2000 - math.log(2)),
], ids=["a posterior", "a narrow peak that outweighs a wide one", "a support"])
def test_closed_forms(pool, formula, ranges, truth):
    answer = ask_log(pool, formula, *ranges, "--rtol", "1e-7")
    assert answer["value"] == pytest.approx(truth, rel=0, abs=1e-7)


def test_the_derivative_is_that_of_the_logarithm(pool):
    answer = ask_log(pool, "-2000*a - a*x^2", "x=-inf:inf", "--param", "a=2", "--grad", "a",
                     "--rtol", "1e-8")
    assert answer["value"] == pytest.approx(-4000 + LOG_ROOT_PI - math.log(2) / 2, rel=0, abs=1e-8)
    assert answer["grad"]["a"] == pytest.approx(-2000.25, rel=1e-8)


def test_an_integral_of_zero_has_the_logarithm_minus_infinity(pool):
    assert float(ask_log(pool, "-x", "x=1:1")["value"]) == -math.inf


def test_a_negative_integral_is_flagged(pool):
    assert "logarithm" in ask_log(pool, "-x", "x=1:0", exit=3)["message"]


def test_a_tolerance_below_the_last_bit_of_the_logarithm_is_flagged(pool):
    answer = ask_log(pool, "c - (x-3)^2", "x=-inf:inf", "--param", "c=1e12", "--rtol", "1e-9",
                     exit=3)
    assert answer["status"] == "roundoff"
    assert abs(answer["value"] - 1e12 - LOG_ROOT_PI) <= answer["error"]


def test_a_mode_that_is_written_as_the_logarithm_of_a_density_is_found(pool):
    """Away from its peak, such a logarithm is -inf in doubles."""
    wide = "-x-y^2-z^2"
    narrow = "3000+592.5*log(x)-33050*x+log(exp(-((y-6.35)/5e-5)^2))+log(2*exp(-z^2/2))"
    answer = pool.ask("integrate", f"logaddexp({wide}, {narrow}-9)", "x=0:inf", "y=-inf:inf",
                      "z=-inf:inf", "--log")
    mass = (2991 + math.lgamma(593.5) - 593.5 * math.log(33050)
            + math.log(5e-5 * 2 * math.pi * math.sqrt(2)))
    assert abs(answer["value"] - math.log(math.pi + math.exp(mass))) <= answer["error"] + 1e-11
