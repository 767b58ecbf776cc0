"""The kernels that settle sweeps by cubature and by sampling: what they settle is right, and they
leave to the full method what they cannot vouch for."""

import math

import mpmath as mp
import numpy as np
import pytest

import genz
from harness import Daemon
from sweeps import sweep

SQUARE, CUBE = "x=0:1 y=0:1", "x=0:1 y=0:1 z=0:1"
PLANE, QUADRANT = "x=-inf:inf y=-inf:inf", "x=0:inf y=0:inf"
ITEMS = 8  # the fewest that the kernels take
erf = np.vectorize(math.erf)


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory):
    """It compiles nothing, which keeps a test of many formulas short."""
    own = Daemon(tmp_path_factory.mktemp("sweeps"), backend, 1, {"kernels": "interpreted"}).start()
    yield own
    own.stop()


def assert_covers(got, truth, rtol):
    assert np.all(got.converged)
    assert np.all(abs(got.values - truth) <= got.errors + 4e-16 * abs(truth))
    assert np.all(got.errors <= rtol * abs(got.values))


def assert_near(got, truth, rtol):
    """For a 99% bound. Items share their points, and so miss together."""
    assert np.all(got.converged)
    assert np.all(abs(got.values - truth) <= 2 * got.errors)
    assert np.all(got.errors <= rtol * abs(got.values))


def took_whole_boxes(got, dims):
    """At the default tolerance a box has 16 nodes a side. The full method's counts are ragged."""
    return got.answer["method"] == "cubature" and got.answer["evaluations"] % 16**dims == 0


# ---- Cubature ----

BY_CUBATURE = {
    "smooth": ("exp(a*x)*cos(y)", SQUARE, "0.5:2", lambda a: np.expm1(a) / a * math.sin(1)),
    "cube": ("1/(a+x+y+z)^4", CUBE, "0.5:2", lambda a: 1 / (a * (a + 1) * (a + 2) * (a + 3))),
    "reversed": ("x*y^2", "x=a:0 y=0:-a", "0.5:2", lambda a: a**5 / 6),
    "triangle": ("exp(a*y)", "x=0:1 y=0:x", "0.5:2", lambda a: (np.expm1(a) - a) / a**2),
    "endless-wedge": ("exp(-x-a*y)", "x=0:inf y=x:inf", "0.5:2", lambda a: 1 / (a * (1 + a))),
    "slanted-gaussian": ("exp(-x^2-y^2-a*x*y)", PLANE, "-1:1",
                         lambda a: 2 * np.pi / np.sqrt(4 - a**2)),
    "power-tail": ("1/(a+x^2+y^2)^2", QUADRANT, "0.5:2", lambda a: np.pi / 4 / a),
    "far-peak": ("exp(-x-y)+exp(-(x-a)^2-y)", QUADRANT, "1e3:1e6",
                 lambda a: 1 + np.pi**0.5 + 0 * a),
    "moving-needle": ("1+1e8*exp(-((x-a)^2+(y-0.4)^2)/1e-8)", SQUARE, "0.2:0.8",
                      lambda a: 1 + np.pi + 0 * a),
    "faint-layer": ("1-exp(-((x-a)/1e-4)^2)*y", SQUARE, "0.2:0.8",
                    lambda a: 1 - np.pi**0.5 * 1e-4 / 2 + 0 * a),
    "high-power": ("1+1e3*(((1-(x-a)^2)^16)^16)^16*y", SQUARE, "0.4:0.6",
                   lambda a: 1 + 500 * float(mp.beta(0.5, 4097)) + 0 * a),
    "flat-kinks": ("abs(x-a)*abs(y-0.25)", SQUARE, "0:1", lambda a: (a**2 - a + 0.5) * 0.3125),
    "slanted-kink": ("abs(x-a*y)", SQUARE, "1:3", lambda a: a / 2 - 0.5 + 1 / (3 * a)),
    "rounded-kink": ("hypot(x-a,1e-4)*y", SQUARE, "0.2:0.8",
                     lambda a: sum(u * np.hypot(u, 1e-4) + 1e-8 * np.arcsinh(u / 1e-4)
                                   for u in (a, 1 - a)) / 4),
    "disc": ("x^2+y^2<a", SQUARE, "0.2:1", lambda a: np.pi * a / 4),
    "tiny-disc": ("1+1e8*((x-a)^2+(y-0.3)^2<1e-8)", SQUARE, "0.2:0.8", lambda a: 1 + np.pi + 0 * a),
    "tiny-square": ("1+1e8*(max(abs(x-a),abs(y-0.3))<5e-5)", SQUARE, "0.2:0.8",
                    lambda a: 2 + 0 * a),
    "level-jump": ("1+1e4*(max(y-0.5,0)+abs(x-a)<5e-5)", SQUARE, "0.2:0.8",
                   lambda a: 1.500025 + 0 * a),
    "half-plane": ("(x+y>a)*exp(-x^2-y^2)", PLANE, "0:2",
                   lambda a: np.pi / 2 * (1 - erf(a / 2**0.5))),
    "pole-at-zero": ("x^-a*log(y)", SQUARE, "0.1:0.6", lambda a: -1 / (1 - a)),
    "pole-at-one": ("(1-x)^-a*y", SQUARE, "0.1:0.45", lambda a: 0.5 / (1 - a)),
    "layer-beside-a-pole": ("y*((1-x)^-0.3+a*exp(-a*(1-x)))", SQUARE, "1e6:1e7",
                            lambda a: 0.5 / 0.7 + 0.5 + 0 * a),
    "pole-in-a-corner": ("a/sqrt(x^2+y^2)", SQUARE, "1:2", lambda a: 2 * a * math.asinh(1)),
    "pole-on-a-slant": ("(x-y)^-a", "x=0:1 y=0:x", "0.1:0.3", lambda a: 1 / ((1 - a) * (2 - a))),
    "hemisphere": ("sqrt(a^2-x^2-y^2)", "x=0:a y=0:sqrt(a^2-x^2)", "0.5:2",
                   lambda a: np.pi * a**3 / 6),
    "long-sum": ("sum(k=1:300,exp(-a*k*x/100))*y", SQUARE, "1:2",
                 lambda a: sum(-np.expm1(-a * k / 100) / (a * k / 50) for k in range(1, 301))),
}


