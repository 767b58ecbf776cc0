"""Arrays from files to the workers and back."""

import io
import os
import pickle
import signal
import subprocess
import time

import numpy as np
import pytest

from arrays import assert_same, get, npy, put, scrambled
from harness import GPUQ

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def put_bytes(pool, folder, data, *options, name="file.npy", exit=0):
    (folder / name).write_bytes(data)
    return pool.ask("put", "kept", folder / name, "--no-persist", *options, exit=exit)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_in_either_byte_and_memory_order(pool, tmp_path, dtype):
    for order, layout in zip("<>", (np.ascontiguousarray, np.asfortranarray)):
        sent = layout(scrambled(order + dtype, (7, 31, 163)))
        put_bytes(pool, tmp_path, npy(sent))
        assert_same(get(pool, "kept"), sent)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (16384,), (16385,), (2, 300001),
                                   (300001, 2), (600, 1, 700), (2,) * 17], ids=str)
def test_every_shape_comes_back_from_a_pipe(pools, shape):
    sent = scrambled(">f4", shape)
    for array in (sent, sent.T):
        put(pools(3), "kept", array, "--no-persist")
        assert_same(get(pools(3), "kept"), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
def test_every_npy_version_is_read(pool, tmp_path, version):
    put_bytes(pool, tmp_path, npy(np.arange(5.0), version))
    assert_same(get(pool, "kept"), np.arange(5.0))


def test_a_header_from_python_2_is_read(pool, tmp_path):
    header = b'{"shape": (2L,), "fortran_order": False, "descr": "<i2"}\n'
    put_bytes(pool, tmp_path, b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + b"\1\0\2\0")
    assert get(pool, "kept").tolist() == [1, 2]


def test_raw_files_go_both_ways(pool, tmp_path):
    sent = scrambled("u2", (40001,))
    put_bytes(pool, tmp_path, sent.tobytes(), "--dtype", "uint16", name="file.dat")
    pool.ask("get", "kept", "-o", tmp_path / "back.raw")
    assert (tmp_path / "back.raw").read_bytes() == sent.tobytes()
    pool.run("put", "kept", "-", "--dtype", "i1", "--no-persist", input=b"\1\xff", text=False)
    assert get(pool, "kept").tolist() == [1, -1]


def zipped():
    stream = io.BytesIO()
    np.savez(stream, x=np.arange(3))
    return stream.getvalue()


GOOD = npy(np.arange(100.0))
REFUSED = {
    "pickled Python objects": (npy(np.array([{}, 1], dtype=object)),),
    "a pickle": (pickle.dumps([1, 2]),),
    "complex": (npy(np.zeros(2, complex)),),
    "structured": (npy(np.zeros(2, "f8,i4")),),
    "dates": (npy(np.zeros(2, "M8[s]")),),
    "text": (npy(np.array(["a"])),),
    ".npz": (zipped(),),
    "cut short": (GOOD[:-1],),
    "version 4": (GOOD[:6] + b"\4" + GOOD[7:],),
    "damaged": (GOOD.replace(b"(100,)", b"(-10,)"),),
    "2^62": (GOOD.replace(b"(100,), }" + b" " * 20, b"(9999999999, 9999999999,), } "),),
    "does not start as": (b"1,2\n",),
    "not float32": (GOOD, "--dtype", "float32"),
    "unknown dtype": (GOOD, "--dtype", "real"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(pool, tmp_path, words):
    assert words in put_bytes(pool, tmp_path, *REFUSED[words], exit=2)["message"]


def test_a_raw_file_needs_a_dtype_that_suits_it(pool, tmp_path):
    def refusal(data, *options):
        return put_bytes(pool, tmp_path, data, *options, name="file.dat", exit=2)["message"]

    assert "--dtype" in refusal(bytes(12))
    assert "12 bytes" in refusal(bytes(12), "--dtype", "float64")
    assert "looks like text" in refusal(b"1.5\n" * 8, "--dtype", "float64")
    assert "No such file" in pool.ask("put", "x", tmp_path / "absent.npy", exit=1)["message"]


def test_a_pipe_that_ends_early_leaves_the_old_array(pool):
    put(pool, "kept", np.arange(3))
    done = pool.run("put", "kept", "-", input=npy(np.zeros(400000))[:-1], text=False)
    assert (done.returncode, b"cut short" in done.stderr) == (2, True)
    assert get(pool, "kept").tolist() == [0, 1, 2]


def test_get_writes_text_that_reads_back_the_same(pool, tmp_path):
    put(pool, "wide", np.array([[2**63 - 1, -2**63], [0, 7]]), "--no-persist")
    assert pool.run("get", "wide").stdout == f"wide1,wide2\n{2**63 - 1},{-2**63}\n0,7\n"
    assert pool.ask("get", "wide")["value"] == [str(2**63 - 1), str(-2**63), 0, 7]

    sent = np.append(np.random.default_rng(1).standard_cauchy(999), [np.inf, -0.0, 5e-324])
    put(pool, "reals", sent, "--no-persist")
    pool.ask("get", "reals", "-o", tmp_path / "reals.csv")
    pool.ask("put", "again", tmp_path / "reals.csv", "--no-persist")
    assert_same(get(pool, "again"), sent)


def test_get_ends_quietly_when_its_reader_goes(pool):
    put(pool, "kept", np.arange(10**6), "--no-persist")
    with pool.spawn("get", "kept") as client:
        assert client.stdout.readline() == "kept\n"
        client.stdout.close()
        assert (client.stderr.read(), client.wait()) == ("", -signal.SIGPIPE)


def test_a_name_stays_text_in_a_csv_file(pool):
    put(pool, '=cmd("a",1)', np.arange(1), "--no-persist")
    assert pool.run("get", '=cmd("a",1)').stdout == '"\'=cmd(""a"",1)"\n0\n'


def test_an_output_file_is_replaced_only_on_success(pool, tmp_path):
    real, link = tmp_path / "real.npy", tmp_path / "link.npy"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    pool.ask("get", "absent", "-o", link, exit=2)
    assert real.read_text() == "old"
    put(pool, "kept", np.arange(3), "--no-persist")
    pool.ask("get", "kept", "-o", link)
    assert (np.load(real).tolist(), real.stat().st_mode & 0o777) == ([0, 1, 2], 0o640)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [link, real]
    assert ".npy" in pool.ask("get", "kept", "-o", tmp_path / "x.xlsx", exit=2)["message"]
    assert "No such" in pool.ask("get", "kept", "-o", tmp_path / "no/x.npy", exit=1)["message"]


# ---- Tables; tests/unit/client_table_test.c has the reader's own cases ----

TRADES = "Trades\nticker;price;qty;fee (EUR);lot\nA;1,5;2;0,25;1\nB;2,5;0;;x\nC;4,25;3;0,5;2\n"


@pytest.fixture
def trades(tmp_path):
    (tmp_path / "trades.csv").write_text(TRADES)
    return tmp_path / "trades.csv"


def values(answer):
    return [result["value"] for result in answer["results"]]


def test_put_makes_an_array_of_each_numeric_column(pool, trades):
    assert "line 4, column 5 (lot): 'x'" in pool.ask("put", trades, exit=2)["message"]
    assert "price" not in [array["name"] for array in pool.ask("ls")["arrays"]]
    trades.write_text(TRADES.replace("x", "7"))
    made = pool.ask("put", trades, "--no-persist")["arrays"]
    assert [(array["name"], array["dtype"]) for array in made] == [
        ("price", "float64"), ("qty", "int64"), ("fee (EUR)", "float64"), ("lot", "int64")]
    assert pool.ask("get", "fee (EUR)")["value"] == [0.25, "nan", 0.5]
    pool.ask("rm", *(array["name"] for array in made))


def test_put_takes_one_column_by_its_header_or_number(pool, trades):
    assert "price, qty" in pool.ask("put", "kept", trades, exit=2)["message"]
    for column, expected in (("qty", [2, 0, 3]), ("2", [1.5, 2.5, 4.25]), ("c3", [2, 0, 3])):
        pool.ask("put", "kept", trades, "--column", column, "--no-persist")
        assert get(pool, "kept").tolist() == expected
    assert "'ticker'" in pool.ask("put", "kept", trades, "--column", "6", exit=2)["message"]


def test_put_takes_no_file_for_a_name(pool, tmp_path):
    for name in "ab":
        np.save(tmp_path / name, [1])
    assert "is a file" in pool.ask("put", tmp_path / "a.npy", tmp_path / "b.npy", exit=2)["message"]


def test_an_array_of_a_private_daemon_is_said_not_to_last(pool):
    done = pool.run("--local", "--backend", "cpu", "put", "x", "-", input="1\n")
    assert done.returncode == 0 and "goes when the command ends" in done.stderr


def test_an_array_that_a_constant_hides_is_noted_and_can_be_used(pool):
    assert "write `e`" in pool.run("put", "e", "-", "--no-persist", input="1\n2\n").stderr
    assert values(pool.ask("reduce", "sum(`e`)", "max(e)")) == [3, np.e]
    pool.ask("rm", "e")


def test_file_serves_a_table_to_one_command(pool, trades):
    done = pool.run("reduce", "sum(price)", "nansum(`fee (EUR)`)", "--where", "qty>0",
                    "--file", trades)
    assert done.stdout.split() == ["5.75", "0.75"]
    assert "read as NaN" in done.stderr
    pool.ask("reduce", "sum(price)", exit=2)


def test_file_reports_a_bad_column_when_a_formula_uses_it(pool, trades):
    put(pool, "lot", np.arange(3), "--no-persist")  # must not answer in its place
    for formula, place in (("sum(lot)", "line 4, column 5"), ("sum(ticker)", "line 3, column 1")):
        assert place in pool.ask("reduce", formula, "--file", trades, exit=2)["message"]
    assert values(pool.ask("reduce", "sum(lot*qty)", "--param", "lot=2", "--file", trades)) == [10]
    twice = pool.ask("reduce", "sum(qty)", "--file", trades, "--file", trades, exit=2)
    assert "earlier --file" in twice["message"]
    pool.ask("rm", "lot")


def test_file_names_arrays_after_files_and_comments(pool, tmp_path):
    (tmp_path / "year=2024").mkdir()
    np.save(tmp_path / "year=2024/x.npy", [1.0, 2.0])
    np.savetxt(tmp_path / "t.txt", [[3, 4], [5, 6]], header="time y")
    files = ("--file", tmp_path / "year=2024/x.npy", "--file", tmp_path / "t.txt")
    assert values(pool.ask("reduce", "sum(x*y)", *files)) == [16]
    assert values(pool.ask("reduce", "sum(x*c1)", *files)) == [13]
    assert values(pool.ask("reduce", "sum(x*y)", *files[:2], "--file", "y=-", input="1\n.5")) == [2]


def test_file_is_not_passed_over_in_silence(pool, tmp_path):
    put(pool, "kept", np.arange(3), "--no-persist")
    np.save(tmp_path / "run-7.npy", [1, 2, 4])
    for formula, is_noted in (("sum(kept)", True), ("sum(`run-7`)", False), ("count()", False)):
        done = pool.run("reduce", formula, "--file", tmp_path / "run-7.npy")
        assert done.returncode == 0 and ("such as `run-7`" in done.stderr) == is_noted
    (tmp_path / "t.txt").write_text("1 2\n3 4\n")
    query, file = ("reduce", "sum(prod(i=1:2, c[i]))"), ("--file", tmp_path / "t.txt")
    done = pool.run(*query, *file)
    assert done.stdout == "14\n" and "no formula" not in done.stderr
    assert "earlier --file" in pool.ask(*query, *file, *file, exit=2)["message"]


def test_a_sweep_reads_and_writes_files(pool, tmp_path):
    (tmp_path / "in.csv").write_text("b,a\n9,2\n9,4\n")
    np.save(tmp_path / "in.npy", np.array([2, 4], "f2"))
    for source, target in (("in.csv", "out.npy"), ("in.npy", "out.csv")):
        pool.ask("integrate", "a*x", "x=0:1", "--sweep", f"a=@{tmp_path / source}",
                 "-o", tmp_path / target)
    table = np.load(tmp_path / "out.npy")
    assert table[:, [0, 1, 3]] == pytest.approx(np.array([[2, 1, 1], [4, 2, 1]]), rel=1e-12)
    header, *rows = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "a,value,error,converged" and all(row.endswith(",1") for row in rows)
    assert np.array_equal(np.loadtxt(rows, delimiter=","), table)


def test_vector_results_are_written(pool, tmp_path):
    x = np.arange(24).reshape(2, 3, 4)
    put(pool, "x", x, "--no-persist")
    pool.ask("reduce", "sum(x)", "--axis", "1", "-o", tmp_path / "axis.npy")
    assert_same(np.load(tmp_path / "axis.npy"), x.sum(1))
    pool.ask("reduce", "-sum(x)", "mean(x)", "--by", "x%2", "-o", tmp_path / "keyed.csv")
    assert (tmp_path / "keyed.csv").read_text().splitlines() == [
        "key,'-sum(x),mean(x)", "0,-132,11.0", "1,-144,12.0"]
    pool.ask("reduce", "hist(x,0,32,2)", "-o", tmp_path / "hist.npy")
    assert np.load(tmp_path / "hist.npy").tolist() == [[0, 16, 16], [16, 32, 8]]

    put(pool, "x", np.full((2, 1), 2**64 - 1, "u8"), "--no-persist")
    wide = ("reduce", "sum(x)", "--axis", "0", "-o")
    assert ".csv" in pool.ask(*wide, tmp_path / "axis.npy", exit=2)["message"]
    assert pool.run(*wide, "-").stdout == f"sum(x)\n{2**65 - 2}\n"
    pool.ask("rm", "x")


# ---- Size ----

def peak_memory(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


@pytest.mark.slow
def test_a_transfer_passes_through_bounded_memory(start_daemon, tmp_path):
    daemon = start_daemon()
    rows, columns = 3001, 25000
    with open(tmp_path / "big.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, dict(descr="<f8", fortran_order=True, shape=(rows, columns)))
        for column in range(columns):
            file.write((np.arange(rows, dtype="f8") * columns + column).tobytes())
    before = peak_memory(daemon.pids[0])
    for arguments in (("put", "big", tmp_path / "big.npy"),
                      ("get", "big", "-o", tmp_path / "c.npy")):
        client = subprocess.Popen([GPUQ, *arguments], env=daemon.env, stdout=subprocess.DEVNULL)
        peak = 0
        while not os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            try:
                peak = peak_memory(client.pid)
            except StopIteration:
                break
            time.sleep(0.01)
        assert client.wait() == 0 and 0 < peak < 256 << 20
    assert peak_memory(daemon.pids[0]) - before < 256 << 20
    back = np.load(tmp_path / "c.npy", mmap_mode="r")
    assert np.array_equal(back.ravel()[::101], np.arange(0, rows * columns, 101))


@pytest.mark.slow
def test_an_array_may_have_more_than_2_to_the_32_elements(start_daemon, tmp_path):
    count = 2**32 + 70001
    marks = {5: 1, 2**31 + 1: 2, 2**32 - 1: 3, count - 2: 9}
    with open(tmp_path / "long.raw", "wb") as file:
        file.truncate(count)
        for place, value in marks.items():
            file.seek(place)
            file.write(bytes([value]))
    daemon = start_daemon(config={"data_dirs": [str(tmp_path)]})
    for command in ("put", "load"):
        daemon.ask(command, "x", tmp_path / "long.raw", "--dtype", "uint8", "--no-persist")
        assert values(daemon.ask("reduce", "sum(x)", "argmax(x)")) == [15, count - 2]
        daemon.ask("rm", "x")
