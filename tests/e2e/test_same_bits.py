"""No answer tells which form of a kernel ran: interpreted, compiled, or each in turn in one job.

Whether the answers are right is for the other tests. With --slow this takes the whole corpus, and
thousands of compiles: on a large host, add `-n 4 --dist load`.
"""

import hashlib
import json
import math
import os
import random
import re
import runpy
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import composed
import composed_language
import composed_requests
import run_composed
from arrays import get, put
from fixtures import stop_all
from corpus import read_cases
from harness import COMPILED, CORPUS, ROOT, WITH_METRICS, Daemon
from test_formula_corpus import CASES as FORMULAS
from test_formula_corpus import array_options
from test_functions import FAMILIES, call_of, cases_of, descriptors, kernel_values, ordinary_cases

# Steps of the least length make even a small job change its form many times.
CONFIGS = {"interpreted": {}, "compiled": {}, "alternating": {"step_time": "10us"}}
THREADS = min(len(os.sched_getaffinity(0)) + 1, 8)
GROUP = 24
MAX_EVALS = 300_000
slow = pytest.mark.slow


class Forms:
    def __init__(self, daemons, backend):
        self.daemons = daemons
        # A GPU takes thousands of tiles in the shortest step.
        self.splits_small_launches = backend == "cpu"

    def compare(self, ask, requests, must_switch=True):
        """`ask` maps a daemon and a request to an answer. Checks that each form really ran."""
        before = {form: daemon.launches() for form, daemon in self.daemons.items()}
        with ThreadPoolExecutor(THREADS) as threads:
            answers = list(threads.map(
                lambda request: {form: ask(daemon, request)
                                 for form, daemon in self.daemons.items()}, requests))
        faults = [f"{request}\n  {form}: {difference(answer, by_form['compiled'])}"
                  for request, by_form in zip(requests, answers)
                  for form, answer in by_form.items() if answer != by_form["compiled"]]
        assert not faults, "\n".join(faults)

        ran = {choice: {form for form, count in daemon.launches().items()
                        if count > before[choice][form]} for choice, daemon in self.daemons.items()}
        assert (ran["interpreted"], ran["compiled"]) == ({"interpreted"}, {"compiled"})
        assert ran["alternating"] == {"interpreted", "compiled"} or not must_switch

    def compare_commands(self, commands, **options):
        self.compare(answer_to, [shlex.join(map(str, words)) for words in commands], **options)


def difference(answer, compiled):
    """The first few places, each with this form's and the compiled form's text."""
    if isinstance(answer, dict) and isinstance(compiled, dict):
        places = [(key, answer.get(key), compiled.get(key)) for key in answer | compiled]
    elif isinstance(answer, list) and isinstance(compiled, list) and len(answer) == len(compiled):
        places = zip(range(len(answer)), answer, compiled)
    else:
        return answer, compiled
    return dict([(key, difference(one, other)) for key, one, other in places if one != other][:4])


def bits_of(array):
    if np.size(array) > 100_000:
        return hashlib.sha256(array).hexdigest()
    return [element.tobytes()[::-1].hex() for element in np.ravel(array)]


def answer_to(daemon, command):
    """With numbers as their text, which is exact and tells the zeros apart."""
    verb, name, *_ = words = shlex.split(command)
    done = daemon.run("--json", *words, *["--no-persist"] * (verb == "eval"), timeout=900)
    answer = json.loads(done.stdout, parse_float=str) | {"exit": done.returncode}
    assert done.returncode in (0, 3), f"{command}: {answer}"
    del answer["seconds"]
    if verb == "eval":
        answer["elements"] = bits_of(get(daemon, name))
    return answer


def put_arrays(daemon):
    draws, knots = np.random.default_rng(1), np.linspace(0, 1, 12) ** 2
    arrays = {"v": draws.standard_normal(100_000), "k": draws.integers(-300, 300, 100_000, "i2"),
              "big": draws.integers(-2**62, 2**62, 100_000), "d": draws.random(700),
              "XS": knots, "YS": 1 + draws.random(12), "Z": draws.random((12, 12))}
    for name, array in arrays.items():
        put(daemon, name, array, "--no-persist")


