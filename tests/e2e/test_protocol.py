"""The conversation that docs/protocol.md describes, kept to and broken."""
import math
import random
import re
import struct
import subprocess
import sys

import pytest

from harness import ROOT
from wire import Connection, assert_fails, connect, endless, frame, line, new_array, pb


@pytest.fixture
def client(pool):
    with connect(pool) as connection:
        yield connection


def test_the_client_in_the_manual_computes_pi(pool, tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)[1]
    subprocess.run(["protoc", f"--python_out={tmp_path}", "gpuq.proto"], cwd=ROOT / "proto",
                   check=True)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=pool.env)
    assert float(printed) == pytest.approx(math.pi, rel=1e-10)


def test_a_newer_client_is_welcomed_in_version_2(pool):
    with Connection(pool.address) as client:
        welcome = client.ask(hello=dict(protocol=9, token=pool.token)).welcome
    assert (welcome.protocol, welcome.backend, welcome.workers) == (2, pool.backend, 2)
    assert welcome.admin and welcome.max_frame_bytes == 4 << 20


def test_status_and_devices_list_the_ranks(client):
    ranks = client.ask(status={}).status.ranks
    assert [(rank.rank, rank.computes) for rank in ranks] == [(0, False), (1, True), (2, True)]
    devices = client.ask(devices={}).devices.devices
    assert [device.rank for device in devices] == [1, 2]
    assert all(0 < device.free_memory_bytes <= device.total_memory_bytes for device in devices)


def test_the_doctor_finds_no_fault_in_a_sound_pool(client):
    findings = client.ask(doctor={}).findings.findings
    assert findings and all(finding.check and finding.detail for finding in findings)
    assert pb.VERDICT_FAULT not in {finding.verdict for finding in findings}


def test_frames_may_be_cut_and_joined_anywhere(pool):
    requests = [pb.Request(id=1, hello=dict(protocol=1, token=pool.token))]
    requests += [pb.Request(id=i, integrate=line(i)) for i in range(2, 300)]
    stream = b"".join(frame(request.SerializeToString()) for request in requests)
    cuts = sorted({*range(9), *random.Random(1).sample(range(len(stream)), 200), len(stream)})
    with Connection(pool.address) as client:
        for start, end in zip(cuts, cuts[1:]):
            client.socket.sendall(stream[start:end])
        for i in range(2, 300):
            reply = client.last_reply(i)
            assert reply.integral.value == pytest.approx(1 + i / 2, rel=1e-14)
            assert reply.seconds > 0


@pytest.mark.parametrize("piece", [999, 70001, 3 << 20])
def test_an_array_comes_back_as_it_went(client, piece):
    data = random.Random(piece).randbytes(4 * piece + 5)
    request = client.send(put=new_array("both_ways", len(data), pb.LIFETIME_CONNECTION))
    assert client.next_reply(request).more
    client.upload(request, data, piece)
    assert client.last_reply(request).array.shape == [len(data)]
    assert "both_ways" in [array.name for array in client.ask(list={}).arrays.arrays]
    assert client.downloaded(client.send(get=dict(name="both_ways"))) == data
    assert client.ask(remove=dict(name="both_ways")).HasField("done")
    assert_fails(client.ask(get=dict(name="both_ways")), "ERR_NOT_FOUND")


def test_a_streamed_sweep_returns_its_items_in_order(client):
    slopes = [i / 64 for i in range(40000)]
    sweep = line(0, points=0, sweeps=[dict(name="b", streamed=True)], sweep_items=len(slopes))
    sweep.update(parameters=sweep["parameters"][:1], method=pb.METHOD_AUTO)
    request = client.send(integrate=sweep)
    client.upload(request, struct.pack(f"<{len(slopes)}d", *slopes), piece=100001)
    *parts, last = client.replies(request)
    assert last.integral.outcome == pb.OUTCOME_CONVERGED, last
    values = []
    for items in (part.sweep_items for part in parts):
        assert items.first == len(values)
        assert set(items.outcomes) == {pb.OUTCOME_CONVERGED}
        values += struct.unpack(f"<{len(items.outcomes)}d", items.values)
    assert values == pytest.approx([1 + slope / 2 for slope in slopes], rel=1e-10)


