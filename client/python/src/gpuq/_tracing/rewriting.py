"""Private copies of functions' code, in which hooks see each call, look-up and change.

`math.sqrt` wants a plain number, and patching it would show in other threads. So where the code
has `f(x)`, its copy has `calls[f](x)`, and for `a[i]` it has `subscripts[a, i]`. Bytecode serves
also where there is no source, as under `python -c`.
"""

import dataclasses
import dis
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

from .assembler import Instruction, put_together, take_apart

_VERSION = sys.version_info[:2]
# Wrong bytecode crashes Python. A later one gets no hooks, and so `math.sqrt(x)` is refused there.
_NEWEST_KNOWN = (3, 15)
_CALLS = {"CALL", "CALL_KW", "CALL_FUNCTION_EX"}
_BEFORE_A_CALL = {"KW_NAMES", "PRECALL"}  # nothing may come between these and their call
_STORES = {"STORE_SUBSCR": 2, "DELETE_SUBSCR": 2, "STORE_SLICE": 3}  # with the container's depth
_IN_PLACE = range(13, 26)  # the arguments of BINARY_OP for +=, -= and so on
_EXTRA_STACK = 3


def hook(function: Callable[[Any], Any]) -> object:
    """`hook(f)[x]` is `f(x)`."""
    return type("Hook", (), {"__getitem__": staticmethod(function)})()


class Hooks(NamedTuple):
    """Each is subscripted, which unlike a call is the same instruction in every version."""

    calls: object  # [function] gives what to call
    calls_beside_stores: object  # the same, in code that has `a[i] = x`
    subscripts: object  # [container, index] gives the element
    attributes: object  # [owner, name] gives the attribute
    changes: object  # [container] gives that back, and learns that it is about to change
    attribute_changes: object  # [owner, name] likewise gives the owner


@dataclass(frozen=True, slots=True)
class Rewritten:
    code: CodeType | None  # None: it serves as it is
    literals: frozenset[object]
    stored_globals: frozenset[str]
    stores_cells: bool  # as with `nonlocal`
    is_generator: bool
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


_SUBSCRIPT = [*take_apart((lambda a, i: a[i]).__code__).values()][-2][0]  # as this Python has it


class _Editor:
    def __init__(self, code: CodeType, hooks: Hooks, constants: list[Any]) -> None:
        self.program = take_apart(code)
        self.names = {group[0].name for group in self.program.values()}
        self._code, self._hooks, self._constants = code, hooks, constants
        self._added: dict[object, int] = {}

    def _load(self, constant: object) -> Instruction:
        if constant not in self._added:
            self._added[constant] = len(self._constants)
            self._constants.append(constant)
        return _new("LOAD_CONST", self._added[constant])

    def _through(self, hook: object, depth: int = 1) -> list[Instruction]:
        """Replaces a value on the stack by hook[value]."""
        steps = [
            self._load(hook),
            _new("SWAP", 2),
            Instruction(_SUBSCRIPT.opcode, _SUBSCRIPT.arg, _SUBSCRIPT.caches),
        ]
        return [_new("SWAP", depth), *steps, _new("SWAP", depth)] if depth > 1 else steps

    def _through_with_name(self, hook: object, name_index: int) -> list[Instruction]:
        name = self._load(self._code.co_names[name_index])
        return [name, _new("BUILD_TUPLE", 2), *self._through(hook)]

    def _replacement(self, old: Instruction) -> list[Instruction] | None:
        name, hooks = old.name, self._hooks
        if old.opcode == _SUBSCRIPT.opcode and (name != "BINARY_OP" or old.arg == _SUBSCRIPT.arg):
            return [_new("BUILD_TUPLE", 2), *self._through(hooks.subscripts)]
        if name in _STORES or (name == "BINARY_OP" and old.arg in _IN_PLACE):
            return [*self._through(hooks.changes, _STORES.get(name, 2)), old]
        if name in ("STORE_ATTR", "DELETE_ATTR"):
            return [*self._through_with_name(hooks.attribute_changes, old.arg), old]
        # Before 3.13, a method lies under its object, and so not where other callables do.
        unbind = [_new("PUSH_NULL"), _new("SWAP", 2)] if _VERSION < (3, 13) else None
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            index, is_method = (
                divmod(old.arg, 2) if _VERSION > (3, 11) else (old.arg, name == "LOAD_METHOD")
            )
            load = self._through_with_name(hooks.attributes, index)
            return load + (unbind or [_new("PUSH_NULL")]) if is_method else load
        if name == "LOAD_SUPER_ATTR" and old.arg & 1 and unbind:
            return [dataclasses.replace(old, arg=old.arg - 1), *unbind]
        return None

    def add_hooks(self) -> None:
        hooks, groups = self._hooks, [*self.program.values()]
        calls = hooks.calls if self.names.isdisjoint(_STORES) else hooks.calls_beside_stores
        for at, group in enumerate(groups):
            old = group[0]
            if old.name in _CALLS:
                while groups[at - 1][-1].name in _BEFORE_A_CALL:
                    at -= 1
                group = groups[at]
                group[:0] = self._through(calls, _depth_of_callable(old))
            else:
                group[:] = self._replacement(old) or group
            for instruction in group:
                instruction.line = old.line


def _rewrite(code: CodeType, hooks: Hooks) -> Rewritten:
    constants = [*code.co_consts]
    literals: set[object] = set()
    for at, constant in enumerate(constants):
        if isinstance(constant, CodeType):
            inner = rewrite(constant, hooks)
            constants[at] = inner.code or constant
            literals |= inner.literals
        elif isinstance(constant, float | complex):
            literals.add(constant)
    if _VERSION > _NEWEST_KNOWN:
        return Rewritten(None, frozenset(literals), frozenset(), False, False, False)

    editor = _Editor(code, hooks, constants)
    steps = (group[0] for group in editor.program.values())
    same = Rewritten(
        code=None,
        literals=frozenset(literals),
        stored_globals=frozenset(code.co_names[s.arg] for s in steps if s.name == "STORE_GLOBAL"),
        stores_cells="STORE_DEREF" in editor.names and bool(code.co_freevars),
        is_generator="YIELD_VALUE" in editor.names,
        has_handlers="POP_EXCEPT" in editor.names,
    )
    editor.add_hooks()
    stack = code.co_stacksize + _EXTRA_STACK
    hooked = put_together(code, editor.program, co_consts=tuple(constants), co_stacksize=stack)
    _remember(hooked, same)
    return dataclasses.replace(same, code=hooked)
