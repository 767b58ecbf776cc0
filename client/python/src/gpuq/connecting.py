"""Finds or starts a daemon."""

import os
import threading

from gpuq import errors
from gpuq._client.connections import Connections
from gpuq._client.daemons import Contact, PrivateDaemon, RunningDaemon
from gpuq._client.library import encode_optional
from gpuq._client.options import milliseconds
from gpuq._warn import warn
from gpuq.pool import Pool

_Path = str | os.PathLike[str]


def connect(
    server: str | None = None,
    *,
    token: str | None = None,
    contact: _Path | None = None,
    certificate: _Path | None = None,
    private: bool | None = None,
    backend: str | None = None,
    config: _Path | None = None,
    timeout: float = 10.0,
    reconnect: float = 10.0,
) -> Pool:
    """Connects to the daemon that the CLI would use, or else starts a private one.

    The daemon is the first of `server`, $GPUQ_SERVER, `contact`, $GPUQ_HOME/contact.yaml and
    /etc/gpuq/contact.yaml. If one of the last two leads to a daemon that is down, a private one
    serves, with a FallbackWarning. One that is named and down, or that refuses, is an error.

    server: HOST or HOST:PORT.
    certificate: a PEM file to trust, for TLS.
    private: True to start a private daemon in any case; False never to.
    backend, config: "auto", "cuda" or "cpu", and a config file. Either asks for a private daemon.
    timeout: seconds for an attempt to connect.
    reconnect: seconds that a call waits for a lost daemon to come back.
    """
    asks_for_running = any(given is not None for given in (server, token, contact, certificate))
    if private or backend is not None or config is not None:
        if asks_for_running or private is False:
            raise errors.InvalidError(
                "private=True, backend and config start a daemon, so they cannot go with "
                "private=False, server, token, contact or certificate"
            )
        return _start_private(backend, config)

    given = Contact(*map(encode_optional, (server, token, contact, certificate)))
    found = given.find()
    may_fall_back = private is None and not asks_for_running
    if may_fall_back and not found:
        return _start_private()
    reconnect_ms = milliseconds(reconnect, "reconnect") or 2**63 if reconnect else 0
    daemon = RunningDaemon(found or given, milliseconds(timeout) or 2**63, reconnect_ms)
    try:
        return Pool(Connections(daemon, daemon.connect(wait=False)))
    except errors.UnreachableError as failure:
        if not may_fall_back or daemon.contact.address:
            raise
        warn(
            f"{failure}\nA private daemon serves this process instead, without that one's arrays.",
            errors.FallbackWarning,
        )
    return _start_private()


def _start_private(backend: str | None = None, config: _Path | None = None) -> Pool:
    daemon = PrivateDaemon(backend, config)
    return Pool(Connections(daemon, daemon.connect()))


_default: Pool | None = None
_default_lock = threading.RLock()


def default_pool() -> Pool:
    """The pool that `gpuq.integrate` uses. Unless one is set and open, `connect()` makes it."""
    global _default
    pool = _default
    if pool is None or pool.closed:
        with _default_lock:
            if _default is None or _default.closed:
                _default = connect()
            pool = _default
    return pool


def set_default_pool(pool: Pool | None) -> Pool | None:
    """Chooses the default pool for all threads, and returns the one before."""
    global _default
    if pool is not None and not isinstance(pool, Pool):
        raise TypeError(f"expected a Pool from gpuq.connect(), not {pool!r}")
    before, _default = _default, pool
    return before


def _renew_lock() -> None:
    global _default_lock
    _default_lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
