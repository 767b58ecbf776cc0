"""A pool of three hosts, made of network namespaces, that reach each other only by TCP."""

import math

import numpy as np
import pytest
import yaml

from harness import GPUQ, GPUQD, KERNEL_CACHE, MPIRUN, PATIENCE, wait_until
from sandboxes import SCRIPTS, Sandbox

ON = SCRIPTS / "on"
CLI = ["ip", "netns", "exec", "node1", GPUQ]
PI = ["integrate", "4/(1+x^2)", "x=0:1"]


class Cluster(Sandbox):
    """The head and a worker on node1, and a worker on each of node2 and node3."""

    def __init__(self, home, backend):
        super().__init__(home)
        self.home, self.log = home, home / "test.log"
        self.config = {"backend": backend, "cache_dir": str(KERNEL_CACHE)}

    def start(self, **settings):
        self.add_hosts()
        config, contact = self.home / "gpuqd.yaml", self.home / "contact.yaml"
        config.write_text(yaml.safe_dump(self.config | settings))
        # Open MPI 4 reads the first, and 5 the second.
        self.env |= {"OMPI_MCA_plm_rsh_agent": str(ON), "PRTE_MCA_plm_ssh_agent": str(ON),
                     "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
        self.mpirun = self.spawn(ON, "node1", "exec", *MPIRUN, "--host", "node1:2,node2,node3",
                                 GPUQD, "--config", config, log=self.log)
        wait_until(lambda: contact.exists() or self.mpirun.poll() is not None, "the daemon")
        assert self.mpirun.poll() is None, self.log.read_text()


@pytest.fixture
def cluster(backend, tmp_path):
    with Cluster(tmp_path, backend) as cluster:
        yield cluster


def test_three_hosts_give_the_same_bits_as_one(cluster, pool, tmp_path):
    cluster.start()
    hosts = [rank["host"] for rank in cluster.ask(*CLI, "status")["ranks"]]
    assert hosts == ["node1", "node1", "node2", "node3"]

    for method in (["midpoint", "--points", 10**6 + 1], ["adaptive"], ["qmc", "--rtol", 1e-6]):
        request = [*PI, "--method", *method]
        spread, single = cluster.ask(*CLI, *request), pool.ask(*request)
        assert (spread["value"], spread["error"]) == (single["value"], single["error"])
        assert math.isclose(spread["value"], math.pi, rel_tol=1e-6)

    random = np.random.default_rng(1)
    x = random.normal(size=300_001) * 10.0 ** random.integers(-30, 30, 300_001)
    np.save(tmp_path / "x.npy", x)
    results = cluster.ask(*CLI, "reduce", "sum(x)", "median(x)", "--file", tmp_path / "x.npy")
    assert [result["value"] for result in results["results"]] == [math.fsum(x), np.median(x)]

    cluster.run(*CLI, "down")
    assert cluster.mpirun.wait(PATIENCE) == 0, cluster.log.read_text()


def test_a_cut_link_is_named_and_ends_the_head(cluster):
    cluster.start(stall_timeout="2s")
    cluster.run("ip", "link", "set", "port3", "down")
    lost = cluster.ask(*CLI, *PI, "--method", "gauss", "--reconnect", 0, exit=4)
    assert lost["status"] == "unreachable"
    wait_until(lambda: "cut off: rank 3" in cluster.log.read_text(), "the log to name the rank")


@pytest.mark.slow
def test_a_rank_that_is_cut_off_gives_up_its_device(cluster):
    cluster.start(stall_timeout="2s")
    cluster.run("ip", "link", "set", "port3", "down")
    wait_until(lambda: not cluster.attempt("pgrep", "--runstates", "RSD", "-x", "gpuqd").stdout,
               "the ranks on both sides to end")

    # mpirun itself waits to hear from the host.
    cluster.run("ip", "link", "set", "port3", "up")
    assert cluster.mpirun.wait(PATIENCE) != 0
