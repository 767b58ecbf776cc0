"""The analysis sees through the gamma and error functions' kin: edges, lines, poles and waves."""
import itertools
import math

import mpmath as mp
import numpy as np
import pytest

from arrays import get, put
from truths_error import wofz

PI, ROOT_PI = math.pi, math.sqrt(math.pi)
QUICK = [
    ("gammaincc(1e12, x) - gammaincc(1e12, x + 3e6)", "x=0:inf", 3e6),
    ("real(wofz((x - 3.3 + 1e-7j)/1e-6))", "x=-inf:inf", 1e-6 * ROOT_PI),
    ("0.5 - fresnel_c(x)", "x=0:inf", 0),
]
SLOW = [
    ("gammaincc(1e6, x)", "x=0:inf", 1e6),
    ("gammainc(1e10, x)*gammaincc(1e10, x)", "x=0:1e13",
     mp.gamma(1e10 + 0.5) / mp.gamma(1e10) / ROOT_PI),
    ("1 - gammainc(2.5, x)", "x=0:inf", 2.5),
    ("gammainc(0.01, x)/x^1.005*exp(-x)", "x=0:inf",
     mp.gamma(0.005) / mp.gamma(1.01) * 2 ** -0.005 * mp.hyp2f1(1, 0.005, 1.01, 0.5)),
    ("gammainc(x, 1e8)*gammaincc(x, 1e8)", "x=0:1e10", 1e4 / ROOT_PI),
    ("betainc(3e9, 7e9, x)", "x=0:1", 0.7),
    ("betainc(3e12, 7e12, x + 1e-6) - betainc(3e12, 7e12, x)", "x=0:0.9", 1e-6),
    ("1 - betainc(2, 1e12, x)", "x=0:1", 2 / (2 + 1e12)),
    ("betaincc(2, 0.01, x)/(1 - x)", "x=0:1", mp.digamma(2.01) - mp.digamma(0.01)),
    ("beta(x, 2)", "x=1:inf", math.log(2)),
    ("real(wofz((x - 700 + 1e-3j)/1e-9))", "x=-inf:inf", 1e-9 * ROOT_PI),
    ("1 + real(wofz((x - 0.3 + 1e-12j)/1e-7))", "x=0:1", 1 + 1e-7 * ROOT_PI),
    ("real(wofz(x - 2j))*exp(-x^2)", "x=-inf:inf",
     ROOT_PI * mp.erfc(-2 / mp.sqrt(2)) * mp.exp(2) / mp.sqrt(2)),
    ("real(wofz((x - 0.4 + 1e-6j)/1e-5))*y", "x=-inf:inf y=0:1", 0.5e-5 * ROOT_PI),
    ("1 - erf(x*(1 + 0.9j))", "x=0:inf", 1 / (ROOT_PI * (1 + 0.9j))),
    ("erfc(x*(1 + 0.5j))", "x=0:40", 1 / (ROOT_PI * (1 + 0.5j))),
    ("imag(erfc(x*(1 + 1j)))", "x=0:inf", -0.5 / ROOT_PI),
    ("abs(gamma(0.5 + 1j*x))^2", "x=-inf:inf", PI),
    ("gamma(1.5 + 1j*x)*2^(-1.5 - 1j*x)", "x=-inf:inf", 2 * PI * math.exp(-2)),
    ("gamma(1e-7 + 1j*(x - 0.3))", "x=-inf:inf", 2 * PI / math.e),
    ("imag(gamma(x + 1e-9j))", "x=-2.5:-1.7",
     -PI / 2 + 1e-9 * (mp.gamma(-1.7) - mp.gamma(-2.5))),
    ("imag(loggamma(-2.5 + 1j*x))", "x=-1:2",
     mp.quad(lambda t: mp.loggamma(-2.5 + 1j * t).imag, [1, 2])),
    ("digamma(x + 1e-8j)", "x=-3.5:1", mp.loggamma(1 + 1e-8j) - mp.loggamma(-3.5 + 1e-8j)),
    ("gammaln(x)", "x=0:1", math.log(2 * PI) / 2),
    ("x*digamma(x)", "x=0:1", -math.log(2 * PI) / 2),
    ("0.5 - fresnel_s(x)", "x=0:inf", 1 / PI),
    ("fresnel_s(x)/x^2", "x=0:inf", PI / 4),
    ("fresnel_c(x)/x^1.5", "x=0:inf", (2 / PI) ** 0.25 * mp.gamma(0.25) * mp.cos(PI / 8)),
    ("(0.5 - fresnel_c(x))^2 + (0.5 - fresnel_s(x))^2", "x=0:inf", 1 / PI),
    ("fresnel_c(x)", "x=0:300", 300 * mp.fresnelc(300)),
    ("dawsn(x)/x", "x=0:inf", PI ** 1.5 / 4),
    ("dawsn(1e7*(x - 0.3))^2", "x=-inf:inf", 1e-7 * PI / 4 * math.sqrt(PI / 2)),
    ("erfi(x)*exp(-2*x^2)", "x=0:20", mp.acoth(mp.sqrt(2)) / mp.sqrt(2 * PI)),
    ("erfi(x)*exp(-x^2)/x", "x=0:inf", PI / 2),
    ("expit(-x)*exp(x)/(1 + x^2)", "x=-inf:inf", PI / 2),
    ("erfinv(x)^2", "x=-1:1", 1),
    ("ndtri(x)^4", "x=0:1", 3),
    ("log_ndtr(x)*exp(-x^2/2)", "x=-inf:inf", -math.sqrt(2 * PI)),
    ("logit(x)^2", "x=0:1", PI ** 2 / 3),
    ("(1 - expit(1e8*(x - 0.3)))*expit(1e8*(x - 0.3))", "x=0:1", 1e-8),
    ("logaddexp(0, -1e6*abs(x - 0.3))", "x=0:1", PI ** 2 / 6e6),
    ("diff(spence(x), x)", "x=0:2", -PI ** 2 / 4),
    ("diff(diff(diff(loggamma(x + 1j), x), x), x)", "x=-2.5:3",
     mp.psi(1, 3 + 1j) - mp.psi(1, -2.5 + 1j)),
    ("diff(wofz(x), x)", "x=0:inf", -1),
    ("xlogy(x, x)", "x=0:1", -0.25),
    ("lambertw(x)/x^1.5", "x=0:inf", 2 * math.sqrt(2 * PI)),
    ("1/(1 + lambertw(x))", "x=-1/e:0", 1 - 1 / math.e),
    ("spence(x)", "x=0:1", PI ** 2 / 6 - 1),
    ("zeta(x) - 1", "x=2:inf", 0.605521788882600447699549),
    ("zeta(x)*sqrt(x - 1)", "x=1:2",
     mp.quad(lambda t: 2 * t * t * mp.zeta(1 + t * t), [0, 1], method="gauss-legendre")),
]
DIVERGENT = [("fresnel_s(x)/x", "x=1:inf"), ("fresnel_c(x)", "x=0:inf"), ("zeta(x)", "x=0:2.3"),
             ("digamma(x)", "x=-1.7:-0.2"), ("beta(x, 0.3)", "x=-1.2:-0.5"),
             ("abs(gamma(-1 + 1j*x))", "x=-1:2"), ("imag(wofz(x + 1j))", "x=0:inf")]


