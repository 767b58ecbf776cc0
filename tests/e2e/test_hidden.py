"""What nodes can step over in several variables: layers, dips, far tails and ridges."""

import itertools
import math
import operator

import mpmath as mp
import numpy
import pytest

from corpus import judge_cases, read_cases

CASES = read_cases("hidden.tsv")
# Too much work for a short test.
COSTLY = {"quad2d-fast-lattice-wave", "watson-octant", "mayer-lennard-jones-3d", "two-scale-3d"}
SQUARE = "x=0:1 y=0:1"
PLANE = "x=-inf:inf y=-inf:inf"
ROOT_PI = math.sqrt(math.pi)


def integrate(pool, formula, limits, *options, exit=0):
    return pool.ask("integrate", formula, *limits.split(), *options, exit=exit)


def assert_honest(answer, value):
    assert abs(float(answer["value"]) - value) <= float(answer["error"])


@pytest.mark.parametrize("name", sorted({case["class"] for case in CASES}))
def test_auto_is_right(pool, name):
    cases = [case for case in CASES if case["class"] == name and case["id"] not in COSTLY]
    assert judge_cases(pool, cases, 1e8) == {}


@pytest.mark.slow
def test_auto_is_right_on_the_costly_ones(pool):
    assert judge_cases(pool, [case for case in CASES if case["id"] in COSTLY], 2e9) == {}


@pytest.mark.parametrize("method", ["cubature", "qmc", "vegas"])
@pytest.mark.parametrize("formula, limits, value", [
    ("tanh(1e7*x)*(1+y)", SQUARE, 1.5 * (1 - math.log(2) / 1e7)),
    ("y*(1-(erf((x-0.37)*1e12)-erf((x-0.370001)*1e12))/2)", SQUARE, 0.5 - 5e-7),
    ("y*tanh((x-0.37)/2e-7)^2", SQUARE, 0.5 - 2e-7),
    ("exp(-x-y)+1e-15*exp(-(x+y)/1e4)", "x=0:inf y=0:inf", 1 + 1e-7),
    # The second term lies far out along a slanted line.
    ("u=0.6*x+0.8*y; v=0.6*y-0.8*x; (exp(-u^2)+1e-9*exp(-(u/1e3)^2))*exp(-v^2)", PLANE,
     math.pi * (1 + 1e-6))])
def test_every_method_finds_it_or_says_that_it_may_have_missed_it(pool, formula, limits, value,
                                                                  method):
    answer = integrate(pool, formula, limits, "--method", method, "--rtol", 1e-8,
                       "--max-evals", 2e6, exit=(0, 3))
    assert_honest(answer, value)


@pytest.mark.parametrize("method", ["cubature", "qmc", "vegas"])
@pytest.mark.parametrize("formula, limits, value", [
    ("x^2*y+1e-8*x^-0.99*(1+y)", SQUARE, 1 / 6 + 1.5e-6),
    ("x^2*y+1e-8*abs(x-y)^-0.99", SQUARE, 1 / 6 + 2e-6 / 1.01),
    ("1+1e-9*(x*y)^-0.99", SQUARE, 1 + 1e-5),
    ("1+1e-7*(x+y+z)^-2.99", SQUARE + " z=0:1",
     1 + 1e-7 * (3 ** 0.01 - 3 * 2 ** 0.01 + 3) / (1.99 * 0.99 * 0.01)),
    ("exp(-x^2-y^2)*(1+1e-6*(x^2+y^2)^-0.99)", "x=0:inf y=0:inf",
     math.pi / 4 * (1 + 1e-6 * math.gamma(0.01))),
    ("exp(-x^2-y^2)+1e-7*(1+x^2+y^2)^-1.01", PLANE, math.pi * (1 + 1e-5))])
def test_a_faint_pole_or_tail_that_fades_slowly_is_counted(pool, formula, limits, value, method):
    answer = integrate(pool, formula, limits, "--method", method, "--max-evals", 5e6, exit=(0, 3))
    if answer["error"] == "inf":
        assert answer["status"] not in ("converged", "divergent")
    else:
        assert_honest(answer, value)


