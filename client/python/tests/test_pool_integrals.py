"""Pool.integral: options, sweeps by broadcasting, and arrays that come with a call."""

import gc
import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuq
from gpuq._client import abi, sent_arrays, sweeps
from support import connect_to


def close(value, exact, rtol=1e-9):
    assert np.shape(value) == np.shape(exact)
    assert_allclose(value, exact, rtol=rtol, atol=1e-14)


def test_one_integral_gives_python_numbers(pool):
    result = pool.integral("exp(-a*x^2)", x=(0, np.inf), params={"a": np.float32(2)})
    assert type(result.value) is type(result.error) is float
    assert abs(result.value - math.sqrt(math.pi / 8)) <= result.error < 1e-10
    assert (result.status, result.method, result.note) == ("converged", "adaptive", "")
    assert result.ok and result.evaluations > 20 and result.seconds > 0
    assert float(result) == result.value and result.statuses == "converged"


def test_ranges_keep_their_order_and_may_be_formulas(pool):
    close(pool.integral("x*y", {"x": (0, 2)}, y=(0, "x")).value, 2)
    close(pool.integral("seed", {"seed": np.array([Fraction(1, 2), 1])}).value, 3 / 8)
    close(pool.integral("x1+x2+x3", {"x1..x3": (0, 1)}).value, 1.5)


def test_complex_values_components_and_derivatives(pool):
    result = pool.integral("exp(k*x)", x=(0, 1), params={"k": 1j})
    assert type(result.value) is complex
    close(result.value, (np.exp(1j) - 1) / 1j)
    result = pool.integral("exp(-a*x)*[1, x]", x=(0, np.inf), params={"a": 2}, grad="a")
    close(result.value, [1 / 2, 1 / 4])
    close(result.grad["a"], [-1 / 4, -1 / 4])
    assert result.grad_error["a"].shape == result.error.shape == (2,)


def test_options_reach_the_daemon(pool):
    close(pool.integral("1/(x-c)", x=(0, 1), params={"c": 0.25}, poles={"x": "c"}).value, np.log(3))
    close(pool.integral("-1000-x", x=(0, np.inf), log=True).value, -1000)
    plain = pool.integral("x", x=(0, 1))
    cut = pool.integral("x", x=(0, 1), breaks={"x": [0.25, "1/2"]})
    assert cut.evaluations > plain.evaluations
    fixed = pool.integral("x^2", x=(0, 1), method="midpoint", points=2, per_worker=True)
    assert (fixed.value, fixed.status, fixed.per_worker) == (5 / 16, "fixed", (5 / 16,))
    unit = {"x": (0, 1), "y": (0, 1)}
    values = {
        pool.integral("x*y", unit, method="vegas", rtol=0.01, seed=s).value for s in (1, 2, 1)
    }
    assert len(values) == 2


def test_rtol_of_zero_leaves_it_to_atol(pool):
    cube = {"x1..x5": (0, 1)}
    formula = "exp(x1*x2*x3*x4*x5)"
    assert pool.integral(formula, cube, method="qmc", atol=1e-7).error > 1e-7
    assert pool.integral(formula, cube, method="qmc", atol=1e-7, rtol=0).error <= 1e-7


def test_a_missed_tolerance_warns_at_the_callers_line(pool):
    with pytest.warns(gpuq.IntegrationWarning, match=r"2 of 4 .* \[1, 0\] .*diverges") as heard:
        result = pool.integral("x^-a", x=(0, 1), params={"a": [[0, 0.5], [1, 2]]})
    assert heard[0].filename == __file__
    assert result.statuses.tolist() == [["converged"] * 2, ["divergent"] * 2]
    assert result.missed.tolist() == [[False, False], [True, True]]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (
            pool.integral("sin(1e4*x^2)", x=(0, 9), max_evals=1e3, warn=False).status == "max_evals"
        )


