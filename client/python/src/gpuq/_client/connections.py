"""A pool's connections: each call borrows one, so that threads do not wait for each other."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from numpy.typing import ArrayLike

from gpuq import errors
from gpuq._client.connection import Connection
from gpuq._client.daemons import PrivateDaemon, RunningDaemon
from gpuq._client.elements import as_elements
from gpuq._client.options import Setting
from gpuq._client.sent_arrays import SentArrays

_Value = TypeVar("_Value")
_LOST = errors.UnreachableError, errors.UnknownOutcomeError

_all: "weakref.WeakSet[Connections]" = weakref.WeakSet()


class Connections:
    def __init__(self, daemon: RunningDaemon | PrivateDaemon, first: Connection) -> None:
        self.daemon = daemon
        self.closed = False
        # No lock guards these, since pop() and append() are atomic. Connections that hold arrays
        # are kept apart: the library cannot make those again, and they would hide resident arrays.
        self._idle = [first]
        self._idle_with_arrays: list[SentArrays] = []
        _all.add(self)

    def use(self, work: Callable[..., _Value], *arguments: object) -> _Value:
        """work(connection, *arguments)"""
        connection = self._borrow()
        try:
            value = work(connection, *arguments)
        except BaseException as failure:
            if self._survives(connection, failure):
                self._idle.append(connection)
            raise
        if not self.closed:
            self._idle.append(connection)
        return value

    def use_with(
        self,
        arrays: Mapping[str, ArrayLike],
        text: Callable[[], str],
        setting: Setting,
        work: Callable[[Connection], _Value],
    ) -> _Value:
        """The same, on a connection that holds `arrays`. `text` gives all the formulas."""
        elements = {name: as_elements(values, name) for name, values in arrays.items()}
        may_repeat = isinstance(self.daemon, RunningDaemon) and self.daemon.reconnect_ms > 0
        sent = self._borrow_with_arrays()
        while True:
            is_sent = False
            try:
                sent.send(elements, text, setting)
                is_sent = True
                value = work(sent.connection)
            except BaseException as failure:
                if self._survives(sent.connection, failure):
                    self._return_with_arrays(sent)
                may_have_changed = is_sent and isinstance(failure, errors.UnknownOutcomeError)
                if not may_repeat or not isinstance(failure, _LOST) or may_have_changed:
                    raise
                may_repeat = False
                sent = SentArrays(self._connect())
            else:
                self._return_with_arrays(sent)
                return value

    def use_with_any(
        self,
        arrays: Mapping[str, ArrayLike] | None,
        formulas: Sequence[str | None],
        setting: Setting,
        work: Callable[[Connection], _Value],
    ) -> _Value:
        """Whichever of the two it takes."""
        if not arrays:
            return self.use(work)
        return self.use_with(arrays, lambda: "\n".join(filter(None, formulas)), setting, work)

    def close(self) -> None:
        self.closed = True
        self._drop_idle()
        if isinstance(self.daemon, PrivateDaemon):
            self.daemon.stop()

    def _connect(self) -> Connection:
        if self.closed:
            raise errors.InvalidError("the pool is closed")
        return self.daemon.connect()

    def _borrow(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return self._connect()

    def _borrow_with_arrays(self) -> SentArrays:
        try:
            return self._idle_with_arrays.pop()
        except IndexError:
            pass
        return SentArrays(self._borrow())

    def _return_with_arrays(self, sent: SentArrays) -> None:
        try:
            sent.trim()
        except errors.Error:
            sent.connection.close()  # which removes them too
        else:
            if not self.closed:
                self._idle_with_arrays.append(sent)

    def _survives(self, connection: Connection, failure: BaseException) -> bool:
        """Whether it can be used again; if not, closes it."""
        is_lost = isinstance(failure, ConnectionError | errors.AuthError)
        if isinstance(failure, errors.Error) and not (is_lost or connection.is_busy or self.closed):
            return True
        connection.close()
        if isinstance(failure, _LOST):
            self._drop_idle()
            if isinstance(self.daemon, PrivateDaemon) and (ending := self.daemon.ending()):
                raise ending from None
        return False

    def _drop_idle(self) -> None:
        """Each closes as its last reference goes."""
        self._idle.clear()
        self._idle_with_arrays.clear()

    def forget_parent(self) -> None:
        self._drop_idle()
        if isinstance(self.daemon, PrivateDaemon):
            self.daemon.forget_parent()


def _forget_parent() -> None:
    for connections in list(_all):
        connections.forget_parent()


# After the hook of connection.py, which has by then made them safe to drop.
os.register_at_fork(after_in_child=_forget_parent)
