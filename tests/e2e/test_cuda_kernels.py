"""Every kernel compiles with NVRTC, GPU or no GPU, and is clean under compute-sanitizer."""

import hashlib
import re
import shutil
import subprocess

import pytest

import cubin
import ptx
from harness import BUILD, ROOT, Daemon

ABSENT = 77
MOST_STACK_BYTES = 3840
KERNEL_FILES = {str(path.relative_to(ROOT)) for path in (ROOT / "daemon").rglob("*.cu")}
ONE_OF_EACH = [
    "integrate exp(-x^2)*y x=0:inf y=0:x --method gauss",
    "integrate sin(900*x)/sqrt(x) x=0:1",
    "integrate x^3/expm1(a*x) x=0:50 --sweep a=1:2:100",
    "integrate max(i=1:500,sin(i*x/100)) x=0:1",
    "reduce sum(integral(t=0:inf,sin(n*t)/t)) n=1:2",
    "integrate cos(x*y) x=0:1 y=0:1 --method cubature",
    "integrate cos(x*y) x=0:1 y=0:1 --method vegas --rtol 1e-3",
    "integrate abs(x-a*y)/sqrt(x) x=0:1 y=0:1 --sweep a=1:2:8",
    "integrate max(sum(i=1:12,x[i])-a,0) x1..x12=0:1 --sweep a=4:5:8",
    "integrate cos(a*x)*sin(x)/(x^2-1)^0.7 x=1:inf --sweep a=2:3:2",
    "eval v sin(n) n=1:100000 --no-persist",
    "reduce var(v) argmin(v) prod(v) hist(v,0,1,9) median(v)",
    "reduce sum(v) --by floor(50000*v)",
    "reduce sum(sign(v)+jn(2,v)+yn(2,3+v)+lgamma(2+v)+norminv(normcdf(v))+sinc(v)+tanh(v))",
    "doctor",
]
VARIANTS = [
    "integrate 4/(1+x^2) x=0:1 --method midpoint --points 1e6 --per-worker",
    "integrate abs(x-a) x=0:1 --sweep a=0:1:300",
    "integrate exp(-sum(i=1:6,x[i]^2)) x1..x6=0:1 --method cubature --rtol 1e-7",
    "integrate exp(-sum(i=1:12,x[i]^2)) x1..x12=-inf:inf --method qmc --rtol 1e-2",
    "integrate p=sum(i=1:400,cos(x*y/i));[p,x*p] x=0:1 y=0:1 --method cubature",
    "integrate p=sum(i=1:8,norminv(u[i]));[max(p,0),p^2] u1..u8=0:1 --method qmc --rtol 1e-2",
    "eval k floor(300*v) --dtype int16 --no-persist",
    "reduce sum(exp(200*v)) sum(k*k) max(k) quantile(k,0.9) hist(v,-1,1,50000) --where v>-0.5",
    "reduce mean(v) min(v) --by k",
]


def compile_for_cuda(source, image, arch=90):
    team = re.search(r"#define CUDA_TEAM (\d+)", source.read_text())[1]
    done = subprocess.run([BUILD / "tests" / "compile_for_cuda", source, image, str(arch), team],
                          capture_output=True, text=True)
    if done.returncode == ABSENT:
        pytest.skip(done.stderr.strip())
    return done


def test_a_failed_nvrtc_compile_gives_its_reason(tmp_path):
    source = tmp_path / "bad.src"
    source.write_text("#define CUDA_TEAM 32\n__global__ void f() { no_such_thing(); }\n")
    done = compile_for_cuda(source, tmp_path / "bad.bin")
    assert done.returncode == 1 and re.search("NVRTC could not .*no_such_thing", done.stderr)


def test_a_gpu_that_nvrtc_does_not_know_gets_ptx(tmp_path):
    source = tmp_path / "empty.src"
    source.write_text("#define CUDA_TEAM 32\n__global__ void f() {}\n")
    assert compile_for_cuda(source, tmp_path / "image").returncode == 0
    assert (tmp_path / "image").read_bytes().startswith(b"\x7fELF")
    assert compile_for_cuda(source, tmp_path / "image", arch=990).returncode == 0
    assert re.fullmatch(rb"[^\0]*\.target sm_\d+\n[^\0]*\0", (tmp_path / "image").read_bytes())


