"""Starting, being watched and stopping."""
import fcntl
import os
import signal
import socket
import stat
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from harness import (COMPILED, GPUQD, KERNEL_CACHE, MPIRUN, PATIENCE, WITH_METRICS, ROOT,
                     clean_environment, wait_until)
from wire import assert_fails, connect, line, new_array, pb, reload

BAD_CONFIG = 78


def run(home, *command):
    return subprocess.run(command, env=clean_environment(home), stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=PATIENCE)


def check_config(home, text):
    (home / "c.yaml").write_text(text)
    return run(home, GPUQD, "--config", home / "c.yaml", "--check-config")


def test_the_example_config_is_sound_and_checking_it_changes_nothing(tmp_path):
    done = run(tmp_path, GPUQD, "--check-config", "--config", ROOT / "config/gpuqd.yaml")
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text, code", [
    ("listen: 0.0.0.0:7470", BAD_CONFIG),
    ("listen: '[::]:7470'", BAD_CONFIG),
    ("listen: 0.0.0.0:7470\nallow_plaintext: true", 0),
    ("listen: 127.8.0.1:7470", 0),
    ("allow_plaintext: true\nmetrics: {listen: '0.0.0.0:7471'}", BAD_CONFIG),
    ("metrics: {listen: '0.0.0.0:7471', allow_plaintext: true}", 0),
])
def test_plaintext_beyond_loopback_takes_an_opt_out(tmp_path, text, code):
    done = check_config(tmp_path, text)
    assert done.returncode == code
    assert ("allow_plaintext: true" in done.stderr) == (code != 0)


@pytest.mark.parametrize("words, code, message", [
    (["--lisen", "a:1"], 2, "--lisen is not an option"),
    (["gpuqd.yaml"], 2, "gpuqd.yaml is not an option"),
    (["--config"], 2, "--config needs a value"),
    (["--contact-fd", "-1"], 2, "not the number of a descriptor"),
    (["--check-config", "--backend", "gpu"], BAD_CONFIG, "--backend: 'gpu' is not one of"),
    (["--check-config", "--config", "missing.yaml"], BAD_CONFIG, "cannot read missing.yaml"),
])
def test_bad_usage_is_named(tmp_path, words, code, message):
    done = run(tmp_path, GPUQD, *words)
    assert done.returncode == code and message in done.stderr


@pytest.mark.parametrize("head_is_sound", [False, True])
def test_a_bad_config_is_reported_once(tmp_path, head_is_sound):
    good, bad = tmp_path / "good.yaml", tmp_path / "bad.yaml"
    good.write_text("listen: 127.0.0.1:0\nbackend: cpu\n")
    bad.write_text("listen: 127.0.0.1:0\nworker_memory: 8\n")
    done = run(tmp_path, *MPIRUN, "-np", "1", GPUQD, "--config", good if head_is_sound else bad,
               ":", "-np", "2", GPUQD, "--config", bad)
    assert done.returncode == BAD_CONFIG
    assert done.stderr.count("bad.yaml:2: worker_memory: ") == 1
    assert ("rank 1 on " in done.stderr) == head_is_sound
    assert not (tmp_path / "contact.yaml").exists()


def test_a_state_directory_and_a_port_serve_one_daemon(pool, tmp_path):
    contact = pool.home / "contact.yaml"
    before = contact.read_text()
    assert stat.S_IMODE(contact.stat().st_mode) == 0o600
    done = run(pool.home, GPUQD, "--listen", "127.0.0.1:0")
    assert done.returncode == 1 and "another daemon is using" in done.stderr
    done = run(tmp_path, GPUQD, "--listen", pool.address)
    assert done.returncode == 1 and f"cannot listen on {pool.address}" in done.stderr
    assert contact.read_text() == before


def test_a_private_daemon_keeps_nothing_and_goes_with_its_parent(backend, tmp_path):
    contact_in, contact_out = os.pipe()
    with subprocess.Popen([GPUQD, "--private", "--contact-fd", str(contact_out), "--exit-with-fd",
                           "0", "--backend", backend, "--cache-dir", KERNEL_CACHE],
                          env=clean_environment(tmp_path), stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE, pass_fds=[contact_out]) as process:
        os.close(contact_out)
        with open(contact_in) as pipe:
            contact = yaml.safe_load(pipe.read())
        with connect(SimpleNamespace(address=contact["server"], token=contact["token"])) as client:
            assert client.put("kept", b"abc", lifetime=pb.LIFETIME_STORED).HasField("array")
            request, _ = client.start_endless()
            process.stdin.close()
            assert_fails(client.last_reply(request), "ERR_CANCELLED", "stopping")
            assert process.wait(PATIENCE) == 0
        assert [line for line in process.stderr if b"ASan doesn't fully support" not in line] == []
    assert not list(tmp_path.iterdir())


def test_a_drain_lets_jobs_finish_and_takes_no_more(start_daemon):
    daemon = start_daemon(1, config=WITH_METRICS)
    with connect(daemon) as client:
        request = client.send(put=new_array("late", 3))
        assert client.next_reply(request).more
        for pid in daemon.pids:  # as the unit does
            os.kill(pid, signal.SIGUSR1)
        wait_until(lambda: client.ask(status={}).status.draining, "the drain")
        refusal = client.ask(integrate=line(2))
        assert_fails(refusal, "ERR_BUSY", "stopping")
        assert refusal.failure.stopping
        assert daemon.http("/healthz") == (503, "stopping\n")
        client.upload(request, b"abc")
        assert client.last_reply(request).HasField("array")
        assert client.read() is None
        assert daemon.wait() == 0
    assert not (daemon.home / "contact.yaml").exists()
    assert "kind=put" in daemon.log()


