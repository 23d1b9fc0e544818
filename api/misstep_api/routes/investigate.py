"""Search by meaning, similar failures, comparison with a success, and the optional LLM."""

from typing import Annotated

from fastapi import Depends, Query

from misstep_analysis.investigation.comparison import Comparison
from misstep_analysis.investigation.search import Match
from misstep_analysis.review import ReviewReport
from misstep_api import investigations
from misstep_api.filters import Filters
from misstep_api.web.routing import Limit, Router, ServicesDep
from misstep_storage.contract import Page

router = Router("Investigation")


@router.get("/semantic-search")
def semantic_search(
    services: ServicesDep,
    filters: Annotated[Filters, Depends()],
    q: Annotated[str, Query(description="What to look for, in any words.")],
    limit: Limit = 20,
) -> Page[Match]:
    """Tasks, reasoning and conclusions nearest in meaning, best first. `note` says what was covered."""
    return investigations.search_meaning(services, q, filters, limit)


@router.get("/traces/{trace_id}/similar")
def similar_failures(services: ServicesDep, trace_id: str, limit: Limit = 20) -> Page[Match]:
    """Other failures like this one, most alike first."""
    return investigations.similar_failures(services, trace_id, limit)


@router.get("/traces/{trace_id}/comparison")
def compare_traces(
    services: ServicesDep,
    trace_id: str,
    other: Annotated[str | None, Query(description="By default, the nearest successful run.")] = None,
) -> Comparison:
    """The run aligned with another, with their first divergence marked."""
    return investigations.compare(services, trace_id, other)


@router.post("/review")
def review_patterns(services: ServicesDep) -> ReviewReport:
    """Asks the configured LLM, if any, about the leading patterns that it has not yet seen."""
    return investigations.review(services)
