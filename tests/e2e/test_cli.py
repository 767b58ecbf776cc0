"""What the CLI prints for a real daemon's answers, in a pipe and on a terminal."""

import math
import os
import pty
import signal
import subprocess

import numpy as np
import pytest

from harness import GPUQ, PATIENCE, parse_answer, wait_until

LINE = ["a + b*x", "x=0:1", "--param", "a=1", "--param", "b=2"]
ENDLESS = ["integrate", *LINE, "--method", "midpoint", "--points", "4e15"]


def heed_interrupts():
    """Tests that run in the background inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def on_terminal(pool, *arguments, interrupt_at=None):
    """The exit code, and all that was shown."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen([GPUQ, *arguments], env=pool.env | {"LC_ALL": "C.UTF-8"},
                               stdin=theirs, stdout=theirs, stderr=theirs,
                               preexec_fn=heed_interrupts)
    os.close(theirs)
    shown = b""
    try:
        while piece := os.read(ours, 4096):
            shown += piece
            if interrupt_at and interrupt_at in shown:
                process.send_signal(signal.SIGINT)
                interrupt_at = None
    except OSError:  # how a terminal ends
        pass
    os.close(ours)
    return process.wait(PATIENCE), shown.decode().replace("\r\n", "\n")


def test_value_alone_goes_to_standard_output(pool):
    fixed = ["integrate", *LINE, "--method", "midpoint", "--points", "8"]
    done = pool.run(*fixed)
    assert done.stdout == "2.0\n"
    assert "midpoint" in done.stderr and f"{pool.backend}, 2 workers" in done.stderr
    assert pool.run("--quiet", *fixed).stderr == ""


def test_fields_of_an_integral(pool):
    answer = pool.ask("integrate", *LINE, "--method=midpoint", "--points=8", "--per-worker")
    assert 0 < answer.pop("seconds") < PATIENCE
    assert sum(answer.pop("per_worker")) == 2
    assert answer == {"value": 2.0, "error": None, "status": "fixed", "method": "midpoint",
                      "evaluations": 8, "backend": pool.backend, "workers": 2}
    assert isinstance(answer["value"], float)


def test_formula_may_start_with_a_minus_or_come_from_a_file(pool):
    rule = ["x=0:2", "--method", "midpoint", "--points", "8"]
    assert pool.ask("integrate", "-x", *rule)["value"] == -2
    assert pool.ask("integrate", "y = x; -y", *rule)["value"] == -2
    assert pool.ask("integrate", "-f", "-", *rule, input="\ufeff# down\n-x\n")["value"] == -2


def test_parameters_and_sweep_ends_may_use_parameters(pool):
    answer = pool.ask("integrate", "a + b*x", "x=0:1", "--param", "c=1-e^2", "--param", "e=0.5",
                      "--param", "a=4*c", "--sweep", "b=e:a:2")
    assert answer["sweep"] == {"b": [0.5, 3.0]}
    assert answer["value"] == pytest.approx([3.25, 4.5], rel=1e-14)


def test_an_integer_parameter_is_not_rounded_unasked(pool):
    query = "reduce", "max(n*p)", "n=1:1", "--param"
    for value in (2**53 + 1, -(2**63 - 1)):
        assert "rounds" in pool.ask(*query, f"p={value}", exit=2)["message"]
    for value in (2**53, f"{2**53 + 1}.0"):
        assert pool.ask(*query, f"p={value}")["results"][0]["value"] == 2**53


def test_a_parameter_cannot_use_a_swept_name(pool):
    answer = pool.ask("integrate", "b*x", "x=0:1", "--param", "b=1-e^2", "--sweep", "e=0:1:3",
                      exit=2)
    assert "cannot use e, which is swept" in answer["message"]


def test_parameters_and_sweep_ends_may_be_formulas(pool):
    answer = pool.ask("integrate", "a + b*x", "x=0:1", "--param", "a=pi/2", "--sweep", "b=-e:2^3:2")
    assert answer["sweep"]["b"] == [-math.e, 8]
    assert answer["value"] == pytest.approx([(math.pi - math.e) / 2, math.pi / 2 + 4], rel=1e-10)
    for wrong, words in [("a=1,5", "--param"), ("a=tau", "tau")]:
        assert words in pool.ask("integrate", "a", "x=0:1", "--param", wrong, exit=2)["message"]


def test_missed_tolerance_prints_the_estimate_and_exits_3(pool):
    done = pool.run("integrate", "sin(1/x)", "x=0:1", "--max-evals", "3000", "--quiet")
    assert done.returncode == 3
    assert float(done.stdout) == pytest.approx(0.504067, abs=0.1)  # sin 1 - Ci 1
    assert "tolerance is not met" in done.stderr


def test_sweep_as_json_text_and_plot(pool):
    sweep = ["integrate", "a + b*x", "x=0:1", "--sweep", "a=0.1:3:50", "--sweep", "b=2:2:50"]
    swept = np.linspace(0.1, 3, 50)
    answer = pool.ask(*sweep)
    assert answer["sweep"] == {"a": list(swept), "b": [2] * 50}
    assert answer["value"] == pytest.approx(swept + 1, rel=1e-10)
    assert (answer["items"], answer["missed"], answer["statuses"]) == (50, 0, ["converged"] * 50)

    header, *rows = [line.split("\t") for line in pool.run(*sweep).stdout.splitlines()]
    assert header == ["a", "b", "value", "error", "status"]
    assert [float(row[2]) for row in rows] == answer["value"]

    code, shown = on_terminal(pool, *sweep)
    assert code == 0 and "21 of 50 rows" in shown
    plot = [line.split("|")[1] for line in shown.splitlines() if "|" in line]
    assert plot[0].endswith("*") and plot[-1].startswith("*")


