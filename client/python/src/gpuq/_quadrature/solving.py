"""Has the daemon solve a problem while it is checked; or makes it an inner integral."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._client.integrals import IntegralRequest
from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from .._formula.operations import InexpressibleError
from .._formula.text import Writer
from .._tracing import arrays, values
from .._tracing.state import Trace, current, refuse, tracing
from .._tracing.values import Scalar
from ..connecting import default_pool
from ..errors import FormulaError, LimitError, TraceError
from . import weights
from .call import Axis, Call
from .check import INNER_TOLERANCE, Check, checking
from .problem import PlainArgumentsNeededError, Problem, sweepable, trace_in

DEFAULT_TOLERANCE = 1.49e-8  # SciPy's, both absolute and relative
_MOST_COMPONENTS = 1024  # of one request
# A larger sweep needs its client to feed it, and could hold up the requests that a check makes.
_MOST_UNATTENDED_ITEMS = 1000

Norm = Callable[[Any], Any]
Aim = tuple[float, float]  # rtol and atol


@dataclass(slots=True)
class Answer:
    value: Any
    error: Any
    evaluations: int = 0
    status: str = "converged"
    message: str = ""  # why the tolerance was missed


def _weighted(problem: Problem) -> Problem:
    for each in problem.ranges:
        if each.options.get("weight") is None:
            continue
        with tracing(problem.trace):
            factor = weights.factor(each)
            if np.size(factor) != 1 and problem.is_vector:
                raise ValueError("an integrand with several values cannot be swept")
            node = arrays.uniform_node(factor)
            assert node is not None
            outputs = [values.build(op.MULTIPLY, output, node) for output in problem.outputs]
        shape = np.broadcast_shapes(problem.shape, np.shape(factor))
        problem = dataclasses.replace(problem, outputs=outputs, shape=shape)
    return problem


def _bound(writer: Writer, node: Node) -> Any:
    """A limit or a point, as a request takes it."""
    if node.operation in op.CONSTANTS:
        return float(node.value)
    return writer.write_enclosed(node)


def _send(problem: Problem, outputs: list[Node], aim: Aim, check: Check) -> Answer:
    writer = Writer()
    formula = writer.write_list(outputs) if problem.is_vector else writer.write(outputs[0])
    ranges, breaks, poles = {}, {}, {}
    for each in problem.ranges:
        name = each.variable.value
        ranges[name] = _bound(writer, each.lower), _bound(writer, each.upper)
        if each.options.get("points") is not None and (points := weights.breaks(each)):
            breaks[name] = points
        if each.options.get("weight") is not None and (pole := weights.pole(each)):
            poles[name] = [_bound(writer, pole)]
    for variable, array in problem.swept.values():
        writer.params[variable.value] = array
    request = IntegralRequest(formula, ranges, writer.params, None)
    request.set_tolerances(*aim)
    if breaks:
        request.set_breaks(breaks)
    if poles:
        request.set_poles(poles)
    request.meanwhile = check.run
    result = default_pool()._run_integral(request, writer.arrays)
    return Answer(result.value, result.error, result.evaluations, result.status, result.message)


def _shaped(numbers: Any, shape: tuple[int, ...]) -> Any:
    """A sweep's result lacks the axes along which nothing changes."""
    return numbers if np.shape(numbers) == shape else np.broadcast_to(numbers, shape).copy()


def _gathered(parts: list[Answer], shape: tuple[int, ...]) -> Answer:
    """The first part that missed its tolerance speaks for all."""
    first = next((part for part in parts if part.message), parts[0])
    return Answer(
        np.hstack([part.value for part in parts]).reshape(shape),
        np.hstack([part.error for part in parts]).reshape(shape),
        sum(part.evaluations for part in parts),
        first.status,
        first.message,
    )


def _integrate(problem: Problem, aim: Aim, check: Check) -> Answer:
    outputs, shape = problem.outputs, problem.shape
    if math.prod(shape) > _MOST_UNATTENDED_ITEMS:
        check.run()
    if problem.is_vector:
        starts = range(0, len(outputs), _MOST_COMPONENTS)
        parts = [_send(problem, outputs[i : i + _MOST_COMPONENTS], aim, check) for i in starts]
        return _gathered(parts, shape)
    answer = _send(problem, outputs, aim, check)
    if shape:
        answer.value, answer.error = _shaped(answer.value, shape), _shaped(answer.error, shape)
    return answer


def _tolerances(problem: Problem) -> Aim:
    rtol = atol = math.inf
    for each in problem.ranges:
        rtol = min(rtol, each.options.get("epsrel", DEFAULT_TOLERANCE))
        atol = min(atol, each.options.get("epsabs", DEFAULT_TOLERANCE))
    if not (atol > 0 or rtol > 0):
        raise ValueError("If 'epsabs'<=0, 'epsrel' must be greater than 0.")
    return max(float(rtol), 0.0), max(float(atol), 0.0)


