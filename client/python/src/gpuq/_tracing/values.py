"""Traced numbers, and operations on any mixture of them with arrays and plain numbers."""

import cmath
import functools
import math
import numbers
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from .._formula.operations import InexpressibleError, Kind, Operation
from .._formula.operators import Operators
from .._formula.ufuncs import operations_of
from .paths import decide
from .state import current, refuse

_PLAIN_TYPES: dict[Kind, type] = {Kind.BOOL: bool, Kind.REAL: float, Kind.COMPLEX: complex}
_NUMBERS = {float, int, complex, np.float64}
_LARGEST_UNROLLED_POWER = 32  # as in docs/expressions.md

ROUND = operations_of(np.rint)[0]
TRUNCATE = operations_of(np.trunc)[0]


def constant(value: Any) -> Node | None:
    """A number that stands in the code is written out; one from elsewhere is a parameter."""
    kind = type(value)
    if kind is int:
        return graph.number(value)
    if kind is np.float64:
        value = float(value)
    elif kind is not float and kind is not complex:
        if isinstance(value, np.float32 | np.float16 | np.complex64) and current.trace:
            current.trace.has_single_precision = True
        if isinstance(value, bool | np.bool_):
            value = bool(value)
        elif isinstance(value, numbers.Integral):
            value = int(value)
        elif isinstance(value, numbers.Real):
            value = float(value)
        elif isinstance(value, numbers.Complex):
            value = complex(value)
        else:
            return None
    trace = current.trace
    is_fixed = isinstance(value, int) or not cmath.isfinite(value) or value == math.pi
    is_written = is_fixed or (trace is not None and value in trace.literals)
    return graph.number(value, op.NUMBER if is_written else op.PARAMETER)


def _simpler_power(base: Node, exponent: Node) -> tuple[Node, Node]:
    power = exponent.value
    # Written out, a whole or half power is a few multiplications.
    is_parameter = exponent.operation is op.PARAMETER and type(power) is float
    if is_parameter and abs(power) <= _LARGEST_UNROLLED_POWER and power % 0.5 == 0:
        exponent = graph.number(power)
    # The daemon would look for kinks that are not there.
    if base.operation is op.ABS and power == 2 and base.operands[0].kind != Kind.COMPLEX:
        base = base.operands[0]
    return base, exponent


def build(operation: Operation, *operands: Node) -> Node:
    if operation is op.POWER:
        operands = _simpler_power(*operands)
    elif operation is op.WHERE and operands[0].operation is op.NUMBER:
        return operands[1] if operands[0].value else operands[2]
    try:
        return graph.apply(operation, *operands)
    except InexpressibleError as lack:
        refuse(str(lack))


def apply(operation: Operation, *operands: Any) -> Any:
    """As a ufunc would. Without a traced operand, it is computed at once."""
    nodes: list[Node] = []
    is_traced = False
    for operand in operands:
        if type(operand) is Scalar:
            nodes.append(operand.node)
            is_traced = True
        elif (node := constant(operand)) is not None:
            nodes.append(node)
        else:
            return _later("arrays").apply(operation, operands)
    if is_traced:
        return Scalar(build(operation, *nodes))
    return computed(operation, operands)[()]


def computed(operation: Operation, operands: Iterable[Any]) -> NDArray[Any]:
    """For operands of which none is traced."""
    compute = op.BITWISE.get(operation, operation).compute
    assert compute is not None
    return np.asarray(compute(*operands))


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    if type(condition) is Scalar and current.trace and current.trace.branches:
        known = current.trace.branches.facts.truth_of(condition.node)
        condition = condition if known is None else known
    if type(condition) in (bool, np.bool_) and np.shape(if_true) == np.shape(if_false):
        return if_true if condition else if_false
    return apply(op.WHERE, condition, if_true, if_false)


def polyval(p: Any, x: Any) -> Any:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, p)


