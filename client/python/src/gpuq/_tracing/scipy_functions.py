"""Finds the stand-in for a Python function of SciPy. It goes by names, and so imports no SciPy."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._formula import operations as op
from .._formula.ufuncs import is_genuine
from . import arrays, calls, distributions, interpolators, linear_algebra, reducers, values
from .state import refuse


def _special(name: str) -> Any:
    from scipy import special

    return getattr(special, name)


@functools.cache
def _operation(name: str, template: str) -> op.Operation:
    function = _special(name)
    if name.startswith("spherical"):  # which want their order as an integer
        return op.derived(name, template, lambda n, z: function(np.asarray(n).astype(int), z))
    return op.derived(name, template, function)


def _spherical(name: str, template: str, signs: tuple[int, int]) -> Callable[..., Any]:
    """`signs` are those of the neighbouring orders in the derivative."""

    def call(n: Any, z: Any, derivative: bool = False) -> Any:
        if not derivative:
            return values.apply(_operation(name, template), n, z)
        lower, higher = n * call(np.maximum(n - 1, 0), z), (n + 1) * call(n + 1, z)
        return (signs[0] * lower + signs[1] * higher) / (2 * n + 1)

    return call


def _lambertw(z: Any, k: int = 0, tol: float = 1e-8) -> Any:
    if k != 0:
        refuse("a branch of lambertw other than the principal one")
    return values.apply(_LAMBERT_W, z).astype(complex)


def _real_lambertw(x: Any) -> Any:
    return np.where(x < -1 / np.e, np.nan, _special("lambertw")(x, tol=1e-15).real)


_LAMBERT_W = op.function("lambertw", 1, _real_lambertw)


def _zeta(x: Any, q: Any = None) -> Any:
    if q is not None and (arrays.holds_traced(q) or np.any(q != 1)):
        refuse("Hurwitz's zeta function")
    return values.apply(_operation("zeta", "zeta({0})"), x)


def _polygamma(n: Any, x: Any) -> Any:
    if arrays.holds_traced(n) or np.any(n):
        refuse("polygamma of an order other than 0")
    return _special("digamma")(x)


def _associated_legendre(m: Any, n: Any, x: Any, sine: Any) -> Any:
    """By the recurrence in the degree, with Condon and Shortley's sign."""
    if arrays.holds_traced((m, n)) or np.ndim(m) or np.ndim(n) or m % 1 or n % 1 or n < 0:
        refuse("a Legendre function, unless its order and degree are two whole numbers")
    m, n = int(m), int(n)
    if abs(m) > n:
        return 0 * x
    if m < 0:
        ratio = math.factorial(n + m) / math.factorial(n - m)
        return (-1) ** m * ratio * _associated_legendre(-m, n, x, sine)
    before, now = 0, (-1) ** m * float(math.prod(range(1, 2 * m, 2))) * sine**m
    for k in range(m + 1, n + 1):
        before, now = now, ((2 * k - 1) * x * now - (k + m - 1) * before) / (k - m)
    return now


def _spherical_harmonic(n: Any, m: Any, polar: Any, azimuth: Any) -> Any:
    legendre = _associated_legendre(m, n, np.cos(polar), abs(np.sin(polar)))
    ratio = math.factorial(int(n - m)) / math.factorial(int(n + m)) if abs(m) <= n else 0
    return math.sqrt((2 * n + 1) / (4 * math.pi) * ratio) * legendre * np.exp(1j * m * azimuth)


def _several_ufuncs(self: Any, *args: Any, **options: Any) -> Any:
    name = getattr(self, "__name__", None)
    if name != "sph_harm_y" or options:
        refuse(f"the function {name}, which formulas do not have")
    return _spherical_harmonic(*args)


def _orthogonal_polynomial(self: Any, v: Any) -> Any:
    return calls.stand_in(self._eval_func)(v) if self._eval_func else np.polyval(self.coeffs, v)


def _choose(condition: Any, args: Any, if_true: Any, if_false: Any, fill: Any) -> Any:
    """For SciPy's helpers that compute each side only where it is chosen."""
    args = args if isinstance(args, tuple | list) else (args,)

    def side(function: Any) -> Any:
        return fill if function is None else calls.stand_in(function)(*args)

    if not arrays.is_traced(condition) and np.ndim(condition) == 0:
        return side(if_true if condition else if_false)
    return values.where(condition, side(if_true), side(if_false))


def _lazyselect(condlist: Any, choicelist: Any, arrays: Any, default: Any = 0) -> Any:
    for condition, function in zip(condlist, choicelist, strict=True):
        default = _choose(condition, arrays, function, None, default)
    return default


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **interpolators.FUNCTIONS,
    "spherical_jn": _spherical("spherical_jn", "spherical_jn({0}, {1})", (1, -1)),
    "spherical_yn": _spherical("spherical_yn", "spherical_yn({0}, {1})", (1, -1)),
    "spherical_in": _spherical("spherical_in", "sqrt(pi/2/{1})*iv({0} + 0.5, {1})", (1, 1)),
    "spherical_kn": _spherical("spherical_kn", "sqrt(pi/2/{1})*kv({0} + 0.5, {1})", (-1, -1)),
    "lambertw": _lambertw,
    "zeta": _zeta,
    "polygamma": _polygamma,
    "factorial": lambda n: values.where(n < 0, 0.0, _special("gamma")(n + 1)),
    "logsumexp": reducers.logsumexp,
    "softmax": lambda x, axis=None: np.exp(x - reducers.logsumexp(x, axis, keepdims=True)),
    "trapezoid": reducers.trapezoid,
    "norm": linear_algebra.norm,
    "det": linear_algebra.det,
    "inv": linear_algebra.inv,
    "solve": linear_algebra.solve,
    "expm": linear_algebra.expm,
    "apply_where": lambda cond, args, f1, f2=None, /, *, fill_value=None, xp=None: _choose(
        cond, args, f1, f2, fill_value
    ),
    "_lazyselect": _lazyselect,
    "_lazywhere": lambda cond, arrays, f, fillvalue=None, f2=None: _choose(
        cond, arrays, f, f2, fillvalue
    ),
}
_METHODS: dict[tuple[str, str], Callable[..., Any]] = {
    **interpolators.METHODS,
    **distributions.METHODS,
    ("orthopoly1d", "__call__"): _orthogonal_polynomial,
    ("MultiUFunc", "__call__"): _several_ufuncs,
}
_UFUNCS: dict[str, Callable[..., Any]] = {
    "lpmv": lambda m, n, x: _associated_legendre(m, n, x, np.sqrt((1 - x) * (1 + x))),
    "sph_harm": lambda m, n, azimuth, polar: _spherical_harmonic(n, m, polar, azimuth),
}


def find_ufunc(ufunc: np.ufunc) -> Callable[..., Any] | None:
    """For those that are no single operation."""
    return _UFUNCS.get(ufunc.__name__) if is_genuine(ufunc) else None


def find(function: Any, first_argument: Any) -> Callable[..., Any] | None:
    name = function.__name__
    if "." not in function.__qualname__:
        return _FUNCTIONS.get(name)
    owners = ((owner.__name__, name) for owner in type(first_argument).__mro__)
    return next((_METHODS[key] for key in owners if key in _METHODS), None)
