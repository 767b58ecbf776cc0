"""diff and --grad, against closed forms and mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest

from test_expressions import evaluate, selector

slow = pytest.mark.slow


def case(formula, options, expected, marks=()):
    return pytest.param(formula, options.split(), expected, id=formula[:40], marks=marks)


def assert_derivative(answer, expected):
    (name, got), = answer["grad"].items()
    got = np.array(got) + 1j * np.array(answer.get("grad_imag", {name: 0})[name])
    expected = np.array(expected, dtype=complex)
    # The expected value is itself a few roundings off.
    bound = np.array(answer["grad_error"][name]) + 2e-15 * abs(expected)
    assert np.all(abs(got - expected) <= bound), (got, expected, bound)


# Each at x = 0, 0.5 and 2.
SLOPES = {
    "diff(x^a, a)": [0, 0.5 ** 1.5 * math.log(0.5), 2 ** 1.5 * math.log(2)],
    "diff(x^a, x)": [0, 1.5 * 0.5 ** 0.5, 1.5 * 2 ** 0.5],
    "diff(sqrt(x^4) + sqrt(a*x), a)": [0, 0.5 / 3 ** 0.5, 1 / 3 ** 0.5],
    "diff(cbrt(x^4), x) + diff(cbrt(x*a), a)":
        [4 / 3 * x ** (1 / 3) + (x / 2.25) ** (1 / 3) / 3 for x in (0, 0.5, 2)],
    "isnan(diff(cbrt(x^3), x))": [1, 0, 0],
    "diff(sqrt(max(x - 1, 0)), x)": [0, 0, 0.5],
    "diff(diff(sqrt(1 + x^2), x), x)": [1, 1.25 ** -1.5, 5 ** -1.5],
    "diff(where(x > 1, log(x - 1), x % a), a)": [0, 0, 0],
    "diff((3*x) % a, a)": [0, -1, -4],
    "diff(sum(i=0:300, (x/4)^i), x)": [4 / (4 - x) ** 2 for x in (0, 0.5, 2)],
    "diff(prod(i=1:300, where(i < 3, x - i, 1)), x)": [-3, -2, 1],
    "diff(max(i=1:300, x*i - i^2/10), x)": [1, 2.5, 10],
    "(f(t) = t^3; g(t) = diff(f(t), t); g(2*x) + g(1))": [3, 6, 51],
    "(g(t) = diff(x*t, t) + diff(x*t^2, x); g(x))": [0, 0.75, 6],
    "(g(t) = (y = t^3; diff(y, t)); diff(g(a*x), a))": [0, 2.25, 36],
    "(y = x^2; diff(x*y^3, y))": [0, 3 / 32, 96],
    "(g(z) = diff(z*exp(z), z); imag(g(1j*x)))":
        [math.sin(x) + x * math.cos(x) for x in (0, 0.5, 2)],
}
SLOPES_OF_INTEGRALS = {
    "diff(integral(t=0:x, exp(t)), x)": np.exp([0, 0.5, 2]),
    "diff(integral(t=x:2*x, t*x), x)": [0, 4.5 / 4, 18],
    "diff(integral(t=-1:1, t*(t < x)), x)": [0, 0.5, 0],
    "diff(integral(t=0:x + 1, t^2/sqrt(x + 1 - t)), x)":
        [8 / 3 * (x + 1) ** 1.5 for x in (0, 0.5, 2)],
    "integral(t=0:x, diff(sin(t*a), t))": np.sin([0, 0.75, 3]),
}


@pytest.mark.parametrize(
    "slopes, rtol", [(SLOPES, 1e-13), pytest.param(SLOPES_OF_INTEGRALS, 1e-9, marks=slow)],
    ids=["formulas", "integrals"])
def test_diff_is_exact_and_finite(pool, tmp_path, slopes, rtol):
    k, x = (column.copy() for column in np.broadcast_arrays(
        np.arange(len(slopes))[:, None] * 1.0, np.array([0, 0.5, 2])))
    got = evaluate(pool, tmp_path, f"a = 1.5; {selector(slopes)}", k=k, x=x)
    for row, (text, expected) in zip(got, slopes.items()):
        np.testing.assert_allclose(row, expected, rtol=rtol, atol=rtol / 100, err_msg=text)


@pytest.mark.parametrize("formula, words", [
    ("diff(x)", "diff takes a formula and a name"),
    ("diff(x, 2*x)", "diff needs a name"),
    ("diff(x, pi)", "'pi' is none of those"),
    ("diff(jv(a, x), a)", "no derivative of jv in its argument"),
    ("diff(sum(i=1:a + 1, x^i), a)", "'a' bounds a loop"),
    ("g(n) = diff(sum(i=1:n, x^i), n); g(3)", "'n' bounds a loop"),
    ("D(u) = diff(u, x); D(x^2)", "this would be zero"),
    ("diff(integral(t=0:1, t + sin(t) < x), x)", "cannot be solved for"),
])
def test_a_derivative_that_cannot_be_taken_is_refused(pool, formula, words):
    assert words in pool.ask("integrate", formula, "x=0:1", "--param", "a=1", exit=2)["message"]


@pytest.mark.parametrize("formula, options, expected", [
    # Outside the range, one jump, and many; between limits in either order.
    case("sin(x)>c", "x=0:b --sweep c=2,0.3,0.3,0.3 --sweep b=1,1,100,-4 --grad c",
         np.array([0, -1, -32, 1]) / math.sqrt(0.91)),
    case("exp(x)*floor(x)", "x=0:b --sweep b=0.5,1.5,-0.5 --grad b",
         [0, math.exp(1.5), -math.exp(-0.5)], slow),
    case("abs(x-c)^-0.5", "x=0:1 --sweep c=0.3,2 --grad c",
         [0.3 ** -0.5 - 0.7 ** -0.5, 2 ** -0.5 - 1]),
    case("floor(a*x)*exp(-x)", "x=0:inf --param a=2 --grad a",
         math.exp(0.5) / (2 * math.expm1(0.5)) ** 2),
    case("exp(x)", "x=0:b --sweep b=0,1,-1 --grad b", np.exp([0, 1, -1]), slow),
    case("(1+a)*cos(a*x)/(1+x^4)", "x=0:inf --param a=0 --grad a", math.pi / 8 ** 0.5, slow),
    case("(1-cos((1+a)*x))/(x^2+a*x^4)", "x=0:1 --param a=0 --grad a",
         math.sin(1) - 1 + mp.si(1), slow),
    case("cos(a*x)*cos(b*x)/(1+x^2)", "x=0:inf --param a=1.5 --param b=1 --grad a",
         -math.pi / 4 * (math.exp(-0.5) + math.exp(-2.5)), slow),
    case("log(max(0,1-abs((x-1)/w)))", "x=0:3 --log --param w=0.3 --grad w", 1 / 0.3, slow),
    case("0^max(x-c,0)", "x=0:1 --param c=0.3 --grad c", 1, slow),
    case("sum(i=1:floor(a), a*x)", "x=0:1 --param a=2.5 --grad a", 1, slow),
    case("x%a", "x=0:10 --param a=1.3 --grad a", 56 * 1.3 - 70, slow),
    case("(x-c)/abs(x-c)", "x=0:1 --param c=0.3 --grad c", -2, slow),
    case("atan(1/(x-c))", "x=0:1 --param c=0.3 --grad c",
         -math.atan(1 / 0.3) - math.atan(1 / 0.7), slow),
    case("log(-1+1j*(x-c))", "x=0:1 --param c=0.3 --grad c",
         np.log(-1 - 0.3j) - np.log(-1 + 0.7j), slow),
    case("(floor(a*x)%2)*x", "x=0:2 --param a=2.3 --grad a", -10 / 2.3 ** 3, slow),
    case("exp(-1e8*(x-0.3)^2)>c", "x=0:1 --param c=0.5 --grad c",
         -2e-4 / math.sqrt(math.log(2)), slow),
    case("sum(i=1:300, x*(x<a*i/300))", "x=0:2 --param a=1.3 --grad a --rtol 1e-8",
         1.3 * 301 * 601 / 1800, slow),
    # The jump meets a limit, but has no height.
    case("where(x>c, x-c, 0)", "x=0:1 --param c=0 --grad c", -1, slow),
    case("sqrt(max(x-a, 0))", "x=0:1 --param a=0.5 --grad a", -0.5 ** 0.5, slow),
    case("x*log(abs(x-c))", "x=1:0 --param c=0.3 --grad c", 1 + 0.3 * math.log(7 / 3), slow),
    case("exp(-x)/sqrt(x-a)", "x=a:inf --param a=0.3 --grad a",
         -math.sqrt(math.pi) * math.exp(-0.3), slow),
    case("1/sqrt(cos(x)-cos(a))", "x=0:a --param a=1 --grad a",
         mp.diff(lambda a: mp.sqrt(2) * mp.ellipk(mp.sin(a / 2) ** 2), 1), slow),
    case("1/sin(a*x)", "x=1:3 --param a=1.3 --pv x=pi/a --grad a",
         mp.diff(lambda a: mp.log(-mp.tan(1.5 * a) / mp.tan(a / 2)) / a, 1.3), slow),
    case("where(x>c, -x-1000, -inf)", "x=0:inf --param c=3 --log --grad c", -1, slow),
    # The range is stretched more on one side of the pole than on the other.
    case("(1+y)/(x-c)", "y=0:1 x=0:1 --param c=0.55 --pv x=c --grad c --rtol 1e-6",
         -1.5 / (0.55 * 0.45)),
    case("(1+y)*sqrt(x*(1-x))/(x-c)", "y=0:1 x=0:1 --param c=0.55 --pv x=c --grad c --rtol 1e-6",
         -1.5 * math.pi, slow),
    case("y/(x-1)", "x=0:b y=0:1 --param b=3 --pv x=1 --grad b --rtol 1e-6", 0.25, slow),
    case("1/(y-c*x)", "x=1:2 y=0:3 --param c=0.5 --pv y=c*x --grad c --rtol 1e-6",
         -12 * math.log(1.25), slow),
    case("y/(x^2-c^2)", "x=0:inf y=0:1 --param c=2 --pv x=c --grad c --atol 1e-6", 0, slow),
    # A part of the jump is parallel to the last axis.
    case("max(x,y)<c", "x=0:1 y=0:1 --param c=0.4 --grad c", 0.8),
    case("max(abs(x),abs(y),abs(z))<c", "x=-1:1 y=-1:1 z=-1:1 --param c=0.4 --grad c", 3.84, slow),
    case("x+a*y<c", "x=0:1 y=0:1 --param c=0.3 --sweep a=0,0.5 --grad c", [1, 0.6], slow),
    case("x+max(x-0.5,0)*y<c", "x=0:1 y=0:1 --param c=0.3 --grad c", 1, slow),
    case("x+floor(2*x)*y<c", "x=0:1 y=0:1 --param c=0.3 --grad c", 1, slow),
    case("x+(abs(x-0.5)+x-0.5)*y<c", "x=0:1 y=0:1 --param c=0.3 --grad c", 1, slow),
    case("x*y<c*y", "x=0:1 y=0:1 --param c=0.3 --grad c", 1, slow),
    case("(max(x,y)<0.5)+(x<c)", "x=0:1 y=0:1 --param c=0.3 --grad c", 1, slow),
    case("integral(t=0:1,x+a*t<c)", "x=0:1 --param a=0 --param c=0.3 --grad c", 1, slow),
    # The inner integral jumps, though its body does not.
    case("integral(t=0:1,(x-c)/((x-c)^2+t^2))", "x=0:1 --param c=0.3 --grad c --rtol 1e-7",
         -math.atan(1 / 0.3) - math.atan(1 / 0.7), slow),
    case("x+y<c", "x=0:1 y=0:1 --param c=0.7 --grad c", 0.7),
    case("exp(x)*(x^2+y^2<r^2)", "x=-1:1 y=-1:1 --param r=0.7 --grad r",
         1.4 * math.pi * mp.besseli(0, 0.7), slow),
    case("x+y", "x=0:a y=0:1+a*x --sweep a=0,1 --grad a", [0.5, 31 / 6], slow),
    case("y/sqrt(abs(x-c))", "x=0:1 y=0:1 --param c=0.3 --grad c",
         (0.3 ** -0.5 - 0.7 ** -0.5) / 2, slow),
    case("exp(-x-y)", "x=a:inf y=x:inf --param a=0.7 --grad a", -math.exp(-1.4), slow),
])
def test_a_derivative_has_the_terms_of_all_that_moves(pool, formula, options, expected):
    assert_derivative(pool.ask("integrate", formula, *options), expected)


@pytest.mark.parametrize("formula", ["sum(i=1:n, x^i)/n", "x*D[n-1]"])
def test_there_is_no_derivative_in_a_whole_number(pool, tmp_path, formula):
    np.save(tmp_path / "d.npy", [1, 2, 3.0])
    answer = pool.ask("integrate", formula, "x=0:1", "--param", "n=2", "--grad", "n",
                      "--file", f"D={tmp_path}/d.npy", exit=2)
    assert "'n' bounds a loop or is a subscript" in answer["message"]


@slow
def test_items_of_a_sweeps_kernel_get_their_terms_too(pool):
    c = np.linspace(0.1, 1.9, 3000)
    answer = pool.ask("integrate", "exp(c*x)*(x<c)", "x=0:1", "--sweep", "c=0.1:1.9:3000",
                      "--grad", "c")
    b = np.minimum(c, 1)
    expected = b * np.exp(c * b) / c - np.expm1(c * b) / c ** 2 + (c < 1) * np.exp(c * c)
    np.testing.assert_allclose(answer["grad"]["c"], expected, rtol=1e-10)


@slow
@pytest.mark.parametrize("region, height", [(["x=0.5:2.5"], 1), (["x=0.5:2.5", "y=0:2"], 2)])
def test_the_jump_at_a_repeated_point_of_a_table_moves(pool, tmp_path, region, height):
    np.save(tmp_path / "xs.npy", [0, 1, 1, 2, 3.0])
    np.save(tmp_path / "ys.npy", [0, 1, 3, 2, 5.0])
    answer = pool.ask("integrate", "interp(x-c, X, Y)", *region, "--param", "c=0.2", "--grad", "c",
                      "--file", f"X={tmp_path}/xs.npy", "--file", f"Y={tmp_path}/ys.npy")
    assert_derivative(answer, height * (0.3 - 2.9))


@pytest.mark.parametrize("formula, options, words", [
    case("x^2<c", "x=-1:1 --param c=0", "may not exist"),
    case("x^2<c", "x=-1:1 --param c=1", "may not exist"),
    case("(x>c)*(x<0.5)", "x=0:1 --param c=0.5", "may not exist", slow),
    case("x^2<c^2", "x=-1:1 --param c=0", "may not exist", slow),
    case("log((x-0.3)^2+c^2)", "x=-1:1 --param c=0", "may not exist", slow),
    case("cos(c*x)/(1+x^2)", "x=0:inf --param c=0", "may not exist", slow),
    case("c^3*exp(-c^2*x)", "x=0:inf --param c=0", "may not exist", slow),
    case("cos(c*x)*cos(b*x)/(1+x^2)", "x=0:inf --param c=1.3 --param b=1.3", "may not exist", slow),
    case("(c-1)^3*exp(-(c-1)^2*x)", "x=0:inf --param c=1", "may not exist", slow),
    case("cbrt(c^3)*x", "x=0:1 --param c=0", "undefined", slow),
    case("abs(c)*x", "x=0:1 --param c=0", "may not exist", slow),
    case("sqrt(c^2+(c*c)^2)*x", "x=0:1 --param c=0", "may not exist", slow),
    case("floor(c*x)/x^9", "x=1:inf --param c=1.5 --rtol 1e-6", "may lack a term", slow),
    case("sin(x*y)+x+y<c", "x=0:1 y=0:1 --param c=0.7 --rtol 1e-2", "may lack a term", slow),
    case("(x<c)*y", "x=0:1 y=0:1 --param c=1", "undefined", slow),
])
def test_a_derivative_that_cannot_be_vouched_for_is_flagged(pool, formula, options, words):
    answer = pool.ask("integrate", formula, *options, "--grad", "c", exit=3)
    assert words in answer["message"]


def test_derivatives_have_the_same_bits_on_any_number_of_workers(pools):
    request = ["integrate", "abs(x-c)^-0.5", "x=0:1", "--sweep", "c=0.3,2", "--grad", "c"]
    one, three = (pools(workers).ask(*request) for workers in (1, 3))
    assert (one["grad"], one["grad_error"]) == (three["grad"], three["grad_error"])
