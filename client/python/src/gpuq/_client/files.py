"""The library's reader of .npy files, raw files and tables of text."""

import os
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any, TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client import abi
from gpuq._client.arrays import describe
from gpuq._client.elements import dtype_number
from gpuq._client.library import blocking, call, decode_all, encode, fetch, sized
from gpuq._client.options import whole
from gpuq._client.waiting import BackgroundCall
from gpuq._warn import warn


class FileFormat(TypedDict, total=False):
    """What is left out is found from the file."""

    dtype: DTypeLike
    """Of a raw file, or for every numeric column."""
    header: bool
    delimiter: str
    """A space means any run of spaces and tabs."""
    decimal: str
    comment: str
    """Empty for none."""
    skip_lines: int
    rows: int


def _options(path: str | os.PathLike[str], given: FileFormat) -> abi.FileOptions:
    for name in given.keys() - FileFormat.__annotations__.keys():
        raise TypeError(f"there is no option {name!r} for reading a file")
    options = sized(abi.FileOptions, path=encode(os.fspath(path)))
    options.dtype = dtype_number(given.get("dtype"), "the file")
    if "header" in given:
        options.header = abi.HEADER_YES if given["header"] else abi.HEADER_NO
    for name, mark in given.items():
        if name == "comment" and mark == "":
            options.comment = abi.NO_COMMENTS
        elif name in ("delimiter", "decimal", "comment"):
            if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()):
                raise errors.InvalidError(f"{name} must be one ASCII character, not {mark!r}")
            setattr(options, name, ord(mark))
    options.skip_lines = whole(given.get("skip_lines", 0), "skip_lines")
    if "rows" in given:
        options.max_rows = whole(given["rows"], "rows", 1)
    return options


class File:
    def __init__(self, path: str | os.PathLike[str], file_format: FileFormat) -> None:
        options = _options(path, file_format)
        opening = BackgroundCall(lambda: fetch(blocking.gpuq_file_open, byref(options)))
        self.handle = opening.result()
        opened = self.handle.read(abi.File)
        self.is_table: bool = opened.is_table
        self.arrays = [describe(array[0]) for array in opened.arrays[: opened.count]]
        for note in decode_all(opened.notes, opened.note_count):
            warn(f"{os.fspath(path)}: {note}", errors.DataWarning)

    def read(self, index: int) -> NDArray[Any]:
        elements = np.empty(self.arrays[index].shape, self.arrays[index].dtype)

        def fill() -> None:
            run = c_uint64(0), c_size_t(elements.size), c_void_p(elements.ctypes.data)
            call(blocking.gpuq_file_read, self.handle, c_size_t(index), *run)

        BackgroundCall(fill).result()
        return elements
