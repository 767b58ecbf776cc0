"""Branches on traced values: the code runs once for each path, and the results are joined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from .facts import Facts
from .state import Trace, active, refuse

# Each keeps a refusal under about a second.
MOST_PATHS = 2048
MOST_BRANCHES_ON_A_PATH = 600

_RAISES = object()  # the result of a path that raises an exception
_UNREACHED = object()  # that of one which exists only in case an exception is caught

Join = Callable[[Node, Any, Any], Any]


class UnjoinableError(Exception):
    """Two results that no one value can stand for, such as a number and a string."""


class Restart(BaseException):
    """Ends a trace that must begin again, and passes the user's `except Exception`."""


@dataclass(slots=True)
class _Fork:
    condition: Node
    truth: bool = True
    result_if_true: Any = None


class Branches:
    """The path that one run of a function takes."""

    __slots__ = ("_facts", "_inherited", "forks", "passed")

    def __init__(self, inherited: "Branches | Facts | None") -> None:
        self._inherited = inherited
        self._facts: Facts | None = None
        self.forks: list[_Fork] = []
        self.passed = 0

    @property
    def facts(self) -> Facts:
        """Made late, as most functions have no branch."""
        if self._facts is None:
            inherited = self._inherited
            self._facts = Facts(inherited.facts if isinstance(inherited, Branches) else inherited)
        return self._facts

    def rewind(self) -> None:
        self._facts, self.passed = None, 0


def decide(condition: Node) -> bool:
    """The truth of a condition on the present path."""
    if condition.operation is op.NOT:
        return not decide(condition.operands[0])
    if condition.kind != op.Kind.BOOL:
        return not decide(graph.apply(op.EQUAL, condition, graph.number(0)))
    if condition.operation is op.NOT_EQUAL:
        return not decide(graph.apply(op.EQUAL, *condition.operands))
    trace = active()
    branches = trace.branches
    assert branches is not None
    truth = branches.facts.truth_of(condition)
    if truth is not None:
        return truth
    if branches.passed == len(branches.forks):
        if branches.passed == MOST_BRANCHES_ON_A_PATH:
            refuse("a loop or a recursion whose length depends on the variable")
        if trace.paths >= MOST_PATHS:
            refuse(f"more than {MOST_PATHS} paths through a function; numpy.where needs none")
        branches.forks.append(_Fork(condition))
    fork = branches.forks[branches.passed]
    if fork.condition is not condition:
        refuse("a condition that changes from one call to the next")
    branches.passed += 1
    branches.facts.learn(condition, fork.truth)
    return fork.truth


def raise_where(condition: Node, error: Exception) -> None:
    """For an error that only the real function would raise, in case its caller catches it."""
    if decide(condition):
        error.is_only_supposed = True  # type: ignore[attr-defined]
        raise error


def _join_paths(join: Join, condition: Node, if_true: Any, if_false: Any) -> Any:
    if if_true is _UNREACHED or if_true is if_false:
        return if_false
    if if_false is _UNREACHED:
        return if_true
    if if_true is _RAISES:
        return join(condition, float("nan"), if_false)
    return join(condition, if_true, float("nan") if if_false is _RAISES else if_false)


def _explore(trace: Trace, branches: Branches, run: Callable[[], Any], join: Join) -> Any:
    """Depth first: the last fork that is still true is turned, and the code runs again."""
    outer, trace.branches = trace.branches, branches
    forks = branches.forks
    try:
        while True:
            result = run()
            if branches.passed < len(forks):
                refuse("a function that branches differently from one call to the next")
            while forks and not forks[-1].truth:
                fork = forks.pop()
                result = _join_paths(join, fork.condition, fork.result_if_true, result)
            if not forks:
                return result
            forks[-1].truth, forks[-1].result_if_true = False, result
            branches.rewind()
            trace.paths += 1
    finally:
        trace.branches = outer


def explore(run: Callable[[], Any], join: Join, facts: Facts | None) -> Any:
    """The value of a whole integrand or limit. It is NaN where the function raises an exception."""
    trace = active()
    branches = Branches(facts or trace.branches)
    errors: list[Exception] = []

    def run_to_an_end() -> Any:
        try:
            result = run()
        except Exception as error:
            errors.append(error)
            result = _UNREACHED if hasattr(error, "is_only_supposed") else _RAISES
            if result is _RAISES:
                trace.raised.append(error)
        # A bare `except` may have swallowed either.
        if trace.must_restart:
            raise Restart
        if trace.refusal:
            raise trace.refusal
        return result

    result = _explore(trace, branches, run_to_an_end, join)
    if result is _RAISES or result is _UNREACHED:
        raise errors[-1]
    return result


def explore_call(key: object, run: Callable[[], Any], join: Join) -> Any:
    """Joins the paths of a helper as it returns, so that n calls make 2n paths and not 2^n.

    That is sound only if they change nothing and all return. If not, the trace starts again, and
    leaves the branches of the helper `key` to its caller.
    """
    trace = active()
    if key in trace.unmergeable:
        return run()
    branches = Branches(trace.branches)
    effects, paths = trace.effects, trace.paths
    try:
        result = _explore(trace, branches, run, join)
        if trace.paths == paths or trace.effects == effects:
            return result
    except UnjoinableError:
        pass
    except Exception:
        if trace.refusal or not branches.forks:
            raise
    trace.unmergeable.add(key)
    trace.must_restart = True
    raise Restart
