"""Each key under `limits:`. All but compile_time are set on a running daemon, by a reload."""
import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import COMPILED, PATIENCE, Daemon, DaemonFailed, wait_until
from wire import (Connection, allow_many_files, assert_fails, connect, endless, frame, grant, line,
                  new_array, pb, reload, token_of)


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("limits"), backend, workers=0).start()
    grant(daemon, al="user")
    yield daemon
    daemon.stop()


@pytest.fixture
def limited(daemon):
    """limited(key=value) sets those limits alone, and returns a connection."""
    with contextlib.ExitStack() as connections:
        def limit(**limits):
            daemon.config["limits"] = limits
            reload(daemon)
            client = connections.enter_context(connect(daemon))
            client.wait_for_no_jobs()
            return client

        yield limit


def with_formula(formula):
    return {**line(2), "formula": formula}


def dimensions(count):
    return {**line(2, points=1), "formula": "x1",
            "ranges": [dict(variable=f"x1..x{count}", lower="0", upper="1")]}


def sweep(items):
    return {**line(2), "parameters": [dict(name="a", value=1)], "sweep_items": items,
            "sweeps": [dict(name="b", first=0, last=1)]}


@pytest.mark.parametrize("limits, beyond", [
    (dict(formula_size="100B"), with_formula("x" + " " * 100)),
    (dict(formula_depth=20), with_formula("(" * 21 + "x" + ")" * 21)),
    (dict(formula_nodes=50), with_formula("+".join(f"sin({i}*x)" for i in range(50)))),
    (dict(formula_cost=1000), with_formula("sum(i=1:2000, sin(i*x))")),
    (dict(dimensions=3), dimensions(4)),
    (dict(sweep_items=5), sweep(6)),
    ({}, with_formula("(" * 100000 + "x" + ")" * 100000)),
    ({}, dimensions(5000)),
], ids=lambda value: "" if "formula" in value else next(iter(value), "default"))
def test_a_request_beyond_a_limit_is_refused(limited, limits, beyond):
    client = limited(**limits)
    assert_fails(client.ask(integrate=beyond), "ERR_LIMIT")
    assert client.ask(integrate=line(2)).HasField("integral")


def test_frame_size(limited):
    client = limited(frame_size="8KiB")
    assert client.welcome.max_frame_bytes == 8192
    fitting = pb.Request(id=7, integrate=with_formula("a + b*x" + " " * 8000))
    fitting.integrate.formula += " " * (8192 - fitting.ByteSize())
    client.socket.sendall(frame(fitting.SerializeToString()))
    assert client.last_reply(7).HasField("integral")
    client.socket.sendall((8193).to_bytes(4, "big"))
    client.assert_closed_with("ERR_LIMIT", "8KiB (limits.frame_size)")


def test_compile_time(start_daemon, tmp_path):
    with pytest.raises(DaemonFailed, match="known answer.*compil"):
        start_daemon(0, config=COMPILED | {"cache_dir": str(tmp_path),
                                           "limits": {"compile_time": "1ms"}})


def test_connections_count_only_those_with_a_token(daemon, limited):
    client = limited(connections=2)
    with Connection(daemon.address), Connection(daemon.address) as third:
        with connect(daemon):
            assert_fails(third.hello(daemon.token), "ERR_BUSY", "limits.connections")
            assert third.read() is None
        wait_until(lambda: client.ask(status={}).status.connections == 1, "one to leave")
        connect(daemon).close()


def test_strangers_give_way_to_a_user(daemon, limited):
    limited(hello_time="1h")
    allow_many_files()
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(Connection(daemon.address)) for _ in range(2048)]
        connect(daemon).close()
        assert strangers[0].read() is None
        assert strangers[-1].hello(daemon.token).HasField("welcome")


def test_user_connections(daemon, limited):
    client = limited(user_connections=1)
    with connect(daemon, token_of("al")), Connection(daemon.address) as second:
        assert_fails(second.hello(token_of("al")), "ERR_BUSY", "limits.user_connections")
    wait_until(lambda: client.ask(status={}).status.connections == 1, "the first to leave")
    connect(daemon, token_of("al")).close()


