"""Stored arrays through restarts, kills and damage."""

import hashlib
import os
import random
import resource
import select
import shutil
import struct
import threading
import time

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from arrays import assert_same, file_of, get, listed, put, scrambled
from file_systems import make_read_only, mounted
from harness import CORPUS, wait_until
from supervised import Cluster
from wire import assert_fails, connect, new_array, pb

MIB = 1 << 20


def files_of(daemon):
    return sorted(path.name for path in (daemon.home / "arrays").iterdir() if path.name != "epoch")


def version_of(daemon):
    with connect(daemon) as client:
        return client.welcome.catalogue_version


def test_arrays_come_back_on_any_number_of_workers(start_daemon, tmp_path):
    arrays = {"x": scrambled("f8", (3, 400001)), "flags": scrambled("?", (20000,)),
              "empty": np.zeros((0, 2), "f2"), "one": np.array(7, "i2"),
              "../../up/€ %41": np.arange(2), "long" * 200 + "1": np.arange(3),
              "long" * 200 + "2": np.arange(4)}
    daemon = start_daemon(2, config={"data_dirs": [str(tmp_path)]})
    for name, array in arrays.items():
        put(daemon, name, array, "--share")
    for name in ("removed", "dropped"):
        put(daemon, name, np.arange(3))
    daemon.ask("rm", "removed")
    put(daemon, "dropped", np.arange(4), "--no-persist")
    daemon.ask("eval", "made", "2*i", "i=1:50000")
    arrays["made"] = get(daemon, "made")
    arrays["loaded"] = scrambled(">i4", (300, 301)).T
    np.save(tmp_path / "a.npy", arrays["loaded"])
    daemon.ask("load", "loaded", tmp_path / "a.npy")
    assert len(files_of(daemon)) == len(arrays) and file_of(daemon, "loaded").stat().st_size < 1000

    for workers in (3, 0):
        before = listed(daemon)
        before.pop("dropped", None)
        version = version_of(daemon)
        daemon.kill()
        daemon.restart(workers)
        assert listed(daemon) == before and before.keys() == arrays.keys()
        assert version_of(daemon) > version
        for name, array in arrays.items():
            assert_same(get(daemon, name), array)


def test_versions_grow_even_if_the_clock_has_gone_back(start_daemon, tmp_path):
    (tmp_path / "arrays").mkdir()
    future = int(time.time()) + 10**8
    (tmp_path / "arrays/epoch").write_text(f"{future}\n")
    daemon = start_daemon(0, home=tmp_path)
    put(daemon, "x", np.arange(3), "--no-persist")
    version = version_of(daemon)
    assert future << 30 < version < version_of(daemon.restart())


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_damaged_files_are_set_aside_and_the_rest_are_served(start_daemon):
    harms = {"magic": lambda path: flip(path, 0), "header": lambda path: flip(path, 25),
             "length": lambda path: flip(path, 15), "elements": lambda path: flip(path, 5000),
             "checksum": lambda path: flip(path, -1), "short": lambda path: os.truncate(path, 999),
             "emptied": lambda path: os.truncate(path, 0),
             "swapped": lambda path: shutil.copy(file_of(daemon, "sound"), path)}
    daemon = start_daemon(0)
    for name in ("sound", *harms):
        put(daemon, name, np.arange(1000))
    daemon.stop()
    for name, harm in harms.items():
        harm(file_of(daemon, name))
    remains = {name: file_of(daemon, name).read_bytes() for name in harms}

    for _ in range(2):
        daemon.restart()
        assert_same(get(daemon, "sound"), np.arange(1000))
        for name in harms:
            path = file_of(daemon, name)
            assert (path.suffix, path.read_bytes()) == (".damaged", remains[name])
            assert path.name in listed(daemon)[name]["problem"] and path.name in daemon.log()
    assert "damaged" in daemon.ask("reduce", "sum(elements)", exit=1)["message"]

    put(daemon, "header", np.arange(2))
    daemon.ask("rm", *(harms.keys() - {"header"}))
    assert [name.split(".", 1)[1] for name in files_of(daemon)] == ["header.array", "sound.array"]


