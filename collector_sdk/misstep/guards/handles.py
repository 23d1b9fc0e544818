"""Names for functions and objects that mean the same in the next process."""

import inspect
from collections.abc import Hashable, Iterable
from contextlib import suppress
from enum import Enum
from functools import partial
from hashlib import sha256
from pathlib import PurePath
from threading import RLock
from uuid import UUID
from weakref import finalize

from misstep.guards.keys import Identity, is_record, value_key

_DATA = (str, bytes, int, Enum, UUID, PurePath, tuple, list, dict, set, frozenset)
_descriptions: dict[int, str] = {}


class Handles:
    """Objects that are described alike are told apart by the order in which a workflow meets them."""

    def __init__(self) -> None:
        self._names: dict[Identity, Hashable] = {}
        self._counts: dict[str, int] = {}
        self._lock = RLock()

    def __call__(self, target: object) -> Hashable:
        if inspect.ismethod(target):
            return "method", self(target.__self__), self(target.__func__)
        with self._lock:
            if (identity := Identity(target)) not in self._names:
                description = describe(target)
                count = self._counts[description] = self._counts.get(description, 0) + 1
                self._names[identity] = "handle", description, count
            return self._names[identity]


def describe(target: object) -> str:
    """Its name and the data in it as first seen, so that a counter which it keeps does not rename it."""
    if id(target) in _descriptions:
        return _descriptions[id(target)]
    description = _description(target)
    with suppress(TypeError):
        finalize(target, _descriptions.pop, id(target), None)
        _descriptions[id(target)] = description
    return description


def _description(target: object) -> str:
    if isinstance(target, partial):
        return f"{describe(target.func)} {_plain([*enumerate(target.args), *target.keywords.items()])}"
    if inspect.ismethod(target):
        return f"{describe(target.__self__)} {describe(target.__func__)}"
    if inspect.isfunction(target) and hasattr(target, "__wrapped__"):
        return describe(target.__wrapped__)
    if inspect.isfunction(target):
        captured = []
        for name, cell in zip(target.__code__.co_freevars, target.__closure__ or (), strict=True):
            with suppress(ValueError):
                captured.append((name, cell.cell_contents))
        return f"{target.__module__}.{target.__qualname__} {_plain(captured)}"
    if isinstance(target, type) or inspect.isbuiltin(target):
        return f"{target.__module__}.{target.__qualname__}"
    kind = type(target)
    names = [*getattr(target, "__dict__", ()), *getattr(kind, "__slots__", ())]
    return f"{describe(kind)} {_plain((name, getattr(target, name, None)) for name in names)}"


def _plain(settings: Iterable[tuple[object, object]]) -> str:
    """Floats, times and other objects are left out, as they tend to be new in each process."""
    data = {
        str(name): value for name, value in settings if isinstance(value, _DATA) or is_record(type(value))
    }
    return sha256(repr(value_key(data, lambda target: type(target).__name__)).encode()).hexdigest()
