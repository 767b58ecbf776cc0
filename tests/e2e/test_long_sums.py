"""Sums that are written out, with more features than a kernel watches."""
import math

import pytest


def test_a_sum_of_waves_is_right(pool):
    turns = range(1, 601)
    answer = pool.ask("integrate", "+".join(f"sin({k}*x)/{k}" for k in turns), "x=0:1")
    true = math.fsum((1 - math.cos(k)) / k**2 for k in turns)
    assert answer["value"] == pytest.approx(true, rel=1e-10)


@pytest.mark.parametrize("place", [0.0137, 0.5312, 0.9871])
@pytest.mark.parametrize("needle, mass", [("exp(-((x-{})*1e6)^2)", math.sqrt(math.pi) / 1e6),
                                          ("sin(exp(-((x-{})*1e6)^2)/1e4)*1e4", 1.77245385e-6)])
def test_a_needle_after_many_gentle_terms_is_found(pool, place, needle, mass):
    turns = range(1, 401)
    formula = "+".join([*(f"exp(-x/{k})/{k}^2" for k in turns), needle.format(place)])
    true = math.fsum(-math.expm1(-1 / k) / k for k in turns) + mass
    assert pool.ask("integrate", formula, "x=0:1")["value"] == pytest.approx(true, rel=1e-10)