@pytest.mark.parametrize("drain_time, signals", [("200ms", []), ("1h", [signal.SIGTERM])])
def test_a_drain_is_bounded(start_daemon, drain_time, signals):
    daemon = start_daemon(0, config={"drain_time": drain_time})
    with connect(daemon) as client:
        request, _ = client.start_endless()
        assert client.ask(shutdown={}).HasField("done")
        for number in signals:
            daemon.process.send_signal(number)
        assert_fails(client.last_reply(request), "ERR_CANCELLED", "stopping")
        assert daemon.wait() == 0


def test_signals_are_answered_after_a_compiler_has_run(start_daemon, tmp_path):
    daemon = start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path)})
    daemon.process.send_signal(signal.SIGPIPE)
    daemon.process.send_signal(signal.SIGXFSZ)
    reload(daemon)
    daemon.process.send_signal(signal.SIGUSR1)
    assert daemon.wait() == 0


@pytest.mark.uninstrumented
def test_signals_are_answered_despite_a_thread_from_before_main(start_daemon, tmp_path):
    source = """#include <pthread.h>
        #include <unistd.h>
        static void *idle(void *none) { for (;;) pause(); }
        __attribute__((constructor)) static void start(void)
        { pthread_t thread; pthread_create(&thread, 0, idle, 0); }"""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "early.so"],
                   input=source, text=True, check=True)
    daemon = start_daemon(0, rank_prefix=["env", f"LD_PRELOAD={tmp_path}/early.so"])
    reload(daemon)
    daemon.process.send_signal(signal.SIGUSR1)
    assert daemon.wait() == 0


def test_metrics_count_jobs(start_daemon):
    daemon = start_daemon(0, config=WITH_METRICS)
    with connect(daemon) as client:
        for formula in ["a + b*x", "a + b*x", "x +"]:
            client.ask(integrate={**line(2), "formula": formula})
        client.ask()
        code, text = daemon.http("/metrics?any=thing")
    assert code == 200
    values = dict(row.rsplit(" ", 1) for row in text.splitlines() if not row.startswith("#"))
    expected = {'gpuq_jobs_total{outcome="ok"}': "2", 'gpuq_jobs_total{outcome="formula"}': "1",
                'gpuq_job_seconds_bucket{le="1000"}': "3", "gpuq_job_seconds_count": "3",
                "gpuq_requests_refused_total": "1", "gpuq_ready": "1", "gpuq_jobs_active": "0"}
    assert {name: values[name] for name in expected} == expected
    assert all(float(value) >= 0 for value in values.values())
    assert [daemon.http("/healthz") for _ in range(40)] == [(200, "ok\n")] * 40
    assert daemon.http("/healthz", "HEAD") == (200, "")
    assert daemon.http("/metricsx")[0] == 404
    assert daemon.http("/metrics", "POST")[0] == 405
    assert daemon.http("/" + "x" * 9000)[0] == 431


def test_systemd_hears_only_while_every_rank_answers(start_daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        daemon = start_daemon(1, env={"NOTIFY_SOCKET": str(tmp_path / "notify"),
                                      "WATCHDOG_USEC": "2000000", "WATCHDOG_PID": "1"})

        def hears(word, timeout=PATIENCE):
            systemd.settimeout(timeout)
            try:
                while word not in systemd.recv(4096).decode().split():
                    pass
            except TimeoutError:
                return False
            return True

        assert hears("READY=1") and hears("WATCHDOG=1")
        os.kill(daemon.pids[1], signal.SIGSTOP)
        try:
            wait_until(lambda: not hears("WATCHDOG=1", timeout=1.5), "the watchdog to go unfed")
        finally:
            os.kill(daemon.pids[1], signal.SIGCONT)
        assert hears("WATCHDOG=1")
        daemon.stop()
        assert hears("STOPPING=1")


def test_a_log_that_nobody_reads_holds_up_no_reply(backend, tmp_path):
    with subprocess.Popen([GPUQD, "--listen", "127.0.0.1:0", "--backend", backend, "--cache-dir",
                           KERNEL_CACHE, "--contact", tmp_path / "copy.yaml"],
                          env=clean_environment(tmp_path), stderr=subprocess.PIPE) as process:
        try:
            capacity = fcntl.fcntl(process.stderr, fcntl.F_GETPIPE_SZ)
            wait_until((tmp_path / "copy.yaml").exists, "the daemon")
            contact = yaml.safe_load((tmp_path / "copy.yaml").read_text())
            count = capacity // 20  # their lines would fill the pipe five times
            with connect(SimpleNamespace(address=contact["server"],
                                         token=contact["token"])) as client:
                assert all(client.ask(list={}).HasField("arrays") for _ in range(count))
        finally:
            process.terminate()
        assert process.stderr.read().count(b"kind=list") == count
        assert process.wait(PATIENCE) == 0
    assert not (tmp_path / "copy.yaml").exists()
