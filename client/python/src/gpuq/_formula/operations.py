"""What a node of a graph can do: how that is written in a formula, and how NumPy computes it."""

import enum
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Kind(enum.IntEnum):
    """The type of a value. Integers count as real."""

    BOOL = 0
    REAL = 1
    COMPLEX = 2


class Rank(enum.IntEnum):
    """How tightly a piece of a formula binds."""

    ANY = 0
    OR = 1
    AND = 2
    COMPARISON = 3
    SUM = 4
    PRODUCT = 5
    SIGN = 6
    POWER = 7
    ATOM = 8


class InexpressibleError(TypeError):
    """No formula can say it. The message is a noun phrase, such as "abs of a list"."""


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    template: str  # with {0}, {1}, ... for the operands; empty for a leaf
    compute: Callable[..., Any] | None = None
    rank: Rank = Rank.ATOM
    operand_ranks: tuple[Rank, ...] = ()  # below which an operand needs parentheses; (): never
    kind: Kind | None = None  # None: real, or complex if an operand is
    takes_complex: bool = False
    is_on_cut: Callable[[Any], Any] | None = None  # where the sign of a zero picks the side
    is_reducer: bool = False  # over the elements of attached arrays
    table_axes: int = 0  # its operands are that many places, the points of each, and values
    repeated: list[int] = field(init=False)  # the operands that the template has more than once

    def __post_init__(self) -> None:
        places = re.findall(r"{(\d+)}", self.template)
        self.repeated = [int(place) for place in set(places) if places.count(place) > 1]


def function(name: str, arity: int, compute: Callable[..., Any] | None, **traits: Any) -> Operation:
    """A function of the formula language."""
    operands = ", ".join(f"{{{i}}}" for i in range(arity))
    return Operation(name, f"{name}({operands})", compute, **traits)


def derived(
    name: str, template: str, compute: Callable[..., Any] | None, **traits: Any
) -> Operation:
    """A function that the language lacks, written in terms of those that it has."""
    return Operation(name, template, compute, Rank.ANY, (Rank.ATOM,) * 8, **traits)


def _infix(symbol: str, compute: Callable[..., Any], rank: Rank, **traits: Any) -> Operation:
    tighter = Rank(rank + 1)
    # Comparisons chain, so one that is an operand of another needs its parentheses.
    left = tighter if rank == Rank.COMPARISON else rank
    spaced = symbol if rank == Rank.PRODUCT else f" {symbol} "
    return Operation(symbol, f"{{0}}{spaced}{{1}}", compute, rank, (left, tighter), **traits)


def on_negative_axis(z: Any) -> Any:
    return (z.imag == 0) & (z.real < 0)


def on_either_axis(z: Any) -> Any:
    return (z.imag == 0) | (z.real == 0)


def join_parts(real: Any, imag: Any) -> NDArray[np.complex128]:
    """Unlike real + 1j*imag, this keeps infinities and the signs of zeros."""
    joined = np.empty(np.broadcast(real, imag).shape, complex)
    joined.real, joined.imag = real, imag
    return joined


# Leaves, whose node holds a value.
NUMBER = Operation("number", "")  # written out
PARAMETER = Operation("parameter", "")  # sent beside the formula
CONSTANTS = (NUMBER, PARAMETER)
VARIABLE = Operation("variable", "")
NAME = Operation("name", "")  # text that the daemon knows, such as a resident array's name
ITEMS = Operation("items", "")  # an array, of which each result takes one element
ATTACHED = Operation("attached", "")  # an array that is sent, for a table or a reducer

# Its operands are the variable, the limits and the body.
INTEGRAL = Operation("integral", "integral({0}={1}:{2}, {3})", takes_complex=True)

ADD = _infix("+", np.add, Rank.SUM, takes_complex=True)
SUBTRACT = _infix("-", np.subtract, Rank.SUM, takes_complex=True)
MULTIPLY = _infix("*", np.multiply, Rank.PRODUCT, takes_complex=True)
DIVIDE = _infix("/", np.divide, Rank.PRODUCT, takes_complex=True)
MODULO = _infix("%", np.mod, Rank.PRODUCT)
FLOOR_DIVIDE = derived("//", "round(({0} - {0}%{1})/{1})", np.floor_divide)
POWER = Operation(
    "**",
    "{0}^{1}",
    np.power,
    Rank.POWER,
    (Rank.ATOM, Rank.ATOM),
    takes_complex=True,
    is_on_cut=on_negative_axis,
)
NEGATE = Operation("-", "-{0}", np.negative, Rank.SIGN, (Rank.POWER,), takes_complex=True)

LESS = _infix("<", np.less, Rank.COMPARISON, kind=Kind.BOOL)
LESS_EQUAL = _infix("<=", np.less_equal, Rank.COMPARISON, kind=Kind.BOOL)
GREATER = _infix(">", np.greater, Rank.COMPARISON, kind=Kind.BOOL)
GREATER_EQUAL = _infix(">=", np.greater_equal, Rank.COMPARISON, kind=Kind.BOOL)
EQUAL = _infix("==", np.equal, Rank.COMPARISON, kind=Kind.BOOL, takes_complex=True)
NOT_EQUAL = _infix("!=", np.not_equal, Rank.COMPARISON, kind=Kind.BOOL, takes_complex=True)
AND = _infix("&&", np.logical_and, Rank.AND, kind=Kind.BOOL)
OR = _infix("||", np.logical_or, Rank.OR, kind=Kind.BOOL)
XOR = derived("xor", "!{0} != !{1}", np.logical_xor, kind=Kind.BOOL)
NOT = Operation("not", "!{0}", np.logical_not, Rank.SIGN, (Rank.ATOM,), kind=Kind.BOOL)
WHERE = function("where", 3, np.where, takes_complex=True)

ABS = function("abs", 1, np.abs, kind=Kind.REAL, takes_complex=True)
REAL = function("real", 1, np.real, kind=Kind.REAL, takes_complex=True)
IMAG = function("imag", 1, np.imag, kind=Kind.REAL, takes_complex=True)
ANGLE = function("arg", 1, np.angle, kind=Kind.REAL, takes_complex=True, is_on_cut=on_negative_axis)
CONJUGATE = function("conj", 1, np.conj, takes_complex=True)
COMPLEX = function("complex", 2, join_parts, kind=Kind.COMPLEX)
FLOAT = function("float", 1, np.positive)
MIN = function("min", 2, np.minimum)
MAX = function("max", 2, np.maximum)

# These stand for AND, OR, XOR and NOT, on conditions alone.
BITWISE = {
    Operation("&", ""): AND,
    Operation("|", ""): OR,
    Operation("^", ""): XOR,
    Operation("~", ""): NOT,
}
BIT_AND, BIT_OR, BIT_XOR, INVERT = BITWISE
