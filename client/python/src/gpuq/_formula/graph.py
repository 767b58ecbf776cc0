"""The nodes of an expression, and walks over them. No walk recurses, since loops make chains."""

import itertools
import operator
import threading
from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import operations as op
from .operations import InexpressibleError, Kind, Operation

Number = bool | int | float | complex

HAS_ITEMS = 1  # in Node.uses; variable number i has the bit 2 << i
_STEPPED = {"floor", "ceil", "rint", "trunc", "sign", "heaviside", "//"}
_BOOL, _REAL, _COMPLEX = Kind  # which are slow to look up in their class
_serials = itertools.count()


class Node:
    """Never changed once made, and compared by identity."""

    __slots__ = ("kind", "operands", "operation", "serial", "uses", "value")

    def __init__(
        self, operation: Operation, operands: "tuple[Node, ...]", kind: Kind, uses: int, value: Any
    ) -> None:
        self.operation = operation
        self.operands = operands
        self.kind = kind
        self.uses = uses  # bits for the free variables, and HAS_ITEMS
        self.value = value  # of a leaf
        self.serial = next(_serials)  # higher than those of its operands

    @property
    def is_stepped(self) -> bool:
        """Its value is exact, and changes by jumps alone."""
        return self.kind == Kind.BOOL or self.operation.name in _STEPPED


class _Sharing(threading.local):
    """While a thread has a table here, equal expressions that it makes are one node."""

    nodes: dict[object, Node] | None = None


sharing = _Sharing()

_KINDS = {bool: Kind.BOOL, int: Kind.REAL, float: Kind.REAL, complex: Kind.COMPLEX}


def _leaf(operation: Operation, key: object, value: Any, kind: Kind, uses: int = 0) -> Node:
    node, nodes = Node(operation, (), kind, uses, value), sharing.nodes
    return node if nodes is None else nodes.setdefault((operation, key), node)


def number(value: Number, operation: Operation = op.NUMBER) -> Node:
    """Takes Python's own numbers, and not NumPy's. A PARAMETER is one that may differ the next
    time, and so stays out of the formula's text."""
    kind = type(value)
    # The key tells 1 from 1.0 and 0.0 from -0.0, and is the same for all NaNs.
    key = operation, value if kind is float and value and value == value else repr(value)
    nodes = sharing.nodes
    if nodes is None:
        return Node(operation, (), _KINDS[kind], 0, value)
    if key not in nodes:
        nodes[key] = Node(operation, (), _KINDS[kind], 0, value)
    return nodes[key]


def variable(index: int, name: str, kind: Kind = Kind.REAL) -> Node:
    """The variables of one expression count from 0, the outermost first."""
    return _leaf(op.VARIABLE, (index, name), name, kind, 2 << index)


def name(text: str, kind: Kind = Kind.REAL) -> Node:
    """`text` goes into the formula as it is."""
    return _leaf(op.NAME, text, text, kind)


class _Content(bytes):
    """Equal bytes are found by comparing, which is many times quicker than hashing them all."""

    def __hash__(self) -> int:
        return hash(self[:: len(self) // 251 + 1])


def items(array: NDArray[Any]) -> Node:
    """Holds a copy."""
    kind = {"b": Kind.BOOL, "c": Kind.COMPLEX}.get(array.dtype.kind, Kind.REAL)
    data = _Content(array.tobytes())
    copy = np.frombuffer(data, array.dtype).reshape(array.shape)
    return _leaf(op.ITEMS, (array.shape, array.dtype, data), copy, kind, HAS_ITEMS)


def attached(array: NDArray[Any]) -> Node:
    """Holds a copy, in doubles. The daemon's arrays are real, so a complex one becomes two."""
    if array.dtype.kind == "c":
        return apply(op.COMPLEX, attached(array.real), attached(array.imag))
    data = _Content(np.asarray(array, float).tobytes())
    copy = np.frombuffer(data).reshape(array.shape)
    return _leaf(op.ATTACHED, (array.shape, data), copy, Kind.REAL)


def apply(operation: Operation, *operands: Node) -> Node:
    nodes = sharing.nodes
    if nodes is not None and (known := nodes.get((operation, operands))) is not None:
        return known
    uses, widest = 0, _BOOL
    for operand in operands:
        uses |= operand.uses
        if operand.kind > widest:
            widest = operand.kind
    if operation in op.BITWISE:
        if widest is not _BOOL:
            hint = " (a power is **)" if operation is op.BIT_XOR else ""
            raise InexpressibleError(f"{operation.name} of numbers that are not conditions{hint}")
        return apply(op.BITWISE[operation], *operands)
    if widest is _COMPLEX and not operation.takes_complex:
        raise InexpressibleError(f"{operation.name} of a complex number")
    kind = operation.kind
    if operation is op.WHERE:
        kind = max(operands[1].kind, operands[2].kind)
    elif operation is op.INTEGRAL:
        bound, lower, upper, body = operands
        uses = lower.uses | upper.uses | body.uses & ~bound.uses
    if kind is None:
        kind = widest or _REAL
    node = Node(operation, operands, kind, uses, None)
    if nodes is not None:
        nodes[operation, operands] = node
    return node


def arithmetic(operation: Operation, left: Node, right: Node) -> Node:
    """A quicker `apply` for + - * and /, which take any operands."""
    kind = _COMPLEX if left.kind is _COMPLEX or right.kind is _COMPLEX else _REAL
    operands = left, right
    node, nodes = Node(operation, operands, kind, left.uses | right.uses, None), sharing.nodes
    return node if nodes is None else nodes.setdefault((operation, operands), node)


_serial_of = operator.attrgetter("serial")


def in_order(
    roots: Iterable[Node],
    enters_integrals: bool = True,
    known: Container[Node] = (),
    shared: set[Node] | None = None,
) -> list[Node]:
    """Each node that the roots reach, once, and after its operands; but none that is `known`.

    Adds to `shared` those that are reached more than once.
    """
    found: set[Node] = set()
    reached = [*roots]
    for node in reached:  # which grows
        if node in found:
            if shared is not None:
                shared.add(node)
        elif node not in known:
            found.add(node)
            if enters_integrals or node.operation is not op.INTEGRAL:
                reached += node.operands
    return sorted(found, key=_serial_of)


def replace_leaves(
    root: Node, replacement: Callable[[Node], Node], build: Callable[..., Node] = apply
) -> Node:
    """The same expression, with another node for each leaf. What that leaves alone stays shared."""
    new: dict[Node, Node] = {}
    for node in in_order([root]):
        operands = tuple(new[operand] for operand in node.operands)
        if not operands:
            new[node] = replacement(node)
        else:
            new[node] = node if operands == node.operands else build(node.operation, *operands)
    return new[root]


def replace_items(
    root: Node, replacement: Callable[[NDArray[Any]], Node], build: Callable[..., Node] = apply
) -> Node:
    """The same, for the leaves of items alone."""
    return replace_leaves(
        root, lambda leaf: replacement(leaf.value) if leaf.operation is op.ITEMS else leaf, build
    )
