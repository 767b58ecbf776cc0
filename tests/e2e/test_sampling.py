"""qmc and vegas on integrals with closed forms. Formulas are reused, as each costs a compile."""

import math
import re

import pytest

both = pytest.mark.parametrize("method", ["qmc", "vegas"])
slow = pytest.mark.slow
LINE = "-inf:inf"
PI = math.pi

# h times a Gaussian of width w about (c, c, c), on a constant b.
BUMP = "b+h*exp(-sum(i=1:3,((x[i]-c)/w)^2))"
POWERS = "(x1*x2*x3)^p"
BALL = "sum(i=1:6,(x[i]-c)^2)<r^2"
EQUICORRELATED = "exp(-(sum(i=1:6,x[i]^2)-r/(1+5*r)*sum(i=1:6,x[i])^2)/(2*(1-r)))"
TWO_PEAKS = "exp(-sum(i=1:4,((x[i]-a)/v)^2))/v^4+exp(-sum(i=1:4,((x[i]-b)/w)^2))/w^4"
GAUSSIAN_100 = "exp(-sum(i=1:100,x[i]^2))"
POLE = "(x^2+y^2+(z*k)^2)^p"


def equicorrelated(r):
    return math.sqrt((2 * PI) ** 6 * (1 - r) ** 5 * (1 + 5 * r))


def ask(pool, method, formula, limits, parameters=None, options="", exit=0):
    settings = [f"--param={name}={value!r}" for name, value in (parameters or {}).items()]
    return pool.ask("integrate", formula, *limits.split(), *settings, "--method", method,
                    *options.split(), exit=exit)


def bump(b=0, h=1, c=0, w=1):
    return dict(b=b, h=h, c=c, w=w)


def case(name, formula, limits, parameters, exact, rtol=1e-3, marks=()):
    return pytest.param(formula, limits, parameters, exact, rtol, id=name, marks=marks)


CUBE, SPACE = "x1..x3=0:1", f"x1..x3={LINE}"
UNIT_GAUSSIAN = math.sqrt(PI) / 2 * math.erf(1)

