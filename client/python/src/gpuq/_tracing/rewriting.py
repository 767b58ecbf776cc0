"""Private copies of functions' code, in which a hook sees each call and each subscript.

`math.sqrt` wants a plain number, and patching it would show in other threads. So where the code
has `f(x)`, its copy has `calls[f](x)`, and for `a[i]` it has `subscripts[a, i]`. Bytecode serves
also where there is no source, as under `python -c`.
"""

import dis
import sys
import weakref
from dataclasses import dataclass
from types import CodeType
from typing import Any

from bytecode import Bytecode, Instr

_VERSION = sys.version_info[:2]
# Wrong bytecode crashes Python. A later one gets no hooks, and so `math.sqrt(x)` is refused there.
_NEWEST_KNOWN = (3, 15)
_CALLS = {"CALL", "CALL_KW", "CALL_FUNCTION_EX"}
_BEFORE_A_CALL = {"KW_NAMES", "PRECALL"}  # nothing may come between these and their call
_STORES = {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"}
_EFFECTS = {*_STORES, "STORE_ATTR", "DELETE_ATTR", "STORE_GLOBAL", "YIELD_VALUE"}
_SUBSCRIPT: tuple[Any, ...] = ("BINARY_SUBSCR",) if _VERSION < (3, 14) else ("BINARY_OP", 26)
_EXTRA_STACK = 3


@dataclass(frozen=True, slots=True)
class Hooks:
    calls: object
    calls_beside_stores: object  # for code that has `a[i] = x`
    subscripts: object


@dataclass(frozen=True, slots=True)
class Rewritten:
    code: CodeType | None  # None: it serves as it is
    literals: frozenset[object]
    has_effects: bool  # it may change what its caller sees
    has_handlers: bool


_by_identity: dict[int, Rewritten] = {}  # equal code objects may come from different files


def _remember(code: CodeType, rewritten: Rewritten) -> None:
    _by_identity[id(code)] = rewritten
    weakref.finalize(code, _by_identity.pop, id(code), None)


def rewrite(code: CodeType, hooks: Hooks) -> Rewritten:
    rewritten = _by_identity.get(id(code))
    if rewritten is None:
        rewritten = _rewrite(code, hooks)
        _remember(code, rewritten)
    return rewritten


def is_copy(code: CodeType) -> bool:
    """Whether it is, or lies inside, code that has been rewritten."""
    rewritten = _by_identity.get(id(code))
    return rewritten is not None and rewritten.code is None


def _depth_of_callable(call: Instr) -> int:
    """Its place on the stack, where the top is 1."""
    if call.name == "CALL_FUNCTION_EX":
        arguments = 2 if _VERSION >= (3, 14) else 1 + (int(call.arg) & 1)  # type: ignore[arg-type]
    else:
        arguments = int(call.arg) + (call.name == "CALL_KW")  # type: ignore[arg-type]
    return arguments + (2 if _VERSION >= (3, 13) else 1)


def _through(hook: object) -> list[tuple[Any, ...]]:
    """Replaces the top of the stack by hook[top]."""
    return [("LOAD_CONST", hook), ("SWAP", 2), _SUBSCRIPT]


def _replacement(instruction: Instr, subscripts: object) -> list[tuple[Any, ...]] | None:
    name, arg = instruction.name, instruction.arg
    if name == _SUBSCRIPT[0] and (name != "BINARY_OP" or arg == _SUBSCRIPT[1]):
        return [("BUILD_TUPLE", 2), *_through(subscripts)]
    # Before 3.13, a method lies under its object, and so not where other callables do.
    unbind: list[tuple[Any, ...]] = [("PUSH_NULL",), ("SWAP", 2)]
    if name == "LOAD_METHOD":
        return [("LOAD_ATTR", arg), *unbind]
    if _VERSION == (3, 12) and name in ("LOAD_ATTR", "LOAD_SUPER_ATTR"):
        assert isinstance(arg, tuple)
        if arg[0]:
            return [(name, (False, *arg[1:])), *unbind]
    return None


def _rewrite(code: CodeType, hooks: Hooks) -> Rewritten:
    names = {dis.opname[opcode] for opcode in code.co_code[::2]}
    inner = {
        id(constant): rewrite(constant, hooks)
        for constant in code.co_consts
        if isinstance(constant, CodeType)
    }
    literals = frozenset(c for c in code.co_consts if isinstance(c, float | complex)).union(
        *(each.literals for each in inner.values())
    )
    has_effects = bool(names & _EFFECTS or ("STORE_DEREF" in names and code.co_freevars))
    has_handlers = "POP_EXCEPT" in names
    same = Rewritten(None, literals, has_effects, has_handlers)
    if _VERSION > _NEWEST_KNOWN or not (inner or names & _CALLS or _has_subscript(code)):
        return same

    calls = hooks.calls_beside_stores if names & _STORES else hooks.calls
    program = Bytecode.from_code(code, conserve_exception_block_stackdepth=True)
    result: list[Any] = []
    for instruction in program:
        if not isinstance(instruction, Instr):
            result.append(instruction)
            continue
        place = instruction.location
        if instruction.name in _CALLS:
            swap = [("SWAP", depth)] if (depth := _depth_of_callable(instruction)) > 1 else []
            at = len(result)
            while getattr(result[at - 1], "name", None) in _BEFORE_A_CALL:
                at -= 1
            result[at:at] = [Instr(*i, location=place) for i in [*swap, *_through(calls), *swap]]
        elif instruction.name == "LOAD_CONST" and id(instruction.arg) in inner:
            instruction.arg = inner[id(instruction.arg)].code or instruction.arg
        if (replacement := _replacement(instruction, hooks.subscripts)) is not None:
            result.extend(Instr(*i, location=place) for i in replacement)
        else:
            result.append(instruction)
    program[:] = result
    copy = program.to_code(
        stacksize=code.co_stacksize + _EXTRA_STACK, compute_exception_stack_depths=False
    )
    _remember(copy, same)
    return Rewritten(copy, literals, has_effects, has_handlers)


def _has_subscript(code: CodeType) -> bool:
    opcode, *arg = dis.opmap[_SUBSCRIPT[0]], *_SUBSCRIPT[1:]
    words = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return any(word[0] == opcode and (not arg or word[1] == arg[0]) for word in words)
