"""Results that are vectors: hist, --axis and --by."""

import bisect
import collections
import math
import sys

import numpy as np
import pytest

from reducing import ask, decode, exact, items_of, same, spread, values

nan, inf, LARGEST = math.nan, math.inf, sys.float_info.max
REDUCERS = ["sum", "mean", "min", "max", "count"]
FORMULAS = [f"{name}(x)" for name in REDUCERS]


@pytest.fixture
def reduce(pools, tmp_path):
    return lambda *arguments, **options: ask(pools(3), tmp_path, *arguments, **options)


def histogram(reduce, x, low, high, bins):
    limits = [f"--param={name}={value!r}" for name, value in zip("abc", (low, high, bins))]
    return reduce(["hist(x,a,b,c)"], *limits, x=x)["results"][0]


def check_counts(result, items):
    edges = decode(result["edges"])
    bins = collections.Counter(
        "nan" if item != item else "below" if item < edges[0] else "above" if item > edges[-1]
        else min(bisect.bisect_right(edges, item), len(edges) - 1) - 1 for item in items)
    assert result["value"] == [bins[i] for i in range(len(edges) - 1)]
    assert all(result[name] == bins[name] for name in ("below", "above", "nan"))


@pytest.mark.parametrize("low, high, bins", [
    (0, 1, 10), (-5, 5, 1000), (0.1, 0.7, 1), (-0.3, 1e-3, 270_000), (1e15, 1e15 + 10, 37),
    (-LARGEST, LARGEST, 7), (0, LARGEST, 3), (-1e-320, 3e-320, 100)])
def test_a_value_counts_in_the_bin_whose_edges_hold_it(reduce, low, high, bins):
    edges = np.array(decode(histogram(reduce, np.zeros(1), low, high, bins)["edges"]))
    assert (edges[0], edges[-1], len(edges)) == (low, high, bins + 1)
    assert (edges[1:] > edges[:-1]).all()
    if 1e-300 < high - low < 1e300:
        assert (edges == np.linspace(low, high, bins + 1)).all()
    some = np.concatenate([edges[:20_000], edges[-5:]])
    with np.errstate(over="ignore"):
        x = np.concatenate([some, np.nextafter(some, inf), np.nextafter(some, -inf),
                            [nan, inf, -inf, -0.0]])
    check_counts(histogram(reduce, x, low, high, bins), x.tolist())


def test_a_histogram_compares_wide_integers_exactly(reduce):
    x = np.array([edge * 2**60 + step for edge in range(-3, 4) for step in (-1, 0, 1)])
    check_counts(histogram(reduce, x, -2.0**61, 2.0**61, 4), x.tolist())


def test_a_histograms_limits_may_be_reductions(reduce):
    result = reduce(["hist(x,min(x),max(x),2)"], x=np.array([3.0, 4, 7, 9, 11]))["results"][0]
    assert (result["edges"], result["value"]) == ([3, 7, 11], [2, 3])


def check_groups(answer, groups, integers):
    for reducer, got in zip(REDUCERS, values(answer)):
        assert same(got, [exact(reducer, items, integers) for items in groups]), reducer


def check_axis(reduce, x, axis):
    answer = reduce(FORMULAS, f"--axis={axis}", x=x)
    moved = np.moveaxis(x, axis, -1)
    assert all(result["shape"] == list(moved.shape[:-1]) for result in answer["results"])
    rows = moved.reshape(-1, x.shape[axis])
    check_groups(answer, [items_of(row) for row in rows], x.dtype.kind != "f")


@pytest.mark.parametrize("shape, axis", [
    ((7, 5003), 0), ((7, 5003), 1), ((17001, 2), 0), ((17001, 2), -1), ((11, 49, 67), 1),
    ((11, 49, 67), -3), ((3, 1, 4), 1), ((20_000,), 0)])
def test_along_an_axis(reduce, shape, axis):
    check_axis(reduce, np.random.default_rng(1).normal(size=shape), axis)


@pytest.mark.parametrize("least_power, greatest_power",
                         [(-1074, 1023), (1015, 1024), (-1074, -1050)])
def test_sums_along_an_axis_are_exact_at_any_scale(reduce, least_power, greatest_power):
    x = spread(np.random.default_rng(2), 36_000, least_power, greatest_power).reshape(-1, 6000)
    x[0, 3000:] = -x[0, :3000]
    x[1] = abs(x[1])
    x[2, 7], x[3, 7], x[3, 5000], x[4, 9] = inf, inf, -inf, nan
    check_axis(reduce, x, 0)
    check_axis(reduce, x, 1)


