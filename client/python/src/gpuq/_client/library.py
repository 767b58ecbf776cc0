"""Loads libgpuq, and turns its failures into exceptions and its results into NumPy arrays."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_void_p
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client import abi


def _find_prefix() -> Path:
    """What has lib/ and bin/: a wheel's own folder or, in a checkout, its build."""
    package = Path(__file__).resolve().parents[1]
    if (package / "_native").is_dir():
        return package / "_native"
    checkout = (package / "../../../..").resolve()
    return checkout / os.environ.get("GPUQ_BUILD", "build")


PREFIX = _find_prefix()
_PATH = PREFIX / "lib" / "libgpuq.so.0"

try:
    # Calls that may wait give up the GIL. The others keep it, since taking it back from a busy
    # thread costs milliseconds. Pointers are always passed as ctypes objects, never as integers,
    # so that no call needs `argtypes`, which would double its cost.
    blocking = ctypes.CDLL(str(_PATH))
    quick = ctypes.PyDLL(str(_PATH))
    KEEP_PROGRESS = ctypes.cast(quick.gpuq_keep_progress, c_void_p).value
except (OSError, AttributeError) as cause:
    raise ImportError(
        f"gpuq cannot load its library: {cause}\n"
        "Install the package with pip, on a host with the system packages that its build needs; "
        "or, in a checkout, run `./dev build`."
    ) from cause

blocking.gpuq_poll.restype = c_void_p
quick.gpuq_interrupt.restype = c_bool
for _function in quick.gpuq_free, quick.gpuq_disown, quick.gpuq_job_release, blocking.gpuq_close:
    _function.restype = None
quick.gpuq_version.restype = c_char_p

VERSION: str = quick.gpuq_version().decode()


def _words(name_of: Any, first: int) -> dict[int, str]:
    name_of.restype = c_char_p
    named = ((number, name_of(c_int(number)).decode()) for number in itertools.count(first))
    return dict(itertools.takewhile(lambda pair: pair[1] != "unknown", named))


STATUSES = _words(quick.gpuq_status_name, 1)
METHODS = _words(quick.gpuq_method_name, 0)
OUTCOMES = _words(quick.gpuq_outcome_name, 1)
DTYPES = _words(quick.gpuq_dtype_name, 1)


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a string, not {text!r}")
    if "\0" in text:
        raise errors.InvalidError(f"{text!r} holds a NUL character")
    return text.encode(errors="surrogateescape")


def encode_optional(text: str | os.PathLike[str] | None) -> bytes | None:
    return None if text is None else encode(os.fspath(text))


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def decode_all(texts: Any, count: int) -> tuple[str, ...]:
    return tuple(map(decode, texts[:count]))


def exception(error: abi.Error) -> errors.Error:
    return errors.for_status(STATUSES.get(error.status, "unknown"), decode(error.message))


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function whose last argument, a gpuq_error, is left out of `arguments`."""
    error = abi.Error()
    if function(*arguments, byref(error)):
        raise exception(error)


_Struct = TypeVar("_Struct", bound=ctypes.Structure)


def sized(kind: type[_Struct], **fields: Any) -> _Struct:
    """An option struct."""
    return kind(ctypes.sizeof(kind), **fields)


@functools.cache
def _array_type(kind: Any, bits: int) -> Any:
    """Making one takes as long as a small integral, so few lengths serve for all."""
    return kind * (8 << bits)


def listed(kind: Any, items: Sequence[Any]) -> Any:
    """A C array, with room to spare. A struct may be given as a tuple of its first fields."""
    return _array_type(kind, (len(items) >> 3).bit_length())(*items)


_as_method = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
    ("PyInstanceMethod_New", ctypes.pythonapi)
)


class Owned(c_void_p):
    """Receives a result, and releases it once neither it nor a view of it is in use."""

    # It runs no Python code, in which a KeyboardInterrupt would be reported and then ignored.
    __del__ = _as_method(quick.gpuq_free)

    def read(self, kind: type[_Struct]) -> _Struct:
        """The struct, which is valid only while `self` is kept."""
        assert self.value
        return kind.from_address(self.value)


class _Memory:
    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


def view(
    owner: object, address: int | None, shape: tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    """An array over memory that lasts as long as `owner`, without a copy."""
    if 0 in shape:
        return np.empty(shape, dtype)
    layout = {"shape": shape, "typestr": np.dtype(dtype).str}
    return np.asarray(_Memory(owner, {"version": 3, "data": (address, False), **layout}))


def fetch(function: Callable[..., int], *arguments: Any) -> Owned:
    """Calls a function whose last two arguments, a result and a gpuq_error, are left out."""
    result = Owned()
    call(function, *arguments, byref(result))
    return result
