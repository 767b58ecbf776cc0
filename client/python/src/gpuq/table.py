"""Tables, whose columns are resident arrays."""

import importlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

from numpy.typing import NDArray

from gpuq import _display, errors
from gpuq._client.files import FileFormat
from gpuq._client.options import Setting, milliseconds
from gpuq._tables import columns as table_columns
from gpuq._tables.putting import take_usable
from gpuq.array import Array, ResidentArray
from gpuq.progress import ProgressOption
from gpuq.reduced import Reduced

_NAMED_REDUCERS = "sum prod mean median min max var std count any all".split()


class Table:
    """`t.price` and `t["price"]` are a column, and `t[t.price > 0]` some of the rows."""

    def __init__(self, columns: Mapping[str, Array], problems: Mapping[str, str]) -> None:
        self._columns = dict(columns)
        self._problems = dict(problems)

    @property
    def columns(self) -> list[str]:
        """The names of those that are resident."""
        return list(self._columns)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Array):
            return Table({name: each[key] for name, each in self._columns.items()}, self._problems)
        if isinstance(key, list):
            return Table({name: self[name] for name in key}, {})
        if isinstance(key, str) and key in self._columns:
            return self._columns[key]
        if isinstance(key, str) and key in self._problems:
            raise table_columns.unusable(key, self._problems[key])
        raise table_columns.missing(key, self._columns)

    def __getattr__(self, name: str) -> Array:
        if name in ("_columns", "_problems"):  # as while it is being copied
            raise AttributeError(name)
        try:
            column: Array = self[name]
        except errors.NotFoundError as lack:
            raise AttributeError(str(lack)) from None
        return column

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self._columns)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """The number of rows."""
        return len(next(iter(self._columns.values()), ()))

    def groupby(self, key: str | Array | list[str | Array]) -> "GroupBy":
        """The key is a column or an expression, of whole numbers or booleans."""
        keys = key if isinstance(key, list | tuple) else [key]
        arrays = [each if isinstance(each, Array) else self[each] for each in keys]
        if len(keys) != 1:
            raise errors.UnsupportedError(
                "the daemon takes one key so far: combine them, as in t.year * 100 + t.month"
            )
        return GroupBy(self, keys[0] if isinstance(keys[0], str) else "key", arrays[0])

    def remove(self) -> None:
        """Removes the columns from the daemon."""
        for column in self._columns.values():
            if not isinstance(column, ResidentArray):
                raise errors.InvalidError("some rows of a table cannot be removed, only all of it")
            column.remove()

    def _listing(self) -> dict[str, list[str]]:
        described = {
            name: str(column.dtype) if isinstance(column, ResidentArray) else "selected"
            for name, column in self._columns.items()
        } | dict.fromkeys(self._problems, "left out")
        return {"column": list(described), "type": list(described.values())}

    def _title(self) -> str:
        return f"Table of {len(self):,} rows"

    def __repr__(self) -> str:
        return f"{self._title()}\n{_display.table_text(self._listing())}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>{_display.table_html(self._listing())}"


class GroupBy:
    """A table's rows, parted by a key."""

    def __init__(self, table: Table, name: str, key: Array) -> None:
        self._table = table
        self._name = name
        self._key = key

    def agg(self, /, **results: Reduced | tuple[str, str]) -> "Groups":
        """Each result for each key: `agg(tip=t.tip.mean())`, or `agg(tip=("tip", "mean"))`."""
        return self.compute(results)

    def size(self) -> "Groups":
        """The number of rows with each key."""
        return self.agg(size=self._key.count())

    def compute(
        self,
        results: Mapping[str, Reduced | tuple[str, str]],
        *,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> "Groups":
        """`agg`, with the options of a request."""
        if self._name in results:
            raise errors.InvalidError(f"{self._name} is the name of the key")
        nodes = [self._reduced(name, result)._node for name, result in results.items()]
        rows, key = self._table[self._table.columns[0]], self._key
        rows._check_pairs_with(key)
        computer = key._catalogue.computer(Setting(milliseconds(timeout), progress))
        keys, values = computer.grouped(nodes, key._node, rows._mask + key._mask, key._shape)
        return Groups({self._name: keys} | dict(zip(results, values, strict=True)))

    def _reduced(self, name: str, result: object) -> Reduced:
        if isinstance(result, tuple) and len(result) == 2 and result[1] in _NAMED_REDUCERS:
            result = getattr(self._table[result[0]], result[1])()
        if not isinstance(result, Reduced):
            raise errors.InvalidError(
                f"{name} must be a result such as t.x.sum(), or a column's name with one of "
                f"{', '.join(_NAMED_REDUCERS)}"
            )
        if result._catalogue is not self._key._catalogue:
            raise errors.InvalidError(f"{name} belongs to another pool")
        return result


class Groups(dict[str, NDArray[Any]]):
    """A NumPy array under each name, with a row for each key: first the keys, which ascend, and
    then the results. pandas, Polars and pyarrow take it as it is."""

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def to_pandas(self) -> Any:
        """With the keys as the index, as pandas' own `agg` has them."""
        return importlib.import_module("pandas").DataFrame(self).set_index(next(iter(self)))

    def __repr__(self) -> str:
        return _display.table_text(self)

    def _repr_html_(self) -> str:
        return _display.table_html(self)


def read(
    path: str | os.PathLike[str],
    columns: str | Iterable[str] | None = None,
    **file_format: Unpack[FileFormat],
) -> dict[str, NDArray[Any]]:
    """A file's arrays by name, read as `Pool.put_file` reads them, but kept on this side."""
    found, _ = table_columns.of_file(path, file_format)
    return take_usable(found, columns, lambda column: column.read())[0]
