"""NumPy's functions on lazy arrays. Each is written with NumPy's own parameters, as far as the
daemon can serve them; any other call fetches the arrays and leaves the work to NumPy."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpuq._formula import operations as op


def _method(name: str, **fixed: Any) -> Callable[..., Any]:
    def method(a: Any, axis: Any = None, *, where: Any = True, keepdims: bool = False) -> Any:
        return getattr(a, name)(axis, where=where, keepdims=keepdims, **fixed)

    return method


def _spread(name: str, **fixed: Any) -> Callable[..., Any]:
    def spread(
        a: Any, axis: Any = None, *, ddof: float = 0, where: Any = True, keepdims: bool = False
    ) -> Any:
        return getattr(a, name)(axis, ddof=ddof, where=where, keepdims=keepdims, **fixed)

    return spread


def _quantile(whole: int, **fixed: Any) -> Callable[..., Any]:
    return lambda a, q, axis=None: a.quantile(np.divide(q, whole), axis, **fixed)


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return a.mean(axis)
    if np.shape(weights) != a.shape:
        return NotImplemented
    return (a * weights).sum(axis) / np.sum(weights, axis)


def _histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    return tuple(a.histogram(bins, range)) if isinstance(bins, int) else NotImplemented


def _dot(a: Any, b: Any) -> Any:
    return a @ b if np.ndim(a) == np.ndim(b) == 1 else NotImplemented


_OF_FIRST: dict[Any, Callable[..., Any]] = {
    np.amin: _method("min"),
    np.amax: _method("max"),
    np.any: _method("any"),
    np.all: _method("all"),
    np.argmin: lambda a, axis=None: a.argmin(axis),
    np.argmax: lambda a, axis=None: a.argmax(axis),
    np.count_nonzero: _method("count_nonzero"),
    np.percentile: _quantile(100),
    np.quantile: _quantile(1),
    np.nanpercentile: _quantile(100, skipna=True),
    np.nanquantile: _quantile(1, skipna=True),
    np.ptp: lambda a, axis=None: a.max(axis) - a.min(axis),
    np.linalg.norm: lambda x: abs(x).norm(),
    np.average: _average,
    np.histogram: _histogram,
    np.clip: lambda a, a_min, a_max: a.clip(a_min, a_max),
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.angle: lambda z: z._apply(op.ANGLE, z),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
}
for _name in "sum", "prod", "mean", "median", "min", "max":
    _OF_FIRST[getattr(np, _name)] = _method(_name)
    _OF_FIRST[getattr(np, f"nan{_name}")] = _method(_name, skipna=True)
for _name in "var", "std":
    _OF_FIRST[getattr(np, _name)] = _spread(_name)
    _OF_FIRST[getattr(np, f"nan{_name}")] = _spread(_name, skipna=True)


_IN_PLACE = np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal


def _on_daemon(
    lazy: type, function: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> Any:
    if function is np.where and len(arguments) == 3:
        first: Any = next(each for each in arguments if isinstance(each, lazy))
        return first._apply(op.WHERE, *arguments)
    if function in (np.dot, np.inner) and len(arguments) == 2 and not options:
        return _dot(*arguments)
    if function not in _OF_FIRST or not arguments or not isinstance(arguments[0], lazy):
        return NotImplemented
    try:
        inspect.signature(_OF_FIRST[function]).bind(*arguments, **options)
    except TypeError:
        return NotImplemented
    return _OF_FIRST[function](*arguments, **options)


def call(lazy: type, function: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
    """`lazy` is the class of lazy arrays."""

    def fetched(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(fetched, value))
        return np.asarray(value) if isinstance(value, lazy) else value

    result = _on_daemon(lazy, function, arguments, options)
    if result is not NotImplemented:
        return result
    target = arguments[0] if function in _IN_PLACE and arguments else options.get("out")
    if isinstance(target, lazy):
        raise TypeError(f"{function.__name__} cannot write into a resident array")
    return function(*fetched(arguments), **{name: fetched(each) for name, each in options.items()})
