"""Scripts written for the commands and formulas of 0.1 still work; see tests/released/README.md."""

import shlex
import socket
import subprocess
from math import inf, nan

import mpmath as mp
import numpy as np
import pytest

from harness import GPUQD, PATIENCE, Daemon, parse_answer, wait_until

FILES = {
    "table.csv": "t,u\n0,10\n1,30\n",
    "odd.txt": "a title\n% a comment\np;q\n1;0,5\n2;1,5\n3;2,5\n",
    "fives.txt": "5\n10\n15\n",
    "quartic": "a*x^4",
    "bad.yaml": "backend: abacus\n",
}


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory):
    home = tmp_path_factory.mktemp("released")
    for name, text in FILES.items():
        (home / name).write_text(text)
    (home / "data").mkdir()
    np.save(home / "data" / "m.npy", [[1, 2, 3], [4, 5, 6]])
    daemon = Daemon(home, backend, 2, config={"data_dirs": [str(home / "data")]}).start()
    yield daemon
    daemon.stop()


@pytest.fixture
def gpuq(daemon):
    def ask(line, *more, exit=0, has=dict, **options):
        answer = daemon.ask(*shlex.split(line), *more, exit=exit, cwd=daemon.home, **options)
        assert_has(answer, has, line)
        return answer

    return ask


