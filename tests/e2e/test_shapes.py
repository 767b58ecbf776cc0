"""Complex values, vectors, derivatives and notes, in the CLI and on the wire."""

import csv
import io

import numpy as np
import pytest

from wire import assert_fails, connect, pb

Z = 2 + 0.5j
PAIR = ["integrate", "[z*a*b, z*a^2*x]", "x=0:1", "--param", "z=2+0.5j", "--param", "b=5"]
SWEPT_PAIR = [*PAIR, "--sweep", "a=1:3:3", "--grad", "b,a"]
SLOPE = ["integrate", "a*b*x + c", "x=0:1", "--param", "a=2", "--param", "b=3", "--param", "c=1"]
UNIT = [dict(variable="x", lower="0", upper="1")]


def pair(a):
    """The integrals, and their derivatives in b and a."""
    a = np.asarray(a, dtype=float)
    parts = [(5 * a, a * a / 2), (a, 0 * a), (5 + 0 * a, a)]
    return [Z * np.stack(part, axis=-1) for part in parts]


def assert_close(got, expected):
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-13)


def test_json_of_a_swept_complex_vector_with_derivatives(pool):
    answer = pool.ask(*SWEPT_PAIR)
    assert (answer["shape"], answer["items"], answer["statuses"]) == ([3, 2], 3, ["converged"] * 3)
    found = [(answer["value"], answer["imag"], answer["error"]),
             *((answer["grad"][name], answer["grad_imag"][name], answer["grad_error"][name])
               for name in "ba")]
    for (real, imag, error), expected in zip(found, pair([1, 2, 3])):
        assert_close(np.array(real) + 1j * np.array(imag), expected.ravel())
        assert np.all(error <= 1e-10 * abs(expected.ravel()))


def test_json_has_only_what_applies(pool):
    plain = pool.ask(*SLOPE).keys()
    assert plain == {"value", "error", "status", "method", "evaluations", "backend", "workers",
                     "seconds"}
    answer = pool.ask(*SLOPE, "--grad", "c", "--grad", "a")
    assert answer.keys() - plain == {"grad", "grad_error"}
    assert answer["grad"] == pytest.approx(dict(c=1, a=1.5))
    assert pool.ask(*PAIR, "--param", "a=1").keys() - plain == {"shape", "imag"}
    answer = pool.ask("integrate", "[a*b*x + c]", *SLOPE[2:])
    assert (answer["shape"], answer["value"]) == ([1], [pytest.approx(4)])


def test_text(pool):
    assert_close([complex(line) for line in pool.run(*PAIR, "--param", "a=-1").stdout.split()],
                 pair(-1)[0])
    value, *grads = pool.run(*SLOPE, "--grad", "c,a").stdout.splitlines()
    assert float(value) == pytest.approx(4)
    assert {name: float(number) for name, number in map(str.split, grads)} == pytest.approx(
        {"d/dc:": 1, "d/da:": 1.5})
    rows = list(csv.DictReader(io.StringIO(pool.run(*SWEPT_PAIR).stdout), delimiter="\t"))
    assert [(row["a"], row["component"]) for row in rows[1:3]] == [("1.0", "1"), ("2.0", "0")]
    for name, expected in zip(["value", "grad_b", "grad_a"], pair([1, 2, 3])):
        assert_close([complex(row[name]) for row in rows], expected.ravel())


def test_files(pool, tmp_path):
    answer = pool.ask(*SWEPT_PAIR, "-o", tmp_path / "out.npy")
    assert answer["shape"] == [3, 2] and not answer.keys() & {"value", "imag", "grad"}
    pool.ask(*SWEPT_PAIR, "-o", tmp_path / "out.csv")
    table = np.load(tmp_path / "out.npy")
    text = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)
    assert (table.dtype, table.shape) == (np.complex128, (3, 2, 9))
    assert " ".join(text.dtype.names) == ("a component value value_imag error grad_b grad_b_imag "
                                          "grad_b_error grad_a grad_a_imag grad_a_error converged")
    assert table[2, 1, [0, 1, 8]].tolist() == [3, 1, 1]
    for column, name, expected in zip([2, 4, 6], ["value", "grad_b", "grad_a"], pair([1, 2, 3])):
        assert_close(table[..., column], expected)
        assert np.array_equal(text[name] + 1j * text[f"{name}_imag"], table[..., column].ravel())


