"""What several of the package's tests share."""

import contextlib
import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

import gpuq
from harness import PATIENCE, wait_until

ENDLESS = "sum(sin(n))"
FOREVER = {"n": (1, 10**15)}

no_service = pytest.mark.skipif(
    Path("/etc/gpuq/contact.yaml").exists(), reason="this host has a shared service"
)


def start_python(code, *arguments, env=None, python=sys.executable, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
    command = [python, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **options)


@contextlib.contextmanager
def running_python(code, *arguments, **options):
    """Kills it afterwards, if it still runs."""
    with start_python(code, *arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_python(code, *arguments, **options):
    """Its output and its errors; it must succeed."""
    with running_python(code, *arguments, stderr=subprocess.PIPE, **options) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output, errors


def connect_to(daemon, **options):
    return gpuq.connect(contact=daemon.home / "contact.yaml", **options)


def await_idle(pool):
    wait_until(lambda: not pool.jobs(), "the jobs to end")


@contextlib.contextmanager
def endless_job(pool):
    """Runs in another thread during the block, and is then cancelled."""
    failures = []

    def run():
        with pytest.raises(gpuq.CancelledError) as failure:
            pool.reduce(ENDLESS, **FOREVER)
        failures.append(failure)

    await_idle(pool)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    (job,) = wait_until(pool.jobs, "the job")
    try:
        yield job
    finally:
        pool.cancel(job)
        thread.join(PATIENCE)
    assert failures
