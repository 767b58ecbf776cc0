"""A pool of three hosts, made of network namespaces, that reach each other only by TCP."""

import math
import re

import numpy as np
import pytest

from harness import GPUQD, MPIRUN, PATIENCE, wait_until
from standin import ALWAYS, DEVICE_UNAVAILABLE, Gpu, StandIn
from supervised import Cluster

CLI = Cluster.CLI
PI = ["integrate", "4/(1+x^2)", "x=0:1"]
UNSUPERVISED = [*MPIRUN, "--host", "node1:2,node2,node3", GPUQD]
NODES = ["node1", "node2", "node3"]


@pytest.fixture
def cluster(backend, tmp_path):
    with Cluster(tmp_path, backend) as cluster:
        cluster.add_hosts()
        yield cluster
        if cluster.log.exists():
            print(cluster.log.read_text())


def test_three_hosts_give_the_same_bits_as_one(cluster, pool, tmp_path):
    cluster.launch(*UNSUPERVISED)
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
    assert cluster.launcher.wait(PATIENCE) == 0, cluster.log.read_text()


def test_a_cut_link_is_named_and_ends_the_head(cluster):
    cluster.launch(*UNSUPERVISED, stall_timeout="2s")
    cluster.run("ip", "link", "set", "port3", "down")
    lost = cluster.ask(*CLI, *PI, "--method", "gauss", "--per-worker", "--reconnect", 0, exit=4)
    assert lost["status"] == "unreachable"
    wait_until(lambda: "cut off: rank 3" in cluster.log.read_text(), "the log to name the rank")


@pytest.mark.slow
def test_a_rank_that_is_cut_off_gives_up_its_device(cluster):
    cluster.launch(*UNSUPERVISED, stall_timeout="2s")
    cluster.run("ip", "link", "set", "port3", "down")
    wait_until(lambda: not cluster.attempt("pgrep", "--runstates", "RSD", "-x", "gpuqd").stdout,
               "the ranks on both sides to end")

    # mpirun itself waits to hear from the host.
    cluster.run("ip", "link", "set", "port3", "up")
    assert cluster.launcher.wait(PATIENCE) != 0


def pi_bits(cluster):
    answer = cluster.gpuq(*PI, "--method", "midpoint", "--points", 10**5 + 1,
                          "--reconnect", PATIENCE)
    assert math.isclose(answer["value"], math.pi, rel_tol=1e-9)
    return answer["value"].hex()


def absent(cluster):
    return {host["host"]: host for host in cluster.status()["absent_hosts"]}


def fetch(cluster, path):
    return cluster.run(*CLI[:-1], "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/7471;"
                       f"printf 'GET {path} HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3")


def await_workers(cluster, hosts):
    wait_until(lambda: cluster.worker_hosts() == hosts, f"workers on {hosts}")


def test_a_host_is_done_without_and_taken_back_once_no_array_would_be_lost(cluster):
    cluster.supervise(metrics={"listen": "127.0.0.1:7471"})
    await_workers(cluster, NODES)
    bits = pi_bits(cluster)
    cluster.gpuq("eval", "kept", "n", "n=1:100")
    assert not cluster.status()["degraded"]

    cluster.shut_down("node3")
    wait_until(lambda: "node3" in absent(cluster), "node3 to be missed")
    assert pi_bits(cluster) == bits
    await_workers(cluster, NODES[:2])
    assert cluster.status()["degraded"] and absent(cluster)["node3"]["workers"] == 1
    assert re.search("degraded.*node3", cluster.run(*CLI, "status"), re.DOTALL)
    assert fetch(cluster, "/healthz").endswith("degraded: without node3")
    assert {"gpuq_degraded 1", 'gpuq_absent_workers{host="node3"} 1'} <= set(
        fetch(cluster, "/metrics").splitlines())

    cluster.gpuq("eval", "fleeting", "n", "n=1:10", "--no-persist")
    cluster.boot("node3")
    wait_until(lambda: "is back" in absent(cluster)["node3"]["reason"], "node3 to answer")
    idle_from = cluster.status()["uptime_seconds"]
    wait_until(lambda: cluster.status()["uptime_seconds"] > idle_from + 2.5, "idle time")
    assert cluster.gpuq("reduce", "sum(fleeting)")["results"][0]["value"] == 55

    cluster.gpuq("rm", "fleeting")
    await_workers(cluster, NODES)
    assert not cluster.status()["degraded"] and pi_bits(cluster) == bits
    assert cluster.gpuq("reduce", "sum(kept)")["results"][0]["value"] == 5050
    cluster.down()


