"""Cubature, and `auto` in several variables, against closed forms."""

import math
import re

import pytest

import genz

PI, E = math.pi, math.e
SQUARE = "x=0:1 y=0:1"
PLANE = "x=-inf:inf y=-inf:inf"
DISC = "x=-1:1 y=-sqrt(1-x^2):sqrt(1-x^2)"
# Written so, it is not solved for y.
CUBIC, CUBIC_AREA = "x^3+y*y*y<a^3", math.gamma(4 / 3)**2 / math.gamma(5 / 3)
SPIKE = "exp(-((x-a)^2+(y-b)^2)/s^2)"


def integrate(pool, formula, limits, *options, method="cubature", exit=0, **parameters):
    settings = [f"--param={name}={value!r}" for name, value in parameters.items()]
    return pool.ask("integrate", formula, *limits.split(), "--method", method, *settings,
                    *options, exit=exit)


def assert_meets(answer, value, rtol):
    assert answer["status"] == "converged"
    assert answer["error"] <= rtol * abs(answer["value"])
    assert abs(answer["value"] - value) <= answer["error"] + 4e-16 * abs(value)


def named_point(answer):
    return {name: float(x) for name, x in re.findall(r"(\w+) = ([^,\s]+)", answer["message"])}


CLOSED_FORMS = {
    "reversed": ("exp(x+y)", "x=1:0 y=0:2", {}, (1 - E) * (E**2 - 1), 1e-12),
    "twice reversed": ("exp(x+y)", "x=1:0 y=2:0", {}, (E - 1) * (E**2 - 1), 1e-12),
    "half infinite": ("exp(x+y)", "x=-inf:0 y=1:-inf", {}, -E, 1e-10),
    "huge": ("exp(x+y)", "x=0:345 y=0:345", {}, math.exp(690), 1e-9),
    "tiny": ("exp(x+y)", "x=-400:-345 y=-400:-345", {}, math.exp(-690), 1e-9),
    "volume below doubles": ("a*(1+x*y)", "x=0:1e-200 y=0:1e-200", {"a": 1e300}, 1e-100, 1e-12),
    "crossing limits": ("x*y", "x=0:2 y=x:1", {}, -1, 1e-12),
    "dependent and infinite": ("exp(-x-y)", "x=0:inf y=x:inf", {}, 0.5, 1e-9),
    "square roots in limits": ("1", DISC + " z=0:sqrt(1-x^2-y^2)", {}, 2 * PI / 3, 1e-10),
    "pole along the rim": ("1/sqrt(1-x^2-y^2)", DISC, {}, 2 * PI, 1e-7),
    "narrow peak": (SPIKE, SQUARE, {"a": 0.3217, "b": 0.7113, "s": 1e-6}, PI * 1e-12, 1e-8),
    "far peak": (SPIKE, PLANE, {"a": 3e4, "b": -700, "s": 0.01}, PI * 1e-4, 1e-7),
    "wide peak": (SPIKE, PLANE, {"a": 0, "b": 0, "s": 1e100}, PI * 1e200, 1e-8),
    "peak on a slope": (f"x+{SPIKE}/s", SQUARE, {"a": 0.61, "b": 0.27, "s": 1e-4},
                        0.5 + PI * 1e-4, 1e-8),
    "thin ring": ("exp(-((x^2+y^2-1)/s)^2)", "x=-2:2 y=-2:3", {"s": 1e-3}, PI**1.5 * 1e-3, 1e-6),
    "small island": ("max(0,1-((x-0.23)^2+(y-0.81)^2)/s^2)", SQUARE, {"s": 1e-3},
                     PI / 2 * 1e-6, 1e-5),
    "heavy tail": ("(1+x^2+y^2)^(-1.25)", PLANE, {}, 4 * PI, 1e-7),
    "kink and jump along axes": ("abs(x-a)*(y^2<b)", SQUARE, {"a": 0.3, "b": 0.5},
                                 0.29 * math.sqrt(0.5), 1e-13),
    "staircase": ("floor(10*x)*floor(7*y)", SQUARE, {}, 4.5 * 3, 1e-13),
    "curved jump": (CUBIC, SQUARE, {"a": 0.7}, 0.49 * CUBIC_AREA, 1e-4),
    "clipped corner": (CUBIC, SQUARE, {"a": 0.002}, 4e-6 * CUBIC_AREA, 1e-3),
    "curved kink": ("abs(x^3-y^3)", SQUARE, {}, 0.3, 1e-7),
    "straightened ball": ("x^2+y^2+z^2<1", "x=1:-2 y=-inf:inf z=0:inf", {}, -2 * PI / 3, 1e-10),
    "straightened ellipse": ("x^2+x*y+y^2<1", "x=-2:2 y=2:-2", {}, -2 * PI / math.sqrt(3), 1e-10),
    "straightened rhombus": ("abs(x-0.5)+2*abs(y-x/9-0.4)<0.4", SQUARE, {}, 0.16, 1e-12),
    "straightened kinks": ("max(x,y,z)", SQUARE + " z=0:1", {}, 0.75, 1e-12),
    "straightened pole": ("1/sqrt(abs(x-y))", SQUARE, {}, 8 / 3, 1e-7),
    "jump between dependent limits": ("y<0.3", "x=0:1 y=x:0", {}, -0.255, 1e-12),
    "peak beside a seam": (f"(x<y)*{SPIKE}", SQUARE, {"a": 0.3, "b": 0.3, "s": 1e-4},
                           PI * 1e-8 / 2, 1e-7),
    "ridge with loose enclosures": ("exp(-(x^2-2*a*x*y+y^2)/(2*(1-a^2)))", PLANE, {"a": 0.999},
                                    2 * PI * math.sqrt(1 - 0.999**2), 1e-7),
    "pole at a corner": ("1/(1-x*y)", SQUARE, {}, PI**2 / 6, 1e-8),
    "strong pole": ("(x+y)^a", SQUARE, {"a": -1.75}, (2**0.25 - 2) / (-0.75 * 0.25), 1e-6),
    "poles along edges": ("x^a*log(y)", SQUARE, {"a": -0.9}, -10, 1e-7),
    "pole with a logarithm in it": ("x^a*log(x*y)", SQUARE, {"a": -0.9}, -110, 1e-7),
    "pole along a slanted edge": ("x^a*(1-x-y)^b", "x=0:1 y=0:1-x", {"a": -0.3, "b": -0.8},
                                  math.gamma(0.7) * math.gamma(0.2) / math.gamma(1.9), 1e-10),
    "pole inside": ("1/hypot(x-a,y-a)", "x=-0.7:1.3 y=-0.7:1.3", {"a": 0.3},
                    8 * math.asinh(1), 1e-7),
    "0/0 on the diagonal": ("(x^3-y^3)/(x-y)", SQUARE, {}, 11 / 12, 1e-9),
    "overflow in a dead tail": ("exp(x)/(1+exp(x))^2*exp(y)/(1+exp(y))^2", PLANE, {}, 1, 1e-9),
    "signs that nearly cancel": ("cos(a*x)*cos(a*y)", SQUARE, {"a": 100},
                                 (math.sin(100) / 100)**2, 1e-8),
}


