"""The cases of tests/corpus/formulas.py, whose head gives the rules."""

import runpy

import numpy as np
import pytest

from harness import CORPUS

CASES = runpy.run_path(str(CORPUS / "formulas.py"))["CASES"]


def array_options(case, folder):
    options = []
    for number, (name, array) in enumerate(case.get("arrays", dict)().items()):
        np.save(folder / f"{number}.npy", array)
        options += ["--file", f"{name}={folder}/{number}.npy"]
    return options


def flat(numbers):
    return np.array(numbers, dtype=float, ndmin=1)


def as_complex(side):
    return flat(side["value"]) + 1j * flat(side.get("imag", 0))


def expect_close(found, wanted, case):
    assert found.shape == wanted.shape
    tolerance = np.maximum(case.get("atol", 0), case.get("rtol", 0) * abs(wanted))
    assert np.all(abs(found - wanted) <= tolerance), (found, wanted)


def numbers_of(answer):
    if "results" in answer:
        return {"value": [number for result in answer["results"]
                          for number in flat(result["value"])]}
    return {name: answer[name] for name in ("value", "imag", "error", "grad", "shape")
            if name in answer}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_is_right_with_the_same_bits_on_one_and_three_workers(pools, tmp_path, case):
    command, formula, *rest = case["args"]
    rest += array_options(case, tmp_path)
    if case.get("expect") == "refusal":
        pools(1).ask(command, formula, *rest, exit=2)
        pools(1).ask(command, case["mended"], *rest)
        return
    if case.get("expect") == "flag":
        answer = pools(1).ask(command, formula, *rest, exit=3)
        assert answer["status"] not in ("converged", "timeout")
        return

    found = numbers_of(pools(1).ask(command, formula, *rest))
    assert found.get("shape") == case.get("shape", found.get("shape"))
    expect_close(as_complex(found), as_complex(case), case)
    for name, numbers in case.get("grad", {}).items():
        expect_close(flat(found["grad"][name]), flat(numbers), case)
    assert numbers_of(pools(3).ask(command, formula, *rest)) == found
