"""Every function's descriptor against mpmath. A new one needs a row in a truths_*.py."""
import collections
import functools
import importlib
import itertools
import json
import math
import re
import subprocess
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

from arrays import get, put
from harness import BUILD, COMPILED, ROOT, Daemon
from standin import StandIn
from test_cuda_kernels import compile_for_cuda
from truth import ARGUMENTS, FEW_ARGUMENTS, ORDERS, inf, nan

EPSILON = 2.0 ** -52
PROBE = BUILD / "tests" / "probe_functions"
FAMILIES = {path.stem.removeprefix("truths_"): importlib.import_module(path.stem).TRUTHS
            for path in sorted(Path(__file__).parent.glob("truths_*.py"))}
TRUTHS = {name: row for family in FAMILIES.values() for name, row in family.items()}


@functools.cache
def descriptors():
    lines = subprocess.run([PROBE], capture_output=True, text=True, check=True).stdout
    return {row["name"]: row for row in map(json.loads, lines.splitlines())}


def call_of(name):
    """The last argument is x1, which is the one that a wide offset moves."""
    count = len(descriptors()[name]["parameters"])
    call = f"{name}({', '.join(f'x{count - k}' for k in range(count))})"
    return f"real({call})" if TRUTHS[name].is_complex else call


def of_parameters(name, formula):
    parameters = descriptors()[name]["parameters"]
    return "".join(f"{parameter} = x{len(parameters) - i}; "
                   for i, parameter in enumerate(parameters)) + formula


def cases_of(name):
    descriptor = descriptors()[name]
    if TRUTHS[name].cases:
        return list(TRUTHS[name].cases)
    if descriptor["max_order"]:
        return list(itertools.product(ORDERS, ARGUMENTS))
    count = len(descriptor["parameters"])
    return list(itertools.product(ARGUMENTS if count == 1 else FEW_ARGUMENTS, repeat=count))


def truth(name, arguments):
    value = mp.mpmathify(TRUTHS[name].value(*map(mp.mpf, arguments)))
    return nan if value.imag else float(value.real) if abs(value) < 2 ** 1024 else inf * int(
        mp.sign(value.real)) if value == value else nan


@functools.cache
def truths(name):
    return [truth(name, arguments) for arguments in cases_of(name)]


Probed = collections.namedtuple("Probed", "real wide lower upper may_be_nan has_break")


