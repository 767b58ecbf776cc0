"""The midpoint, trapezoid, Simpson and Gauss-Legendre rules."""

import math
from fractions import Fraction

import numpy as np
import pytest

from harness import COMPILED

RULES = ["midpoint", "trapezoid", "simpson", "gauss"]
PI = ["integrate", "4/(1+x^2)", "x=0:1"]


def by_rule(pool, formula, limits, rule, points, *options, exit=0):
    return pool.ask("integrate", formula, *limits.split(), "--method", rule, "--points", points,
                    *options, exit=exit)


def nodes_and_weights(rule, points):
    """On 0:1, from the textbook."""
    h = Fraction(1, points)
    if rule == "midpoint":
        return [((k + Fraction(1, 2)) * h, h) for k in range(points)]
    if rule == "gauss":
        return [((x + 1) / 2, w / 2) for x, w in zip(*np.polynomial.legendre.leggauss(points))]
    if rule == "trapezoid":
        panels = [[Fraction(1, 2)] * 2] * points
    else:
        panels = [[Fraction(w, 3) for w in (1, 4, 1)]] * (points // 2 - points % 2)
        panels += [[Fraction(w, 8) for w in (3, 9, 9, 3)]] * (points % 2)
    terms, start = [], 0
    for panel in panels:
        terms += [((start + k) * h, weight * h) for k, weight in enumerate(panel)]
        start += len(panel) - 1
    return terms


def test_four_workers_give_pi_in_the_known_shares(pools):
    pool = pools(4)
    answer = pool.ask(*PI, "--method", "midpoint", "--points", "1e7", "--per-worker")
    assert abs(answer["value"] - math.pi) < 1e-14
    assert answer["per_worker"] == pytest.approx([0.9799, 0.8747, 0.7194, 0.5676], abs=0.005)
    assert math.fsum(answer["per_worker"]) == pytest.approx(math.pi, abs=1e-14)
    assert (answer["status"], answer["error"], answer["evaluations"]) == ("fixed", None, 10**7)
    assert (answer["backend"], answer["workers"]) == (pool.backend, 4)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_is_its_textbook_sum(pool, rule):
    for points in (2, 3, 4, 5, 7, 33, 256):
        truth = math.fsum(w * 4 / (1 + x * x) for x, w in nodes_and_weights(rule, points))
        answer = by_rule(pool, "4/(1+x^2)", "x=0:1", rule, points)
        assert answer["value"] == pytest.approx(truth, rel=3e-15), points


@pytest.mark.parametrize("rule", RULES)
def test_several_variables_make_a_tensor_product(pool, rule):
    terms = nodes_and_weights(rule, 7)
    truth = math.fsum(2 * 3 * u * v * w / (1 + x + 2 * (2 * y) ** 2 + 3 * (3 * z - 1) ** 2)
                      for x, u in terms for y, v in terms for z, w in terms)
    answer = by_rule(pool, "1/(1+x+2*y^2+3*z^2)", "x=0:1 y=0:2 z=-1:2", rule, 7)
    assert answer["value"] == pytest.approx(truth, rel=1e-14)
    assert answer["evaluations"] == (8 if rule in ("trapezoid", "simpson") else 7) ** 3


@pytest.mark.parametrize("points", [257, 513, 1000, 100_003])
def test_many_gauss_nodes_are_shared_among_panels(pool, points):
    answer = by_rule(pool, "4/(1+x^2)", "x=0:1", "gauss", points)
    assert answer["value"] == pytest.approx(math.pi, rel=1e-15)
    assert answer["evaluations"] == points


def test_counts_beyond_32_bits(start_daemon):
    points = 2**32 + 12_345
    answer = by_rule(start_daemon(config=COMPILED), "x", "x=0:2", "midpoint", points)
    assert answer["evaluations"] == points
    assert answer["value"] == pytest.approx(2, rel=1e-15)


CANCELLING = [("sin(1000*x)*exp(x)", "x=0:7", "midpoint", 3_000_017),
              ("sin(40*x*y)", "x=-1:2 y=x:3", "simpson", 1001)]


def cancelling_values(pool):
    return [by_rule(pool, *case)["value"] for case in CANCELLING]


def test_same_bits_on_any_number_of_workers(pools):
    first, *others = (cancelling_values(pools(workers)) for workers in (1, 2, 3, 4))
    assert others == [first] * 3
    truth = (math.exp(7) * (math.sin(7000) - 1000 * math.cos(7000)) + 1000) / (1000**2 + 1)
    assert first[0] == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("workers, config", [
    (0, {"cpu_threads": 1}),
    (1, {"cpu_threads": 7, "step_time": "1ms"}),
    (2, {"cpu_threads": 3, "head_computes": True}),
])
def test_same_bits_for_any_threads_and_steps(pool, start_daemon, workers, config):
    assert cancelling_values(start_daemon(workers, config=config)) == cancelling_values(pool)


@pytest.mark.parametrize("limits, truth", [
    ("x=0:inf", 0.5), ("x=-inf:0", 0.5), ("x=-inf:inf", 1), ("x=inf:-inf", -1), ("x=inf:0", -0.5),
    ("x=0:-inf", -0.5), ("x=1:inf", math.erfc(1) / 2), ("x=-inf:-1", math.erfc(1) / 2),
    ("x=1:0", -math.erf(1) / 2), ("x=2:2", 0), ("x=inf:inf", 0),
])
def test_infinite_reversed_and_equal_limits(pool, limits, truth):
    for rule in ("trapezoid", "gauss"):
        value = by_rule(pool, "exp(-x^2)/sqrt(pi)", limits, rule, 200_000)["value"]
        assert value == pytest.approx(truth, rel=1e-9)


def test_limits_may_depend_on_earlier_variables(pool):
    assert by_rule(pool, "x*y", "x=0:2 y=x:1", "gauss", 3)["value"] == pytest.approx(-1, rel=1e-14)
    wedge = by_rule(pool, "exp(-x^2-y^2)", "x=0:inf y=x:inf", "gauss", 200)
    assert wedge["value"] == pytest.approx(math.pi / 8, rel=1e-12)


def test_the_last_node_is_the_upper_limit_exactly(pool):
    value = by_rule(pool, "sqrt(b-x)", "x=0.1:b", "trapezoid", 49, "--param", "b=0.7")["value"]
    assert value == pytest.approx(0.6**1.5 / 1.5, rel=2e-3)


@pytest.mark.parametrize("height, upper",
                         [(1e308, 1), (1e300, 1e-300), (1e-300, 1e308), (1e-300, 1)])
def test_extreme_scales(pool, height, upper):
    answer = by_rule(pool, "h", f"x=0:{upper}", "midpoint", 10**6, "--param", f"h={height}")
    assert answer["value"] == pytest.approx(height * upper, rel=1e-14, abs=0)


def test_a_value_that_is_not_finite_is_flagged_with_its_place(pool):
    answer = by_rule(pool, "1/(x-a)", "x=0:1", "trapezoid", 2**20, "--param", "a=0.75", exit=3)
    assert (answer["status"], answer["value"]) == ("non_finite", "inf")
    assert "infinite at x = 0.75" in answer["message"]
    answer = by_rule(pool, "h", "x=0:1e10", "midpoint", 10**6, "--param", "h=1e308", exit=3)
    assert answer["status"] == "non_finite" and "too large" in answer["message"]


def test_parameters_literals_and_limits_compile_nothing(start_daemon):
    daemon = start_daemon(0, config=COMPILED | {"cache_size": 0})

    def ask(a, b, upper, points):
        answer = by_rule(daemon, f"a*x^2+{b}", f"x=0:{upper}", "gauss", points, "--param", f"a={a}")
        assert answer["value"] == pytest.approx(a * upper**3 / 3 + b * upper, rel=1e-14)
        return daemon.ask("status")["compiles"]
    before = daemon.ask("status")["compiles"]
    assert before < ask(1, 0.3, 1, 2) == ask(-2.5, 5.7, 7, 10**5) == ask(3, 0.01, 0.5, 9)


def test_more_parameters_than_fit_among_a_kernels_arguments(pool):
    parameters = [word for i in range(1, 401) for word in ("--param", f"c{i}={i}")]
    answer = by_rule(pool, "sum(i=1:400, c[i]*abs(x+i))", "x=0:1", "midpoint", 4, *parameters)
    assert answer["value"] == sum(i * (i + 0.5) for i in range(1, 401))


@pytest.mark.parametrize("arguments, words", [
    ("x=0:1 --method simpson --points 1", "at least 2 intervals"),
    ("x=0:1 y=0:1 --method midpoint --points 1e9", "the limit is"),
    ("x=0:1 --method midpoint --points 100 --max-evals 10", "max-evals"),
    ("x=0:1 --points 100", "chooses its own points"),
    ("x=0:1 --per-worker", "fixed rule"),
    ("x=0:1 x=0:2 --method gauss", "given twice"),
    ("x=0:y y=0:1 --method gauss", "upper limit of x may use only the variables of earlier"),
    ("x=0:z y=0:1 --method gauss", "upper limit of x: unknown name 'z'"),
    ("x=sqrt(-1):1 --method gauss", "lower limit of x: it is not a number"),
    ("x3..x1=0:1 --method gauss", "not a run of variables"),
    ("x1..y4=0:1 --method gauss", "not a run of variables"),
    ("x1..x99999999=0:1 --method gauss", "the limit is"),
    ("x=0:1 y=0:1 --method adaptive", "for one variable"),
])
def test_a_wrong_request_says_what_is_wrong(pool, arguments, words):
    assert words in pool.ask("integrate", "1", *arguments.split(), exit=2)["message"]
