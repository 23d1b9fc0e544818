"""What OTLP/HTTP asks of a receiver."""

import gzip
import json
import os
import subprocess
import sys

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from misstep_api.server import running_server
from misstep_api.wiring import open_services
from misstep_ingest.admission import Admission, Refusal
from misstep_ingest.settings import IngestSettings
from tests.ingest.spans import (
    JSON,
    PROTOBUF,
    TRACE,
    agent,
    as_protobuf,
    chat,
    fetch,
    request,
    send,
    span,
    with_base64_ids,
)

BODY = request(agent(1), chat(2, 1))
GZIP = {"content-encoding": "gzip"}


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (as_protobuf(BODY), PROTOBUF),
        (gzip.compress(as_protobuf(BODY)), PROTOBUF | GZIP),
        (gzip.compress(as_protobuf(BODY)[:9]) + gzip.compress(as_protobuf(BODY)[9:]), PROTOBUF | GZIP),
        (json.dumps(BODY), {"content-type": "Application/JSON; charset=utf-8"}),
        (json.dumps(BODY).replace(TRACE, TRACE.upper()), JSON),
        (json.dumps(with_base64_ids(BODY) | {"unknown": 1}), JSON),
        ([as_protobuf(BODY)[:20], as_protobuf(BODY)[20:]], PROTOBUF),
    ],
    ids=["protobuf", "gzip", "gzip members", "charset", "upper-case ids", "base64 ids", "chunked"],
)
def test_each_form_is_stored_and_answered_in_kind(client, content, headers):
    reply = client.post("/v1/traces", content=content, headers=headers)
    assert reply.status_code == 200
    assert reply.content == (b"" if "protobuf" in headers["content-type"] else b"{}")
    assert headers["content-type"].lower().startswith(reply.headers["content-type"])
    assert [step["step_id"] for step in fetch(client)["steps"]] == ["0000000000000001", "0000000000000002"]


def test_empty_requests_succeed(client):
    for content, headers in ((b"", PROTOBUF), (b"", JSON), (b"{}", JSON), (b"", PROTOBUF | GZIP)):
        assert client.post("/v1/traces", content=content, headers=headers).status_code == 200


def test_langfuse_sdk_path(client):
    client.post("/api/public/otel/v1/traces", content=as_protobuf(BODY), headers=PROTOBUF, auth=("pk", "sk"))
    assert fetch(client)["llm_calls"] == 1


def test_bad_spans_are_a_partial_success(client):
    body = request(agent(1), span(0, 1), span(3, 1, traceId="0" * 32), span(4, 1, traceId="ab"))
    reply = client.post("/v1/traces", content=as_protobuf(body), headers=PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(reply.content).partial_success
    assert (reply.status_code, partial.rejected_spans) == (200, 3)
    assert "span id" in partial.error_message
    malformed = send(client, span(5, 1, spanId="not hex"), span(6, 1, status=7), chat(7, 1)).json()
    assert malformed["partialSuccess"]["rejectedSpans"] == "2"
    assert fetch(client)["step_count"] == 2


def test_what_cannot_be_decoded_is_refused_with_a_status(client):
    for content, headers, status, cause in (
        (b"\xff\xff\xff", PROTOBUF, 400, "protobuf"),
        (b"plain", PROTOBUF | GZIP, 400, "gzip"),
        (gzip.compress(as_protobuf(BODY))[:-12], PROTOBUF | GZIP, 400, "cut short"),
        (b"x", PROTOBUF | {"content-encoding": "br"}, 415, "br"),
        (b"x", {"content-type": "text/plain"}, 415, "content type"),
    ):
        reply = client.post("/v1/traces", content=content, headers=headers)
        assert reply.status_code == status
        assert cause in Status.FromString(reply.content).message
    for content in ("{", "[1]", '{"resourceSpans": 3}', '{"resourceSpans": [3]}', "[" * 100_000, b"\xff"):
        reply = client.post("/v1/traces", content=content, headers=JSON)
        assert (reply.status_code, reply.json()["code"]) == (400, 3)


def test_limits_on_size_and_rate():
    limits = {"max_request_bytes": 50_000, "max_steps_per_second": 1}
    with (
        open_services(port=0, scheduler=False, **limits) as services,
        running_server(services) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        for path in ("/v1/traces", "/api/v1/steps"):
            for content, headers in ((b" " * 50_001, {}), (gzip.compress(b" " * 10**7), GZIP)):
                reply = client.post(path, content=content, headers=JSON | headers)
                assert reply.status_code == 413
                assert "MISSTEP_MAX_REQUEST_BYTES" in reply.text
        send(client, *(span(number, 1) for number in range(2, 100)))
        reply = client.post("/v1/traces", json=BODY)
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")


def test_admission_recovers_from_rate_and_from_waiting_input():
    now = [0.0]
    admission = Admission(IngestSettings(max_steps_per_second=10, max_waiting_bytes=100), lambda: now[0])
    admission.charge(30)
    with pytest.raises(Refusal, match="steps a second"):
        admission.admit()
    now[0] = 2.0
    admission.admit()
    admission.hold(150, held=0)
    with pytest.raises(Refusal, match="waiting") as refused:
        admission.hold(1, held=0)
    assert refused.value.status == 503
    admission.release(150)
    admission.hold(1, held=0)


def test_the_stock_exporter_needs_only_the_address(client, server_url):
    program = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("app")
try:
    with tracer.start_as_current_span("run") as root:
        print(format(root.get_span_context().trace_id, "032x"))
        with tracer.start_as_current_span("execute_tool lookup"):
            raise TimeoutError("no answer")
except TimeoutError:
    provider.shutdown()
"""
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": server_url, "NO_PROXY": "127.0.0.1"}
    trace_id = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()
    trace = fetch(client, trace_id)
    assert (trace["outcome"], trace["suspects"][0]["tool"]) == ("failure", "lookup")


def test_metrics_count_steps_and_refusals(client):
    send(client, agent(1))
    client.post("/v1/traces", content="{", headers=JSON)
    text = client.get("/metrics").text
    assert 'misstep_ingest_steps_total{source="otlp"}' in text
    assert 'misstep_ingest_refusals_total{status="400"}' in text