def test_a_backup_takes_the_place_of_a_damaged_file(start_daemon):
    daemon = start_daemon(0)
    put(daemon, "x", np.arange(1000))
    path = file_of(daemon, "x")
    path.with_suffix(".damaged").write_bytes(path.read_bytes()[:999])
    assert_same(get(daemon.restart(), "x"), np.arange(1000))
    assert "cannot be used" not in daemon.log()
    daemon.ask("rm", "x")
    assert not listed(daemon.restart()) and not files_of(daemon)


def rewrite_header(path, format, more_fields=b""):
    """By the description in docs/arrays.md."""
    data = path.read_bytes()
    (size,) = struct.unpack_from("<I", data, 12)
    fields = data[16:16 + size] + more_fields
    header = data[:8] + struct.pack("<II", format, len(fields)) + fields
    path.write_bytes(header + hashlib.sha256(header).digest() + data[16 + size + 32:])


def test_what_cannot_come_back_now_is_kept_for_later(start_daemon, tmp_path):
    daemon = start_daemon(0, config={"data_dirs": [str(tmp_path)]})
    big = scrambled("u1", (12 * MIB,))
    for name, array in (("big", big), ("newer", np.arange(3)), ("extended", np.arange(4))):
        put(daemon, name, array)
    np.save(tmp_path / "a.npy", [1, 2])
    daemon.ask("load", "loaded", tmp_path / "a.npy")
    daemon.stop()
    rewrite_header(file_of(daemon, "newer"), 2)
    rewrite_header(file_of(daemon, "extended"), 1, struct.pack("<II", 999, 3) + b"new")
    newer = file_of(daemon, "newer").read_bytes()
    np.save(tmp_path / "a.npy", [3, 4])

    daemon.config["worker_memory"] = "8MiB"
    daemon.restart()
    assert_same(get(daemon, "extended"), np.arange(4))
    for name, words in (("big", "12 MiB"), ("newer", "format 2"), ("loaded", "has changed")):
        assert words in listed(daemon)[name]["problem"]
        assert words in daemon.ask("get", name, exit=1)["message"]
    daemon.ask("rm", "newer", exit=2)
    daemon.ask("put", "newer", tmp_path / "a.npy", exit=2)
    assert file_of(daemon, "newer").suffix == ".array"
    assert file_of(daemon, "newer").read_bytes() == newer

    del daemon.config["worker_memory"]
    assert_same(get(daemon.restart(), "big"), big)


def test_a_failed_write_leaves_the_old_array(start_daemon):
    """A limit on the size of files stands in for a full disk."""
    daemon = start_daemon(0, rank_prefix=["env", "--ignore-signal=XFSZ"])
    put(daemon, "x", np.arange(3))
    resource.prlimit(daemon.pids[0], resource.RLIMIT_FSIZE, (MIB, MIB))
    done = daemon.run("put", "x", "-", "--dtype", "uint8", input=bytes(2 * MIB), text=False)
    assert (done.returncode, b"File too large" in done.stderr) == (1, True), done.stderr
    assert get(daemon, "x").tolist() == [0, 1, 2] and len(files_of(daemon)) == 1


def test_format_1_is_read(start_daemon, tmp_path):
    """Never write these files again: every later version must open them as they are."""
    shutil.copytree(CORPUS / "stored-format-1", tmp_path / "arrays")
    daemon = start_daemon(2, home=tmp_path)
    assert_same(get(daemon, "alice.grid"), np.arange(6, dtype="i2").reshape(2, 3) - 2)
    assert_same(get(daemon, "alice.fee (€)"), np.array([0.1, -np.inf]))
    assert_same(get(daemon, "bob.none"), np.zeros((0, 4), "?"))
    assert_same(get(daemon, "bob." + "long" * 60), np.array(2.5, "f2"))
    arrays = listed(daemon)
    assert [name for name, array in arrays.items() if array["shared"]] == ["grid"]
    assert (arrays["far"]["source"], arrays["far"]["shape"]) == ("/tmp/data/far.npy", [3])
    assert not any(name.endswith(".damaged") for name in files_of(daemon))


