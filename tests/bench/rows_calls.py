"""The cost of a call, and the fixed rules."""

import json
import math
import os
import statistics
import subprocess
import sys
import time

from problems import Integral
from rig import PROGRAMS, Line, expect_close, harness, median_seconds, row, standin

SMALL = 256


def pi_request(points):
    return ["integrate", "4/(1+x^2)", "midpoint", points, 0, "x", 0, 1]


def midpoint_pi(points):
    """By Euler-Maclaurin; the next term is of order points^-6."""
    return math.pi + 1 / (12 * points**2)


def time_pi(rig, daemon, points, calls, clients=1):
    result = rig.time_calls(daemon, calls, *pi_request(points), clients=clients)
    expect_close(result["value"], midpoint_pi(points), 2e-15)
    return result


def time_first_pi(rig, daemon):
    result = rig.run_calls(daemon, 0, *pi_request(SMALL))
    expect_close(result["value"], midpoint_pi(SMALL), 2e-15)
    return result["first"]


def time_mpirun(rig):
    def ask():
        done = subprocess.run([*harness.MPIRUN, "-np", "2", PROGRAMS / "one_shot"],
                              env=rig.main.env, capture_output=True, check=True)
        expect_close(json.loads(done.stdout)["value"], midpoint_pi(SMALL), 1e-14)
    return median_seconds(ask, 3) if rig.with_peers else None


@row(1)
def smallest_job(rig):
    result = time_pi(rig, rig.main, SMALL, 20_000)
    peer = time_mpirun(rig)
    yield Line("Smallest job, median", result["p50"], "an mpirun", peer, rig.gpu_target(60e-6))
    yield Line("Smallest job, p99", result["p99"], "an mpirun", peer, rig.gpu_target(150e-6))


def time_array_pi(arange, points, wrap=lambda function: function):
    def midpoint(width):
        x = (arange() + 0.5) * width
        return (4 / (1 + x * x)).sum() * width
    rule = wrap(midpoint)
    expect_close(float(rule(1 / points)), math.pi, 1e-12)
    return median_seconds(lambda: float(rule(1 / points)), 51)


@row(2)
def small_rule(rig):
    points = 10**7
    ours = time_pi(rig, rig.main, points, 2000 if rig.has_gpu else 50)["p50"]
    torch, jax = rig.peer_module("torch"), rig.peer_module("jax")
    peers = {
        "PyTorch": torch and time_array_pi(
            lambda: torch.arange(points, dtype=torch.float64, device="cuda"), points),
        "JAX": jax and time_array_pi(
            lambda: jax.numpy.arange(points, dtype=float), points, jax.jit),
    }
    for name, peer in peers.items():
        yield Line("Midpoint rule, 1e7 points", ours, name, peer, rig.gpu_target(100e-6))


@row(3, needs_gpu=True)
def large_rule(rig):
    ours = time_pi(rig, rig.main, 10**11, 5)["p50"]
    peer = rig.peer_program("gpu_peers", "loop", 1e11, truth=math.pi, rtol=1e-10)
    yield Line("Midpoint rule, 1e11 points", ours, "a bare CUDA loop", peer, peer and peer / 0.85)


def time_cold_cupy(rig):
    if not rig.peer_module("cupy"):
        return None
    script = "import cupy; x = (cupy.arange(256) + 0.5) / 256; print((4 / (1 + x * x)).sum() / 256)"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True,
                          env=os.environ | {"CUPY_CACHE_DIR": str(rig.folder / "cupy")})
    seconds = time.perf_counter() - start
    expect_close(float(done.stdout), midpoint_pi(SMALL), 1e-14)
    return seconds


@row(4)
def first_use(rig):
    times = []
    for power in range(2, 9):
        # Whole powers are multiplied out, so each of these has steps of its own.
        integral = Integral(f"exp(-x)*cos(x)^{power}", "x=0:1")
        result = rig.run_calls(rig.main, 0, "integrate", integral.formula, "midpoint", 1e5, 0,
                               "x", 0, 1)
        expect_close(result["value"], integral.truths().item(), 1e-9)
        times.append(result["first"])
    yield Line("First use of a formula", statistics.median(times), "CuPy, from cold",
               time_cold_cupy(rig), rig.gpu_target(0.3))


@row(5)
def many_clients(rig):
    rate = time_pi(rig, rig.main, SMALL, 1000, clients=64)["rate"]
    peer = time_mpirun(rig)
    yield Line("Small jobs, 64 clients", rate, "an mpirun each", peer and 1 / peer,
               rig.gpu_target(25_000), "jobs/s")


