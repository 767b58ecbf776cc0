"""Reads a stream of the Arrow C data interface, with no Arrow library.

The structs and the layout of buffers follow the specification of that interface.
"""

import ctypes
import os
import struct
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client.library import view

_Release = CFUNCTYPE(None, c_void_p)
_Get = CFUNCTYPE(c_int, c_void_p, c_void_p)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Released(Structure):
    def close(self) -> None:
        if self.release:
            self.release(byref(self))


class ArrowSchema(_Released):
    pass


class ArrowArray(_Released):
    pass


ArrowSchema._fields_ = [
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(ArrowSchema))),
    ("dictionary", POINTER(ArrowSchema)),
    ("release", _Release),
    ("private_data", c_void_p),
]
ArrowArray._fields_ = [
    ("length", c_int64),
    ("null_count", c_int64),
    ("offset", c_int64),
    ("n_buffers", c_int64),
    ("n_children", c_int64),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(ArrowArray))),
    ("dictionary", POINTER(ArrowArray)),
    ("release", _Release),
    ("private_data", c_void_p),
]


class ArrowArrayStream(Structure):
    _fields_ = (
        ("get_schema", _Get),
        ("get_next", _Get),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class Field(NamedTuple):
    name: str
    format: str  # of the indices, if there is a dictionary
    extension: str  # the name of a type that is stored as `format`; or empty
    dictionary: "Field | None"


def _metadata(address: int | None) -> dict[bytes, bytes]:
    if not address:
        return {}

    def length_at(place: int) -> int:
        length: int = struct.unpack("i", ctypes.string_at(place, 4))[0]
        return length

    texts, place = [], address + 4
    for _ in range(2 * length_at(address)):
        texts.append(ctypes.string_at(place + 4, length_at(place)))
        place += 4 + len(texts[-1])
    return dict(zip(texts[::2], texts[1::2], strict=True))


def _field(schema: ArrowSchema) -> Field:
    return Field(
        (schema.name or b"").decode(errors="replace"),
        schema.format.decode(errors="replace"),
        _metadata(schema.metadata).get(b"ARROW:extension:name", b"").decode(errors="replace"),
        _field(schema.dictionary[0]) if schema.dictionary else None,
    )


class _Batch:
    """Releases its rows once no view of them is in use."""

    def __init__(self) -> None:
        self.array = ArrowArray()

    def __del__(self) -> None:
        self.array.close()


class Chunk(NamedTuple):
    """A run of one column's rows."""

    batch: _Batch
    array: ArrowArray
    start: int  # in the buffers
    length: int

    def values(self, dtype: DTypeLike) -> NDArray[Any]:
        """Without a copy. Those of nulls are arbitrary."""
        address = (self.array.buffers[1] or 0) + self.start * np.dtype(dtype).itemsize
        return view(self.batch, address, (self.length,), dtype)

    def bits(self, buffer: int) -> NDArray[np.bool_]:
        if not self.length:
            return np.empty(0, bool)
        skipped, end = self.start % 8, self.start % 8 + self.length
        address = self.array.buffers[buffer] + self.start // 8
        packed = view(self.batch, address, (-(-end // 8),), np.uint8)
        return np.unpackbits(packed, bitorder="little")[skipped:end].view(bool)

    def nulls(self) -> NDArray[np.bool_] | None:
        """None if there are none. A `null_count` of -1 means that they were not counted."""
        if not self.array.null_count or not self.array.buffers[0]:
            return None
        nulls = ~self.bits(0)
        return nulls if nulls.any() else None

    def dictionary(self) -> "Chunk":
        array = self.array.dictionary[0]
        return Chunk(self.batch, array, array.offset, array.length)


def read(table: Any) -> list[tuple[Field, list[Chunk]]]:
    """All the columns of an object that has `__arrow_c_stream__`."""
    capsule = table.__arrow_c_stream__()  # which releases the stream when it goes
    stream = ArrowArrayStream.from_address(_capsule_pointer(capsule, b"arrow_array_stream"))

    def get(function: Any, out: _Released) -> None:
        if code := function(byref(stream), byref(out)):
            cause = stream.get_last_error(byref(stream))
            reason = cause.decode(errors="replace") if cause else os.strerror(code)
            raise errors.FileError(f"the table cannot be read: {reason}")

    schema = ArrowSchema()
    get(stream.get_schema, schema)
    try:
        if schema.format != b"+s":
            raise TypeError("that is one column, and not a table: use put()")
        fields = [_field(child[0]) for child in schema.children[: schema.n_children]]
    finally:
        schema.close()

    columns: list[tuple[Field, list[Chunk]]] = [(field, []) for field in fields]
    while True:
        batch = _Batch()
        rows = batch.array
        get(stream.get_next, rows)
        if not rows.release:
            return columns
        if Chunk(batch, rows, rows.offset, rows.length).nulls() is not None:
            raise errors.UnsupportedError("the table has whole rows that are null")
        for index, (_, chunks) in enumerate(columns):
            column = rows.children[index][0]
            chunks.append(Chunk(batch, column, rows.offset + column.offset, rows.length))
