"""The command line's mistakes, help and completion. No daemon is needed."""

import re
import subprocess

import pytest

from harness import ROOT, clean_environment, parse_answer, run_cli


@pytest.fixture
def gpuq(tmp_path):
    env = clean_environment(tmp_path) | {"GPUQ_SERVER": ":"}  # never the host's own daemon
    return lambda *arguments, **options: run_cli(env, *arguments, **options)


@pytest.fixture
def commands(gpuq):
    listing = gpuq("help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.MULTILINE)


@pytest.mark.parametrize("line, words", [
    ("", "command is missing"),
    ("integrte x x=0:1", "no command 'integrte'"),
    ("integrate x x=0:1 --rtoll 1", "no option --rtoll"),
    ("integrate x x=0:1 --where x", "does not take --where"),
    ("integrate x x=0:1 --per-worker=1", "takes no value"),
    ("integrate x x=0:1 --method gaus", "must be one of"),
    ("integrate x", "range is missing"),
    ("integrate x=0:1", "formula is missing"),
    ("integrate x + 1 x=0:1", "'+' is not a range"),
    ("integrate x x=0", "not a range"),
    ("integrate x x=0:", "not a range"),
    ("integrate x x=0:1:2", "not a range"),
    ("integrate x x=0:1 --points 1.5", "not a whole number"),
    ("integrate x x=0:1 --points 1e-3", "not a whole number"),
    ("integrate x x=0:1 --points 10k", "not a whole number"),
    ("integrate x x=0:1 --points -1", "not a whole number"),
    ("integrate x x=0:1 --points 1e", "not a whole number"),
    ("integrate x x=0:1 --points 0", "at least 1"),
    ("integrate x x=0:1 --seed 18446744073709551616", "more than"),
    ("integrate x x=0:1 --seed 1e99999999999999999999", "more than"),
    ("integrate x x=0:1 --rtol -1", "0 or more"),
    ("integrate x x=0:1 --rtol nan", "finite"),
    ("integrate x x=0:1 --atol 1e-999", "beyond the range"),
    ("integrate x x=0:1 --timeout 5s", "not a number"),
    ("integrate x x=0:1 --param a", "NAME=VALUE"),
    ("integrate x x=0:1 --breaks x", "VAR=A,B"),
    ("integrate x x=0:1 --sweep a=0:1", "LO:HI:COUNT"),
    ("integrate x x=0:1 --sweep a=0:1:0", "no items"),
    ("integrate x x=0:1 --sweep a=0:inf:2", "finite"),
    ("integrate x x=0:1 --sweep a=0:1:1e18", "too many"),
    ("integrate x x=0:1 --sweep a=0:1:2 --sweep b=0:1:3", "pair up"),
    ("reduce sum(n) n=1:2 m=1:2", "one range"),
    ("reduce sum(x) --axis 0.5", "axis"),
    ("reduce sum(x) --where x>1 --where x<3", "join the conditions"),
    ("reduce sum(x) --by a --by b", "one key of both"),
    ("reduce sum(x) --axis 0 --axis 1", "one axis"),
    ("reduce sum(x*y) --file x=t.csv --column a --file y=t.csv --column b", "every file"),
    ("reduce sum(x*y) --file x.raw --dtype f4 --file y.raw --dtype i4", "every file"),
    ("load x t.csv --dtype float64", "for a table, use `gpuq put`"),
    ("status extra", "too many"),
    ("status --backend cpu", "--local"),
    ("status --local --server a:1", "cannot go with"),
    ("status --server a:70000", "not an address"),
    ("cancel", "too few"),
    ("cancel first", "not a whole number"),
    ("token add", "usage"),
    ("up --workers 0", "at least 1"),
])
def test_mistake_is_named_and_exits_2(gpuq, line, words):
    done = gpuq(*line.split(), "--json")
    assert words in parse_answer(done, exit=2)["message"]
    assert words in done.stderr


def test_option_without_its_value(gpuq):
    done = gpuq("integrate", "x", "x=0:1", "--rtol")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--rtol needs a value" in done.stderr


def test_json_stays_valid_whatever_is_quoted(gpuq):
    done = gpuq("--json", 'a"\\\n\x1bé\udcff\udced\udca0\udc80', text=False)
    assert "'a\"\\\n\x1bé????'" in parse_answer(done, exit=2)["message"]


def test_missing_formula_file_exits_1(gpuq, tmp_path):
    answer = parse_answer(gpuq("integrate", "-f", tmp_path / "none", "x=0:1", "--json"), exit=1)
    assert str(tmp_path / "none") in answer["message"]


def test_every_command_has_help_with_examples(gpuq, commands):
    assert {"integrate", "reduce", "status", "devices", "up", "down", "token"} <= set(commands)
    for command in commands:
        text = gpuq("help", command).stdout
        assert f"gpuq {command}" in text.split("Examples:")[1]
        assert gpuq(command, "--help").stdout == text


def test_manual_names_every_command_and_option(gpuq, commands):
    manual = (ROOT / "docs" / "cli.md").read_text()
    for command in commands:
        assert re.search(rf"`{command}[ `]", manual), command
        options = gpuq("help", command).stdout.split("Options:")[1]
        for option in re.findall(r"^  (?:-\w, )?(--[a-z-]+)", options, re.MULTILINE):
            assert re.search(rf"`{option}[ `]", manual), option


def test_man_page_has_every_command(gpuq, commands):
    page = gpuq("help", "man").stdout
    assert re.findall(r"^\.SS gpuq (\w+)", page, re.MULTILINE) == commands
    assert all(line[0] != "'" for line in page.splitlines())


@pytest.mark.parametrize("line, offers", [
    ("gpuq dev", ["devices"]),
    ("gpuq --json integrate x --me", ["--method"]),
    ("gpuq integrate --method a", ["auto", "adaptive"]),
    ("gpuq status --me", []),
    ("gpuq help sta", ["status"]),
])
def test_completion(gpuq, line, offers):
    script = gpuq("help", "bash").stdout + f"""
        COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}; _gpuq; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == offers


def test_output_that_cannot_be_written_exits_1(gpuq):
    program = gpuq("--version").args[0]
    with open("/dev/full", "w") as full:
        done = subprocess.run([program, "--version"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr
