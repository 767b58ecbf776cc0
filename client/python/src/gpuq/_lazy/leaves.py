"""The leaves that lazy values add to the graphs of `_formula`, whose nodes hold these objects."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from gpuq import errors
from gpuq._client.arrays import Description
from gpuq._formula import graph
from gpuq._formula.graph import Node
from gpuq._formula.operations import Kind, Operation

Mask = tuple[Node, ...]  # conditions that must all hold


@dataclass(eq=False)
class Source:
    """A resident array."""

    name: str  # as a formula has it, but for backticks
    description: Description
    fate: str = ""  # once the name has passed to other data: how

    def use(self) -> str:
        """The name, if it still means this array."""
        if self.fate:
            raise errors.NotFoundError(f"the array {self.name} {self.fate}")
        return self.name


PENDING: Any = object()


@dataclass(eq=False)
class Reducer:
    """One call of a reducer, as in quantile(argument, *constants)."""

    function: str
    argument: Node
    constants: tuple[Node, ...]
    mask: Mask
    shape: tuple[int, ...]  # of the argument
    axis: int | None
    kept_shape: tuple[int, ...] | None = None  # of the result, under keepdims
    result: Any = PENDING  # or the exception that computing it gave

    def parts(self) -> list[Node]:
        return [self.argument, *self.constants, *self.mask]


@dataclass(eq=False)
class Embedded:
    """Arithmetic on reducers inside an expression over elements, as in x - x.mean()."""

    node: Node
    shape: tuple[int, ...]  # that it is broadcast to


@dataclass(eq=False)
class Local:
    """A copy of an array on this side, which is sent along."""

    name: str  # from its content
    values: NDArray[Any]


SOURCE = Operation("source", "")
LOCAL = Operation("local", "")
REDUCER = Operation("reducer", "")
EMBEDDED = Operation("embedded", "")


def leaf(operation: Operation, value: Source | Local | Reducer | Embedded, kind: Kind) -> Node:
    return Node(operation, (), kind, 0, value)


def values_of(operation: Operation, roots: list[Node]) -> list[Any]:
    """What the leaves of one kind hold. This does not look inside reducers."""
    return [node.value for node in graph.in_order(roots) if node.operation is operation]


def reducers_in(elements: list[Node]) -> list[Reducer]:
    return values_of(REDUCER, [each.node for each in values_of(EMBEDDED, elements)])
