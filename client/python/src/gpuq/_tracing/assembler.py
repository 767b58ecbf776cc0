"""Takes CPython's bytecode apart, and puts it together again after instructions were added.

The formats are those of CPython 3.11 on: each instruction is a word, after any EXTENDED_ARG and
before its CACHE words; all jumps are relative; and two tables give each word its line and its
handler. The package `bytecode` does the same, but takes a millisecond for a small function.
"""

import dis
import itertools
import re
from dataclasses import dataclass
from types import CodeType
from typing import Any

_JUMPS = {dis.opname[i]: -1 if "BACKWARD" in dis.opname[i] else 1 for i in dis.hasjrel}
_MORE, _SIX_BITS, _FIRST = 64, 63, 128  # in a byte of either table
_LINE_ONLY, _NO_LINE, _MOST_WORDS = 13, 15, 8  # of an entry of the table of lines
_INSTRUCTION = re.compile(b"(?s)((?:%s.)*)(.)(.)((?:\\0.)*)" % re.escape(bytes([dis.EXTENDED_ARG])))


@dataclass(slots=True)
class Instruction:
    name: str
    arg: int  # of a jump: the start of its target
    caches: int
    start: int  # in the original, in words
    words: bytes  # that are to stand for it, which unless it is a jump may be changed


def encode(name: str, arg: int = 0, caches: int = 0) -> bytes:
    words = bytes((dis.opmap[name], arg & 255)) + bytes(2 * caches)
    while arg := arg >> 8:
        words = bytes((dis.EXTENDED_ARG, arg & 255)) + words
    return words


def take_apart(code: CodeType) -> list[Instruction]:
    program = []
    for match in _INSTRUCTION.finditer(code.co_code):
        extension, opcode, low, caches = match.groups()
        name = dis.opname[opcode[0]]
        arg = int.from_bytes(extension[1::2] + low) if extension else low[0]
        if name in _JUMPS:
            arg = match.end() // 2 + _JUMPS[name] * arg
        program.append(Instruction(name, arg, len(caches) // 2, match.start() // 2, match[0]))
    return program


def _lay_out(program: list[Instruction], end: int) -> dict[int, int]:
    """Encodes the jumps, and returns the new start for each old one.

    Jumps begin short. One that grows lengthens others, and none ever shrinks, so that ends.
    """
    jumps = [each for each in program if each.name in _JUMPS]
    for jump in jumps:
        jump.words = encode(jump.name, 0, jump.caches)
    old = [*(each.start for each in program), end]
    while True:
        new = itertools.accumulate([len(each.words) // 2 for each in program], initial=0)
        places, has_grown = dict(zip(old, new, strict=True)), False
        for jump in jumps:
            size = len(jump.words)
            distance = abs(places[jump.arg] - places[jump.start] - size // 2)
            jump.words = encode(jump.name, distance, jump.caches)
            has_grown |= len(jump.words) != size
        if not has_grown:
            return places


def _line_table(code: CodeType, places: dict[int, int]) -> bytes:
    table, previous = bytearray(), code.co_firstlineno
    for line, group in itertools.groupby(code.co_lines(), lambda span: span[2]):
        spans = [*group]
        for left in range(places[spans[-1][1] // 2] - places[spans[0][0] // 2], 0, -_MOST_WORDS):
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


def put_together(code: CodeType, program: list[Instruction], **changes: Any) -> CodeType:
    """`changes` go to CodeType.replace."""
    places = _lay_out(program, len(code.co_code) // 2)
    return code.replace(
        co_code=b"".join([each.words for each in program]),
        co_linetable=_line_table(code, places),
        co_exceptiontable=_handler_table(code.co_exceptiontable, places),
        **changes,
    )
