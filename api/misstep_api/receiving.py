"""What the routes that receive steps share: limits, back-pressure and inflation."""

import logging
from collections.abc import Callable

import anyio
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from misstep_api.activity import Activity
from misstep_ingest import metrics
from misstep_ingest.admission import Admission, Refusal, check_size, inflate
from misstep_ingest.pipeline import Pipeline, Receipt
from misstep_storage.contract import BadRequest, StoreUnavailable

# Enough to overlap one request's decoding with another's write. More would only add memory.
_THREADS = 4

log = logging.getLogger(__name__)


class Receiver:
    def __init__(self, pipeline: Pipeline, activity: Activity) -> None:
        self.activity = activity
        self._pipeline = pipeline
        self._admission = Admission(pipeline.settings)
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def receive(self, request: Request, accept: Callable[[Pipeline, bytes], Receipt]) -> Receipt:
        settings = self._pipeline.settings
        encoding = request.headers.get("content-encoding", "").strip().lower()
        self._admission.admit()
        check_size(int(request.headers.get("content-length", 0)), settings)
        chunks, held = [], 0
        try:
            async for chunk in request.stream():
                self._admission.hold(len(chunk), held)
                held += len(chunk)
                chunks.append(chunk)
            body, chunks = b"".join(chunks), []
            receipt = await anyio.to_thread.run_sync(
                lambda: accept(self._pipeline, inflate(body, encoding, settings)),
                limiter=self._threads,
            )
        finally:
            self._admission.release(held)
        self._admission.charge(receipt.accepted + len(receipt.rejected))
        return receipt


async def receive(request: Request, accept: Callable[[Pipeline, bytes], Receipt]) -> Receipt:
    """Runs `accept` on the inflated body, in a thread."""
    receiver: Receiver = request.app.state.receiver
    try:
        with receiver.activity:
            return await receiver.receive(request, accept)
    except Refusal as error:
        refusal = error
    except (BadRequest, ClientDisconnect) as error:
        refusal = Refusal(400, str(error) or "the sender hung up")
    except StoreUnavailable as error:
        log.warning("steps were refused: %s", error)
        refusal = Refusal(503, str(error))
    metrics.REFUSED.labels(refusal.status).inc()
    raise HTTPException(
        refusal.status, str(refusal), {"Retry-After": "1"} if refusal.status in (429, 503) else None
    )
