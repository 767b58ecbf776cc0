"""Elements of arrays, and reducers over data in integrands and limits."""

import math

import numpy as np
import pytest

from standin import Gpu, StandIn
from test_tables import files

D = np.array([2.5, -1.0, 0.3, 7.0, 0.31, 4.25])
SMALL = dict(d=D, g=np.array([0, 2, 1, 1, 0, 2], "u1"), mu=np.array([1.0, 2, 4], "f4"),
             Q=np.arange(24, dtype="i2").reshape(2, 3, 4), w=np.linspace(0, 1, 1000),
             none=np.zeros(0))


def scattered(count):
    return np.random.default_rng(count).random(count)


def test_elements_of_any_rank_and_type(pool, tmp_path):
    formula = ("twice(v) = 2*v; r = twice(d); x*(Q[1,2,3] + Q[0,k,1] + r[len(d)-1] + len(Q,2) + "
               "sum(d-mu[g]) + sum(i=1:len(w)-1, w[i]-w[i-1]) + sum(none))")
    answer = pool.ask("integrate", formula, "x=0:2", "--sweep", "k=0,2", "--param", "w999=5",
                      *files(tmp_path, **SMALL))
    rest = 23 + 8.5 + 4 + D.sum() - 14 + 5
    assert answer["value"] == pytest.approx([2 * (rest + 1), 2 * (rest + 9)], rel=1e-13)


FIT = "r = d - mean(d); sum((r-x)^2) + max(r)*x + prod(1+r/len(d)) - min(d+x^2) + sum(log(d)*x)"


def fit(d):
    r, low, high = d - d.mean(), d.min(), d.max()
    first, second, third = ((high**k - low**k) / k for k in (1, 2, 3))
    return ((math.fsum(r**2) + np.prod(1 + r / len(d)) - low) * first +
            (r.max() + math.fsum(np.log(d))) * second + (len(d) - 1) * third)


def ask_fit(daemon, folder, count, *options):
    return daemon.ask("integrate", FIT, "x=min(d):max(d)", *files(folder, d=scattered(count)),
                      *options)


def test_reducers_give_the_same_bits_on_any_number_of_workers(pools, tmp_path):
    for count in 257, 321:
        values = {ask_fit(pools(workers), tmp_path, count)["value"] for workers in (1, 3)}
        assert len(values) == 1 and values.pop() == pytest.approx(fit(scattered(count)), rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 7, 4097])
@pytest.mark.parametrize("method", ["adaptive", "gauss", "cubature", "qmc"])
def test_every_method_takes_reducers(pool, tmp_path, method, count):
    effort = ["--points", 16] if method == "gauss" else ["--rtol", 1e-4]
    answer = ask_fit(pool, tmp_path, count, "--method", method, *effort,
                     *["y=0:1"] * (method == "cubature"))
    assert answer["value"] == pytest.approx(fit(scattered(count)), rel=2e-4)


@pytest.mark.slow
def test_cuda_kernels_share_out_the_elements(tmp_path):
    with StandIn(tmp_path, [Gpu()]).running(workers=1) as daemon:
        answer = ask_fit(daemon, tmp_path, 20_011)
    assert answer["value"] == pytest.approx(fit(scattered(20_011)), rel=1e-11)


@pytest.mark.slow
def test_a_term_may_hold_loops_integrals_and_complex_values(pool, tmp_path):
    d, j = scattered(300), np.arange(1, 301)
    for formula, wanted in [
        ("r = sum(j=1:300, d*x/j); sum(i=1:300, r[i-1]*i) + sum(r)",
         (1 / j).sum() * (d * (j + 1)).sum() / 2),
        ("sum(integral(t=0:d, x*exp(-t)))", -np.expm1(-d).sum() / 2),
        ("integral(t=0:x, mean(cos(d*t)))", np.mean(2 * (np.sin(d / 2) / d)**2)),
        ("imag(mean(exp(1j*d*x)))", np.mean(2 * np.sin(d / 2)**2 / d)),
    ]:
        answer = pool.ask("integrate", formula, "x=0:1", *files(tmp_path, d=d))
        assert answer["value"] == pytest.approx(wanted, rel=1e-10), formula


def test_elements_in_reductions(pool, tmp_path):
    times, long = 2**60 + np.arange(6), scattered(50_000)
    arrays = files(tmp_path, times=times, long=long, **SMALL)
    answer = pool.ask("reduce", "sum(times-times[1])", "sum(mu[g]*d)/long[49999]/len(long)",
                      "knots = mu^2; sum(interp(d, knots, mu/max(mu)))", *arrays)
    mu = SMALL["mu"].astype(float)
    assert [result["value"] for result in answer["results"]] == pytest.approx(
        [9, (mu[SMALL["g"]] * D).sum() / long[-1] / 50_000, np.interp(D, mu**2, mu / 4).sum()],
        rel=1e-14)
    answer = pool.ask("reduce", "sum(long[i+1]-long[i])", "i=0:len(long)-2", *arrays)
    assert answer["results"][0]["value"] == pytest.approx(long[-1] - long[0], abs=1e-13)


