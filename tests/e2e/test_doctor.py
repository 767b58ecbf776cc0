"""`gpuq doctor`, on a live pool and on a host where none answers."""

import shutil

import pytest

from harness import GPUQ, KERNEL_CACHE, clean_environment, parse_answer, run_cli


def verdicts(answer):
    for finding in answer["findings"]:
        assert finding["detail"] and bool(finding["remedy"]) == (finding["verdict"] != "fine")
    return {finding["check"]: finding["verdict"] for finding in answer["findings"]}


def detail(answer, check):
    return next(finding["detail"] for finding in answer["findings"] if finding["check"] == check)


def test_sound_pool_has_no_fault(pool):
    answer = pool.ask("doctor")
    found = verdicts(answer)
    for check in ["device", "known answer", "send and receive", "broadcast", "allreduce"]:
        assert found[check] == "fine"
    assert "fault" not in found.values() and answer["status"] in ("fine", "warning")
    assert "rank 1" in detail(answer, "device")


def test_refused_token_is_explained(pool):
    done = pool.run("doctor", env=pool.env | {"GPUQ_SERVER": pool.address, "GPUQ_TOKEN": "wrong"})
    assert done.returncode == 4
    assert done.stdout.startswith("fault") and "to mend it: ask an admin" in done.stdout


@pytest.fixture
def doctor(backend, tmp_path):
    """With a contact file of its own, so that it never reaches the host's system service."""
    config = tmp_path / "gpuqd.yaml"

    def ask(settings="", **variables):
        config.write_text(f"backend: {backend}\ncache_dir: {KERNEL_CACHE}\n{settings}")
        done = run_cli(clean_environment(tmp_path) | variables, "doctor", "--json", "--config",
                       config, "--contact", tmp_path / "absent.yaml")
        return parse_answer(done, exit=4)

    return ask


def test_sound_host_lacks_only_a_daemon(doctor, tmp_path):
    (tmp_path / "contact.yaml").write_text("server: gone:1\npid: 1\n")
    answer = doctor()
    found = verdicts(answer)
    assert answer["status"] == "unreachable" and "`gpuq up`" in answer["findings"][0]["remedy"]
    assert [check for check in found if found[check] == "fault"] == ["daemon"]
    assert [found[check] for check in ["contact", "mpirun", "start", "known answer"]] == [
        "warning", "fine", "fine", "fine"]


def test_each_obstacle_is_named(doctor, tmp_path):
    (tmp_path / "file").touch()
    launcher = tmp_path / "mpirun"
    launcher.write_text("#!/bin/sh\necho 'no slots for gpuqd here' >&2\n")
    launcher.chmod(0o755)
    answer = doctor("step_time: 5", GPUQ_HOME=str(tmp_path / "file" / "home"), PATH=str(tmp_path))
    assert verdicts(answer) == {"daemon": "fault", "home": "fault", "gpuqd": "fine",
                                "mpirun": "fault", "start": "fault"}
    assert f"{tmp_path}/file is not a directory" in detail(answer, "home")
    assert "no slots" in detail(answer, "mpirun")
    assert "step_time" in detail(answer, "start")


def test_client_installed_alone_says_so(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").symlink_to(GPUQ.parents[1] / "lib")
    monkeypatch.setattr("harness.GPUQ", shutil.copy(GPUQ, tmp_path / "bin"))
    done = run_cli(clean_environment(tmp_path) | {"PATH": str(tmp_path)}, "doctor", "--json",
                   "--contact", tmp_path / "absent.yaml")
    assert verdicts(parse_answer(done, exit=4))["gpuqd"] == "fault"
