"""NumPy's functions on traced values. Most run as they are, on arrays of objects."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._formula import operations as op
from .._formula.operations import InexpressibleError
from .._formula.ufuncs import operations_of
from ..errors import TraceError
from . import arrays, calls, linear_algebra, reducers, tables, values
from .arrays import as_array, cells_of, from_cells, holds_traced, is_traced
from .state import refuse

# Methods of arrays that are the function of the same name.
METHODS = frozenset(
    """
    sum prod mean var std min max argmin argmax any all dot clip round cumsum cumprod trace
    ravel squeeze transpose swapaxes repeat take diagonal reshape searchsorted
""".split()
)

_SINC = op.function("sinc", 1, lambda x: np.sinc(x / np.pi), takes_complex=True)
_I0 = op.function("i0", 1, np.i0)


def _asarray(a: Any, dtype: Any = None, *, ndmin: int = 0, copy: Any = None, **_: Any) -> Any:
    array = as_array(a)
    if dtype is not None and np.dtype(dtype) != array.dtype:
        array = as_array(array.astype(dtype))
    elif copy:
        array = array.copy()
    if array.ndim < ndmin:
        array = array.reshape((1,) * (ndmin - array.ndim) + array.shape)
    return array


def _at_least(ndmin: int) -> Callable[..., Any]:
    def call(*given: Any) -> Any:
        results = tuple(_asarray(each, ndmin=ndmin) for each in given)
        return results[0] if len(results) == 1 else results

    return call


def _like(make: Callable[..., Any]) -> Callable[..., Any]:
    def call(a: Any, *args: Any, **options: Any) -> Any:
        array = as_array(a)
        made = make(np.empty(array.shape, array.dtype), *args, **options)
        return as_array(made) if made.size <= arrays.MOST_CELLS else made

    return call


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _asarray(fill_value + np.zeros(shape), dtype)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Any:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    if named:
        refuse(f"numpy.clip with the argument {next(iter(named))}")
    result = a if low is None else np.maximum(a, low)
    return result if high is None else np.minimum(result, high)


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = values.where(condition, choice, default)
    return default


def _piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **options: Any) -> Any:
    """Where several conditions hold, the last counts."""
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    pieces = [calls.stand_in(f)(x, *args, **options) if callable(f) else f for f in funclist]
    otherwise = pieces.pop() if len(pieces) > len(conditions) else 0
    return _select(conditions[::-1], pieces[::-1], otherwise)


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


def _nan_to_num(
    x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    largest = float(np.finfo(float).max)
    return _select(
        [np.isnan(x), x == np.inf, x == -np.inf],
        [nan, largest if posinf is None else posinf, -largest if neginf is None else neginf],
        x,
    )


def _round(a: Any, decimals: int = 0) -> Any:
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    if np.ndim(start) or np.ndim(stop):
        refuse("numpy.linspace between arrays that depend on the variable")
    return start + (stop - start) * np.linspace(0, 1, num, endpoint=endpoint)


def _moving(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, *args, **options: as_array(a).rearranged(
        lambda array: function(array, *args, **options)
    )


def _not_a_number(x: Any, otherwise: float) -> Any:
    return values.where(np.isnan(x), otherwise, x)


def _fixed_or_array(value: Any) -> Any:
    return value if is_traced(value) else np.asarray(value)


_STAND_INS: dict[str, Callable[..., Any]] = {
    "array": functools.partial(_asarray, copy=True),
    "copy": functools.partial(_asarray, copy=True),
    **dict.fromkeys(["asarray", "asanyarray", "asarray_chkfinite"], _asarray),
    "asfarray": lambda a, dtype=float: _asarray(a, dtype),
    "ascontiguousarray": functools.partial(_asarray, ndmin=1),
    "atleast_1d": _at_least(1),
    "atleast_2d": _at_least(2),
    "zeros_like": _like(np.zeros_like),
    "empty_like": _like(np.zeros_like),
    "ones_like": _like(np.ones_like),
    "full_like": lambda a, fill_value, dtype=None: _full(np.shape(a), fill_value, dtype),
    "full": _full,
    "linspace": _linspace,
    **{
        name: _moving(getattr(np, name))
        for name in """
    reshape ravel squeeze transpose swapaxes moveaxis expand_dims broadcast_to flip roll
