"""scipy.integrate's routines, on the GPU: `from gpuq import integrate`.

Each traces the Python function into a formula, checks that against the function, and has the
default pool integrate it. Arguments, defaults and results are SciPy's. Those that size SciPy's own
work, such as `limit`, are accepted and not needed.
"""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._quadrature import showing
from ._quadrature.call import Axis, Call, Invoke, Varying
from ._quadrature.check import checking
from ._quadrature.solving import DEFAULT_TOLERANCE, Answer, solve
from ._warn import warn
from .errors import IntegrationWarning, TraceError

__all__ = [
    "IntegrationWarning",
    "QuadVecInfo",
    "TraceError",
    "dblquad",
    "nquad",
    "quad",
    "quad_vec",
    "show",
    "tplquad",
]

Function = Callable[..., Any]

_QUAD_OPTIONS = {
    "epsabs",
    "epsrel",
    "limit",
    "points",
    "weight",
    "wvar",
    "wopts",
    "maxp1",
    "limlst",
}
_ComplexWarning = getattr(np, "exceptions", np).ComplexWarning


def _as_tuple(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def _call(function: Any, axes: Sequence[Axis], args: Any, may_sweep: bool = True) -> Call:
    if not callable(function):
        raise TypeError(
            f"the integrand must be a Python function, not {function!r:.60}; "
            "for a formula, see Pool.integral"
        )
    return Call(function, axes, _as_tuple(args), may_sweep)


@functools.cache
def _warning_like(theirs: type[Warning] | None) -> type[Warning]:
    """A filter that a program has for SciPy's warning goes on working."""
    if theirs is None:
        return IntegrationWarning
    return type("IntegrationWarning", (IntegrationWarning, theirs), {"__module__": "gpuq"})


def _warn_of_miss(answer: Answer) -> None:
    """Not for the integrals that a function computes while it is checked."""
    if answer.message and not checking.depth:
        theirs = getattr(sys.modules.get("scipy.integrate"), "IntegrationWarning", None)
        warn(answer.message, _warning_like(theirs))


def _real_results(answer: Answer) -> tuple[Any, Any]:
    """As in SciPy, an array of one element counts as a number."""
    value, error = answer.value, answer.error
    if type(value) is float:
        return value, error
    if np.iscomplexobj(value):
        message = (
            "the integrand is complex, and only its real part counts without complex_func=True"
        )
        warn(message, _ComplexWarning)
        value = value.real
    return _unwrapped(value), _unwrapped(error)


def _unwrapped(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def _info(answer: Answer) -> dict[str, Any]:
    return {"neval": answer.evaluations, "status": answer.status}


def quad(
    func: Function,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: bool | int = 0,
    epsabs: float = DEFAULT_TOLERANCE,
    epsrel: float = DEFAULT_TOLERANCE,
    limit: int = 50,
    points: Any = None,
    weight: str | None = None,
    wvar: Any = None,
    wopts: Any = None,
    maxp1: int = 50,
    limlst: int = 50,
    complex_func: bool = False,
) -> tuple[Any, ...]:
    """Integrates `func(x, *args)` from `a` to `b`, and returns the value and its error.

    Arrays among `a`, `b`, `args` and `wvar` broadcast into one sweep, and the results are arrays.
    An array that the function takes whole, as in a sum or a table, is data, as it is for SciPy.
    """
    options = {"epsabs": epsabs, "epsrel": epsrel, "points": points, "weight": weight, "wvar": wvar}
    answer = solve(_call(func, [Axis((a, b), options)], args))
    if complex_func:
        value, error = _unwrapped(answer.value) + 0j, _unwrapped(answer.error) * (1 + 1j)
    else:
        value, error = _real_results(answer)
    if not full_output:
        _warn_of_miss(answer)
        return value, error
    # The daemon's panels stay there, so the whole range is the one interval that is listed.
    lists = {"alist": a, "blist": b, "rlist": value, "elist": error, "iord": 0}
    info = {**_info(answer), "last": 1, **{key: np.array([each]) for key, each in lists.items()}}
    details = (info, answer.message) if answer.message else (info,)
    if complex_func:
        return value, error, {"real": details, "imag": details}
    return value, error, *details


def _between(lower: Any, upper: Any) -> tuple[Any, Any] | Varying:
    """Each is a number, or a function of the outer variables, the outermost first."""
    if not callable(lower) and not callable(upper):
        return lower, upper
    return lambda invoke, outer, _: [
        invoke(end, outer) if callable(end) else end for end in (lower, upper)
    ]


def _over_region(
    func: Function, limits: Sequence[Any], args: Any, epsabs: float, epsrel: float
) -> tuple[Any, Any]:
    options = {"epsabs": epsabs, "epsrel": epsrel}
    answer = solve(_call(func, [Axis(each, options) for each in limits], tuple(args)))
    _warn_of_miss(answer)
    return _real_results(answer)


def dblquad(
    func: Function,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: float = DEFAULT_TOLERANCE,
    epsrel: float = DEFAULT_TOLERANCE,
) -> tuple[Any, Any]:
    """Integrates `func(y, x, *args)` for x from `a` to `b` and y from `gfun(x)` to `hfun(x)`."""
    return _over_region(func, [(a, b), _between(gfun, hfun)], args, epsabs, epsrel)


def tplquad(
    func: Function,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: Any = (),
    epsabs: float = DEFAULT_TOLERANCE,
    epsrel: float = DEFAULT_TOLERANCE,
) -> tuple[Any, Any]:
    """As dblquad, for `func(z, y, x, *args)` with z from `qfun(x, y)` to `rfun(x, y)`."""
    limits = [(a, b), _between(gfun, hfun), _between(qfun, rfun)]
    return _over_region(func, limits, args, epsabs, epsrel)


def _of_outer_variables(function: Function) -> Varying:
    def call(invoke: Invoke, outer: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
        return invoke(function, outer[::-1] + args)

    return call


def _nquad_options(given: Any) -> Mapping[str, Any] | Varying:
    if callable(given):
        return _of_outer_variables(given)
    for unknown in given.keys() - _QUAD_OPTIONS:
        raise TypeError(f"quad() got an unexpected keyword argument {unknown!r}")
    return dict(given)


def nquad(
    func: Function,
    ranges: Sequence[Any],
    args: Any = None,
    opts: Any = None,
    full_output: bool = False,
) -> tuple[Any, ...]:
    """Integrates `func(x0, x1, ..., *args)`, with x0 innermost.

    Each of `ranges` is a pair, and each of `opts` a dict of quad's keywords; or either is a
    function of the later variables and `args`. The tightest tolerance holds for the whole.
    """
    if opts is None or isinstance(opts, Mapping):
        opts = [opts or {}] * len(ranges)
    if len(opts) < len(ranges) or not len(ranges):
        raise ValueError("nquad needs at least one range, and options for each")
    axes = [
        Axis(_of_outer_variables(limits) if callable(limits) else limits, _nquad_options(options))
        for limits, options in zip(ranges, opts, strict=False)
    ]
    answer = solve(_call(func, axes[::-1], () if args is None else tuple(args)))
    _warn_of_miss(answer)
    return *_real_results(answer), *([_info(answer)] if full_output else [])


@dataclass(frozen=True)
class QuadVecInfo:
    success: bool
    status: int
    """0 if it converged, 1 if the budget ran out, 2 for rounding, 3 if it is not finite."""
    neval: int
    message: str
    intervals: Any
    """The whole range alone; `integrals` and `errors` have one entry too."""
    integrals: Any
    errors: Any


_NORMS: dict[Any, Function] = {
    None: np.linalg.norm,
    "2": np.linalg.norm,
    "max": lambda x: np.max(abs(x), initial=0),
}
_QUAD_VEC_STATUSES = {"converged": 0, "roundoff": 2, "divergent": 3, "non_finite": 3}


def quad_vec(
    f: Function,
    a: float,
    b: float,
    epsabs: float = 1e-200,
    epsrel: float = 1e-8,
    norm: Any = "2",
    cache_size: float = 100e6,
    limit: int = 10000,
    workers: Any = 1,
    points: Any = None,
    quadrature: str | None = None,
    full_output: bool = False,
    *,
    args: Any = (),
) -> tuple[Any, ...]:
    """Integrates a function whose value is an array. Returns that, and the norm of its errors."""
    if not callable(norm) and norm not in _NORMS:
        raise ValueError(f"norm must be '2', 'max' or a function, not {norm!r}")
    size_of = norm if callable(norm) else _NORMS[norm]
    axis = Axis((a, b), {"epsabs": epsabs, "epsrel": epsrel, "points": points})
    answer = solve(_call(f, [axis], args, may_sweep=False), size_of)
    _warn_of_miss(answer)
    value = np.float64(answer.value) if type(answer.value) is float else answer.value
    results = value, float(size_of(np.asarray(answer.error)))
    if not full_output:
        return results
    status = _QUAD_VEC_STATUSES.get(answer.status, 1)
    message = answer.message or "Target precision reached."
    lists = (np.array([each]) for each in ((a, b), *results))
    return *results, QuadVecInfo(status == 0, status, answer.evaluations, message, *lists)


def show(func: Function, *ranges: tuple[Any, Any], args: Any = (), file: Any = None) -> None:
    """Prints the formula that a function is traced into, and the parameters that go with it.

    Give a pair of limits for each variable, in the order of the function's arguments. Without
    any, each argument that `args` and the defaults leave is a variable, of any value.
    """
    args = _as_tuple(args)
    pairs = ranges or [(-np.inf, np.inf)] * showing.count_variables(func, args)
    print(showing.describe(_call(func, [Axis(pair, {}) for pair in pairs[::-1]], args)), file=file)


def __getattr__(name: str) -> Any:
    raise AttributeError(
        f"gpuq.integrate has no {name}: it has quad, dblquad, tplquad, nquad and quad_vec. "
        "Import SciPy's other routines from scipy.integrate"
    )
