"""Usage by user, and the room that is left, in `status` and the metrics."""
import getpass
import re
import shutil
import urllib.request

import pytest

from harness import PATIENCE, Daemon, wait_until
from wire import connect, grant, line, token_of

MIB = 1 << 20
METRICS = {"listen": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory):
    config = {"metrics": METRICS, "worker_memory": "256MiB"}
    daemon = Daemon(tmp_path_factory.mktemp("usage"), backend, workers=2, config=config).start()
    grant(daemon, **{"john.doe": "user", "al": "user", "bo": "user"})
    yield daemon
    daemon.stop()


def metrics(daemon):
    url = re.search(r"metrics are at (\S+)", daemon.log())[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as response:
        text = response.read().decode()
    rows = [row.rsplit(" ", 1) for row in text.splitlines() if row[0] != "#"]
    assert len(dict(rows)) == len(rows)
    return {name: float(value) for name, value in rows}


def own_usage(client):
    (usage,) = client.ask(status={}).status.usage
    assert usage.user == client.welcome.user
    return usage


def test_jobs_and_arrays_count_towards_their_user(daemon):
    with connect(daemon, token_of("john.doe")) as john, connect(daemon, token_of("al")) as al:
        john.put("held", bytes(4 * MIB))
        john.ask(integrate=line(2))
        john.ask(integrate={**line(2), "formula": "x +"})
        assert own_usage(al).memory_bytes == own_usage(al).jobs_done == 0
        listed = daemon.ask("status")["usage"]
        shown = metrics(daemon)
        text = daemon.run("status").stdout
    assert [usage["user"] for usage in listed] == sorted(["al", "john.doe", getpass.getuser()])
    usage = next(usage for usage in listed if usage["user"] == "john.doe")
    seconds = usage.pop("device_seconds")
    assert usage == dict(user="john.doe", memory_bytes=4 * MIB, arrays=1, head_memory_bytes=0,
                         connections=1, jobs_active=0, jobs_done=2, jobs_failed=1)
    his = {name.split("{")[0]: value for name, value in shown.items() if "john.doe" in name}
    assert his == dict(
        gpuq_user_device_seconds_total=pytest.approx(seconds), gpuq_user_memory_bytes=4 * MIB,
        gpuq_user_arrays=1, gpuq_user_head_memory_bytes=0, gpuq_user_connections=1,
        gpuq_user_jobs_active=0, gpuq_user_jobs_total=3, gpuq_user_jobs_failed_total=1)
    assert re.search(r"\njohn\.doe +\S+ \S+ +1 +4(\.0)? MiB +0 \S+ +0 +2 +1\n", text), text


def test_device_time_grows_while_a_job_runs_and_is_counted_once(daemon):
    with connect(daemon, token_of("bo")) as bo, connect(daemon, token_of("al")) as al:
        started = bo.ask(status={}).status.uptime_seconds
        request, _ = bo.start_endless()
        wait_until(lambda: own_usage(bo).device_seconds > 0.2, "device time")
        assert own_usage(bo).jobs_active == 1
        bo.ask(cancel=dict(request=request))
        bo.last_reply(request)
        status = bo.ask(status={}).status
        assert 0.2 < status.usage[0].device_seconds < 2 * (status.uptime_seconds - started)
        assert own_usage(al).device_seconds == 0


def test_free_memory_and_disk(daemon):
    def free_memory():
        return daemon.ask("status")["free_memory_bytes"]

    def settled():
        devices = daemon.ask("devices")["devices"]
        return free_memory() == sum(device["free_memory_bytes"] for device in devices)

    with connect(daemon) as client:
        wait_until(settled, "the workers' free memory")
        before = free_memory()
        client.put("big", bytes(32 * MIB))
        wait_until(lambda: free_memory() <= before - 32 * MIB, "the array to show")
        assert 0 < metrics(daemon)["gpuq_free_memory_bytes"] <= before - 32 * MIB
    status, shown = daemon.ask("status"), metrics(daemon)
    total = shutil.disk_usage(daemon.home).total
    assert status["total_disk_bytes"] == shown["gpuq_total_disk_bytes"] == total
    assert 0 < status["free_disk_bytes"] <= total and 0 < shown["gpuq_free_disk_bytes"] <= total
    assert (status["status"], status["absent_hosts"], shown["gpuq_degraded"]) == ("ready", [], 0)


def test_metrics_name_500_users_and_sum_the_rest(start_daemon):
    daemon = start_daemon(0, config={"metrics": METRICS})
    users = [f"u{number}" for number in range(504)]
    grant(daemon, **dict.fromkeys(users, "user"))
    for user in users:
        with connect(daemon, token_of(user)) as client:
            client.ask(devices={})
    jobs = {name: value for name, value in metrics(daemon).items() if "user_jobs_total" in name}
    # The first to be seen was the daemon's owner.
    assert len(jobs) == 501 and jobs['gpuq_user_jobs_total{user="(others)"}'] == 5
    assert sum(jobs.values()) == 504
    assert len(daemon.ask("status")["usage"]) == 505


def test_metrics_can_leave_users_out(start_daemon):
    shown = metrics(start_daemon(0, config={"metrics": METRICS | {"by_user": False}}))
    assert shown["gpuq_ready"] == 1 and not [name for name in shown if "user" in name]