CASES = [
    case("smooth", BUMP, CUBE, bump(), UNIT_GAUSSIAN**3, 1e-7),
    case("constant", BUMP, "x1..x3=0:3", bump(b=0.1, h=0), 2.7, 1e-12),
    case("reversed", BUMP, "x1=1:0 x2=0:1 x3=0:1", bump(), -UNIT_GAUSSIAN**3),
    case("reversed-infinite", BUMP, "x1=inf:0 x2=inf:-inf x3=0:-inf", bump(), -PI**1.5 / 4),
    case("whole-space", BUMP, SPACE, bump(), PI**1.5, 1e-5),
    case("far-from-origin", BUMP, SPACE, bump(c=-1e6, w=0.01), PI**1.5 * 1e-6),
    case("narrow-peak", BUMP, CUBE, bump(c=0.3, w=1e-7), PI**1.5 * 1e-21),
    case("narrow-peak-on-a-plain", BUMP, CUBE, bump(1, 1e15, 0.3, 1e-5), 1 + PI**1.5),
    case("peak-and-plain-in-one-term", "hypot(1,1e12*exp(-1e6*sum(i=1:4,(x[i]-0.3)^2)))",
         "x1..x4=0:1", {}, 1 + PI**2),
    case("dent-in-a-plain", "exp(-exp(-1e6*((x-0.3)^2+(y-0.6)^2)))", "x=0:1 y=0:1", {},
         1 + PI / 1e6 * sum((-1) ** n / (n * math.factorial(n)) for n in range(1, 20)), 1e-6),
    case("far-short-range", BUMP, "x1..x3=1e9:1e9+1", bump(b=1, h=0), 1, 1e-5),
    case("long-range", BUMP, "x1..x3=-1e100:1e13", bump(c=5), PI**1.5),
    case("huge", BUMP, SPACE, bump(h=1e300), PI**1.5 * 1e300),
    case("tiny", BUMP, CUBE, bump(h=1e-300), UNIT_GAUSSIAN**3 * 1e-300),
    case("huge-volume", BUMP, SPACE, bump(h=1e-300, w=1e150), PI**1.5 * 1e150),
    case("tiny-volume", BUMP, SPACE, bump(h=1e300, w=1e-150), PI**1.5 * 1e-150),
    case("mild-poles", POWERS, CUBE, dict(p=-0.25), 0.75**-3),
    case("heavy-tails", POWERS, "x1..x3=1:inf", dict(p=-1.75), 0.75**-3),
    case("ball", BALL, "x1..x6=-1:1", dict(c=0, r=1), PI**3 / 6, 3e-3),
    case("small-support", BALL, "x1..x6=0:1", dict(c=0.3, r=0.01), PI**3 / 6e12, 3e-3),
    case("correlated", EQUICORRELATED, f"x1..x6={LINE}", dict(r=0.99), equicorrelated(0.99)),
    case("orthant", EQUICORRELATED, "x1..x6=0:inf", dict(r=0.5), equicorrelated(0.5) / 7, 1e-2),
    case("two-wide-peaks", TWO_PEAKS, "x1..x4=-0.2:1.2", dict(a=0.3, v=0.1, b=0.7, w=0.1),
         2 * PI**2),
    case("two-distant-peaks", TWO_PEAKS, f"x1..x4={LINE}", dict(a=-70, v=2, b=500, w=0.01),
         2 * PI**2),
    case("two-hidden-peaks", "sin(exp(-1e8*(x-0.3)^2)+exp(-1e8*(x-0.8)^2))", "x=0:1",
         {}, 2e-4 * sum((-1) ** n * math.sqrt(PI / (2 * n + 1)) / math.factorial(2 * n + 1)
                        for n in range(10))),
    case("thin-ring", "exp(-1e4*(hypot(x,y)-1)^2)", "x=-2:2 y=-2:2", {}, 2 * PI**1.5 / 100),
    case("simplex", "x1*x4", "x1=0:2 x2=0:x1 x3=0:x2 x4=0:x3", {}, 2**6 / 144, 1e-5),
    case("dependent-and-infinite", "exp(-x-y-z)", "x=inf:0 y=x:inf z=inf:y", {}, 1 / 6),
    case("overflow-in-a-dead-tail", "prod(i=1:2,x[i]^2*exp(x[i])/(1+exp(x[i]))^2)",
         f"x1..x2={LINE}", {}, (PI**2 / 3) ** 2, 1e-6),
    case("100-variables", GAUSSIAN_100, "x1..x100=0:1", {}, UNIT_GAUSSIAN**100),
    case("100-infinite-variables", GAUSSIAN_100, f"x1..x100={LINE}", {}, PI**50),
    case("shell", "r2=sum(i=1:12,x[i]^2); r2^2*exp(-r2/2)", f"x1..x12={LINE}", {},
         12 * 14 * (2 * PI) ** 6),
    case("1000-variables", "exp(-pi*sum(i=1:1000,x[i]^2))", f"x1..x1000={LINE}", {}, 1, 1e-2, slow),
    case("round-peak", "exp(-sqrt(sum(i=1:10,x[i]^2)))", f"x1..x10={LINE}", {},
         2 * PI**5 * math.gamma(10) / math.gamma(5), 1e-3, slow),
]


def assert_meets(pool, method, formula, limits, parameters, exact, rtol):
    answer = ask(pool, method, formula, limits, parameters, f"--rtol {rtol} --max-evals 1e8")
    assert (answer["status"], answer["method"]) == ("converged", method)
    assert answer["error"] <= rtol * abs(answer["value"])
    # The error is a 99% bound, and there are many cases.
    assert abs(answer["value"] - exact) <= 1.5 * answer["error"]
    return answer


@both
@pytest.mark.parametrize("formula, limits, parameters, exact, rtol", CASES)
def test_meets_the_tolerance(pool, method, formula, limits, parameters, exact, rtol):
    assert_meets(pool, method, formula, limits, parameters, exact, rtol)


@slow
def test_vegas_finds_a_ball_that_even_points_would_hardly_hit(pool):
    volume = PI**10 / math.factorial(10)
    answer = assert_meets(pool, "vegas", "sum(i=1:20,x[i]^2)<1", "x1..x20=-1:1", {}, volume, 1e-2)
    assert answer["value"] == pytest.approx(volume, rel=1.5e-2)


def test_vegas_follows_strong_poles(pool):
    answer = ask(pool, "vegas", POWERS, CUBE, dict(p=-0.75), "--rtol 1e-3")
    assert abs(answer["value"] - 64) <= answer["error"]