def _first_aim(rtol: float, atol: float, check: Check, is_inner: bool) -> Aim:
    """It may be tighter than what was asked for, which then serves if this is missed."""
    if is_inner:
        return min(rtol or 1, INNER_TOLERANCE), min(atol, INNER_TOLERANCE * check.survey.mass)
    # The default `epsabs` would accept any answer for an integral that is small in its units.
    # SciPy's first 21 points mostly do far better than that, and its users count on it.
    if atol == DEFAULT_TOLERANCE and rtol:
        return rtol, min(atol, rtol * check.survey.mass)
    return rtol, atol


def _of_void(problem: Problem) -> Answer:
    def filled(number: float) -> Any:
        return np.full(problem.shape, number) if problem.shape else number

    if problem.has_nan_limit:
        return Answer(filled(math.nan), filled(math.inf), 0, "non_finite", "a limit is NaN")
    return Answer(filled(0.0), filled(0.0))


def _solve(call: Call, norm: Norm | None, is_inner: bool) -> Answer:
    checking.depth += 1
    try:
        with np.errstate(all="ignore"):
            return _solve_checked(Check(call), norm, is_inner)
    finally:
        checking.depth -= 1


def _solve_checked(check: Check, norm: Norm | None, is_inner: bool) -> Answer:
    rtol, atol = _tolerances(check.problem)
    if check.problem.is_void:
        return _of_void(check.problem)
    problem = _weighted(check.problem)
    aim = _first_aim(rtol, atol, check, is_inner)
    answer = _integrate(problem, aim, check)
    findings = check.run()
    if answer.status in ("roundoff", "max_evals", "memory"):
        if norm is not None and math.isfinite(size := norm(answer.value)):
            atol = max(atol, rtol * size) / norm(np.ones(problem.shape))
        if (rtol, atol) != aim:
            answer = _integrate(problem, (rtol, atol), check)

    if answer.status == "converged" and not findings.is_compared:
        raise TraceError("gpuq cannot check its trace: an inner integral fails at each point tried")
    if answer.status == "non_finite":
        if problem.refusal:
            raise problem.refusal
        if findings.undefined and not problem.shape:
            raise findings.undefined
        if problem.trace.raised:
            answer.message += f"; on some path the function raises {problem.trace.raised[0]!r}"
    return answer


def _as_inner(trace: Trace, call: Call, norm: Norm | None) -> Answer:
    problem = trace_in(trace, call, call.args, Problem(trace))
    trace.has_inner_integrals = True
    problem = _weighted(problem)
    outputs = problem.outputs
    for each in reversed(problem.ranges):
        outputs = [
            values.build(op.INTEGRAL, each.variable, each.lower, each.upper, body)
            for body in outputs
        ]
    if all(output.uses <= graph.HAS_ITEMS for output in outputs):
        # Plain numbers may go where traced ones cannot, such as into a cache.
        try:
            with tracing(None):
                return _solve(call, norm, is_inner=True)
        except (TraceError, InexpressibleError):
            pass  # on another path, it does depend on the variable
    if any(each.options.get("weight") == "cauchy" for each in problem.ranges):
        refuse("a principal value inside an integrand")
    if problem.is_vector:
        value = arrays.as_array([Scalar(output) for output in outputs]).reshape(problem.shape)
    else:
        value = arrays.uniform(outputs[0], problem.shape)
    # Its error is a part of the outer integral's.
    error = np.zeros(problem.shape) if problem.shape else 0.0
    return Answer(value, error)


def _one_by_one(call: Call) -> Answer:
    """For a function that needs plain arguments, as the degree of a polynomial must be."""
    places = sweepable(call)
    limits = [end for axis in call.axes if not callable(axis.limits) for end in axis.limits]
    elements = np.broadcast(*(call.args[place] for place in places), *limits)
    answers = []
    for each in elements:
        given = iter([np.asarray(element).item() for element in each])
        args = tuple(next(given) if at in places else arg for at, arg in enumerate(call.args))
        axes = [
            a if callable(a.limits) else Axis((next(given), next(given)), a.options)
            for a in call.axes
        ]
        answers.append(solve(Call(call.function, axes, args)))
    return _gathered(answers, elements.shape)


def solve(call: Call, norm: Norm | None = None) -> Answer:
    """With a `norm`, the tolerance is that of all components together."""
    if current.trace is not None:
        return _as_inner(current.trace, call, norm)
    try:
        return _solve(call, norm, is_inner=checking.depth > 0)
    except PlainArgumentsNeededError:
        return _one_by_one(call)
    except InexpressibleError as lack:
        raise TraceError(f"gpuq cannot trace {lack}") from None
    except (FormulaError, LimitError) as refusal:
        raise TraceError(f"the daemon refuses the traced formula: {refusal}") from refusal
