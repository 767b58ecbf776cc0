"""A traced function as text for people to read."""

import inspect
from typing import Any

from .._formula.text import Writer
from .call import Call
from .problem import VARIABLE_NAME, trace_call


def count_variables(function: Any, args: tuple[Any, ...]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in function may not tell
        return 1
    needed = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return max(1, len(needed) - len(args))


def _labels(call: Call, variables: set[str]) -> dict[Any, str]:
    """The names under which the function sees numbers."""
    if not inspect.isfunction(call.function):
        return {}
    captured = inspect.getclosurevars(call.function)
    parameters = list(inspect.signature(call.function).parameters.values())[len(call.axes) :]
    named = {
        **captured.globals,
        **captured.nonlocals,
        **{parameter.name: parameter.default for parameter in parameters},
        **{parameter.name: arg for parameter, arg in zip(parameters, call.args, strict=False)},
    }
    return {
        value: name
        for name, value in named.items()
        if isinstance(value, float | complex)
        and VARIABLE_NAME.fullmatch(name)
        and name not in variables
    }


def describe(call: Call) -> str:
    """What is no part of the formula stands in comments, so the CLI reads the text as it is."""
    problem = trace_call(call)
    writer = Writer(_labels(call, {each.variable.value for each in problem.ranges}))
    if problem.is_vector:
        lines = [writer.write_list(problem.outputs, ";\n")]
    else:
        lines = [writer.write(problem.outputs[0], ";\n")]
    writer.params.update({variable.value: array for variable, array in problem.swept.values()})
    for name, value in writer.params.items():
        is_swept = hasattr(value, "shape")
        lines.append(
            f"# {name} is swept, in the shape {value.shape}"
            if is_swept
            else f"# {name} = {value!r}"
        )
    lines += [f"# {name} is an array of shape {a.shape}" for name, a in writer.arrays.items()]
    return "\n".join(lines)
