"""Reading and annotating traces, for the REST API, the command line and the console alike."""

import time
from collections.abc import Iterator, Sequence
from itertools import batched

import msgspec

from misstep.model import Fragment, Step, TraceInfo, Update
from misstep_analysis.backlog import diagnose_batch, diagnose_pending, summary_of
from misstep_analysis.calls import resolve
from misstep_api.filters import Filters
from misstep_api.wiring import Services
from misstep_storage.contract import BadRequest, NotFound, Page, SearchHit, Store, StoredTrace
from misstep_storage.summary import Summary

_COVERAGE = "Covers hot traces; one that was moved to the cold tier still opens by its id."
_SMALL_BACKLOG = 200
_EXPORT_PAGE = 200


class TraceDetail(Summary, kw_only=True):
    """A trace's diagnosis, with its facts and steps."""

    info: TraceInfo
    cold: bool
    steps: list[Step]


def list_traces(services: Services, filters: Filters, limit: int, cursor: str | None = None) -> Page[Summary]:
    store = services.store
    note = _COVERAGE + _catch_up(store, filters)
    page = store.list_traces(filters.resolve(services), limit, cursor)
    awaited = store.read([row.trace_id for row in page.items if row.summary is None])
    fresh = {stored.content.trace_id: summary_of(stored) for stored in awaited}
    summaries = [summary for row in page.items if (summary := row.summary or fresh.get(row.trace_id))]
    return Page(items=with_patterns(services, summaries), next=page.next, note=note)


def get_trace(services: Services, trace_id: str) -> TraceDetail:
    stored = _stored(services.store, trace_id)
    [summary] = with_patterns(services, [summary_of(stored)])
    trace = resolve(stored.trace())
    return TraceDetail(
        **msgspec.structs.asdict(summary), info=trace.info, cold=bool(stored.cold_location), steps=trace.steps
    )


def spelled_out(detail: TraceDetail) -> TraceDetail:
    """The detail with every field of every step, so that clients need not know the defaults."""
    return msgspec.structs.replace(detail, steps=list(map(msgspec.structs.asdict, detail.steps)))


def search_traces(
    services: Services, text: str, filters: Filters, limit: int, cursor: str | None = None
) -> Page[SearchHit]:
    note = _COVERAGE + _catch_up(services.store, filters)
    page = services.store.search(text, filters.resolve(services), limit, cursor)
    page.note = f"{note} {page.note or ''}".strip()
    return page


def annotate(services: Services, trace_id: str, facts: TraceInfo) -> None:
    """Records feedback, an outcome or a corrected origin. The trace need not have arrived yet."""
    if facts == TraceInfo():
        raise BadRequest("nothing to record: give an outcome, a score, a comment, a value or an origin step")
    if facts.origin_step_id and all(
        step.step_id != facts.origin_step_id for step in get_trace(services, trace_id).steps
    ):
        raise BadRequest(f"trace {trace_id} has no step {facts.origin_step_id}")
    services.pipeline.accept([Fragment(trace_id, updates=[Update(trace_id, time.time_ns(), facts)])])


def export_traces(services: Services, filters: Filters) -> Iterator[bytes]:
    """Matching traces, hot or cold, as lines that `misstep import` reads back."""
    store, where = services.store, filters.resolve(services)
    services.settle()
    diagnose_pending(store)

    def lines() -> Iterator[bytes]:
        encoder, trace_ids = msgspec.json.Encoder(), (summary.trace_id for summary in store.summaries(where))
        for batch in batched(trace_ids, _EXPORT_PAGE):
            yield encoder.encode_lines([stored.content for stored in store.read(batch)])

    return lines()


def with_patterns(services: Services, summaries: Sequence[Summary]) -> list[Summary]:
    """Fills in each failure's current pattern."""
    pattern_ids = services.patterns.pattern_ids([s.signature.fingerprint for s in summaries if s.signature])
    for summary in summaries:
        summary.pattern_id = pattern_ids.get(summary.signature.fingerprint) if summary.signature else None
    return list(summaries)


def _stored(store: Store, trace_id: str) -> StoredTrace:
    # OTLP ids are kept in lower case, whatever case the sender used.
    found = store.read([trace_id, trace_id.lower()])
    if not found:
        raise NotFound(f"no trace has the id {trace_id}")
    return found[0]


def _catch_up(store: Store, filters: Filters) -> str:
    """Filters see diagnosed traces only, so clear a small backlog, and own up to a large one."""
    if filters == Filters(since=filters.since, until=filters.until):
        return ""
    backlog = store.backlog()
    if backlog > _SMALL_BACKLOG:
        return f" {backlog} traces await diagnosis, and may match once they have it."
    if backlog:
        diagnose_batch(store, limit=backlog)
    return ""
