"""The language as kernels compute it, against mpmath, NumPy and Python's integers."""

import itertools
import math

import mpmath
import numpy as np
import pytest

mpmath.mp.dps = 40
nan, inf = math.nan, math.inf

SIGNED = [-21.5, -3.25, -0.999, -0.6, -1e-9, 1e-300, 0.03, 0.5, 0.93, 1.5, 7.7, 24.0]
POSITIVE = [1e-300, 1e-7, 0.3, 0.999, 1.5, 9.25, 1e5, 1e300]
EXPONENTS = SIGNED + [-1e5, -745.0, -730.0, -708.0, -706.0, 706.0, 709.7, 710.4, 1e5]

# Forms that are rewritten before they are computed: the true value, and where to compare.
# test_functions.py has the functions themselves.
REWRITTEN = {
    "e^x": (mpmath.exp, EXPONENTS),
    "hypot(x,3,x)": (lambda x: mpmath.sqrt(2 * x * x + 9), POSITIVE),
    "x^0.3": (lambda x: x ** 0.3, POSITIVE),
    "x^7.5": (lambda x: x ** 7.5, POSITIVE),
    "x^-0.5": (lambda x: x ** -0.5, POSITIVE),
    "x^-9": (lambda x: x ** -9, SIGNED),
    "x^32": (lambda x: x ** 32, SIGNED),
    "x^431": (lambda x: x ** 431, SIGNED),
}

EDGES = {
    "exp(x)": {nan: nan, -inf: 0, inf: inf},
    "expm1(x)": {nan: nan, -inf: -1, inf: inf},
    "sinh(x)": {nan: nan, -inf: -inf},
    "sinc(x)": {nan: nan, inf: 0},
    "ln(x)": {-1: nan, 0: -inf},
    "x^-0.5": {-1: nan, -0.0: inf, inf: 0},
    "erfc(x)": {nan: nan, inf: 0},
    "erfcx(x)": {nan: nan, -inf: inf, inf: 0},
    "normcdf(x)": {nan: nan, -inf: 0, inf: 1},
    "norminv(x)": {nan: nan, -0.1: nan, 0: -inf, 0.5: 0, 1: inf, 1.1: nan},
    "gamma(x)": {-2: nan, 0: inf},
}


def evaluate(pool, folder, formula, **columns):
    for name, values in columns.items():
        np.save(folder / f"{name}.npy", values)
        pool.ask("put", name, folder / f"{name}.npy", "--no-persist")
    pool.ask("eval", "computed", formula, "--no-persist")
    pool.ask("get", "computed", "-o", folder / "computed.npy")
    for name in [*columns, "computed"]:
        pool.ask("rm", name)
    return np.load(folder / "computed.npy")


def selector(formulas):
    """One formula, and so one compile, in which the column k chooses among many."""
    return "".join(f"where(k=={k}, {text}, " for k, text in enumerate(formulas)) + "0" + ")" * len(
        formulas)


def test_powers_and_values_at_edges(pool, tmp_path):
    formulas = list(REWRITTEN | EDGES)
    rows = [(formulas.index(text), x, float(truth(mpmath.mpf(x))))
            for text, (truth, points) in REWRITTEN.items() for x in points]
    rows += [(formulas.index(text), x, value)
             for text, values in EDGES.items() for x, value in values.items()]
    k, x, expected = np.array(rows).T
    got = evaluate(pool, tmp_path, selector(formulas), k=k, x=x)
    # 16 ulps covers x^32. A subnormal may be off by two steps.
    wrong = ~np.isclose(got, expected, rtol=16 * 2.0**-52, atol=1e-323, equal_nan=True)
    assert not [(formulas[int(k[i])], x[i], got[i], expected[i]) for i in np.flatnonzero(wrong)]