@pytest.fixture(scope="module")
def forms(backend, tmp_path_factory):
    daemons = {}
    try:
        for form, config in CONFIGS.items():
            daemons[form] = Daemon(tmp_path_factory.mktemp(form), backend, 0,
                                   {"kernels": form} | WITH_METRICS | config).start()
            put_arrays(daemons[form])
        yield Forms(daemons, backend)
    finally:
        stop_all(daemons.values())


def in_groups(cases, *labels, size=GROUP):
    """As slow parameters. Each group takes cases from all over, so that all take as long."""
    count = math.ceil(len(cases) / size)
    return [pytest.param(*labels, cases[at::count], id="-".join([*labels, str(at)]), marks=slow)
            for at in range(count)]


# ---- Every kernel, and every kind of operation ----

ARITHMETIC = ("(x*y+0.3)*(x-y*1.7)-x*x/(2+y)+(-x*y-0.1)^2+abs(x-2*y)+(1+x)^y+(2+x)^-2.5+(7*x)%(y+1)"
              "+min(x,y)*max(x,0.4)+where(x<y&&!(x>=0.9)||y==0.5,x,-y)+(x<=y)+(x!=y)+isnan(x)")
LOOPS = ("sum(i=1:300,x/(i+y))+prod(i=1:300,1+x*y/i^2)+min(i=1:300,abs(x-i/300))"
         "+max(i=1:300,y*i%7)+sum(i=1:300,sum(j=1:i,x/j)/i^2)+sum(i=1:300,d[i]*x)")
DATA = "sum((d-x)^2*y)+max(d*x)+mean(d/(1+y))+prod(1+d*x/700)+d[3]"
TABLES = ("interp(x,XS,YS)+spline(y,XS,YS)*pchip(x*y,XS,YS)+interp2(x,y,XS,XS,Z)"
          "+spline2(y,x,XS,XS,Z)")
INNER = "integral(t=0:x,abs(t-y)/(1+t*x))"
NESTED = "integral(t=0:x,abs(t-y)*integral(u=0:t,1/(1+u*t)))+integral(t=y:inf,exp(-t*(1+x)))"
COMPLEX = "abs(sqrt(x-0.5+1j*y)*exp(1j*x)/(y+1j))+diff(sin(x*y)*x,x)"
INTEGERS = "k*k*k-big%(abs(k)+1)+where(big>k,min(big,k),-abs(big))*k+max(k,3)+sum(i=1:300,k*i)"
SQUARE = "x=0:1 y=0:1"
ROWS = "x=n/3000;y=n%17/17;"

SAMPLE = [
    f"integrate {ARITHMETIC} {SQUARE} --method simpson --points 700",
    f"integrate {LOOPS} {SQUARE} --method gauss --points 64",
    f"integrate {DATA}+{COMPLEX} {SQUARE} --method qmc --rtol 1e-5 --max-evals 1e4",
    f"integrate {TABLES} {SQUARE} --method vegas --rtol 3e-4 --max-evals 3e5",
    f"integrate {NESTED} {SQUARE} --method midpoint --points 24",
    "integrate exp(-x)*abs(sin(300*x))+x^-0.3 x=0:1",
    "integrate max(i=1:500,sin(i*x/100)) x=0:1",
    "integrate exp(-x*y)*sqrt(x+y) x=0:inf y=1:2+x --method cubature --rtol 1e-9",
    "integrate exp(-sum(i=1:300,x[i%6+1]^2)/300) x1..x6=0:1 --method cubature --rtol 1e-9",
    "integrate abs(x-a)*x^3/expm1(a*x) x=0:50 --sweep a=1:2:3000",
    "integrate (1-x)^-0.3*exp(a*x) x=0:1 --sweep a=1:2:300",
    "integrate 1/(a+x*y) x=0:1 y=0:x --sweep a=0.1:2:300",
    "integrate 1/(a+sum(i=1:8,x[i]^2)) x1..x8=0:1 --sweep a=1:2:100",
    f"eval out {ROWS}{ARITHMETIC}+{TABLES} n=1:3000",
    f"reduce sum({INTEGERS}) var(v) argmin(v) prod(1+v/1000) hist(v,0,1,9) median(v*k)"
    " --where k!=7",
    "reduce mean(v*v) max(k) --by k%50",
    "reduce sum(integral(t=0:inf,sin(n*t)/t)) n=1:2",
]

