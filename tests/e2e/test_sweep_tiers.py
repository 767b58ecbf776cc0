"""Sweeps in one variable whose items are hard: the later tiers, and the sharing of time."""

import mpmath as mp
import numpy as np
import pytest

from hard_sweeps import LOOPS, OSCILLATING, SINGULAR, TRAPS
from standin import StandIn
from sweeps import FULL_METHOD, sweep

KINDS = SINGULAR | OSCILLATING | LOOPS
ITEMS = 7
# The full method takes seconds over these.
SLOW_TRAPS = {"faint-mean", "far-peak", "far-peak-on-the-wave", "far-near-pole", "far-edge",
              "pole-in-a-loop", "near-pole-in-a-loop", "divergent-mean", "large-order"}
# Between them, these come to every part of the later tiers' kernel.
EVERY_PART = ["singular-start", "slow-tail-with-a-logarithm", "beats", "inside", "peaks-in-a-loop"]
KNOTS = np.linspace(0, 10, 1000)
HEIGHTS = np.exp(-KNOTS / 3) * (2 + np.sin(KNOTS))


def ask_kind(daemon, folder, kind):
    formula, limits, run = KINDS[kind][:3]
    return sweep(daemon, folder, formula, limits, a=f"{run}:{ITEMS}")


def assert_within_errors(exact, points, values, errors):
    with mp.workdps(40):
        for a, value, error in zip(points, values, errors):
            truth = exact(mp.mpf(a))
            assert truth is not None and abs(value - truth) <= error, f"at a = {a}"


