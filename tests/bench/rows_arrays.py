"""Reductions over resident arrays, and getting them there."""

import math
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np

from rig import Line, expect_close, harness, median_seconds, row

LARGE, SMALL, PIECE = 2**28, 2**25, 2**21
FILTERED = ["x>0", "sum(x*exp(-y*y))"]


def over_pieces(function, count):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return list(threads.map(function, (slice(at, at + PIECE) for at in range(0, count, PIECE))))


def exact_sum(values_of, count):
    """Adds the halves of the mantissas of each exponent apart, which doubles can do exactly."""
    def piece_sum(piece):
        mantissas, exponents = np.frexp(values_of(piece))
        upper = np.trunc(mantissas * 2.0**26)
        halves = [np.bincount(exponents + 1074, half)
                  for half in (upper, mantissas * 2.0**53 - upper * 2.0**27)]
        return sum(((int(high) << 27) + int(low)) << shift
                   for shift, (high, low) in enumerate(zip(*halves)) if high or low)
    return Fraction(sum(over_pieces(piece_sum, count)), 2 ** (1074 + 53))


def values(rig, name, count):
    """Normal values, also in a raw file; those named `wide` are spread over 200 decades."""
    if (name, count) not in rig.arrays:
        array = np.empty(count)

        def fill(piece):
            random = np.random.default_rng([ord(name[0]), piece.start])
            array[piece] = random.standard_normal(PIECE)
            if name == "wide":
                array[piece] *= 10 ** random.uniform(-100, 100, PIECE)
        over_pieces(fill, count)
        path = rig.folder / f"{name}-{count}.raw"
        array.tofile(path)
        rig.arrays[name, count] = array, path
    return rig.arrays[name, count]


def resident(rig, daemon, name, count):
    array, path = values(rig, name, count)
    if name not in [entry["name"] for entry in daemon.ask("ls")["arrays"]]:
        daemon.ask("put", name, path, "--dtype", "float64", "--no-persist")
    return array


def time_reduce(rig, daemon, where, *formulas, calls=41):
    return rig.time_calls(daemon, calls, "reduce", where, *formulas)["p50"]


def answers(daemon, *formulas):
    return daemon.ask("reduce", *formulas)["results"]


def time_on_gpu(rig, library, work, *arrays):
    """`work` takes the library and the arrays, and brings its answer back to the host."""
    module = rig.peer_module(library)
    if not module:
        return None
    send = {"torch": lambda a: module.from_numpy(a).cuda(), "cupy": lambda a: module.asarray(a),
            "jax": lambda a: module.device_put(a)}[library]
    on_gpu = [send(array) for array in arrays]
    return median_seconds(lambda: work(module, *on_gpu), 9)


def time_sum(rig, name):
    array = resident(rig, rig.main, name, LARGE)
    truth = float(exact_sum(lambda piece: array[piece], LARGE))
    assert answers(rig.main, f"sum({name})")[0]["value"] == truth
    peer = rig.peer_program("gpu_peers", "sum", values(rig, name, LARGE)[1], truth=truth, rtol=1e-6)
    return time_reduce(rig, rig.main, "", f"sum({name})"), "CUB, inexact", peer


@row(6, needs_gpu=True)
def normal_sum(rig):
    yield Line("Exact sum, 2^28 values", *time_sum(rig, "x"), 800e-6)


@row(7, needs_gpu=True)
def wide_sum(rig):
    yield Line("The same, over 200 decades", *time_sum(rig, "wide"), 3e-3)


def filtered_terms(library, x, y):
    return library.where(x > 0, x * library.exp(-y * y), 0)


def time_filtered_sum(rig, daemon, count, calls):
    x, y = (resident(rig, daemon, name, count) for name in "xy")
    truth = exact_sum(lambda piece: filtered_terms(np, x[piece], y[piece]), count)
    expect_close(answers(daemon, FILTERED[1], "--where", FILTERED[0])[0]["value"], truth, 1e-15)
    return time_reduce(rig, daemon, *FILTERED, calls=calls), x, y


@row(8, needs_gpu=True)
def filtered_sum(rig):
    ours, x, y = time_filtered_sum(rig, rig.main, LARGE, 41)
    jax = rig.peer_module("jax")
    fused = jax and jax.jit(lambda x, y: filtered_terms(jax.numpy, x, y).sum())
    peers = {
        "JAX": time_on_gpu(rig, "jax", lambda _, x, y: float(fused(x, y)), x, y),
        "PyTorch": time_on_gpu(rig, "torch", lambda *a: float(filtered_terms(*a).sum()), x, y),
    }
    for name, peer in peers.items():
        yield Line("sum(x*exp(-y*y)) where x>0, 2^28", ours, name, peer, 1700e-6)


@row(9, needs_gpu=True)
def four_statistics(rig):
    x = resident(rig, rig.main, "x", LARGE)
    formulas = ["mean(x)", "var(x)", "min(x)", "max(x)"]
    mean = exact_sum(lambda piece: x[piece], LARGE) / LARGE
    variance = exact_sum(lambda piece: x[piece] ** 2, LARGE) / LARGE - mean**2
    for result, truth in zip(answers(rig.main, *formulas), (mean, variance, x.min(), x.max())):
        expect_close(result["value"], truth, 1e-15)
    peer = time_on_gpu(rig, "torch", lambda torch, x: torch.stack(
        [*torch.var_mean(x, correction=0), *torch.aminmax(x)]).tolist(), x)
    yield Line("mean, var, min and max, 2^28", time_reduce(rig, rig.main, "", *formulas),
               "PyTorch", peer, 1500e-6)


