"""The cases of tests/corpus/reductions.py, whose head gives the rules."""

import runpy

import pytest

from harness import CORPUS
from reducing import ask, values

REDUCTIONS = runpy.run_path(str(CORPUS / "reductions.py"))


@pytest.mark.parametrize("case", REDUCTIONS["CASES"], ids=lambda case: case.id)
def test_case_is_right_on_one_and_three_workers(pools, tmp_path, case):
    arrays = case.arrays()
    options = ["--where", case.where] if case.where else []
    fails = case.expected == "error"
    for workers in (1, 3):
        answer = ask(pools(workers), tmp_path, [case.expr], *options, exit=2 * fails, **arrays)
        if fails:
            assert "of nothing" in answer["message"]
        else:
            assert REDUCTIONS["matches"](values(answer)[0], case.expected, ulps=0)
    for file in tmp_path.iterdir():
        file.unlink()
