"""Each section of docs/examples.md runs as it is written, and gives values known otherwise."""

import io
import os
import re
import statistics
import subprocess

import numpy as np
import pytest
from mpmath import mp

from harness import GPUQ, PATIENCE
from test_documented_examples import WORKED_EXAMPLES, code_lines

SECTIONS = dict(re.findall(r"^## (.*?):(.*?)(?=^## |\Z)", WORKED_EXAMPLES.read_text(), re.M | re.S))


def column(printed, name="value"):
    """Of the table that a sweep prints last."""
    table = printed[re.search(r"^.*\tvalue\t", printed, re.M).start():]
    return np.genfromtxt(io.StringIO(table), delimiter="\t", names=True)[name]


def check_cosmology(printed, _):
    """The table is of w = -1 + 0.3*z/(1+z), and its spline is within 1e-8 of that."""
    def hubble(z):
        return 70 * mp.sqrt(0.3 * (1 + z)**3 + 0.7 * (1 + z)**0.9 * mp.exp(-0.9 * z / (1 + z)))

    distances = [(1 + z) * mp.quad(lambda t: 299792.458 / hubble(t), [0, z]) for z in (0.5, 1, 2)]
    assert column(printed) == pytest.approx(distances, rel=1e-8)


def check_optics(_, folder):
    table = np.load(folder / "focus.npy")
    assert table.shape == (21, 11, 2, 6)
    nodes, weights = np.polynomial.legendre.leggauss(48)
    half_angle = np.arcsin(0.95) / 2
    s, c = np.sin(half_angle * (1 + nodes)), np.cos(half_angle * (1 + nodes))
    waves = (half_angle * weights * np.sqrt(c) * s
             * np.exp(2j * np.pi * np.outer(np.linspace(-1, 1, 11), c)))
    for r, field in zip(np.linspace(0, 2, 21), table[..., 3]):
        j0, j1 = (np.array([float(j(2 * np.pi * r * x)) for x in s]) for j in (mp.j0, mp.j1))
        assert field == pytest.approx(waves @ np.transpose([c * j1, 1j * s * j0]), abs=1e-10)


def merton_call(strike, spot=100, vol=0.2, rate=0.03):
    """Given the number of jumps, the price is that of Black and Scholes."""
    years, jumps_a_year, mean, deviation = map(mp.mpf, (0.5, 0.8, -0.1, 0.15))
    expected, log_growth = jumps_a_year * years, mean + deviation**2 / 2
    total = 0
    for n in range(25):
        forward = spot * mp.exp(rate * years + n * log_growth - expected * mp.expm1(log_growth))
        spread = mp.sqrt(vol**2 * years + n * deviation**2)
        d = mp.log(forward / strike) / spread + spread / 2
        total += expected**n / mp.fac(n) * (forward * mp.ncdf(d) - strike * mp.ncdf(d - spread))
    return mp.exp(-expected - rate * years) * total


def check_finance(printed, _):
    for name, orders in [("value", (0, 0, 0)), ("grad_S", (1, 0, 0)), ("grad_vol", (0, 1, 0)),
                         ("grad_r", (0, 0, 1))]:
        expected = [mp.diff(merton_call, (strike, 100, 0.2, 0.03), (0, *orders))
                    for strike in (90, 100, 110)]
        assert column(printed, name) == pytest.approx(expected, rel=1e-10)


def check_statistics(printed, _):
    """The likelihood is nil beyond the priors' ranges, which leaves a Gaussian and a gamma."""
    n = np.arange(1, 10001)
    sine = np.sin(n / 10)
    signal = 0.08 * sine + [statistics.NormalDist().inv_cdf(p) for p in n * 0.6180339887498949 % 1]

    def over_the_noise(power, scatter):
        return (mp.loggamma(power / 2) - power / 2 * mp.log(scatter / 2) - mp.log(2 * mp.log(100))
                - power / 2 * mp.log(2 * mp.pi))

    unexplained = signal @ signal - (signal @ sine)**2 / (sine @ sine)
    expected = [over_the_noise(len(n) - 1, unexplained) - mp.log(2 * mp.sqrt(sine @ sine)),
                over_the_noise(len(n), signal @ signal)]
    assert [float(line) for line in printed.splitlines()[-2:]] == pytest.approx(expected, abs=1e-6)


def check_lattice(printed, _):
    expected = [mp.ellipk(energy**2 / 16) / (2 * mp.pi) for energy in (0.5, 1.5, 2.5, 3.5)]
    assert column(printed) == pytest.approx(expected, rel=1e-10)


def check_plasma(printed, _):
    """u*exp(-u)*(K0(u) - K1(u)) is an antiderivative of exp(-u)*K0(u), and is -1 at zero."""
    def share_above(u):
        return u * mp.exp(-u) * (mp.besselk(1, u) - mp.besselk(0, u))

    expected = [share_above(1 / t) - share_above(5 / t) for t in np.geomspace(0.1, 100, 7)]
    assert column(printed) == pytest.approx(expected, rel=1e-10, abs=0)


CHECKS = {"Cosmology": check_cosmology, "Optics": check_optics, "Finance": check_finance,
          "Statistics": check_statistics, "Condensed matter": check_lattice,
          "Plasma physics": check_plasma}
SLOW_TO_COMPILE = {"Cosmology", "Statistics", "Condensed matter"}


@pytest.mark.parametrize("field", [
    pytest.param(field, marks=[pytest.mark.slow] * (field in SLOW_TO_COMPILE))
    for field in SECTIONS])
def test_worked_example(start_daemon, tmp_path, field):
    env = start_daemon(0).env
    script = "\n".join(code_lines(SECTIONS[field]))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True,
                          env=env | {"PATH": f"{GPUQ.parent}{os.pathsep}{env['PATH']}"},
                          stdin=subprocess.DEVNULL, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    CHECKS[field](done.stdout, tmp_path)
