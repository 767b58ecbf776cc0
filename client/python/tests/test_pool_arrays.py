"""Formulas as strings over resident arrays, and moving arrays and files."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuq
from support import ENDLESS, FOREVER, connect_to

DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 >f8 >i2".split()


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_come_back_as_they_were_put(pool, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype).T[::-1]
    array = pool.put("a", values, persist=False)
    assert (array.shape, array.dtype) == (values.shape, values.dtype.newbyteorder("="))
    assert pool.get("a").dtype == array.dtype
    assert_array_equal(pool.get("a"), values)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (300_000,)])
def test_arrays_of_any_size(pool, shape):
    values = np.random.default_rng(0).normal(size=shape)
    fetched = np.asarray(pool.put("a", values, persist=False))
    assert fetched.shape == shape and fetched.tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("values", "words"),
    [([1j], "real and imaginary"), (np.zeros(1, "M8[s]"), "no times"), ([2**70], "the types are")],
)
def test_types_that_the_daemon_lacks_are_refused(pool, values, words):
    with pytest.raises(gpuq.UnsupportedError, match=words):
        pool.put("a", values)


def test_reductions_are_exact_python_numbers(pool):
    pool.put("x", [1e100, 1.0, -1e100, -2.0])
    pool.put("big", np.full(4, 2**63 - 1))
    assert pool.reduce("sum(x)") == -1.0
    total, count = pool.reduce("sum(big)", "count()", where="x<a", params={"a": 2})
    assert (total, type(total), count, type(count)) == (3 * (2**63 - 1), int, 3, int)
    assert pool.reduce(["sum(n)"], n=(1, 1e6)) == [500000500000]
    assert pool.reduce("sum(n*w)", ranges={"n": (1, "1+1")}, arrays={"w": [1, 10]}) == 21


def test_reductions_by_key_along_an_axis_and_into_bins(pool):
    grid = np.arange(12).reshape(3, 4)
    pool.put("g", grid)
    assert_array_equal(pool.reduce("sum(g)", axis=-1), grid.sum(-1))
    assert pool.reduce("sum(g*2^62)", axis=0).tolist() == [int(s) << 62 for s in grid.sum(0)]
    means = pool.reduce("mean(g)", by="g%2-1")
    assert means.to_dict() == {-1: 5.0, 0: 6.0}
    assert repr(means).split() == "key value -1 5.0 0 6.0".split()
    histogram = pool.reduce("hist(g,1,10,3)")
    for got, expected in zip(histogram, np.histogram(grid, 3, (1, 10)), strict=True):
        assert_array_equal(got, expected)
    assert (histogram.below, histogram.above, histogram.nans) == (1, 1, 0)
    assert "<td>4.0</td>" in histogram._repr_html_()


def test_inner_integrals_that_miss_warn(pool):
    with pytest.warns(gpuq.IntegrationWarning, match="inner integral") as heard:
        pool.reduce("sum(integral(t=0:n, 1/t))", n=(1, 2))
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n": (0, 1), "params": {"id": 2**53 + 1}}, "may round"),
        ({"n": (0, 1), "params": {"a": [1, 2]}}, "under `arrays`"),
        ({"n": (0, 2**53 + 1)}, "whole number"),
        ({"n": (0, 1), "m": (0, 1)}, "one range"),
        ({"n": (0, 1), "axis": 2**32}, "axis"),
    ],
)
def test_mistakes_in_reductions_are_named(pool, options, words):
    with pytest.raises(gpuq.InvalidError, match=words):
        pool.reduce("sum(n)", **options)


def test_a_timeout_is_an_exception(pool):
    with pytest.raises(TimeoutError) as failure:
        pool.reduce(ENDLESS, timeout=0.05, **FOREVER)
    assert failure.value.status == "timeout"


def test_arrays_are_made_listed_and_removed(pool, daemon):
    made = pool.eval("t", "n/a + w", n=(0, 2), params={"a": 4}, arrays={"w": [1, 1, 1]}, dtype="f4")
    assert_array_equal(made, np.float32([1, 1.25, 1.5]))
    pool.eval("u", "2*t", persist=False, share=True)
    assert daemon.ask("reduce", "sum(u)")["results"][0]["value"] == 7.5
    listed = pool.arrays()
    assert [(listed[n].lifetime, listed[n].shared) for n in "tu"] == [
        ("stored", False),
        ("memory", True),
    ]
    assert "w" not in listed and pool[f"{made.owner}.u"].sum() == 7.5
    pool.remove(made, "u")
    assert "t" not in pool
    for use in pool.get, pool.array, pool.remove:
        with pytest.raises(KeyError, match="no array"):
            use("u")


def test_workers_load_files(start_daemon, tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.arange(5))
    np.arange(3, dtype="f4").tofile(tmp_path / "b.raw")
    monkeypatch.chdir(tmp_path)
    with connect_to(start_daemon(0, config={"data_dirs": [str(tmp_path)]})) as pool:
        assert pool.load("a", "a.npy").sum() == 10
        assert pool.load("b", tmp_path / "b.raw", dtype="f4").max() == 2
        with pytest.raises(PermissionError):
            pool.load("c", tmp_path.parent / "c.npy")


def test_files_go_through_the_librarys_reader(pool, tmp_path):
    path = tmp_path / "trades.csv"
    path.write_text("title\nprice;qty;venue\n1,5;2;A\n;3;B\n")
    with pytest.warns(gpuq.DataWarning) as heard:
        table = pool.put_file(path, skip_lines=1, prefix="f_")
        local = gpuq.read(path, "price", skip_lines=1, delimiter=";")
        assert pool.put_file(path, "q", columns="qty", skip_lines=1).sum() == 5
    assert any("'venue'" in str(warning.message) for warning in heard)
    assert table.columns == ["price", "qty"] and pool.reduce("sum(f_qty)") == 5
    assert_array_equal(local["price"], [1.5, math.nan])
    table.price.save(tmp_path / "p.npy")
    assert_array_equal(np.load(tmp_path / "p.npy"), [1.5, math.nan])
    assert pool.put_file(tmp_path / "p.npy").name == "p"
    with pytest.raises(OSError, match="cannot open"):
        pool.put_file(tmp_path / "none.csv")
    with pytest.raises(TypeError, match="'sep'"):
        gpuq.read(path, sep=";")


def test_the_pool_describes_itself(pool, daemon, backend):
    status = pool.status()
    assert (status.address, status.backend, status.workers) == (daemon.address, backend, 1)
    assert [rank.pid for rank in status.ranks] == daemon.pids
    assert status.version == gpuq.__version__ and status.usage[0].user == status.user
    assert daemon.address in repr(status) and daemon.address in status._repr_html_()
    assert pool.devices()[0].total_memory_bytes > 0