def test_a_step_is_resolved_on_both_sides_where_its_limits_meet(pool):
    slopes, width = (1.3, 0.5, -0.6), 2e-8
    answer = integrate(pool, f"erfc((1.3*x+0.5*y-0.6*z-0.7)/{width})", SQUARE + " z=0:1",
                       "--method", "cubature", "--rtol", 1e-10)
    # Twice the volume below the plane. The width changes that by its square.
    corners = sum((-1) ** sum(corner) * max(0, 0.7 - sum(map(operator.mul, slopes, corner))) ** 3
                  for corner in itertools.product((0, 1), repeat=3))
    assert answer["value"] == pytest.approx(corners / (3 * math.prod(slopes)), rel=1e-10)


@pytest.mark.parametrize("formula, value", [
    ("x+tanh((x+y-0.5)/1e-9)", 0.5 + 0.75),
    ("x+0.1*exp(-((x+y-0.5)/1e-4)^2)", 0.5 + 0.1 * 0.5e-4 * ROOT_PI),
    ("x*y-0.1*exp(-((x-0.3)^2+(y-0.6)^2)/1e-5)", 0.25 - 1e-6 * math.pi)])
def test_cubature_follows_thin_slanted_layers_and_spots(pool, formula, value):
    answer = integrate(pool, formula, SQUARE, "--method", "cubature", "--rtol", 1e-8,
                       "--max-evals", 3e6)
    assert answer["value"] == pytest.approx(value, rel=1e-8)


def test_a_layer_is_weighed_where_its_region_has_mass(pool):
    formula = ("exp(-(x-1.903)^2/2)*(tanh(y/2.898e-5)*exp(-y))*exp(-0.6342*z^2)"
               "-0.09099*exp(-(x-1.501)^2/2)*exp(-2.353*z^2)"
               "*(exp(-4.551*y)*(1+137400*exp(-((y-0.6546)/4.684e-6)^2)))")
    first = (1 - 2.898e-5 * math.log(2)) / math.sqrt(0.6342)
    second = (1 / 4.551 + 137400 * 4.684e-6 * ROOT_PI * math.exp(-4.551 * 0.6546)) / 2.353 ** 0.5
    answer = integrate(pool, formula, "x=-inf:inf y=0:inf z=0:inf", "--method", "cubature")
    assert answer["value"] == pytest.approx(math.pi / 2 ** 0.5 * (first - 0.09099 * second), 1e-6)


@pytest.mark.parametrize("method", ["qmc", "vegas"])
def test_a_narrow_support_along_a_singular_face_is_found(pool, method):
    formula = ("u=(z-7)/5e-7; (exp(-z^2)+1e6*where(abs(u)<1,sqrt(1-u^2),0))"
               "*exp(-v^2-w^2)*y/sqrt(x)")
    answer = integrate(pool, formula, SQUARE + " z=-inf:inf v=-inf:inf w=-inf:inf", "--method",
                       method, "--rtol", 5e-3)
    assert answer["value"] == pytest.approx(math.pi * (ROOT_PI + math.pi / 4), rel=5e-3)


@pytest.mark.parametrize("factor, share", [
    ("1+16*(abs((x+y-z)/6e-4)<1)", 1 + 16 * math.erf(6e-4 / math.sqrt(3))),
    ("(0.3*x+0.3*y-0.3*z<0.3)*(x+y-z>-1)", math.erf(1 / math.sqrt(3))),
    ("x+y+z<1e15", 1)])
def test_seams_that_are_parallel_or_far_away_lose_no_mass(pool, factor, share):
    answer = integrate(pool, f"exp(-x^2-y^2-z^2)*({factor})", PLANE + " z=-inf:inf", "--method",
                       "cubature")
    assert answer["value"] == pytest.approx(share * ROOT_PI ** 3, rel=1e-6)


def test_the_kinks_where_a_thin_slab_crosses_another_seam_are_cut(pool):
    answer = integrate(pool, "exp(-x^2-y^2)*(1+2e5*(abs(0.6*x-0.8*y-0.3)<1e-6))", PLANE,
                       "--method", "cubature", "--rtol", 1e-8, "--max-evals", 2e6)
    assert answer["value"] == pytest.approx(math.pi + 0.4 * ROOT_PI * math.exp(-0.09), rel=1e-8)


@pytest.mark.parametrize("limits, options", [
    ("x=0:inf y=0:inf", ["--param=a=1000"]), ("x=0:inf", ["--param=a=1234", "--param=y=0"]),
    ("x=0:2000", ["--sweep=a=1500:1500:1", "--param=y=0"])])
