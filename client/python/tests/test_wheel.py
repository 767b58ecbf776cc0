"""The package as users install it."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import harness
from support import no_service

PACKAGE = harness.ROOT / "client" / "python"
FIRST_USE = """
import math, gpuq
from gpuq import integrate
print(round(integrate.quad(lambda x: math.exp(-x), 0, math.inf)[0], 9))
pool = gpuq.default_pool()
print(pool.private, gpuq.__file__, pool.status().ranks[0].pid)
print(open(f"/proc/{pool.status().ranks[0].pid}/cmdline").read().split("\\0")[0])
"""

pytestmark = no_service
pytest.importorskip("scikit_build_core")


def run(*command, **options):
    unset = "PYTHONPATH", "GPUQ_BUILD"
    env = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *what):
    """Into a new environment. It borrows this one's other packages, so as to need no network."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    borrowed = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    (site / "borrowed.pth").write_text("\n".join(borrowed))
    offline = "--no-build-isolation", "--no-index", "--no-cache-dir", "--no-compile"
    run(python, "-m", "pip", "install", *offline, *what)
    return site


def check_first_use(folder):
    value, facts, program = run(folder / "bin/python", "-c", FIRST_USE, cwd=folder).splitlines()
    is_private, module, pid = facts.split()
    assert (value, is_private) == ("1.0", "True")
    assert Path(module).is_relative_to(folder) and Path(program).is_relative_to(folder.resolve())
    harness.wait_until(lambda: not harness.resident_bytes(pid), "the private daemon to end")
    command = folder / "bin" / "gpuq"
    assert run(command, "--local", "reduce", "sum(n)", "n=1:100", cwd=folder) == "5050.0\n"


def test_a_wheel_of_this_build_works_by_itself(tmp_path):
    built = f"cmake.define.GPUQ_BUILT={harness.BUILD}"
    site = install(tmp_path, "--config-settings", built, PACKAGE)
    check_first_use(tmp_path)
    assert (site / "gpuq" / "py.typed").exists()
    assert "Tag: py3-none-linux" in next(site.glob("gpuq-*.dist-info/WHEEL")).read_text()
    for program in site.glob("gpuq/_native/*/*"):
        for line in run("readelf", "--dynamic", program).splitlines():
            if "PATH)" in line:
                places = line.partition("[")[2].rstrip("]").split(":")
                assert all(places) and str(harness.BUILD) not in line


@pytest.mark.slow
@pytest.mark.skipif(not (harness.ROOT / ".git").exists(), reason="this is no git checkout")
def test_an_install_from_git_outlives_its_checkout(tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", harness.ROOT, clone)
    install(tmp_path / "env", f"git+file://{clone}#subdirectory=client/python")
    shutil.rmtree(clone)
    check_first_use(tmp_path / "env")
