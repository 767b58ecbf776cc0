"""`python -m gpuq put`: what `gpuq put` does, and for Parquet and Arrow files too."""

import argparse
import sys
import warnings
from typing import Any

import gpuq

# As the CLI's.
_EXIT_CODES = {
    2: "invalid formula limit not_found forbidden unsupported",
    4: "unreachable auth",
    5: "busy cancelled timeout",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m gpuq")
    parser.add_argument("--version", action="version", version=f"gpuq {gpuq.__version__}")
    put = parser.add_subparsers(required=True, dest="command").add_parser(
        "put",
        help="make a file's columns resident",
        description="Makes a resident array of each numeric column of a Parquet, Arrow or CSV "
        "file, under its name. It needs a running daemon, and finds it as gpuq does.",
    )
    put.add_argument("name", metavar="NAME", nargs="?", help="for one column, its array's name")
    put.add_argument("file", metavar="FILE")
    put.add_argument("--column", action="append", help="this column alone; may be repeated")
    put.add_argument("--prefix", default="", help="goes before each column's name")
    put.add_argument("--no-persist", action="store_true", help="keep them in memory only")
    put.add_argument("--share", action="store_true", help="let other users read them")
    put.add_argument("--server", metavar="HOST:PORT")
    put.add_argument("--contact", metavar="FILE")
    put.add_argument("--certificate", metavar="FILE")
    put.add_argument("--quiet", action="store_true", help="no progress bar and no notes")
    return parser


def _put(given: argparse.Namespace) -> None:
    where = {"contact": given.contact, "certificate": given.certificate}
    with gpuq.connect(given.server, private=False, **where) as pool:
        made = pool.put_file(
            given.file,
            given.name,
            columns=given.column,
            prefix=given.prefix,
            persist=not given.no_persist,
            share=given.share,
            progress=False if given.quiet else None,
        )
        for array in [made[name] for name in made] if isinstance(made, gpuq.Table) else [made]:
            shape = " x ".join(map(str, array.shape))
            print(array.name, array.dtype, shape, array.lifetime, sep="\t")


def _note(message: Warning | str, *details: Any) -> None:
    print(f"note: {message}", file=sys.stderr)


def main() -> int:
    given = _parser().parse_args()
    warnings.showwarning = _note  # type: ignore[assignment]
    warnings.simplefilter("ignore" if given.quiet else "always", gpuq.DataWarning)
    try:
        _put(given)
    except gpuq.Error as error:
        print(f"gpuq: {error}", file=sys.stderr)
        codes = (code for code, statuses in _EXIT_CODES.items() if error.status in statuses.split())
        return next(codes, 1)
    except KeyboardInterrupt:
        return 5
    return 0


if __name__ == "__main__":
    sys.exit(main())