@np.errstate(all="ignore")
def test_exact_operations_match_numpy(pool, tmp_path):
    values = [nan, inf, -inf, 0.0, -0.0, 0.1, 0.3, -1e-20, 0.5, 1.5, -2.5, 3.0, -6.0,
              0.49999999999999994, 2.0**52 + 1, 1e300, 5e-324]
    x, y = np.array(list(itertools.product(values, values))).T
    expected = {
        "x%y": x % y, "x/y": x / y, "x/3": x / 3, "x^2-y*y": x * x - y * y,
        "abs(x)": abs(x), "floor(x)": np.floor(x), "ceil(x)": np.ceil(x), "round(x)": np.rint(x),
        "sign(x)": np.sign(x), "min(x,y)": np.minimum(x, y), "max(x,y,1)": np.maximum(x, y).clip(1),
        "x<y": x < y, "x>=y": x >= y, "x==y": x == y, "x!=y": x != y, "0<x<=y": (0 < x) & (x <= y),
        "x&&y": np.logical_and(x, y), "x||!y": np.logical_or(x, y == 0), "isnan(x)": np.isnan(x),
        "where(x,y,7)": np.where(x, y, 7),
    }
    k, x, y = np.broadcast_arrays(np.arange(len(expected))[:, None] * 1.0, x, y)
    got = evaluate(pool, tmp_path, selector(expected), k=k.copy(), x=x.copy(), y=y.copy())
    for row, (text, wanted) in zip(got, expected.items()):
        np.testing.assert_array_equal(row, wanted * 1.0, err_msg=text)


def test_large_integers_are_exact(pool, tmp_path):
    values = [0, 1, -1, 7, 2**53, 2**53 + 1, -2**53 - 1, 2**62 + 3, 2**63 - 1, -2**63]
    pairs = list(itertools.product(values, values))
    np.save(tmp_path / "a.npy", np.array([a for a, _ in pairs], "i8"))
    np.save(tmp_path / "b.npy", np.array([b for _, b in pairs], "i8"))
    files = ["--file", f"a={tmp_path}/a.npy", "--file", f"b={tmp_path}/b.npy"]
    terms = {
        "a*b - abs(a)": lambda a, b: a * b - abs(a),
        "max(a, -b) + min(a^2, 5)": lambda a, b: max(a, -b) + min(a * a, 5),
        "where(b != 0, (a*a) % b, a % 1000)": lambda a, b: a * a % b if b else a % 1000,
        "(a == 9007199254740993) + 2*(a < b) + 4*(a <= 2.0^53)":
            lambda a, b: (a == 2**53 + 1) + 2 * (a < b) + 4 * (a <= 2**53),
        "sum(i=1:300, a*i)": lambda a, b: a * 150 * 301,
    }
    answer = pool.ask("reduce", *(f"sum({text})" for text in terms), *files)
    assert [int(result["value"]) for result in answer["results"]] == [
        sum(term(a, b) for a, b in pairs) for term in terms.values()]
    assert "overflow" in pool.ask("reduce", "sum(a*a*b)", *files, exit=2)["message"]


def values_of(pool, *formulas):
    return [result["value"] for result in pool.ask("reduce", *formulas, "n=1:3")["results"]]


def test_constants_are_exact_to_the_edge_of_128_bits(pool):
    formulas = ["13043817825332782212^2", "(-2)^127+1", "(2^63)*(-2^64)+1", "7^0", "2^127"]
    *exact, rounded = values_of(pool, *formulas)
    assert list(map(int, exact)) == [13043817825332782212**2, 1 - 2**127, 1 - 2**127, 1]
    assert rounded == 2.0**127


def test_functions_take_large_integers_as_doubles(pool):
    formulas = ["1/ceil(count(n>9))", "min(ceil(-n*2^125))", "max(digamma(n*2^100))"]
    assert values_of(pool, *formulas) == [
        "inf", -3 * 2.0**125, pytest.approx(math.log(3 * 2**100))]


def test_a_long_loop_over_results_is_exact_only_while_that_is_safe(pool):
    assert values_of(pool, "prod(i=1:2000, count())^2", "sum(i=1:300, count()%(i-1))",
                     "prod(i=1:300, count())", "sum(i=1:300, count()*i)") == [
        "inf", "nan", pytest.approx(3.0**300), 3 * 150 * 301]


@pytest.mark.parametrize("formula, words", [
    ("sum(i=1:sum(j=1:1e15, 0), i)", "a loop's bound takes too long"),
    ("sum(sum(i=1:4000000, n*i))", "too costly"),
    ("mean n", "needs parentheses")])
def test_a_refusal_names_its_cause_and_shows_the_formula(pool, formula, words):
    message = pool.ask("reduce", formula, "n=1:3", exit=2)["message"]
    assert words in message and formula in message


