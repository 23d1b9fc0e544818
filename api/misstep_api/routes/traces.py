"""Listing, reading, searching, annotating and exporting traces."""

from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct

from misstep.model import Feedback, Outcome, TraceInfo
from misstep_api import traces
from misstep_api.filters import Filters
from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_storage.contract import Page, SearchHit
from misstep_storage.summary import Summary

router = Router("Traces")

FiltersDep = Annotated[Filters, Depends()]


class Verdict(Struct, forbid_unknown_fields=True):
    """What became known after the run. A score under 0.5 says that it failed."""

    outcome: Outcome | None = None
    score: Annotated[float, Meta(ge=0, le=1)] | None = None
    comment: Annotated[str, Meta(max_length=10_000)] | None = None
    business_value: float | None = None


class Origin(Struct, forbid_unknown_fields=True):
    """The step where a person says the failure began."""

    step_id: Annotated[str, Meta(min_length=1)]


class Recorded(Struct):
    trace_id: str


@router.get("/traces")
def list_traces(
    services: ServicesDep, filters: FiltersDep, limit: Limit = 100, cursor: Cursor = None
) -> Page[Summary]:
    """Traces, newest first. Times are ISO 8601, or an age such as `24h`."""
    return traces.list_traces(services, filters, limit, cursor)


@router.get("/traces/{trace_id}")
def get_trace(services: ServicesDep, trace_id: str) -> traces.TraceDetail:
    """One trace, hot or cold, with its steps."""
    return traces.spelled_out(traces.get_trace(services, trace_id))


@router.post("/traces/{trace_id}/feedback", access="ingest")
def give_feedback(services: ServicesDep, trace_id: str, verdict: Verdict) -> Recorded:
    """States a run's outcome, score or value. It may come before the run's steps do."""
    feedback = Feedback(verdict.score, verdict.comment)
    facts = TraceInfo(
        outcome=verdict.outcome,
        feedback=None if feedback == Feedback() else feedback,
        business_value=verdict.business_value,
    )
    traces.annotate(services, trace_id, facts)
    return Recorded(trace_id)


@router.post("/traces/{trace_id}/origin")
def correct_origin(services: ServicesDep, trace_id: str, origin: Origin) -> Recorded:
    """Names the step where the failure truly began. This outranks Misstep's own suspects."""
    traces.annotate(services, trace_id, TraceInfo(origin_step_id=origin.step_id))
    return Recorded(trace_id)


@router.get("/search")
def search(
    services: ServicesDep,
    filters: FiltersDep,
    q: Annotated[str, Query(description="Words that must all occur in one step.")],
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Page[SearchHit]:
    """Full-text search over inputs, outputs, reasoning and errors."""
    return traces.search_traces(services, q, filters, limit, cursor)


@router.get(
    "/export", response_class=StreamingResponse, responses={200: {"content": {"application/x-ndjson": {}}}}
)
def export(services: ServicesDep, filters: FiltersDep) -> StreamingResponse:
    """Every matching trace, hot or cold, as JSON Lines that `misstep import` reads."""
    return StreamingResponse(traces.export_traces(services, filters), media_type="application/x-ndjson")
