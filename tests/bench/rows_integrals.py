"""Integrals to a tolerance."""

import csv
import re
import statistics

import numpy as np

from references import planck_to_50
from rig import Line, expect_close, harness, row


def time_sweep(rig, daemon, items, calls):
    result = rig.time_calls(daemon, calls, "integrate", "x^3/expm1(a*x)", "auto", 0, 0, "x", 0, 50,
                            sweep=f"0.5:2:{items}")
    np.testing.assert_allclose(result["values"], planck_to_50(np.linspace(0.5, 2, items)),
                               rtol=1e-10)
    peer = rig.peer_program("cpu_peers", "qags", items, truth=planck_to_50(2), rtol=1e-10)
    return result["p50"], "GSL qags, one core", peer


@row(13, needs_gpu=True)
def sweep(rig):
    yield Line("Sweep of 1e6 integrals", *time_sweep(rig, rig.main, 10**6, 15), 25e-3)


@row(19)
def one_core_sweep(rig):
    ours, name, peer = time_sweep(rig, rig.one_core, 10**5, 5)
    yield Line("One core: sweep of 1e5 integrals", ours, name, peer, peer)


def recorded_cases(peer_class):
    with open(harness.CORPUS / "benchmark.tsv", newline="") as file:
        cases = csv.DictReader(file, delimiter="\t")
        return [case for case in cases if case["class"] == peer_class]


def time_case(rig, daemon, case, method):
    ranges = re.split("[ =:]", case["limits"])
    result = rig.time_calls(daemon, 3, "integrate", case["expr"], method, 0, case["rtol"], *ranges)
    expect_close(result["value"], float(case["value"]), float(case["rtol"]))
    return result["p50"]


def beside_recorded(rig, peer_class, name, method, speedup, each_must_win):
    lines = []
    for case in recorded_cases(peer_class):
        peer = float(case["peer_ms"]) / 1000
        lines.append(Line(f"{method}: {case['id']}", time_case(rig, rig.main, case, method), name,
                          peer, peer if each_must_win else None))
        yield lines[-1]
    peer = statistics.geometric_mean(line.peer for line in lines)
    yield Line(f"{method}: geometric mean", statistics.geometric_mean(line.ours for line in lines),
               name, peer, peer / speedup)


@row(14, needs_gpu=True)
def cubature(rig):
    yield from beside_recorded(rig, "pagani", "PAGANI, recorded", "cubature", 3, True)


@row(15, needs_gpu=True)
def sampling(rig):
    yield from beside_recorded(rig, "m-cubes", "m-Cubes, recorded", "auto", 1, False)


@row("cubature")
def one_core_cubature(rig):
    case, = (case for case in recorded_cases("pagani") if case["id"] == "corner-peak-3d")
    peer = rig.peer_program("cpu_peers", "cubature", case["rtol"], truth=float(case["value"]),
                            rtol=float(case["rtol"]))
    yield Line("One core: corner-peak-3d", time_case(rig, rig.one_core, case, "cubature"),
               "hcubature", peer)
