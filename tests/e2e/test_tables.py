"""Splines and tables in kernels, against their definitions solved in exact arithmetic."""

import bisect
from fractions import Fraction

import mpmath
import numpy as np
import pytest

XS = np.array([0, 0.4, 1, 1.1, 2.5, 3, 4.5])
YS = np.array([1, 1.1, 1.1, 4, 4.2, 2, 2.5])
US = np.array([-1, -0.3, 0.2, 1, 2])
Z = 2 + np.sin(XS[:, None] + 2 * US) + XS[:, None]


def files(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [word for name in arrays for word in ("--file", folder / f"{name}.npy")]


def clamped(x, xs):
    return min(max(x, xs[0]), xs[-1])


def spline(x, xs, ys):
    """Not-a-knot: one cubic, and a truncated one from each knot but the outer two at each end."""
    def basis(at):
        at = mpmath.mpf(at)
        return [at**k for k in range(min(4, len(xs)))] + [max(at - x, 0)**3 for x in xs[2:-2]]

    with mpmath.workdps(40):
        weights = mpmath.lu_solve(mpmath.matrix([basis(x) for x in xs]), mpmath.matrix(list(ys)))
        return float(mpmath.fdot(weights, basis(clamped(x, xs))))


def pchip(x, xs, ys):
    xs, ys, x = [*map(Fraction, xs)], [*map(Fraction, ys)], Fraction(clamped(x, xs))
    h = np.diff(xs)
    m = np.diff(ys) / h

    def at_end(h0, h1, m0, m1):
        slope = ((2 * h0 + h1) * m0 - h0 * m1) / (h0 + h1)
        if slope * m0 <= 0:
            return 0
        return 3 * m0 if m0 * m1 < 0 and abs(slope) > 3 * abs(m0) else slope

    def inside(h0, h1, m0, m1):
        return 3 * (h0 + h1) / ((2 * h1 + h0) / m0 + (h1 + 2 * h0) / m1) if m0 * m1 > 0 else 0

    s = [at_end(*h[:2], *m[:2]), *map(inside, h, h[1:], m, m[1:]), at_end(*h[:-3:-1], *m[:-3:-1])]
    i = min(bisect.bisect(xs, x), len(h)) - 1
    u = (x - xs[i]) / h[i]
    return float((1 - u)**2 * ((1 + 2 * u) * ys[i] + u * h[i] * s[i]) +
                 u**2 * ((3 - 2 * u) * ys[i + 1] - (1 - u) * h[i] * s[i + 1]))


def on_grid(along, x, y, xs, ys, z):
    return along(x, xs, [along(y, ys, row) for row in z])


def area(along, xs, ys):
    """Simpson's rule is exact on each piece."""
    return sum((b - a) / 6 * (along(a, xs, ys) + 4 * along((a + b) / 2, xs, ys) + along(b, xs, ys))
               for a, b in zip(xs, xs[1:]))


EACH_TABLE = ("where(k==0, spline(x,XS,YS), where(k==1, pchip(x,XS,YS), "
              "where(k==2, interp2(x,y,XS,US,Z), spline2(x,y,XS,US,Z))))")


@pytest.mark.parametrize("rows, columns, order", [(7, 5, 1), (7, 5, -1), (4, 2, 1), (3, 3, -1)])
def test_tables_have_their_defined_values(pool, tmp_path, rows, columns, order):
    xs, ys, us, z = XS[-rows:], YS[-rows:], US[:columns], Z[-rows:, :columns]
    points = [(xs[0] - 1, 0), (xs[1], us[1]), (2.7, -0.6), (2.95, 9), (4.4, -4), (1.04, 1.3),
              (7, 0)]
    k, x, y = np.array([(k, *point) for k in range(4) for point in points]).T
    pool.ask("eval", "looked_up", EACH_TABLE, "--no-persist",
             *files(tmp_path, k=k, x=x, y=y, XS=xs[::order], YS=ys[::order], US=us[::order],
                    Z=np.asfortranarray(z[::order, ::order])))
    assert pool.run("get", "looked_up", "-o", tmp_path / "out.npy").returncode == 0
    wanted = [[along(x, xs, ys) for x, _ in points] for along in (spline, pchip)]
    wanted += [[on_grid(along, *point, xs, us, z) for point in points]
               for along in (np.interp, spline)]
    assert np.load(tmp_path / "out.npy") == pytest.approx(np.ravel(wanted), rel=2e-14)


def test_a_factor_or_an_offset_of_a_table_may_be_swept(pools, tmp_path):
    request = ["integrate", "spline(x, b-XS*a, a*YS+XS^2/b)", "x=b-4.5*a:b", "--sweep", "a=0.5,3",
               "--sweep", "b=2,-1", *files(tmp_path, XS=XS, YS=YS)]
    answers = [pools(workers).ask(*request) for workers in (1, 3)]
    assert answers[0]["value"] == pytest.approx(
        [a * area(spline, XS, a * YS + XS**2 / b) for a, b in [(0.5, 2), (3, -1)]], rel=1e-12)
    assert answers[0]["value"] == answers[1]["value"]


def test_a_kept_table_follows_its_arrays_and_parameters(pool, tmp_path):
    for ys, power in (YS, 1), (YS, 2), (YS[::-1], 2), (YS[::-1], 2):
        for name, array in ("kept_xs", XS), ("kept_ys", ys):
            if power == 1 or (name == "kept_ys" and ys is not YS):
                assert pool.run("put", name, files(tmp_path, a=array)[1]).returncode == 0
        answer = pool.ask("integrate", "pchip(x, kept_xs, (kept_ys/max(kept_ys))^p)", "x=0:4.5",
                          "--param", f"p={power}")
        assert answer["value"] == pytest.approx(area(pchip, XS, (ys / 4.2)**power), rel=1e-13)
    assert pool.run("rm", "kept_xs", "kept_ys").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("table", ["interp2", "spline2"])
def test_a_spike_in_two_axes_is_found(pool, tmp_path, table):
    """Far from the ends of an even grid, one value counts for the area of a cell."""
    z = np.zeros((201, 151))
    z[137, 52] = 1
    answer = pool.ask("integrate", f"1+{table}(x,y,XS,YS,Z)", "x=0:200", "y=0:150", "--rtol", 1e-9,
                      *files(tmp_path, XS=np.arange(201), YS=np.arange(151), Z=z))
    assert answer["value"] == pytest.approx(30001, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["adaptive", "gauss", "cubature", "qmc", "vegas"])
def test_every_method_takes_a_spline(pool, tmp_path, method):
    effort = ["--points", 4000] if method == "gauss" else ["--rtol", 1e-6]
    answer = pool.ask("integrate", "spline(x,XS,YS)", "x=0:4.5", "--method", method, *effort,
                      *["y=0:1"] * (method != "adaptive"), *files(tmp_path, XS=XS, YS=YS))
    assert answer["value"] == pytest.approx(area(spline, XS, YS), rel=2e-6)


@pytest.mark.slow
def test_the_slope_of_a_spline_sums_to_its_rise(pool, tmp_path):
    answer = pool.ask("integrate", "diff(spline(x,XS,YS), x)", "x=-1:3",
                      *files(tmp_path, XS=XS, YS=YS))
    assert answer["value"] == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("formula, words", [
    ("spline(x,YS,XS)", "distinct points, but YS[2] repeats 1.1"),
    ("pchip(x,cos(XS),YS)", "sorted points, but XS[6]"),
    ("spline(x,log(XS),YS)", "finite points, but XS[0] is -inf"),
    ("spline(x,XS,sqrt(YS-1.05))", "finite values, but YS[0] is nan"),
    ("interp2(x,x,XS,US,1/(Z>3))", "finite values, but Z[0,0] is inf"),
    ("spline(x,XS,US)", "of one length"),
    ("spline(x,one,one)", "at least 2 points"),
    ("spline2(x,x,US,XS,Z)", "swap the two axes"),
    ("spline2(x,XS,US,Z)", "(x, y, XS, YS, Z)"),
    ("spline(x,XS,YS^a)", "a parameter that is swept"),
    ("pchip(x,XS,XS+x*YS)", "cannot depend on a variable"),
    ("pchip(x,XS,1j*YS)", "must be real"),
    ("spline(x,XS,2)", "needs an array here"),
    ("spline(x,XS,YS^sum(i=1:1e12,1/i^2))", "the table is too costly"),
    ("b=2; diff(pchip(x,XS,YS^b),b)", "no derivative of pchip"),
    ("spline(x,XS,ys)", "none named 'ys'"),
])
def test_a_wrong_table_is_refused(pool, tmp_path, formula, words):
    answer = pool.ask("integrate", formula, "x=0:1", "--sweep", "a=1,2",
                      *files(tmp_path, XS=XS, YS=YS, US=US, Z=Z, one=[1.0]), exit=2)
    assert words in answer["message"]