SHAPES = [
    ((3,), (3,), ()),
    ((3, 1), (4,), ()),
    ((4,), (3, 1), (2, 1, 1)),
    ((2, 3, 1), (4,), ()),
    ((3, 1), (3, 1), (4,)),
    ((2, 1, 4), (3, 1), ()),
    ((1, 1), (1,), ()),
    ((1,), (3, 1), (2,)),
    ((0,), (3, 1), ()),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_arrays_broadcast_into_one_sweep(pool, shapes):
    random = np.random.default_rng(1)
    a, b, upper = (np.asfortranarray(random.uniform(1, 2, s)).reshape(s) for s in shapes)
    result = pool.integral("[a*x, b]", x=(0, upper), params={"a": a, "b": b}, grad=["a"])
    a, b, upper = np.broadcast_arrays(a, b, upper)
    close(result.value, np.stack([a * upper**2 / 2, b * upper], -1))
    close(result.grad["a"], np.stack([upper**2 / 2, 0 * b], -1))
    assert result.statuses.shape == a.shape


def test_an_outer_product_sends_only_its_axes():
    options = abi.IntegrateOptions()
    sweeps.set_sweeps(options, {"a": np.ones(1000), "b": np.ones((500, 1))}, (500, 1000))
    assert options.grid[:2] == [500, 1000]
    assert [values.size for values in options.lists.values()] == [500, 1000]


def test_complex_arrays_are_swept_in_limits_too(pool):
    k = np.array([1 + 1j, 2 - 3j])[:, None]
    result = pool.integral("k*c # a comment", x=(0, "real(k)"), params={"k": k, "c": range(3)})
    close(result.value, k * k.real * np.arange(3))
    assert pool.integral("k", x=(0, 1), params={"k": k[:0]}).value.dtype == complex


@pytest.mark.filterwarnings("ignore::gpuq.IntegrationWarning")
def test_a_sweep_beyond_the_daemons_limits_takes_several_requests(start_daemon):
    with connect_to(start_daemon(0, config={"limits": {"sweep_items": 10}})) as pool:
        a, b = np.linspace(0, 1.2, 9)[:, None], np.arange(1, 4)
        result = pool.integral("b*x^-a", x=(0, 1), params={"a": a, "b": b}, grad="b", timeout=100)
        close(result.value[:7], (b / (1 - a))[:7])
        close(result.grad["b"][:7], (1 / (1 - a) + 0 * b)[:7])
        assert_array_equal(result.missed, np.broadcast_to(a >= 1, (9, 3)))
        assert result.status == "divergent" and "[7, 0]" in result.message
        many = pool.integral("vector(k=0:39, b*x^k)", x=(0, 1), params={"b": np.arange(7)})
        close(many.value, np.arange(7)[:, None] / np.arange(1, 41))


def test_results_outlive_their_request_and_are_not_copies(pool):
    values = pool.integral("a", x=(0, 1), params={"a": np.arange(1000)}).value
    gc.collect()
    pool.integral("-a", x=(0, 1), params={"a": np.arange(1000)})
    close(values, np.arange(1000))
    assert values.flags.writeable and not values.flags.owndata


def test_workers_do_not_change_the_bits(pool, pools):
    def bits(pool):
        rates = np.linspace(1, 2, 50)
        return pool.integral("x/expm1(a*x)", x=(0, 9), params={"a": rates}).value.tobytes()

    with connect_to(pools(3)) as three:
        assert bits(three) == bits(pool)


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"y": (0, "z")}, gpuq.FormulaError, r"unknown name 'z'"),
        ({"rtoll": 1e-3}, ValueError, "neither an option nor a range"),
        ({"y": "01"}, ValueError, "neither an option nor a range"),
        ({"y": (0, 1j)}, ValueError, "must be real"),
        ({"y": (0, None)}, ValueError, "must be a number"),
        ({"y": (0, "1\0+1")}, ValueError, "NUL"),
        ({"params": {"a": "1"}}, ValueError, "must be a number"),
        ({"params": {"a": [1, 2], "b": [1, 2, 3]}}, ValueError, r"a has \(2,\), b has \(3,\)"),
        ({"params": {"a": np.ma.array([1, 2], mask=[0, 1])}}, ValueError, "masked"),
        ({"params": {"x": [1j, 2j]}}, ValueError, "cannot be the name"),
        ({"method": "romberg"}, ValueError, "the methods are auto, midpoint"),
        ({"max_evals": -1}, ValueError, "max_evals"),
        ({"points": 2.5}, ValueError, "whole number"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"atol": -1}, ValueError, "not negative"),
        ({"timeout": 0}, ValueError, "positive"),
        ({"breaks": [0.5]}, ValueError, "under its variable"),
        ({"arrays": {"d": ["a"]}}, gpuq.UnsupportedError, "no text"),
    ],
)
def test_mistakes_are_named(pool, options, kind, words):
    with pytest.raises(kind, match=words) as failure:
        pool.integral("x", x=(0, 1), **options)
    assert isinstance(failure.value, gpuq.Error)


