"""`up`, `down` and `--local`, the same from the library, and TLS."""

import shutil
import subprocess

import pytest
import yaml

from harness import (BUILD, GPUQ, GPUQD, KERNEL_CACHE, MPIRUN, PATIENCE,
                     ProcessHandle, clean_environment, parse_answer, run_cli, wait_until)
from sandboxes import Sandbox

LINE = ["integrate", "a + b*x", "x=0:1", "--param", "a=1", "--param", "b=2", "--method", "midpoint"]


class Home:
    """A $GPUQ_HOME that is not there yet, and a config that shares the tests' kernels."""

    def __init__(self, folder, backend):
        self.path = folder / "new" / "home"
        self.env = clean_environment(self.path)
        self.config = folder / "gpuqd.yaml"
        self.config.write_text(yaml.safe_dump({"backend": backend, "cache_dir": str(KERNEL_CACHE)}))

    def ask(self, *arguments, exit=0):
        return parse_answer(run_cli(self.env, "--json", *arguments), exit)


@pytest.fixture
def home(backend, tmp_path):
    home = Home(tmp_path, backend)
    yield home
    run_cli(home.env, "down")


def test_up_and_down(home, backend):
    started = home.ask("up", "--workers", 2, "--config", home.config)
    assert (started["backend"], started["workers"]) == (backend, 2)
    ranks = [ProcessHandle(rank["pid"]) for rank in started["ranks"]]
    launcher = ProcessHandle(int(ranks[0].read_stat()[1]))
    supervisor = ProcessHandle(int(launcher.read_stat()[1]))
    assert (home.path / "contact.yaml").stat().st_mode & 0o777 == 0o600
    assert home.ask(*LINE, "--points", 8)["value"] == 2
    assert home.ask("up")["ranks"] == started["ranks"]
    assert "gpuq down" in home.ask("up", "--workers", 3, exit=2)["message"]

    home.env["GPUQ_SERVER"] = "not this one:"
    home.ask("down")
    assert all(process.has_ended() for process in [*ranks, launcher, supervisor])
    assert "integrate" in (home.path / "gpuqd.log").read_text()
    assert home.ask("down", exit=4)["status"] == "unreachable"


def test_a_dead_daemon_points_to_its_log(home):
    head = ProcessHandle(home.ask("up", "--config", home.config)["ranks"][0]["pid"])
    launcher = ProcessHandle(int(head.read_stat()[1]))
    ProcessHandle(int(launcher.read_stat()[1])).kill()
    wait_until(launcher.has_ended, "the ranks to follow their supervisor")
    assert str(home.path / "gpuqd.log") in home.ask("status", exit=4)["message"]
    assert "the end of its supervisor" in (home.path / "gpuqd.log").read_text()


@pytest.mark.parametrize("command", [["up"], ["--local", "status"]])
def test_daemon_that_will_not_start_gives_its_reason(home, command):
    home.config.write_text("bakend: cpu\n")
    message = home.ask(*command, "--config", home.config, exit=1)["message"]
    assert f"{home.config}:1: bakend" in message


def test_a_daemon_mends_its_contact_file_and_goes_with_its_home(home):
    head = ProcessHandle(home.ask("up", "--config", home.config)["ranks"][0]["pid"])
    (home.path / "contact.yaml").unlink()
    wait_until((home.path / "contact.yaml").exists, "the contact file")

    shutil.rmtree(home.path)
    successor = home.ask("up", "--config", home.config)
    wait_until(head.has_ended, "the first daemon to end")
    assert home.ask("status")["ranks"] == successor["ranks"]


@pytest.mark.parametrize("command", [["up", "--workers", "2"], ["--local", "status"]])
def test_a_daemon_starts_from_inside_another_job(home, command):
    srun = {"SLURM_JOB_ID": "7", "SLURM_JOBID": "7", "SLURM_STEP_ID": "0", "SLURM_STEPID": "0",
            "SLURM_NODELIST": "localhost", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "3",
            "SLURM_LOCALID": "3", "PMI_RANK": "3", "PMI_SIZE": "4"}
    inside = ["env", *map("=".join, srun.items()), GPUQ, "--json", *command,
              "--config", home.config]
    done = subprocess.run([*MPIRUN, "-np", "1", "true", ":", "-np", "1", *inside], env=home.env,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          timeout=PATIENCE)
    assert parse_answer(done)["workers"] == (2 if "up" in command else 1)