LARGE = [
    f"integrate {ARITHMETIC} {SQUARE} --method simpson --points 20000",
    f"integrate {TABLES} {SQUARE} --method vegas --rtol 1e-9 --max-evals 2e8",
    "integrate exp(-sum(i=1:6,abs(x[i]-x[i%6+1]^2))) x1..x6=0:1 --method cubature --max-evals 2e8",
    "integrate abs(x-a)*x^3/expm1(a*x) x=0:50 --sweep a=1:2:500000",
    "integrate 1/(a+x*y) x=0:1 y=0:x --sweep a=0.1:2:200000",
    "integrate 1/(a+sum(i=1:8,x[i]^2)) x1..x8=0:1 --sweep a=1:2:30000",
    f"eval out x=n/2e7;y=n%17/17;{ARITHMETIC} n=1:2e7",
    "reduce sum(sin(n)*n) argmin(cos(n)) prod(1+sin(n)/n) median(sin(n)) n=1:5e8",
    "reduce mean(sin(n)) max(cos(n)) n=1:5e8 --by n%50",
]

MORE = [
    *(f"integrate {formula} {SQUARE} --method {method} --max-evals 2e4 --rtol 1e-7"
      for formula in (ARITHMETIC, LOOPS, DATA, TABLES, INNER, COMPLEX)
      for method in ("cubature", "qmc", "vegas")),
    *(f"integrate {formula} x=0:1 {more} --max-evals 5e3"
      for formula in (ARITHMETIC, LOOPS, DATA, TABLES, INNER, COMPLEX)
      for more in ("--param y=0.3", "--sweep y=0.1:0.9:5", "--sweep y=0.1:0.9:5 --method gauss")),
    *(f"reduce {reducer}({ROWS}{formula}) n=1:3000"
      for formula in (ARITHMETIC, LOOPS, TABLES, INNER, COMPLEX) for reducer in ("sum", "median")),
    *(f"eval out{at} {ROWS}{formula} n=1:3000"
      for at, formula in enumerate([LOOPS, INNER, COMPLEX])),
    *(f"eval {dtype}s {formula} --dtype {dtype}" for dtype, formula in
      [("float32", "v/3"), ("int16", "floor(300*v)"), ("bool", "v>k"), ("int64", "big%1000*k")]),
    *(f"reduce {reducers} {options}"
      for reducers in ("sum(exp(200*v)) mean(big) min(v) max(k) count(v>1) any(k==7) all(v<9)",
                       "nansum(log(v)) nanmean(sqrt(v)) nanmin(log(v)) nanmax(log(v))")
      for options in ("", "--where v>-0.5", "--by k%9", "--by big%9*1000000007")),
    "reduce std(big) norm(v) argmax(k) nanvar(log(v)) nanmedian(log(v)) quantile(big,0.9)",
    "reduce hist(v,-1,1,50000) sum(abs(v-v[0]))/count()",
    "reduce sum(Z*Z) max(-Z) --axis 0",
    "reduce mean(exp(Z)) --axis 1",
    "integrate p=sum(i=1:8,norminv(u[i]));[max(p,0),p^2] u1..u8=0:1 --method qmc --rtol 1e-2",
    "integrate exp(1j*a*x)*[1,x]/(1+x^2) x=0:9 --sweep a=1:2:3000",
    "integrate cos(a*x)/(1+x^2) x=0:inf --sweep a=1:2:300",
    "integrate exp(-a*x*y) x=0:1 y=0:1 --sweep a=1:2:3000 --grad a",
    "integrate cos(a*x)/x x=-1:2 --pv x=0 --sweep a=1:2:3000",
    "integrate --log -a*sum((d-x)^2) x=-inf:inf --sweep a=1:2:30",
]


