"""Seeing which form of a kernel runs, and deciding when the compiled one comes."""

from typing import NamedTuple

from harness import WITH_METRICS, wait_until


class Launches(NamedTuple):
    interpreted: int
    compiled: int

    def since(self, before):
        return Launches(self.interpreted - before.interpreted, self.compiled - before.compiled)


def launches(daemon):
    """Its config must hold WITH_METRICS."""
    shown = daemon.metrics()
    return Launches(*(int(shown[f'gpuq_launches_total{{form="{form}"}}'])
                      for form in Launches._fields))


def await_compiles(daemon):
    wait_until(lambda: daemon.metrics()["gpuq_compiles_pending"] == 0, "the compiles to end")


class Gate:
    """A compiler for the CPU back end, which holds its result back while the gate is shut, as it is
    at first. Give a daemon `gate.config`."""

    def __init__(self, folder):
        self.folder = folder / "gate"
        self.folder.mkdir()
        compiler = self.folder / "cc"
        compiler.write_text(f"""#!/bin/sh
            [ "$1" != --version ] || exec cc "$@"
            cd {self.folder}
            nice >>priorities
            [ ! -e broken ] || {{ echo "error: out of order"; exit 1; }}
            cc "$@" || exit
            echo >>arrivals
            until [ -e open ]; do sleep 0.01; done
        """)
        compiler.chmod(0o755)
        self.config = {"kernels": "auto", "compiler": str(compiler), "cache_size": 0} | WITH_METRICS

    def open(self):
        (self.folder / "open").touch()

    def shut(self):
        (self.folder / "open").unlink()

    def break_compiler(self):
        (self.folder / "broken").touch()

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def priorities(self):
        """The nice value of each compile that has begun."""
        return [int(line) for line in self.lines("priorities")]

    def await_arrivals(self, count):
        """Until so many compiles have come to the gate, since the start."""
        wait_until(lambda: len(self.lines("arrivals")) >= count, "a compile")