def test_user_jobs_and_queued_jobs(daemon, limited):
    client = limited(user_jobs=3, queued_jobs=5)
    requests = [client.send(integrate=endless()) for _ in range(3)]
    assert_fails(client.ask(integrate=line(2)), "ERR_BUSY", "limits.user_jobs")
    with connect(daemon, token_of("al")) as al:
        for _ in range(2):
            al.send(integrate=endless())
        assert_fails(al.ask(integrate=line(2)), "ERR_BUSY", "limits.queued_jobs")
        client.send(cancel=dict(request=requests[0]))
        assert_fails(client.last_reply(requests[0]), "ERR_CANCELLED")
        assert al.ask(integrate=line(2)).HasField("integral")


def test_user_request_size(limited):
    client = limited(user_request_size="100KiB")
    padded = with_formula("a + b*x" + " " * 60000)
    assert client.ask(integrate=padded).HasField("integral")
    client.send(integrate={**padded, "points": endless()["points"]})
    assert_fails(client.ask(integrate=padded), "ERR_BUSY", "limits.user_request_size")
    assert client.ask(integrate=line(2)).HasField("integral")


def test_user_memory_is_freed_with_a_connection(daemon, limited):
    client = limited(user_memory="3MiB")
    options = dict(data=bytes(2 << 20), lifetime=pb.LIFETIME_CONNECTION)
    with connect(daemon) as first:
        assert first.put("held", **options).HasField("array")
        assert_fails(client.put("more", **options), "ERR_LIMIT")
    wait_until(lambda: client.put("more", **options).HasField("array"), "the memory")


def test_hello_time(daemon, limited):
    client = limited(hello_time="100ms")
    with Connection(daemon.address) as stranger:
        stranger.socket.sendall(b"\0\0")
        stranger.assert_closed_with("ERR_TIMEOUT", "100ms (limits.hello_time)")
    assert client.ask(status={}).HasField("status")


def test_unread_output_stops_the_reading_and_loses_nothing(daemon, limited):
    client = limited(unread_output="4KiB")
    client.send(integrate=with_formula("a + b*x" + " " * 200) | {"points": endless()["points"]})
    client.ask(status={})
    count = 100000  # their replies are 25 MB, far more than the sockets hold
    flood = frame(pb.Request(id=1, jobs={}).SerializeToString()) * count
    flood += frame(pb.Request(id=2, cancel=dict(job=client.jobs()[0].id)).SerializeToString())
    with connect(daemon) as flooder, ThreadPoolExecutor() as threads:
        threads.submit(flooder.socket.sendall, flood)
        # The Cancel at the end of the flood stays unread.
        wait_until(lambda: client.jobs()[0].age_seconds > 0.7, "the daemon to read what it will")
        assert sum(1 for _ in iter(lambda: flooder.read().id, 2)) == count
    client.wait_for_no_jobs()


def test_a_deadline_spares_results_that_only_wait_to_be_read(daemon, limited):
    client = limited(unread_output="4KiB")
    bins = 10**6
    histogram = dict(formulas=[f"hist(n,0,{bins},{bins})"],
                     range=dict(variable="n", lower="0", upper="9"))
    timeout = 0.3
    with connect(daemon) as reader:
        reader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        while True:
            request = reader.send(reduce=histogram, timeout_seconds=timeout)
            if reader.next_reply(request).more:
                break
            timeout *= 2
            assert timeout < PATIENCE
        wait_until(lambda: client.jobs()[0].age_seconds > timeout + 0.1, "the deadline")
        *parts, last = reader.replies(request)
    assert last.HasField("reduction") and parts[-1].entries.edges[-1] == bins


def test_transfer_idle_time(daemon, limited):
    client = limited(transfer_idle_time="300ms", unread_output="4KiB")
    with connect(daemon) as uploader, connect(daemon) as reader:
        assert uploader.next_reply(uploader.send(put=new_array("stuck", 10))).more
        assert reader.put("big", bytes(40 << 20), lifetime=pb.LIFETIME_CONNECTION).HasField("array")
        reader.send(get=dict(name="big"))
        uploader.assert_closed_with("ERR_TIMEOUT", "the upload stood still")
        wait_until(lambda: "the client read nothing" in daemon.log(), "the reader's end")
        client.wait_for_no_jobs()
