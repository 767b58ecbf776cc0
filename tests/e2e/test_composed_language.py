"""Hard features are never silently wrong when they come through the rest of the language."""

import os

import pytest

import composed_language
from composed import GROUP_SIZE
from composed_language import Case, Output
from composed_requests import item_of, verdict
from run_composed import Budget
from test_composed import check_run

# Groups of seed 1 that are quick to compile, and between them have the kinds below.
SAMPLE = [20, 22, 26, 28, 36, 46, 100]
SAMPLED_KINDS = {"long-vector", "pv", "list", "complex-tail", "grid", "grad", "table", "log-modes",
                 "inner", "components", "special"}
# Floors on the share that is right, so that flagging everything does not pass.
SAMPLE_LEAST_RIGHT = 0.85
LONG_RUN_LEAST_RIGHT = 0.6


def test_a_sample_has_nothing_wrong(pools):
    numbers = [index * GROUP_SIZE + k for index in SAMPLE for k in range(GROUP_SIZE)]
    outcomes = check_run(pools(1), numbers, Budget(2_000_000), 3, SAMPLE_LEAST_RIGHT, "language")
    assert {kind for outcome in outcomes for kind in outcome.case.kinds} >= SAMPLED_KINDS


@pytest.mark.slow
def test_a_long_run_has_nothing_wrong(pools):
    check_run(pools(1), range(6000), Budget(2_000_000), max(3, os.cpu_count()),
              LONG_RUN_LEAST_RIGHT, "language")


def test_a_group_is_repeatable():
    assert composed_language.group(1, 22) == composed_language.group(1, 22)
    assert composed_language.group(1, 22) != composed_language.group(2, 22)


@pytest.mark.parametrize("changes, expected", [
    ({}, "right"),
    ({"value": [1.0, 1.01e-12]}, "wrong"),
    ({"imag": [0.0, -1e-12]}, "wrong"),
    ({"error": [1e-7, 1e-15]}, "wrong"),
    ({"grad": {"a": [2.001, 0.0]}}, "wrong"),
    ({"grad": {"a": [2.0, 1e-9]}}, "wrong"),
    ({"grad_error": {"a": [1e-7, 1.0]}}, "wrong"),
    ({"value": [1.000002, 1e-12], "error": [9e-7, 0.0]}, "near"),
    ({"status": "max_evals"}, "flagged"),
    ({"status": "divergent"}, "wrong")])
def test_every_output_is_judged_by_its_own_tolerance(changes, expected):
    outputs = [Output("", value, 1, False) for value in (1, 1e-12 + 1e-12j, 2, 0)]
    case = Case(*[None] * len(Case._fields))._replace(
        grad=["a"], rtol=1e-6, atol=0, outputs=outputs)
    answer = {"status": "converged", "value": [1.0, 1e-12], "imag": [0.0, 1e-12],
              "error": [1e-7, 1e-19], "grad": {"a": [2.0, 1e-17]}, "grad_imag": {"a": [0.0, 0.0]},
              "grad_error": {"a": [1e-7, 1e-16]}}
    assert verdict(case, item_of(answer | changes, case)) == expected
