"""Checks what several kinds of request take, and puts it as the library wants it."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuq import errors
from gpuq._client import abi
from gpuq._client.elements import plain_array
from gpuq._client.library import encode, listed
from gpuq.progress import ProgressOption

Limit = str | ArrayLike
Ranges = Mapping[str, Sequence[Limit] | NDArray[Any]]


class Setting(NamedTuple):
    """What every request takes."""

    timeout_ms: int = 0
    progress: ProgressOption = None


def milliseconds(seconds: float | None, name: str = "timeout") -> int:
    """0 for no limit."""
    if seconds is None or seconds == math.inf:
        return 0
    if not seconds > 0:
        raise errors.InvalidError(f"{name} must be a positive number of seconds, not {seconds!r}")
    return min(math.ceil(seconds * 1000), 2**63)


def whole(number: float, name: str, least: int = 0, most: int = 2**64 - 1) -> int:
    """Takes 1e6 too. ctypes would wrap a number that is out of range in silence."""
    try:
        is_float = isinstance(number, float) and number.is_integer()
        value = int(number) if is_float else operator.index(number)  # type: ignore[arg-type]
        if least <= value <= most:
            return value
    except TypeError:
        pass
    raise errors.InvalidError(
        f"{name} must be a whole number from {least} to {most}, not {number!r}"
    )


def tolerance(value: float, name: str) -> float:
    if not value >= 0:
        raise errors.InvalidError(f"{name} must be zero or more, not {value!r}")
    return value


def all_ranges(ranges: Ranges | None, keywords: Ranges) -> Ranges:
    """Those of a mapping, and then those of keyword arguments."""
    if ranges is None:
        return keywords
    if not isinstance(ranges, (dict, Mapping)):
        raise errors.InvalidError(f"give a range under its variable, as in x=(0, 1), not {ranges}")
    if not keywords:
        return ranges
    for variable in ranges.keys() & keywords.keys():
        raise errors.InvalidError(f"{variable} has two ranges")
    return {**ranges, **keywords}


def ends_of(variable: str, limits: Any) -> tuple[Any, Any]:
    try:
        if not isinstance(limits, (str, set, range)):
            lower, upper = limits
            return lower, upper
    except (TypeError, ValueError):
        pass
    raise errors.InvalidError(
        f"{variable}={limits!r} is neither an option nor a range, (lower, upper)"
    )


def numbers(values: Any, name: str) -> NDArray[Any]:
    """As float64 or complex128."""
    array = plain_array(values, name)
    if array.dtype.kind in "biuf":
        return np.asarray(array, np.float64)
    if array.dtype.kind == "c":
        return np.asarray(array, np.complex128)
    # Fractions, decimals and integers beyond 64 bits.
    if array.dtype.kind == "O" and all(isinstance(item, SupportsFloat) for item in array.flat):
        return array.astype(np.float64)
    raise errors.InvalidError(f"{name} must be a number or an array of numbers, not {values!r}")


def set_parameters(options: Any, params: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Sets those that are numbers, and returns those that are arrays."""
    reals, complexes, arrays = [], [], {}
    for name, value in params.items():
        if not isinstance(value, float):
            array = numbers(value, name)
            if array.ndim:
                arrays[name] = array
                continue
            value = array.item()
            if isinstance(value, complex):
                complexes.append((encode(name), value.real, value.imag))
                continue
        reals.append((encode(name), value))
    options.parameters = listed(abi.Parameter, reals)
    options.parameter_count = len(reals)
    if complexes:
        options.complex_parameters = listed(abi.ComplexParameter, complexes)
        options.complex_parameter_count = len(complexes)
    return arrays
