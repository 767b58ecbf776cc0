"""Requests that use the whole language, with known answers.

A case has an id, a kind, args, perhaps arrays (a function that gives them by name), and one of:

value    with imag, grad and shape where they apply. Each component lies within
         max(atol, rtol * |reference|) in modulus. For `reduce`, the values of all results in a row
expect   "flag" (exit 3), or "refusal" (exit 2) of a request that is accepted with the formula
         `mended`

References are closed forms or 30-digit quadratures; those of tables use SciPy's interpolants, which
define them.
"""
from collections.abc import Callable

import numpy as np

Arrays = dict[str, np.ndarray]


def columns(**lists: list) -> Callable[[], Arrays]:
    return lambda: {name: np.array(values) for name, values in lists.items()}


def uniform(count: int, seed: int) -> np.ndarray:
    """Scattered over (0, 1) by integer arithmetic, and so the same everywhere."""
    i, prime = np.arange(count, dtype=np.int64) + 1009 * seed, 1_000_003
    return ((i * i % prime * i % prime * 7919 + 104729 * seed * i) % prime + 0.5) / prime


def normal(count: int, seed: int) -> np.ndarray:
    return np.sqrt(-2 * np.log(uniform(count, seed))) * np.cos(2 * np.pi * uniform(count, seed + 1))


def matrix() -> Arrays:
    return {"Q": np.asfortranarray([[1.0, -2.0, 3.5], [0.25, 5.0, -7.0]])}


def million() -> Arrays:
    return {"d": 3 * uniform(1_000_000, 1)}


def ledge() -> Arrays:
    return {"XS": np.array([0, 0.4, 1, 1.1, 2.5, 3, 4.5]),
            "YS": np.array([1, 1.1, 1.1, 4, 4.2, 2, 2.5])}


def spike() -> Arrays:
    return {"XS": np.arange(5001) / 50, "YS": 1.0 * (np.arange(5001) == 3137)}


def surface() -> Arrays:
    x, y = np.array([0, 0.5, 1.2, 2, 3]), np.array([-1, -0.3, 0.2, 1, 1.4, 2])
    return {"XS": x, "YS": y, "Z": 2 + np.sin(x[:, None] + 2 * y) + x[:, None]}


def supernovae() -> Arrays:
    z, dmu = 0.01 + 2 * uniform(1500, 2) ** 2, 0.1 + 0.1 * uniform(1500, 3)
    mu = 25 + 5 * np.log10(4283 * z * (1 + z) / (1 + 0.3 * z)) + dmu * normal(1500, 4)
    return {"z": z, "dmu": dmu, "mu": mu}


def spectrum() -> Arrays:
    k = np.geomspace(1e-4, 50, 200)
    wiggles = 1 + 0.05 * np.sin(105 * k) * np.exp(-50 * k**2)
    return {"k": k, "P": 3e6 * k / (1 + (k / 0.025) ** 1.5) ** 2.4 * wiggles}


def spectrum_by_redshift() -> Arrays:
    k, zs = np.geomspace(1e-4, 100, 60), np.linspace(0, 3, 13)
    power = 3e6 * k[:, None] / (1 + (k[:, None] / 0.025) ** 1.5) ** (2.2 + zs / 15) / (1 + zs) ** 2
    return {"k": k, "zs": zs, "P": power}


def absorption() -> Arrays:
    w = np.arange(1, 321) / 32
    return {"W": w, "eps2": 2 * w / ((4 - w**2) ** 2 + 0.16 * w**2)}


def line() -> Arrays:
    t = np.linspace(0, 1, 10_000)
    return {"t": t, "d": 1.5 + 2.5 * t + 0.5 * normal(10_000, 6)}