@pytest.fixture
def dead_address():
    """Bound, so that it is nobody else's, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "%s:%d" % held.getsockname()


def assert_has(answer, pattern, path):
    """A pattern is a type, a value of that very type, a list of patterns, a dict of the fields that
    must be there, or a tuple of the types that will do."""
    if isinstance(pattern, (type, tuple)):
        assert type(answer) in np.atleast_1d(pattern), f"{path}: {answer!r}"
        return
    assert type(answer) is type(pattern), f"{path}: {answer!r}"
    if isinstance(pattern, dict):
        for key in pattern:
            assert key in answer, f"{path}: no {key}"
            assert_has(answer[key], pattern[key], f"{path}: {key}")
    elif isinstance(pattern, list):
        assert len(answer) == len(pattern), f"{path}: {answer!r}"
        for item, part in zip(answer, pattern):
            assert_has(item, part, path)
    else:
        near = pytest.approx(pattern, rel=1e-10) if isinstance(pattern, float) else pattern
        assert answer == near, path


# ---- Flags ----

ANY_DAEMON = "--timeout 0 --reconnect 0"
TABLE = ("--dtype float64 --column q --delimiter ';' --decimal , --header yes --comment % "
         "--skip-lines 1 --rows 2")
FORMULA = f"--formula-file quartic --param b=1 --file x2=odd.txt {TABLE}"
NEW_ARRAY = "--no-persist --share"
EVERY_FLAG = [
    f"integrate x=0:1 {FORMULA} --method auto --rtol 1e-3 --atol 1 --max-evals 1e6 --seed 1 "
    f"--breaks x=0.5 --sweep a=1:2:2 --output out.npy {ANY_DAEMON}",
    f"integrate x x=0:1 --method gauss --points 2 --per-worker {ANY_DAEMON}",
    f"reduce {FORMULA} --where 1 --by 1 --output out.npy {ANY_DAEMON}",
    f"reduce 'sum(m)' --axis 0 {ANY_DAEMON}",
    f"put q odd.txt {TABLE} {NEW_ARRAY} {ANY_DAEMON}",
    f"load m /m.raw --dtype f8 {NEW_ARRAY} {ANY_DAEMON}",
    f"eval y {FORMULA} {NEW_ARRAY} {ANY_DAEMON}",
    f"get m --output out.npy {ANY_DAEMON}",
    *(f"{command} {ANY_DAEMON}" for command in ["ls", "rm m", "status", "devices", "jobs"]),
    "cancel 1 --timeout 0",
    "down --timeout 0",
]


@pytest.mark.parametrize("line", EVERY_FLAG, ids=lambda line: line.split()[0])
def test_command_takes_its_flags(gpuq, dead_address, daemon, line):
    """A command gets as far as missing its daemon only if it took every flag; else it exits 2."""
    (daemon.home / "dead.yaml").write_text(f"server: {dead_address}\ntoken: any\n")
    unreachable = dict(status="unreachable", message=str)
    line += " --quiet"
    gpuq(line, f"--server={dead_address}", exit=4, has=unreachable,
         env=daemon.env | {"GPUQ_TOKEN": "any"})
    gpuq(line, "--contact", "dead.yaml", exit=4, has=unreachable)
    if "--reconnect" in line:
        gpuq(line, "--local", "--backend", "cpu", "--config", "bad.yaml", exit=1)


def test_help_and_version(gpuq, daemon):
    for line in "version", "--version":
        gpuq(line, has=dict(version=str))
    for line in "help", "help reduce", "help man", "help bash", "-h", "integrate --help":
        done = daemon.run(*line.split())
        assert done.returncode == 0 and done.stdout, line


def test_flags_of_gpuqd(daemon):
    def exit_of(line):
        return subprocess.run([GPUQD, *line.split()], env=daemon.env, cwd=daemon.home,
                              capture_output=True, timeout=PATIENCE).returncode

    assert [exit_of(flag) for flag in ["--help", "-h", "--version", "--count-gpus"]] == [0] * 4
    assert exit_of("--check-config --listen 127.0.0.1:0 --state-dir . --cache-dir . --backend cpu "
                   "--contact second.yaml --private --contact-fd 1 --exit-with-fd 0") == 0
    assert exit_of("--no-such-flag") == 2
    assert exit_of("--check-config --config bad.yaml") == 78


# ---- Answers ----

PROVENANCE = dict(backend=str, workers=2, seconds=float)
INTEGRAL = dict(PROVENANCE, value=float, error=float, status=str, method=str, evaluations=int)
ARRAY = dict(name=str, owner=str, dtype=str, shape=list, bytes=int, lifetime="stored", shared=False,
             source=None, problem=None)
STATUS = dict(status="ready", server=str, tls=False, user=str, admin=True, version=str, backend=str,
              backend_reason=str, workers=2, bulk_path=str, uptime_seconds=float, connections=int,
              jobs_active=int, jobs_done=int, jobs_failed=int, compiles=int,
              ranks=[dict(rank=n, host=str, pid=int, computes=n > 0, device=str) for n in range(3)])
DEVICE = dict(rank=int, host=str, name=str, total_memory_bytes=int, free_memory_bytes=int)
DEVICE_OF = dict(cpu=dict(threads=int), cuda=dict(
    compute_capability=str, driver_cuda_version=str, pci_bus=str, multiprocessors=int,
    warp_size=int, max_threads_per_block=int, max_threads_per_multiprocessor=int,
    max_block=[int] * 3, max_grid=[int] * 3, registers_per_block=int,
    shared_memory_per_block_bytes=int, constant_memory_bytes=int, unified_addressing=bool))

UNIT = "integrate a*x^4 x=0:1 --param a=5"
ENDLESS = f"{UNIT} --method midpoint --points 1e15"


def test_integrate(gpuq, daemon):
    gpuq(UNIT, has=dict(INTEGRAL, value=1.0, status="converged"))
    gpuq("integrate -f - x=0:2/2 --param b=2 --param=a=5*b --method adaptive --breaks x=1/3,0.5 "
         "--rtol 0 --atol 1e-11", input="a*x^4", has=dict(value=2.0, method="adaptive"))
    for rule, value in dict(midpoint=41/256, trapezoid=9/32, simpson=5/24, gauss=7/36).items():
        gpuq(f"{UNIT} --method {rule} --points 2 --per-worker", has=dict(
            INTEGRAL, value=5 * value, error=None, status="fixed", method=rule,
            per_worker=[float] * 2))
    for method in "auto", "cubature", "qmc", "vegas":
        answer = gpuq(f"{UNIT} y=0:x --method {method} --rtol 1e-3 --seed 7", has=INTEGRAL)
        assert answer["value"] == pytest.approx(5 / 6, rel=1e-2)
        assert method in ("auto", answer["method"])
    assert float(daemon.run(*UNIT.split()).stdout) == pytest.approx(1)


def test_sweep(gpuq, daemon):
    line = "integrate a*x^4 x=0:1 --sweep"
    summary = dict(PROVENANCE, items=3, missed=0, status="converged", method=str, evaluations=int)
    for values in "a=5:15:3", "a=@fives.txt":
        gpuq(line, values, has=dict(summary, sweep=dict(a=[5.0, 10.0, 15.0]), value=[1.0, 2.0, 3.0],
                                    error=[float] * 3, statuses=["converged"] * 3))
    gpuq(f"{line} a=5:15:3 -o sweep.npy", has=dict(summary, output="sweep.npy"))
    rows = np.load(daemon.home / "sweep.npy")
    assert rows == pytest.approx(np.array([[5 * n, n, 0, 1] for n in (1, 2, 3)]), abs=1e-9)


def test_reduce(gpuq, daemon):
    def results(line, *patterns):
        gpuq(f"reduce --file data/m.npy {line}", has=dict(PROVENANCE, results=list(patterns)))

    results("sum(m) mean(m) sum(m)*10000000000000000000 hist(m,2,4,2)",
            dict(expr="sum(m)", value=21), dict(value=3.5), dict(value="210000000000000000000"),
            dict(value=[1, 2], edges=[2.0, 3.0, 4.0], below=1, above=2, nan=0))
    results("sum(m) --by m%2 --where m>1", dict(value=[12, 8], keys=[0, 1]))
    results("sum(m) --axis -1", dict(value=[6, 15], shape=[2]))
    gpuq("reduce sum(m) --file data/m.npy --axis -1 -o rows.npy", has=dict(output="rows.npy"))
    assert np.load(daemon.home / "rows.npy").tolist() == [6, 15]


def test_arrays(gpuq, daemon):
    def made(*patterns):
        return dict(arrays=[ARRAY | pattern for pattern in patterns], seconds=float)

    path = str(daemon.home / "data" / "m.npy")
    gpuq("put table.csv", has=made(dict(name="t", dtype="int64", shape=[2], bytes=16), {}))
    gpuq(f"put q odd.txt {TABLE} {NEW_ARRAY}", has=made(dict(lifetime="memory", shared=True)))
    gpuq("load m", path, has=made(dict(shape=[2, 3], source=path)))
    gpuq("eval f a*n n=1:3 --param a=5 --dtype float32", has=made(dict(dtype="float32")))
    gpuq("get q", has=dict(value=[0.5, 1.5]))
    gpuq("get f", has=dict(ARRAY, value=[5.0, 10.0, 15.0], seconds=float))
    owner = gpuq("status")["user"]
    gpuq(f"reduce sum({owner}.q)", has=dict(results=[dict(value=2.0)]))
    gpuq("get m", has=dict(value=[1, 2, 3, 4, 5, 6]))
    gpuq("get u -o u.npy", has=dict(ARRAY, seconds=float))
    assert np.load(daemon.home / "u.npy").tolist() == [10, 30]
    gpuq("rm t u q m", has=dict(removed=["t", "u", "q", "m"]))
    gpuq("ls", has=dict(arrays=[dict(ARRAY, name="f")]))


def test_pool(gpuq, daemon, backend, dead_address):
    gpuq("status", has=STATUS)
    gpuq("up --workers 2 --timeout 60 --quiet", has=STATUS)
    gpuq("devices", has=dict(backend=backend, devices=[DEVICE | DEVICE_OF[backend]] * 2))
    gpuq("status --local --config", daemon.config_path, has=dict(workers=1))
    well = gpuq(f"doctor {ANY_DAEMON} --contact contact.yaml --quiet")
    absent = gpuq(f"doctor --server {dead_address} --backend cpu --config bad.yaml", exit=4,
                  env=daemon.env | {"GPUQ_TOKEN": "any"},
                  has=dict(status="unreachable", message=str))
    assert well["status"] in ("fine", "warning") and well["findings"] and absent["findings"]
    for finding in well["findings"] + absent["findings"]:
        assert_has(finding, dict(check=str, verdict=str, detail=str, remedy=str), "doctor")
        assert finding["verdict"] in ("fine", "warning", "fault")


def test_jobs_and_cancel(gpuq, daemon):
    with daemon.spawn("--json", *ENDLESS.split()) as command:
        try:
            [job] = wait_until(lambda: [job for job in gpuq("jobs")["jobs"]
                                        if job["state"] == "running"], "the job")
            assert_has(job, dict(id=int, user=str, kind="integrate", age_seconds=float,
                                 fraction=(float, type(None)), summary=str), "jobs")
            gpuq("cancel", job["id"], has=dict(status="ok", id=job["id"]))
            printed = command.communicate(timeout=PATIENCE)
        finally:
            command.kill()
    done = subprocess.CompletedProcess(command.args, command.returncode, *printed)
    assert parse_answer(done, exit=5)["status"] == "cancelled"


def test_tokens(gpuq):
    ann = dict(user="ann", admin=True)
    gpuq("token add ann --admin --quiet", has=dict(ann, token=str, file=str, signalled=True))
    gpuq("token list", has=dict(file=str, tokens=[ann]))
    gpuq("token revoke ann", has=dict(ann, file=str, signalled=True))


@pytest.mark.parametrize("exit, status, line", [
    (1, "io", "reduce sum(m) --file data/m.npy --axis -1 -o no/such/folder.npy"),
    (2, "invalid", "status --no-such-flag"),
    (2, "formula", "integrate 1+ x=0:1"),
    (2, "limit", "integrate a*x^4 x=0:1 --sweep a=0:1:2e7 -o many.npy"),
    (2, "not_found", "get nothing"),
    (3, "max_evals", f"{UNIT} y=0:x --method vegas --rtol 1e-13 --max-evals 1e5"),
    (3, "divergent", "integrate x^a x=0:1 --param a=-2"),
    (3, "non_finite", "integrate x^a x=-1:0 --param a=0.5"),
    (5, "timeout", f"{ENDLESS} --timeout 0.05"),
])
def test_exit_code(gpuq, exit, status, line):
    gpuq(line, exit=exit, has=dict(status=status, message=str))


def test_environment_names_a_daemon_and_a_token(gpuq, daemon, tmp_path):
    env = daemon.env | {"GPUQ_HOME": str(tmp_path), "GPUQ_SERVER": daemon.address}
    gpuq("status", env=env | {"GPUQ_TOKEN": daemon.token})
    gpuq("status", env=env | {"GPUQ_TOKEN": "wrong"}, exit=4, has=dict(status="auth", message=str))


# ---- Formulas ----

X = mp.mpf(0.25)
SAME_IN_MPMATH = ("sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log ln log1p "
                  "log10 sqrt cbrt erf erfc gamma sinc").split()
AT_X = {f"{name}(x)": getattr(mp, name)(X) for name in SAME_IN_MPMATH} | {
    "atan2(x, -1)": mp.atan2(X, -1), "acosh(1+x)": mp.acosh(1 + X), "log2(x)": -2,
    "erfcx(x)": mp.exp(X**2) * mp.erfc(X), "lgamma(-x)": mp.log(abs(mp.gamma(-X))),
    "normcdf(x)": mp.ncdf(X), "norminv(x)": mp.sqrt(2) * mp.erfinv(2 * X - 1),
    "j0(x)": mp.besselj(0, X), "j1(x)": mp.besselj(1, X), "jn(2, x)": mp.besselj(2, X),
    "y0(x)": mp.bessely(0, X), "y1(x)": mp.bessely(1, X), "yn(2, x)": mp.bessely(2, X),
    "pow(x, 1.5)": 1/8, "mod(-x, 1)": 0.75, "abs(-x)": 0.25, "floor(-x)": -1, "ceil(x)": 1,
    "round(10*x)": 2, "round(14*x)": 4, "sign(-x)": -1, "sign(0*x)": 0, "sinc(0*x)": 1,
    "min(1, x, 2)": 0.25, "max(x, 2, 1)": 2, "hypot(4*x, 2, 2)": 3, "float(x < 1)": 1,
    "where(x, 2, nan)": 2, "where(0*x, nan, 3)": 3, "isnan(x)": 0, "isnan(sqrt(-x))": 1,
    "isnan(min(x, nan))": 1, "isnan(max(nan, x))": 1,
    # Constants and numbers
    "pi*x": mp.pi / 4, "e*x": mp.e / 4, "e^x": mp.exp(X), "atan(inf*x)": mp.pi / 2,
    "x + .5 + 2. + 1e1 + 2.5E-1": 13,
    # Operators, their order and their grouping
    "x^2": 1/16, "x**-2": 16, "-x^2": -1/16, "(8*x)^3^2": 512, "+x": 0.25, "1 - x - 1": -0.25,
    "1 + 2*x": 1.5, "1/x/2": 2, "x + 1/2": 0.75, "-28*x % 3": 2, "28*x % -3": -2,
    "!x": 0, "!(0*x) + 1": 2, "!(x*nan)": 0, "0 < x < 0.5": 1, "x + 1 > 1": 1,
    "(x < 0.25) + 2*(x <= 0.25) + 4*(x > 0.25) + 8*(x >= 0.25)": 10,
    "(x < 1) + 2*(x <= 1) + 4*(x > 1) + 8*(x >= 1)": 3,
    "(x == 0.25) + 2*(x != 0.25) + 4*(x == nan) + 8*(x != nan)": 9,
    "(x && 2) + 2*(x && 0) + 4*(0 || x) + 8*(0 || 0*x)": 5, "x || x && 0": 1,
    # Definitions, loops and names
    "(r = 2*x; r = r + 1; r)": 1.5, "(r = 2*x # a comment\n r + 1)": 1.5, "(e = x; e)": 0.25,
    "(gamma = x; gamma*gamma(3))": 0.5, "(z2 = x; z[1+1])": 0.25, "`x`": 0.25,
    "sum(i=1:4, i*x)": 2.5, "prod(i=1:4, i*x)": 3/32, "sum(i=1:0, x) + prod(i=1:0, x)": 1,
}


def assert_values(values, expected):
    """Functions are good to a few units in the last place."""
    exact = {formula: float(value) for formula, value in expected.items()}
    assert len(values) == len(exact)
    assert dict(zip(exact, map(float, values))) == pytest.approx(exact, rel=1e-13, nan_ok=True)


def chosen_by_k(formulas):
    """One formula, and so one compile, for all of them."""
    return "+".join(f"where(k == {k}, {text}, 0)" for k, text in enumerate(formulas))


def test_functions_and_operators_in_an_integrand(gpuq):
    """The one midpoint of the interval is X, and its length is 1."""
    expected = AT_X | {"interp(x, t, u)": 15}
    answer = gpuq("integrate", chosen_by_k(expected), "x=-0.25:0.75", "--method=midpoint",
                  "--points=1", f"--sweep=k=0:{len(expected) - 1}:{len(expected)}",
                  "--file=table.csv")
    assert_values(answer["value"], expected)


def test_functions_and_operators_at_each_element(gpuq, daemon):
    expected = AT_X | {"interp(x, t, u)": 15, "id == 9007199254740992": 0, "-id % 10": 7}
    np.save(daemon.home / "x.npy", [float(X)] * len(expected))
    np.save(daemon.home / "id.npy", [2**53 + 1] * len(expected))
    gpuq("eval each --file x.npy --file id.npy --file table.csv", chosen_by_k(expected),
         f"k=0:{len(expected) - 1}")
    values = gpuq("get each")["value"]
    gpuq("rm each")
    assert_values(values, expected)


def test_functions_and_operators_on_results(gpuq):
    answer = gpuq("reduce n=1:1", *(f"x = max(n)/4; {text}" for text in AT_X))
    assert_values([result["value"] for result in answer["results"]], AT_X)


def test_reducers(gpuq, daemon):
    np.save(daemon.home / "v.npy", [3.0, 1.0, 8.0, 4.0])
    np.save(daemon.home / "w.npy", [3.0, nan, 8.0, 4.0])
    expected = {
        "sum(v)": 16, "prod(v)": 96, "mean(v)": 4, "var(v)": 6.5, "std(v)": mp.sqrt(6.5),
        "norm(v)": mp.sqrt(90), "min(v)": 1, "max(v)": 8, "argmin(v)": 1, "argmax(v)": 2,
        "count()": 4, "count(v > 3)": 2, "any(v > 3)": 1, "all(v > 3)": 0, "median(v)": 3.5,
        "quantile(v, 0.25)": 2.5, "nansum(w)": 15, "nanmean(w)": 5, "nanvar(w)": 14/3,
        "nanstd(w)": mp.sqrt(14/3), "nanmin(w)": 3, "nanmax(w)": 8, "nanmedian(w)": 4,
        "sum(w)": nan, "sum(v)/0.0": inf, "-sum(v)/0.0": -inf,
    }
    answer = gpuq("reduce --file v.npy --file w.npy", *expected)
    values = [result["value"] for result in answer["results"]]
    assert_values(values, expected)
    assert values[-3:] == ["nan", "inf", "-inf"]
