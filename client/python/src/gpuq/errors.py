"""The exceptions and warnings of gpuq: one class for each status of the library."""

import builtins


class Error(Exception):
    """The base of all that gpuq raises. `status` is the word that the CLI uses for it."""

    status = "error"

    def __str__(self) -> str:
        # KeyError would show the message in quotes, with its line ends escaped.
        return Exception.__str__(self)


class InternalError(Error, RuntimeError):
    """The daemon failed."""

    status = "internal"


class FileError(Error, OSError):
    """A file could not be read or written, or a program could not be run."""

    status = "io"


class OutOfMemoryError(Error, MemoryError):
    """The workers, the head or this process lack the memory."""

    status = "no_memory"


class CompileError(Error, RuntimeError):
    """A kernel could not be compiled."""

    status = "compile"


class DeviceError(Error, RuntimeError):
    """A GPU or its driver failed."""

    status = "device"


class ProtocolError(Error, ConnectionError):
    """The daemon's reply makes no sense."""

    status = "protocol"


class UnknownOutcomeError(Error, ConnectionError):
    """The connection broke during a change to an array, which is now the old or the new."""

    status = "unknown_outcome"


class InvalidError(Error, ValueError):
    """The request is wrong."""

    status = "invalid"


class FormulaError(Error, ValueError):
    """A formula has a mistake, which the message shows with a caret."""

    status = "formula"


class LimitError(Error, ValueError):
    """The request exceeds one of the daemon's limits."""

    status = "limit"


class NotFoundError(Error, KeyError):
    """There is no such array, column, job or file."""

    status = "not_found"


class ForbiddenError(Error, PermissionError):
    """That is another user's, or takes an admin."""

    status = "forbidden"


class UnsupportedError(Error, NotImplementedError):
    """The daemon or this package cannot do that."""

    status = "unsupported"


class UnreachableError(Error, ConnectionError):
    """No daemon answers."""

    status = "unreachable"


class AuthError(Error, PermissionError):
    """The daemon refuses the token or the account."""

    status = "auth"


class BusyError(Error, RuntimeError):
    """The daemon has no room for the request now. Asking again may give a result."""

    status = "busy"


class CancelledError(Error):
    """The job was cancelled, as by `gpuq cancel`."""

    status = "cancelled"


class TimeoutError(Error, builtins.TimeoutError):
    """The time ran out before there was any result."""

    status = "timeout"


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


def for_status(status: str, message: str) -> Error:
    """The exception for a status's word. One that a later library adds gives a plain Error."""
    error = _BY_STATUS.get(status, Error)(message)
    error.status = status
    return error


class TraceError(Error):
    """A Python function cannot be turned into a formula."""

    status = "trace"


class IntegrationWarning(UserWarning):
    """An integral missed its tolerance."""


class DataWarning(UserWarning):
    """Something about a file or a table that its reader should know, such as a column left out."""


class FallbackWarning(UserWarning):
    """The daemon of a contact file is down, and a private one serves in its place."""
