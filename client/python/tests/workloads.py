"""Integrals as users of SciPy write them, for the tests and the benchmark.

Each of CASES has an "id", a function "run" of a module with scipy.integrate's API, the reference
"value", and "rtol", the largest relative error in any element. The references are closed forms, or
quadratures by mpmath in 30 digits.
"""
# ruff: noqa: B023, E731, RUF012

import cmath
import math
from math import acos, sqrt

import numpy as np
from scipy import interpolate, linalg, optimize, special, stats

TOL = {"epsabs": 0.0, "epsrel": 1e-10}
CASES = []


def comoving_distance(integrate):
    def expansion_rate(z, matter):
        return np.sqrt(matter * (1 + z) ** 3 + 1 - matter)

    redshifts = np.linspace(0.1, 3.0, 12)
    return np.array(
        [
            4283.0 * integrate.quad(lambda z: 1 / expansion_rate(z, 0.31), 0, top, **TOL)[0]
            for top in redshifts
        ]
    )


CASES.append(
    {
        "id": "comoving_distance",
        "run": comoving_distance,
        "rtol": 1e-8,
        "value": np.array(
            [
                418.1669777674981,
                1420.4178616151967,
                2280.3987536218524,
                3013.584416479139,
                3640.2052408050513,
                4179.486492547534,
                4647.667617783738,
                5057.816733490947,
                5420.263423567715,
                5743.146154279223,
                6032.902277659603,
                6294.6612210376215,
            ]
        ),
    }
)


def lattice_heat_capacity(integrate):
    def mode(x):
        return x**4 * np.exp(x) / (np.exp(x) - 1) ** 2

    def capacity(temperature):
        ratio = temperature / 343.0
        return 9 * ratio**3 * integrate.quad(mode, 0, 1 / ratio, **TOL)[0]

    return np.vectorize(capacity)(np.array([5.0, 20.0, 77.0, 150.0, 300.0, 900.0]))


CASES.append(
    {
        "id": "lattice_heat_capacity",
        "run": lattice_heat_capacity,
        "rtol": 1e-8,
        "value": np.array(
            [
                0.0007241664248303932,
                0.046339616403257164,
                1.3144607053171684,
                2.341597854162123,
                2.812716630670418,
                2.9783256595407086,
            ]
        ),
    }
)


def fermi_level(integrate):
    def occupied(energy, level, kt):
        return np.sqrt(energy) / (1 + np.exp((energy - level) / kt))

    def excess(level):
        return integrate.quad(occupied, 0, 1.5, args=(level, 0.0259), **TOL)[0] - 0.02

    return optimize.brentq(excess, -0.3, 0.5, xtol=1e-14)


CASES.append(
    {
        "id": "fermi_level",
        "run": fermi_level,
        "rtol": 1e-8,
        "value": 0.0900887357367943,
    }
)


def wetted_slice(x, radius, depth, drop):
    local = radius * sqrt(1 - (x / depth) ** 2)
    return local**2 * acos(drop / local) - drop * sqrt(local**2 - drop**2)


def tank_end_volume(integrate):
    radius, depth, drop = 1.2, 0.5, 0.45
    reach = depth * sqrt(1 - (drop / radius) ** 2)
    return integrate.quad(wetted_slice, 0.0, reach, (radius, depth, drop), **TOL)[0]


CASES.append(
    {
        "id": "tank_end_volume",
        "run": tank_end_volume,
        "rtol": 1e-8,
        "value": 0.34974761963792617,
    }
)


def turbulence_path(integrate):
    def strength(height):
        if height < 0:
            height = 0.0
        return (
            3.6e-53 * height**10 * math.exp(-height / 1000)
            + 2.7e-16 * math.exp(-height / 1500)
            + 1.7e-14 * math.exp(-height / 100)
        )

    length = 24000.0

    def weighted(s):
        return strength(-20 + 0.5 * s) * (1 - s / length) ** (5 / 3)

    return integrate.quad(weighted, 0, length, limit=200, **TOL)[0]


CASES.append(
    {
        "id": "turbulence_path",
        "run": turbulence_path,
        "rtol": 1e-8,
        "value": 4.70717666122991e-12,
    }
)


def coil_coupling(integrate):
    kernel = lambda k, a, b, gap: special.j1(k * a) * special.j1(k * b) * np.exp(-k * gap)
    return integrate.quad(kernel, 0, np.inf, args=(1.0, 0.7, 0.6), limit=300, **TOL)[0]


