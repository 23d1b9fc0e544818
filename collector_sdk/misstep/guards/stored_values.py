"""Writes results as JSON and reads them back with their types. Reading imports nothing."""

import dataclasses
import sys
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from msgspec import Struct

_Convert = Callable[[Any], Any]


def _moment(parts: list[Any]) -> datetime:
    moment = datetime.fromisoformat(parts[0])
    return moment.astimezone(ZoneInfo(parts[1])) if parts[1] else moment


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]


# For each type, the way to simpler values and the way back.
_SIMPLE: dict[type, tuple[_Convert, _Convert]] = {
    int: (hex, lambda digits: int(digits, 16)),
    float: (repr, float),
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    dict: (_pairs, dict),
    OrderedDict: (_pairs, OrderedDict),
    Counter: (dict, Counter),
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    datetime: (lambda moment: [moment.isoformat(), getattr(moment.tzinfo, "key", None)], _moment),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda parts: timedelta(*parts)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    type(Path()): (str, Path),
    PurePosixPath: (str, PurePosixPath),
}
_BY_NAME = {kind.__name__: back for kind, (_, back) in _SIMPLE.items()}
_TAG = "$type"
# Those written by this process. A class defined inside a function can be found no other way.
_classes: dict[str, type] = {}


def encode(value: Any) -> Any:
    """Raises `TypeError` for a value that could not be read back as it is."""
    kind = type(value)
    if value is None or kind is str or kind is bool:
        return value
    if (kind is int and value.bit_length() < 64) or (kind is float and value - value == 0):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: encode(item) for key, item in value.items()}
    if kind in _SIMPLE:
        return {_TAG: kind.__name__, "value": encode(_SIMPLE[kind][0](value))}
    name = f"{kind.__module__}:{kind.__qualname__}"
    _classes[name] = kind
    return {_TAG: name, "value": encode(_contents(value))}


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if _TAG not in stored:
        return {key: decode(item) for key, item in stored.items()}
    name, contents = stored[_TAG], decode(stored["value"])
    return _BY_NAME[name](contents) if name in _BY_NAME else _rebuild(_class_named(name), contents)


def _contents(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if _is_named_tuple(kind):
        return list(value)
    if isinstance(value, Struct):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    if _is_model(kind):
        return value.__getstate__()
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    raise TypeError(f"a {kind.__name__} cannot be stored")


def _rebuild(kind: Any, contents: Any) -> Any:
    """Only the sorts of class that `_contents` writes, whatever the file names."""
    if issubclass(kind, Enum):
        return kind(contents)
    if _is_named_tuple(kind):
        return kind(*contents)
    if issubclass(kind, Struct):
        return kind(**contents)
    if _is_model(kind):
        value = object.__new__(kind)
        value.__setstate__(contents)
        return value
    if not dataclasses.is_dataclass(kind) or contents.keys() != {f.name for f in dataclasses.fields(kind)}:
        raise TypeError(f"a {kind} cannot be made from what was stored")
    value = object.__new__(kind)  # type: ignore[arg-type]
    for name, item in contents.items():
        object.__setattr__(value, name, item)
    return value


def _class_named(name: str) -> type:
    module, _, path = name.partition(":")
    if name in _classes:
        return _classes[name]
    found: Any = sys.modules[module]
    for part in path.split("."):
        found = vars(found)[part]
    return found  # type: ignore[no-any-return]


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _is_model(kind: type) -> bool:
    return hasattr(kind, "__pydantic_fields_set__")
