"""Integrals and reductions on GPUs, from a Python function or a formula.

from gpuq import integrate
value, error = integrate.quad(f, 0, np.inf)

pool = gpuq.connect()
pool.integral("exp(-a*x^2)", x=(0, np.inf), params={"a": rates}).value
"""

from gpuq import integrate
from gpuq._client.library import VERSION as _VERSION
from gpuq.array import Array, ResidentArray
from gpuq.connecting import connect, default_pool, set_default_pool
from gpuq.errors import (
    AuthError,
    BusyError,
    CancelledError,
    CompileError,
    DataWarning,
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
from gpuq.integrate import show
from gpuq.pool import Pool
from gpuq.progress import Progress
from gpuq.reduced import Reduced, compute
from gpuq.reductions import Histogram, Keyed
from gpuq.status import Status
from gpuq.table import GroupBy, Groups, Table, read

__version__ = _VERSION

__all__ = [
    "Array",
    "AuthError",
    "BusyError",
    "CancelledError",
    "CompileError",
    "DataWarning",
    "DeviceError",
    "Error",
    "FallbackWarning",
    "FileError",
    "ForbiddenError",
    "FormulaError",
    "GroupBy",
    "Groups",
    "Histogram",
    "Integral",
    "IntegrationWarning",
    "InternalError",
    "InvalidError",
    "Keyed",
    "LimitError",
    "NotFoundError",
    "OutOfMemoryError",
    "Pool",
    "Progress",
    "ProtocolError",
    "Reduced",
    "ResidentArray",
    "Status",
    "Table",
    "TimeoutError",
    "TraceError",
    "UnknownOutcomeError",
    "UnreachableError",
    "UnsupportedError",
    "compute",
    "connect",
    "default_pool",
    "integrate",
    "read",
    "set_default_pool",
    "show",
]
