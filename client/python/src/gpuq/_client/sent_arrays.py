"""The arrays that calls bring along, which stay on their connection for the next call."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuq._client.arrays import attach, remove
from gpuq._client.connection import Connection
from gpuq._client.options import Setting

# Each kept array takes its size here and on the daemon, where it counts against the user's
# allowance and takes at least a block of 16,384 elements.
MOST_KEPT_BYTES = 64 << 20
MOST_KEPT_ARRAYS = 64


class _Kept(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    data: bytes | None  # None: too large to keep

    @staticmethod
    def of(array: NDArray[Any]) -> "_Kept":
        data = array.tobytes() if array.nbytes <= MOST_KEPT_BYTES else None
        return _Kept(array.dtype, array.shape, data)

    def array(self) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, self.data)

    def equals(self, array: NDArray[Any]) -> bool:
        # startswith() compares in place.
        return (
            self.data is not None
            and self.dtype == array.dtype
            and self.shape == array.shape
            and self.data.startswith(array.data)
        )


def _may_name(text: str, name: str) -> bool:
    stem = name.rstrip("0123456789")  # x[3] stands for the name x3, if there is one
    return name in text or ("[" in text and bool(re.search(re.escape(stem) + r"`?\s*\[", text)))


class SentArrays:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._kept: dict[str, _Kept] = {}  # the one that was used longest ago comes first
        self._has_grown = False

    def send(
        self, arrays: Mapping[str, NDArray[Any]], text: Callable[[], str], setting: Setting
    ) -> None:
        """Makes `arrays` all that formulas with this text can see of the connection's."""
        others = self._kept.keys() - arrays.keys()
        if others:
            formulas = text()
            for name in others:
                if _may_name(formulas, name):  # it would hide a resident array, or a mistake
                    self._remove(name)
        self.connection.is_busy = True  # so that it is closed if the record comes to be wrong
        changed = {}
        for name, array in arrays.items():
            kept = self._kept.pop(name, None)
            if kept is None or not kept.equals(array):
                kept = _Kept.of(array)
                # The copy is sent, since another thread may be changing the array.
                changed[name] = kept.array() if kept.data else array
            self._kept[name] = kept
        if changed:
            self._has_grown = True
            attach(self.connection, changed, setting)
        self.connection.is_busy = False

    def trim(self) -> None:
        """Removes what exceeds the budget."""
        if not self._has_grown:
            return
        self._has_grown = False
        size = count = 0
        for name, kept in reversed(list(self._kept.items())):
            if (
                kept.data is None
                or count == MOST_KEPT_ARRAYS
                or size + len(kept.data) > MOST_KEPT_BYTES
            ):
                self._remove(name)
            else:
                size += len(kept.data)
                count += 1

    def _remove(self, name: str) -> None:
        remove(self.connection, name)
        del self._kept[name]
