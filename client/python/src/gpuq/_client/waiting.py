"""Waits for a call of the library in such a way that Ctrl-C is heard."""

import _thread
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

TICK_MS = 100  # between looks at signals and at progress

_Value = TypeVar("_Value")


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class BackgroundCall(Generic[_Value]):
    """Python runs no signal handler while the main thread is in C, so another makes the call.

    It uses bare locks and a bare thread: a KeyboardInterrupt inside Event or Thread, which are
    written in Python, can leave their locks held.
    """

    def __init__(self, function: Callable[[], _Value]) -> None:
        self._function = function
        self._values: list[_Value] = []
        self._failures: list[BaseException] = []
        self._claim = threading.Lock()  # taken by whoever makes the call, or calls it off
        self._running = threading.Lock()
        self._running.acquire()
        self.has_ended = False

    def _run(self) -> None:
        if not self._claim.acquire(blocking=False):
            return
        try:
            self._values.append(self._function())
        except BaseException as failure:
            self._failures.append(failure)
        self.has_ended = True
        self._running.release()

    def result(self, on_tick: Callable[[], None] | None = None) -> _Value:
        """Makes the call. If this is interrupted, the call may go on."""
        try:
            _thread.start_new_thread(self._run, ())
        except RuntimeError:  # as in an atexit handler
            self._run()
        while not self._running.acquire(timeout=TICK_MS / 1000):
            if on_tick:
                on_tick()
        if self._failures:
            raise self._failures.pop()
        return self._values.pop()

    def await_end(self, seconds: float) -> bool:
        """After an interruption: whether the call has ended in time, or will never begin."""
        return (
            self.has_ended
            or self._claim.acquire(blocking=False)
            or self._running.acquire(timeout=seconds)
        )
