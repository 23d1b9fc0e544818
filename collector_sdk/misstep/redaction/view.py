"""Copies of a text, as UTF-8, that are cheap to search. Each keeps the offsets of the original.

One regular expression with many branches costs tens of microseconds per kilobyte. A byte translation
costs under one, and lets each finder use a pattern that starts with a literal, which `re` scans for fast.
Testing for a single byte, given as a number, is faster still.
"""

import re
import string
from typing import NamedTuple

# A Latin, Greek or Cyrillic letter.
LETTER = rb"(?:[A-Za-z]|[\xc3-\xd4][\x80-\xbf])"

_BACKSLASH = ord("\\")
_ESCAPE = re.compile(rb"\\[nrtbfu]")
_ESCAPED_SPACE = re.compile(rb"\\[nrtbf]")
_ESCAPED_CHARACTER = re.compile(rb"\\u[0-9a-fA-F]{4}")
_SHAPE = bytes.maketrans(
    f"{string.ascii_uppercase}{string.digits}=".encode(), f"{string.ascii_lowercase}{'0' * 10}:".encode()
)
# Full-width digits and signs, and the spaces and dashes that typesetting puts into numbers.
_NARROW = str.maketrans("０１２３４５６７８９＠＋－\u00a0\u2011\u2013\u202f", "0123456789@+- -- ")
_WIDE = (
    (0xEF, re.compile(rb"\xef\xbc[\x90-\x99\xa0]")),
    (0xA0, re.compile(rb"\xa0(?<=[0-9)]\xc2.)")),
    *((last, re.compile(rb"%c(?<=[0-9)]\xe2\x80.)" % last)) for last in (0x91, 0x93, 0xAF)),
)


class Span(NamedTuple):
    """Where something sensitive stands in a text."""

    start: int
    end: int
    kind: str


def prepare(data: bytes) -> tuple[bytes, bytes]:
    """The data with JSON escapes blanked, and its shape: lower case, every digit as `0`, and `=` as `:`."""
    if _BACKSLASH in data and _ESCAPE.search(data):
        data = _ESCAPED_CHARACTER.sub(b"\t" * 6, _ESCAPED_SPACE.sub(b"\n\n", data))
    return data, data.translate(_SHAPE)


def needs_narrowing(data: bytes) -> bool:
    if data.isascii():
        return False
    for telltale, wide in _WIDE:  # noqa: SIM110 - on every step, and `any` costs as much as the searches
        if telltale in data and wide.search(data):
            return True
    return False


def narrowed(text: str) -> bytes:
    """The text as finders take it, with as many characters as before."""
    data = text.encode(errors="replace")
    return text.translate(_NARROW).encode(errors="replace") if needs_narrowing(data) else data


def in_characters(spans: list[Span], data: bytes) -> list[Span]:
    """The spans, counted in characters instead of bytes."""
    if data.isascii():
        return spans
    offsets, last = {0: 0}, 0
    for at in sorted({at for span in spans for at in span[:2]}):
        offsets[at] = offsets[last] + len(data[last:at].decode(errors="ignore"))
        last = at
    return [Span(offsets[start], offsets[end], kind) for start, end, kind in spans]


def text_before(data: bytes, end: int, reach: int) -> str:
    return data[max(0, end - reach) : end].decode(errors="ignore")
