"""The store, as the graph engines see it."""

from collections.abc import Iterator, Sequence

from misstep_analysis.backlog import summary_of
from misstep_analysis.calls import resolve
from misstep_analysis.patterns import PatternBook
from misstep_analysis.patterns.records import Records
from misstep_storage.contract import Store, TraceFilter
from misstep_storage.graph.shape import PatternNode, TraceGraph, graph_of

_PAGE = 200


class StoreSource:
    """Implements `misstep_storage.graph.contract.GraphSource`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def graphs(self, trace_ids: Sequence[str]) -> Iterator[TraceGraph]:
        for stored in self._store.read(trace_ids):
            if not stored.cold_location:
                yield graph_of(resolve(stored.trace()), summary_of(stored))

    def hot_trace_ids(self, where: TraceFilter) -> Iterator[list[str]]:
        page = self._store.list_traces(where, _PAGE)
        yield [row.trace_id for row in page.items]
        while page.next:
            page = self._store.list_traces(where, _PAGE, page.next)
            yield [row.trace_id for row in page.items]

    def patterns(self) -> list[PatternNode]:
        patterns = PatternBook(self._store).ranked().items
        fingerprints = Records(self._store).fingerprints.get_many([pattern.id for pattern in patterns])
        return [
            PatternNode(pattern.id, pattern.title, pattern.status, tuple(fingerprints.get(pattern.id, ())))
            for pattern in patterns
        ]
