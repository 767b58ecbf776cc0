"""Reducers with one value each. Every result must be the double nearest to the exact one."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from reducing import ask, exact, items_of, quantile, rounded, same, spread, values

nan, inf, LARGEST = math.nan, math.inf, sys.float_info.max
BLOCK = 1 << 14  # shards are made of these
COUNT = 2 * BLOCK + 4099  # three shards, and a ragged end
REDUCERS = "sum mean var std norm min max argmin argmax count any all median".split()
NAN_REDUCERS = "nansum nanmean nanvar nanstd nanmin nanmax nanmedian".split()


@pytest.fixture
def reduce(pools, tmp_path):
    return lambda *arguments, **options: ask(pools(3), tmp_path, *arguments, **options)


def check(reduce, reducers, items, formula="x", integers=False, **arrays):
    got = values(reduce([f"{reducer}({formula})" for reducer in reducers], **arrays))
    for reducer, value in zip(reducers, got):
        expected = exact(reducer, items, integers)
        assert same(value, expected), f"{reducer} is {expected!r}, not {value!r}"


def planted(array, **places):
    array[[int(name[2:]) for name in places]] = list(places.values())
    return array


DOUBLES = {
    "normal": lambda r: r.normal(size=COUNT),
    "every-exponent": lambda r: spread(r, COUNT, -1074, 1023),
    "squares-overflow": lambda r: spread(r, COUNT, 500, 1000),
    "squares-underflow": lambda r: spread(r, COUNT, -1000, -470),
    "subnormal": lambda r: spread(r, COUNT, -1074, -1030),
    "sum-overflows": lambda r: r.uniform(0.5, 1, COUNT) * LARGEST,
    "overflow-cancels": lambda r: np.repeat([LARGEST, 5e-324, -LARGEST], [BLOCK, 3, BLOCK]),
    "narrow-on-an-offset": lambda r: 1e15 + r.integers(0, 9, COUNT) / 8,
    "few-values": lambda r: r.choice([0.1, 0.2, 0.3], COUNT),
    "two-halves": lambda r: np.repeat([-1e300, 3e-300], BLOCK + 1),
    "shrinking": lambda r: 0.99 ** np.arange(COUNT),
    "sorted": lambda r: np.sort(r.exponential(size=COUNT + 1)),
    "zeros-of-both-signs": lambda r: planted(np.zeros(COUNT), at5=-0.0, at20000=-0.0),
    "one-element": lambda r: np.array([-2.5]),
    "no-dimensions": lambda r: np.array(7.0),
    "two-extremes": lambda r: np.array([-LARGEST, LARGEST]),
    "infinity": lambda r: planted(r.normal(size=COUNT), at17000=inf),
    "both-infinities": lambda r: planted(r.normal(size=COUNT), at1=-inf, at36000=inf),
    "mostly-infinite": lambda r: np.array([1, inf, inf, inf]),
    "nan": lambda r: planted(r.normal(size=COUNT), at3=-inf, at17000=-nan, at36000=nan),
}


@pytest.mark.parametrize("kind", DOUBLES)
def test_doubles(reduce, kind):
    x = DOUBLES[kind](np.random.default_rng(1))
    check(reduce, REDUCERS, items_of(x), x=x)


def test_random_sums_at_any_length_and_scale(reduce):
    random = np.random.default_rng(2)
    for count in [1, 2, 7, 8, 9, 255, 257, 2047, 4096, BLOCK - 1, BLOCK, BLOCK + 1] * 3:
        least = random.integers(-1100, 1000)
        x = spread(random, count, least, min(least + 2 ** random.integers(12), 1024))
        repeats = random.random(count) < 0.4
        x[repeats] = -random.permutation(x)[repeats]
        check(reduce, ["sum"], items_of(x), x=x)


@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4".split())
def test_every_type_over_its_whole_range(reduce, dtype):
    size = np.dtype(dtype).itemsize
    x = np.frombuffer(np.random.default_rng(3).bytes(2 * BLOCK * size), dtype).copy()
    if x.dtype.kind == "f":
        x = x[np.isfinite(x)]
    elif x.dtype.kind == "b":
        x = x.view("u1") > 99
    else:
        x[[-3, -2]] = np.iinfo(dtype).min, np.iinfo(dtype).max
    reducers = REDUCERS if size == 8 else ["sum", "max"]
    check(reduce, reducers, items_of(x), integers=x.dtype.kind != "f", x=x)


def test_float16_keeps_its_infinities_and_nan(reduce):
    for special in (inf, -inf, nan):
        x = np.array([1, special], "f2")
        check(reduce, ["sum", "max"], items_of(x), x=x)


def test_integers_that_doubles_cannot_tell_apart(reduce):
    x = 2**62 + np.random.default_rng(4).integers(0, 300, COUNT)
    check(reduce, REDUCERS, items_of(x), integers=True, x=x)
    check(reduce, REDUCERS, items_of(-x), integers=True, x=-x)


def test_mixed_integers_neither_wrap_nor_round(reduce):
    random = np.random.default_rng(5)
    x = random.integers(0, 2**64, COUNT, "u8")
    y = random.integers(-2**62, 2**62, COUNT)
    z = random.integers(0, 256, COUNT, "u1")
    items = [a * b - c for a, b, c in zip(x.tolist(), y.tolist(), z.tolist())]
    check(reduce, ["sum", "var", "min", "argmax", "median"], items, "x*y-z", True, x=x, y=y, z=z)


def test_integer_overflow_is_an_error_only_where_it_is_kept(reduce):
    x = planted(np.full(COUNT, 3), at20000=2**62, at30000=2**62)
    query = ["sum(x*x*x)"], "--where", "x<limit", "--param"
    assert "index 20000" in reduce(*query, "limit=1e30", exit=2, x=x)["message"]
    assert values(reduce(*query, "limit=4", x=x)) == [27 * (COUNT - 2)]


def test_nan_reducers_skip_nan(reduce):
    random = np.random.default_rng(6)
    x = np.where(random.random(COUNT) < 0.3, nan, random.normal(size=COUNT))
    x[:BLOCK] = nan
    check(reduce, NAN_REDUCERS, items_of(x), x=x)
    message = reduce([f"{name}(x)" for name in NAN_REDUCERS], exit=2, x=x[:BLOCK])["message"]
    assert "minimum of nothing" in message


def test_reducers_of_nothing(reduce):
    formulas = [f"{name}(x)" for name in "sum prod count any all norm mean var median".split()]
    expected = [0.0, 1.0, 0, 0, 1, 0.0, nan, nan, nan]
    assert same(values(reduce(formulas, x=np.zeros((3, 0)))), expected)
    assert same(values(reduce(formulas, "--where", "x>1", x=np.ones(5))), expected)
    assert "maximum of nothing" in reduce(["argmax(x)"], exit=2, x=np.zeros(0))["message"]


def test_a_filter_keeps_the_whole_arrays_indices(reduce):
    x = np.array([[nan, -9, 4], [2, 2, inf]])
    got = reduce(["argmin(x)", "count()", "median(x)"], "--where", "0<x<9", x=x)
    assert same(values(got), [3, 3, 2.0])


def test_many_quantiles_share_passes(reduce):
    levels = [0, 1e-300, 0.01, 0.25, 1 / 3, 0.5, 0.75, 0.999, 1]
    parameters = [f"--param=q{i}={level!r}" for i, level in enumerate(levels)]
    random = np.random.default_rng(7)
    for x in (random.normal(size=200_001), 1 + random.random(200_000) * 1e-9):
        got = reduce([f"quantile(x,q{i})" for i in range(len(levels))], *parameters, x=x)
        items = sorted(x.tolist())
        assert values(got) == [quantile(items, level) for level in levels]


def test_products_keep_a_separate_exponent(reduce):
    random = np.random.default_rng(8)
    x = np.ones(COUNT)
    factors = spread(random, 1000, -900, 900)
    x[random.choice(COUNT, 2002, replace=False)] = [*factors, *(1 / factors), 5e-324, LARGEST]
    expected = rounded(math.prod(Fraction(item) for item in x if item != 1))
    assert values(reduce(["prod(x)"], x=x)) == [expected]
    for items, product in [([1e300, -1e300], -inf), ([1e-200] * 2, 0.0), ([1e-160] * 2, 1e-160**2),
                           ([1e300, 1e300, 0], 0.0), ([1e-300, -1e-300, inf], -inf),
                           ([0, inf], nan), ([0, nan], nan)]:
        assert same(values(reduce(["prod(x)"], x=np.array(items))), [product])


def test_integer_products_are_exact_or_refused(reduce):
    for items in (range(-27, 0), [2**63 - 1, 2**30 + 1], [2**62, 2**62, 0]):
        assert same(values(reduce(["prod(x)"], x=np.array(items))), [math.prod(items)])
    assert "overflows" in reduce(["prod(x)"], exit=2, x=np.arange(1, 40))["message"]


def test_a_product_over_a_long_range_keeps_the_other_reducers_whole(reduce):
    count = 2**28 + 70_001  # more tiles than one launch takes
    got = reduce([f"prod(1+(n==3)+2*(n=={count}))", "sum(n)", "min(n)", "count()"], f"n=1:{count}")
    assert values(got) == [6, float(count * (count + 1) // 2), 1, count]


def test_arithmetic_on_results(reduce):
    x = np.array([2**62 + 1, 2**62 + 4, 2**63 - 1])
    total, count = sum(x.tolist()), len(x)
    expected = {
        "sum(x)*sum(x)*sum(x) - max(x)": total**3 - (2**63 - 1),
        "-sum(x) % 1000000007": -total % 1000000007,
        "sum(x)/count()": total / count,
        "(sum(x) - 3*min(x) - max(x) + min(x))/2": 1.5,
        "max(sum(x), sum(x)+1) > sum(x)": 1,
        "where(count() > 3, sum(x) % (count()-3), abs(1-max(x)))": 2**63 - 2,
        "sqrt(count()) + 0.5": math.sqrt(3) + 0.5,
        "sum(i=1:1000, i*count()) + 0.5": 1501500.5,
    }
    assert same(values(reduce(expected, x=x)), list(expected.values()))
    assert "modulo 0" in reduce([*expected, "sum(x) % (count()-3)"], exit=2, x=x)["message"]


def test_more_reducers_than_one_kernel_takes(reduce):
    got = reduce([f"count(n>{i})" for i in range(40)], "n=1:100")
    assert values(got) == [100 - i for i in range(40)]


RANGE_FORMULAS = ["sum(n)", "mean(n)", "min(n)", "argmax(n)", "count()"]


@pytest.mark.parametrize("first, last", [(1, 10**6), (5, 5), (-70001, 3), (2**53 - 99999, 2**53),
                                         (-2**53, -2**53 + 10)])
def test_a_range_includes_both_ends(reduce, first, last):
    count, middle = last - first + 1, Fraction(first + last, 2)
    assert same(values(reduce(RANGE_FORMULAS, f"n={first}:{last}")),
                [rounded(middle * count), rounded(middle), float(first), last, count])


def test_a_series_is_the_exact_sum_of_its_rounded_terms(reduce):
    terms = 1 / np.arange(1, 300_001, dtype="f8") ** 2
    assert values(reduce(["sum(1/n^2)"], "n=1:3e5")) == [math.fsum(terms)]
    assert values(reduce(["sum(1/n^2)"], "n=1:0")) == [0]


def test_a_range_runs_beside_arrays_of_its_size(reduce):
    assert values(reduce(["sum(n*x)"], "n=1:3", x=np.array([1.0, 10, 100]))) == [321]
    assert "has 4 values" in reduce(["sum(n*x)"], "n=0:3", exit=2, x=np.ones(3))["message"]


def test_a_bare_count_is_of_the_files_rows(reduce):
    assert values(reduce(["count()"], x=np.zeros((4, 5)))) == [20]


@pytest.mark.parametrize("arguments, words", [
    (["sum(1)"], "nothing to run over"),
    (["sum(n)", "n=0.5:3"], "whole number"),
    (["sum(n)", "n=1:1e17"], "beyond 2^53"),
    (["quantile(n,1.5)", "n=1:3"], "from 0 to 1"),
    (["sum(n)", "n=1:3", "--where", "m>0"], "in --where"),
    ([*(f"sum(n+{i})" for i in range(1025)), "n=1:3"], "reducers at most"),
    (["2*hist(n,0,1,2)", "n=1:3"], "whole formula"),
    (["hist(n,1,1,2)", "n=1:3"], "lower first"),
    (["hist(n,0,inf,2)", "n=1:3"], "finite"),
    (["hist(n,0,1,2.5)", "n=1:3"], "whole number of bins"),
    (["hist(n,0,1,1e9)", "n=1:3"], "bins at most"),
    (["hist(n,1,1+1e-15,100)", "n=1:3"], "too few doubles"),
])
def test_a_mistake_names_its_cause(pool, arguments, words):
    assert words in pool.ask("reduce", *arguments, exit=2)["message"]


def test_shapes_must_be_equal(reduce):
    message = reduce(["sum(x*y)"], exit=2, x=np.ones((2, 3)), y=np.ones((3, 2)))["message"]
    assert "'y' has (3, 2)" in message and "(2, 3)" in message


def test_the_bits_do_not_depend_on_workers_or_threads(pools, start_daemon):
    formulas = [f"{name}(1+sin(n)/9)" for name in ("sum", "var", "prod", "argmax")]
    threaded = start_daemon(config={"cpu_threads": 5, "step_time": "1ms"})
    daemons = [pools(1), pools(2), pools(3), threaded]
    answers = [values(daemon.ask("reduce", *formulas, "n=1:200001")) for daemon in daemons]
    assert all(answer == answers[0] for answer in answers)


@pytest.mark.slow
def test_more_than_2_to_the_32_elements(pools):
    count, pool = 2**32 + 100_003, pools(3)
    pool.ask("eval", "long", f"(n=={count - 2}) + 1", f"n=0:{count - 1}", "--dtype", "int8",
             "--no-persist")
    got = pool.ask("reduce", "sum(long)", "count()", "argmax(long)", "median(long)",
                   "hist(long,0,3,3)", "prod(long==1 || long==2)")
    assert values(got) == [count + 1, count, count - 2, 1.0, [0, count - 1, 1], 1]
    assert values(pool.ask("reduce", "sum(long)", "--by", "long")) == [[count - 1, 2]]
    pool.ask("rm", "long")
    got = pool.ask("reduce", "sum(n)", f"n=1:{count}")
    assert values(got) == [float(count * (count + 1) // 2)]
