"""Tells a record's format from its content, and reads it."""

from collections.abc import Iterable, Iterator
from typing import Any

from misstep.assembly import split_by_trace
from misstep.model import Fragment
from misstep_ingest.files.chat import ChatReader, find_messages
from misstep_ingest.files.langfuse import is_langfuse, read_langfuse
from misstep_ingest.files.native import is_native, read_native
from misstep_ingest.files.records import Record
from misstep_ingest.otlp.json import is_export_request
from misstep_ingest.otlp.requests import read_request

UNKNOWN = "not a trace: expected Misstep JSON, OTLP, a Langfuse export or a list of chat messages"


def read_record(value: Any, chats: ChatReader) -> Iterable[Fragment | str]:
    """Fragments, and the causes of any parts left out. Raises `ValueError` if nothing can be read."""
    if isinstance(value, ValueError):
        raise value
    if isinstance(value, bytes) or is_export_request(value):
        steps, rejections = read_request(value)
        return [*split_by_trace(steps), *(rejection.cause for rejection in rejections)]
    if is_native(value):
        return read_native(value)
    if is_langfuse(value):
        return split_by_trace(read_langfuse(value))
    if messages := find_messages(value):
        return [chats.read(value, messages)]
    raise ValueError(UNKNOWN)


def regroup(records: Iterable[Record]) -> Iterator[Record]:
    """One record for each run: lists of runs are split, and a file of one message a line is joined."""
    conversation: list[Record] = []
    for record in records:
        if find_messages([record.value]) and not _is_run(record.value):
            conversation.append(record)
        else:
            yield from _split(record)
    if conversation:
        yield Record(conversation[0].position, [record.value for record in conversation])


def _is_run(value: Any) -> bool:
    return is_export_request(value) or is_native(value) or is_langfuse(value) or bool(find_messages(value))


def _split(record: Record) -> list[Record]:
    held = record.value
    if isinstance(held, dict) and not _is_run(held):
        # An API's reply holds its runs under a key such as "data".
        lists = (value for value in held.values() if isinstance(value, list) and any(map(_is_run, value[:5])))
        held = next(lists, held)
    if not isinstance(held, list) or find_messages(held):
        return [record]
    prefix = "" if record.position == "line 1" else f"{record.position}, "
    return [Record(f"{prefix}record {number}", item) for number, item in enumerate(held, start=1)]
