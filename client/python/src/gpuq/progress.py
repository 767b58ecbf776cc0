"""The progress of long jobs: a bar in a terminal or a notebook, or a function of the user's."""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from gpuq import _display
from gpuq._client.waiting import in_main_thread

_BAR_WIDTH = 20
_USUAL_START_SECONDS = 4


class Progress(NamedTuple):
    job: int | None
    """For `Pool.cancel`."""
    fraction: float | None
    value: float
    """The estimate so far; NaN if there is none."""
    error: float
    evaluations: int
    bytes_done: int
    bytes_total: int
    """Of a transfer; else 0."""

    def __str__(self) -> str:
        parts = []
        if self.fraction is not None:
            fraction = min(self.fraction, 1)
            bar = "#" * int(fraction * _BAR_WIDTH)
            parts.append(f"[{bar:{_BAR_WIDTH}}] {int(100 * fraction):3}%")
        if self.bytes_total:
            parts.append(f"{_display.size(self.bytes_done)} of {_display.size(self.bytes_total)}")
        if not math.isnan(self.value):
            error = "" if math.isnan(self.error) else f" +/- {self.error:.2g}"
            parts.append(f"{self.value:.12g}{error}")
        if self.evaluations:
            parts.append(f"{self.evaluations:.3g} evaluations")
        return "  ".join(parts)


ProgressOption = bool | Callable[[Progress], object] | None
"""None: a bar, if someone is watching. True or False: a bar, or none. A function is called about
ten times a second, and an exception from it cancels the job."""


def _is_watched() -> bool:
    """Whether standard error is a terminal, or the output of a notebook's cell."""
    if type(sys.stderr).__module__.startswith("ipykernel."):
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # None, or closed
        return False


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 80


class Reporter:
    """Shows one job's progress. A carriage return redraws the line in a notebook too."""

    def __init__(self, option: ProgressOption) -> None:
        self._option = option
        self._drawn = 0

    def report(self, progress: Progress) -> None:
        if self._option is None:  # the bars of several threads would overwrite each other
            self._option = in_main_thread() and _is_watched()
        if callable(self._option):
            self._option(progress)
        elif self._option:
            line = str(progress)[: _columns() - 1].ljust(self._drawn)
            self._drawn = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._drawn:
            print(f"\r{' ' * self._drawn}\r", end="", file=sys.stderr, flush=True)


class SlowStartNote:
    """Called while a private daemon starts."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _USUAL_START_SECONDS

    def __call__(self) -> None:
        if time.monotonic() >= self._due and _is_watched():
            self._due = math.inf
            print(
                "gpuq: the daemon is still starting. Its first start on a GPU builds the "
                "interpreters, which can take minutes on a few cores.",
                file=sys.stderr,
                flush=True,
            )
