"""The result of an integral or a sweep."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import _display
from gpuq._client import abi
from gpuq._client.library import OUTCOMES

_WORDS = np.array([OUTCOMES.get(number, "unknown") for number in range(256)])


@dataclass(slots=True, eq=False, repr=False)
class Integral:
    """`value` and `error` are Python numbers for one integral. Otherwise they are arrays, with the
    axes of the sweep and then that of a list's components."""

    value: Any
    error: Any
    """Bounds the distance from the exact value. NaN for a fixed rule."""
    status: str
    """"converged"; "fixed" for a fixed rule; else why the first item missed its tolerance."""
    note: str
    """The same in a sentence, or empty."""
    evaluations: int
    method: str
    seconds: float
    """On the daemon."""
    grad: dict[str, Any] = field(default_factory=dict)
    """For each parameter asked for, the derivative, shaped like `value`."""
    grad_error: dict[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    """What the daemon noticed, such as that a swept parameter changes nothing."""
    per_worker: tuple[float, ...] = ()
    _outcomes: NDArray[np.uint8] | None = None

    @property
    def ok(self) -> bool:
        """Whether every item met its tolerance, or ran under a fixed rule."""
        return self.status in ("converged", "fixed")

    @property
    def statuses(self) -> NDArray[np.str_]:
        """The status of each item, in the shape of the sweep."""
        return np.array(self.status) if self._outcomes is None else _WORDS[self._outcomes]

    @property
    def missed(self) -> NDArray[np.bool_]:
        """Whether each item missed its tolerance, in the shape of the sweep."""
        return np.array(not self.ok) if self._outcomes is None else self._outcomes > abi.FIXED

    @property
    def message(self) -> str:
        """What an IntegrationWarning says; empty if the result is ok."""
        if self.ok:
            return ""
        reason = f"{self.status}: {self.note}" if self.note else self.status
        if self._outcomes is None:
            return f"the integral missed its tolerance ({reason})"
        missed = self.missed
        first = ", ".join(map(str, np.unravel_index(missed.argmax(), missed.shape)))
        return (
            f"{np.count_nonzero(missed)} of {missed.size} integrals missed their tolerance, "
            f"the first at [{first}] ({reason})"
        )

    def __float__(self) -> float:
        return float(self.value)

    def __complex__(self) -> complex:
        return complex(self.value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.value, dtype) if copy else np.asarray(self.value, dtype)

    def _facts(self) -> dict[str, str]:
        facts = {"value": _display.numbers(self.value), "error": _display.bounds(self.error)}
        for name, derivative in self.grad.items():
            facts[f"d/d{name}"] = _display.numbers(derivative)
        facts["status"] = self.message or self.status
        facts["work"] = (
            f"{self.evaluations:,} evaluations by {self.method} "
            f"in {_display.duration(self.seconds)}"
        )
        if self.remarks:
            facts["remarks"] = "\n".join(self.remarks)
        return facts

    def __repr__(self) -> str:
        return _display.facts_text("Integral", self._facts())

    def _repr_html_(self) -> str:
        return _display.facts_html("Integral", self._facts())

    # ---- For a sweep that is empty, or that takes several requests ----

    def _blank(self, shape: tuple[int, ...]) -> "Integral":
        """Room for a sweep of `shape`, whose items are like those of this list."""

        def room(values: NDArray[Any]) -> NDArray[Any]:
            return np.empty(shape + values.shape[1:], values.dtype)

        status = "fixed" if self.status == "fixed" else "converged"
        blank = Integral(room(self.value), room(self.error), status, "", 0, self.method, 0.0)
        blank.grad = {name: room(values) for name, values in self.grad.items()}
        blank.grad_error = {name: room(values) for name, values in self.grad_error.items()}
        blank._outcomes = np.empty(shape, np.uint8)
        return blank

    def _fill(self, start: int, part: "Integral") -> None:
        """Takes a list's items as those from `start` on, in C order."""
        for whole, piece in zip(self._arrays(), part._arrays(), strict=True):
            first = start * math.prod(piece.shape[1:])
            whole.reshape(-1)[first : first + piece.size] = piece.reshape(-1)
        if self.ok:
            self.status, self.note = part.status, part.note
        self.evaluations += part.evaluations
        self.seconds += part.seconds
        self.method, self.remarks = part.method, part.remarks

    def _arrays(self) -> list[Any]:
        derivatives = *self.grad.values(), *self.grad_error.values()
        return [self.value, self.error, self._outcomes, *derivatives]