@pytest.mark.parametrize("command", SAMPLE, ids=range(len(SAMPLE)))
def test_a_sample_of_each_kernel_and_operation(forms, command):
    forms.compare_commands([command.split()], must_switch=forms.splits_small_launches)


@pytest.mark.parametrize("command", LARGE, ids=range(len(LARGE)))
def test_a_gpu_changes_form_in_the_middle_of_a_launch(forms, command):
    if forms.splits_small_launches:
        pytest.skip("the sample does that on a CPU")
    forms.compare_commands([command.split()])


@slow
def test_the_sample_reaches_every_kernel_that_takes_a_formula(start_daemon, tmp_path):
    daemon = start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path)})
    put_arrays(daemon)
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(lambda command: answer_to(daemon, shlex.join(command.split())), SAMPLE))
    reached = {re.search(r'#line 1 "(.*)"', source.read_text())[1]
               for source in tmp_path.glob("*.src")}
    kernels = {str(path.relative_to(ROOT)) for path in (ROOT / "daemon").rglob("*.cu")}
    assert kernels - reached <= {"daemon/doctor/pattern.cu", "daemon/reduce/merge.cu"}


@pytest.mark.parametrize("commands", in_groups(MORE, size=8))
def test_each_operation_in_each_kernel(forms, commands):
    forms.compare_commands(map(str.split, commands), must_switch=forms.splits_small_launches)


def drawn_formula(draws, depth):
    """Rich in products beside sums, some of them shared, which is where fusing could differ."""
    if not depth:
        return draws.choice(["x", "y", "a", "x*y", f"{draws.uniform(0.1, 3):.3f}", "2", "0.5"])
    shape = draws.choice(["A*B+C", "A-B*C", "A*B-C*A", "-(A*B)-C", "A+B", "A*B", "A/(1+B^2)", "A^3",
                          "where(A<B,A*C,B)+C", "min(A,B*C)", "sin(A)*B+sin(A)", "sqrt(abs(A))"])
    parts = {name: f"({drawn_formula(draws, draws.randrange(depth))})" for name in "ABC"}
    return "".join(parts.get(letter, letter) for letter in shape)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 12))])
def test_drawn_arithmetic(forms, seed):
    """A rule of few points hides no rounding. The CPU's lanes are left partly empty."""
    draws = random.Random(seed)
    outputs = ",".join(drawn_formula(draws, 4) for _ in range(12))
    forms.compare_commands([["integrate", f"[{outputs}]", "x=-1:2", "y=0:1", "--method=gauss",
                             "--points=3", "--sweep=a=-1:1:40"]], must_switch=False)


# ---- Every function ----

@pytest.mark.parametrize("family", FAMILIES)
def test_functions_at_their_hardest_arguments(forms, family):
    def values(daemon, _):
        return {name: bits_of(values)
                for name, values in kernel_values(daemon, family, cases_of).items()}
    forms.compare(values, [family], must_switch=False)


@slow
@pytest.mark.parametrize("family", FAMILIES)
def test_functions_in_an_integrand(forms, family):
    """Unlike `eval`, this fuses, and may take a function's arguments a vector at a time."""
    outputs = []
    for name in FAMILIES[family]:
        if not descriptors()[name]["is_internal"]:
            *others, _ = ordinary_cases(name, [0])[0]
            named = "".join(f"x{at + 2}={value};" for at, value in enumerate(reversed(others)))
            outputs.append(f"({named}f={call_of(name)};where(abs(f)<inf,f*x1+f,0))")
    forms.compare_commands([["integrate", f"[{','.join(outputs)}]", "x1=a:a+0.3", "--method=gauss",
                             "--points=3", "--sweep=a=-4:12:50"]], must_switch=False)


