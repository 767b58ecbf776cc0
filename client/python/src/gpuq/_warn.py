"""Warnings that point at the user's line, however deep in the package they arise."""

import inspect
import warnings


def warn(message: str, category: type[Warning]) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("gpuq", "numpy"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
