"""Questions about the pool."""

import dataclasses
from ctypes import c_uint64
from typing import Any, TypeVar

from gpuq._client import abi
from gpuq._client.connection import Connection
from gpuq._client.library import blocking, decode
from gpuq.status import AbsentHost, Device, Job, Rank, Status, Usage

_Record = TypeVar("_Record", Status, Rank, AbsentHost, Usage, Device, Job)


def _copy(kind: type[_Record], struct: Any, **given: Any) -> _Record:
    for field in dataclasses.fields(kind):
        if field.name not in given:
            value = getattr(struct, field.name)
            given[field.name] = decode(value) if isinstance(value, bytes) else value
    return kind(**given)


def _copy_all(kind: type[_Record], pointers: Any, count: int) -> list[_Record]:
    return [_copy(kind, pointer[0]) for pointer in pointers[:count]]


def status(connection: Connection) -> Status:
    result = connection.fetch(blocking.gpuq_pool_status)
    pool = result.read(abi.Pool)
    return _copy(
        Status,
        pool,
        ranks=tuple(_copy_all(Rank, pool.ranks, pool.rank_count)),
        absent_hosts=tuple(_copy_all(AbsentHost, pool.absent_hosts, pool.absent_host_count)),
        usage=tuple(_copy_all(Usage, pool.usage, pool.usage_count)),
    )


def devices(connection: Connection) -> list[Device]:
    result = connection.fetch(blocking.gpuq_list_devices)
    found = result.read(abi.DeviceList)
    return _copy_all(Device, found.devices, found.count)


def jobs(connection: Connection) -> list[Job]:
    result = connection.fetch(blocking.gpuq_list_jobs)
    found = result.read(abi.JobList)
    return _copy_all(Job, found.jobs, found.count)


def cancel(connection: Connection, job: int) -> None:
    connection.call(blocking.gpuq_cancel, c_uint64(job))
