"""Tables of integrals with known values, and the verdict on an answer to one."""

import csv
from concurrent.futures import ThreadPoolExecutor

from harness import CORPUS, parse_answer


def read_cases(name):
    with (CORPUS / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def ask_case(pool, case, max_evals):
    done = pool.run("integrate", case["expr"], *case["limits"].split(), "--json",
                    "--rtol", case["rtol"], "--atol", case["atol"], "--max-evals", max_evals,
                    timeout=900)
    answer = parse_answer(done, exit=(0, 3))
    assert (answer["status"] == "converged") == (done.returncode == 0), answer
    return answer


def verdict(case, answer):
    """right; flagged, if it says that it missed; near, if within ten times its error; or wrong."""
    diverges = case["value"] == "diverges"
    if answer["status"] != "converged":
        explained = answer["status"] in ("divergent", "non_finite", "roundoff")
        return "right" if diverges and explained else "flagged"
    if diverges:
        return "wrong"
    truth, claimed = float(case["value"]), float(answer["error"])
    tolerance = max(float(case["atol"]), float(case["rtol"]) * abs(truth))
    miss = abs(float(answer["value"]) - truth)
    if not 0 <= claimed <= 1.01 * tolerance:
        return "wrong"
    return "right" if miss <= tolerance else "near" if miss <= 10 * claimed else "wrong"


def ask_cases(pool, cases, max_evals):
    """A few at a time, so that their kernels compile side by side."""
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(lambda case: ask_case(pool, case, max_evals), cases))


def judge_cases(pool, cases, max_evals):
    """The verdict and answer for each case that is not right, by its id."""
    assert cases
    answers = ask_cases(pool, cases, max_evals)
    judged = {case["id"]: (verdict(case, answer), answer) for case, answer in zip(cases, answers)}
    return {name: result for name, result in judged.items() if result[0] != "right"}
