"""One gpuq_client, which one thread uses at a time."""

import os
import weakref
from collections.abc import Callable, Sequence
from ctypes import addressof, byref, c_void_p
from typing import Any

from gpuq._client import abi
from gpuq._client.library import (
    KEEP_PROGRESS,
    Owned,
    blocking,
    call,
    exception,
    quick,
    sized,
)
from gpuq._client.waiting import TICK_MS, BackgroundCall, in_main_thread
from gpuq.progress import Progress, ProgressOption, Reporter

_CANCEL_SECONDS = 5  # the library gives the daemon two to confirm a cancellation

_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class Connection:
    """After an exception that is not gpuq's or that leaves it busy, close it: that makes the
    daemon cancel the job."""

    def __init__(self, connect: Callable[..., int], options: Any) -> None:
        self.client = c_void_p()
        self.is_busy = False
        self._call: BackgroundCall[None] | None = None
        self._progress = sized(abi.KeptProgress)
        self._progress_address = addressof(self._progress)
        self._error = abi.Error()
        self._error_ref = byref(self._error)
        self._job = c_void_p()
        self._job_ref = byref(self._job)
        _open.add(self)
        call(connect, byref(options), byref(self.client))

    def close(self, close: Callable[[c_void_p], None] = blocking.gpuq_close) -> None:
        client, self.client = self.client, c_void_p()
        if client and self._call:
            quick.gpuq_interrupt(client)
            if not self._call.await_end(_CANCEL_SECONDS):
                return  # leaked, since the call is still using it
        close(client)

    __del__ = close

    def run_job(
        self,
        submit: Callable[..., int],
        wait: Callable[..., int],
        options: Any,
        progress: ProgressOption,
        meanwhile: Callable[[], object] | None = None,
    ) -> Owned:
        """A request of a kind that can be submitted. If `meanwhile` raises, it is cancelled."""
        client = self.client
        self._ask_for_progress(options, progress)
        if submit(client, byref(options), self._job_ref, self._error_ref):
            raise exception(self._error)
        self.is_busy = True
        if meanwhile:
            self._call_beside_job(meanwhile)
        if not blocking.gpuq_poll(client, TICK_MS):
            with Reporter(progress) as reporter:
                while not blocking.gpuq_poll(client, TICK_MS):
                    self._report(reporter)
        self.is_busy = False
        result = Owned()
        if wait(self._job, byref(result), self._error_ref):
            raise exception(self._error)
        return result

    def _call_beside_job(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception:
            quick.gpuq_job_release(self._job)
            self.is_busy = False
            raise

    def run_jobs(
        self,
        submit: Callable[..., int],
        wait: Callable[..., int],
        requests: Sequence[Any],
        progress: ProgressOption,
    ) -> None:
        """Several, which share their round trips. A failure leaves the connection busy."""
        client = self.client
        self.is_busy = True
        for options in requests:
            self._ask_for_progress(options, progress)
            call(submit, client, byref(options), self._job_ref)
        with Reporter(progress) as reporter:
            for _ in requests:
                while not (job := blocking.gpuq_poll(client, TICK_MS)):
                    self._report(reporter)
                call(wait, c_void_p(job), None)
        self.is_busy = False

    def call(self, function: Callable[..., int], *arguments: Any) -> None:
        """A function that takes the client first and blocks."""
        self._block(function, arguments, False)

    def fetch(self, function: Callable[..., int], *arguments: Any) -> Owned:
        """The same, with a result."""
        result = Owned()
        self.call(function, *arguments, byref(result))
        return result

    def transfer(
        self, function: Callable[..., int], options: Any, progress: ProgressOption, *arguments: Any
    ) -> Owned:
        """The same, with options that can ask for progress."""
        result = Owned()
        self._ask_for_progress(options, progress)
        self._block(function, (byref(options), *arguments, byref(result)), progress)
        return result

    def _block(
        self, function: Callable[..., int], arguments: tuple[Any, ...], progress: ProgressOption
    ) -> None:
        client = self.client
        if not progress and not in_main_thread():
            call(function, client, *arguments)
            return
        self._call = BackgroundCall(lambda: call(function, client, *arguments))
        self.is_busy = True
        try:
            with Reporter(progress) as reporter:
                self._call.result(lambda: self._report(reporter))
        finally:
            if self._call.has_ended:
                self._call = None
                self.is_busy = False

    def _ask_for_progress(self, options: Any, progress: ProgressOption) -> None:
        # The library calls no Python: a KeyboardInterrupt in a callback would be lost.
        self._progress.reports = 0
        if progress is not False:
            options.on_progress = KEEP_PROGRESS
            options.context = self._progress_address

    def _report(self, reporter: Reporter) -> None:
        if self._progress.reports:
            latest = self._progress.latest
            reporter.report(
                Progress(
                    latest.job or None,
                    latest.fraction if latest.fraction >= 0 else None,
                    latest.value,
                    latest.error,
                    latest.evaluations,
                    latest.bytes_done,
                    latest.bytes_total,
                )
            )


def _disown_all() -> None:
    for connection in list(_open):
        client, connection.client = connection.client, c_void_p()
        quick.gpuq_disown(client)


os.register_at_fork(after_in_child=_disown_all)
