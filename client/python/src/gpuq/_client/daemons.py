"""Where a pool's connections lead: to a daemon that is running, or to a private one."""

import os
import threading
from ctypes import byref
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuq import errors
from gpuq._client import abi
from gpuq._client.connection import Connection
from gpuq._client.library import (
    PREFIX,
    Owned,
    blocking,
    decode,
    encode_optional,
    fetch,
    quick,
    sized,
)
from gpuq._client.waiting import BackgroundCall
from gpuq.progress import SlowStartNote


@dataclass(frozen=True)
class Contact:
    address: bytes | None = None
    token: bytes | None = field(default=None, repr=False)
    contact_file: bytes | None = None
    certificate_file: bytes | None = None

    @staticmethod
    def of(result: Owned) -> "Contact":
        found = result.read(abi.Contact)
        # Later connections must lead to the same daemon, also after a change of directory.
        files = (
            path and os.path.abspath(path) for path in (found.contact_file, found.certificate_file)
        )
        return Contact(found.address, found.token, *files)

    def options(self, **more: int) -> abi.ConnectOptions:
        return sized(abi.ConnectOptions, **vars(self), **more)

    def find(self) -> "Contact | None":
        """With what the environment and the usual contact files add; None if there is no daemon."""
        try:
            return Contact.of(fetch(quick.gpuq_find_daemon, byref(self.options())))
        except errors.UnreachableError:
            return None

    def connect(self, **more: int) -> Connection:
        options = self.options(**more)
        return BackgroundCall(lambda: Connection(blocking.gpuq_connect, options)).result()


class RunningDaemon(NamedTuple):
    """A personal or shared daemon, which may restart and is then waited for."""

    contact: Contact
    timeout_ms: int
    reconnect_ms: int

    def __str__(self) -> str:
        return f"at {decode(self.contact.address or self.contact.contact_file or b'')}"

    def connect(self, wait: bool = True) -> Connection:
        return self.contact.connect(
            timeout_ms=self.timeout_ms,
            wait_ms=self.reconnect_ms if wait else 0,
            reconnect_ms=self.reconnect_ms or abi.NO_RECONNECT,
        )


class PrivateDaemon:
    """Starts when it is first needed, and again if it has ended. The child of a fork shares its
    parent's for as long as that runs."""

    def __init__(self, backend: str | None, config: str | os.PathLike[str] | None) -> None:
        self._options = sized(
            abi.DaemonOptions,
            backend=encode_optional(backend),
            config_file=encode_optional(config and os.path.abspath(config)),
            program=encode_optional(PREFIX / "bin" / "gpuqd"),
        )
        self._contact: Contact | None = None
        self._owner: Connection | None = None  # takes no jobs, since the daemon ends with it
        self._is_stopped = False
        # Re-entrant, since in Python 3.14 a KeyboardInterrupt can leave the lock of a `with` held.
        self._lock = threading.RLock()

    def __str__(self) -> str:
        return "on a private daemon"

    def connect(self) -> Connection:
        contact = self._contact
        try:
            if contact:
                return contact.connect(reconnect_ms=abi.NO_RECONNECT)
        except (errors.UnreachableError, errors.AuthError):
            if self._contact is contact and self._owner and not self.ending():
                raise
        return self._replace(contact).connect(reconnect_ms=abi.NO_RECONNECT)

    def _replace(self, ended: Contact | None) -> Contact:
        with self._lock:
            if self._is_stopped:
                raise errors.InvalidError("the pool is closed")
            if self._contact is None or self._contact is ended:  # else another thread has done it
                self._contact = None
                self._owner = BackgroundCall(
                    lambda: Connection(blocking.gpuq_connect_private, self._options)
                ).result(SlowStartNote())
                self._contact = Contact.of(fetch(quick.gpuq_private_contact, self._owner.client))
            return self._contact

    def ending(self) -> errors.Error | None:
        """Why it has ended, with its last words, if it has."""
        with self._lock:
            try:
                if self._owner:
                    self._owner.fetch(blocking.gpuq_pool_status)
            except errors.UnreachableError as loss:
                return errors.UnreachableError(
                    f"{loss}\nThe private daemon's arrays are gone. The next call starts another."
                )
            except BaseException:
                self._owner = None  # which the call may still be using
                raise
        return None

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            if self._owner:
                self._owner.close()
            self._owner = self._contact = None

    def forget_parent(self) -> None:
        self._owner = None
        self._lock = threading.RLock()
