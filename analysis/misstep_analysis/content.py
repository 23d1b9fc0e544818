"""Reads the free-form values that steps hold."""

import ast
import re
from itertools import filterfalse
from typing import Any

import msgspec

from misstep_storage.words import UNSPACED, UNSPACED_RUN

_WORD = re.compile(f"[^\\W_{UNSPACED}]+")
_NAME_PART = re.compile(f"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[{UNSPACED}]+")
_GREETING = re.compile(r"^(?:(?:hi|hello|hey|bonjour|good \w+)(?: there)?|你好|您好)\W+", re.IGNORECASE)
# Translating bytes and splitting them is several times faster than a regular expression.
_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_ONLY_FIGURES = bytes(byte if byte in b"0123456789." else 32 for byte in range(256))
_LONGEST_REPR = 2000
_encode = msgspec.json.Encoder(enc_hook=str).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=str, order="sorted").encode


def text_of(value: Any) -> str:
    """Text as it is, a message's content, and anything else as JSON."""
    # A record of a person may have a role too.
    if isinstance(value, dict) and "role" in value and ("content" in value or value["role"] == "assistant"):
        value = value.get("content")
    if value is None:
        return ""
    return value if isinstance(value, str) else _encode(value).decode()


def canonical(value: Any) -> bytes:
    """Equal for equal values, whatever the order of their keys."""
    return _encode_sorted(parsed(value))


def parsed(value: Any) -> Any:
    """The object or list that a text holds as JSON or as Python prints it; else the value as it is."""
    if isinstance(value, str) and value.startswith("{'") and len(value) < _LONGEST_REPR:
        try:
            return msgspec.json.decode(_encode(ast.literal_eval(value)))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            return value
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            return msgspec.json.decode(value)
        except msgspec.DecodeError, RecursionError:
            return value
    return value


def calls_in(output: Any) -> list[dict[str, Any]]:
    """The tool calls that a model's reply asks for."""
    calls = output.get("tool_calls") if isinstance(output, dict) else None
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def excerpt(text: str, length: int = 160) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: length * 3].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def words(text: str) -> set[str]:
    """Lower-case words, and pairs of characters for scripts written without spaces."""
    lowered = text if text.isascii() else text.lower()
    found = set(_encoded(lowered).translate(_ONLY_WORDS).decode().split())
    if not text.isascii():
        foreign = " ".join(filterfalse(str.isascii, found))
        found.difference_update(foreign.split())
        found.update(_WORD.findall(foreign))
        for run in UNSPACED_RUN.findall(foreign):
            found.update(run[at : at + 2] for at in range(max(len(run) - 1, 1)))
    return found


def without_greeting(request: str) -> str:
    return _GREETING.sub("", request)


def name_parts(name: str) -> list[str]:
    """The words of an identifier in any naming style."""
    return [part.lower() for part in _NAME_PART.findall(name)]


def figures(text: str) -> set[str]:
    """Numbers of two digits or more, written alike: 1,200.50 is 1200.5."""
    pieces = set(_encoded(text).translate(_ONLY_FIGURES, b",").split())
    return {
        (figure.rstrip(b"0").rstrip(b".") if b"." in figure else figure).decode()
        for piece in pieces
        if len(figure := piece.strip(b".")) > 1
    }


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def overlap(first: set[str], second: set[str]) -> float:
    """The share of all their members that two sets have in common."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
