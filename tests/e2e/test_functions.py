"""Every function's descriptor against mpmath. A new function needs a row in TRUTH, and no more."""
import collections
import functools
import itertools
import json
import math
import subprocess

import mpmath as mp
import numpy as np
import pytest

from arrays import get, put
from harness import BUILD

mp.mp.dps = 40
nan, inf, EPSILON = math.nan, math.inf, 2.0 ** -52
PROBE = BUILD / "tests" / "probe_functions"


def erfcx(x):
    if abs(x) > 1e6:
        return (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi)) if x > 0 else inf
    return mp.exp(x * x) * mp.erfc(x)


def norminv(p):
    if not 0 < p < 0.25:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1) if 0 <= p <= 1 else nan
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def level_beyond(limit, function):
    """For functions that have long reached their limits there, and that mpmath would toil over."""
    return lambda x: function(max(-limit, min(x, limit)))


def with_poles(function, at_zero, at_others):
    return lambda x: function(x) if x > 0 or x != int(x) else at_others if x else at_zero


def bessel_y(n, x):
    return mp.bessely(n, x) if x > 0 else nan if x < 0 else inf if n < 0 and n % 2 else -inf


def power(a, b):
    if a == 0 or a < 0 and b == int(b):
        return (inf if b < 0 else b == 0) if a == 0 else (-1) ** (int(b) % 2) * power(-a, b)
    return mp.exp(b * mp.log(a)) if a > 0 else nan


def modulo(a, b):
    with mp.workprec(2200):
        return a - b * mp.floor(a / b) if b else nan


TRUTH = {
    **{name: getattr(mp, name) for name in """sin cos tan sinc asin acos atan atan2 tanh asinh acosh
       atanh expm1 log log1p log10 sqrt hypot floor ceil sign""".split()},
    "exp": mp.exp, "sinh": mp.sinh, "cosh": mp.cosh, "ln": mp.log, "log2": lambda x: mp.log(x, 2),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)), "round": mp.nint,
    "abs": abs, "float": lambda x: x, "isnan": lambda x: 0, "min": min, "max": max,
    "mod": modulo, "pow": power, "where": lambda condition, a, b: a if condition else b,
    "erf": level_beyond(1e3, mp.erf), "erfc": level_beyond(1e3, mp.erfc), "erfcx": erfcx,
    "normcdf": level_beyond(1e3, mp.ncdf), "norminv": norminv,
    "gamma": with_poles(mp.gamma, inf, nan),
    "lgamma": with_poles(lambda x: mp.loggamma(x).real, inf, inf),
    "digamma": with_poles(mp.digamma, -inf, -inf),
    "jn": mp.besselj, "j0": lambda x: mp.besselj(0, x), "j1": lambda x: mp.besselj(1, x),
    "yn": bessel_y, "y0": lambda x: bessel_y(0, x), "y1": lambda x: bessel_y(1, x),
}

SIZES = [1e-300, 1e-100, 1e-20, 1e-9, 1e-5, 0.03, 0.25, 0.26, 0.5, 0.5 + 1e-12, 0.7, 0.93, 0.999,
         1 - 1e-15, 1, 1.0001, 1.5, 2, 2.5, 3.25, 7.7, 12.5, 21.5, 25.1, 26.9, 28, 37.3, 150, 171.5,
         172, 706, 708, 709.7, 710.4, 730, 745, 1e5 + 0.25, 1e22, 1e300]
ARGUMENTS = [0, 5e-324, *SIZES, *(-size for size in SIZES)]
FEW_ARGUMENTS = [0, 1e-300, 1e-9, 0.7, -0.7, 1, 2, -3, 7.7, 1e5, 1e300, -1e300]
ORDERS = [0, 1, 2, 5, -3, 40]
BESSEL = ("j0", "j1", "jn", "y0", "y1", "yn")


def near_zeros(name, arguments):
    """The error, in absolute terms, that docs/expressions.md allows where the function crosses zero
    by cancellation."""
    x = arguments[-1]
    allowed = {"lgamma": 1e-14 * (x < 0), "digamma": 2e-15 * max(1, math.log(abs(x) or 1))}
    return allowed.get(name, 0)


def height_of_wave(name, arguments):
    *order, x = arguments
    is_wave = name in BESSEL and abs(x) > max([0.5, *map(abs, order)])
    return math.sqrt(2 / math.pi / abs(x)) if is_wave else 0


@functools.cache
def descriptors():
    lines = subprocess.run([PROBE], capture_output=True, text=True, check=True).stdout
    return {row["name"]: row for row in map(json.loads, lines.splitlines())}


def call_of(name):
    """The last argument is x1, which is the one that a wide offset moves."""
    count = len(descriptors()[name]["parameters"])
    return f"{name}({', '.join(f'x{count - k}' for k in range(count))})"


def derivative_of(name, k):
    parameters, derivatives = (descriptors()[name][key] for key in ("parameters", "derivatives"))
    return "".join(f"{parameter} = x{len(parameters) - i}; "
                   for i, parameter in enumerate(parameters)) + derivatives[k]


