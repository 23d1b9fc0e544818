"""The store, as the graph engines see it."""

from collections.abc import Callable, Iterator, Sequence

from misstep_analysis.backlog import summary_of
from misstep_analysis.calls import resolve
from misstep_analysis.patterns.records import Records, Standing
from misstep_storage.contract import Store, StoredTrace, TraceFilter
from misstep_storage.graph.shape import PatternNode, TraceGraph, graph_of

_PAGE = 200

_Version = tuple[str, str, str]


class StoreSource:
    """Implements `misstep_storage.graph.contract.GraphSource`."""

    def __init__(
        self, store: Store, read: Callable[[Sequence[str]], list[StoredTrace]] | None = None
    ) -> None:
        """`read` stands in for the store's own, and need not give the content of cold traces."""
        self._store = store
        self._read = read or store.read
        self._nodes: dict[_Version, PatternNode] = {}

    def graphs(self, trace_ids: Sequence[str]) -> Iterator[TraceGraph]:
        for stored in self._read(trace_ids):
            if not stored.cold_location:
                yield graph_of(resolve(stored.trace()), summary_of(stored))

    def hot_trace_ids(self, where: TraceFilter) -> Iterator[list[str]]:
        page = self._store.list_traces(where, _PAGE)
        yield [row.trace_id for row in page.items]
        while page.next:
            page = self._store.list_traces(where, _PAGE, page.next)
            yield [row.trace_id for row in page.items]

    def patterns(self) -> list[PatternNode]:
        """Reads the ranking, and then only the patterns that it shows to have changed."""
        records, known = Records(self._store), self._nodes
        ranking = records.ranking()
        versions = sorted(map(_version_of, ranking.standings if ranking else ()))
        changed = [version[0] for version in versions if version not in known]
        patterns, fingerprints = records.patterns.get_many(changed), records.fingerprints.get_many(changed)
        nodes = {}
        for version in versions:
            key, _, status = version
            if key in patterns:
                nodes[version] = PatternNode(
                    key, patterns[key].title, status, tuple(fingerprints.get(key, ()))
                )
            elif version in known:
                nodes[version] = known[version]
        self._nodes = nodes
        return list(nodes.values())


def _version_of(standing: Standing) -> _Version:
    return standing.id, standing.digest, standing.status
