"""When a kernel is interpreted, when it is compiled, and what goes on if it cannot be."""

import json
import math
import os
import pty
import select
import socket
import subprocess

import pytest

from forms import Gate, cache_of_a_start
from harness import (GPUQ, PATIENCE, WITH_METRICS, Daemon, DaemonFailed, clean_environment,
                     wait_until)
from standin import ALWAYS, OUT_OF_MEMORY, Gpu, StandIn
from supervised import Supervised
from test_cuda_kernels import ONE_OF_EACH, VARIANTS
from wire import connect, grant, line, token_of

BUILDING = "building the GPU's interpreters"


@pytest.fixture(scope="module")
def first_cache(tmp_path_factory):
    return cache_of_a_start(tmp_path_factory.mktemp("first"))


@pytest.fixture
def gate(tmp_path, first_cache):
    return Gate(tmp_path, first_cache)


@pytest.fixture
def start(tmp_path):
    """On the CPU back end, whose compiler a test can replace."""
    started = []

    def start_one(config, workers=0):
        started.append(Daemon(tmp_path, "cpu", workers, config))
        return started[-1].start()

    yield start_one
    for daemon in started:
        daemon.stop()


def waves(count=1, factor=1.5, points=1e4):
    """A request, whose code differs with `count` alone, and its value."""
    formula = "+".join(f"cos({factor + term}*x)" for term in range(count))
    return (["integrate", formula, "x=0:1", "--method", "midpoint", "--points", points],
            sum(math.sin(factor + term) / (2 * points * math.sin((factor + term) / (2 * points)))
                for term in range(count)))


def ask_waves(daemon, env=None, **shape):
    request, expected = waves(**shape)
    value = daemon.ask(*request, env=daemon.env | (env or {}))["value"]
    assert value == pytest.approx(expected, abs=1e-12)
    return value


def launches_since(daemon, before):
    """The interpreted ones, and the compiled."""
    return tuple(count - before[form] for form, count in daemon.launches().items())


def value_from(client):
    output, errors = client.communicate(timeout=PATIENCE)
    assert client.returncode == 0, errors
    return json.loads(output)["value"]


def test_a_formula_answers_at_once_and_is_compiled_when_it_comes_again(start, gate):
    daemon = start(gate.config)
    before = daemon.launches()
    first = ask_waves(daemon)
    ask_waves(daemon, factor=2.25)
    gate.await_arrivals(1)
    assert ask_waves(daemon) == first and launches_since(daemon, before) == (3, 0)
    assert gate.priorities() == [min(os.nice(0) + 5, 19)]

    gate.open()
    daemon.await_compiles()
    before = daemon.launches()
    assert ask_waves(daemon) == first
    ask_waves(daemon, factor=3.75)
    assert launches_since(daemon, before) == (0, 2) and daemon.ask("status")["compiles"] == 1


def test_formulas_that_come_once_are_not_compiled(start, gate):
    daemon = start(gate.config)
    for count in range(1, 9):
        ask_waves(daemon, count=count, points=100)
    # On a busy host, one may have lasted long enough.
    assert daemon.metrics()["gpuq_compiles_pending"] < 4


