"""Stand-ins for the functions of math, cmath and the built-ins, which take only plain numbers."""

import cmath
import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._formula import graph
from .._formula import operations as op
from .._formula.ufuncs import operations_of
from . import arrays, values
from .facts import is_never_nan
from .paths import raise_where
from .state import active
from .values import Scalar

_LARGEST_EXPONENT = math.log(sys.float_info.max)
_LARGEST_GAMMA = 171.6243769563027  # whose gamma is the largest double
_REAL = op.Kind.REAL


def number(value: Any) -> Any:
    """As float() would take it: an array must have one element."""
    if isinstance(value, np.ndarray):
        if value.size != 1:
            raise TypeError("only arrays of one element can be converted to Python numbers")
        return value.item()
    return value


def _real(value: Any) -> Any:
    value = number(value)
    if isinstance(value, complex):
        raise TypeError("must be a real number, not complex")
    return value


def _complex(real: Any = 0, imag: Any = 0) -> Any:
    real, imag = number(real), number(imag)
    if isinstance(real, complex) or isinstance(imag, complex):
        return real if type(imag) is int and imag == 0 else real + 1j * imag
    return values.apply(op.COMPLEX, real, imag)


def _without_scipy(name: str, function: Callable[[float], float]) -> Callable[[Any], Any]:
    def compute(x: float) -> float:
        try:
            return function(x)
        except (ValueError, OverflowError) as error:
            return math.nan if isinstance(error, ValueError) else math.inf

    operation = op.function(name, 1, np.vectorize(compute, otypes=[float]))
    return functools.partial(values.apply, operation)


def _raising(
    function: Callable[..., Any], fails: Callable[..., Any], kind: type[Exception], message: str
) -> Callable[..., Any]:
    """math raises where NumPy gives NaN or inf. That is a branch only if it may be caught."""

    def call(*args: Any) -> Any:
        if active().handlers:
            condition = fails(*args)
            if type(condition) is Scalar:
                raise_where(condition.node, kind(message))
        return function(*args)

    return call


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    allowed = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return (abs(a - b) <= allowed) & np.isfinite(a - b) | (a == b)


def _hypot(*sides: Any) -> Any:
    return functools.reduce(np.hypot, sides) if len(sides) > 1 else abs(sides[0])


_COMMON = {
    **{name: getattr(np, name) for name in "sin cos tan tanh isnan isinf isfinite".split()},
    **{name: getattr(np, f"arc{name[1:]}") for name in "asin acos atan asinh acosh atanh".split()},
    **{name: getattr(np, name) for name in "exp sqrt sinh cosh log10".split()},
    "log": _log,
    "isclose": _isclose,
}
_REAL_ONLY = """
    expm1 exp2 log1p log2 cbrt fabs floor ceil trunc fmod modf copysign degrees radians
""".split()
_MATH = {
    **_COMMON,
    **{name: getattr(np, name) for name in _REAL_ONLY},
    **{
        name: _without_scipy(name, getattr(math, name))
        for name in ["erf", "erfc", "gamma", "lgamma"]
    },
    "atan2": np.arctan2,
    "pow": np.float_power,
    "hypot": _hypot,
    "ldexp": lambda x, i: x * 2.0**i,
    "remainder": lambda x, y: x - y * np.rint(x / y),
}
_UNARY = {
    **{name: f for name, f in _MATH.items() if isinstance(f, np.ufunc) and f.nin == f.nout == 1},
    "log": np.log,
}
_UNDEFINED_IF: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["log", "log2", "log10"], lambda x, *_: x <= 0),
    **dict.fromkeys(["asin", "acos"], lambda x: abs(x) > 1),
    "sqrt": lambda x: x < 0,
    "log1p": lambda x: x <= -1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "pow": lambda x, y: y % 1 != 0 and x < 0,
}
_OVERFLOWS_IF: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["exp", "expm1"], lambda x: x > _LARGEST_EXPONENT),
    **dict.fromkeys(["sinh", "cosh"], lambda x: abs(x) > _LARGEST_EXPONENT + math.log(2)),
    "gamma": lambda x: x > _LARGEST_GAMMA,
}
_MATH |= {
    name: _raising(_MATH[name], fails, kind, f"math {word} error")
    for table, kind, word in [
        (_UNDEFINED_IF, ValueError, "domain"),
        (_OVERFLOWS_IF, OverflowError, "range"),
    ]
    for name, fails in table.items()
}
_CMATH = {
    **_COMMON,
    "phase": np.angle,
    "polar": lambda z: (abs(z), np.angle(z)),
}


def _taking(convert: Callable[[Any], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: function(*map(convert, args), **options)


def _of_math(name: str) -> Callable[..., Any]:
    """With a short way for the usual call: of one real number, with no `except` around it."""
    general, ufunc = _taking(_real, _MATH[name]), _UNARY.get(name)
    if ufunc is None:
        return general

    def call(*args: Any, **options: Any) -> Any:
        is_usual = len(args) == 1 and type(args[0]) is Scalar and args[0].node.kind is _REAL
        if is_usual and not options and not active().handlers:
            return Scalar(graph.apply(operations_of(ufunc)[0], args[0].node))
        return general(*args, **options)

    return call


def _float(value: Any) -> Any:
    value = number(value)
    return value.astype(float) if type(value) is Scalar else float(value)


def _int(value: Any) -> Any:
    value = _real(value)
    return value.astype(int) if type(value) is Scalar else int(value)


def _type(value: Any, *more: Any) -> Any:
    return value.__class__ if arrays.is_traced(value) else type(value, *more)


# For calls with a traced argument.
STAND_INS: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): _of_math(name) for name in _MATH},
    **{getattr(cmath, name): _taking(_complex, function) for name, function in _CMATH.items()},
    math.dist: lambda p, q: _hypot(*(a - b for a, b in zip(p, q, strict=True))),
    cmath.rect: lambda r, phi: _complex(r * np.cos(phi), r * np.sin(phi)),
    float: _float,
    int: _int,
    complex: _complex,
    type: _type,
    np.float64: lambda value: value.astype(float),
    np.float32: lambda value: value.astype(np.float32),
    np.longdouble: lambda value: value.astype(float),
    np.int64: lambda value: value.astype(int),
    np.complex128: lambda value: value.astype(complex),
}


def _extreme(builtin: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    def pick(kept: Any, other: Any) -> Any:
        """Unlike NumPy's, Python's passes over a NaN that is not the first."""
        if type(other) is not Scalar or is_never_nan(other.node):
            return ufunc(kept, other)
        return values.where(other < kept if builtin is min else other > kept, other, kept)

    def call(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and type(args[0]) is arrays.Array and args[0].ndim == 1 and not options:
            return ufunc.reduce(args[0])
        given = list(args[0]) if len(args) == 1 else args
        are_numbers = all(isinstance(each, float | int | np.number) for each in given)
        if "key" in options or not are_numbers or not arrays.holds_traced(given):
            return builtin(given, **options)
        return functools.reduce(pick, given)

    return call


def _sum(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    if type(iterable) is arrays.Array and iterable.ndim == 1:
        return start + iterable.sum()
    return sum(iterable, start)


def _fsum(iterable: Iterable[Any]) -> Any:
    terms = iterable if type(iterable) is arrays.Array else list(iterable)
    return _sum(terms) if arrays.holds_traced(terms) else math.fsum(terms)


# For every call, since an iterator does not show what it holds.
OF_ITERABLES: dict[Any, Callable[..., Any]] = {
    min: _extreme(min, np.minimum),
    max: _extreme(max, np.maximum),
    sum: _sum,
    math.fsum: _fsum,
}
