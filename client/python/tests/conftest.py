"""Gives each test a pool on a real daemon, on each back end, through the fixtures of tests/e2e."""

import os
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(PACKAGE / "src"), str(PACKAGE.parents[1] / "tests" / "e2e")]

import harness  # noqa: E402
from fixtures import (  # noqa: E402, F401
    backend,
    pools,
    pytest_addoption,
    pytest_configure,
    pytest_generate_tests,
    pytest_runtest_setup,
    start_daemon,
)

os.environ["GPUQ_BUILD"] = str(harness.BUILD)

import gpuq  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """This process and those that it starts find this package, and no daemon of the user's."""
    environment = harness.clean_environment(tmp_path_factory.mktemp("home"))
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - environment.keys() - {"GPUQ_BUILD"}:
            patch.delenv(name)
        patch.setenv("GPUQ_HOME", environment["GPUQ_HOME"])
        patch.setenv("PYTHONPATH", str(PACKAGE / "src"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def daemon(pools):  # noqa: F811
    """The daemon behind `pool`: one process, which tests share and must leave running."""
    return pools(0)


@pytest.fixture(scope="module")
def shared_pool(daemon):
    """One file's resident arrays are gone before the next file's tests."""
    with gpuq.connect(contact=daemon.home / "contact.yaml") as connected:
        yield connected
        connected.remove(*connected.arrays().values())


@pytest.fixture
def pool(shared_pool):
    """A gpuq.Pool, which is the default pool during the test."""
    before = gpuq.set_default_pool(shared_pool)
    yield shared_pool
    gpuq.set_default_pool(before)
