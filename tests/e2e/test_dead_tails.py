"""A long formula's oscillating tail is passed over quickly where an exponential has killed it."""

import math

import mpmath
import pytest

# `one` is 1, and makes a formula long.
LONG = "t=x/(1+x); one=(sin(t)^2+cos(t)^2)*(cosh(t)^2-sinh(t)^2)*exp(log(2+tanh(t)))/(2+tanh(t)); "
HESTON = """z=u-0.5j; b=1.8+0.325j*z; d=sqrt(b^2+0.25*(z*z+1j*z)); g=(b-d)/(b+d); h=exp(-d*T);
    f=exp((0.09*((b-d)*T-2*log((1-g*h)/(1-g)))+0.04*(b-d)*(1-h)/(1-g*h))/0.25);
    real(exp(1j*u*k)*f)/(u*u+0.25)"""


def heston(u, years, k):
    z = u - 0.5j
    b = 1.8 + 0.325j * z
    d = mpmath.sqrt(b * b + 0.25 * (z * z + 1j * z))
    g, h = (b - d) / (b + d), mpmath.exp(-d * years)
    f = mpmath.exp((0.09 * ((b - d) * years - 2 * mpmath.log((1 - g * h) / (1 - g)))
                    + 0.04 * (b - d) * (1 - h) / (1 - g * h)) / 0.25)
    return (mpmath.exp(1j * u * k) * f).real / (u * u + 0.25)


@pytest.mark.parametrize("years, k", [(1, -0.05), (0.1, 0.3)])
def test_an_option_price_takes_few_evaluations(pool, years, k):
    answer = pool.ask("integrate", HESTON, "u=0:inf", "--param", f"T={years}", "--param", f"k={k}")
    cuts = [0, 1, 4, 16, *range(50, 1100, 50)]
    exact = float(mpmath.quad(lambda u: heston(u, years, k), cuts, method="gauss-legendre"))
    assert abs(answer["value"] - exact) <= answer["error"] + 1e-14
    assert answer["evaluations"] < 3000


@pytest.mark.parametrize("formula, exact", [
    ("exp(-x)*cos(x)", 0.5),
    ("exp(-x)^0.001*cos(x/100)", 1e-3 / (1e-6 + 1e-4)),
    ("exp(-x)*cos(x)+sin(x)/x", 0.5 + math.pi / 2),
    ("(exp(-x)+exp(-(x-3e3)^2/2))*cos(x)",
     0.5 + math.sqrt(2 * math.pi / math.e) * math.cos(3e3)),
    ("exp(-x)*cos(x)+(x>3e3)*(x<3001)", 1.5)])
@pytest.mark.parametrize("factor", [LONG + "one", "1"], ids=["long", "short"])
def test_what_lives_on_is_counted(pool, factor, formula, exact):
    answer = pool.ask("integrate", f"{factor}*({formula})", "x=0:inf")
    assert abs(answer["value"] - exact) <= answer["error"] <= 1e-9 * abs(exact)


@pytest.mark.parametrize("rest", ["1e-40*sin(x)", "(x/1e100)^4*sin(x)"])
def test_a_faint_tail_that_diverges_is_flagged(pool, rest):
    pool.ask("integrate", f"{LONG}one*(exp(-x)*cos(x)+{rest})", "x=0:inf", exit=3)


def test_survival_under_a_seasonal_hazard(pool):
    """Its inner integral is beyond reach only where the integrand is long dead."""
    answer = pool.ask("integrate", "exp(-integral(t=0:x, 1+0.5*sin(t)))", "x=0:inf")
    exact = mpmath.quad(lambda x: mpmath.exp(-x - 0.5 * (1 - mpmath.cos(x))), range(0, 61, 3))
    assert abs(answer["value"] - exact) <= answer["error"] < 1e-10
