"""The supervisor on one host. test_hosts.py has it on several."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml

from harness import GPUQD, PATIENCE, ROOT, ProcessHandle, clean_environment, wait_until
from sandboxes import need_programs
from standin import ALWAYS, ILLEGAL_ADDRESS, SYSTEM_DRIVER_MISMATCH, Gpu, StandIn
from supervised import Supervised, open_descriptors
from wire import connect, new_array

SQUARES = ["reduce", "sum(squares)", "--reconnect", PATIENCE]
LINE = ["integrate", "a + b*x", "x=0:1", "--param", "a=1", "--param", "b=2", "--method", "midpoint",
        "--points", 8, "--reconnect", PATIENCE]
BAD_CONFIG = 78
ECC_UNCORRECTABLE = 214


def parent_of(process):
    return ProcessHandle(int(process.read_stat()[1]))


def test_any_process_may_die_or_freeze_and_clients_see_only_a_delay(backend, tmp_path):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    with Supervised(tmp_path, backend, 2, {"heartbeat_timeout": "2s"},
                    {"TMPDIR": str(scratch)}) as daemon:
        daemon.start()
        daemon.ask("eval", "squares", "n^2", "n=1:1000")
        descriptors = open_descriptors(daemon.process.pid)
        for victim, number in [(2, signal.SIGKILL), (0, signal.SIGKILL), (3, signal.SIGKILL),
                               (0, signal.SIGSTOP)]:
            old = [*daemon.ranks(), parent_of(daemon.handles[0])]
            segments = re.findall(r"/dev/shm/\S+", Path(f"/proc/{old[0].pid}/maps").read_text())
            os.kill(old[victim].pid, number)
            assert daemon.ask(*SQUARES)["results"][0]["value"] == 1000 * 1001 * 2001 // 6
            wait_until(lambda: all(process.has_ended() for process in old), "the old ranks to end")
            wait_until(lambda: not any(map(os.path.exists, segments)), "their memory to be freed")

        head, *workers = daemon.ranks()
        assert len(workers) == 2 and "the head is frozen" in daemon.log()
        contact = yaml.safe_load((tmp_path / "contact.yaml").read_text())
        assert (contact["server"], contact["token"]) == (daemon.address, daemon.token)
        assert contact["pid"] == head.pid
        assert open_descriptors(daemon.process.pid) == descriptors
    assert not list(scratch.iterdir()) and not (tmp_path / "contact.yaml").exists()


def test_signals_and_systemd_go_through_the_supervisor(backend, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, Supervised(
            tmp_path, backend, env={"NOTIFY_SOCKET": str(tmp_path / "notify"),
                                    "WATCHDOG_USEC": "400000"}) as daemon:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE)

        def await_word(word):
            while word not in systemd.recv(4096).decode().split():
                pass

        daemon.spawn_supervisor()
        await_word("READY=1")
        daemon.await_ready(tmp_path / "contact.yaml")
        await_word("WATCHDOG=1")
        daemon.process.send_signal(signal.SIGUSR2)
        daemon.await_log("reloaded")
        with connect(daemon) as client:
            request = client.send(put=new_array("late", 3))
            assert client.next_reply(request).more
            daemon.process.send_signal(signal.SIGTERM)
            await_word("STOPPING=1")
            wait_until(lambda: client.ask(status={}).status.draining, "the drain")
            client.upload(request, b"abc")
            assert client.last_reply(request).HasField("array")
        assert daemon.wait() == 0


@pytest.mark.parametrize("ending", ["head is told to stop", "supervisor is killed", "bad config"])
def test_nothing_is_left_after(backend, tmp_path, ending):
    with Supervised(tmp_path, backend) as daemon:
        head, worker = daemon.start().ranks()
        mpirun = parent_of(head)
        if ending == "head is told to stop":
            os.kill(head.pid, signal.SIGTERM)
        elif ending == "supervisor is killed":
            daemon.process.kill()
        else:
            daemon.config_path.write_text("bakend: cpu\n")
            worker.kill()
        assert daemon.wait() == {"bad config": BAD_CONFIG,
                                 "supervisor is killed": -signal.SIGKILL}.get(ending, 0)
        wait_until(mpirun.has_ended, "mpirun to end")


@pytest.mark.parametrize("hosts, words, message", [
    ("a slots=x", [], "hosts:1: 'x' is not a count"),
    ("a\n-oProxyCommand=b", [], "hosts:2: '-oProxyCommand=b' is not the name of a host"),
    ("a slots", [], "'slots' is not KEY=VALUE"),
    ("a gpus=4", [], "'gpus' is not slots"),
    ("# a", [], "lists no host"),
    ("a slots=0\nb slots=4", [], "a has no slot for the head"),
    ("a slots=4", ["--workers", "2"], "--workers goes with no list of hosts"),
    ("a slots=1\nb\nb", [], "min_workers is 3, and the whole pool has only 2"),
    ("a slots=9", ["--", "-np", "3"], "the whole pool has only 2"),
    ("a slots=9", ["--mpirun", "/no/mpirun"], "/no/mpirun is not a program"),
])
def test_a_bad_list_of_hosts_is_a_bad_config(tmp_path, hosts, words, message):
    (tmp_path / "hosts").write_text(hosts)
    (tmp_path / "c.yaml").write_text("min_workers: 3\n")
    done = subprocess.run([GPUQD, "--supervise", "--config", "c.yaml", "--hostfile", "hosts",
                           *words], cwd=tmp_path, env=clean_environment(tmp_path),
                          capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == BAD_CONFIG and message in done.stderr


@pytest.mark.parametrize("last_words, verdict", [
    ("mpirun noticed that process rank 0 exited on signal 9", "the ranks did not start"),
    ("PMIX ERROR: OUT-OF-RESOURCE in file dstore_segment.c", "the ranks were not ready"),
])
def test_a_start_ends_though_mpirun_hangs_after_giving_up(backend, tmp_path, last_words, verdict):
    hanging = tmp_path / "mpirun"
    hanging.write_text('#!/bin/sh\ncase "$*" in *--supervised-by*) ;; *) exec mpirun "$@";; esac\n'
                       f'echo "{last_words}" >&2\nexec sleep 1000\n')
    hanging.chmod(0o755)
    with Supervised(tmp_path, backend) as daemon:
        daemon.spawn_supervisor(GPUQD, "--supervise", "--config", daemon.config_path,
                                "--mpirun", hanging)
        began = time.monotonic()
        assert daemon.wait() == 1
        assert time.monotonic() - began < 55  # a start may otherwise take a minute
        assert re.search(f"{verdict}[^:]*: {last_words}", daemon.log())


def test_a_formula_that_quotes_mpirun_is_only_text(backend, tmp_path):
    with Supervised(tmp_path, backend, 2) as daemon:
        daemon.start()
        quote = "mpirun noticed that process rank 1 with PID 0 on node a exited on signal 9"
        for text in quote, f"x\n{quote}":
            daemon.ask("integrate", text, "x=0:1", exit=2)
        daemon.await_log(quote, 2)
        time.sleep(1.5)  # mpirun would get a second to end
        assert daemon.ask("status")["restarts"] == 0


def test_workers_may_be_counted_beside_hosts_that_are_listed_for_mpirun(backend, tmp_path):
    with Supervised(tmp_path, backend) as daemon:
        daemon.start(GPUQD, "--supervise", "--config", daemon.config_path, "--workers", "2",
                     "--", "--host", "localhost:9")
        assert daemon.ask("status")["workers"] == 2


def test_the_state_directory_is_free_once_the_ranks_have_stopped(backend, tmp_path):
    """A client of version 0.1 knows of no supervisor, and waits only for the ranks and mpirun."""
    with Supervised(tmp_path, backend) as daemon:
        lingering = tmp_path / "mpirun"
        lingering.write_text(f'#!/bin/sh\nmpirun "$@"\ncd {tmp_path}\n'
                             'for _ in $(seq 50); do flock -n lock test ! -e contact.yaml && exit\n'
                             'sleep 0.1; done; exit 1\n')
        lingering.chmod(0o755)
        daemon.start(GPUQD, "--supervise", "--config", daemon.config_path, "--workers", "1",
                     "--mpirun", lingering)
        with connect(daemon) as client:
            client.ask(shutdown={})
        assert daemon.wait() == 0, daemon.log()


def test_a_restart_needs_no_working_directory(backend, tmp_path):
    (tmp_path / "passing").mkdir()
    with Supervised(tmp_path, backend) as daemon:
        daemon.start("env", "--chdir", tmp_path / "passing", GPUQD, "--supervise",
                     "--config", f"../{daemon.config_path.name}", "--workers", "1")
        worker = daemon.ranks()[1]
        (tmp_path / "passing").rmdir()
        worker.kill()
        assert daemon.ask(*LINE)["value"] == 2


def test_a_batch_job_outlives_a_worker_and_drains_on_lsfs_signal(backend, tmp_path):
    need_programs("openssl")
    shutil.copy(ROOT / "config/gpuqd-batch", tmp_path)
    (tmp_path / "gpuqd").symlink_to(GPUQD)
    (tmp_path / "batch").mkdir()
    with Supervised(tmp_path, backend) as daemon:
        daemon.config_path = tmp_path / "batch/gpuqd.yaml"
        daemon.config["head_computes"] = True
        daemon.start(tmp_path / "gpuqd-batch", "--oversubscribe", "-np", "3")
        daemon.ranks()[2].kill()
        daemon.await_log("is ready", 2)
        assert daemon.ask("status")["workers"] == 3
        daemon.process.send_signal(signal.SIGUSR2)
        assert daemon.wait() == 0 and "reloaded" not in daemon.log()


def on_stand_in(host, home, **config):
    return Supervised(home, "auto", 0, host.config | config, host.env)


def test_ranks_keep_the_order_of_their_libraries(tmp_path):
    host = StandIn(tmp_path, [Gpu()])
    with on_stand_in(host, tmp_path) as daemon:
        environment = Path(f"/proc/{daemon.start().ranks()[1].pid}/environ").read_text()
        assert f"LD_LIBRARY_PATH={host.folder}" in environment


def test_a_config_that_turns_bad_ends_a_pool_of_gpus(tmp_path):
    with on_stand_in(StandIn(tmp_path, [Gpu()]), tmp_path) as daemon:
        worker = daemon.start().ranks()[1]
        daemon.config_path.write_text("bakend: cpu\n")
        worker.kill()
        assert daemon.wait() == BAD_CONFIG


def test_a_pool_follows_its_gpus_and_never_takes_the_cpu(tmp_path):
    host = StandIn(tmp_path, [Gpu()] * 2)
    with on_stand_in(host, tmp_path) as daemon:
        assert daemon.start().ask("status")["workers"] == 2
        host.set_gpus([Gpu()])
        host.fail("kernel", ILLEGAL_ADDRESS)
        assert daemon.ask(*LINE)["value"] == 2
        status = daemon.ask("status")
        assert (status["backend"], status["workers"], status["degraded"]) == ("cuda", 1, True)
        assert status["absent_hosts"][0]["reason"] == "it shows 1 of 2 GPUs"
        host.set_gpus([Gpu()] * 2)
        wait_until(lambda: len(daemon.ranks()) == 3, "both GPUs")
        daemon.stop()

        host.set_gpus([])
        daemon.spawn_supervisor()
        daemon.await_log("it shows 0 of 2 GPUs; a pool that has had GPUs uses the CPU only with")
        daemon.stop()
    assert "cpu worker" not in daemon.log()


@pytest.mark.slow
@pytest.mark.parametrize("head_computes", [False, True])
def test_a_gpu_that_will_not_open_is_left_out_until_it_does(tmp_path, head_computes):
    host = StandIn(tmp_path, [Gpu()] * 3)
    host.fail("cuDevicePrimaryCtxRetain", ECC_UNCORRECTABLE, ALWAYS, gpu=0)
    with on_stand_in(host, tmp_path, head_computes=head_computes) as daemon:
        status = daemon.start().ask("status")
        assert status["workers"] == 2 and "cannot open GPU 0" in status["absent_hosts"][0]["reason"]
        buses = [device["pci_bus"] for device in daemon.ask("devices")["devices"]]
        assert buses == ["0000:01:00.0", "0000:02:00.0"]
        host.fail("cuDevicePrimaryCtxRetain", ECC_UNCORRECTABLE, 0)
        wait_until(lambda: daemon.ask("status")["workers"] == 3, "every GPU")


@pytest.mark.parametrize("slots, workers, reasons", [(5, 4, []), (4, 2, ["it shows 2 of 3 GPUs"])])
def test_slots_that_divide_evenly_share_the_gpus(tmp_path, slots, workers, reasons):
    host = StandIn(tmp_path, [Gpu()] * 2)
    (tmp_path / "hosts").write_text(f"localhost slots={slots}\n")
    with on_stand_in(host, tmp_path) as daemon:
        daemon.start(GPUQD, "--supervise", "--config", daemon.config_path,
                     "--hostfile", tmp_path / "hosts")
        status = daemon.ask("status")
        assert (status["backend"], status["workers"]) == ("cuda", workers)
        assert [absent["reason"] for absent in status["absent_hosts"]] == reasons


def test_no_restart_is_chosen_while_the_token_file_is_bad(tmp_path):
    host = StandIn(tmp_path, [Gpu()] * 2)
    tokens = tmp_path / "granted"
    tokens.touch(0o600)
    with on_stand_in(host, tmp_path, tokens_file=str(tokens)) as daemon:
        worker = daemon.start().ranks()[1]
        host.set_gpus([Gpu()])
        worker.kill()
        daemon.await_log("it shows 1 of 2 GPUs")
        tokens.write_text("half a line\n")
        host.set_gpus([Gpu()] * 2)
        daemon.await_log(f"{tokens}:1")
        wait_until(lambda: "once the config is sound" in
                   daemon.ask("status")["absent_hosts"][0]["reason"], "the reason")
        tokens.write_text("")
        wait_until(lambda: len(daemon.ranks()) == 3, "both GPUs")


def test_a_driver_that_fails_is_not_taken_for_no_gpu(tmp_path):
    host = StandIn(tmp_path)
    host.fail("cuInit", SYSTEM_DRIVER_MISMATCH, ALWAYS)
    daemon = on_stand_in(host, tmp_path)
    done = subprocess.run([GPUQD, "--count-gpus"], env=daemon.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "cuInit" in done.stderr
    assert "cuInit" in daemon.ask("up", exit=1)["message"]


@pytest.mark.slow
def test_a_request_that_ends_the_ranks_is_tried_twice(tmp_path):
    host = StandIn(tmp_path)
    with on_stand_in(host, tmp_path) as daemon:
        daemon.start().ask(*LINE)
        client = daemon.spawn(*LINE[:-4], "--points", "1e15", "--reconnect", PATIENCE)
        for _ in range(2):
            wait_until(lambda: daemon.ask("jobs", "--reconnect", PATIENCE)["jobs"], "the job")
            head = daemon.ranks()[0]
            host.fail("kernel", ILLEGAL_ADDRESS)
            wait_until(head.has_ended, "the head to end")
        client.communicate(timeout=PATIENCE)
        assert client.returncode == 4 and daemon.ask(*LINE)["value"] == 2


@pytest.mark.slow
def test_a_personal_pool_that_is_down_says_so_and_can_be_stopped(tmp_path):
    host = StandIn(tmp_path)
    daemon = on_stand_in(host, tmp_path, metrics={"listen": "127.0.0.1:0"})
    daemon.write_config()
    worker = ProcessHandle(daemon.ask("up", "--config", daemon.config_path)["ranks"][1]["pid"])
    try:
        supervisor = parent_of(parent_of(worker))
        host.set_gpus([])
        worker.kill()
        wait_until(lambda: "it shows 0 of 1 GPUs" in
                   daemon.ask("status", exit=(0, 4)).get("message", ""), "the reason")
        assert "the pool is down" in daemon.ask("up", exit=4)["message"]
        stranger = daemon.ask("status", "--server", yaml.safe_load(
            (tmp_path / "contact.yaml").read_text())["server"], exit=4)["message"]
        assert "the pool is down" in stranger and "GPUs" not in stranger

        metrics = (tmp_path / "gpuqd.log").read_text().split("metrics are at ")[1].split()[0]
        with pytest.raises(urllib.error.HTTPError, match="503"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(metrics)
    finally:
        daemon.ask("down")
    assert supervisor.has_ended()
