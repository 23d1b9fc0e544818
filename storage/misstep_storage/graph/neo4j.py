"""`misstep_storage.graph.contract.Graph` on a Neo4j server."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import neo4j
from msgspec import Struct

from misstep_storage.batching import batched
from misstep_storage.contract import BadRequest, StoreUnavailable, TraceFilter
from misstep_storage.graph import statements
from misstep_storage.graph.contract import GraphLimits, GraphReply, GraphSource
from misstep_storage.graph.screening import screen

_TRACES_A_WRITE = 200
_RETRY_SECONDS = 5


class Neo4jSettings(Struct, kw_only=True, frozen=True):
    """`MISSTEP_NEO4J_*`. For TLS use a `+s` scheme, or a plain one with `ca_file`."""

    url: str
    username: str = "neo4j"
    password: str | None = None
    database: str = "neo4j"
    ca_file: str | None = None


class Neo4jGraph:
    def __init__(self, settings: Neo4jSettings, source: GraphSource, limits: GraphLimits) -> None:
        self._source = source
        self._limits = limits
        self._database = settings.database
        self._prepared = False
        trust: dict[str, Any] = {}
        if settings.ca_file:
            trust = {"encrypted": True, "trusted_certificates": neo4j.TrustCustomCAs(settings.ca_file)}
        try:
            self._driver = neo4j.GraphDatabase.driver(
                settings.url,
                auth=(settings.username, settings.password) if settings.password else None,
                connection_timeout=5,
                liveness_check_timeout=2,
                max_transaction_retry_time=_RETRY_SECONDS,
                initial_retry_delay=0.05,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                **trust,
            )
        except (neo4j.exceptions.ConfigurationError, ValueError, OSError) as error:
            raise BadRequest(f"the MISSTEP_NEO4J_* settings are not valid: {error}") from None

    def query(self, text: str, parameters: Mapping[str, Any], where: TraceFilter) -> GraphReply:
        screen(text)
        if where != TraceFilter():
            raise BadRequest("in cluster mode the graph holds every hot trace; put the scope in the query")
        with self._session(default_access_mode=neo4j.READ_ACCESS) as session:
            try:
                # Left uncommitted, so that it is rolled back whatever it did.
                with contextlib.closing(
                    session.begin_transaction(timeout=self._limits.seconds)
                ) as transaction:
                    result = transaction.run(text, dict(parameters))
                    rows = [_plain(list(record)) for record in islice(result, self._limits.rows + 1)]
                    columns = list(result.keys())
            except (neo4j.exceptions.ClientError, OverflowError) as error:
                if isinstance(error, neo4j.exceptions.AuthError):
                    raise
                raise BadRequest(
                    f"Neo4j refused or stopped the query: {getattr(error, 'message', error)}"
                ) from None
        truncated = len(rows) > self._limits.rows
        return GraphReply(
            columns=columns, rows=rows[: self._limits.rows], truncated=truncated, scope="All hot traces."
        )

    def refresh(self, trace_ids: Sequence[str]) -> None:
        for batch in batched(sorted(set(trace_ids)), _TRACES_A_WRITE):
            self._write(self._replace, batch)

    def link_patterns(self) -> None:
        """Brings pattern nodes and MATCHES in line with the latest analysis."""
        patterns = [pattern._asdict() for pattern in self._source.patterns()]
        for statement in statements.LINK_PATTERNS:
            self._write(_values, statement, {"patterns": patterns})

    def rebuild(self) -> None:
        """Replaces trace by trace, so that queries keep working meanwhile."""
        for trace_ids in self._source.hot_trace_ids(TraceFilter()):
            self.refresh(trace_ids)
        after = ""
        while trace_ids := self._write(_values, statements.TRACE_IDS, {"after": after}):
            self.refresh(
                list(set(trace_ids) - {graph.trace["trace_id"] for graph in self._source.graphs(trace_ids)})
            )
            after = trace_ids[-1]
        self.link_patterns()

    def version(self) -> str:
        with self._session():
            return str(self._driver.get_server_info().agent)

    def close(self) -> None:
        self._driver.close()

    def _replace(self, transaction: neo4j.ManagedTransaction, trace_ids: list[str]) -> None:
        # The store is read only once the traces are locked, so the last writer has the latest content.
        transaction.run(statements.LOCK_AND_CLEAR, trace_ids=trace_ids).consume()
        graphs = list(self._source.graphs(trace_ids))
        transaction.run(statements.CREATE, traces=[statements.row_of(graph) for graph in graphs]).consume()
        if gone := set(trace_ids) - {graph.trace["trace_id"] for graph in graphs}:
            transaction.run(statements.REMOVE, trace_ids=list(gone)).consume()
            transaction.run(statements.REMOVE_UNUSED_NAMES).consume()

    def _write(self, work: Any, *arguments: Any) -> Any:
        with self._session() as session:
            if not self._prepared:
                for statement in statements.SCHEMA:
                    session.execute_write(_values, statement)
                self._prepared = True
            return session.execute_write(work, *arguments)

    @contextlib.contextmanager
    def _session(self, **options: Any) -> Iterator[neo4j.Session]:
        try:
            with self._driver.session(database=self._database, **options) as session:
                yield session
        except (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError, OSError) as error:
            raise StoreUnavailable(f"Neo4j failed: {error}") from error


def _values(
    transaction: neo4j.ManagedTransaction, statement: str, parameters: dict[str, Any] | None = None
) -> list[Any]:
    return [record[0] for record in transaction.run(statement, parameters)]


def _plain(value: Any) -> Any:
    if isinstance(value, neo4j.graph.Relationship):
        return {"type": value.type}
    if isinstance(value, neo4j.graph.Path):
        path = [None] * (2 * len(value) + 1)
        path[::2], path[1::2] = _plain(list(value.nodes)), _plain(list(value.relationships))
        return path
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if type(value) is list:
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