def test_strata_put_points_on_an_edge(pool):
    """At this tolerance, even points need several times as many."""
    arguments = ("x^2+y^2<1", "x=-2:2 y=-2:2", {}, "--rtol 1e-5")
    vegas, qmc = ask(pool, "vegas", *arguments), ask(pool, "qmc", *arguments)
    assert abs(vegas["value"] - PI) <= 1.5 * vegas["error"]
    assert vegas["evaluations"] < qmc["evaluations"]


@both
@pytest.mark.parametrize("formula, limits, parameters", [
    (BUMP, "x1=0:1 x2=2:2 x3=0:inf", bump()),
    (BUMP, CUBE, bump(h=0)),
    (BALL, "x1..x6=0:1", dict(c=3, r=1)),
    ("x*(1-x)>0.3", "x=0:1 y=0:1", {}),
], ids=["equal-limits", "no-height", "support-outside", "shown-by-bisection"])
def test_what_intervals_show_to_be_zero_takes_no_points(pool, method, formula, limits, parameters):
    answer = ask(pool, method, formula, limits, parameters)
    assert (answer["value"], answer["error"], answer["evaluations"]) == (0, 0, 0)


@both
def test_zero_by_cancellation(pool, method):
    answer = ask(pool, method, BUMP, CUBE, bump(b=-UNIT_GAUSSIAN**3), "--atol 1e-6")
    assert abs(answer["value"]) <= answer["error"] <= 1e-6
    for formula, limits in [("x1*sin(x2+x3+x4)^2", "x1..x4=-1:1"),
                            ("(x-y)*exp(-x^2-y^2)", f"x={LINE} y={LINE}")]:
        answer = ask(pool, method, formula, limits, {}, "--max-evals 1e7")
        assert abs(answer["value"]) <= answer["error"] < 1e-12


@both
def test_seeing_only_zeros_is_not_convergence(pool, method):
    answer = ask(pool, method, "floor(1e9*x)==floor(1e9*y)+1", "x=0.1:1 y=0:1", {},
                 "--max-evals 1e5", exit=3)
    assert answer["status"] == "max_evals" and float(answer["error"]) > 1e-9


@both
def test_a_sliver_beside_a_jump_is_within_the_error(pool, method):
    answer = ask(pool, method, "x>0.5+1e-7", "x=0:1", {}, "--max-evals 1e5", exit=3)
    assert abs(answer["value"] - (0.5 - 1e-7)) <= answer["error"] < 1e-3


@both
def test_more_peaks_than_can_be_listed_are_not_passed_over(pool, method):
    answer = ask(pool, method, "exp(-sum(i=1:6,(abs(x[i])-20)^2))", f"x1..x6={LINE}", {},
                 "--max-evals 1e6 --rtol 0.1", exit=(0, 3))
    assert abs(answer["value"] - 64 * PI**3) <= float(answer["error"])


def test_mass_that_doubles_cannot_reach_is_within_the_error(pool):
    answer = ask(pool, "vegas", "(1-x)^-0.95", "x=0:1", {}, "--rtol 1e-3 --max-evals 1e6", exit=3)
    assert abs(answer["value"] - 20) <= answer["error"]


@both
@pytest.mark.parametrize("formula, limits, parameters, place", [
    (POLE, "x=-1:2 y=0:1 z=0:1", dict(k=1, p=-1.5), "pole"),
    (POLE, "x=-1:2 y=0:1 z=0:1", dict(k=0, p=-1), "pole"),
    (POWERS, CUBE, dict(p=-1), "pole"),
    (POLE, f"x=1:inf y={LINE} z=0:inf", dict(k=1, p=-1.5), "too slowly"),
    (BUMP, SPACE, bump(b=1e-3), "too slowly"),
    ], ids=["point", "line", "face", "tail", "plain"])
def test_divergence_is_reported_with_a_point(pool, method, formula, limits, parameters, place):
    answer = ask(pool, method, formula, limits, parameters, "--rtol 0.05 --max-evals 2e7", exit=3)
    assert answer["status"] == "divergent"
    assert place in answer["message"] and " = " in answer["message"]


@both
def test_a_principal_value_is_not_taken_for_an_integral(pool, method):
    answer = ask(pool, method, "1/(x-y)", "x=0:1 y=0:1", {}, "--atol 0.1 --max-evals 1e7", exit=3)
    x, y = map(float, re.search("near x = (.+), y = (.+)", answer["message"]).groups())
    assert answer["status"] in ("divergent", "max_evals") and abs(x - y) < 1e-4


