"""Components of a vector in several variables share their points, and each meets its tolerance."""

import math

import numpy as np
import pytest

# exp(-x-y), by a costly loop.
COSTLY = "p = exp(-(x+y)*sum(i=1:400, cos(i*x)^2 + sin(i*x)^2)/400)"
MASS, MEAN = 1 - 1 / math.e, 1 - 2 / math.e


def ask_on_both(pools, *words):
    one, three = (pools(workers).ask("integrate", *words) for workers in (1, 3))
    for field in ("value", "error", "evaluations"):
        assert one[field] == three[field]
    return one


def test_cubature_gives_components_of_any_size_and_sign_for_the_points_of_one(pools):
    options = ["x=0:1", "y=0:1", "--method", "cubature", "--rtol", "1e-9"]
    answer = ask_on_both(pools, f"{COSTLY}; [p, -1e-30*x*p, 1e30*x*y*p, (x-y+1)*p]", *options)
    truths = [MASS**2, -1e-30 * MEAN * MASS, 1e30 * MEAN**2, MASS**2]
    np.testing.assert_allclose(answer["value"], truths, rtol=1e-9)
    assert np.all(answer["error"] <= 1e-9 * np.abs(truths))
    alone = pools(1).ask("integrate", f"{COSTLY}; x*y*p", *options)
    assert answer["evaluations"] <= 2 * alone["evaluations"]


def test_sampling_gives_moments_and_a_complex_value(pools):
    answer = ask_on_both(pools, "p = exp(-sum(i=1:8, x[i])); [p, x1*p, exp(1j*x2)*p]", "x1..x8=0:1",
                         "--method", "qmc", "--rtol", "1e-4")
    wave = (1 - np.exp(1j - 1)) / (1 - 1j)
    found = np.array(answer["value"]) + 1j * np.array(answer["imag"])
    np.testing.assert_allclose(found, MASS**7 * np.array([MASS, MEAN, wave]), rtol=1e-4)


def test_a_component_that_diverges_is_named_and_spares_the_others(pool):
    answer = pool.ask("integrate", f"{COSTLY}; [p, p/(x*y), x*p]", "x=0:1", "y=0:1", exit=3)
    assert answer["status"] == "divergent" and "component 1" in answer["message"]
    assert answer["value"][::2] == pytest.approx([MASS**2, MEAN * MASS], rel=1e-6)
