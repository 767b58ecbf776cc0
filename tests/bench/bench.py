"""Times gpuq beside its peers, and checks every answer. Run it with `./dev bench`.

Prints a Markdown table. The ratio is how many times faster gpuq is. Exits 1 if a row fails; a
missed target is shown, and fails nothing.
"""

import argparse
import os
import sys
import tempfile
import traceback
from pathlib import Path

# Before NumPy loads: after a check, OpenBLAS's threads would spin on every core for a while.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import report  # noqa: E402
import rows_arrays  # noqa: E402, F401
import rows_calls  # noqa: E402, F401
import rows_hard  # noqa: E402, F401
import rows_integrals  # noqa: E402, F401
import rows_latency  # noqa: E402, F401
import rows_python  # noqa: E402, F401
import rows_sweeps  # noqa: E402, F401
from rig import ROWS, Rig  # noqa: E402


def run_row(rig, name, lines):
    function, needs_gpu, needs_python = ROWS[name]
    if (needs_gpu and not rig.has_gpu) or (needs_python and not rig.python):
        lack = "no GPU" if needs_gpu else "no --python"
        print(report.table_row([name, f"skipped: {lack}", *[""] * 6]))
        return
    for line in function(rig):
        line.row = name
        lines.append(line)
        print(report.table_line(line), flush=True)


def main():
    known = sorted(ROWS, key=lambda name: int(name) if name.isdigit() else len(ROWS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {' '.join(known)}")
    parser.add_argument("--no-peers", action="store_true", help="leave out the slow peers")
    parser.add_argument("--interpreters", type=Path, metavar="DIR",
                        help="keep the built interpreters there, for the next run")
    parser.add_argument("--python", metavar="PROGRAM",
                        help="a Python with NumPy and SciPy, for the row of that name")
    parser.add_argument("--chart", type=Path, metavar="SVG")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(known):
        parser.error(f"no such row: {' '.join(sorted(unknown))}")

    lines, failed = [], []
    with tempfile.TemporaryDirectory(prefix="gpuq-bench-") as folder:
        rig = Rig(folder, not options.no_peers, options.interpreters, options.python)
        try:
            print(f"On {rig.main.ask('devices')['devices'][0]['name']}\n\n{report.table_head()}")
            for name in options.rows or known:
                try:
                    run_row(rig, name, lines)
                except Exception:
                    traceback.print_exc(limit=-2)
                    failed.append(name)
        finally:
            rig.close()
    if options.chart:
        options.chart.write_text(report.chart(lines))
    if failed:
        print(f"\nFailed: {' '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