def test_a_cubin_tells_its_stack(tmp_path):
    source = tmp_path / "deep.src"
    source.write_text("#define CUDA_TEAM 32\n"
                      "__noinline__ __device__ int g(int i) { volatile int a[1000]; return a[i]; }"
                      "__global__ void f(int *i) { volatile int a[500]; *i = g(a[*i]); }")
    assert compile_for_cuda(source, tmp_path / "image").returncode == 0
    assert 6000 <= cubin.stack_bytes((tmp_path / "image").read_bytes()) < 6100


def test_a_loop_that_carries_an_unwritten_value_is_found():
    loop = "$top:\n mov.f64 %fd2, %fd1;\n add.f64 %fd1, %fd3, %fd3;\n @%p1 bra $top;\n ret;"
    assert ptx.copied_unwritten("\n.entry f\n" + loop) == ["%fd1"]
    assert ptx.copied_unwritten("\n.entry f\n mov.f64 %fd1, 0d0;\n" + loop) == []


@pytest.mark.uninstrumented
def test_every_kernel_compiles_with_nvrtc(tmp_path):
    """The CPU back end caches the same text that the CUDA one would."""
    cache = tmp_path / "cache"
    daemon = Daemon(tmp_path, "cpu", 2, {"cache_dir": str(cache), "kernels": "compiled"}).start()
    try:
        for request in ONE_OF_EACH:
            daemon.ask(*request.split())
    finally:
        daemon.stop()
    compiled = set()
    for source in cache.glob("*.src"):
        done = compile_for_cuda(source, tmp_path / "image", arch=990)
        assert done.returncode == 0, done.stderr
        assert not ptx.copied_unwritten((tmp_path / "image").read_text()), source
        compiled.add(re.search(r'#line 1 "(.*)"', source.read_text())[1])
    assert compiled == KERNEL_FILES


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_every_kernel_has_an_interpreter_with_a_small_stack(tmp_path):
    """The driver sets aside the largest for each thread that a GPU can hold: on an H100, 264 MiB
    for every KiB."""
    done = subprocess.run([BUILD / "tests" / "compile_for_cuda", "90", tmp_path],
                          capture_output=True, text=True)
    if done.returncode == ABSENT:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == KERNEL_FILES
    stacks = [(name, cubin.stack_bytes((tmp_path / str(number)).read_bytes()))
              for number, name in enumerate(done.stdout.split())]
    assert not [(name, size) for name, size in stacks if size > MOST_STACK_BYTES]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("form", ["compiled", "interpreted"])
def test_compute_sanitizer_finds_nothing(backend, start_daemon, tool, form):
    if backend != "cuda" or not shutil.which("compute-sanitizer"):
        pytest.skip("needs the CUDA back end and compute-sanitizer")
    # The first run fills the cache, since a compiler's process does not end under the sanitizer.
    for prefix in [], ["compute-sanitizer", "--tool", tool]:
        daemon = start_daemon(2, config={"head_computes": True, "kernels": form},
                              rank_prefix=prefix)
        for request in ONE_OF_EACH + VARIANTS:
            daemon.ask(*request.split())
        daemon.stop()
    summaries = re.findall(r"SUMMARY: (\d+) (?:errors|hazards)", daemon.log())
    assert summaries == ["0", "0"], daemon.log()


def test_a_poisoned_context_ends_the_daemon_with_its_cause(backend, start_daemon, tmp_path):
    if backend != "cuda":
        pytest.skip("about the CUDA back end")
    request = ["integrate", "x^5", "x=0:1", "--method", "gauss", "--reconnect", 0]
    daemon = start_daemon(config={"cache_dir": str(tmp_path), "kernels": "compiled"})
    before = set(tmp_path.glob("*.src"))
    daemon.ask(*request)
    source, = set(tmp_path.glob("*.src")) - before
    major, minor = daemon.ask("devices")["devices"][0]["compute_capability"].split(".")

    source.write_text(source.read_text().replace("kernel_body(&frame, &args, env);", "__trap();"))
    entry = source.with_suffix(".bin")
    assert compile_for_cuda(source, entry, major + minor).returncode == 0
    entry.write_bytes(entry.read_bytes() + hashlib.sha256(entry.read_bytes()).digest())

    daemon.restart().ask(*request, exit=4)
    assert daemon.wait() != 0
    assert re.search("a GPU cannot go on: rank 1 on .*CUDA_ERROR", daemon.log())
