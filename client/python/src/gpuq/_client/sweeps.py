"""Turns arrays that broadcast together into the sweeps of a request."""

import math
from collections.abc import Mapping
from ctypes import c_size_t
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import errors
from gpuq._client import abi
from gpuq._client.library import encode, listed

Swept = Mapping[str, NDArray[Any]]


def broadcast_shape(swept: Swept) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*[array.shape for array in swept.values()])
    except ValueError:
        shapes = ", ".join(f"{name} has {array.shape}" for name, array in swept.items())
        raise errors.InvalidError(f"the arrays' shapes do not broadcast: {shapes}") from None


def _grid_order(swept: Swept, shape: tuple[int, ...]) -> list[str] | None:
    """The names from the slowest to the fastest, if the arrays form an outer product."""
    axes = {
        name: [axis for axis in range(-array.ndim, 0) if array.shape[axis] > 1]
        for name, array in swept.items()
    }
    order = sorted(swept, key=axes.__getitem__)
    covered = [axis for name in order for axis in axes[name]]
    needed = [axis for axis in range(-len(shape), 0) if shape[axis] > 1]
    return order if covered == needed and len(order) <= abi.MAX_GRID_DIMS else None


def _set_lists(options: abi.IntegrateOptions, lists: Swept, items: int) -> None:
    lists = {name: np.ascontiguousarray(values) for name, values in lists.items()}
    options.sweeps = listed(
        abi.Sweep, [(encode(name), 0, 0, values.ctypes.data) for name, values in lists.items()]
    )
    options.sweep_count = len(lists)
    options.items = items
    options.grid = None
    options.lists = lists  # keeps the values alive


def set_sweeps(options: abi.IntegrateOptions, swept: Swept, shape: tuple[int, ...]) -> None:
    """All the items, in C order. Of an outer product, only the axes are sent."""
    items = math.prod(shape)
    if all(array.size == items for array in swept.values()):
        _set_lists(options, swept, items)
    elif order := _grid_order(swept, shape):
        _set_lists(options, {name: swept[name] for name in order}, items)
        options.grid = listed(c_size_t, [swept[name].size for name in order])
    else:
        _set_lists(options, {name: np.broadcast_to(swept[name], shape) for name in swept}, items)


def set_stretch(
    options: abi.IntegrateOptions, swept: Swept, shape: tuple[int, ...], start: int, stop: int
) -> None:
    """Those from `start` to before `stop`."""
    lists = {name: np.broadcast_to(array, shape).flat[start:stop] for name, array in swept.items()}
    _set_lists(options, lists, stop - start)