def test_parameters_may_be_complex_formulas(pool):
    def value(formula, *parameters):
        options = [word for parameter in parameters for word in ("--param", parameter)]
        return pool.ask("reduce", formula, "n=0:0", *options)["results"][0]["value"]

    assert value("imag(w)", "w=u^2", "u=1+2j") == 4
    assert value("imag(w)", "w=h=pi/2; exp(1j*h)") == 1
    assert value("r < 6", "r=abs(u)", "u=3 - 4j") == 1
    assert value("imag(sqrt(u))", "u=-4-0j") == pytest.approx(-2)
    assert value("w", "w=infj", "infj=3") == 3
    for wrong in "1j)+(2", "1+2j)", "(1+2j", "2jj":
        assert pool.ask("reduce", "imag(w)", "n=0:0", "--param", f"w={wrong}",
                        exit=2)["status"] == "formula"


@pytest.mark.parametrize("command, words", [
    ([*SLOPE, "--sweep", "d=1,2", "--method", "midpoint", "--points", "1"], "'d'"),
    ([*SLOPE, "--param", "x=1"], "'x'"),
    (["reduce", "sum(n)", "n=1:3", "--param", "n=1"], "'n'"),
    (["eval", "noted", "n", "n=1:3", "--param", "n=1", "--no-persist"], "'n'"),
])
def test_likely_slips_get_a_note(pools, command, words):
    [note] = pools(1).ask(*command)["notes"]
    assert words in note
    assert f"note: {note}\n" in pools(1).run(*command).stderr
    assert pools(1).run(*command, "--quiet").stderr == ""
    pools(1).run("rm", "noted")


@pytest.mark.parametrize("command", [
    ["reduce", "sum(integral(t=0:1, t^-n))"],
    pytest.param(["eval", "missed", "integral(t=0:1, t^-n)", "--no-persist"],
                 marks=pytest.mark.slow),
])
def test_missed_inner_integral_exits_3(pool, command):
    assert "status" not in pool.ask(*command, "n=-1:0", "--rtol", "1e-6")
    answer = pool.ask(*command, "n=0:1", exit=3)
    assert answer["status"] != "converged" and answer["message"]
    done = pool.run(*command, "n=0:1", "--quiet")
    assert done.returncode == 3 and answer["message"] in done.stderr
    assert pool.ask(*command, "n=0:1", "--rtol", "0", exit=2)["status"] == "invalid"
    pool.run("rm", "missed")


def test_too_many_outputs_are_refused(pool):
    answer = pool.ask("integrate", "vector(k=0:99, a*x^k)", "x=0:1", "--sweep", "a=0:1:1000001",
                      exit=2)
    assert answer["status"] == "limit" and "100000000 outputs" in answer["message"]


@pytest.mark.parametrize("formula, more", [
    ("[x, 1]", {}), ("[x]", {}), ("x*1j", {}),
    ("z*x", dict(parameters=[dict(name="z", imag=1)])),
    ("a*x", dict(parameters=[dict(name="a", value=1)], grads=["a"])),
    ("[a, x]", dict(sweeps=[dict(name="a", last=1)], sweep_items=2)),
])
def test_client_of_protocol_1_gets_no_part_of_an_answer(pool, formula, more):
    with connect(pool) as client:
        [reply] = client.replies(client.send(integrate=dict(formula=formula, ranges=UNIT, **more)))
    assert_fails(reply, "ERR_UNSUPPORTED")


@pytest.mark.slow
def test_client_of_protocol_1_gets_no_array_from_a_missed_inner_integral(pool):
    with connect(pool) as client:
        assert_fails(client.ask(eval=dict(to=dict(name="unseen"), formula="integral(t=0:1, t^-n)",
                                          range=dict(variable="n", lower="0", upper="1"))),
                     "ERR_UNSUPPORTED")
        assert_fails(client.ask(get=dict(name="unseen")), "ERR_NOT_FOUND")


@pytest.mark.parametrize("items, grads, replies", [
    (3, ["b", "a"], 1), pytest.param(20000, [], 2, marks=pytest.mark.slow),
])
def test_items_on_the_wire_have_their_derivatives_after_them(pool, items, grads, replies):
    with connect(pool) as client:
        *parts, last = client.replies(client.send(integrate=dict(
            formula=PAIR[1], ranges=UNIT, any_shape=True, grads=grads,
            parameters=[dict(name="b", value=5), dict(name="z", value=Z.real, imag=Z.imag)],
            sweeps=[dict(name="a", first=1, last=3)], sweep_items=items)))
    assert last.integral.outcome == pb.OUTCOME_CONVERGED and len(parts) >= replies
    assert {part.sweep_items.components for part in parts} == {2}
    real, imag = (np.frombuffer(b"".join(getattr(part.sweep_items, name) for part in parts))
                  for name in ("values", "imags"))
    assert_close((real + 1j * imag).reshape(items, -1, 2),
                 np.stack(pair(np.linspace(1, 3, items))[:1 + len(grads)], axis=1))
