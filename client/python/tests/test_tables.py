"""Tables through the Arrow stream protocol, and reductions by key."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import gpuq

pa = pytest.importorskip("pyarrow")

TRIPS = {"zone": [3, 1, 3, 1, 7], "tip": [1.0, 2.0, 4.0, None, 8.0], "paid": [1, 1, 0, 1, 0]}


def put_column(pool, column):
    return np.asarray(pool.put_table(pa.table({"c": column}), persist=False).c)


def same(got, expected, dtype):
    assert got.dtype == dtype
    assert_array_equal(got, np.array(expected, dtype))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames_of_each_library(pool, library):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    frame = make(TRIPS | {"payment": list("abcde"), "day": [datetime.datetime(2020, 1, 1)] * 5})
    with pytest.warns(gpuq.DataWarning, match=r"'payment': .*text.*\n.*'day': .*times") as heard:
        table = pool.put_table(frame[1:], persist=False)
    assert heard[0].filename == __file__
    assert table.columns == ["zone", "tip", "paid"] and len(table) == 4
    same(np.asarray(table.tip), [2, 4, nan, 8], float)
    assert pool.reduce("sum(zone)") == 12
    for use in lambda: table.payment, lambda: table.groupby("payment"):
        with pytest.raises(gpuq.UnsupportedError, match="'payment' cannot be used: it holds text"):
            use()
    with pytest.raises(gpuq.UnsupportedError, match="times"):
        pool.put_table(frame, columns=["tip", "day"])
    groups = make(table.groupby("zone").size())
    assert np.asarray(groups["size"]).tolist() == [2, 1, 1]


@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split())
def test_chunked_and_sliced_columns_with_and_without_nulls(pool, dtype):
    values = (np.arange(40) % 7).astype(dtype)
    rows = np.r_[3:20, 21:40]
    for nulls in None, np.arange(40) % 11 == 0:
        whole = pa.array(values, mask=nulls)
        got = put_column(pool, pa.chunked_array([whole[3:20], whole[:0], whole[21:]]))
        if nulls is None:
            same(got, values[rows], dtype)
        else:
            same(got, np.where(nulls, nan, values)[rows], dtype if "f" in dtype else float)


def test_pandas_own_types_and_index(pool):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"n": pandas.array([1, None, 3], "Int64"), "c": [0.5, 1.5, 0.5]})
    table = pool.put_table(frame.astype({"c": "category"}).iloc[[2, 0, 1]])
    assert table.columns == ["n", "c"]
    same(np.asarray(table.n), [3, 1, nan], float)
    assert table.groupby(2 * table.c).agg(n=table.n.sum()).to_pandas().loc[1, "n"] == 4


def test_pandas_frames_that_arrow_refuses_as_a_whole(pool):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[1, 2.0, 3, 1j], [4, 5.0, "x", 2j]], columns=["a", "a", "mixed", 7])
    with pytest.warns(gpuq.DataWarning, match=r"'mixed': Arrow has no type.*\n.*'7': Arrow"):
        table = pool.put_table(frame.rename_axis("row"), persist=False)
    assert {name: table[name].sum() for name in table} == {"a_1": 5, "a_2": 7, "row": 1}


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_lone_column_is_not_rounded_for_its_nulls(pool, library):
    module = pytest.importorskip(library)
    make = {
        "pandas": lambda values: module.Series(values, dtype="Int64"),
        "polars": lambda values: module.Series(values),
        "pyarrow": pa.array,
    }[library]
    assert pool.put("lone", make([2**53 + 1, 1])).sum() == 2**53 + 2
    assert (pool.put("lone", [1, 2]) * make([3, 4])).sum().compute() == 11
    with pytest.raises(gpuq.UnsupportedError, match="would round"):
        pool.put("lone", make([2**53 + 1, None]))


def test_the_extreme_of_no_booleans_is_that_of_any_and_all(pool):
    t = pool.put_table({"k": [1, 2], "v": [1.0, 2.0]}, persist=False)
    assert t.groupby("k").agg(m=(t.v > 0).max(where=t.v < 2))["m"].tolist() == [True, False]


def test_the_offset_of_a_batch_counts_too(pool):
    records = pa.StructArray.from_arrays([pa.array([1, None, 3, 4, 5])[1:]], ["c"])
    same(np.asarray(pool.put_table(pa.chunked_array([records[1:]])).c), [3, 4, 5], "i8")


def test_large_integers_are_exact_or_refused(pool):
    same(put_column(pool, [2**63 - 1, -(2**63)]), [2**63 - 1, -(2**63)], "i8")
    same(put_column(pool, pa.array([2**64 - 1], pa.uint64())), [2**64 - 1], "u8")
    hidden = pa.array(np.array([2**60, 2**53]), mask=np.array([True, False]))
    same(put_column(pool, hidden), [nan, 2**53], float)
    with pytest.raises(gpuq.UnsupportedError, match=r"beyond 2\^53"):
        put_column(pool, pa.chunked_array([[2**53 + 1], [1, None]]))


def test_dictionaries_decimals_and_columns_of_nothing(pool):
    entries = pa.array([9.0, 0.5, None, 2.5])[1:]
    coded = pa.DictionaryArray.from_arrays(pa.array([2, None, 0, 1], pa.int8()), entries)
    same(put_column(pool, coded), [2.5, nan, 0.5, nan], float)
    for texts in ["0.10", "-12345.67"], ["-123456789012345678901234.56", "90071992547409.93"]:
        for kind in pa.decimal128(30, 2), pa.decimal256(50, 2):
            decimals = pa.array([0, None, *map(Decimal, texts)], kind)[1:]
            same(put_column(pool, decimals), [nan, *map(float, texts)], float)
    same(put_column(pool, pa.array([2**60 + 1], pa.decimal128(30, 0))), [2**60 + 1], "i8")
    same(put_column(pool, pa.nulls(2)), [nan, nan], float)
    same(put_column(pool, pa.array([], pa.int16())), [], "i2")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pa.array(["a"]).dictionary_encode(), "text"),
        (lambda: pa.array([1], pa.duration("s")), "times"),
        (lambda: pa.array([[1]]), "lists"),
        (lambda: pytest.importorskip("pandas").period_range("2020", periods=1), "pandas.period"),
    ],
)
def test_other_types_are_named(pool, make, words):
    with pytest.raises(gpuq.UnsupportedError, match=words):
        put_column(pool, make())


def test_what_is_no_table_or_breaks_off_is_refused(pool):
    def batches():
        yield pa.record_batch({"c": [1]})
        raise OSError("the disk went away")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"c": pa.int64()}), batches())
    with pytest.raises(OSError, match="the disk went away"):
        pool.put_table(reader)
    for thing in [1, 2], pa.chunked_array([[1]]):
        with pytest.raises(TypeError, match="table"):
            pool.put_table(thing)
    with pytest.raises(ValueError, match="differ in shape"):
        pool.put_table({"a": [1], "b": [1, 2]})


def test_arrows_memory_is_released(pool):
    before = pa.total_allocated_bytes()
    put_column(pool, pa.array(list(range(1000))))
    assert pa.total_allocated_bytes() == before


def test_odd_column_names(pool):
    user = pool.status().user
    names = ["e", "fee (€)", "a`b", "a_b", "", "two\nlines", "_1", "depth", f"{user}.depth", "sum"]
    names += ["Sepal.Length", "2020", "x" * 2000, "columns", " ", "twin", "twin"]
    table = pool.put_table(pa.table([[i, i] for i in range(len(names))], names), persist=False)
    assert table.columns == [*names[:-2], "twin_16", "twin_17"]
    for i, name in enumerate(table):
        shared = table[name] + 1  # used twice, so that it gets a definition
        assert (shared * shared + table[name]).max() == (i + 1) ** 2 + i
    assert pool.arrays()[f"{user}.depth"].max() == 8
    table.remove()
    assert not {"e", "depth", f"{user}.depth", "Sepal.Length"} & pool.arrays().keys()


def test_one_table_never_shows_anothers_columns(pool):
    first = pool.put_table({"price": [1.0, 2.0]})
    total = first.price.sum()
    apart = pool.put_table({"price": [3.0, 4.0]}, prefix="new_")
    assert (apart.price - first.price).sum() == 4
    pool.put_table({"price": [5.0, 6.0]})
    assert total == 3
    with pytest.raises(KeyError, match="prefix"):
        float(first.price.sum())


def test_results_by_key(pool):
    t = pool.put_table(pa.table(TRIPS), persist=False)
    groups = t.groupby("zone").agg(
        tips=t.tip.sum(),
        known=t.tip.mean(skipna=True),
        n=("tip", "count"),
        share=t.paid.sum() / t.paid.count(),
        paid_tips=t.tip.sum(where=(t.paid == 1) & (t.tip > 0)),
        most=t.zone.max(where=t.paid == 0),
        any=t.paid.any(),
    )
    expected = {
        "zone": [1, 3, 7],
        "tips": [nan, 5, 8],
        "known": [2, 2.5, 8],
        "n": [1, 2, 1],
        "share": [1, 0.5, 0],
        "paid_tips": [2, 1, 0],
        "most": [nan, 3, 7],
        "any": [True, True, False],
    }
    assert list(groups) == list(expected)
    for name, values in expected.items():
        assert_array_equal(groups[name], values)
    assert groups.any.dtype == bool and groups.n.dtype == np.int64
    assert repr(groups).splitlines()[2].split()[:3] == ["3", "5.0", "2.5"]
    assert "<th>paid_tips</th>" in groups._repr_html_() and "5 rows" in t._repr_html_()

    later = t[t.zone > t.zone.min()]
    groups = later.groupby(later.zone > 5).agg(a=later.tip.sum(), b=t.tip.min(where=t.paid == 1))
    assert groups["key"].tolist() == [False, True] and groups.a.tolist() == [5, 8]
    assert_array_equal(groups.b, [1, nan])


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        ("t.groupby(['zone', 'paid'])", gpuq.UnsupportedError, "one key"),
        ("t.groupby('zome')", KeyError, "only 'zone', 'tip', 'paid'"),
        ("t.zome", AttributeError, "no column 'zome'"),
        ("t.groupby('tip').size()", gpuq.Error, "whole numbers"),
        ("t.groupby('zone').agg(m=t.tip.median())", gpuq.Error, "no other reducer"),
        ("t.groupby('zone').agg(m=(t.tip - t.tip.mean()).max())", gpuq.Error, "float()"),
        ("t.groupby('zone').agg(m=t.tip)", ValueError, "such as t.x.sum"),
    ],
)
def test_what_cannot_be_grouped_is_refused(pool, expression, kind, words):
    with pytest.raises(kind, match=words):
        eval(expression, {"t": pool.put_table(pa.table(TRIPS), persist=False)})


def test_parquet_from_a_shell(pool, daemon, tmp_path):
    path = tmp_path / "trips.data"
    pytest.importorskip("pyarrow.parquet").write_table(
        pa.table(TRIPS | {"payment": list("abcde")}), path, row_group_size=2
    )
    refused = daemon.run("put", path)
    assert refused.returncode == 2 and "python -m gpuq put" in refused.stderr

    def put(*options):
        command = [sys.executable, "-m", "gpuq", "put", path, *options]
        return subprocess.run(command, capture_output=True, text=True)

    done = put("--prefix", "trip_", "--contact", daemon.home / "contact.yaml")
    assert done.returncode == 0 and "'payment': it holds text" in done.stderr
    assert done.stdout.splitlines()[1].split() == ["trip_tip", "float64", "5", "stored"]
    assert daemon.ask("reduce", "nansum(trip_tip)")["results"][0]["value"] == 15
    assert put("--contact", tmp_path / "none.yaml").returncode == 4


def test_arrow_files_and_broken_ones(pool, tmp_path):
    pytest.importorskip("pyarrow.feather").write_feather(pa.table(TRIPS), tmp_path / "t.arrow")
    assert pool.put_file(tmp_path / "t.arrow", "zone").sum() == 15
    (tmp_path / "broken.parquet").write_text("no")
    with pytest.raises(gpuq.FileError, match="cannot be read"):
        pool.put_file(tmp_path / "broken.parquet")
    (tmp_path / "text.csv").write_text("PAR1,PAR2\n1,2\n")
    assert list(gpuq.read(tmp_path / "text.csv")) == ["PAR1", "PAR2"]
