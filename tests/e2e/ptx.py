"""Finds the doubles that PTX copies before it has written them, which ptxas may miscompile:
see SAFE_IN_REGISTERS in kernel_cuda.cuh."""

import re
from typing import NamedTuple

REGISTER = re.compile(r"%[a-z]+\d+")
LINE = re.compile(r"^\s*(?:(\$\w+):|(@!?%\w+)?\s*([a-z][\w.]*)\s*([^;\n]*);)", re.MULTILINE)
WRITE_NO_REGISTER = ("st.", "bra", "bar.sync", "red.", "call")


class Instruction(NamedTuple):
    writes: set
    copies: set
    jumps_to: str
    may_go_on: bool


def parse(function):
    instructions, labels = [], {}
    for label, guard, opcode, operands in LINE.findall(function):
        if label:
            labels[label] = len(instructions)
            continue
        first = re.match(r"\{[^}]*\}|[^,]*", operands)[0]
        instructions.append(Instruction(
            set() if opcode.startswith(WRITE_NO_REGISTER) else set(REGISTER.findall(first)),
            set(REGISTER.findall(operands[len(first):])) if opcode == "mov.f64" else set(),
            operands.strip() if opcode.startswith("bra") else None,
            bool(guard) or not opcode.startswith(("bra", "ret", "trap", "exit"))))
    return instructions, labels


def needed_on_entry(instructions, labels):
    needed = [set() for _ in range(len(instructions) + 1)]
    has_grown = True
    while has_grown:
        has_grown = False
        for at, instruction in reversed(list(enumerate(instructions))):
            later = needed[at + 1] if instruction.may_go_on else set()
            if instruction.jumps_to:
                later = later | needed[labels[instruction.jumps_to]]
            now = (later - instruction.writes) | instruction.copies
            has_grown |= now != needed[at]
            needed[at] = now
    return needed[0]


def copied_unwritten(ptx):
    functions = re.split(r"\n(?=\.(?:visible |weak )?\.?(?:func|entry))", ptx)[1:]
    return [register for function in functions for register in needed_on_entry(*parse(function))]