@pytest.mark.parametrize("case", CLOSED_FORMS)
def test_meets_the_tolerance(pool, case):
    formula, limits, parameters, value, rtol = CLOSED_FORMS[case]
    answer = integrate(pool, formula, limits, "--rtol", rtol, **parameters)
    assert answer["method"] == "cubature"
    assert_meets(answer, value, rtol)


@pytest.mark.parametrize("formula, limits", [
    ("exp(x+y)", "x=0:1 y=2:2"), ("x*y", "x=-1:1 y=0:1"), ("x^2+y^2<-1", SQUARE),
    ("cos(x)*cos(y)", "x=0:pi y=0:1")])
def test_an_integral_of_zero_converges(pool, formula, limits):
    answer = integrate(pool, formula, limits)
    assert abs(answer["value"]) <= answer["error"] < 1e-13


@pytest.mark.parametrize("limits", ["y=0:1 x=0:1", "y=0:1 x=0*y:1"])
def test_a_break_spares_the_search_for_a_bend(pool, limits):
    formula, value = "sqrt((x-a)^2+1e-30)+y", 0.29 + 0.5
    options = "--rtol", 1e-11, "--max-evals", 1000
    assert integrate(pool, formula, limits, *options, exit=3, a=0.3)["status"] == "max_evals"
    assert_meets(integrate(pool, formula, limits, *options, "--breaks", "x=a", a=0.3), value, 1e-11)


@pytest.mark.parametrize("formula, limits, parameters", [
    ("(x+y)^a", SQUARE, {"a": -2}), ("(x+y)^a", SQUARE, {"a": -3}),
    ("x^a*log(x*y)", SQUARE, {"a": -1}), ("(x+y)^a", "x=1:inf y=1:inf", {"a": -2}),
    ("x^a*log(y)", SQUARE, {"a": -1}), ("y/x", "x=-1:1 y=0:1", {})])
@pytest.mark.parametrize("method", ["cubature", "auto"])
def test_divergence_is_reported(pool, formula, limits, parameters, method):
    answer = integrate(pool, formula, limits, method=method, exit=3, **parameters)
    assert answer["status"] == "divergent"


@pytest.mark.parametrize("gap", [0.5, 1e-4])
def test_an_undefined_part_is_named(pool, gap):
    answer = integrate(pool, "sqrt(x+y-a)", SQUARE, exit=3, a=gap)
    assert (answer["status"], answer["value"]) == ("non_finite", "nan")
    assert sum(named_point(answer).values()) < gap


def test_an_undefined_limit_is_named(pool):
    answer = integrate(pool, "1", DISC.replace("-1:1", "0:2"), exit=3)
    assert answer["status"] == "non_finite"
    assert named_point(answer)["x"] > 1


