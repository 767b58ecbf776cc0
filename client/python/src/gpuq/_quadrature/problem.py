"""Traces a call into a problem: graphs for its integrand and its limits."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from .._tracing import arrays, calls, values
from .._tracing.facts import Facts
from .._tracing.paths import Abandoned, Join, UnjoinableError, explore
from .._tracing.state import Trace, place_of, refuse, tracing
from .._tracing.values import Scalar
from ..errors import TraceError
from .call import Call, Range, call_somewhere
from .points import Witnesses

VARIABLE_NAME = re.compile(r"(?!(pi|inf|nan)$)[A-Za-z][A-Za-z0-9_]*")
_MOST_CHOICES = 32  # of the arrays to sweep, before all are


@dataclass(slots=True)
class Problem:
    trace: Trace
    ranges: list[Range] = field(default_factory=list)  # the outermost first
    outputs: list[Node] = field(default_factory=list)  # one that is uniform, or one for each cell
    shape: tuple[int, ...] = ()  # of the result
    swept: dict[int, tuple[Node, NDArray[Any]]] = field(default_factory=dict)  # by place in `args`

    @property
    def is_vector(self) -> bool:
        return len(self.outputs) != 1

    @property
    def has_nan_limit(self) -> bool:
        ends = (end for each in self.ranges for end in (each.lower, each.upper))
        return any(end.operation is op.NUMBER and math.isnan(end.value) for end in ends)

    @property
    def is_void(self) -> bool:
        """There is no point at which to compute anything."""
        for each in self.ranges:
            if each.lower is each.upper:
                return True
            if op.NUMBER in (each.lower.operation, each.upper.operation) and self.has_nan_limit:
                return True
        return 0 in self.shape

    @property
    def refusal(self) -> TraceError | None:
        """Of some path, on which the integrand is NaN."""
        return next((error for error in self.trace.raised if isinstance(error, TraceError)), None)


_is_variable_name = functools.lru_cache(maxsize=256)(VARIABLE_NAME.fullmatch)


def _new_variable(trace: Trace, function: Any, place: int) -> Node:
    """Has the name of the function's argument, for messages and for gpuq.show."""
    code = getattr(function, "__code__", None)
    names = code.co_varnames[hasattr(function, "__self__") : code.co_argcount] if code else ()
    name = names[place] if place < len(names) and _is_variable_name(names[place]) else "x"
    while trace.variables and any(name == other.value for other in trace.variables):
        name += "_"
    trace.variables.append(graph.variable(len(trace.variables), name))
    return trace.variables[-1]


def _as_operand(value: Any, role: str) -> Any:
    operand = arrays.operand_of(value)
    if operand is NotImplemented:
        raise TypeError(f"{role} must be a number or an array of numbers, not {value!r:.60}")
    return operand


def _limit(value: Any, shapes: list[tuple[int, ...]]) -> Node:
    if type(value) is float or type(value) is int:
        return graph.number(float(value), op.PARAMETER if math.isfinite(value) else op.NUMBER)
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("a limit is masked")
    if not arrays.is_traced(value) and not isinstance(value, str | complex) and np.ndim(value) == 0:
        return _limit(float(value), shapes)  # as SciPy does, which is how a unit is converted
    if isinstance(value, np.ndarray) and hasattr(value, "unit"):
        raise TypeError("an array of limits cannot have a unit")
    operand = _as_operand(value, "a limit")
    node = arrays.uniform_node(operand)
    if node is None:
        refuse("an array of limits that is made element by element")
    if node.kind == op.Kind.COMPLEX:
        raise TypeError("a limit must be real")
    if np.size(operand) != 1:
        shapes.append(operand.shape)
    return node


def _join_values(condition: Node, if_true: Any, if_false: Any) -> Any:
    """A path may give 0 for an array of zeros, and one that ends with no number gives NaN."""
    sides = [arrays.operand_of(side) for side in (if_true, if_false)]
    sides = [np.nan if side is NotImplemented else side for side in sides]
    return values.apply(op.WHERE, Scalar(condition), *sides)


def _join_limits(condition: Node, if_true: Any, if_false: Any) -> Any:
    pairs = ((side, side) if type(side) is float else side for side in (if_true, if_false))
    return [_join_values(condition, *sides) for sides in zip(*pairs, strict=True)]


def _join_options(*_: Any) -> Any:
    raise UnjoinableError


def _resolve(given: Any, outer: Any, args: Any, join: Join, facts: Facts) -> Any:
    return explore(lambda: given(calls.run, outer, args), join, facts)


def _run_integrand(call: Call, arguments: tuple[Any, ...]) -> Any:
    value = calls.run(call.function, arguments)
    if call.may_sweep and type(value) in (tuple, list):
        raise TypeError(
            f"the integrand returns a {type(value).__name__}, not a number: does an inner quad "
            "lack its [0]? For several values, use quad_vec"
        )
    return value


