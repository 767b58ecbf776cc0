"""Turns lazy values into as few requests as the daemon's reductions allow."""

import copy
import dataclasses
import graphlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client import reductions
from gpuq._client.arrays import Description, Destination
from gpuq._client.connections import Connections
from gpuq._client.elements import EXACT
from gpuq._client.options import Setting
from gpuq._formula import graph
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._lazy import arithmetic
from gpuq._lazy.leaves import PENDING, REDUCER, Mask, Reducer, reducers_in, values_of
from gpuq._lazy.writing import RequestWriter, conjunction, mask_key
from gpuq.reductions import Keyed

_OF_NOTHING = {"sum": 0, "count": 0, "any": 0, "all": 1, "prod": 1, "norm": 0}


def _result_of(reducer: Reducer) -> Any:
    if isinstance(reducer.result, errors.Error):
        raise reducer.result
    return copy.copy(reducer.result)  # the caller may write into an array


def value_of(root: Node) -> Any:
    """Of arithmetic on reducers that have been settled."""
    return arithmetic.evaluate(root, _result_of)


def _by_pass(reducers: Iterable[Reducer]) -> list[list[Reducer]]:
    """A request has one shape, one filter and one axis."""
    passes = defaultdict(list)
    for reducer in reducers:
        passes[reducer.shape, reducer.axis, mask_key(reducer.mask)].append(reducer)
    return list(passes.values())


def _in_rounds(reducers: Iterable[Reducer]) -> Iterator[tuple[Reducer, ...]]:
    """Those that are pending, each once and after all whose results it needs. A user's loop
    makes chains of any length, in which each may need all the earlier ones."""
    needs: dict[Reducer, list[Reducer]] = {}
    found = [reducer for reducer in reducers if reducer.result is PENDING]
    for reducer in found:
        if reducer not in needs:
            inner = reducers_in(reducer.parts())
            needs[reducer] = [each for each in inner if each.result is PENDING]
            found += needs[reducer]
    order = graphlib.TopologicalSorter(needs)
    order.prepare()
    while ready := order.get_ready():
        yield ready
        order.done(*ready)


class Computer:
    def __init__(self, connections: Connections, setting: Setting) -> None:
        self._connections = connections
        self._context = reductions.Context(setting, {})

    def settle(self, reducers: Iterable[Reducer]) -> None:
        """Gives each its result."""
        for ready in _in_rounds(reducers):
            for together in _by_pass(ready):
                for reducer, result in zip(together, self._reduce(together, None), strict=True):
                    kept = reducer.kept_shape
                    reducer.result = np.reshape(result, kept) if kept else result

    def values(self, roots: list[Node]) -> list[Any]:
        """Of arithmetic on reducers."""
        self.settle(values_of(REDUCER, roots))
        return [value_of(root) for root in roots]

    def grouped(
        self, roots: list[Node], key: Node, mask: Mask, shape: tuple[int, ...]
    ) -> tuple[NDArray[Any], list[NDArray[Any]]]:
        """The keys that pass the mask, and each root's value for each."""
        self.settle(reducers_in([key, *mask]))
        filtered = {}
        for reducer in values_of(REDUCER, roots):
            _check_groupable(reducer, mask, shape)
            filtered[reducer] = dataclasses.replace(reducer, mask=mask + reducer.mask)
        wanted = list(filtered.values())
        # A reducer with a filter of its own may lack some keys.
        complete = next((each for each in wanted if mask_key(each.mask) == mask_key(mask)), None)
        if complete is None:
            wanted.append(complete := Reducer("count", key, (), mask, shape, None))
        results: dict[Reducer, Keyed] = {}
        for together in _by_pass(wanted):
            results.update(zip(together, self._reduce(together, key), strict=True))
        keys = results[complete].keys

        def column(reducer: Reducer) -> NDArray[Any]:
            return _for_keys(keys, results[filtered[reducer]], reducer.function)

        columns = [arithmetic.evaluate(root, column) for root in roots]
        return keys.astype(bool) if key.kind == op.Kind.BOOL else keys, columns

    def elements(self, root: Node) -> NDArray[Any]:
        if root.kind == op.Kind.COMPLEX:
            real, imag = (self.elements(graph.apply(part, root)) for part in (op.REAL, op.IMAG))
            return op.join_parts(real, imag)
        writer, formula = self._write(root)
        dtype = _dtype_of(root, None)
        return self._connections.use_with(
            writer.arrays,
            lambda: formula,
            self._context.setting,
            lambda connection: reductions.fetch_values(connection, formula, dtype, self._context),
        )

    def prepare_store(
        self, root: Node, dtype: DTypeLike | None
    ) -> Callable[[Destination], Description]:
        """Writes the request, which the returned function makes."""
        writer, formula = self._write(root)
        dtype = _dtype_of(root, dtype)
        return lambda to: self._connections.use_with_any(
            writer.arrays,
            [formula],
            self._context.setting,
            lambda connection: reductions.evaluate(connection, to, formula, dtype, self._context),
        )

    def _write(self, root: Node) -> tuple[RequestWriter, str]:
        self.settle(reducers_in([root]))
        writer = RequestWriter([root], value_of)
        return writer, writer.elements(root)

    def _reduce(self, reducers: Sequence[Reducer], key: Node | None) -> list[Any]:
        mask, axis = reducers[0].mask, reducers[0].axis
        parts = [part for reducer in reducers for part in reducer.parts()]
        writer = RequestWriter(parts if key is None else [*parts, key], value_of)
        formulas = [writer.reducer(reducer) for reducer in reducers]
        where = writer.elements(conjunction(mask)) if mask else None
        by = None if key is None else writer.elements(key)
        try:
            return self._connections.use_with_any(
                writer.arrays,
                [*formulas, where, by],
                self._context.setting,
                lambda it: reductions.reduce(it, formulas, where, by, axis, self._context),
            )
        except errors.LimitError:  # a pass takes only so many arrays and sums
            if len(reducers) == 1:
                raise
        half = len(reducers) // 2
        return self._reduce(reducers[:half], key) + self._reduce(reducers[half:], key)


def _dtype_of(root: Node, given: DTypeLike | None) -> DTypeLike | None:
    return bool if given is None and root.kind == op.Kind.BOOL else given


def _check_groupable(reducer: Reducer, mask: Mask, shape: tuple[int, ...]) -> None:
    if reducer.shape != shape or reducer.axis is not None or reducer.kept_shape:
        raise errors.InvalidError(
            f"the keys have the shape {shape}, so {reducer.function} must run over all of an array "
            "of that shape and give one number"
        )
    if reducers_in([part for part in reducer.parts() if part not in mask]):
        raise errors.UnsupportedError(
            f"by key, the daemon cannot yet use one reducer's result inside {reducer.function}; "
            "for the result over the whole table, write float() around the inner one"
        )


def _for_keys(keys: NDArray[Any], result: Keyed, function: str) -> NDArray[Any]:
    if len(result.keys) == len(keys):
        return result.values
    nothing = _OF_NOTHING.get(function, math.nan)
    is_large = result.values.dtype.kind != "f" and np.any(abs(result.values.astype(float)) >= EXACT)
    dtype = object if is_large and math.isnan(nothing) else np.result_type(result.values, nothing)
    values = np.full(len(keys), nothing, dtype)
    values[np.searchsorted(keys, result.keys)] = result.values
    return values
