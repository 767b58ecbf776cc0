"""Complex numbers in kernels, against NumPy and closed forms."""

import cmath
import itertools
import math

import mpmath
import numpy as np
import pytest

from test_expressions import evaluate, selector

OPERATIONS = {
    "z/(1 - z)": lambda z: z / (1 - z), "sqrt(z)": np.sqrt, "log(-z)": lambda z: np.log(-z),
    "sqrt(-2*conj(z))": lambda z: np.sqrt(-2 * np.conj(z)), "arg(1 - z)": lambda z: np.angle(1 - z),
    "z^(0.3 - 1j)": lambda z: z ** (0.3 - 1j), "tanh(z)": np.tanh, "acos(z)": np.arccos,
}
MORE_OPERATIONS = {
    "exp(z)": np.exp, "expm1(z)": np.expm1, "log1p(z)": np.log1p, "log2(z)": np.log2,
    "log10(z)": np.log10, "sin(z)": np.sin, "cos(z)": np.cos, "tan(z)": np.tan, "sinh(z)": np.sinh,
    "cosh(z)": np.cosh, "asin(z)": np.arcsin, "atan(z)": np.arctan, "asinh(z)": np.arcsinh,
    "acosh(z)": np.arccosh, "atanh(z)": np.arctanh, "sinc(z)": lambda z: np.sin(z) / z,
    "z^-3": lambda z: z ** -3, "z^1.5": lambda z: z ** 1.5, "z^0.3": lambda z: z ** 0.3,
    "2^z": lambda z: 2 ** z, "z^z": lambda z: z ** z, "log(1/z)": lambda z: np.log(1 / z),
}


@pytest.mark.parametrize(
    "operations", [OPERATIONS, pytest.param(MORE_OPERATIONS, marks=pytest.mark.slow)],
    ids=["some", "more"])
def test_rows_match_numpy_on_both_sides_of_every_cut(pool, tmp_path, operations):
    steps = [-7.5, -1.25, -0.3, -0.0, 0.0, 0.6, 2.0]
    points = np.array([complex(x, y) for x, y in itertools.product(steps, steps) if x or y])
    k, part, z = (column.copy() for column in np.broadcast_arrays(
        np.arange(len(operations))[:, None, None] * 1.0, np.array([[0.0], [1.0]]), points))
    formula = f"z = complex(a, b); w = {selector(operations)}; where(part, imag(w), real(w))"
    got = evaluate(pool, tmp_path, formula, k=k, part=part, a=z.real.copy(), b=z.imag.copy())
    for (re, im), (text, truth) in zip(got, operations.items()):
        np.testing.assert_allclose(re + 1j * im, truth(points), rtol=2e-14, err_msg=text)


def test_reducers_take_complex_terms(pool):
    terms = 1 + np.exp(0.1j * np.arange(1, 1001)) * 1.5 / np.arange(1, 1001) ** 0.5
    z = "z = 1 + exp(0.1j*n)*1.5/sqrt(n);"
    answer = pool.ask("reduce", z + "abs(mean(z))", z + "imag(sum(z))", z + "arg(prod(z))",
                      z + "abs(prod(z))", "n=1:1000")
    assert [result["value"] for result in answer["results"]] == pytest.approx(
        [abs(terms.mean()), terms.sum().imag, np.angle(terms.prod()), abs(terms.prod())], rel=1e-12)
    refused = pool.run("reduce", "sum(exp(1j*n))", "n=1:3")
    assert refused.returncode == 2 and "real(...)" in refused.stderr


def values_of(answer):
    return np.array(answer["value"]) + 1j * np.array(answer["imag"])


