"""A pattern's page, and what people do there."""

from typing import Annotated, Literal

from fastapi import Form, Request, Response

from misstep_analysis.backlog import summary_of
from misstep_api.console.pages import FORM, go_to, page_router, render
from misstep_api.console.trends import trend
from misstep_api.web.routing import ServicesDep
from misstep_storage.contract import TraceFilter

router = page_router()

_MOST_MERGE_CHOICES = 100


@router.get("/patterns/{pattern_id}")
def pattern_page(request: Request, services: ServicesDep, pattern_id: str) -> Response:
    store, book = services.store, services.patterns
    pattern = book.get(pattern_id)
    failures = store.tally(TraceFilter(signatures=tuple(book.fingerprints(pattern.id))), ["hour", "project"])
    projects = {tally.project for tally in failures}
    runs = [
        tally
        for tally in store.tally(TraceFilter(), ["hour", "release", "project"], ["weight"])
        if tally.project in projects
    ]
    others = [other for other in book.ranked(_MOST_MERGE_CHOICES).items if other.id != pattern.id]
    return render(
        request,
        "pattern",
        pattern=pattern,
        trend=trend(runs, failures),
        releases=sorted({tally.release for tally in runs if tally.release}),
        examples=[summary_of(stored) for stored in store.read(pattern.example_trace_ids)],
        others=sorted(others, key=lambda other: other.tool != pattern.tool),
    )


@router.post("/patterns/{pattern_id}/status", **FORM)
def change_status(
    services: ServicesDep,
    pattern_id: str,
    action: Annotated[Literal["resolve", "ignore", "reopen"], Form()],
    release: Annotated[str, Form(max_length=200)] = "",
) -> Response:
    book = services.patterns
    if action == "resolve":
        book.resolve(pattern_id, release.strip())
    elif action == "ignore":
        book.ignore(pattern_id)
    else:
        book.reopen(pattern_id)
    return go_to("patterns", pattern_id)


@router.post("/patterns/{pattern_id}/merge", **FORM)
def merge(services: ServicesDep, pattern_id: str, other: Annotated[str, Form()]) -> Response:
    return go_to("patterns", services.patterns.merge(pattern_id, [other]).id)


@router.post("/patterns/{pattern_id}/split", **FORM)
def split(
    services: ServicesDep, pattern_id: str, fingerprint: Annotated[list[str] | None, Form()] = None
) -> Response:
    return go_to("patterns", services.patterns.split(pattern_id, fingerprint or []).id)
