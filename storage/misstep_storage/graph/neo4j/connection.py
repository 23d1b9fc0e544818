"""Sessions and transactions, whose failures are `StoreUnavailable`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import neo4j
from neo4j.exceptions import ConfigurationError, DriverError, Neo4jError

from misstep_storage.contract import BadRequest, StoreUnavailable
from misstep_storage.graph.neo4j import statements
from misstep_storage.graph.neo4j.settings import Neo4jSettings

_RETRY_SECONDS = 5


def lacked_memory(error: BaseException | None) -> bool:
    return isinstance(error, Neo4jError) and "OutOfMemory" in (error.code or "")


class Connection:
    def __init__(self, settings: Neo4jSettings) -> None:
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
        except (ConfigurationError, ValueError, OSError) as error:
            raise BadRequest(f"the MISSTEP_NEO4J_* settings are not valid: {error}") from None
        # Among several servers, the one that answers a read must first have this process's writes.
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()

    @contextlib.contextmanager
    def session(self, **options: Any) -> Iterator[neo4j.Session]:
        try:
            with self._driver.session(
                database=self._database, bookmark_manager=self._bookmarks, **options
            ) as session:
                yield session
        except (DriverError, Neo4jError, OSError) as error:
            raise StoreUnavailable(f"Neo4j failed: {getattr(error, 'message', error)}") from error

    def transact[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Calls `work` with a transaction on the writer, and again after a deadlock or a change of leader."""
        with self.session() as session:
            if not self._prepared:
                for statement in statements.SCHEMA:
                    session.execute_write(_rows, statement, {})
                self._prepared = True
            return session.execute_write(work, *arguments)

    def run(self, statement: str, **parameters: Any) -> list[list[Any]]:
        """One statement, as a transaction of its own."""
        return self.transact(_rows, statement, parameters)

    def version(self) -> str:
        """Fails unless the database itself answers."""
        with self.session() as session:
            return str(session.run("RETURN 1").consume().server.agent)

    def close(self) -> None:
        self._driver.close()


def _rows(
    transaction: neo4j.ManagedTransaction, statement: str, parameters: dict[str, Any]
) -> list[list[Any]]:
    return transaction.run(statement, parameters).values()
