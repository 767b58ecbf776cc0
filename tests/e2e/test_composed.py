"""Integrals composed at random from hard features are never silently wrong."""

import os
import re

import pytest
from mpmath import mp

import composed
from hard_features import BLOCKS, DIGITS, HALF_LINE, LINE, RIDGES, UNIT
from run_composed import Budget, describe, judge, verdict

# Floors on the share that is right, so that flagging everything does not pass.
SHORT_RUN_LEAST_RIGHT = 0.65
LONG_RUN_LEAST_RIGHT = 0.75
# The sampling methods give a 99% bound, and a share of the cases goes to them.
MOST_NEAR = 0.005


def check_run(daemon, numbers, budget, threads, least_right, suite="plain"):
    count = len(numbers)
    outcomes = list(judge([daemon], 1, numbers, budget, threads, suite))
    verdicts = [outcome.verdict for outcome in outcomes]
    misses = "\n".join(describe(outcome, budget) for outcome in outcomes
                       if outcome.verdict in ("near", "wrong"))
    assert len(outcomes) == count
    assert verdicts.count("wrong") == 0, misses
    assert verdicts.count("near") <= MOST_NEAR * count, misses
    assert verdicts.count("right") >= least_right * count
    return outcomes


def test_a_short_run_has_nothing_wrong(pools):
    check_run(pools(1), range(240), Budget(500_000), 3, SHORT_RUN_LEAST_RIGHT)


@pytest.mark.slow
def test_a_long_run_has_nothing_wrong(pools):
    check_run(pools(1), range(20_000), Budget(2_000_000), max(3, os.cpu_count()),
              LONG_RUN_LEAST_RIGHT)


def test_a_group_is_repeatable_and_mostly_needs_one_kernel():
    groups = [composed.group(1, index) for index in range(20)]
    assert groups[7] == composed.group(1, 7) != composed.group(2, 7)
    assert all(len({case.formula for case in cases}) == 1 for cases in groups
               if cases[0].parameters)


@pytest.mark.parametrize("value, status, expected", [
    ("1e-3000", "converged", "wrong"), ("1e-3000", "roundoff", "right"),
    ("1e-3000", "max_evals", "flagged"), ("1e400", "converged", "wrong"),
    ("1", "divergent", "wrong"), ("1", "roundoff", "flagged"), ("diverges", "divergent", "right")])
def test_false_claims_of_zero_and_of_divergence_are_wrong(value, status, expected):
    case = composed.Case(0, set(), "", [], {}, [], "auto", 1e-6, 0, value)
    assert verdict(case, {"value": 0.0, "error": 0.0, "status": status}) == expected


FUNCTIONS = {name: getattr(mp, name) for name in (
    "sin cos tan asin atan sinh cosh tanh exp expm1 log log1p sqrt floor sign erf erfc sinc j0 j1 "
    "pi inf").split()} | {
    "normcdf": mp.ncdf, "lgamma": mp.loggamma, "jn": mp.besselj, "y0": lambda x: mp.bessely(0, x),
    "where": lambda condition, a, b: a if condition else b,
    "loop": lambda turns, body: mp.fsum(body(mp.mpf(i + 1)) for i in range(turns))}


def as_function(formula, numbers):
    """The very text that gpuq would get, as a function of `#` in mpmath."""
    text = re.sub(r"sum\(i=1:(\d+),", r"loop(\1, lambda i:", formula)
    return eval("lambda x: " + text.replace("^", "**").replace("#", "x"),
                FUNCTIONS | {name: mp.mpf(value) for name, value in numbers.items()})


CUTS = (0, 0.1, 0.5, 1, 4, 16, 40, 70, 100, 150, 1e4)


def quadrature(function, domain, places=()):
    low, high = map(mp.mpf, domain)
    cuts = {sign * mp.mpf(cut) for sign in (1, -1) for cut in CUTS}
    cuts |= {place + steps * width for place, width in places for steps in (-8, -1, 0, 1, 8)}
    cuts = sorted({low, high} | {cut for cut in cuts if low < cut < high})

    def with_spare_digits(x):
        """For the formulas that cancel. A node may round onto a singular cut."""
        with mp.workdps(100):
            return 0 if x in cuts else function(x)

    with mp.workdps(25):
        # mp.quad aims at an absolute error.
        scale = abs(mp.quad(with_spare_digits, cuts, maxdegree=1))
        return scale * mp.quad(lambda x: with_spare_digits(x) / scale, cuts, maxdegree=5)


def windowed_quadrature(function):
    """Over the half line: a smooth window leaves out an oscillating tail, which sums to little."""
    with mp.workdps(15):
        return mp.quad(lambda x: function(x) * mp.erfc((x - 120) / 20) / 2, range(0, 220, 4),
                       method="gauss-legendre", maxdegree=3)


CONVERGENT = [block for block in BLOCKS if block.kind != "divergent"]


@pytest.mark.uninstrumented
@pytest.mark.parametrize("blocks, seeds", [
    pytest.param(CONVERGENT[::9], 1, id="some"),
    pytest.param(CONVERGENT, 4, id="all", marks=pytest.mark.slow)])
def test_closed_forms_agree_with_quadrature(blocks, seeds):
    for block in blocks:
        for seed in range(seeds):
            check_block(block, seed)


def check_block(block, seed):
    """On mild numbers, which quadrature can follow."""
    draw = composed.Draws(f"{block.name} {seed}", hardness=0.02 if block.kind == "beat" else 0.15)
    with mp.workdps(DIGITS):
        feature = block.make(draw)
        function = as_function(feature.formula, draw.numbers)
        if block.kind == "beat":
            found, rtol = windowed_quadrature(function), 1e-6
        else:
            found, rtol = quadrature(function, block.domain, feature.places), 1e-9
        assert abs(found / feature.value - 1) < rtol, (feature, draw.numbers, found)


@pytest.mark.parametrize("make", RIDGES)
def test_closed_forms_of_a_ridge_agree_with_its_formula(make):
    draw = composed.Draws(1)
    with mp.workdps(DIGITS):
        profile = make(draw)
        function = as_function(profile.formula, draw.numbers)
        for z, times in [(-1.3, 1), (0.4, 2), (2.1, 3), (-0.6, 4), (0.7, 5), (1.9, 6)]:
            derivative = mp.diff(lambda t: profile.antiderivative(t, times), z, times)
            assert abs(derivative - function(mp.mpf(z))) < 1e-15
        mean = quadrature(lambda t: function(t) * mp.npdf(t, 0.7, 1.6), LINE)
        assert abs(mean / profile.normal_mean(mp.mpf(0.7), mp.mpf(1.6)) - 1) < 1e-9


@pytest.mark.parametrize("domain", [UNIT, HALF_LINE, LINE], ids=":".join)
def test_substitutions_keep_the_integral(domain):
    exact = mp.sqrt(mp.pi) / 2 * (mp.erf(mp.mpf(domain[1]) - 1) - mp.erf(mp.mpf(domain[0]) - 1))
    for u, jacobian, limits in composed.SUBSTITUTIONS[domain]:
        function = as_function(f"exp(-(({u})-1)^2)*({jacobian})", {})
        # The integrands have died away by 40, and exp(-exp(x)) is slow to compute far out.
        ends = [max(-40, min(40, mp.mpf(limit))) if "exp" in u or "sinh" in u else mp.mpf(limit)
                for limit in limits]
        cuts = [ends[0], *(cut for cut in (-3, 0, 0.5, 1, 3) if ends[0] < cut < ends[1]), ends[1]]
        assert mp.quad(function, cuts) == pytest.approx(exact, rel=1e-7), u
