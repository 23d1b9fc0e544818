"""Search by meaning, similar failures and comparison, for the REST API, the command line and the console."""

from misstep.model import Trace
from misstep_analysis.investigation import comparison, search
from misstep_analysis.review import ReviewReport, ReviewSettings, review_patterns
from misstep_api.filters import Filters
from misstep_api.traces import TraceDetail, get_trace
from misstep_api.wiring import Services
from misstep_storage.contract import Page


def search_meaning(services: Services, query: str, filters: Filters, limit: int) -> Page[search.Match]:
    return search.search(services.store, services.embedder, query, filters.resolve(services), limit)


def similar_failures(services: Services, trace_id: str, limit: int) -> Page[search.Match]:
    return search.similar_failures(services.store, services.embedder, get_trace(services, trace_id), limit)


def compare(services: Services, trace_id: str, other_id: str | None = None) -> comparison.Comparison:
    mine = get_trace(services, trace_id)
    return align(mine, counterpart(services, mine, other_id))


def counterpart(services: Services, run: TraceDetail, other_id: str | None) -> TraceDetail:
    """With no `other_id`, the nearest successful run."""
    return get_trace(services, other_id or comparison.nearest_success(services.store, services.embedder, run))


def align(mine: TraceDetail, theirs: TraceDetail) -> comparison.Comparison:
    return comparison.compare(*(Trace(one.trace_id, one.info, one.steps) for one in (mine, theirs)))


def review(services: Services) -> ReviewReport:
    return review_patterns(services.store, services.configured(ReviewSettings, "MISSTEP_LLM_"))