@pytest.mark.parametrize("name", BY_CUBATURE)
def test_boxes_settle(daemon, tmp_path, name):
    formula, limits, run, truth = BY_CUBATURE[name]
    got = sweep(daemon, tmp_path, formula, limits, a=f"{run}:{ITEMS}")
    assert_covers(got, truth(got.a), 1e-6)
    assert name == "long-sum" or took_whole_boxes(got, len(limits.split()))


@pytest.mark.parametrize("formula, truth", [
    ("a*1e-11*y^2+y<x/3", 1 / 6),
    ("1+1e4*(((x^3+x-0.625)^2-(1.75*5e-5)^2)*(y+a)<0)", 2)])
def test_a_jump_is_not_trusted_to_roots_that_miss_it(daemon, tmp_path, formula, truth):
    got = sweep(daemon, tmp_path, formula, SQUARE, "--max-evals", 1e6, exit=(0, 3),
                a=f"1:2:{ITEMS}")
    assert np.all(abs(got.values - truth)[got.converged] <= 2e-6 * truth)


def test_a_ridge_is_shared_out_among_teams(daemon, tmp_path):
    width = 0.004
    got = sweep(daemon, tmp_path, f"{width}/((x-y-a)^2+{width}^2)", SQUARE, a=f"0:0.2:{ITEMS}")

    def twice(u):
        return u * np.arctan(u / width) - width / 2 * np.log(u**2 + width**2)
    assert_covers(got, twice(1 - got.a) - 2 * twice(got.a) + twice(1 + got.a), 1e-6)
    assert took_whole_boxes(got, 2)


def test_complex_and_vector_parts_are_settled_one_by_one(daemon):
    answer = daemon.ask("integrate", "[1,y]*exp(1j*a*x)", "x=-1:1", "y=0:1",
                        f"--sweep=a=1:3:{ITEMS}")
    a = np.array(answer["sweep"]["a"])
    truth = np.outer(2 * np.sin(a) / a, [1, 0.5])
    found = np.array(answer["value"]) + 1j * np.array(answer["imag"])
    assert np.all(abs(found.reshape(truth.shape) - truth) <= 1e-6 * abs(truth))
    assert answer["evaluations"] % 256 == 0


def test_a_pole_hides_neither_a_fainter_one_nor_a_layer(daemon, tmp_path):
    def ask(other, run, exit):
        return sweep(daemon, tmp_path, f"y*((1-x)^-0.5+{other})", SQUARE, "--rtol", 1e-3,
                     "--max-evals", 1e6, exit=exit, a=f"log:{run}:{ITEMS}")
    assert not np.any(ask("a/(1-x)", "1e-12:1e-5", 3).converged)
    got = ask("a/(a+(1-x))^2", "1e-9:1e-2", 0)
    assert_covers(got, 1 + 0.5 / (1 + got.a), 1e-3)