CASES.append(
    {
        "id": "coil_coupling",
        "run": coil_coupling,
        "rtol": 1e-8,
        "value": 0.20177767852440406,
    }
)


def projected_brightness(integrate):
    def emissivity(r):
        return r**-0.7 * np.exp(-(r**0.5))

    out = []
    for impact in (0.5, 1.0, 2.0, 5.0):
        chord = lambda r: 2 * r * emissivity(r) / np.sqrt(r * r - impact * impact)
        out.append(integrate.quad(chord, impact, np.inf, epsabs=0, epsrel=1e-9, limit=200)[0])
    return np.array(out)


CASES.append(
    {
        "id": "projected_brightness",
        "run": projected_brightness,
        "rtol": 1e-7,
        "value": np.array(
            [2.249654369364649, 1.6512758033023531, 1.0787969851771269, 0.47128968866396825]
        ),
    }
)


class WeibullLifetime:
    def __init__(self, scale, shape):
        self.fitted = np.array([scale, shape])

    def surviving(self, times):
        times = np.atleast_1d(times)
        return np.exp(-((times / self.fitted[0]) ** self.fitted[1]))


def restricted_mean_life(integrate):
    model = WeibullLifetime(14.0, 1.4)
    return integrate.quad(lambda t: model.surviving(t)[0], 0, 30, **TOL)[0]


CASES.append(
    {
        "id": "restricted_mean_life",
        "run": restricted_mean_life,
        "rtol": 1e-8,
        "value": 12.386033362463255,
    }
)


def residual_life(integrate):
    alive = lambda t: stats.lognorm.sf(t, 0.6, scale=50.0)
    return integrate.quad(alive, 40.0, np.inf, **TOL)[0] / alive(40.0)


CASES.append(
    {
        "id": "residual_life",
        "run": residual_life,
        "rtol": 1e-8,
        "value": 37.44115347903164,
    }
)


def kernel_roughness(integrate):
    shape = lambda u: (1 - abs(u) ** 3) ** 3
    area = integrate.quad(shape, -1, 1, **TOL)[0]
    return integrate.quad(lambda u: (shape(u) / area) ** 2, -1, 1, **TOL)[0]


CASES.append(
    {
        "id": "kernel_roughness",
        "run": kernel_roughness,
        "rtol": 1e-8,
        "value": 0.708502024291498,
    }
)


def counting_upper_limit(integrate):
    def posterior(signal, counts, background):
        mean = signal + background
        return math.exp(counts * math.log(mean) - mean - math.lgamma(counts + 1))

    whole = integrate.quad(posterior, 0, np.inf, args=(7, 3.2), **TOL)[0]
    short = lambda top: integrate.quad(posterior, 0, top, args=(7, 3.2), **TOL)[0] / whole - 0.95
    return optimize.brentq(short, 1, 40, xtol=1e-13)


CASES.append(
    {
        "id": "counting_upper_limit",
        "run": counting_upper_limit,
        "rtol": 1e-8,
        "value": 9.980388764959816,
    }
)


def transition_curve(integrate):
    from math import cos, sin

    rate = 0.004
    return np.array(
        [
            [
                integrate.quad(lambda s: cos(rate * s * s / 2), 0, length, **TOL)[0],
                integrate.quad(lambda s: sin(rate * s * s / 2), 0, length, **TOL)[0],
            ]
            for length in (10.0, 25.0, 40.0, 80.0)
        ]
    )


CASES.append(
    {
        "id": "transition_curve",
        "run": transition_curve,
        "rtol": 1e-8,
        "value": np.array(
            [
                [9.96007400573534, 0.6647643273119497],
                [21.36634571004463, 9.310340564080885],
                [14.455644695928694, 19.998349641660162],
                [14.616535484383752, 10.957972736355961],
            ]
        ),
    }
)


def rounded_square_perimeter(integrate):
    power = 1.4

    def speed(t):
        c, s = math.cos(t), math.sin(t)
        if c <= 0 or s <= 0:
            return 0.0
        return 2 / power * math.hypot(c ** (2 / power - 1) * s, s ** (2 / power - 1) * c)

    return 4 * integrate.quad(speed, 0, math.pi / 2, points=[math.pi / 4], limit=200, **TOL)[0]


