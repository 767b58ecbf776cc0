"""Long work on the head: other jobs pass it, and a cancel or a deadline ends it.

Waiting is measured in the CPU time of the head's engine thread, which other programs do not add
to."""
import math
import time

import pytest

from harness import IS_SANITIZED, main_thread_seconds
from wire import assert_fails, connect, line, pb

SLOWDOWN = 3 if IS_SANITIZED else 1
LONGEST_WAIT_S = 0.1 * SLOWDOWN
WATCHED_S = 0.5 * SLOWDOWN
SQUARE = {"x": ("0", "1"), "y": ("0", "1")}


def integral(formula, ranges=None, parameters=(), breaks=(), **more):
    ranges = ranges or {"x": ("0", "1")}
    return dict(integrate=dict(
        formula=formula, parameters=[dict(name=name, value=1) for name in parameters],
        ranges=[dict(variable=name, lower=lower, upper=upper)
                for name, (lower, upper) in ranges.items()],
        breaks=[dict(variable="x", points=breaks)] if breaks else [], **more))


def nest_of_loops():
    return "".join(f"sum(i{k}=1:n," for k in range(40)) + "x" + ")" * 40


LONG_WORK = {
    "unrolling": lambda: integral("n = 2;" + nest_of_loops()),
    "folding": lambda: integral("+".join(["1^127"] * 150000)),
    "suggesting a name": lambda: integral(
        "q" * 60, parameters=[f"{'p' * 50}{k}" for k in range(55000)]),
    "breaks": lambda: integral("x", breaks=[f"sum(i=1:20000, sin(i+{k}))" for k in range(500)]),
    "a search in a long loop": lambda: integral(
        "sum(i=1:100000, sin(i*x*y)/i^2)/sqrt(1-x)", SQUARE, method=pb.METHOD_CUBATURE),
    "a thousand dependent limits": lambda: integral("x1000", {"x1": ("0", "1")} | {
        f"x{k}": ("0", f"sum(i=1:{k - 1}, x[i])") for k in range(2, 1001)}),
    "a million panels": lambda: integral("sin(1e7*x)", max_evaluations=10**9),
}


def engine_seconds(daemon):
    return main_thread_seconds(daemon.pids[0])


def longest_wait(daemon, request):
    """Of the small jobs beside the request, and of its cancelling."""
    with connect(daemon) as client, connect(daemon) as other:
        client.ask(integrate=line(4))
        start, waits = engine_seconds(daemon), []

        def timed(ask):
            before = engine_seconds(daemon)
            reply = ask()
            waits.append(engine_seconds(daemon) - before)
            return reply

        long_job = other.send(**request)
        timed(lambda: other.ask(status={}))
        while engine_seconds(daemon) < start + WATCHED_S and timed(client.jobs):
            answer = timed(lambda: client.ask(integrate=line(4)))
            assert answer.integral.value == pytest.approx(3, rel=1e-14)
            time.sleep(0.002)
        other.send(cancel=dict(request=long_job))
        timed(lambda: other.last_reply(long_job))
        return max(waits)


@pytest.mark.parametrize("kind", LONG_WORK)
def test_long_host_work_gives_way_and_can_be_cancelled(pools, kind):
    # The head also works on while this process waits for a core. Only a fault repeats.
    request, waits = LONG_WORK[kind](), []
    while len(waits) < 5 and min(waits, default=LONGEST_WAIT_S) >= LONGEST_WAIT_S:
        waits.append(longest_wait(pools(1), request))
    assert min(waits) < LONGEST_WAIT_S


@pytest.fixture
def client(pools):
    with connect(pools(1)) as connection:
        yield connection


@pytest.mark.parametrize("kind", ["folding", "a search in a long loop"])
def test_a_deadline_before_any_estimate_is_a_failure(pools, client, kind):
    before = engine_seconds(pools(1))
    assert_fails(client.ask(**LONG_WORK[kind](), timeout_seconds=0.05), "ERR_TIMEOUT")
    assert engine_seconds(pools(1)) - before < 0.05 + LONGEST_WAIT_S


def test_a_requests_formulas_share_a_bound_on_their_cost(client):
    def costly(k):
        return f"sum(i=1:300000, sin(i+{k}))"

    words, breaks = "too costly together", [costly(k) for k in range(500)]
    assert_fails(client.ask(**integral("x", breaks=breaks)), "ERR_LIMIT", words)
    ranges = {f"x{k}": ("0", costly("x1")) for k in range(2, 10)}
    assert_fails(client.ask(**integral("x1", {"x1": ("0", "1")} | ranges)), "ERR_LIMIT", words)
    sums = [f"sum({costly(f'j*{k}')})" for k in range(2, 10)]
    assert_fails(client.ask(reduce=dict(formulas=sums, range=dict(
        variable="j", lower="1", upper="2"))), "ERR_LIMIT", words)


def test_many_cheap_breaks_are_no_such_cost(client):
    answer = client.ask(**integral("floor(5000*x)", breaks=[f"{k}/5000" for k in range(5000)]))
    assert answer.integral.outcome == pb.OUTCOME_CONVERGED
    assert answer.integral.value == pytest.approx(4999 / 2, rel=1e-10)


def test_formulas_and_panels_count_towards_the_heads_memory(start_daemon):
    with connect(start_daemon(0, config={"limits": {"head_memory": "4MiB"}})) as client:
        for formula in ["x" + "+x" * 40000, "a = x;" + "a = digamma(a);" * 3000 + "a"]:
            assert_fails(client.ask(**integral(formula)), "ERR_LIMIT", "limits.head_memory")
        answer = client.ask(**LONG_WORK["a million panels"]()).integral
        assert answer.outcome == pb.OUTCOME_MEMORY and answer.evaluations < 10**6
        assert abs(answer.value - (1 - math.cos(1e7)) / 1e7) <= answer.error
        assert client.ask(integrate=line(4)).integral.value == pytest.approx(3, rel=1e-14)
