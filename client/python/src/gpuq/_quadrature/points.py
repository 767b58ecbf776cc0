"""Points spread over a region and over the items of its sweep."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import operations as op
from .._formula.evaluation import evaluate
from .._formula.graph import Node, in_order
from .call import Range

_FIRST = (0.1047, 0.3719, 0.6163, 0.8831)  # no simple fraction, where a special case may lie
EVERYWHERE = range(len(_FIRST))  # the points that lie well apart in every variable
MANY = 1024
ITEMS = 16  # of a sweep, which the points take in turn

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
    if type(width) is float:
        return _place_beyond(count, axis, *sorted((lower, upper)))
    places = np.broadcast_to(lower + width * unit, unit.shape).copy()
    weights = np.broadcast_to(abs(width) * weights, unit.shape).copy()
    low, high = (np.broadcast_to(f(lower, upper), unit.shape) for f in (np.minimum, np.maximum))
    for has_low, has_high in ((True, False), (False, True), (False, False)):
        rows = (np.isfinite(low) == has_low) & (np.isfinite(high) == has_high)
        if rows.any():
            found = _place_beyond(
                count, axis, low if has_low else -math.inf, high if has_high else math.inf
            )
            places[rows], weights[rows] = found[0][rows], found[1][rows]
    return places, weights


def _place_beyond(count: int, axis: int, low: Any, high: Any) -> tuple[Column, Column]:
    """One of the limits, or both, is an infinite float."""
    is_upward = type(high) is float and high == math.inf
    if is_upward and type(low) is float and low == -math.inf:
        return _in_half_line(count, axis, True)
    distances, weights = _in_half_line(count, axis, False)
    end = low if is_upward else high
    scale = np.maximum(abs(end), 1)
    return end + (scale if is_upward else -scale) * distances, scale * weights


def spread(
    ranges: Sequence[Range],
    swept: Mapping[Node, NDArray[Any]],
    shape: tuple[int, ...],
    order: list[Node],
    count: int,
) -> Points:
    """`order` has the nodes that are to be computed. An inner integral counts as 1 here."""
    values: dict[Node, Any] = {node: 1.0 for node in order if node.operation is op.INTEGRAL}
    items = None
    if shape:
        last = math.prod(shape) - 1
        items = np.resize(np.r_[0, last, np.rint(_unit(ITEMS - 2, 0)[:, 0] * last)], count).astype(
            int
        )
        leaves = {node: node.value for node in order if node.operation is op.ITEMS}
        for node, array in (leaves | dict(swept)).items():
            values[node] = np.broadcast_to(array, shape).flat[items].reshape(count, 1) + 0.0
    weights: Any = None
    for axis, each in enumerate(ranges):
        lower, upper = each.lower.value, each.upper.value
        if type(lower) is not float or type(upper) is not float:
            known = values.copy()
            evaluate(in_order([each.lower, each.upper], enters_integrals=False), known)
            lower, upper = known[each.lower], known[each.upper]
        values[each.variable], along = _place(count, axis, lower, upper)
        weights = along if weights is None else weights * along
    return Points(values, items, weights[:, 0])


class Witnesses:
    """Tells a trace at which of many points a condition holds."""

    def __init__(
        self, ranges: Sequence[Range], swept: Mapping[Node, NDArray[Any]], shape: tuple[int, ...]
    ) -> None:
        limits = in_order(end for each in ranges for end in (each.lower, each.upper))
        with np.errstate(all="ignore"):
            self._values = spread(ranges, swept, shape, limits, MANY).values

    def __call__(self, condition: Node) -> NDArray[np.bool_] | None:
        """None if NumPy cannot tell, as with an inner integral."""
        if condition not in self._values:
            order = in_order([condition], known=self._values)
            if any(n.operation is op.INTEGRAL or n.operation is op.ITEMS for n in order):
                return None
            with np.errstate(all="ignore"):
                evaluate(order, self._values)
        truth: NDArray[np.bool_] = np.broadcast_to(self._values[condition] != 0, (MANY, 1))
        return truth
