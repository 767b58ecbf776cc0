"""Points spread over a problem's region and over the items of its sweep."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import operations as op
from .._formula.evaluation import evaluate
from .._formula.graph import Node, in_order
from .problem import Problem

_FIRST = (0.1047, 0.3719, 0.6163, 0.8831)  # no simple fraction, where a special case may lie
EVERYWHERE = range(len(_FIRST))  # the points that lie well apart in every variable

Column = NDArray[Any]  # of shape (points, 1)


@dataclass(slots=True)
class Points:
    values: dict[Node, Any]  # of the variables and the leaves of items
    items: NDArray[Any] | None  # the flat index of each point's item
    weights: NDArray[Any]  # the volume that each stands for


@functools.lru_cache(maxsize=256)
def _unit(count: int, axis: int) -> Column:
    """In (0, 1): multiples of a root, which are even along an axis and unrelated between axes."""
    step = math.sqrt(5 + 6 * axis + 0.01 * math.pi * axis**2) / 2
    unit = (np.arange(1, count + 1) * step + 0.1) % 1
    unit[: len(_FIRST)] = np.roll(_FIRST, axis) + 0.003 * (axis % 7)
    return unit.reshape(count, 1)


@functools.lru_cache(maxsize=256)
def _in_unit_range(count: int, axis: int) -> tuple[Column, Column]:
    """With their weights. The last quarter close in on the two ends, down to 1e-12."""
    unit, weights = _unit(count, axis).copy(), np.full((count, 1), 4 / 3)
    near = unit[-count // 4 :]
    distances = 10 ** (-1 - 22 * abs(near - 0.5))
    near[:] = np.where(near < 0.5, distances, 1 - distances)
    weights[-count // 4 :] = distances
    return unit, weights


@functools.lru_cache(maxsize=256)
def _in_half_line(count: int, axis: int, is_mirrored: bool) -> tuple[Column, Column]:
    """With their weights. Most are between 0.01 and 100, and the rest reach 1e-30 and 1e30."""
    unit = _unit(count, axis)
    t = 2 * ((2 * unit + 0.22) % 1 if is_mirrored else unit) - 1
    distances = 10 ** (2 * t + 28 * t**11)
    weights = distances * 2 * math.log(10) * (2 + 308 * t**10)
    return (
        (np.where(unit < 0.5, -distances, distances), 2 * weights)
        if is_mirrored
        else (distances, weights)
    )


def _place(count: int, axis: int, lower: Any, upper: Any) -> tuple[Column, Column]:
    unit, weights = _in_unit_range(count, axis)
    width = upper - lower
    if type(width) is float and math.isfinite(width):
        return lower + width * unit, abs(width) * weights
    low, high = np.minimum(lower, upper), np.maximum(lower, upper)
    half, half_weights = _in_half_line(count, axis, False)
    line, line_weights = _in_half_line(count, axis, True)
    cases = [np.isfinite(width), np.isfinite(low), np.isfinite(high)]
    end = np.where(cases[1], low, high)
    scale = np.maximum(abs(end), 1)
    return (
        np.select(cases, [lower + width * unit, end + scale * half, end - scale * half], line),
        np.select(cases, [abs(width) * weights, *[scale * half_weights] * 2], line_weights),
    )


def spread(problem: Problem, order: list[Node], count: int) -> Points:
    """`order` has the nodes of the outputs and the limits. An inner integral counts as 1 here."""
    values: dict[Node, Any] = {}
    items = None
    if problem.shape and not problem.is_vector:
        size = math.prod(problem.shape)
        items = (_unit(count, len(problem.ranges))[:, 0] * size).astype(int)
        items[:2] = 0, size - 1
        leaves = [(node, node.value) for node in order if node.operation is op.ITEMS]
        for node, array in (*leaves, *problem.swept.values()):
            values[node] = np.broadcast_to(array, problem.shape).flat[items].reshape(count, 1) + 0.0
    values.update({node: 1.0 for node in order if node.operation is op.INTEGRAL})
    weights: Any = None
    for axis, each in enumerate(problem.ranges):
        lower, upper = each.lower.value, each.upper.value
        if type(lower) is not float or type(upper) is not float:
            known = values.copy()
            evaluate(in_order([each.lower, each.upper], enters_integrals=False), known)
            lower, upper = known[each.lower], known[each.upper]
        values[each.variable], along = _place(count, axis, lower, upper)
        weights = along if weights is None else weights * along
    return Points(values, items, weights[:, 0])
