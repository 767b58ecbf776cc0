"""What fails is named, and either the next request works or the daemon ends."""

import contextlib
import math
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import COMPILED, PATIENCE, DaemonFailed, ProcessHandle, wait_until
from supervised import Supervised
from wire import assert_fails, connect, grant, line, token_of

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def cpu_only(backend):
    if backend != "cpu":
        pytest.skip("about the CPU back end")


def ask_power(daemon, power, *options, exit=0):
    answer = daemon.ask("integrate", f"x^{power}", "x=0:1", "--method", "gauss", *options,
                        exit=exit)
    if exit == 0:
        assert math.isclose(answer["value"], 1 / (power + 1), rel_tol=1e-14)
    return answer


@pytest.fixture
def moody_compiler(tmp_path):
    """A config whose compiler first runs whatever the returned file holds."""
    mood, compiler = tmp_path / "mood", tmp_path / "cc"
    mood.write_text("")
    compiler.write_text(f'#!/bin/sh\n. {mood}\nexec {shutil.which("cc")} "$@"\n')
    compiler.chmod(0o755)
    return COMPILED | {"compiler": str(compiler), "cache_dir": str(tmp_path / "cache")}, mood


def test_cuda_without_a_gpu_refuses_to_start(cpu_only, start_daemon):
    with pytest.raises(DaemonFailed, match="CUDA back end cannot start: .*(driver|toolkit)"):
        start_daemon(2, config={"backend": "cuda"}, env=NO_GPU)


def test_auto_without_a_gpu_says_why_it_uses_the_cpu(cpu_only, start_daemon):
    daemon = start_daemon(config={"backend": "auto"}, env=NO_GPU)
    assert "CUDA" in daemon.ask("status")["backend_reason"]
    assert ask_power(daemon, 2)["backend"] == "cpu"


def test_workers_that_disagree_refuse_to_start(backend, start_daemon):
    if backend != "cuda":
        pytest.skip("about the CUDA back end")
    hide_from_rank_2 = '[ "$OMPI_COMM_WORLD_RANK" = 2 ] && export CUDA_VISIBLE_DEVICES=; exec "$@"'
    with pytest.raises(DaemonFailed, match="rank 1 on .* has a GPU and rank 2 on .* uses none"):
        start_daemon(2, config={"backend": "auto"}, rank_prefix=["sh", "-c", hide_from_rank_2, "-"])


def test_compiled_kernels_without_a_compiler_refuse_to_start(cpu_only, start_daemon):
    with pytest.raises(DaemonFailed, match="has no C compiler: cannot run /no/such/cc"):
        start_daemon(config=COMPILED | {"compiler": "/no/such/cc"})


def test_a_bad_formula_fails_alone(pool):
    answer = pool.ask("integrate", "sine(x)", "x=0:1", exit=2)
    assert "sine" in answer["message"] and "^" in answer["message"]
    ask_power(pool, 2)


def test_a_failed_compile_fails_alone(cpu_only, start_daemon, moody_compiler):
    config, mood = moody_compiler
    daemon = start_daemon(config=config)
    mood.write_text("echo 'cc: fatal error: the disk is full' >&2; exit 1")
    assert "the disk is full" in ask_power(daemon, 3, exit=1)["message"]
    mood.write_text("")
    ask_power(daemon, 3)


def test_a_compile_that_hangs_is_ended_and_holds_nobody_up(cpu_only, start_daemon, moody_compiler):
    config, mood = moody_compiler
    daemon = start_daemon(config=config | {"limits": {"compile_time": "4s"}})
    ask_power(daemon, 2)
    mood.write_text("sleep 1000")
    waiting = daemon.spawn("integrate", "x^3", "x=0:1", "--method", "gauss")
    impatient = daemon.ask("integrate", "x^3", "x=0:1", "--method", "gauss", "--timeout", 0.2,
                           exit=5)
    assert impatient["status"] == "timeout"
    ask_power(daemon, 2)
    assert waiting.poll() is None
    assert "compile_time" in waiting.communicate()[1] and waiting.returncode == 2
    mood.write_text("")
    ask_power(daemon, 3)


def hang_on_cube_roots(mood):
    """Returns what lists the compilers that have hung so far."""
    hung = mood.with_name("hung")
    hung.write_text("")
    mood.write_text(f'grep -qs "= real_cbrt(" "$1" && echo $$ >>{hung} && exec sleep 1000')
    return lambda: hung.read_text().split()


