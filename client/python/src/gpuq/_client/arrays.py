"""Moves, lists and removes resident arrays."""

import os
from collections.abc import Mapping
from ctypes import byref, c_int, c_uint64
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuq._client import abi
from gpuq._client.connection import Connection
from gpuq._client.elements import dtype_number
from gpuq._client.library import (
    DTYPES,
    Owned,
    blocking,
    decode,
    encode,
    encode_optional,
    listed,
    quick,
    sized,
    view,
)
from gpuq._client.options import Setting

_LIFETIMES = {abi.STORED: "stored", abi.IN_MEMORY: "memory", abi.ON_CONNECTION: "connection"}


class Destination(NamedTuple):
    name: str
    lifetime: int
    shared: bool = False

    @staticmethod
    def resident(name: str, persist: bool, share: bool) -> "Destination":
        encode(name)  # which refuses what is not text
        return Destination(name, abi.STORED if persist else abi.IN_MEMORY, share)

    def apply(self, options: Any) -> None:
        options.name = encode(self.name)
        options.lifetime = self.lifetime
        options.shared = bool(self.shared)


class Description(NamedTuple):
    name: str
    owner: str
    dtype: np.dtype[Any] | None  # None for a file's column of text, or a damaged array
    shape: tuple[int, ...]
    lifetime: str
    shared: bool
    source: str
    problem: str


def describe(array: abi.Array) -> Description:
    return Description(
        decode(array.name),
        decode(array.owner),
        np.dtype(DTYPES[array.dtype]) if array.dtype in DTYPES else None,
        tuple(array.shape[: array.dims]),
        _LIFETIMES.get(array.lifetime, "unknown"),
        array.shared,
        decode(array.source),
        decode(array.problem),
    )


def describe_result(result: Owned) -> Description:
    return describe(result.read(abi.Array))


def _transfer(
    connection: Connection, function: Any, options: Any, setting: Setting, *arguments: Any
) -> Owned:
    options.timeout_ms = setting.timeout_ms
    return connection.transfer(function, options, setting.progress, *arguments)


def _put_options(to: Destination, elements: NDArray[Any], setting: Setting) -> abi.PutOptions:
    options = sized(
        abi.PutOptions,
        dtype=dtype_number(elements.dtype, to.name),
        dims=elements.ndim,
        shape=listed(c_uint64, elements.shape),
        data=elements.ctypes.data,
        timeout_ms=setting.timeout_ms,
    )
    to.apply(options)
    return options


def put(
    connection: Connection, to: Destination, elements: NDArray[Any], setting: Setting
) -> Description:
    options = _put_options(to, elements, setting)
    return describe_result(
        connection.run_job(quick.gpuq_put_submit, quick.gpuq_put_wait, options, setting.progress)
    )


def attach(connection: Connection, arrays: Mapping[str, NDArray[Any]], setting: Setting) -> None:
    """Makes them the connection's own, all at once."""
    requests = [
        _put_options(Destination(name, abi.ON_CONNECTION), elements, setting)
        for name, elements in arrays.items()
    ]
    connection.run_jobs(quick.gpuq_put_submit, quick.gpuq_put_wait, requests, setting.progress)


def put_from_file(
    connection: Connection, to: Destination, file: Owned, index: Any, setting: Setting
) -> Description:
    options = sized(abi.PutOptions)
    to.apply(options)
    result = _transfer(connection, blocking.gpuq_put_file, options, setting, file, index)
    return describe_result(result)


def load(
    connection: Connection,
    to: Destination,
    path: str | os.PathLike[str],
    dtype: DTypeLike | None,
    setting: Setting,
) -> Description:
    absolute = encode(os.path.join(os.getcwd(), path))  # abspath() would undo a link before ..
    options = sized(abi.LoadOptions, path=absolute, dtype=dtype_number(dtype, to.name))
    to.apply(options)
    return describe_result(_transfer(connection, blocking.gpuq_load, options, setting))


def get(connection: Connection, name: str, setting: Setting) -> NDArray[Any]:
    options = sized(abi.GetOptions, name=encode(name))
    result = _transfer(connection, blocking.gpuq_get, options, setting)
    array = result.read(abi.Array)
    return view(result, array.data, tuple(array.shape[: array.dims]), DTYPES[array.dtype])


def save(connection: Connection, name: str, path: str | os.PathLike[str], setting: Setting) -> None:
    options = sized(abi.GetOptions, name=encode(name))
    by_name = c_int(0)
    _transfer(connection, blocking.gpuq_get_file, options, setting, encode_optional(path), by_name)


def list_all(connection: Connection, user: str | None) -> list[Description]:
    options = sized(abi.ListOptions, user=encode_optional(user))
    result = connection.fetch(blocking.gpuq_list_arrays_with, byref(options))
    found = result.read(abi.ArrayList)
    return [describe(pointer[0]) for pointer in found.arrays[: found.count]]


def remove(connection: Connection, name: str) -> None:
    connection.call(blocking.gpuq_remove, encode(name))