@both
def test_a_small_peak_on_an_odd_integrand_is_not_cancelled(pool, method):
    answer = ask(pool, method, "x+exp(-1e8*((x-0.3)^2+y^2))", "x=-1:1 y=-1:1", {},
                 "--max-evals 1e6", exit=(0, 3))
    assert abs(answer["value"] - PI / 1e8) <= answer["error"]


@both
@pytest.mark.parametrize("limits", ["x=0:3.01 y=0:1", f"x={LINE} y={LINE}"])
def test_an_undefined_region_is_named(pool, method, limits):
    answer = ask(pool, method, "sqrt(3-x)*exp(-x^2-y^2)", limits, exit=3)
    assert (answer["status"], answer["value"]) == ("non_finite", "nan")
    assert float(re.search(r"undefined at x = ([^,]+),", answer["message"])[1]) > 3


@both
def test_an_integral_too_large_for_a_double(pool, method):
    answer = ask(pool, method, BUMP, SPACE, bump(h=1e300, w=1e10), exit=3)
    assert answer["status"] == "non_finite"


@both
@pytest.mark.parametrize("limit", [32, 1000, 300000])
def test_max_evals_is_kept(pool, method, limit):
    answer = ask(pool, method, BUMP, SPACE, bump(), f"--rtol 1e-12 --max-evals {limit}", exit=3)
    assert answer["status"] == "max_evals" and limit / 4 < answer["evaluations"] <= limit
    assert abs(answer["value"] - PI**1.5) <= answer["error"]


@both
def test_too_few_evaluations_for_an_estimate(pool, method):
    answer = ask(pool, method, BUMP, CUBE, bump(), "--max-evals 5", exit=3)
    assert (answer["status"], answer["value"], answer["evaluations"]) == ("max_evals", "nan", 0)


@both
def test_a_timeout_gives_the_best_estimate(pool, method):
    arguments = (BALL, "x1..x6=-1:1", dict(c=0, r=1))
    ask(pool, method, *arguments, "--rtol 0.1")
    answer = ask(pool, method, *arguments, "--rtol 1e-12 --max-evals 1e13 --timeout 1", exit=3)
    assert answer["status"] == "timeout"
    assert abs(answer["value"] - PI**3 / 6) <= 2 * answer["error"] < 1


def test_points_fixes_the_size(pool):
    assert ask(pool, "qmc", BUMP, CUBE, bump(), "--points 1e6 --rtol 0.1")["evaluations"] == 2**20
    answer = ask(pool, "vegas", BUMP, SPACE, bump(), "--points 4096 --rtol 1e-12", exit=3)
    assert 4096 <= answer["evaluations"] <= 2 * 4096
    refusal = ask(pool, "qmc", BUMP, CUBE, bump(), "--points 1e6 --max-evals 1e3", exit=2)
    assert "max-evals" in refusal["message"]


@slow
def test_more_than_2_to_the_32_points_in_a_replicate(pool):
    if pool.backend == "cpu":
        pytest.skip("takes minutes on a CPU")
    answer = ask(pool, "qmc", "x>0.3", "x=0:1", {}, f"--points {2**37}")
    assert answer["evaluations"] == 2**37 and abs(answer["value"] - 0.7) <= 2**-33


@pytest.mark.parametrize("method, formula, limits, parameters, options", [
    ("qmc", BUMP, CUBE, bump(), "--rtol 1e-7"),
    ("vegas", TWO_PEAKS, f"x1..x4={LINE}", dict(a=-70, v=2, b=500, w=0.01), "--rtol 1e-4"),
    ("vegas", "x^2+y^2<1", "x=-2:2 y=-2:2", {}, "--rtol 2e-5"),
], ids=["even", "channels", "strata"])
def test_bits_depend_on_the_seed_alone(pools, method, formula, limits, parameters, options):
    def outcome(workers, seed):
        answer = ask(pools(workers), method, formula, limits, parameters,
                     f"{options} --seed {seed}")
        return answer["value"], answer["error"], answer["evaluations"]

    assert len({outcome(workers, 1) for workers in (1, 2, 3, 4)}) == 1
    assert outcome(2, 2)[0] != outcome(2, 1)[0]
