"""Silence ends the pool, with the rank's name; a long step or a suspension of all does not."""

import os
import signal
import time

import pytest

from harness import wait_until
from standin import StandIn
from wire import connect, line

QUICK = {"heartbeat_timeout": "1500ms"}
LONGER_THAN_THAT = 2


def assert_answers(daemon):
    with connect(daemon) as client:
        assert client.ask(integrate=line(4)).integral.value == pytest.approx(3, rel=1e-14)


@pytest.mark.parametrize("config", [QUICK, {"stall_timeout": "2s"}], ids=["heartbeat", "stall"])
def test_a_stopped_worker_is_named_and_ends_the_daemon(start_daemon, config):
    daemon = start_daemon(3, config=config)
    os.kill(daemon.pids[2], signal.SIGSTOP)
    daemon.ask("integrate", "x", "x=0:1", "--method", "midpoint", "--points", 1e9, "--reconnect", 0,
               exit=4)
    assert daemon.wait() != 0
    assert "stopped or cut off: rank 2\n" in daemon.log()


def test_workers_end_when_the_head_is_silent(start_daemon):
    daemon = start_daemon(1, config={"heartbeat_timeout": "1s"})
    os.kill(daemon.pids[0], signal.SIGSTOP)
    wait_until(daemon.handles[1].has_ended, "the worker to end", timeout=30)
    daemon.kill()
    assert "rank 1 has lost the head" in daemon.log()


def test_a_pool_that_is_suspended_as_a_whole_goes_on(start_daemon):
    daemon = start_daemon(2, config=QUICK)
    for number in signal.SIGSTOP, signal.SIGCONT:
        for pid in daemon.pids:
            os.kill(pid, number)
        time.sleep(LONGER_THAN_THAT * (number == signal.SIGSTOP))
    assert_answers(daemon)


def test_a_long_step_is_no_silence_but_an_endless_one_is_named(tmp_path):
    host = StandIn(tmp_path)
    with host.running(1, config=QUICK | {"stall_timeout": "3s"}) as daemon:
        host.set_kernel_seconds(LONGER_THAN_THAT)
        assert_answers(daemon)
        host.set_kernel_seconds(1000)
        daemon.ask("integrate", "a + b*x", "x=0:1", "--param", "a=1", "--param", "b=2", "--method",
                   "midpoint", "--points", 10, "--reconnect", 0, exit=4)
        assert daemon.wait() != 0
        assert "no answer for 3 s; stuck in a step: rank 1\n" in daemon.log()
