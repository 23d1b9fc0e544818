"""OTLP answers in the request's own encoding, and refuses with a `google.rpc.Status`."""

from collections.abc import Mapping

from fastapi import Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.exceptions import HTTPException

OTLP_PATH = "/v1/traces"
LANGFUSE_PATH = "/api/public/otel/v1/traces"
JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def reply(
    request: Request, message: Message, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    if media_type(request) == JSON:
        return Response(MessageToJson(message, indent=None), status, headers, JSON)
    return Response(message.SerializeToString(), status, headers, PROTOBUF)


def refusal(request: Request, error: HTTPException) -> Response:
    status = status_pb2.Status(
        code=_CODES.get(error.status_code, code_pb2.INVALID_ARGUMENT), message=error.detail
    )
    return reply(request, status, error.status_code, error.headers)
