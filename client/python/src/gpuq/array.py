"""Resident arrays, and expressions of them that are computed where the arrays are."""

import math
import numbers
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import _display, errors
from gpuq._client import arrays
from gpuq._client.arrays import Destination
from gpuq._client.elements import plain_array
from gpuq._client.options import Setting, milliseconds, whole
from gpuq._formula import graph
from gpuq._formula import operations as op
from gpuq._formula.graph import Node
from gpuq._formula.operators import Operators
from gpuq._formula.ufuncs import operations_of
from gpuq._lazy import numpy_functions
from gpuq._lazy.catalogue import Catalogue
from gpuq._lazy.leaves import EMBEDDED, REDUCER, SOURCE, Embedded, Mask, Reducer, Source, leaf
from gpuq._lazy.writing import apply, conjunction, constant, mask_key, show
from gpuq.progress import ProgressOption
from gpuq.reduced import Reduced
from gpuq.reductions import Histogram

_EXTREMES_OF_BOOLEANS = {"min": "all", "max": "any"}
(_ISNAN,) = operations_of(np.isnan)


def _reduction(function: str, summary: str) -> Callable[..., Reduced]:
    def method(
        self: "Array",
        axis: int | None = None,
        *,
        where: Any = True,
        skipna: bool = False,
        keepdims: bool = False,
    ) -> Reduced:
        return self._reduce(function, axis, where, skipna, keepdims=keepdims)

    method.__name__, method.__doc__ = function, summary
    return method


