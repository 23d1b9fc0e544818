"""The OTLP/HTTP receiver."""

from fastapi import Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from misstep_api.receiving import receive, retry_headers
from misstep_api.web.routing import Router, ServicesDep
from misstep_ingest.admission import Refusal

router = Router("Ingestion", prefix="")

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_CODES = {413: code_pb2.RESOURCE_EXHAUSTED, 429: code_pb2.RESOURCE_EXHAUSTED, 503: code_pb2.UNAVAILABLE}
_BODY = {"requestBody": {"required": True, "content": {_PROTOBUF: {}, _JSON: {}}}}


@router.post("/v1/traces", access="ingest", openapi_extra=_BODY)
# Where Langfuse's SDK sends.
@router.post("/api/public/otel/v1/traces", access="ingest", operation_id="export_langfuse_traces")
async def export_traces_by_otlp(request: Request, services: ServicesDep) -> Response:
    """Takes spans as protobuf or JSON, plain or gzipped, and answers once they are durable."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_json = media_type == _JSON
    try:
        if not is_json and media_type not in (_PROTOBUF, "application/protobuf"):
            raise Refusal(415, f"the content type must be {_PROTOBUF} or {_JSON}")
        receipt = await receive(
            request, services, lambda pipeline, body: pipeline.accept_otlp(body, is_json=is_json)
        )
    except Refusal as refusal:
        status = status_pb2.Status(
            code=_CODES.get(refusal.status, code_pb2.INVALID_ARGUMENT), message=str(refusal)
        )
        return _reply(status, is_json, refusal.status, retry_headers(refusal))
    reply = ExportTraceServiceResponse()
    if receipt.rejected:
        reply.partial_success.rejected_spans = len(receipt.rejected)
        reply.partial_success.error_message = "; ".join(list(dict.fromkeys(receipt.rejected))[:3])
    return _reply(reply, is_json, 200, {})


def _reply(message: Message, is_json: bool, status: int, headers: dict[str, str]) -> Response:
    body = MessageToJson(message, indent=None) if is_json else message.SerializeToString()
    return Response(body, status, headers, _JSON if is_json else _PROTOBUF)
