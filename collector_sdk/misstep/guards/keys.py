"""Turns a call's arguments into a key that is equal exactly when they are."""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum
from typing import Any

from msgspec import Struct, structs

from misstep.wrapping import parameters_of

# Gives the key of an object that has no value to compare, such as a client, or a method's `self`.
Handle = Callable[[object], Hashable]

_MOST_OBJECTS = 10_000


class Identity:
    """Equal for one object only. It holds the object, so that its address is not used again."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.target is self.target

    def __repr__(self) -> str:
        return f"<{id(self.target)}>"


class Arguments:
    """Keys the calls of one function, however their arguments are passed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = parameters_of(function)
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self._defaults = {each.name: each.default for each in named}
        self._only_by_place = {each.name for each in parameters if each.kind == each.POSITIONAL_ONLY}
        self._is_method = self._positional[:1] in (["self"], ["cls"])

    def key(self, args: tuple[Any, ...], kwargs: dict[str, Any], handle: Handle) -> tuple[Hashable, ...]:
        if kwargs or not len(args) == len(self._positional) == len(self._defaults):
            args = self._in_order(args, kwargs)
        parts = [
            value if type(value) is str else value_key(value, handle) for value in args[self._is_method :]
        ]
        if self._is_method:
            parts.append(handle(args[0]))
        return tuple(parts)

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Each named parameter's value, then whatever else was passed."""
        values, others = self._defaults | dict(zip(self._positional, args, strict=False)), []
        for name in sorted(kwargs):
            if name in values and name not in self._only_by_place:
                values[name] = kwargs[name]
            else:
                others += [name, kwargs[name]]
        surplus = args[len(self._positional) :]
        return (
            (*values.values(), len(surplus), *surplus, *others) if surplus or others else (*values.values(),)
        )


def value_key(value: object, handle: Handle) -> Hashable:
    """Order within dicts and sets does not count. Types do: 1, 1.0, True and "1" all differ."""
    try:
        return _canonical(value, handle)
    except RecursionError:
        return handle(value)


def _canonical(value: Any, handle: Handle, path: tuple[int, ...] = ()) -> Hashable:
    kind = type(value)
    if kind is str or value is None:
        return value  # type: ignore[no-any-return]
    if kind is int:
        return "int", hex(value)  # `repr` refuses the longest.
    if kind is bool or kind is float:
        return kind.__name__, repr(value)
    if kind is bytes or kind is bytearray:
        return "bytes", bytes(value)
    if id(value) in path:
        return "cycle", path.index(id(value))
    path += (id(value),)
    if kind is list or kind is tuple:
        return kind.__name__, *[_canonical(item, handle, path) for item in value]
    if kind is dict:
        pairs = [
            (_canonical(key, handle, path), _canonical(item, handle, path)) for key, item in value.items()
        ]
        return "dict", *sorted(pairs, key=lambda pair: repr(pair[0]))
    if kind is set or kind is frozenset:
        return "set", *sorted((_canonical(item, handle, path) for item in value), key=repr)
    return _instance(value, handle, path)


def _instance(value: Any, handle: Handle, path: tuple[int, ...]) -> Hashable:
    kind = type(value)
    if isinstance(value, type):
        return "class", value.__module__, value.__qualname__
    if inspect.isroutine(value) or isinstance(value, Iterator):
        return handle(value)
    if isinstance(handle, _Inside):
        handle.count()
    if (fields := _fields(value)) is not None:
        return "object", kind.__module__, kind.__qualname__, _canonical(fields, handle, path)
    if isinstance(handle, _Inside):
        return _reduced(value, handle, path)
    try:
        return _reduced(value, _Inside(handle), path)
    except Exception:
        return handle(value)


class _Inside:
    """The handle used within an object of unknown sort. Anything odd in there makes all of it a handle."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._objects = handle, 0

    def __call__(self, target: object) -> Hashable:
        return self._handle(target)

    def count(self) -> None:
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise OverflowError


def is_record(kind: type) -> bool:
    """Whether it is a dataclass, a Pydantic model or a Struct."""
    return (
        dataclasses.is_dataclass(kind) or hasattr(kind, "__pydantic_fields_set__") or issubclass(kind, Struct)
    )


def _fields(value: Any) -> object:
    """The contents of an object that is plainly data, and None for any other."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.name, value.value
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(kind, "__pydantic_fields_set__"):
        return dict(value), value.__pydantic_private__
    if isinstance(value, Struct):
        return structs.astuple(value)
    if dataclasses.is_dataclass(kind):
        return [getattr(value, field.name, None) for field in dataclasses.fields(kind)]
    return None


def _reduced(value: Any, handle: Handle, path: tuple[int, ...]) -> Hashable:
    """By what `copy` would take of the object. That raises for a lock or a socket."""
    kind, reduced = type(value), value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return handle(value)
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    if all(part is kind for part in parts[0]) and all(part is None for part in parts[1:]):
        return handle(value)
    return "object", kind.__module__, kind.__qualname__, _canonical(parts, handle, path)
