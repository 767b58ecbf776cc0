"""One description for the calls of all five routines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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
