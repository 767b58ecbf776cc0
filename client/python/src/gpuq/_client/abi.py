"""The structs and constants of gpuq.h. `IntegrateOptions` is `gpuq_integrate_options`."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

NO_RTOL = -1.0
NO_RECONNECT = 2**64 - 1
NO_COMMENTS = 2**32 - 1
MAX_GRID_DIMS = 30
CONVERGED, FIXED = 1, 2
STORED, IN_MEMORY, ON_CONNECTION = 0, 1, 2
SCALAR, SHAPED, KEYED, HISTOGRAM = 0, 1, 2, 3
HEADER_AUTO, HEADER_YES, HEADER_NO = 0, 1, 2

Strings = POINTER(c_char_p)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


def _list_of(item: type[Structure]) -> Any:
    return POINTER(POINTER(item))


class Error(Structure):
    _fields_ = _fields(status=c_int, message=c_char * 1020)


# ---- Connecting ----


class ConnectOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        address=c_char_p,
        token=c_char_p,
        contact_file=c_char_p,
        certificate_file=c_char_p,
        timeout_ms=c_uint64,
        wait_ms=c_uint64,
        reconnect_ms=c_uint64,
        silence_ms=c_uint64,
        personal=c_uint32,
        reserved=c_uint32,
    )


class Contact(Structure):
    _fields_ = _fields(
        address=c_char_p, token=c_char_p, contact_file=c_char_p, certificate_file=c_char_p
    )


class DaemonOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        backend=c_char_p,
        config_file=c_char_p,
        program=c_char_p,
        workers=c_size_t,
        timeout_ms=c_uint64,
    )


# ---- Parts of requests ----


class Parameter(Structure):
    _fields_ = _fields(name=c_char_p, value=c_double)


class ComplexParameter(Structure):
    _fields_ = _fields(name=c_char_p, real=c_double, imag=c_double)


class Range(Structure):
    _fields_ = _fields(
        variable=c_char_p,
        lower=c_double,
        upper=c_double,
        lower_formula=c_char_p,
        upper_formula=c_char_p,
    )


class Progress(Structure):
    _fields_ = _fields(
        job=c_uint64,
        fraction=c_double,
        value=c_double,
        error=c_double,
        evaluations=c_uint64,
        bytes_done=c_uint64,
        bytes_total=c_uint64,
    )


class KeptProgress(Structure):
    _fields_ = _fields(size=c_size_t, reports=c_uint64, latest=Progress)


_SETTING = _fields(timeout_ms=c_uint64, on_progress=c_void_p, context=c_void_p)
_PARAMETERS = _fields(parameters=POINTER(Parameter), parameter_count=c_size_t)
_COMPLEX_PARAMETERS = _fields(
    complex_parameters=POINTER(ComplexParameter), complex_parameter_count=c_size_t
)
_INNER_INTEGRALS = _fields(rtol=c_double, allow_missed=c_uint64)
_DESTINATION = _fields(size=c_size_t, name=c_char_p, lifetime=c_int, shared=c_uint32)


# ---- Integrals ----


class Breaks(Structure):
    _fields_ = _fields(variable=c_char_p, count=c_size_t, points=c_void_p, formulas=Strings)


class Sweep(Structure):
    _fields_ = _fields(name=c_char_p, first=c_double, last=c_double, values=c_void_p)


class IntegrateOptions(Structure):
    _fields_ = (
        _fields(size=c_size_t, formula=c_char_p, ranges=POINTER(Range), range_count=c_size_t)
        + _PARAMETERS
        + _fields(
            method=c_int,
            per_worker=c_uint32,
            rtol=c_double,
            atol=c_double,
            points=c_uint64,
            max_evaluations=c_uint64,
            seed=c_uint64,
            breaks=POINTER(Breaks),
            breaks_count=c_size_t,
            sweeps=POINTER(Sweep),
            sweep_count=c_size_t,
            items=c_size_t,
            item_values=c_void_p,
            item_errors=c_void_p,
            item_outcomes=c_void_p,
        )
        + _SETTING
        + _COMPLEX_PARAMETERS
        + _fields(
            any_shape=c_uint32,
            log=c_uint32,
            poles=POINTER(Breaks),
            poles_count=c_size_t,
            grads=Strings,
            grad_count=c_size_t,
            grid=POINTER(c_size_t),
        )
    )


class Estimates(Structure):
    _fields_ = _fields(parameter=c_char_p, values=c_void_p, errors=c_void_p)


class Integral(Structure):
    _fields_ = _fields(
        value=c_double,
        error=c_double,
        outcome=c_int,
        method=c_int,
        evaluations=c_uint64,
        note=c_char_p,
        per_worker=POINTER(c_double),
        per_worker_count=c_size_t,
        missed_items=c_uint64,
        backend=c_char_p,
        workers=c_size_t,
        seconds=c_double,
        remarks=Strings,
        remark_count=c_size_t,
        estimates=POINTER(Estimates),
        grads=_list_of(Estimates),
        grad_count=c_size_t,
        outcomes=c_void_p,
        items=c_size_t,
        components=c_size_t,
        shape=POINTER(c_uint64),
        dims=c_size_t,
        is_vector=c_bool,
        is_complex=c_bool,
    )


# ---- Reductions ----


class ReduceOptions(Structure):
    _fields_ = (
        _fields(size=c_size_t, formulas=Strings, formula_count=c_size_t, range=POINTER(Range))
        + _PARAMETERS
        + _fields(where=c_char_p, by=c_char_p, has_axis=c_uint32, axis=c_int32)
        + _SETTING
        + _COMPLEX_PARAMETERS
        + _INNER_INTEGRALS
    )


class Result(Structure):
    _fields_ = _fields(
        kind=c_int,
        is_integer=c_bool,
        value=c_double,
        count=c_size_t,
        values=c_void_p,
        integers=c_void_p,
        digits=Strings,
        shape=POINTER(c_uint64),
        dims=c_size_t,
        keys=c_void_p,
        edges=c_void_p,
        below=c_uint64,
        above=c_uint64,
        nans=c_uint64,
    )


class Report(Structure):
    _fields_ = _fields(outcome=c_int, note=c_char_p, remarks=Strings, remark_count=c_size_t)


class Reduction(Structure):
    _fields_ = _fields(
        results=_list_of(Result),
        count=c_size_t,
        backend=c_char_p,
        workers=c_size_t,
        seconds=c_double,
        report=POINTER(Report),
    )


# ---- Arrays and files ----


class Array(Structure):
    _fields_ = _fields(
        name=c_char_p,
        owner=c_char_p,
        dtype=c_int,
        lifetime=c_int,
        shape=POINTER(c_uint64),
        dims=c_size_t,
        elements=c_uint64,
        bytes=c_uint64,
        shared=c_bool,
        source=c_char_p,
        problem=c_char_p,
        data=c_void_p,
        seconds=c_double,
        returning=c_bool,
        report=POINTER(Report),
    )


class PutOptions(Structure):
    _fields_ = (
        _DESTINATION
        + _fields(
            dtype=c_int,
            dims=c_uint32,
            shape=POINTER(c_uint64),
            data=c_void_p,
            read=c_void_p,
            read_context=c_void_p,
        )
        + _SETTING
    )


class GetOptions(Structure):
    _fields_ = (
        _fields(
            size=c_size_t,
            name=c_char_p,
            buffer=c_void_p,
            capacity_bytes=c_size_t,
            begin=c_void_p,
            write=c_void_p,
            write_context=c_void_p,
        )
        + _SETTING
    )


class LoadOptions(Structure):
    _fields_ = _DESTINATION + _fields(path=c_char_p, dtype=c_int, reserved=c_uint32) + _SETTING


class EvalOptions(Structure):
    _fields_ = (
        _DESTINATION
        + _fields(formula=c_char_p, range=POINTER(Range))
        + _PARAMETERS
        + _fields(dtype=c_int, reserved=c_uint32)
        + _SETTING
        + _COMPLEX_PARAMETERS
        + _INNER_INTEGRALS
    )


class ArrayList(Structure):
    _fields_ = _fields(arrays=_list_of(Array), count=c_size_t)


class ListOptions(Structure):
    _fields_ = _fields(size=c_size_t, user=c_char_p, timeout_ms=c_uint64)


class RemoveOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        user=c_char_p,
        name=c_char_p,
        all=c_uint32,
        reserved=c_uint32,
        timeout_ms=c_uint64,
    )


class FileOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        path=c_char_p,
        dtype=c_int,
        header=c_int,
        delimiter=c_uint32,
        decimal=c_uint32,
        comment=c_uint32,
        reserved=c_uint32,
        skip_lines=c_uint64,
        max_rows=c_uint64,
    )


class File(Structure):
    _fields_ = _fields(
        arrays=_list_of(Array), count=c_size_t, notes=Strings, note_count=c_size_t, is_table=c_bool
    )


# ---- The pool ----


class Rank(Structure):
    _fields_ = _fields(rank=c_uint32, pid=c_uint32, host=c_char_p, device=c_char_p, computes=c_bool)


class AbsentHost(Structure):
    _fields_ = _fields(host=c_char_p, workers=c_size_t, reason=c_char_p)


_JOB_COUNTS = _fields(
    connections=c_uint64, jobs_active=c_uint64, jobs_done=c_uint64, jobs_failed=c_uint64
)


class Usage(Structure):
    _fields_ = (
        _fields(
            user=c_char_p,
            device_seconds=c_double,
            memory_bytes=c_uint64,
            arrays=c_uint64,
            head_memory_bytes=c_uint64,
        )
        + _JOB_COUNTS
    )


class Pool(Structure):
    _fields_ = (
        _fields(
            address=c_char_p,
            user=c_char_p,
            admin=c_bool,
            tls=c_bool,
            draining=c_bool,
            version=c_char_p,
            backend=c_char_p,
            backend_reason=c_char_p,
            bulk_path=c_char_p,
            workers=c_size_t,
            ranks=_list_of(Rank),
            rank_count=c_size_t,
            uptime_seconds=c_double,
        )
        + _JOB_COUNTS
        + _fields(
            compiles=c_uint64,
            degraded=c_bool,
            absent_hosts=_list_of(AbsentHost),
            absent_host_count=c_size_t,
            restarts=c_uint64,
            free_memory_bytes=c_uint64,
            free_disk_bytes=c_uint64,
            total_disk_bytes=c_uint64,
            usage=_list_of(Usage),
            usage_count=c_size_t,
            max_sweep_items=c_uint64,
        )
    )


class Device(Structure):
    _fields_ = _fields(
        rank=c_uint32,
        threads=c_uint32,
        host=c_char_p,
        name=c_char_p,
        total_memory_bytes=c_uint64,
        free_memory_bytes=c_uint64,
        compute_major=c_uint32,
        compute_minor=c_uint32,
        multiprocessors=c_uint32,
        warp_size=c_uint32,
        max_threads_per_block=c_uint32,
        max_threads_per_multiprocessor=c_uint32,
        max_block=c_uint32 * 3,
        max_grid=c_uint32 * 3,
        registers_per_block=c_uint32,
        driver_version=c_uint32,
        shared_memory_per_block_bytes=c_uint64,
        constant_memory_bytes=c_uint64,
        pci_bus=c_char_p,
        unified_addressing=c_bool,
    )


class DeviceList(Structure):
    _fields_ = _fields(devices=_list_of(Device), count=c_size_t, backend=c_char_p)


class JobInfo(Structure):
    _fields_ = _fields(
        id=c_uint64,
        user=c_char_p,
        kind=c_char_p,
        summary=c_char_p,
        started=c_bool,
        age_seconds=c_double,
        fraction=c_double,
    )


class JobList(Structure):
    _fields_ = _fields(jobs=_list_of(JobInfo), count=c_size_t)
