"""The package and its unit, as shipped, under a real systemd with the checkout out of reach."""

import contextlib
import json
import math
import shutil
import subprocess

import pytest

import packages
from harness import BUILD, PATIENCE, ROOT, wait_until
from sandboxes import SCRIPTS, Sandbox, control_group, need_programs

PI = ["integrate", "4/(1+x^2)", "x=0:1", "--method", "gauss"]
ENDLESS = ["integrate", "4/(1+x^2)", "x=0:1", "--method", "midpoint", "--points", "1e15"]
CONFIG, SETTINGS = "/etc/gpuq/gpuqd.yaml", "/etc/gpuq/service.env"
PATIENT_HEARTBEAT = "heartbeat_timeout: 5s", "heartbeat_timeout: 1m"
TOKENS = ["--token-file", "/var/lib/gpuq/tokens"]
ADMIN = ["gpuq", "--contact", "/var/lib/gpuq/contact.yaml"]


class Machine(Sandbox):
    """A sandbox whose process 1 is systemd."""

    def boot(self):
        self.env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/nonexistent"}
        has_journal = ["systemctl", "is-active", "systemd-journald"]
        wait_until(lambda: self.attempt(*has_journal).returncode == 0, "systemd")

    def install(self):
        for deb in packages.debs():
            shutil.copy(deb, self.path("/tmp"))
        self.run("dpkg", "--install", "--no-triggers",
                 *(f"/tmp/{deb.name}" for deb in packages.debs()))

    def systemctl(self, verb):
        done = self.attempt("systemctl", verb, "gpuq")
        assert done.returncode == 0, done.stderr + self.log()

    def unit(self, name):
        return self.run("systemctl", "show", "--value", "--property", name, "gpuq")

    def override(self, *lines):
        folder = self.path("/etc/systemd/system/gpuq.service.d")
        folder.mkdir(exist_ok=True)
        (folder / "test.conf").write_text("\n".join(["[Service]", *lines, ""]))
        self.run("systemctl", "daemon-reload")

    def edit(self, name, old, new):
        text = self.path(name).read_text()
        assert old in text
        self.path(name).write_text(text.replace(old, new))

    def log(self):
        return self.run("journalctl", "--output", "cat")

    def await_log(self, text):
        wait_until(lambda: text in self.log(), f"'{text}' in the journal")

    def await_running(self):
        wait_until(lambda: self.unit("SubState") == "running", "the service")

    def user(self, name):
        """The CLI as an ordinary account with a new token, finding the service by itself."""
        token = self.ask("gpuq", "token", "add", name, *TOKENS)["token"]
        cli = ["setpriv", "--reuid=2000", "--regid=2000", "--clear-groups", "env",
               f"GPUQ_TOKEN={token}", "gpuq"]
        wait_until(lambda: self.attempt(*cli, "status").returncode == 0, "the token to work")
        return cli

    def processes(self):
        return self.attempt("pgrep", "--list-full", "--uid", "gpuq").stdout


@pytest.fixture
def bare_machine(tmp_path):
    packages.need_plain_build()
    need_programs("/lib/systemd/systemd", "setpriv", "pgrep")
    init = [SCRIPTS / "systemd", BUILD, ROOT]
    with control_group() as launcher, Machine(tmp_path, init, launcher) as machine:
        machine.boot()
        yield machine


@pytest.fixture
def machine(bare_machine):
    bare_machine.install()
    return bare_machine


def assert_knows_pi(machine, cli):
    assert math.isclose(machine.ask(*cli, *PI)["value"], math.pi, rel_tol=1e-14)


@contextlib.contextmanager
def job_in_hand(machine, cli, request):
    """Yields a function that waits for the job's answer."""
    with subprocess.Popen(machine.command(*cli, *request, "--json"), env=machine.env,
                          stdout=subprocess.PIPE) as client:
        try:
            wait_until(lambda: machine.ask(*ADMIN, "jobs")["jobs"], "the job")
            yield lambda: json.loads(client.communicate(timeout=PATIENCE)[0])
        finally:
            client.kill()


