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
from .problem import trace_call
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
_ASKED_TOLERANCE = 10 * INNER_TOLERANCE  # of the trace's own, which the daemon computes
_REALS = (float, np.float64)
_NEGLIGIBLE_MASS = 1e-14
_LARGE_ARRAY = 1000  # elements


class _Checking(threading.local):
    depth = 0


checking = _Checking()


@dataclass(slots=True)
class Findings:
    undefined: Exception | None = None  # what the real function raised where the trace is NaN
    is_compared: bool = True  # False if an inner integral fails at every point


class Check:
    """Traces a call. `run` raises TraceError unless the trace is the function at every point that
    is tried; a void problem has none. Use it under np.errstate, with `checking.depth` raised."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self._before = _sample(call)  # which also lets the function set up what it keeps
        self.problem = problem = trace_call(call)
        self.varying_limits = [(i, a.limits) for i, a in enumerate(call.axes) if callable(a.limits)]
        self.tolerance = _WITH_INNER_INTEGRALS if problem.trace.has_inner_integrals else _ROUNDING
        if problem.trace.has_single_precision:
            self.tolerance = _WITH_SINGLE_PRECISION
        self._survey: Survey | None = None
        self._findings: Findings | None = None

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            roots = self.problem.outputs.copy()
            for depth, _ in self.varying_limits:
                roots += self.problem.ranges[depth].lower, self.problem.ranges[depth].upper
            self._survey = Survey(self.problem, roots)
        return self._survey

    def run(self) -> Findings:
        """Once it has passed, it only returns the findings."""
        if self._findings is None:
            if self.problem.trace.paths:
                self._refuse_iteration()
            findings = self._compare_items()
            if self.problem.trace.paths:
                self._refuse_change()
            self._findings = findings
        return self._findings

    def _refuse_iteration(self) -> None:
        if self.survey.tests_rounding_errors():
            raise self.problem.refusal or TraceError(
                "gpuq cannot trace an iteration that stops once it has converged: take a fixed "
                f"number of steps{_place_of(self.call.function)}"
            )

    def _refuse_change(self) -> None:
        if self._before is not None and not _is_same(self._before, _sample(self.call)):
            raise TraceError(
                "gpuq cannot trace a function whose value changes when its branches are run"
                + _place_of(self.call.function)
            )

    def _compare_items(self) -> Findings:
        swept = {place: array for place, (_, array) in self.problem.swept.items()}
        if self.problem.shape and not self.problem.is_vector:
            # With a large array, each real call would cost more than the whole sweep does.
            large = {at: arg for at, arg in enumerate(self.call.args) if _is_large(arg)}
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
        places = survey.points.values
        columns = [places[each.variable].take(rows).tolist() for each in self.problem.ranges]
        points = zip(*columns, strict=True)

        findings, errors = Findings(), []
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
        floors = [_SMALL * self.survey.typical(i) for i in range(self.survey.table.shape[1])]
        sure = {
            row: each.value.tolist()
            for row, each in zip(rows, self.survey.ask_daemon(rows, _ASKED_TOLERANCE), strict=True)
            if (each.error <= self.tolerance / 10 * (abs(each.value) + floors)).all()
        }
        return [*sure], [*sure.values()]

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
        if type(value) in _REALS and not self.varying_limits and not problem.is_vector:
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


def _is_large(arg: Any) -> bool:
    return type(arg) is np.ndarray and arg.size > _LARGE_ARRAY


def _sample(call: Call) -> Any:
    """None if there is no telling, or if it would cost more than the integral."""
    if any(map(_is_large, call.args)):
        return None
    try:
        value = call_somewhere(call, call.args)
        return value if type(value) in _REALS else copy.copy(value)
    except Exception:
        return None


def _is_same(before: Any, after: Any) -> bool:
    if type(before) in _REALS and type(after) in _REALS and before == after:
        return True
    with contextlib.suppress(TypeError, ValueError):
        return bool(np.all((before == after) | (np.isnan(before) & np.isnan(after))))
    return False
