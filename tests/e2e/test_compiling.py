"""What a compile leaves behind, and what it does without."""

import os
import shutil
import signal

import pytest

from harness import COMPILED, Daemon, ProcessHandle, wait_until
from sandboxes import need_success
from standin import StandIn


def assert_computes(daemon, power):
    answer = daemon.ask("integrate", f"x^{power}", "x=0:1", "--method", "gauss")
    assert answer["value"] == pytest.approx(1 / (power + 1), rel=1e-14)


@pytest.fixture
def stuck(tmp_path):
    """A daemon whose compiler has a pass that ignores SIGTERM and never ends; and that pass."""
    compiler, noted = tmp_path / "cc", tmp_path / "pass"
    compiler.write_text(f"""#!/bin/sh
        [ -e {tmp_path}/stick ] || exec cc "$@"
        sh -c 'trap "" TERM; echo $$ >{noted}; exec sleep 600' &
        wait
    """)
    compiler.chmod(0o755)
    (tmp_path / "tmp").mkdir()
    daemon = Daemon(tmp_path, "cpu", 0, {"compiler": str(compiler), "cache_size": 0} | COMPILED,
                    {"TMPDIR": str(tmp_path / "tmp")}).start()
    (tmp_path / "stick").touch()
    client = daemon.spawn("integrate", "x^5", "x=0:1", "--method", "gauss", "--reconnect", 0)
    stuck_pass = ProcessHandle(int(wait_until(lambda: noted.exists() and noted.read_text(), "cc")))
    (tmp_path / "stick").unlink()
    assert len(folders_of(daemon)) == 1
    yield daemon, stuck_pass
    stuck_pass.kill()
    daemon.kill()
    client.communicate()


def folders_of(daemon):
    return list((daemon.home / "tmp").glob("gpuq-*"))


def test_a_killed_head_takes_its_compiler_and_folder_along(stuck):
    daemon, stuck_pass = stuck
    daemon.kill()
    wait_until(stuck_pass.has_ended, "the compiler to end")
    assert folders_of(daemon) == []


def test_the_next_daemon_removes_a_folder_only_once_it_is_abandoned(stuck):
    daemon, stuck_pass = stuck
    (daemon.home / "next").mkdir()
    neighbour = Daemon(daemon.home / "next", "cpu", 0, {"cache_size": 0} | COMPILED,
                       {"TMPDIR": daemon.env["TMPDIR"]})
    neighbour.start().stop()
    assert len(folders_of(daemon)) == 1

    # As when a whole control group is killed: nobody is left to clear up.
    os.kill(daemon.pids[0], signal.SIGSTOP)
    os.killpg(os.getpgid(stuck_pass.pid), signal.SIGKILL)
    daemon.kill()
    assert len(folders_of(daemon)) == 1
    neighbour.start().stop()
    assert folders_of(daemon) == []


def test_a_deleted_cache_is_made_again_and_a_strangers_is_not_used(tmp_path):
    cache = tmp_path / "above" / "cache"
    daemon = Daemon(tmp_path, "cpu", 0, {"cache_dir": str(cache)} | COMPILED).start()
    try:
        shutil.rmtree(cache.parent)
        assert_computes(daemon, 5)
        kept = set(cache.iterdir())
        assert {path.suffix for path in kept} == {".src", ".bin"}
        cache.chmod(0o777)
        assert_computes(daemon, 7)
        assert set(cache.iterdir()) == kept and "another user can write" in daemon.log()
    finally:
        daemon.stop()


@pytest.mark.parametrize("spoil", ['mkdir "$0/cache"; head -c 64k /dev/zero >"$0/full" || true',
                                   'mount -o remount,ro "$0"'], ids=["full", "read-only"])
def test_a_spoilt_disk_for_the_cache_and_for_compiles_stops_nothing(tmp_path, spoil):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["unshare", "--mount", "--map-root-user", "sh", "-ec",
             f'mount -t tmpfs -o size=64k disk "$0"; {spoil}; exec "$@"', disk]
    need_success("mount a small disk", *mount, "true")
    env = {"TMPDIR": str(disk), "OMPI_MCA_orte_tmpdir_base": str(tmp_path)}
    daemon = Daemon(tmp_path, "cpu", 0, {"cache_dir": str(disk / "cache")} | COMPILED, env,
                    mount).start()
    try:
        assert_computes(daemon, 5)
        assert "cached" in daemon.log()
    finally:
        daemon.stop()


def test_a_stop_ends_nvrtc(tmp_path):
    """The stand-in's runs the `c++` on its path."""
    compiler, stick, noted = tmp_path / "c++", tmp_path / "stick", tmp_path / "noted"
    compiler.write_text(f"""#!/bin/sh
        [ -e {stick} ] || exec {shutil.which("c++")} "$@"
        echo $$ >{noted}
        exec sleep 600
    """)
    compiler.chmod(0o755)
    host = StandIn(tmp_path)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with host.running(0, config={"cache_size": 0}, env=env) as daemon:
        stick.touch()
        daemon.ask("integrate", "x^5", "x=0:1", "--method", "gauss", "--timeout", 1, exit=5)
        stuck = ProcessHandle(int(wait_until(lambda: noted.exists() and noted.read_text(), "c++")))
        try:
            daemon.stop()
            wait_until(stuck.has_ended, "the compiler to end")
        finally:
            stuck.kill()