# In each the integral exists for a > 0, and does not for a < 0.
NO_INTEGRAL = {
    "faint-pole-at-zero": ("1+1e-12*x^(a-1)*y", SQUARE),
    "faint-pole-at-one": ("1+1e-12*(1-x)^(a-1)*y", SQUARE),
    "faint-tail": ("exp(-x-y)+1e-12*exp(-y)*(1+x)^(-1-a)", QUADRANT),
    "tail-that-rises-again": ("exp(-x-y-a*1e-9*x^2)", QUADRANT),
    "undefined-speck": ("sqrt((x-0.3)^2+(y-0.6)^2+a*1e-9)", SQUARE),
    "undefined-strip": ("log(x+a*1e-9)*y", SQUARE),
}


@pytest.mark.parametrize("method", ["cubature", "qmc"])
@pytest.mark.parametrize("name", NO_INTEGRAL)
def test_an_item_without_an_integral_ends_as_it_does_alone(daemon, name, method):
    formula, limits = NO_INTEGRAL[name]
    request = ["integrate", formula, *limits.split(), "--method", method, "--rtol", 1e-3,
               "--max-evals", 2e6]
    alone = daemon.ask(*request, "--param=a=-0.01", exit=3)
    values = ",".join(["0.9"] * (ITEMS - 1) + ["-0.01"])
    swept = daemon.ask(*request, f"--sweep=a={values}", exit=3)
    assert swept["statuses"] == ["converged"] * (ITEMS - 1) + [alone["status"]]


def test_empty_and_undefined_limits_are_left_to_the_full_method(daemon, tmp_path):
    got = sweep(daemon, tmp_path, "x*y", "x=0:sqrt(a) y=0:1", exit=3, a=np.arange(-1, ITEMS))
    assert list(got.converged) == [False] + [True] * ITEMS
    assert np.allclose(got.values[1:], got.a[1:] / 4, rtol=1e-14, atol=0)


@pytest.mark.parametrize("method", ["cubature", "qmc"])
def test_a_budget_holds_for_what_the_kernels_settle(daemon, tmp_path, method):
    got = sweep(daemon, tmp_path, "exp(a*x*y)", SQUARE, "--method", method, "--rtol", 1e-3,
                "--max-evals", 2e4, a=f"0:1:{ITEMS}")
    assert np.all(got.converged) and got.answer["evaluations"] <= 2e4 * ITEMS
    assert got.answer["method"] == method


# ---- Sampling ----

def call_on_lognormal(strike, deviation):
    d = -np.log(strike) / deviation
    return (np.exp(deviation**2 / 2) * (1 + erf((d + deviation) / 2**0.5))
            - strike * (1 + erf(d / 2**0.5))) / 2


BY_SAMPLING = {
    "option": ("max(exp(0.05*sum(i=1:16,norminv(x[i])))-a,0)", "x1..x16=0:1", "auto", "qmc",
               "0.5:1", lambda a: call_on_lognormal(a, 0.2)),
    "swept-throughout": ("exp(-a*sum(i=1:12,x[i]))", "x1..x12=0:1", "auto", "qmc", "0.1:0.5",
                         lambda a: (-np.expm1(-a) / a)**12),
    "swept-limits": ("x+y*z", "x=a:0 y=0:x z=0:1", "qmc", "qmc", "0.5:2", lambda a: -5 * a**3 / 12),
    "endless": ("exp(-x^2-y^2-z)", "x=-inf:inf y=a:inf z=0:inf", "qmc", "qmc", "0:0.2",
                lambda a: np.pi / 2 * (1 - erf(a))),
    "overflowing-tail": ("max(exp(x+y)-a,0)*exp(-(x^2+y^2)/2)/(2*pi)", PLANE, "vegas", "vegas",
                         "0.9:1.1", lambda a: call_on_lognormal(a, 2**0.5)),
    "trained": ("exp(-a*(x+y+z))", CUBE, "vegas", "vegas", "4:5", lambda a: (-np.expm1(-a) / a)**3),
    "moving-peak": ("exp(-(x-a)^2-y^2)", PLANE, "vegas", "vegas", "-6:6", lambda a: np.pi + 0 * a),
}


@pytest.mark.parametrize("name", BY_SAMPLING)
def test_points_settle(daemon, tmp_path, name):
    formula, limits, asked, method, run, truth = BY_SAMPLING[name]
    got = sweep(daemon, tmp_path, formula, limits, "--method", asked, "--rtol", 1e-3, a=f"{run}:32")
    assert_near(got, truth(got.a), 1e-3)
    assert got.answer["method"] == method
    # An item that is left to the full method has the bits of the same integral alone.
    alone = daemon.ask("integrate", formula, *limits.split(), "--method", asked, "--rtol", 1e-3,
                       f"--param=a={float(got.a[16])!r}")
    assert alone["error"] != got.errors[16]


