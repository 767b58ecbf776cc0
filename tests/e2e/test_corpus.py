"""The corpus of integrals under `auto`, with no hints, bounded by evaluations and not by time."""

import math

import pytest

from corpus import ask_cases, judge_cases, read_cases

CASES = read_cases("integrals.tsv")
ONE_VARIABLE = [case for case in CASES if len(case["limits"].split()) == 1]
SEVERAL_VARIABLES = [case for case in CASES if case not in ONE_VARIABLE]
HARD = read_cases("one_variable.tsv")
# The mean of a slow beat is sampled on the host, where a long loop uses up the budget.
QUICK_IN_A_LOOP = [case for case in HARD if case["class"] != "slow-beat"]
HARD_IN_SEVERAL = read_cases("several_variables.tsv")


def classes(cases):
    return sorted({case["class"] for case in cases})


def of_class(cases, name):
    return [case for case in cases if case["class"] == name]


def silently_wrong(misses):
    return {name: miss for name, miss in misses.items() if miss[0] == "wrong"}


@pytest.mark.parametrize("name", classes(ONE_VARIABLE))
def test_one_variable_is_right(pool, name):
    assert judge_cases(pool, of_class(ONE_VARIABLE, name), 1e6) == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", classes(HARD))
def test_harder_cases_in_one_variable_are_right(pool, name):
    assert judge_cases(pool, of_class(HARD, name), 1e7) == {}


def in_a_loop(case):
    """Too long to unroll, and with the same value."""
    return case | {"expr": f"sum(k_=1:300, k_*({case['expr']}))/45150",
                   "rtol": max(float(case["rtol"]), 1e-10)}


@pytest.mark.parametrize("cases", [
    pytest.param(QUICK_IN_A_LOOP[::6], id="some"),
    pytest.param(ONE_VARIABLE + QUICK_IN_A_LOOP, id="all", marks=pytest.mark.slow)])
def test_a_loop_changes_few_outcomes_and_makes_none_wrong(pool, cases):
    misses = judge_cases(pool, list(map(in_a_loop, cases)), 1e6)
    assert {verdict for verdict, _ in misses.values()} <= {"flagged"}, misses
    assert len(misses) <= 0.05 * len(cases), misses


def test_a_long_loop_keeps_its_digits_beside_a_singular_point(pool):
    answer = pool.ask("integrate", "sum(i=1:257, i*(1-x^2)^-0.9)", "x=0:1")
    one = math.sqrt(math.pi) * math.gamma(0.1) / math.gamma(0.6) / 2
    assert answer["value"] == pytest.approx(257 * 258 / 2 * one, rel=1e-10)


@pytest.mark.parametrize("name", classes(SEVERAL_VARIABLES))
def test_several_variables_are_never_wrong_on_a_small_budget(pool, name):
    assert silently_wrong(judge_cases(pool, of_class(SEVERAL_VARIABLES, name), 2e6)) == {}


@pytest.mark.slow
def test_several_variables_are_mostly_right_on_a_large_budget(pool):
    misses = judge_cases(pool, SEVERAL_VARIABLES, 1e9)
    assert silently_wrong(misses) == {}
    assert len(CASES) - len(misses) >= 120, misses


@pytest.mark.slow
@pytest.mark.parametrize("name", classes(HARD_IN_SEVERAL))
def test_harder_cases_in_several_variables_are_mostly_right(pool, name):
    cases = of_class(HARD_IN_SEVERAL, name)
    misses = judge_cases(pool, cases, 1e9)
    assert silently_wrong(misses) == {}
    assert len(misses) <= 0.15 * len(cases), misses


def test_one_variable_gives_the_same_bits_on_any_number_of_workers(pools):
    cases = ONE_VARIABLE[::5]
    seen = [[(answer["value"], answer["error"], answer["evaluations"])
             for answer in ask_cases(pools(workers), cases, 1e6)] for workers in (1, 2, 3, 4)]
    assert seen[1:] == seen[:1] * 3