class Array(Operators):
    """An expression over resident arrays of one shape. Operators and NumPy's ufuncs extend it and
    compute nothing; a reduction then takes one pass over the data, with no temporary array.

    Most reductions take `axis` and `keepdims`; `where`, a condition such as `x > 0`; and `skipna`,
    to leave NaNs out. Otherwise a NaN makes the result NaN, as in NumPy.
    """

    __slots__ = "_catalogue", "_mask", "_node", "_shape"

    def __init__(
        self, catalogue: Catalogue, node: Node, shape: tuple[int, ...], mask: Mask = ()
    ) -> None:
        self._catalogue = catalogue
        self._node = node
        self._shape = shape  # before the mask
        self._mask = mask

    @property
    def formula(self) -> str:
        return show(self._node)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a selection, as in `x[x > 0]`, takes a request."""
        return (int(self._count_all()),) if self._mask else self._shape

    @property
    def ndim(self) -> int:
        return 1 if self._mask else len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    # ---- Expressions ----

    def _apply(self, operation: op.Operation, *operands: Any) -> Any:
        for operand in operands:
            if not _is_operand(operand):
                if operation in (op.EQUAL, op.NOT_EQUAL) and not hasattr(
                    operand, "__array_ufunc__"
                ):
                    self._refuse(f"with {type(operand).__name__}")  # or it would be plain False
                return NotImplemented
        if operation.rank == op.Rank.COMPARISON:
            operands = tuple(map(self._for_comparison, operands))
        nodes = [self._node_of(operand) for operand in operands]
        try:
            node = apply(operation, *nodes)
        except op.InexpressibleError as lack:
            self._refuse(str(lack))
        return Array(self._catalogue, node, self._shape, self._mask)

    def _for_comparison(self, operand: Any) -> Any:
        """As in NumPy, 0.1 equals the 0.1 of a float32 array, although that is another double."""
        if type(operand) is float and self._node.operation is SOURCE:
            dtype = self._node.value.description.dtype
            if dtype in (np.float16, np.float32) and abs(operand) <= float(np.finfo(dtype).max):
                return float(dtype.type(operand))
        return operand

    def _refuse(self, construct: str) -> NoReturn:
        raise errors.UnsupportedError(f"gpuq cannot compute {construct}")

    def _node_of(self, operand: Any) -> Node:
        if isinstance(operand, str):
            self._refuse("with text")
        if isinstance(operand, Array):
            self._check_pairs_with(operand)
            if operand._mask != self._mask and mask_key(operand._mask) != mask_key(self._mask):
                raise errors.InvalidError("the arrays are selected by different conditions")
            return operand._node
        if self._mask and np.shape(operand):
            self._refuse("a selection together with an array that is not resident")
        if isinstance(operand, Reduced) and operand._catalogue is self._catalogue:
            return leaf(EMBEDDED, Embedded(operand._node, self._shape), operand._node.kind)
        values = operand if _is_scalar(operand) else plain_array(operand, "an operand")
        if isinstance(values, np.ndarray) and values.dtype.kind not in "biufc":
            self._refuse(f"with values of type {values.dtype}")
        return constant(values, self._shape)

    def _check_pairs_with(self, other: "Array") -> None:
        if other._catalogue is not self._catalogue:
            raise errors.InvalidError("the arrays belong to different pools")
        if other._shape != self._shape:
            raise errors.InvalidError(
                f"resident arrays do not broadcast, and the shapes {self._shape} and "
                f"{other._shape} differ"
            )

    def _with_condition(self, condition: Any) -> Mask:
        """The mask, narrowed."""
        if condition is True:
            return self._mask
        if isinstance(condition, Array):
            self._check_pairs_with(condition)
            if not mask_key(condition._mask) <= mask_key(self._mask):
                raise errors.InvalidError("the condition is selected by another condition")
        node = condition._node if isinstance(condition, Array) else self._node_of(condition)
        if node.kind != op.Kind.BOOL:
            raise errors.InvalidError("a condition must be boolean, such as x > 0")
        return (*self._mask, node)

    def __getitem__(self, condition: Any) -> "Array":
        """The elements at which a condition holds."""
        is_local = isinstance(condition, np.ndarray) and condition.dtype == bool
        if not (isinstance(condition, Array) or (is_local and condition.shape == self._shape)):
            self._refuse("an index or a slice: select by a condition, or fetch with np.asarray()")
        return Array(self._catalogue, self._node, self._shape, self._with_condition(condition))

    def clip(self, min: Any = None, max: Any = None) -> "Array":
        clipped = self
        for operation, bound in (op.MAX, min), (op.MIN, max):
            if bound is not None:
                if not _is_operand(bound):
                    raise TypeError(f"an array cannot be clipped to {type(bound).__name__}")
                clipped = clipped._apply(operation, clipped, bound)
        return clipped

    def __matmul__(self, other: Any) -> Reduced:
        if self.ndim != 1 or np.ndim(other) != 1:
            self._refuse("a product of matrices")
        product: Array = self * other
        return product.sum()

    __rmatmul__ = dot = __matmul__

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return numpy_functions.call(Array, function, arguments, options)

    # ---- Reductions ----

    def _reduce(
        self,
        function: str,
        axis: int | None,
        where: Any,
        skipna: bool,
        *constants: Any,
        keepdims: bool = False,
    ) -> Reduced:
        if self._node.kind == op.Kind.BOOL:
            function = _EXTREMES_OF_BOOLEANS.get(function, function)
        mask = self._with_condition(where)
        if skipna:
            mask += (graph.apply(op.NOT, graph.apply(_ISNAN, self._node)),)
        axis, shape = self._along(axis)
        if keepdims:
            shape = (1,) * self.ndim if axis is None else (*shape[:axis], 1, *shape[axis:])
        kept_shape = shape if keepdims else None
        further = tuple(map(self._node_of, constants))

        def reduced(argument: Node, kind: op.Kind = op.Kind.REAL) -> Node:
            reducer = Reducer(function, argument, further, mask, self._shape, axis, kept_shape)
            self._catalogue.watch(reducer)
            return leaf(REDUCER, reducer, kind)

        if self._node.kind != op.Kind.COMPLEX:
            is_boolean = function in ("any", "all")
            node = reduced(self._node, op.Kind.BOOL if is_boolean else op.Kind.REAL)
        elif function in ("sum", "mean"):
            parts = [reduced(graph.apply(part, self._node)) for part in (op.REAL, op.IMAG)]
            node = graph.apply(op.COMPLEX, *parts)
        else:
            self._refuse(f"{function} of complex numbers")
        return Reduced(self._catalogue, node, shape)

    def _along(self, axis: int | None) -> tuple[int | None, tuple[int, ...]]:
        """The axis for the daemon, and the shape that it leaves."""
        if axis is None:
            return None, ()
        if isinstance(axis, tuple):
            self._refuse("a reduction along several axes")
        axis = whole(axis, "axis", -self.ndim, self.ndim - 1) % self.ndim
        return (
            (None, ()) if self.ndim == 1 else (axis, self._shape[:axis] + self._shape[axis + 1 :])
        )

    sum = _reduction("sum", "Exact, and rounded once; of integers, an integer of any size.")
    prod = _reduction("prod", "The product, worked out in about 100 bits.")
    mean = _reduction("mean", "Exact, and rounded once.")
    min = _reduction("min", "The least element.")
    max = _reduction("max", "The greatest element.")
    any = _reduction("any", "Whether some element is not zero.")
    all = _reduction("all", "Whether no element is zero.")
    median = _reduction("median", "Exact, and interpolated between the middle two.")
    norm = _reduction("norm", "The square root of the sum of squares.")
    count_nonzero = _reduction("count", "The elements that are not zero.")

    def count(
        self, axis: int | None = None, *, where: Any = True, keepdims: bool = False
    ) -> Reduced:
        """The elements that are not NaN, as in pandas."""
        present: Array = ~self._apply(_ISNAN, self)
        return present.count_nonzero(axis, where=where, keepdims=keepdims)

    def _count_all(self, axis: int | None = None, **options: Any) -> Reduced:
        missing = self._apply(_ISNAN, self)
        always: Array = missing | ~missing
        return always.count_nonzero(axis, **options)

    def var(
        self,
        axis: int | None = None,
        *,
        ddof: float = 0,
        where: Any = True,
        skipna: bool = False,
        keepdims: bool = False,
    ) -> Reduced:
        """The divisor is the count less `ddof`."""
        variance = self._reduce("var", axis, where, skipna, keepdims=keepdims)
        if not ddof:
            return variance
        count = (self.count if skipna else self._count_all)(axis, where=where, keepdims=keepdims)
        corrected: Reduced = variance * (count / np.maximum(count - ddof, 0))
        return corrected

    def std(
        self,
        axis: int | None = None,
        *,
        ddof: float = 0,
        where: Any = True,
        skipna: bool = False,
        keepdims: bool = False,
    ) -> Reduced:
        if not ddof:
            return self._reduce("std", axis, where, skipna, keepdims=keepdims)
        variance = self.var(axis, ddof=ddof, where=where, skipna=skipna, keepdims=keepdims)
        root: Reduced = variance**0.5
        return root

    def quantile(
        self,
        q: float | Sequence[float],
        axis: int | None = None,
        *,
        where: Any = True,
        skipna: bool = False,
    ) -> Any:
        """Interpolated linearly. Several quantiles are computed at once, into a NumPy array."""
        if np.ndim(q) == 0:
            return self._reduce("quantile", axis, where, skipna, q)
        results = [self._reduce("quantile", axis, where, skipna, each) for each in np.ravel(q)]
        values = self._catalogue.computer().values([result._node for result in results])
        return np.reshape(values, np.shape(q) + np.shape(values)[1:])

    def argmin(self, axis: int | None = None, *, where: Any = True) -> Reduced:
        """The first index of the least element, in C order over the whole array."""
        return self._unselected("argmin")._reduce("argmin", axis, where, False)

    def argmax(self, axis: int | None = None, *, where: Any = True) -> Reduced:
        return self._unselected("argmax")._reduce("argmax", axis, where, False)

    def _unselected(self, function: str) -> "Array":
        if self._mask:
            self._refuse(f"{function} of a selection; `where` gives an index into the whole array")
        return self

    def histogram(
        self, bins: int = 10, range: tuple[Any, Any] | None = None, *, where: Any = True
    ) -> Histogram:
        """Counts in equal bins, as `np.histogram` does. It is computed at once."""
        computer = self._catalogue.computer()
        if range is None:
            extremes = self.min(where=where), self.max(where=where)
            least, most = computer.values([extreme._node for extreme in extremes])
            range = (least, most) if least != most else (least - 0.5, most + 0.5)
        counts = self._reduce("hist", None, where, False, *range, whole(bins, "bins", 1))
        histogram: Histogram = computer.values([counts._node])[0]
        return histogram

    # ---- Elements ----

    def compute(
        self, *, timeout: float | None = None, progress: ProgressOption = None
    ) -> NDArray[Any]:
        """Fetches the elements, as `np.asarray` does."""
        setting = Setting(milliseconds(timeout), progress)
        computer = self._catalogue.computer(setting)
        if self._node.operation is SOURCE:
            values = self._catalogue.connections.use(arrays.get, self._node.value.use(), setting)
        else:
            values = computer.elements(self._node)
        return values[computer.elements(conjunction(self._mask))] if self._mask else values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a resident array cannot be had without a copy")
        return np.asarray(self.compute(), dtype)

    def __iter__(self) -> Any:
        return iter(self.compute())

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def store(
        self,
        name: str,
        dtype: DTypeLike | None = None,
        *,
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> "ResidentArray":
        """Computes the elements into a resident array. The options are those of `Pool.eval`."""
        if self._mask:
            self._refuse("a resident array from a selection")
        computer = self._catalogue.computer(Setting(milliseconds(timeout), progress))
        request = computer.prepare_store(self._node, dtype)
        source = self._catalogue.make(Destination.resident(name, persist, share), request)
        return ResidentArray(self._catalogue, source)

    def __bool__(self) -> bool:
        raise errors.InvalidError(
            "an array has no truth value: use .any() or .all(), and & or | between conditions"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a lazy array cannot be pickled: pass its name, or np.asarray() of it")

    def __repr__(self) -> str:
        selection = f" where {show(conjunction(self._mask))}" if self._mask else ""
        return f"<gpuq.Array {self.formula}{selection}, over shape {self._shape}>"


def _is_scalar(value: object) -> bool:
    return isinstance(value, numbers.Number) and not isinstance(value, np.generic)


def _is_operand(value: object) -> bool:
    is_listed = isinstance(value, list | tuple | range | str)
    return _is_scalar(value) or is_listed or hasattr(value, "__array__")


class ResidentArray(Array):
    """An array in the workers' memory, which formulas know by its name."""

    __slots__ = ("_source",)

    def __init__(self, catalogue: Catalogue, source: Source) -> None:
        kind = op.Kind.BOOL if source.description.dtype == bool else op.Kind.REAL
        super().__init__(catalogue, leaf(SOURCE, source, kind), source.description.shape)
        self._source = source

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def owner(self) -> str:
        return self._source.description.owner

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._source.description.dtype)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def lifetime(self) -> str:
        """Either "stored", if it outlives the daemon, or "memory"."""
        return self._source.description.lifetime

    @property
    def shared(self) -> bool:
        return self._source.description.shared

    @property
    def problem(self) -> str:
        """Why it cannot be used, or what is amiss with it; else empty."""
        return self._source.description.problem

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> None:
        """Writes it to a .npy, .csv, .tsv or .raw file, in bounded memory."""
        setting = Setting(milliseconds(timeout), progress)
        self._catalogue.connections.use(arrays.save, self._source.use(), path, setting)

    def remove(self) -> None:
        self._catalogue.remove(self._source.use())

    def __repr__(self) -> str:
        facts = [f"{self.dtype}", f"shape {self._shape}", _display.size(self.nbytes), self.lifetime]
        state = self._source.fate or self.problem
        return f"<gpuq.ResidentArray {self.name}: {', '.join(filter(None, [*facts, state]))}>"
