"""Integrals and reductions on GPUs, from a Python function or a formula.

from gpuq import integrate
value, error = integrate.quad(f, 0, np.inf)

pool = gpuq.connect()
pool.integral("exp(-a*x^2)", x=(0, np.inf), params={"a": rates}).value
"""

from gpuq._client.library import VERSION as _VERSION
from gpuq.connecting import connect, default_pool, set_default_pool
from gpuq.errors import (
    AuthError,
    BusyError,
    CancelledError,
    CompileError,
    DeviceError,
    Error,
    FallbackWarning,
    FileError,
    ForbiddenError,
    FormulaError,
    IntegrationWarning,
    InternalError,
    InvalidError,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    ProtocolError,
    TimeoutError,
    TraceError,
    UnknownOutcomeError,
    UnreachableError,
    UnsupportedError,
)
from gpuq.integral import Integral
from gpuq.pool import Pool
from gpuq.progress import Progress

__version__ = _VERSION

__all__ = [
    "AuthError",
    "BusyError",
    "CancelledError",
    "CompileError",
    "DeviceError",
    "Error",
    "FallbackWarning",
    "FileError",
    "ForbiddenError",
    "FormulaError",
    "Integral",
    "IntegrationWarning",
    "InternalError",
    "InvalidError",
    "LimitError",
    "NotFoundError",
    "OutOfMemoryError",
    "Pool",
    "Progress",
    "ProtocolError",
    "TimeoutError",
    "TraceError",
    "UnknownOutcomeError",
    "UnreachableError",
    "UnsupportedError",
    "connect",
    "default_pool",
    "set_default_pool",
]
