"""Under a time-out, the full method gives each item of a sweep a slice of the time."""

import numpy as np
import pytest

from sweeps import FULL_METHOD, sweep

SQUARE = "x=0:1 y=0:1"
HARD = [0, 3, 10, 17]


@pytest.mark.parametrize("formula, limits, longer", [
    ("x+(sin(a*x)>0.3)", "x=0:1", 3e4),
    ("integral(t=0:1,abs(t+1-a*(1.2+x/3))^-0.9)", "x=0:1", 1),
    pytest.param("exp(1j*a*x*y)", SQUARE, 500, marks=pytest.mark.slow)])
def test_an_item_that_begins_again_keeps_its_bits(pool, tmp_path, formula, limits, longer):
    """So many items make the first slices shorter than the two longer items are."""
    rates = np.linspace(0, 0.1, 2000)
    rates[[0, 700]] = longer
    np.save(tmp_path / "a.npy", rates)
    got = []
    for options in (), ("--timeout", 60):
        answer = pool.ask("integrate", formula, *limits.split(), *FULL_METHOD, "--rtol", 1e-4,
                          "--sweep", f"a=@{tmp_path}/a.npy", "-o", tmp_path / "out.npy", *options)
        got.append((answer["evaluations"], answer["method"], (tmp_path / "out.npy").read_bytes()))
    assert got[0] == got[1]


@pytest.mark.slow
@pytest.mark.parametrize("formula, limits, options, hard", [
    ("integral(t=0:1,cos(a*t*x)/sqrt(t))", "x=0:1", (), 1e6),
    ("integral(t=0:1,cos(a*t*x*y))", SQUARE, (), 1e5),
    ("exp(1j*a*x*y)", SQUARE, FULL_METHOD, 1e6),
    ("cos(a*(x+y+z)^2)", f"{SQUARE} z=0:1", ("--method", "qmc", *FULL_METHOD), 1e5),
    ("abs(sin(a*x))*exp(-x)", "x=0:inf", (), 1e6)])
def test_hard_items_starve_no_easy_one(pool, tmp_path, formula, limits, options, hard):
    rates = np.linspace(0.1, 0.15, 20)
    rates[HARD] = hard
    np.save(tmp_path / "a.npy", rates)
    answer = pool.ask("integrate", formula, *limits.split(), *options, "--timeout", 3,
                      "--sweep", f"a=@{tmp_path}/a.npy", "-o", tmp_path / "out.npy", exit=3)
    assert np.array_equal(np.load(tmp_path / "out.npy")[:, -1] == 1, rates < hard), answer


@pytest.mark.slow
def test_failing_items_leave_the_others_their_second_chances(pool, tmp_path):
    got = sweep(pool, tmp_path, "integral(t=0:1,x*abs(t-0.3)^-0.9*cos(a*t))", "x=0:1", *FULL_METHOD,
                exit=3, a=[1e12] * 4 + [0])
    assert list(got.converged) == [False] * 4 + [True]
    assert got.values[-1] == pytest.approx(5 * (0.3 ** 0.1 + 0.7 ** 0.1), rel=1e-9)
