"""The result of reducing a lazy array, which is computed when it is first needed."""

import contextlib
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client.options import Setting, milliseconds
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._formula.operators import Operators
from gpuq._lazy.catalogue import Catalogue
from gpuq._lazy.writing import apply, constant, show
from gpuq.progress import ProgressOption

_PLAIN = numbers.Number, np.bool_, np.ndarray, list, tuple
_BITWISE: dict[op.Operation, np.ufunc] = {
    op.BIT_AND: np.bitwise_and,
    op.BIT_OR: np.bitwise_or,
    op.BIT_XOR: np.bitwise_xor,
    op.INVERT: np.invert,
}


def _is_number(value: object) -> bool:
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "biufc" and not np.ma.is_masked(value)
    return type(value) in (bool, int, float, complex)


def _of_value(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *arguments: function(self.compute(), *arguments)


class Reduced(Operators):
    """Stands in for a number or, along an axis, for a NumPy array. Arithmetic on it stays lazy,
    so that `(w * x).sum() / w.sum()` is one request. Any other use computes it, once."""

    __slots__ = "_catalogue", "_node", "shape"

    def __init__(self, catalogue: Catalogue, node: Node, shape: tuple[int, ...]) -> None:
        self._catalogue = catalogue
        self._node = node
        self.shape = shape

    @property
    def formula(self) -> str:
        return show(self._node)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def compute(self, *, timeout: float | None = None, progress: ProgressOption = None) -> Any:
        """A Python number, or a NumPy array. Integers are exact, at any size."""
        return compute(self, timeout=timeout, progress=progress)[0]

    @property
    def value(self) -> Any:
        return self.compute()

    def __getattr__(self, name: str) -> Any:
        """Those of NumPy's arrays, such as item() and tolist()."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"the result of a reduction has no attribute {name!r}")
        return getattr(np.asarray(self), name)

    def _apply(self, operation: op.Operation, *operands: Any) -> Any:
        if any(isinstance(each, Operators) and not isinstance(each, Reduced) for each in operands):
            return NotImplemented  # a lazy array takes it in
        lazy = [each for each in operands if isinstance(each, Reduced)]
        others = [each for each in operands if not isinstance(each, Reduced)]
        if all(map(_is_number, others)) and all(
            each._catalogue is self._catalogue for each in lazy
        ):
            nodes = [
                each._node if isinstance(each, Reduced) else constant(each, ()) for each in operands
            ]
            shape = np.broadcast_shapes(*[each.shape for each in lazy])
            with contextlib.suppress(op.InexpressibleError):
                return Reduced(self._catalogue, apply(operation, *nodes), shape)
        if not all(isinstance(each, _PLAIN) for each in others):
            return NotImplemented
        function = _BITWISE.get(operation, operation.compute)
        assert function
        return function(*map(_computed, operands))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        try:
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        except op.InexpressibleError:
            return getattr(ufunc, method)(*map(_computed, inputs), **options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.compute(), dtype)

    def __bool__(self) -> bool:
        return bool(self.compute())

    def __float__(self) -> float:
        return float(self.compute())

    def __int__(self) -> int:
        return int(self.compute())

    def __complex__(self) -> complex:
        return complex(self.compute())

    def __index__(self) -> int:
        value = self.compute()
        if not isinstance(value, int):
            raise TypeError(f"{self.formula} is not an integer")
        return int(value)

    def __iter__(self) -> Iterator[Any]:
        self._check_has_axes()
        return iter(np.asarray(self))

    def __len__(self) -> int:
        self._check_has_axes()
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        self._check_has_axes()
        return self.compute()[index]

    def _check_has_axes(self) -> None:
        if not self.shape:
            raise TypeError(f"{self.formula} is a number, and not an array")

    __round__, __trunc__ = _of_value(round), _of_value(math.trunc)
    __floor__, __ceil__ = _of_value(math.floor), _of_value(math.ceil)
    __format__, __hash__ = _of_value(format), _of_value(hash)
    __str__, __repr__ = _of_value(str), _of_value(repr)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled and copied as its value."""
        value = self.compute()
        return (np.asarray if self.shape else type(value)), (value,)


def _computed(operand: Any) -> Any:
    return operand.compute() if isinstance(operand, Reduced) else operand


def compute(
    *results: Reduced, timeout: float | None = None, progress: ProgressOption = None
) -> tuple[Any, ...]:
    """The values of several results. Those with the same shape, filter and axis share one request,
    and so one pass over the data."""
    for result in results:
        if not isinstance(result, Reduced):
            raise TypeError(f"compute() takes results such as x.sum(), not {type(result).__name__}")
        if result._catalogue is not results[0]._catalogue:
            raise errors.InvalidError("the results belong to different pools")
    if not results:
        return ()
    computer = results[0]._catalogue.computer(Setting(milliseconds(timeout), progress))
    return tuple(computer.values([result._node for result in results]))
