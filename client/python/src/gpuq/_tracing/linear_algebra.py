"""Products, norms and inverses of traced vectors and small matrices."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._formula import operations as op
from .._formula.graph import HAS_ITEMS
from . import arrays
from .arrays import FEW_CELLS
from .reducers import reduce
from .state import refuse
from .values import Scalar

_MOST_ROWS = 6  # an inverse takes some 2^n n^2 operations
_MOST_SYMMETRIC_ROWS = 20  # and here some n^3
_WORST_CONDITION = 1e4  # of eigenvectors: it leaves twelve digits


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    array = arrays.as_array(x)
    if ord not in (None, "fro") and not (array.ndim == 1 or isinstance(axis, int)):
        refuse(f"the norm of order {ord} of a matrix")
    if ord in (None, "fro", 2):
        squares = array * array if array.kind != op.Kind.COMPLEX else abs(array) ** 2
        return np.sqrt(reduce(op.ADD, squares, axis, keepdims))
    if abs(ord) == np.inf:
        return reduce(op.MAX if ord > 0 else op.MIN, abs(array), axis, keepdims)
    if ord in (0, 1):
        return reduce(op.ADD, abs(array) if ord else array != 0, axis, keepdims)
    return reduce(op.ADD, abs(array) ** ord, axis, keepdims) ** (1 / ord)


def dot(a: Any, b: Any, of_cells: Callable[..., Any] = np.dot) -> Any:
    left, right = (
        arrays.as_array(each) if arrays.holds_traced(each) else np.asarray(each) for each in (a, b)
    )
    if right.ndim == 1 and left.ndim >= 1 and left.shape[-1] == right.shape[0] > FEW_CELLS:
        return reduce(op.ADD, left * right, -1)
    return arrays.from_cells(of_cells(arrays.cells_of(left), arrays.cells_of(right)))


def _minors(matrix: Any) -> Callable[[tuple[int, ...], tuple[int, ...]], Any]:
    """By Laplace's expansion, which needs no pivot and so no branch."""
    cells = arrays.cells_of(matrix)
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1] or len(cells) > _MOST_ROWS:
        refuse(f"linear algebra on anything but one square matrix of up to {_MOST_ROWS} rows")

    @functools.cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
        if not rows:
            return 1
        total = 0
        for i, column in enumerate(columns):
            term = cells[rows[0], column] * minor(rows[1:], columns[:i] + columns[i + 1 :])
            total = total - term if i % 2 else total + term
        return total

    return minor


def _is_large_and_symmetric(a: Any) -> bool:
    """As is a covariance, on which Laplace's expansion cancels and elimination needs no pivot."""
    cells = arrays.cells_of(a)
    if cells.ndim != 2 or not 3 < len(cells) == len(cells.T) <= _MOST_SYMMETRIC_ROWS:
        return False
    pairs = zip(cells.flat, cells.T.flat, strict=True)
    return all(arrays.uniform_node(left) is arrays.uniform_node(right) for left, right in pairs)


def _eliminate(a: Any, b: Any) -> tuple[Any, Any]:
    """Gauss's method. Returns the determinant, and the solution for each column of `b`."""
    rows = np.column_stack([arrays.cells_of(a), arrays.cells_of(b)])
    size = len(rows)
    for k in range(size):
        for i in range(k + 1, size):
            rows[i, k + 1 :] -= rows[k, k + 1 :] * arrays.cells_of(rows[i, k] / rows[k, k])
    solution = rows[:, size:]
    for k in reversed(range(size)):
        known = rows[k, k + 1 : size].dot(solution[k + 1 :]) if k + 1 < size else 0
        solution[k] = (solution[k] - known) / arrays.cells_of(rows[k, k])
    return math.prod(rows.diagonal()), arrays.from_cells(solution.reshape(np.shape(b)))


def det(a: Any) -> Any:
    if _is_large_and_symmetric(a):
        return _eliminate(a, np.empty((len(a), 0)))[0]
    everything = tuple(range(len(a)))
    return _minors(a)(everything, everything)


def inv(a: Any) -> Any:
    if _is_large_and_symmetric(a):
        return _eliminate(a, np.eye(len(a)))[1]
    minor, everything = _minors(a), tuple(range(len(a)))
    others = [everything[:i] + everything[i + 1 :] for i in everything]
    adjugate = [
        [(-1) ** (i + j) * minor(others[j], others[i]) for j in everything] for i in everything
    ]
    return arrays.as_array(adjugate) / minor(everything, everything)


def solve(a: Any, b: Any) -> Any:
    if not arrays.holds_traced(arrays.plain(a)):
        return dot(np.linalg.inv(a), b)
    return _eliminate(a, b)[1] if _is_large_and_symmetric(a) else dot(inv(a), b)


def expm(A: Any) -> Any:
    """Of a fixed matrix times a traced number, through the matrix's eigenvectors."""
    node = getattr(A, "node", None)
    fixed, factor = None, None
    if node is not None and node.operation is op.MULTIPLY:
        fixed, factor = sorted(node.operands, key=lambda each: each.operation is not op.ITEMS)
    if (
        fixed is None
        or fixed.operation is not op.ITEMS
        or factor is None
        or factor.uses & HAS_ITEMS
    ):
        refuse("the exponential of a matrix, unless that is a fixed one times a number")
    rates, vectors = np.linalg.eig(fixed.value)
    if np.linalg.cond(vectors) > _WORST_CONDITION:
        refuse("the exponential of a matrix that lacks a full set of eigenvectors, or nearly so")
    modes = zip(rates, vectors.T, np.linalg.inv(vectors), strict=True)
    total = sum(
        np.exp(rate * Scalar(factor)) * np.outer(right, left) for rate, right, left in modes
    )
    return total if A.kind == op.Kind.COMPLEX else np.real(total)