# Each adds 1 to an integral of 1, where few of any points fall.
HIDDEN_FROM_POINTS = {
    "needle": "1+1e12/pi^1.5*exp(-1e8*((x-a)^2+(y-0.4)^2+(z-0.7)^2))",
    "speck": "1+1e9*(abs(x-a)<5e-4)*(abs(y-0.4)<5e-4)*(abs(z-0.7)<5e-4)",
    "sheet": "1+1e7/pi/(1+(1e7*(x-a))^2)",
    "meeting": "exp(log(1e6+1)*((abs(x-a)<5e-3)*(abs(y-0.4)<5e-3)*(abs(z-0.7)<5e-3)))",
    "corner": "1+0*a+1001^3*(x*y*z)^1000",
}


@pytest.mark.parametrize("name", HIDDEN_FROM_POINTS)
def test_points_settle_nothing_that_may_hide_from_them(daemon, tmp_path, name):
    got = sweep(daemon, tmp_path, HIDDEN_FROM_POINTS[name], CUBE, "--method", "qmc", "--rtol", 1e-2,
                "--max-evals", 1e5, exit=(0, 3), a=f"0.2:0.8:{ITEMS}")
    assert np.all(abs(got.values[got.converged] - 2) <= 0.04)


def test_points_do_not_settle_a_sliver_between_two_steps(daemon, tmp_path):
    got = sweep(daemon, tmp_path, "1+1e5*((x1<a)-(x1<0.5))", "x1..x9=0:1",
                a=f"0.5000001:0.500001:{ITEMS}")
    assert_near(got, 1 + 1e5 * (got.a - 0.5), 1e-3)


def test_points_do_not_settle_roots_that_cancel_but_for_a_narrow_place(daemon, tmp_path):
    formula = "1+(sqrt((x1-0.5+a)^2)+sqrt((x1-0.5-a)^2)-2*sqrt((x1-0.5)^2))/a^2"
    got = sweep(daemon, tmp_path, formula, "x1..x9=0:1", exit=(0, 3), a=f"1e-5:3e-5:{ITEMS}")
    assert np.all(abs(got.values[got.converged] - 3) <= 0.01)


def test_the_seed_and_the_points_are_the_sweeps_own(daemon, tmp_path):
    def ask(*options):
        return sweep(daemon, tmp_path, "exp(a*x*y)", SQUARE, "--method", "qmc", "--rtol", 1e-3,
                     *options, a=f"0.5:1:{ITEMS}")
    first, again, other = ask("--seed", 1), ask("--seed", 1), ask("--seed", 2)
    assert np.all(first.values == again.values) and np.all(first.values != other.values)
    assert ask("--points", 3000).answer["evaluations"] == 4096 * ITEMS


# ---- Both ----

SAME_BITS = [
    ["0.01/((x-y-a)^2+1e-4)+abs(x-a)/sqrt(y)", *SQUARE.split(), f"--sweep=a=0:0.2:{ITEMS}"],
    ["max(exp(0.1*sum(i=1:8,norminv(x[i])))-a,0)", "x1..x8=0:1", "--sweep=a=0.8:1:40"],
    ["exp(-a*(x^2+y^2))", *PLANE.split(), "--method=vegas", "--rtol=1e-3", "--sweep=a=1:2:40"],
]


def bits_of(daemon, request):
    answer = daemon.ask("integrate", *request)
    return answer["value"], answer["error"], answer["evaluations"]


@pytest.mark.parametrize("request_", SAME_BITS, ids=["cubature", "qmc", "vegas"])
def test_same_bits_on_any_number_of_workers(daemon, pools, request_):
    assert bits_of(daemon, request_) == bits_of(pools(3), request_)


@pytest.mark.slow
def test_same_bits_in_both_forms(daemon, start_daemon):
    compiled = start_daemon(config={"kernels": "compiled"})
    for request in SAME_BITS:
        assert bits_of(daemon, request) == bits_of(compiled, request)


@pytest.mark.slow
@pytest.mark.parametrize("method, rtol, least", [("auto", 1e-6, 1), ("qmc", 1e-3, 0.97),
                                                 ("vegas", 1e-3, 0.97)])
def test_the_error_covers_the_true_one_on_genz_families(pool, tmp_path, method, rtol, least):
    results = []
    for family in genz.GENZ:
        for seed, dims in enumerate([2, 2, 3, 3]):
            results += genz.integrate(pool, genz.members(family, dims, 32, seed, difficulty=0.3),
                                      tmp_path, "--method", method, "--rtol", rtol,
                                      "--seed", str(seed), together=True)
    assert all(result.converged for result in results)
    assert genz.coverage(results) >= least
