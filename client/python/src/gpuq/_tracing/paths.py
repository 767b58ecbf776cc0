"""Branches on traced values: the code runs once for each path, and the results are joined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .._formula import graph
from .._formula import operations as op
from .._formula.graph import Node
from ..errors import TraceError
from .effects import Journal
from .facts import Facts
from .state import Trace, active, refusal_of, refuse

# Each keeps a refusal under about a second.
_MOST_DECISIONS = 30_000  # at the forks of all paths together
_MOST_BRANCHES_ON_A_PATH = 600

_RAISES = object()  # the result of a path that raises an exception
_UNREACHED = object()  # that of one which exists only in case an exception is caught

Join = Callable[[Node, Any, Any], Any]


class UnjoinableError(Exception):
    """Two results that no one value can stand for, such as a number and a string."""


class Abandoned(BaseException):
    """Ends a whole trace, and passes the user's `except Exception`."""

    def __init__(self, refusal: TraceError | None = None, may_be_guided: bool = False) -> None:
        self.refusal = refusal  # None: it is to begin again
        self.may_be_guided = may_be_guided


def _abandon(trace: Trace, construct: str = "", may_be_guided: bool = False) -> NoReturn:
    trace.abandoned = Abandoned(refusal_of(construct) if construct else None, may_be_guided)
    raise trace.abandoned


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

    @property
    def is_forked(self) -> bool:
        """Whether the path may be one that no point takes."""
        outer = self._inherited
        return self.passed > 0 or (isinstance(outer, Branches) and outer.is_forked)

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
    witnessed = trace.witness(condition) if trace.witness else None
    if branches.passed == len(branches.forks):
        branches.forks.append(_new_fork(trace, branches, condition))
    fork = branches.forks[branches.passed]
    if fork.condition is not condition:
        _abandon(trace, "a condition that changes from one call to the next")
    branches.passed += 1
    trace.decisions += 1
    branches.facts.learn(condition, fork.truth)
    if witnessed is not None:
        branches.facts.witnesses = branches.facts.witnesses & (witnessed == fork.truth)
    return fork.truth


def _new_fork(trace: Trace, branches: Branches, condition: Node) -> _Fork:
    """A guided path may end beyond its last witness, but may not branch again."""
    if trace.witness and not np.any(branches.facts.witnesses):
        refuse("a path that none of its sample points takes")
    if branches.passed == _MOST_BRANCHES_ON_A_PATH:
        _abandon(trace, "a loop or a recursion whose length depends on the variable", True)
    if trace.decisions > _MOST_DECISIONS:
        _abandon(trace, "so many paths through a function", True)
    return _Fork(condition)


def raise_where(condition: Node, error: Exception) -> None:
    """For an error that only the real function would raise, in case its caller catches it."""
    if decide(condition):
        active().supposed.append(error)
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
                _abandon(trace, "a function that branches differently from one call to the next")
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


def explore(run: Callable[[], Any], join: Join, facts: Facts) -> Any:
    """The value of a whole integrand or limit. It is NaN on a path that raises or is refused."""
    trace = active()
    outer = trace.journal, trace.refusal, trace.effects
    trace.journal = Journal()
    errors: list[Exception] = []

    def run_to_an_end() -> Any:
        trace.refusal = error = None
        with trace.journal:
            try:
                result = _detached(run())
            except Exception as raised:
                error = raised
            except SystemExit as raised:
                error = RuntimeError(f"the function calls {raised!r}")
        if trace.abandoned:
            raise trace.abandoned
        error = trace.refusal or error
        if error is None:
            return result
        errors.append(error)
        if error in trace.supposed:
            return _UNREACHED
        trace.raised.append(error)
        return _RAISES

    try:
        result = _explore(trace, Branches(facts), run_to_an_end, join)
    finally:
        trace.journal, trace.refusal, trace.effects = outer
    if result is _RAISES or result is _UNREACHED:
        error = next((each for each in errors if isinstance(each, TraceError)), errors[-1])
        if isinstance(error, TraceError):
            trace.refusal = trace.refusal or error
        raise error
    return result


def _detached(result: Any) -> Any:
    """A copy, since the journal will empty a list that the function has filled."""
    if type(result) in (list, tuple):
        return [*map(_detached, result)]
    return result.copy() if type(result) in (dict, np.ndarray) else result


def explore_call(key: object, run: Callable[[], Any], join: Join) -> Any:
    """Joins the paths of a helper as it returns, so that n calls make 2n paths and not 2^n.

    That is sound only if they change nothing and all return. If not, the trace starts again, and
    leaves the branches of the helper `key` to its caller.
    """
    trace = active()
    if trace.is_guided or key in trace.unmergeable:
        return run()
    branches = Branches(trace.branches)
    effects, paths, refusal = trace.effects, trace.paths, trace.refusal
    try:
        result = _explore(trace, branches, run, join)
        if trace.paths == paths or (trace.effects == effects and trace.refusal is refusal):
            return result
    except UnjoinableError:
        pass
    except (Exception, SystemExit):
        if not branches.forks:
            raise
    trace.unmergeable.add(key)
    _abandon(trace)
