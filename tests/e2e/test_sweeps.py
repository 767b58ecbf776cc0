"""Sweeps, against closed forms."""

import math

import numpy as np
import pytest

from sweeps import sweep

erf = np.vectorize(math.erf)
gamma = np.vectorize(math.gamma)


def elliptic_k(m):
    a, b = np.ones_like(m), np.sqrt(1 - m)
    for _ in range(10):
        a, b = (a + b) / 2, np.sqrt(a * b)
    return np.pi / (2 * a)


def assert_close(got, truth, rtol=1e-10):
    assert got.converged.all()
    assert np.all(abs(got.values - truth) <= rtol * abs(truth))
    assert np.all(got.errors <= rtol * abs(got.values))


# The last number bounds the mean evaluations of an item.
KINDS = {
    "smooth": ("x^3/expm1(a*x)", "x=0:100", "0.5:2", lambda a: np.pi**4 / (15 * a**4), 400),
    "infinite": ("exp(-a*x)*cos(x)", "x=0:inf", "0.5:9", lambda a: a / (a * a + 1), 1000),
    "overflowing-tail": ("x^2*exp(a*x)/(1+exp(a*x))^2", "x=-inf:inf", "0.1:9",
                         lambda a: np.pi**2 / (3 * a**3), 2000),
    "moving-peak": ("exp(-((x-a)/0.01)^2)", "x=-inf:inf", "-500:500",
                    lambda a: 0.01 * np.sqrt(np.pi) + 0 * a, 3000),
    "moving-kink": ("max(x-a,0)*exp(-x)", "x=0:60", "0.01:5", lambda a: np.exp(-a), 400),
    "moving-jumps": ("floor(a*x)", "x=0:1", "1.5:30",
                     lambda a: np.floor(a) * (1 - (np.floor(a) + 1) / (2 * a)), 1000),
    "narrow-box": ("abs(x-a)<1e-7", "x=0:1000", "1:999", lambda a: 2e-7 + 0 * a, 2000),
    "singular-at-zero": ("x^(a-1)*exp(-x)", "x=0:inf", "0.1:20", gamma, 2000),
    "singular-at-one": ("1/sqrt((1-x^2)*(1-a*x^2))", "x=0:1", "0:0.999", elliptic_k, 600),
    "slow-tail": ("x^-a", "x=1:inf", "1.001:3", lambda a: 1 / (a - 1), 2000),
    "oscillating-tail": ("sin(a*x)/x", "x=0:inf", "1:50", lambda a: np.pi / 2 + 0 * a, 50000),
    "slow-tail-beside-a-zero": ("a/x^1.01+abs(erfc(x))", "x=1:inf", "1:2",
                                lambda a: 100 * a + np.exp(-1) / np.sqrt(np.pi) - math.erfc(1),
                                4000),
    "tail-that-cancels-to-zero": ("x*(1-1/(1+x^(-a)))", "x=0:inf", "4.5:5.2",
                                  lambda a: np.pi / (a * np.sin(2 * np.pi / a)), 10000),
    "undefined-in-the-other-branch": ("where(x<a,cos(sqrt(a-x)),exp(a-x))", "x=0:inf", "1:2",
                                      lambda a: 2 * (a**0.5 * np.sin(a**0.5) + np.cos(a**0.5)) - 1,
                                      1000),
    "overflow-beyond-long-doubles": ("cosh(a*x)/cosh(x)", "x=0:inf", "0.99:0.9999",
                                     lambda a: np.pi / 2 / np.sin(np.pi * (1 - a) / 2), 6000),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_item_is_right_and_cheap(pool, tmp_path, kind):
    formula, limits, run, exact, evaluations = KINDS[kind]
    got = sweep(pool, tmp_path, formula, limits, a=f"{run}:203")
    assert_close(got, exact(got.a))
    assert got.answer["evaluations"] <= 203 * evaluations


@pytest.mark.parametrize("formula, area", [("exp(-((x/a-1)/0.003)^2)", 0.003 * np.sqrt(np.pi)),
                                           ("max(0,1-((x-a)/(0.001*a))^2)", 0.004 / 3)])
def test_a_needle_is_found_at_any_scale(pool, tmp_path, formula, area):
    got = sweep(pool, tmp_path, formula, "x=0:inf", a=np.logspace(1, 100, 500))
    assert_close(got, area * got.a)


def test_a_slow_tail_that_overflows_is_not_cut_short_at_a_loose_tolerance(pool, tmp_path):
    got = sweep(pool, tmp_path, "x/(1+x)^(2+a)", "x=0:inf", "--rtol", 1e-4, a="0.015:0.04:20")
    assert_close(got, 1 / (got.a * (1 + got.a)), rtol=1e-4)


@pytest.mark.parametrize("term", ["max(erfc(x),0)", "(1-tanh(x))"])
def test_a_divergent_tail_shows_beside_a_term_that_rounds_to_zero(pool, term):
    answer = pool.ask("integrate", f"a/x+{term}", "x=1:inf", "--sweep", "a=1:2:2", exit=3)
    assert answer["statuses"] == ["divergent"] * 2


def test_limits_may_be_swept_through_equal_and_reversed(pool, tmp_path):
    got = sweep(pool, tmp_path, "exp(-x^2)", "x=0:b", b="-3:3:61")
    assert (got.b[0], got.b[30], got.b[-1]) == (-3, 0, 3)
    assert_close(got, np.sqrt(np.pi) / 2 * erf(got.b))


def test_runs_and_streamed_values_pair_up_over_several_batches(pool, tmp_path):
    items = 300_001
    a, c = np.random.default_rng(1).uniform(1, 2, (2, items))
    got = sweep(pool, tmp_path, "a*x+b*c", "x=0:1", a=a, b=f"0:7:{items}", c=c)
    assert_close(got, a / 2 + np.linspace(0, 7, items) * c, rtol=1e-14)


def test_items_have_the_same_bits_on_any_number_of_workers(pools, tmp_path):
    runs = [sweep(pools(workers), tmp_path, "x^-a", "x=1:inf", a="1.001:3:1001")
            for workers in (1, 2, 3, 4)]
    assert len({(run.values.tobytes(), run.errors.tobytes()) for run in runs}) == 1


def test_each_item_has_its_own_status(pool):
    answer = pool.ask("integrate", "x^-a", "x=1:inf", "--sweep", "a=3:0:4", exit=3)
    assert answer["statuses"] == ["converged", "converged", "divergent", "divergent"]
    assert answer["value"][:2] == pytest.approx([0.5, 1], rel=1e-10)
    assert (answer["status"], answer["missed"]) == ("divergent", 2)
    assert "item 2: the integral diverges at x = inf" in answer["message"]


def test_a_limit_that_is_no_number_spoils_its_item_alone(pool):
    answer = pool.ask("integrate", "x", "x=0:sqrt(b)", "--sweep", "b=-4:4:3", exit=3)
    assert answer["statuses"] == ["non_finite", "converged", "converged"]
    assert answer["value"][1:] == pytest.approx([0, 2])


def test_a_few_items_in_several_variables_go_one_by_one(pool, tmp_path):
    got = sweep(pool, tmp_path, "exp(a*x)*y", "x=0:1 y=0:b", a="1:2:5", b="1:3:5")
    assert_close(got, np.expm1(got.a) / got.a * got.b**2 / 2, rtol=1e-6)


def test_a_fixed_rule_can_be_swept(pool):
    answer = pool.ask("integrate", "a*x^2", "x=0:1", "--sweep", "a=1:3:3",
                      "--method", "midpoint", "--points", 2)
    assert answer["value"] == [0.3125, 0.625, 0.9375]
    assert answer["status"] == "fixed"


def test_a_time_out_marks_the_items_that_are_left(pool, tmp_path):
    formula, limits = KINDS["oscillating-tail"][:2]
    sweep(pool, tmp_path, formula, limits, a="1:50:2")  # compiles
    got = sweep(pool, tmp_path, formula, limits, "--timeout", 1, a="1:50:1000000", exit=3)
    assert got.answer["status"] == "timeout"
    assert np.isnan(got.values[-1]) and not got.converged[-1]
    assert got.answer["missed"] == np.sum(~got.converged)
    assert np.all(abs(got.values[got.converged] - np.pi / 2) < 2e-10)
