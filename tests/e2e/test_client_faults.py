"""The client against a scripted daemon, which shows what is sent and fails on cue."""

import json
import math
import socket
import struct
import subprocess

import pytest

from harness import GPUQ, PATIENCE, clean_environment
from wire import frame, pb

INTEGRATE = ["integrate", "x", "x=0:1"]
SUM = ["reduce", "sum(x)"]
HALF = dict(value=0.5, outcome=pb.OUTCOME_CONVERGED, method=pb.METHOD_ADAPTIVE)


class Stage:
    """One run of the CLI, and the daemon's end of its latest connection."""

    def __init__(self, home):
        self.home = home
        self.listener = self.connection = self.command = None
        self.move()

    def move(self):
        """To a new port, as a restarted personal daemon does."""
        old, self.listener = self.listener, socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE)
        port = self.listener.getsockname()[1]
        (self.home / "contact.yaml").write_text(f"server: 127.0.0.1:{port}\ntoken: t{port}\n")
        if old:
            old.close()

    def start(self, *arguments):
        self.command = subprocess.Popen([GPUQ, "--json", *arguments], text=True,
                                        env=clean_environment(self.home), stdout=subprocess.PIPE)

    def accept(self):
        self.connection = self.listener.accept()[0]
        self.connection.settimeout(PATIENCE)
        return self.read()

    def greet(self, version=7, protocol=1):
        """Returns the request that follows."""
        assert self.accept().hello.token == f"t{self.listener.getsockname()[1]}"
        self.reply(welcome=dict(protocol=protocol, backend="cpu", workers=1, max_frame_bytes=4096,
                                catalogue_version=version))
        return self.read()

    def receive(self, size):
        data = b""
        while len(data) < size:
            piece = self.connection.recv(size - len(data))
            assert piece, "the client has gone"
            data += piece
        return data

    def read(self):
        self.request = pb.Request.FromString(self.receive(struct.unpack(">I", self.receive(4))[0]))
        return self.request

    def reply(self, **fields):
        reply = pb.Reply(**{"id": self.request.id, **fields})
        self.connection.sendall(frame(reply.SerializeToString()))

    def drop(self):
        self.connection.close()

    def answer(self, exit=0):
        self.printed = self.command.communicate(timeout=PATIENCE)[0]
        assert self.command.returncode == exit, self.printed
        return json.loads(self.printed)


@pytest.fixture
def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    stage.command.kill()
    stage.command.wait()
    stage.listener.close()
    if stage.connection:
        stage.drop()


def items(first, *values):
    return dict(first=first, values=struct.pack(f"<{len(values)}d", *values),
                errors=bytes(8 * len(values)), outcomes=bytes([1] * len(values)))


def test_options_reach_the_wire_exactly(stage):
    stage.start("--rtol", "0", "integrate", "-f(x)", "x1..x3 = 0:sum(i=1:2, i)", "--atol=1e-3",
                "--points", "9.007199254740993e15", "--seed", "18446744073709551615",
                "--max-evals", "1e11", "--breaks", "x1=min(1,2),0.5", "--param", "a=-inf")
    assert stage.greet().integrate == pb.Integrate(
        formula="-f(x)", ranges=[dict(variable="x1..x3", lower=" 0", upper="sum(i=1:2, i)")],
        rtol=-1, atol=1e-3, points=2**53 + 1, seed=2**64 - 1, max_evaluations=10**11,
        breaks=[dict(variable="x1", points=["min(1,2)", "0.5"])],
        parameters=[dict(name="a", value=-math.inf)])


def test_numbers_that_json_cannot_hold_become_strings(stage):
    integers = [2**53, -2**53, 2**53 + 1, -2**63]
    stage.start("reduce", "a", "b", "c", "d")
    stage.greet()
    stage.reply(more=True, entries=dict(result=0, reals=[math.nan, -math.inf], keys=[1]))
    stage.reply(more=True, entries=dict(result=1, integers=integers))
    stage.reply(more=True, entries=dict(result=0, reals=[1e22, 3], keys=[2, 3, 2**60]))
    stage.reply(more=True, entries=dict(result=2, digits=["5", str(-10**30)]))
    shaped = dict(kind=pb.RESULT_SHAPED, is_integer=True)
    stage.reply(reduction=dict(results=[dict(kind=pb.RESULT_KEYED), dict(shape=[2, 2], **shaped),
                                        dict(shape=[2], **shaped),
                                        dict(is_integer=True, digits=str(2**70))]))
    assert stage.answer()["results"] == [
        {"expr": "a", "value": ["nan", "-inf", 1e22, 3], "keys": [1, 2, 3, str(2**60)]},
        {"expr": "b", "value": [2**53, -2**53, str(2**53 + 1), str(-2**63)], "shape": [2, 2]},
        {"expr": "c", "value": [5, str(-10**30)], "shape": [2]},
        {"expr": "d", "value": str(2**70)}]
    assert "1e+22, 3.0]" in stage.printed


