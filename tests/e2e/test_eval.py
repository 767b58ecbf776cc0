"""`gpuq eval`: arrays from formulas."""

import numpy as np
import pytest

from arrays import assert_same, get, put


@pytest.fixture
def evaluate(pools):
    """Gives the array that a formula makes, or the message if it should fail."""
    pool = pools(3)

    def run(*arguments, exit=0, **arrays):
        for name, array in arrays.items():
            put(pool, name, array, "--no-persist")
        answer = pool.ask("eval", "made", *arguments, "--no-persist", exit=exit)
        for name in arrays:
            pool.ask("rm", name)
        return answer["message"] if exit else get(pool, "made")

    yield run
    pool.run("rm", "made")


@pytest.mark.parametrize("last", [-4, -3, 50_000])
def test_over_a_range(evaluate, last):
    assert_same(evaluate("n/7", f"n=-3:{last}"), np.arange(-3, last + 1) / 7)


def test_keeps_the_shape_and_rounds_each_operation(evaluate):
    random = np.random.default_rng(1)
    a, b = random.normal(size=(3, 12_001)), random.normal(size=(3, 12_001)).astype("f4")
    assert_same(evaluate("a*b+a", a=a, b=b), a * b + a)


def test_may_replace_an_array_that_it_reads(evaluate):
    evaluate("n/7", "n=0:40000")
    assert_same(evaluate("made+1"), np.arange(40_001) / 7 + 1)


def test_integers_stay_exact_or_are_refused(evaluate):
    a = np.array([2**63, 2**62 + 1, 0], "u8")
    assert_same(evaluate("a-1", a=a), np.array([2**63 - 1, 2**62, -1]))
    assert "index 1 does not fit int64" in evaluate("a-1", exit=2, a=np.array([1, 2**63 + 1], "u8"))
    assert "index 2 does not fit uint64" in evaluate("a-1", "--dtype", "uint64", exit=2, a=a)


@pytest.mark.parametrize("dtype, fitting, misfits", [
    ("int8", [-128, -0.0, 127], [128, -129, 0.5, np.nan]),
    ("uint64", [0, 2.0**63, 2.0**64 - 2048], [-1, 2.0**64, np.inf])])
def test_an_integer_type_takes_only_what_it_holds(evaluate, dtype, fitting, misfits):
    a = np.array(fitting)
    assert_same(evaluate("a", "--dtype", dtype, a=a), a.astype(dtype))
    for misfit in misfits:
        assert "index 3" in evaluate("a", "--dtype", dtype, exit=2, a=np.append(a, misfit))


@pytest.mark.parametrize("dtype", ["float16", "float32", "bool"])
def test_other_types_convert_as_in_numpy(evaluate, dtype):
    halves = np.arange(0x7c00, dtype="u2").view("f2").astype("f8")
    ties = np.append((halves[1:] + halves[:-1]) / 2, 65520)
    a = np.concatenate([halves, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf),
                        [1e300, -np.inf, np.nan, -0.0, 5e-324]])
    with np.errstate(over="ignore"):
        assert_same(evaluate("a", "--dtype", dtype, a=a), a.astype(dtype))


def test_a_mistake_names_its_cause(evaluate):
    assert "nothing to run over" in evaluate("1", exit=2)
    assert "sum" in evaluate("sum(n)", "n=1:3", exit=2)
