"""Arithmetic on the results of reducers, which is done here. Integers stay exact."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuq._formula import graph
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._lazy.leaves import REDUCER, Reducer

_KEEP_INTEGERS = {op.ADD, op.SUBTRACT, op.MULTIPLY, op.NEGATE, op.ABS, op.MIN, op.MAX}
_DIVISIONS = {op.DIVIDE, op.FLOOR_DIVIDE, op.MODULO}


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) or np.asarray(value).dtype.kind in "biuO"


def _is_exact(node: Node, operands: list[Any]) -> bool:
    """Whether Python's integers can do it."""
    if not all(map(_is_integer, operands)):
        return False
    if node.operation in _DIVISIONS:
        return bool(np.all(operands[1] != 0))
    if node.operation is op.POWER:
        return bool(np.all(operands[1] >= 0))
    return node.operation in _KEEP_INTEGERS or node.operation.rank == op.Rank.COMPARISON


def _narrow(value: Any) -> Any:
    """A Python number, or an array of the plainest type that holds it exactly."""
    if isinstance(value, np.ndarray) and value.ndim:
        if value.dtype != object:
            return value
        plain = np.array(value.tolist())
        is_rounded = plain.dtype == float and any(type(item) is int for item in value.flat)
        return value if is_rounded else plain
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def _apply(node: Node, operands: list[Any]) -> Any:
    compute = node.operation.compute
    assert compute
    if _is_exact(node, operands):
        return _narrow(compute(*[np.asarray(operand, object) for operand in operands]))
    with np.errstate(all="ignore"):
        inexact = [np.asarray(each, float) if _is_integer(each) else each for each in operands]
        return _narrow(compute(*inexact))


def evaluate(root: Node, result_of: Callable[[Reducer], Any]) -> Any:
    values: dict[Node, Any] = {}
    for node in graph.in_order([root]):
        if node.operands:
            value = _apply(node, [values[operand] for operand in node.operands])
        else:
            value = result_of(node.value) if node.operation is REDUCER else node.value
        values[node] = _narrow(np.asarray(value, bool)) if node.kind == op.Kind.BOOL else value
    return values[root]
