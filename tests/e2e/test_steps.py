"""Steps end in time whatever the formula, and how a job is cut into them changes no bit."""

import math
import random

import numpy as np
import pytest

from harness import main_thread_seconds, wait_until
from standin import Gpu, StandIn
from wire import assert_fails, connect, line, pb

LONGEST_STEP_S = 0.1  # of CPU time


def ranges(names):
    return [dict(variable=name, lower="0", upper="1") for name in names]


COSTLY = {
    "elements that turn costly": dict(reduce=dict(
        formulas=["sum(sum(i=1:300, (where(n>1e5,1e290,1e-299)*n*i) % 1e-300))"],
        range=dict(variable="n", lower="1", upper="1e9"))),
    "a costly rule": dict(integrate=dict(
        formula="sum(i=1:3000, cos(i+19*(x+y+z+u+v+w))/i^2)", ranges=ranges("xyzuvw"),
        method=pb.METHOD_CUBATURE, rtol=1e-13, max_evaluations=10**10)),
}


@pytest.mark.uninstrumented
@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_job_lets_others_pass_and_can_be_cancelled(backend, start_daemon, name):
    daemon = start_daemon(config={"cpu_threads": 1})
    worker = daemon.pids[1]
    with connect(daemon) as client, connect(daemon) as other:
        request = other.send(**COSTLY[name])
        wait_until(lambda: client.ask(status={}).status.usage[0].device_seconds > 0.5, "its steps")
        for _ in range(5):
            before = main_thread_seconds(worker)
            assert client.ask(integrate=line(4)).integral.value == pytest.approx(3, rel=1e-14)
            assert main_thread_seconds(worker) - before < LONGEST_STEP_S
        other.send(cancel=dict(request=request))
        assert_fails(other.last_reply(request), "ERR_CANCELLED")


def test_a_remainder_is_exact_however_long_its_quotient(pool, tmp_path):
    chance = random.Random(1)

    def anything():
        return chance.choice([-1, 1]) * math.ldexp(1 + chance.random(), chance.randint(-1074, 1023))

    pairs = [(anything(), anything()) for _ in range(4000)]
    pairs += [(a, b) for a in (1.7976931348623157e308, -2.0**1000, 3 * 2.0**48, 0.0)
              for b in (5e-324, -3.0, 1.0, 2.0**-1022, 1.7976931348623157e308)]
    for name, column in zip(["tops", "bottoms"], np.array(pairs).T):
        np.save(tmp_path / "column.npy", column)
        pool.ask("put", name, tmp_path / "column.npy", "--no-persist")
    pool.ask("eval", "rests", "tops % bottoms", "--no-persist")
    pool.ask("get", "rests", "--output", tmp_path / "rests.npy")
    assert [rest.hex() for rest in np.load(tmp_path / "rests.npy").tolist()] == [
        (a % b).hex() for a, b in pairs]


TERMS = 3000
SERIES = f"sum(i=1:{TERMS}, cos(9*x+7*y+i)/i^2)"


def series_over_triangle():
    """x from 0 to 1 and y from 0 to x."""
    return math.fsum(((math.cos(i) - math.cos(16 + i)) / 16 - (math.cos(i) - math.cos(9 + i)) / 9)
                     / 7 / i**2 for i in range(1, TERMS + 1))


def test_a_rule_that_is_evaluated_in_slices_is_right_on_any_pool(pools, start_daemon):
    answers = [daemon.ask("integrate", SERIES, "x=0:1", "y=0:x", "--method", "cubature",
                          "--rtol", 1e-10)
               for daemon in (pools(1), start_daemon(3, config={"step_time": "10us"}))]
    assert answers[0]["value"] == pytest.approx(series_over_triangle(), rel=1e-10)
    assert answers[0]["value"] == answers[1]["value"] and answers[0]["error"] == answers[1]["error"]


def test_a_very_costly_rule_is_sliced_down_to_single_evaluations(pool):
    n = 500_000
    answer = pool.ask("integrate", f"sum(i=1:{n},(x*y+i)*(x+i))", "x=0:1", "y=0:1", "--method",
                      "cubature")
    exact = n / 6 + 0.75 * n * (n + 1) / 2 + n * (n + 1) * (2 * n + 1) / 6
    assert answer["value"] == pytest.approx(exact, rel=1e-10)


def test_gpu_blocks_that_stop_by_the_clock_leave_no_tile_out(tmp_path):
    count = 200_000
    host = StandIn(tmp_path, [Gpu(multiprocessors=3), Gpu(multiprocessors=2)])
    with host.running(2, config={"step_time": "2ms"}) as daemon:
        answer = daemon.ask("reduce", "sum(n + sum(i=1:400, (n+i) % 4))", f"n=1:{count}")
    assert answer["results"][0]["value"] == count * (count + 1) // 2 + 600 * count