@pytest.mark.parametrize("workers", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_the_compiled_form_takes_over_in_the_middle_of_a_launch(start, gate, workers):
    daemon = start(gate.config, workers)
    ask_waves(daemon)
    ask_waves(daemon)
    gate.await_arrivals(1)
    before = daemon.launches()
    request, expected = waves(points=4e8)
    client = daemon.spawn("--json", *request)
    wait_until(lambda: launches_since(daemon, before)[0], "an interpreted step")
    gate.open()
    value = value_from(client)
    assert value == pytest.approx(expected, abs=1e-12) and launches_since(daemon, before)[1] > 0
    assert daemon.ask(*request)["value"] == value


def test_a_long_job_has_its_kernel_compiled_and_a_cancelled_one_ends_that(start, gate):
    daemon = start(gate.config)
    client = daemon.spawn(*waves(points=1e14)[0])
    gate.await_arrivals(1)
    assert gate.priorities() == [os.nice(0)]
    client.kill()
    client.communicate()
    daemon.await_compiles()
    assert "stays interpreted" not in daemon.log()


def test_a_tile_that_would_stall_the_pool_waits_for_the_compiler(start, gate):
    daemon = start(gate.config | {"stall_timeout": "400ms", "limits": {"formula_cost": "1e9"}})
    before = daemon.launches()
    client = daemon.spawn("--json", "integrate", "sum(i=1:8000000,x*i)", "x=0:1", "--method",
                          "midpoint", "--points", 2)
    gate.await_arrivals(1)
    assert daemon.launches() == before
    gate.open()
    assert value_from(client) == 8000000 * 8000001 / 4


def test_compiles_in_the_background_are_bounded_and_take_turns(start, gate):
    daemon = start(gate.config)
    grant(daemon, bob="user")
    for count in range(1, 45):
        ask_waves(daemon, count=count, points=10)
        ask_waves(daemon, count=count, points=10)
    running = daemon.metrics()["gpuq_compiles_pending"] - 32
    assert 1 <= running <= 4
    for _ in range(2):
        ask_waves(daemon, {"GPUQ_SERVER": daemon.address, "GPUQ_TOKEN": token_of("bob")}, count=45)
    gate.await_arrivals(running + 1)


@pytest.mark.parametrize("cause", ["out of order", "limits.compile_time"])
def test_a_failed_compile_is_logged_once_and_fails_no_job(start, gate, cause):
    is_late = cause.startswith("limits")
    daemon = start(gate.config | {"limits": {"compile_time": "50ms" if is_late else "60s"}})
    if not is_late:
        gate.break_compiler()
    values = set()
    for _ in range(5):
        values.add(ask_waves(daemon))
        daemon.await_compiles()
    warning, = [row for row in daemon.log().splitlines() if "stays interpreted" in row]
    assert cause in warning and len(values) == 1 and daemon.ask("status")["compiles"] == 1
    assert cause in compiler_warning(daemon)


def compiler_warning(daemon):
    finding, = [each for each in daemon.ask("doctor")["findings"] if each["check"] == "compiler"]
    assert finding["verdict"] == "warning"
    return finding["detail"]


def test_the_cpu_back_end_works_without_a_compiler(start, tmp_path):
    config = {"kernels": "auto", "compiler": str(tmp_path / "absent")} | WITH_METRICS
    daemon = start(config, 2)
    for request in ONE_OF_EACH:
        daemon.ask(*request.split())
    ask_waves(daemon, points=1e7)
    assert "every formula will be interpreted" in daemon.log()
    assert "no C compiler" in compiler_warning(daemon)
    daemon.stop()
    with pytest.raises(DaemonFailed, match="no C compiler"):
        start(config | {"kernels": "compiled"})


def test_a_compiler_that_fails_at_the_start_is_not_used(start, gate):
    gate.break_compiler()
    daemon = start(gate.config | {"cache_size": 0})
    for _ in range(3):
        ask_waves(daemon)
    assert "every formula will be interpreted" in daemon.log() and len(gate.priorities()) == 1
    assert "out of order" in compiler_warning(daemon)


def test_a_compiler_that_computes_wrongly_stops_the_start(start, tmp_path):
    compiler = tmp_path / "wrong-cc"
    compiler.write_text("""#!/bin/sh
        [ "$1" = --version ] || sed -i 's/x - (real){0}/x - (real){1e-3}/' "$1"
        exec cc "$@"
    """)
    compiler.chmod(0o755)
    with pytest.raises(DaemonFailed, match="with compiled kernels, .* not compute a known answer"):
        start({"kernels": "auto", "compiler": str(compiler), "cache_size": 0})


@pytest.mark.parametrize("choice, forms", [("interpreted", (True, False)),
                                           ("compiled", (False, True)),
                                           ("alternating", (True, True))])
def test_the_config_can_choose_the_forms(start_daemon, choice, forms):
    daemon = start_daemon(0, config={"kernels": choice, "step_time": "10us"} | WITH_METRICS)
    for _ in range(2):
        ask_waves(daemon, points=1e9 if daemon.backend == "cuda" else 2e7)
        daemon.await_compiles()
    assert tuple(map(bool, daemon.launches().values())) == forms


def test_a_flood_of_new_formulas_leaves_compiled_kernels_loaded(start, gate):
    daemon = start(gate.config)
    gate.open()
    for _ in range(3):
        ask_waves(daemon)
        daemon.await_compiles()
    gate.break_compiler()
    with connect(daemon) as client:
        for number in range(1024, 1624):
            formula = "".join("sin(" if bit == "1" else "cos(" for bit in f"{number:b}")
            reply = client.ask(integrate={**line(2), "formula": formula + "x" + ")" * 11})
            assert not reply.HasField("failure"), reply
    before = daemon.launches()
    ask_waves(daemon)
    assert launches_since(daemon, before) == (0, 1)


@pytest.mark.slow
def test_a_terminal_is_told_why_a_start_is_long(gate, tmp_path):
    config = tmp_path / "gpuqd.yaml"
    config.write_text(f"backend: cpu\ncache_size: 0\ncompiler: {gate.config['compiler']}\n")
    ours, theirs = pty.openpty()
    request, expected = waves()
    with subprocess.Popen([GPUQ, "--local", "--config", config, *map(str, request)], text=True,
                          env=clean_environment(tmp_path), stdout=subprocess.PIPE,
                          stderr=theirs) as client:
        os.close(theirs)
        try:
            assert select.select([ours], [], [], PATIENCE)[0]
            assert b"still starting" in os.read(ours, 4096)
        finally:
            gate.open()
        assert float(client.communicate()[0]) == pytest.approx(expected, abs=1e-12)
    os.close(ours)


# ---- On the stand-in, whose compiler takes a minute over the interpreters ----

def await_first_start(daemon):
    contact = daemon.home / "contact.yaml"
    wait_until(lambda: contact.exists() or daemon.process.poll() is not None, "the interpreters",
               timeout=10 * PATIENCE)
    daemon.await_ready(contact)


@pytest.fixture(scope="module")
def cached_interpreters(tmp_path_factory):
    home = tmp_path_factory.mktemp("building")
    host = StandIn(home)
    with Supervised(home, "cuda", 1, host.config | {"kernels": "auto"}, host.env) as daemon:
        daemon.spawn_supervisor()
        await_first_start(daemon)


@pytest.mark.slow
def test_every_cuda_kernel_has_an_interpreter_for_its_team(cached_interpreters, tmp_path):
    host = StandIn(tmp_path)
    with host.running(2, config={"kernels": "interpreted"} | WITH_METRICS) as daemon:
        built = daemon.ask("status")["compiles"]
        for request in ONE_OF_EACH + VARIANTS:
            daemon.ask(*request.split())
        assert daemon.launches()["compiled"] == 0 and daemon.ask("status")["compiles"] == built


@pytest.mark.slow
def test_threads_that_need_much_workspace_run_fewer_at_a_time(cached_interpreters, tmp_path):
    """The workspace starts with room for 256 reals a thread, and may grow to four times that."""
    host = StandIn(tmp_path, [Gpu(multiprocessors=4, memory_bytes=128 << 20)])
    with host.running(0, config={"kernels": "interpreted"}) as daemon:
        for count in 300, 1500:
            terms = [f"abs(x+{k})" for k in range(count)]
            # Each term is needed again once their sum is known.
            formula = f"s={'+'.join(terms)}; {'+'.join(f'{term}/s' for term in terms)}"
            answer = daemon.ask("integrate", formula, "x=0:1", "--method", "midpoint", "--points",
                                20000)
            assert answer["value"] == pytest.approx(1, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["cuModuleLoadData", "cuCtxSetLimit"])
def test_a_kernel_that_a_gpu_cannot_load_stays_interpreted(cached_interpreters, tmp_path, call):
    host = StandIn(tmp_path, [Gpu(), Gpu()])
    with host.running(2, config={"kernels": "auto"} | WITH_METRICS) as daemon:
        before = daemon.launches()
        host.set("stack_bytes", 5000)
        host.fail(call, OUT_OF_MEMORY, ALWAYS, gpu=1)
        for _ in range(4):
            ask_waves(daemon)
            daemon.await_compiles()
        assert daemon.log().count("stays interpreted") == 1
        assert launches_since(daemon, before) == (4, 0)


@pytest.mark.slow
def test_first_starts_share_the_interpreters_and_no_kernel_pushes_them_out(tmp_path):
    host, cache = StandIn(tmp_path), tmp_path / "cache"
    host.config |= {"kernels": "auto", "cache_dir": str(cache), "cache_size": "1KiB"} | WITH_METRICS
    (tmp_path / "first").mkdir()
    env = host.env | {"NOTIFY_SOCKET": str(tmp_path / "notify")}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, Supervised(
            tmp_path / "first", "cuda", config=host.config, env=env) as first:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)
        first.spawn_supervisor()
        while BUILDING not in systemd.recv(4096).decode():
            pass
        systemd.close()
        with Supervised(tmp_path, "cuda", config=host.config, env=host.env) as second:
            second.spawn_supervisor()
            await_first_start(second)
            await_first_start(first)
            built = set(cache.glob("interpreter-*.bin"))
            compiles = sum(each.ask("status")["compiles"] for each in (first, second))
            assert compiles == len(built) + 2  # each has also compiled its known answer
            assert BUILDING in first.log()
            for _ in range(2):
                ask_waves(second)
            second.await_compiles()
            assert set(cache.glob("*.bin")) == built
            assert second.restart().ask("status")["compiles"] == 1