CASES.append(
    {
        "id": "rounded_square_perimeter",
        "run": rounded_square_perimeter,
        "rtol": 1e-8,
        "value": 5.864520059445294,
    }
)


def band_flux(integrate):
    nanometres = np.array([470.0, 490.0, 520.0, 550.0, 590.0, 630.0, 700.0])
    passed = np.array([0.0, 0.55, 0.97, 0.91, 0.52, 0.13, 0.0])

    def radiance(wave, temperature):
        return 1.191e20 / wave**5 / np.expm1(1.4388e7 / (wave * temperature))

    seen = lambda wave: radiance(wave, 5772.0) * np.interp(wave, nanometres, passed)
    return integrate.quad(seen, 470, 700, points=nanometres[1:-1], **TOL)[0]


CASES.append(
    {
        "id": "band_flux",
        "run": band_flux,
        "rtol": 1e-8,
        "value": 2615145.760545318,
    }
)


def particle_kernel_moment(integrate):
    def bell(q):
        q = np.asarray(q, dtype=float)
        return np.maximum(2 - q, 0) ** 3 / 4 - np.maximum(1 - q, 0) ** 3

    return integrate.quad(lambda q: 4 * q**4 * bell(q), 0, 2.5, points=[1, 2], **TOL)[0]


CASES.append(
    {
        "id": "particle_kernel_moment",
        "run": particle_kernel_moment,
        "rtol": 1e-8,
        "value": 0.9,
    }
)


def valve_opening(integrate):
    def area(shift):
        def overlap(y):
            bore = math.sqrt(max(1 - y * y, 0.0))
            gate = math.sqrt(max(0.64 - y * y, 0.0))
            if gate == 0.0:
                return 0.0
            return max(min(bore, shift + gate) - max(-bore, shift - gate), 0.0)

        return 2 * integrate.quad(overlap, 0, 1, points=[0.8], limit=300, **TOL)[0]

    return np.array([area(shift) for shift in (0.4, 0.9, 1.4)])


CASES.append(
    {
        "id": "valve_opening",
        "run": valve_opening,
        "rtol": 1e-8,
        "value": np.array([1.7679550266607054, 0.9811735817937514, 0.3065320739222189]),
    }
)


def pressure_transform(integrate):
    def profile(x):
        return (1.2 * x) ** -0.3 * (1 + (1.2 * x) ** 1.05) ** -4.9

    return np.array(
        [
            integrate.quad(
                lambda x: x * profile(x), a=1e-3, b=6.0, weight="sin", wvar=q, limit=200, **TOL
            )[0]
            / q
            for q in (0.1, 1.0, 10.0, 100.0)
        ]
    )


CASES.append(
    {
        "id": "pressure_transform",
        "run": pressure_transform,
        "rtol": 1e-8,
        "value": np.array(
            [0.04284622413918455, 0.03113737194321861, 0.0012951552932806538, 1.81390379125784e-06]
        ),
    }
)


def occupation_time_moment(integrate):
    index = 0.35

    def regular(x):
        left, right = x**index, (1 - x) ** index
        mixed = left**2 + right**2 + 2 * left * right * np.cos(np.pi * index)
        return x * x * np.sin(np.pi * index) / (np.pi * mixed)

    return integrate.quad(
        regular, 0, 1, weight="alg", wvar=(index - 1, index - 1), epsabs=0, epsrel=1e-8, limit=300
    )[0]


CASES.append(
    {
        "id": "occupation_time_moment",
        "run": occupation_time_moment,
        "rtol": 1e-6,
        "value": 0.4125,
    }
)


class GasProperty:
    fits = {"polynomial": [1.1e-12, -7.5e-9, 1.2e-5, 4.0e-3, 28.6], "vibration": (9.4, 2260.0)}

    def evaluate(self, kelvin, form):
        if form == "polynomial":
            total = 0.0
            for coefficient in self.fits[form]:
                total = total * kelvin + coefficient
            return total
        size, theta = self.fits[form]
        return 29.1 + size * (theta / (2 * kelvin) / math.sinh(theta / (2 * kelvin))) ** 2


def entropy_change(integrate):
    gas = GasProperty()
    return np.array(
        [
            integrate.quad(lambda t: gas.evaluate(t, form) / t, 298.15, 1200.0, **TOL)[0]
            for form in ("polynomial", "vibration")
        ]
    )


