"""Decodes the JSON form of an export request.

Protobuf's own JSON parser is of no use here: it reads OTLP's hex ids as base64.
"""

import base64
from typing import Any

from misstep.model import Event
from misstep_ingest.otlp.span import Span
from misstep_ingest.rejection import Rejection
from misstep_ingest.times import to_ns
from misstep_ingest.values import as_number, as_text, dig, first

# Grafana Tempo exports the same list under "batches".
_SENDER_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)


def is_export_request(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(first(value, *_SENDER_KEYS), list)


def decode_json(request: Any) -> tuple[list[Span], list[Rejection]]:
    """Raises `ValueError` if the value is not an export request. A malformed span spoils only itself."""
    spans, rejections = [], []
    try:
        for sender in first(request, *_SENDER_KEYS) or ():
            resource = _attributes(dig(sender, "resource", "attributes"))
            for scoped in first(sender, *_SCOPE_KEYS) or ():
                scope = as_text(dig(scoped, "scope", "name"))
                for raw in scoped.get("spans") or ():
                    try:
                        spans.append(_span(raw, resource, scope))
                    except _MALFORMED as error:
                        trace_id = as_text(dig(raw, "traceId")).lower()
                        alone = {"resource": sender.get("resource"), "scopeSpans": [{"spans": [raw]}]}
                        content = {"resourceSpans": [alone]}
                        rejections.append(Rejection(f"malformed span: {error}", [trace_id], content))
    except _MALFORMED:
        shape = '{"resourceSpans": [{"resource": ..., "scopeSpans": [{"spans": [...]}]}]}'
        raise ValueError(f"not an OTLP JSON export request, which has the form {shape}") from None
    return spans, rejections


def _span(raw: dict[str, Any], resource: dict[str, Any], scope: str) -> Span:
    trace_id = _id(first(raw, "traceId", "trace_id"))
    status = raw.get("status") or {}
    failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR", "ERROR")
    dropped = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount")
    return Span(
        trace_id,
        _id(first(raw, "spanId", "span_id")),
        _id(first(raw, "parentSpanId", "parent_span_id")),
        as_text(raw.get("name")),
        _time(first(raw, "startTimeUnixNano", "start_time_unix_nano")),
        _time(first(raw, "endTimeUnixNano", "end_time_unix_nano")),
        _attributes(raw.get("attributes")),
        resource,
        scope,
        failed,
        as_text(status.get("message")) if failed else "",
        any(int(raw.get(key) or 0) for key in dropped),
        [
            Event(
                as_text(event.get("name")),
                _time(first(event, "timeUnixNano", "time_unix_nano")),
                _attributes(event.get("attributes")),
            )
            for event in raw.get("events") or ()
        ],
        [
            _id(first(link, "spanId", "span_id"))
            for link in raw.get("links") or ()
            if _id(first(link, "traceId", "trace_id")) == trace_id
        ],
    )


def _id(text: str | None) -> str:
    """Hex, or base64 as some senders have it: 24 characters for a trace and 12 for a span."""
    if not text:
        return ""
    try:
        return (base64.b64decode(text, b"-_") if len(text) in (12, 24) else bytes.fromhex(text)).hex()
    except ValueError:
        raise ValueError(f"the id {text[:40]!r} is neither hex nor base64") from None


def _time(value: Any) -> int:
    try:
        return int(value or 0)
    except ValueError:
        return to_ns(value)


def _attributes(pairs: Any) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in pairs or ()}


def _value(value: Any) -> Any:
    for kind, held in (value or {}).items():
        if kind in ("stringValue", "boolValue", "bytesValue", "string_value", "bool_value", "bytes_value"):
            return held
        if kind in ("intValue", "int_value"):
            return int(held)
        if kind in ("doubleValue", "double_value"):
            return as_number(held)
        if kind in ("arrayValue", "array_value"):
            return [_value(item) for item in held.get("values") or ()]
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(held.get("values"))
    return None
