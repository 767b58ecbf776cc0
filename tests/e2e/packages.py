"""The packages of the build under test."""

import functools
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, IS_SANITIZED
from sandboxes import need_programs


@functools.cache
def folder():
    """Kept, by the cache, until the tests end."""
    return tempfile.TemporaryDirectory(prefix="gpuq-packages-")


def need_plain_build():
    if IS_SANITIZED:
        pytest.skip("a sanitized build is not for installing")


@functools.cache
def make(generator, pattern):
    need_plain_build()
    done = subprocess.run(["cpack", "-G", generator, "-B", folder().name], cwd=BUILD,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return sorted(Path(folder().name).glob(pattern))


def debs():
    """The client's, and the daemon's."""
    need_programs("dpkg", "dpkg-shlibdeps", "file")
    return make("DEB", "*.deb")


def unpack_tarball(prefix):
    [tarball] = make("TGZ", "*.tar.gz")
    subprocess.run(["tar", "-xf", tarball, "-C", prefix, "--strip-components=1"], check=True)