def numbered(number, around="{}"):
    """A request whose steps, and so whose kernel, are those of no other number. It has one point,
    at x = 1, where the formula in `around` is the number."""
    formula = "x"
    for digit in f"{number:b}"[1:]:
        formula = f"({formula})*(x+x)" + "+x" * int(digit)
    return line(0, points=1) | {"formula": around.format(formula),
                                "ranges": [dict(variable="x", lower="0.5", upper="1.5")]}


def cube_root(number):
    return numbered(number, "cbrt({})")


def assert_compiles(client, number):
    assert client.ask(integrate=numbered(number)).integral.value == number


def test_slow_compiles_hold_up_no_other_user_or_connection(cpu_only, start_daemon, moody_compiler):
    config, mood = moody_compiler
    daemon = start_daemon(0, config=config | {"limits": {"compile_time": "1h"}})
    grant(daemon, alice="user")
    hung = hang_on_cube_roots(mood)
    with contextlib.ExitStack() as stack:
        def visit(token=None):
            return stack.enter_context(connect(daemon, token))

        busy = visit()
        for number in range(2, 18):
            busy.send(integrate=cube_root(number))
        wait_until(lambda: all(job.started for job in busy.jobs()) and hung(), "the compiles")
        assert_compiles(visit(), 3)
        for number in range(18, 38):
            visit().send(integrate=cube_root(number))
        wait_until(lambda: sum(job.started for job in busy.jobs()) == 36, "more compiles")
        assert_compiles(visit(token_of("alice")), 5)


def test_a_compile_that_nobody_awaits_gives_way(cpu_only, start_daemon, moody_compiler):
    config, mood = moody_compiler
    daemon = start_daemon(0, config=config | {"limits": {"compile_time": "1h"}})
    hung = hang_on_cube_roots(mood)
    with connect(daemon) as client:
        request = client.send(integrate=cube_root(1))
        compiler = ProcessHandle(int(wait_until(hung, "the compile")[0]))
        client.send(cancel=dict(request=request))
        wait_until(compiler.has_ended, "the compiler to end")

        for number in range(2, 12):
            reply = client.ask(integrate=cube_root(number), timeout_seconds=0.1)
            assert_fails(reply, "ERR_TIMEOUT")
        assert_compiles(client, 3)
        mood.write_text("")
        assert client.ask(integrate=cube_root(1)).integral.value == pytest.approx(1)


def test_a_kernel_that_one_rank_cannot_load_fails_alone(cpu_only, start_daemon):
    daemon = start_daemon(3, config=COMPILED)
    usual = resource.prlimit(daemon.pids[2], resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pids[2], resource.RLIMIT_NOFILE, (0, usual[1]))
    message = ask_power(daemon, 3, exit=1)["message"]
    resource.prlimit(daemon.pids[2], resource.RLIMIT_NOFILE, usual)
    assert "rank 2 on" in message and "Too many open files" in message
    ask_power(daemon, 3)


def test_memory_that_one_rank_lacks_fails_alone(backend, start_daemon, tmp_path):
    small = tmp_path / "small.yaml"
    on_rank_2 = f'[ "$OMPI_COMM_WORLD_RANK" = 2 ] && exec "$1" --config {small}; exec "$@"'
    small.write_text(f"worker_memory: 1MiB\nbackend: {backend}\n")
    daemon = start_daemon(2, rank_prefix=["sh", "-c", on_rank_2, "-"])
    np.save(tmp_path / "x.npy", np.arange(10**6))
    refusal = daemon.ask("reduce", "sum(x)", "--file", tmp_path / "x.npy", exit=(1, 2))["message"]
    assert "rank 2 on" in refusal and "not enough memory" in refusal
    ask_power(daemon, 2)


def test_images_come_back_from_disk_unless_damaged(start_daemon, tmp_path):
    daemon = start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path)})
    ask_power(daemon, 3)
    compiles = daemon.ask("status")["compiles"]
    ask_power(daemon.restart(), 3)
    assert daemon.ask("status")["compiles"] == 0 < compiles
    for image in tmp_path.glob("*.bin"):
        image.write_bytes(image.read_bytes().replace(b"ELF", b"ELK"))
    ask_power(daemon.restart(), 3)
    assert daemon.ask("status")["compiles"] == compiles and "is damaged" in daemon.log()