def test_a_long_vector_comes_in_parts(client):
    bins = 1 << 15
    *parts, last = client.replies(client.send(reduce=dict(
        formulas=["count()", f"hist(n,0,{bins},{bins})"],
        range=dict(variable="n", lower="0", upper=str(bins - 1)))))
    assert last.reduction.results[0].digits == str(bins), last
    assert len(parts) > 1 and {part.entries.result for part in parts} == {1}
    assert [count for part in parts for count in part.entries.integers] == [1] * bins
    assert [edge for part in parts for edge in part.entries.edges] == list(range(bins + 1))


def test_a_wrong_request_fails_alone(client):
    unknown_field = b"\x98\x06\x01"
    request = pb.Request(id=50, integrate=line(2))
    request.integrate.ranges[0].MergeFromString(unknown_field)
    client.socket.sendall(frame(request.SerializeToString()))
    assert_fails(client.last_reply(50), "ERR_UNSUPPORTED", "field 99 of Range")
    assert_fails(client.ask(), "ERR_INVALID", "no body")
    assert_fails(client.ask(timeout_seconds=-1, integrate=line(2)), "ERR_INVALID", "timeout")
    assert_fails(client.ask(integrate={**line(2), "formula": "x + \u00e9" * 400}), "ERR_FORMULA")
    assert_fails(client.ask(cancel={}), "ERR_INVALID")
    for body in ["integrate", "reduce", "put", "load", "eval", "get", "remove"]:
        assert client.ask(**{body: {}}).failure.code in (
            pb.ERR_INVALID, pb.ERR_FORMULA, pb.ERR_NOT_FOUND, pb.ERR_FORBIDDEN), body
    assert client.ask(integrate=line(2)).integral.value == pytest.approx(2, rel=1e-14)


def test_chunks_of_a_failed_request_are_dropped(client):
    request = client.send(put=new_array("not a name!" * 99, 3 << 20))
    client.upload(request, bytes(12 << 20))
    assert client.last_reply(request).HasField("failure")
    assert client.ask(status={}).HasField("status")


def framed(**fields):
    return frame(pb.Request(**fields).SerializeToString())


@pytest.mark.parametrize("data, code, words", [
    (frame(b"\xff\xff\xff"), "ERR_PROTOCOL", "not a Request"),
    (frame(b""), "ERR_PROTOCOL", "id may not be 0"),
    (b"\xff\xff\xff\xff" + bytes(1 << 20), "ERR_LIMIT", "limits.frame_size"),
    (framed(id=5, hello=dict(protocol=1)), "ERR_PROTOCOL", "only one Hello"),
    (framed(id=99, status={}), "ERR_PROTOCOL", "still in flight"),
    (framed(id=99, chunk={}), "ERR_PROTOCOL", "expects no Chunk"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_broken_rule_ends_the_connection_and_its_jobs(pool, client, data, code, words):
    with connect(pool) as offender:
        offender.send(id=99, integrate=endless())
        offender.socket.sendall(data)
        offender.assert_closed_with(code, words)
        client.wait_for_no_jobs()


@pytest.mark.parametrize("data", [framed(id=1, status={}), b"GET / HTTP/1.1\r\n\r\n",
                                  framed(id=1, hello=dict(protocol=1, token="x" * 5000))],
                         ids=["status", "http", "long"])
def test_nothing_is_served_before_a_hello(pool, data):
    with Connection(pool.address) as stranger:
        stranger.socket.sendall(data)
        stranger.assert_closed_with("ERR_PROTOCOL", "Hello")


def test_damaged_requests_never_harm_the_daemon(pool, client):
    chance = random.Random(2)
    sound = pb.Request(id=1, timeout_seconds=1e-9, integrate=line(2)).SerializeToString()
    for _ in range(200):
        damaged = bytearray(sound)
        damaged[chance.randrange(11, len(sound))] = chance.randrange(256)
        with connect(pool) as offender:
            offender.socket.sendall(frame(damaged))
            assert offender.read().HasField("failure")
    assert client.ask(integrate=line(2)).integral.value == pytest.approx(2, rel=1e-14)
