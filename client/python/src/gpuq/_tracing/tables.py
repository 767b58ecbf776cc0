"""Traced look-ups in arrays of numbers, which become the formula language's tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.operations import Operation
from . import arrays, values
from .paths import decide
from .state import active, refuse
from .values import Scalar

_FEW_STEPS = 8  # up to here, comparisons cost less than sending a table


INTERP = op.function("interp", 3, np.interp, table_axes=1)


def look_up(operation: Operation, places: list[Any], *table: NDArray[Any]) -> Any:
    """The last array of `table` has the values, which may be complex."""
    *axes, data = table
    if data.dtype.kind == "c":
        parts = (look_up(operation, places, *axes, part) for part in (data.real, data.imag))
        return values.apply(op.COMPLEX, *parts)
    return values.apply(operation, *places, *(Scalar(graph.attached(array)) for array in table))


def fixed(array: Any, role: str) -> NDArray[Any]:
    array = arrays.plain(array)
    if arrays.holds_traced(array):
        refuse(f"{role} that depend on the variable")
    return np.asarray(array, complex if np.iscomplexobj(array) else float)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    points, data = fixed(xp, "a table's points"), fixed(fp, "a table's values")
    if period is not None:
        x, order = x % abs(period), np.argsort(points % abs(period))
        points, data = points[order] % abs(period), data[order]
        points = np.r_[points[-1] - abs(period), points, points[0] + abs(period)]
        return look_up(INTERP, [x], points, np.r_[data[-1], data, data[0]])
    if not np.all(np.diff(points) >= 0):
        refuse("numpy.interp with points that do not ascend, for which its result has no meaning")
    result = look_up(INTERP, [x], points, data)
    if left is not None:
        result = values.where(x < points[0], left, result)
    return result if right is None else values.where(x > points[-1], right, result)


def steps(x: Any, edges: NDArray[Any], levels: NDArray[Any]) -> Any:
    """levels[i], where i counts the ascending edges that are at most x."""
    if len(edges) <= _FEW_STEPS:
        result = levels[-1]
        for edge, level in zip(edges[::-1], levels[-2::-1], strict=True):
            result = values.where(x < edge, level, result)
        return result
    is_last = np.r_[edges[1:] > edges[:-1], True]
    edges, levels = edges[is_last], levels[np.r_[True, is_last]]
    return look_up(INTERP, [x], np.repeat(edges, 2), np.repeat(levels, 2)[1:-1])


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    edges = fixed(a, "sorted points")
    if not np.all(np.diff(edges) >= 0):
        refuse("a search among points that do not ascend")
    counts = np.arange(len(edges) + 1)
    return steps(v, edges if side == "right" else np.nextafter(edges, np.inf), counts)


def raise_if_caught(condition: Any, error: Exception) -> None:
    """With no `except` about, NaN stands for the error, and no branch is needed."""
    if active().handlers and np.any(condition):
        raise error


def _element(container: Any, index: Scalar) -> Any:
    """container[index], for an index that depends on the variable."""
    length = len(container)
    numbers = np.asarray(container) if not arrays.holds_traced(container) else None
    if numbers is not None and numbers.ndim == 1 and numbers.dtype.kind in "iufc" and length > 1:
        raise_if_caught((index < -length) | (index >= length), IndexError("index out of range"))
        position = values.where(index < 0, index + length, index)
        found = look_up(INTERP, [position], np.arange(length), numbers)
        return values.where((index >= -length) & (index < length), found, np.nan)
    for position in (*range(length), *range(-length, 0)):
        if decide((index == position).node):
            return container[position]
    raise IndexError("index out of range")


def subscript(pair: tuple[Any, Any]) -> Any:
    """container[index], where a list or one of NumPy's arrays may get a traced index."""
    container, index = pair
    if type(index) is arrays.Array and index.ndim == 0:
        index = index.item()
    is_position = type(index) is Scalar and index.kind == op.Kind.REAL
    if is_position and isinstance(container, list | tuple | np.ndarray):
        return _element(container, index)
    if type(container) is np.ndarray and arrays.holds_traced(index):
        return container[arrays.fixed_index(index)]
    if type(container) is Scalar:
        return arrays.as_array(container)[index]
    return container[index]
