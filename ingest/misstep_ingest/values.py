"""Loosely typed values, as other people's programs write them, read into the model's types."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


def load_json(text: str | bytes) -> Any:
    """Raises `ValueError`. Accepts what Python programs emit beyond strict JSON, such as NaN."""
    try:
        try:
            return _decode(text)
        except ValueError:
            return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def structured(value: Any) -> Any:
    """What a string holds as JSON, even if encoded twice. Any other value is returned as it is."""
    while type(value) is str and value[:1] in '{["' and value[-1:] in '}]"\n':
        try:
            value = load_json(value)
        except ValueError:
            break
    return value


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def as_name(value: Any) -> str | None:
    """A name or id, which may have been written as a number."""
    return str(value) if type(value) in (str, int) and value != "" else None


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def as_count(value: Any) -> int:
    """A token count. What cannot be one counts as none."""
    count = value if type(value) is int else int(as_number(value) or 0) if value else 0
    return count if 0 < count < 2**40 else 0


def first(record: Mapping[str, Any], *keys: str) -> Any:
    """The value under the first of the keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None if the path leaves the objects."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