def trace_in(trace: Trace, call: Call, args: tuple[Any, ...], problem: Problem) -> Problem:
    """Fills `problem`. `trace` is the thread's, and may be in the middle of an outer integrand."""
    outer: tuple[Any, ...] = ()
    shapes = [array.shape for _, array in problem.swept.values()] if problem.swept else []
    facts = Facts(trace.branches.facts if trace.branches else None)
    in_scope, outer_witness = len(trace.variables), trace.witness
    trace.witness = None
    try:
        for depth, axis in enumerate(call.axes):
            limits, options = axis.limits, axis.options
            if callable(limits):
                limits = _resolve(limits, outer, args, _join_limits, facts)
            lower, upper = limits
            if callable(options):
                options = _resolve(options, outer, args, _join_options, facts)
            lower, upper = _limit(lower, shapes), _limit(upper, shapes)
            variable = _new_variable(trace, call.function, len(call.axes) - 1 - depth)
            if lower.operation in op.CONSTANTS and upper.operation in op.CONSTANTS:
                facts.confine(variable, lower.value, upper.value)
            problem.ranges.append(Range(variable, lower, upper, options))
            outer += (Scalar(variable),)
        arguments = outer[::-1] + args
        if trace.is_guided and not trace.branches:
            swept = dict(problem.swept.values())
            trace.witness = Witnesses(problem.ranges, swept, np.broadcast_shapes(*shapes))
        value = explore(functools.partial(_run_integrand, call, arguments), _join_values, facts)
    except UnjoinableError:
        refuse("options of an integral that change with a condition on the variable")
    finally:
        del trace.variables[in_scope:]
        trace.witness = outer_witness
    _take_value(problem, value, shapes)
    return problem


def _take_value(problem: Problem, value: Any, shapes: list[tuple[int, ...]]) -> None:
    if type(value) is Scalar:
        problem.outputs = [value.node]
    else:
        value = _as_operand(value, "the integrand's value")
        node = arrays.uniform_node(value)
        if node is None and shapes:
            raise ValueError("an integrand with several values cannot be swept")
        cells = [] if node else [arrays.uniform_node(cell) for cell in value.cells.flat]
        problem.outputs = [node] if node else [cell for cell in cells if cell]
        shapes = [*shapes, np.shape(value)]
    problem.shape = np.broadcast_shapes(*shapes) if shapes else ()


def _trace_sweeping(call: Call, places: Sequence[int]) -> Problem:
    unmergeable: set[object] = set()
    too_many: TraceError | None = None  # paths to follow them all
    while True:
        trace = Trace(unmergeable, is_guided=too_many is not None)
        trace.raised += [too_many] if too_many else []
        problem, args = Problem(trace), list(call.args)
        with tracing(trace):
            for place in places:
                array = np.asarray(args[place])
                kind = op.Kind.COMPLEX if array.dtype.kind == "c" else op.Kind.REAL
                variable = graph.variable(len(trace.variables), f"_s{place}", kind)
                trace.variables.append(variable)
                problem.swept[place], args[place] = (variable, array), Scalar(variable)
            try:
                return trace_in(trace, call, tuple(args), problem)
            except Abandoned as end:
                if end.refusal and (too_many or not end.may_be_guided):
                    raise end.refusal from None
                too_many = too_many or end.refusal


def _choices_to_sweep(call: Call) -> Iterator[tuple[int, ...]]:
    """The fewest first: an array that the function can take whole means what it does to SciPy."""
    yield ()
    places = sweepable(call)
    some = (itertools.combinations(places, count) for count in range(1, len(places)))
    yield from itertools.islice(itertools.chain.from_iterable(some), _MOST_CHOICES)
    if places:
        yield places


def sweepable(call: Call) -> tuple[int, ...]:
    """The places of the arrays in `args`."""
    return tuple(
        place
        for place, arg in enumerate(call.args)
        if call.may_sweep and hasattr(arg, "__array__") and np.size(arg) != 1
        if np.asarray(arg).dtype.kind in "biufc"
    )


class PlainArgumentsNeededError(TraceError):
    """The function takes no arrays, and no traced numbers in their place either."""


def trace_call(call: Call) -> Problem:
    """An array that must be swept may make just some of the paths raise, so the fewest win."""
    problems: list[Problem] = []
    failures: list[tuple[tuple[int, ...], Exception]] = []
    for places in _choices_to_sweep(call):
        try:
            problems.append(_trace_sweeping(call, places))
        except Exception as failure:
            failures.append((places, failure))
        if problems and not problems[-1].trace.raised:
            return problems[-1]
    if problems:
        return min(problems, key=lambda problem: len(problem.trace.raised))
    refusals = (failure for _, failure in failures if isinstance(failure, TraceError))
    refusal = next(refusals, None)
    if refusal and refusal is not failures[0][1]:
        raise PlainArgumentsNeededError(refusal)
    raise refusal or _explain(call, failures)


def _explain(call: Call, failures: list[tuple[tuple[int, ...], Exception]]) -> Exception:
    """An error that the real function has too is the user's. Any other comes from tracing."""
    for places, failure in failures:
        place = place_of(failure.__traceback__)
        if not place:
            return failure
        args = tuple(np.ravel(a)[0] if i in places else a for i, a in enumerate(call.args))
        try:
            call_somewhere(call, args)
        except Exception:
            continue
        error = TraceError(
            f"gpuq cannot trace this line, which on a traced value gives {failure!r:.150}{place}"
        )
        error.__cause__ = failure
        return error
    return failures[0][1]