def test_racing_changes_end_the_same_on_disk_as_in_memory(start_daemon):
    daemon = start_daemon(0)
    chance = random.Random(1)
    clients = [connect(daemon) for _ in range(6)]
    for name in (f"x{i}" for i in range(12)):
        puts = []
        for turn, client in enumerate(clients[1:]):
            lifetime = chance.choice([pb.LIFETIME_STORED] * 4 + [pb.LIFETIME_MEMORY])
            request = client.send(put=new_array(name, 1000, lifetime))
            assert client.next_reply(request).more
            puts.append((client, request, bytes([turn]) * 1000))
        for client, request, data in puts:
            client.upload(request, data)
        assert clients[0].ask(remove=dict(name=name)).failure.code in (pb.OK, pb.ERR_NOT_FOUND)
        assert all(client.last_reply(request).HasField("array") for client, request, _ in puts)
    for client in clients:
        client.close()

    stored = {name: get(daemon, name).tobytes() for name, array in listed(daemon).items()
              if array["lifetime"] == "stored"}
    daemon.kill()
    daemon.restart()
    assert stored and {name: get(daemon, name).tobytes() for name in listed(daemon)} == stored


class Changer(threading.Thread):
    """Puts and removes one array until the daemon dies. None stands for no array."""

    def __init__(self, daemon, name, state, seed):
        super().__init__()
        self.client = connect(daemon)
        self.array_name, self.chance = name, random.Random(seed)
        self.acknowledged = self.attempted = state
        self.changes, self.refusal = 0, None

    def change(self):
        if self.acknowledged is not None and self.chance.random() < 0.15:
            self.attempted = None
            return self.client.ask(remove=dict(name=self.array_name))
        self.attempted = self.chance.randbytes(self.chance.choice([100, 70000, 3 * MIB]))
        return self.client.put(self.array_name, self.attempted, lifetime=pb.LIFETIME_STORED)

    def run(self):
        try:
            while not (reply := self.change()).HasField("failure"):
                self.acknowledged = self.attempted
                self.changes += 1
            self.refusal = reply
        except (OSError, AssertionError, struct.error, DecodeError):
            pass  # the connection has gone


