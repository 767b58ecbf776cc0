"""Waits for a call of the library in such a way that Ctrl-C is heard."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

TICK_MS = 100  # between looks at signals and at progress

_Value = TypeVar("_Value")


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class BackgroundCall(Generic[_Value]):
    """Python runs no signal handler while the main thread is in C, so another makes the call."""

    def __init__(self, function: Callable[[], _Value]) -> None:
        self._function = function
        self._values: list[_Value] = []
        self._failures: list[BaseException] = []
        self.ended = threading.Event()

    def _run(self) -> None:
        try:
            self._values.append(self._function())
        except BaseException as failure:
            self._failures.append(failure)
        self.ended.set()

    def result(self, on_tick: Callable[[], None] | None = None) -> _Value:
        """Makes the call. If this is interrupted, the call goes on until `ended` is set."""
        try:
            threading.Thread(target=self._run, name="gpuq", daemon=True).start()
        except RuntimeError:  # as in an atexit handler
            self._run()
        while not self.ended.wait(TICK_MS / 1000):
            if on_tick:
                on_tick()
        if self._failures:
            raise self._failures.pop()
        return self._values.pop()
