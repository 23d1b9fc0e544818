"""What the routes that receive steps share: limits, back-pressure, inflation and the use of two cores."""

import contextlib
import logging
import threading
from collections.abc import Iterator

import anyio
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from misstep_api import heavy_work
from misstep_api.activity import Activity
from misstep_api.wiring import Services
from misstep_ingest import metrics
from misstep_ingest.admission import Admission, Refusal, check_size, inflate
from misstep_ingest.pipeline import Receipt
from misstep_ingest.preparing import Form
from misstep_storage.contract import BadRequest, StoreUnavailable

# Enough to overlap one request's decoding with another's write. More would only add memory.
_THREADS = 4
_TURN_SECONDS = 0.1
# A smaller request is stored in less time than it takes to hand over, and a larger is too costly to copy.
_SIDECAR_BYTES = range(2**16, 2**23)

log = logging.getLogger(__name__)


class Receiver:
    def __init__(self, services: Services, activity: Activity) -> None:
        self.activity = activity
        self._services = services
        self._pipeline = services.pipeline
        self._settings = services.preparer.settings
        self._admission = Admission(self._settings)
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._own_turn = threading.Lock()
        self._sidecar_turn = threading.Lock()
        if services.sidecar:
            threading.Thread(target=self._warm_up_sidecar, name="warm-up", daemon=True).start()

    async def receive(self, request: Request, form: Form) -> Receipt:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        self._admission.admit()
        check_size(int(request.headers.get("content-length", 0)), self._settings)
        chunks, held = [], 0
        try:
            async for chunk in request.stream():
                self._admission.hold(len(chunk), held)
                held += len(chunk)
                chunks.append(chunk)
            body, chunks = b"".join(chunks), []
            receipt = await anyio.to_thread.run_sync(
                self._accept, body, encoding, form, limiter=self._threads
            )
        finally:
            self._admission.release(held)
        self._admission.charge(receipt.accepted + len(receipt.rejected))
        return receipt

    def _accept(self, body: bytes, encoding: str, form: Form) -> Receipt:
        body = inflate(body, encoding, self._settings)
        worth_sharing = self._services.sidecar and self.activity.needs_help() and len(body) in _SIDECAR_BYTES
        if worth_sharing:
            with _turn(self._sidecar_turn, wait=0) as is_free:
                if is_free:
                    return self._services.offload(heavy_work.write_request, body, form).acknowledge()
        # Requests take turns, so that one computes while another is written. Sharing the interpreter, they
        # would finish together and leave it idle. A long one is not waited out.
        with _turn(self._own_turn, wait=_TURN_SECONDS):
            prepared = self._pipeline.preparer.request(body, form)
        return self._pipeline.write(prepared).acknowledge()

    def _warm_up_sidecar(self) -> None:
        with self._sidecar_turn, contextlib.suppress(StoreUnavailable):
            self._services.offload(heavy_work.warm_up)


@contextlib.contextmanager
def _turn(lock: threading.Lock, wait: float) -> Iterator[bool]:
    """Holds the lock for the block if it comes free in time, and says whether it did."""
    taken = lock.acquire(timeout=wait)
    try:
        yield taken
    finally:
        if taken:
            lock.release()


async def receive(request: Request, form: Form) -> Receipt:
    """Returns once the request's good steps are durable."""
    receiver: Receiver = request.app.state.receiver
    try:
        with receiver.activity:
            return await receiver.receive(request, form)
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
