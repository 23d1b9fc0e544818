"""Builds OTLP requests for the tests."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from misstep.assembly import assemble, split_by_trace
from misstep_analysis.calls import resolve
from misstep_ingest.otlp.requests import read_request

TRACE = "0af7651916cd43dd8448eb211c80319c"
T0 = 1_780_000_000 * 10**9
JSON = {"content-type": "application/json"}
PROTOBUF = {"content-type": "application/x-protobuf"}


def span_id(number):
    return f"{number:016x}"


def any_value(value):
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, tuple):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def pairs(attributes):
    """Tuples become arrays, while lists and objects become JSON text."""
    return [{"key": key, "value": any_value(value)} for key, value in (attributes or {}).items()]


def span(number, parent=None, name="work", attributes=None, *, at=None, error=None, events=(), **fields):
    """`at` is the start and end in seconds. By default a root surrounds spans that follow in turn."""
    start, end = at or ((number, number + 0.5) if parent else (0, 20_000))
    return {
        "traceId": TRACE,
        "spanId": span_id(number),
        "parentSpanId": span_id(parent) if parent else "",
        "name": name,
        "startTimeUnixNano": str(T0 + int(start * 1e9)),
        "endTimeUnixNano": str(T0 + int(end * 1e9)),
        "attributes": pairs(attributes),
        "events": [{"name": event, "attributes": pairs(held)} for event, held in events],
        "status": {} if error is None else {"code": 2, "message": error},
        **fields,
    }


def raised(kind, message=""):
    return [("exception", {"exception.type": kind, "exception.message": message})]


def agent(number, parent=None, name="support", attributes=None, **fields):
    known = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(number, parent, f"invoke_agent {name}", known | (attributes or {}), **fields)


def chat(number, parent, tokens=(10, 2), attributes=None, **fields):
    known = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    if tokens:
        known |= {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]}
    return span(number, parent, "chat gpt-4o", known | (attributes or {}), **fields)


def tool(number, parent, name="lookup", attributes=None, **fields):
    known = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(number, parent, f"execute_tool {name}", known | (attributes or {}), **fields)


def request(*spans, resource=None):
    """A span may name its instrumentation under `scope`."""
    scoped = [{"scope": {"name": one.get("scope", "tests")}, "spans": [one]} for one in spans]
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource)}, "scopeSpans": scoped}]}


def with_base64_ids(body):
    body = json.loads(json.dumps(body))
    for scoped in body["resourceSpans"][0]["scopeSpans"]:
        for key in ("traceId", "spanId", "parentSpanId"):
            scoped["spans"][0][key] = base64.b64encode(bytes.fromhex(scoped["spans"][0][key])).decode()
    return body


def as_protobuf(body):
    message = ParseDict(with_base64_ids(body), ExportTraceServiceRequest(), ignore_unknown_fields=True)
    return message.SerializeToString()


def mapped(one, resource=None):
    """The step for one span, which must be the same in both encodings."""
    body = request(one, resource=resource)
    ([step], _), ([binary], _) = read_request(body), read_request(as_protobuf(body))
    assert step == binary
    return step


def resolved(*spans):
    steps, _ = read_request(request(*spans))
    return resolve(assemble(TRACE, split_by_trace(steps)))


def send(client, *spans, resource=None):
    body = json.dumps(request(*spans, resource=resource))
    return client.post("/v1/traces", content=body, headers=JSON).raise_for_status()


def fetch(client, trace_id=TRACE):
    return client.get(f"/api/v1/traces/{trace_id}").raise_for_status().json()
