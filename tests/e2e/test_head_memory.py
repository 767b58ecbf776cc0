"""Tables, results and unread replies count towards limits.head_memory and user_head_memory."""
import contextlib
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import COMPILED, Daemon, resident_bytes, wait_until
from wire import assert_fails, connect, grant, line, pb, reload, token_of

MIB = 1 << 20
ROWS = 1 << 17
TABLE_BYTES = 16 * ROWS


@pytest.fixture(scope="module")
def daemon(backend, tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("head"), backend, workers=0).start()
    grant(daemon, al="user", bo="user")
    for user in ["al", "bo"]:
        with connect(daemon, token_of(user)) as client:
            for name, formula in dict(xs="n", twice="2*n", thrice="3*n", wavy="sin(n)").items():
                assert client.ask(eval=dict(
                    to=dict(name=name, lifetime=pb.LIFETIME_MEMORY), formula=formula,
                    range=dict(variable="n", lower="0", upper=str(ROWS - 1)))).HasField("array")
    yield daemon
    daemon.stop()


@pytest.fixture
def clients(daemon):
    """clients(user, ..., key=value) connects each user, after setting any limits that are given."""
    with contextlib.ExitStack() as connections:
        def open_all(*users, **limits):
            if limits:
                daemon.config["limits"] = limits
                reload(daemon)
            return [connections.enter_context(connect(daemon, token_of(user))) for user in users]

        yield open_all
    with connect(daemon) as admin:
        wait_until(lambda: not any(usage.head_memory_bytes
                                   for usage in admin.ask(status={}).status.usage),
                   "all memory to be given back")


def held(client):
    return client.ask(status={}).status.usage[0].head_memory_bytes


def lookup(ys, xs="xs", points=10):
    """Over 0:1, its integral is half the slope of `ys`."""
    return {**line(0, points), "formula": f"interp(x, {xs}, {ys})"}


def start_holding(client, ys):
    request = client.send(integrate=lookup(ys, points=10**15), want_progress=True)
    assert client.next_reply(request).HasField("progress")
    return request


def cancel(client, request):
    client.ask(cancel=dict(request=request))
    assert_fails(client.last_reply(request), "ERR_CANCELLED")


def wait_for_starts(client, count):
    wait_until(lambda: sum(job.started for job in client.jobs()) == count, "the jobs to start")


def histograms(count, bins):
    """Of 0 to 9, in bins of width 1, 2, ..."""
    return dict(formulas=[f"hist(n,0,{width * bins},{bins})" for width in range(1, count + 1)],
                range=dict(variable="n", lower="0", upper="9"))


def test_jobs_share_a_table_that_outlives_the_first(clients):
    (al,) = clients("al", user_head_memory="1MiB")
    first = [start_holding(al, "twice") for _ in range(4)][0]
    assert TABLE_BYTES < held(al) < 1.1 * TABLE_BYTES
    cancel(al, first)
    assert TABLE_BYTES < held(al) < 1.1 * TABLE_BYTES
    assert al.ask(integrate=lookup("twice")).integral.value == pytest.approx(1, rel=1e-14)


@pytest.mark.uninstrumented
def test_a_kept_table_gives_way_when_memory_is_short(daemon, clients):
    (al,) = clients("al", head_memory="1GiB")
    assert al.ask(eval=dict(to=dict(name="long", lifetime=pb.LIFETIME_CONNECTION), formula="n",
                            range=dict(variable="n", lower="1", upper="2^22"))).HasField("array")
    assert al.ask(integrate=lookup("long", xs="long")).integral.value == pytest.approx(1)
    with_table = resident_bytes(daemon.pids[0])
    clients(head_memory="40MiB")
    assert al.ask(reduce=histograms(1, 10**5)).HasField("reduction")
    assert resident_bytes(daemon.pids[0]) < with_table - 48 * MIB


def test_a_job_waits_for_its_own_users_memory_alone(clients):
    al, bo = clients("al", "bo", user_head_memory="1MiB")
    holder = start_holding(al, "twice")
    waiting = [al.send(integrate=lookup("thrice")) for _ in range(3)]
    assert_fails(al.ask(integrate=lookup("xs"), timeout_seconds=0.3), "ERR_TIMEOUT",
                 "limits.user_head_memory")
    assert al.ask(integrate=line(2)).integral.value == pytest.approx(2, rel=1e-14)
    assert bo.ask(integrate=lookup("thrice")).integral.value == pytest.approx(1.5, rel=1e-14)
    assert len(al.jobs()) == 4 and held(al) < 1.1 * TABLE_BYTES
    cancel(al, waiting.pop(0))
    cancel(al, holder)
    for request in waiting:
        assert al.last_reply(request).integral.value == pytest.approx(1.5, rel=1e-14)


