"""Formulas over arrays or a range: reduced, or evaluated at each element."""

from collections.abc import Mapping, Sequence
from ctypes import c_char_p, pointer
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq import errors
from gpuq._client import abi, arrays
from gpuq._client.connection import Connection
from gpuq._client.elements import EXACT, dtype_number
from gpuq._client.library import (
    OUTCOMES,
    Owned,
    decode,
    decode_all,
    encode,
    listed,
    quick,
    sized,
    view,
)
from gpuq._client.options import Ranges, Setting, ends_of, set_parameters, whole
from gpuq._warn import warn
from gpuq.reductions import Histogram, Keyed

_SCRATCH = "_gpuq_values"


class Context(NamedTuple):
    """What the formulas of a request have in common."""

    setting: Setting
    ranges: Ranges
    params: Mapping[str, Any] | None = None
    rtol: float | None = None
    warn: bool = True

    def texts(self) -> list[str]:
        ends = [end for each in self.ranges.items() for end in ends_of(*each)]
        return [end for end in ends if isinstance(end, str)]

    def apply(self, options: Any) -> None:
        options.timeout_ms = self.setting.timeout_ms
        options.allow_missed = 1
        if self.rtol is not None:
            if not self.rtol > 0:
                raise errors.InvalidError(f"rtol must be positive, not {self.rtol!r}")
            options.rtol = self.rtol
        if len(self.ranges) > 1:
            raise errors.InvalidError(f"there can be one range, not {' and '.join(self.ranges)}")
        for variable, limits in self.ranges.items():
            ends = [encode(_end(end, variable)) for end in ends_of(variable, limits)]
            options.range = pointer(abi.Range(encode(variable), 0, 0, *ends))
        for name, value in (self.params or {}).items():
            if isinstance(value, int | np.integer) and EXACT < abs(int(value)) < 2**64:
                raise errors.InvalidError(
                    f"a parameter is a double, which may round {name}={value}: write the number "
                    "in the formula, or give it as a float"
                )
        for name in set_parameters(options, self.params or {}):
            raise errors.InvalidError(f"the parameter {name} is an array: give it under `arrays`")

    def heed(self, report: Any) -> None:
        if not (report and self.warn):
            return
        for remark in decode_all(report[0].remarks, report[0].remark_count):
            warn(remark, UserWarning)
        if report[0].outcome > abi.FIXED:
            reason = f"{OUTCOMES.get(report[0].outcome)}: {decode(report[0].note)}"
            warn(f"an inner integral missed its tolerance ({reason})", errors.IntegrationWarning)


def _end(end: Any, variable: str) -> str:
    if isinstance(end, str):
        return end
    return str(whole(end, f"an end of the range of {variable}", -EXACT, EXACT))


def _entries(owner: Owned, result: abi.Result, shape: tuple[int, ...]) -> NDArray[Any]:
    if not result.is_integer:
        return view(owner, result.values, shape, np.float64)
    if not result.digits:
        return view(owner, result.integers, shape, np.int64)
    integers = [int(digits) for digits in result.digits[: result.count]]
    return np.array(integers, object).reshape(shape)


def _read(owner: Owned, result: abi.Result) -> Any:
    flat = (result.count,)
    if result.kind == abi.KEYED:
        return Keyed(view(owner, result.keys, flat, np.int64), _entries(owner, result, flat))
    if result.kind == abi.HISTOGRAM:
        edges = view(owner, result.edges, (result.count + 1,), np.float64)
        counts = _entries(owner, result, flat)
        return Histogram(counts, edges, result.below, result.above, result.nans)
    entries = _entries(owner, result, tuple(result.shape[: result.dims]))
    return entries if entries.ndim else entries.item()


def reduce(
    connection: Connection,
    formulas: Sequence[str],
    where: str | None,
    by: str | None,
    axis: int | None,
    context: Context,
) -> list[Any]:
    options = sized(
        abi.ReduceOptions,
        formulas=listed(c_char_p, [encode(formula) for formula in formulas]),
        formula_count=len(formulas),
        where=None if where is None else encode(where),
        by=None if by is None else encode(by),
    )
    if axis is not None:
        options.has_axis, options.axis = 1, whole(axis, "axis", -(2**31), 2**31 - 1)
    context.apply(options)
    owner = connection.run_job(
        quick.gpuq_reduce_submit, quick.gpuq_reduce_wait, options, context.setting.progress
    )
    reduction = owner.read(abi.Reduction)
    context.heed(reduction.report)
    return [_read(owner, result[0]) for result in reduction.results[: reduction.count]]


def evaluate(
    connection: Connection,
    to: arrays.Destination,
    formula: str,
    dtype: DTypeLike | None,
    context: Context,
) -> arrays.Description:
    options = sized(abi.EvalOptions, formula=encode(formula), dtype=dtype_number(dtype, to.name))
    to.apply(options)
    context.apply(options)
    owner = connection.run_job(
        quick.gpuq_eval_submit, quick.gpuq_eval_wait, options, context.setting.progress
    )
    context.heed(owner.read(abi.Array).report)
    return arrays.describe_result(owner)


def fetch_values(
    connection: Connection, formula: str, dtype: DTypeLike | None, context: Context
) -> NDArray[Any]:
    """They pass through an array of the connection's."""
    to = arrays.Destination(_SCRATCH, abi.ON_CONNECTION)
    evaluate(connection, to, formula, dtype, context)
    try:
        values = arrays.get(connection, _SCRATCH, context.setting)
    except errors.Error:
        connection.is_busy = True  # so that it is closed, which removes the array
        raise
    arrays.remove(connection, _SCRATCH)
    return values