CASES = [
    dict(id="function_of_parameter", kind="functions", rtol=1e-10,
         args=["integrate", "E(z) = sqrt(Om*(1+z)^3+1-Om); 1/E(x)", "x=0:2", "--param", "Om=0.3"],
         value=1.2094712042711098),
    # Arguments are named like the variable, a parameter and each other; a loop's index is passed to
    # a loop.
    dict(id="arguments_collide", kind="functions", rtol=1e-10,
         args=["integrate",
               "f(x,y) = x^2-y; g(y,x) = f(x,y)*f(y,x+1); p(t) = sum(i=1:3, t^i); "
               "g(x,2*x)+y+sum(i=1:4, p(i*x))", "x=0:1", "--param", "y=10"],
         value=48.38333333333333),
    dict(id="hides_builtin", kind="functions", rtol=1e-10,
         args=["integrate",
               "gamma(v) = 1/sqrt(1-v^2); sinc(t) = sin(pi*t)/(pi*t); gamma(x)*sinc(x)", "x=0:1"],
         value=0.6737631573369951),
    # Each call has its own narrow peak.
    dict(id="peaks_inside_function", kind="functions", rtol=1e-10,
         args=["integrate", "G(t,c,w) = exp(-((t-c)/w)^2); G(x,3,1e-4)+2*G(x,700,0.01)",
               "x=0:1000"],
         value=0.03562632240320087),
    dict(id="recursion", kind="functions", expect="refusal",
         args=["integrate", "f(t) = where(t<1, 1, t*f(t-1)); f(x)", "x=0:3"],
         mended="f(t) = where(t<1, 1, t); f(x)"),

    dict(id="pole_near_axis", kind="complex", rtol=1e-8,
         args=["integrate", "exp(1j*x)/(x-2+1e-6j)", "x=0:5", "--rtol", "1e-8"],
         value=-0.1578920210003706,
         imag=-0.40587072246849926),
    # The root jumps at pi, and the logarithm at 0.3.
    dict(id="cuts_crossed", kind="complex", rtol=1e-10,
         args=["integrate", "sqrt(exp(1j*x))+log(-1+1j*(x-0.3))", "x=0:5"],
         value=6.846184756537846,
         imag=9.437332986280044),
    # conj and negation give an imaginary part of -0, which lies below the cut.
    dict(id="signed_zeros", kind="complex", rtol=1e-10,
         args=["integrate", "sqrt(-x+0j)+2*sqrt(conj(-x+0j))+4*log(-(x+0j))", "x=0:1"],
         value=-4.0,
         imag=-13.23303728102584),
    dict(id="along_cuts", kind="complex", rtol=1e-10,
         args=["integrate", "z = x+0j; asin(z)+2*acosh(z)+4*z^(1/3)", "x=-2:3"],
         value=25.05416437654984,
         imag=22.474791813841325),
    dict(id="endless_phase", kind="complex", rtol=1e-10,
         args=["integrate", "exp(1j*x^2)", "x=0:inf"],
         value=0.6266570686577502,
         imag=0.6266570686577502),
    # A real answer from complex steps.
    dict(id="complex_parameter", kind="complex", rtol=1e-10,
         args=["integrate",
               "s = sqrt(eps-sin(t)^2); r = (cos(t)-s)/(cos(t)+s); abs(r)^2+arg(r)*imag(s)",
               "t=0:1.5", "--param", "eps=2+0.1j"],
         value=0.0308972275947732),
    dict(id="real_root_stays_real", kind="complex", expect="flag",
         args=["integrate", "1j*sqrt(x-1)", "x=0:2"]),
    dict(id="complex_order", kind="complex", expect="refusal",
         args=["integrate", "where(exp(1j*x)<0.5, 1, 2)", "x=0:2"],
         mended="where(real(exp(1j*x))<0.5, 1, 2)"),

    # The hard components are 1e-12 of the easy one.
    dict(id="tiny_components", kind="vector", rtol=1e-10, shape=[4],
         args=["integrate", "[1+x, 1e-12*1e-4/((x-0.37)^2+1e-8), 1e-12/sqrt(x), 1e-12*cos(200*x)]",
               "x=0:1"],
         value=[1.5, 3.1411636531687064e-12, 2e-12, -4.3664864860699726e-15]),
    # One is zero by symmetry, and one everywhere.
    dict(id="zero_components", kind="vector", rtol=1e-10, atol=1e-12, shape=[4],
         args=["integrate", "g = exp(-x^2); [g, x*g, 0, x^2*g]", "x=-inf:inf"],
         value=[1.772453850905516, 0.0, 0.0, 0.886226925452758]),
    dict(id="most_components", kind="vector", rtol=1e-10, shape=[1024],
         args=["integrate", "vector(k=1:1024, x^k)", "x=0:1"],
         value=[1 / (k + 1) for k in range(1, 1025)]),
    dict(id="mixed_on_triangle", kind="vector", rtol=1e-9, shape=[3],
         args=["integrate", "[1, x*y, exp(1j*(x+2*y))]", "x=0:1", "y=0:x", "--rtol", "1e-9"],
         value=[0.5, 0.125, 0.1018165690341441],
         imag=[0.0, 0.0, 0.397215491060637]),
    dict(id="one_component_diverges", kind="vector", expect="flag",
         args=["integrate", "[exp(-x), 1e-12/(1+x)]", "x=0:inf"]),

    dict(id="survival", kind="nested", rtol=1e-9,
         args=["integrate", "H(s) = integral(t=0:s, t^2); exp(-H(x))", "x=0:inf", "--rtol", "1e-9"],
         value=1.287899316854069),
    # The outer x is passed into an integral over x; an integral is a limit.
    dict(id="variables_collide", kind="nested", rtol=1e-9,
         args=["integrate", "F(t) = integral(x=0:t, x*t); F(x)+F(2*x)",
               "x=0:integral(u=0:inf, exp(-u^2))", "--rtol", "1e-9"],
         value=0.6939565594515955),
    dict(id="moving_peak", kind="nested", rtol=1e-8,
         args=["integrate", "integral(t=0:1, exp(-((t-x)/1e-4)^2))", "x=0:1", "--rtol", "1e-8"],
         value=0.0001772353850905516),
    dict(id="moving_singularity", kind="nested", rtol=1e-7,
         args=["integrate", "integral(t=0:1, 1/sqrt(abs(t-x)))^2", "x=0:1", "--rtol", "1e-7"],
         value=7.141592653589793),
    dict(id="three_deep", kind="nested", rtol=1e-8,
         args=["reduce", "sum(integral(u=0:n, integral(v=0:u, integral(w=0:v, exp(-w)))))",
               "n=1:3"],
         value=3.4469982072240812),
    # The inner integral exists only for x < 1, and its weight is small beyond.
    dict(id="inner_diverges", kind="nested", expect="flag",
         args=["integrate", "exp(-20*x)*integral(t=0:1, t^(-x))", "x=0:2"]),
    dict(id="inner_diverges_in_reduce", kind="nested", expect="flag",
         args=["reduce", "sum(integral(t=1:inf, t^(-n)))", "n=1:5"]),

    # The file is in Fortran order.
    dict(id="matrix_elements", kind="data", rtol=1e-10, arrays=matrix,
         args=["integrate", "sum(i=0:1, sum(j=0:2, Q[i,j]*x^(i+2*j)))", "x=0:2"],
         value=-35.1),
    # x[1] is the variable x1 and x[2] the parameter x2; x[0] and x[3] are elements.
    dict(id="name_before_element", kind="data", rtol=1e-10,
         args=["integrate", "x[0]+x[1]*x[2]+x[3]*len(x)", "x1=0:1", "--param", "x2=7"],
         arrays=columns(x=[10.0, 20.0, 30.0, 40.0]),
         value=173.5),
    dict(id="million_elements", kind="data", rtol=1e-10, arrays=million,
         args=["integrate", "mean(cos(d*x))", "x=0:1"],
         value=0.6161713352734262),
    # A kink at every element and between neighbours.
    dict(id="nearest_point", kind="data", rtol=1e-10,
         args=["integrate", "min(abs(d-x))", "x=min(d):max(d)"],
         arrays=columns(d=[2.5, -1.0, 0.3, 7.0, 0.31, 4.25]),
         value=4.2778),
    # The factors change sign.
    dict(id="product_of_data", kind="data", rtol=1e-10,
         args=["integrate", "prod(1+d*x)", "x=-1:1"],
         arrays=columns(d=[0.5, -3.0, 2.0, 0.0, 1.25]),
         value=-4.25),
    # The flat offset is in range; the column is not.
    dict(id="column_out_of_range", kind="data", expect="refusal", arrays=matrix,
         args=["integrate", "Q[0,3]*x", "x=0:1"],
         mended="Q[0,2]*x"),

    # Not-a-knot ends, and the end values outside.
    dict(id="spline_and_beyond", kind="tables", rtol=1e-10, arrays=ledge,
         args=["integrate", "spline(x,XS,YS)", "x=-1:6"],
         value=22.417047169354053),
    # The logarithms are taken before interpolating.
    dict(id="pchip_of_formulas", kind="tables", rtol=1e-10, arrays=ledge,
         args=["integrate", "exp(pchip(log(x),log(1+XS),log(YS)))", "x=1:5.5"],
         value=11.812130564389612),
    # One of 5,001 values is not zero.
    dict(id="spike_in_table", kind="tables", rtol=1e-10, arrays=spike,
         args=["integrate", "1+pchip(x,XS,YS)", "x=0:100"],
         value=100.02),
    # The path leaves the table through both axes.
    dict(id="interp2_path", kind="tables", rtol=1e-10, arrays=surface,
         args=["integrate", "interp2(t,2.5-t,XS,YS,Z)", "t=-1:4"],
         value=16.92265927290132),
    dict(id="spline2_area", kind="tables", rtol=1e-8, arrays=surface,
         args=["integrate", "spline2(x,y,XS,YS,Z)", "x=0.2:3", "y=-1:1.7", "--rtol", "1e-8"],
         value=27.87189246799148),

    # The terms of the minimum are all positive.
    dict(id="envelopes", kind="loops", rtol=1e-10,
         args=["integrate", "max(i=1:5, sin(i*x))-min(i=1:3, 2+cos(i*x))/4", "x=0:pi"],
         value=1.6500562957344203),
    # 2e8 terms, unless the inner sum is carried along.
    dict(id="running_sum", kind="loops", rtol=1e-8,
         args=["integrate", "sum(i=1:20000, cos(sum(j=1:i, x/j)))", "x=0:1", "--rtol", "1e-8"],
         value=-301.0262744220681),
    # The inner term depends on i, so it must not be carried along.
    dict(id="not_a_running_sum", kind="loops", rtol=1e-10,
         args=["integrate", "sum(i=1:100, sum(j=1:i, x^j/(i+j)))", "x=0:1"],
         value=7.659859783627115),

    # Each key holds one row, so these cases give every function at every row.
    dict(id="bessel_j_y", kind="special", rtol=1e-11,
         args=["reduce", "sum(jv(v,z))", "sum(yv(v,z))", "row=1:7", "--by", "row"],
         arrays=columns(v=[0.25, 0, -2.3, 7.5, 100, 200.5, 1.7],
                        z=[1e-12, 2.4, 0.7, 30, 5, 201, 5000]),
         value=[0.0009277296085790009, 0.002507683297243859, 3.738205069849707, 0.13142029812318964,
                6.267789395541876e-119, 0.08235866207548459, 0.0017821546890959487,
                -1372.4243273890438, 0.5104147486657438, -2.676290082774723, -0.06812274180138918,
                -5.084863916020223e+115, -0.12190725755589911, 0.011142167018150217]),
    dict(id="bessel_i_k", kind="special", rtol=1e-11,
         args=["reduce", "sum(iv(v,z))", "sum(kv(v,z))", "sum(kn(n,z))", "sum(ive(v,y))",
               "sum(kve(v,y))", "row=1:5", "--by", "row"],
         arrays=columns(v=[0.3, 1.000001, -0.4, 80, 2.5],
                        n=[2, 0, 5, 25, 1],
                        z=[1e-10, 2, 9, 3, 600],
                        y=[1e-10, 25, 800, 5000, 1e8]),
         value=[0.0009050461476895294, 1.5906358547105024, 1083.2979476589067,
                1.7564455661677176e-105, 6.114350076908583e+258, 1841.5249659161507,
                0.13986593876349787, 5.131281017779492e-5, 3.5558229274750453e+102,
                1.362902644540905e-262, 2e20, 0.11389387274953344, 0.0001856962037512764,
                1.1188235571447378e+19, 1.356957918112806e-262, 0.0009050461475990248,
                0.0785761101114203, 0.014105533499138352, 0.002974853515145889,
                3.989422684331644e-5, 1841.5249661003031, 0.2543773395195546, 0.04430885538527123,
                0.03361079879968918, 0.00012533141749149248]),
    dict(id="bessel_orders_0_1", kind="special", rtol=1e-11,
         args=["reduce", "sum(i0(z))", "sum(i1(z))", "sum(k0(z))", "sum(k1(z))", "sum(i0e(y))",
               "sum(i1e(y))", "sum(k0e(y))", "sum(k1e(y))", "row=1:4", "--by", "row"],
         arrays=columns(z=[1e-100, 1.9, 8.1, 690], y=[1e-100, 2.1, 15, 1e12]),
         value=[1.0, 2.127740194053888, 469.5006067101215, 6.994501494918003e+297, 5e-101,
                1.4482443730548888, 439.48430891035844, 6.989431176500797e+297, 230.37444081506297,
                0.1288459792760475, 0.00013173427864935836, 1.0360107463557404e-301, 1e100,
                0.15966015303266762, 0.00013964122894503082, 1.0367612071694535e-301, 1.0,
                0.2995630945262819, 0.10389953144882272, 3.9894228040148256e-7, 5e-101,
                0.21374767210633228, 0.10037417504516666, 3.989422804012831e-7, 230.37444081506297,
                0.8230171525316621, 0.3210023535057762, 1.2533141373153437e-6, 1e100,
                1.0023680527405792, 0.3315348949666291, 1.2533141373159703e-6]),
    dict(id="spherical_and_airy", kind="special", rtol=1e-11,
         args=["reduce", "sum(spherical_jn(n,z))", "sum(spherical_yn(n,z))", "sum(airy_ai(y))",
               "sum(airy_bi(y))", "row=1:6", "--by", "row"],
         arrays=columns(n=[1, 0, 10, 60, 300, 3],
                        z=[1e-8, 3.14, 0.5, 20, 310, 1e4],
                        y=[-100, -2.3, 1e-20, 2.2, 9, 90]),
         value=[3.3333333333333334e-9, 0.0005072143046136395, 7.064123963661878e-14,
                2.6297222685310065e-24, 0.004731929148366154, -9.519718568069608e-5, -1e16,
                0.31847093367119095, -1349739281107.056, -1.664999491384582e+20,
                0.004372296028763865, -3.061856362527669e-5, 0.1767533932395529,
                0.02670633305735697, 0.3550280538878172, 0.025610404421773213, 2.47116843087249e-9,
                5.715163408001596e-249, 0.02427388768016013, -0.45492823439436497,
                0.6149266274460007, 4.267036581766646, 21472868.891435347,
                2.9354204653403915e+246]),
    dict(id="incomplete_gamma_beta", kind="special", rtol=1e-11,
         args=["reduce", "sum(gammainc(a,z))", "sum(gammaincc(a,z))", "sum(betainc(a,b,p))",
               "sum(beta(a,b))", "row=1:5", "--by", "row"],
         arrays=columns(a=[1e-8, 0.5, 3, 50, 1000],
                        b=[2, 0.5, 1e4, 0.1, 200],
                        z=[0.5, 1e-20, 300, 2, 1010],
                        p=[0.3, 1e-20, 0.0001, 0.999, 0.82]),
         value=[0.9999999944022641, 1.1283791670955126e-10, 1.0, 5.214301903317168e-51,
                0.6276789447369947, 5.597735977099587e-9, 0.999999999887162,
                2.3321861827548665e-126, 1.0, 0.3723210552630053, 0.9999999949602719,
                6.366197723675813e-11, 0.08032899086535356, 0.22509281639047807, 0.1091427916378419,
                99999999.00000001, 3.141592653589793, 1.9994001399700064e-12, 6.439254326939333,
                2.998171163354759e-236]),
    dict(id="log_gamma_and_zeta", kind="special", rtol=1e-11,
         args=["reduce", "sum(gammaln(z))", "sum(digamma(z))", "sum(betaln(a,b))", "sum(zeta(s))",
               "row=1:6", "--by", "row"],
         arrays=columns(z=[1e-200, -3.7, 1.001, 1.46, 30, 1e15],
                        a=[1e-10, 0.5, 1e12, 6001, 3, 1e8],
                        b=[2, 0.5, 2.5, 4001, 40, 1e8],
                        s=[-21.5, -1, 0.5, 1.000001, 3, 45]),
         value=[460.51701859880916, -1.3797399049658245, -0.0005763935982833062,
                -0.12148500100400743, 71.25703896716801, 3.3538776394910668e+16, -1e200,
                -0.8450768588704194, -0.5755719318103006, -0.0015805619870834522, 3.384438132685525,
                34.538776394910684, 23.025850929840455, 1.1447298858494002, -68.79286991935032,
                -6734.5165335292795, -10.446973958541667, -138629444.05681732, -370.3018783754786,
                -0.08333333333333333, -1.4603545088095868, 1000000.5772980044, 1.2020569031595942,
                1.0000000000000284]),
    dict(id="exponential_integrals", kind="special", rtol=1e-11,
         args=["reduce", "sum(expi(y))", "sum(exp1(z))", "sum(expn(n,z))", "sum(si(y))",
               "sum(ci(z))", "row=1:5", "--by", "row"],
         arrays=columns(n=[2, 0, 1, 100, 5],
                        z=[1e-100, 0.62, 4, 25, 600],
                        y=[-300, -1e-30, 0.37, 38, 650]),
         value=[-1.71038427680451e-133, -68.50033712491984, -0.009790148500068083,
                861638819996578.6, 3.014182712050569e+279, 229.68129363450305, 0.43656185384719154,
                0.0037793524098489067, 5.348899755340217e-13, 4.409989794509838e-264, 1.0,
                0.8676523187010879, 0.0037793524098489067, 1.1181687061260001e-13,
                4.380880397529452e-264, -1.5708810882137496, -1e-30, 0.3671974749022355,
                1.5454929372356987, 1.5722608775679419, -229.68129363450305, 0.004605984881554967,
                -0.1409816978869304, -0.006848597179702591, 7.641202377380945e-5]),
    # The parameter is m = k^2, and the amplitude goes past pi/2.
    dict(id="elliptic", kind="special", rtol=1e-11,
         args=["reduce", "sum(ellipk(m))", "sum(ellipe(m))", "sum(ellipkinc(phi,m))",
               "sum(ellipeinc(phi,m))", "row=1:5", "--by", "row"],
         arrays=columns(m=[-1e6, -0.5, 1e-20, 0.7, 0.999999999999], phi=[0.3, -2, 1e-10, 20, 1.5]),
         value=[0.00829404781659062, 1.4157372084259563, 1.5707963267948966, 2.075363135292469,
                15.201815980070121, 1000.0043970243486, 1.7517712756948178, 1.5707963267948966,
                1.2416705679458229, 1.0000000000073508, 0.006404470664705854, -1.7697312488379082,
                1e-10, 26.255834959838758, 3.34067754274931, 44.666963109364794,
                -2.2722049165031675, 1e-10, 15.897003406360286, 0.997494986605226]),
    dict(id="normal_and_logistic", kind="special", rtol=1e-11,
         args=["reduce", "sum(ndtr(z))", "sum(log_ndtr(y))", "sum(ndtri(p))", "sum(erfinv(p))",
               "sum(logit(p))", "sum(expit(20*z))", "sum(logaddexp(y,y-z))", "sum(xlogy(z,abs(z)))",
               "row=1:4", "--by", "row"],
         arrays=columns(z=[-35, -1.5, 0, 40],
                        y=[-1e5, -30, 0.5, 20],
                        p=[1e-250, 0.02, 0.500000001, 0.999999999999999]),
         value=[1.1249107064724062e-268, 0.06680720126885807, 0.5, 1.0, -5000000012.431864,
                -454.3212439563432, -0.3689464152886564, -2.7536241186062337e-89,
                -33.79958617269484, -2.053748910631823, 2.5066282037387115e-9, 7.941444487415978,
                8.862269254527581e-251, 0.01772639502667802, 0.4769362773170547, 5.675915739744713,
                -575.6462732485114, -3.8918202981106265, 3.999999886872274e-9, 34.53957599234088,
                9.85967654375977e-305, 9.357622968839299e-14, 0.5, 1.0, -99965.0,
                -28.298586722017248, 1.1931471805599454, 20.0, -124.43718215212948,
                -0.6081976621622466, 0.0, 147.55517816455745]),
    # spence(z) is the dilogarithm of 1-z.
    dict(id="fresnel_dawson_lambert", kind="special", rtol=1e-11,
         args=["reduce", "sum(fresnel_s(z))", "sum(fresnel_c(z))", "sum(erfi(z))", "sum(dawsn(y))",
               "sum(spence(y))", "sum(lambertw(w))", "row=1:5", "--by", "row"],
         arrays=columns(z=[1e-30, -0.9, 1.7, 5.5, 25],
                        y=[1e-30, 0.4, 1.000001, 6.5, 1e9],
                        w=[-0.3678, -0.1, 1e-30, 3, 1e300]),
         value=[5.23598775598299e-91, -0.33977634439314025, 0.5491959403215686, 0.5536840627790217,
                0.4999935154694762, 1e-30, -0.7648230212733265, 0.32382687600390025,
                0.4784214149253145, 0.5127323855397702, 1.1283791670955127e-30, -1.3715432015722875,
                7.564175177387987, 1432099172039.8328, 6.135986249821951e+269, 1e-30,
                0.3599434819348881, 0.5380794307532927, 0.07786781898606987, 5e-10,
                1.6449340668482264, 0.7275863077163334, -9.999997499178445e-7, -2.9238567807919025,
                -216.37180751950007, -0.9793607149578305, -0.11183255915896297, 1e-30,
                1.04990889496404, 684.2472086297608]),
    dict(id="polynomials", kind="special", rtol=1e-11,
         args=["reduce", "sum(eval_legendre(n,c))", "sum(eval_hermite(n,z))",
               "sum(eval_genlaguerre(n,a,z))", "row=1:5", "--by", "row"],
         arrays=columns(n=[0, 3, 7, 40, 150],
                        a=[1, 0.5, -0.5, 3, 10],
                        c=[0.3, 0.001, -2.5, 0.9999, 0.41],
                        z=[2, 1e-9, -3, 55, 6.5]),
         value=[1.0, -0.0014999975, -12437.46337890625, 0.9196637861536165, -0.04992802153581243,
                1.0, -1.2e-8, -39024.0, 3.975169214585197e+81, 3.549007563340492e+162, 1.0,
                2.187499995625, 301.07289341517856, -50186741237.52085, -16371148.024446514]),
    # loggamma is continuous, unlike log(gamma).
    dict(id="complex_arguments", kind="special", rtol=1e-11, shape=[5, 5],
         args=["integrate", "z = a+1j*b; [wofz(z), erf(z), erfc(z), loggamma(z), gamma(z)]",
               "t=0:1", "--sweep", "a=1e-9,-4.5,6,0.5,20", "--sweep", "b=2e-9,0.3,1e-6,-12,15",
               "--rtol", "1e-11"],
         value=[0.9999999977432417, 1.1283791670955127e-9, 0.9999999988716208, 19.918546880152146,
                199999999.42278433, 0.009021819033635059, -1.0000000001995606, 2.000000000199561,
                -3.19480659716203, -0.036277567670613076, 1.6375340765768393e-8, 1.0,
                2.151973671092853e-17, 4.787491742781955, 119.99999999981448,
                4.5407653670417005e+62, -7.247899952390414e+60, 7.247899952390414e+60,
                -17.93061738833409, 8.443121328115218e-9, 0.01355744515538285, 1.0,
                -1.8574511535042455e-78, 34.03716721539875, -165203361969923.62],
         imag=[1.1283791630955127e-9, 2.2567583341910253e-9, -2.2567583341910253e-9,
               -1.1071487189485218, -4e8, -0.12807899404717826, 7.9232711297486e-11,
               -7.9232711297486e-11, -15.2244572710153, -0.019048453214975298, 0.09539620896910792,
               2.617301239187322e-22, -2.617301239187322e-22, 1.706117668431806e-6,
               0.0002047341202116988, -2.8872907423561123e+62, -1.0407648272737807e+61,
               1.0407648272737807e+61, -17.82235342935621, 1.3971152072226017e-8,
               0.018047668402178457, -4.3702650936096715e-35, 1.2667657284292592e-78,
               45.82940916089812, 582584951248381.6]),
    # The phase of jv must be seen.
    dict(id="new_oscillating_tail", kind="special", rtol=1e-8,
         args=["integrate", "jv(1/3,x)/sqrt(x)", "x=0:inf", "--rtol", "1e-8"],
         value=1.4252426881468672),

    # The integral is 1e-2925.
    dict(id="log_beta", kind="log", atol=1e-9,
         args=["integrate", "6000*log(p)+4000*log1p(-p)", "p=0:1", "--log", "--rtol", "1e-9"],
         value=-6734.5165335292795),
    # Near -1e5. The higher mode is the narrower, and holds the lesser part.
    dict(id="log_two_modes", kind="log", atol=1e-8,
         args=["integrate", "-1e5+max(1-1e6*(x-40)^2, -1e4*(x-1)^2)", "x=-inf:inf", "--log",
               "--rtol", "1e-8"],
         value=-100003.79234986365),
    # Each item needs its own scale.
    dict(id="log_factorials", kind="log", atol=1e-8,
         args=["integrate", "n*log(x)-x", "x=0:inf", "--sweep", "n=-0.5,0,170,20000", "--log",
               "--rtol", "1e-8"],
         value=[0.5723649429247001, 0.0, 706.5730622457874, 178075.6217371987]),
    # Minus infinity is an integrand of zero.
    dict(id="log_of_zero", kind="log", atol=1e-6,
         args=["integrate", "where(y<x, -2000-x-2*y, -inf)", "x=0:inf", "y=0:inf", "--log",
               "--rtol", "1e-6"],
         value=-2001.0986122886682),

    dict(id="pv_whole_line", kind="pv", rtol=1e-10,
         args=["integrate", "exp(-x^2)/(x-0.7)", "x=-inf:inf", "--pv", "x=0.7"],
         value=-1.809689765447503),
    dict(id="pv_two_poles", kind="pv", rtol=1e-9,
         args=["integrate", "exp(-x)/((x-1)*(x-3))", "x=0:inf", "--pv", "x=1,3", "--rtol", "1e-9"],
         value=0.10129924094321242),
    dict(id="pv_beside_singular_end", kind="pv", rtol=1e-8,
         args=["integrate", "1/(sqrt(x)*(x-0.001))", "x=0:1", "--pv", "x=0.001", "--rtol", "1e-8"],
         value=-2.0006670669526034),
    # It has no principal value.
    dict(id="pv_double_pole", kind="pv", expect="flag",
         args=["integrate", "exp(x)/(x-1)^2", "x=0:3", "--pv", "x=1"]),

    dict(id="grad_moving_limits", kind="grad", rtol=1e-8,
         args=["integrate", "exp(-a*x^2)", "x=a:b^2", "--param", "a=0.5", "--param", "b=1.2",
               "--grad", "a,b"],
         value=0.585557988380168, grad={"a": -1.3986972723293667, "b": 0.8510101165461575}),
    dict(id="grad_moving_jump", kind="grad", rtol=1e-8,
         args=["integrate", "where(x^2<c, exp(a*x), x^2)", "x=0:2", "--param", "a=0.7", "--param",
               "c=1.5", "--grad", "a,c"],
         value=3.992635981160912, grad={"a": 1.3545500049802326, "c": 0.3498031488629397}),
    dict(id="grad_moving_kink", kind="grad", rtol=1e-8, shape=[2],
         args=["integrate", "[abs(x-c)*exp(x), max(x-2*c, 0)]", "x=0:1", "--param", "c=0.3",
               "--grad", "c"],
         value=[0.5842330666142926, 0.08], grad={"c": [-1.018564213307039, -0.8]}),
    # The term from the limit and the integral of the derivative are both infinite.
    dict(id="grad_singular_limit", kind="grad", rtol=1e-7,
         args=["integrate", "x^2/sqrt(a^2-x^2)", "x=0:a", "--param", "a=1.5", "--grad", "a",
               "--rtol", "1e-8"],
         value=1.7671458676442586, grad={"a": 2.356194490192345}),
    # Through a function and a definition, in the variable and in a parameter.
    dict(id="diff_twice", kind="grad", rtol=1e-10,
         args=["integrate", "f(t) = cosh(a*t)/a; y = f(x); sqrt(1+diff(y,x)^2)+x*diff(diff(y,x),a)",
               "x=0:1", "--param", "a=2"],
         value=2.6524776642669576),

    dict(id="grid_list_by_geometric", kind="grid", rtol=1e-10, shape=[2, 4],
         args=["integrate", "x^a", "x=0:b", "--sweep", "a=0.25,2", "--sweep", "b=log:0.1:100:4",
               "--grid"],
         value=[0.04498730601522793, 0.8, 14.226235280311382, 252.98221281347034,
                0.0003333333333333333, 0.3333333333333333, 333.3333333333333, 333333.3333333333]),
    # Three axes of different lengths.
    dict(id="grid_of_vectors", kind="grid", rtol=1e-10, shape=[2, 3, 4],
         args=["integrate", "vector(n=0:3, x^n*exp((1j*w-a)*x))", "x=0:inf", "--sweep", "a=1,2",
               "--sweep", "w=0:1:3", "--grid"],
         value=[1.0, 1.0, 2.0, 6.0, 0.8, 0.48, 0.256, -1.0752, 0.5, 0.0, -0.5, -1.5, 0.5, 0.25,
                0.25, 0.375, 0.47058823529411764, 0.20761245674740483, 0.16934663138611847,
                0.1850552555644688, 0.4, 0.12, 0.032, -0.0672],
         imag=[0.0, 0.0, 0.0, 0.0, 0.4, 0.64, 1.408, 3.6864, 0.5, 0.5, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0,
               0.11764705882352941, 0.11072664359861592, 0.15306330144514554, 0.2758587660588355,
               0.2, 0.16, 0.176, 0.2304]),
    dict(id="grid_item_diverges", kind="grid", expect="flag",
         args=["integrate", "x^(a-b)", "x=0:1", "--sweep", "a=0.5,2", "--sweep", "b=0,1,1.5",
               "--grid"]),

    dict(id="supernova_chi_square", kind="whole", rtol=1e-8, arrays=supernovae,
         args=["reduce",
               "E(t) = sqrt(Om*(1+t)^3+1-Om); dL(s) = (1+s)*4283*integral(t=0:s, 1/E(t)); "
               "sum(((mu-5*log10(dL(z))-25)/dmu)^2)", "--param", "Om=0.3"],
         value=1551.7656404684515),
    dict(id="sigma8_squared", kind="whole", rtol=1e-8, arrays=spectrum,
         args=["integrate",
               "W(y) = 3*spherical_jn(1,y)/y; "
               "q^2*exp(spline(log(q),log(k),log(P)))*W(q*R)^2/(2*pi^2)", "q=min(k):max(k)",
               "--param", "R=8", "--rtol", "1e-8"],
         value=0.1428222352137849),
    # Angular power of galaxies.
    dict(id="limber", kind="whole", rtol=1e-7, arrays=spectrum_by_redshift,
         args=["integrate",
               "E(t) = sqrt(0.3*(1+t)^3+0.7); chi = 2998*integral(t=0:z, 1/E(t)); "
               "n = 12*z^2*exp(-(z/0.5)^1.5); "
               "n^2*E(z)/(2998*chi^2)*exp(spline2(log((l+0.5)/chi),z,log(k),zs,log(P)))",
               "z=0.01:3", "--sweep", "l=log:10:1000:3", "--rtol", "1e-7"],
         value=[1.4152287210583188e-6, 2.910491142333319e-7, 2.069132959263451e-9]),
    # The focal field of a lens. Two components vanish on the axis.
    dict(id="debye_wolf", kind="whole", rtol=1e-10, atol=1e-14, shape=[3, 2, 3],
         args=["integrate",
               "s = sin(t); c = cos(t); A = sqrt(c)*s*exp(1j*k*z*c); "
               "[A*(1+c)*j0(k*r*s), A*s*j1(k*r*s), A*(1-c)*jv(2,k*r*s)]", "t=0:asin(0.95)",
               "--param", "k=2*pi", "--sweep", "r=0,0.4,1.5", "--sweep", "z=-1,0.25", "--grid"],
         value=[-0.04000997416174535, 0.0, 0.0, 0.3893584508333605, 0.0, 0.0, 0.1694799705859233,
                -0.07656070235705774, -0.03814180182501918, 0.09959850693751698,
                0.10788148599562242, 0.03937903897972578, -0.07771098041163096,
                -0.038753508713987486, 0.009788355158016097, 0.03857639614342946,
                0.025300915878723636, -0.006313256338092774],
         imag=[0.3998831312877024, 0.0, 0.0, 0.7970750717313085, 0.0, 0.0, 0.22376958352550375,
               0.065928082165733, 0.0035552903598852856, 0.37675584084632263, 0.15732774638860655,
               0.04298594248550683, 0.03059278475156022, -0.03199017260563673,
               -0.015493439035102079, 0.039298288393062125, 0.010703049236371257,
               -0.011434941635451973]),
    # Two frequencies inside the particle-hole continuum, and one above it.
    dict(id="lindhard", kind="whole", rtol=1e-6,
         args=["integrate", "D = k*q*mu+q^2/2; z = w+0.01j; k^2*(1/(z-D)-1/(z+D))/(2*pi^2)",
               "k=0:1", "mu=-1:1", "--param", "q=0.8", "--sweep", "w=0.2,0.9,1.5"],
         value=[-0.08640185426638902, 0.04106717846612674, 0.012616812746714282],
         imag=[-0.039026972279751715, -0.04636001673614019, -0.00022837977990620658]),
    # 1.875 is a point of the table.
    dict(id="kramers_kronig", kind="whole", rtol=1e-8, arrays=absorption,
         args=["integrate", "2/pi*x*interp(x,W,eps2)/(x^2-w^2)", "x=min(W):max(W)", "--pv", "x=w",
               "--sweep", "w=0.7,1.875,2.2,6.1", "--rtol", "1e-8"],
         value=[1.4151507825332015, 3.0198730612094606, -2.8311075923420104, -0.1503345702108906]),
    # Calls by Lewis's formula, with their derivatives in the spot and the variance.
    dict(id="heston_greeks", kind="whole", rtol=1e-7, shape=[3, 2],
         args=["integrate",
               "kap = 1.5; th = 0.04; sig = 0.5; rho = -0.7; r = 0.03; "
               "b = kap-rho*sig*(0.5+1j*u); d = sqrt(b^2+sig^2*(u^2+0.25)); g = (b-d)/(b+d); "
               "E = exp(-d*T); C = kap*th/sig^2*((b-d)*T-2*log((1-g*E)/(1-g))); "
               "D = (b-d)/sig^2*(1-E)/(1-g*E); "
               "(S-sqrt(S*K)*exp(-r*T/2)*real(exp(1j*u*(log(S/K)+r*T)+C+D*v0)))/(pi*(u^2+0.25))",
               "u=0:inf", "--param", "S=100", "--param", "v0=0.05", "--sweep", "K=80,100,120",
               "--sweep", "T=0.5,2", "--grid", "--grad", "S,v0", "--rtol", "1e-8"],
         value=[22.042373959315796, 27.627872306070238, 6.476496231186073, 13.697142150362732,
                0.34657433506413615, 4.5920984615349925],
         grad={"S": [0.9396486280165152, 0.9020224491250396, 0.6626560422894026, 0.7297656702649545,
                     0.08175313463245695, 0.41620891358931883],
               "v0": [15.303690029093751, 21.482919021106813, 45.215082356730285, 37.06461703203895,
                      14.30789339469616, 38.13103978748858]}),
    # Sampling promises only 99%, so the tolerance is twice that asked for.
    dict(id="asian_option", kind="whole", rtol=0.004,
         args=["integrate",
               "dt = 1/64; "
               "A = sum(i=1:64, 100*exp(sum(j=1:i, (r-s^2/2)*dt+s*sqrt(dt)*ndtri(x[j]))))/64; "
               "exp(-r)*max(A-100, 0)", "x1..x64=0:1", "--param", "r=0.05", "--param", "s=0.2",
               "--rtol", "2e-3"],
         value=5.83685),
    # A line through 10,000 points: the logarithms of Z, Z<a>, Z<b> and Z<b^2>.
    dict(id="evidence_and_moments", kind="whole", atol=1e-6, shape=[4], arrays=line,
         args=["integrate",
               "L = -sum((d-a-b*t)^2)/(2*s^2)-len(d)*log(s*sqrt(2*pi))-log(100); "
               "[L, L+log(a), L+log(b), L+2*log(b)]", "a=0:10", "b=0:10", "--param", "s=0.5",
               "--log", "--rtol", "1e-6"],
         value=[-7185.252923582277, -7184.836121574113, -7184.339184326487, -7183.425396835942]),
    # A resonance of width 1e-6 on the Boltzmann tail.
    dict(id="thermal_cross_section", kind="whole", rtol=1e-8,
         args=["integrate",
               "sigma(s) = 1/((s-M^2)^2+M^2*G^2); "
               "X/8*sigma(s)*(s-4)*sqrt(s)*kve(1,X*sqrt(s))*exp(-X*(sqrt(s)-2))/kve(2,X)^2",
               "s=4:inf", "--param", "M=2.2", "--param", "G=1e-6", "--sweep", "X=20,138,400",
               "--rtol", "1e-8"],
         value=[244153.06928706184, 0.3145280915499911, 0.1673531279564528]),
    # exp(ikR)/R from plane waves, through the branch point at l = k.
    dict(id="sommerfeld_identity", kind="whole", rtol=1e-9,
         args=["integrate", "kz = sqrt(k^2-l^2+0j); 1j*l/kz*j0(l*rho)*exp(1j*kz*z)", "l=0:inf",
               "--param", "k=2", "--param", "rho=3", "--param", "z=0.5", "--rtol", "1e-9"],
         value=0.3222162603171391,
         imag=-0.06545830501430475),
    # Emission of electrons with a power law of index p.
    dict(id="synchrotron", kind="whole", rtol=1e-7,
         args=["integrate", "F(y) = y*integral(t=y:inf, kv(5/3,t)); x^((p-3)/2)*F(x)", "x=0:inf",
               "--param", "p=2.5", "--rtol", "1e-7"],
         value=1.7443674512164395),
]