def test_a_swept_offset_moves_a_branch_point_onto_the_axis(pool):
    """With h = 0 the sum's imaginary part is +0, whose conjugate lies below the cut."""
    answer = pool.ask("integrate", "z = x - 1 + 1j*h; 1/sqrt(z) + log(conj(z))", "x=0:3",
                      "--sweep", "h=0,1e-9,-1e-9,0.5")

    def primitive(z):
        return 2 * cmath.sqrt(z) + z.conjugate() * (cmath.log(z.conjugate()) - 1)

    expected = [primitive(complex(2, h)) - primitive(complex(-1, h)) for h in (0, 1e-9, -1e-9, 0.5)]
    assert values_of(answer) == pytest.approx(expected, rel=1e-10)


def test_a_weak_pole_beside_the_axis_is_found(pool):
    formula = "1 + 1e-6/(x - c)"
    c = 712.3 - 1e-9j
    answer = pool.ask("integrate", formula, "x=0:1000", "--param", "c=712.3-1e-9j")
    expected = 1000 + 1e-6 * (cmath.log(1000 - c) - cmath.log(-c))
    assert values_of(answer) == pytest.approx(expected, rel=1e-10)
    on_axis = pool.ask("integrate", formula, "x=0:1000", "--param", "c=712.3+0j", exit=3)
    assert on_axis["status"] == "divergent"


def euler_product(count):
    return mpmath.quad(lambda x: mpmath.rf(1 + 1j * x, count) / mpmath.factorial(count), [0, 1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("formula, limits, expected", [
    # The cut is crossed twice within 2e-4.
    ("arg(-1 + 1j*(1e-8 - (x - 0.3)^2)) + 0j", "x=0:1", lambda: 4e-4 * math.pi - math.pi
     + mpmath.quad(lambda x: mpmath.atan((x - 0.3) ** 2 - 1e-8), [0, 1])),
    ("log(exp(1j*x))", "x=0:100", lambda: 0.5j * (100 - 32 * math.pi) ** 2),
    ("exp(1j*x)/(x - 2 - 0.01j)", "x=-inf:inf", lambda: 2j * math.pi * cmath.exp(2j - 0.01)),
    ("x^(-0.5 + 3j)*exp(-x)", "x=0:inf", lambda: mpmath.gamma(0.5 + 3j)),
    ("1/(exp(x + 1j) + 1)", "x=0:inf", lambda: cmath.log(1 + cmath.exp(-1j))),
    ("1/(1e-200*(x + 1j))", "x=0:1", lambda: 1e200 * cmath.log(1 - 1j)),
    # Much of each of the next two lies where its denominator has overflowed.
    ("x^0.99/(x + 1j)^2", "x=0:inf", lambda: 1j ** -0.01 * mpmath.beta(1.99, 0.01)),
    ("exp(0.999*x)/(exp(x + 1j) + 1)", "x=-inf:inf",
     lambda: cmath.exp(-0.999j) * math.pi / math.sin(0.001 * math.pi)),
    ("arg(exp(x + 1j)) + 0j", "x=0:1000", lambda: 1000),
    ("(exp(-x)*(3 + 4j))^1.3", "x=0:inf", lambda: (3 + 4j) ** 1.3 / 1.3),
    ("1/(1 + 1j*x)^40", "x=0:inf", lambda: 1 / 39j),
    ("tan(x + 1e-7j)", "x=0:3", lambda: 1j * math.pi - cmath.log(-cmath.cos(3 + 1e-7j))),
    ("1/sqrt(1 - x^2 + 0j)", "x=0:2", lambda: math.pi / 2 - 1j * math.acosh(2)),
    ("prod(k=1:2000, 1 + 1j*x/k)", "x=0:2", lambda: euler_product(2000)),
    ("sum(k=1:500, exp(1j*k*x)/k)", "x=0:1",
     lambda: sum((cmath.exp(1j * k) - 1) / (1j * k * k) for k in range(1, 501))),
    ("integral(t=0:x, exp(1j*t))", "x=0:1", lambda: 1 + 1j - cmath.exp(1j)),
])
def test_closed_forms(pool, formula, limits, expected):
    answer = pool.ask("integrate", formula, limits)
    assert values_of(answer) == pytest.approx(complex(expected()), rel=1e-10)
