"""Traced arrays.

One has either of two forms. *Uniform*, it is a single node whose leaves of items broadcast to its
shape: a large array then costs no more than a number, and becomes a sweep or a reducer over data.
In *cells*, it is an array of objects, each a number that may be traced.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from .._formula.operations import Kind, Operation
from . import values
from .paths import UnjoinableError
from .state import active, current, refuse
from .values import Scalar, Traced

MOST_CELLS = 20_000  # each takes some of a formula's 100,000 operations
FEW_CELLS = 64  # up to here, terms written out cost less than sending an array
_MOST_STACKED = 16


def is_traced(value: Any) -> bool:
    return type(value) is Scalar or type(value) is Array


def holds_traced(value: Any) -> bool:
    """Looks into lists, tuples, dicts and arrays of objects too."""
    kind = type(value)
    if kind is Scalar or kind is Array:
        return True
    if isinstance(value, list | tuple):
        return not {float, int}.issuperset(map(type, value)) and any(map(holds_traced, value))
    if kind is dict:
        return any(map(holds_traced, value.values()))
    return kind is np.ndarray and value.dtype == object and any(map(is_traced, value.flat))


def _boxed(value: Any) -> NDArray[Any]:
    box = np.empty((), object)
    box[()] = value
    return box


def cells_of(value: Any) -> NDArray[Any]:
    """Anything that NumPy takes for an array, as an array of objects."""
    if type(value) is Array:
        return value.cells
    if type(value) is Scalar:
        return _boxed(value)
    if isinstance(value, list | tuple) and holds_traced(value):
        return np.stack([cells_of(part) for part in value])
    return np.asarray(value).astype(object, copy=False)


def from_cells(cells: Any) -> Any:
    """Undoes cells_of in what a function of NumPy returns."""
    if type(cells) is np.ndarray and cells.dtype == object:
        return Array(cells.shape, cells=cells) if cells.ndim else cells[()]
    return type(cells)(map(from_cells, cells)) if type(cells) in (list, tuple) else cells


def as_array(value: Any) -> "Array":
    if type(value) is Array:
        return value
    if isinstance(value, list | tuple) and (stacked := _stacked(value)) is not None:
        return stacked
    cells = cells_of(value)
    return Array(cells.shape, cells=cells)


def _stacked(parts: Sequence[Any]) -> "Array | None":
    """A few large arrays stay uniform, as a choice among them."""
    large = [part for part in parts if type(part) is Array and part.node and part.size > FEW_CELLS]
    if not large or len(parts) > _MOST_STACKED or any(np.shape(p) != large[0].shape for p in parts):
        return None
    positions = np.arange(len(parts)).reshape((-1,) + (1,) * large[0].ndim)
    stacked: Array = functools.reduce(
        lambda rest, at: values.apply(op.WHERE, positions == at, parts[at], rest),
        range(len(parts)),
        large[0],
    )
    return stacked


def _leaf_of(array: NDArray[Any]) -> Node:
    """Without the repeats that broadcasting has made."""
    index: Any = (..., *(slice(None) if step else slice(1) for step in array.strides))
    compact = array[index]
    node = values.constant(compact.item()) if compact.size == 1 else graph.items(compact)
    assert node is not None
    return node


def plain(value: Any) -> Any:
    """An Array that turns out to hold no traced number becomes one of NumPy's."""
    if type(value) is Array and value.node is None and not holds_traced(value.cells):
        return np.array(value.cells.tolist())
    return value


def uniform(node: Node, shape: tuple[int, ...]) -> Any:
    return Array(shape, node=node) if shape else Scalar(_element(node, (), ()))


def _element(node: Node, shape: tuple[int, ...], index: tuple[int, ...]) -> Node:
    box: Any = (*index, ...)
    return graph.replace_items(
        node, lambda a: _leaf_of(np.broadcast_to(a, shape)[box]), values.build
    )


def operand_of(value: Any) -> Any:
    """As an Array, a Scalar, a number or a numeric ndarray; or NotImplemented."""
    if is_traced(value) or values.constant(value) is not None:
        return value
    if holds_traced(value):
        return as_array(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        return NotImplemented
    if array.dtype in (np.float16, np.float32, np.complex64) and current.trace:
        current.trace.has_single_precision = True
    return array if array.ndim else array[()]


def uniform_node(operand: Any) -> Node | None:
    """None for an array in cells."""
    if type(operand) is Array and operand.node is None:
        operand = operand.cells.item() if operand.size == 1 else plain(operand)
    if is_traced(operand):
        node: Node | None = operand.node
        return node
    if isinstance(operand, np.ndarray):
        return _leaf_of(operand)
    return values.constant(operand)


def apply(operation: Operation, given: Sequence[Any]) -> Any:
    operands = [operand_of(value) for value in given]
    if any(operand is NotImplemented for operand in operands):
        return NotImplemented
    shape = np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))
    is_fixed = not any(is_traced(plain(operand)) for operand in operands)
    if is_fixed:
        result = values.computed(operation, map(plain, operands))
        is_array = shape and any(map(is_traced, operands)) and result.size <= MOST_CELLS
        return as_array(result) if is_array else result[()]
    nodes = [node for operand in operands if (node := uniform_node(operand)) is not None]
    if len(nodes) == len(operands):
        return uniform(values.build(operation, *nodes), shape)
    _check_size(shape)
    each = np.frompyfunc(functools.partial(values.apply, operation), len(operands), 1)
    return from_cells(each(*map(cells_of, operands)))


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_CELLS:
        refuse(f"work on the single elements of an array of more than {MOST_CELLS}")