def probe(formula, cases, reach=lambda x: 0, offset=0, spread=0):
    """The box reaches that far from the last argument, and by a part `spread` from the others."""
    def line(arguments):
        x, *others = reversed(arguments)
        numbers = [offset * x, x, x - reach(x), x + reach(x)]
        for other in others:
            numbers += [other, *sorted([other * (1 - spread / 2), other * (1 + spread)])]
        return " ".join(float(number).hex() for number in numbers) + "\n"
    done = subprocess.run([PROBE, formula], input="".join(map(line, cases)), capture_output=True,
                          text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [Probed(*map(float, line.split())) for line in done.stdout.splitlines()]


def misses(name, cases, values, expected, backend="cpu"):
    """A derived function states no error of its own, and may have that of a few operations."""
    row = TRUTHS[name]
    descriptor = descriptors()[row.ulps_of or name]
    ulps = max(descriptor["ulps"][backend], 0) if descriptor["derivatives"] else 6

    def agrees(arguments, value, true):
        if not math.isfinite(true):
            return value == true or math.isnan(value) and math.isnan(true)
        unit = max(EPSILON * max(abs(true), row.height(*arguments)), 5e-324)
        order = abs(arguments[0]) if len(arguments) > 1 else 0
        return abs(value - true) <= ((ulps + descriptor["ulps_per_order"] * order) * unit
                                     + row.slack(*arguments))
    return [(name, *one) for one in zip(cases, values, expected, strict=True) if not agrees(*one)]


@functools.cache
def enclosures(name, cases):
    return [probe(call_of(name), cases, reach) for reach in
            (lambda x: abs(x) * EPSILON, lambda x: abs(x) * 1e-3, lambda x: 0.6, abs)] + [
        probe(call_of(name), cases, lambda x: abs(x) * part, spread=part) for part in (1e-3, 0.4)
        if len(cases[0]) > 1]


def outside_enclosures(name, cases, values):
    found = []
    for boxes in enclosures(name, tuple(cases)):
        for arguments, value, box in zip(cases, values, boxes, strict=True):
            # Intervals leave underflow as doubles have it, and the sign of a pole at zero open.
            if not (box.may_be_nan if math.isnan(value) else
                    box.lower - 1e-320 <= value <= box.upper + 1e-320
                    or math.isinf(value) and 0 in arguments and -value in (box.lower, box.upper)):
                found.append((name, arguments, value, box))
    return found


def test_every_function_has_a_truth_and_all_its_properties():
    assert descriptors().keys() == TRUTHS.keys()
    assert {name: row["missing"] for name, row in descriptors().items() if row["missing"]} == {}


def host_faults(name, cases, expected):
    found, faults = probe(call_of(name), cases), outside_enclosures(name, cases, expected)
    for values in [row.real for row in found], [row.wide for row in found]:
        faults += misses(name, cases, values, expected) + outside_enclosures(name, cases, values)
    return faults


def test_no_name_in_a_family_is_defined_by_another_kernel_file():
    """Any family may be pasted into any kernel, beside any other."""
    definition = re.compile(r"^(?:[A-Z_]+ (?:struct )?\w+ \*?(\w+)\(|NUM_TABLE\((\w+)"
                            r"|#define ([A-Z_]+)\b|struct (\w+) \{)", re.MULTILINE)
    files = collections.defaultdict(set)
    for path in (ROOT / "daemon").rglob("*.cu*"):
        if path.name == "maths_real.cuh":  # which gives the host its own copies of kernels' names
            continue
        for groups in definition.findall(path.read_text()):
            # A back end's file is never read with the other's.
            files["".join(groups)].add(path.with_name(path.name.replace("_cuda", "_cpu")))
    clashes = {name: paths for name, paths in files.items() if len(paths) > 1
               and any(path.parent.name == "functions" for path in paths)}
    assert clashes == {}


@pytest.mark.parametrize("name", TRUTHS)
def test_host_values_are_accurate_and_enclosed(name):
    faults = host_faults(name, cases_of(name), truths(name))
    assert not faults, "\n".join(map(str, faults))


def kernel_values(pool, family, cases):
    """One formula for a family, and so one compile, in which the column k chooses the function."""
    names = [name for name in FAMILIES[family] if not descriptors()[name]["is_internal"]]
    rows = [(k, *reversed(arguments), 0, 0)[:4] for k, name in enumerate(names)
            for arguments in cases(name)]
    columns = dict(zip(["k", "x1", "x2", "x3"], np.array(rows, float).T))
    for column, values in columns.items():
        put(pool, column, values, "--no-persist")
    choices = "".join(f"where(k=={k}, {call_of(name)}, " for k, name in enumerate(names))
    pool.ask("eval", "computed", choices + "0" + ")" * len(names), "--no-persist")
    computed = get(pool, "computed")
    for column in [*columns, "computed"]:
        pool.ask("rm", column)
    return {name: computed[columns["k"] == k].tolist() for k, name in enumerate(names)}


@pytest.mark.parametrize("family", FAMILIES)
def test_kernel_values_are_accurate_and_enclosed(pool, backend, family):
    faults = []
    for name, values in kernel_values(pool, family, cases_of).items():
        faults += misses(name, cases_of(name), values, truths(name), backend)
        faults += outside_enclosures(name, cases_of(name), values)
    assert not faults, "\n".join(map(str, faults))


def drawn_cases(name):
    draws, draw = np.random.default_rng(1), TRUTHS[name].draw
    return [tuple(map(float, draw(draws))) for _ in range(1000)] if draw else cases_of(name)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_values_at_random_arguments(pool, backend, family):
    faults, computed = [], kernel_values(pool, family, drawn_cases)
    for name in FAMILIES[family]:
        cases = drawn_cases(name)
        expected = [truth(name, case) for case in cases]
        faults += host_faults(name, cases, expected)
        if name in computed:
            faults += misses(name, cases, computed[name], expected, backend)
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


@pytest.mark.parametrize("name", TRUTHS)
def test_a_level_and_its_rest_make_up_the_function_with_no_digits_lost(name):
    descriptor = descriptors()[name]
    cases = ordinary_cases(name, [-25, -3.1415, -1.57, -0.6, -1e-9, 1e-9, 0.3, 0.999, 1.57, 3.1415,
                                  25])
    for level, rest in zip(descriptor["levels"], descriptor["rests"]):
        at = {"pi/2": mp.pi / 2, "-pi/2": -mp.pi / 2}.get(level) or mp.mpf(level)
        for case, found in zip(cases, probe(of_parameters(name, rest), cases), strict=True):
            with mp.workdps(320):
                expected = TRUTHS[name].value(*map(mp.mpf, case)) - at
            if not expected.imag and mp.isfinite(expected):
                assert found.real == pytest.approx(float(expected), rel=1e-12, abs=0), (level, case)


@pytest.mark.parametrize("name", TRUTHS)
def test_a_function_that_leaves_the_range_of_doubles_has_its_logarithm(name):
    cases = ordinary_cases(name, [-900.5, -40.5, -3.3, 0.6, 3.3, 40.5, 900.5])
    for formula in descriptors()[name]["log_size"]:
        values = [mp.mpmathify(TRUTHS[name].value(*map(mp.mpf, case))) for case in cases]
        logs = {case: float(mp.log(abs(value))) for case, value in zip(cases, values)
                if not value.imag and value and mp.isfinite(value)}
        if not formula:
            assert all(abs(log) < 700 for log in logs.values())
        else:
            found = [row.real for row in probe(of_parameters(name, formula), list(logs))]
            assert found == pytest.approx(list(logs.values()), abs=1e-3)


def ordinary_cases(name, last_arguments):
    descriptor = descriptors()[name]
    others = [[2, -3] if descriptor["max_order"] and k == 0 else [1.3, -0.4]
              for k in range(len(descriptor["parameters"]) - 1)]
    return list(itertools.product(*(TRUTHS[name].others or others), last_arguments))


@pytest.mark.parametrize("name", TRUTHS)
def test_wide_numbers_follow_a_small_offset(name):
    cases, offset = ordinary_cases(name, [-2.3, -0.6, 0.3, 0.9, 1.7, 6.1]), 2.0 ** -30
    moved = [(*case[:-1], mp.mpf(case[-1]) + case[-1] * offset) for case in cases]
    values = [row.wide for row in probe(call_of(name), cases, offset=offset)]
    assert misses(name, cases, values, [truth(name, case) for case in moved]) == []


@pytest.mark.parametrize("name", TRUTHS)
def test_derivatives_match_differences(name):
    descriptor, step = descriptors()[name], mp.mpf(10) ** -12
    cases = ordinary_cases(name, [-2.3, -0.6, 0.004, 0.3, 0.9, 1.7, 6.1])
    cases = [case for case in cases if math.isfinite(truth(name, case))]
    assert cases
    for k, formula in enumerate(descriptor["derivatives"]):
        if k == 0 and descriptor["max_order"]:
            continue
        for case, found in zip(cases, probe(of_parameters(name, formula), cases), strict=True):
            below, above = (TRUTHS[name].value(*(mp.mpf(x) + side * step * (i == k)
                                                 for i, x in enumerate(case))) for side in (-1, 1))
            slope = float((above - below) / (2 * step))
            if descriptor["has_derivative"][k]:
                assert found.real == pytest.approx(slope, rel=1e-9), (k, case)
            else:
                assert abs(found.real) >= abs(slope) / 2, (k, case)


@pytest.mark.parametrize("name", TRUTHS)
def test_no_break_or_zero_goes_unlisted(name):
    """Across each short stretch with no listed break nearby, it is nearly a line or an arc."""
    step, descriptor = 2.0 ** -7, descriptors()[name]
    cases = ordinary_cases(name, np.arange(-7, 7, step) + step / 3)
    found = probe(call_of(name), cases, lambda x: 12 * step)
    checked = 0
    for case, before, here, after, later in zip(cases[1:], found, found[1:], found[2:], found[3:]):
        if here.has_break or abs(case[-1]) > 6.9 or math.isnan(here.real):
            continue
        checked += 1
        bend = after.real - 2 * here.real + before.real
        bends_on = abs(later.real - 2 * after.real + here.real - bend) < 0.25 * abs(bend)
        assert bends_on or abs(bend) <= 0.5 * abs(after.real - before.real) + 20 * step ** 2 * max(
            1, abs(here.real)), case
        if before.real * here.real <= 0 and descriptor["zeros"] != "elsewhere":
            assert descriptor["zeros"] == "of arguments" and abs(case[-1]) < step, case
    assert checked > 50


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_cuda_forms_on_a_stand_in(tmp_path, family):
    """Where CUDA's library is called, the host's stands in, and so the CPU's errors apply."""
    with StandIn(tmp_path).running(workers=1) as daemon:
        computed = kernel_values(daemon, family, cases_of)
    faults = [fault for name, values in computed.items()
              for fault in misses(name, cases_of(name), values, truths(name))]
    assert not faults, "\n".join(map(str, faults))


@pytest.mark.slow
@pytest.mark.uninstrumented
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_compiles_with_nvrtc(tmp_path, family):
    daemon = Daemon(tmp_path, "cpu", 1, COMPILED | {"cache_dir": str(tmp_path / "cache")}).start()
    try:
        kernel_values(daemon, family, cases_of)
    finally:
        daemon.stop()
    sources = list((tmp_path / "cache").glob("*.src"))
    assert sources
    for source in sources:
        done = compile_for_cuda(source, tmp_path / "image")
        assert done.returncode == 0, done.stderr
