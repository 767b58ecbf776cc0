"""A request's kept form: an answer never depends on what was asked before.

Spaces after a formula change its key and nothing else, so they give the answer of a new daemon.
"""
import itertools
import math
import re
import struct

import pytest

from corpus import read_cases
from wire import assert_fails, connect, grant, pb, token_of

paddings = itertools.count(1)


def integral(formula, lower, upper, rtol=0, **parameters):
    def parameter(name, value):
        parts = dict(value=value.real, imag=value.imag) if isinstance(value, complex) else {}
        return dict(name=name, **parts or dict(value=value))

    return dict(formula=formula, ranges=[dict(variable="x", lower=str(lower), upper=str(upper))],
                parameters=[parameter(*item) for item in parameters.items()], rtol=rtol,
                any_shape=True, max_evaluations=20_000)


def bits_of(replies):
    for reply in replies:
        reply.id = reply.seconds = 0
    return [reply.SerializeToString() for reply in replies]


def answer(client, request):
    return bits_of(client.replies(client.send(integrate=request)))


def fresh_answer(client, request):
    number = next(paddings)
    padding = "".join(" \t"[int(bit)] for bit in f"{number:b}")
    return answer(client, dict(request, formula=request["formula"] + padding))


def value_of(client, request):
    reply = client.ask(integrate=request)
    assert reply.integral.outcome == pb.OUTCOME_CONVERGED, reply
    return reply.integral.value


def put(client, name, values, lifetime=pb.LIFETIME_CONNECTION):
    request = client.send(put=dict(to=dict(name=name, lifetime=lifetime), dtype=pb.DTYPE_FLOAT64,
                                   shape=[len(values)]))
    assert client.next_reply(request).more
    client.upload(request, struct.pack(f"<{len(values)}d", *values))
    assert not client.last_reply(request).HasField("failure")


