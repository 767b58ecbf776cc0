"""What the tables of test_functions.py do not reach of the Bessel functions and their kin: orders
too large for mpmath, limits, and integrals that rest on the descriptors."""
import math

import mpmath as mp
import numpy as np
import pytest

from arrays import get
from harness import COMPILED, Daemon
from test_cuda_kernels import compile_for_cuda
from test_functions import EPSILON, TRUTHS, call_of, descriptors, of_parameters, probe
from truth import inf, nan

EACH_KERNEL_FILE = ("x = n/97; v = mod(n, 150); jv(v/1.1, x) + spherical_jn(v, x) + ive(v/3, x)"
                    " + airy_ai(20 - x) + expi(-x) + si(x) + ellipeinc(x, 1 - x)"
                    " + eval_legendre(v, cos(x))")


def values_of(formula, cases):
    return [row.real for row in probe(formula, cases)]


@pytest.mark.parametrize("v", [2000.25, 1e6 + 0.5, 3e13])
def test_huge_orders_keep_their_wronskians(v):
    """DLMF 10.5.3 and 10.28.2. Beside the turning point the two products cancel by v^(1/3)."""
    near = [(v, v + step * v ** (1 / 3)) for step in (-30, -9, -1, 0, 1e-3, 2, 9, 30)]
    for cases, loss in (near, v ** (1 / 3)), ([(v, z * v) for z in (1.5, 2, 7, 1e9)], 1):
        found = values_of("(jv(x2 + 1, x1)*yv(x2, x1) - jv(x2, x1)*yv(x2 + 1, x1))*pi*x1/2", cases)
        assert found == pytest.approx([1] * len(cases), rel=8 * EPSILON * loss)
    cases = [(v, z * v * v) for z in (0.001, 0.01, 1, 1e4)]
    found = values_of("(ive(x2, x1)*kve(x2 + 1, x1) + ive(x2 + 1, x1)*kve(x2, x1))*x1", cases)
    assert found == pytest.approx([1] * len(cases), rel=8 * EPSILON)


def test_a_huge_degree_keeps_legendres_value_at_zero_and_one():
    n = 10 ** 9
    middle = float(mp.gammaprod([n / 2 + 0.5], [0.5, n / 2 + 1]))
    assert values_of("eval_legendre(x2, x1)", [(n, 0), (n, 1), (n - 1, -1)]) == pytest.approx(
        [middle, 1, -1], rel=4 * EPSILON)


@pytest.mark.parametrize("name, arguments, limit", [
    ("jv", (0.3, inf), 0), ("jv", (inf, 3), 0), ("jv", (1e300, 1e299), 0), ("yv", (inf, 3), -inf),
    ("yv", (1e308, 1), -inf), ("iv", (1, -inf), -inf), ("iv", (1e308, 1e308), inf),
    ("ive", (2.5, inf), 0), ("kv", (2.5, inf), 0), ("kv", (1e308, 1), inf), ("kve", (inf, 1), inf),
    ("kv", (nan, 1), nan), ("i0", (-inf,), inf), ("i1e", (inf,), 0), ("k1", (inf,), 0),
    ("spherical_jn", (3, -inf), 0), ("spherical_yn", (3, inf), 0), ("airy_ai", (inf,), 0),
    ("airy_ai", (-inf,), 0), ("airy_bi", (inf,), inf), ("airy_bi", (nan,), nan),
    ("expi", (inf,), inf), ("expi", (-inf,), 0), ("expn", (3, inf), 0),
    ("si", (-inf,), -math.pi / 2), ("ci", (inf,), 0), ("ellipk", (-inf,), 0),
    ("ellipe", (-inf,), inf), ("ellipkinc", (inf, 0.5), inf), ("ellipeinc", (-1, -inf), -inf),
    ("eval_legendre", (3, -inf), -inf), ("eval_hermite", (2, -inf), inf),
    ("eval_genlaguerre", (3, 0, inf), -inf), ("eval_hermite", (2001, 1), nan)])
def test_an_infinite_argument_gives_the_limit(name, arguments, limit):
    assert values_of(call_of(name), [arguments]) == pytest.approx([limit], abs=0, nan_ok=True)


@pytest.mark.parametrize("name", ["jv", "yv", "iv", "ive", "kv", "kve", "spherical_jn",
                                  "spherical_yn"])
