"""Many connections, with mixed requests, cancels and disconnects: every answer is right, and the
daemon's memory and descriptors end where they stood after the first third."""
import collections
import os
import random
import resource
from pathlib import Path

import pytest

from harness import ASAN_OPTIONS, SANITIZERS, wait_until
from wire import allow_many_files, assert_fails, connect, endless, line, new_array, pb

GROWTH_BYTES = 4 << 20  # the full run would show a leak of 7 bytes a request


def is_near(value, expected):
    return abs(value - expected) <= 1e-13 * abs(expected)


# Each sends its requests, yields, and then checks their replies.

def integrate(client, chance):
    slope = chance.uniform(0, 100)
    request = client.send(integrate=line(slope, points=chance.randrange(1, 1000)))
    yield
    assert is_near(client.last_reply(request).integral.value, 1 + slope / 2)


def reduce(client, chance):
    last = chance.randrange(1, 1000)
    request = client.send(reduce=dict(formulas=["sum(n)"],
                                      range=dict(variable="n", lower="1", upper=str(last))))
    yield
    assert client.last_reply(request).reduction.results[0].value == last * (last + 1) // 2


def status(client, chance):
    request = client.send(status={})
    yield
    assert client.last_reply(request).status.workers == 1


def bad_formula(client, chance):
    request = client.send(integrate={**line(1), "formula": "x + )"})
    yield
    assert_fails(client.last_reply(request), "ERR_FORMULA")


def cancel_in_a_race(client, chance):
    slope = chance.uniform(0, 100)
    request = client.send(integrate=line(slope))
    cancel = client.send(cancel=dict(request=request))
    yield
    reply = client.last_reply(request)
    assert reply.failure.code == pb.ERR_CANCELLED or is_near(reply.integral.value, 1 + slope / 2)
    assert client.last_reply(cancel).failure.code in (pb.OK, pb.ERR_NOT_FOUND)


def cancel_long(client, chance):
    request = client.send(integrate=endless())
    cancel = client.send(cancel=dict(request=request))
    yield
    assert_fails(client.last_reply(request), "ERR_CANCELLED")
    assert client.last_reply(cancel).HasField("done")


def run_out_of_time(client, chance):
    request = client.send(integrate=endless(), timeout_seconds=1e-4)
    yield
    assert_fails(client.last_reply(request), "ERR_TIMEOUT")


def put_and_get(client, chance):
    name, data = f"a{chance.getrandbits(60)}", chance.randbytes(chance.randrange(1, 5000))
    request = client.send(put=new_array(name, len(data), pb.LIFETIME_CONNECTION))
    client.upload(request, data, piece=2000)
    yield
    assert client.last_reply(request).HasField("array")
    assert client.downloaded(client.send(get=dict(name=name))) == data
    assert client.ask(remove=dict(name=name)).HasField("done")


MIX = {integrate: 600, reduce: 150, status: 100, bad_formula: 50, cancel_in_a_race: 60,
       cancel_long: 20, run_out_of_time: 15, put_and_get: 5}


def walk_out(client, chance):
    """With an array held, a job running, and an upload and a frame half sent."""
    assert client.put("left", b"behind", lifetime=pb.LIFETIME_CONNECTION).HasField("array")
    client.send(integrate=endless())
    client.send(id=client.send(put=new_array("half", 2000)), chunk=dict(data=bytes(1000)))
    client.socket.sendall(b"\0\1\0\0"[:chance.randrange(5)])
    client.close()


def play_round(daemon, clients, chance, each):
    checks = collections.deque()
    for client in clients:
        for kind in chance.choices(list(MIX), MIX.values(), k=each):
            checks.append(kind(client, chance))
            next(checks[-1])
    for check in checks:
        next(check, None)
    for index in chance.sample(range(len(clients)), len(clients) // 20):
        walk_out(clients[index], chance)
        clients[index] = connect(daemon)


def footprint(daemon, clients):
    """Resident bytes and open descriptors of each rank, at rest."""
    clients[0].wait_for_no_jobs()
    wait_until(lambda: clients[0].ask(status={}).status.connections == len(clients), "the leavers")
    return [(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize(),
             len(os.listdir(f"/proc/{pid}/fd"))) for pid in daemon.pids]


@pytest.mark.parametrize("connections, requests", [
    (100, 15000), pytest.param(1000, 1000000, marks=pytest.mark.slow)])
def test_soak(start_daemon, connections, requests, each=5):
    allow_many_files()
    # AddressSanitizer would otherwise keep what is freed, which looks like growth.
    daemon = start_daemon(env={"ASAN_OPTIONS": f"{ASAN_OPTIONS}:quarantine_size_mb=1"})
    chance = random.Random(7)
    clients = [connect(daemon) for _ in range(connections)]
    rounds = requests // (connections * each)
    for number in range(rounds):
        if number == rounds // 3:
            before = footprint(daemon, clients)
        play_round(daemon, clients, chance, each)
    after = footprint(daemon, clients)
    for client in clients:
        client.close()
    print(f"(bytes, descriptors) of each rank: {before}, then {after}")
    for (bytes_before, files_before), (bytes_after, files_after) in zip(before, after):
        assert files_after == files_before
        if SANITIZERS != "thread":  # whose own records keep growing
            assert bytes_after < bytes_before + GROWTH_BYTES
