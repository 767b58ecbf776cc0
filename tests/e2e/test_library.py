"""libgpuq as its users see it: linked into programs, and installed."""

import math
import os
import re
import subprocess

import pytest

from harness import BUILD, IS_SANITIZED, PATIENCE, ROOT

EXAMPLES = ROOT / "client" / "examples"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("program", ["library_jobs", "library_arrays", "library_shapes"])
def test_program(pool, program):
    pool.run_program(program)


def test_examples_print_the_right_numbers(pool):
    def numbers(name, pattern):
        printed = run(BUILD / "examples" / name, env=pool.env)
        return sorted(map(float, re.findall(pattern, printed, re.MULTILINE)))

    assert numbers("pi", r"^(\S+)") == pytest.approx([math.pi], rel=1e-10)
    assert numbers("sweep", r"= (\S+)") == pytest.approx([math.factorial(n) for n in range(10)])
    assert numbers("gradient", r"= (\S+)") == pytest.approx([-0.25, -0.25, 0.25, 0.5])
    assert numbers("statistics", r"= (\S+)") == [501, 750, 750, 1000]
    assert numbers("event_loop", r": (\S+)") == pytest.approx([1 / n for n in range(8, 0, -1)])


@pytest.mark.parametrize("library, flags", [("libgpuq.so", "-D"), ("libgpuq.a", "-g")])
def test_library_defines_the_declared_functions_and_no_others(library, flags):
    headers = "".join(path.read_text() for path in (ROOT / "client" / "include").iterdir())
    declared = set(re.findall(r"^GPUQ_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    symbols = run("nm", flags, "--defined-only", BUILD / "lib" / library)
    assert set(re.findall(r"^\w+ \w ([a-zA-Z]\w*)", symbols, re.MULTILINE)) == declared


def test_option_structs_have_no_padding(tmp_path):
    """A later release could not tell padding from a new field that is set."""
    (tmp_path / "all.c").write_text("#include <gpuq.h>\n")
    warnings = subprocess.run(["cc", "-fsyntax-only", "-Wpadded", "-fno-diagnostics-show-caret",
                               f"-I{ROOT}/client/include", tmp_path / "all.c"], text=True,
                              capture_output=True, check=True).stderr
    places = re.findall(r"^(\S+\.h):(\d+):\d+: warning", warnings, re.MULTILINE)
    assert places, "results have padding, so the compiler should have found some"
    for path, line in places:
        with open(path) as header:
            above = "".join(header.readlines()[:int(line)])
        assert not re.findall(r"typedef struct (\w+)", above)[-1].endswith("_options")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The client, installed in one place and then moved."""
    if IS_SANITIZED:
        pytest.skip("a sanitized library links only with its own flags")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD / "client", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def assert_finds_no_daemon(program, prefix):
    libraries = next(prefix.rglob("libgpuq.a")).parent
    env = {"GPUQ_SERVER": ":", "GPUQ_HOME": str(prefix),
           "LD_LIBRARY_PATH": f"{libraries}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    done = subprocess.run([program], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "':' is not an address: write HOST:PORT\n")


def pkg_config(prefix, *more):
    env = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.rglob("gpuq.pc")).parent)}
    return run("pkg-config", "--cflags", "--libs", *more, "gpuq", env=env)


def test_installed_example_fits_the_model_behind_its_data(pool, prefix, tmp_path):
    libraries = next(prefix.rglob("libgpuq.so")).parent
    run("cc", next(prefix.rglob("fit.c")), *pkg_config(prefix).split(), "-lm",
        f"-Wl,-rpath,{libraries}", "-o", tmp_path / "fit")
    fitted = re.findall(r"= (\S+) \+/- (\S+)", run(tmp_path / "fit", env=pool.env))
    for (value, error), truth in zip(fitted, [2, 1.5], strict=True):
        assert abs(float(value) - truth) < 4 * float(error) < 0.05 * truth


@pytest.mark.parametrize("static", [False, True])
def test_program_builds_with_pkg_config(prefix, tmp_path, static):
    flags = pkg_config(prefix, *["--static"] * static)
    if static:
        flags = flags.replace("-lgpuq", "-l:libgpuq.a")
    run("cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", EXAMPLES / "pi.c",
        *flags.split(), "-o", tmp_path / "pi")
    assert ("libgpuq.so.0" in run("readelf", "-d", tmp_path / "pi")) != static
    assert_finds_no_daemon(tmp_path / "pi", prefix)


def test_program_builds_with_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user C)
        find_package(gpuq 0.1 REQUIRED)
        foreach(library gpuq gpuq_static)
            add_executable(with_${{library}} {EXAMPLES}/pi.c)
            target_link_libraries(with_${{library}} gpuq::${{library}})
        endforeach()""")
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert_finds_no_daemon(tmp_path / "with_gpuq", prefix)
    assert_finds_no_daemon(tmp_path / "with_gpuq_static", prefix)


def test_header_is_valid_cplusplus(prefix):
    source = """#include <gpuq.h>
        gpuq_connect_options none = GPUQ_CONNECT_OPTIONS();
        gpuq_integrate_options some = GPUQ_INTEGRATE_OPTIONS(.formula = "x", .rtol = 1e-3);"""
    run("c++", "-std=c++20", "-Wall", "-Wpedantic", "-Werror", "-fsyntax-only", "-xc++", "-",
        f"-I{prefix}/include", input=source)


def test_installed_command_finds_its_library(prefix):
    assert run(prefix / "bin" / "gpuq", "--version").startswith("gpuq ")
    assert str(prefix) in run("ldd", prefix / "bin" / "gpuq")
    assert (prefix / "share/man/man1/gpuq.1").stat().st_size
    assert (prefix / "share/bash-completion/completions/gpuq").stat().st_size
