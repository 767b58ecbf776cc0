"""Fits a cosmology to simulated supernovae, and draws the fit and its confidence regions.

    python fit_supernovae.py [FIGURE.png]

The model is an ordinary function for quad. Given arrays, one call computes all the distances: 300
for a step of the fit, and 270,000 for the map of chi-squared. Needs SciPy and Matplotlib.
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import curve_fit

from gpuq import integrate

HUBBLE_DISTANCE = 4283.0  # in Mpc
MATTER, W = 0.3, -1.0  # from which the data are simulated
SCATTER = 0.1  # in magnitudes


def inverse_expansion_rate(z: Any, matter: Any, w: Any) -> Any:
    return 1 / np.sqrt(matter * (1 + z) ** 3 + (1 - matter) * (1 + z) ** (3 + 3 * w))


def distance_modulus(redshift: Any, matter: Any, w: Any) -> Any:
    comoving, _ = integrate.quad(inverse_expansion_rate, 0, redshift, args=(matter, w))
    return 5 * np.log10(HUBBLE_DISTANCE * (1 + redshift) * comoving) + 25


def main(path: str) -> None:
    random = np.random.default_rng(1)
    redshifts = np.sort(random.uniform(0.02, 1.5, 300))
    observed = distance_modulus(redshifts, MATTER, W) + random.normal(0, SCATTER, redshifts.size)

    best, covariance = curve_fit(distance_modulus, redshifts, observed, p0=(0.5, -0.5))
    for name, value, variance in zip(("matter", "w"), best, np.diag(covariance), strict=True):
        print(f"{name} = {value:.3f} +- {np.sqrt(variance):.3f}")

    matters, ws = np.linspace(0.15, 0.45, 30), np.linspace(-1.5, -0.6, 30)
    models = distance_modulus(redshifts, matters[:, None], ws[:, None, None])
    chi_squared = np.sum(((observed - models) / SCATTER) ** 2, axis=-1)

    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.errorbar(redshifts, observed, SCATTER, fmt=".", alpha=0.4, label="simulated")
    left.plot(redshifts, distance_modulus(redshifts, *best), zorder=3, label="fit")
    left.set(xlabel="redshift", ylabel="distance modulus")
    left.legend()
    levels = [0, 2.30, 6.18, 11.83]  # 68, 95 and 99.7% for two parameters
    right.contourf(matters, ws, chi_squared - chi_squared.min(), levels, cmap="Blues_r")
    right.plot(MATTER, W, "+", color="tab:orange", markersize=12, label="truth")
    right.set(xlabel="matter density", ylabel="w")
    right.legend()
    figure.savefig(path)
    print(f"drawn in {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "supernovae.png")
