"""Hosts with GPUs that do not exist: tests/standin, which runs the real CUDA kernels on the CPU.

    host = StandIn(tmp_path, [Gpu(), Gpu(arch=75)])
    with host.running(workers=2) as daemon:
        host.fail("kernel", ILLEGAL_ADDRESS, gpu=1)

Any other process finds it by `host.env`, and its config should hold `host.config`. That has
compiled kernels alone, since the stand-in is slow to build the interpreters.
"""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import ASAN_OPTIONS, BUILD, KERNEL_CACHE, ROOT, Daemon

LIBRARY = BUILD / "tests" / "libstandin.so"
NAMES = ["libcuda.so.1", "libnvrtc.so.13", "libnvidia-ml.so.1"]

OUT_OF_MEMORY = 2
DEVICE_UNAVAILABLE = 46
NO_DEVICE = 100
ILLEGAL_ADDRESS = 700
SYSTEM_NOT_READY = 802
SYSTEM_DRIVER_MISMATCH = 803

ALWAYS = ANY = -1


class Gpu(NamedTuple):
    arch: int = 90
    multiprocessors: int = 2  # each runs one block, and each block costs the host some time
    shared_bytes: int = 227 << 10
    memory_bytes: int = 1 << 30
    mig_of_card: int = None  # makes it a MIG instance


def kernel_cache():
    """Apart from real cubins, and from what another version of the stand-in has compiled."""
    sources = sorted((ROOT / "tests" / "standin").iterdir())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return KERNEL_CACHE / f"standin-{digest.hexdigest()[:12]}"


class StandIn:
    """Versions are written as CUDA does: 12040 is 12.4."""

    def __init__(self, parent, gpus=(Gpu(),), kernel_seconds=0, driver_version=13000,
                 nvrtc_version=13000, nvrtc_archs=(75, 80, 86, 89, 90, 100, 120)):
        if not LIBRARY.exists():
            pytest.skip("the stand-in driver is built only with the CUDA toolkit's headers")
        self.folder = Path(tempfile.mkdtemp(prefix="standin", dir=parent))
        self.folder.chmod(0o755)
        for name in NAMES:
            (self.folder / name).symlink_to(LIBRARY)
        self.set_gpus(gpus)
        self.set_kernel_seconds(kernel_seconds)
        self.set("stack_bytes", 0)  # what each kernel needs for a thread
        self.set("driver_version", driver_version)
        self.set("nvrtc_version", nvrtc_version)
        self.set("nvrtc_archs", *nvrtc_archs)
        paths = [str(self.folder), os.environ.get("LD_LIBRARY_PATH")]
        self.env = {"LD_LIBRARY_PATH": ":".join(filter(None, paths))}
        self.config = {"cache_dir": str(kernel_cache()), "kernels": "compiled"}

    def set(self, name, *numbers):
        draft = self.folder / "draft"
        draft.write_text(" ".join(str(int(number)) for number in numbers))
        draft.chmod(0o666)
        draft.replace(self.folder / name)

    def set_gpus(self, gpus):
        """For processes that start from now on."""
        numbers = []
        for index, (*sizes, card) in enumerate(gpus):
            numbers += [*sizes, index if card is None else card, card is not None]
        self.set("gpus", *numbers)

    def set_kernel_seconds(self, seconds):
        """From now on, every launch sleeps until it has taken so long."""
        self.set("kernel_ns", seconds * 1e9)

    def fail(self, call, error, times=1, gpu=ANY):
        """The next calls fail, in whichever process; times=0 ends that. `call` is cuInit,
        cuDevicePrimaryCtxRetain, cuMemAlloc, cuMemHostAlloc, cuModuleLoadData, cuCtxSetLimit, or
        "kernel", which poisons its context."""
        self.set(f"fail-{call}", error, gpu, times)

    def make_mpi_cuda_aware(self, reaches_devices, library=NAMES[0]):
        """For processes that start from now on, MPI says that it was built for CUDA. Unless it
        `reaches_devices`, it crashes on their memory all the same."""
        self.set("mpi_reaches_devices", reaches_devices)
        if not (self.folder / library).exists():
            (self.folder / library).symlink_to(LIBRARY)
        self.env |= {"LD_PRELOAD": str(self.folder / library),
                     "ASAN_OPTIONS": f"{ASAN_OPTIONS}:verify_asan_link_order=0"}

    def failures_left(self, call):
        return int((self.folder / f"fail-{call}").read_text().split()[2])

    def daemon(self, workers=1, backend="cuda", config=None, env=None, **options):
        """Not yet started."""
        return Daemon(tempfile.mkdtemp(prefix="daemon", dir=self.folder.parent), backend, workers,
                      self.config | (config or {}), self.env | (env or {}), **options)

    @contextlib.contextmanager
    def running(self, *arguments, **options):
        daemon = self.daemon(*arguments, **options).start()
        try:
            yield daemon
        finally:
            daemon.stop()
