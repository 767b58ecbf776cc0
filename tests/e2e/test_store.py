"""The catalogue: owners, limits, loaded files, and arrays that change under a job."""

import hashlib
import itertools
import os
import struct

import numpy as np
import pytest

from arrays import assert_same, get, listed, npy, put, scrambled
from harness import Daemon, wait_until
from wire import assert_fails, connect, grant, new_array, pb, token_of

USERS = {"alice": "user", "bob": "user", "ops": "admin"}
MIB = 1 << 20


@pytest.fixture(scope="module")
def shared_folder(backend, tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def lab(backend, tmp_path_factory, shared_folder):
    """A user's token is their name."""
    home = tmp_path_factory.mktemp("lab")
    (home / "tokens").write_text("".join(
        f"{user} {role} sha256:{hashlib.sha256(user.encode()).hexdigest()}\n"
        for user, role in USERS.items()))
    (home / "tokens").chmod(0o600)
    (home / "link").symlink_to(shared_folder)
    daemon = Daemon(home, backend, 3, {"data_dirs": [str(home / "link")], "worker_memory": "256MiB",
                                       "limits": {"user_memory": "1GiB"}}).start()
    yield daemon
    daemon.stop()


def as_user(daemon, user):
    return {"env": daemon.env | {"GPUQ_SERVER": daemon.address, "GPUQ_TOKEN": user}}


def test_arrays_belong_to_their_makers(lab):
    alice, bob, ops = (as_user(lab, user) for user in USERS)
    put(lab, "x", np.array([1]), **alice)
    put(lab, "open", np.array([2]), "--share", **alice)
    put(lab, "x", np.array([3]), **bob)
    assert [get(lab, name, **bob)[0] for name in ("x", "bob.x", "alice.open")] == [3, 3, 2]
    assert lab.ask("reduce", "sum(x*alice.open)", **bob)["results"][0]["value"] == 6
    assert [(a["owner"], a["name"]) for a in lab.ask("ls", **bob)["arrays"]] == [
        ("alice", "open"), ("bob", "x")]

    for command in (("get", "alice.x"), ("get", "alice.absent"), ("reduce", "sum(alice.x)"),
                    ("rm", "alice.open"), ("eval", "alice.open", "x"), ("eval", "alice.new", "x")):
        assert lab.ask(*command, exit=2, **bob)["status"] == "forbidden"

    assert get(lab, "alice.x", **ops)[0] == 1
    put(lab, "alice.x", np.array([4]), **ops)
    assert get(lab, "x", **alice)[0] == 4
    lab.ask("rm", "alice.x", "alice.open", "bob.x", **ops)
    assert lab.ask("ls", **alice)["arrays"] == []


def test_a_dot_need_not_name_a_user(lab):
    put(lab, "Sepal.Length", np.array([5]))
    assert get(lab, "Sepal.Length")[0] == 5
    lab.ask("rm", "Sepal.Length")
    assert lab.ask("rm", "Sepal.Length", exit=2)["status"] == "not_found"


def test_a_connections_arrays_are_its_own(lab):
    with connect(lab, "alice") as first, connect(lab, "alice") as second:
        first.put("x", b"resident")
        first.put("x", b"private", lifetime=pb.LIFETIME_CONNECTION)
        assert first.downloaded(first.send(get=dict(name="x"))) == b"private"
        assert second.downloaded(second.send(get=dict(name="x"))) == b"resident"
        second.ask(remove=dict(name="x"))
        assert not second.ask(list={}).arrays.arrays


@pytest.mark.parametrize("name", ["", "a\nb", "a`b", "x" * 1025])
def test_a_bad_name_is_refused(lab, name):
    with connect(lab) as client:
        assert "name" in client.put(name, b"1").failure.message


@pytest.mark.parametrize("change, words", [
    (dict(dtype=0), "dtype"), (dict(dtype=99), "dtype"), (dict(shape=[1] * 33), "32 dimensions"),
    (dict(shape=[2**40, 2**40]), "2^62"), (dict(to=dict(name="x", lifetime=7)), "lifetime")])
def test_a_bad_description_is_refused(lab, change, words):
    with connect(lab) as client:
        assert words in client.ask(put=new_array("x", 1) | change).failure.message


@pytest.mark.parametrize("size", [9, 11])
def test_an_upload_of_the_wrong_size_leaves_the_old_array(lab, size):
    with connect(lab) as client:
        client.put("old", b"old")
        request = client.send(put=new_array("old", 10))
        assert client.next_reply(request).more
        client.upload(request, bytes(size))
        assert_fails(client.last_reply(request), "ERR_INVALID", "10 bytes")
        assert client.downloaded(client.send(get=dict(name="old"))) == b"old"


def test_what_will_not_fit_is_refused_before_the_transfer(lab):
    def header_alone(size):
        start = npy(np.zeros(0, "u1"))
        return start.replace(b"(0,), }" + b" " * 12, f"({size},), }}".encode().ljust(19))

    for size, exit, words in ((900 * MIB, 1, [b"900 MiB", b"not fit"]),
                              (2048 * MIB, 2, [b"2 GiB", b"1 GiB"])):
        done = lab.run("put", "huge", "-", input=header_alone(size), text=False)
        assert done.returncode == exit and all(word in done.stderr for word in words), done.stderr
    put(lab, "small", np.arange(3))


def test_each_user_has_an_allowance(start_daemon):
    daemon = start_daemon(0, config={"limits": {"user_memory": "1MiB"}})
    with connect(daemon) as client:
        for _ in range(2):  # the array that it replaces does not count
            assert client.put("a", bytes(MIB * 3 // 4)).HasField("array")
        assert_fails(client.put("b", bytes(MIB // 2)), "ERR_LIMIT", "768 KiB of the 1 MiB")
        client.ask(remove=dict(name="a"))

        with connect(daemon) as passing:
            passing.put("a", bytes(MIB * 3 // 4), lifetime=pb.LIFETIME_CONNECTION)
            assert_fails(client.put("b", bytes(MIB // 2)), "ERR_LIMIT")
        wait_until(lambda: client.put("b", bytes(MIB // 2)).HasField("array"), "its array to go")

        assert client.next_reply(client.send(put=new_array("b", MIB * 3 // 4))).more
        assert_fails(client.put("c", bytes(MIB // 2)), "ERR_LIMIT")  # an upload under way counts


def test_a_job_sees_an_array_whole_while_it_is_replaced_and_removed(lab):
    old = scrambled("u1", (48 * MIB,)).tobytes()
    with connect(lab) as reader, connect(lab) as writer:
        writer.put("x", old)
        request = reader.send(get=dict(name="x"))
        assert reader.next_reply(request).HasField("array")
        writer.put("x", bytes(len(old)))
        writer.ask(remove=dict(name="x"))
        writer.put("y", bytes(len(old)))  # would take the old memory, were that free
        assert "get" in [job.kind for job in writer.jobs()]
        assert reader.downloaded(request) == old
        writer.ask(remove=dict(name="y"))


def test_a_repeated_request_fails_if_its_array_has_changed(lab):
    with connect(lab) as client:
        version = client.put("x", b"\1\2").array.catalogue_version
        client.put("other", b"\1")
        again = dict(formulas=["sum(x)"], if_unchanged_since=version)
        assert client.ask(reduce=again).reduction.results[0].value == 3
        client.put("x", b"\1\3")
        assert_fails(client.ask(reduce=again), "ERR_BUSY", "changed")


# ---- load ----

@pytest.mark.parametrize("dtype, shape", [("<f8", (900001,)), (">i2", (3, 70, 1001)), ("?", (5,)),
                                          ("<f4", (0,)), ("<u8", ())])
def test_each_worker_loads_its_part(lab, shared_folder, dtype, shape):
    for sent in (scrambled(dtype, shape), scrambled(dtype, shape).T):
        np.save(shared_folder / "a.npy", sent)
        lab.ask("load", "loaded", "a.npy", cwd=shared_folder)
        assert_same(get(lab, "loaded"), sent)


def test_a_raw_file_is_loaded_and_a_change_to_it_is_reported(lab, shared_folder):
    path = shared_folder / "a.bin"
    path.write_bytes(struct.pack("<3h", 1, -2, 3))
    assert "--dtype" in lab.ask("load", "loaded", path, exit=2)["message"]
    lab.ask("load", "loaded", path, "--dtype", "int16")
    assert (listed(lab)["loaded"]["source"], listed(lab)["loaded"]["problem"]) == (str(path), None)
    os.utime(path, (1, 1))
    assert "has changed" in listed(lab)["loaded"]["problem"]
    path.unlink()
    assert "gone" in listed(lab)["loaded"]["problem"]
    assert get(lab, "loaded").tolist() == [1, -2, 3]


def test_only_files_below_the_data_dirs_are_loaded(lab, pool, shared_folder):
    beside = shared_folder.with_name(shared_folder.name + "-beside")
    beside.mkdir()
    np.save(beside / "a.npy", [1])
    np.save(shared_folder / "inside.npy", [2])
    (shared_folder / "file").symlink_to(beside / "a.npy")
    (shared_folder / "folder").symlink_to(beside)
    (shared_folder / "dangling").symlink_to(beside / "absent.npy")
    (beside / "inward").symlink_to(shared_folder / "inside.npy")
    os.mkfifo(shared_folder / "pipe")

    for path in (beside / "a.npy", beside / "absent.npy", f"../{beside.name}/a.npy", "file",
                 "folder/a.npy", "folder/absent.npy", "dangling"):
        assert lab.ask("load", "x", shared_folder / path, exit=2)["status"] == "forbidden"
    assert "No such file" in lab.ask("load", "x", shared_folder / "no/a.npy", exit=1)["message"]
    assert "regular" in lab.ask("load", "x", shared_folder / "pipe", exit=2)["message"]
    lab.ask("load", "loaded", beside / "inward")
    assert get(lab, "loaded")[0] == 2
    assert "data_dirs" in pool.ask("load", "x", shared_folder / "inside.npy", exit=2)["message"]


def test_a_path_tells_nothing_of_what_lies_outside(lab, shared_folder, tmp_path):
    np.save(shared_folder / "open.npy", [3])
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("/usr/share")
    (tmp_path / "loop").symlink_to("loop")
    back = os.path.relpath(shared_folder, tmp_path)
    links = (shared_folder / f"way{i}" for i in itertools.count())

    def through_link(target, rest=""):
        (link := next(links)).symlink_to(target)
        return f"{link}{rest}"

    with connect(lab) as client:
        def outcome(path):
            reply = client.ask(load=dict(to=dict(name="loaded", lifetime=pb.LIFETIME_MEMORY),
                                         path=path))
            return pb.Code.Name(reply.failure.code), reply.failure.message.partition(path)[2]

        for way, code in ((lambda at: f"{at}/../{back}/open.npy", "OK"),
                          (lambda at: f"{at}/./a//../../{back}/open.npy", "OK"),
                          (lambda at: through_link(f"{at}/../{back}/open.npy"), "OK"),
                          (lambda at: through_link(at, f"/../{back}/open.npy"), "OK"),
                          (lambda at: f"{at}/../{back}/absent.npy", "ERR_IO"),
                          (lambda at: f"{at}/a.npy", "ERR_FORBIDDEN"),
                          (lambda at: f"{at}/{'n' * 300}", "ERR_FORBIDDEN"),
                          (through_link, "ERR_FORBIDDEN")):
            (only,) = {outcome(way(tmp_path / name))
                       for name in ("absent", "folder", "file", "link", "loop")}
            assert only[0] == code, only
        assert outcome(f"/proc/{lab.pids[0]}/root{shared_folder}/open.npy")[0] == "ERR_FORBIDDEN"

        # Inside, a path means what it does to any program.
        (shared_folder / "deep/er").mkdir(parents=True)
        assert outcome(through_link("deep/er", "/../../open.npy"))[0] == "OK"
        assert "No such file" in outcome(f"{shared_folder}/absent/../open.npy")[1]
        (shared_folder / "loop").symlink_to("loop")
        assert "symbolic links" in outcome(f"{shared_folder}/loop")[1]


# ---- Users and their lists ----

def names_of(answer):
    return [(array["owner"], array["name"]) for array in answer["arrays"]]


def test_a_users_name_may_have_dots_and_dashes(start_daemon):
    daemon = start_daemon(0)
    users = "john", "john.doe", "j-smith"
    grant(daemon, **dict.fromkeys(users, "user"))

    def acting(user):
        return as_user(daemon, token_of(user))

    for user, name, value in zip(users, ("doe.x", "x", "x"), (1, 20, 300)):
        put(daemon, name, np.array([value]), "--share", **acting(user))
    daemon.restart()
    assert sorted(path.name for path in daemon.home.glob("arrays/*.array")) == [
        "j-smith.x.array", "john%2Edoe.x.array", "john.doe%2Ex.array"]
    total = daemon.ask("reduce", "sum(doe.x + john.doe.x + `j-smith.x`)", **acting("john"))
    assert total["results"][0]["value"] == 321
    assert daemon.ask("rm", "john.doe.x", exit=2, **acting("john"))["status"] == "forbidden"

    daemon.ask("rm", "--user", "john", "doe.x")
    assert names_of(daemon.ask("ls")) == [("j-smith", "x"), ("john.doe", "x")]


def test_an_admin_lists_and_removes_one_users_arrays(start_daemon):
    daemon = start_daemon(0)
    grant(daemon, alice="user", bob="user")
    bob = as_user(daemon, token_of("bob"))
    names = [f"x{i}" for i in range(300)]
    with connect(daemon, token_of("alice")) as alice:
        for i, name in enumerate(names):
            alice.put(name, b"1", lifetime=pb.LIFETIME_MEMORY if i % 50 else pb.LIFETIME_STORED)
        put(daemon, "alice.x7", np.arange(2), "--share")
        put(daemon, "x0", np.arange(3), **bob)
        assert names_of(daemon.ask("ls", "--user", "alice")) == [("alice", name) for name in names]
        assert names_of(daemon.ask("ls", "--user", "alice", **bob)) == [("alice", "x7")]
        assert names_of(daemon.ask("ls", "--user", "nobody")) == []

        for wish in (["--all"], ["x7"], ["absent"]):
            refusal = daemon.ask("rm", "--user", "alice", *wish, exit=2, **bob)
            assert refusal["status"] == "forbidden"
        for mistake in ([], ["--all", "x0"], ["--user", "alice"], ["--user", "", "--all"]):
            assert daemon.ask("rm", *mistake, exit=2)["status"] == "invalid"
        assert_fails(alice.ask(remove_arrays={}), "ERR_INVALID")
        assert daemon.ask("rm", "--user", "nobody", "x0", exit=2)["status"] == "not_found"

        alice.put("passing", b"1", lifetime=pb.LIFETIME_CONNECTION)
        assert daemon.ask("rm", "--user", "alice", "x0")["removed"] == ["x0"]
        assert daemon.ask("rm", "--user", "alice", "--all")["removed"] == names[1:]
        assert [array.name for array in alice.ask(list={}).arrays.arrays] == ["passing"]
    assert names_of(daemon.restart().ask("ls")) == [("bob", "x0")]
    assert daemon.ask("rm", "--all", **as_user(daemon, token_of("bob")))["removed"] == ["x0"]


def put_empty(client, names, **destination):
    for at in range(0, len(names), 16):
        requests = []
        for name in names[at:at + 16]:
            to = dict(name=name, lifetime=pb.LIFETIME_MEMORY) | destination
            requests.append(client.send(put=new_array(name, 0) | dict(to=to)))
            client.upload(requests[-1], b"")
        assert all(client.last_reply(request).HasField("array") for request in requests)


def test_a_long_list_comes_in_parts(start_daemon):
    daemon = start_daemon(0)
    names = [f"{'q' * 1000}{i}" for i in range(700)]
    with connect(daemon) as client:
        put_empty(client, names[::-1])
        assert [array["name"] for array in daemon.ask("ls")["arrays"]] == names
        put_empty(client, names[::3], lifetime=pb.LIFETIME_CONNECTION)
        parts = client.replies(client.send(list_arrays={}))
        whole = client.replies(client.send(list={}))
    assert len(parts) > 2 and len(whole) == 1
    assert [array for part in parts for array in part.arrays.arrays] == list(whole[0].arrays.arrays)
    assert [array.name for array in whole[0].arrays.arrays] == sorted(
        names + names[::3], key=lambda name: int(name[1000:]))


@pytest.mark.slow
def test_one_users_arrays_break_nobodys_list(start_daemon, tmp_path):
    daemon = start_daemon(0, config={"log_level": "warning", "data_dirs": [str(tmp_path)]})
    token = daemon.ask("token", "add", "al")["token"]
    wait_until(lambda: daemon.run("status", **as_user(daemon, token)).returncode == 0, "the token")
    names = [f"{i:q>1024}" for i in range(1 << 16)]
    np.save(tmp_path / "a.npy", [1])
    with connect(daemon, token) as al, connect(daemon) as client:
        put_empty(al, names, shared=True)
        assert_fails(al.put("more", b""), "ERR_LIMIT", "65536 arrays")
        assert_fails(al.ask(load=dict(to=dict(name=names[0]), path=str(tmp_path / "a.npy"))),
                     "ERR_LIMIT", "names and paths")
        client.put("own", b"1")
        *some, note, own = client.ask(list={}).arrays.arrays
    assert (note.name, own.name) == ("...", "own")
    assert note.problem.startswith(f"{len(names) - len(some)} more arrays")
    assert len(daemon.ask("ls")["arrays"]) == len(names) + 1
