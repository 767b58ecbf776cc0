"""Lazy arrays against NumPy and exact arithmetic."""

import copy
import enum
import math
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuq
from gpuq._client import reductions
from support import connect_to

RANDOM = np.random.default_rng(2)
X, Y = RANDOM.normal(size=(2, 6, 50))
K = RANDOM.integers(-9, 9, X.shape)
GAPS = np.where(K == 0, np.nan, X)


@pytest.fixture(scope="module")
def arrays(shared_pool):
    named = {"x": X, "y": Y, "k": K, "gaps": GAPS}
    return [shared_pool.put(f"lazy_{name}", values) for name, values in named.items()]


@pytest.fixture
def requests(monkeypatch):
    """The formulas of each reduction."""
    made, reduce = [], reductions.reduce

    def spy(connection, formulas, *rest):
        made.append(formulas)
        return reduce(connection, formulas, *rest)

    monkeypatch.setattr(reductions, "reduce", spy)
    return made


EXPRESSIONS = """
x * np.exp(-x * x) - 2 / (1 + y**2)
(-x) ** 2 - -(2**y) + (-2) ** abs(k)
k * k - k % 4 + abs(k)
k // 4
(x > 0) & ~(y > 0) | (k == 3)
(x > 0) + (y > 0)
np.where(x > y, k, -1)
np.isnan(gaps)
np.clip(x, -1, y) + x.clip(max=0)
np.exp(1j * x) * y
np.float32(0.5) * x + Y - Y[0]
x - x.mean()
(x - x.mean(axis=0)) / x.std()
x[x > 0] * y[x > 0]
x[x > 0][y[x > 0] > 0]
x[Y > 0]
(x * np.exp(-x * x)).sum(where=x > 0)
np.sum(k), np.prod(1 + x / 9), np.mean(x, where=y > 0), np.min(k), np.max(x), np.ptp(x)
np.var(x), np.std(x, ddof=1), x.var(ddof=1, where=y > 0), np.median(x), np.linalg.norm(x)
np.argmin(x), x.argmax(), np.count_nonzero(k), np.size(x[k > 0]), len(x[k > 0]), len(x)
np.any(x > 9), np.all(x < 9), (x > 0).max(), (x > 0).sum(), ~np.any(x > 0)
gaps.sum(), np.nansum(gaps), np.nanmean(gaps), np.nanstd(gaps, ddof=1), np.nanmedian(gaps)
np.nanmax(gaps), np.nanquantile(gaps, 0.3), np.percentile(x, 90)
np.quantile(x, [0.1, 0.9])
x.sum(axis=0) / (k.max(axis=0) + 10)
np.mean(x, -1)[2:]
(k > 7).any(axis=1) + (k < -7).any(axis=1), np.any(k) * np.all(k)
x.sum(axis=0).max(), np.sum(x.sum(axis=1))
np.exp(1j * x).mean()
np.average(x, weights=y * y), np.dot(x[k > 0], y[k > 0])
((x - x.mean()) ** 3).mean(), x[x > x.mean()].mean()
np.histogram(x, 7)[0]
np.histogram(x, bins=4, range=(-1, 1))[1]
np.sort(x, axis=None)[:3]
np.sum(x, keepdims=True), x.std(ddof=1, keepdims=True), (k > 7).any(0, keepdims=True)
x - x.mean(axis=1, keepdims=True)
k.sum() & 6, ~k.max(), k.max(axis=0) & np.arange(50), 3 in k, 99 in k
k == range(50), x * np.longdouble(2), x + (Y > 0), x * (1j * Y)
np.sqrt(x.max()) + np.spacing(k.sum() * 1.0), k.sum() / k.min(), 2.0 ** k.min()
Y[0] * x.max()
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expressions_agree_with_numpy(arrays, expression):
    def evaluate(x, y, k, gaps):
        value = eval(expression, {"np": np, "Y": Y, "x": x, "y": y, "k": k, "gaps": gaps})
        return [np.asarray(each) for each in (value if isinstance(value, tuple) else [value])]

    for got, expected in zip(evaluate(*arrays), evaluate(X, Y, K, GAPS), strict=True):
        assert got.shape == expected.shape
        assert (got.dtype == bool) == (expected.dtype == bool)
        assert_allclose(got + 0.0, expected + 0.0, rtol=1e-12, atol=1e-13)


def test_results_fuse_into_one_request(arrays, requests):
    x, y, k, _ = arrays
    ratio = (y * y * np.sin(x)).sum() / (y * y).sum()
    spread, positive = x.std(), k.sum(where=x > 0)
    assert requests == []
    gpuq.compute(ratio, spread, positive, y.max(where=x > 0))
    assert sorted(map(len, requests)) == [2, 3]
    assert positive == K[X > 0].sum() and float(2 * spread) == pytest.approx(2 * X.std())
    assert len(requests) == 2


def test_more_arrays_than_a_pass_takes(pool):
    table = pool.put_table({f"wide{i}": [i, i] for i in range(40)}, persist=False)
    assert gpuq.compute(*[table[name].sum() for name in table]) == tuple(range(0, 80, 2))


def test_a_result_serves_as_a_number(pool):
    total = pool.put("few", [1.25, 2.5]).sum()
    assert (repr(total), f"{total:.1f}", round(total), math.floor(total)) == ("3.75", "3.8", 4, 3)
    assert total == pytest.approx(3.75) and 3 < total < 4 and total != "3.75"
    assert math.isclose(total, 3.75) and np.isclose(total, 3.75) and total.item() == 3.75
    assert type(copy.copy(total)) is float and {3.75: "found"}[total] == "found"
    assert "ab"[pool["few"].argmax()] == "b"
    assert pool.integral("a", x=(0, total), params={"a": total}).value == pytest.approx(3.75**2)
    with pytest.raises(TypeError, match="not an integer"):
        operator.index(total)


def test_integers_stay_exact(pool):
    large = 2**62 + 1
    ids = pool.put("ids", np.full((2, 3), large))
    assert ids.sum().compute() == 6 * large
    assert (ids.sum() * ids.max() - 1).compute() == 6 * large**2 - 1
    assert (ids.sum() // 6 - large + 1).compute() == 1
    assert (ids == large).all() and not (ids == large - 1).any()
    assert (ids.max(axis=0) * 4).tolist() == [4 * large] * 3
    assert (ids.max(axis=0) * 2).tolist() == [2 * large] * 3
    assert_array_equal(ids - ids.min() + 1, np.ones((2, 3)))
    assert np.asarray(ids - 1)[0, 0] == large - 1
    assert (ids + np.arange(3)).sum().compute() == 6 * large + 6
    assert np.asarray(ids - np.full(3, large - 1)).tolist() == [[1] * 3] * 2
    assert (ids - ids.min(axis=0) + 1).sum().compute() == 6
    with pytest.raises(gpuq.UnsupportedError, match="beyond 64 bits"):
        float((ids - ids.sum(axis=0)).sum())


def test_numbers_of_any_type_compare_by_value(pool):
    n = pool.put("kinds", [1, 2, 2])
    for two in Fraction(2), Decimal(2), enum.IntEnum("Count", "ONE TWO").TWO:
        assert (n == two).sum() == 2 and (n * two).sum() == 10
        assert n.max() == two and two == n.max()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_narrow_array_equals_the_literals_that_made_it(pool, dtype):
    x = pool.put("narrow", np.array([0.1, 0.1, 0.7, np.inf], dtype))
    counts = (x == 0.1).sum(), (x <= 0.1).sum(), np.less_equal(0.7, x).sum(), (x > 1e300).sum()
    assert gpuq.compute(*counts) == (2, 2, 2, 1)


def test_a_fetched_result_is_the_callers_own(arrays):
    sums = arrays[2].sum(axis=0)
    sums.compute()[:] = 0
    assert_array_equal(sums, K.sum(axis=0))


def test_loops_that_feed_results_back_take_a_request_a_turn(pool, requests):
    def clipped(x):
        kept = x
        for _ in range(40):
            kept = x[abs(x - kept.mean()) < 2 * kept.std()]
        return kept

    def centred(x):
        for _ in range(40):
            x = x - x.mean() / 9
        return x

    x = pool.put("looped", X)
    for loop in clipped, centred:
        requests.clear()
        assert len(repr(loop(x))) < 10**6
        assert loop(x).max() == pytest.approx(loop(X).max())
        assert len(requests) == 41
    total = 0
    for _ in range(1100):  # deeper than Python recurses
        total = (x * 0 + total + 1).max()
    assert total == 1100


def test_a_result_is_of_the_data_when_it_was_asked_for(daemon, shared_pool):
    with connect_to(daemon) as pool:
        x = pool.put("changing", [1.0, 2.0])
        before, doubled, nothing = x.sum(), 2 * x, x.min(where=x > 9)
        above = x > 1
        centred = (x - x.mean()).store("changing")
        assert (before, centred.sum()) == (3, 0)
        for stale in x, doubled, centred[above]:
            with pytest.raises(KeyError, match="has been replaced"):
                float(stale.sum())
        last = centred.max()
        newer = pool.put("changing", [1, 2, 3])
        at_close = newer.sum()
    assert (last, at_close) == (0.5, 6)
    with pytest.raises(gpuq.Error):
        float(nothing)


def test_expressions_are_stored_and_shown(arrays, pool):
    x, _, k, _ = arrays
    stored = (x > k).store("above")
    assert stored.dtype == bool and pool.reduce("sum(above)") == (X > K).sum()
    assert repr(stored) == "<gpuq.ResidentArray above: bool, shape (6, 50), 300 B, stored>"
    assert "2*(lazy_x - mean(lazy_x)) where lazy_k > 0" in repr((2 * (x - x.mean()))[k > 0])
    assert np.asarray((x + 1).store("narrow", "f4")).dtype == np.float32


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        ("bool(x > 0)", ValueError, "no truth value"),
        ("x + pool.put('short', [1.0])", ValueError, "do not broadcast"),
        ("x + np.ones(7)", ValueError, "does not fit"),
        ("x[x > 0] + y", ValueError, "different conditions"),
        ("x.sum(where=k)", ValueError, "must be boolean"),
        ("x.sum(axis=2)", ValueError, "axis"),
        ("x[0]", gpuq.UnsupportedError, "an index or a slice"),
        ("x[x > 0].argmax()", gpuq.UnsupportedError, "of a selection"),
        ("k & 1", gpuq.UnsupportedError, "not conditions"),
        ("np.spacing(x)", gpuq.UnsupportedError, "spacing"),
        ("np.copyto(x, 0)", TypeError, "cannot write"),
        ("x + None", TypeError, "unsupported operand"),
        ("x == None", gpuq.UnsupportedError, "with NoneType"),
        ("x.clip(object())", TypeError, "cannot be clipped"),
        ("pool.reduce(x)", TypeError, "not <gpuq.ResidentArray"),
        ("pool.put(3, [1])", TypeError, "expected a string"),
        ("x == 'a'", gpuq.UnsupportedError, "text"),
        ("x + np.ma.masked_less(Y, 0)", ValueError, "masked"),
    ],
)
def test_what_cannot_be_done_is_refused(arrays, pool, expression, kind, words):
    with pytest.raises(kind, match=words):
        eval(expression, {"np": np, "pool": pool, "Y": Y} | dict(zip("xyk", arrays, strict=False)))


def test_arrays_of_two_pools_do_not_mix(arrays, daemon):
    with connect_to(daemon) as other, pytest.raises(ValueError, match="different pools"):
        arrays[0] + other["lazy_x"]
