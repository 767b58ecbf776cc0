"""An integral or a sweep, from Python's values to the library's and back."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_char_p, sizeof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuq import errors
from gpuq._client import abi, queries, sweeps
from gpuq._client.connection import Connection
from gpuq._client.library import (
    METHODS,
    OUTCOMES,
    Owned,
    decode,
    decode_all,
    encode,
    listed,
    quick,
    view,
)
from gpuq._client.options import Ranges, ends_of, numbers, set_parameters, tolerance
from gpuq.integral import Integral
from gpuq.progress import ProgressOption

Points = Mapping[str, float | str | Iterable[float | str]]

_METHOD_NUMBERS = {name: number for number, name in METHODS.items()}
_OPTIONS_SIZE = sizeof(abi.IntegrateOptions)
_OUTPUTS_PER_ITEM = 10  # a sweep's outputs may be this many times the daemon's limit on items


def method_number(method: str) -> int:
    if method not in _METHOD_NUMBERS:
        known = ", ".join(_METHOD_NUMBERS)
        raise errors.InvalidError(f"there is no method {method!r}; the methods are {known}")
    return _METHOD_NUMBERS[method]


def _real(value: Any, name: str) -> NDArray[Any]:
    array = numbers(value, name)
    if array.dtype.kind == "c":
        raise errors.InvalidError(f"{name} must be real, not complex")
    return array


class IntegralRequest:
    """The caller fills in the plain fields of `options`, and may give work to do `meanwhile`."""

    __slots__ = "_definitions", "_swept", "meanwhile", "options", "progress", "texts"

    def __init__(
        self,
        formula: str,
        ranges: Ranges,
        params: Mapping[str, Any] | None,
        progress: ProgressOption,
    ) -> None:
        self.progress = progress
        self.meanwhile: Callable[[], object] | None = None
        self.options = options = abi.IntegrateOptions(_OPTIONS_SIZE, encode(formula))
        options.any_shape = 1
        self.texts = [formula]
        self._definitions: dict[str, str] = {}
        self._swept = set_parameters(options, params) if params else {}
        if self._swept:
            self._split_complex(ranges)
            options.formula = encode("".join(self._definitions.values()) + formula)
        options.ranges = listed(abi.Range, [self._range(*each) for each in ranges.items()])
        options.range_count = len(ranges)

    def set_tolerances(self, rtol: float | None, atol: float) -> None:
        if rtol is not None:
            self.options.rtol = tolerance(rtol, "rtol") or abi.NO_RTOL
        self.options.atol = atol

    def set_breaks(self, breaks: Points) -> None:
        self.options.breaks = self._points(breaks, "a break")
        self.options.breaks_count = len(breaks)

    def set_poles(self, poles: Points) -> None:
        self.options.poles = self._points(poles, "a pole")
        self.options.poles_count = len(poles)

    def set_grad(self, grad: str | Iterable[str]) -> None:
        names = [grad] if isinstance(grad, str) else list(grad)
        for name in self._definitions.keys() & names:
            raise errors.InvalidError(f"a derivative needs a real parameter, and {name} is complex")
        self.options.grads = listed(c_char_p, [encode(name) for name in names])
        self.options.grad_count = len(names)

    def _split_complex(self, ranges: Ranges) -> None:
        """The library sweeps real values, so a definition joins the two parts."""
        for name, array in list(self._swept.items()):
            if array.dtype.kind != "c":
                continue
            if name in ranges or not (name.isidentifier() and name.isascii()):
                raise errors.InvalidError(f"{name!r} cannot be the name of a parameter here")
            del self._swept[name]
            self._swept[f"_real_{name}"], self._swept[f"_imag_{name}"] = array.real, array.imag
            self._definitions[name] = f"{name} = complex(_real_{name}, _imag_{name});\n"

    def _formula(self, text: str) -> bytes:
        """Of a limit, a break or a pole."""
        self.texts.append(text)
        needed = "".join(line for name, line in self._definitions.items() if name in text)
        return encode(f"({needed}{text}\n)" if needed else text)

    def _range(self, variable: str, limits: Any) -> tuple[Any, ...]:
        lower, upper = ends_of(variable, limits)
        if isinstance(lower, (float, int)) and isinstance(upper, (float, int)):
            return encode(variable), lower, upper
        lower, lower_formula = self._limit(lower, "lower", variable)
        upper, upper_formula = self._limit(upper, "upper", variable)
        return encode(variable), lower, upper, lower_formula, upper_formula

    def _limit(self, limit: Any, side: str, variable: str) -> tuple[float, bytes | None]:
        if isinstance(limit, str):
            return 0.0, self._formula(limit)
        if isinstance(limit, (float, int)):
            return limit, None
        array = _real(limit, f"the {side} limit of {variable}")
        if not array.ndim:
            return array.item(), None
        name = f"_{side}_{variable.replace('.', '_')}"
        self._swept[name] = array
        return 0.0, encode(name)

    def _points(self, points: Points, what: str) -> Any:
        if not isinstance(points, Mapping):
            raise errors.InvalidError(f"give {what} under its variable, as in {{'x': [0.5]}}")
        lists = []
        for variable, given in points.items():
            is_list = np.iterable(given) and not isinstance(given, str)
            places: Any = given if is_list else [given]
            texts = [self._point(place, what) for place in places]
            lists.append((encode(variable), len(texts), None, listed(c_char_p, texts)))
        return listed(abi.Breaks, lists)

    def _point(self, point: Any, what: str) -> bytes:
        if isinstance(point, str):
            return self._formula(point)
        array = _real(point, what)
        if array.ndim:
            raise errors.InvalidError(f"{what} is an array: sweep a parameter, and give its name")
        return repr(array.item()).encode()

    # ---- Running ----

    def run(self, connection: Connection) -> Integral:
        if not self._swept:
            return self._ask(connection, ())
        shape = sweeps.broadcast_shape(self._swept)
        items = math.prod(shape)
        if not items:
            return self._blank(connection, shape)
        sweeps.set_sweeps(self.options, self._swept, shape)
        try:
            return self._ask(connection, shape)
        except errors.LimitError:
            most = self._most_items(connection)
            if items <= most:
                raise
        return self._run_in_stretches(connection, shape, most)

    def _ask(self, connection: Connection, shape: tuple[int, ...]) -> Integral:
        submit, wait = quick.gpuq_integrate_submit, quick.gpuq_integrate_wait
        result = connection.run_job(submit, wait, self.options, self.progress, self.meanwhile)
        return _read(result, shape)

    def _blank(self, connection: Connection, shape: tuple[int, ...]) -> Integral:
        """A result yet to be filled in. One item over no volume tells its type and components."""
        given = self.options
        self.options = probe = abi.IntegrateOptions.from_buffer_copy(given)
        try:
            variables = [(given.ranges[i].variable,) for i in range(given.range_count)]
            probe.ranges = listed(abi.Range, variables)
            probe.breaks_count = probe.poles_count = 0
            sweeps.set_sweeps(probe, dict.fromkeys(self._swept, np.ones(1)), (1,))
            return self._ask(connection, (1,))._blank(shape)
        finally:
            self.options = given

    def _most_items(self, connection: Connection) -> int:
        limit = queries.status(connection).max_sweep_items
        outputs = np.size(self._blank(connection, ()).value) * (1 + self.options.grad_count)
        return max(1, min(limit, _OUTPUTS_PER_ITEM * limit // int(outputs)))

    def _run_in_stretches(
        self, connection: Connection, shape: tuple[int, ...], most: int
    ) -> Integral:
        items = math.prod(shape)
        whole = self._blank(connection, shape)
        timeout_ms, began = self.options.timeout_ms, time.monotonic()
        count = -(-items // most)
        try:
            for index in range(count):
                start, stop = items * index // count, items * (index + 1) // count
                sweeps.set_stretch(self.options, self._swept, shape, start, stop)
                if timeout_ms:
                    left_ms = timeout_ms - 1000 * (time.monotonic() - began)
                    self.options.timeout_ms = max(1, int(left_ms / (count - index)))
                whole._fill(start, self._ask(connection, (stop - start,)))
        finally:
            self.options.timeout_ms = timeout_ms
        return whole


def _read(result: Owned, shape: tuple[int, ...]) -> Integral:
    answer = result.read(abi.Integral)
    integral = Integral(
        answer.value,
        answer.error,
        OUTCOMES.get(answer.outcome, "unknown"),
        decode(answer.note),
        answer.evaluations,
        METHODS.get(answer.method, "unknown"),
        answer.seconds,
    )
    if answer.remark_count:
        integral.remarks = decode_all(answer.remarks, answer.remark_count)
    if answer.per_worker_count:
        integral.per_worker = tuple(answer.per_worker[: answer.per_worker_count])
    if not (answer.dims or answer.is_complex or answer.grad_count):
        return integral

    full_shape = (*shape, answer.components) if answer.is_vector else shape

    def read(estimates: abi.Estimates) -> tuple[Any, Any]:
        values = view(result, estimates.values, full_shape, "c16" if answer.is_complex else "f8")
        bounds = view(result, estimates.errors, full_shape, "f8")
        return (values, bounds) if full_shape else (values.item(), bounds.item())

    integral.value, integral.error = read(answer.estimates[0])
    for pointer in answer.grads[: answer.grad_count]:
        name = decode(pointer[0].parameter)
        integral.grad[name], integral.grad_error[name] = read(pointer[0])
    if shape:
        integral._outcomes = view(result, answer.outcomes, shape, "u1")
    return integral