def test_query_is_repeated_within_its_deadline_if_its_arrays_are_unchanged(stage):
    stage.start(*SUM, "--timeout", "100")
    first = stage.greet(version=7)
    stage.reply(more=True, entries=dict(reals=[1], keys=[1]))
    stage.move()
    stage.drop()
    second = stage.greet(version=9)
    assert (first.reduce.if_unchanged_since, second.reduce.if_unchanged_since) == (0, 7)
    assert 0 < second.timeout_seconds < first.timeout_seconds <= 100
    stage.reply(more=True, entries=dict(reals=[2], keys=[1]))
    stage.reply(reduction=dict(results=[dict(kind=pb.RESULT_KEYED)]))
    assert stage.answer()["results"][0]["value"] == [2]


STOPPING = dict(code=pb.ERR_BUSY, message="stopping", stopping=True)


def test_query_that_a_stopping_daemon_turns_away_goes_to_the_next(stage):
    stage.start(*INTEGRATE)
    stage.greet()
    stage.reply(failure=STOPPING)
    stage.drop()
    assert stage.greet().integrate.if_unchanged_since == 7
    stage.reply(integral=HALF)
    assert stage.answer()["value"] == 0.5


@pytest.mark.parametrize("command", [[*INTEGRATE, "--reconnect", "0.1"], ["rm", "x"],
                                     [*INTEGRATE, "--reconnect", "0"]])
def test_stopping_daemon_is_busy_to_those_that_cannot_wait(stage, command):
    stage.start(*command)
    stage.greet()
    stage.reply(failure=STOPPING)
    assert stage.answer(exit=5) == {"status": "busy", "message": "stopping"}


def test_first_connection_is_tried_again_within_a_deadline(stage):
    stage.start(*INTEGRATE, "--timeout", "100")
    stage.accept()
    stage.drop()
    assert stage.greet().integrate.if_unchanged_since == 0
    stage.reply(integral=HALF)
    assert stage.answer()["value"] == 0.5


def test_new_command_outlasts_a_head_that_takes_it_and_dies(stage):
    stage.start("rm", "x")
    stage.accept()
    stage.drop()
    assert stage.greet().remove.name == "x"
    stage.reply(done={})
    stage.answer()


def test_listener_that_drops_every_connection_is_left(stage):
    stage.start("status")
    for _ in range(5):
        stage.accept()
        stage.drop()
    assert "closed the connection" in stage.answer(exit=4)["message"]


@pytest.mark.parametrize("is_replaced", [True, False])
def test_refused_token_is_final_unless_the_contact_file_has_a_new_one(stage, is_replaced):
    stage.start(*INTEGRATE)
    stage.accept()
    if is_replaced:
        stage.move()
    stage.reply(failure=dict(code=pb.ERR_AUTH, message="unknown"))
    stage.drop()
    if is_replaced:
        stage.greet()
        stage.reply(integral=HALF)
    assert stage.answer(exit=0 if is_replaced else 4)["status"] in ["converged", "auth"]


def test_daemons_reason_for_being_away_outlasts_a_silence(stage):
    stage.start(*INTEGRATE, "--reconnect", "1.5")
    stage.greet()
    stage.drop()
    stage.accept()
    stage.reply(failure=dict(code=pb.ERR_UNREACHABLE, message="the pool is down"))
    assert stage.answer(exit=4)["message"].endswith("the pool is down")


@pytest.mark.parametrize("leaves_contact", [True, False])
def test_dead_personal_daemon_points_to_its_log(stage, leaves_contact):
    (stage.home / "gpuqd.log").touch()
    stage.listener.close()
    if not leaves_contact:
        (stage.home / "contact.yaml").unlink()
    stage.start("status", "--contact", stage.home / "contact.yaml")
    assert stage.answer(exit=4)["message"].endswith(f"log is {stage.home}/gpuqd.log")


