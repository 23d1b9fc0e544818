"""One shape for every refusal."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from msgspec import Struct

from misstep_storage.contract import BadRequest, NotFound, StoreUnavailable

log = logging.getLogger(__name__)


class Problem(Struct):
    """Why a request was refused."""

    detail: str


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(BadRequest)
    async def bad_request(_: Request, error: BadRequest) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = (f"{cause['loc'][-1]}: {cause['msg']}" for cause in error.errors())
        return JSONResponse({"detail": "; ".join(causes)}, 400)

    @app.exception_handler(NotFound)
    async def not_found(_: Request, error: NotFound) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 404)

    @app.exception_handler(StoreUnavailable)
    async def unavailable(_: Request, error: StoreUnavailable) -> JSONResponse:
        log.warning("store unavailable: %s", error)
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "2"})