""".split()
    },
    "shape": lambda a: as_array(a).shape,
    "ndim": lambda a: as_array(a).ndim,
    "size": lambda a, axis=None: as_array(a).size if axis is None else as_array(a).shape[axis],
    "isscalar": lambda element: type(element) is values.Scalar,
    "iterable": lambda y: np.ndim(y) > 0,
    "iscomplexobj": lambda x: as_array(x).kind == op.Kind.COMPLEX,
    "isrealobj": lambda x: as_array(x).kind != op.Kind.COMPLEX,
    "result_type": lambda *given: np.result_type(*(getattr(a, "dtype", a) for a in given)),
    "isreal": lambda x: x.imag == 0,
    "iscomplex": lambda x: x.imag != 0,
    "isposinf": lambda x: x == np.inf,
    "isneginf": lambda x: x == -np.inf,
    "real": lambda val: val.real,
    "imag": lambda val: val.imag,
    "angle": lambda z, deg=False: values.apply(op.ANGLE, z) * (180 / np.pi if deg else 1),
    "sinc": lambda x: values.apply(_SINC, np.pi * x),
    "i0": lambda x: values.apply(_I0, x),
    "fix": np.trunc,
    **dict.fromkeys(["round", "round_", "around"], _round),
    "where": values.where,
    "select": _select,
    "piecewise": _piecewise,
    "clip": _clip,
    "isclose": _isclose,
    "allclose": lambda *args, **options: bool(np.all(_isclose(*args, **options))),
    "nan_to_num": _nan_to_num,
    "polyval": values.polyval,
    "interp": tables.interp,
    "searchsorted": tables.searchsorted,
    "digitize": lambda x, bins, right=False: tables.searchsorted(
        bins, x, "left" if right else "right"
    ),
    "sum": reducers.reducer(op.ADD),
    "prod": reducers.reducer(op.MULTIPLY),
    **dict.fromkeys(["min", "amin"], reducers.reducer(op.MIN)),
    **dict.fromkeys(["max", "amax"], reducers.reducer(op.MAX)),
    "any": lambda a, axis=None: reducers.reduce(op.ADD, a != 0, axis) > 0,
    "all": lambda a, axis=None: reducers.reduce(op.ADD, a == 0, axis) == 0,
    "count_nonzero": lambda a, axis=None: reducers.reduce(op.ADD, a != 0, axis),
    "nansum": lambda a, axis=None: reducers.reduce(op.ADD, _not_a_number(a, 0), axis),
    "mean": reducers.mean,
    "var": reducers.var,
    "std": lambda *args, **options: np.sqrt(reducers.var(*args, **options)),
    **dict.fromkeys(["trapz", "trapezoid"], reducers.trapezoid),
    "dot": linear_algebra.dot,
    "vdot": lambda a, b: linear_algebra.dot(np.conj(np.ravel(a)), np.ravel(b)),
    "outer": lambda a, b: np.reshape(a, (-1, 1)) * np.reshape(b, (1, -1)),
    "norm": linear_algebra.norm,
    "det": linear_algebra.det,
    "inv": linear_algebra.inv,
    "solve": linear_algebra.solve,
}
# By the function itself, since numpy.polynomial and numpy.ma use the same names for others.
_BY_FUNCTION = {
    function: stand_in
    for name, stand_in in _STAND_INS.items()
    if (function := vars(np).get(name) or vars(np.linalg).get(name))
}
_TAKING_LISTS = {np.select, np.piecewise}


def _complex_valued(function: Callable[..., Any], is_real: Callable[[Any], Any]) -> Any:
    def call(x: Any) -> Any:
        if x.kind == op.Kind.COMPLEX or np.all(is_real(x)):
            return function(x)
        return function(x.astype(complex))

    return call


_BY_FUNCTION[np.emath.sqrt] = _complex_valued(np.sqrt, lambda x: x >= 0)
_BY_FUNCTION[np.emath.log] = _complex_valued(np.log, lambda x: x >= 0)


def _as_objects(value: Any) -> Any:
    if is_traced(value):
        return cells_of(value)
    return type(value)(map(_as_objects, value)) if type(value) in (list, tuple) else value


def lists_to_arrays(args: Sequence[Any]) -> list[Any]:
    return [as_array(a) if not is_traced(a) and holds_traced(a) else a for a in args]


def call(function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Some argument holds a traced value."""
    stand_in = _BY_FUNCTION.get(function)
    try:
        if stand_in is not None:
            options = {name: value for name, value in options.items() if value is not None}
            return stand_in(
                *(args if function in _TAKING_LISTS else lists_to_arrays(args)), **options
            )
        options = {name: _as_objects(value) for name, value in options.items()}
        return from_cells(function(*map(_as_objects, args), **options))
    except (TypeError, AttributeError) as error:
        if isinstance(error, TraceError):
            raise
        refuse(f"numpy's {getattr(function, '__name__', function)} with these arguments ({error})")


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    """For all but a plain call."""
    if ufunc is np.matmul and method == "__call__" and not options:
        return linear_algebra.dot(inputs[0], inputs[1], np.matmul)
    if method == "outer" and not options:
        left, right = map(_fixed_or_array, inputs)
        return ufunc(np.reshape(left, left.shape + (1,) * right.ndim), right)
    if method == "reduce" and options.keys() <= {"axis", "keepdims"}:
        try:
            operation = operations_of(ufunc)[0]
        except InexpressibleError as lack:
            refuse(str(lack))
        return reducers.reduce(operation, inputs[0], **{"axis": 0, **options})
    if method != "__call__" or not options.keys() <= {"out", "where", "dtype"} or ufunc.nout > 1:
        refuse(f"{ufunc.__name__}.{method} with the arguments {sorted(options)}")
    if options.get("dtype") is not None:
        inputs = [_fixed_or_array(each).astype(options["dtype"]) for each in inputs]
    result = ufunc(*inputs)
    if "out" not in options:
        return values.where(options.get("where", True), result, np.nan)
    (out,) = options["out"]
    result = values.where(options.get("where", True), result, out)
    if type(out) is not arrays.Array:
        # NumPy's own array cannot hold it, but `a += x` goes on with what is returned.
        return as_array(result)
    out[...] = result
    return out
