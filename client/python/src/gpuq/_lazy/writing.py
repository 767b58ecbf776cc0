"""Writes lazy values as formulas."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import errors
from gpuq._formula import graph
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._formula.text import Writer
from gpuq._lazy.leaves import (
    EMBEDDED,
    REDUCER,
    SOURCE,
    Mask,
    Reducer,
    Source,
    reducers_in,
    values_of,
)


def constant(value: Any, shape: tuple[int, ...]) -> Node:
    """A number; or an array on this side, which is sent along in `shape`."""
    if isinstance(value, np.ndarray) and value.ndim:
        return _local_array(value, shape)
    return graph.number(value.item() if isinstance(value, np.generic | np.ndarray) else value)


def _local_array(array: NDArray[Any], shape: tuple[int, ...]) -> Node:
    if array.dtype.kind in "iuO" and array.size and max(-int(array.min()), array.max()) > 2**53:
        raise errors.UnsupportedError(
            "a NumPy array in an expression goes as doubles, which would round its integers: "
            "put it first"
        )
    try:
        node = graph.attached(np.broadcast_to(array, shape))
    except ValueError:
        raise errors.InvalidError(f"the shape {array.shape} does not fit {shape}") from None
    return graph.apply(op.NOT_EQUAL, node, graph.number(0)) if array.dtype == bool else node


def conjunction(mask: Mask) -> Node:
    first, *rest = mask
    for condition in rest:
        first = graph.apply(op.AND, first, condition)
    return first


def _replace_leaves(root: Node, replace: Callable[[Node], Node]) -> Node:
    new: dict[Node, Node] = {}
    for node in graph.in_order([root]):
        if node.operands:
            operands = tuple(new[operand] for operand in node.operands)
            new[node] = Node(node.operation, operands, node.kind, 0, None)
        else:
            new[node] = replace(node)
    return new[root]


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
        return self.write(_replace_leaves(root, self._resolve))

    def reducer(self, reducer: Reducer) -> str:
        parts = [
            self.write_enclosed(_replace_leaves(part, self._resolve))
            for part in (reducer.argument, *reducer.constants)
        ]
        return f"{reducer.function}({', '.join(parts)})"

    def _resolve(self, node: Node) -> Node:
        if node.operation is SOURCE:
            return graph.name(_name(node.value))
        if node.operation is EMBEDDED:
            return constant(self._value_of(node.value.node), node.value.shape)
        return node


def _shown(node: Node) -> Node:
    value = node.value
    if node.operation is SOURCE:
        return graph.name(_name(value))
    if node.operation is EMBEDDED:
        return _replace_leaves(value.node, _shown)
    if node.operation is REDUCER:
        parts = [show(part) for part in (value.argument, *value.constants)]
        if value.axis is not None:
            parts.append(f"axis={value.axis}")
        if value.mask:
            parts.append(f"where={show(conjunction(value.mask))}")
        return graph.name(f"{value.function}({', '.join(parts)})")
    return node


def show(root: Node) -> str:
    """For people. It computes nothing."""
    return Writer().write_enclosed(_replace_leaves(root, _shown))


def mask_key(mask: Mask) -> frozenset[object]:
    """Equal for masks that say the same. Two results that read alike may be of different data."""
    return frozenset((show(condition), *reducers_in([condition])) for condition in mask)