@pytest.mark.parametrize("rounds", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_a_kill_loses_nothing_acknowledged_and_shows_nothing_partial(start_daemon, rounds):
    daemon = start_daemon(0)
    chance = random.Random(rounds)
    states = dict.fromkeys("abc")
    for round in range(rounds):
        changers = [Changer(daemon, name, state, chance.random()) for name, state in states.items()]
        for changer in changers:
            changer.start()
        wait_until(lambda: any(changer.changes for changer in changers), "a first change")
        time.sleep(chance.uniform(0, 0.15))
        daemon.kill()
        for changer in changers:
            changer.join()
        daemon.restart([0, 0, 2, 0, 0, 0, 1][round % 7])

        arrays = listed(daemon)
        for changer in changers:
            name = changer.array_name
            states[name] = get(daemon, name).tobytes() if name in arrays else None
            assert states[name] in (changer.acknowledged, changer.attempted) and not changer.refusal
            changer.client.socket.close()
        assert len(files_of(daemon)) == len(arrays)


def test_an_array_returns_once_there_is_room_and_counts_meanwhile(start_daemon):
    daemon = start_daemon(2, config={"worker_memory": "8MiB", "limits": {"user_memory": "14MiB"}})
    big = scrambled("u1", (7 * MIB,))
    put(daemon, "big", big)
    put(daemon, "small", np.zeros(5 * MIB, "u1"))
    daemon.restart(1)
    assert [name for name, array in listed(daemon).items() if array["problem"]] == ["big"]
    with connect(daemon) as client:
        assert_fails(client.put("more", bytes(5 * MIB // 2)), "ERR_LIMIT", "holds 12 MiB")
    daemon.ask("rm", "small")
    assert_same(get(daemon, "big"), big)
    assert listed(daemon)["big"]["problem"] is None


def test_stored_means_that_the_next_start_finds_it(start_daemon, tmp_path):
    daemon = start_daemon(0)
    arrays = daemon.home / "arrays"

    def stored():
        return {name for name, array in listed(daemon).items() if array["lifetime"] == "stored"}

    for name in ("kept", "changed", "removed"):
        put(daemon, name, np.arange(3))
    shutil.copytree(arrays, tmp_path / "backup", copy_function=shutil.copy)
    for name in ("changed", "later"):
        put(daemon, name, np.arange(4))
    shutil.move(arrays, tmp_path / "old")
    shutil.move(tmp_path / "backup", arrays)
    put(daemon, "new", np.arange(5))
    daemon.ask("rm", "removed")
    assert stored() == {"kept", "new"} and "no longer stored" in listed(daemon)["later"]["problem"]
    assert listed(daemon.restart()).keys() == {"kept", "changed", "new"}

    shutil.rmtree(arrays)
    assert not stored()
    daemon.ask("rm", "kept")
    daemon.ask("eval", "new", "new")
    assert listed(daemon.restart()).keys() == {"new"}
    assert_same(get(daemon, "new"), np.arange(5))


def test_a_folder_replaced_under_a_write_fails_it(start_daemon, tmp_path):
    daemon = start_daemon(0)
    put(daemon, "first", np.arange(3))
    arrays = daemon.home / "arrays"
    with connect(daemon) as client:
        def swap_during_a_write():
            request = client.send(eval=dict(to=dict(name="x"), formula="i", range=dict(
                variable="i", lower="1", upper="4e6")))
            while not select.select([client.socket], [], [], 0)[0]:
                if any(arrays.glob("*.partial")):
                    arrays.rename(tmp_path / str(request))
                    arrays.mkdir()
                    break
            return client.last_reply(request).failure.message

        assert "replaced or deleted" in wait_until(swap_during_a_write, "a swap in time")
    assert not files_of(daemon)


def test_a_full_or_read_only_disk_stops_no_start_and_loses_nothing(start_daemon, tmp_path):
    arrays = tmp_path / "arrays"
    with mounted("tmpfs", arrays, "size=1m"):
        daemon = start_daemon(0, home=tmp_path)
        put(daemon, "x", np.arange(3))
        with pytest.raises(OSError, match="No space"):
            (arrays / "filler").write_bytes(bytes(MIB))

        for spoil, words in ((None, "0 bytes free"), (make_read_only, "Read-only file system")):
            daemon.stop()
            if spoil:
                spoil(arrays)
            with connect(daemon.start()) as client:
                assert_fails(client.put("x", b"new", lifetime=pb.LIFETIME_STORED), "ERR_IO", words)
                assert client.put("y", b"in memory").HasField("array")
            assert_same(get(daemon, "x"), np.arange(3))
        assert "Read-only" in daemon.ask("rm", "x", exit=1)["message"]
        assert listed(daemon)["x"]["lifetime"] == "stored"
        daemon.stop()


@pytest.mark.slow
def test_no_host_is_taken_back_while_an_array_lacks_its_file(backend, tmp_path):
    source = tmp_path / "a.npy"
    np.save(source, [7])
    with Cluster(tmp_path, backend) as cluster:
        cluster.add_hosts()
        cluster.supervise(data_dirs=[str(tmp_path)])
        wait_until(lambda: len(cluster.worker_hosts()) == 3, "every host")
        cluster.gpuq("eval", "stored", "n", "n=1:10")
        cluster.gpuq("load", "loaded", source)
        cluster.shut_down("node3")
        wait_until(lambda: cluster.status()["degraded"], "node3 to be missed")
        cluster.gpuq("reduce", "sum(stored)")
        cluster.gpuq("reduce", "sum(loaded)")

        def assert_stays_degraded():
            idle_from = cluster.status()["uptime_seconds"]
            wait_until(lambda: cluster.status()["uptime_seconds"] > idle_from + 4, "idle time")
            assert cluster.status()["degraded"]

        aside = source.rename(tmp_path / "aside")
        cluster.boot("node3")
        wait_until(lambda: "is back" in str(cluster.status()), "node3 to answer")
        assert_stays_degraded()
        file_of(cluster, "stored").unlink()
        aside.rename(source)
        assert_stays_degraded()
        cluster.gpuq("eval", "stored", "stored")
        wait_until(lambda: not cluster.status()["degraded"], "node3 to be taken back")
        assert cluster.gpuq("reduce", "sum(stored)")["results"][0]["value"] == 55
        cluster.down()
