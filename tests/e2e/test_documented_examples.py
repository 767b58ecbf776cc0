"""Runs the examples of the README, the manual and `gpuq help`.

An example is a line of a code block, indented or fenced, that starts with `gpuq ` or `./dev run `,
after an optional `$ `. Each page's examples run in order, under bash, in a folder with the files of
`write_files` and on a new daemon that holds the arrays x, y and z.

- An example must exit 0, or N if its comment says `exits N`.
- If it has a `$ ` and the next line starts with a number, it must print that number first.
- Those that LEFT_OUT matches do not run, and those that HEAVY matches only with --slow.
"""

import os
import re
import subprocess

import numpy as np
import pytest

from harness import BUILD, GPUQ, PATIENCE, ROOT, SANITIZERS

# test_worked_examples.py runs this one, and checks its values.
WORKED_EXAMPLES = ROOT / "docs" / "examples.md"
PAGES = [ROOT / "README.md", *sorted({*ROOT.glob("docs/*.md")} - {WORKED_EXAMPLES})]
EXAMPLE = re.compile(r"(\$ )?(?:(gpuq)|\./dev run) (.*)")

# They start or stop a daemon, name another, a job, a user or a path, or have a PLACEHOLDER.
LEFT_OUT = re.compile(
    r"gpuq (up|down|cancel)\b|--server|--contact|\balice\.\w+ |[ =]/\w| \| man|\b[A-Z]{4,}\b")
HEAVY = re.compile(r"1e(9|1\d)\b|--sweep \S+:(1e[67]|1000000)")


def code_lines(markdown):
    fenced = False
    for line in markdown.replace("\\\n", " ").splitlines():
        if line.startswith("```"):
            fenced = not fenced
        yield line.strip() if fenced or line.startswith("    ") else ""


def examples(lines):
    """Pairs of a command and the number that it is shown to print, if any."""
    for line, after in zip(lines, [*lines[1:], ""]):
        if match := EXAMPLE.fullmatch(line):
            prompt, plain, arguments = match.groups()
            shown = re.match(r"-?\d[\d.e+-]*(?=\s|$)", after) if prompt else None
            yield f"gpuq {'' if plain else '--local '}{arguments}", shown and float(shown[0])


def write_files(folder):
    steps = np.arange(1, 13.0)
    for name in ["a", "b", "limits", "rates"]:
        np.save(folder / f"{name}.npy", steps / 4)
    np.save(folder / "matrix.npy", steps.reshape(3, 4))
    for name, columns in {"line": {"t": steps, "d": 1 + 2 * steps}, "supernovae": {"z": steps / 8},
                          "power": {"k": steps, "P": steps**-3}}.items():
        np.savetxt(folder / f"{name}.csv", np.transpose([*columns.values()]), delimiter=",",
                   header=",".join(columns), comments="")
    (folder / "trades.csv").write_text("day,price,qty\n1,10.5,3\n1,11,0\n2,9.75,5\n")
    (folder / "line.csv").write_text("t,d\n0,1.1\n1,2.9\n2,5.2\n3,6.8\n")
    (folder / "power.csv").write_text("k,P\n0.01,900\n0.1,400\n1,20\n10,0.1\n")
    (folder / "supernovae.csv").write_text("z,mu\n0.1,38.3\n0.5,42.3\n1,44.1\n")


@pytest.fixture
def run_examples(start_daemon, tmp_path, request):
    def run(found):
        daemon = start_daemon(0)
        write_files(tmp_path)
        for name in "xyz":
            daemon.ask("put", name, tmp_path / "a.npy")
        env = daemon.env | {"PATH": f"{GPUQ.parent}{os.pathsep}{daemon.env['PATH']}"}
        for command, shown in found:
            if HEAVY.search(command) and not request.config.getoption("slow"):
                continue
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], cwd=tmp_path, env=env,
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  timeout=PATIENCE)
            expected = re.search(r"#.*exits (\d)", command)
            assert done.returncode == (int(expected[1]) if expected else 0), command + done.stderr
            if shown is not None:
                assert float(done.stdout.split()[0]) == pytest.approx(shown, rel=1e-9), command

    return run


def runnable(lines):
    return [found for found in examples(list(lines)) if not LEFT_OUT.search(found[0])]


def examples_of(page):
    return runnable(code_lines(page.read_text()))


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)],
                         ids=lambda page: page.name)
def test_examples_of_a_page(run_examples, page):
    run_examples(examples_of(page))


def test_examples_of_the_help(run_examples):
    page = subprocess.run([GPUQ, "help", "man"], capture_output=True, text=True, check=True).stdout
    helps = [subprocess.run([GPUQ, "help", command], capture_output=True, text=True, check=True)
             for command in re.findall(r"^\.SS gpuq (\w+)", page, re.MULTILINE)]
    found = runnable(line[2:] for done in helps for line in done.stdout.splitlines()
                     if line.startswith("  gpuq "))
    assert len(found) > len(helps)
    run_examples(found)


def test_program_of_the_library_page(pool, tmp_path):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.S)[1]
    subprocess.run(["cc", "-Wall", "-Werror", "-xc", "-", f"-I{ROOT}/client/include",
                    f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgpuq", "-o", tmp_path / "pi",
                    *[f"-fsanitize={SANITIZERS}"] * bool(SANITIZERS)],
                   input=source, text=True, check=True)
    printed = subprocess.run([tmp_path / "pi"], env=pool.env, capture_output=True, text=True).stdout
    assert float(printed.split()[0]) == pytest.approx(np.pi, rel=1e-10)
