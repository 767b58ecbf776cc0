"""Takes CPython's bytecode apart, and puts it together again after instructions were added.

The formats are those of CPython 3.11 on: each instruction is a word, after any EXTENDED_ARG and
before its CACHE words; all jumps are relative; and two tables give each word its line and its
handler. The package `bytecode` does the same in ten times the time, which a first call would feel.
"""

import dis
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

_JUMPS = {opcode: -1 if "BACKWARD" in dis.opname[opcode] else 1 for opcode in dis.hasjrel}
_MORE, _SIX_BITS, _FIRST = 64, 63, 128  # in a byte of either table
_LINE_ONLY, _NO_LINE, _MOST_WORDS = 13, 15, 8  # of an entry of the table of lines


@dataclass(slots=True)
class Instruction:
    opcode: int
    arg: int = 0  # of a jump: the word of the original at which its target starts
    caches: int = 0
    line: int | None = None

    @property
    def name(self) -> str:
        return dis.opname[self.opcode]


# For the word at which each instruction of the original starts, what is to stand there.
Program = dict[int, list[Instruction]]


def take_apart(code: CodeType) -> Program:
    lines = [line for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    program: Program = {}
    words, at = code.co_code, 0
    while at < len(words) // 2:
        start, arg = at, words[2 * at + 1]
        while words[2 * at] == dis.EXTENDED_ARG:
            at += 1
            arg = arg << 8 | words[2 * at + 1]
        own = at = at + 1
        while 2 * at < len(words) and not words[2 * at]:
            at += 1
        opcode = words[2 * own - 2]
        if opcode in _JUMPS:
            arg = at + _JUMPS[opcode] * arg
        program[start] = [Instruction(opcode, arg, at - own, lines[own - 1])]
    return program


def _encode(instruction: Instruction, arg: int) -> bytes:
    words = bytes((instruction.opcode, arg & 255)) + bytes(2 * instruction.caches)
    while arg := arg >> 8:
        words = bytes((dis.EXTENDED_ARG, arg & 255)) + words
    return words


def _lay_out(program: Program, end: int) -> tuple[list[bytes], dict[int, int]]:
    """Each instruction's words, and the new place of each old one.

    Jumps start short. One that grows lengthens others, and none ever shrinks, so that ends.
    """
    flat = [each for group in program.values() for each in group]
    encoded = [_encode(each, 0 if each.opcode in _JUMPS else each.arg) for each in flat]
    jumps = [i for i, each in enumerate(flat) if each.opcode in _JUMPS]
    firsts = [*itertools.accumulate(map(len, program.values()), initial=0)]
    while True:
        starts = [*itertools.accumulate((len(words) // 2 for words in encoded), initial=0)]
        places = {old: starts[i] for old, i in zip((*program, end), firsts, strict=True)}
        for i in jumps:
            encoded[i] = _encode(flat[i], abs(places[flat[i].arg] - starts[i + 1]))
        if sum(map(len, encoded)) == 2 * starts[-1]:
            return encoded, places


def _line_table(first_line: int, spans: Iterator[tuple[int | None, int]]) -> bytes:
    table, previous = bytearray(), first_line
    for line, group in itertools.groupby(spans, lambda span: span[0]):
        for left in range(sum(words for _, words in group), 0, -_MOST_WORDS):
            form = _NO_LINE if line is None else _LINE_ONLY
            table.append(_FIRST | form << 3 | min(left, _MOST_WORDS) - 1)
            if line is not None:
                step, previous = abs(line - previous) << 1 | (line < previous), line
                while step > _SIX_BITS:
                    table.append(_MORE | step & _SIX_BITS)
                    step >>= 6
                table.append(step)
    return bytes(table)


def _handler_table(original: bytes, places: dict[int, int]) -> bytes:
    numbers, number = [], 0
    for byte in original:
        number = number << 6 | byte & _SIX_BITS
        if not byte & _MORE:
            numbers.append(number)
            number = 0
    table = bytearray()
    for start, size, target, depth in zip(*[iter(numbers)] * 4, strict=True):
        first = len(table)
        for number in (places[start], places[start + size] - places[start], places[target], depth):
            shifts = range((number.bit_length() - 1) // 6 * 6, 0, -6)
            table += bytes([*(_MORE | number >> s & _SIX_BITS for s in shifts), number & _SIX_BITS])
        table[first] |= _FIRST
    return bytes(table)


def put_together(code: CodeType, program: Program, **changes: Any) -> CodeType:
    """`changes` go to CodeType.replace."""
    encoded, places = _lay_out(program, len(code.co_code) // 2)
    lines = (each.line for group in program.values() for each in group)
    spans = zip(lines, (len(words) // 2 for words in encoded), strict=True)
    return code.replace(
        co_code=b"".join(encoded),
        co_linetable=_line_table(code.co_firstlineno, spans),
        co_exceptiontable=_handler_table(code.co_exceptiontable, places),
        **changes,
    )
