"""Compares a trace with the real functions, at points that are chosen by the trace's own values."""

import cmath
import math
import threading
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.evaluation import evaluate
from .._formula.graph import Node
from .._formula.text import Writer
from .._tracing import arrays
from ..connecting import default_pool
from ..errors import TraceError
from . import points
from .call import Call, invoke_plainly
from .points import Points
from .problem import Problem

_FEW_POINTS, _MANY_POINTS = 48, 1024
_MOST_ELEMENTS = 2e7  # that the graph's values may have in all, which is 160 MB
_MASS_QUANTILES = np.array([0.1, 0.5, 0.9])
_MOST_BRANCHES = 32  # that get a point of their own

_ROUNDING = 1e-12  # relative; a larger difference must be explained by the noise of the steps
_NOISE = 1e-14  # of each step, which is some tens of units in the last place
_SINGLE_PRECISION = 1e-4
_NEGLIGIBLE = 1e-14  # a difference, against the mean size of the integrand
INNER_TOLERANCE = 1e-9  # of an integral inside a function that is being checked
_OF_INNER_INTEGRALS = 1e-6  # allows for their errors, and for SciPy's default tolerance

_CHOICES = (op.WHERE, op.MIN, op.MAX, op.ABS)


class _Checking(threading.local):
    depth = 0


checking = _Checking()


@dataclass(slots=True)
class Findings:
    mass: float  # a rough integral of the integrand's size; 0 where unknown
    undefined: Exception | None  # what the real function raised where the trace is NaN


