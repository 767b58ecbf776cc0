"""Jobs beside each other: turns, progress, and the ways in which one ends early.

The long job here would outlast a test's patience, so an answer at all shows that it gave way."""
import contextlib
import re
from pathlib import Path

import pytest

from harness import wait_until
from wire import assert_fails, connect, endless, line, new_array, pb


@pytest.fixture
def client(pool):
    with connect(pool) as connection:
        yield connection


@pytest.fixture
def other(pool, client):
    with connect(pool) as connection:
        yield connection
    client.wait_for_no_jobs()


def test_a_small_job_passes_long_ones(client, other):
    other.start_endless()
    for _ in range(100):
        other.send(integrate=endless())
    other.ask(status={})
    assert client.ask(integrate=line(4)).integral.value == pytest.approx(3, rel=1e-14)
    assert client.ask(status={}).status.jobs_active == 101


def test_a_connection_runs_sixteen_jobs_however_the_queued_ones_end(client, other):
    running = [other.send(integrate=endless()) for _ in range(16)]
    cancelled, queued = other.send(integrate=endless()), other.send(integrate=line(4))
    other.ask(cancel=dict(request=cancelled))
    assert_fails(other.last_reply(cancelled), "ERR_CANCELLED")
    assert_fails(other.ask(integrate=endless(), timeout_seconds=0.05), "ERR_TIMEOUT")
    wait_until(lambda: all(job.fraction > 0 for job in client.jobs()[:16]), "sixteen turns")
    assert [job.started for job in client.jobs()] == [True] * 16 + [False]
    other.ask(cancel=dict(request=running[0]))
    assert other.last_reply(queued).integral.value == pytest.approx(3, rel=1e-14)


def count_stacks(pid):
    """Those of jobs, each of which has a guard of 1 MiB."""
    guards = re.findall(r"^(\w+)-(\w+) ---p", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) == 1 << 20 for start, end in guards)


def test_a_burst_of_small_jobs_is_not_started_all_at_once(start_daemon):
    """Each that has started holds a stack, which a busy head keeps for the next."""
    daemon = start_daemon(config={"step_time": "1s"})
    with contextlib.ExitStack() as stack:
        busy, *clients = [stack.enter_context(connect(daemon)) for _ in range(41)]
        busy.start_endless()
        asked = [(client, client.send(integrate=line(4))) for client in clients for _ in range(16)]
        for client, request in asked:
            assert client.last_reply(request).integral.value == pytest.approx(3, rel=1e-14)
        assert 0 < count_stacks(daemon.pids[0]) < 100


def test_a_long_job_shows_its_progress(client, other):
    request, job = other.start_endless()
    first, second = (other.next_reply(request).progress for _ in range(2))
    assert 0 < first.fraction < second.fraction < 1
    (listed,) = client.jobs()
    assert (listed.id, listed.kind, listed.summary) == (job, "integrate", "a + b*x")
    assert listed.user == client.welcome.user and listed.started
    assert listed.fraction >= second.fraction and listed.age_seconds > 0.2


def test_cancel_ends_a_request(other):
    request, _ = other.start_endless()
    assert other.ask(cancel=dict(request=request)).HasField("done")
    assert_fails(other.last_reply(request), "ERR_CANCELLED")
    assert_fails(other.ask(cancel=dict(request=request)), "ERR_NOT_FOUND")


def test_cancel_ends_a_job_from_another_connection(client, other):
    request, job = other.start_endless()
    assert_fails(client.ask(cancel=dict(request=request)), "ERR_NOT_FOUND")
    assert client.ask(cancel=dict(job=job)).HasField("done")
    assert_fails(other.last_reply(request), "ERR_CANCELLED")


def test_a_deadline_ends_a_job(other):
    assert_fails(other.ask(integrate=endless(), timeout_seconds=0.1), "ERR_TIMEOUT")
    assert_fails(other.ask(put=new_array("never_sent", 10), timeout_seconds=0.1), "ERR_TIMEOUT")
    assert other.ask(integrate=line(2), timeout_seconds=float("inf")).HasField("integral")


def test_leaving_ends_jobs_and_uploads(client, other):
    other.start_endless()
    request = other.send(put=new_array("half_sent", 1000))
    assert other.next_reply(request).more
    other.send(id=request, chunk=dict(data=bytes(500)))
    assert len(client.jobs()) == 2
    assert client.ask(integrate=line(2)).HasField("integral")
    other.close()
    client.wait_for_no_jobs()
    assert_fails(client.ask(get=dict(name="half_sent")), "ERR_NOT_FOUND")


def test_leaving_is_noticed_while_an_upload_is_left_unread(client, other):
    for _ in range(16):
        other.send(integrate=endless())
    queued = other.send(put=new_array("queued", 1 << 30))
    other.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        other.upload(queued, bytes(1 << 26))
    other.close()
    client.wait_for_no_jobs()


def test_a_slow_reader_holds_up_only_its_own_job(client, other):
    data = bytes(range(256)) * (1 << 18)
    assert other.put("unread", data, lifetime=pb.LIFETIME_CONNECTION).HasField("array")
    download = other.send(get=dict(name="unread"))
    wait_until(client.jobs, "the download to start")
    for slope in range(200):
        assert client.ask(integrate=line(slope)).HasField("integral")
    assert [job.kind for job in client.jobs()] == ["get"]
    assert other.downloaded(download) == data

    download = other.send(get=dict(name="unread"))
    wait_until(lambda: any(job.age_seconds > 0.2 for job in client.jobs()), "it to block")
    other.send(cancel=dict(request=download))
    client.wait_for_no_jobs()
    assert_fails(other.last_reply(download), "ERR_CANCELLED")
