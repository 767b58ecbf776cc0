"""Writes lazy values as formulas."""

import numbers
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import errors
from gpuq._client.elements import as_elements
from gpuq._formula import graph
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._formula.text import Writer, name_by_content
from gpuq._lazy.leaves import (
    EMBEDDED,
    LOCAL,
    REDUCER,
    SOURCE,
    Local,
    Mask,
    Reducer,
    Source,
    leaf,
    values_of,
)

# What NumPy makes of these operations on booleans.
_ON_BOOLEANS = {op.ADD: op.OR, op.MAX: op.OR, op.MULTIPLY: op.AND, op.MIN: op.AND}
_SHOWN_DEPTH = 2  # of reducers inside each other, whose text in full can grow exponentially


def constant(value: Any, shape: tuple[int, ...]) -> Node:
    """A number of any type; or an array on this side, which is sent along in `shape`."""
    if isinstance(value, np.ndarray) and value.ndim:
        return _local_array(value, shape)
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, numbers.Integral):
        return graph.number(value if isinstance(value, bool) else int(value))
    is_complex = isinstance(value, complex | np.complexfloating)
    return graph.number(complex(value) if is_complex else float(value))


def _local_array(array: NDArray[Any], shape: tuple[int, ...]) -> Node:
    """It keeps its type, so that integers stay exact."""
    if array.dtype.kind == "c":
        parts = (_local_array(part, shape) for part in (array.real, array.imag))
        return graph.apply(op.COMPLEX, *parts)
    if array.dtype == object:  # as a sum along an axis may be
        raise errors.UnsupportedError("an array in an expression has integers beyond 64 bits")
    own = as_elements(array, "an operand").copy()
    try:
        local = Local(name_by_content(own, shape), np.broadcast_to(own, shape))
    except ValueError:
        raise errors.InvalidError(f"the shape {array.shape} does not fit {shape}") from None
    return leaf(LOCAL, local, op.Kind.BOOL if own.dtype == bool else op.Kind.REAL)


def apply(operation: op.Operation, *operands: Node) -> Node:
    if all(operand.kind == op.Kind.BOOL for operand in operands):
        operation = _ON_BOOLEANS.get(operation, operation)
    return graph.apply(operation, *operands)


def conjunction(mask: Mask) -> Node:
    first, *rest = mask
    for condition in rest:
        first = graph.apply(op.AND, first, condition)
    return first


def _name(source: Source) -> str:
    """A name between backticks is never a constant."""
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", source.name, re.ASCII)
    is_constant = source.name in ("pi", "e", "inf", "nan")
    return source.name if is_plain and not is_constant else f"`{source.name}`"


class RequestWriter(Writer):
    """Writes the formulas of one request. `value_of` gives the results that they embed."""

    def __init__(self, roots: Iterable[Node], value_of: Callable[[Node], Any]) -> None:
        super().__init__()
        self._value_of = value_of
        for source in values_of(SOURCE, list(roots)):
            # Definitions are called _1, _2..., as some tables' columns are, and would hide them.
            if re.fullmatch("_[0-9]+", source.use()):
                self._definitions = max(self._definitions, int(source.name[1:]))

    def elements(self, root: Node) -> str:
        return self.write(graph.replace_leaves(root, self._resolve))

    def reducer(self, reducer: Reducer) -> str:
        parts = [
            self.write_enclosed(graph.replace_leaves(part, self._resolve))
            for part in (reducer.argument, *reducer.constants)
        ]
        return f"{reducer.function}({', '.join(parts)})"

    def _resolve(self, node: Node) -> Node:
        if node.operation is SOURCE:
            return graph.name(_name(node.value))
        if node.operation is LOCAL:
            self.arrays[node.value.name] = node.value.values
            return graph.name(node.value.name)
        if node.operation is EMBEDDED:
            result = constant(self._value_of(node.value.node), node.value.shape)
            return graph.replace_leaves(result, self._resolve)
        return node


def _text(root: Node, name_of: Callable[[Source | Reducer], str]) -> str:
    def named(node: Node) -> Node:
        if node.operation is EMBEDDED:
            return graph.replace_leaves(node.value.node, named)
        if node.operation is LOCAL:
            return graph.name(node.value.name)
        return graph.name(name_of(node.value)) if node.operation in (SOURCE, REDUCER) else node

    return Writer().write_enclosed(graph.replace_leaves(root, named))


def show(root: Node, depth: int = _SHOWN_DEPTH) -> str:
    """For people. It computes nothing."""

    def name_of(value: Source | Reducer) -> str:
        if isinstance(value, Source):
            return _name(value)
        if not depth:
            return f"{value.function}(...)"
        parts = [show(part, depth - 1) for part in (value.argument, *value.constants)]
        if value.axis is not None:
            parts.append(f"axis={value.axis}")
        if value.mask:
            parts.append(f"where={show(conjunction(value.mask), depth - 1)}")
        return f"{value.function}({', '.join(parts)})"

    return _text(root, name_of)


def mask_key(mask: Mask) -> frozenset[str]:
    """Equal for masks that say the same. Two arrays or results that read alike may differ."""
    return frozenset(_text(condition, lambda value: f"#{id(value)}") for condition in mask)