def test_wide_integers_along_an_axis(reduce):
    x = np.random.default_rng(3).integers(-2**63, 2**63, (5, 7001))
    x[0], x[1], x[2] = 1, 2**63 - 1, -2**63
    check_axis(reduce, x, 1)


def test_empty_axes(reduce):
    answer = reduce(["sum(x)", "mean(x)"], "--axis=0", x=np.zeros((0, 2)))
    assert same(values(answer), [[0.0, 0.0], [nan, nan]])
    result = reduce(["min(x)"], "--axis=1", x=np.zeros((0, 2)))["results"][0]
    assert (result["value"], result["shape"]) == ([], [0])
    assert "minimum of nothing" in reduce(["min(x)"], "--axis=0", exit=2,
                                          x=np.zeros((0, 2)))["message"]


KEYS = {
    "few": lambda r: r.integers(-3, 4, 40_000),
    "with-gaps": lambda r: 3 * r.integers(0, 9000, 40_000),
    "sorted": lambda r: np.arange(40_000) // 777,
    "sparse": lambda r: r.choice([-2**63, 2**63 - 1, 0, *r.integers(-2**63, 2**63, 999)], 40_000),
    "all-different": lambda r: r.permutation(20_000) * 10**9,
    "one": lambda r: np.full(3, 2**60 + 1),
    "none": lambda r: np.zeros(0, "i8"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_by_key(reduce, kind):
    random = np.random.default_rng(4)
    k = KEYS[kind](random)
    x = spread(random, k.size, -40, 40)
    groups = collections.defaultdict(list)
    for key, item in zip(k.tolist(), x.tolist()):
        groups[key].append(item)
    answer = reduce(FORMULAS, "--by", "k", x=x, k=k)
    assert all(decode(result["keys"]) == sorted(groups) for result in answer["results"])
    check_groups(answer, [groups[key] for key in sorted(groups)], False)


def test_by_key_with_a_filter_and_arithmetic(reduce):
    x = np.array([1, nan, 3, 4, 5, nan, 0])
    k = np.array([-0.0, 0, 0, nan, 0.5, 2, 2])
    answer = reduce(["nansum(x)/count()", "nanmax(x)", "all(x)"], "--by", "k", "--where", "k%1==0",
                    x=x, k=k)
    assert answer["results"][0]["keys"] == [0, 2]
    assert same(values(answer), [[4 / 3, 0.0], [3.0, 0.0], [1, 0]])


@pytest.mark.parametrize("stride", [1, pytest.param(1001, marks=pytest.mark.slow)])
def test_a_million_keys(pools, tmp_path, stride):
    pools(3).run("reduce", "sum(n)", "n=0:1999999", "--by", "n%1e6*stride", "--param",
                 f"stride={stride}", "-o", tmp_path / "sums.npy").check_returncode()
    sums = np.load(tmp_path / "sums.npy").reshape(10**6, -1)[:, -1]
    assert (sums == 2 * np.arange(10**6) + 10**6).all()


@pytest.mark.parametrize("arguments, words", [
    (["sum(n)", "n=1:9", "--by", "n/d", "--param", "d=2"], "have a fraction"),
    (["sum(n)", "n=0:9", "--by", "n/d", "--param", "d=0"], "not finite"),
    (["sum(n)", "n=1:9", "--by", "n/d", "--param", "d=1e-300"], "fit int64"),
    (["sum(n)", "n=1:4e6", "--by", "n/d", "--param", "d=1"], "more than 1048576 keys"),
    ([*["sum(n)"] * 17, "n=1:1e6", "--by", "n/d", "--param", "d=1"], "entries at most"),
    ([*["hist(n,0,1,1e6)"] * 17, "n=1:9"], "entries at most"),
    (["median(n)", "n=1:9", "--by", "n"], "no other reducer"),
    (["sum(n)", "n=1:9", "--axis", "1"], "no axis 1"),
    (["sum(n)", "n=1:9", "--axis=-2"], "no axis -2"),
    (["sum(n)", "n=1:9", "--axis", "0", "--by", "n"], "--axis and --by"),
])
def test_a_mistake_names_its_cause(pool, arguments, words):
    assert words in pool.ask("reduce", *arguments, exit=2)["message"]