@pytest.mark.parametrize("formula, limits, value", [
    *QUICK, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW)])
def test_an_integral_with_a_closed_form(pool, formula, limits, value):
    tolerance = ["--rtol", "1e-8", "--atol", 0 if value else 1e-9]
    answer = pool.ask("integrate", formula, *limits.split(), *tolerance)
    found = complex(answer["value"], answer.get("imag", 0))
    assert abs(found - complex(value)) <= (1e-8 * abs(value) or 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("formula, limits", DIVERGENT)
def test_a_divergent_integral_is_flagged(pool, formula, limits):
    assert pool.ask("integrate", formula, limits, exit=3)["status"] != "converged"


@pytest.mark.slow
def test_an_underflow_is_told_from_a_zero(pool):
    formula = "gammainc(a, max(x - b, 0))"
    assert pool.ask("integrate", formula, "x=0:1", "--param", "a=2", "--param", "b=2")["value"] == 0
    tiny = pool.ask("integrate", formula, "x=0:1", "--param", "a=900", "--param", "b=0.5", exit=3)
    assert "too small" in tiny["message"]


def test_complex_arguments_in_kernels(pools):
    """Each is within a few units in the last place, times its condition number."""
    functions = {"wofz": (wofz, 2), "erf": (mp.erf, 2), "erfc": (mp.erfc, 2),
                 "loggamma": (mp.loggamma, 0), "gamma": (mp.gamma, 1.5), "digamma": (mp.digamma, 0)}
    sizes = [1e-9, 0.4, 1.1, 5.3, 17.5]
    points = [complex(a, b) for a, b in itertools.product([*sizes, *np.negative(sizes)], repeat=2)]
    rows = [(2 * k + part, z.real, z.imag)
            for k in range(len(functions)) for z in points for part in (0, 1)]
    choices = "".join(f"where(k=={2 * k + i}, {part}({name}(z)), "
                      for k, name in enumerate(functions)
                      for i, part in enumerate(["real", "imag"]))
    results = []
    for pool in pools(1), pools(3):
        for column, values in zip("kab", np.array(rows).T):
            put(pool, column, values, "--no-persist")
        pool.ask("eval", "computed", f"z = a + 1j*b; {choices}0{')' * 2 * len(functions)}",
                 "--no-persist")
        results.append(get(pool, "computed"))
        for column in "k", "a", "b", "computed":
            pool.ask("rm", column)
    assert results[0].tobytes() == results[1].tobytes()
    computed = results[0].view(complex).reshape(len(functions), -1)
    for (name, (function, power)), values in zip(functions.items(), computed, strict=True):
        for z, value in zip(points, values, strict=True):
            true = complex(function(mp.mpc(z)))
            assert abs(value - true) <= (24 + 2 * abs(z) ** power) * 2 ** -52 * abs(true), (name, z)