def test_the_disk_cache_stays_within_its_size_and_spares_other_files(start_daemon, tmp_path):
    (tmp_path / "notes.bin").write_bytes(bytes(10**6))
    daemon = start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path), "cache_size": "200KiB"})
    for power in range(2, 8):
        ask_power(daemon, power)
    cached = sum(path.stat().st_size for path in tmp_path.iterdir()) - 10**6
    assert 0 < cached <= 200 * 1024


def test_the_disk_cache_is_listed_only_when_its_room_is_used_up(start_daemon, tmp_path):
    def plant():
        with stale.open("wb") as file:
            file.truncate(1 << 27)
        os.utime(stale, (0, 0))

    stale = tmp_path / f"{0:064x}.src"
    plant()
    daemon = start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path), "cache_size": "64MiB"})
    assert not stale.exists()
    plant()
    ask_power(daemon, 3)
    assert stale.exists()


@pytest.mark.slow
def test_old_kernels_make_way_for_new_ones_unless_in_use(start_daemon):
    """The daemon keeps 512. With no disk cache, one that was dropped must be compiled again."""
    daemon = start_daemon(config=COMPILED | {"cache_size": 0, "cpu_threads": 1})
    with connect(daemon) as client, connect(daemon) as busy:
        def check(numbers):
            asked = {number: client.send(integrate=numbered(number)) for number in numbers}
            for number, request in asked.items():
                assert client.last_reply(request).integral.value == number
            return client.ask(status={}).status.compiles

        request, _ = busy.start_endless()
        check([2])
        for first in range(3, 563, 20):
            compiles = check(range(first, first + 20))
        assert check(range(100, 563, 50)) == compiles
        assert check([2]) == compiles + 1
        busy.ask(cancel=dict(request=request))
        assert_fails(busy.last_reply(request), "ERR_CANCELLED")
        assert client.ask(integrate=line(4)).integral.value == pytest.approx(3)
        assert client.ask(status={}).status.compiles == compiles + 1


def test_a_killed_worker_ends_the_daemon(start_daemon):
    daemon = start_daemon(2)
    os.kill(daemon.pids[1], signal.SIGKILL)
    assert daemon.wait() != 0


FAULTY_NVRTC = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int nvrtcCreateProgram(void *program, const char *source, const char *name, int count,
                       const char **headers, const char **names)
{
    const char *last_call = strstr(source, "publish_words(&frame);");
    char *faulty;
    if (unlink(TRIGGER) == 0 && asprintf(&faulty, "%.*s*(volatile int *)8 = 0; %s",
                                         (int)(last_call - source), source, last_call) > 0)
        source = faulty;
    __typeof__(nvrtcCreateProgram) *create = dlsym(RTLD_NEXT, "nvrtcCreateProgram");
    return create(program, source, name, count, headers, names);
}
"""


def test_a_real_gpu_that_is_poisoned_is_followed_by_a_right_answer(backend, pool, tmp_path):
    """An NVRTC that stands before the real one puts a wild store into one kernel."""
    if backend != "cuda":
        pytest.skip("about the CUDA back end")
    real = re.search(r"/\S*/libnvrtc\.so\S*", Path(f"/proc/{pool.pids[0]}/maps").read_text())[0]
    trigger, library = tmp_path / "trigger", tmp_path / "faulty.so"
    subprocess.run(["cc", "-shared", "-fPIC", f'-DTRIGGER="{trigger}"', "-o", library, "-xc", "-",
                    "-xnone", "-Wl,--no-as-needed", real, f"-Wl,-rpath,{Path(real).parent}"],
                   input=FAULTY_NVRTC, text=True, check=True)
    config = COMPILED | {"nvrtc": str(library), "cache_size": 0,
                         "cache_dir": str(tmp_path / "cache")}
    with Supervised(tmp_path, backend, 1, config) as daemon:
        daemon.start()
        trigger.touch()
        ask_power(daemon, 3, "--reconnect", PATIENCE)
        assert "a GPU cannot go on: rank 1" in daemon.log() and not trigger.exists()
        assert daemon.ask("status")["restarts"] == 1
