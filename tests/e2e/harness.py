"""Real daemons under mpirun, and the CLI that talks to them."""

import http.client
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("GPUQ_BUILD", "build")).resolve()
GPUQ = BUILD / "bin" / "gpuq"
GPUQD = BUILD / "bin" / "gpuqd"
CORPUS = ROOT / "tests" / "corpus"
SANITIZERS = re.search(r"\nGPUQ_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
IS_SANITIZED = bool(SANITIZERS)

# Shared by every daemon, of any build: compiling takes most of the tests' time.
KERNEL_CACHE = Path(os.environ.get("GPUQ_TEST_CACHE", ROOT / "build" / "test-kernels"))

# CUDA needs the shadow gap. The leak check may crash on its guess at a loaded library's TLS.
ASAN_OPTIONS = "protect_shadow_gap=0:handle_segv=2:intercept_tls_get_addr=0"

PATIENCE = 120
COMPILED = {"kernels": "compiled"}
WITH_METRICS = {"metrics": {"listen": "127.0.0.1:0"}}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def clean_environment(home):
    """No daemon of the user's own can be reached from it."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GPUQ_")}
    env["GPUQ_HOME"] = str(home)
    # Open MPI starts far sooner without probing for fabrics.
    env.setdefault("OMPI_MCA_pml", "ob1")
    env.setdefault("OMPI_MCA_btl", "^ofi,openib,uct")
    suppressions = Path(__file__).parent / "sanitizers"
    env.setdefault("ASAN_OPTIONS", ASAN_OPTIONS)
    env.setdefault("LSAN_OPTIONS", f"suppressions={suppressions}/leaks.txt:print_suppressions=0")
    env.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    env.setdefault("TSAN_OPTIONS", f"suppressions={suppressions}/races.txt")
    return env


def wait_until(condition, what, timeout=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def resident_bytes(pid):
    """0 once the process has ended."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except (FileNotFoundError, ProcessLookupError, IndexError):
        return 0


def main_thread_seconds(pid):
    """Of CPU time, which other programs do not add to."""
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def run_cli(env, *arguments, timeout=PATIENCE, **options):
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([GPUQ, *map(str, arguments)], env=env, capture_output=True,
                          timeout=timeout, **options)


def refuse_constant(word):
    raise ValueError(f"bare {word} is not JSON")


def parse_answer(done, exit=0):
    """`exit` may be several codes."""
    allowed = (exit,) if isinstance(exit, int) else exit
    assert done.returncode in allowed, f"exit {done.returncode}: {done.stdout}{done.stderr}"
    return json.loads(done.stdout, parse_constant=refuse_constant)


class DaemonFailed(Exception):
    """It ended instead of becoming ready; the argument is its log."""


class Daemon:
    """A head and `workers` workers; with none, a single process without mpirun.

    `rank_prefix` is a command that each rank runs under.
    """

    kernels = "auto"  # unless the config says otherwise; pytest's --kernels sets it

    def __init__(self, home, backend, workers=1, config=None, env=None, rank_prefix=()):
        self.home = Path(home)
        self.backend = backend
        self.workers = workers
        self.env = clean_environment(home) | (env or {})
        self.rank_prefix = list(rank_prefix)
        self.config_path = self.home / "gpuqd.yaml"
        self.log_path = self.home / "test.log"
        self.config = {"listen": "127.0.0.1:0", "backend": backend, "state_dir": str(home),
                       "cache_dir": str(KERNEL_CACHE), "kernels": self.kernels} | (config or {})
        self.process = None
        self.handles = []

    def write_config(self):
        self.config_path.write_text(yaml.safe_dump(self.config))

    def start(self):
        self.write_config()
        contact_path = Path(self.config["state_dir"]) / "contact.yaml"
        contact_path.unlink(missing_ok=True)
        command = [*self.rank_prefix, GPUQD, "--config", self.config_path]
        if self.workers:
            ranks = self.workers + (not self.config.get("head_computes"))
            command = [*MPIRUN, "-np", str(ranks), *command]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log, start_new_session=True)
        try:
            self.await_ready(contact_path)
        except BaseException:
            self.kill()
            raise
        return self

    def await_ready(self, contact_path):
        wait_until(lambda: contact_path.exists() or self.process.poll() is not None, "the daemon")
        if self.process.poll() is not None:
            raise DaemonFailed(self.log())
        contact = yaml.safe_load(contact_path.read_text())
        self.address, self.token = contact["server"], contact["token"]
        self.pids = [rank["pid"] for rank in self.ask("status")["ranks"]]
        self.handles = [ProcessHandle(pid) for pid in self.pids]

    def log(self):
        return self.log_path.read_text(errors="replace")

    def http(self, path, method="GET"):
        """The status and text from the metrics port, for which it needs WITH_METRICS."""
        address = re.findall(r"metrics are at http://(.*?)/", self.log())[-1]
        connection = http.client.HTTPConnection(address, timeout=PATIENCE)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metrics(self):
        """By name, with the labels as they are written."""
        samples = [line.rpartition(" ") for line in self.http("/metrics")[1].splitlines()]
        return {name: float(value) for name, _, value in samples if not name.startswith("#")}

    def launches(self):
        """The steps so far, by the form of their kernel."""
        metrics = self.metrics()
        return {form: metrics[f'gpuq_launches_total{{form="{form}"}}']
                for form in ("interpreted", "compiled")}

    def await_compiles(self):
        wait_until(lambda: not self.metrics()["gpuq_compiles_pending"], "the compiles")

    def run(self, *arguments, **options):
        return run_cli(options.pop("env", self.env), *arguments, **options)

    def ask(self, *arguments, exit=0, **options):
        return parse_answer(self.run("--json", *arguments, **options), exit)

    def spawn(self, *arguments):
        """The CLI, left running."""
        return subprocess.Popen([GPUQ, *map(str, arguments)], env=self.env, text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE)

    def run_program(self, name, *arguments, timeout=PATIENCE):
        """A program of e2e/programs, which must succeed."""
        done = subprocess.run([BUILD / "tests" / name, *map(str, arguments)], env=self.env,
                              capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def wait(self):
        """For the daemon to end by itself, with all its ranks. Returns its exit code."""
        code = self.process.wait(PATIENCE)
        for handle in self.handles:
            wait_until(handle.has_ended, "a rank to end")
        self.handles = []
        return code

    def kill(self):
        """With SIGKILL. mpirun is left to clear its shared memory away."""
        for handle in self.handles:
            handle.kill()
        if not self.handles:
            self.process.terminate()
        self.wait()

    def stop(self):
        """Drains it, and checks that it ends cleanly."""
        if self.process.poll() is not None:
            self.wait()
        elif not self.handles:
            self.kill()
        else:
            try:
                os.kill(self.pids[0], signal.SIGUSR1)
                assert self.wait() == 0, self.log()
            except (subprocess.TimeoutExpired, ProcessLookupError):
                self.kill()
                raise
        assert not re.search("[a-z]Sanitizer|runtime error:", self.log()), self.log()

    def restart(self, workers=None):
        self.stop()
        if workers is not None:
            self.workers = workers
        return self.start()


class ProcessHandle:
    """A rank, which is not this process's child, so that its pid may pass to another."""

    def __init__(self, pid):
        self.pid = pid
        self.started = self.read_stat()[19]

    def read_stat(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()

    def has_ended(self):
        try:
            fields = self.read_stat()
        except (FileNotFoundError, ProcessLookupError):
            return True
        return not fields or fields[0] == "Z" or fields[19] != self.started

    def kill(self):
        if not self.has_ended():
            os.kill(self.pid, signal.SIGKILL)