def test_reductions_in_text(pool):
    several = ["reduce", "sum(n)", "count()", "n=1:100"]
    assert pool.run(*several).stdout == "5050.0\n100\n"
    assert on_terminal(pool, *several)[1].startswith("sum(n) = 5050.0\ncount() = 100\n")
    keyed = pool.run("reduce", "sum(n)", "n=1:100", "--by", "n%2").stdout
    assert keyed.split() == ["key", "value", "0", "2550.0", "1", "2500.0"]


def test_histogram_has_edges_and_bars(pool):
    histogram = ["reduce", "hist(sqrt(n),1,5,2)", "n=0:30"]
    [result] = pool.ask(*histogram)["results"]
    assert result == {"expr": histogram[1], "value": [8, 17], "edges": [1, 3, 5], "below": 1,
                      "above": 5, "nan": 0}
    assert "█" not in pool.run(*histogram).stdout
    short, tall = [line.count("█") for line in on_terminal(pool, *histogram)[1].splitlines()[1:3]]
    assert short == math.floor(tall * 8 / 17) > 0


def test_status_and_devices_describe_the_ranks(pool):
    status = pool.ask("status")
    assert [(rank["rank"], rank["computes"]) for rank in status["ranks"]] == [
        (0, False), (1, True), (2, True)]
    assert (status["backend"], status["server"]) == (pool.backend, pool.address)
    assert str(pool.pids[2]) in pool.run("status").stdout

    devices, text = pool.ask("devices")["devices"], pool.run("devices").stdout
    assert [device["rank"] for device in devices] == [1, 2]
    for device in devices:
        assert 0 < device["free_memory_bytes"] <= device["total_memory_bytes"]
        assert device["name"] in text
        assert device["warp_size"] == 32 if pool.backend == "cuda" else device["threads"] > 0


def test_ctrl_c_ends_the_job_and_wipes_the_bar(pool):
    code, shown = on_terminal(pool, *ENDLESS, interrupt_at=b"0%")
    assert code == 5
    assert shown.split("\r\x1b[K")[-1].startswith("gpuq: ")
    wait_until(lambda: not pool.ask("jobs")["jobs"], "the job to go")


def test_ctrl_c_between_requests_ends_the_command(pool):
    with subprocess.Popen([GPUQ, "integrate", "a", "x=0:1", "--param", "b=pi", "--sweep", "a=@-"],
                          env=pool.env, stdin=subprocess.PIPE,
                          preexec_fn=heed_interrupts) as command:
        command.stdin.write(b"1\n" * 100000)  # more than a pipe holds, so it is reading by now
        command.stdin.flush()
        command.send_signal(signal.SIGINT)
        assert command.wait(PATIENCE) == -signal.SIGINT


def test_job_is_listed_and_cancelled(pool):
    with pool.spawn(*ENDLESS, "--json") as waiting:
        try:
            [job] = wait_until(lambda: pool.ask("jobs")["jobs"], "the job")
            assert job["kind"] == "integrate" and "a + b*x" in pool.run("jobs").stdout
            pool.ask("cancel", job["id"])
            assert '"status": "cancelled"' in waiting.communicate(timeout=PATIENCE)[0]
            assert waiting.returncode == 5
        finally:
            waiting.kill()
    assert pool.ask("cancel", job["id"], exit=2)["status"] == "not_found"


def test_timeout_without_an_estimate_exits_5(pool):
    assert pool.ask(*ENDLESS, "--timeout", "0.05", exit=5)["status"] == "timeout"


def test_ways_to_name_a_daemon(pool, tmp_path):
    def status(*arguments, exit=0, **variables):
        env = pool.env | {"GPUQ_HOME": str(tmp_path)} | variables
        return parse_answer(pool.run("status", "--json", *arguments, env=env), exit)

    contact = pool.home / "contact.yaml"
    assert status("--contact", contact, GPUQ_TOKEN="passed over")["server"] == pool.address
    assert status("--server", pool.address, GPUQ_TOKEN=pool.token, GPUQ_SERVER=":")["admin"]
    assert status("--contact", "none", GPUQ_SERVER=pool.address, GPUQ_TOKEN=pool.token)["admin"]
    assert status("--contact", tmp_path / "none", exit=4)["status"] == "unreachable"
    assert "GPUQ_TOKEN" in status("--server", pool.address, exit=4)["message"]
    assert status("--server", pool.address, GPUQ_TOKEN="wrong", exit=4)["status"] == "auth"

    (tmp_path / "contact.yaml").write_text(f"server: {pool.address}\nfuture: [1]\n")
    (tmp_path / "token").write_text(pool.token + "\n")
    assert status()["admin"]


def test_token_works_from_its_adding_to_its_revoking(pool):
    def ask_as(token):
        env = pool.env | {"GPUQ_SERVER": pool.address, "GPUQ_TOKEN": token}
        return pool.ask("status", env=env, exit=(0, 4))

    token = pool.run("token", "add", "visitor").stdout.strip()
    assert token not in (pool.home / "tokens").read_text()
    assert wait_until(lambda: ask_as(token).get("user"), "the token to work") == "visitor"
    assert {"user": "visitor", "admin": False} in pool.ask("token", "list")["tokens"]
    pool.ask("token", "add", "visitor", exit=2)
    assert pool.ask("token", "revoke", "visitor")["signalled"]
    wait_until(lambda: ask_as(token)["status"] == "auth", "the token to be refused")
    pool.ask("token", "revoke", "visitor", exit=2)
