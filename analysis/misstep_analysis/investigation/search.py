"""Search by meaning, and failures like a given one."""

import math
import time

from msgspec import Struct

from misstep_analysis.content import words
from misstep_analysis.embedding import Embedder
from misstep_analysis.investigation import passages
from misstep_analysis.investigation.passages import Passage
from misstep_analysis.patterns import PatternBook
from misstep_storage.contract import BadRequest, Page, SearchHit, Store, TraceFilter
from misstep_storage.summary import Summary

_LONGEST_QUERY = 1000
_KEYWORDS = 4
_TRACES_A_KEYWORD = 10
_BUSY_KEYWORD_SECONDS = 0.05
_LATEST_READ = 20
_STEPS_A_TRACE = 200
_LEAST_LIKENESS = 0.2


class Match(Struct, kw_only=True):
    """The best passage of one trace. `step_id` is null if that is the run's task."""

    trace_id: str
    step_id: str | None
    text: str
    score: float


def search(store: Store, embedder: Embedder, query: str, where: TraceFilter, limit: int) -> Page[Match]:
    """Best first. The page's note says what was covered."""
    keywords = sorted(words(query), key=lambda word: (-len(word), word))[:_KEYWORDS]
    if not keywords or len(query) > _LONGEST_QUERY:
        raise BadRequest(f"a search needs at least one word, in at most {_LONGEST_QUERY:,} characters")
    recent = passages.recent_passages(store, where)
    busy = len(recent) >= passages.RECENT
    hits = _keyword_hits(store, keywords, where, _BUSY_KEYWORD_SECONDS if busy else math.inf)
    opened = dict.fromkeys([hit.trace_id for hit in hits] + list(recent)[:_LATEST_READ])
    matched = {(hit.trace_id, step_id) for hit in hits for step_id in hit.step_ids}
    candidates = [passage for found in recent.values() for passage in found]
    for stored in store.read(list(opened)):
        steps = list(passages.from_steps(stored.trace()))
        candidates += sorted(steps, key=lambda one: (one.trace_id, one.step_id) not in matched)[
            :_STEPS_A_TRACE
        ]
    scores, caveat = passages.likeness(store, embedder, query, candidates, busy)
    note = (
        f"Covers the task and failing step of the latest {len(recent):,} runs, and the reasoning "
        f"and replies of {len(opened):,} that are newest or share a word with the query. {caveat}"
    )
    return Page(items=_best(candidates, scores, limit), note=note.strip())


def similar_failures(store: Store, embedder: Embedder, summary: Summary, limit: int) -> Page[Match]:
    """Failures of the same pattern first, by likeness of task; then others that went wrong in like words."""
    if not (summary.signature and summary.origin):
        raise BadRequest(f"trace {summary.trace_id} did not fail, so no failure is like it")
    book, fingerprint = PatternBook(store), summary.signature.fingerprint
    pattern_id = book.pattern_ids([fingerprint]).get(fingerprint)
    kin = tuple(book.fingerprints(pattern_id)) if pattern_id else (fingerprint,)
    filters = (TraceFilter(signatures=kin), TraceFilter(outcome="failure"))
    found = passages.latest(store, filters, passages.RECENT // 2)
    others = [(one, one.origin) for one in found if one.origin and one.trace_id != summary.trace_id]
    origins = [Passage(one.trace_id, origin.step_id, origin.text or one.name) for one, origin in others]
    tasks = [Passage(one.trace_id, None, one.task or one.name) for one, _ in others]
    busy = len(found) >= passages.RECENT // 2
    by_origin, caveat = passages.likeness(store, embedder, summary.origin.text or summary.name, origins, busy)
    by_task, _ = passages.likeness(store, embedder, summary.task or summary.name, tasks, busy)
    scores = [
        0.5 * bool(one.signature and one.signature.fingerprint in kin) + 0.35 * said + 0.15 * asked
        for (one, _), said, asked in zip(others, by_origin, by_task, strict=True)
    ]
    note = f"Compared with the latest {len(others):,} other failures. {caveat}"
    return Page(items=_best(origins, scores, limit), note=note.strip())


def _keyword_hits(store: Store, keywords: list[str], where: TraceFilter, seconds: float) -> list[SearchHit]:
    """Each search first indexes what has just arrived, so under heavy ingest only the first few are made."""
    deadline = time.monotonic() + seconds
    hits: list[SearchHit] = []
    for word in keywords:
        hits += store.search(word, where, _TRACES_A_KEYWORD).items
        if time.monotonic() > deadline:
            break
    return hits


def _best(candidates: list[Passage], scores: list[float], limit: int) -> list[Match]:
    best: dict[str, Match] = {}
    for score, passage in sorted(zip(scores, candidates, strict=True), key=lambda pair: -pair[0]):
        if score < _LEAST_LIKENESS or len(best) == limit:
            break
        match = Match(
            trace_id=passage.trace_id, step_id=passage.step_id, text=passage.text, score=round(score, 3)
        )
        best.setdefault(passage.trace_id, match)
    return list(best.values())
