"""`reduce` and `eval` give the exact answers in both forms of their kernels, on any workers."""

import contextlib
import math
import tempfile
from fractions import Fraction

import numpy as np
import pytest

from arrays import get, put
from harness import Daemon
from reducing import ask, exact, items_of, quantile, rounded, same, values
from standin import StandIn

COUNT = 2 * (1 << 14) + 1031  # three shards, and a ragged end
DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()


@contextlib.contextmanager
def running(folder, backend, form, workers, on_standin):
    if on_standin and backend != "cpu":
        pytest.skip("the stand-in runs beside the CPU back end")
    config = {"kernels": form}
    daemon = (StandIn(folder).daemon(workers, config=config) if on_standin
              else Daemon(tempfile.mkdtemp(dir=folder), backend, workers, config)).start()
    try:
        yield daemon
    finally:
        daemon.stop()


@pytest.fixture(scope="module", params=[
    ("interpreted", 3, False), ("compiled", 1, False),
    pytest.param(("interpreted", 2, True), marks=pytest.mark.slow),
    pytest.param(("compiled", 2, True), marks=pytest.mark.slow)],
    ids=lambda param: f"{param[0]}-{param[1]}" + "-standin" * param[2])
def daemon(request, backend, tmp_path_factory):
    with running(tmp_path_factory.mktemp("forms"), backend, *request.param) as started:
        yield started


@pytest.fixture
def reduce(daemon, tmp_path):
    return lambda *arguments, **options: values(ask(daemon, tmp_path, *arguments, **options))


def test_every_kind_of_tally_in_one_pass(reduce):
    random = np.random.default_rng(1)
    x = np.ldexp(random.normal(size=COUNT), random.integers(-60, 60, COUNT))
    y = np.where(random.random(COUNT) < 0.2, np.nan, random.normal(size=COUNT)).astype("f4")
    kept = np.arange(COUNT) % 7 != 3
    of_x, of_y = "sum var min argmax median".split(), "nanmean nanmax count all max".split()
    formulas = [f"{name}(x)" for name in of_x] + [f"{name}(y)" for name in of_y]
    expected = [exact(name, items_of(x[kept])) for name in of_x]
    expected[3] = int(np.flatnonzero(kept)[expected[3]])
    expected += [exact(name, items_of(y[kept])) for name in of_y]
    expected.append(np.histogram(x[kept], 8, (-2, 2))[0].tolist())
    got = reduce([*formulas, "hist(x,-2,2,8)"], f"n=0:{COUNT - 1}", "--where", "n%7!=3", x=x, y=y)
    assert same(got, expected)


def test_every_type_of_array(reduce):
    random, arrays = np.random.default_rng(2), {}
    for dtype in map(np.dtype, DTYPES):
        x = np.frombuffer(random.bytes(5003 * dtype.itemsize), dtype)
        arrays[dtype.name + "s"] = (x.view("u1") > 99 if dtype.kind == "b"
                                    else np.where(np.isfinite(x), x, 0).astype(dtype))
    expected = [exact("sum", items_of(x), x.dtype.kind != "f") for x in arrays.values()]
    assert same(reduce([f"sum({name})" for name in arrays], **arrays), expected)


def test_integers_of_128_bits(daemon, reduce, tmp_path):
    random = np.random.default_rng(3)
    x, y = random.integers(0, 2**64, COUNT, "u8"), random.integers(-2**62, 2**62, COUNT)
    items = [a * b for a, b in zip(x.tolist(), y.tolist())]
    names = "sum std max argmin".split()
    expected = [exact(name, items, True) for name in names]
    assert same(reduce([f"{name}(x*y)" for name in names], x=x, y=y), expected)
    y[:20_000] = 0
    assert "index 20000" in ask(daemon, tmp_path, ["sum(x*y*y)"], exit=2, x=x, y=y)["message"]


def factors_near_a_tie(random):
    """Their product is within 2^-103 of halfway between two doubles, so that the rounding of the
    partial products decides which it becomes."""
    factors = random.uniform(0.6, 1.45, 300).tolist()
    product = math.prod(map(Fraction, factors))
    tie = Fraction(rounded(product)) - 3 * Fraction(math.ulp(rounded(product))) / 2
    while (steps := math.isqrt(math.floor((1 - tie / product) * 2**104))) > 0:
        factors += [1 + steps * 2.0**-52, 1 - steps * 2.0**-52]
        product *= 1 - Fraction(steps**2, 2**104)
    return factors, [rounded(tie * (1 + side * Fraction(1, 2**60))) for side in (-1, 1)]