@pytest.mark.slow
def test_a_column_hides_a_constant_only_from_formulas_over_data(pool, tmp_path):
    column = files(tmp_path, e=np.array([2.0, 4.0]))
    for formula, wanted in ("x*e", 2 * math.e), ("r = 1/e; x*sum(r)", 1.5):
        assert pool.ask("integrate", formula, "x=0:2", *column)["value"] == pytest.approx(wanted)


def test_numbered_names_leave_an_array_of_their_stem_alone(pool, tmp_path):
    too_long_to_copy = np.zeros(2**24 + 1, "u1")
    answer = pool.ask("reduce", "sum(k=0:299, z[k%2+1])", "i=0:0", "--param", "z1=1", "--param",
                      "z2=2", *files(tmp_path, z=too_long_to_copy))
    assert answer["results"][0]["value"] == 450


def test_a_limit_may_hold_definitions(pool, tmp_path):
    answer = pool.ask("integrate", "x", "x=0:(f(v)=v^2; r=f(mu); sum(r))",
                      *files(tmp_path, **SMALL))
    assert answer["value"] == pytest.approx(21**2 / 2)


@pytest.mark.parametrize("limit, wanted", [
    ("sum(1+imag(d))", 6),
    ("sum(k=0:1, sum(where(k==0, 1, d)))", 6 + D.sum()),
    ("abs(sum(exp(0j*d)))", 6),
    ("sum(1+real(1j*d))", 6),
])
def test_an_array_that_folds_away_still_counts_its_elements(pool, tmp_path, limit, wanted):
    answer = pool.ask("integrate", "x", f"x=0:{limit}", *files(tmp_path, d=D))
    assert answer["value"] == pytest.approx(wanted**2 / 2, rel=1e-14)


@pytest.mark.parametrize("formula", [
    "f0(t)=t;" + "".join(f"f{k + 1}(t)={'g[' * 180}f{k}(t){']' * 180};" for k in range(150)) +
    "f150(0)",
    "a=d;" + "a=sum(i=1:300,a*i);" * 3000 + "sum(a)",
], ids=["calls", "definitions"])
def test_nesting_through_names_is_bounded(pool, tmp_path, formula):
    answer = pool.ask("integrate", formula, "x=0:1", *files(tmp_path, **SMALL), exit=2)
    assert "too deeply" in answer["message"]


def test_a_gap_in_the_data_is_named(pool, tmp_path):
    gap = files(tmp_path, d=np.array([[1, 2], [math.nan, 4]]))
    for limit, exit in ("1", 3), ("max(d)", 2):
        done = pool.run("integrate", "sum(d*x)", f"x=0:{limit}", *gap)
        assert done.returncode == exit and "d[1,0] is NaN" in done.stderr


@pytest.mark.parametrize("request_, words", [
    ("integrate d*x x=0:1", "put it inside sum, prod, mean, min or max"),
    ("integrate x x=0:d", "'d' is an array"),
    ("integrate sum(d*mu*x) x=0:1", "equal shapes"),
    ("integrate sum(x) x=0:1", "needs a formula of arrays"),
    ("integrate median(d*x) x=0:1", "those over data are"),
    ("integrate min(none*x) x=0:1", "is empty"),
    ("integrate d[6] x=0:1", "6 is out of range"),
    ("integrate d[-1] x=0:1", "-1 is out of range"),
    ("integrate d[n] x=0:1 --param n=0.5", "whole number"),
    ("integrate Q[0,3,0] x=0:1", "3 elements along axis 1"),
    ("integrate Q[0] x=0:1", "takes 3 subscripts, not 1"),
    ("integrate d[floor(x)] x=0:1", "use a table"),
    ("integrate sum(i=0:len(w),w[i]) x=0:1", "1000 is out of range"),
    ("integrate sum(i=0:999,w[i/2]) x=0:1", "whole number"),
    ("integrate sum(i=0:999,sum(j=0:i,w[i-j-1])) x=0:1", "-1 is out of range"),
    ("integrate sum(mu[g+1]) x=0:1", "3 is out of range"),
    ("integrate d[k] x=0:1 --sweep k=0,5,6", "6 is out of range"),
    ("integrate sum(sum(j=1:1e5,(w*x)^j)) x=0:1", "reducers over data are too costly"),
    ("reduce sum(d[i]) i=1:6", "6 is out of range"),
    ("reduce sum(mu[d])", "out of range"),
    ("reduce d[argmax(d)]", "cannot use a reducer"),
    ("eval v d-mean(d)", "cannot be used here"),
])
def test_a_mistake_with_data_is_refused(pool, tmp_path, request_, words):
    assert words in pool.ask(*request_.split(), *files(tmp_path, **SMALL), exit=2)["message"]


def test_a_derivative_that_no_longer_names_its_array_keeps_its_length(pool, tmp_path):
    np.save(tmp_path / "d.npy", np.arange(5.0))
    answer = pool.ask("integrate", "sum(diff(d + a*x, a))", "x=0:1", "--param", "a=3",
                      "--file", f"d={tmp_path}/d.npy")
    assert answer["value"] == pytest.approx(2.5, rel=1e-12)
