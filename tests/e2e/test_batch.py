"""The Slurm job script, as shipped, on a Slurm of two nodes."""

import math

import pytest
import yaml

import packages
from harness import PATIENCE, wait_until
from sandboxes import SCRIPTS, Sandbox, need_programs

pytestmark = pytest.mark.slow

SMALL = ["--ntasks-per-node=2", "--gpus-per-node=2"]


@pytest.fixture
def cluster(tmp_path):
    need_programs("slurmctld", "slurmd", "sbatch", "munged", "openssl")
    packages.unpack_tarball(tmp_path)
    with Sandbox(tmp_path) as cluster:
        cluster.env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                        "OMPI_MCA_btl": "self,tcp", "PATH": f"{tmp_path}/bin:{cluster.env['PATH']}"}
        cluster.add_hosts()
        assert cluster.spawn(SCRIPTS / "slurm", log=tmp_path / "slurm.log").wait() == 0
        yield cluster


def submit(cluster, home):
    """Returns once the daemon has left its contact file."""
    job = cluster.run("sbatch", "--parsable", "--chdir", home, *SMALL,
                      home / "share/gpuq/gpuqd.sbatch")
    wait_until(lambda: (home / "contact.yaml").exists() or has_ended(cluster, job), "the daemon")
    assert not has_ended(cluster, job), (home / f"gpuqd-{job}.log").read_text()
    return job


def has_ended(cluster, job):
    return not cluster.run("squeue", "--noheader", "--jobs", job)


def assert_ends_well(cluster, job, home):
    wait_until(lambda: has_ended(cluster, job), "the job to end")
    assert "JobState=COMPLETED" in cluster.run("scontrol", "show", "job", job)
    assert not (home / "contact.yaml").exists()


def test_a_slurm_job_serves_the_login_node_and_keeps_its_arrays(cluster, tmp_path):
    job = submit(cluster, tmp_path)
    assert yaml.safe_load((tmp_path / "contact.yaml").read_text())["server"].startswith("node1:")
    status = cluster.ask("gpuq", "status")
    assert status["tls"] and status["workers"] == 4
    assert [rank["host"] for rank in status["ranks"]] == ["node1", "node1", "node2", "node2"]
    for rank in status["ranks"]:
        variables = cluster.run("cat", f"/proc/{rank['pid']}/environ").split("\0")
        assert "CUDA_VISIBLE_DEVICES=0,1" in variables
    assert math.isclose(cluster.ask("gpuq", "integrate", "4/(1+x^2)", "x=0:1")["value"], math.pi)
    cluster.ask("gpuq", "eval", "kept", "n", "n=1:100")
    cluster.run("scancel", "--batch", "--signal", "USR1", job)  # as when the time is nearly up
    assert_ends_well(cluster, job, tmp_path)

    job = submit(cluster, tmp_path)
    assert cluster.ask("gpuq", "reduce", "sum(kept)")["results"][0]["value"] == 5050
    cluster.run("kill", "-KILL", cluster.ask("gpuq", "status")["ranks"][3]["pid"])
    wait_until(lambda: cluster.ask("gpuq", "status")["restarts"], "a restart")
    wait_until(lambda: cluster.ask("gpuq", "status")["workers"] == 4, "every worker")

    cluster.attempt("sh", "-c", "kill -KILL $(ip netns pids node2); ip link set port2 down")
    wait_until(lambda: cluster.ask("gpuq", "status", "--reconnect", PATIENCE)["workers"] == 2,
               "a pool without node2")
    assert cluster.ask("gpuq", "reduce", "sum(kept)")["results"][0]["value"] == 5050
    cluster.run("ip", "link", "set", "port2", "up")
    assert cluster.spawn(SCRIPTS / "on", "node2", "slurmd", log=tmp_path / "slurm.log").wait() == 0
    wait_until(lambda: cluster.ask("gpuq", "status")["workers"] == 4, "node2")
    cluster.run("gpuq", "down")
    assert_ends_well(cluster, job, tmp_path)
