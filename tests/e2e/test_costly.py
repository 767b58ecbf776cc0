"""One variable where a sample is costly: long loops, data, large tables, and shared outputs."""

import math

import numpy as np
import pytest

from arrays import put
from standin import StandIn
from sweeps import FULL_METHOD

DATA = np.random.default_rng(7).normal(1, 1, 1000)
SORTED = np.sort(DATA)


def assert_right(answer, truth):
    assert answer["status"] == "converged"
    value, error = np.array(answer["value"]), np.array(answer["error"])
    assert np.all(np.abs(value - truth) <= error + 4e-16 * np.abs(truth)), (answer, truth)


def total_distance(data, lower, upper):
    return math.fsum((data - lower)**2 + (upper - data)**2) / 2


def nearest_distance(lower, upper):
    ends = (SORTED[0] - lower)**2 + (upper - SORTED[-1])**2
    return math.fsum(np.diff(SORTED)**2) / 4 + ends / 2


def greatest_sine(count):
    """Of sin(i*x/100) on 0:1. The turns i and i - 1 meet where their phases add up to pi."""
    cuts = [0] + [x for i in range(count, 1, -1) if (x := 100 * math.pi / (2 * i - 1)) < 1] + [1]
    rates = [(count - k) / 100 for k in range(len(cuts) - 1)]
    return math.fsum(2 * math.sin(w * (a + b) / 2) * math.sin(w * (b - a) / 2) / w
                     for w, a, b in zip(rates, cuts, cuts[1:]))


def normal_moments(data, count):
    """Of mean(exp(-(d-x)^2)) on the whole line."""
    moments = [np.ones_like(data), data]
    for k in range(2, count):
        moments.append(data * moments[-1] + (k - 1) / 2 * moments[-2])
    return np.array([math.sqrt(math.pi) * math.fsum(each) / len(data) for each in moments])


def test_the_kinks_of_an_envelope_are_cut_at_with_the_same_bits_on_any_workers(pools):
    one, three = (pools(workers).ask("integrate", "max(i=1:500, sin(i*x/100))", "x=0:1")
                  for workers in (1, 3))
    assert_right(one, greatest_sine(500))
    assert all(one[key] == three[key] for key in ("value", "error", "evaluations"))


def test_the_kinks_of_data_are_cut_at(pool):
    put(pool, "costly", DATA)
    assert_right(pool.ask("integrate", "min(abs(costly-x))", "x=-5:7"), nearest_distance(-5, 7))


def test_moments_share_their_samples_in_each_item_of_a_sweep(pool):
    put(pool, "costly", DATA)
    density = "mean(exp(-(costly+c-x)^2))"
    alone = pool.ask("integrate", density, "x=-inf:inf", "--sweep", "c=0,2", *FULL_METHOD)
    together = pool.ask("integrate", f"vector(k=0:7, x^k*{density})", "x=-inf:inf",
                        "--sweep", "c=0,2")
    assert_right(together, np.concatenate([normal_moments(DATA + c, 8) for c in (0, 2)]))
    assert together["evaluations"] < 2 * alone["evaluations"]


def test_a_smooth_table_is_not_cut_at_every_knot_and_a_blip_in_it_is_found(pool):
    xs = np.linspace(0, 1, 20001)
    ys = np.exp(xs)
    put(pool, "costly_x", xs)
    for blip in 0, 0.1:
        ys[12345] += blip
        put(pool, "costly_y", ys)
        answer = pool.ask("integrate", "interp(x,costly_x,costly_y)", "x=0:1", "--rtol", 1e-7)
        assert_right(answer, math.fsum(np.diff(xs) * (ys[1:] + ys[:-1]) / 2))
        assert answer["evaluations"] < len(xs)


def test_a_peak_some_hundred_doubles_wide_keeps_its_mass(pool):
    for width in 1e-11, 1e-12, 1e-13:
        answer = pool.ask("integrate", "w/((x-2)^2+w^2)", "x=0:5", "--param", f"w={width}")
        assert_right(answer, math.atan(2 / width) + math.atan(3 / width))


def test_a_factor_of_zero_outlasts_overflow(pool):
    assert pool.ask("integrate", "x^2*exp(-x)*sin(w*x)", "x=0:inf", "--param", "w=0")["value"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("formula, limits, truth", [
    ("sum(abs(costly-x))", "x=-5:7", total_distance(DATA, -5, 7)),
    ("sum(costly<x)", "x=-5:7", math.fsum(7 - DATA)),
    ("mean(exp(-((costly-x)*1e4)^2))", "x=-inf:inf", math.sqrt(math.pi) / 1e4),
    ("mean(max(0,1-abs(costly-x)*1e5))", "x=-5:7", 1e-5),
    ("mean(1/(1+((costly-x)*1e4)^2))", "x=-inf:inf", math.pi / 1e4),
    ("sum(abs(costly-log(x)))/x", "x=exp(-5):exp(7)", total_distance(DATA, -5, 7))])
def test_nothing_hides_in_a_loop_over_data(pool, formula, limits, truth):
    put(pool, "costly", DATA)
    assert_right(pool.ask("integrate", formula, limits), truth)


@pytest.mark.slow
def test_a_costly_component_does_not_lose_its_tail_to_overflow(pool):
    """Doubles make x/sqrt(1+x^2) zero from 1e154 on."""
    formula = "L = sum(i=1:1000, i+0*x)/500500; [L/x^2, L*x/sqrt(1+x^2)/x^1.01]"
    assert_right(pool.ask("integrate", formula, "x=1e9:inf"), [1e-9, 100 * 1e9**-0.01])


@pytest.mark.slow
def test_a_peak_between_two_doubles_in_a_costly_formula_is_flagged(pool):
    formula = "1e-4*sum(i=1:50000, cos(x/i)) + 1e20*exp(-((x*x-0.5)*1e20)^2)"
    assert pool.ask("integrate", formula, "x=0:1", "--max-evals", 5000, exit=3)["message"]


@pytest.mark.slow
def test_much_data_with_kinks_poles_and_slow_tails(pool):
    data = np.random.default_rng(8).uniform(0.5, 3, 100_000)
    put(pool, "plenty", data)
    assert_right(pool.ask("integrate", "sum(abs(plenty-x))", "x=0:4", "--rtol", 1e-7),
                 total_distance(data, 0, 4))
    assert_right(pool.ask("integrate", "mean(exp(-plenty*x))/sqrt(x)", "x=0:inf"),
                 math.fsum(np.sqrt(math.pi / data)) / len(data))
    assert_right(pool.ask("integrate", "mean(plenty/(plenty+x))/x^0.1", "x=0:inf"),
                 math.fsum(data**0.9) / len(data) * math.pi / math.sin(0.1 * math.pi))


@pytest.mark.slow
def test_teams_share_out_data_and_turns_on_cuda(tmp_path):
    with StandIn(tmp_path).running() as daemon:
        put(daemon, "d", DATA)
        assert_right(daemon.ask("integrate", "L = mean(exp(-(d-x)^2)); [L, x*L]", "x=-8:10"),
                     normal_moments(DATA, 2))
        assert_right(daemon.ask("integrate", "max(i=1:300, sin(i*x/100))", "x=0:1"),
                     greatest_sine(300))
        assert_right(daemon.ask("integrate", "sum(i=3:999, d[i]^2*exp(x/i))", "x=0:1"),
                     math.fsum(DATA[i]**2 * i * math.expm1(1 / i) for i in range(3, 1000)))