def test_a_peak_that_overflows_on_a_background_that_underflows_is_found(pool, limits, options):
    answer = integrate(pool, "exp(-x-y)*(1+exp(a-100*(x-a)^2)/1000)", limits, *options)
    assert numpy.ravel(answer["value"]) == pytest.approx([1 + 1e-4 * ROOT_PI * math.exp(0.0025)])


def test_a_step_at_a_limit_is_found_though_its_denominator_is_a_factor(pool):
    answer = integrate(pool, "z=1e7*x; y*z/sqrt(z^2+1)", SQUARE, "--method", "cubature", "--rtol",
                       1e-9)
    assert answer["value"] == pytest.approx((1 - 1e-7) / 2, rel=1e-9)


SIX = "x1..x6=-inf:inf"
ROTATION = "u=0.28*y-0.96*x; v=-0.96*y-0.28*x; "


@pytest.mark.parametrize("formula, limits, value", [
    # A sheet that cuts the axes far from where its mass is.
    ("exp(-sum(i=1:6, x[i]^2))*(1+1e5*exp(-((x1+x2+x3+x4+x5+x6/2-2)/1e-5)^2))", SIX,
     math.pi ** 3 * (1 + math.exp(-4 / 5.25) / math.sqrt(5.25))),
    # A slanted needle, which a climb meets far from its top.
    (ROTATION + "exp(-u^2-v^2-z^2)+1e8*max(0,1-((u+6.5)/2e-5)^2)*exp(-2*v^2-((z+8)/1e-4)^2)",
     PLANE + " z=-inf:inf", ROOT_PI ** 3 + 0.8 / 3 * math.pi / math.sqrt(2)),
    # The first term underflows wherever the search begins.
    ("u=(y-6e6)/1e6; exp(-u^2)*(exp(-x^2)*erfc(-u/0.02)+1e5*exp(-((x+7)/1e-6)^2))", PLANE,
     1.1e6 * math.pi),
    ("u=(y-6e6)/1e6; exp(-u^2)*(exp(-x^2)*2/(1+exp(-u/1e-3))+1e5*exp(-((x+7)/1e-6)^2))", PLANE,
     1.1e6 * math.pi),
    # The second cancels to zero in doubles.
    ("x/cosh(y)+1e30*(1e-8*x-sin(1e-8*x))*max(0,1-((y+4)/3e-6)^2)", "x=0:1 y=-inf:inf",
     math.pi / 2 + 1 / 6)])
def test_sampling_counts_the_mass_that_its_maps_leave_out(pool, formula, limits, value):
    assert_honest(integrate(pool, formula, limits, "--method", "vegas", "--rtol", 1e-3,
                            "--max-evals", 1e6, exit=(0, 3)), value)


def test_the_flank_of_a_peak_is_followed_out_along_a_second_scale(pool):
    formula = ("2.607/cosh((x-2.706)/0.008157)^2*(exp(-z)+3.362e-12*exp(-(z/2.242e11)^2))"
               "+0.2602*x*exp(-0.373*x)*(1+2.991*y)*(abs((z-71.96)/0.002452)<1)")
    value = (2.607 * 2 * 0.008157 * (1 + 3.362e-12 * 2.242e11 * ROOT_PI / 2)
             + 0.2602 / 0.373 ** 2 * (1 + 2.991 / 2) * 2 * 0.002452)
    answer = integrate(pool, formula, "x=0:inf y=0:1 z=0:inf", "--method", "cubature")
    assert answer["value"] == pytest.approx(value, rel=1e-6)


def test_two_terms_with_wide_tails_along_different_axes_both_count(pool):
    formula = ("x*exp(-2*x)*(exp(-y^2)+1e-6/(1+(y/6e5)^2))"
               "+0.01*(exp(-x)+1e-6/(1+(x/4e5)^2))*exp(-4*y^2)")
    value = (ROOT_PI + 0.6 * math.pi) / 4 + 0.01 * (1 + 0.2 * math.pi) * ROOT_PI / 2
    answer = integrate(pool, formula, "x=0:inf y=-inf:inf", "--method", "cubature", "--rtol", 1e-4)
    assert answer["value"] == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize("tail", ["1/(1+x)", "1/sqrt(1+x^2)"])