def test_overflow_in_a_live_tail_is_not_dropped(pool):
    answer = integrate(pool, "y*exp(x)/(exp(x)*x^2+1)", "x=1:inf y=0:1", exit=3)
    assert answer["status"] == "non_finite"


def test_a_tolerance_below_rounding_is_reported(pool):
    answer = integrate(pool, "exp(x+y)", SQUARE, "--rtol", 1e-17, exit=3)
    assert answer["status"] == "roundoff"
    assert answer["value"] == pytest.approx((E - 1)**2, rel=1e-14)


def rounded_corner(pool, *options, **settings):
    answer = integrate(pool, CUBIC, SQUARE, *options, a=0.7, **settings)
    assert abs(answer["value"] - 0.49 * CUBIC_AREA) <= answer["error"] < 0.02
    return answer


@pytest.mark.parametrize("method", ["cubature", "auto"])
def test_stops_at_max_evals_with_an_estimate(pool, method):
    answer = rounded_corner(pool, "--rtol", 1e-12, "--max-evals", 1e6, method=method, exit=3)
    assert answer["status"] == "max_evals"
    assert 1e5 < answer["evaluations"] <= 1e6


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cubature", "auto"])
def test_the_error_allows_for_a_ridge_that_was_not_followed_all_round(pool, method):
    answer = integrate(pool, "exp(-((x^2+y^2-a)/s)^2)", "x=-inf:inf y=-inf:inf", method=method,
                       exit=(0, 3), a=20, s=0.02)
    assert abs(answer["value"] - 0.02 * PI**1.5) <= float(answer["error"])


def test_stops_at_the_timeout_with_an_estimate(pool):
    rounded_corner(pool, "--rtol", 1e-2)
    answer = rounded_corner(pool, "--rtol", 1e-14, "--max-evals", 1e15, "--timeout",
                            1 if pool.backend == "cpu" else 0.05, exit=3)
    assert answer["status"] == "timeout"


def test_stops_when_memory_runs_short_and_frees_it(start_daemon):
    daemon = start_daemon(workers=2, config={"worker_memory": "8MiB"})
    first = rounded_corner(daemon, "--rtol", 1e-9, exit=3)
    assert first["status"] == "memory"
    assert rounded_corner(daemon, "--rtol", 1e-9, exit=3)["evaluations"] == first["evaluations"]


def test_a_jump_along_a_power_is_straightened(pool):
    answer = integrate(pool, "x^3+y^3<a^3", SQUARE, "--rtol", 1e-12, "--max-evals", 1e5, a=0.7)
    assert_meets(answer, 0.49 * CUBIC_AREA, 1e-12)


def test_refuses_one_variable_and_too_many(pool):
    for limits in ("x1=0:1", "x1..x13=0:1"):
        assert "2 to 12 variables" in integrate(pool, "x1", limits, exit=2)["message"]


@pytest.mark.parametrize("method", ["cubature", "auto"])
def test_same_bits_on_any_number_of_workers(pools, method):
    [peak] = genz.members("gaussian", dims=5)
    requests = [[CUBIC, *SQUARE.split(), "--param", "a=0.7", "--rtol", 5e-5],
                ["1/(1-x*y)", *SQUARE.split(), "--rtol", 1e-8],
                [*genz.arguments(peak), "--rtol", 1e-6]]
    for request in requests:
        answers = [pools(n).ask("integrate", *request, "--method", method) for n in (1, 2, 3, 4)]
        assert len({(a["value"], a["error"], a["evaluations"]) for a in answers}) == 1


def test_auto_keeps_to_cubature_where_it_is_smooth(pool):
    [one] = genz.members("gaussian", dims=5)
    answer = pool.ask("integrate", *genz.arguments(one), "--rtol", 1e-7)
    assert answer["method"] == "cubature"
    assert_meets(answer, one.value, 1e-7)


def test_auto_turns_to_sampling_where_cubature_stalls(pool):
    answer = integrate(pool, "sum(i=1:6,x[i]*x[i]^2)<1", "x1..x6=0:1", method="auto")
    assert answer["method"] in ("qmc", "vegas")
    assert answer["value"] == pytest.approx(math.gamma(4 / 3)**6 / 2, rel=1e-3)


@pytest.mark.parametrize("method", ["cubature", "auto"])
def test_the_error_covers_the_true_one_on_genz_families(pool, tmp_path, method):
    results = []
    for family in genz.GENZ:
        for dims, count, rtol in ((2, 90, 1e-8), (3, 60, 1e-6), (5, 20, 1e-3)):
            members = genz.members(family, dims, count, seed=1)
            results += genz.integrate(pool, members, tmp_path, "--method", method, "--rtol", rtol)
    assert len(results) >= 1000
    assert all(result.converged for result in results)
    assert genz.coverage(results) >= 0.98
