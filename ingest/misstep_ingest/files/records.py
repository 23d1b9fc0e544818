"""The records of one file, however it was saved: compressed or not, as lines or pretty-printed."""

import gzip
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from misstep_ingest.values import load_json

MAX_DOCUMENT_CHARACTERS = 2**30

_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_VALUE_START = re.compile(r"[^\s,]")
_NEXT_RECORD = re.compile(r"^[{\[]", re.MULTILINE)
_decode_at = json.JSONDecoder(strict=False).raw_decode


class Record(NamedTuple):
    """`value` is decoded JSON, the bytes of a protobuf file, or the `ValueError` that says why not."""

    position: str
    value: Any


def read_records(path: Path, progress: Callable[[int], None]) -> Iterator[Record]:
    """JSON Lines are streamed. Raises `OSError`, `EOFError`, `zlib.error` or `ValueError`."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        head = stream.peek(4096)
        # An OTLP request opens with the byte of a line feed; text has no control bytes after it.
        if head[:1] == b"\n" and _BINARY.search(head):
            records: Iterable[Record] = [Record("", stream.read(MAX_DOCUMENT_CHARACTERS))]
        else:
            text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="surrogateescape")
            records = _read_text(text)
        done = 0
        for record in records:
            yield record
            if file.seekable():
                progress(file.tell() - done)
                done = file.tell()


def _read_text(text: io.TextIOWrapper) -> Iterator[Record]:
    lines = enumerate(iter(lambda: _within_limit(text.readline(MAX_DOCUMENT_CHARACTERS)), ""), start=1)
    filled = ((number, line) for number, line in lines if not line.isspace())
    for number, line in itertools.islice(filled, 1):
        opening = _read_line(number, line)
        if isinstance(opening.value, ValueError):
            yield from _read_document(_within_limit(line + text.read(MAX_DOCUMENT_CHARACTERS)), number)
        else:
            yield opening
            yield from itertools.starmap(_read_line, filled)


def _within_limit(text: str) -> str:
    if len(text) >= MAX_DOCUMENT_CHARACTERS:
        raise ValueError("one JSON document is larger than 1 GiB; save it as JSON Lines")
    return text


def _read_line(number: int, line: str) -> Record:
    try:
        return Record(f"line {number}", load_json(line) if _is_unicode(line) else _not_unicode())
    except ValueError as error:
        return Record(f"line {number}", _explain(error))


def _read_document(text: str, line: int) -> Iterable[Record]:
    """Values one after another. After a broken one, reading goes on at the next line that opens one."""
    offset = counted = 0
    while found := _VALUE_START.search(text, offset):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, offset = _decode_at(text, start)
        except RecursionError:
            yield Record(f"line {line}", ValueError("JSON is nested too deeply"))
            return
        except json.JSONDecodeError as error:
            if text[start] == "[":
                yield Record(f"line {line}", _whole_items(text, start))
                yield Record(f"line {line + text.count(chr(10), start, error.pos)}", _explain(error))
                return
            # Where the next record was swallowed, the fault lies in the line that this one began on.
            following = _NEXT_RECORD.search(text, start + 1)
            offset = following.start() if following else len(text)
            broken = line + text.count("\n", start, min(error.pos, len(text[:offset].rstrip())))
            yield Record(f"line {broken}", _explain(error))
        else:
            yield Record(f"line {line}", value if _is_unicode(text[start:offset]) else _not_unicode())


def _whole_items(text: str, start: int) -> list[Any]:
    """The items of a list up to the place where it is broken or cut short."""
    items, offset = [], start + 1
    while found := _VALUE_START.search(text, offset):
        try:
            item, offset = _decode_at(text, found.start())
        except ValueError:
            break
        items.append(item)
    return items


def _is_unicode(text: str) -> bool:
    return text.isascii() or not re.search("[\udc80-\udcff]", text)


def _not_unicode() -> ValueError:
    return ValueError("the text is not UTF-8; save the file as UTF-8")


def _explain(error: ValueError) -> ValueError:
    if isinstance(error, json.JSONDecodeError):
        return ValueError(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
    return error
