"""The receiver of the SDK's batches."""

from fastapi import Request

from misstep_api.receiving import receive
from misstep_api.web.routing import Router
from misstep_ingest.pipeline import Receipt

router = Router("Ingestion")

_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


@router.post("/steps", access="ingest", openapi_extra=_BODY)
async def send_steps(request: Request) -> Receipt:
    """Takes a batch in the trace model's JSON, plain or gzipped, and answers once it is durable."""
    return await receive(request, "batch")