CASES.append(
    {
        "id": "entropy_change",
        "run": entropy_change,
        "rtol": 1e-8,
        "value": np.array([47.85329677656044, 45.2059766671566]),
    }
)


def spectral_overlap(integrate):
    def line(centre, relaxation, kt=0.0257):
        def shape(energy):
            width = 4 * relaxation * kt
            return np.exp(-((energy - centre) ** 2) / width) / np.sqrt(np.pi * width)

        return shape

    emission, absorption = line(2.1, 0.35), line(2.45, 0.5)
    return integrate.quad(lambda e: emission(e) * absorption(e), 0, np.inf, limit=100, **TOL)[0]


CASES.append(
    {
        "id": "spectral_overlap",
        "run": spectral_overlap,
        "rtol": 1e-8,
        "value": 0.4697553968639396,
    }
)


def sunlight_heating(integrate):
    share = np.array([0.45, 0.30, 0.15, 0.07, 0.03])
    reach = np.array([25.0, 2.0, 0.1, 0.01, 0.001])

    def flux(depth):
        mixing = 1 + 0.6 * depth if depth < 2 else 2.2
        return mixing * np.sum(share * np.exp(-depth / reach)) / depth

    return integrate.quad(flux, 1e-4, 8.0, limit=200, **TOL)[0]


CASES.append(
    {
        "id": "sunlight_heating",
        "run": sunlight_heating,
        "rtol": 1e-8,
        "value": 10.49555862303398,
    }
)


def joint_tail(integrate):
    def density(x, y, rho):
        return np.exp(-(x * x + y * y - 2 * rho * x * y) / (2 - 2 * rho**2)) / (
            2 * np.pi * np.sqrt(1 - rho**2)
        )

    return integrate.dblquad(
        lambda y, x: density(x, y, 0.4),
        1.5,
        np.inf,
        lambda x: -np.inf,
        lambda x: -0.5,
        epsabs=0,
        epsrel=1e-8,
    )[0]


CASES.append(
    {
        "id": "joint_tail",
        "run": joint_tail,
        "rtol": 1e-6,
        "value": 0.005666968385686415,
    }
)


def pixel_fluxes(integrate):
    def star(x0, y0, wide, tall):
        return lambda y, x: np.exp(-0.5 * (((x - x0) / wide) ** 2 + ((y - y0) / tall) ** 2))

    image, light = np.zeros((3, 3)), star(1.3, 1.65, 0.8, 1.1)
    for row in range(3):
        for col in range(3):
            image[row, col] = integrate.dblquad(
                light, col, col + 1, row, row + 1, epsabs=0, epsrel=1e-8
            )[0]
    return image


CASES.append(
    {
        "id": "pixel_fluxes",
        "run": pixel_fluxes,
        "rtol": 1e-6,
        "value": np.array(
            [
                [0.3511771906325563, 0.5299771719054206, 0.20249481941833306],
                [0.5798396215219811, 0.8750618518799672, 0.3343455172592382],
                [0.4426572666049076, 0.6680338374371174, 0.2552438075602735],
            ]
        ),
    }
)


def direction_concentration(integrate):
    def density(polar, azimuth, kappa):
        along = np.sin(polar) * np.cos(azimuth)
        return kappa * np.exp(kappa * along) * np.sin(polar) / (4 * np.pi * np.sinh(kappa))

    def surplus(kappa):
        return (
            integrate.dblquad(
                density, -np.pi / 2, np.pi / 2, 0, np.pi, args=(kappa,), epsabs=0, epsrel=1e-9
            )[0]
            - 0.9
        )

    return optimize.brentq(surplus, 0.5, 8, xtol=1e-11)


CASES.append(
    {
        "id": "direction_concentration",
        "run": direction_concentration,
        "rtol": 1e-6,
        "value": 2.1972245773362196,
    }
)


def spin_pair_signal(integrate):
    out = []
    for delay in (0.05, 0.2, 0.5):

        def pair(angle, distance):
            coupling = 327.0 / distance**3 * (1 - 3 * math.cos(angle) ** 2)
            return (
                math.exp(-((distance - 3.5) ** 2) / 0.08)
                * math.cos(coupling * delay)
                * math.sin(angle)
            )

        out.append(
            integrate.nquad(
                pair, [[0, math.pi / 2], [2.9, 4.1]], opts={"epsabs": 0, "epsrel": 1e-8}
            )[0]
        )
    return np.array(out)


