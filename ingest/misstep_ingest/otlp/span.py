"""A span, whichever encoding or export it came from."""

from typing import Any

from msgspec import Struct

from misstep.model import Event


class Span(Struct, gc=False):
    """Ids are lower-case hex. Spans of one sender share one `resource`, which must not be changed."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    resource: dict[str, Any]
    scope: str = ""
    failed: bool = False
    status_message: str = ""
    # The sender dropped attributes or events to stay within its limits.
    cut: bool = False
    events: list[Event] | None = None
    # Spans of the same trace that this one links to.
    links: list[str] | None = None


def check_ids(trace_id: str, span_id: str) -> str | None:
    """Why the ids are invalid, if they are."""
    if len(trace_id) != 32 or trace_id == "00000000000000000000000000000000":
        return "the trace id must be 16 bytes, not all zero"
    if len(span_id) != 16 or span_id == "0000000000000000":
        return "the span id must be 8 bytes, not all zero"
    return None
