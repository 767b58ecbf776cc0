"""Arrow's columns as the daemon's elements. A null becomes NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import errors
from gpuq._client.elements import EXACT, ROUNDED_BY_NULLS
from gpuq._tables.arrow_stream import Chunk, Field

_EXACT_POWER_OF_TEN = 22
_NUMBERS = dict(zip("cCsSiIlLefg", "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split(), strict=True))
# By how the format starts. A type that the daemon gains moves from here into _reader().
_LACKING = {
    ("u", "U", "vu"): "it holds text, which the daemon does not take yet; send codes for it",
    ("t",): "it holds times, which the daemon does not take yet; send numbers, such as seconds",
    ("z", "Z", "vz", "w:"): "it holds bytes",
    ("+r",): "it is run-end encoded; decode it first",
    ("+",): "it holds lists or records; send their parts as columns",
}

# The values of a chunk, and which of them are null.
_Values = tuple[NDArray[Any], NDArray[np.bool_] | None]
_Reader = Callable[[Chunk], _Values]


def _nothing(chunk: Chunk) -> _Values:
    return np.full(chunk.length, np.nan), None


def _decimals(chunk: Chunk, scale: int, bits: int) -> _Values:
    """The nearest doubles; without a fraction, integers if they fit."""
    nulls = chunk.nulls()
    if bits <= 64:
        words = chunk.values(f"i{bits // 8}").astype(np.int64)[:, None]
    else:
        words = chunk.values(f"V{bits // 8}").view(np.int64).reshape(chunk.length, bits // 64)
    if nulls is not None:
        words = np.where(nulls[:, None], 0, words)
    low = words[:, 0]
    if np.all(words[:, 1:] == (low >> 63)[:, None]):
        if scale == 0:
            return low, nulls
        if 0 < scale <= _EXACT_POWER_OF_TEN and _fits_doubles(low):
            return low / 10.0**scale, nulls
    elif scale == 0:
        raise errors.UnsupportedError("it holds integers beyond 64 bits")
    wide = [int.from_bytes(row.tobytes(), "little", signed=True) for row in words]
    up, down = 10 ** max(-scale, 0), 10 ** max(scale, 0)
    return np.array([each * up / down for each in wide], float), nulls


def _looked_up(chunk: Chunk, read_indices: _Reader, read_entries: _Reader) -> _Values:
    indices, nulls = read_indices(chunk)
    entries, null_entries = read_entries(chunk.dictionary())
    if not len(entries):
        return np.zeros(chunk.length, entries.dtype), nulls
    if nulls is not None:
        indices = np.where(nulls, 0, indices)
    if null_entries is not None and (more := null_entries[indices]).any():
        nulls = more if nulls is None else nulls | more
    return entries[indices], nulls


def _reader(field: Field) -> _Reader:
    kind = field.format
    if field.extension:
        raise errors.UnsupportedError(f"it is of the type {field.extension}")
    if field.dictionary:
        readers = _reader(field._replace(dictionary=None)), _reader(field.dictionary)
        return lambda chunk: _looked_up(chunk, *readers)
    if kind in _NUMBERS:
        return lambda chunk: (chunk.values(_NUMBERS[kind]), chunk.nulls())
    if kind == "b":
        return lambda chunk: (chunk.bits(1), chunk.nulls())
    if kind == "n":
        return _nothing
    if kind.startswith("d:"):
        _, scale, bits = map(int, [*kind[2:].split(","), "128"][:3])
        return lambda chunk: _decimals(chunk, scale, bits)
    reasons = (reason for starts, reason in _LACKING.items() if kind.startswith(starts))
    raise errors.UnsupportedError(next(reasons, f"it has the Arrow format {kind!r}"))


def _fits_doubles(integers: NDArray[Any]) -> bool:
    return not integers.size or max(-int(integers.min()), int(integers.max())) <= EXACT


def _with_nans(values: NDArray[Any], nulls: NDArray[np.bool_] | None) -> NDArray[Any]:
    if values.dtype.kind in "iu" and not _fits_doubles(values if nulls is None else values[~nulls]):
        raise errors.UnsupportedError(f"it {ROUNDED_BY_NULLS}")
    filled = values.astype(values.dtype if values.dtype.kind == "f" else float)
    if nulls is not None:
        filled[nulls] = np.nan
    return filled


def _dtype_of_none(field: Field) -> str:
    if field.dictionary:
        return _dtype_of_none(field.dictionary)
    return "?" if field.format == "b" else _NUMBERS.get(field.format, "f8")


def check(field: Field) -> None:
    """Raises UnsupportedError if its type is one that the daemon lacks."""
    _reader(field)


def elements(field: Field, chunks: list[Chunk]) -> NDArray[Any]:
    """Without a copy, for one chunk of numbers that has no nulls."""
    read = _reader(field)
    parts = [read(chunk) for chunk in chunks if chunk.length]
    if not parts:
        return np.empty(0, _dtype_of_none(field))
    has_nulls = any(nulls is not None for _, nulls in parts)
    pieces = [_with_nans(*part) if has_nulls else part[0] for part in parts]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
