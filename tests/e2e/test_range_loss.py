"""A step that overflows or underflows, and leaves a finite value that is wrong."""

import math

import mpmath as mp
import pytest


def power_tail(n, s):
    """The integral of (1 + x^n)^-s from 0 to infinity."""
    return float(mp.beta(mp.mpf(1) / n, mp.mpf(s) - mp.mpf(1) / n) / n)


def softplus_excess():
    """The integral of 1 / log(1 + exp(x)) - 1 / x from 1 on."""
    return float(mp.quad(lambda x: 1 / mp.log1p(mp.exp(x)) - 1 / x, [1, 3, 10, 30, 100]))


LOSSES = [
    ("(1+x)^-2+(1+x^20)^-0.06", "x=0:inf", 1 + power_tail(20, "0.06")),
    ("exp(-x/500)+cosh(x)^-0.001", "x=0:inf", 500 + float(mp.beta("0.0005", "0.5")) / 2),
    ("1+exp(x)*sqrt(exp(-2*x))", "x=0:500", 1000),
    ("1+(x^400)^0.001", "x=0:1", 1 + 1 / 1.4),
    ("1+1/log(1+exp(x))", "x=1:1e5", 99999 + math.log(1e5) + softplus_excess()),
    ("1+1/(1+1e-150*exp(x)*1e-157)", "x=0:800", 800 + 307 * math.log(10)),
    ("1+(log(exp(-x))>-800)", "x=0:1000", 1800),
    ("1+x^170/gamma(172)", "x=0:64", 64 + 64 ** 171 / (171 * math.factorial(171))),
    ("1+prod(i=1:400,1+x^2)^-0.0025", "x=0:100", 100 + math.atan(100)),
]
IN_ONE_VARIABLE = [
    ("1-x^2/sqrt(1+x^4)", "x=0:inf", math.gamma(0.75) ** 2 / math.sqrt(math.pi)),
    ("(1+x)^-1.01+(1+x^2)^-0.505", "x=0:inf", 100 + power_tail(2, "0.505")),
    ("(1+x)^-1.05+x/(1+x^2)^1.025", "x=0:inf", 40),
    ("min(log(1+exp(x)),900)", "x=0:1000", 495000 + math.pi ** 2 / 12),
    ("1+sqrt((1e-200*x)^2)*1e200", "x=0:1", 1.5),
    ("1+sum(i=1:300,sqrt(exp(-2*x))*exp(x))/300", "x=0:500", 1000),
    ("exp(-x/100)+x^200*exp(-x)/gamma(201)", "x=0:inf", 101),
]


@pytest.mark.parametrize("formula, limits, value", LOSSES + IN_ONE_VARIABLE)
def test_one_variable_is_right_alone_and_in_a_sweep(pool, formula, limits, value):
    assert pool.ask("integrate", formula, limits)["value"] == pytest.approx(value, rel=1e-10)
    swept = pool.ask("integrate", f"a*({formula})", limits, "--sweep=a=1:2:2")
    assert swept["value"] == pytest.approx([value, 2 * value], rel=1e-10)


@pytest.mark.parametrize("formula, limits, value", LOSSES)
def test_cubature_counts_the_loss(pool, formula, limits, value):
    answer = pool.ask("integrate", f"2*y*({formula})", limits, "y=0:1", "--method=cubature", exit=3)
    assert answer["status"] == "roundoff" and abs(answer["value"] - value) <= answer["error"]


def test_sampling_counts_the_loss(pool):
    answer = pool.ask("integrate", "2*y*exp(-x)^0.001", "x=0:inf", "y=0:1", "--method=vegas",
                      exit=3)
    assert answer["status"] == "roundoff" and abs(answer["value"] - 1000) <= answer["error"]


@pytest.mark.parametrize("option", ["--param=n=100", "--sweep=n=100:100:1"])
def test_a_constant_may_overflow_on_the_way(pool, option):
    formula = "gamma(3*n+2)/gamma(n+1)/gamma(2*n+1)*x^n*(1-x)^(2*n)+gamma(302)/gamma(301)"
    answer = pool.ask("integrate", formula, "x=0:1", option)
    assert answer["value"] in (pytest.approx(302, rel=1e-10), pytest.approx([302], rel=1e-10))


def test_rounding_that_overflows_is_not_taken_for_a_huge_integral(pool):
    expected = mp.nsum(lambda k: mp.bernoulli(2 * k) * 4 ** k / mp.factorial(2 * k) / (2 * k - 2),
                       [2, mp.inf])
    answer = pool.ask("integrate", "1/tanh(1/x)-x-1/(3*x)", "x=1:inf", "--rtol=1e-6")
    assert answer["value"] == pytest.approx(float(expected), rel=1e-6)