CASES.append(
    {
        "id": "spin_pair_signal",
        "run": spin_pair_signal,
        "rtol": 1e-6,
        "value": np.array([0.4696064681291043, 0.15805633914299705, -0.09656714935906299]),
    }
)


def stochastic_volatility_call(integrate):
    spot, strike, years = 100.0, 105.0, 1.0
    start, level, pull, noise, rho = 0.04, 0.05, 1.8, 0.5, -0.65

    def transform(u):
        drift = pull - 1j * rho * noise * u
        root = np.sqrt(drift**2 + noise**2 * (u * u + 1j * u))
        ratio, fade = (drift - root) / (drift + root), np.exp(-root * years)
        steady = (
            pull * level * ((drift - root) * years - 2 * np.log((1 - ratio * fade) / (1 - ratio)))
        )
        return np.exp(
            (steady + start * (drift - root) * (1 - fade) / (1 - ratio * fade)) / noise**2
        )

    def inverse(u):
        return np.real(np.exp(1j * u * np.log(spot / strike)) * transform(u - 0.5j)) / (
            u * u + 0.25
        )

    return (
        spot
        - np.sqrt(spot * strike) / np.pi * integrate.quad(inverse, 0, np.inf, limit=200, **TOL)[0]
    )


CASES.append(
    {
        "id": "stochastic_volatility_call",
        "run": stochastic_volatility_call,
        "rtol": 1e-8,
        "value": 5.2650035519236615,
    }
)


def ionisation_amplitude(integrate):
    binding, field, omega, momentum = 0.5, 0.8, 0.2, 0.4

    def phase(t):
        quiver = field**2 * (t / 4 - np.sin(2 * omega * t) / (8 * omega))
        return (
            (binding + momentum**2 / 2) * t
            + momentum * field * (1 - np.cos(omega * t)) / omega
            + quiver
        )

    end = 4 * np.pi / omega
    return integrate.quad(
        lambda t: np.sin(np.pi * t / end) ** 2 * np.exp(1j * phase(t)),
        0,
        end,
        complex_func=True,
        limit=200,
        epsabs=1e-12,
        epsrel=1e-10,
    )[0]


CASES.append(
    {
        "id": "ionisation_amplitude",
        "run": ionisation_amplitude,
        "rtol": 1e-8,
        "value": (-0.7995021015964181 - 0.20275570757798234j),
    }
)


def rare_decay_rate(integrate):
    couplings = {"vector": 4.2 + 0.1j, "axial": -4.1, "dipole": -0.3}

    def bubble(s):
        z = 0.3 / s
        if z > 1:
            return math.sqrt(z - 1) * math.atan(1 / math.sqrt(z - 1))
        root = math.sqrt(1 - z)
        return root * (cmath.log((1 + root) / math.sqrt(z)) - 0.5j * math.pi)

    def rate(s):
        vector = (
            couplings["vector"] - 0.16 * (2 + 0.3 / s) * bubble(s) + 0.05 * special.spence(1 - s)
        )
        hands = {
            side: vector + side * couplings["axial"] + 2 * couplings["dipole"] / s
            for side in (-1, 1)
        }
        return (1 - s) ** 2 * (1 + 2 * s) * sum(abs(a) ** 2 for a in hands.values())

    return integrate.quad(rate, 0.05, 0.8, limit=200, **TOL)[0]


CASES.append(
    {
        "id": "rare_decay_rate",
        "run": rare_decay_rate,
        "rtol": 1e-8,
        "value": 21.661661280207557,
    }
)


def jump_diffusion_calls(integrate):
    spot, strikes = 100.0, np.array([80.0, 90.0, 100.0, 110.0, 120.0])
    vol, rate, mean, spread = 0.2, 0.7, -0.1, 0.15

    def transform(u):
        jump = lambda w: np.exp(1j * w * mean - spread**2 * w**2 / 2) - 1
        return np.exp(-(vol**2) * (u**2 + 1j * u) / 2 + rate * (jump(u) - 1j * u * jump(-1j)))

    def inverse(u):
        return (np.exp(1j * u * np.log(spot / strikes)) * transform(u - 0.5j)).real / (u**2 + 0.25)

    return (
        spot
        - np.sqrt(spot * strikes) / np.pi * integrate.quad_vec(inverse, 0, np.inf, epsrel=1e-11)[0]
    )


