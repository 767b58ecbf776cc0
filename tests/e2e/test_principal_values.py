"""--pv, against closed forms."""

import math

import mpmath as mp
import numpy as np
import pytest

from test_derivatives import case, slow


def of_two_poles(b):
    """Of 1/((x - 1)(x - b)) from 0 to 3."""
    with mp.workdps(40):
        b = mp.mpf(b)
        return float(mp.log((3 - b) / (2 * b)) / (b - 1))


@pytest.mark.parametrize("formula, options, expected", [
    # Each pole is only near its double.
    case("1/(x^2-2)", "x=0:3 --pv x=sqrt(2) --rtol 1e-12",
         math.log((3 - 2 ** 0.5) / (3 + 2 ** 0.5)) / 8 ** 0.5, slow),
    case("tan(x)", "x=0:2 --pv x=pi/2 --rtol 1e-12", -math.log(-math.cos(2))),
    case("1/sin(x)", "x=1:4 --pv x=pi", math.log(-math.tan(2) / math.tan(0.5)), slow),
    case("1/log(x)", "x=0:2 --pv x=1 --rtol 1e-13", mp.li(2), slow),
    # Reversed limits, and poles outside the range and close to its ends.
    case("1/(x-c)", "x=3:0 --sweep c=-1,0.5,1e-9,2.999999,4 --pv x=c",
         [math.log(abs(c / (3 - c))) for c in (-1, 0.5, 1e-9, 2.999999, 4)], slow),
    case("1/((x-1)*(x-1.000001))", "x=0:3 --pv x=1,1.000001 --rtol 1e-6", of_two_poles("1.000001"),
         slow),
    case("x^2/(sqrt(1-x^2)*(x-0.999))", "x=-1:1 --pv x=0.999", 0.999 * math.pi, slow),
    case("exp(1j*x)/(x-1)", "x=-inf:inf --pv x=1", 1j * math.pi * np.exp(1j), slow),
    case("cos(x)/(1-x^2)", "x=-inf:inf --pv x=-1,1", math.pi * math.sin(1), slow),
    # The two sides round their residues differently.
    case("-2*(x-m)/w^2*exp(-((x-m)/w)^2)/(x-c)",
         "x=-inf:inf --pv x=c --param m=0.7636 --param c=0.7669 --param w=0.1473 --rtol 1e-9",
         mp.diff(lambda c: -mp.pi * mp.exp(-((c - 0.7636) / 0.1473) ** 2)
                 * mp.erfi((c - 0.7636) / 0.1473), 0.7669), slow),
    case("exp(x)", "x=0:3 --pv x=1,1,7", math.expm1(3), slow),
    case("x/(y-x)", "x=0:1 y=0:1 --pv y=x", -0.5, slow),
    case("y/(x-1)", "x=0:3 y=0:x --pv x=1", (7.5 + math.log(2)) / 2, slow),
    case("1/(cosh(2.5*x)*(y-0.2+0.078j)*(y-1.163))", "x=-inf:inf y=-inf:inf --pv y=1.163",
         1j * math.pi ** 2 / 2.5 / (0.963 + 0.078j), slow),
    case("exp(x)/x", "x=-1:1 --pv x=0 --method qmc --rtol 1e-4", 2 * mp.shi(1), slow),
])
def test_a_simple_pole_has_its_principal_value(pool, formula, options, expected):
    answer = pool.ask("integrate", formula, *options)
    got = np.array(answer["value"]) + 1j * np.array(answer.get("imag", 0))
    expected = np.array(expected, dtype=complex)
    assert np.all(abs(got - expected) <= np.array(answer["error"]) + 1e-15 * abs(expected))


def test_a_fixed_rule_may_have_a_point_on_the_pole(pool):
    answer = pool.ask("integrate", "exp(x)/x", "x=-1:1", "--pv", "x=0", "--method", "simpson",
                      "--points", "10000")
    assert answer["value"] == pytest.approx(float(2 * mp.shi(1)), rel=1e-9)


@pytest.mark.parametrize("region, square, jump", [
    ("x=0:3", 1e-9, 0), ("x=0:3", 0, 1e-5), ("x=1:3", 0, 0), ("x=0:1+2^-52", 0, 0)])
def test_what_has_no_principal_value_diverges(pool, region, square, jump):
    answer = pool.ask("integrate", "(1+j*(x>1)+s/(x-1))/(x-1)", region, "--pv", "x=1",
                      "--param", f"s={square}", "--param", f"j={jump}", exit=3)
    assert answer["status"] == "divergent"


def test_too_many_poles_are_refused(pool):
    poles = ",".join(str(k) for k in range(1, 66))
    answer = pool.ask("integrate", "1/sin(pi*x)", "x=0.5:66", "--pv", f"x={poles}", exit=2)
    assert "the limit is 64" in answer["message"]