def test_the_service_outlives_a_worker_and_stops_cleanly(machine):
    machine.edit(SETTINGS, "#GPUQ_WORKERS=4", "GPUQ_WORKERS=2")
    machine.edit(CONFIG, "drain_time: 30s", "drain_time: 200ms")
    machine.edit(CONFIG, *PATIENT_HEARTBEAT)
    machine.systemctl("start")
    alice = machine.user("alice")
    assert_knows_pi(machine, alice)
    machine.ask(*alice, "eval", "squares", "n^2", "n=1:200000")  # large enough for both
    _, _, worker = (rank["pid"] for rank in machine.ask(*alice, "status")["ranks"])
    assert machine.run("ps", "-o", "user=", worker) == "gpuq"
    assert "Seccomp:\t2" in machine.run("cat", f"/proc/{worker}/status")

    # Stopped first, so that it is certain to die with the question in hand.
    machine.run("kill", "-STOP", worker)
    with job_in_hand(machine, alice, ["reduce", "sum(squares)", "--timeout", PATIENCE]) as answer:
        machine.run("kill", "-KILL", worker)
        assert answer()["results"][0]["value"] == 200_000 * 200_001 * 400_001 // 6
    assert machine.unit("NRestarts") == "0" and "with every worker" in machine.unit("StatusText")

    launcher = machine.unit("MainPID")
    machine.edit(CONFIG, "dimensions: 1000", "dimensions: none")
    assert machine.attempt("systemctl", "reload", "gpuq").returncode != 0
    machine.edit(CONFIG, "dimensions: none", "dimensions: 1")
    machine.systemctl("reload")
    wait_until(lambda: machine.ask(*alice, *PI, "y=0:1", exit=(0, 2))["status"] == "limit",
               "the new limit")
    assert machine.unit("MainPID") == launcher

    with job_in_hand(machine, alice, [*ENDLESS, "--reconnect", 0]) as answer:
        machine.systemctl("stop")
        assert answer()["status"] == "cancelled"
    assert (machine.unit("Result"), machine.unit("ExecMainStatus")) == ("success", "0")
    assert machine.processes() == ""
    assert list(machine.path("/dev/shm").iterdir()) == []
    assert "no daemon is running" in machine.ask(*alice, "status", exit=4)["message"]


def test_a_bad_config_is_not_tried_again(machine):
    for name, sound, bad, message in [
        (CONFIG, "drain_time: 30s", "drain_time: 30", "drain_time: '30' is not a time"),
        (SETTINGS, "#GPUQ_WORKERS=4", "GPUQ_WORKERS=four", "'four', which is not a count"),
        (SETTINGS, "#GPUQ_HOSTFILE=/etc", "GPUQ_HOSTFILE=/no", "cannot read the hostfile /no/"),
        (SETTINGS, "#GPUQ_MPIRUN=/opt", "GPUQ_MPIRUN=/no", "cannot find /no/openmpi"),
    ]:
        machine.edit(name, sound, bad)
        assert machine.attempt("systemctl", "start", "gpuq").returncode != 0
        assert (machine.unit("SubState"), machine.unit("ExecMainStatus")) == ("failed", "78")
        machine.await_log(message)
        machine.edit(name, bad, sound)


@pytest.mark.slow
def test_a_start_that_fails_is_tried_again_after_a_pause(machine):
    machine.edit(CONFIG, "backend: auto", "backend: cpu")
    machine.edit(CONFIG, "kernels: auto", "kernels: compiled")
    machine.edit(CONFIG, "compiler: cc", "compiler: late-cc")
    assert machine.attempt("systemctl", "start", "gpuq").returncode != 0
    machine.await_log("the last start failed")
    machine.run("ln", "-s", "cc", "/usr/bin/late-cc")
    machine.await_running()
    assert machine.unit("NRestarts") == "1"


@pytest.mark.slow
def test_the_watchdog_spares_an_idle_pool_and_restarts_a_frozen_supervisor(machine):
    machine.override("WatchdogSec=4")
    machine.systemctl("start")
    wait_until(lambda: machine.ask(*ADMIN, "status")["uptime_seconds"] > 10, "idle time")
    for rank in (1, 0):
        machine.run("kill", "-STOP", machine.ask(*ADMIN, "status")["ranks"][rank]["pid"])
        assert_knows_pi(machine, [*ADMIN, "--reconnect", PATIENCE])
    assert machine.unit("NRestarts") == "0"

    machine.run("kill", "-STOP", machine.unit("MainPID"))
    wait_until(lambda: machine.unit("NRestarts") == "1", "the watchdog")
    machine.await_running()
    assert_knows_pi(machine, ADMIN)


