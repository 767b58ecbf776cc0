"""Times how soon a supervised pool answers again after each kind of loss, on the default config.

    /usr/bin/python3 tests/bench/recovery.py [--backend cuda] [--kills 30] [CASE...]

Each time runs from the fault to the answer of a new `gpuq` command with default options. That
answer must have the bits of the one before the fault. The cases on several hosts need root.
Exits 1 if a command fails or the bits differ; a missed target is shown, and fails nothing.
"""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import wait_until  # noqa: E402
from supervised import Cluster, Supervised  # noqa: E402

# Large enough to be spread over every worker.
QUESTION = ["integrate", "4/(1+x^2)", "x=0:1", "--method", "midpoint", "--points", 10**7 + 1]
NODES = ["node1", "node2", "node3"]
ELEMENTS_IN_A_GIB = 2**27


def report(name, target, seconds):
    verdict = "met" if max(seconds) <= target else "**missed**"
    print(f"| {name} | {len(seconds)} | {statistics.median(seconds):.2f} | {max(seconds):.2f} "
          f"| {target} | {verdict} |", flush=True)


def time_recovery(ask, cause_fault):
    """The answer counts only if it comes from the ranks that have replaced the faulty ones."""
    expected, before = ask(*QUESTION)["value"], ask("status")
    began = time.monotonic()
    cause_fault(before["ranks"])
    while True:
        assert ask(*QUESTION)["value"] == expected
        ended = time.monotonic()
        status = ask("status")
        if status["restarts"] > before["restarts"] and status["jobs_done"]:
            return ended - began


def signal_workers(daemon, number, count):
    return [time_recovery(daemon.ask, lambda ranks: os.kill(ranks[1 + turn % 2]["pid"], number))
            for turn in range(count)]


def on_one_host(options, home):
    with Supervised(home, options.backend, 2) as daemon:
        daemon.start()
        report("A worker killed", 2, signal_workers(daemon, signal.SIGKILL, options.kills))
        report("A worker stopped", 10, signal_workers(daemon, signal.SIGSTOP, options.repeats))


def with_a_gibibyte(options, home):
    with Supervised(home, options.backend, 2) as daemon:
        daemon.start().ask("eval", "large", "n", f"n=1:{ELEMENTS_IN_A_GIB}")
        report("A worker killed, 1 GiB stored", 2,
               signal_workers(daemon, signal.SIGKILL, options.kills))

        def ask_of_array(*words):
            if list(words) != QUESTION:
                return daemon.ask(*words)
            [total] = daemon.ask("reduce", "sum(large)")["results"]
            assert total["value"] == float(ELEMENTS_IN_A_GIB * (ELEMENTS_IN_A_GIB + 1) // 2)
            return total

        report("The same, for a sum of that GiB", 2,
               [time_recovery(ask_of_array, lambda ranks: os.kill(ranks[1]["pid"], signal.SIGKILL))
                for _ in range(options.repeats)])


def on_three_hosts(options, home):
    downs, cuts, returns = [], [], []
    with Cluster(home, options.backend) as cluster:
        cluster.add_hosts()
        cluster.supervise()

        def bring_back(host):
            assert host not in cluster.worker_hosts()
            time.sleep(options.absence)
            began = time.monotonic()
            cluster.boot(host)
            while cluster.worker_hosts() != NODES:
                time.sleep(0.2)
            returns.append(time.monotonic() - began)

        wait_until(lambda: cluster.worker_hosts() == NODES, "every host")
        for _ in range(options.repeats):
            downs.append(time_recovery(cluster.gpuq, lambda _: cluster.shut_down("node3")))
            bring_back("node3")
            cuts.append(time_recovery(cluster.gpuq, lambda _: cluster.set_link("node2", "down")))
            bring_back("node2")
        cluster.down()
    report("A host left down", 3, downs)
    report("A link cut", 10, cuts)
    report("A host that has returned is in the pool", 60, returns)


CASES = {"worker": on_one_host, "stored": with_a_gibibyte, "hosts": on_three_hosts}


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of: {' '.join(CASES)}")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=2, help="of the slower faults")
    parser.add_argument("--absence", type=float, default=20, help="seconds that a host stays away")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {' '.join(sorted(unknown))}")

    print("| Fault | Times | Median, s | Worst, s | Target, s | |\n" + "| --- " * 6 + "|")
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory(prefix="gpuq-recovery-") as home:
            CASES[name](options, Path(home))


if __name__ == "__main__":
    main()
