"""Accounts that the config admits use the Unix socket, and need no token."""
import contextlib
import getpass
import grp
import os
import socket
import tempfile
from pathlib import Path

import pytest
import yaml

from harness import Daemon, DaemonFailed, clean_environment, parse_answer, run_cli, wait_until
from sandboxes import need_success
from wire import Connection, assert_fails, connect, grant, line, pb, reload, token_of

ME = getpass.getuser()


@pytest.fixture(scope="module")
def public():
    """A folder that every account can search, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def serve(backend, home, public, name, **options):
    config = {"public_contact": str(public / f"{name}.yaml"), "local_socket": str(public / name)}
    daemon = Daemon(home, backend, workers=0, config=config, **options).start()
    yield daemon
    daemon.stop()


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory, public):
    yield from serve(backend, tmp_path_factory.mktemp("local"), public, "own")


def admit(daemon, users=(), groups=(), admins=()):
    daemon.config |= dict(local_users=list(users), local_groups=list(groups),
                          local_admins=list(admins))
    reload(daemon)


@pytest.fixture
def gpuq(daemon, tmp_path):
    """The CLI of someone who has only the public contact file."""
    def ask(*arguments, contact=daemon.config["public_contact"], exit=0, **env):
        return parse_answer(run_cli(clean_environment(tmp_path) | env, "--json", "--contact",
                                    contact, *arguments), exit)
    return ask


def test_nobody_is_admitted_by_default(daemon, gpuq):
    admit(daemon)
    refusal = gpuq("status", exit=4)
    assert refusal["status"] == "auth" and f"does not admit the account {ME}" in refusal["message"]


def test_an_account_is_admitted_by_name_by_group_or_as_an_admin(daemon, gpuq):
    group = grp.getgrgid(os.getegid()).gr_name
    for lists, admin in [(dict(users=["other", ME]), False), (dict(admins=[ME]), True),
                         (dict(groups=["no such group", group]), False)]:
        admit(daemon, **lists)
        status = gpuq("status")
        assert (status["user"], status["admin"]) == (ME, admin)
    assert gpuq("integrate", "2*x", "x=0:3")["value"] == pytest.approx(9, rel=1e-14)


def test_a_token_comes_before_the_account(daemon, gpuq):
    admit(daemon, admins=[ME])
    grant(daemon, **{"j-smith": "user"})
    status = gpuq("status", GPUQ_TOKEN=token_of("j-smith"))
    assert (status["user"], status["admin"]) == ("j-smith", False)
    for token, refused in [(token_of("j-smith"), False), ("wrong", True)]:
        with Connection(daemon.config["local_socket"]) as client:
            assert client.hello(token).welcome.user == ("" if refused else "j-smith")
    with Connection(daemon.address) as over_tcp:
        assert_fails(over_tcp.hello(""), "ERR_AUTH", "needs a token")


def test_requests_may_follow_the_hello_at_once(daemon):
    admit(daemon, users=[ME])
    with Connection(daemon.config["local_socket"]) as client:
        client.send(hello=dict(protocol=1))
        requests = [client.send(integrate=line(slope)) for slope in range(100)]
        assert client.read().HasField("welcome")
        assert [client.last_reply(request).integral.value for request in requests] == pytest.approx(
            [1 + slope / 2 for slope in range(100)], rel=1e-14)


def test_a_client_distrusts_a_socket_of_another_account(daemon, gpuq, public):
    contact = yaml.safe_load(Path(daemon.config["public_contact"]).read_text())
    assert contact["socket_uid"] == os.geteuid() and "token" not in contact
    with socket.create_server(str(public / "planted"), family=socket.AF_UNIX) as planted:
        (public / "down.yaml").write_text(yaml.safe_dump(
            contact | dict(socket=str(public / "planted"), socket_uid=os.geteuid() + 1)))
        refusal = gpuq("status", contact=public / "down.yaml", exit=4)
        assert "not to be trusted" in refusal["message"]
        with planted.accept()[0] as caught:
            assert caught.recv(1) == b""


def test_the_contact_of_another_host_does_not_lead_to_this_ones_daemon(daemon, gpuq, public):
    admit(daemon, users=[ME])
    contact = yaml.safe_load(Path(daemon.config["public_contact"]).read_text())
    (public / "far.yaml").write_text(yaml.safe_dump(contact | dict(server="127.0.0.1:1")))
    assert "another daemon" in gpuq("status", contact=public / "far.yaml", exit=4)["message"]


def test_a_socket_is_taken_over_only_if_it_is_dead(daemon, start_daemon, gpuq, public):
    (public / "file").write_text("kept")
    for path, cause in [(daemon.config["local_socket"], "another process does"),
                        (public / "file", "is no socket"),
                        (public / ("x" * 120), "Linux takes 107")]:
        with pytest.raises(DaemonFailed, match=cause):
            start_daemon(0, config={"local_socket": str(path)})
    assert (public / "file").read_text() == "kept"
    socket.create_server(str(public / "new.yaml.socket"), family=socket.AF_UNIX).close()
    start_daemon(0, config={"public_contact": str(public / "new.yaml"), "local_users": [ME]})
    assert gpuq("status", contact=public / "new.yaml")["user"] == ME
    assert (public / "new.yaml.socket").stat().st_mode & 0o666 == 0o666


# ---- Other accounts, in a daemon that has an /etc/passwd and an /etc/group of its own ----

JOHN, SMITH, OUTSIDER, ODD_NAME, NO_ACCOUNT = range(61001, 61006)
ACCOUNTS = {0: "root", JOHN: "john.doe", SMITH: "j-smith", OUTSIDER: "outsider", ODD_NAME: "a@b"}


def set_members(daemon, *members):
    crowd = [f"member{number}" for number in range(2000)]
    many = "".join(f"g{gid}:x:{gid}:j-smith\n" for gid in range(62000, 62100))
    (daemon.home / "etc/group").write_text(
        f"{many}physics:x:61000:{','.join([*crowd, *members])}\n")


@pytest.fixture(scope="module")
def campus(backend, tmp_path_factory, public):
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as other accounts")
    home = tmp_path_factory.mktemp("campus")
    (home / "etc").mkdir()
    (home / "etc/passwd").write_text("".join(f"{name}:x:{uid}:{uid}::/:/bin/sh\n"
                                             for uid, name in ACCOUNTS.items()))
    (home / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    (home / "etc/group").touch()
    mounts = "".join(f"mount --bind {home}/etc/{name} /etc/{name}; "
                     for name in ["passwd", "group", "nsswitch.conf"])
    prefix = ["unshare", "--mount", "sh", "-ec", mounts + 'exec "$@"', "sh"]
    need_success("mount in a namespace", *prefix, "true")
    yield from serve(backend, home, public, "campus", rank_prefix=prefix)


@pytest.fixture
def call_as(campus):
    """Returns a connection of that user id, and the id of its Hello."""
    with contextlib.ExitStack() as connections:
        def call(uid):
            os.seteuid(uid)
            try:
                client = connections.enter_context(Connection(campus.config["local_socket"]))
            finally:
                os.seteuid(0)
            return client, client.send(hello=dict(protocol=1))

        yield call


def greeting(call):
    client, hello = call
    return client.last_reply(hello)


def test_each_caller_is_the_account_that_the_kernel_names(campus, call_as):
    set_members(campus, "j-smith", "a@b")
    admit(campus, users=["john.doe"], groups=["physics"])
    calls = {uid: call_as(uid) for uid in [JOHN, SMITH, OUTSIDER, ODD_NAME, NO_ACCOUNT, 0]}
    assert [greeting(calls[uid]).welcome.user for uid in [JOHN, SMITH]] == ["john.doe", "j-smith"]
    assert_fails(greeting(calls[OUTSIDER]), "ERR_AUTH", "does not admit the account outsider")
    assert_fails(greeting(calls[0]), "ERR_AUTH", "does not admit the account root")
    assert_fails(greeting(calls[ODD_NAME]), "ERR_AUTH", "a token under another name")
    assert_fails(greeting(calls[NO_ACCOUNT]), "ERR_AUTH", "has no account")
    set_members(campus, "outsider")
    assert greeting(call_as(OUTSIDER)).HasField("welcome")


def test_an_account_and_a_token_of_one_name_share_all_but_the_role(campus, call_as):
    admit(campus, users=["john.doe"])
    grant(campus, **{"john.doe": "admin"})
    john, hello = call_as(JOHN)
    assert not john.last_reply(hello).welcome.admin
    assert john.put("mine", b"abc", lifetime=pb.LIFETIME_MEMORY).array.owner == "john.doe"
    with connect(campus, token_of("john.doe")) as by_token:
        assert by_token.welcome.admin
        assert by_token.downloaded(by_token.send(get=dict(name="mine"))) == b"abc"


def test_a_reload_expels_those_no_longer_admitted(campus, call_as):
    set_members(campus, "j-smith")
    admit(campus, users=["outsider"], groups=["physics"], admins=["john.doe"])
    calls = [call_as(uid) for uid in [JOHN, SMITH, OUTSIDER]]
    assert all(greeting(call).HasField("welcome") for call in calls)
    john, smith, outsider = [client for client, _ in calls]
    smith.start_endless()
    set_members(campus)
    admit(campus, users=["outsider", "john.doe"], groups=["physics"])
    smith.assert_closed_with("ERR_AUTH", "does not admit")
    john.assert_closed_with("ERR_AUTH", "role")
    outsider.wait_for_no_jobs()


@contextlib.contextmanager
def hanging(daemon, path):
    """The daemon's threads that open that file meanwhile wait, as it is a pipe."""
    def in_its_namespace(*command):
        need_success("mount", "nsenter", "--mount", "--target", str(head.pid), *command)

    head, pipe = daemon.handles[0], daemon.home / "pipe"
    os.mkfifo(pipe)
    in_its_namespace("mount", "--bind", str(pipe), path)
    try:
        yield
    finally:
        if not head.has_ended():
            in_its_namespace("umount", "--lazy", path)
        os.close(os.open(pipe, os.O_RDWR))
        pipe.unlink()


