"""Copies any Python value into strict JSON values, in bounded time, without disturbing it."""

import dataclasses
import re
import string
from collections import deque
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from math import isfinite
from operator import index
from os import PathLike
from typing import Any
from uuid import UUID

VALUE_LIMIT = 256 * 1024
# What one entry of a list or dict counts for, in characters.
_ENTRY_COST = 12
_DEEPEST = 32
_LONG_TEXT = 4096
_SCALARS = frozenset({str, int, float, bool, type(None)})
_EXACT_INT_BITS = 64
_PRINTABLE_INT_BITS = 100_000
_DATA_URL = re.compile(r"data:([\w.+/-]{1,100})[\w;=-]{0,100};base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]{1024}")
_BASE64_STARTS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=[>;,])")
_WORD = f"{string.ascii_letters}{string.digits}@._+-"


class Snapshot:
    """Takes copies and adds up their size. `cut` says whether any was shortened to fit `limit`."""

    __slots__ = ("cut", "size")

    def __init__(self) -> None:
        self.size = 0
        self.cut = False

    def take(self, value: Any, limit: int = VALUE_LIMIT) -> Any:
        """Strings are shared, not copied. What cannot be copied becomes a marker in angle brackets."""
        if type(value) is str and len(value) < _LONG_TEXT:
            self.size += len(value)
            return value
        return self._copy(value, self.size + limit, ())

    def _copy(self, value: Any, stop: int, path: tuple[int, ...]) -> Any:
        """Copying ends once `size` reaches `stop`. `path` identifies the values that hold this one."""
        kind = type(value)
        if kind in _SCALARS:
            return self._scalar(value, stop)
        if id(value) in path:
            return "<circular>"
        if len(path) >= _DEEPEST:
            self.cut = True
            return "<too deep>"
        path += (id(value),)
        try:
            if kind is dict:
                return self._mapping(value, stop, path)
            if kind is list or kind is tuple:
                return self._sequence(value, stop, path)
            return self._copy(_simplify(value), stop, path)
        except Exception as error:
            return f"<unreadable {kind.__name__}: {type(error).__name__}>"

    def _scalar(self, value: Any, stop: int) -> Any:
        kind = type(value)
        if kind is str:
            if len(value) >= _LONG_TEXT:
                return self._long_text(value, stop)
            self.size += len(value)
        elif kind is int and value.bit_length() > _EXACT_INT_BITS:
            return _digits(value)
        elif kind is float and not isfinite(value):
            return str(value)
        return value

    def _mapping(self, mapping: dict[Any, Any], stop: int, path: tuple[int, ...]) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        size = self.size
        for key, item in mapping.items():
            if size > stop:
                self.cut = True
                copied["<cut>"] = f"{len(mapping) - len(copied)} more"
                break
            if type(key) is not str or len(key) >= _LONG_TEXT:
                key = str(Snapshot()._copy(key, _LONG_TEXT, path))
            size += _ENTRY_COST + len(key)
            kind = type(item)
            # The commonest values are taken here, as a call costs more than copying them.
            if kind is str and len(item) < _LONG_TEXT:
                size += len(item)
            elif not (
                isfinite(item) if kind is float else kind is int and item.bit_length() < _EXACT_INT_BITS
            ):
                self.size = size
                item = self._copy(item, stop, path)
                size = self.size
            copied[key] = item
        self.size = size
        return copied

    def _sequence(self, items: list[Any] | tuple[Any, ...], stop: int, path: tuple[int, ...]) -> list[Any]:
        copied: list[Any] = []
        for item in items:
            if self.size > stop:
                self.cut = True
                copied.append(f"<cut: {len(items) - len(copied)} more>")
                break
            self.size += _ENTRY_COST
            copied.append(self._copy(item, stop, path))
        return copied

    def _long_text(self, text: str, stop: int) -> Any:
        room = max(stop - self.size, _LONG_TEXT)
        if url := _DATA_URL.match(text):
            return _describe_binary(url[1], text)
        if _BASE64.match(text):
            known = next((media for start, media in _BASE64_STARTS.items() if text.startswith(start)), None)
            if known or len(text) > VALUE_LIMIT:
                return _describe_binary(known or "base64", text)
        if len(text) > room:
            self.cut = True
            # Half an address or card number would slip past redaction, so the cut falls before it.
            kept = text[: room - 128] + text[room - 128 : room].rstrip(_WORD).rstrip(f"{string.digits} -")
            text = f"{kept} <cut: {len(text) - len(kept)} more>"
        self.size += len(text)
        return text


def _simplify(value: Any) -> Any:
    """A value nearer to the built-in types. Iterators are never advanced."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _describe_binary("bytes", value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PathLike | timedelta):
        return str(value)
    if isinstance(value, Mapping):
        return dict(islice(value.items(), VALUE_LIMIT // _ENTRY_COST))
    if (fields := _fields(value)) is not None:
        return fields
    if isinstance(value, list | tuple | Set | deque):
        return list(islice(value, VALUE_LIMIT // _ENTRY_COST))
    kind: Any = type(value)
    if hasattr(kind, "__index__") and not hasattr(kind, "__len__"):
        return index(value)
    # An address in a `repr` would make equal calls look different.
    return f"<{kind.__name__}>" if kind.__repr__ is object.__repr__ else _ADDRESS.sub("", repr(value))


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of a Pydantic model, dataclass, Struct or named tuple, except those it hides."""
    kind = type(value)
    if hasattr(kind, "__pydantic_fields_set__"):
        return {name: item for name, item in value.__repr_args__() if name}
    if dataclasses.is_dataclass(kind):
        names: Any = [field.name for field in dataclasses.fields(kind) if field.repr]
    else:
        names = getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", None)
    return None if names is None else {name: getattr(value, name) for name in names}


def _digits(number: int) -> str:
    """As text, since JSON readers round or refuse integers this large. `str` itself refuses the longest."""
    bits = number.bit_length()
    return str(Decimal(number)) if bits <= _PRINTABLE_INT_BITS else f"<integer of {bits} bits>"


def _describe_binary(media_type: str, content: str | bytes | bytearray | memoryview) -> dict[str, Any]:
    from hashlib import sha256

    data = content.encode(errors="replace") if isinstance(content, str) else content
    return {"type": media_type, "size": len(data), "sha256": sha256(data).hexdigest()}
