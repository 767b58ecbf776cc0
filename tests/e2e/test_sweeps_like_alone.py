"""Items that are easily missed, in a sweep and alone."""

import numpy as np
import pytest

from sweeps import sweep


def test_the_narrow_centre_of_a_damped_wave_is_found(pool, tmp_path):
    formula, exact = "1+a*sinc(a*(x-0.3))^4", 1 + 2 * np.pi / 3
    got = sweep(pool, tmp_path, formula, "x=0:1", "--rtol", 1e-3, a="log:1e3:1e11:5")
    assert got.converged.all()
    assert (abs(got.values - exact) <= got.errors).all()
    alone = pool.ask("integrate", formula, "x=0:1", "--rtol", 1e-3, "--param", "a=1e7")
    assert abs(alone["value"] - exact) <= alone["error"]


@pytest.mark.parametrize("formula, exact", [("j0(x-a)", 2), ("sinc(x)+sinc(x-a)", 2 * np.pi)])
def test_a_tail_begins_past_the_centre_of_a_damped_wave(pool, formula, exact):
    answer = pool.ask("integrate", formula, "x=-inf:inf", "--rtol", 1e-6, "--max-evals", 3e5,
                      "--param", "a=10^4.5", exit=(0, 3))
    assert answer["status"] == "max_evals" or abs(answer["value"] - exact) <= answer["error"]
    answer = pool.ask("integrate", formula, "x=-inf:inf", "--rtol", 1e-6, "--param", "a=2000")
    assert abs(answer["value"] - exact) <= answer["error"]


@pytest.mark.parametrize("method", ["qmc", "vegas"])
def test_a_time_out_that_is_not_reached_changes_no_bit(pool, tmp_path, method):
    plain, timed = (sweep(pool, tmp_path, "exp(a*x*y*z)", "x=0:1 y=0:1 z=0:1", "--method", method,
                          "--rtol", 1e-2, "--max-evals", 1e7, *options, a="1:2:3")
                    for options in ((), ("--timeout", 600)))
    assert timed.converged.all()
    assert timed.values.tobytes() == plain.values.tobytes()
    assert timed.errors.tobytes() == plain.errors.tobytes()


@pytest.mark.parametrize("formula, exact", [
    ("abs(sin(a*x))*exp(-x)", lambda a: a / (1 + a * a) / np.tanh(np.pi / 2 / a)),
    ("0.75*exp(-a*x)/(1.25-cos(x))",
     lambda a: 1 / a + 2 * sum(a / (a * a + k * k) / 2**k for k in range(1, 50)))])
def test_endless_kinks_and_dips_cost_little_more_than_alone(pool, tmp_path, formula, exact):
    got = sweep(pool, tmp_path, formula, "x=0:inf", a="0.5:2:4")
    assert got.values == pytest.approx(exact(got.a), rel=1e-10)
    assert got.answer["evaluations"] < 4 * 2500


@pytest.mark.parametrize("factor", ["(x+a)-(x-1)", "abs((x+a)-(x-1))", "1/(1/((x+a)-(x-1)))"])
def test_a_variable_may_cancel_beside_a_singular_end(pool, tmp_path, factor):
    got = sweep(pool, tmp_path, f"({factor})*(1-x)^-0.25", "x=0:1", a="1:2:5")
    assert got.converged.all()
    assert (abs(got.values - (np.linspace(1, 2, 5) + 1) / 0.75) <= got.errors).all()
