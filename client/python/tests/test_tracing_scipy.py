"""SciPy's interpolators, distributions and special functions in an integrand, and all ufuncs.

The references are SciPy's own integrals of the same objects, or their own values.
"""

import itertools

import numpy as np
import pytest
from scipy import interpolate, linalg, special, stats

import gpuq
from gpuq import integrate
from gpuq._formula import graph, operations, text, ufuncs

pytestmark = pytest.mark.usefixtures("pool")

XS = np.cumsum(np.linspace(0.1, 0.3, 14)) - 0.1
YS = np.sin(2 * XS) + 2 + (XS > 1)
GRID = XS[:6], XS[:8] * 2
Z = np.add.outer(np.sin(GRID[0]), GRID[1] ** 2) + np.outer(*GRID) ** 2


def gauss(function, edges, nodes=12):
    """Exact to rounding for a function that is smooth between the edges."""
    unit, weights = np.polynomial.legendre.leggauss(nodes)
    return sum(
        (b - a) / 2 * weight * np.asarray(function((a + b + (b - a) * u) / 2), float)
        for a, b in itertools.pairwise(np.unique(edges))
        for u, weight in zip(unit, weights, strict=True)
    ).squeeze()


def tight(function, a, b):
    return integrate.quad_vec(function, a, b, epsrel=1e-10)[0].squeeze()


CURVES = {
    **{
        f"interp1d-{kind}-{fill}": interpolate.interp1d(
            XS, YS, kind, bounds_error=False, fill_value=fill
        )
        for kind in ("linear", "nearest", "zero", "quadratic", "cubic")
        for fill in ("extrapolate", (1, 5))
    },
    **{
        f"interp1d-{kind}": interpolate.interp1d(XS, YS, kind, bounds_error=False, fill_value=3)
        for kind in ("previous", "next", "slinear")
    },
    "interp1d-rows": interpolate.interp1d(XS, [YS, XS], "cubic", fill_value="extrapolate"),
    "not-a-knot": interpolate.CubicSpline(XS, YS),
    "natural": interpolate.CubicSpline(XS, YS, bc_type="natural"),
    "periodic": interpolate.CubicSpline(XS, np.r_[YS[:-1], YS[0]], bc_type="periodic"),
    "columns": interpolate.CubicSpline(XS, np.c_[YS, XS**2]),
    "two points": interpolate.CubicSpline(XS[[0, -1]], YS[:2], bc_type="clamped"),
    "derivative": lambda x, curve=interpolate.CubicSpline(XS, YS): curve(x, 1),  # noqa: B008
    "antiderivative": interpolate.CubicSpline(XS, YS).antiderivative(),
    "descending": interpolate.PPoly(np.array([[1.0, 2], [3, 4]]), XS[[9, 4, 1]]),
    "pchip": interpolate.PchipInterpolator(XS, YS),
    "akima": lambda x, curve=interpolate.Akima1DInterpolator(XS, YS): curve(x, extrapolate=True),  # noqa: B008
    "bernstein": interpolate.BPoly([[1], [2], [0]], XS[[0, -1]]),
    "quintic": interpolate.make_interp_spline(XS, YS, 5),
    **{
        f"smoothing-{ext}": interpolate.UnivariateSpline(XS, YS, s=0.1, ext=ext)
        for ext in (0, 1, 3)
    },
    "splev": lambda x, tck=interpolate.splrep(XS, YS): interpolate.splev(x, tck),  # noqa: B008
}


@pytest.mark.parametrize("name", CURVES)
def test_curve(name):
    curve, a, b = CURVES[name], -0.25, XS[-1] + 0.2
    knots = np.r_[XS, (XS[1:] + XS[:-1]) / 2]
    edges = np.clip(np.r_[a, b, knots, knots + XS[-1], knots - XS[-1]], a, b)
    expected = gauss(lambda x: x * curve(x), edges)
    assert tight(lambda x: x * curve(x), a, b) == pytest.approx(expected, rel=1e-9)


def test_a_curve_raises_beyond_its_points_if_it_would_for_scipy():
    curve = interpolate.interp1d(XS, YS)
    assert integrate.quad(curve, 0, XS[-1])[0] == pytest.approx(gauss(curve, XS))
    with pytest.raises(ValueError, match="interpolation range"):
        integrate.quad(curve, 0, XS[-1] + 0.01)


