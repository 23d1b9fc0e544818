"""Decodes the binary form of an export request."""

import base64
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from misstep.model import Event
from misstep_ingest.otlp.span import Span

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR


def decode_protobuf(body: bytes) -> list[Span]:
    """Raises `ValueError` if the bytes are not an export request."""
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise ValueError(f"not an OTLP protobuf export request: {error}") from None
    spans = []
    for sender in request.resource_spans:
        resource = _attributes(sender.resource.attributes)
        for scoped in sender.scope_spans:
            scope = scoped.scope.name
            spans += [_span(raw, resource, scope) for raw in scoped.spans]
    return spans


def _span(raw: trace_pb2.Span, resource: dict[str, Any], scope: str) -> Span:
    span = Span(
        raw.trace_id.hex(),
        raw.span_id.hex(),
        raw.parent_span_id.hex(),
        raw.name,
        raw.start_time_unix_nano,
        raw.end_time_unix_nano,
        _attributes(raw.attributes[:]),  # A slice is walked faster than the field itself.
        resource,
        scope,
    )
    if raw.status.code == _ERROR:
        span.failed, span.status_message = True, raw.status.message
    if raw.dropped_attributes_count or raw.dropped_events_count:
        span.cut = True
    if raw.events:
        span.events = [
            Event(event.name, event.time_unix_nano, _attributes(event.attributes)) for event in raw.events
        ]
    if raw.links:
        span.links = [link.span_id.hex() for link in raw.links if link.trace_id == raw.trace_id]
    return span


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    # Nearly every value is a string or an integer, and trying those is faster than asking which it is.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs
    }


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [item.string_value or _value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    return getattr(value, kind) if kind else None
