"""Throwaway machines made of namespaces, for tests that install things or need several hosts."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, clean_environment, parse_answer, wait_until

SCRIPTS = Path(__file__).parent / "sandbox"
UNSHARE = ["unshare", "--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--fork",
           "--kill-child", "--mount-proc"]
# Unlike sleep, a shell that waits reaps the orphans that come to process 1.
IDLE = ["sh", "-c", "sleep infinity & wait"]


def need_programs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")


def need_success(what, *command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"cannot {what}: {done.stderr.strip()}")


class Sandbox:
    """Every process in it ends when it closes. `launcher` is a command that it starts under."""

    def __init__(self, folder, init=IDLE, launcher=()):
        need_programs("unshare", "nsenter", "ip")
        if os.geteuid() != 0:
            pytest.skip("needs root, to make namespaces")
        need_success("make namespaces and overlays", *UNSHARE, "sh", "-ec",
                     "mount -t tmpfs t /run; mkdir /run/u /run/w;"
                     "mount -t overlay -o lowerdir=/etc,upperdir=/run/u,workdir=/run/w o /etc")
        self.env = clean_environment(folder)
        ready = folder / "sandbox.ready"
        self.process = subprocess.Popen([*launcher, *UNSHARE, SCRIPTS / "machine", ready, *init],
                                        stdin=subprocess.DEVNULL, cwd="/")
        try:
            wait_until(lambda: ready.exists() or self.process.poll() is not None, "a sandbox")
            assert self.process.poll() is None
            self.pid = int(subprocess.check_output(["pgrep", "-P", str(self.process.pid)]))
        except BaseException:
            self.process.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait(PATIENCE)

    def path(self, inside):
        """Reaches a file of the sandbox, by a path without absolute links."""
        return Path(f"/proc/{self.pid}/root{inside}")

    def command(self, *words):
        return ["nsenter", "--all", "--target", str(self.pid), *map(str, words)]

    def attempt(self, *words, **options):
        return subprocess.run(self.command(*words), env=self.env, capture_output=True, text=True,
                              timeout=PATIENCE, **options)

    def run(self, *words, **options):
        """Returns the output of a command, which must succeed."""
        done = self.attempt(*words, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def ask(self, *words, exit=0):
        """`words` run the CLI."""
        return parse_answer(self.attempt(*words, "--json"), exit)

    def spawn(self, *words, log):
        with log.open("a") as output:
            return subprocess.Popen(self.command(*words), env=self.env, stdin=subprocess.DEVNULL,
                                    stdout=output, stderr=output)

    def add_hosts(self):
        """node1 to node3; see sandbox/hosts."""
        need_success("make a virtual network", "unshare", "--net", "sh", "-c",
                     "ip link add type bridge && ip link add type veth")
        self.run("sh", input=(SCRIPTS / "hosts").read_text())


@contextlib.contextmanager
def control_group():
    """Yields a command that runs its arguments in a new one."""
    mounts = subprocess.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], capture_output=True,
                            text=True).stdout.split()
    if not mounts:
        pytest.skip("needs cgroup2")
    group = f"{mounts[0]}/gpuq-test.{os.getpid()}"
    need_success("make a control group", "mkdir", group)
    try:
        yield ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
    finally:
        remove = ["find", group, "-depth", "-type", "d", "-delete"]
        wait_until(lambda: subprocess.run(remove).returncode == 0, "the control group to empty")
