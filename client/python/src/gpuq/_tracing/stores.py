"""The stores of traced code: each is told to the journal, or its setter is traced too."""

import inspect
from types import FunctionType
from typing import Any

from . import calls
from .arrays import holds_traced, is_traced
from .effects import MUTABLE
from .state import current, is_of_another_package, refuse


def about_to_change(container: Any) -> Any:
    trace = current.trace
    if trace and isinstance(container, MUTABLE) and not is_traced(container):
        trace.effects += 1
        trace.journal.save_contents(container)
    return container


def _through_setter(setter: FunctionType, owner: Any, *args: Any) -> None:
    """A copy of it makes the stores, unless it is too deep in a package such as pandas."""
    trace = current.trace
    assert trace is not None
    if not is_of_another_package(setter.__code__.co_filename):
        calls.run_copy(setter, (owner, *args), {})
    elif holds_traced(args) or (trace.branches and trace.branches.is_forked):
        refuse(f"a store into a {type(owner).__name__}, of the variable or inside a branch")
    else:
        setter(owner, *args)


def _store_item(method: str, container: Any, key: Any, *value: Any) -> None:
    trace, setter = current.trace, getattr(type(container), method, None)
    if setter is None:
        raise TypeError(f"'{container.__class__.__name__}' object does not support item assignment")
    if trace and not is_traced(container):
        trace.effects += 1
        if type(setter) is FunctionType:
            return _through_setter(setter, container, key, *value)
        if isinstance(container, dict):
            trace.journal.save_entries(container, [key])
        else:
            about_to_change(container)
    setter(container, key, *value)
    return None


def store_attribute(store: Any, owner: Any, name: str, *value: Any) -> None:
    """`store` is setattr, delattr, or one of object's own methods for that."""
    if trace := current.trace:
        trace.effects += 1
        own = getattr(type(owner), "__setattr__" if value else "__delattr__")
        if store in (setattr, delattr) and type(own) is FunctionType:
            return _through_setter(own, owner, name, *value)
        descriptor = inspect.getattr_static(type(owner), name, None)
        setter = (
            descriptor.fset
            if type(descriptor) is property
            else getattr(descriptor, "__set__", None)
        )
        if value and isinstance(function := getattr(setter, "__func__", setter), FunctionType):
            bound = () if function is setter else (descriptor,)
            return _through_setter(function, *bound, owner, *value)
        trace.journal.save_attribute(owner, name)
    store(owner, name, *value)
    return None


class ItemStores:
    """Takes the place of a container in `container[key] = value`."""

    __slots__ = ("_container",)

    def __init__(self, container: Any) -> None:
        self._container = container

    def __setitem__(self, key: Any, value: Any) -> None:
        _store_item("__setitem__", self._container, key, value)

    def __delitem__(self, key: Any) -> None:
        _store_item("__delitem__", self._container, key)


class AttributeStores:
    """Takes the place of an object in `owner.name = value`."""

    __slots__ = ("_owner",)
    _owner: Any

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "_owner", owner)

    def __setattr__(self, name: str, value: Any) -> None:
        store_attribute(setattr, self._owner, name, value)

    def __delattr__(self, name: str) -> None:
        store_attribute(delattr, self._owner, name)