@pytest.mark.parametrize("on_standin", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_product_rounds_alike_where_its_order_decides(backend, on_standin, tmp_path):
    random = np.random.default_rng(4)
    factors, neighbours = factors_near_a_tie(random)
    orders = [random.permutation(np.append(factors, np.ones(20_000))) for _ in range(12)]
    products = []
    for form, workers in ("interpreted", 2), ("compiled", 1):
        with running(tmp_path, backend, form, workers, on_standin) as daemon:
            products.append([values(ask(daemon, tmp_path, ["prod(x)"], x=x))[0] for x in orders])
    assert products[0] == products[1] and set(products[0]) == set(neighbours)


@pytest.mark.parametrize("keys", [
    lambda r: r.integers(-3, 4, COUNT), lambda r: r.integers(0, 1500, COUNT) * 3 * 2**50 + 1],
    ids=["close", "sparse"])
def test_by_key(reduce, keys):
    random = np.random.default_rng(5)
    k, x = keys(random), random.normal(size=COUNT)
    groups = [items_of(x[k == key]) for key in np.unique(k)]
    names = ["mean", "min", "count"]
    assert same(reduce([f"{name}(x)" for name in names], "--by", "k", x=x, k=k),
                [[exact(name, group) for group in groups] for name in names])


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 3])
def test_sparse_keys_up_to_the_limit(pools, workers):
    most, request = 1 << 20, ["reduce", "count()", "--by", "7*n"]
    [result] = pools(workers).ask(*request, f"n=1:{most}")["results"]
    assert result["keys"] == list(range(7, 7 * most + 1, 7)) and result["value"] == [1] * most
    assert "more than" in pools(workers).ask(*request, f"n=0:{most}", exit=2)["message"]


def test_along_an_axis_too_long_for_scratch(reduce):
    x = np.random.default_rng(6).integers(-2**62, 2**62, (2, 50_001))
    assert same(reduce(["sum(x)", "max(x)"], "--axis", "0", x=x),
                [[a + b for a, b in zip(*x.tolist())], x.max(axis=0).tolist()])


@pytest.mark.parametrize("dtype, nan_bits", [
    ("float64", 0x7ff8 << 48), ("float32", 0x7fc0 << 16), ("float16", 0x7e00)])
def test_eval_stores_one_nan(daemon, dtype, nan_bits):
    a = np.array([0xfff8 << 48 | 5 << 40, 0x7ffc << 48, 0x7ff << 52, 1 << 62], "u8").view("f8")
    put(daemon, "a", a, "--no-persist")
    daemon.ask("eval", "made", "-a*0+a", "--dtype", dtype, "--no-persist")
    made = get(daemon, "made")
    assert made[:3].view(f"u{made.itemsize}").tolist() == [nan_bits] * 3 and made[3] == 2


def test_eval_keeps_integers(daemon):
    a = np.arange(COUNT) + 2**62
    put(daemon, "a", a, "--no-persist")
    daemon.ask("eval", "made", "a%251", "--dtype", "uint8", "--no-persist")
    assert get(daemon, "made").tolist() == (a % 251).tolist()


def test_a_missed_row_keeps_its_64_bit_integers(reduce):
    powers = np.arange(1, 12)
    got = reduce(["sum(integral(t=0:1, abs(t-0.3)^(k/8-1)))"], k=powers)
    truth = math.fsum((0.3**(k / 8) + 0.7**(k / 8)) * 8 / k for k in powers.tolist())
    assert got == pytest.approx([truth], rel=1e-10)


def test_a_missed_row_is_flagged_where_doubles_would_round_its_integers(start_daemon, tmp_path):
    pool = start_daemon(config={"kernels": "interpreted"})
    formula, k = "sum(integral(t=0:1, abs(t-0.3)^((k*k%8+1)/8-1)))", np.arange(1, 6, dtype="i4")
    truth = math.fsum((0.3**(p / 8) + 0.7**(p / 8)) * 8 / p for p in (k * k % 8 + 1).tolist())
    assert values(ask(pool, tmp_path, [formula], k=k)) == pytest.approx([truth], rel=1e-10)
    assert "over 53 bits" in ask(pool, tmp_path, [formula], exit=3, k=k + 2**30)["message"]


def test_200_reducers_of_200_formulas_need_no_compiler(start_daemon):
    names = "sum mean var min argmax norm count median".split()
    n = np.arange(1.0, 2001)
    asked = [(names[i % len(names)], i + 2) for i in range(200)]
    daemon = start_daemon(config={"kernels": "interpreted"})
    got = daemon.ask("reduce", *(f"{name}(n%{k}/n)" for name, k in asked), "n=1:2000")
    assert same(values(got), [exact(name, items_of(n % k / n)) + (name == "argmax")
                              for name, k in asked])


def test_other_numbers_compile_nothing(start_daemon, tmp_path):
    daemon = start_daemon(config={"kernels": "compiled", "cache_dir": str(tmp_path)})
    kernels = []
    for least, level, bins, last in (50.5, 0.25, 3, 20_003), (50.6, 0.7, 500, 9000):
        got = daemon.ask("reduce", f"quantile(n,{level})", f"hist(n,0,{last},{bins})",
                         f"n={bins}:{last}", "--where", f"n>{least}")
        kept = [float(n) for n in range(bins, last + 1) if n > least]
        counts = np.histogram(kept, bins, (0, last))[0].tolist()
        assert values(got) == [quantile(kept, level), counts]
        kernels.append(set(tmp_path.glob("*.src")))
    assert kernels[0] and kernels[0] == kernels[1]
