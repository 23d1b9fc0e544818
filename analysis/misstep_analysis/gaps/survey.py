"""Gathers the unanswered questions, and keeps their topics in the store."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from misstep_analysis.digests import Digest, KeptDigest
from misstep_analysis.embedding import Embedder
from misstep_analysis.gaps.tickets import KnowledgeGap, draft_entry
from misstep_analysis.gaps.topics import gist, sort_into_topics, terms
from misstep_storage.contract import NotFound, Page, Store, TraceFilter
from misstep_storage.summary import Summary

_EVERYTHING = TraceFilter()
_KIND = "knowledge_gap"
_MOST_RUNS = 20_000
_MOST_WORDINGS = 5000
_MOST_GAPS, _MOST_QUESTIONS, _MOST_KEYWORDS = 1000, 50, 5


def list_gaps(
    store: Store,
    embedder: Embedder,
    limit: int | None = None,
    cursor: str | None = None,
    where: TraceFilter = _EVERYTHING,
) -> Page[KnowledgeGap]:
    """Most asked first, as of the latest analysis. Under a filter, worked out now."""
    digest = _kept(store).get() if where == _EVERYTHING else _survey(store, embedder, where)[0]
    return digest.page(limit, cursor)


def get_gap(store: Store, embedder: Embedder, gap_id: str, where: TraceFilter = _EVERYTHING) -> KnowledgeGap:
    for gap in list_gaps(store, embedder, where=where).items:
        if gap.id == gap_id:
            return gap
    raise NotFound(f"no knowledge gap has the id {gap_id}")


def refresh_gaps(store: Store, embedder: Embedder) -> None:
    tallies = store.tally(TraceFilter(finding=_KIND), ["outcome"])
    totals = sorted((tally.outcome, tally.count, round(tally.tokens)) for tally in tallies)
    source = repr((totals, embedder.name, bool(totals) and embedder.available()))
    _kept(store).refresh(source, lambda: _survey(store, embedder, _EVERYTHING))


def _kept(store: Store) -> KeptDigest[KnowledgeGap]:
    return KeptDigest(store, "knowledge_gaps", Digest[KnowledgeGap])


def _survey(store: Store, embedder: Embedder, where: TraceFilter) -> tuple[Digest[KnowledgeGap], list[str]]:
    runs = list(store.summaries(replace(where, finding=_KIND), _MOST_RUNS))
    askers: dict[str, list[Summary]] = defaultdict(list)
    for run in runs:
        if question := _question(run):
            askers[gist(question)].append(run)
    commonest = sorted(askers, key=lambda wording: -len(askers[wording]))[:_MOST_WORDINGS]
    topics = sort_into_topics(
        store, embedder, {wording: askers[wording][0].trace_id for wording in commonest}
    )
    gaps = sorted((_gap(topic, askers) for topic in topics), key=lambda gap: (-gap.count, gap.title))
    del gaps[_MOST_GAPS:]
    _carry_ids(_kept(store).get().items, gaps)
    covered = sum(gap.count for gap in gaps)
    note = (
        f"{covered:,} unanswered questions in {len(gaps):,} topics." if runs else "No search came back empty."
    )
    if len(runs) == _MOST_RUNS or len(askers) > _MOST_WORDINGS:
        note += f" Covers the {_MOST_WORDINGS:,} commonest wordings in the latest {_MOST_RUNS:,} such runs."
    if len(askers) > 1 and not embedder.available():
        note += f" Questions were grouped by their words alone: {embedder.problem}."
    return Digest(gaps, note), [trace_id for gap in gaps for trace_id in gap.example_trace_ids]


def _carry_ids(before: Sequence[KnowledgeGap], gaps: Sequence[KnowledgeGap]) -> None:
    """A topic keeps its id while its runs come and go, and has the same under any filter."""
    known = {gist(question): gap.id for gap in before for question in gap.questions}
    free = set(known.values())
    for gap in gaps:
        earlier = (known.get(gist(question)) for question in gap.questions)
        gap.id = next((one for one in earlier if one and one in free), gap.id)
        free.discard(gap.id)


def _question(run: Summary) -> str:
    return (run.origin.question if run.origin else None) or run.task


def _gap(topic: Sequence[str], askers: Mapping[str, list[Summary]]) -> KnowledgeGap:
    runs = [run for wording in topic for run in askers[wording]]
    # The title is among those shown, so that its run is cited.
    shown = sorted(topic[:_MOST_QUESTIONS], key=lambda wording: -len(askers[wording]))
    title, questions = _question(askers[topic[0]][0]), [_question(askers[wording][0]) for wording in shown]
    shared = Counter(term for wording in shown for term in sorted(terms(wording)))
    keywords = [term for term, count in shared.most_common(_MOST_KEYWORDS) if 3 * count > len(shown)]
    first = min(runs, key=lambda run: (run.start_ns, run.trace_id))
    origins = (run.signature for run in runs if run.signature and run.signature.kind == _KIND)
    return KnowledgeGap(
        # With the count, so that the parts of a topic that splits get different ids.
        id=hashlib.blake2b(f"{first.trace_id} {len(runs)}".encode(), digest_size=5).hexdigest(),
        title=title,
        count=len(runs),
        users=len({run.user_id for run in runs} - {None}),
        keywords=keywords,
        questions=questions,
        tools=sorted({signature.tool for signature in origins if signature.tool}),
        first_seen_ns=first.start_ns,
        last_seen_ns=max(run.start_ns for run in runs),
        example_trace_ids=[askers[wording][0].trace_id for wording in shown],
        draft=draft_entry(title, questions, keywords),
    )
