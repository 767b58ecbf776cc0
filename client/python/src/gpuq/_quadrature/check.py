"""Compares a trace with the real functions, at points that are chosen by the trace's own values."""

import cmath
import contextlib
import copy
import math
import threading
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .._tracing import arrays
from .._tracing.state import place_in
from ..errors import TraceError
from .call import Call, call_somewhere, invoke_plainly
from .problem import Problem, trace_call
from .survey import Survey

# The relative difference that is allowed, beyond what the noise of the trace's steps explains.
_ROUNDING = 1e-12
_WITH_INNER_INTEGRALS = 1e-6  # allows for SciPy's default tolerance
_WITH_SINGLE_PRECISION = 1e-4
_SMALL = 0.01  # a value under this share of the typical one has the allowance of that share
_SLIGHT_SHARE = 1e-7  # of the integral: the most that noise at one point may explain
_LIKELY_CAUSES = (
    "It may draw random numbers, keep state between calls, catch an error, lose its digits to "
    "rounding, or use a type that is more than an array of numbers"
)

INNER_TOLERANCE = 1e-9  # of the integrals that a function computes while it is checked
_NEGLIGIBLE_MASS = 1e-14
_LARGE_ARRAY = 1000  # elements


class _Checking(threading.local):
    depth = 0


checking = _Checking()


@dataclass(slots=True)
class Findings:
    mass: float  # a rough integral of the integrand's size; 0 where unknown
    undefined: Exception | None = None  # what the real function raised where the trace is NaN
    is_compared: bool = True  # False if an inner integral fails at every point