def test_the_logarithm_holds_where_the_order_leaves_the_range(name):
    orders = [3, 200] if name.startswith("spherical") else [3, 200.3, -200.3, -200.5, -200]
    cases = [(v, x) for v in orders for x in (1e-200, 2)] + [(900, 200)]
    logs = [float(mp.log(abs(TRUTHS[name].value(*map(mp.mpf, case))))) for case in cases]
    formula = of_parameters(name, descriptors()[name]["log_size"][0])
    assert values_of(formula, cases) == pytest.approx(logs, abs=1e-6)


@pytest.mark.parametrize("name, arguments, slope", [
    ("jv", (1, 0), 0.5), ("i1", (0,), 0.5), ("spherical_jn", (0, 0), 0), ("si", (0,), 1),
    ("spherical_jn", (1, 0), 1 / 3), ("ellipk", (0,), math.pi / 8), ("ellipe", (0,), -math.pi / 8),
    ("ellipkinc", (math.pi, 0), math.pi / 4), ("ellipeinc", (0, 0.5), 0),
    ("ellipeinc", (1, 1), (math.sin(1) - math.atanh(math.sin(1))) / 2),
    ("eval_legendre", (7, 1), 28), ("eval_legendre", (300, -1), -45150)])
def test_a_derivative_is_finite_where_its_usual_form_is_zero_over_zero(name, arguments, slope):
    formula = of_parameters(name, descriptors()[name]["derivatives"][-1])
    assert values_of(formula, [arguments]) == pytest.approx([slope], rel=1e-14, abs=0)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize("formula, limits, exact", [
    ("airy_ai(x)", "-inf:inf", 1),
    ("kv(1, 1e6*abs(x - 0.3))*abs(x - 0.3)", "0:1", math.pi * 1e-12),
    slow("jv(500.3, x)/x", "0:inf", 1 / 500.3),
    slow("exp(-x) + jv(2e4, x)", "0:inf", 2),
    slow("yv(0.3, x)", "0:inf", -math.tan(0.15 * math.pi)),
    slow("spherical_jn(200, x)^2/x", "0:inf", 1 / (2 * 200 * 201)),
    slow("si(x)/x^1.5", "0:inf", 2 * math.sqrt(2 * math.pi)),
    slow("pi/2 - si(x)", "0:inf", 1),
    slow("ci(x)^2", "0:inf", math.pi / 2),
    slow("i0(x)*exp(-x)/(1 + x)", "0:inf", float(mp.e * mp.besselk(0, 1))),
    slow("1/kv(1e6*(x - 0.3), 1)", "0:1", 7.261809938249e-6),  # by mpmath's quad
    slow("ellipk(1 - x)/x^0.9", "0:1", math.pi / 2 * (math.gamma(0.1) / math.gamma(0.6)) ** 2),
    slow("eval_legendre(5000, x)^2", "-1:1", 2 / 10001),
    slow("eval_genlaguerre(400, 0, x)^2*exp(-x)", "0:inf", 1)])
def test_integrals_with_closed_forms(pool, formula, limits, exact):
    answer = pool.ask("integrate", formula, f"x={limits}", "--rtol", 1e-9)
    assert answer["value"] == pytest.approx(exact, rel=1e-9, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("formula, limits", [("iv(200, x)", "0:1"), ("expi(x)", "-inf:-800")])
def test_an_underflow_is_not_taken_for_zero(pool, formula, limits):
    assert "too small" in pool.ask("integrate", formula, f"x={limits}", exit=3)["message"]


def test_a_value_depends_on_neither_the_workers_nor_its_neighbours(pools):
    found = []
    for workers, first in (1, 1), (3, 4):
        pools(workers).ask("eval", "waves", EACH_KERNEL_FILE, f"n={first}:20000", "--no-persist")
        found.append(get(pools(workers), "waves")[4 - first:])
        pools(workers).ask("rm", "waves")
    assert np.isfinite(found[0]).all() and found[0].tobytes() == found[1].tobytes()


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_the_kernel_files_compile_with_nvrtc(tmp_path):
    daemon = Daemon(tmp_path, "cpu", 1, COMPILED | {"cache_dir": str(tmp_path / "cache")}).start()
    try:
        daemon.ask("eval", "waves", EACH_KERNEL_FILE, "n=1:20000", "--no-persist")
    finally:
        daemon.stop()
    source = max((tmp_path / "cache").glob("*.src"), key=lambda path: path.stat().st_size)
    done = compile_for_cuda(source, tmp_path / "image")
    assert done.returncode == 0, done.stderr
