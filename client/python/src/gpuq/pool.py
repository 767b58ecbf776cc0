"""A daemon's workers, as one object that any thread may use."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self, Unpack

from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpuq import _warn, errors
from gpuq._client import arrays as resident
from gpuq._client import queries, reductions
from gpuq._client.arrays import Description, Destination
from gpuq._client.connections import Connections
from gpuq._client.daemons import PrivateDaemon
from gpuq._client.elements import as_elements
from gpuq._client.files import FileFormat
from gpuq._client.integrals import IntegralRequest, Points, method_number
from gpuq._client.options import Ranges, Setting, all_ranges, milliseconds, whole
from gpuq._lazy.catalogue import Catalogue
from gpuq._tables import columns as table_columns
from gpuq._tables.putting import put_columns
from gpuq.array import Array, ResidentArray
from gpuq.integral import Integral
from gpuq.progress import ProgressOption
from gpuq.status import Device, Job, Status
from gpuq.table import Table


class Pool:
    """Made by `gpuq.connect`. Calls from several threads run at once, and the child of a fork
    makes connections of its own."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._catalogue = Catalogue(connections)

    @property
    def private(self) -> bool:
        """Whether the daemon was started for this process, and ends with it."""
        return isinstance(self._connections.daemon, PrivateDaemon)

    @property
    def closed(self) -> bool:
        return self._connections.closed

    def close(self) -> None:
        """Closes the connections, and stops a private daemon. Lazy results that are still in use
        are computed first."""
        try:
            self._catalogue.settle_all()
        finally:
            self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self._connections.close()

    def __repr__(self) -> str:
        return f"<gpuq.Pool {'closed' if self.closed else self._connections.daemon}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Pool cannot be pickled: call gpuq.connect() in the other process")

    # ---- Computing ----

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
        request = IntegralRequest(formula, all_ranges(ranges, more_ranges), params, progress)
        options = request.options
        request.set_tolerances(rtol, atol)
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
        result = self._run_integral(request, arrays)
        if warn and not result.ok:
            _warn.warn(result.message, errors.IntegrationWarning)
        return result

    def _run_integral(
        self, request: IntegralRequest, arrays: Mapping[str, ArrayLike] | None
    ) -> Integral:
        setting = Setting(request.options.timeout_ms, request.progress)
        return self._connections.use_with_any(arrays, request.texts, setting, request.run)

    def reduce(
        self,
        formula: str | Sequence[str],
        /,
        *more_formulas: str,
        where: str | None = None,
        by: str | None = None,
        axis: int | None = None,
        ranges: Ranges | None = None,
        params: Mapping[str, complex] | None = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        rtol: float | None = None,
        timeout: float | None = None,
        progress: ProgressOption = None,
        warn: bool = True,
        **more_ranges: Any,
    ) -> Any:
        """Reduces arrays or a range: `pool.reduce("sum(1/n^2)", n=(1, 10**6))`.

        The result is a float or an exact int; an array along an `axis`; a Keyed `by` a key; or a
        Histogram. Several formulas, or a list of them, share one pass and give a list.

        where: only the elements at which this formula is not zero.
        ranges: one variable with its first and last value, here or as a keyword.
        arrays: NumPy arrays that the formulas name, which are sent for this call.
        rtol: of the integrals inside the formulas.
        """
        is_list = not isinstance(formula, str | Array) and isinstance(formula, Iterable)
        formulas = [*(formula if is_list else [formula]), *more_formulas]
        setting = Setting(milliseconds(timeout), progress)
        context = reductions.Context(setting, all_ranges(ranges, more_ranges), params, rtol, warn)
        results = self._connections.use_with_any(
            arrays,
            [*formulas, where, by, *context.texts()],
            setting,
            lambda connection: reductions.reduce(connection, formulas, where, by, axis, context),
        )
        return results if is_list or more_formulas else results[0]

    # ---- Making arrays ----

    def put(
        self,
        name: str,
        values: ArrayLike,
        *,
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> ResidentArray:
        """Makes an array resident, in place of any of that name.

        persist: whether it is stored, and so outlives the daemon. A private daemon stores nothing.
        share: whether other users may read it, as `USER.NAME`.
        """
        elements = as_elements(values, name)
        setting = Setting(milliseconds(timeout), progress)
        return self._make(
            Destination.resident(name, persist, share),
            lambda to: self._connections.use(resident.put, to, elements, setting),
        )

    def eval(
        self,
        name: str,
        formula: str,
        ranges: Ranges | None = None,
        /,
        *,
        params: Mapping[str, complex] | None = None,
        arrays: Mapping[str, ArrayLike] | None = None,
        dtype: DTypeLike | None = None,
        rtol: float | None = None,
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
        warn: bool = True,
        **more_ranges: Any,
    ) -> ResidentArray:
        """Makes an array from a formula: `pool.eval("t", "n/1000", n=(0, 9999))`.

        dtype: by default float64, or int64 for a formula over integers.
        The other options are those of `reduce` and `put`.
        """
        setting = Setting(milliseconds(timeout), progress)
        context = reductions.Context(setting, all_ranges(ranges, more_ranges), params, rtol, warn)
        return self._make(
            Destination.resident(name, persist, share),
            lambda to: self._connections.use_with_any(
                arrays,
                [formula, name, *context.texts()],
                setting,
                lambda connection: reductions.evaluate(connection, to, formula, dtype, context),
            ),
        )

    def load(
        self,
        name: str,
        path: str | os.PathLike[str],
        *,
        dtype: DTypeLike | None = None,
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> ResidentArray:
        """Has each worker read its part of a .npy file, or with `dtype` of a raw one. The file
        must lie below one of the daemon's `data_dirs`."""
        setting = Setting(milliseconds(timeout), progress)
        return self._make(
            Destination.resident(name, persist, share),
            lambda to: self._connections.use(resident.load, to, path, dtype, setting),
        )

    def put_table(
        self,
        table: Any,
        *,
        columns: str | Iterable[str] | None = None,
        prefix: str = "",
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> Table:
        """Makes a resident array of each column, named `prefix` and the column's name.

        table: a frame of pandas, Polars or pyarrow, or anything else with the Arrow stream
            protocol; or a dict of arrays. A null becomes NaN.
        columns: these alone. Without it, a column that the daemon cannot take, such as one of text
            or of times, is left out with a DataWarning.
        timeout: for each column.
        """
        pattern = Destination.resident(prefix, persist, share)
        setting = Setting(milliseconds(timeout), progress)
        return self._put_columns(table_columns.of_frame(table), columns, pattern, setting)

    def put_file(
        self,
        path: str | os.PathLike[str],
        name: str | None = None,
        *,
        columns: str | Iterable[str] | None = None,
        prefix: str = "",
        persist: bool = True,
        share: bool = False,
        timeout: float | None = None,
        progress: ProgressOption = None,
        **file_format: Unpack[FileFormat],
    ) -> Any:
        """Reads a file on this host, as `gpuq put` does, or a Parquet or Arrow file.

        A table gives a Table, as with `put_table`. A .npy or raw file gives a ResidentArray, named
        `name` or after the file. So does a table with `name`: the one of `columns`, or its only
        numeric one, or the one of that name.
        """
        setting = Setting(milliseconds(timeout), progress)
        found, is_table = table_columns.of_file(path, file_format)
        if is_table and name is None:
            pattern = Destination.resident(prefix, persist, share)
            return self._put_columns(found, columns, pattern, setting)
        column = table_columns.choose_one(found, columns, name)
        return self._make(
            Destination.resident(prefix + (name or column.name), persist, share),
            lambda to: self._connections.use(column.put, to, setting),
        )

    def _make(
        self, to: Destination, request: Callable[[Destination], Description]
    ) -> ResidentArray:
        return ResidentArray(self._catalogue, self._catalogue.make(to, request))

    def _put_columns(
        self,
        found: list[table_columns.Column],
        chosen: str | Iterable[str] | None,
        pattern: Destination,
        setting: Setting,
    ) -> Table:
        sources, problems = put_columns(self._catalogue, found, chosen, pattern, setting)
        made = {name: ResidentArray(self._catalogue, each) for name, each in sources.items()}
        return Table(made, problems)

    # ---- Using arrays ----

    def arrays(self, user: str | None = None) -> dict[str, ResidentArray]:
        """Those that the caller may read, or those of one user. Another's are `USER.NAME`."""
        catalogue, found = self._catalogue, {}
        for each in self._connections.use(resident.list_all, user):
            if each.lifetime == "connection":
                continue
            if each.owner == catalogue.user:
                key, name = each.name, catalogue.own(each.name)
            else:
                key = name = f"{each.owner}.{each.name}"
            found[key] = ResidentArray(catalogue, catalogue.source(name, each))
        return found

    def array(self, name: str) -> ResidentArray:
        """One that is resident already. So is `pool[name]`."""
        known = self.arrays()
        own = name.removeprefix(f"{self._catalogue.user}.")  # as the daemon reads a name
        for key in own, name:
            if key in known:
                return known[key]
        raise errors.NotFoundError(f"there is no array named {name!r}")

    __getitem__ = array

    def __contains__(self, name: str) -> bool:
        return name in self.arrays()

    def get(
        self,
        array: str | Array,
        *,
        timeout: float | None = None,
        progress: ProgressOption = None,
    ) -> NDArray[Any]:
        """Fetches the elements of an array."""
        if isinstance(array, Array):
            return array.compute(timeout=timeout, progress=progress)
        return self._connections.use(resident.get, array, Setting(milliseconds(timeout), progress))

    def remove(self, *arrays: str | ResidentArray) -> None:
        for array in arrays:
            if isinstance(array, ResidentArray):
                array.remove()
            else:
                self._catalogue.remove(array)

    # ---- The daemon ----

    def status(self) -> Status:
        return self._connections.use(queries.status)

    def devices(self) -> list[Device]:
        """One for each worker."""
        return self._connections.use(queries.devices)

    def jobs(self) -> list[Job]:
        """Those of all connections that are queued or running."""
        return self._connections.use(queries.jobs)

    def cancel(self, job: int | Job) -> None:
        """Ends a job of the caller's; an admin may end any. Its call raises CancelledError."""
        number = job.id if isinstance(job, Job) else whole(job, "a job's id")
        self._connections.use(queries.cancel, number)
