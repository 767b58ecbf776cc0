"""What the packages hold, and that an installed tree needs nothing of the checkout."""

import math
import re
import shutil
import subprocess

import pytest

import packages
from harness import BUILD, GPUQD, ROOT, clean_environment
from sandboxes import Sandbox, need_programs, need_success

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


def unpack_debs(folder):
    """With the daemon's control files."""
    client, daemon = packages.debs()
    run("dpkg-deb", "--raw-extract", daemon, folder)
    run("dpkg-deb", "--extract", client, folder)


def test_the_debs_hold_everything_and_name_what_they_need(tmp_path):
    unpack_debs(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"DEBIAN", "etc", "usr"}
    usr = tmp_path / "usr"
    assert [name for name in PROGRAMS if not shutil.which(usr / name)] == []
    assert [name for name in FILES if not (usr / name).is_file()] == []
    assert LIBRARY_FILES <= {path.name for path in (usr / "lib").rglob("*") if path.exists()}
    assert "Frances Y. Kuo" in (usr / "share/doc/gpuq/copyright").read_text()

    settings = {f"/{path.relative_to(tmp_path)}" for path in (tmp_path / "etc/gpuq").iterdir()}
    assert settings == set((tmp_path / "DEBIAN/conffiles").read_text().split())

    depends = run("dpkg-deb", "--field", packages.debs()[1], "Depends")
    for needed in ("gpuq-client", "openmpi-bin", "libopenmpi", "libssl"):
        assert needed in depends
    assert not re.search("cuda|nvidia|nvrtc|gsl|c-compiler", depends)
    recommends = run("dpkg-deb", "--field", packages.debs()[1], "Recommends")
    assert "gcc | c-compiler, libc6-dev" in recommends


def test_the_clients_deb_needs_nothing_of_the_daemon(tmp_path):
    client, _ = packages.debs()
    assert not re.search("mpi|gcc|uv|systemd|gpuq", run("dpkg-deb", "--field", client, "Depends"))
    run("dpkg-deb", "--extract", client, tmp_path)
    assert [path.name for path in (tmp_path / "usr/bin").iterdir()] == ["gpuq"]
    assert run(tmp_path / "usr/bin/gpuq", "--version").startswith("gpuq ")


def test_lintian_finds_no_error():
    need_programs("lintian")
    run("lintian", "--fail-on", "error", *packages.debs())


def test_the_debs_take_over_from_the_single_one_of_0_1(tmp_path):
    single = tmp_path / "single"
    unpack_debs(single)
    shutil.rmtree(single / "usr/share/doc/gpuq-client")
    control = single / "DEBIAN/control"
    control.write_text(re.sub(r"Depends: .*\nDescription", "Description",
                              re.sub(r"Version: .*", "Version: 0.1.0", control.read_text())))
    run("dpkg-deb", "--build", "-Znone", single, tmp_path / "single.deb")

    need_programs("systemd-sysusers")
    with Sandbox(tmp_path) as machine:
        install = ["dpkg", "--install", "--no-triggers", "--auto-deconfigure"]
        machine.run(*install, tmp_path / "single.deb")
        machine.run("sh", "-c", "rm /etc/gpuq/contact.yaml; echo copy >/etc/gpuq/contact.yaml;"
                                "echo '# edited' >>/etc/gpuq/gpuqd.yaml")
        machine.run(*install, *packages.debs())
        assert machine.run("dpkg", "--search", "/usr/bin/gpuq").startswith("gpuq-client:")
        assert machine.path("/etc/gpuq/gpuqd.yaml").read_text().endswith("# edited\n")

        machine.run("dpkg", "--purge", "--no-triggers", "gpuq")
        assert machine.run("/usr/bin/gpuq", "--version").startswith("gpuq ")
        assert machine.run("ls", "/etc/gpuq") == "contact.yaml"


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
    of_mpirun = {"--bind-to", "--host", "--oversubscribe"}
    assert options(page) - of_mpirun == options(run(GPUQD, "--help"))


@pytest.mark.slow
def test_the_client_builds_without_mpi_or_cuda(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    run("cmake", "-S", ROOT, "-B", build, "-DGPUQ_DAEMON=OFF", "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON")
    run("cmake", "--build", build, "--parallel", 2)
    run("cmake", "--install", build, "--prefix", prefix)
    if shutil.which("dpkg-shlibdeps"):
        run("cpack", "-G", "DEB", cwd=build)
        assert [deb.name.split("_")[0] for deb in build.glob("*.deb")] == ["gpuq-client"]
    shutil.rmtree(build)
    assert [path.name for path in (prefix / "bin").iterdir()] == ["gpuq"]
    assert run(prefix / "bin" / "gpuq", "--version").startswith("gpuq ")
    libraries = [line.split()[0] for line in run("ldd", prefix / "bin" / "gpuq").splitlines()]
    assert "libgpuq.so.0" in libraries
    assert not [name for name in libraries if re.search("mpi|cuda|nvrtc|libuv", name)]