def _regular(**options):
    table = interpolate.RegularGridInterpolator(GRID, Z, bounds_error=False, **options)
    return lambda x, y: table((x, y))


CUBE = interpolate.RegularGridInterpolator(
    (*GRID, [0, 1, 5]), Z[..., None] * [1, 3, 2], bounds_error=False, fill_value=0
)
SURFACES = {
    "bicubic": interpolate.RectBivariateSpline(*GRID, Z),
    "smoothed": interpolate.RectBivariateSpline(*GRID, Z, s=0.1).ev,
    "bilinear": interpolate.RectBivariateSpline(*GRID, Z, kx=1, ky=1).ev,
    "filled": _regular(fill_value=7),
    "extrapolated": _regular(fill_value=None),
    "interpn": lambda x, y: interpolate.interpn(GRID, Z, [x, y], bounds_error=False, fill_value=0),
    "cube": lambda x, y: CUBE([x, y, 2 * x]),
    "slice": lambda x, y: CUBE([[x, y, 2.5]]),
}


@pytest.mark.parametrize("name", SURFACES)
def test_surface(name):
    def along(t):
        return SURFACES[name](t, 3 * t)

    edges = np.r_[-0.2, 1, 0.5, GRID[0], GRID[1] / 3]
    assert tight(along, -0.2, 1) == pytest.approx(gauss(along, edges), rel=1e-9)


SHAPES = {
    **dict.fromkeys("norm expon uniform cauchy laplace logistic".split(), ()),
    **dict.fromkeys("rayleigh maxwell gumbel_r halfnorm".split(), ()),
    **dict.fromkeys("lognorm triang genextreme genpareto invgauss".split(), (0.3,)),
    **dict.fromkeys("gamma chi2 chi t weibull_min pareto invgamma".split(), (2.5,)),
    **dict.fromkeys("skewnorm rice nakagami".split(), (2,)),
    **dict.fromkeys("beta f truncnorm loguniform".split(), (0.5, 3.5)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_density(name):
    frozen = getattr(stats, name)(*SHAPES[name], loc=0.2, scale=1.3)
    mass = integrate.quad(frozen.pdf, -1, 2, epsrel=1e-10)[0]
    assert mass == pytest.approx(frozen.cdf(2) - frozen.cdf(-1), rel=1e-8)


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


RAMP = Ramp(a=0, b=1)
KERNELS = stats.gaussian_kde(np.sin(np.arange(300.0)))
COVARIANCE = [[2, 0.5], [0.5, 1]]
PLANE = stats.multivariate_normal([0.1, 0.2], COVARIANCE)
harmonic = getattr(special, "sph_harm_y", lambda n, m, t, p: special.sph_harm(m, n, p, t))
SMOOTH = [
    lambda x: stats.norm.cdf(x, 1, 2) + stats.norm.logsf(x) + stats.norm.ppf(x) + stats.t.sf(x, 3),
    lambda x: stats.gamma.sf(x, a=2) + stats.beta.cdf(x, 2, 3) + stats.expon.logcdf(x),
    lambda x: stats.norm(x, 1 + x).pdf(0.3) + stats.gamma.logpdf(2, 1 + x, scale=x),
    lambda x: stats.poisson.pmf(3, 5 * x) + stats.poisson.cdf(2, x) + stats.poisson(x).sf(1),
    lambda x: stats.binom.pmf(3, 10, x) + stats.binom.cdf(3, 10, x) + stats.nbinom.pmf(3, 2, x),
    lambda x: np.sum(stats.norm.logpdf(np.linspace(0, 1, 500), x)) + stats.norm.pdf(YS, x).prod(),
    lambda x: RAMP.pdf(x) + RAMP.cdf(x),
    lambda x: KERNELS(x) + KERNELS.pdf([x, 1])[0],
    lambda x: PLANE.pdf([x, x * x]) + stats.multivariate_normal.logpdf([x, 1], cov=COVARIANCE),
    lambda x: stats.multivariate_normal.pdf([1, 0], [x, 0], [[1, x / 2], [x / 2, 1]]),
    lambda x: special.spherical_jn(2, 9 * x) + special.spherical_yn(1, 1 + x, derivative=True),
    lambda x: special.spherical_in(1, x, True) + special.spherical_kn(0, x, True),
    lambda x: special.logsumexp([x, 2 * x]) + special.logsumexp(YS * x, b=XS + 1),
    lambda x: special.lambertw(x).real + special.zeta(2 + x) + special.factorial(x),
    lambda x: special.legendre(3)(x) + special.hermite(2)(x) + special.genlaguerre(2, 1)(x),
    lambda x: special.airy(x)[0] + special.sici(x)[1] + special.softmax([x, 1])[0],
    lambda x: special.lpmv(2, 5, x) + special.lpmv(-1, 3, x) + stats.genextreme.pdf(x, 0.2),
    lambda x: (
        harmonic(4, -3, x, 2 * x).imag + abs(harmonic(2, 1, -x, x)) + stats.triang.pdf(x, 0.3)
    ),
    lambda x: linalg.expm(-1j * x * np.array(COVARIANCE))[0, 1].imag + linalg.norm([x, 1]),
]


@pytest.mark.parametrize("function", SMOOTH)
def test_smooth_function(function):
    expected = gauss(function, [0.4, 0.6], nodes=10)
    assert tight(function, 0.4, 0.6) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: special.hyp2f1(1, 2, 3, x), "the function hyp2f1"),
        (lambda x: special.jv(0, 1j * x).real, "jv of a complex number"),
        (lambda x: special.zeta(2, 1 + x), "Hurwitz"),
        (lambda x: interpolate.interp1d([0, 1], [x, 1])(0.5), "cannot trace"),
        (lambda x: linalg.expm(x * np.array([[1.0, 1], [0, 1]]))[0, 1], "eigenvectors"),
    ],
)
def test_refusal(function, words):
    with pytest.raises(gpuq.TraceError, match=words):
        integrate.quad(function, 0, 0.5)


