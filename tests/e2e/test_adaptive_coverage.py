"""The reported error covers the true one on random members of families with closed forms."""

import mpmath as mp
import numpy as np
import pytest

from sweeps import FULL_METHOD, sweep

MEMBERS = 150

# Each has a place u in (0, 1) and a strength a, which is 10 to a power between two bounds.
FAMILIES = {
    "genz-oscillatory": ("cos(2*pi*u+a*x)", (0, 2.5),
                         lambda a, u: (mp.sin(2 * mp.pi * u + a) - mp.sin(2 * mp.pi * u)) / a),
    "genz-product-peak": ("1/(a^-2+(x-u)^2)", (0, 7),
                          lambda a, u: a * (mp.atan(a * (1 - u)) + mp.atan(a * u))),
    "genz-corner-peak": ("u*(1+a*x)^-2", (0, 9), lambda a, u: u / (1 + a)),
    "genz-gaussian": ("exp(-(a*(x-u))^2)", (0, 7),
                      lambda a, u: mp.sqrt(mp.pi) / (2 * a) * (mp.erf(a - a * u) + mp.erf(a * u))),
    "genz-continuous": ("exp(-a*abs(x-u))", (0, 6),
                        lambda a, u: (2 - mp.exp(-a * u) - mp.exp(a * (u - 1))) / a),
    "genz-discontinuous": ("where(x>u,0,exp(a*x))", (-1, 2), lambda a, u: mp.expm1(a * u) / a),
    "spike-on-a-slope": ("x+a/cosh(a*(x-u))", (1, 7),
                         lambda a, u: 0.5 + mp.atan(mp.sinh(a - a * u)) + mp.atan(mp.sinh(a * u))),
    "power-inside": ("abs(x-u)^(a-1)", (-2, 0.5), lambda a, u: (u**a + (1 - u)**a) / a),
    "power-and-log-at-ends": ("x^(a-1)*(1-x)^(u-1)*log(x)", (-1.5, 0.5),
                              lambda a, u: mp.beta(a, u) * (mp.psi(0, a) - mp.psi(0, a + u))),
}


@pytest.mark.parametrize("route", [(), FULL_METHOD], ids=["kernel-loop", "full-method"])
@pytest.mark.parametrize("family", FAMILIES)
def test_error_covers_the_true_error(pool, tmp_path, family, route):
    formula, decades, exact = FAMILIES[family]
    random = np.random.default_rng(sorted(FAMILIES).index(family))
    a, u = 10 ** random.uniform(*decades, MEMBERS), random.uniform(0.01, 0.99, MEMBERS)
    a = (a - 1) + 1  # so that the formulas' a - 1 is exact
    u = (u - 1) + 1
    with mp.workdps(40):
        truth = np.array([float(exact(mp.mpf(p), mp.mpf(q))) for p, q in zip(a, u)])
    for rtol in (1e-3, 1e-6, 1e-10):
        got = sweep(pool, tmp_path, formula, "x=0:1", "--rtol", rtol, *route, exit=(0, 3), a=a, u=u)
        miss = abs(got.values - truth)
        assert np.mean(miss <= got.errors) >= 0.98, rtol
        assert np.mean(got.converged) >= 0.98, rtol
        assert np.all((miss <= rtol * abs(truth))[got.converged]), rtol