def bits(got):
    return got.values.tobytes(), got.errors.tobytes(), got.answer["evaluations"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_item_is_right_and_cheap(pool, tmp_path, kind):
    got = ask_kind(pool, tmp_path, kind)
    assert got.converged.all()
    assert_within_errors(KINDS[kind][3], got.a, got.values, got.errors)
    assert got.answer["evaluations"] <= ITEMS * KINDS[kind][4]


@pytest.mark.parametrize("trap", [pytest.param(name, marks=pytest.mark.slow)
                                  if name in SLOW_TRAPS else name for name in TRAPS])
def test_no_item_is_settled_wrongly(pool, trap):
    formula, limits, run, exact = TRAPS[trap]
    answer = pool.ask("integrate", formula, limits, "--sweep", f"a={run}:{ITEMS}",
                      "--max-evals", 1e4 if "loop" in trap else 1e6, exit=(0, 3))
    columns = answer["sweep"]["a"], answer["value"], answer["error"]
    settled = [status == "converged" for status in answer["statuses"]]
    assert_within_errors(exact, *(np.array(column, float)[settled] for column in columns))


def test_a_part_of_a_complex_tail_may_be_zero(pool):
    answer = pool.ask("integrate", "exp(1j*a*x)/(1+x^2)", "x=-inf:inf", "--sweep", "a=1:3:3")
    assert answer["value"] == pytest.approx(np.pi * np.exp(-np.arange(1, 4)), rel=1e-10)
    assert answer["imag"] == pytest.approx([0] * 3, abs=1e-11)
    assert answer["evaluations"] < 3 * 60000


def test_logarithms_far_out_of_range_are_found_in_any_order(pool, tmp_path):
    powers = np.random.default_rng(1).uniform(10, 1e5, 300)
    got = sweep(pool, tmp_path, "a*log(x)-x", "x=0:inf", "--log", "--rtol", 1e-8, a=powers)
    assert got.converged.all()
    assert_within_errors(lambda a: mp.loggamma(a + 1), got.a, got.values, got.errors)


# ---- Tables ----

def table_sweep(daemon, folder, formula, rtol, heights=HEIGHTS):
    np.save(folder / "xs.npy", KNOTS)
    np.save(folder / "ys.npy", heights)
    return sweep(daemon, folder, formula, "x=0:10", "--rtol", rtol, "--file", folder / "xs.npy",
                 "--file", folder / "ys.npy", a="0.5:2:4")


def knot_by_knot(integrand, heights, rates):
    nodes, weights = np.polynomial.legendre.leggauss(10)
    widths = np.diff(KNOTS)[:, None]
    x = KNOTS[:-1, None] + widths * (nodes + 1) / 2
    return np.array([np.sum(integrand(np.interp(x, KNOTS, heights), x, a) * weights * widths / 2)
                     for a in rates])


@pytest.mark.parametrize("rtol, evaluations", [(1e-3, 200), (1e-5, 1000), (1e-10, 26000)])
def test_the_cost_of_a_table_follows_the_tolerance(pool, tmp_path, rtol, evaluations):
    got = table_sweep(pool, tmp_path, "interp(x,xs,ys)*exp(-a*x)", rtol)
    truth = knot_by_knot(lambda t, x, a: t * np.exp(-a * x), HEIGHTS, got.a)
    assert np.all(abs(got.values - truth) <= got.errors)
    assert got.answer["evaluations"] <= 4 * evaluations


@pytest.mark.parametrize("heights", [
    HEIGHTS + 1e-4 * np.random.default_rng(1).normal(size=KNOTS.size),
    HEIGHTS + 0.003 * (np.arange(KNOTS.size) == 417),
    HEIGHTS + 50 * (np.arange(KNOTS.size) == 417),
    HEIGHTS + 0.003 * (-1) ** np.arange(KNOTS.size),
], ids=["noise", "blip", "spike", "zigzag"])
@pytest.mark.parametrize("formula, integrand", [
    ("interp(x,xs,ys)^3*exp(-a*x)", lambda t, x, a: t**3 * np.exp(-a * x)),
    ("interp(x,xs,ys)*(2+cos(100*pi*a*x))", lambda t, x, a: t * (2 + np.cos(100 * np.pi * a * x))),
], ids=["cubed", "in-step"])
def test_what_a_fit_leaves_out_of_a_table_is_counted(pool, tmp_path, heights, formula, integrand):
    got = table_sweep(pool, tmp_path, formula, 1e-4, heights)
    assert np.all(abs(got.values - knot_by_knot(integrand, heights, got.a)) <= got.errors)


# ---- The same bits ----

def ask_every_part(daemon, folder):
    return [bits(ask_kind(daemon, folder, kind)) for kind in EVERY_PART] + [
        bits(table_sweep(daemon, folder, "interp(x,xs,ys)*exp(-a*x)", 1e-6))]


def test_items_have_the_same_bits_on_any_number_of_workers(pools, tmp_path):
    assert ask_every_part(pools(1), tmp_path) == ask_every_part(pools(3), tmp_path)


@pytest.mark.slow
def test_both_forms_give_the_same_bits(start_daemon, tmp_path):
    interpreted, compiled = (ask_every_part(start_daemon(config={"kernels": form}), tmp_path)
                             for form in ("interpreted", "compiled"))
    assert interpreted == compiled


@pytest.mark.slow
@pytest.mark.parametrize("form", ["interpreted", "compiled"])
def test_a_warp_gives_an_item_the_bits_that_a_thread_does(tmp_path, form):
    formula, limits, _, exact = KINDS["singular-start"][:4]
    with StandIn(tmp_path).running(config={"kernels": form}) as daemon:
        few = sweep(daemon, tmp_path, formula, limits, a=[1.5])
        many = sweep(daemon, tmp_path, formula, limits, a=[1.5] * 50)  # too many for a warp each
    assert_within_errors(exact, few.a, few.values, few.errors)
    assert set(zip(many.values, many.errors)) == {(few.values[0], few.errors[0])}


# ---- Sharing the time ----

@pytest.mark.slow
def test_a_hard_item_starves_none_that_a_kernel_can_settle(pool, tmp_path):
    rates = np.zeros(140_000)
    rates[[0, 5, 135_000]] = 1e9
    got = sweep(pool, tmp_path, "x+(sin(a*x)>0.3)", "x=0:1", "--timeout", 2, "--max-evals", 1e12,
                a=rates, exit=3)
    assert np.array_equal(got.converged, rates == 0)
    assert got.answer["missed"] == 3


def test_a_hard_item_starves_none_of_the_full_method(pool, tmp_path):
    rates = np.zeros(40)
    rates[:3] = 1e9
    got = sweep(pool, tmp_path, "x+(sin(a*x)>0.3)", "x=0:1", *FULL_METHOD, "--timeout", 1,
                "--max-evals", 1e12, a=rates, exit=3)
    assert np.array_equal(got.converged, rates == 0)
    assert got.values[3:] == pytest.approx(0.5)
    assert np.isfinite(got.values[:3]).all(), "each hard one has had its turn"
    assert got.answer["message"].count("item 0:") == 1
