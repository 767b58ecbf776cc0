"""What the rows of the benchmark share: daemons, timers and the shape of a result."""

import contextlib
import importlib
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402
import standin  # noqa: E402, F401

PROGRAMS = harness.BUILD / "bench"
ABSENT = 77
RUNS_TO_COMPILE = 3  # the second sets the compiler going at the latest
ROWS = {}


@dataclass
class Line:
    """Figures are seconds unless `unit` says otherwise; of a rate, more is better."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float = None
    target: float = None
    unit: str = "s"
    row: str = ""

    @property
    def is_rate(self):
        return self.unit.endswith("/s")

    @property
    def ratio(self):
        if self.peer is None:
            return None
        return self.ours / self.peer if self.is_rate else self.peer / self.ours

    @property
    def is_met(self):
        return self.ours >= self.target if self.is_rate else self.ours <= self.target


def row(name, needs_gpu=False, needs_python=False):
    """Registers a generator of Lines."""
    def register(function):
        ROWS[str(name)] = (function, needs_gpu, needs_python)
        return function
    return register


def expect_close(value, truth, rtol):
    assert math.isclose(value, truth, rel_tol=rtol), f"got {value!r}, not {truth!r}"


def median_seconds(work, repeats):
    """After one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Failures:
    """Lets a row go on after a case has failed, and fail at its end."""

    def __init__(self):
        self.names = []

    @contextlib.contextmanager
    def noting(self, name):
        try:
            yield
        except Exception:
            print(f"{name}:", file=sys.stderr)
            traceback.print_exc(limit=0)
            self.names.append(name)

    def expect_none(self):
        assert not self.names, "; ".join(self.names)


class Rig:
    def __init__(self, folder, with_peers, interpreters=None, python=None):
        self.python = python
        self.folder = Path(folder)
        self.interpreters = interpreters or self.folder / "interpreters"
        self.started_backends = set()
        self.with_peers = with_peers
        gpus = subprocess.run([harness.GPUQD, "--count-gpus"], capture_output=True, check=True)
        self.has_gpu = int(gpus.stdout) > 0
        self.daemons = {}
        self.arrays = {}

    def daemon(self, name, backend, workers=1, **config):
        """Each has a cache of its own, which starts as that of a daemon that was asked nothing."""
        if name not in self.daemons:
            home = Path(tempfile.mkdtemp(prefix=name, dir=self.folder))
            cache, unused_cache = home / "cache", self.interpreters / backend
            unused_cache.mkdir(0o700, parents=True, exist_ok=True)
            shutil.copytree(unused_cache, cache)
            config = {"cache_dir": str(cache), "kernels": "auto"} | harness.WITH_METRICS | config
            self.daemons[name] = harness.Daemon(home, backend, workers, config).start()
            if backend not in self.started_backends and config["kernels"] == "auto":
                shutil.copytree(cache, unused_cache, dirs_exist_ok=True)
                self.started_backends.add(backend)
        return self.daemons[name]

    @property
    def backend(self):
        return "cuda" if self.has_gpu else "cpu"

    @property
    def main(self):
        """A head and one worker, on the GPU if there is one."""
        return self.daemon("main", self.backend)

    @property
    def one_core(self):
        return self.daemon("one-core", "cpu", cpu_threads=1)

    def stop(self, name):
        self.daemons.pop(name).stop()

    def close(self):
        for name in list(self.daemons):
            self.stop(name)

    def gpu_target(self, target):
        """Most targets are for an H100, and say nothing of a CPU."""
        return target if self.has_gpu else None

    def program(self, name, *arguments, env=None, input=""):
        done = subprocess.run([PROGRAMS / name, *map(str, arguments)], env=env, text=True,
                              input=input, capture_output=True)
        if done.returncode == ABSENT:
            return None
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def run_calls(self, daemon, calls, *request, clients=1, input="", **options):
        """Takes the options of time_calls.c. The result's "values" are those that it saves."""
        with tempfile.NamedTemporaryFile(dir=self.folder) as saved:
            flags = [f"--{name}={value}" for name, value in options.items() if value]
            result = self.program("time_calls", f"--save={saved.name}", *flags, clients, calls,
                                  *request, env=daemon.env, input=input)
            return result | {"values": np.fromfile(saved.name)}

    def time_calls(self, daemon, calls, *request, **options):
        """The same in the steady state."""
        return self.in_steady_state(daemon,
                                    lambda: self.run_calls(daemon, calls, *request, **options))

    def in_steady_state(self, daemon, run):
        """A run is made again if any of it was interpreted."""
        for _ in range(RUNS_TO_COMPILE):
            before = daemon.launches()["interpreted"]
            result = run()
            if daemon.launches()["interpreted"] == before:
                break
            daemon.await_compiles()
        return result

    def peer_program(self, name, *arguments, truth, rtol):
        """Its median time, or None if it is absent."""
        if not self.with_peers or not (PROGRAMS / name).exists():
            return None
        result = self.program(name, *arguments)
        if result:
            expect_close(result["value"], truth, rtol)
        return result and result["p50"]

    def peer_module(self, name, needs_gpu=True):
        """A library, or None if it or the GPU that it needs is absent."""
        if not self.with_peers or (needs_gpu and not self.has_gpu):
            return None
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        os.environ.setdefault("JAX_ENABLE_X64", "1")
        try:
            return importlib.import_module(name)
        except ImportError:
            return None
