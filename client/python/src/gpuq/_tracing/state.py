"""The trace that a thread is making, and how it is refused."""

import linecache
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from types import CodeType, FrameType, TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from .._formula import graph
from .._formula.graph import Node
from ..errors import TraceError
from .effects import Journal

if TYPE_CHECKING:
    from .paths import Branches

_LIBRARIES = {"gpuq", "numpy", "scipy"}
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class Trace:
    def __init__(self, unmergeable: set[object], is_guided: bool) -> None:
        self.nodes: dict[object, Node] = {}
        self.variables: list[Node] = []  # those in scope, the outermost first
        self.literals: set[object] = set()  # numbers that stand in the code, and so do not change
        self.has_single_precision = self.has_inner_integrals = False

        self.branches: Branches | None = None
        self.paths = self.decisions = 0
        self.unmergeable = unmergeable  # functions whose branches are their caller's
        self.is_guided = is_guided  # only paths that some witness takes are followed
        self.witness: Callable[[Node], Any] | None = None  # a condition's truth at many points
        self.raised: list[Exception] = []  # on paths, whose values are therefore NaN
        self.supposed: list[Exception] = []  # raised only in case they are caught

        self.journal = Journal()
        self.effects = 0  # counts steps that may have changed an object
        self.handlers = 0  # running functions that have an `except`
        self.is_in_plain_call = False  # of a helper that got no traced value

        # These are kept as well as raised, since a bare `except` may swallow them.
        self.refusal: TraceError | None = None  # of the present path
        self.abandoned: BaseException | None = None  # of the whole trace


class _Current(threading.local):
    trace: Trace | None = None


current = _Current()


class tracing:
    """Makes `trace` the thread's trace, or with None suspends the one that it has."""

    __slots__ = ("_outer", "_trace")

    def __init__(self, trace: Trace | None) -> None:
        self._trace = trace

    def __enter__(self) -> None:
        self._outer = current.trace, graph.sharing.nodes
        current.trace = self._trace
        graph.sharing.nodes = self._trace.nodes if self._trace else None

    def __exit__(self, *_: object) -> None:
        current.trace, graph.sharing.nodes = self._outer


def active() -> Trace:
    if current.trace is None:
        refuse("a traced value that was kept after its call, or given to another thread")
    return current.trace


def place_in(code: CodeType, number: int) -> str:
    """Further lines of a message, as in a traceback."""
    place = f'\n  File "{code.co_filename}", line {number}, in {code.co_name}'
    line = linecache.getline(code.co_filename, number).strip()
    return f"{place}\n    {line}" if line else place


def is_of_another_package(path: str) -> bool:
    return "-packages/" in path


def is_installed(path: str) -> bool:
    return is_of_another_package(path) or path.startswith((_STANDARD_LIBRARY, "<frozen"))


def _place_among(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first that is the user's own code, and any before it in a package that they call."""
    place = ""
    for frame, number in frames:
        code, package = frame.f_code, str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _LIBRARIES:
            if not is_installed(code.co_filename):
                return place_in(code, number or code.co_firstlineno) + place
            place = place or place_in(code, number or code.co_firstlineno)
    return place


def place_of(error_traceback: TracebackType | None) -> str:
    return _place_among(reversed(list(traceback.walk_tb(error_traceback))))


def refusal_of(construct: str) -> TraceError:
    """At the line that the user's code has reached."""
    place = _place_among(traceback.walk_stack(sys._getframe()))
    return TraceError(f"gpuq cannot trace {construct}{place}")


def refuse(construct: str) -> NoReturn:
    """Ends the present path. That ends the integral only if some point takes the path."""
    error = refusal_of(construct)
    if current.trace and not current.trace.refusal:
        current.trace.refusal = error
    raise error
