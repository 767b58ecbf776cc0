"""Takes back what a traced run does to the user's objects.

A path may be one that no point of the region takes, and any path stores traced values. So each
object is saved before its first change, and put back when the path ends.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterable
from types import CellType
from typing import Any

import numpy as np

MUTABLE = (list, dict, set, collections.deque, bytearray, np.ndarray)
_ABSENT: Any = object()


def _restore_contents(container: Any, saved: Any) -> None:
    """Another thread may be reading it, so a dict or a list is never empty in between."""
    if isinstance(container, np.ndarray):
        np.copyto(container, saved)
    elif isinstance(container, dict):
        for key in container.keys() - saved.keys():
            container.pop(key, None)
        dict.update(container, saved)
    elif isinstance(container, list | bytearray):
        container[:] = saved
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(saved)


def _restore_entry(names: dict[Any, Any], name: Any, saved: Any) -> None:
    if saved is _ABSENT:
        names.pop(name, None)
    else:
        names[name] = saved


def _restore_attribute(owner: Any, name: str, saved: Any) -> None:
    base: Any = type if isinstance(owner, type) else object
    with contextlib.suppress(AttributeError):  # the change itself will have failed
        if saved is _ABSENT:
            base.__delattr__(owner, name)
        else:
            base.__setattr__(owner, name, saved)


class Journal:
    """As a context manager, it undoes at the end all that it was told of."""

    __slots__ = ("_undo",)

    def __init__(self) -> None:
        self._undo: dict[object, Callable[[], None]] = {}  # each keeps its object, and so its id

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        while self._undo:
            self._undo.popitem()[1]()

    def save_contents(self, container: Any) -> None:
        is_fixed = isinstance(container, np.ndarray) and not container.flags.writeable
        if id(container) not in self._undo and not is_fixed:
            saved = container.copy()
            self._undo[id(container)] = functools.partial(_restore_contents, container, saved)

    def save_entries(self, names: dict[Any, Any], changed: Iterable[Any]) -> None:
        """Other threads may be changing the other entries."""
        for name in changed:
            undo = functools.partial(_restore_entry, names, name, names.get(name, _ABSENT))
            self._undo.setdefault((id(names), name), undo)

    def save_attribute(self, owner: Any, name: str) -> None:
        names = getattr(owner, "__dict__", None)
        descriptor = getattr(type(owner), name, None)
        if type(names) is dict and not hasattr(descriptor, "__set__"):
            self.save_entries(names, [name])
        else:
            saved = getattr(owner, name, _ABSENT)
            undo = functools.partial(_restore_attribute, owner, name, saved)
            self._undo.setdefault((id(owner), name), undo)

    def save_cells(self, cells: Iterable[CellType]) -> None:
        for cell in cells:
            with contextlib.suppress(ValueError):  # it is empty, and so nothing has read it
                self.save_attribute(cell, "cell_contents")
