"""What went wrong on the way in."""

from typing import Annotated, Literal

from fastapi import Form, Request, Response

from misstep_api.checks import run_checks
from misstep_api.console.pages import FORM, go_to, page_router, render
from misstep_api.web.routing import Cursor, ServicesDep
from misstep_storage.contract import BadRequest

router = page_router()


@router.get("/ingestion")
def ingestion(request: Request, services: ServicesDep, cursor: Cursor = None) -> Response:
    pipeline = services.pipeline
    return render(
        request,
        "ingestion",
        # They name the deployment's servers and folders.
        checks=run_checks(services) if request.state.role == "admin" else [],
        backlog=services.store.backlog(),
        drops=pipeline.drops.totals(),
        letter_count=pipeline.dead_letters.count(),
        page=pipeline.dead_letters.page(20, cursor),
    )


@router.post("/dead-letters/{letter_id}", **FORM)
def settle_letter(
    services: ServicesDep, letter_id: str, action: Annotated[Literal["replay", "delete"], Form()]
) -> Response:
    if action == "delete":
        services.pipeline.dead_letters.delete(letter_id)
    elif rejected := services.pipeline.replay(letter_id).rejected:
        raise BadRequest(f"It was rejected again: {rejected[0]}")
    return go_to("ingestion")
