"""The texts that search by meaning covers, and how they are scored against a query."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from msgspec.structs import replace

from misstep.model import Trace
from misstep_analysis.content import excerpt, overlap, text_of, words
from misstep_analysis.embedding import Embedder, VectorCache
from misstep_storage.contract import Store, TraceFilter
from misstep_storage.summary import Summary
from misstep_storage.words import UNSPACED_RUN

# The latest so many runs, and as many of the latest failures, are covered.
RECENT = 1000

_LENGTH = 300
# A few seconds of embedding for the background, and a fraction of one for a person who waits.
_BACKGROUND_BUDGET = 1000
_QUERY_BUDGET = 150
# A store with more runs than are covered has a server, which embeds in the background and must answer fast.
_BUSY_QUERY_BUDGET, _BUSY_QUERY_SECONDS = 8, 0.03


@dataclass(slots=True)
class Passage:
    """`step_id` is None for a run's task."""

    trace_id: str
    step_id: str | None
    text: str


def recent_passages(store: Store, where: TraceFilter) -> dict[str, list[Passage]]:
    """By trace, the latest failures first: the run's task, and what the origin of a failure said."""
    filters = [where] if where.outcome else [replace(where, outcome="failure"), where]
    return {one.trace_id: list(_from_summary(one)) for one in latest(store, filters, RECENT)}


def latest(store: Store, filters: Iterable[TraceFilter], limit: int) -> list[Summary]:
    """Up to `limit` runs for each filter in turn, each run once."""
    found = store.summaries_of_each([(where, limit) for where in filters])
    return list({one.trace_id: one for one in chain.from_iterable(found)}.values())


def _from_summary(summary: Summary) -> Iterator[Passage]:
    if summary.task:
        yield Passage(summary.trace_id, None, summary.task)
    if summary.origin and summary.origin.text:
        yield Passage(summary.trace_id, summary.origin.step_id, summary.origin.text)


def from_steps(trace: Trace) -> Iterator[Passage]:
    """Reasoning, conclusions and errors. Raw tool results are left to text search."""
    for step in trace.steps:
        said = text_of(step.output) if step.kind in ("llm", "agent", "user") else ""
        reason = step.decision.reason if step.decision else None
        for text in (step.reasoning, step.interpretation, reason, said, step.error and step.error.message):
            if text:
                yield Passage(trace.trace_id, step.step_id, excerpt(text, _LENGTH))


def embed_recent(store: Store, embedder: Embedder) -> int:
    """Embeds a bounded share of the covered texts that are new, and says how many."""
    if store.backlog() > RECENT:
        return 0  # The runs that await diagnosis are about to displace these.
    sources = _sources(chain.from_iterable(recent_passages(store, TraceFilter()).values()))
    kept = VectorCache(store, embedder)
    if sources and embedder.available():
        kept.vectors(sources, _BACKGROUND_BUDGET)
    return kept.embedded


def likeness(
    store: Store, embedder: Embedder, query: str, passages: Sequence[Passage], busy: bool
) -> tuple[list[float], str]:
    """Each passage's likeness to the query, up to 1, and a note if some were compared by words alone.

    `busy` says that the passages are only the latest of more.
    """
    asked = words(query)
    sources = _sources(passages)
    by_words = cache(lambda text: overlap(asked, words(text)) ** 0.5)
    scores: dict[str, float] = {}
    if not sources or not embedder.available():
        note = f"Texts were compared by their words, as {embedder.problem}." if sources else ""
    elif UNSPACED_RUN.search(query) and not embedder.multilingual:
        note = f"Texts were compared by their words, as {embedder.name} reads only English."
    else:
        kept = VectorCache(store, embedder)
        vectors = kept.recalled(sources)
        # Texts that share words with the query are the first to be embedded.
        new = sorted((text for text in sources if text not in vectors), key=by_words, reverse=True)
        began = time.perf_counter()
        wanted = embedder.embed([query])[0]
        budget = _affordable(time.perf_counter() - began) if busy else _QUERY_BUDGET
        vectors |= kept.vectors({text: sources[text] for text in new[:budget]})
        scores = {text: float(vector @ wanted) for text, vector in vectors.items()}
        waiting = len(sources) - len(vectors)
        note = f"{waiting:,} texts are not embedded yet, and were compared by their words." if waiting else ""
    return [scores[one.text] if one.text in scores else by_words(one.text) for one in passages], note


def _affordable(seconds_for_query: float) -> int:
    """A processor without int8 instructions, or a loaded one, takes several times as long for each text."""
    return min(math.ceil(_BUSY_QUERY_SECONDS / seconds_for_query), _BUSY_QUERY_BUDGET)


def _sources(passages: Iterable[Passage]) -> dict[str, str]:
    return {passage.text: passage.trace_id for passage in passages}
