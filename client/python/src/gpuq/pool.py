"""A daemon's workers, as one object that any thread may use."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self

from numpy.typing import ArrayLike

from gpuq import errors
from gpuq._client import abi
from gpuq._client.connections import Connections
from gpuq._client.daemons import PrivateDaemon
from gpuq._client.integrals import IntegralRequest, Points, Ranges, method_number
from gpuq._client.options import milliseconds, whole
from gpuq.integral import Integral
from gpuq.progress import ProgressOption


class Pool:
    """Made by `gpuq.connect`. Calls from several threads run at once, and the child of a fork
    makes connections of its own."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    @property
    def private(self) -> bool:
        """Whether the daemon was started for this process, and ends with it."""
        return isinstance(self._connections.daemon, PrivateDaemon)

    @property
    def closed(self) -> bool:
        return self._connections.closed

    def close(self) -> None:
        """Closes the connections, and stops a private daemon."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Pool cannot be pickled: call gpuq.connect() in the other process")

    def integral(
        self,
        formula: str,
        ranges: Ranges | None = None,
        /,
        *,
        params: Mapping[str, ArrayLike] | None = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        rtol: float | None = None,
        atol: float = 0.0,
        method: str = "auto",
        breaks: Points | None = None,
        poles: Points | None = None,
        grad: str | Iterable[str] = (),
        log: bool = False,
        max_evals: float | None = None,
        timeout: float | None = None,
        seed: int = 0,
        points: float | None = None,
        per_worker: bool = False,
        progress: ProgressOption = None,
        warn: bool = True,
        **more_ranges: Any,
    ) -> Integral:
        """Integrates a formula: `pool.integral("exp(-a*x^2)", x=(0, np.inf), params={"a": 2})`.

        ranges: (lower, upper) for each variable, the outermost first, here or as keywords. A limit
            is a number, an array or a formula.
        params: real or complex numbers, or arrays. All arrays here and among the limits broadcast
            into one sweep, with an integral for each element.
        arrays: data and tables that the formula names, which are sent for this call.
        rtol, atol: it stops at `error <= max(atol, rtol * abs(value))`. None is the default for
            the number of variables, and 0 leaves it to `atol`.
        breaks, poles: for a variable, the points where the integrand is not smooth, or about which
            to take the principal value. Each is a number or a formula.
        grad: parameters in which to differentiate too.
        log: the formula is the integrand's logarithm, and the value the integral's.
        timeout: seconds after which it stops with the best estimate.
        points: of a fixed rule, along each axis.
        warn: whether a missed tolerance gives an IntegrationWarning.
        """
        request = IntegralRequest(formula, _all_ranges(ranges, more_ranges), params, progress)
        options = request.options
        if rtol is not None:
            if not rtol >= 0:
                raise errors.InvalidError(f"rtol must be zero or more, not {rtol!r}")
            options.rtol = rtol or abi.NO_RTOL
        options.atol = atol
        if method != "auto":
            options.method = method_number(method)
        if breaks is not None:
            request.set_breaks(breaks)
        if poles is not None:
            request.set_poles(poles)
        if grad:
            request.set_grad(grad)
        if log:
            options.log = 1
        if max_evals is not None:
            options.max_evaluations = whole(max_evals, "max_evals", 1)
        if timeout is not None:
            options.timeout_ms = milliseconds(timeout)
        if seed:
            options.seed = whole(seed, "seed")
        if points is not None:
            options.points = whole(points, "points", 1)
        if per_worker:
            options.per_worker = 1
        if arrays:
            result = self._connections.use_with(arrays, request.text, progress, request.run)
        else:
            result = self._connections.use(request.run)
        if warn and not result.ok:
            warnings.warn(result.message, errors.IntegrationWarning, stacklevel=2)
        return result


def _all_ranges(ranges: Ranges | None, keywords: Ranges) -> Ranges:
    if ranges is None:
        return keywords
    if not isinstance(ranges, dict) and not isinstance(ranges, Mapping):
        raise errors.InvalidError(f"give a range under its variable, as in x=(0, 1), not {ranges}")
    if not keywords:
        return ranges
    for variable in ranges.keys() & keywords.keys():
        raise errors.InvalidError(f"{variable} has two ranges")
    return {**ranges, **keywords}