def test_a_sweep_finds_a_divergent_tail_that_is_fainter_than_the_tolerance(pool, tail):
    answer = integrate(pool, f"exp(-x)+a*{tail}", "x=0:inf", "--sweep=a=0:1e-12:2", "--rtol", 1e-6,
                       exit=3)
    assert answer["statuses"] == ["converged", "divergent"]


def test_a_power_tail_that_is_cut_off_far_out_is_not_taken_to_go_on(pool):
    answer = integrate(pool, "erf(1e5/x)*(1+y)/x^2", "x=1:inf y=0:1", "--method", "cubature")
    assert answer["value"] == pytest.approx(1.5 * (1 - 1e-5 / ROOT_PI), rel=1e-6)


@pytest.mark.slow
def test_an_audit_that_runs_out_of_work_while_it_finds_mass_allows_no_convergence(pool):
    formula = ("u=(x+0.02)^2+y^2; where(u<1,exp(-3*u)*(1+30*exp(-((u-0.2)/0.002)^2))"
               "+0.16*(1-exp(-((u-0.95)/5e-8)^2)/2),0)")
    value = math.pi / 2 * (-math.expm1(-3) / 3 + 0.06 * ROOT_PI * math.exp(-0.6 + 0.003 ** 2)
                           + 0.16 * (1 - 2.5e-8 * ROOT_PI))
    assert_honest(integrate(pool, formula, "x=-1.25:1.25 y=0:1", "--method", "cubature", "--rtol",
                            1e-10, "--max-evals", 2e7, exit=(0, 3)), value)


@pytest.mark.parametrize("option", ["--param=a=1e-11", "--sweep=a=1e-11:1e-11:1"])
def test_a_faint_pole_that_is_cut_off_beside_a_limit_is_followed(pool, option):
    answer = integrate(pool, "1+1e-17/x^2*exp(-(a/x)^2)", "x=0:1", option)
    assert numpy.ravel(answer["value"]) == pytest.approx([1 + 1e-6 * ROOT_PI / 2], rel=1e-10)


def test_a_dip_in_one_turn_of_a_long_loop_is_found(pool):
    formula = "y*(1-sum(i=1:300, exp(-((x-0.37*i)/1e-6)^2))/2)"
    answer = integrate(pool, formula, SQUARE, "--method", "cubature", "--rtol", 1e-8)
    assert answer["value"] == pytest.approx((1 - 1e-6 * ROOT_PI) / 2, rel=1e-8)


def test_points_that_the_rule_did_not_choose_find_what_the_formula_does_not_show(pool):
    """No place is watched in a loop within a loop, and the dip is no deeper than the slope."""
    formula = "y-0.1*sum(j=1:300, sum(k=j:j, exp(-((x-0.37*k^2)/1e-3)^2)))"
    answer = integrate(pool, formula, SQUARE, "--method", "cubature")
    assert answer["value"] == pytest.approx(0.5 - 1e-4 * ROOT_PI, rel=1e-6)


@pytest.mark.parametrize("method", ["cubature", "vegas"])
@pytest.mark.parametrize("formula, limits", [
    ("(exp(-x)+1e-10/((2+x)*log(2+x)))*(1+y)", "x=0:inf y=0:1"),
    ("u=0.6*x+0.8*y; v=0.6*y-0.8*x; (exp(-u^2)+1e-11/sqrt(1+u^2))/cosh(v)", PLANE)])
def test_a_faint_tail_with_no_end_is_not_passed_over(pool, formula, limits, method):
    answer = integrate(pool, formula, limits, "--method", method, "--rtol", 1e-3, exit=3)
    assert answer["status"] in ("divergent", "roundoff")


@pytest.mark.parametrize("formula", [
    "1+1e-9/x+1e-9*y/x", "1+1e-9/abs(x-0.3)+1e-9*y/abs(x-0.3)", "1+x^-0.5+1e-12*y/x",
    "1+abs(x-0.3)^-0.5+1e-12*y/abs(x-0.3)"])
def test_a_faint_pole_with_no_integral_is_found_where_other_terms_have_poles(pool, formula):
    answer = integrate(pool, formula, SQUARE, "--method", "vegas", "--rtol", 1e-4, exit=3)
    assert answer["status"] == "divergent"