def test_a_ufunc_is_not_taken_for_its_namesake():
    def sin(x):
        return 2 * x

    with pytest.raises(gpuq.TraceError, match="the function sin"):
        integrate.quad(np.frompyfunc(sin, 1, 1), 0, 1)


WHOLE_ORDERS = ("kn", "yn", "expn", "eval_")
CONDITIONS = ("bitwise_", "invert")
SAMPLES = [-2.0, -0.75, 0.0, 0.375, 1.0, 2.5]


@pytest.mark.parametrize("name", ufuncs.NAMES)
def test_the_formula_of_a_ufunc_has_its_values(pool, name):
    """The check of a trace runs the ufunc itself, so only this shows a formula that is wrong."""
    ufunc = next(
        (f for m in (np, special) if isinstance(f := getattr(m, name, None), np.ufunc)), None
    )
    if ufunc is None:
        pytest.skip("this SciPy lacks it")
    axes = [SAMPLES] * ufunc.nin
    kind = operations.Kind.REAL
    if name.startswith(WHOLE_ORDERS):
        axes[0] = [0, 1, 4]
    if name.startswith(CONDITIONS):
        axes, kind = [[False, True]] * ufunc.nin, operations.Kind.BOOL
    columns = [np.array(column) for column in zip(*itertools.product(*axes), strict=True)]
    operands = [graph.name(f"a{i}", kind) for i in range(ufunc.nin)]
    with np.errstate(all="ignore"):
        outputs = np.reshape(ufunc(*columns), (ufunc.nout, -1)) + 0.0
    for operation, expected in zip(ufuncs.operations_of(ufunc), outputs, strict=True):
        formula = text.Writer().write(graph.apply(operation, *operands))
        params = {f"a{i}": column + 0.0 for i, column in enumerate(columns)}
        got = pool.integral(
            formula, u=(0, 1), params=params, method="midpoint", points=1, warn=False
        ).value
        # A formula may be undefined where SciPy's function is not, since that is flagged.
        is_defined = np.isfinite(got)
        assert is_defined.sum() >= np.isfinite(expected).sum() / 2 > 0
        assert got[is_defined] == pytest.approx(expected[is_defined], rel=1e-12, abs=1e-14)
