"""One description for the calls of all five routines."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._formula.graph import Node

# Calls one of the user's functions: as it is, or traced.
Invoke = Callable[[Any, tuple[Any, ...]], Any]
# Takes an Invoke, the outer variables (the outermost first) and the call's `args`.
Varying = Callable[[Invoke, tuple[Any, ...], tuple[Any, ...]], Any]


@dataclass(slots=True)
class Axis:
    """A variable of integration."""

    limits: tuple[Any, Any] | Varying
    options: Mapping[str, Any] | Varying  # quad's keywords


@dataclass(slots=True)
class Call:
    function: Any  # of the variables, the innermost first, and then of `args`
    axes: Sequence[Axis]  # the outermost first
    args: tuple[Any, ...]
    may_sweep: bool = True  # an array among `args` may stand for its elements


def invoke_plainly(function: Any, args: tuple[Any, ...]) -> Any:
    return function(*args)


@dataclass(slots=True)
class Range:
    """An Axis, once it is traced."""

    variable: Node
    lower: Node
    upper: Node
    options: Mapping[str, Any]


def _first_number(limit: Any) -> float:
    return float(limit if type(limit) in (float, int) else np.ravel(limit)[0])


def call_somewhere(call: Call, args: tuple[Any, ...]) -> Any:
    """The real function's value at one point of the region, which is always the same."""
    point: tuple[float, ...] = ()
    for axis in call.axes:
        pair = axis.limits(invoke_plainly, point, args) if callable(axis.limits) else axis.limits
        lower, upper = sorted(map(_first_number, pair))
        lower = min(upper, 0) - 1 if lower == -math.inf else lower
        point += (lower + 0.618 * (max(abs(lower), 1) if upper == math.inf else upper - lower),)
    return call.function(*point[::-1], *args)
