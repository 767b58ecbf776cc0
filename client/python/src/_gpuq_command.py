"""The `gpuq` command of a wheel. It stands outside the package, so as not to load NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "gpuq", "_native", "bin", "gpuq")
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["gpuq", *sys.argv[1:]])