CASES.append(
    {
        "id": "jump_diffusion_calls",
        "run": jump_diffusion_calls,
        "rtol": 1e-8,
        "value": np.array(
            [
                22.373680762159076,
                15.173489514197888,
                9.61946573192154,
                5.723216564379075,
                3.2216479193869323,
            ]
        ),
    }
)


def layered_earth_response(integrate):
    grid = np.linspace(-6.0, 2.0, 33)
    waves = np.exp(grid)
    table = interpolate.InterpolatedUnivariateSpline(
        grid, waves * np.exp(-waves) / (1 + 0.6 * np.exp(-3 * waves))
    )

    def ring(k, kernel, offset):
        return kernel(np.log(k)) * special.j1(k * offset)

    return integrate.quad(
        ring, waves[0], waves[-1], args=(table, 4.0), epsabs=0, epsrel=1e-9, limit=500
    )[0]


CASES.append(
    {
        "id": "layered_earth_response",
        "run": layered_earth_response,
        "rtol": 1e-7,
        "value": 0.04617928193609679,
    }
)


def stored_energy(integrate):
    charge = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0]
    volts = [3.0, 3.32, 3.45, 3.56, 3.64, 3.72, 3.85, 3.99, 4.08, 4.19]
    curve = interpolate.interp1d(charge, volts, kind="cubic", fill_value="extrapolate")
    return np.array(
        [
            integrate.quad(curve, 0, top, epsabs=0, epsrel=1e-9, limit=200)[0]
            for top in (0.15, 0.4, 0.75, 1.02)
        ]
    )


CASES.append(
    {
        "id": "stored_energy",
        "run": stored_energy,
        "rtol": 1e-7,
        "value": np.array(
            [0.5031520289497647, 1.4032167044681654, 2.7291958611223532, 3.828295218707948]
        ),
    }
)


def distribution_distance(integrate):
    knots = np.array([0.0, 0.5, 1.5, 2.0, 3.0])
    rising = interpolate.UnivariateSpline(
        knots, [0.0, 0.5, 0.5, 0.25, 0.125], k=1, s=0
    ).antiderivative()

    def cumulative(t):
        t = np.atleast_1d(t)
        out = np.zeros(len(t))
        inside = (t > 0) & (t < 3)
        out[inside] = rising(t[inside])
        out[t >= 3] = 1.0
        return out[0]

    gap = lambda t: (cumulative(t) - 1 / (1 + np.exp(-2.5 * (t - 1.3)))) ** 2
    return integrate.quad(gap, -2, 5, epsabs=0, epsrel=1e-9, limit=300)[0]


CASES.append(
    {
        "id": "distribution_distance",
        "run": distribution_distance,
        "rtol": 1e-7,
        "value": 0.003683618400250819,
    }
)


def displacement_variance(integrate):
    logk, scale = np.linspace(-7.0, 2.0, 28), np.linspace(0.2, 1.0, 6)
    k, a = np.meshgrid(np.exp(logk), scale, indexing="ij")
    table = interpolate.RectBivariateSpline(
        logk, scale, np.log(2e6 * a**2 * k / (1 + (k / 0.03) ** 2) ** (1.8 - 0.1 * a))
    )

    def power(u):
        return np.exp(u + table.ev(u, 0.73) - 4 * np.exp(2 * u))

    return integrate.quad(power, -7, 2, epsabs=0, epsrel=1e-9, limit=300)[0] / (6 * np.pi**2)


CASES.append(
    {
        "id": "displacement_variance",
        "run": displacement_variance,
        "rtol": 1e-7,
        "value": 10.666772980180761,
    }
)


def photon_splitting(integrate):
    quarks = {"light": (0.14, 6 / 9), "charm": (1.4, 4 / 9)}

    def probability(z, size, virtuality):
        total = 0
        for mass, charge in quarks.values():
            eps = math.sqrt(z * (1 - z) * virtuality + mass**2)
            total += charge * (
                (z**2 + (1 - z) ** 2) * (eps * special.k1(eps * size)) ** 2
                + (mass * special.kv(0, eps * size)) ** 2
            )
        return total

    return np.array(
        [
            integrate.quad(probability, 0, 1, args=(size, 10.0), limit=200, **TOL)[0]
            for size in (0.01, 0.1, 1.0, 5.0)
        ]
    )


CASES.append(
    {
        "id": "photon_splitting",
        "run": photon_splitting,
        "rtol": 1e-8,
        "value": np.array(
            [7414.228800765005, 72.94448646233718, 0.19241203493377268, 0.000244762378060379]
        ),
    }
)


