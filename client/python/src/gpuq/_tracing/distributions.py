"""Stand-ins for the methods of scipy.stats, which sort out their arguments by masks.

What a distribution does inside its support, as `_pdf` and its like define it, is traced as it is.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arrays, calls, tables, values
from .state import refuse

# For each method, its values below and above the support.
_OUTSIDE = {
    "pdf": (0.0, 0.0),
    "logpdf": (-np.inf, -np.inf),
    "pmf": (0.0, 0.0),
    "logpmf": (-np.inf, -np.inf),
    "cdf": (0.0, 1.0),
    "logcdf": (-np.inf, 0.0),
    "sf": (1.0, 0.0),
    "logsf": (0.0, -np.inf),
}


def _from_logarithm(name: str) -> Callable[..., Any]:
    return lambda self, *args: np.exp(_own(self, f"_log{name}", *args))


def _betainc(a: Any, b: Any, x: Any) -> Any:
    from scipy import special

    return special.betainc(a, b, x)


# SciPy has these in compiled code.
_COMPILED: dict[tuple[str, str], Callable[..., Any]] = {
    **{(f"{name}_gen", "_pdf"): _from_logarithm("pdf") for name in ("beta", "ncx2")},
    **{(f"{name}_gen", "_pmf"): _from_logarithm("pmf") for name in ("binom", "nbinom")},
    ("beta_gen", "_cdf"): lambda _, x, a, b: _betainc(a, b, x),
    ("beta_gen", "_sf"): lambda _, x, a, b: _betainc(b, a, 1 - x),
    ("binom_gen", "_cdf"): lambda _, k, n, p: _betainc(n - np.floor(k), np.floor(k) + 1, 1 - p),
    ("binom_gen", "_sf"): lambda _, k, n, p: _betainc(np.floor(k) + 1, n - np.floor(k), p),
    ("nbinom_gen", "_cdf"): lambda _, k, n, p: _betainc(n, np.floor(k) + 1, p),
    ("nbinom_gen", "_sf"): lambda _, k, n, p: _betainc(np.floor(k) + 1, n, 1 - p),
}


def _own(distribution: Any, name: str, *args: Any) -> Any:
    return calls.stand_in(getattr(distribution, name))(*args)


def _numeric(value: Any) -> Any:
    return arrays.as_array(value)[()] if arrays.holds_traced(value) else np.asarray(value)[()]


def _parse(self: Any, args: Any, options: Any) -> tuple[list[Any], Any, Any, Any]:
    """The shapes, the location, the scale, and whether they are valid."""
    shapes, location, scale = self._parse_args(*args, **options)
    shapes, location, scale = [*map(_numeric, shapes)], _numeric(location), _numeric(scale)
    return shapes, location, scale, np.logical_and(_own(self, "_argcheck", *shapes), scale > 0)


def _is(value: Any, number: float) -> bool:
    return not arrays.is_traced(value) and np.ndim(value) == 0 and bool(value == number)


def _at_value(name: str, self: Any, x: Any, /, *args: Any, **options: Any) -> Any:
    shapes, location, scale, is_valid = _parse(self, args, options)
    x = _numeric(x) if _is(location, 0) else _numeric(x) - location
    x = x if _is(scale, 1) else x / scale
    result = _own(self, f"_{name}", x, *shapes)
    if name.endswith("pdf") and not _is(scale, 1):
        result = result / scale if name == "pdf" else result - np.log(scale)
    below, above = _OUTSIDE[name]
    if name.endswith("pmf"):
        result = values.where(np.floor(x) == x, result, below)
    lower, upper = _own(self, "_get_support", *shapes)
    if not _is(upper, np.inf):
        result = values.where(
            x > upper if name.endswith(("pdf", "pmf")) else x >= upper, above, result
        )
    if not _is(lower, -np.inf):
        result = values.where(x < lower, below, result)
    return values.where(is_valid, result, np.nan)


def _at_probability(name: str, self: Any, q: Any, /, *args: Any, **options: Any) -> Any:
    shapes, location, scale, is_valid = _parse(self, args, options)
    result = _own(self, f"_{name}", _numeric(q), *shapes) * scale + location
    result = values.where(q < 0, np.nan, values.where(q > 1, np.nan, result))
    return values.where(is_valid, result, np.nan)


class _Frozen:
    """A distribution whose parameters depend on the variable."""

    def __init__(self, dist: Any, /, *args: Any, **kwds: Any) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = calls.stand_in(getattr(self.dist, name))
        return lambda *args: method(*args, *self.args, **self.kwds)


def _normal_logarithm(x: Any, mean: Any, covariance: Any) -> Any:
    is_traced = arrays.holds_traced(covariance)
    matrix = _numeric(covariance)
    dims = np.size(mean) if mean is not None else len(np.atleast_1d(matrix))
    if np.ndim(matrix) < 2:
        matrix = np.eye(dims) * matrix
    offset = _numeric(x) - (0 if mean is None else _numeric(mean))
    offset = np.reshape(offset, (-1, dims))
    if is_traced:
        squares = np.sum(np.dot(offset, np.linalg.inv(matrix)) * offset, axis=-1)
        log_determinant = np.log(np.linalg.det(matrix))
    else:
        whitening = np.linalg.inv(np.linalg.cholesky(matrix))
        squares = np.sum(np.dot(offset, whitening.T) ** 2, axis=-1)
        log_determinant = np.linalg.slogdet(matrix)[1]
    return np.squeeze(-(squares + dims * np.log(2 * np.pi) + log_determinant) / 2)


def _multivariate_normal(
    _: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False
) -> Any:
    return _normal_logarithm(x, mean, getattr(cov, "covariance", cov))


def _frozen_multivariate_normal(self: Any, x: Any) -> Any:
    return _normal_logarithm(x, self.mean, self.cov)


def _kernel_density(self: Any, points: Any) -> Any:
    whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
    centres = whitening @ tables.fixed(self.dataset, "the data of a density")
    places = np.dot(whitening, arrays.as_array(points).reshape(self.d, -1))
    weights = self.weights * np.linalg.det(whitening) / (2 * np.pi) ** (self.d / 2)
    if places.shape[1] > arrays.FEW_CELLS:
        refuse("a gaussian_kde at many points at once")
    squares = (
        sum((x - centre) ** 2 for x, centre in zip(place, centres, strict=True))
        for place in places.T
    )
    return arrays.as_array([np.sum(weights * np.exp(-each / 2)) for each in squares])


def _exponential(logarithm: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: np.exp(logarithm(*args, **options))


METHODS: dict[tuple[str, str], Callable[..., Any]] = {
    **_COMPILED,
    **{("rv_generic", name): functools.partial(_at_value, name) for name in _OUTSIDE},
    **{("rv_continuous", n): functools.partial(_at_probability, n) for n in ("ppf", "isf")},
    ("rv_generic", "freeze"): _Frozen,
    ("multivariate_normal_gen", "logpdf"): _multivariate_normal,
    ("multivariate_normal_gen", "pdf"): _exponential(_multivariate_normal),
    ("multivariate_normal_frozen", "logpdf"): _frozen_multivariate_normal,
    ("multivariate_normal_frozen", "pdf"): _exponential(_frozen_multivariate_normal),
    ("gaussian_kde", "evaluate"): _kernel_density,
    ("gaussian_kde", "logpdf"): lambda self, x: np.log(_kernel_density(self, x)),
}
