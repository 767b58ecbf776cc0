"""Private copies of functions' code, in which a hook sees each call and each subscript.

`math.sqrt` wants a plain number, and patching it would show in other threads. So where the code
has `f(x)`, its copy has `calls[f](x)`, and for `a[i]` it has `subscripts[a, i]`. Bytecode serves
also where there is no source, as under `python -c`.
"""

import dis
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .assembler import Instruction, Program, put_together, take_apart

_VERSION = sys.version_info[:2]
# Wrong bytecode crashes Python. A later one gets no hooks, and so `math.sqrt(x)` is refused there.
_NEWEST_KNOWN = (3, 15)
_CALLS = {"CALL", "CALL_KW", "CALL_FUNCTION_EX"}
_BEFORE_A_CALL = {"KW_NAMES", "PRECALL"}  # nothing may come between these and their call
_STORES = {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"}
_EFFECTS = {*_STORES, "STORE_ATTR", "DELETE_ATTR", "STORE_GLOBAL", "YIELD_VALUE"}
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


def _depth_of_callable(call: Instruction) -> int:
    """Its place on the stack, where the top is 1."""
    if call.name == "CALL_FUNCTION_EX":
        arguments = 2 if _VERSION >= (3, 14) else 1 + (call.arg & 1)
    else:
        arguments = call.arg + (call.name == "CALL_KW")
    return arguments + (2 if _VERSION >= (3, 13) else 1)


def _new(name: str, arg: int = 0) -> Instruction:
    return Instruction(dis.opmap[name], arg)


def _last_step(function: Callable[..., Any]) -> Instruction:
    """Before it returns: the instruction as this Python writes it."""
    return [*take_apart(function.__code__).values()][-2][0]


_SUBSCRIPT = _last_step(lambda a, i: a[i])
_ATTRIBUTE = _last_step(lambda a: a.b)


def _through(hook: int) -> list[Instruction]:
    """Replaces the top of the stack by hook[top]; `hook` is the number of a constant."""
    subscript = Instruction(_SUBSCRIPT.opcode, _SUBSCRIPT.arg, _SUBSCRIPT.caches)
    return [_new("LOAD_CONST", hook), _new("SWAP", 2), subscript]


def _add_hooks(program: Program, calls: int, subscripts: int) -> bool:
    """Returns whether there was any place for one."""
    groups, is_hooked = [*program.values()], False
    for at, group in enumerate(groups):
        old = group[0]
        name = old.name
        if name in _CALLS:
            while groups[at - 1][0].name in _BEFORE_A_CALL:
                at -= 1
            group, swap = groups[at], _new("SWAP", _depth_of_callable(old))
            group[:0] = [swap, *_through(calls), swap] if swap.arg > 1 else _through(calls)
        elif old.opcode == _SUBSCRIPT.opcode and (name != "BINARY_OP" or old.arg == _SUBSCRIPT.arg):
            group[:] = [_new("BUILD_TUPLE", 2), *_through(subscripts)]
        # Before 3.13, a method lies under its object, and so not where other callables do.
        elif name == "LOAD_METHOD":
            load = Instruction(_ATTRIBUTE.opcode, old.arg, _ATTRIBUTE.caches)
            group[:] = [load, _new("PUSH_NULL"), _new("SWAP", 2)]
        elif _VERSION == (3, 12) and name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and old.arg & 1:
            old.arg -= 1
            group += [_new("PUSH_NULL"), _new("SWAP", 2)]
        else:
            continue
        is_hooked = True
        for instruction in group:
            instruction.line = old.line
    return is_hooked


def _rewrite(code: CodeType, hooks: Hooks) -> Rewritten:
    names = {dis.opname[opcode] for opcode in set(code.co_code[::2])}
    constants = [*code.co_consts]
    literals: set[object] = set()
    for at, constant in enumerate(constants):
        if isinstance(constant, CodeType):
            inner = rewrite(constant, hooks)
            constants[at] = inner.code or constant
            literals |= inner.literals
        elif isinstance(constant, float | complex):
            literals.add(constant)
    has_effects = bool(names & _EFFECTS or ("STORE_DEREF" in names and code.co_freevars))
    same = Rewritten(None, frozenset(literals), has_effects, "POP_EXCEPT" in names)
    if _VERSION > _NEWEST_KNOWN:
        return same

    program = take_apart(code)
    if not _add_hooks(program, len(constants), len(constants) + 1) and "MAKE_FUNCTION" not in names:
        return same
    constants += hooks.calls_beside_stores if names & _STORES else hooks.calls, hooks.subscripts
    copy = put_together(
        code, program, co_consts=tuple(constants), co_stacksize=code.co_stacksize + _EXTRA_STACK
    )
    _remember(copy, same)
    return Rewritten(copy, same.literals, has_effects, same.has_handlers)
