"""Fixtures that give each test a real daemon, on each back end. The Python package's tests use
them too."""

import functools
import subprocess

import pytest

from harness import GPUQD, IS_SANITIZED, Daemon


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--backend", choices=["cpu", "cuda"], help="test this back end alone")
    parser.addoption("--kernels", choices=["auto", "interpreted", "compiled", "alternating"],
                     help="their form, where a test names none. By default they are interpreted, "
                          "which saves thousands of compiles; with --slow, auto")


def pytest_configure(config):
    Daemon.kernels = config.getoption("kernels") or (
        "auto" if config.getoption("slow") else "interpreted")
    config.addinivalue_line("markers", "slow: takes long on two cores; runs with --slow")
    config.addinivalue_line("markers", "uninstrumented: a sanitizer would learn nothing from it")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        only = metafunc.config.getoption("backend")
        no_gpu = [] if count_gpus() else [pytest.mark.skip("no GPU")]
        backends = {"cpu": "cpu", "cuda": pytest.param("cuda", marks=no_gpu)}
        metafunc.parametrize("backend", [backends[only]] if only else backends.values(),
                             indirect=True, scope="session")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("slow: runs with --slow")
    if item.get_closest_marker("uninstrumented") and IS_SANITIZED:
        pytest.skip("runs without the sanitizers")


@functools.cache
def count_gpus():
    return int(subprocess.run([GPUQD, "--count-gpus"], capture_output=True, check=True).stdout)


@pytest.fixture(scope="session")
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def pools(backend, tmp_path_factory):
    """pools(n) is a daemon with n workers that tests share, and so must leave running."""
    running = {}

    def pool_of(workers):
        if workers not in running or running[workers].process.poll() is not None:
            running[workers] = Daemon(tmp_path_factory.mktemp("pool"), backend, workers).start()
        return running[workers]

    yield pool_of
    stop_all(running.values())


@pytest.fixture
def start_daemon(backend, tmp_path_factory):
    """Starts daemons for this test alone; takes the options of Daemon."""
    started = []

    def start(workers=1, home=None, **options):
        daemon = Daemon(home or tmp_path_factory.mktemp("daemon"), backend, workers, **options)
        started.append(daemon)
        return daemon.start()

    yield start
    stop_all(started)


def stop_all(daemons):
    first, *rest = list(daemons) or [None]
    if first:
        try:
            first.stop()
        finally:
            stop_all(rest)