def join(condition: Node, if_true: Any, if_false: Any) -> Any:
    """One value for the results of two paths."""
    if type(if_true) is type(if_false) and type(if_true) in (list, tuple):
        if len(if_true) != len(if_false):
            raise UnjoinableError
        pairs = zip(if_true, if_false, strict=True)
        return type(if_true)(a if a is b else join(condition, a, b) for a, b in pairs)
    if not all(
        isinstance(each, float | int | complex | np.generic | np.ndarray)
        for each in (if_true, if_false)
    ):
        raise UnjoinableError
    if np.shape(if_true) != np.shape(if_false):
        raise UnjoinableError
    if type(if_true) is type(if_false) is Scalar and if_true.node is if_false.node:
        return if_true
    joined = values.apply(op.WHERE, Scalar(condition), if_true, if_false)
    if joined is NotImplemented:
        raise UnjoinableError
    return joined


def _in_place(operation: Operation) -> Callable[["Array", Any], "Array"]:
    def update(self: "Array", other: Any) -> "Array":
        self[...] = values.apply(operation, self, other)
        return self

    return update


class Array(Traced):
    """Passes for an ndarray."""

    __slots__ = ("_cells", "_is_view", "node", "shape")

    def __init__(
        self, shape: tuple[int, ...], node: Node | None = None, cells: NDArray[Any] | None = None
    ) -> None:
        self.shape, self.node, self._cells = shape, node, cells
        self._is_view = False  # uniform, and it or its like would in NumPy share their elements

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def cells(self) -> NDArray[Any]:
        """The array stays in that form, since the caller may change them."""
        if self._cells is None:
            assert self.node is not None
            _check_size(self.shape)
            self._cells = np.empty(self.shape, object)
            for index in np.ndindex(self.shape):
                self._cells[index] = Scalar(_element(self.node, self.shape, index))
            self.node = None
        return self._cells

    @property
    def kind(self) -> Kind:
        if self.node is not None:
            return self.node.kind
        nodes = map(uniform_node, self.cells.flat)
        return max((node.kind for node in nodes if node), default=Kind.REAL)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        fixed = plain(self)
        return np.asarray(self.cells if fixed is self else fixed, dtype)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("The truth value of an array with several elements is ambiguous")
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return int(self.item().__index__())

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def rearranged(self, move: Callable[[NDArray[Any]], Any]) -> Any:
        """`move` picks or reorders elements, and computes nothing."""
        if self.node is None or self.size <= FEW_CELLS:
            return from_cells(move(self.cells))
        shape = self.shape
        moved = graph.replace_items(
            self.node,
            lambda array: _leaf_of(np.asarray(move(np.broadcast_to(array, shape)))),
            values.build,
        )
        result = uniform(moved, np.shape(move(np.broadcast_to(0, shape))))
        if type(result) is Array:
            result._is_view = self._is_view = True
        return result

    def __getitem__(self, index: Any) -> Any:
        index = fixed_index(index)
        return self.rearranged(lambda array: array[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        active().effects += 1
        if self._is_view:
            refuse("a change to a large array that shares its elements with another")
        is_mask = is_traced(plain(index)) and index.kind == Kind.BOOL and index.shape == self.shape
        if is_mask and np.ndim(value) == 0:
            index, value = ..., values.where(index, value, self)
        is_alike = type(value) is Array and value.node and value.shape == self.shape
        if index is ... and self.node and is_alike:
            self.node = value.node
            return
        cells = cells_of(value)
        self.cells[fixed_index(index)] = cells if cells.ndim else cells[()]

    __iadd__, __isub__ = _in_place(op.ADD), _in_place(op.SUBTRACT)
    __imul__, __itruediv__ = _in_place(op.MULTIPLY), _in_place(op.DIVIDE)
    __ipow__, __imod__ = _in_place(op.POWER), _in_place(op.MODULO)
    __iand__, __ior__ = _in_place(op.BIT_AND), _in_place(op.BIT_OR)

    def __matmul__(self, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.matmul(other, self)

    def copy(self, *_: Any) -> "Array":
        return Array(self.shape, self.node, None if self.node else self.cells.copy())

    def item(self, *index: int) -> Any:
        return self.cells.item(*index)

    def tolist(self) -> Any:
        return self.cells.tolist()

    def fill(self, value: Any) -> None:
        self[...] = value

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return self.rearranged(lambda array: array.reshape(*shape, **options))

    def flatten(self) -> Any:
        return self.reshape(-1).copy()

    @property
    def T(self) -> Any:
        return self.rearranged(np.transpose)

    @property
    def flat(self) -> Any:
        return self.reshape(-1)


def fixed_index(index: Any) -> Any:
    """Each element of a traced mask becomes a branch."""
    if type(index) is tuple:
        return tuple(map(fixed_index, index))
    if not is_traced(index):
        return index
    if index.size > FEW_CELLS and is_traced(plain(index)):
        refuse("a large mask that depends on the variable; numpy.where needs none")
    settle = bool if index.kind == Kind.BOOL else lambda number: number.__index__()
    cells = cells_of(index)
    return np.array([settle(cell) for cell in cells.flat]).reshape(cells.shape)[()]
