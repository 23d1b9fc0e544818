"""Copies of a text that are cheap to search. Each keeps the offsets of the original.

One regular expression with many branches costs tens of microseconds per kilobyte. A byte translation
costs under one, and lets each finder use a pattern that starts with a literal, which `re` scans for fast.
"""

import re
import string
from typing import NamedTuple


class Span(NamedTuple):
    """Where something sensitive stands in a text."""

    start: int
    end: int
    kind: str


_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")
_WIDE = re.compile("[０-９＠\u00a0\u2011\u2013\u202f]")
_NARROW = str.maketrans("０１２３４５６７８９＠＋－\u00a0\u2011\u2013\u202f", "0123456789@+- -- ")
_SHAPE = bytes.maketrans(
    f"{string.ascii_uppercase}{string.digits}=".encode(), f"{string.ascii_lowercase}{'0' * 10}:".encode()
)


class View:
    """`text` has escapes blanked and wide digits narrowed. `ascii` is that with one byte a character.

    `shape` is `ascii` in lower case, with every digit as `0` and `=` as `:`.
    """

    __slots__ = ("ascii", "shape", "text")

    def __init__(self, text: str) -> None:
        if "\\" in text:
            text = _ESCAPE.sub(_blank, text.replace("\\n", "\n\n"))
        if not text.isascii():
            text = text.replace("：", ":")
            if _WIDE.search(text):
                text = text.translate(_NARROW)
        self.text = text
        self.ascii = text.encode("ascii", "replace")
        self.shape = self.ascii.translate(_SHAPE)


def _blank(escape: re.Match[str]) -> str:
    return "\t" * len(escape[0])
