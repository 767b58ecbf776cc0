"""Decides what a call in traced code runs: a stand-in, a rewritten copy, or the real thing."""

import contextlib
import functools
import importlib
import io
import sys
import warnings
from collections.abc import Callable
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from . import arrays, numpy_functions, rewriting, scipy_functions, standard_library, stores, tables
from .arrays import holds_traced, is_traced
from .effects import MUTABLE
from .paths import explore_call
from .state import active, current, is_installed
from .values import Scalar

_CACHE = type(functools.cache(int))
_INTEGRATORS = ("quad", "dblquad", "tplquad", "nquad", "quad_vec")
_LOGGING = ("debug", "info", "warning", "error", "exception", "critical", "log")
_CHANGING_METHODS = set(
    """append appendleft extend extendleft insert remove pop popleft popitem clear sort reverse
    rotate update setdefault add discard fill put __setitem__""".split()
)
_MAKING_ARRAYS = {np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.array, np.copy}
_MAKING_ARRAYS |= {np.zeros_like, np.ones_like, np.empty_like, np.full_like}


def _carries_traced(args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Looks at the attributes of objects too, as a method's `self` may hold the variable."""
    return any(
        holds_traced(value) or holds_traced(getattr(value, "__dict__", None))
        for value in (*args, *options.values())
    )


def run_copy(
    function: FunctionType, args: tuple[Any, ...], options: dict[str, Any], is_plain: bool = False
) -> Any:
    trace = active()
    rewritten = rewriting.rewrite(function.__code__, _hooks())
    copy = function
    if rewritten.code is not None:
        copy = FunctionType(
            rewritten.code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        copy.__kwdefaults__ = function.__kwdefaults__
    trace.literals |= rewritten.literals
    if rewritten.stored_globals or rewritten.stores_cells or rewritten.is_generator:
        trace.effects += 1
        trace.journal.save_entries(function.__globals__, rewritten.stored_globals)
        trace.journal.save_cells(function.__closure__ or () if rewritten.stores_cells else ())
    outer = trace.handlers, trace.is_in_plain_call
    trace.handlers, trace.is_in_plain_call = trace.handlers + rewritten.has_handlers, is_plain
    try:
        return copy(*args, **options)
    finally:
        trace.handlers, trace.is_in_plain_call = outer


def _call_python(function: FunctionType, /, *args: Any, **options: Any) -> Any:
    """The user's own helper is always a copy, as it may find traced values in any object."""
    trace, code = current.trace, function.__code__
    if trace is None:
        return function(*args, **options)
    is_plain = not _carries_traced(args, options)
    if rewriting.is_copy(code):
        is_plain = is_plain and trace.is_in_plain_call
    elif is_plain and is_installed(code.co_filename):
        trace.effects += 1  # for all that is known
        return function(*args, **options)
    return explore_call(id(code), lambda: run_copy(function, args, options, is_plain), arrays.join)


def run(function: Any, args: tuple[Any, ...]) -> Any:
    """Calls an integrand or a limit, whose branches are its caller's to explore."""
    if type(function) is FunctionType and _package_of(function) not in ("numpy", "scipy", "gpuq"):
        return run_copy(function, args, {})
    return stand_in(function)(*args)


def _if_traced(real: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Scalar:  # as with most calls of `math`
            return replacement(*args, **options)
        args = tuple(map(arrays.plain, args))
        if holds_traced(args) or holds_traced(options):
            return replacement(*args, **options)
        return real(*args, **options)

    return call


def _if_tracing_skip(function: Any) -> Any:
    """For output, which cannot be taken back if no point takes the path."""
    return lambda *args, **options: None if current.trace else function(*args, **options)


def _package_of(function: Any) -> str:
    return str(getattr(function, "__module__", None)).partition(".")[0]


def _is_ordinary(cls: Any) -> bool:
    """Whether a call of the class only runs an __init__ that is written in Python."""
    is_made_plainly = cls.__new__ is object.__new__ and type(cls).__call__ is type.__call__
    return is_made_plainly and type(cls.__init__) is FunctionType


def _construct(cls: Any, /, *args: Any, **options: Any) -> Any:
    instance = object.__new__(cls)
    stand_in(cls.__init__)(instance, *args, **options)
    return instance


def _vectorized(vectorized: np.vectorize, /, *args: Any, **options: Any) -> Any:
    function = stand_in(vectorized.pyfunc)
    places = [i for i in range(len(args)) if i not in vectorized.excluded and np.ndim(args[i])]
    if vectorized.signature is not None or not places:
        result = function(*args, **options)
        return result if isinstance(result, tuple) else arrays.as_array(result)

    def of_elements(*elements: Any) -> Any:
        chosen = dict(zip(places, elements, strict=True))
        return function(*(chosen.get(i, arg) for i, arg in enumerate(args)), **options)

    each = np.frompyfunc(of_elements, len(places), 1)
    return arrays.from_cells(each(*(arrays.cells_of(args[i]) for i in places)))


def _evaluate(source: Any, /, globals: Any = None, locals: Any = None) -> Any:
    if globals is None:
        caller = sys._getframe(1)
        globals, locals = caller.f_globals, caller.f_locals if locals is None else locals
    code = source if isinstance(source, CodeType) else _compile(source)
    return eval(rewriting.rewrite(code, _hooks()).code or code, globals, locals)


@functools.lru_cache(maxsize=256)
def _compile(source: Any) -> CodeType:
    return compile(source.strip(), "<string>", "eval")


def _of_scipy(function: Any) -> Any:
    """What has no stand-in is traced like the user's own code."""
    if function.__module__.startswith("scipy.integrate") and function.__name__ in _INTEGRATORS:
        return getattr(importlib.import_module("gpuq.integrate"), function.__name__)
    if type(function) is not FunctionType:
        return None

    def call(*args: Any, **options: Any) -> Any:
        found = scipy_functions.find(function, args[0] if args else None)
        if found is None:
            return _call_python(function, *args, **options)
        return _if_traced(function, found)(*args, **options)

    return call


def _of_library(function: Any) -> Any:
    """For a function or a type that is not Python code of the user's."""
    if function in standard_library.OF_ITERABLES:
        return standard_library.OF_ITERABLES[function]
    if function in standard_library.STAND_INS:
        return _if_traced(function, standard_library.STAND_INS[function])
    if function is map or function is functools.reduce:
        return lambda first, *rest: function(stand_in(first), *rest)
    if function is eval:
        return _evaluate
    if function is print or function is warnings.warn:
        return _if_tracing_skip(function)
    if function is setattr or function is delattr:
        return functools.partial(stores.store_attribute, function)
    if isinstance(function, np.ufunc) and (found := scipy_functions.find_ufunc(function)):
        return _if_traced(function, found)
    if isinstance(function, np.ufunc):
        return lambda *args, **options: function(*numpy_functions.lists_to_arrays(args), **options)
    package = _package_of(function)
    if package == "scipy":
        return _of_scipy(function)
    if package == "numpy" and not isinstance(function, type):
        return _if_traced(
            function, lambda *args, **options: numpy_functions.call(function, args, options)
        )
    return None


_of_lasting = functools.lru_cache(maxsize=4096)(_of_library)


def _of_builtin_method(method: Any, owner: type, name: str) -> Any:
    """`method` is bound or not, as the Python version has it."""
    if owner is np.ndarray and name in numpy_functions.METHODS:
        own = (method.__self__,) if hasattr(method, "__self__") else ()
        return _if_traced(
            method,
            lambda *args, **options: numpy_functions.call(getattr(np, name), own + args, options),
        )
    if issubclass(owner, io.IOBase) and name in ("write", "writelines"):
        return _if_tracing_skip(method)
    if issubclass(owner, MUTABLE) and name in _CHANGING_METHODS:
        if hasattr(method, "__self__"):
            stores.about_to_change(method.__self__)
        else:
            return lambda self, *args, **options: method(
                stores.about_to_change(self), *args, **options
            )
    return method


def stand_in(function: Any) -> Any:
    """Anything may come here, since a decorator's argument lies where a callable would."""
    kind = type(function)
    if kind is np.ufunc or (kind is BuiltinFunctionType and function.__module__ is not None):
        return _of_lasting(function) or function
    if kind is FunctionType:
        package = _package_of(function)
        if package == "gpuq":
            return function
        if package == "logging" and function.__name__ in _LOGGING:
            return _if_tracing_skip(function)
        found = _of_library(function) if package in ("numpy", "scipy") else None
        return found or functools.partial(_call_python, function)
    if kind is MethodType:
        return functools.partial(stand_in(function.__func__), function.__self__)
    if function is object.__setattr__:
        return functools.partial(stores.store_attribute, function)
    if kind is MethodWrapperType and function.__name__ == "__setattr__":  # as super() gives it
        return functools.partial(
            stores.store_attribute, function.__objclass__.__setattr__, function.__self__
        )
    if kind is MethodDescriptorType:
        return _of_builtin_method(function, function.__objclass__, function.__name__)
    if kind is BuiltinFunctionType:
        return _of_builtin_method(function, type(function.__self__), function.__name__)
    if kind is type(np.sum):
        return _of_lasting(function) or function
    if isinstance(function, type):
        if kind is type and (found := _of_lasting(function)):
            return found
        return (
            _if_traced(function, functools.partial(_construct, function))
            if _is_ordinary(function)
            else function
        )
    if kind is functools.partial:
        return functools.partial(stand_in(function.func), *function.args, **function.keywords)
    if kind is _CACHE:
        return _if_traced(function, stand_in(function.__wrapped__))
    if kind is np.vectorize:
        return _if_traced(function, functools.partial(_vectorized, function))
    if _package_of(kind) == "numba" and hasattr(function, "py_func"):
        return _if_traced(function, stand_in(function.py_func))
    if type(call := getattr(kind, "__call__", None)) is FunctionType:  # noqa: B004
        return functools.partial(stand_in(call), function)
    return function


def _writable(make: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """A new array is made able to hold traced numbers."""
    made = make(*args, **options)
    is_fit = type(made) is np.ndarray and made.dtype.kind in "fc" and made.size <= arrays.MOST_CELLS
    return (
        arrays.as_array(made)
        if is_fit and current.trace and not current.trace.is_in_plain_call
        else made
    )


def _stand_in_beside_stores(function: Any) -> Any:
    owner = getattr(function, "__self__", None)
    is_copying = type(owner) is np.ndarray and function.__name__ == "copy"
    if is_copying or any(function is maker for maker in _MAKING_ARRAYS):
        return functools.partial(_writable, stand_in(function))
    return stand_in(function)


def _attribute(pair: tuple[Any, str]) -> Any:
    owner, name = pair
    if type(owner) is ModuleType:
        return getattr(owner, name)
    found = getattr(type(owner), name, None)
    if type(found) is functools.cached_property and name not in vars(owner):
        value = stand_in(found.func)(owner)
        stores.store_attribute(object.__setattr__, owner, name, value)
        return value
    if type(found) is property and type(found.fget) is FunctionType and not is_traced(owner):
        with contextlib.suppress(AttributeError):  # which leaves it to __getattr__
            return stand_in(found.fget)(owner)
    return getattr(owner, name)


@functools.cache
def _hooks() -> rewriting.Hooks:
    return rewriting.Hooks(
        calls=rewriting.hook(stand_in),
        calls_beside_stores=rewriting.hook(_stand_in_beside_stores),
        subscripts=rewriting.hook(tables.subscript),
        attributes=rewriting.hook(_attribute),
        changes=rewriting.hook(stores.about_to_change),
        item_stores=rewriting.hook(stores.ItemStores),
        attribute_stores=rewriting.hook(stores.AttributeStores),
    )