# ---- The corpus ----

INTEGRALS = [case for path in sorted(CORPUS.glob("*.tsv")) for case in read_cases(path.name)]
REDUCTIONS = runpy.run_path(str(CORPUS / "reductions.py"))["CASES"]


def dims_of(case):
    return len(case["limits"].split())


def integrals_of(least_dims, most_dims):
    return [case for case in INTEGRALS if least_dims <= dims_of(case) <= most_dims]


def integral_command(case, *options, formula="{}"):
    return ["integrate", formula.format(case["expr"]), *case["limits"].split(), *options,
            f"--rtol={case['rtol']}", f"--atol={case['atol']}", f"--max-evals={MAX_EVALS}"]


@pytest.mark.parametrize("method, cases", [
    *in_groups(INTEGRALS, "auto"), *in_groups(integrals_of(2, 10), "cubature"),
    *in_groups(INTEGRALS, "qmc"), *in_groups(INTEGRALS, "vegas")])
def test_integrals_to_a_tolerance(forms, method, cases):
    forms.compare_commands(integral_command(case, f"--method={method}") for case in cases)


@pytest.mark.parametrize("cases", in_groups(integrals_of(1, 10)))
def test_integrals_by_fixed_rules(forms, cases):
    forms.compare_commands(
        (["integrate", case["expr"], *case["limits"].split(), f"--method={rule}",
          f"--points={round(1e5 ** (1 / dims_of(case)))}"]
         for rule in ("midpoint", "trapezoid", "simpson", "gauss") for case in cases),
        must_switch=forms.splits_small_launches)


@pytest.mark.parametrize("cases", in_groups(INTEGRALS[::3], size=GROUP // 2))
def test_integrals_as_sweeps(forms, cases):
    forms.compare_commands(
        (integral_command(case, "--sweep=factor=0.7:1.3:5", formula="factor*({})")
         for case in cases), must_switch=forms.splits_small_launches)


@pytest.mark.parametrize("cases", in_groups(
    [case for case in FORMULAS if case.get("expect") != "refusal"], size=8))
def test_formulas(forms, tmp_path_factory, cases):
    forms.compare_commands([*case["args"], *array_options(case, tmp_path_factory.mktemp("case"))]
                           for case in cases)


@pytest.mark.parametrize("cases", in_groups(
    [case for case in REDUCTIONS if case.expected != "error"], size=7))
def test_reductions(forms, tmp_path, cases):
    def command(case):
        words = ["reduce", case.expr, *(["--where", case.where] if case.where else [])]
        for name, array in case.arrays().items():
            np.save(tmp_path / f"{case.id}-{name}.npy", array)
            words.append(f"--file={name}={tmp_path}/{case.id}-{name}.npy")
        return words
    forms.compare_commands(map(command, cases), must_switch=forms.splits_small_launches)
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.mark.parametrize("indices", in_groups(range(48), size=8))
def test_composed_integrals(forms, tmp_path_factory, indices):
    commands = []
    for index in indices:
        plain, case = composed.group(1, index)[0], composed_language.group(1, index)[0]
        folder = tmp_path_factory.mktemp("case")
        composed_requests.write_arrays(case, folder)
        _, *words = shlex.split(run_composed.command_line(plain, run_composed.Budget(MAX_EVALS)))
        commands += [words, composed_requests.arguments(case, MAX_EVALS, folder)]

    def ends_soon(words):
        """--max-evals does not bound the host's work on inner integrals."""
        done = forms.daemons["interpreted"].run("--json", *words, "--timeout=10")
        return json.loads(done.stdout)["status"] != "timeout"
    forms.compare_commands(list(filter(ends_soon, commands)))
