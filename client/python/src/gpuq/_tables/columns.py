"""The columns of a frame or a file, in one form whatever they come from."""

import functools
import importlib
import importlib.util
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_size_t
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gpuq import errors
from gpuq._client import arrays
from gpuq._client.arrays import Description, Destination
from gpuq._client.connection import Connection
from gpuq._client.elements import as_elements, dtype_number, plain_array
from gpuq._client.files import File, FileFormat
from gpuq._client.options import Setting
from gpuq._tables import arrow_columns, arrow_stream

# By their first bytes: the module of pyarrow that reads them, and the function of Polars.
_COLUMNAR_FILES = {b"PAR1": ("parquet", "read_parquet"), b"ARRO": ("feather", "read_ipc")}
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # which pandas adds to the columns


class Column(NamedTuple):
    name: str
    problem: str  # why the daemon cannot take it; else empty
    read: Callable[[], NDArray[Any]]  # may find another problem, and raise UnsupportedError
    stream: Callable[[Connection, Destination, Setting], Description] | None = None

    def put(self, connection: Connection, to: Destination, setting: Setting) -> Description:
        if self.stream:
            return self.stream(connection, to, setting)
        return arrays.put(connection, to, as_elements(self.read(), "it"), setting)


def _problem(check: Callable[..., object], *arguments: Any) -> str:
    try:
        check(*arguments)
    except errors.UnsupportedError as lack:
        return str(lack)
    return ""


def _of_mapping(table: Mapping[Any, Any]) -> list[Column]:
    given = {str(name): plain_array(values, str(name)) for name, values in table.items()}
    if len({values.shape for values in given.values()}) > 1:
        shapes = ", ".join(f"{name} has {values.shape}" for name, values in given.items())
        raise errors.InvalidError(f"the columns differ in shape: {shapes}")
    return [
        Column(name, _problem(dtype_number, values.dtype, "it"), values.view)
        for name, values in given.items()
    ]


def _of_stream(table: Any) -> list[Column]:
    return [
        Column(
            field.name,
            _problem(arrow_columns.check, field),
            functools.partial(arrow_columns.elements, field, chunks),
        )
        for field, chunks in arrow_stream.read(table)
        if not _UNNAMED_INDEX.fullmatch(field.name)
    ]


def _of_series(name: str, series: Any) -> Column:
    try:
        (column,) = _of_stream(series.reset_index(drop=True).to_frame("values"))
    except (ValueError, TypeError, NotImplementedError, OverflowError) as cause:  # pyarrow's
        return Column(name, f"Arrow has no type for it ({cause.args[0]})", series.to_numpy)
    return column._replace(name=name)


def _of_pandas(frame: Any) -> list[Column]:
    """One by one. As a whole, pandas exports no frame with a repeated name or a column of mixed
    objects, and drops a named index that happens to be a range."""
    levels = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    return [_of_series(str(name), series) for name, series in [*frame.items(), *levels]]


def of_frame(table: Any) -> list[Column]:
    if not hasattr(table, "__arrow_c_stream__"):
        if isinstance(table, Mapping):
            return _of_mapping(table)
        raise TypeError(
            f"a table needs the Arrow stream protocol, as in pandas 2.2, Polars 1.3 and pyarrow 15 "
            f"or later, or is a dict of arrays; {type(table).__name__} is neither"
        )
    is_pandas = isinstance(table, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    found = _of_pandas(table) if is_pandas else _of_stream(table)
    repeats = Counter(column.name for column in found)
    return [  # numbered as in a CSV file
        each._replace(name=f"{each.name}_{number}") if repeats[each.name] > 1 else each
        for number, each in enumerate(found, 1)
    ]


def _read_columnar(path: str, module: str, function: str) -> Any:
    try:
        if importlib.util.find_spec("pyarrow"):
            return importlib.import_module(f"pyarrow.{module}").read_table(path)
        if importlib.util.find_spec("polars"):
            return getattr(importlib.import_module("polars"), function)(path)
    except Exception as cause:  # each has classes of its own
        raise errors.FileError(f"{path} cannot be read: {cause}") from cause
    raise errors.UnsupportedError(f"reading {path} takes pyarrow: pip install pyarrow")


def _first_bytes(path: str) -> bytes:
    try:
        if Path(path).is_file():  # a pipe can be read only once
            with open(path, "rb") as file:
                start = file.read(8)
            # A text file may start with the same letters.
            return start[:4] if start[4:5] == b"\x15" or start == b"ARROW1\0\0" else b""
    except OSError:
        pass  # the library's reader will say why
    return b""


def _stream(
    file: File, index: int, connection: Connection, to: Destination, setting: Setting
) -> Description:
    return arrays.put_from_file(connection, to, file.handle, c_size_t(index), setting)


def of_file(path: str | os.PathLike[str], file_format: FileFormat) -> tuple[list[Column], bool]:
    """Also tells whether it is a table."""
    path = os.fspath(path)
    readers = _COLUMNAR_FILES.get(_first_bytes(path))
    if path.lower().endswith(".parquet"):  # a folder too, or one without rows
        readers = _COLUMNAR_FILES[b"PAR1"]
    if readers:
        for option in file_format:
            raise errors.InvalidError(f"{option} does not apply to {path}")
        return of_frame(_read_columnar(path, *readers)), True
    file = File(path, file_format)
    columns = [
        Column(
            array.name,
            array.problem,
            functools.partial(file.read, index),
            functools.partial(_stream, file, index),
        )
        for index, array in enumerate(file.arrays)
    ]
    return columns, file.is_table


def unusable(name: str, problem: str) -> errors.Error:
    return errors.UnsupportedError(f"the column {name!r} cannot be used: {problem}")


def missing(name: object, known: Iterable[str]) -> errors.Error:
    return errors.NotFoundError(f"there is no column {name!r}, only {', '.join(map(repr, known))}")


def choose(columns: list[Column], names: str | Iterable[str] | None) -> list[Column]:
    """Those that are named, all of which must be usable; or all."""
    by_name = {column.name: column for column in columns}
    if len(by_name) < len(columns):
        raise errors.InvalidError("two columns have the same name")
    if names is None:
        return columns
    chosen = dict.fromkeys([names] if isinstance(names, str) else names)
    for name in chosen:
        if name not in by_name:
            raise missing(name, by_name)
        if by_name[name].problem:
            raise unusable(name, by_name[name].problem)
    return [by_name[name] for name in chosen]


def choose_one(
    columns: list[Column], names: str | Iterable[str] | None, name: str | None
) -> Column:
    """For an array that is to be called `name`."""
    usable = [column for column in choose(columns, names) if not column.problem]
    if len(usable) != 1 and names is None and any(column.name == name for column in columns):
        usable = choose(columns, name)
    if len(usable) != 1:
        known = ", ".join(repr(column.name) for column in usable or columns)
        raise errors.InvalidError(f"an array takes one numeric column: choose among {known}")
    return usable[0]
