"""What the packages hold, and that an installed tree needs nothing of the checkout."""

import math
import re
import shutil
import subprocess

import pytest

import packages
from harness import BUILD, GPUQD, ROOT, clean_environment
from sandboxes import need_success

PROGRAMS = ["bin/gpuq", "bin/gpuqd", "bin/gpuqd-service", "bin/gpuqd-batch"]
FILES = ["include/gpuq.h", "share/gpuq/gpuq.proto", "share/gpuq/gpuqd.sbatch",
         "share/gpuq/gpuqd.bsub", "share/bash-completion/completions/gpuq",
         "share/man/man1/gpuq.1.gz", "share/man/man8/gpuqd.8.gz", "share/doc/gpuq/operations.md",
         "lib/systemd/system/gpuq.service", "lib/sysusers.d/gpuq.conf"]
LIBRARY_FILES = {"libgpuq.so", "libgpuq.so.0", "libgpuq.a", "gpuq.pc", "gpuqConfig.cmake"}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_deb_holds_everything_and_names_what_it_needs(tmp_path):
    run("dpkg-deb", "--raw-extract", packages.deb(), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"DEBIAN", "etc", "usr"}
    usr = tmp_path / "usr"
    assert [name for name in PROGRAMS if not shutil.which(usr / name)] == []
    assert [name for name in FILES if not (usr / name).is_file()] == []
    assert LIBRARY_FILES <= {path.name for path in (usr / "lib").rglob("*") if path.exists()}
    assert "Frances Y. Kuo" in (usr / "share/doc/gpuq/copyright").read_text()

    settings = {f"/{path.relative_to(tmp_path)}" for path in (tmp_path / "etc/gpuq").iterdir()}
    assert settings == set((tmp_path / "DEBIAN/conffiles").read_text().split())

    depends = run("dpkg-deb", "--field", packages.deb(), "Depends")
    for needed in ("openmpi-bin", "gcc", "libc6-dev", "libopenmpi", "libssl"):
        assert needed in depends
    assert not re.search("cuda|nvidia|nvrtc|gsl", depends)


def test_the_tarball_works_with_the_checkout_out_of_reach(tmp_path):
    # The checkout is mounted over, in a namespace that ends with the command.
    hide = ["unshare", "--mount", "--map-root-user", "sh", "-ec",
            'mount -t tmpfs hidden "$0"; mount -t tmpfs hidden "$1"; shift; exec "$@"', BUILD, ROOT]
    need_success("hide the checkout", *hide, "test", "!", "-e", GPUQD)
    packages.unpack_tarball(tmp_path)
    env = clean_environment(tmp_path / "home")
    env["PATH"] = f"{tmp_path}/bin:{env['PATH']}"
    answer = run(*hide, "gpuq", "--local", "integrate", "4/(1+x^2)", "x=0:1", env=env, cwd=tmp_path)
    assert math.isclose(float(answer), math.pi, rel_tol=1e-14)


def test_the_man_page_has_every_option():
    def options(text):
        return set(re.findall(r"--[a-z-]+", text))

    page = (BUILD / "systemd" / "gpuqd.8").read_text().replace("\\-", "-")
    assert options(page) == options(run(GPUQD, "--help"))


@pytest.mark.slow
def test_the_client_builds_without_mpi_or_cuda(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    run("cmake", "-S", ROOT, "-B", build, "-DGPUQ_DAEMON=OFF", "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON")
    run("cmake", "--build", build, "--parallel", 2)
    run("cmake", "--install", build, "--prefix", prefix)
    shutil.rmtree(build)
    assert [path.name for path in (prefix / "bin").iterdir()] == ["gpuq"]
    assert run(prefix / "bin" / "gpuq", "--version").startswith("gpuq ")
    libraries = [line.split()[0] for line in run("ldd", prefix / "bin" / "gpuq").splitlines()]
    assert "libgpuq.so.0" in libraries
    assert not [name for name in libraries if re.search("mpi|cuda|nvrtc|libuv", name)]
