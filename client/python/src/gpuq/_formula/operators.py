"""Python's operators and NumPy's ufuncs, for classes whose values are expressions."""

from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np

from . import operations as op
from .operations import InexpressibleError, Operation
from .ufuncs import operations_of


def _unary(operation: Operation) -> Callable[[Any], Any]:
    return lambda self: self._apply(operation, self)


def _binary(operation: Operation) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._apply(operation, self, other)


def _reflected(operation: Operation) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._apply(operation, other, self)


class Operators:
    """Turns each of them into a call of `_apply`."""

    __slots__ = ()

    def _apply(self, operation: Operation, *operands: Any) -> Any:
        """`self` is among the operands. Returns NotImplemented for one of an unknown type."""
        raise NotImplementedError

    def _refuse(self, construct: str) -> NoReturn:
        raise InexpressibleError(f"gpuq cannot compute {construct}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            self._refuse(f"{ufunc.__name__}.{method}")
        if options:
            self._refuse(f"{ufunc.__name__} with the argument {next(iter(options))}")
        return self._call_ufunc(ufunc, inputs)

    def _call_ufunc(self, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
        try:
            operations = operations_of(ufunc)
        except InexpressibleError as lack:
            self._refuse(str(lack))
        if len(operations) == 1:
            return self._apply(operations[0], *inputs)
        return tuple(self._apply(operation, *inputs) for operation in operations)

    __add__, __radd__ = _binary(op.ADD), _reflected(op.ADD)
    __sub__, __rsub__ = _binary(op.SUBTRACT), _reflected(op.SUBTRACT)
    __mul__, __rmul__ = _binary(op.MULTIPLY), _reflected(op.MULTIPLY)
    __truediv__, __rtruediv__ = _binary(op.DIVIDE), _reflected(op.DIVIDE)
    __floordiv__, __rfloordiv__ = _binary(op.FLOOR_DIVIDE), _reflected(op.FLOOR_DIVIDE)
    __mod__, __rmod__ = _binary(op.MODULO), _reflected(op.MODULO)
    __pow__, __rpow__ = _binary(op.POWER), _reflected(op.POWER)
    __and__, __rand__ = _binary(op.BIT_AND), _reflected(op.BIT_AND)
    __or__, __ror__ = _binary(op.BIT_OR), _reflected(op.BIT_OR)
    __xor__, __rxor__ = _binary(op.BIT_XOR), _reflected(op.BIT_XOR)
    __lt__, __le__ = _binary(op.LESS), _binary(op.LESS_EQUAL)
    __gt__, __ge__ = _binary(op.GREATER), _binary(op.GREATER_EQUAL)
    __eq__, __ne__ = _binary(op.EQUAL), _binary(op.NOT_EQUAL)
    __neg__, __abs__, __invert__ = _unary(op.NEGATE), _unary(op.ABS), _unary(op.INVERT)
    conj = conjugate = _unary(op.CONJUGATE)
    real, imag = property(_unary(op.REAL)), property(_unary(op.IMAG))

    def __pos__(self) -> Self:
        return self
