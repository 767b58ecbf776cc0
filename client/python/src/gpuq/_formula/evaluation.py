"""Computes a graph with NumPy, at many points at once."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import operations as op
from .graph import Node
from .operations import InexpressibleError, Kind


def evaluate(
    order: Iterable[Node], values: dict[Node, Any], disturb: Callable[[Any], Any] | None = None
) -> None:
    """Adds each node to `values`, which must have the variables and the leaves of items.

    Points lie along the first of two axes, and the data of a reducer along the second. Conditions
    are 0.0 or 1.0, as in a formula. `disturb` may change each result.
    """
    value_of, condition = values.__getitem__, Kind.BOOL
    for node in order:
        if node in values:
            continue
        operation = node.operation
        if operation.compute is not None:
            result = operation.compute(*map(value_of, node.operands))
            if node.kind is condition:
                result = np.asarray(result, float)
            values[node] = disturb(result) if disturb else result
        elif operation in op.CONSTANTS:
            values[node] = node.value if type(node.value) is complex else float(node.value)
        elif operation is op.ATTACHED:
            values[node] = node.value
        else:
            raise InexpressibleError("a traced value that was kept from another call")
