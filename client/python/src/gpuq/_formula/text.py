"""Writes graphs as formulas."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from . import operations as op
from .graph import Node, Number, in_order
from .operations import Rank, UnsupportedError

# A longer piece gets a definition, which keeps lines readable and far from the limit on nesting.
_LONGEST_PIECE = 120

_Piece = tuple[str, Rank]


def _write_number(value: Number) -> _Piece:
    if isinstance(value, complex):
        if value.real == 0 < value.imag < math.inf and math.copysign(1, value.real) > 0:
            return f"{value.imag!r}j", Rank.ATOM
        return f"complex({value.real!r}, {value.imag!r})", Rank.ATOM
    text = "pi" if value == math.pi else repr(int(value) if isinstance(value, bool) else value)
    return text, Rank.SIGN if text[0] == "-" else Rank.ATOM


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
        lines, (piece,) = self._write_scope([root])
        return separator.join([*lines, piece])

    def write_list(self, roots: Sequence[Node], separator: str = "; ") -> str:
        lines, pieces = self._write_scope(roots)
        return separator.join([*lines, f"[{', '.join(pieces)}]"])

    def write_enclosed(self, root: Node) -> str:
        """For a place that takes definitions only in parentheses, such as a limit."""
        lines, (piece,) = self._write_scope([root])
        return f"({'; '.join([*lines, piece])})" if lines else piece

    def _write_leaf(self, node: Node) -> _Piece:
        operation, value = node.operation, node.value
        if operation is op.NUMBER:
            return _write_number(value)
        if operation is op.ATTACHED:
            # Named by its content, so that the connection's copy serves the next request too.
            digest = hashlib.sha256(repr(value.shape).encode())
            digest.update(value)
            text = f"_a{digest.hexdigest()[:24]}"
            self.arrays[text] = value
        elif operation is op.PARAMETER or operation is op.ITEMS:
            label = self._labels.get(value) if operation is op.PARAMETER else None
            text = label or f"_p{len(self.params)}"
            self.params[text] = value
        else:
            text = value
        return text, Rank.ATOM

    def _write_scope(self, roots: Sequence[Node]) -> tuple[list[str], list[str]]:
        """Returns the definitions, and each root in terms of them."""
        order = in_order(roots, enters_integrals=False)
        mentions = dict.fromkeys(order, 0)
        for root in roots:
            mentions[root] += 1
        for node in order:
            if node.operation is not op.INTEGRAL:
                for place, operand in enumerate(node.operands):
                    mentions[operand] += node.operation.template.count(f"{{{place}}}")

        lines: list[str] = []
        pieces = self._leaves.copy()
        for node in order:
            if not node.operands and not node.operation.template:
                if node not in self._leaves:
                    self._leaves[node] = self._write_leaf(node)
                pieces[node] = self._leaves[node]
                continue
            text, rank = self._write_operation(node, pieces)
            if mentions[node] > 1 or (len(text) > _LONGEST_PIECE and node is not roots[-1]):
                self._definitions += 1
                lines.append(f"_{self._definitions} = {text}")
                text, rank = f"_{self._definitions}", Rank.ATOM
            pieces[node] = text, rank
        return lines, [pieces[root][0] for root in roots]

    def _write_operation(self, node: Node, pieces: Mapping[Node, _Piece]) -> _Piece:
        operation = node.operation
        if not operation.template:
            raise UnsupportedError(operation.name)
        if operation is op.INTEGRAL:
            # A scope of its own for each part. The daemon merges what is then written twice.
            texts = [self.write_enclosed(operand) for operand in node.operands]
        elif operation.operand_ranks:
            texts = []
            for operand, least in zip(node.operands, operation.operand_ranks, strict=False):
                text, rank = pieces[operand]
                texts.append(text if rank >= least else f"({text})")
        else:
            texts = [pieces[operand][0] for operand in node.operands]
        return operation.template.format(*texts), operation.rank