def test_degraded_pool_names_its_absent_hosts(stage):
    absent = dict(host="gpu2", workers=8, reason="no answer")
    stage.start("status")
    stage.greet()
    stage.reply(status=dict(degraded=True, absent_hosts=[absent], restarts=3))
    answer = stage.answer()
    assert (answer["status"], answer["absent_hosts"], answer["restarts"]) == (
        "degraded", [absent], 3)
    assert answer["free_disk_bytes"] is None


def test_query_is_repeated_only_once(stage):
    stage.start(*INTEGRATE)
    stage.greet()
    stage.drop()
    assert stage.greet().integrate.if_unchanged_since == 7
    stage.drop()
    assert stage.answer(exit=4)["status"] == "unreachable"


@pytest.mark.parametrize("patience", [["--timeout", "0.2"], ["--reconnect", "0.2"],
                                      ["--reconnect", "0"]])
def test_daemon_that_stays_away_is_given_up(stage, patience):
    stage.start(*INTEGRATE, *patience)
    stage.greet()
    (stage.home / "contact.yaml").unlink()
    stage.drop()
    assert "lost" in stage.answer(exit=4)["message"]


def test_interrupted_change_is_of_unknown_outcome(stage):
    stage.start("rm", "x")
    assert stage.greet().remove.name == "x"
    stage.drop()
    assert stage.answer(exit=1)["status"] == "unknown_outcome"


def test_query_on_a_file_is_not_repeated(stage):
    (stage.home / "x.csv").write_text("x\n" + "1.5\n" * 2000)
    stage.start(*SUM, "--file", stage.home / "x.csv")
    stage.greet()
    array = dict(name="x", lifetime=pb.LIFETIME_CONNECTION, dtype=pb.DTYPE_FLOAT64, shape=[2000])
    stage.reply(more=True, array=array)
    data = b""
    while not stage.request.chunk.last:
        data += stage.read().chunk.data
        assert stage.request.ByteSize() <= 4096
    assert data == struct.pack("<d", 1.5) * 2000
    stage.reply(array=array)
    assert stage.read().HasField("reduce")
    stage.drop()
    assert "arrays" in stage.answer(exit=4)["message"]


def test_daemon_that_ignores_a_deadline_is_left(stage):
    stage.start(*INTEGRATE, "--timeout", "0.01")
    request = stage.greet()
    assert stage.read().cancel.request == request.id
    assert stage.answer(exit=5)["status"] == "timeout"


def test_silent_daemon_is_probed_and_replaced(stage):
    stage.start("jobs", "--timeout", "1")
    stage.greet()
    assert stage.read().HasField("status")
    with stage.connection:
        assert stage.greet().HasField("jobs")
    stage.reply(jobs={})
    assert stage.answer() == {"jobs": []}


def test_doctor_exits_1_on_a_fault(stage):
    stage.start("doctor")
    stage.greet()
    stage.reply(findings=dict(findings=[dict(verdict=pb.VERDICT_FAULT), dict(check="later")]))
    assert stage.answer(exit=1)["status"] == "fault"


def test_listener_that_never_greets_is_left(stage):
    stage.start("status", "--timeout", "0.1")
    assert "did not answer" in stage.answer(exit=4)["message"]


def test_other_protocol_is_named(stage):
    stage.start("status")
    stage.accept()
    stage.connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert "not a gpuq daemon" in stage.answer(exit=4)["message"]


@pytest.mark.parametrize("command, replies", [
    (INTEGRATE, [dict(done={})]),
    (INTEGRATE, [dict(more=True, sweep_items=items(0, 1))]),
    ([*INTEGRATE, "--sweep", "a=0:1:2"], [dict(more=True, sweep_items=items(0, 1)),
                                          dict(integral=HALF)]),
    ([*INTEGRATE, "--sweep", "a=0:1:2"], [dict(more=True, sweep_items=items(1, 1, 2))]),
    (SUM, [dict(reduction={})]),
    (SUM, [dict(more=True, entries=dict(result=1))]),
    (SUM, [dict(reduction=dict(results=[dict(kind=pb.RESULT_SHAPED, shape=[2])]))]),
    (SUM, [dict(reduction=dict(results=[dict(kind=pb.RESULT_HISTOGRAM)]))]),
])
def test_partial_answer_is_never_shown_as_whole(stage, command, replies):
    stage.start(*command)
    stage.greet()
    for reply in replies:
        stage.reply(**reply)
    assert stage.answer(exit=1)["status"] == "protocol"


