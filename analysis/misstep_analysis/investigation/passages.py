"""The texts that search by meaning covers, and how they are scored against a query."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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
_BUSY_QUERY_BUDGET = 8


@dataclass(slots=True)
class Passage:
    """`step_id` is None for a run's task."""

    trace_id: str
    step_id: str | None
    text: str


def recent_passages(store: Store, where: TraceFilter) -> dict[str, list[Passage]]:
    """By trace, the latest failures first: the run's task, and what the origin of a failure said."""
    failures = () if where.outcome else store.summaries(replace(where, outcome="failure"), RECENT)
    return {one.trace_id: list(_from_summary(one)) for one in chain(failures, store.summaries(where, RECENT))}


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
    cache = VectorCache(store, embedder)
    if sources and embedder.available():
        cache.vectors(sources, _BACKGROUND_BUDGET)
    return cache.embedded


def likeness(
    store: Store, embedder: Embedder, query: str, passages: Sequence[Passage], busy: bool
) -> tuple[list[float], str]:
    """Each passage's likeness to the query, up to 1, and a note if some were compared by words alone.

    `busy` says that the passages are only the latest of more.
    """
    asked = words(query)
    sources = _sources(passages)
    scores = {text: overlap(asked, words(text)) ** 0.5 for text in sources}
    if not sources or not embedder.available():
        note = f"Texts were compared by their words, as {embedder.problem}." if sources else ""
    elif UNSPACED_RUN.search(query) and not embedder.multilingual:
        note = f"Texts were compared by their words, as {embedder.name} reads only English."
    else:
        # Texts that share words with the query are the first to be embedded.
        ordered = {text: sources[text] for text in sorted(sources, key=lambda text: -scores[text])}
        vectors = VectorCache(store, embedder).vectors(ordered, _BUSY_QUERY_BUDGET if busy else _QUERY_BUDGET)
        wanted = embedder.embed([query])[0]
        scores |= {text: float(vector @ wanted) for text, vector in vectors.items()}
        waiting = len(sources) - len(vectors)
        note = f"{waiting:,} texts are not embedded yet, and were compared by their words." if waiting else ""
    return [scores[passage.text] for passage in passages], note


def _sources(passages: Iterable[Passage]) -> dict[str, str]:
    return {passage.text: passage.trace_id for passage in passages}
