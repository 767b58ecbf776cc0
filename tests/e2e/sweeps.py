"""Running a sweep through the CLI, from and to NumPy arrays."""

from types import SimpleNamespace

import numpy as np

# The kernel's loop takes at most 16 breaks, so with these, outside any range that the tests use,
# every item goes through the full method.
FULL_METHOD = ("--breaks", "x=" + ",".join(["-inf"] * 17))


def sweep(pool, folder, formula, limits, *options, exit=0, **swept):
    """Each of `swept` is an array of values, or a run such as "0:1:11"."""
    arguments = []
    for name, values in swept.items():
        if not isinstance(values, str):
            np.save(folder / f"{name}.npy", np.asarray(values, dtype=float))
            values = f"@{folder / name}.npy"
        arguments += ["--sweep", f"{name}={values}"]
    answer = pool.ask("integrate", formula, *limits.split(), *arguments, *options,
                      "-o", folder / "out.npy", exit=exit)
    *columns, values, errors, converged = np.load(folder / "out.npy").T
    return SimpleNamespace(answer=answer, values=values, errors=errors, converged=converged == 1,
                           **dict(zip(swept, columns)))
