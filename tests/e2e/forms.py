"""Deciding when the compiled form of a kernel comes."""

import shutil

from harness import WITH_METRICS, Daemon, wait_until


def cache_of_a_start(folder):
    """With the one kernel that a daemon compiles before it is ready."""
    Daemon(folder, "cpu", 0, {"kernels": "auto", "cache_dir": str(folder / "cache")}).start().stop()
    return folder / "cache"


class Gate:
    """A compiler for the CPU back end, which holds its result back while the gate is shut, as it is
    at first. Give a daemon `gate.config`."""

    def __init__(self, folder, first_cache):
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
        cache = shutil.copytree(first_cache, self.folder / "cache")
        self.config = {"kernels": "auto", "compiler": str(compiler), "cache_dir": str(cache),
                       **WITH_METRICS}

    def open(self):
        (self.folder / "open").touch()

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