def test_the_outputs_of_tiles_are_charged(clients):
    (al,) = clients("al")
    request = al.send(want_progress=True, reduce=dict(
        formulas=["prod(1+1/n)"], range=dict(variable="n", lower="1", upper="1e15")))
    assert al.next_reply(request).HasField("progress")
    assert held(al) >= 16 << 14  # a pair of doubles for each tile of a run
    cancel(al, request)


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_the_sources_of_kernels_do_not_pile_up(start_daemon):
    """Each is about 12 MB. With one arena, the compiling threads keep no freed memory each."""
    daemon = start_daemon(0, config=COMPILED | {"limits": {"compile_time": "1500ms"}},
                          env={"MALLOC_ARENA_MAX": "1"})
    sizes = []
    with connect(daemon) as client:
        for k in range(1, 21):
            terms = (f"(n*n*n+{100000 + j})%(n+{j})" for j in range(k, 15000))
            assert_fails(client.ask(reduce=dict(
                formulas=[f"sum({'+'.join(terms)})"],
                range=dict(variable="n", lower="1", upper="1e9"))), "ERR_LIMIT", "compile_time")
            sizes.append(resident_bytes(daemon.pids[0]))
    assert sizes[-1] - sizes[4] < 64 * MIB


def test_each_job_learns_why_a_table_cannot_be_built(clients):
    (al,) = clients("al", user_head_memory="1MiB")
    holder = start_holding(al, "twice")
    requests = [al.send(integrate=lookup("xs", xs="wavy")) for _ in range(4)]
    wait_for_starts(al, 5)
    cancel(al, holder)
    for request in requests:
        assert_fails(al.last_reply(request), "ERR_INVALID", "sorted points, but wavy")


def test_jobs_that_want_tables_in_opposite_orders_all_end(clients):
    (al,) = clients("al", user_head_memory="3MiB")
    orders = ["xs", "twice", "thrice"], ["thrice", "twice", "xs"], ["twice", "thrice", "xs"]
    requests = [al.send(integrate={**line(0), "formula": "+".join(
        f"interp(x, xs, {ys})" for ys in order)}) for order in orders * 4]
    assert [al.last_reply(request).integral.value for request in requests] == pytest.approx(
        [3] * 12, rel=1e-14)


SPARSE_KEYS = dict(formulas=["count(n)"], by="n*1000003",
                   range=dict(variable="n", lower="1", upper="100000"))
LONG_DIGITS = dict(formulas=["count(n) * 1000000000000000 * 1000000000000000"], by="n",
                   range=dict(variable="n", lower="1", upper="80000"))


@pytest.mark.parametrize("request_", [
    dict(integrate={**line(0), "formula": "interp(x, xs, xs) + interp(x, xs, twice)"}),
    dict(integrate={**line(0), "sweep_items": 10**6, "sweeps": [dict(name="b", last=1)]}),
    dict(reduce=histograms(1, 10**6)),
    dict(reduce=dict(formulas=["count(n)"], by="n",
                     range=dict(variable="n", lower="1", upper="300000"))),
    dict(reduce=SPARSE_KEYS),
    dict(reduce=LONG_DIGITS),
], ids=["tables", "sweep", "histogram", "keys", "sparse_keys", "digits"])
def test_a_request_beyond_the_heads_memory_is_refused(clients, request_):
    (al,) = clients("al", head_memory="3MiB")
    assert_fails(al.ask(**request_), "ERR_LIMIT", "MiB (limits.head_memory)")


def test_users_together_are_refused_at_the_heads_memory(clients):
    al, bo = clients("al", "bo", head_memory="3MiB")
    holder = start_holding(al, "twice")
    assert_fails(bo.ask(integrate=lookup("twice")), "ERR_BUSY", "limits.head_memory")
    assert bo.ask(integrate=line(2)).HasField("integral")
    cancel(al, holder)
    assert bo.ask(integrate=lookup("twice")).integral.value == pytest.approx(1, rel=1e-14)


