"""The OTLP/HTTP receiver."""

from fastapi import HTTPException, Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from misstep_api.receiving import receive
from misstep_api.web.otlp_replies import JSON, LANGFUSE_PATH, OTLP_PATH, PROTOBUF, media_type, reply
from misstep_api.web.routing import Router

router = Router("Ingestion", prefix="")

_CONTENT = {"content": {PROTOBUF: {}, JSON: {"schema": {"type": "object"}}}}
_REFUSED = {"description": "A `google.rpc.Status`. Send again after 429 and 503 only.", **_CONTENT}
_DESCRIPTION = {
    "requestBody": {"required": True, **_CONTENT},
    "responses": {"4XX": _REFUSED, "503": _REFUSED},
}


@router.post(OTLP_PATH, access="ingest", openapi_extra=_DESCRIPTION)
@router.post(
    LANGFUSE_PATH, access="ingest", openapi_extra=_DESCRIPTION, operation_id="export_langfuse_traces"
)
async def export_traces_by_otlp(request: Request) -> Response:
    """Takes spans as protobuf or JSON, plain or gzipped, and answers once they are durable."""
    given = media_type(request)
    if given not in (JSON, PROTOBUF, "application/protobuf"):
        raise HTTPException(415, f"the content type must be {PROTOBUF} or {JSON}")
    receipt = await receive(request, "otlp-json" if given == JSON else "otlp-protobuf")
    answer = ExportTraceServiceResponse()
    if receipt.rejected:
        answer.partial_success.rejected_spans = len(receipt.rejected)
        answer.partial_success.error_message = "; ".join(list(dict.fromkeys(receipt.rejected))[:3])
    return reply(request, answer)
