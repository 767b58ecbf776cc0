"""A trace's values at many points, from which to choose the few for a check."""

import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.evaluation import evaluate
from .._formula.graph import Node
from .._formula.text import Writer
from ..connecting import default_pool
from ..integral import Integral
from . import points
from .problem import Problem

_FEW_POINTS = 48
_MOST_ELEMENTS = 20_000_000  # that the graph's values may have in all, which is 160 MB
_MASS_QUANTILES = np.array([0.1, 0.5, 0.9])
_MOST_BRANCHES = 32  # that get a point of their own
_NOISE = 1e-14  # of each step, which is some tens of units in the last place
_NOISY_SHARE = 0.3  # of the points: more than the quarter that lie next to a limit

_COMPARISONS = {op.LESS, op.LESS_EQUAL, op.GREATER, op.GREATER_EQUAL}
_CHOICES = {op.WHERE, op.MIN, op.MAX, op.ABS, op.ATTACHED, *_COMPARISONS}
_FAR = 1000  # times the median volume of a point: on an infinite range, some hundreds out
_operation_of, _kind_of = operator.attrgetter("operation"), operator.attrgetter("kind")


class Survey:
    """`table` has a row for each point, and a column for each root: the outputs come first."""

    def __init__(self, problem: Problem, roots: list[Node]) -> None:
        self._problem, self._roots = problem, roots
        ends = [end for each in problem.ranges for end in (each.lower, each.upper)]
        limits = [end for end in ends if end.operation not in op.CONSTANTS]
        self._order = graph.in_order(roots + limits, enters_integrals=False)
        self._operations = set(map(_operation_of, self._order))
        self._noise: NDArray[Any] | None = None
        self._has_choices = not self._operations.isdisjoint(_CHOICES)
        self._shape = () if problem.is_vector else problem.shape
        is_plain = not self._has_choices and not self._shape
        self._take(_FEW_POINTS if is_plain else points.MANY)
        if is_plain and not self.mass:
            self._take(points.MANY)

    def _take(self, count: int) -> None:
        elements = len(self._order)
        if op.ATTACHED in self._operations and any(each.is_reducer for each in self._operations):
            elements *= max(
                node.value.size for node in self._order if node.operation is op.ATTACHED
            )
        self._count = min(count, max(1, _MOST_ELEMENTS // elements // points.ITEMS) * points.ITEMS)
        swept = dict(self._problem.swept.values())
        self.points = points.spread(
            self._problem.ranges, swept, self._shape, self._order, self._count
        )
        self._values = self.points.values.copy()
        evaluate(self._order, self._values)
        self.table = self._table_of(self._values)
        outputs = len(self._problem.outputs)
        sizes = abs(self.table[:, 0]) if outputs == 1 else abs(self.table[:, :outputs]).sum(axis=1)
        self.masses = sizes * self.points.weights
        if op.INTEGRAL in self._operations:
            self.masses[self._are_far()] = 0
        self._running = self.masses.cumsum()
        if not math.isfinite(self._running[-1]):
            self.masses[~np.isfinite(self.masses)] = 0
            self._running = self.masses.cumsum()
        self._total: float = self._running.item(-1)
        self.mass = self._total / self._count  # a rough integral of the integrand's size
        if self._shape:  # that of the smallest item
            self.mass = float(self.masses.reshape(-1, points.ITEMS).mean(axis=0).min())

    def _table_of(self, values: dict[Node, Any]) -> NDArray[Any]:
        first, shape = values[self._roots[0]], (self._count, 1)
        if len(self._roots) == 1 and type(first) is np.ndarray and first.shape == shape:
            return first
        return np.hstack([np.broadcast_to(values[root], shape) for root in self._roots])

    def choose_rows(self) -> list[int]:
        """Some anywhere, some where the mass is, and one for each way through the branches."""
        rows = [
            *points.EVERYWHERE,
            *self._running.searchsorted(_MASS_QUANTILES * self._total).tolist(),
        ]
        if self._has_choices:
            ways = np.zeros(self._count)  # a different sum for each set of sides
            choices = (n for n in self._order if n.operation in _CHOICES or n.operation.table_axes)
            sides = (side for node in choices if node.operands for side in self._sides_of(node))
            for number, side in enumerate(sides):
                if np.ndim(side) == 2:
                    np.add(ways, math.sqrt(number + math.pi), out=ways, where=side[:, 0])
            heaviest, left = [], self.masses.copy()
            while left[row := int(left.argmax())] >= 0:
                heaviest.append(row)
                left[ways == ways[row]] = -1
            rows += heaviest[:: math.ceil(len(heaviest) / _MOST_BRANCHES)]
        if op.INTEGRAL in self._operations:
            rows = np.compress(~self._are_far()[rows], rows).tolist()
        return list(dict.fromkeys(rows))

    def _are_far(self) -> NDArray[np.bool_]:
        """There an inner integral may take seconds, where the outer one would never ask for it."""
        weights = self.points.weights
        are_far: NDArray[np.bool_] = weights > _FAR * np.sort(weights)[len(weights) // 2]
        return are_far

    def _sides_of(self, node: Node) -> list[Any]:
        """Conditions on which a step's formula changes. A table's does beyond each of its ends."""
        operands = [self._values[operand] for operand in node.operands]
        if node.operation is op.WHERE:
            return [operands[0] != 0]
        if node.operation in _COMPARISONS:
            return [self._values[node] != 0]
        if node.operation in (op.MIN, op.MAX, op.ABS):
            return [operands[0] == self._values[node]]
        axes = node.operation.table_axes
        pairs = zip(operands[:axes], operands[axes:], strict=False)
        return [side for x, knots in pairs for side in (x < knots[0], x > knots[-1])]

    def typical(self, column: int) -> float:
        """The size of a root where the mass is."""
        size = float(abs(self.table[self._running.searchsorted(self._total / 2), column]))
        return size if math.isfinite(size) else 0.0

    def _disturbed(self, seed: int) -> dict[Node, Any]:
        """All values, as another rounding of each step might make them, but for its jumps."""
        held = {node: self._values[node] for node in self._order if node.is_stepped}
        phases = itertools.count(seed * 1e3, math.e)
        values, rows = self.points.values | held, np.arange(self._count).reshape(-1, 1)
        evaluate(self._order, values, lambda v: v * (1 + _NOISE * np.sin(rows + next(phases) ** 2)))
        return values

    def noise(self, row: int, column: int) -> float:
        """How far rounding can move a value."""
        if self._noise is None:
            tables = (self._table_of(self._disturbed(seed)) for seed in range(4))
            self._noise = np.fmax.reduce([abs(table - self.table) for table in tables])
        return float(self._noise[row, column])

    def tests_rounding_errors(self) -> bool:
        """As `abs(step) < 1e-12` does once Newton's method has converged.

        The daemon would look for each of the countless places at which such a step changes sign.
        """
        compared = {
            a for node in self._order if node.operation in _COMPARISONS for a in node.operands
        }
        steps = [node.operands[0] for node in compared if node.operation is op.ABS]
        if len(steps) < 2:
            return False
        other = self._disturbed(0)
        shifts = (abs(other[step] - self._values[step]) > abs(self._values[step]) for step in steps)
        return any(np.mean(is_noise) > _NOISY_SHARE for is_noise in shifts)

    def share(self, row: int, size: float) -> float:
        """How much of the integral a value of that size would make at a point."""
        return float(size * self.points.weights[row] / self._total) if self._total else math.inf

    def first_undefined(self, row: int) -> str | None:
        """The name of the step at which a point's value became NaN."""
        for node in self._order:
            value = np.atleast_2d(self._values[node])
            if node.operands and np.isnan(value[row % len(value)]).any():
                return node.operation.name
        return None

    def needs_daemon(self) -> bool:
        """NumPy has no integrals, and on a cut the formula's zero may have another sign."""
        if op.INTEGRAL in self._operations:
            return True
        if op.Kind.COMPLEX not in map(_kind_of, self._order):
            return False
        for node in self._order:
            if (is_on_cut := node.operation.is_on_cut) and node.operands[0].kind is op.Kind.COMPLEX:
                is_whole_power = type(node.operands[-1].value) is int
                if not is_whole_power and np.any(is_on_cut(self._values[node.operands[0]])):
                    return True
        return False

    def ask_daemon(self, rows: list[int], rtol: float) -> list[Integral]:
        """For each of those rows of the table, its values as the integral of a constant.

        The head computes that at once, where a sweep would wait for one thread of a GPU.
        """

        def chosen(array: NDArray[Any]) -> Node:
            assert self.points.items is not None
            whole = np.broadcast_to(array, self._problem.shape)
            return graph.items(whole.flat[self.points.items[rows]])

        writer = Writer()
        formula = writer.write_list([graph.replace_items(root, chosen) for root in self._roots])
        for node, column in self.points.values.items():
            if node.operation is op.VARIABLE:
                writer.params[node.value] = column[rows, 0]
        columns = {name: np.broadcast_to(each, len(rows)) for name, each in writer.params.items()}
        return [
            default_pool().integral(
                formula,
                {"_unit": (0, 1)},
                params={name: column[place] for name, column in columns.items()},
                arrays=writer.arrays,
                rtol=rtol,
                warn=False,
            )
            for place in range(len(rows))
        ]