def test_results_that_wait_their_turn_come_whole(clients):
    (al,) = clients("al", user_head_memory="1MiB")
    bins = 100000
    request = histograms(2, bins)
    request["formulas"] += [request["formulas"][0], f"hist(n,0,2*{bins // 2},{bins})"]
    for sent in [al.send(reduce=request) for _ in range(4)]:
        *parts, last = al.replies(sent)
        assert len(last.reduction.results) == 4
        for result, width in enumerate([1, 2, 1, 1]):
            own = [part.entries for part in parts if part.entries.result == result]
            assert [count for entries in own for count in entries.integers] == (
                [width] * (10 // width) + [0] * (bins - 10 // width))
            assert [edge for entries in own for edge in entries.edges] == list(
                range(0, width * bins + 1, width))


@pytest.mark.uninstrumented
def test_unread_histograms_take_the_memory_of_one_request(daemon, clients):
    def peak_bytes():
        status = Path(f"/proc/{daemon.pids[0]}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) << 10

    al, watcher = clients("al", "al", user_head_memory="16MiB")
    before = peak_bytes()
    for _ in range(6):
        al.send(reduce=histograms(4, MIB))
    assert al.read().HasField("entries")
    wait_for_starts(watcher, 6)
    wait_until(lambda: watcher.jobs()[0].age_seconds > 1, "the others to take what they will")
    assert 32 * MIB < held(watcher) < 64 * MIB
    assert peak_bytes() - before < 96 * MIB


def test_many_connections_that_do_not_read_are_bounded_together(daemon, clients):
    al, bo = clients("al", "bo", user_head_memory="2MiB", unread_output="8MiB")
    start = [al.send(integrate={**line(2, 10**15), "formula": "x" + " " * 200}) for _ in range(200)]
    wait_until(lambda: len(al.jobs()) == len(start), "the jobs")
    with contextlib.ExitStack() as stack:
        # Each reply is 45 kB, and the sockets' buffers take a few MB.
        idler = stack.enter_context(connect(daemon, token_of("al")))
        for _ in range(1000):
            idler.send(jobs={})
        wait_until(lambda: held(al) > 8 * MIB, "the replies to pile up")
        assert_fails(al.ask(jobs={}), "ERR_BUSY", "replies unread")
        assert bo.ask(integrate=line(2)).HasField("integral")
    wait_until(lambda: al.ask(jobs={}).HasField("jobs"), "the replies to be dropped")


def test_unfinished_frames_are_bounded_together(daemon, clients):
    al, bo, *idlers = clients("al", "bo", "al", "al", user_request_size="1MiB")
    for idler in idlers:
        idler.socket.sendall(struct.pack(">I", 3 * MIB) + bytes(2 * MIB))
    wait_until(lambda: held(al) > 6 * MIB, "the frames to be counted")
    assert bo.put("more", bytes(8 * MIB)).HasField("array")
    assert al.ask(integrate=line(2)).HasField("integral")
    al.socket.sendall(struct.pack(">I", MIB))
    al.assert_closed_with("ERR_BUSY", "limits.user_request_size")


def test_a_sweep_whose_upload_would_block_the_holders_is_refused(clients):
    al, watcher = clients("al", "al", user_head_memory="1MiB")

    def streamed(items):
        return al.send(integrate={**line(0), "method": pb.METHOD_ADAPTIVE, "points": 0,
                                  "sweep_items": items, "sweeps": [dict(name="b", streamed=True)]})

    items = 1 << 17
    holder = streamed(items)
    wait_until(lambda: held(watcher) > MIB, "the first to take its memory")
    waiter = streamed(16 * items)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(al.upload, waiter, bytes(16 * 8 * items))
        thread.submit(al.upload, holder, struct.pack("<d", 2) * items)
        assert_fails(al.last_reply(waiter), "ERR_BUSY", "limits.user_head_memory")
        *parts, last = al.replies(holder)
    assert last.HasField("integral")
    assert struct.unpack("<d", parts[-1].sweep_items.values[-8:])[0] == pytest.approx(2, rel=1e-14)


def late_sweep(client):
    """Returns once a sweep is writing out the billion items that it had no time for."""
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    request = dict(line(0), sweep_items=10**9, sweeps=[dict(name="b", last=1)])
    timeout = 0.05
    while not client.next_reply(client.send(integrate=request, timeout_seconds=timeout)).more:
        timeout *= 2


def test_a_late_sweep_ends_when_its_client_goes(daemon, clients):
    al, watcher = clients("al", "al", sweep_items=10**9)
    late_sweep(al)
    wait_until(lambda: held(watcher) > 8 * MIB, "the replies to pile up")
    logged = len(daemon.log())
    al.close()
    watcher.wait_for_no_jobs()
    wait_until(lambda: "outcome=cancelled" in daemon.log()[logged:], "the job's line")
