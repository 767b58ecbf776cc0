"""Piecewise polynomials, which all of SciPy's interpolators of one variable are, as tables."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import operations as op
from . import arrays, tables, values

_SAME = 1e-13  # of the largest value: two fits that differ by less are one curve but for rounding


def by_content(make: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps what `make` gives for arrays that are equal, since each call is traced anew."""

    @functools.lru_cache(maxsize=32)
    def from_keys(*keys: Any) -> Any:
        thawed = (
            np.frombuffer(bytearray(k[0]), k[1]).reshape(k[2]) if type(k) is tuple else k
            for k in keys
        )
        return make(*thawed)

    return lambda *given: from_keys(
        *((a.tobytes(), a.dtype, a.shape) if isinstance(a, np.ndarray) else a for a in given)
    )


def with_outer_middles(edges: NDArray[Any]) -> NDArray[Any]:
    """Through these points, the spline with not-a-knot ends is any cubic spline on `edges`."""
    if len(edges) == 2:
        return np.linspace(edges[0], edges[1], 4)
    return np.insert(edges, [1, -1], [edges[:2].mean(), edges[-2:].mean()])


class Curve:
    """Has the coefficients of a PPoly: highest power first, then a column for each piece."""

    def __init__(self, coefficients: NDArray[Any], edges: NDArray[Any]) -> None:
        from scipy import interpolate

        self._exact = interpolate.PPoly(coefficients, edges)
        self.lower, self.upper = sorted((float(edges[0]), float(edges[-1])))
        is_wide = np.diff(edges) != 0
        order = np.argsort(edges[:-1][is_wide])
        self._origins = edges[:-1][is_wide][order]
        self._coefficients = coefficients[:, is_wide][:, order]
        self._edges = np.unique(edges)
        self._table = self._find_table() if coefficients.dtype.kind != "c" else None

    def _find_table(self) -> tuple[op.Operation, NDArray[Any], NDArray[Any]] | None:
        """One of the language's own kinds, which the integrators know best."""
        from scipy import interpolate

        edges = self._edges
        if not 2 <= len(self._coefficients) <= 4 or not np.isfinite(self._coefficients).all():
            return None
        # Four points tell the cubics of a piece apart.
        probes = (edges[:-1, None] + np.diff(edges)[:, None] * [0.1, 0.4, 0.6, 0.9]).ravel()
        expected = self._exact(probes)
        for name, points, fit in [
            ("interp", edges, lambda xs, ys: functools.partial(np.interp, xp=xs, fp=ys)),
            ("spline", with_outer_middles(edges), interpolate.CubicSpline),
            ("pchip", edges, interpolate.PchipInterpolator),
        ]:
            data = self._exact(points)
            curve = fit(points, data)
            if np.abs(curve(probes) - expected).max() <= _SAME * np.abs(data).max():
                compute = functools.partial(self._clamped, curve)
                return op.function(name, 3, compute, table_axes=1), points, data
        return None

    def _clamped(self, curve: Callable[[Any], Any], x: Any, *_: Any) -> Any:
        return curve(np.clip(x, self.lower, self.upper))

    def _piece(self, index: int, x: Any) -> Any:
        return values.polyval(self._coefficients[:, index], x - self._origins[index])

    def inside(self, x: Any) -> Any:
        """Beyond its ends, it has any finite value."""
        if self._table is not None:
            operation, points, data = self._table
            return tables.look_up(operation, [x], points, data)
        edges = self._edges[1:-1]
        coefficients = [tables.steps(x, edges, row) for row in self._coefficients]
        if len(coefficients) == 1:
            return coefficients[0]
        return values.polyval(coefficients, x - tables.steps(x, edges, self._origins))

    def continued(self, x: Any) -> Any:
        """The outer pieces go on."""
        if self._table is None:
            return self.inside(x)
        return self.filled(x, self._piece(0, x), self._piece(-1, x))

    def filled(self, x: Any, below: Any, above: Any) -> Any:
        return between(x, self.lower, self.upper, self.inside(x), below, above)

    def at(self, x: Any, outside: Any) -> Any:
        """`outside` is as SciPy's `extrapolate`, or "edge" for the value at the nearer end."""
        if outside == "periodic":
            return self.inside(self.lower + (x - self.lower) % (self.upper - self.lower))
        if outside == "edge":
            return self.inside(x if self._table else np.clip(x, self.lower, self.upper))
        if outside == "zero":
            return self.filled(x, 0.0, 0.0)
        return self.continued(x) if outside else self.filled(x, np.nan, np.nan)


def between(x: Any, lower: float, upper: float, inside: Any, below: Any, above: Any) -> Any:
    return values.where(x < lower, below, values.where(x > upper, above, inside))


curve = by_content(Curve)


@by_content
def curve_of_spline(knots: NDArray[Any], weights: NDArray[Any], degree: int, nu: int) -> Curve:
    from scipy import interpolate

    if degree == 0 and not nu:  # its last step may have no width, and still go on beyond the end
        end = max(knots[-1], np.nextafter(knots[-2], np.inf))
        return Curve(weights[None, : len(knots) - 1], np.r_[knots[:-1], end])
    pieces = interpolate.PPoly.from_spline(interpolate.BSpline(knots, weights, degree))
    pieces = pieces.derivative(nu)
    last = len(knots) - degree - 1
    return Curve(pieces.c[:, degree:last], pieces.x[degree : last + 1])


def by_columns(x: Any, data: NDArray[Any], leading: int, axis: int, one: Callable[..., Any]) -> Any:
    """For an interpolator of several curves, which the axes of `data` after `leading` count.

    `one` gets a curve's data and its index. The axes of x go to `axis` of the result.
    """
    columns = data.shape[leading:]
    if not columns:
        return one(data, ())
    results = np.empty(columns + np.shape(x), object)
    for index in np.ndindex(columns):
        results[(*index, ...)] = arrays.cells_of(one(data[(..., *index)], index))
    own = range(len(columns), results.ndim)
    return arrays.from_cells(np.moveaxis(results, own, range(axis, axis + len(own))))
