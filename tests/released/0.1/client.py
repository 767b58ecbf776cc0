"""A client of protocol 1, which ends by stopping the daemon. It shares no code with the tests,
since theirs follows today's schema. Its arguments are the address, the token and a data directory.
"""

import itertools
import math
import socket
import struct
import sys

import gpuq_pb2 as pb

address, token, folder = sys.argv[1:]
ids = itertools.count(1)


def connect():
    host, port = address.rsplit(":", 1)
    connection = socket.create_connection((host, int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection.makefile("rwb")


def send(**fields):
    request = pb.Request(**{"id": next(ids), **fields})
    message = request.SerializeToString()
    stream.write(struct.pack(">I", len(message)) + message)
    stream.flush()
    return request.id


def read():
    """Passes over the replies that protocol 1 tells a client to ignore."""
    while True:
        reply = pb.Reply.FromString(stream.read(*struct.unpack(">I", stream.read(4))))
        if reply.WhichOneof("body") or not reply.more:
            return reply


def finish(body):
    """The body of the last reply, and the replies before it."""
    earlier = []
    while (reply := read()).more:
        earlier.append(reply)
    assert reply.WhichOneof("body") == body, reply
    return getattr(reply, body), earlier


def ask(body, **fields):
    send(**fields)
    return finish(body)[0]


def upload(request, data):
    send(id=request, chunk=dict(data=data[:3]))
    send(id=request, chunk=dict(data=data[3:], last=True))


def download(name):
    send(get=dict(name=name))
    _, (first, *chunks) = finish("done")
    assert first.array.name == name
    return b"".join(reply.chunk.data for reply in chunks)


def joined(replies, field, result=0):
    return [entry for reply in replies if reply.entries.result == result
            for entry in getattr(reply.entries, field)]


QUARTIC = dict(formula="a*x^4", ranges=[dict(variable="x", lower="0", upper="1")])
UNIT = dict(QUARTIC, parameters=[dict(name="a", value=5)])
ENDLESS = dict(UNIT, method=pb.METHOD_MIDPOINT, points=10**15)

stream = connect()
assert ask("failure", hello=dict(protocol=1, token="wrong")).code == pb.ERR_AUTH
stream = connect()
welcome = ask("welcome", hello=dict(protocol=1, token=token))
assert (welcome.protocol, welcome.workers, welcome.admin) == (1, 2, True)

# Integrals
integral = ask("integral", integrate=UNIT)
assert integral.outcome == pb.OUTCOME_CONVERGED and math.isclose(integral.value, 1, rel_tol=1e-10)
integral = ask("integral", integrate=dict(UNIT, method=pb.METHOD_GAUSS, points=2, per_worker=True))
assert (integral.outcome, integral.method) == (pb.OUTCOME_FIXED, pb.METHOD_GAUSS)
assert math.isclose(integral.value, 35 / 36) and math.isclose(sum(integral.per_worker), 35 / 36)
assert math.isnan(integral.error)

for sweep in dict(name="a", first=5, last=15), dict(name="a", streamed=True):
    request = send(integrate=dict(QUARTIC, sweeps=[sweep], sweep_items=3))
    if "streamed" in sweep:
        upload(request, struct.pack("<3d", 5, 10, 15))
    integral, parts = finish("integral")
    values = struct.unpack("<3d", b"".join(part.sweep_items.values for part in parts))
    assert all(map(math.isclose, values, [1, 2, 3])) and integral.missed_items == 0
    outcomes = b"".join(part.sweep_items.outcomes for part in parts)
    assert list(outcomes) == [pb.OUTCOME_CONVERGED] * 3

# Arrays
matrix = struct.pack("<6q", 1, 2, 3, 4, 5, 6)
request = send(put=dict(to=dict(name="m"), dtype=pb.DTYPE_INT64, shape=[2, 3]))
room = read()
assert room.id == request and room.more and room.HasField("array"), room
upload(request, matrix)
array, _ = finish("array")
assert (array.shape, array.lifetime, array.owner) == ([2, 3], pb.LIFETIME_STORED, welcome.user)
assert download("m") == matrix

with open(f"{folder}/m.raw", "wb") as file:
    file.write(matrix)
ask("array", load=dict(to=dict(name="loaded"), path=file.name, dtype=pb.DTYPE_INT64))
assert download("loaded") == matrix
ask("done", remove=dict(name="loaded"))

ask("array", eval=dict(to=dict(name="fives", lifetime=pb.LIFETIME_CONNECTION), formula="a*n",
                       range=dict(variable="n", lower="1", upper="3"), dtype=pb.DTYPE_FLOAT32,
                       parameters=UNIT["parameters"]))
assert download("fives") == struct.pack("<3f", 5, 10, 15)
assert {array.name for array in ask("arrays", list={}).arrays} == {"m", "fives"}

# Reductions
send(reduce=dict(formulas=["sum(m)", "mean(m)", "hist(m,2,4,2)"],
                 if_unchanged_since=array.catalogue_version))
reduction, parts = finish("reduction")
total, mean, hist = reduction.results
assert (total.is_integer, total.digits, mean.is_integer, mean.value) == (True, "21", False, 3.5)
assert (hist.kind, hist.below, hist.above) == (pb.RESULT_HISTOGRAM, 1, 2)
assert (joined(parts, "integers", 2), joined(parts, "edges", 2)) == ([1, 2], [2, 3, 4])

send(reduce=dict(formulas=["sum(m)"], by="m%2", where="m>1"))
_, parts = finish("reduction")
assert (joined(parts, "keys"), joined(parts, "integers")) == ([0, 1], [12, 8])

send(reduce=dict(formulas=["sum(m)"], has_axis=True, axis=-1))
reduction, parts = finish("reduction")
assert (reduction.results[0].shape, joined(parts, "integers")) == ([2], [6, 15])

# Jobs and failures
request = send(integrate=ENDLESS, want_progress=True)
job = read().progress.job
assert [(each.id, each.kind) for each in ask("jobs", jobs={}).jobs] == [(job, "integrate")]
cancel = send(cancel=dict(request=request))
ends = {}
while len(ends) < 2:
    if not (reply := read()).more:
        ends[reply.id] = reply
assert ends[cancel].HasField("done") and ends[request].failure.code == pb.ERR_CANCELLED

assert ask("failure", integrate=ENDLESS, timeout_seconds=0.05).code == pb.ERR_TIMEOUT
assert ask("failure", integrate=dict(UNIT, formula="1 +")).code == pb.ERR_FORMULA
assert ask("failure", get=dict(name="loaded")).code == pb.ERR_NOT_FOUND

# The pool
assert [rank.computes for rank in ask("status", status={}).ranks] == [False, True, True]
assert [device.rank for device in ask("devices", devices={}).devices] == [1, 2]
assert "known answer" in [finding.check for finding in ask("findings", doctor={}).findings]
ask("done", shutdown={})
