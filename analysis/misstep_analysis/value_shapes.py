"""Recognises the format that a set of values share."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    pattern: str


_KNOWN = (
    Format("YYYY-MM-DD", r"\d{4}-\d\d-\d\d"),
    Format("ISO 8601 (YYYY-MM-DDThh:mm:ss)", r"\d{4}-\d\d-\d\dT\d\d:\d\d.*"),
    Format("hh:mm", r"\d\d:\d\d"),
    Format("a plain number", r"-?\d+(\.\d+)?"),
    Format("three capital letters", r"[A-Z]{3}"),
    Format("two capital letters", r"[A-Z]{2}"),
    Format("a UUID", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
)
_PREFIXED = re.compile(r"([#A-Za-z_-]{1,12})\d+")


def shared_format(values: Sequence[str]) -> Format | None:
    if not values:
        return None
    candidates = list(_KNOWN)
    if prefixed := _PREFIXED.fullmatch(values[0]):
        candidates.append(Format(f"{prefixed[1]} followed by digits", re.escape(prefixed[1]) + r"\d+"))
    return next(
        (one for one in candidates if all(re.fullmatch(one.pattern, value) for value in values)), None
    )
