"""Small jobs run side by side on different workers, and large ones cost the head no message for
each worker."""

import math
import re
import subprocess
import time

import pytest

from standin import Gpu, StandIn
from wire import connect, line, pb

UNIT = [dict(variable=name, lower="0", upper="1") for name in "xy"]
SMALL_JOBS = {
    "a rule": (dict(integrate=line(4)), 3),
    "a table": (dict(integrate=line(0) | {"formula": "interp(x, knots, knots)"}), 0.5),
    "cubature": (dict(integrate=dict(formula="x*y", ranges=UNIT, method=pb.METHOD_CUBATURE)), 0.25),
}


@pytest.fixture(scope="module")
def sleepy(tmp_path_factory):
    host = StandIn(tmp_path_factory.mktemp("sleepy"), [Gpu(multiprocessors=1)] * 3)
    with host.running(3) as daemon:
        daemon.ask("eval", "knots", "n", "n=0:1", "--no-persist")
        yield host, daemon


@pytest.mark.parametrize("name", SMALL_JOBS)
def test_small_jobs_are_on_several_devices_at_once(sleepy, name):
    """Then the devices' time passes faster than the clock's."""
    host, daemon = sleepy
    request, truth = SMALL_JOBS[name]
    with connect(daemon) as client:
        def device_seconds():
            return client.ask(status={}).status.usage[0].device_seconds

        host.set_kernel_seconds(0)
        alone = client.ask(**request).integral.value
        assert alone == pytest.approx(truth, rel=1e-14)
        host.set_kernel_seconds(0.1 if name == "cubature" else 0.3)
        before, start = device_seconds(), time.monotonic()
        asked = [client.send(**request) for _ in range(3)]
        assert [client.last_reply(one).integral.value for one in asked] == [alone] * 3
        assert device_seconds() - before > 1.1 * (time.monotonic() - start)


COUNT = 600_000
SUM_OF_CLASS = [sum(range(first, COUNT, 1000)) for first in range(1000)]


def ask_large_jobs(daemon):
    def reduced(*words):
        return [result["value"] for result in daemon.ask("reduce", *words)["results"]]

    assert reduced("max(v)", "argmin(abs(v-77777))", "median(v)", "prod(v>=0)") == [
        COUNT - 1, 77777, (COUNT - 1) / 2, 1]
    assert reduced("sum(v)", "--by", "1000003*mod(v,1000)") == [SUM_OF_CLASS]
    swept = daemon.ask("integrate", "a*x", "x=0:1", "--sweep", "a=0:19998:10000")
    assert swept["value"] == pytest.approx(list(range(10000)), rel=1e-14)
    peak = daemon.ask("integrate", "1/(0.02+x+y+z+w)^5", *(f"{name}=0:1" for name in "xyzw"),
                      "--method", "cubature", "--rtol", 1e-11)
    assert peak["value"] == pytest.approx(
        sum((-1)**k * math.comb(4, k) / (0.02 + k) for k in range(5)) / 24, rel=1e-11)


def test_the_head_exchanges_no_data_with_a_worker_that_is_far_from_it(start_daemon, tmp_path):
    """By Open MPI's own count of the messages outside its collectives. Rank 5 reaches the head by
    way of rank 4, and gets no small job while there is only one at a time."""
    env = {"OMPI_MCA_pml": "ob1,monitoring", "OMPI_MCA_pml_monitoring_enable": "2",
           "OMPI_MCA_pml_monitoring_enable_output": "3",
           "OMPI_MCA_pml_monitoring_filename": str(tmp_path / "sent")}
    if b"pml: monitoring" not in subprocess.run(["ompi_info"], capture_output=True).stdout:
        pytest.skip("this Open MPI does not count messages")
    daemon = start_daemon(6, env=env, config={"cpu_threads": 1, "heartbeat_timeout": "1h",
                                              "stall_timeout": "1h"})
    daemon.ask("eval", "v", "n", f"n=0:{COUNT - 1}", "--no-persist")
    ask_large_jobs(daemon)
    daemon.stop()

    def messages(sender, receiver):
        counts = (tmp_path / f"sent.{sender}.prof").read_text()
        return int(re.search(rf"^E\t{sender}\t{receiver}\t\d+ bytes\t(\d+) msgs", counts, re.M)[1])

    assert messages(0, 5) == messages(5, 0) == 2  # the first heartbeat and the last
    assert messages(5, 4) > 0 and messages(6, 5) > 0