@pytest.mark.parametrize("method", ["cubature", "vegas"])
def test_an_inner_term_that_is_level_until_it_overflows_hides_no_peak(pool, method):
    def integrand(s):
        g = mp.atan(s) / s
        return mp.acos(1 / (1 + mp.tanh(g) / g)) * mp.exp(-s / 30)
    answer = integrate(pool, "s=x^2+y^2; g=atan(s)/s; acos(1/(1+tanh(g)/g))*exp(-s/30)/pi", PLANE,
                       "--method", method, "--rtol", 1e-4)
    assert answer["value"] == pytest.approx(float(mp.quad(integrand, [0, 1, 30, mp.inf])), rel=1e-4)


def test_a_term_whose_endless_tail_is_cancelled_is_not_taken_to_diverge_at_its_pole(pool):
    formula = "s=x^2+y^2; L=log(1+exp(1+s)); (1-tanh(1/s)-1/tanh(L)+1/L)/sqrt(s)/(1+s^2)^0.25"
    assert integrate(pool, formula, PLANE, "--max-evals", 1e6, exit=(0, 3))["status"] != "divergent"


def test_terms_whose_poles_cancel_are_not_called_divergent(pool):
    answer = integrate(pool, "s=x+y; (log(s+sqrt(1+s^2))-s)/s^4", "x=0:inf y=0:inf", "--max-evals",
                       2e6, exit=(0, 3))
    assert answer["status"] == "roundoff" or answer["value"] == pytest.approx(-0.5, rel=1e-6)


@pytest.mark.parametrize("formula, limits, value", [
    ("u*exp(-(w-u)^2)", "u=0:1 w=-inf+u:inf+u", ROOT_PI / 2),
    ("(1+u*(w-2*u))*(w-2*u)^-0.9", "u=0:1 w=2*u:2*u+1", 10 + 1 / 2.2),
    ("u*w", "u=1e6:1e6+1 w=u:u+1e-12", 1e-12 * (1e12 + 1e6 + 1 / 3))])
def test_limits_that_move_together_lose_nothing(pool, formula, limits, value):
    assert integrate(pool, formula, limits)["value"] == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("formula, limits, value", [
    ("sin(x)/x*exp(-y-z)", "x=0:inf y=0:inf z=0:y", math.pi / 4),
    ("-x^-0.999/(1+y^2)", "x=0:1 y=0:inf", -500 * math.pi)])
def test_auto_integrates_a_hard_product_factor_by_factor(pool, formula, limits, value):
    answer = integrate(pool, formula, limits)
    assert answer["value"] == pytest.approx(value, rel=1e-6)
    assert_honest(answer, value)


def test_the_items_of_a_sweep_share_their_factors(pool):
    answer = integrate(pool, "gamma(2.5)*sin(x)/x*y^a", "x=0:inf y=0:b", "--sweep", "a=1:3:3",
                       "--sweep", "b=1:2:3")
    values = [math.gamma(2.5) * math.pi / 2 * b ** (a + 1) / (a + 1)
              for a, b in ((1, 1), (2, 1.5), (3, 2))]
    assert answer["value"] == pytest.approx(values, rel=1e-6)


def test_the_checks_give_the_same_bits_on_any_number_of_workers(pools):
    request = ("y*exp(-z-3*exp(-((x-0.37)/1e-4)^2))+(x-sin(x))/x^3/(1+z)^3", SQUARE + " z=0:inf",
               "--method", "cubature")
    answers = [integrate(pools(workers), *request) for workers in (1, 2, 3, 4)]
    assert len({(a["value"], a["error"], a["evaluations"]) for a in answers}) == 1


@pytest.mark.parametrize("limit", [1, 11, 12, 200])
def test_auto_keeps_to_the_smallest_budgets(pool, limit):
    answer = integrate(pool, "x^3+y*y*y<1", SQUARE, "--max-evals", limit, exit=3)
    assert answer["status"] == "max_evals" and answer["evaluations"] <= limit


def test_every_range_may_be_written_out(pool):
    limits = " ".join(f"x{k}=0:{1 + (k == 1000)}" for k in range(1, 1001))
    assert integrate(pool, "x1*x1000", limits)["value"] == pytest.approx(1, rel=1e-3)
