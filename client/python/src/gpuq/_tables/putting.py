"""Makes a resident array of each column."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from gpuq import errors
from gpuq._client.arrays import Destination
from gpuq._client.options import Setting
from gpuq._lazy.catalogue import Catalogue
from gpuq._lazy.leaves import Source
from gpuq._tables.columns import Column, choose, unusable
from gpuq._warn import warn

_MOST_NAME_BYTES = 200  # a formula's names take 255, which leaves room for an owner and a number
_REPLACED = "has been replaced by another table's column: give each table its own `prefix`"

_Value = TypeVar("_Value")


def take_usable(
    columns: list[Column], names: str | Iterable[str] | None, take: Callable[[Column], _Value]
) -> tuple[dict[str, _Value], dict[str, str]]:
    """Returns what `take` gave, and the problems of the rest, which it warns of. A column that
    was asked for by name is never left out."""
    taken, problems = {}, {}
    for column in choose(columns, names):
        try:
            if column.problem:
                raise errors.UnsupportedError(column.problem)
            taken[column.name] = take(column)
        except errors.UnsupportedError as lack:
            if names is not None:
                raise unusable(column.name, str(lack)) from None
            problems[column.name] = str(lack)
    if problems:
        lines = "".join(f"\n  {name!r}: {problem}" for name, problem in problems.items())
        if not taken:
            raise errors.UnsupportedError(f"no column can be used:{lines}")
        warn(f"these columns are left out; `columns` chooses the rest:{lines}", errors.DataWarning)
    return taken, problems


def _array_names(columns: list[Column], prefix: str) -> dict[str, str]:
    """The daemon takes no empty name, and none with a control character or a backtick."""
    names: dict[str, str] = {}
    used = {prefix + column.name for column in columns}
    for number, column in enumerate(columns, 1):
        given = prefix + column.name
        name = re.sub("[\0-\x1f\x7f-\x9f`]", "_", given) or f"c{number}"
        name = name.encode(errors="replace")[:_MOST_NAME_BYTES].decode(errors="ignore")
        while name != given and name in used:
            name += f"_{number}"
        used.add(name)
        names[column.name] = name
    return names


def put_columns(
    catalogue: Catalogue,
    columns: list[Column],
    chosen: str | Iterable[str] | None,
    pattern: Destination,
    setting: Setting,
) -> tuple[dict[str, Source], dict[str, str]]:
    """The name in `pattern` goes before each column's."""
    names = _array_names(columns, pattern.name)

    def put(column: Column) -> Source:
        return catalogue.make(
            pattern._replace(name=catalogue.own(names[column.name])),
            lambda to: catalogue.connections.use(column.put, to, setting),
            _REPLACED,
        )

    return take_usable(columns, chosen, put)
