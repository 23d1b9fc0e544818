"""`misstep_storage.graph.contract.Graph` on a Neo4j server."""

import logging
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import neo4j

from misstep_storage.contract import BadRequest, StoreUnavailable, TraceFilter
from misstep_storage.graph.contract import GraphLimits, GraphReply, GraphSource
from misstep_storage.graph.neo4j import statements
from misstep_storage.graph.neo4j.answering import answer
from misstep_storage.graph.neo4j.connection import Connection, lacked_memory
from misstep_storage.graph.neo4j.linking import Failure, Linker
from misstep_storage.graph.neo4j.settings import Neo4jSettings
from misstep_storage.graph.screening import screen
from misstep_storage.graph.shape import TraceGraph

_TRACES_A_WRITE = 200
# Neo4j holds a whole transaction in memory, and refuses one that does not fit.
_STEPS_A_WRITE = 20_000

log = logging.getLogger(__name__)


class _TooManySteps(Exception):
    """Its argument is how many a transaction would have had to create or delete."""


class Neo4jGraph:
    def __init__(self, settings: Neo4jSettings, source: GraphSource, limits: GraphLimits) -> None:
        self._source = source
        self._limits = limits
        self._connection = Connection(settings)
        self._linker = Linker(self._connection, source)

    def query(self, text: str, parameters: Mapping[str, Any], where: TraceFilter) -> GraphReply:
        screen(text)
        if where != TraceFilter():
            raise BadRequest("in cluster mode the graph holds every hot trace; put the scope in the query")
        self._linker.link()
        return answer(self._connection, text, parameters, self._limits)

    def refresh(self, trace_ids: Sequence[str]) -> None:
        if trace_ids:
            self._linker.link(self._write(sorted(set(trace_ids)), _TRACES_A_WRITE))

    def link_patterns(self) -> None:
        """Brings the pattern nodes and their links in line with the latest analysis."""
        self._linker.link(recheck=True)

    def rebuild(self) -> None:
        """Replaces trace by trace, so that queries keep working meanwhile."""
        self.link_patterns()
        for trace_ids in self._source.hot_trace_ids(TraceFilter()):
            self.refresh(trace_ids)
        after = ""
        while trace_ids := [row[0] for row in self._connection.run(statements.TRACE_IDS, after=after)]:
            self.refresh(list(set(trace_ids) - set(map(_id_of, self._source.graphs(trace_ids)))))
            after = trace_ids[-1]

    def version(self) -> str:
        return self._connection.version()

    def close(self) -> None:
        self._connection.close()

    def _write(self, trace_ids: Sequence[str], size: int) -> list[Failure]:
        failures = []
        for batch in batched(trace_ids, size):
            try:
                failures += self._connection.transact(self._replace, batch, _STEPS_A_WRITE)
            except _TooManySteps as excess:
                if len(batch) == 1:
                    failures += self._write_long_trace(batch)
                else:
                    fitting = len(batch) * _STEPS_A_WRITE // excess.args[0]
                    failures += self._write(batch, max(min(fitting, len(batch) // 2), 1))
        return failures

    def _write_long_trace(self, alone: Sequence[str]) -> list[Failure]:
        """One that Neo4j has no memory for must not hold up every trace behind it."""
        try:
            return self._connection.transact(self._replace, alone, None)
        except StoreUnavailable as error:
            if not lacked_memory(error.__cause__):
                raise
            log.error("trace %s is too long to be brought up to date in the graph: %s", alone[0], error)
            return []

    def _replace(
        self, transaction: neo4j.ManagedTransaction, trace_ids: Sequence[str], most_steps: int | None
    ) -> list[Failure]:
        # The store is read only once the traces are locked, so the last writer has the latest content.
        [held] = transaction.run(statements.LOCK, trace_ids=trace_ids).value()
        graphs = list(self._source.graphs(trace_ids))
        steps = max(held, sum(len(graph.steps) for graph in graphs))
        if most_steps and steps > most_steps:
            raise _TooManySteps(steps)
        if held:
            transaction.run(statements.CLEAR, trace_ids=trace_ids).consume()
        transaction.run(statements.CREATE, traces=[statements.row_of(graph) for graph in graphs]).consume()
        if gone := set(trace_ids) - set(map(_id_of, graphs)):
            transaction.run(statements.REMOVE, trace_ids=list(gone)).consume()
            transaction.run(statements.REMOVE_UNUSED_NAMES).consume()
        return [(_id_of(graph), graph.trace["signature"]) for graph in graphs if "signature" in graph.trace]


def _id_of(graph: TraceGraph) -> str:
    return str(graph.trace["trace_id"])
