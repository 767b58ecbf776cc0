"""Stand-ins for the calls of scipy.interpolate's objects, which give an array also for a number."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formula import operations as op
from . import arrays, curves, tables, values
from .state import refuse

_FITPACK_OUTSIDE = {0: True, 1: "zero", 2: False, 3: "edge"}
_FITPACK_OUTSIDE_BY_NAME = {"extrapolate": True, "zeros": "zero", "raise": False, "const": "edge"}
_OUT_OF_BOUNDS = "a value is outside the interpolation range"
_MOST_GRID_PLANES = 32


def _ppoly(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    pieces = self.derivative(nu) if nu else self
    outside = self.extrapolate if extrapolate is None else extrapolate

    def one(coefficients: NDArray[Any], _: Any) -> Any:
        return curves.curve(coefficients, np.asarray(pieces.x)).at(x, outside)

    return arrays.as_array(curves.by_columns(x, np.asarray(pieces.c), 2, self.axis, one))


def _bpoly(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    from scipy import interpolate

    return _ppoly(interpolate.PPoly.from_bernstein_basis(self), x, nu, extrapolate)


def _spline(tck: Any, x: Any, nu: int, outside: Any, axis: int = 0) -> Any:
    knots, weights, degree = tck

    def one(column: NDArray[Any], _: Any) -> Any:
        if column.dtype.kind == "c":
            return values.apply(op.COMPLEX, one(column.real, _), one(column.imag, _))
        return curves.curve_of_spline(np.asarray(knots), column, int(degree), nu).at(x, outside)

    return arrays.as_array(curves.by_columns(x, np.asarray(weights), 1, axis, one))


def _bspline(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    outside = self.extrapolate if extrapolate is None else extrapolate
    return _spline(self.tck, x, nu, outside, self.axis)


def _splev(x: Any, tck: Any, der: int = 0, ext: Any = 0) -> Any:
    if hasattr(tck, "tck"):
        return _bspline(tck, x, der, True)
    if np.ndim(tck[1][0]):
        return [_splev(x, (tck[0], weights, tck[2]), der, ext) for weights in tck[1]]
    return _spline(tck, x, der, (_FITPACK_OUTSIDE | _FITPACK_OUTSIDE_BY_NAME)[ext])


def _univariate_spline(self: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    return _splev(x, self._eval_args, nu, self.ext if ext is None else ext)


def _interp1d(self: Any, x: Any) -> Any:
    points, kind = np.asarray(self.x, float), self._kind
    data = np.moveaxis(self.y, self.axis, 0)
    if self.bounds_error:
        tables.raise_if_caught((x < points[0]) | (x > points[-1]), ValueError(_OUT_OF_BOUNDS))

    def continued(column: NDArray[Any], index: tuple[int, ...]) -> Any:
        if kind == "linear":
            inside = tables.look_up(tables.INTERP, [x], points, column + 0.0)
            if not self._extrapolate:
                return inside
            ends = (
                column[i] + (x - points[i]) * ((column[j] - column[i]) / (points[j] - points[i]))
                for i, j in ((0, 1), (-1, -2))
            )
            return curves.between(x, points[0], points[-1], inside, *ends)
        if kind in ("nearest", "nearest-up"):
            middles = points[1:] / 2 + points[:-1] / 2
            return tables.steps(
                x, np.nextafter(middles, np.inf) if kind == "nearest" else middles, column
            )
        if kind == "previous":
            return values.where(x < points[0], np.nan, tables.steps(x, points[1:], column))
        if kind == "next":
            inside = tables.steps(x, np.nextafter(points[:-1], np.inf), column)
            return values.where(x > points[-1], np.nan, inside)
        knots, weights, degree = self._spline.tck
        weights = weights.reshape(len(weights), *data.shape[1:])[(..., *index)]
        return _spline((knots, weights, degree), x, 0, self._extrapolate or "edge")[()]

    def one(column: NDArray[Any], index: tuple[int, ...]) -> Any:
        result = continued(column, index)
        if self._extrapolate:
            return result
        fills = (
            (np.nan, np.nan)
            if self.bounds_error
            else (
                np.broadcast_to(fill, data.shape[1:] or (1,))[index or 0]
                for fill in (self._fill_value_below, self._fill_value_above)
            )
        )
        return curves.between(x, points[0], points[-1], result, *fills)

    return arrays.as_array(curves.by_columns(x, data, 1, self.axis % data.ndim, one))


def _clamped_grid(surface: Callable[..., Any], xs: NDArray[Any], ys: NDArray[Any]) -> Any:
    def compute(x: Any, y: Any, *_: Any) -> Any:
        return surface(*np.broadcast_arrays(np.clip(x, xs[0], xs[-1]), np.clip(y, ys[0], ys[-1])))

    return compute


@curves.by_content
def _bilinear(xs: NDArray[Any], ys: NDArray[Any], data: NDArray[Any]) -> op.Operation:
    from scipy import interpolate

    table = interpolate.RegularGridInterpolator((xs, ys), data, bounds_error=False)
    return op.function(
        "interp2", 5, _clamped_grid(lambda x, y: table((x, y)), xs, ys), table_axes=2
    )


@curves.by_content
def _surface(
    x_knots: NDArray[Any], y_knots: NDArray[Any], weights: NDArray[Any], degree: int
) -> tuple[Any, ...]:
    """The operation and the arrays for a tensor-product spline of degree 1 or 3."""
    from scipy import interpolate

    xs, ys = np.unique(x_knots), np.unique(y_knots)
    if degree == 3:
        xs, ys = curves.with_outer_middles(xs), curves.with_outer_middles(ys)
    data = interpolate.bisplev(xs, ys, (x_knots, y_knots, weights, degree, degree))
    if degree == 1:
        return _bilinear(xs, ys, data), xs, ys, data
    compute = _clamped_grid(interpolate.RectBivariateSpline(xs, ys, data).ev, xs, ys)
    return op.function("spline2", 5, compute, table_axes=2), xs, ys, data


def _bivariate(self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
    if dx or dy or tuple(self.degrees) not in ((1, 1), (3, 3)):
        refuse("a spline in two variables, unless it is bilinear or bicubic and not differentiated")
    if grid:
        x, y = np.reshape(x, (-1, 1)), np.reshape(y, (1, -1))
    operation, *table = _surface(*self.tck, self.degrees[0])
    return arrays.as_array(tables.look_up(operation, [x, y], *table))


def _multilinear(places: list[Any], axes: list[NDArray[Any]], data: NDArray[Any]) -> Any:
    """Beyond two axes, a sum of planes, each weighted by its hat function."""
    if len(axes) == 1:
        return tables.look_up(tables.INTERP, places, axes[0], data)
    if len(axes) == 2:
        if data.dtype.kind == "c":
            parts = (_multilinear(places, axes, part) for part in (data.real, data.imag))
            return values.apply(op.COMPLEX, *parts)
        return tables.look_up(_bilinear(*axes, data), places, *axes, data)
    first = min(range(len(axes)), key=lambda i: (arrays.is_traced(places[i]), len(axes[i])))
    others = [i for i in range(len(axes)) if i != first]
    place, points = places[first], axes[first]
    if arrays.is_traced(place) and len(points) > _MOST_GRID_PLANES:
        refuse(
            f"a grid of three or more axes, of which none has {_MOST_GRID_PLANES} points or fewer"
        )
    total = 0
    for plane, hat in zip(np.moveaxis(data, first, 0), np.eye(len(points)), strict=True):
        weight = np.interp(place, points, hat)
        if arrays.is_traced(weight) or np.any(weight):
            rest = [places[i] for i in others], [axes[i] for i in others]
            total = total + weight * _multilinear(*rest, plane)
    return total


def _regular_grid(self: Any, xi: Any, method: str | None = None) -> Any:
    axes = [np.asarray(axis, float) for axis in self.grid]
    if (method or self.method) != "linear":
        refuse(f"a RegularGridInterpolator whose method is {method or self.method}, and not linear")
    if isinstance(xi, tuple) and len(xi) > 1:
        places = list(xi)
    else:
        points = arrays.as_array(xi[0] if isinstance(xi, tuple) else xi)
        points = points.reshape(-1, len(axes)) if points.ndim < 2 else points
        places = [arrays.plain(points[..., i]) for i in range(len(axes))]
    is_outside = functools.reduce(
        np.logical_or,
        ((x < axis[0]) | (x > axis[-1]) for x, axis in zip(places, axes, strict=True)),
    )
    if self.bounds_error:
        tables.raise_if_caught(is_outside, ValueError(_OUT_OF_BOUNDS))

    def one(data: NDArray[Any], _: Any) -> Any:
        if self.fill_value is None and not self.bounds_error:
            return _extrapolated(places, axes, data)
        fill = np.nan if self.bounds_error else self.fill_value
        return values.where(is_outside, fill, _multilinear(places, axes, data))

    return arrays.as_array(curves.by_columns(is_outside, self.values + 0.0, len(axes), 0, one))


def _extrapolated(places: list[Any], axes: list[NDArray[Any]], data: NDArray[Any]) -> Any:
    """A place that lies some widths beyond the last cell mixes that cell's two sides."""
    mixtures = []
    for x, axis in zip(places, axes, strict=True):
        below = np.maximum(axis[0] - x, 0) / (axis[1] - axis[0])
        beyond = below + np.maximum(x - axis[-1], 0) / (axis[-1] - axis[-2])
        mixtures.append([(1 + beyond, x), (-beyond, values.where(x < axis[0], axis[1], axis[-2]))])
    total = 0
    for choice in itertools.product(*mixtures):
        weights, corner = zip(*choice, strict=True)
        total = total + functools.reduce(np.multiply, weights) * _multilinear([*corner], axes, data)
    return total


def _interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
) -> Any:
    from scipy import interpolate

    data = tables.fixed(values, "a table's values")
    table = interpolate.RegularGridInterpolator(points, data, "linear", bounds_error, fill_value)
    return _regular_grid(table, xi, method)


FUNCTIONS: dict[str, Callable[..., Any]] = {"splev": _splev, "interpn": _interpn}
METHODS: dict[tuple[str, str], Callable[..., Any]] = {
    ("PPoly", "__call__"): _ppoly,
    ("BPoly", "__call__"): _bpoly,
    ("BSpline", "__call__"): _bspline,
    ("UnivariateSpline", "__call__"): _univariate_spline,
    ("interp1d", "__call__"): _interp1d,
    ("BivariateSpline", "__call__"): _bivariate,
    ("RegularGridInterpolator", "__call__"): _regular_grid,
}