# Some of the values make a sum cancel, a constant overflow, a loop longer or a limit meet a zero.
VALUES = [0.3, 0.31, 1, 1 + 1e-9, 0, -1, 2, 3, 1e-300, 800, 0.999, 0.3]
FORMULAS = [
    "1/sqrt(a*(1+x)^3+1-a)", "(exp(x)-a)/x", "log(a+x^2)", "x*(1-2*a+a^2)", "exp(a)*exp(-a*x)",
    "sqrt(a)*x+log(2+a)", "sqrt(x^2+a)-x", "tanh(x)-a*tanh(2*x)", "(a+1e-12)*x-x",
    "sum(i=1:a,x^i)", "sqrt(a-x+0j)", "[a*x,exp(a)*x^2,exp(1)*x]", "1/sqrt(1.0001*a-x)",
    "L=exp(-sum(i=1:300,(x-a-sin(i))^2)/300); [L,x*L]",
    pytest.param("sum(i=1:300,abs(x-a/i))", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_other_values_give_the_bits_of_a_first_request(pool, formula):
    with connect(pool) as client:
        for a, upper in [*zip(VALUES, itertools.cycle([1, 0.3, 2.1])), *zip(VALUES, [1] * 4)]:
            request = integral(formula, 0, upper, a=a)
            kept, fresh = answer(client, request), fresh_answer(client, request)
            # A mistake's message quotes the formula.
            assert kept == fresh or b"loop" in kept[0] and b"loop" in fresh[0], (a, upper)


@pytest.mark.parametrize("lower, upper", [("a", "1"), ("0", "1/a"), ("a-1", "a+1"),
                                          ("0", "(1+1e-9*a)-1")])
def test_limits_that_are_formulas_follow_their_parameters(pool, lower, upper):
    with connect(pool) as client:
        for a in VALUES:
            request = integral("exp(-x)", lower, upper, a=a)
            assert answer(client, request) == fresh_answer(client, request), a


def test_limits_tolerances_and_complex_values_may_change(pool):
    with connect(pool) as client:
        for lower, upper, rtol, c in [(0, 1, 0, 1j), (-2.5, 1e-3, 1e-4, 2 + 1j), (3, 3, 0, 1j),
                                      (7, 0.1, 1e-13, 0j), (0, 1, 0, 1j)]:
            request = integral("abs(c)*cos(5*x)", lower, upper, rtol, c=c)
            assert answer(client, request) == fresh_answer(client, request)
            true = abs(c) * (math.sin(5 * upper) - math.sin(5 * lower)) / 5
            assert value_of(client, request) == pytest.approx(true, rel=rtol or 1e-10)


def test_a_sweep_and_several_variables_are_asked_again_alike(pool):
    sweep = dict(integral("exp(-a*b*x)", 0, "a", b=2), sweep_items=5,
                 sweeps=[dict(name="a", first=1, last=2)])
    triangle = integral("exp(-b*x*y)", 0, 1, b=2)
    triangle["ranges"].append(dict(variable="y", lower="0", upper="x"))
    with connect(pool) as client:
        for request, b in itertools.product([sweep, triangle], [2, 3, 2]):
            request["parameters"][0]["value"] = b
            assert answer(client, request) == fresh_answer(client, request)


def test_an_array_that_changes_or_goes_is_noticed(pool):
    request = integral("x*sum(D)+interp(x,K,a*D)", 0, 1, a=1)
    with connect(pool) as client:
        put(client, "K", [0, 1])
        for a, data in [(1, [1, 2]), (1, None), (2, None), (2, [5, 3])]:
            if data:
                put(client, "D", data)
                total = sum(data)
            request["parameters"][0]["value"] = a
            assert value_of(client, request) == pytest.approx((1 + a) * total / 2, rel=1e-12)
    with connect(pool) as other:
        assert_fails(other.ask(integrate=request), "ERR_FORMULA", "D")


def test_an_array_that_comes_to_hide_a_constant_is_noticed(pool):
    request = integral("x*sum(e*D)", 0, 2)
    with connect(pool) as client:
        put(client, "D", [1, 2])
        assert value_of(client, request) == pytest.approx(6 * math.e, rel=1e-12)
        put(client, "e", [10, 20])
        assert value_of(client, request) == pytest.approx(100, rel=1e-12)


def test_a_form_gives_no_access_to_an_array(start_daemon):
    daemon = start_daemon(workers=0)
    grant(daemon, al="admin", bo="user")
    request = integral("x*sum(bo.D)", 0, 2)
    with connect(daemon, token_of("bo")) as bo, connect(daemon, token_of("al")) as al:
        put(bo, "D", [1, 2], pb.LIFETIME_MEMORY)
        assert value_of(al, request) == pytest.approx(6, rel=1e-12)
        grant(daemon, al="user", bo="user")
    with connect(daemon, token_of("al")) as al:
        assert al.ask(integrate=request).HasField("failure")


def test_jobs_at_once_and_jobs_that_end_early_leave_no_trace(pool):
    requests = [dict(integral("sin(a*x)^2", 0, 1, a=a), max_evaluations=0)
                for a in range(3000, 3040)]
    with connect(pool) as client:
        alone = [fresh_answer(client, request) for request in requests]
        for request in requests[:8]:
            client.ask(integrate=request, timeout_seconds=2e-4)
        sent = [client.send(integrate=request) for request in requests]
        assert [bits_of(client.replies(request)) for request in sent] == alone
        assert value_of(client, requests[0]) == pytest.approx(0.5 - math.sin(6000) / 12000, 1e-10)


def test_rounds_on_the_head_do_not_depend_on_the_workers(pools):
    requests = [integral(formula, 0, 1) for formula in ["x^3", "log(x)*cos(x)", "sin(900*x)^2"]]
    with connect(pools(1)) as one, connect(pools(3)) as three:
        assert [answer(one, r) for r in requests] == [answer(three, r) for r in requests]


@pytest.mark.slow
@pytest.mark.parametrize("table", ["one_variable.tsv", "integrals.tsv"])
def test_the_corpus_gives_the_same_bits_a_second_time(pool, table):
    with connect(pool) as client:
        for case in read_cases(table):
            ranges = [dict(zip(["variable", "lower", "upper"], re.split("[=:]", text)))
                      for text in case["limits"].split()]
            request = dict(formula=case["expr"] + "\t ", ranges=ranges, rtol=float(case["rtol"]),
                           atol=float(case["atol"]), max_evaluations=100_000)
            assert answer(client, request) == answer(client, request), case["id"]
