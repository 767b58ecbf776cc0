"""The values that the benchmark's integrals must have. Each takes an array of the parameter a."""

import math

import numpy as np

TERMS = 40


def gauss_rule(edges, nodes):
    """The points and weights of a Gauss-Legendre rule on each panel."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    lower, half = edges[:-1, None], np.diff(edges)[:, None] / 2
    return (lower + half * (1 + points)).ravel(), (half * weights).ravel()


def planck_to_50(a):
    """pi^4 / 15, less the tail beyond 50 a; the tail's next term is e^-25 times smaller still."""
    t = 50 * a
    return (math.pi**4 / 15 - np.exp(-t) * (t**3 + 3 * t**2 + 6 * t + 6)) / a**4


def logarithm_over_root(_):
    """Of log(x)/sqrt(x)*cos(x) on 0:1, by the cosine's series."""
    return -sum((-1)**k / (math.factorial(2 * k) * (2 * k + 0.5)**2) for k in range(TERMS))


def singular_end(a):
    """Of (1-x)^-0.3*exp(a*x) on 0:1, by the series in 1-x."""
    return np.exp(a) * sum((-a)**k / (math.gamma(k + 1) * (k + 0.7)) for k in range(TERMS))


def singular_ends(a):
    """Of (x*(2-x))^-0.4*exp(a*x) on 0:2: the series in x-1 gives beta functions."""
    return np.exp(a) * math.gamma(0.6) * sum(
        a**(2 * k) / math.gamma(2 * k + 1) * math.gamma(k + 0.5) / math.gamma(k + 1.1)
        for k in range(TERMS))


def lattice_states(a):
    """A Lorentzian of width 0.05 in a+2*cos(x)+2*cos(y), which is the imaginary part of a pole.

    That has a closed form over y, and over x the trapezoid rule converges geometrically.
    """
    z = a[:, None] + 2 * np.cos(np.linspace(0, 2 * math.pi, 4096, endpoint=False)) + 0.05j
    return -4 * math.pi * (1 / (np.sqrt(z - 2) * np.sqrt(z + 2))).imag.mean(axis=1)


def density_of_sum(masses, terms):
    return np.fft.irfft(np.fft.rfft(masses / masses.sum()) ** terms)


def basket_option(a):
    """A call at the strike a on the mean of 16 log-normal values, by convolving their density."""
    s = np.arange(2**14) / 2**9
    with np.errstate(all="ignore"):
        masses = density_of_sum(np.nan_to_num(np.exp(-np.log(s)**2 / 0.02) / s), 16)
    return np.maximum(s / 16 - a[:, None], 0) @ masses


def gaussian_of_sum(_):
    """Of exp(-sum(x)^2/100) on the cube in 20 variables, by convolving 512 midpoints."""
    steps = np.arange(2**14)
    return np.exp(-((steps + 10) / 512)**2 / 100) @ density_of_sum(1.0 * (steps < 512), 20)


def reciprocal_of_squares(a):
    """Of 1/(a+sum(x^2)) on the cube in 10 variables, whose Laplace transform is a product."""
    t, weights = gauss_rule(np.linspace(0, 60, 61), 10)
    factor = np.sqrt(math.pi / (4 * t)) * np.vectorize(math.erf)(np.sqrt(t))
    return np.exp(-np.outer(a, t)) @ (weights * factor**10)
