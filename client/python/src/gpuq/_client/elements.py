"""NumPy arrays as the library takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpuq import errors
from gpuq._client.library import DTYPES

EXACT = 2**53  # doubles hold every integer up to here
_NUMBERS = {np.dtype(name): number for number, name in DTYPES.items()}
ROUNDED_BY_NULLS = (
    "has nulls, which take doubles, and integers beyond 2^53, which doubles would round; "
    "fill or drop the nulls"
)
_ADVICE = {
    "c": "send its real and imaginary parts, and join them with complex(re, im)",
    "M": "the daemon has no times, so send numbers, such as seconds since a date",
    "m": "the daemon has no times, so divide it by a unit, such as np.timedelta64(1, 's')",
    "U": "the daemon has no text, so send a code for each value",
    "S": "the daemon has no text, so send a code for each value",
    "T": "the daemon has no text, so send a code for each value",
    "V": "send each field of a record by itself",
}


def plain_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """np.asarray, which in silence would drop a mask, or round integers to make room for NaN."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "filled") and np.ma.is_masked(values):
        raise errors.InvalidError(f"{name} has masked elements: fill them, as by .filled(np.nan)")
    array = np.asarray(values)
    if array.dtype.kind == "f" and _holds_integers(values) and np.any(abs(array) >= EXACT):
        raise errors.UnsupportedError(f"{name} {ROUNDED_BY_NULLS}")
    return array


def _holds_integers(column: object) -> bool:
    """By the name that pandas, Polars or pyarrow gives its type."""
    kind = getattr(column, "dtype" if hasattr(column, "dtype") else "type", "")
    return "int64" in str(kind).lower()


def dtype_number(dtype: DTypeLike | None, name: str) -> int:
    """A gpuq_dtype; the default for None."""
    if dtype is None:
        return 0
    kind = np.dtype(dtype)
    number = _NUMBERS.get(kind if kind.isnative else kind.newbyteorder())
    if number is None:
        advice = _ADVICE.get(kind.kind, f"the types are {', '.join(DTYPES.values())}")
        raise errors.UnsupportedError(f"{name} has elements of type {kind}: {advice}")
    return number


def as_elements(values: ArrayLike, name: str) -> NDArray[Any]:
    """In C order and this host's byte order; a copy only if it was not."""
    array = plain_array(values, name)
    if array.flags.c_contiguous and array.dtype in _NUMBERS:
        return array
    return np.asarray(array, DTYPES[dtype_number(array.dtype, name)], order="C")
