"""The command for a case of composed_language.py, and the verdict on its answer."""

import shlex

import numpy as np

from composed import GROUP_SIZE

# A point of these kinds costs many of a plain formula's, so they get this much less of the budget.
DISCOUNTS = {"data": 10, "long-vector": 3, "inner-1": 10, "inner-2": 300}
# An output that is zero to rounding may have an error of 1e-12 of the integral of its absolute
# value. For a derivative, that can be its `size` over the narrowest feature's width, 1e-8.
MOST_ERROR_OF_A_ZERO = 1e-4
VERDICTS = ("right", "near", "wrong")


def write_arrays(case, folder):
    for name, values in case.arrays.items():
        np.save(folder / f"{name}.npy", values)


def arguments(case, max_evals, folder):
    max_evals //= max(DISCOUNTS.get(kind, 1) for kind in case.kinds)
    return ["integrate", case.formula, *case.limits, *case.options, *case.sweeps,
            *(f"--file={name}={folder / name}.npy" for name in case.arrays),
            *(f"--param={name}={value!r}" for name, value in case.parameters.items()
              if name not in case.swept),
            *(f"--grad={name}" for name in case.grad),
            f"--method={case.method}", f"--rtol={case.rtol}", f"--atol={case.atol}",
            f"--max-evals={max_evals}"]


def command_line(case, max_evals, folder):
    """An item of a sweep is replayed as a sweep of one, which takes the same path."""
    sweeps = [f"--sweep={name}={case.parameters[name]!r}" for name in case.swept]
    return shlex.join(["gpuq", *arguments(case._replace(sweeps=sweeps), max_evals, folder)])


def item_of(answer, case):
    """The case's part of an answer, with `value` and `error` as lists in its outputs' order."""
    if "value" not in answer:
        return answer
    item, items = (case.number % GROUP_SIZE, GROUP_SIZE) if case.sweeps else (0, 1)

    def outputs(field, of_derivatives):
        lists = [answer[field], *(answer[of_derivatives][name] for name in case.grad)]
        return [float(x) for flat in lists for x in np.reshape(flat, (items, -1))[item]]

    values = outputs("value", "grad")
    if "imag" in answer:
        values = list(map(complex, values, outputs("imag", "grad_imag")))
    status = answer["statuses"][item] if case.sweeps else answer["status"]
    return answer | {"value": values, "error": outputs("error", "grad_error"), "status": status}


def judge_output(case, output, value, error):
    """Its verdict, and its miss as a share of its tolerance."""
    tolerance = case.rtol if output.is_logarithm else max(case.atol, case.rtol * abs(output.value))
    if abs(value) <= error <= MOST_ERROR_OF_A_ZERO * output.size and not output.is_logarithm:
        tolerance = max(tolerance, error)
    miss = abs(value - output.value)
    share = miss / tolerance if tolerance else miss
    if not 0 <= error <= 1.01 * tolerance:
        return "wrong", share
    return "right" if miss <= tolerance else "near" if miss <= 10 * error else "wrong", share


def judge_outputs(case, answer):
    """The worst verdict and its output's index."""
    judged = [judge_output(case, *found)
              for found in zip(case.outputs, answer["value"], answer["error"], strict=True)]
    worst = max(range(len(judged)), key=lambda k: (VERDICTS.index(judged[k][0]), judged[k][1]))
    return judged[worst][0], worst


def verdict(case, answer):
    """As run_composed.verdict, for the worst of the outputs. All these integrals exist."""
    if "value" not in answer:
        return "flagged" if answer["status"] == "timeout" else "wrong"
    if answer["status"] != "converged":
        return "wrong" if answer["status"] == "divergent" else "flagged"
    return judge_outputs(case, answer)[0]


def worst_output(case, answer):
    """Texts for its true value, and for what gpuq found."""
    if "value" not in answer:
        return f"{case.outputs[0].name} {case.outputs[0].value}", "nothing"
    k = judge_outputs(case, answer)[1]
    output = case.outputs[k]
    return (f"{output.name} {output.value if output.value.imag else output.value.real}",
            f"{answer['value'][k]} +- {answer['error'][k]}")