def expected_nearest(integrate):
    freedom, draws = 5, 8

    def smallest(x):
        return draws * stats.chi2.pdf(x, freedom) * (1 - stats.chi2.cdf(x, freedom)) ** (draws - 1)

    return integrate.quad(lambda x: x * smallest(x), 0, 60, limit=100, **TOL)[0]


CASES.append(
    {
        "id": "expected_nearest",
        "run": expected_nearest,
        "rtol": 1e-8,
        "value": 1.5773178593682804,
    }
)


def policy_variance(integrate):
    def gain(x):
        return 2 / (1 + np.exp(-x)) - 1

    def above(cut):
        return integrate.quad(
            lambda x: gain(x) * stats.norm.pdf(x), cut, 9, epsabs=1e-13, epsrel=1e-10
        )[0]

    return integrate.quad(
        lambda t: above(t) ** 2 * stats.norm.pdf(t, 0.3, 0.8), -6, 6, epsabs=0, epsrel=1e-8
    )[0]


CASES.append(
    {
        "id": "policy_variance",
        "run": policy_variance,
        "rtol": 1e-6,
        "value": 0.018725433022364884,
    }
)


def shielded_photon_rates(integrate):
    depths = np.array([0.0, 0.1, 0.3, 1.0, 3.0, 10.0])

    def photons(nu):
        if nu / 0.4 > 700:
            return 0.0
        return nu**2 / (np.exp(nu / 0.4) - 1)

    return integrate.quad_vec(
        lambda nu: photons(nu) * np.exp(-depths * nu**-2.8), 1, 400, epsrel=1e-11
    )[0]


CASES.append(
    {
        "id": "shielded_photon_rates",
        "run": shielded_photon_rates,
        "rtol": 1e-8,
        "value": np.array(
            [
                0.07170445644492875,
                0.06903287023771662,
                0.06411669031859084,
                0.05052642977661278,
                0.029471249047500415,
                0.009874725669225995,
            ]
        ),
    }
)


def sampled_input_matrix(integrate):
    dynamics = np.array([[0.0, 1.0, 0.0], [-4.0, -0.5, 1.0], [0.0, 0.0, -2.0]])
    drive = np.array([0.0, 0.0, 2.0])
    return integrate.quad_vec(lambda t: linalg.expm(dynamics * t) @ drive, 0, 0.8, epsrel=1e-11)[0]


CASES.append(
    {
        "id": "sampled_input_matrix",
        "run": sampled_input_matrix,
        "rtol": 1e-8,
        "value": np.array([0.09369842856167876, 0.26785254989377283, 0.7981034820053446]),
    }
)


def slant_optical_depth(integrate):
    heights, ranges = np.array([0.0, 1.0, 2.5, 5.0, 10.0]), np.array([0.0, 10.0, 25.0, 40.0])
    haze = np.array(
        [
            [0.30, 0.26, 0.35, 0.22],
            [0.21, 0.19, 0.24, 0.15],
            [0.10, 0.12, 0.11, 0.08],
            [0.04, 0.03, 0.05, 0.03],
            [0.01, 0.01, 0.02, 0.01],
        ]
    )
    table = interpolate.RegularGridInterpolator((heights, ranges), haze)
    return integrate.quad(
        lambda s: table([0.2 + 0.23 * s, s])[0], 0, 38, epsabs=0, epsrel=1e-9, limit=400
    )[0]


CASES.append(
    {
        "id": "slant_optical_depth",
        "run": slant_optical_depth,
        "rtol": 1e-7,
        "value": 3.2834961890359167,
    }
)


def orbit_mean_heating(integrate):
    eccentricity = 0.6

    def heating(mean_anomaly):
        anomaly, step = mean_anomaly, 1.0
        while abs(step) > 1e-13:
            step = (anomaly - eccentricity * np.sin(anomaly) - mean_anomaly) / (
                1 - eccentricity * np.cos(anomaly)
            )
            anomaly -= step
        return (1 - eccentricity * np.cos(anomaly)) ** -3

    return integrate.quad(heating, 0, np.pi, **TOL)[0] / np.pi


CASES.append(
    {
        "id": "orbit_mean_heating",
        "run": orbit_mean_heating,
        "rtol": 1e-8,
        "value": 1.9531249999999998,
    }
)