@pytest.mark.parametrize("reply, exit, status", [
    (dict(failure=dict(code=99, message="new")), 1, "internal"),
    (dict(integral=dict(value=1, outcome=99)), 3, "unknown"),
    (dict(id=0, failure=dict(code=pb.ERR_AUTH, message="revoked")), 4, "auth"),
])
def test_unknown_codes_and_a_revoked_token(stage, reply, exit, status):
    stage.start(*INTEGRATE)
    stage.greet()
    stage.reply(**reply)
    assert stage.answer(exit)["status"] == status


@pytest.mark.parametrize("options, parts", [
    (["--grad", "a"], []),
    (["--grad", "a"], [items(0, 1)]),
    ([], [items(0, 1) | dict(components=2)]),
    ([], [items(0, 1) | dict(components=2**32 - 1)]),
    ([], [items(0, 1) | dict(imags=bytes(16))]),
    (["--sweep", "a=0:1:2"], [items(0, 1), items(1, 2) | dict(imags=bytes(8))]),
    (["--sweep", "a=0:1:2"], [items(0, 1), items(1, 2, 3) | dict(components=2, outcomes=b"\1")]),
])
def test_items_of_another_shape_are_refused(stage, options, parts):
    stage.start(*INTEGRATE, *options)
    stage.greet(protocol=2)
    for part in parts:
        stage.reply(more=True, sweep_items=part)
    stage.reply(integral=HALF)
    assert stage.answer(exit=1)["status"] == "protocol"


def test_repeated_request_starts_its_items_again(stage):
    stage.start(*INTEGRATE, "--sweep", "a=0:1:2")
    stage.greet(protocol=2)
    stage.reply(more=True, sweep_items=items(0, 9))
    stage.drop()
    stage.greet(protocol=2)
    stage.reply(more=True, sweep_items=items(0, 1, 2, 3, 4) | dict(components=2, outcomes=b"\1\1"))
    stage.reply(integral=HALF)
    answer = stage.answer()
    assert (answer["shape"], answer["value"]) == ([2, 2], [1, 2, 3, 4])


def test_daemon_that_comes_back_older_is_asked_in_its_version(stage):
    stage.start(*INTEGRATE)
    assert stage.greet(protocol=2).integrate.any_shape
    stage.drop()
    assert not stage.greet(protocol=1).integrate.any_shape
    stage.reply(integral=HALF)
    assert stage.answer()["value"] == 0.5


@pytest.mark.parametrize("command, words", [
    ([*INTEGRATE, "--log"], "logarithms"),
    ([*INTEGRATE, "--pv", "x=0.5"], "principal values"),
    ([*INTEGRATE, "--grad", "a"], "derivatives"),
    ([*INTEGRATE, "--sweep", "a=1,2", "--sweep", "b=1,2", "--grid"], "grids"),
    ([*INTEGRATE, "--param", "a=1+0j"], "complex parameters"),
    ([*SUM, "--param", "a=1j"], "complex parameters"),
    ([*SUM, "--rtol", "1e-3"], "inner integrals"),
    (["eval", "y", "x", "--param", "a=1j"], "complex parameters"),
    (["eval", "y", "x", "--rtol", "1e-3"], "inner integrals"),
])
def test_older_daemon_is_not_asked_what_it_does_not_know(stage, command, words):
    stage.start(*command)
    stage.accept()
    stage.reply(welcome=dict(protocol=1, version="0.1.0", max_frame_bytes=4096))
    answer = stage.answer(exit=2)
    assert answer["status"] == "unsupported"
    assert words in answer["message"] and "0.1.0" in answer["message"]
    assert stage.connection.recv(1) == b""


@pytest.mark.parametrize("text", ["2+0.1j", "1j", "-2j", "(1+2j)", "-1-0j", "1e-3-2.5E+2J", ".5j"])
def test_complex_parameter_is_read_as_python_reads_it(stage, text):
    stage.start(*SUM, "--param", f"z={text}")
    [sent] = stage.greet(protocol=2).reduce.parameters
    assert sent.HasField("imag")
    assert repr(complex(sent.value, sent.imag)) == repr(complex(text))


def test_grid_uploads_each_axis_once(stage):
    stage.start(*INTEGRATE, "--sweep", "a=1,2", "--sweep", "b=0:1:1000", "--sweep", "c=log:1:100:3",
                "--grid")
    sent = stage.greet(protocol=2).integrate
    assert sent.sweep_items == 6000
    assert [(sweep.count, sweep.stride) for sweep in sent.sweeps] == [(2, 3000), (1000, 3), (3, 1)]
    uploaded = b""
    while not stage.read().chunk.last:
        uploaded += stage.request.chunk.data
    assert uploaded == struct.pack("<5d", 1, 2, 1, 10, 100)
