"""What went wrong on the way in, without a look at the server's logs."""

from typing import Any

from fastapi import Response
from msgspec import Struct

from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_ingest.dead_letters import DeadLetter
from misstep_ingest.pipeline import Receipt
from misstep_storage.contract import Page

router = Router("Ingestion")


class IngestionStatus(Struct):
    """`sender_drops` is what SDKs report that they dropped, by reason."""

    dead_letters: int
    sender_drops: dict[str, int]


class Replay(Struct):
    """`content`, if given, is sent in place of the letter's own."""

    content: dict[str, Any] | None = None


@router.get("/ingestion")
def ingestion_status(services: ServicesDep) -> IngestionStatus:
    """How much input was rejected here or dropped by senders."""
    return IngestionStatus(services.pipeline.dead_letters.count(), services.pipeline.drops.totals())


@router.get("/dead-letters")
def list_dead_letters(services: ServicesDep, limit: Limit = 50, cursor: Cursor = None) -> Page[DeadLetter]:
    """Rejected input, redacted, with its cause."""
    return services.pipeline.dead_letters.page(limit, cursor)


@router.post("/dead-letters/{letter_id}/replay")
def replay_dead_letter(services: ServicesDep, letter_id: str, replay: Replay) -> Receipt:
    """Sends a letter again. It is deleted once all of it is stored."""
    return services.pipeline.replay(letter_id, replay.content)


@router.delete("/dead-letters/{letter_id}", status_code=204)
def delete_dead_letter(services: ServicesDep, letter_id: str) -> Response:
    """Gives a letter up."""
    letters = services.pipeline.dead_letters
    letters.delete(letters.get(letter_id).id)
    return Response(status_code=204)