def cases_of(name):
    descriptor = descriptors()[name]
    if descriptor["max_order"]:
        return list(itertools.product(ORDERS, ARGUMENTS))
    count = len(descriptor["parameters"])
    return list(itertools.product(ARGUMENTS if count == 1 else FEW_ARGUMENTS, repeat=count))


def truth(name, arguments):
    value = mp.mpmathify(TRUTH[name](*map(mp.mpf, arguments)))
    return nan if value.imag else float(value.real) if abs(value) < 2 ** 1024 else inf * int(
        mp.sign(value.real)) if value == value else nan


@functools.cache
def truths(name):
    return [truth(name, arguments) for arguments in cases_of(name)]


Probed = collections.namedtuple("Probed", "real wide lower upper may_be_nan has_break")


def probe(formula, cases, reach=lambda x: 0, offset=0):
    """The box reaches that far from the last argument."""
    def line(arguments):
        x, *others = reversed(arguments)
        numbers = [offset * x, x, x - reach(x), x + reach(x), *np.repeat(others, 3)]
        return " ".join(float(number).hex() for number in numbers) + "\n"
    done = subprocess.run([PROBE, formula], input="".join(map(line, cases)), capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [Probed(*map(float, line.split())) for line in done.stdout.splitlines()]


def misses(name, cases, values, expected, backend="cpu"):
    """A derived function states no error of its own, and may have that of a few operations."""
    descriptor = descriptors()[f"{name[0]}n" if name in BESSEL else name]
    ulps = max(descriptor["ulps"][backend], 0) if descriptor["derivatives"] else 6

    def agrees(arguments, value, true):
        if not math.isfinite(true):
            return value == true or math.isnan(value) and math.isnan(true)
        unit = max(EPSILON * max(abs(true), height_of_wave(name, arguments)), 5e-324)
        order = abs(arguments[0]) if len(arguments) > 1 else 0
        return abs(value - true) <= ((ulps + descriptor["ulps_per_order"] * order) * unit
                                     + near_zeros(name, arguments))
    return [(name, *row) for row in zip(cases, values, expected, strict=True) if not agrees(*row)]


def outside_enclosures(name, values):
    found = []
    for reach in (lambda x: abs(x) * EPSILON, lambda x: abs(x) * 1e-3, lambda x: 0.6, abs):
        boxes = probe(call_of(name), cases_of(name), reach)
        for arguments, value, box in zip(cases_of(name), values, boxes, strict=True):
            # Intervals leave underflow as doubles have it, and the sign of a pole at zero open.
            if not (box.may_be_nan if math.isnan(value) else
                    box.lower - 1e-320 <= value <= box.upper + 1e-320
                    or math.isinf(value) and 0 in arguments and -value in (box.lower, box.upper)):
                found.append((name, arguments, value, box))
    return found


def test_every_function_has_a_truth_and_all_its_properties():
    assert descriptors().keys() == TRUTH.keys()
    assert {name: row["missing"] for name, row in descriptors().items() if row["missing"]} == {}


@pytest.mark.parametrize("name", TRUTH)
def test_host_values_are_accurate_and_enclosed(name):
    found = probe(call_of(name), cases_of(name))
    for values in [row.real for row in found], [row.wide for row in found]:
        assert misses(name, cases_of(name), values, truths(name)) == []
        assert outside_enclosures(name, values) == []
    assert outside_enclosures(name, truths(name)) == []


def test_kernel_values_are_accurate_and_enclosed(pool, backend):
    """One formula, and so one compile, in which the column k chooses the function."""
    rows = [(k, *reversed(arguments), 0, 0)[:4] for k, name in enumerate(TRUTH)
            for arguments in cases_of(name)]
    columns = dict(zip(["k", "x1", "x2", "x3"], np.array(rows, float).T))
    for column, values in columns.items():
        put(pool, column, values, "--no-persist")
    choices = "".join(f"where(k=={k}, {call_of(name)}, " for k, name in enumerate(TRUTH))
    pool.ask("eval", "computed", choices + "0" + ")" * len(TRUTH), "--no-persist")
    computed = get(pool, "computed")
    for column in [*columns, "computed"]:
        pool.ask("rm", column)
    faults = []
    for k, name in enumerate(TRUTH):
        values = computed[columns["k"] == k].tolist()
        faults += misses(name, cases_of(name), values, truths(name), backend)
        faults += outside_enclosures(name, values)
    assert not faults, "\n".join(map(str, faults))


def test_a_bessel_function_sums_from_zero(pool):
    expected = float(mp.fsum(mp.besselj(2, mp.mpf(n) / 10) for n in range(101)))
    answer = pool.ask("reduce", "sum(jn(2,n/10))", "n=0:100")
    assert answer["results"][0]["value"] == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("name", ["jn", "yn"])
def test_bessel_kernels_keep_their_stated_accuracy_at_every_order(pool, backend, name):
    draws = np.random.default_rng(1)
    cases = [(n, float(x)) for n in (0, 1, 2, 9, 100, 1000)
             for x in (n + 12) * draws.uniform(0.6 if n > 9 else 0, 2.5, 4 if n > 100 else 40)]
    for column, values in zip(["order", "argument"], np.array(cases).T):
        put(pool, column, values, "--no-persist")
    pool.ask("eval", "computed", f"{name}(order, argument)", "--no-persist")
    computed = get(pool, "computed").tolist()
    for column in "order", "argument", "computed":
        pool.ask("rm", column)
    assert misses(name, cases, computed, [truth(name, case) for case in cases], backend) == []


@pytest.mark.parametrize("name", TRUTH)
def test_a_level_and_its_rest_make_up_the_function_with_no_digits_lost(name):
    descriptor = descriptors()[name]
    cases = [(x,) for x in (-25, -3.1415, -1.57, -0.6, -1e-9, 1e-9, 0.3, 0.999, 1.57, 3.1415, 25)]
    for level, rest in zip(descriptor["levels"], descriptor["rests"]):
        at = {"pi/2": mp.pi / 2, "-pi/2": -mp.pi / 2}.get(level) or mp.mpf(level)
        for (x,), found in zip(cases, probe(f"x = x1; {rest}", cases), strict=True):
            with mp.workdps(400):
                expected = TRUTH[name](mp.mpf(x)) - at
            if not expected.imag:
                assert found.real == pytest.approx(float(expected), rel=1e-12, abs=0), (level, x)


def test_a_function_that_leaves_the_range_of_doubles_has_its_logarithm():
    cases = [(x,) for x in (-900.5, -40.5, -3.3, 0.6, 3.3, 40.5, 900.5)]
    for name, descriptor in descriptors().items():
        if len(descriptor["parameters"]) > 1 or not descriptor["log_size"]:
            continue
        logs = [float(mp.log(abs(TRUTH[name](mp.mpf(x))))) for x, in cases]
        if descriptor["log_size"] == [""]:
            assert all(abs(log) < 700 for log in logs if math.isfinite(log)), name
        else:
            found = probe(f"x = x1; {descriptor['log_size'][0]}", cases)
            assert [row.real for row in found] == pytest.approx(logs, abs=1e-3), name


def ordinary_cases(name, last_arguments):
    descriptor = descriptors()[name]
    others = [[2, -3] if descriptor["max_order"] and k == 0 else [1.3, -0.4]
              for k in range(len(descriptor["parameters"]) - 1)]
    return list(itertools.product(*others, last_arguments))


@pytest.mark.parametrize("name", TRUTH)
def test_wide_numbers_follow_a_small_offset(name):
    cases, offset = ordinary_cases(name, [-2.3, -0.6, 0.3, 0.9, 1.7, 6.1]), 2.0 ** -30
    moved = [(*case[:-1], mp.mpf(case[-1]) + case[-1] * offset) for case in cases]
    values = [row.wide for row in probe(call_of(name), cases, offset=offset)]
    assert misses(name, cases, values, [truth(name, case) for case in moved]) == []


@pytest.mark.parametrize("name", TRUTH)
def test_derivatives_match_differences(name):
    descriptor, step = descriptors()[name], mp.mpf(10) ** -12
    cases = ordinary_cases(name, [-2.3, -0.6, 0.004, 0.3, 0.9, 1.7, 6.1])
    cases = [case for case in cases if math.isfinite(truth(name, case))]
    assert cases
    for k in range(bool(descriptor["max_order"]), len(descriptor["derivatives"])):
        for case, found in zip(cases, probe(derivative_of(name, k), cases), strict=True):
            below, above = (TRUTH[name](*(mp.mpf(x) + side * step * (i == k)
                                          for i, x in enumerate(case))) for side in (-1, 1))
            assert found.real == pytest.approx(float((above - below) / (2 * step)), rel=1e-9), case


@pytest.mark.parametrize("name", TRUTH)
def test_no_break_or_zero_goes_unlisted(name):
    """Across each short stretch with no listed break nearby, the function is nearly straight."""
    step, descriptor = 2.0 ** -7, descriptors()[name]
    cases = ordinary_cases(name, np.arange(-7, 7, step) + step / 3)
    found = probe(call_of(name), cases, lambda x: 12 * step)
    checked = 0
    for case, before, here, after in zip(cases[1:], found, found[1:], found[2:]):
        if here.has_break or abs(case[-1]) > 6.9 or math.isnan(here.real):
            continue
        checked += 1
        bend = abs(after.real - 2 * here.real + before.real)
        assert bend <= 0.5 * abs(after.real - before.real) + 20 * step ** 2 * max(
            1, abs(here.real)), case
        if before.real * here.real <= 0 and descriptor["zeros"] != "elsewhere":
            assert descriptor["zeros"] == "of arguments" and abs(case[-1]) < step, case
    assert checked > 50