class _Check:
    def __init__(self, problem: Problem, call: Call) -> None:
        self.problem, self.call = problem, call
        self.varying_limits = []
        roots = problem.outputs.copy()
        for depth, axis in enumerate(call.axes):
            if callable(axis.limits):
                self.varying_limits.append((depth, axis.limits))
                roots += problem.ranges[depth].lower, problem.ranges[depth].upper
        self.survey = Survey(problem, roots)
        self.tolerance = _WITH_INNER_INTEGRALS if problem.trace.has_inner_integrals else _ROUNDING
        if problem.trace.has_single_precision:
            self.tolerance = _WITH_SINGLE_PRECISION

    def run(self) -> Findings:
        if self.survey.tests_rounding_errors():
            raise self.problem.refusal or TraceError(
                "gpuq cannot trace an iteration that stops once it has converged: take a fixed "
                f"number of steps{_place_of(self.call.function)}"
            )
        swept = {place: array for place, (_, array) in self.problem.swept.items()}
        if self.problem.shape and not self.problem.is_vector:
            # With a large array, each real call would cost more than the whole sweep does.
            args = enumerate(self.call.args)
            large = {at: a for at, a in args if type(a) is np.ndarray and a.size > _LARGE_ARRAY}
            if large:
                with contextlib.suppress(Exception):  # the function may need them whole
                    return self._compare(swept | large)
        return self._compare(swept)

    def _compare(self, swept: dict[int, Any]) -> Findings:
        """The real function gets one element of each array in `swept`."""
        survey = self.survey
        rows = survey.choose_rows()
        if survey.needs_daemon():
            rows, expected = self._ask_daemon(rows)
        else:
            expected = survey.table.take(rows, 0).tolist()
        columns = [survey.points.values[each.variable] for each in self.problem.ranges]
        points = zip(*[column.take(rows).tolist() for column in columns], strict=True)

        findings, errors = Findings(survey.mass), []
        for row, point, traced in zip(rows, points, expected, strict=True):
            try:
                real = self._really(row, point, swept)
            except TraceError:
                raise
            except Exception as error:
                errors.append(error)
                if not all(map(cmath.isfinite, traced)):
                    findings.undefined = findings.undefined or error
                elif not self._is_harmless(error, row):
                    raise
                continue
            if real != traced and not self._agree(row, real, traced):
                self._refuse_values(row, point, real, traced)
        findings.is_compared = len(rows) > 0
        if errors and len(errors) == len(rows):
            raise errors[0]
        return findings

    def _is_harmless(self, error: Exception, row: int) -> bool:
        """Python raises where the doubles of a formula overflow, as in 1/(1 + exp(800))."""
        is_negligible = self.survey.masses[row] <= _NEGLIGIBLE_MASS * self.survey.mass
        return isinstance(error, ArithmeticError) or bool(is_negligible)

    def _ask_daemon(self, rows: list[int]) -> tuple[list[int], list[Any]]:
        """Leaves out the rows of which the daemon is not sure."""
        self.tolerance = max(self.tolerance, _WITH_INNER_INTEGRALS)
        result = self.survey.ask_daemon(rows, 10 * INNER_TOLERANCE)
        floors = [_SMALL * self.survey.typical(i) for i in range(result.value.shape[1])]
        is_sure = (result.error <= self.tolerance / 10 * (abs(result.value) + floors)).all(axis=1)
        return np.compress(is_sure, rows).tolist(), result.value[is_sure].tolist()

    def _really(self, row: int, point: tuple[float, ...], swept: dict[int, Any]) -> list[Any]:
        """What the user's functions give for each of the survey's roots."""
        problem, args, items = self.problem, self.call.args, self.survey.points.items
        index: Any = ()
        if items is not None:
            index = np.unravel_index(items[row], problem.shape)
            args = tuple(
                _element(swept[at], problem.shape, index) if at in swept else arg
                for at, arg in enumerate(args)
            )
        value = self.call.function(*point[::-1], *args)
        if type(value) in (float, np.float64) and not self.varying_limits and not problem.is_vector:
            return [float(value)]
        results = [value]
        for depth, limits in self.varying_limits:
            results += limits(invoke_plainly, point[:depth], args)
        if arrays.holds_traced(results):
            self._refuse(point, "keeps a value from one call for the next")
        try:
            if problem.is_vector:
                return [*map(complex, np.broadcast_to(value, problem.shape).flat), *results[1:]]
            return [complex(_element(each, problem.shape, index)) for each in results]
        except (TypeError, ValueError):
            self._refuse(point, f"returns {value!r:.60}, which is not what its trace does")

    def _agree(self, row: int, real: list[Any], traced: list[Any]) -> bool:
        for column, (want, got) in enumerate(zip(real, traced, strict=True)):
            difference = abs(want - got)
            if want == got or difference <= self.tolerance * abs(want) < math.inf:
                continue
            is_output = column < len(self.problem.outputs)
            if is_output and not cmath.isfinite(want) and not cmath.isfinite(got):
                continue
            floor = self.tolerance * _SMALL * self.survey.typical(column)
            if difference > floor or not math.isfinite(difference):
                # A trace that is less stable than the function must not excuse itself.
                is_slight = self.survey.share(row, difference) <= _SLIGHT_SHARE
                if not (is_slight and difference <= 10 * self.survey.noise(row, column) < math.inf):
                    return False
        return True

    def _refuse_values(
        self, row: int, point: tuple[float, ...], real: Any, traced: Any
    ) -> NoReturn:
        is_undefined = any(map(cmath.isnan, traced))
        if is_undefined and self.problem.refusal:
            raise self.problem.refusal
        step = self.survey.first_undefined(row) if is_undefined else None
        real, traced = (np.real_if_close(each).squeeze().tolist() for each in (real, traced))
        cause = f"In a formula, {step} is undefined there" if step else _LIKELY_CAUSES
        self._refuse(point, f"gives {real!s:.200}, and the trace {traced!s:.200}. {cause}")

    def _refuse(self, point: tuple[float, ...], what: str) -> NoReturn:
        function = self.call.function
        names = (each.variable.value for each in self.problem.ranges)
        at = ", ".join(f"{name} = {x!r}" for name, x in zip(names, point, strict=True))
        raise TraceError(
            f"gpuq cannot trust its trace of {getattr(function, '__qualname__', function)!s:.80}: "
            f"at {at} the function {what}{_place_of(function)}"
        ) from next(iter(self.problem.trace.raised), None)


def _place_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return place_in(code, code.co_firstlineno) if code else ""


def _element(value: Any, shape: tuple[int, ...], index: Any) -> Any:
    array = np.asarray(value)
    return (array if array.size == 1 else np.broadcast_to(array, shape)[index]).item()


def _sample(call: Call) -> Any:
    """None if there is no telling, or if it would cost more than the integral."""
    if any(type(arg) is np.ndarray and arg.size > _LARGE_ARRAY for arg in call.args):
        return None
    try:
        return copy.copy(call_somewhere(call, call.args))
    except Exception:
        return None


def trace_and_check(call: Call) -> tuple[Problem, Findings | None]:
    """Raises TraceError unless the trace is the function at every point that is tried.

    A void problem has no points, and so no findings.
    """
    checking.depth += 1
    try:
        with np.errstate(all="ignore"):
            before = _sample(call)  # which also lets the function set up what it keeps
            problem = trace_call(call)
            if problem.is_void:
                return problem, None
            findings = _Check(problem, call).run()
            if problem.trace.paths and before is not None and not _is_same(before, _sample(call)):
                raise TraceError(
                    "gpuq cannot trace a function whose value changes when its branches are run"
                    + _place_of(call.function)
                )
            return problem, findings
    finally:
        checking.depth -= 1


def _is_same(before: Any, after: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return bool(np.all((before == after) | (np.isnan(before) & np.isnan(after))))
    return False
