"""Pools under their supervisor: on this host, and on the hosts of a sandbox."""

import os
import re
import signal
import subprocess

import yaml

from harness import (GPUQ, GPUQD, KERNEL_CACHE, PATIENCE, Daemon, DaemonFailed, ProcessHandle,
                     wait_until)
from sandboxes import SCRIPTS, Sandbox

ON = SCRIPTS / "on"
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def assert_no_sanitizer_spoke(log):
    assert not re.search("[a-z]Sanitizer|runtime error:", log), log


class Supervised(Daemon):
    """`process` is the supervisor. Without `workers`, it counts the GPUs."""

    def spawn_supervisor(self, *command):
        self.write_config()
        counted = ["--workers", str(self.workers)] if self.workers else []
        command = command or [GPUQD, "--supervise", "--config", self.config_path, *counted]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(command, env=self.env | AS_ROOT, stdout=log, stderr=log,
                                            stdin=subprocess.DEVNULL, start_new_session=True)

    def start(self, *command):
        self.spawn_supervisor(*command)
        self.await_ready(self.home / "contact.yaml")
        return self

    def ranks(self):
        """Those of now, once there are any."""
        status = self.ask("status", "--reconnect", PATIENCE)
        self.handles = [ProcessHandle(rank["pid"]) for rank in status["ranks"]]
        return self.handles

    def await_log(self, text, count=1):
        wait_until(lambda: self.log().count(text) >= count, f"'{text}' in the log")

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGUSR1)
            assert self.wait() == 0, self.log()
        assert_no_sanitizer_spoke(self.log())

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure and self.process and self.process.poll() is None:
            print(self.log())
            self.process.terminate()
            self.process.terminate()
            self.process.wait(PATIENCE)
        self.stop()


class Cluster(Sandbox):
    """The head and a worker on node1, and a worker on each of node2 and node3."""

    CLI = ["ip", "netns", "exec", "node1", GPUQ]

    def __init__(self, home, backend):
        super().__init__(home)
        self.home, self.log = home, home / "test.log"
        self.config_path = home / "gpuqd.yaml"
        self.config = {"backend": backend, "cache_dir": str(KERNEL_CACHE)}
        # Open MPI 4 reads the first, and 5 the second.
        self.env |= {"OMPI_MCA_plm_rsh_agent": str(ON), "PRTE_MCA_plm_ssh_agent": str(ON),
                     "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", **AS_ROOT}

    def launch(self, *command, **settings):
        """Runs the command on node1, and returns once the daemon is ready."""
        self.config_path.write_text(yaml.safe_dump(self.config | settings))
        self.launcher = self.spawn(ON, "node1", "exec", *command, "--config", self.config_path,
                                   log=self.log)
        contact = self.home / "contact.yaml"
        wait_until(lambda: contact.exists() or self.launcher.poll() is not None, "the daemon")
        if self.launcher.poll() is not None:
            raise DaemonFailed(self.log.read_text())

    def supervise(self, hosts="node1 slots=2\nnode2 slots=1\nnode3 slots=1\n", **settings):
        (self.home / "hostfile").write_text(hosts)
        self.launch(GPUQD, "--supervise", "--hostfile", self.home / "hostfile", **settings)

    def gpuq(self, *words, exit=0):
        return self.ask(*self.CLI, *words, exit=exit)

    def status(self):
        return self.gpuq("status", "--reconnect", PATIENCE)

    def worker_hosts(self):
        return [rank["host"] for rank in self.status()["ranks"] if rank["computes"]]

    def signal_worker(self, host, name):
        pid = [rank["pid"] for rank in self.status()["ranks"] if rank["host"] == host][-1]
        self.run("kill", f"-{name}", pid)

    def set_link(self, host, state):
        self.run("ip", "link", "set", host.replace("node", "port"), state)

    def shut_down(self, host):
        """Its processes end, and those who would log in wait until it boots."""
        self.path(f"/run/{host}.env").write_text(
            f"while grep -q while /run/{host}.env; do sleep 0.1; done\n")
        self.attempt("sh", "-c", f"kill -KILL $(ip netns pids {host})")

    def boot(self, host):
        self.set_variables(host, {})
        self.set_link(host, "up")

    def set_variables(self, host, variables):
        """For the processes that start on that host from now on."""
        self.path(f"/run/{host}.env").write_text(
            "".join(f"export {name}={value}\n" for name, value in variables.items()))

    def await_log(self, text):
        wait_until(lambda: text in self.log.read_text(), f"'{text}' in the log")

    def down(self):
        self.gpuq("down")
        assert self.launcher.wait(PATIENCE) == 0, self.log.read_text()
        assert_no_sanitizer_spoke(self.log.read_text())


def open_descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
