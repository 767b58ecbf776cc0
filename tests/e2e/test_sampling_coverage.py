"""How often the error of qmc and vegas covers the true one, on random integrands."""

import pytest

import genz

# Each family in another number of variables, since each pair costs a compile.
FAMILIES = {"oscillatory": 6, "product-peak": 3, "corner-peak": 4, "gaussian": 5, "continuous": 8,
            "discontinuous": 2} | dict.fromkeys(genz.ONE_VARIABLE, 1)
# A member stops where its own error first meets the tolerance, or else at the limit. Each run
# has its own seed, since members that share their points tend to miss together.
SETTINGS = [("1e-2", "1e5"), ("1e-3", "2e5"), ("1e-5", "1e5")] * 3


@pytest.mark.parametrize("method", ["qmc", "vegas"])
@pytest.mark.parametrize("count", [10, pytest.param(70, marks=pytest.mark.slow)])
def test_the_error_covers_the_truth(pool, tmp_path, method, count):
    results = []
    for family, dims in FAMILIES.items():
        own = []
        for seed, (rtol, limit) in enumerate(SETTINGS):
            own += genz.integrate(pool, genz.members(family, dims, count, seed), tmp_path,
                                  "--method", method, "--rtol", rtol, "--max-evals", limit,
                                  "--seed", str(count + seed))
        print(f"{family}: {genz.coverage(own):.3f} covered, "
              f"{sum(r.converged for r in own) / len(own):.2f} converged")
        assert genz.coverage(own) >= 0.94, family
        results += own

    converged = [r for r in results if r.converged]
    assert len(results) >= 1000 and len(converged) >= len(results) / 3
    assert genz.coverage(results) >= 0.98 and genz.coverage(converged) >= 0.98
    assert all(abs(r.value - r.member.value) <= 10 * r.error for r in converged)
