"""Files that block hold up only the jobs that need them: in load, in ls, and after a restart."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same, file_of, get, listed, npy, put, scrambled
from file_systems import HangingFiles, leased
from harness import ASAN_OPTIONS, wait_until
from wire import assert_fails, connect, grant, line, new_array, pb, token_of

MIB = 1 << 20


def load(name, path, **more):
    return dict(load=dict(to=dict(name=name), path=str(path)), **more)


def fetch(name, **more):
    return dict(get=dict(name=name), **more)


def by_name(client):
    return {array.name: array for array in client.ask(list={}).arrays.arrays}


def assert_serves(client):
    assert client.ask(integrate=line(2)).integral.value == pytest.approx(2)


def file_threads(pid):
    count = 0
    for name in Path(f"/proc/{pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            count += name.read_text() == "gpuqd-file\n"
    return count


@pytest.fixture
def hanging(tmp_path, monkeypatch):
    # The leak check stops every thread, and waits for ever for one that is stuck in a look-up.
    monkeypatch.setenv("ASAN_OPTIONS", f"{ASAN_OPTIONS}:detect_leaks=0")
    with HangingFiles(tmp_path / "hanging") as files:
        yield files


def test_a_load_waits_for_a_lease_and_nothing_else_does(start_daemon, tmp_path):
    daemon = start_daemon(2, config={"data_dirs": [str(tmp_path)]})
    path = tmp_path / "a.npy"
    np.save(path, [1, 2])
    with connect(daemon) as client:
        client.ask(**load("x", path))
        with leased(path) as was_tried:
            assert by_name(client)["x"].problem == "" and not was_tried()
            patient, cancelled = (client.send(**load(name, path)) for name in "yz")
            wait_until(was_tried, "an open")
            assert_serves(client)
            assert_fails(client.ask(**load("z", path, timeout_seconds=0.1)), "ERR_TIMEOUT")
            client.ask(cancel=dict(request=cancelled))
            assert_fails(client.last_reply(cancelled), "ERR_CANCELLED")
            assert [job.kind for job in client.jobs()] == ["load"]
        assert client.last_reply(patient).HasField("array")
    assert get(daemon, "y").tolist() == [1, 2]
    wait_until(lambda: not any(map(file_threads, daemon.pids[1:])), "the workers' threads to end")


def test_a_hung_file_system_takes_few_threads_and_spares_other_users(hanging, start_daemon,
                                                                     tmp_path):
    """One data directory is on it, and the other is reached through a link."""
    (tmp_path / "sound").mkdir()
    (tmp_path / "link").symlink_to("sound")
    sound = tmp_path / "link/a.npy"
    np.save(sound, [5])
    hanging.files = {f"{i}.npy": npy(np.array([i])) for i in range(12)} | {"folder": b""}
    hanging.hang = {"folder": None}
    daemon = start_daemon(1, config={"data_dirs": [str(hanging.folder), str(
        hanging.folder / "folder"), str(tmp_path / "link")]})
    grant(daemon, alice="user", bob="user")
    with connect(daemon, token_of("alice")) as alice, connect(daemon, token_of("bob")) as bob:
        def load_briefly(i):
            return alice.ask(**load("x", hanging.folder / f"{i}.npy", timeout_seconds=0.05))

        shared = dict(to=dict(name="x", shared=True), path=str(hanging.folder / "0.npy"))
        assert alice.ask(load=shared).HasField("array") and bob.ask(**load("y", sound)).array.name
        hanging.hang = dict.fromkeys(hanging.files)

        for _ in range(3):
            arrays = by_name(bob)
            assert "does not answer" in arrays["x"].problem and arrays["y"].problem == ""
        wait_until(lambda: file_threads(daemon.pids[1]) == 1, "one thread to be left")
        assert bob.downloaded(bob.send(**fetch("alice.x"))) == bytes(8)

        for _ in range(10):
            assert_fails(load_briefly(1), "ERR_TIMEOUT")
        assert alice.ask(**load("other", sound)).HasField("array")
        wait_until(lambda: [load_briefly(i) for i in range(12)][-1].failure.code == pb.ERR_BUSY,
                   "a refusal")
        assert file_threads(daemon.pids[1]) <= 9
        assert bob.ask(**load("z", sound)).HasField("array")
        assert_serves(alice)

        hanging.hang = {}
        wait_until(lambda: not file_threads(daemon.pids[1]), "the threads to end")
        assert by_name(bob)["x"].problem == ""
        hanging.hang = {"3.npy": 130}
        alice.send(**load("x", hanging.folder / "3.npy"))
        wait_until(lambda: hanging.waiting, "a read")
    daemon.stop()


# ---- After a restart ----

def test_a_job_waits_only_for_its_own_arrays(start_daemon, tmp_path):
    daemon = start_daemon(2, config={"data_dirs": [str(tmp_path)],
                                     "limits": {"user_memory": "1MiB"}})
    sent = scrambled("u1", (MIB // 4,))
    path = tmp_path / "a.npy"
    np.save(path, sent)
    for name in ("awaited", "replaced", "removed"):
        daemon.ask("load", name, path)
    put(daemon, "free", np.arange(3))
    daemon.stop()

    with contextlib.ExitStack() as lease:
        lease.enter_context(leased(path))
        with connect(daemon.start()) as client:
            waiting = {name: client.send(**fetch(name))
                       for name in ("awaited", "replaced", "removed")}
            total = client.send(reduce=dict(formulas=["sum(awaited)"]))
            assert get(daemon, "free").tolist() == [0, 1, 2]
            assert {name: array["returning"] for name, array in listed(daemon).items()} == dict(
                awaited=True, replaced=True, removed=True, free=False)
            assert_fails(client.ask(**fetch("awaited", timeout_seconds=0.3)), "ERR_TIMEOUT")
            assert_fails(client.put("more", bytes(MIB // 4)), "ERR_LIMIT")

            assert client.put("replaced", b"new", lifetime=pb.LIFETIME_STORED).HasField("array")
            assert client.downloaded(waiting["replaced"]) == b"new"
            assert client.ask(remove=dict(name="removed")).HasField("done")
            assert_fails(client.last_reply(waiting["removed"]), "ERR_NOT_FOUND")
            wait_until(lambda: client.put("more", bytes(MIB // 4)).HasField("array"), "their room")

            lease.close()
            assert client.downloaded(waiting["awaited"]) == sent.tobytes()
            assert client.last_reply(total).reduction.results[0].value == sent.sum()
    assert listed(daemon.restart()).keys() == {"awaited", "replaced", "free"}
    assert get(daemon, "replaced").tobytes() == b"new"


def test_no_file_in_the_state_directory_holds_up_the_start(start_daemon):
    daemon = start_daemon(0)
    for name in ("held", "replaced", "free"):
        put(daemon, name, np.arange(5), "--share")
    before = listed(daemon)["held"]
    daemon.stop()
    arrays = daemon.home / "arrays"
    (arrays / "epoch").unlink()
    for name in ("epoch", "bob.pipe.array", "0.partial"):
        os.mkfifo(arrays / name)

    with leased(file_of(daemon, "held")), leased(file_of(daemon, "replaced")):
        found = listed(daemon.start())
        assert found["held"]["returning"] and "not a regular file" in found["pipe"]["problem"]
        assert_same(get(daemon, "free"), np.arange(5))
        put(daemon, "replaced", np.arange(2))
    wait_until(lambda: listed(daemon)["held"] == before, "it to return unasked")
    assert_same(get(daemon, "held"), np.arange(5))
    assert_same(get(daemon, "replaced"), np.arange(2))


def test_an_array_that_has_half_returned_is_not_used(hanging, start_daemon):
    daemon = start_daemon(2)
    sent = scrambled("u1", (5 * MIB,))
    names = "sound", "spoilt", "stuck"
    for name in names:
        put(daemon, name, sent)
    put(daemon, "larger", np.zeros(6 * MIB, "u1"))
    daemon.stop()
    for name in names:
        path = file_of(daemon, name)
        hanging.files[name] = bytearray(path.read_bytes())
        path.unlink()
        path.symlink_to(hanging.folder / name)
    hanging.files["spoilt"][1000] ^= 1
    hanging.hang = dict.fromkeys(names, 9 * MIB // 2)

    with connect(daemon.start()) as client:
        sound, spoilt = (client.send(**fetch(name)) for name in names[:2])
        wait_until(lambda: len(hanging.waiting) >= 2, "the last reads")
        assert client.downloaded(client.send(**fetch("larger"))) == bytes(6 * MIB)
        assert not client.early[sound] and not client.early[spoilt]
        del hanging.hang["sound"], hanging.hang["spoilt"]
        assert client.downloaded(sound) == sent.tobytes()
        assert_fails(client.next_reply(spoilt), "ERR_IO", "do not match their checksum")
        wait_until(lambda: hanging.waiting, "the read that stays stuck")
    daemon.stop()
    assert file_of(daemon, "stuck").suffix == ".array"


def test_a_hung_state_disk_holds_up_only_changes_to_it(hanging, start_daemon):
    daemon = start_daemon(0)
    put(daemon, "x", np.arange(3))
    arrays = daemon.home / "arrays"
    arrays.rename(daemon.home / "aside")
    hanging.hang = {"folder": None}
    arrays.symlink_to(hanging.folder / "folder")
    with connect(daemon) as client:
        for change in (dict(remove=dict(name="x")), dict(remove_arrays=dict(all=True)),
                       dict(put=new_array("x", 1, pb.LIFETIME_STORED))):
            assert_fails(client.ask(**change, timeout_seconds=0.05), "ERR_TIMEOUT")
        assert client.put("y", b"in memory").HasField("array")
        assert "does not answer" in by_name(client)["x"].problem
    assert_same(get(daemon, "x"), np.arange(3))
    daemon.stop()