def test_a_function_counts_as_one_operation_against_the_limits(pool, tmp_path):
    path = tmp_path / "formula"
    path.write_text("+".join(f"{k}^7" for k in range(25000)))
    answer = pool.ask("reduce", "-f", path, "n=1:1")
    assert int(answer["results"][0]["value"]) == sum(k**7 for k in range(25000))
    answer = pool.ask("reduce", "sum(sum(i=1:1400000, sign(n-i)))",
                      "sum(sum(i=1:1800000, ceil(n*i)))", "sum(sum(i=1:45000, j0(0*n*i)))", "n=1:1")
    assert [result["value"] for result in answer["results"]] == [
        -1399999, 900000 * 1800001, pytest.approx(45000)]


def test_long_loops_pick_variables_and_parameters(pool):
    variables = 70
    formula = (f"sum(i=1:{variables}, exp(x[i]/i)*cos(x[i]))"
               " + sum(i=1:300, sum(j=i:300, c[j%2]*x1)) + gamma(c1)")
    answer = pool.ask("integrate", formula, f"x1..x{variables}=0:1", "--method", "midpoint",
                      "--points", 1, "--param", "c0=2", "--param", "c1=5")
    first = sum(math.exp(0.5 / i) * math.cos(0.5) for i in range(1, variables + 1))
    second = sum(j * (5 if j % 2 else 2) * 0.5 for j in range(1, 301))
    assert answer["value"] == pytest.approx(first + second + 24, rel=1e-14)


def table_files(folder, xs, ys):
    np.save(folder / "xs.npy", xs)
    np.save(folder / "ys.npy", ys)
    return ["--file", folder / "xs.npy", "--file", folder / "ys.npy"]


@pytest.mark.parametrize("xs, ys, area", [
    ([0.0, 1.0, 3.0], [2.0, 4.0, 0.0], 2 + 3 + 4),
    ([3.0, 1.0, 0.0], [0.0, 4.0, 2.0], 2 + 3 + 4),
    (np.array([3, 1, 0], "i1"), np.array([0, 4, 2], "f2"), 2 + 3 + 4),
    ([0.0, 1.0, 1.0, 2.0], [1.0, 1.0, 5.0, 5.0], 2 + 15),
    ([2.0, 1.0, 1.0, 0.0], [5.0, 5.0, 1.0, 1.0], 2 + 15),
    ([7.0], [3.0], 15),
])
def test_interp_takes_a_table_in_either_order(pool, tmp_path, xs, ys, area):
    """The midpoint rule is exact on these lines."""
    answer = pool.ask("integrate", "interp(x,xs,ys)", "x=-1:4", "--method", "midpoint",
                      "--points", 20, *table_files(tmp_path, xs, ys))
    assert answer["value"] == pytest.approx(area, rel=1e-15)


@pytest.mark.parametrize("xs, ys, words", [
    ([0.0, 2.0, 1.0, 3.0], [0.0] * 4, "sorted points, but xs[2] is 1, after 2"),
    ([3.0, 1.0, 2.0, 0.0], [0.0] * 4, "sorted points, but xs[2] is 2, after 1"),
    ([0.0, nan, 2.0], [0.0] * 3, "finite points, but xs[1] is nan"),
    ([0.0, inf], [0.0] * 2, "finite points, but xs[1] is inf"),
    ([0.0, 1.0, 2.0], [0.0] * 2, "of one length"),
    ([[0.0, 1.0]], [[0.0, 1.0]], "one-dimensional"),
    ([], [], "not empty"),
])
def test_interp_refuses_a_wrong_table(pool, tmp_path, xs, ys, words):
    files = table_files(tmp_path, xs, ys)
    assert words in pool.ask("integrate", "interp(x,xs,ys)", "x=0:1", *files, exit=2)["message"]


def test_a_mistake_reaches_the_user_with_its_caret(pool):
    done = pool.run("integrate", "1 + sinn(x)", "x=0:1")
    assert done.returncode == 2
    assert "did you mean 'sin'?\n  1 + sinn(x)\n      ^" in done.stderr


def test_a_complex_parameter_may_have_inner_definitions(pool):
    answer = pool.ask("reduce", "imag(w)", "n=0:0", "--param", "w=f(t)=(u=t; u); (v=2j; f(v))")
    assert answer["results"][0]["value"] == 2
