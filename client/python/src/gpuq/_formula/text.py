"""Writes graphs as formulas."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import operations as op
from .graph import Node, Number, in_order
from .operations import Rank

# A longer piece gets a definition, which keeps lines readable and far from the limit on nesting.
_LONGEST_PIECE = 120

_MOST_PARAMETERS = 900  # of a request's 1,024: the rest are left for sweeps

_Piece = tuple[str, Rank]
_ATOM = Rank.ATOM  # which is slow to look up in its class


def _write_number(value: Number) -> _Piece:
    if type(value) is int:
        return str(value), _ATOM if value >= 0 else Rank.SIGN
    if isinstance(value, complex):
        if value.real == 0 < value.imag < math.inf and math.copysign(1, value.real) > 0:
            return f"{value.imag!r}j", _ATOM
        return f"complex({value.real!r}, {value.imag!r})", _ATOM
    text = "pi" if value == math.pi else repr(int(value) if isinstance(value, bool) else value)
    return text, Rank.SIGN if text[0] == "-" else _ATOM


def name_by_content(array: NDArray[Any], sent_shape: tuple[int, ...]) -> str:
    """So that the connection's copy serves the next request too. `array` is in C order."""
    digest = hashlib.sha256(repr((array.dtype, array.shape, sent_shape)).encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return f"_a{digest.hexdigest()[:24]}"


class Writer:
    """Writes the formulas of one request, and gathers what has to be sent with them.

    Names that it makes up start with an underscore, as does no variable's.
    """

    def __init__(self, labels: Mapping[Any, str] | None = None) -> None:
        """`labels` has names for the values of some parameters."""
        self.params: dict[str, Any] = {}
        self.arrays: dict[str, NDArray[Any]] = {}
        self._labels = labels or {}
        self._leaves: dict[Node, _Piece] = {}
        self._definitions = 0

    def write(self, root: Node, separator: str = "; ") -> str:
        lines, pieces = self._write_scope([root])
        return separator.join(lines + pieces)

    def write_list(self, roots: Sequence[Node], separator: str = "; ") -> str:
        lines, pieces = self._write_scope(roots)
        return separator.join([*lines, f"[{', '.join(pieces)}]"])

    def write_enclosed(self, root: Node) -> str:
        """For a place that takes definitions only in parentheses, such as a limit."""
        lines, (piece,) = self._write_scope([root])
        return f"({'; '.join([*lines, piece])})" if lines else piece

    def _write_leaf(self, node: Node) -> _Piece:
        operation, value = node.operation, node.value
        if operation is op.NUMBER or (
            operation is op.PARAMETER and len(self.params) >= _MOST_PARAMETERS
        ):
            return _write_number(value)
        if operation is op.ATTACHED:
            text = name_by_content(value, value.shape)
            self.arrays[text] = value
        elif operation is op.PARAMETER or operation is op.ITEMS:
            label = self._labels.get(value) if operation is op.PARAMETER else None
            text = label or f"_p{len(self.params)}"
            self.params[text] = value
        else:
            text = value
        return text, _ATOM

    def _write_scope(self, roots: Sequence[Node]) -> tuple[list[str], list[str]]:
        """Returns the definitions, and each root in terms of them."""
        shared: set[Node] = set()
        order = in_order(roots, False, (), shared)
        for node in order:
            if node.operation.repeated:
                shared.update(node.operands[place] for place in node.operation.repeated)

        lines: list[str] = []
        leaves = self._leaves
        pieces: dict[Node, _Piece] = {}
        for node in order:
            operation, operands = node.operation, node.operands
            if not operands:
                pieces[node] = leaves[node] = leaves.get(node) or self._write_leaf(node)
                continue
            if operation is op.INTEGRAL:
                # A scope of its own for each part. The daemon merges what is then written twice.
                texts = [self.write_enclosed(operand) for operand in operands]
            else:
                texts, ranks = [], iter(operation.operand_ranks)
                for operand in operands:
                    text, rank = pieces[operand]
                    texts.append(text if rank >= next(ranks, 0) else f"({text})")
            text, rank = operation.template.format(*texts), operation.rank
            if node in shared or (len(text) > _LONGEST_PIECE and node is not roots[-1]):
                self._definitions += 1
                lines.append(f"_{self._definitions} = {text}")
                text, rank = f"_{self._definitions}", _ATOM
            pieces[node] = text, rank
        return lines, [pieces[root][0] for root in roots]
