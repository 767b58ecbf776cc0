"""Sums, products and extremes of traced arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._formula import graph
from .._formula import operations as op
from .._formula.operations import Operation
from . import arrays, values
from .arrays import FEW_CELLS, Array
from .state import refuse
from .values import Scalar

_MOST_RESULTS = 32  # each reduced row sends its arrays, of which a request may have 64


def _over_data(name: str, ufunc: np.ufunc) -> Operation:
    """When it is computed, the points lie along the first axis and the data along the last."""
    compute = functools.partial(ufunc.reduce, axis=-1, keepdims=True)
    return op.function(name, 1, compute, takes_complex=name in ("sum", "prod"), is_reducer=True)


_OVER_DATA = {
    op.ADD: _over_data("sum", np.add),
    op.MULTIPLY: _over_data("prod", np.multiply),
    op.MIN: _over_data("min", np.minimum),
    op.MAX: _over_data("max", np.maximum),
}
_OF_NOTHING = {op.ADD: 0.0, op.MULTIPLY: 1.0, op.AND: True, op.OR: False}


def _is_data(array: Array) -> bool:
    return bool(array.node and array.node.uses & graph.HAS_ITEMS) and array.size > FEW_CELLS


def _reduce_whole(operation: Operation, array: Array) -> Any:
    if _is_data(array) and operation in _OVER_DATA:
        assert array.node is not None
        term = graph.replace_items(
            array.node, lambda data: graph.attached(np.broadcast_to(data, array.shape).ravel())
        )
        return Scalar(values.build(_OVER_DATA[operation], term))
    if array.size == 0 and operation in _OF_NOTHING:
        return _OF_NOTHING[operation]
    return functools.reduce(functools.partial(values.apply, operation), array.copy().cells.flat)


def reduce(operation: Operation, a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    array = arrays.as_array(a)
    axes = range(array.ndim) if axis is None else np.arange(array.ndim)[np.atleast_1d(axis)]
    kept = tuple(1 if i in axes else length for i, length in enumerate(array.shape))
    if math.prod(kept) == 1:
        result = arrays.cells_of(_reduce_whole(operation, array)).reshape(kept)
    elif array.node is not None and array.size // math.prod(kept) <= FEW_CELLS < array.size:
        return _reduce_short_axes(operation, array, list(axes), kept if keepdims else None)
    else:
        if _is_data(array) and math.prod(kept) > _MOST_RESULTS and array.size > arrays.MOST_CELLS:
            refuse(f"a reduction of a large array to more than {_MOST_RESULTS} values")
        source = array if math.prod(kept) <= _MOST_RESULTS else arrays.as_array(array.copy().cells)
        result = np.empty(kept, object)
        for index in np.ndindex(kept):
            row = tuple(slice(None) if i in axes else at for i, at in enumerate(index))
            result[index] = _reduce_whole(operation, source.copy()[row])
    return arrays.from_cells(result if keepdims else result.squeeze(tuple(axes)))


def _reduce_short_axes(
    operation: Operation, array: Array, axes: list[int], shape: tuple[int, ...] | None
) -> Any:
    """Combines whole slices, so that the result is uniform too."""
    front = array.copy().rearranged(lambda data: np.moveaxis(data, axes, range(len(axes))))
    slices = (front[index] for index in np.ndindex(front.shape[: len(axes)]))
    result = functools.reduce(functools.partial(values.apply, operation), slices)
    return result.reshape(shape) if shape else result


def reducer(operation: Operation) -> Callable[..., Any]:
    def call(a: Any, axis: Any = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
        return reduce(
            operation, a if dtype is None else arrays.as_array(a).astype(dtype), axis, keepdims
        )

    return call


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = reduce(op.ADD, a, axis, keepdims)
    return total / (arrays.as_array(a).size // np.size(total))


def var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    array = arrays.as_array(a)
    total = reduce(op.ADD, abs(array - mean(array, axis, keepdims=True)) ** 2, axis, keepdims)
    return total / (array.size // np.size(total) - ddof)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    array = a if b is None else a + np.zeros(np.shape(b))
    top = reduce(op.MAX, array, axis, keepdims=True)
    terms = np.exp(array - top) if b is None else b * np.exp(array - top)
    total = np.log(reduce(op.ADD, terms, axis, keepdims=True)) + top
    return total if keepdims else np.squeeze(total, axis)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if np.ndim(y) != 1:
        refuse("the trapezoid rule on an array of several axes")
    widths = dx if x is None else x[1:] - x[:-1]
    return reduce(op.ADD, widths * (y[1:] + y[:-1]) / 2, axis)