class Traced(Operators):
    """What traced numbers and arrays share: the methods that NumPy's have."""

    __slots__ = ()
    __pandas_priority__ = 5000  # above a DataFrame's, so that its operators leave the work to these

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    _apply = staticmethod(apply)

    def _refuse(self, construct: str) -> NoReturn:
        refuse(construct)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc is not np.matmul:
            return self._call_ufunc(ufunc, inputs)
        return _later("numpy_functions").call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return _later("numpy_functions").call(function, args, options)

    def __hash__(self) -> int:
        raise TypeError("unhashable type: 'numpy.ndarray'")

    def __format__(self, _: str) -> str:
        return repr(self)

    def __deepcopy__(self, _: object) -> Any:
        return self.copy()

    def __getattr__(self, name: str) -> Any:
        if name in _later("numpy_functions").METHODS:
            method = getattr(np, name)
            return lambda *args, **options: _later("numpy_functions").call(
                method, (self, *args), options
            )
        if not name.startswith("_") and hasattr(self.dtype.type(0), name):
            refuse(f"the attribute {name} of a value that depends on the variable")
        raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_PLAIN_TYPES[self.kind])

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        wanted = np.dtype(dtype)
        if wanted.kind == "b":
            return self != 0
        if wanted.kind == "c":
            return self if self.kind == Kind.COMPLEX else apply(op.COMPLEX, self, 0)
        real = self.real if self.kind == Kind.COMPLEX else self
        if wanted.kind == "i" and wanted.itemsize >= 4:
            return apply(TRUNCATE, real)
        if wanted.kind not in "fO" or wanted.itemsize < 4:
            refuse(f"a conversion to {wanted}")
        if wanted.itemsize == 4 and current.trace:
            current.trace.has_single_precision = True
        return apply(op.FLOAT, real) if self.kind == Kind.BOOL else real.copy()

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __float__(self) -> float:
        refuse(
            "a use of the variable that needs a plain number: in compiled code, in an array that "
            "was made elsewhere, or by `math` inside an operator's method, where NumPy's would do"
        )

    def __complex__(self) -> complex:
        return float(self)

    def __int__(self) -> int:
        return int(float(self))


def _arithmetic(operation: Operation) -> tuple[Callable[[Any, Any], Any], ...]:
    """An operator of Scalar and its reflection, with a short way for most steps of a trace."""

    def forward(self: "Scalar", other: Any) -> Any:
        node = other.node if type(other) is Scalar else type(other) in _NUMBERS and constant(other)
        if node:
            return Scalar(graph.arithmetic(operation, self.node, node))
        return apply(operation, self, other)

    def reflected(self: "Scalar", other: Any) -> Any:
        if type(other) in _NUMBERS and (node := constant(other)):
            return Scalar(graph.arithmetic(operation, node, self.node))
        return apply(operation, other, self)

    return forward, reflected


class Scalar(Traced):
    """A number that depends on a variable. It passes for a float, a complex or a bool."""

    __slots__ = ("node",)
    shape, ndim, size = (), 0, 1

    def __init__(self, node: Node) -> None:
        self.node = node

    __add__, __radd__ = _arithmetic(op.ADD)
    __sub__, __rsub__ = _arithmetic(op.SUBTRACT)
    __mul__, __rmul__ = _arithmetic(op.MULTIPLY)
    __truediv__, __rtruediv__ = _arithmetic(op.DIVIDE)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _PLAIN_TYPES[self.node.kind]

    @property
    def kind(self) -> Kind:
        return self.node.kind

    def __repr__(self) -> str:
        return f"<traced number at {id(self.node):#x}>"

    def __hash__(self) -> int:
        """A value that never stands still is, almost everywhere, not yet a key of a cache."""
        for node in graph.in_order([self.node]):
            if node.is_stepped or node.operation.table_axes or node.operation in (op.MIN, op.MAX):
                refuse("a dict's key or a set's member that changes in steps with the variable")
        return id(self.node)

    def __bool__(self) -> bool:
        return decide(self.node)

    def __index__(self) -> int:
        """A choice among whole numbers, as a helper with branches returns, is a branch again."""
        node = self.node
        while node.operation is op.WHERE:
            node = node.operands[1 if decide(node.operands[0]) else 2]
        if node.kind == Kind.BOOL and node.operation is not op.NUMBER:
            return int(decide(node))
        if node.operation is not op.NUMBER or not isinstance(node.value, int):
            refuse("a count or an index that depends on the variable")
        return int(node.value)

    def __round__(self, digits: int | None = None) -> Any:
        if not digits:
            return apply(ROUND, self)
        return apply(ROUND, self * 10.0**digits) / 10.0**digits

    def is_integer(self) -> Any:
        return self == apply(ROUND, self)

    def copy(self) -> "Scalar":
        return self

    item = tolist = copy


def _later(name: str) -> Any:
    """A module of this package that is built on this one."""
    return sys.modules[f"{__package__}.{name}"]
