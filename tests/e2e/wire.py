"""A client made from gpuq.proto and docs/protocol.md alone, with Python's protobuf package."""
import collections
import hashlib
import importlib
import itertools
import os
import resource
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile

from harness import PATIENCE, ROOT, wait_until


def compile_schema():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"--python_out={folder}", f"--proto_path={ROOT / 'proto'}",
                        "gpuq.proto"], check=True)
        sys.path.insert(0, folder)
        try:
            return importlib.import_module("gpuq_pb2")
        finally:
            sys.path.remove(folder)


pb = compile_schema()


def frame(message):
    return struct.pack(">I", len(message)) + message


def line(slope, points=10, **more):
    """The integral of 1 + slope x over 0:1, which is 1 + slope / 2 by any fixed rule."""
    return dict(formula="a + b*x", ranges=[dict(variable="x", lower="0", upper="1")],
                parameters=[dict(name="a", value=1), dict(name="b", value=slope)],
                method=pb.METHOD_MIDPOINT, points=points, **more)


def endless():
    """Minutes of work even for a GPU."""
    return line(2, points=10**15)


def new_array(name, count, lifetime=pb.LIFETIME_MEMORY):
    return dict(to=dict(name=name, lifetime=lifetime), dtype=pb.DTYPE_UINT8, shape=[count])


def allow_many_files():
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, 4096)), most))


def assert_fails(reply, code, words=""):
    assert pb.Code.Name(reply.failure.code) == code, reply
    assert words in reply.failure.message
    assert not reply.more


class Connection:
    def __init__(self, address, certificate=None):
        if address.startswith("/"):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
            self.socket.settimeout(PATIENCE)
        else:
            host, port = address.rsplit(":", 1)
            self.socket = socket.create_connection((host, int(port)), timeout=PATIENCE)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if certificate:
            context = ssl.create_default_context(cadata=certificate)
            self.socket = context.wrap_socket(self.socket, server_hostname=host)
        self.input = self.socket.makefile("rb")
        self.ids = itertools.count(1)
        self.early = collections.defaultdict(collections.deque)
        self.welcome = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.input.close()
        self.socket.close()

    def send(self, **fields):
        request = pb.Request(**{"id": next(self.ids), **fields})
        self.socket.sendall(frame(request.SerializeToString()))
        return request.id

    def read(self):
        """The next reply to any request; None once the daemon has closed."""
        header = self.input.read(4)
        if not header:
            return None
        return pb.Reply.FromString(self.input.read(struct.unpack(">I", header)[0]))

    def next_reply(self, request):
        while not self.early[request]:
            reply = self.read()
            assert reply is not None and reply.id != 0, reply
            self.early[reply.id].append(reply)
        return self.early[request].popleft()

    def replies(self, request):
        replies = [self.next_reply(request)]
        while replies[-1].more:
            replies.append(self.next_reply(request))
        del self.early[request]
        return replies

    def last_reply(self, request):
        return self.replies(request)[-1]

    def ask(self, **fields):
        return self.last_reply(self.send(**fields))

    def hello(self, token):
        return self.ask(hello=dict(protocol=1, token=token))

    def jobs(self):
        return list(self.ask(jobs={}).jobs.jobs)

    def wait_for_no_jobs(self):
        wait_until(lambda: not self.jobs(), "the jobs to end")

    def start_endless(self):
        """Returns the ids of the request and of its job, once that is running."""
        request = self.send(integrate=endless(), want_progress=True)
        reply = self.next_reply(request)
        assert reply.HasField("progress"), reply
        return request, reply.progress.job

    def upload(self, request, data, piece=1 << 20):
        for at in range(0, len(data), piece):
            self.send(id=request, chunk=dict(data=data[at:at + piece]))
        self.send(id=request, chunk=dict(last=True))

    def put(self, name, data, **options):
        request = self.send(put=new_array(name, len(data), **options))
        room = self.next_reply(request)
        if not room.more:
            return room
        self.upload(request, data)
        return self.last_reply(request)

    def downloaded(self, request):
        replies = self.replies(request)
        assert replies[-1].HasField("done"), replies[-1]
        return b"".join(reply.chunk.data for reply in replies)

    def assert_closed_with(self, code, words=""):
        replies = list(iter(self.read, None))
        assert replies[-1].id == 0
        assert_fails(replies[-1], code, words)


def connect(daemon, token=None, certificate=None):
    connection = Connection(daemon.address, certificate)
    reply = connection.hello(token or daemon.token)
    assert reply.HasField("welcome"), reply
    connection.welcome = reply.welcome
    return connection


def reload(daemon):
    """Has the daemon reread its files, and waits until it has."""
    before = daemon.log().count("reloaded")
    daemon.write_config()
    os.kill(daemon.pids[0], signal.SIGUSR2)
    wait_until(lambda: daemon.log().count("reloaded") > before, "a reload")


def token_of(user):
    return f"the-secret-of-{user}"


def grant(daemon, **roles):
    """Replaces the named tokens."""
    (daemon.home / "tokens").write_text("".join(
        f"{user} {role} sha256:{hashlib.sha256(token_of(user).encode()).hexdigest()}\n"
        for user, role in roles.items()))
    reload(daemon)
