"""What is known on one path through a function, so that it takes no branch that cannot be taken."""

import math
from typing import Any

import numpy as np

from .._formula import operations as op
from .._formula.graph import Node, in_order
from .._formula.ufuncs import operations_of

_NEVER_NAN = {*op.CONSTANTS, op.VARIABLE, op.ADD, op.SUBTRACT, op.MULTIPLY, op.DIVIDE, op.NEGATE}
_NEVER_NAN |= {
    op.ABS,
    op.MIN,
    op.MAX,
    op.ITEMS,
    *(operations_of(f)[0] for f in (np.sin, np.cos, np.exp)),
}
_MIRRORED = {
    op.LESS: op.GREATER,
    op.LESS_EQUAL: op.GREATER_EQUAL,
    op.GREATER: op.LESS,
    op.GREATER_EQUAL: op.LESS_EQUAL,
    op.EQUAL: op.EQUAL,
}
_EVERYWHERE = (-math.inf, math.inf)

Interval = tuple[float, float]  # includes both ends


def _as_interval(condition: Node) -> tuple[Node, Interval] | None:
    """For a comparison with a constant: the other side, and where the comparison holds."""
    operation = condition.operation
    if operation not in _MIRRORED:
        return None
    subject, constant = condition.operands
    if subject.operation in op.CONSTANTS:
        subject, constant, operation = constant, subject, _MIRRORED[operation]
    if constant.operation not in op.CONSTANTS or op.Kind.COMPLEX in (subject.kind, constant.kind):
        return None
    level = float(constant.value)
    if not math.isfinite(level):
        return None
    if operation is op.EQUAL:
        return subject, (level, level)
    if operation in (op.LESS, op.GREATER):
        level = math.nextafter(level, -math.inf if operation is op.LESS else math.inf)
    is_upper_end = operation in (op.LESS, op.LESS_EQUAL)
    return subject, (-math.inf, level) if is_upper_end else (level, math.inf)


def is_never_nan(root: Node) -> bool:
    """But for overflow, and lone points such as that of 0/0."""
    return all(
        node.operation in _NEVER_NAN
        or (node.operation is op.POWER and type(node.operands[1].value) is int)
        for node in in_order([root])
    )


class Facts:
    def __init__(self, inherited: "Facts | None" = None) -> None:
        self._truths: dict[Node, bool] = dict(inherited._truths) if inherited else {}
        self._intervals: dict[Node, Interval] = dict(inherited._intervals) if inherited else {}
        self.witnesses: Any = inherited.witnesses if inherited else True  # those that come this way

    def confine(self, variable: Node, lower: float, upper: float) -> None:
        """To the inside of its range: a value at a limit adds nothing to an integral."""
        if lower != upper:
            low, high = (lower, upper) if lower < upper else (upper, lower)
            self._intervals[variable] = math.nextafter(low, high), math.nextafter(high, low)

    def truth_of(self, condition: Node) -> bool | None:
        known = self._truths.get(condition)
        if known is None and (comparison := _as_interval(condition)):
            subject, (true_from, true_to) = comparison
            if subject in self._intervals:
                low, high = self._intervals[subject]
                if true_from <= low and high <= true_to:
                    return True
                if high < true_from or true_to < low:
                    return False
        return known

    def learn(self, condition: Node, truth: bool) -> None:
        self._truths[condition] = truth
        comparison = _as_interval(condition)
        if not comparison:
            return
        subject, (start, end) = comparison
        if not truth:
            # A false comparison says nothing of a NaN, which fails the opposite one too.
            if start == end or not (subject in self._intervals or is_never_nan(subject)):
                return
            if start == -math.inf:
                start, end = math.nextafter(end, math.inf), math.inf
            else:
                start, end = -math.inf, math.nextafter(start, -math.inf)
        low, high = self._intervals.get(subject, _EVERYWHERE)
        self._intervals[subject] = max(low, start), min(high, end)