@row("spread")
def spread(rig):
    """The stand-in's kernels sleep, so the workers need no cores of their own."""
    if not standin.LIBRARY.exists():
        return
    host = standin.StandIn(rig.folder, [standin.Gpu(multiprocessors=1)] * 3, kernel_seconds=0.002)
    rates = {}
    for workers in 1, 3:
        with host.running(workers, config=harness.WITH_METRICS) as daemon:
            time_pi(rig, daemon, SMALL, 1)
            rates[workers] = time_pi(rig, daemon, SMALL, 100, clients=12)["rate"]
    yield Line("Jobs of 2 ms on three stand-in GPUs", rates[3], "one of them", rates[1],
               2.5 * rates[1], "jobs/s")


@row(16)
def one_core_rule(rig):
    points = 2 * 10**7
    # The first term's series, integrated term by term; the second integrates to 2 log 2 - 1.
    truth = 2 * math.log(2) - 1 + math.fsum(
        (-1) ** (j + k) / (math.factorial(j) * math.factorial(2 * k + 1) * (2 * j + 2 * k + 2))
        for j in range(25) for k in range(15))
    result = rig.time_calls(rig.one_core, 5, "integrate", "exp(-x^2)*sin(x)+log(1+x)", "midpoint",
                            points, 0, "x", 0, 1)
    expect_close(result["value"], truth, 1e-14)
    peer = rig.peer_program("cpu_peers", "loop", points, truth=truth, rtol=1e-11)
    yield Line("One core: midpoint rule, 2e7 points", result["p50"], "a scalar C loop", peer,
               peer and peer / 3)


def processor_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@row("idle")
def idle(rig):
    daemon, pause = rig.main, 5
    time_pi(rig, daemon, SMALL, 1)
    time.sleep(0.2)
    before = [processor_seconds(pid) for pid in daemon.pids]
    time.sleep(pause)
    used = max(processor_seconds(pid) - old for pid, old in zip(daemon.pids, before))
    yield Line("Idle: the busiest rank", 100 * used / pause, target=2, unit="% of a core")
    wakes = []
    for _ in range(15):
        time.sleep(0.1)
        wakes.append(time_first_pi(rig, daemon))
    yield Line("Idle: the slowest of 15 first calls", max(wakes), target=5e-3)


@row("sharing")
def sharing(rig):
    daemon, waits, endings = rig.main, [], []
    for _ in range(5):
        endless = daemon.spawn("integrate", "4/(1+x^2)", "x=0:1", "--method", "midpoint",
                               "--points", 1e15)
        job, = harness.wait_until(
            lambda: [job for job in daemon.ask("jobs")["jobs"] if job["fraction"]], "the long job")
        waits += [time_first_pi(rig, daemon) for _ in range(10)]
        start = time.perf_counter()
        daemon.ask("cancel", job["id"])
        endless.communicate()
        endings.append(time.perf_counter() - start)
        assert endless.returncode == 5
    yield Line("Behind a long job: slowest of 50 calls", max(waits), target=0.1)
    yield Line("gpuq cancel: slowest of 5", max(endings), target=0.2)


@row("growth")
def growth(rig):
    points = 10**10 if rig.has_gpu else 10**8
    small = time_pi(rig, rig.main, points, 5)["p50"]
    before = sum(map(harness.resident_bytes, rig.main.pids))
    large = time_pi(rig, rig.main, 10 * points, 5)["p50"]
    grown = sum(map(harness.resident_bytes, rig.main.pids)) - before
    yield Line("Ten times the points: time", large / small, target=11, unit="times")
    yield Line("Ten times the points: added memory", grown / 2**20, target=1, unit="MiB")


@row("scale")
def scale(rig):
    """CPU workers of one thread each. They spin only where the host has cores to spare."""
    alone = None
    for workers in (1, 2, 4, 8, 12, 16):
        if workers > len(os.sched_getaffinity(0)):
            break
        daemon = rig.daemon(f"scale-{workers}", "cpu", workers, cpu_threads=1)
        small = time_pi(rig, daemon, SMALL, 3000)["p50"]
        large = time_pi(rig, daemon, 10**9, 3)["p50"]
        rate = time_pi(rig, daemon, 10**5, 100, clients=32)["rate"]
        rig.stop(f"scale-{workers}")
        alone = alone or (small, large, rate)
        yield Line(f"{workers} CPU workers: smallest job", small, "one worker", alone[0])
        yield Line(f"{workers} CPU workers: 1e9 points", large, "one worker", alone[1])
        yield Line(f"{workers} CPU workers: 1e5 points, 32 clients", rate, "one worker", alone[2],
                   unit="jobs/s")