class _Check:
    def __init__(self, problem: Problem, call: Call) -> None:
        self.problem, self.call = problem, call
        self.roots = problem.outputs.copy()
        for each, axis in zip(problem.ranges, call.axes, strict=True):
            if callable(axis.limits):
                self.roots += each.lower, each.upper
        limits = [end for each in problem.ranges for end in (each.lower, each.upper)]
        self.order = graph.in_order([*self.roots, *limits], enters_integrals=False)
        self.choices = [node for node in self.order if node.operation in _CHOICES]
        self._noise: NDArray[Any] | None = None
        self._survey(_MANY_POINTS if self.choices else _FEW_POINTS)
        if not self.mass and not self.choices:
            self._survey(_MANY_POINTS)

    def _survey(self, count: int) -> None:
        data = [node.value.size for node in self.order if node.operation is op.ATTACHED]
        is_reduced = data and any(node.operation.is_reducer for node in self.order)
        elements = len(self.order) * (max(data) if is_reduced else 1)
        self.count = count = max(8, min(count, int(_MOST_ELEMENTS / elements)))
        self.points: Points = points.spread(self.problem, self.order, count)
        self.values = self.points.values.copy()
        evaluate(self.order, self.values)
        self.table = self._table_of(self.values)
        sizes = abs(self.table[:, : len(self.problem.outputs)])
        sizes = sizes.sum(axis=1, keepdims=True) if self.problem.is_vector else sizes
        self.masses = (sizes * self.points.weights).ravel()
        self.running = self.masses.cumsum()
        if not math.isfinite(self.running[-1]):
            self.masses[~np.isfinite(self.masses)] = 0
            self.running = self.masses.cumsum()
        self.mass = float(self.running[-1]) / count

    def _table_of(self, values: dict[Node, Any]) -> NDArray[Any]:
        """A row for each point, and a column for each root."""
        first = values[self.roots[0]]
        if len(self.roots) == 1 and type(first) is np.ndarray and first.shape == (self.count, 1):
            return first
        return np.hstack([np.broadcast_to(values[root], (self.count, 1)) for root in self.roots])

    def _rows(self) -> list[int]:
        """Some anywhere, some where the mass is, and one on each branch."""
        rows = dict.fromkeys(points.EVERYWHERE)
        rows.update(
            dict.fromkeys(self.running.searchsorted(_MASS_QUANTILES * self.running[-1]).tolist())
        )
        if self.choices:
            by_mass = np.argsort(-self.masses, kind="stable")
            sides = np.hstack([self._side_of(choice) for choice in self.choices])[by_mass]
            ways = np.ascontiguousarray(np.packbits(sides, axis=1))
            firsts = np.unique(ways.view(f"V{ways.shape[1]}"), return_index=True)[1]
            firsts = np.sort(firsts)[:: -(-len(firsts) // _MOST_BRANCHES)]
            rows.update(dict.fromkeys(by_mass[firsts].tolist()))
        return list(rows)

    def _side_of(self, choice: Node) -> NDArray[np.bool_]:
        first, result = self.values[choice.operands[0]], self.values[choice]
        side = np.atleast_2d(first != 0 if choice.operation is op.WHERE else first == result)
        return np.broadcast_to(side[:, :1], (self.count, 1))

    def _needs_daemon(self) -> bool:
        """NumPy has no integrals, and on a cut the formula's zero may have another sign."""
        for node in self.order:
            if node.operation is op.INTEGRAL:
                return True
            is_on_cut = node.operation.is_on_cut
            if is_on_cut and node.operands[0].kind == op.Kind.COMPLEX:
                is_whole_power = type(node.operands[-1].value) is int
                if not is_whole_power and np.any(is_on_cut(self.values[node.operands[0]])):
                    return True
        return False

    def _from_daemon(self, rows: list[int]) -> list[Any]:
        """Each value is the integral of a constant. None stands for one that is unsure."""
        problem, items = self.problem, self.points.items

        def chosen(array: NDArray[Any]) -> Node:
            assert items is not None
            return graph.items(np.broadcast_to(array, problem.shape).flat[items[rows]])

        writer = Writer()
        formula = writer.write_list([graph.replace_items(root, chosen) for root in self.roots])
        for node, column in self.points.values.items():
            if node.operation is op.VARIABLE:
                writer.params[node.value] = column[rows, 0]
        result = default_pool().integral(
            formula,
            {"_unit": (0, 1)},
            params=writer.params,
            arrays=writer.arrays,
            rtol=INNER_TOLERANCE * 10,
            warn=False,
        )
        is_sure = result.error <= _OF_INNER_INTEGRALS / 10 * abs(result.value) + self._floor()
        return [
            row if sure.all() else None
            for row, sure in zip(result.value.tolist(), is_sure, strict=True)
        ]

    def _floor(self) -> float:
        """Against the integrand's size where its mass is."""
        middle = self.running.searchsorted(self.running[-1] / 2)
        size = float(abs(self.table[middle, : len(self.problem.outputs)]).max())
        return _NEGLIGIBLE * size if math.isfinite(size) else 0.0

    def _really(self, row: int) -> tuple[tuple[float, ...], list[Any]]:
        problem, call, values = self.problem, self.call, self.points.values
        point = tuple([values[each.variable].item(row) for each in problem.ranges])
        args, index = call.args, None
        if self.points.items is not None:
            index = np.unravel_index(self.points.items[row], problem.shape)
            swept = {
                at: np.broadcast_to(a, problem.shape)[index] for at, (_, a) in problem.swept.items()
            }
            args = tuple(swept.get(at, arg) for at, arg in enumerate(args))
        value = call.function(*point[::-1], *args)
        results = [value]
        for depth, axis in enumerate(call.axes):
            if callable(axis.limits):
                results += axis.limits(invoke_plainly, point[:depth], args)
        if type(value) is float and len(results) == 1 == len(self.roots):
            return point, results
        if arrays.holds_traced(results):
            self._refuse(point, "keeps a value from one call for the next")
        try:
            if problem.is_vector:
                return point, [*np.broadcast_to(value, problem.shape).astype(complex).flat]
            return point, [
                complex(np.broadcast_to(each, problem.shape)[index or ()]) for each in results
            ]
        except (TypeError, ValueError):
            self._refuse(point, f"returns {value!r:.60}, which is not what its trace does")

    def _agree(self, row: int, real: list[Any], traced: list[Any], tolerance: float) -> bool:
        for column, (want, got) in enumerate(zip(real, traced, strict=True)):
            if abs(want - got) <= tolerance * abs(want) < math.inf:
                continue
            if not cmath.isfinite(want) and not cmath.isfinite(got):
                if column < len(self.problem.outputs) or want == got:
                    continue
            allowed = self._floor() * tolerance / _ROUNDING + 10 * self._noise_at(row, column)
            if not abs(want - got) <= allowed < math.inf:
                return False
        return True

    def _noise_at(self, row: int, column: int) -> float:
        """How far rounding can move a value: its steps are disturbed, a few times over."""
        if self._noise is None:
            random, self._noise = np.random.default_rng(0), np.zeros(self.table.shape)
            for _ in range(4):
                values = self.points.values.copy()
                evaluate(self.order, values, lambda v: v * random.normal(1, _NOISE, np.shape(v)))
                self._noise = np.fmax(self._noise, abs(self._table_of(values) - self.table))
        return float(self._noise[row, column])

    def _refuse(self, point: tuple[float, ...], what: str) -> NoReturn:
        function = self.call.function
        code = getattr(function, "__code__", None)
        names = (each.variable.value for each in self.problem.ranges)
        at = ", ".join(f"{name} = {x!r}" for name, x in zip(names, point, strict=True))
        raise TraceError(
            f"gpuq cannot trust its trace of {getattr(function, '__qualname__', function)!s:.80}: "
            f"at {at} the function {what}. It may draw random numbers, keep state between calls, "
            "catch an error, or look at its argument's type"
            + (f'\n  File "{code.co_filename}", line {code.co_firstlineno}' if code else "")
        ) from self.problem.trace.raised

    def run(self) -> Findings:
        rows = self._rows()
        tolerance = _SINGLE_PRECISION if self.problem.trace.has_single_precision else _ROUNDING
        if self._needs_daemon():
            expected, tolerance = self._from_daemon(rows), max(tolerance, _OF_INNER_INTEGRALS)
        else:
            expected = self.table[rows].tolist()
        findings, compared, skipped = Findings(self.mass, None), 0, None
        for row, traced in zip(rows, expected, strict=True):
            if traced is None:
                continue
            try:
                point, real = self._really(row)
            except TraceError:
                raise
            except Exception as error:
                # Far out in a tail, math raises where the integrand has long since died away.
                skipped = error
                if not all(map(cmath.isfinite, traced)):
                    findings.undefined = findings.undefined or error
                elif self.masses[row] > _NEGLIGIBLE * self.mass and not isinstance(
                    error, ArithmeticError
                ):
                    raise
                continue
            if not self._agree(row, real, traced, tolerance):
                real, traced = (
                    np.real_if_close(each).squeeze().tolist() for each in (real, traced)
                )
                self._refuse(point, f"gives {real!s:.200}, and the trace {traced!s:.200}")
            compared += 1
        if not compared:
            raise skipped or TraceError("gpuq cannot check its trace: no inner integral converges")
        return findings


def check(problem: Problem, call: Call) -> Findings:
    """Raises TraceError unless the trace is the function at every point that is tried."""
    checking.depth += 1
    try:
        with np.errstate(all="ignore"):
            return _Check(problem, call).run()
    finally:
        checking.depth -= 1
