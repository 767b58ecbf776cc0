"""The results of reductions that are more than a number or an array."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import _display


@dataclass(frozen=True, eq=False, repr=False)
class Keyed:
    """A value for each key, which ascend. It unpacks as `keys, values`."""

    keys: NDArray[Any]
    values: NDArray[Any]

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.keys.tolist(), self.values.tolist(), strict=True))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.keys, self.values))

    def __repr__(self) -> str:
        return _display.table_text({"key": self.keys, "value": self.values})

    def _repr_html_(self) -> str:
        return _display.table_html({"key": self.keys, "value": self.values})


@dataclass(frozen=True, eq=False, repr=False)
class Histogram:
    """It unpacks as `counts, edges`, like the result of `np.histogram`."""

    counts: NDArray[np.int64]
    edges: NDArray[np.float64]
    below: int
    above: int
    nans: int
    """These three count the values that are in no bin."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.counts, self.edges))

    def __getitem__(self, index: int) -> NDArray[Any]:
        return (self.counts, self.edges)[index]

    def _columns(self) -> dict[str, Any]:
        return {"lower": self.edges[:-1], "upper": self.edges[1:], "count": self.counts}

    def _outside(self) -> str:
        return f"{self.below} below, {self.above} above, {self.nans} NaN"

    def __repr__(self) -> str:
        return f"{_display.table_text(self._columns())}\n{self._outside()}"

    def _repr_html_(self) -> str:
        return f"{_display.table_html(self._columns())}<p>{self._outside()}</p>"