def is_opening_a_pipe(pid):
    return any((thread / "wchan").read_text() in ("wait_for_partner", "fifo_open", "pipe_wait")
               for thread in Path(f"/proc/{pid}/task").iterdir())


def test_a_name_service_that_hangs_holds_up_no_one_else(campus, call_as):
    set_members(campus, "john.doe")
    admit(campus, groups=["physics"])
    with hanging(campus, "/etc/group"), connect(campus) as other:
        calls = [call_as(JOHN) for _ in range(8)]
        assert other.ask(integrate=line(2)).HasField("integral")
        reload(campus)  # after which the look-up, which the pipe spoils, is made again
        assert other.ask(status={}).status.connections == 1
    assert [greeting(call).welcome.user for call in calls] == ["john.doe"] * 8


def test_a_reload_takes_rights_away_while_the_name_service_hangs(campus, call_as):
    admit(campus, users=["outsider", "j-smith"], admins=["john.doe"])
    calls = [call_as(uid) for uid in [JOHN, SMITH, OUTSIDER]]
    assert all(greeting(call).HasField("welcome") for call in calls)
    john, smith, outsider = [client for client, _ in calls]
    with hanging(campus, "/etc/passwd"):
        admit(campus, users=["j-smith", "john.doe"])
        john.assert_closed_with("ERR_AUTH", "role")
        outsider.assert_closed_with("ERR_AUTH", "does not admit")
        assert smith.ask(integrate=line(2)).HasField("integral")


def test_a_name_service_that_hangs_does_not_hold_up_a_stop(campus, call_as):
    admit(campus, users=["john.doe"])
    with hanging(campus, "/etc/passwd"):
        call_as(JOHN)
        wait_until(lambda: is_opening_a_pipe(campus.pids[0]), "the look-up")
        campus.restart()