@pytest.fixture
def uploads(monkeypatch):
    """The names of the arrays that calls send."""
    names, attach = [], sent_arrays.attach

    def spy(connection, arrays, setting):
        names.extend(arrays)
        attach(connection, arrays, setting)

    monkeypatch.setattr(sent_arrays, "attach", spy)
    return names


def test_only_changed_arrays_are_sent_again(daemon, uploads):
    xs, ys = np.arange(5.0), np.arange(5.0)
    with connect_to(daemon) as pool:

        def area():
            return pool.integral("interp(x,XS,YS)", x=(0, 4), arrays={"XS": xs, "YS": ys}).value

        close([area(), area()], [8, 8])
        ys[2] += 1
        close(area(), 9)
        ys = ys.view(np.int64)
        assert area() > 1e18
    assert uploads == ["XS", "YS", "YS", "YS"]


def test_arrays_without_axes_or_elements_are_kept_too(pool, uploads):
    for _ in range(2):
        arrays = {"one": np.float64(3), "none": np.zeros((2, 0))}
        assert pool.reduce("sum(one)", arrays=arrays) == 3
    assert uploads == ["one", "none"]


def test_a_kept_array_hides_nothing_from_later_calls(pool):
    pool.put("d", [1.0, 2.0])
    other = {"w": [0.0]}
    close(pool.integral("sum(d)", x=(0, 1), arrays={"d": [10.0], "d1": 20.0}).value, 10)
    close(pool.integral("sum(d)", x=(0, 1)).value, 3)
    close(pool.integral("d[1] + w[0]", x=(0, 1), arrays=other).value, 2)
    pool.reduce("sum(gone)", arrays={"gone": [1]})
    with pytest.raises(gpuq.FormulaError):
        pool.integral("w[0]", x=(0, "sum(gone)"), arrays=other)


def test_many_arrays_go_at_once_and_a_refused_one_spoils_none(pool):
    many = {f"m{i}_": np.full(200_000, i) for i in range(20)}
    formula = f"max({'+'.join(many)})"
    with pytest.raises(gpuq.InvalidError, match="name"):
        pool.reduce(formula, arrays={"back`tick": [1]} | many)
    assert pool.reduce(formula, arrays=many) == sum(range(20))


def test_kept_arrays_stay_within_their_budget(daemon, uploads, monkeypatch):
    monkeypatch.setattr(sent_arrays, "MOST_KEPT_BYTES", 100)
    monkeypatch.setattr(sent_arrays, "MOST_KEPT_ARRAYS", 2)
    with connect_to(daemon) as pool:
        sizes = {"P": 2, "Q": 2, "R": 2, "LARGE": 20, "WIDE": 12}
        for name in ["P", "Q", "P", "R", "P", "Q", "LARGE", "LARGE", "Q", "WIDE", "Q"]:
            assert pool.reduce(f"sum({name})", arrays={name: np.ones(sizes[name])}) == sizes[name]
    assert uploads == ["P", "Q", "R", "Q", "LARGE", "LARGE", "WIDE", "Q"]


def test_results_are_readable(pool):
    result = pool.integral("a*x", x=(0, 2), params={"a": [1, 2], "b": [1, 1]}, grad="a")
    assert all(words in repr(result) for words in ["[2. 4.]", "d/da", "converged", "evaluations"])
    assert result.remarks[0] in repr(result)
    lost = pool.integral("where(x<1, 1/x, 0)", x=(0, 1), warn=False)
    lost.note += "<b>"
    assert "diverges at x = 0&lt;b&gt;" in lost._repr_html_()
