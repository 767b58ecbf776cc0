"""The resident arrays that a pool's lazy values stand on, and what a change of one does to them."""

import weakref
from collections.abc import Callable

from gpuq import errors
from gpuq._client import arrays, queries
from gpuq._client.arrays import Description, Destination
from gpuq._client.connections import Connections
from gpuq._client.options import Setting
from gpuq._lazy.computing import Computer
from gpuq._lazy.leaves import PENDING, SOURCE, Reducer, Source, values_of

_REPLACED = "has been replaced by another of that name: use what that call returned"


class Catalogue:
    """It knows only of the changes that go through it, and not of other programs'."""

    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self._user = ""
        self._sources: weakref.WeakValueDictionary[str, Source] = weakref.WeakValueDictionary()
        self._reducers: weakref.WeakValueDictionary[int, Reducer] = weakref.WeakValueDictionary()

    @property
    def user(self) -> str:
        self._user = self._user or self.connections.use(queries.status).user
        return self._user

    def own(self, name: str) -> str:
        """How to ask for the caller's array. Alone, the start of ann.weight could be an owner."""
        return f"{self.user}.{name}" if "." in name else name

    def computer(self, setting: Setting | None = None) -> Computer:
        return Computer(self.connections, setting or Setting())

    def watch(self, reducer: Reducer) -> None:
        self._reducers[id(reducer)] = reducer

    def source(self, name: str, description: Description) -> Source:
        """One for each array. Another program's change shows only in the type or shape."""
        known = self._sources.get(self._key(name))
        if known and known.description[:4] == description[:4]:
            known.description = description
            return known
        self._retire(name, "has been replaced by one of another type or shape")
        source = self._sources[self._key(name)] = Source(name, description)
        return source

    def make(
        self, to: Destination, request: Callable[[Destination], Description], fate: str = _REPLACED
    ) -> Source:
        """Whatever stood on the old array does not go on to the new, and tells of its `fate`."""
        self._settle_readers(to.name)
        description = request(to)
        self._retire(to.name, fate)
        return self.source(to.name, description)

    def remove(self, name: str) -> None:
        self._settle_readers(name)
        self.connections.use(arrays.remove, name)
        self._retire(name, "has been removed")

    def settle_all(self) -> None:
        self._settle(lambda reducer: True)

    def _key(self, name: str) -> str:
        return name.removeprefix(f"{self.user}.") if "." in name else name

    def _retire(self, name: str, fate: str) -> None:
        if source := self._sources.pop(self._key(name), None):
            source.fate = fate

    def _settle_readers(self, name: str) -> None:
        """So that `total = x.sum()` stays the sum of what x held then."""
        if source := self._sources.get(self._key(name)):
            self._settle(lambda reducer: source in values_of(SOURCE, reducer.parts()))

    def _settle(self, is_due: Callable[[Reducer], bool]) -> None:
        """A failure is kept for whoever asks for that result."""
        alive = [reference() for reference in self._reducers.valuerefs()]
        due = [each for each in alive if each and each.result is PENDING and is_due(each)]
        for index, reducer in enumerate(due):
            try:
                self.computer().settle([reducer])
            except errors.Error as failure:
                # Each of the rest would wait for a lost daemon in its turn.
                for failed in due[index:] if isinstance(failure, ConnectionError) else [reducer]:
                    if failed.result is PENDING:
                        failed.result = failure.with_traceback(None)
