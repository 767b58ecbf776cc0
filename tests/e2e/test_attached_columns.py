"""Which columns of a --file count as named, where a formula takes them as whole arrays."""

import pytest

ONE_POINT = ["--method", "midpoint", "--points", "1"]


@pytest.fixture
def ask(pool, tmp_path):
    (tmp_path / "a.csv").write_text("x,d\n0,10\n1,20\n")
    (tmp_path / "b.csv").write_text("x,d\n0,30\n2,40\n")
    (tmp_path / "c.csv").write_text("x,y\n0,0\n2,8\n")
    (tmp_path / "commented.csv").write_text("# x d\n0 10\n1 20\n")

    def run(formula, limits, *files):
        options = [word for name in files for word in ("--file", f"{name}.csv")]
        return pool.run("integrate", formula, limits, *ONE_POINT, *options, cwd=tmp_path)

    return run


@pytest.mark.parametrize("file", ["a", "commented"])
@pytest.mark.parametrize("formula, limits, value", [("d[1]", "t=0:1", 20),
                                                    ("interp(x, x, d)", "x=0:1", 15),
                                                    ("1", "d=min(d):max(d)", 10),
                                                    ("d=2*d; sum(d)", "t=0:1", 60)])
def test_column_is_sent_without_a_note(ask, file, formula, limits, value):
    done = ask(formula, limits, file)
    assert float(done.stdout) == value, done.stderr
    assert "no formula names" not in done.stderr


def test_column_that_only_a_break_names_is_sent(pool, tmp_path):
    (tmp_path / "commented.csv").write_text("# x d\n0 10\n1 20\n")
    done = pool.run("integrate", "t", "t=0:30", "--breaks", "t=1,max(d)", "--file",
                    tmp_path / "commented.csv")
    assert float(done.stdout) == pytest.approx(450) and "no formula names" not in done.stderr


def test_indexed_column_of_two_files_is_refused(ask):
    done = ask("d[1]", "t=0:1", "a", "b")
    assert done.returncode == 2 and "earlier --file" in done.stderr


def test_table_that_two_files_have_gets_a_note(ask):
    done = ask("interp(x, x, y)", "x=0:1", "a", "c")
    assert float(done.stdout) == 2
    assert "'x' is in an earlier --file too: as an array, it is that of c.csv" in done.stderr
