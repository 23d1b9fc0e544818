"""The receiver of the SDK's batches."""

from fastapi import HTTPException, Request

from misstep_api.receiving import receive, retry_headers
from misstep_api.web.routing import Router, ServicesDep
from misstep_ingest.admission import Refusal
from misstep_ingest.pipeline import Pipeline, Receipt

router = Router("Ingestion")

_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


@router.post("/steps", access="ingest", openapi_extra=_BODY)
async def send_steps(request: Request, services: ServicesDep) -> Receipt:
    """Takes a batch in the trace model's JSON, plain or gzipped, and answers once it is durable."""
    try:
        return await receive(request, services, Pipeline.accept_batch)
    except Refusal as refusal:
        raise HTTPException(refusal.status, str(refusal), retry_headers(refusal)) from None
