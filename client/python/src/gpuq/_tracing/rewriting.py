"""Private copies of functions' code, in which hooks see each call, look-up and change.

`math.sqrt` wants a plain number, and patching it would show in other threads. So where the code
has `f(x)`, its copy has `calls[f](x)`, and for `a[i]` it has `subscripts[a, i]`. Bytecode serves
also where there is no source, as under `python -c`.
"""

import sys
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from .assembler import Instruction, encode, put_together, take_apart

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
    changes: object  # [operand] gives that back, and learns that `+=` may change it
    item_stores: object  # [container] gives what to store the item in
    attribute_stores: object  # [owner] gives what to store the attribute in


class Rewritten(NamedTuple):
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


_SUBSCRIPT = take_apart((lambda a, i: a[i]).__code__)[-2]  # as this Python has it
_PAIR, _SWAP = encode("BUILD_TUPLE", 2), encode("SWAP", 2)
# Before 3.13, a method lies under its object, and so not where other callables do.
_UNBOUND = encode("PUSH_NULL") + (_SWAP if _VERSION < (3, 13) else b"")
_EDITED = {*_STORES, _SUBSCRIPT.name, "BINARY_OP", "LOAD_SUPER_ATTR"}
_EDITED |= {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}


class _Editor:
    def __init__(self, code: CodeType, hooks: Hooks, constants: list[Any]) -> None:
        self.program = take_apart(code)
        self.names = {each.name for each in self.program}
        self._code, self._hooks, self._constants = code, hooks, constants
        self._loads: dict[object, bytes] = {}

    def _load(self, constant: object) -> bytes:
        if constant not in self._loads:
            self._loads[constant] = encode("LOAD_CONST", len(self._constants))
            self._constants.append(constant)
        return self._loads[constant]

    def _through(self, hook: object, depth: int = 1) -> bytes:
        """Replaces a value on the stack by hook[value]."""
        swap = encode("SWAP", depth) if depth > 1 else b""
        return swap + self._load(hook) + _SWAP + _SUBSCRIPT.words + swap

    def _replacement(self, old: Instruction) -> bytes:
        name, arg, hooks = old.name, old.arg, self._hooks
        if name == _SUBSCRIPT.name and (name != "BINARY_OP" or arg == _SUBSCRIPT.arg):
            return _PAIR + self._through(hooks.subscripts)
        if name in _STORES:
            return self._through(hooks.item_stores, _STORES[name]) + old.words
        if name == "BINARY_OP" and arg in _IN_PLACE:
            return self._through(hooks.changes, 2) + old.words
        if name in ("STORE_ATTR", "DELETE_ATTR"):
            return self._through(hooks.attribute_stores) + old.words
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            index, is_method = divmod(arg, 2) if _VERSION > (3, 11) else (arg, name != "LOAD_ATTR")
            load = self._load(self._code.co_names[index]) + _PAIR + self._through(hooks.attributes)
            return load + _UNBOUND * is_method
        if name == "LOAD_SUPER_ATTR" and arg & 1:
            return encode(name, arg - 1, old.caches) + _UNBOUND
        return old.words

    def add_hooks(self) -> None:
        hooks, program = self._hooks, self.program
        calls = hooks.calls if self.names.isdisjoint(_STORES) else hooks.calls_beside_stores
        for at, old in enumerate(program):
            if old.name in _CALLS:
                while program[at - 1].name in _BEFORE_A_CALL:
                    at -= 1
                program[at].words = (
                    self._through(calls, _depth_of_callable(old)) + program[at].words
                )
            elif old.name in _EDITED:
                old.words = self._replacement(old)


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
    steps = editor.program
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
    return same._replace(code=hooked)
