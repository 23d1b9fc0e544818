"""One shape for every refusal."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from msgspec import Struct
from starlette.exceptions import HTTPException

from misstep_api.web import otlp_replies
from misstep_storage.contract import BadRequest, NotFound, StoreUnavailable

log = logging.getLogger(__name__)


class Problem(Struct):
    """Why a request was refused."""

    detail: str


def explain_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, BadRequest, NotFound, StoreUnavailable):
        app.add_exception_handler(kind, _explain)


def as_refusal(error: Exception) -> HTTPException:
    """The status and message for one of the errors that routes raise."""
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, RequestValidationError):
        return HTTPException(
            400, "; ".join(f"{cause['loc'][-1]}: {cause['msg']}" for cause in error.errors())
        )
    if isinstance(error, StoreUnavailable):
        log.warning("store unavailable: %s", error)
        return HTTPException(503, str(error), {"Retry-After": "1"})
    return HTTPException(404 if isinstance(error, NotFound) else 400, str(error))


async def _explain(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    if request.url.path in (otlp_replies.OTLP_PATH, otlp_replies.LANGFUSE_PATH):
        return otlp_replies.refusal(request, refusal)
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