@row(10, needs_gpu=True)
def histogram(rig):
    x = resident(rig, rig.main, "x", LARGE)
    formula = "hist(x,-5,5,1000)"
    result = answers(rig.main, formula)[0]
    truth = sum(over_pieces(lambda piece: np.histogram(x[piece], result["edges"])[0], LARGE))
    assert result["value"] == truth.tolist()
    ours = time_reduce(rig, rig.main, "", formula)
    peers = {
        "PyTorch": time_on_gpu(rig, "torch", lambda torch, x: torch.histc(x, 1000, -5, 5).cpu(), x),
        "CuPy": time_on_gpu(rig, "cupy", lambda cp, x: cp.histogram(x, 1000, (-5, 5))[0].get(), x),
    }
    for name, peer in peers.items():
        yield Line("hist, 1,000 bins, 2^28", ours, name, peer, 950e-6)


@row(11, needs_gpu=True)
def median(rig):
    x = resident(rig, rig.main, "x", LARGE)
    below = sum(over_pieces(lambda piece: np.count_nonzero(x[piece] < -0.01), LARGE))
    middle = np.sort(np.concatenate(over_pieces(lambda p: x[p][abs(x[p]) <= 0.01], LARGE)))
    truth = sum(Fraction(middle[LARGE // 2 - below - back]) for back in (0, 1)) / 2
    assert answers(rig.main, "median(x)")[0]["value"] == float(truth)
    ours = time_reduce(rig, rig.main, "", "median(x)")
    for name, library in ("CuPy", "cupy"), ("PyTorch", "torch"):
        peer = time_on_gpu(rig, library, lambda module, x: float(module.median(x)), x)
        yield Line("Exact median, 2^28", ours, name, peer, 4e-3)


def loopback_rate(array):
    def drain(server):
        with server.accept()[0] as connection:
            buffer = bytearray(2**20)
            while connection.recv_into(buffer):
                pass
    with socket.create_server(("127.0.0.1", 0)) as server:
        reader = threading.Thread(target=drain, args=[server])
        reader.start()
        start = time.perf_counter()
        with socket.create_connection(server.getsockname()) as connection:
            connection.sendall(array.data)
        reader.join()
        return array.nbytes / 1e9 / (time.perf_counter() - start)


@row(12)
def put(rig):
    array, path = values(rig, "x", LARGE)
    seconds = rig.time_calls(rig.main, 3, "put", "sent", path)["p50"]
    truth = float(exact_sum(lambda piece: array[piece], LARGE))
    assert answers(rig.main, "sum(sent)")[0]["value"] == truth
    rig.main.ask("rm", "sent")
    yield Line("put --no-persist, 2 GiB", array.nbytes / 1e9 / seconds, "bare loopback TCP",
               loopback_rate(array) if rig.with_peers else None, 1.5, "GB/s")


def watch_memory(daemon, *arguments):
    """The most that the head and the CLI hold, sampled while the command runs."""
    client, most = daemon.spawn(*arguments), [0, 0]
    while client.poll() is None:
        most = list(map(max, most, map(harness.resident_bytes, (daemon.pids[0], client.pid))))
        time.sleep(0.002)
    assert client.returncode == 0, client.communicate()
    return most


@row("memory")
def transfer_memory(rig):
    daemon = rig.daemon("memory", rig.main.backend)
    path, copy = values(rig, "x", LARGE)[1], rig.folder / "copy.npy"
    start = harness.resident_bytes(daemon.pids[0])
    head, client = map(max, watch_memory(daemon, "put", "x", path, "--dtype", "float64"),
                       watch_memory(daemon, "get", "x", "-o", copy))
    assert np.array_equal(np.load(copy, mmap_mode="r"), values(rig, "x", LARGE)[0])
    copy.unlink()
    daemon.ask("rm", "x")
    rig.stop("memory")
    yield Line("put and get 2 GiB: the head grows by", (head - start) / 2**20,
               target=256, unit="MiB")
    yield Line("put and get 2 GiB: the client holds", client / 2**20, target=256, unit="MiB")


@row(17)
def one_core_filtered_sum(rig):
    ours, x, y = time_filtered_sum(rig, rig.one_core, SMALL, 5)
    peer = median_seconds(lambda: filtered_terms(np, x, y).sum(), 3)
    yield Line("One core: the filtered sum, 2^25", ours, "NumPy", peer, peer / 3)


@row(18)
def one_core_sum(rig):
    x = resident(rig, rig.one_core, "x", SMALL)
    assert answers(rig.one_core, "sum(x)")[0]["value"] == math.fsum(x)
    peer = median_seconds(x.sum, 9)
    yield Line("One core: exact sum, 2^25", time_reduce(rig, rig.one_core, "", "sum(x)", calls=9),
               "NumPy, inexact", peer, 2 * peer)
