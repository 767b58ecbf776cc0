"""NumPy arrays as the library takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpuq import errors
from gpuq._client.library import DTYPES

_NUMBERS = {np.dtype(name): number for number, name in DTYPES.items()}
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
    """np.asarray, which would drop a mask in silence."""
    if type(values) is not np.ndarray and hasattr(values, "filled") and np.ma.is_masked(values):
        raise errors.InvalidError(f"{name} has masked elements: fill them, as by .filled(np.nan)")
    return np.asarray(values)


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
