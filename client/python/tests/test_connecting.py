"""Finding daemons and private ones; threads, forks, Ctrl-C, lost connections and progress."""

import os
import pickle
import pty
import signal
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml

import gpuq
import harness
from gpuq import progress
from harness import PATIENCE, ProcessHandle, wait_until
from support import (
    ENDLESS,
    FOREVER,
    await_idle,
    connect_to,
    endless_job,
    no_service,
    run_python,
    running_python,
)


@pytest.fixture
def config(backend, tmp_path):
    """For a private daemon."""
    path = tmp_path / "private.yaml"
    path.write_text(yaml.safe_dump({"backend": backend, "cache_dir": str(harness.KERNEL_CACHE)}))
    return path


@pytest.fixture
def dead_address():
    """Bound, so that nothing else can listen there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def pid_of(pool):
    return pool.status().ranks[0].pid


def write_contact(home, address, token):
    (home / "contact.yaml").write_text(yaml.safe_dump({"server": address, "token": token}))


def test_a_daemon_is_found_as_by_the_cli_and_then_kept(daemon, monkeypatch, dead_address):
    monkeypatch.setenv("GPUQ_HOME", str(daemon.home))
    found = gpuq.connect()
    monkeypatch.setenv("GPUQ_HOME", "/nonexistent")
    monkeypatch.setenv("GPUQ_SERVER", daemon.address)
    with found, gpuq.connect(token=daemon.token) as named:
        assert not found.private and pid_of(found) == pid_of(named) == daemon.pids[0]
        monkeypatch.setenv("GPUQ_SERVER", dead_address)
        with endless_job(named):
            assert named.reduce("sum(n)", n=(1, 3)) == 6
    with pytest.raises(gpuq.InvalidError, match="closed"):
        found.status()


def test_a_daemon_that_is_named_or_refuses_is_never_replaced(
    daemon, dead_address, monkeypatch, tmp_path
):
    monkeypatch.setenv("GPUQ_HOME", str(tmp_path))
    write_contact(tmp_path, daemon.address, "wrong")
    with pytest.raises(PermissionError):
        gpuq.connect()
    write_contact(tmp_path, dead_address, "old")
    for options in {"server": dead_address}, {"contact": tmp_path / "none"}, {"private": False}:
        with pytest.raises(ConnectionError):
            gpuq.connect(**options)
    with pytest.raises(ValueError, match="cannot go with"):
        gpuq.connect(dead_address, backend="cpu")
    monkeypatch.setenv("GPUQ_SERVER", dead_address)
    with pytest.raises(gpuq.UnreachableError, match=dead_address):
        gpuq.connect()


def test_a_stale_contact_file_gives_a_private_daemon(dead_address, monkeypatch, tmp_path):
    monkeypatch.setenv("GPUQ_HOME", str(tmp_path))
    write_contact(tmp_path, dead_address, "old")
    with pytest.warns(gpuq.FallbackWarning, match=dead_address), gpuq.connect() as pool:
        assert pool.private


@no_service
def test_the_default_pool_is_made_once_and_outlives_its_thread():
    before = gpuq.set_default_pool(None)
    try:
        with ThreadPoolExecutor(4) as threads:
            made = set(threads.map(lambda _: gpuq.default_pool(), range(4)))
        (pool,) = made
        process = ProcessHandle(pid_of(pool))
        assert pool.private and pool.put("a", [1.0]).lifetime == "memory"
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(pool)
        pool.close()
        assert process.has_ended()
    finally:
        gpuq.set_default_pool(before)


def test_threads_run_at_once_on_a_private_daemon(config, monkeypatch):
    monkeypatch.setenv("GPUQ_CERTIFICATE", "/nonexistent")  # which is for another daemon

    def area(k):
        return pool.integral("sum(w)*x", x=(0, 2), arrays={"w": np.full(3, k)}).value

    with gpuq.connect(config=config) as pool, endless_job(pool), ThreadPoolExecutor(4) as threads:
        assert list(threads.map(area, range(20))) == pytest.approx(6 * np.arange(20))


def test_a_private_daemon_that_dies_is_reported_and_replaced(config):
    with gpuq.connect(config=config) as pool:
        pool.reduce("sum(w)", arrays={"w": [1]})
        process = ProcessHandle(pid_of(pool))
        process.kill()
        wait_until(process.has_ended, "the daemon to end")
        with pytest.raises(gpuq.UnreachableError, match="arrays are gone"):
            pool.reduce("sum(n)", n=(1, 3))
        assert pool.reduce("sum(w)", arrays={"w": [1]}) == 1


def test_a_private_daemon_that_cannot_start_says_why(tmp_path):
    (tmp_path / "bad.yaml").write_text("colour: red\n")
    with pytest.raises(gpuq.Error, match="colour"):
        gpuq.connect(config=tmp_path / "bad.yaml")


def test_a_private_daemon_ends_with_a_killed_process_whose_child_lives_on(config):
    code = """
        import os, sys, gpuq
        pool = gpuq.connect(config=sys.argv[1])
        if os.fork() == 0:
            print(pool.status().ranks[0].pid, flush=True)
            sys.stdin.readline()
            try:
                pool.status()
            except ConnectionError:
                print(pool.reduce("sum(n)", n=(1, 3)), flush=True)
        else:
            os.wait()
    """
    with running_python(code, config) as parent:
        daemon = ProcessHandle(int(parent.stdout.readline()))
        parent.kill()
        wait_until(daemon.has_ended, "the daemon to end")
        assert parent.communicate("go\n", timeout=PATIENCE)[0] == "6.0\n"


def test_forked_children_share_the_daemon_and_leave_the_parents_work_alone(config):
    code = """
        import multiprocessing, os, sys, threading, gpuq
        pool = gpuq.connect(config=sys.argv[1])
        x = pool.put("x", [1.0, 2.0])
        def work(k):
            return float(x.sum()) + pool.reduce("sum(w)", arrays={"w": [k]})
        def endless():
            try:
                pool.reduce("sum(sin(n))", n=(1, 10**15))
            except gpuq.CancelledError:
                print("cancelled")
        work(0)
        thread = threading.Thread(target=endless)
        thread.start()
        while not (jobs := [job for job in pool.jobs() if "sin" in job.summary]):
            pass
        with multiprocessing.get_context("fork").Pool(2) as children:
            print(children.map(work, range(4)), flush=True)
        if os.fork() == 0:
            pool.close()
            sys.exit()
        print(os.wait()[1], work(0))
        pool.cancel(*jobs)
        thread.join()
    """
    assert run_python(code, config)[0] == "[3.0, 4.0, 5.0, 6.0]\n0 3.0\ncancelled\n"


def test_ctrl_c_cancels_the_job_and_spares_the_private_daemon(config):
    code = """
        import signal, sys, threading, gpuq
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pool = gpuq.connect(config=sys.argv[1])
        x = pool.put("x", [1.0, 2.0])
        def announce():
            while not any("sin" in job.summary for job in pool.jobs()):
                pass
            print("running", flush=True)
        try:
            threading.Thread(target=announce).start()
            pool.reduce("sum(sin(n))", n=(1, 10**15))
        except KeyboardInterrupt:
            while pool.jobs():
                pass
            print(x.sum())
    """
    with running_python(code, config, start_new_session=True) as process:
        assert process.stdout.readline() == "running\n"
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert process.communicate(timeout=PATIENCE)[0] == "3.0\n"


class Interrupted(BaseException):
    pass


@pytest.mark.parametrize("transfer", [lambda p: p.get("a"), lambda p: p.put("b", np.ones(1 << 22))])
def test_a_signal_ends_a_transfer_that_is_held_up(daemon, shared_pool, transfer):
    def interrupt(signal_number, frame):
        if any(each.name in ("run_job", "result") for each in traceback.extract_stack(frame)):
            signal.setitimer(signal.ITIMER_REAL, 0)
            os.kill(daemon.pids[0], signal.SIGCONT)
            raise Interrupted

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with connect_to(daemon) as pool:
            held = pool.put("a", [4], persist=False)
            os.kill(daemon.pids[0], signal.SIGSTOP)
            wait_until(lambda: daemon.handles[0].read_stat()[0] == "T", "the daemon to stop")
            with pytest.raises(Interrupted):
                signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
                transfer(pool)
            assert held.sum() == 4
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.kill(daemon.pids[0], signal.SIGCONT)
        signal.signal(signal.SIGALRM, before)


def test_calls_outlast_a_restart_and_send_their_arrays_again(start_daemon):
    daemon = start_daemon(0)
    with connect_to(daemon) as pool, connect_to(daemon, reconnect=0) as impatient:
        assert pool.reduce("sum(w)", arrays={"w": [2]}) == 2
        stored = pool.put("w", [100])
        daemon.restart()
        assert stored.sum() == 100
        assert pool.reduce("sum(w)", arrays={"w": [2]}) == 2
        with pytest.raises(gpuq.UnreachableError):
            impatient.status()


def test_a_progress_function_is_called_and_can_cancel(pool):
    def stop(report):
        if report.fraction is None:  # the job has yet to start
            return
        assert report.job == pool.jobs()[0].id and 0 <= report.fraction < 1
        raise Interrupted

    await_idle(pool)
    with pytest.raises(Interrupted):
        pool.reduce(ENDLESS, progress=stop, **FOREVER)
    await_idle(pool)


def test_a_bar_is_drawn_on_a_terminal_and_erased(pool, daemon):
    code = """
        import sys, gpuq
        try:
            gpuq.connect(contact=sys.argv[1]).reduce("sum(sin(n))", n=(1, 10**15))
        except gpuq.CancelledError:
            print("the end", file=sys.stderr)
    """
    await_idle(pool)
    screen, terminal = pty.openpty()
    shown = b""
    with running_python(code, daemon.home / "contact.yaml", stderr=terminal):
        os.close(terminal)
        while b"%" not in shown:
            shown += os.read(screen, 1000)
        pool.cancel(*pool.jobs())
        while b"the end" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    *_, bar, blank, end = shown.decode().rstrip().split("\r")
    assert bar.startswith("[") and blank == " " * len(bar) and end == "the end"


def test_nothing_is_drawn_unless_someone_is_watching(capsys, monkeypatch):
    def draw(option):
        with progress.Reporter(option) as reporter:
            reporter.report(gpuq.Progress(1, 0.5, 3.25, 0.01, 1000, 0, 0))
        note = progress.SlowStartNote()
        note(), note()
        return capsys.readouterr().err

    monkeypatch.setattr(progress, "_USUAL_START_SECONDS", 0)
    assert draw(None) == ""
    assert "[##########          ]  50%  3.25 +/- 0.01  1e+03 evaluations" in draw(True)
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    assert "50%" in draw(None) and draw(False).count("still starting") == 1
    assert "50%" not in draw(False)