@pytest.mark.slow
def test_upgrading_and_purging_keep_the_arrays(machine):
    machine.run("systemctl", "enable", "--now", "gpuq")
    machine.ask(*ADMIN, "eval", "kept", "n", "n=1:100")
    machine.edit(CONFIG, "dimensions: 1000", "dimensions: 7")
    launcher = machine.unit("MainPID")
    machine.install()
    assert machine.unit("MainPID") not in ("0", launcher)
    assert "dimensions: 7" in machine.path(CONFIG).read_text()
    assert machine.ask(*ADMIN, "reduce", "sum(kept)")["results"][0]["value"] == 5050

    machine.run("dpkg", "--purge", "--no-triggers", "gpuq", "gpuq-client")
    assert machine.processes() == ""
    assert machine.run("find", "/etc", "/var/cache", "/usr/bin", "-name", "gpuq*") == ""
    assert list(machine.path("/var/lib/gpuq/arrays").glob("*kept*"))


@pytest.mark.slow
def test_the_tarball_makes_a_service_under_any_prefix(bare_machine):
    machine, prefix = bare_machine, "/usr/opt/gpuq"
    machine.path(prefix).mkdir(parents=True)
    packages.unpack_tarball(machine.path(prefix))
    machine.run("sh", "-ec", f"""
        systemd-sysusers {prefix}/lib/sysusers.d/gpuq.conf
        cp -r {prefix}/share/gpuq/etc /etc/gpuq
        ln -s /run/gpuq/contact.yaml /etc/gpuq/
        systemctl enable {prefix}/lib/systemd/system/gpuq.service""")
    machine.override(f"ExecSearchPath={prefix}/bin:/usr/bin")
    machine.env["PATH"] += f":{prefix}/bin"
    machine.systemctl("start")
    assert_knows_pi(machine, machine.user("alice"))
    machine.systemctl("reload")
    assert "not found" not in machine.log()


@pytest.mark.slow
def test_the_service_reaches_other_hosts_by_ssh(machine):
    need_programs("/usr/sbin/sshd", "ssh", "ssh-keygen", "ssh-keyscan")
    machine.add_hosts()
    machine.run("sh", "-ec", """
        mkdir -p /run/sshd
        ssh-keygen -q -t ed25519 -N '' -f /run/host_key
        for host in node1 node2; do
            ip netns exec $host unshare -u sh -c "hostname $host; /usr/sbin/sshd -h /run/host_key"
        done
        usermod --shell /bin/sh gpuq
        runuser -u gpuq -- sh -ec '
            ssh-keygen -q -t ed25519 -N "" -f ~/.ssh/id_ed25519
            cd ~/.ssh
            cp id_ed25519.pub authorized_keys
            until ssh-keyscan node1 node2 >known_hosts && grep -q node1 known_hosts; do :; done'""")
    machine.edit("/etc/gpuq/hostfile", "slots=2\n", "slots=2\nnode1 slots=1\nnode2 slots=1\n")
    machine.edit(SETTINGS, "#GPUQ_HOSTFILE", "GPUQ_HOSTFILE")
    machine.edit(SETTINGS, "#GPUQ_MPIRUN_OPTIONS", "GPUQ_MPIRUN_OPTIONS")
    machine.edit(SETTINGS, "10.0.0.0/24", "10.77.0.0/24 --mca plm_rsh_no_tree_spawn 1")
    machine.edit(CONFIG, *PATIENT_HEARTBEAT)
    machine.systemctl("start")
    wait_until(lambda: not machine.ask(*ADMIN, "status")["degraded"], "every host")
    ranks = machine.ask(*ADMIN, "status")["ranks"]
    assert [rank["host"] for rank in ranks] == ["sandbox", "sandbox", "node1", "node2"]

    machine.systemctl("reload")
    machine.await_log("reloaded the limits")
    assert_knows_pi(machine, ADMIN)
    assert machine.unit("NRestarts") == "0"

    alice = machine.user("alice")
    machine.run("kill", "-STOP", ranks[-1]["pid"])
    on_every_worker = [*ENDLESS[:-1], "1e8", "--timeout", PATIENCE]
    with job_in_hand(machine, alice, on_every_worker) as answer:
        machine.run("kill", "-KILL", ranks[-1]["pid"])
        assert math.isclose(answer()["value"], math.pi, rel_tol=1e-14)
    machine.await_running()
    machine.systemctl("stop")
    assert machine.unit("Result") == "success"
    wait_until(lambda: "gpuqd" not in machine.processes(), "the remote ranks to end")