@pytest.mark.slow
def test_a_cut_link_and_a_stopped_worker_cost_no_answer(cluster):
    cluster.supervise(heartbeat_timeout="2s", stall_timeout="10s")
    await_workers(cluster, NODES)
    bits = pi_bits(cluster)
    for fault, hosts in [(lambda: cluster.signal_worker("node2", "STOP"), NODES),
                         (lambda: cluster.set_link("node3", "down"), NODES[:2])]:
        head = cluster.status()["ranks"][0]["pid"]
        fault()
        assert pi_bits(cluster) == bits
        wait_until(lambda: cluster.status()["ranks"][0]["pid"] != head, "a restart")
        await_workers(cluster, hosts)
        assert not cluster.attempt("pgrep", "--runstates", "T", "-x", "gpuqd").stdout
    cluster.set_link("node3", "up")
    await_workers(cluster, NODES)
    cluster.down()


@pytest.mark.slow
def test_a_host_that_keeps_failing_is_held_back_for_a_while(cluster):
    cluster.supervise(heartbeat_timeout="2s")
    # Over TCP, Open MPI 5 does not say which rank was killed.
    names_the_killed = "Open MPI) 4" in cluster.run("mpirun", "--version")
    for losses in range(3):
        await_workers(cluster, NODES)
        cluster.signal_worker("node2", "KILL" if losses and names_the_killed else "STOP")
        wait_until(lambda: cluster.log.read_text().count("starting again") > losses, "a restart")
    assert "keeps failing" in absent(cluster)["node2"]["reason"]
    assert "node2" not in cluster.worker_hosts()
    await_workers(cluster, NODES)
    cluster.down()


@pytest.mark.slow
def test_a_host_that_is_lost_between_its_probe_and_the_launch_is_left_out(cluster):
    cluster.supervise()
    await_workers(cluster, NODES)
    cluster.path("/run/node3.env").write_text("mkdir /run/last-login || exec sleep infinity\n")
    cluster.signal_worker("node2", "KILL")
    await_workers(cluster, NODES[:2])
    cluster.down()


@pytest.mark.slow
def test_below_min_workers_clients_are_told_why_and_the_pool_returns(cluster):
    cluster.supervise(min_workers=3)
    bits = pi_bits(cluster)
    cluster.shut_down("node3")
    cluster.await_log("the pool is down")
    wait_until(lambda: "2 workers answer, and min_workers is 3; node3: it does not answer"
               in cluster.gpuq("status", exit=4)["message"], "the reason")
    cluster.boot("node3")
    assert pi_bits(cluster) == bits
    cluster.down()


@pytest.mark.slow
def test_hosts_without_a_usable_gpu_are_left_out(cluster, tmp_path):
    hosts = {node: StandIn(tmp_path, [Gpu()]) for node in NODES}
    for node, host in hosts.items():
        cluster.set_variables(node, host.env)
    hosts["node2"].set_gpus([])
    hosts["node3"].fail("cuDevicePrimaryCtxRetain", DEVICE_UNAVAILABLE, ALWAYS)
    cluster.supervise(backend="auto", **hosts["node1"].config)
    assert cluster.status()["backend"] == "cuda" and cluster.worker_hosts() == ["node1"]
    wait_until(lambda: absent(cluster)["node2"]["reason"] == "it shows 0 of 1 GPUs", "its count")

    hosts["node2"].set_gpus([Gpu()])
    hosts["node3"].fail("cuDevicePrimaryCtxRetain", DEVICE_UNAVAILABLE, 0)
    await_workers(cluster, NODES)
    cluster.down()