def test_up_starts_on_a_full_disk_and_names_a_full_tmpdir(home, tmp_path):
    with Sandbox(tmp_path) as box:
        box.env = home.env
        small = home.path
        box.run("sh", "-ec", f"mkdir -p {small}; mount -t tmpfs -o size=64k small {small};"
                             f"! cat /dev/zero >{small}/filler")
        box.ask(GPUQ, "up", "--config", home.config)
        assert box.ask(GPUQ, *LINE, "--points", 8)["value"] == 2
        box.run("rm", small / "filler")
        wait_until(lambda: not box.path(small / "contact.yaml").is_symlink(), "a real file")
        box.ask(GPUQ, "down")

        # An Open MPI that keeps nothing there starts all the same.
        box.run("sh", "-ec", "mkdir /run/small; mount -t tmpfs -o size=4m small /run/small")
        answer = box.ask("env", "TMPDIR=/run/small", GPUQ, "up", "--config", home.config,
                         exit=(0, 1))
        assert answer.get("workers") or "/run/small, where MPI keeps files" in answer["message"]


def test_local_daemon_leaves_nothing_behind(home):
    answer = home.ask("--local", "status", "--config", home.config)
    assert answer["workers"] == 1 and not (home.path / "contact.yaml").exists()
    with pytest.raises(FileNotFoundError):
        ProcessHandle(answer["ranks"][0]["pid"])


def test_local_daemon_does_not_outlive_a_killed_command(home):
    with subprocess.Popen([GPUQ, "--local", *LINE, "--points", "4e15", "--config", home.config],
                          env=home.env) as command:
        try:
            child = wait_until(lambda: subprocess.run(["pgrep", "-P", str(command.pid)],
                                                      capture_output=True).stdout, "the daemon")
            daemon = ProcessHandle(int(child))
        finally:
            command.kill()
    wait_until(daemon.has_ended, "the daemon to end")


def test_library_starts_loses_and_stops_daemons(home):
    done = subprocess.run([BUILD / "tests" / "library_daemons", GPUQD, home.config], env=home.env,
                          capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr


def test_queries_outlast_a_killed_worker(start_daemon):
    """They come before, during and after the second in which mpirun ends the other ranks."""
    daemon = start_daemon(1)
    daemon.ask("eval", "x", "n", "n=1:100")
    asked = []

    def ask():
        asked.append(daemon.spawn("reduce", "sum(x)", "--reconnect", PATIENCE, "--contact",
                                  daemon.home / "contact.yaml"))

    try:
        daemon.handles[1].kill()
        ask()
        wait_until(lambda: "stopping" in daemon.log() or daemon.handles[0].has_ended(), "the stop")
        ask()
        daemon.wait()
        ask()
        daemon.start()
        assert [command.communicate(timeout=PATIENCE)[0] for command in asked] == ["5050.0\n"] * 3
    finally:
        for command in asked:
            command.kill()


def make_certificate(folder, name, *more):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-keyout",
                    f"{name}.key", "-out", f"{name}.pem", *more], cwd=folder, check=True,
                   capture_output=True)
    return folder / f"{name}.pem"


def test_tls_is_verified(start_daemon, tmp_path):
    authority, stranger = (make_certificate(tmp_path, name) for name in ("authority", "stranger"))
    own = make_certificate(tmp_path, "own", "-CA", "authority.pem", "-CAkey", "authority.key",
                           "-addext", "subjectAltName=DNS:localhost")
    daemon = start_daemon(0, config={"tls": {"certificate": str(own),
                                             "key": str(tmp_path / "own.key")}})
    assert daemon.ask("status")["tls"]
    daemon.run_program("library_arrays")

    def status(host, certificate, exit):
        address = daemon.address.replace("127.0.0.1", host)
        trust = ["--certificate", certificate] if certificate else []
        return daemon.ask("status", "--server", address, *trust, exit=exit,
                          env=daemon.env | {"GPUQ_TOKEN": daemon.token})

    assert status("localhost", authority, 0)["tls"]
    assert status("127.0.0.1", own, 0)["tls"]
    assert "not for the host" in status("127.0.0.1", authority, 4)["message"]
    assert "not trusted" in status("localhost", stranger, 4)["message"]
    assert "TLS" in status("localhost", None, 4)["message"]
    assert "PEM" in status("localhost", daemon.config_path, 2)["message"]
