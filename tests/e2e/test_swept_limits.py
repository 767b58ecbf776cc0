"""Limits that are worked out from swept values are rounded, and the error counts that."""

import mpmath
import numpy as np
import pytest

from sweeps import sweep

FAR = [1, 100, 1e5, 1e9, 1e12, 1e15, 1e17, 1e30, 3]


@pytest.mark.parametrize("formula, limits, options", [
    ("1", "x=a:a+0.1", ()),
    ("2*y", "x=a-0.05:a+0.05 y=0:1", ()),
    ("2*y", "y=0:1 x=a:a+0.1", ("--method", "qmc", "--rtol", 1e-3))])
def test_a_short_range_far_out_is_right_or_flagged(pool, tmp_path, formula, limits, options):
    got = sweep(pool, tmp_path, formula, limits, *options, a=FAR, exit=3)
    assert got.converged[got.a <= 100].all() and not got.converged[got.a >= 1e15].any()
    assert not (np.abs(got.values - 0.1) > 1.01 * got.errors).any()


def test_limits_that_doubles_hold_lose_nothing(pool, tmp_path):
    got = sweep(pool, tmp_path, "1", "x=a:a+1", a=FAR[:6])
    assert got.values == pytest.approx(1, rel=1e-14)


def test_a_limit_that_cancels_is_flagged(pool, tmp_path):
    got = sweep(pool, tmp_path, "1", "x=0:a-sin(a)", a=[1, 2 ** -17], exit=3)
    with mpmath.workdps(40):
        exact = [float(a - mpmath.sin(a)) for a in got.a]
    assert list(got.converged) == [True, False]
    assert (np.abs(got.values - exact) <= 1.01 * got.errors).all()


def test_a_long_number_is_its_double(pool):
    assert repr(1e15 + 0.125) == "1000000000000000.1"
    assert pool.ask("integrate", "1", "x=1e15:1000000000000000.1")["value"] == 0.125
    pool.ask("integrate", "1", "x=1e15:1e15+0.1", exit=3)
