"""Runs a user's query within its limits."""

import contextlib
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from itertools import islice
from typing import Any

import msgspec
import neo4j
from neo4j.exceptions import AuthError, ClientError, Neo4jError

from misstep_storage.contract import BadRequest
from misstep_storage.graph.contract import MAX_REPLY_BYTES, REPLY_TOO_LARGE, GraphLimits, GraphReply
from misstep_storage.graph.neo4j.connection import Connection, lacked_memory

# Enough to connect, and for Neo4j's own periodic check of time limits.
_GRACE_SECONDS = 10
_ROWS_A_FETCH = 250


def answer(
    connection: Connection, text: str, parameters: Mapping[str, Any], limits: GraphLimits
) -> GraphReply:
    """On a thread that can be left behind, since a regular expression can outlast Neo4j's time limit."""
    reply: Future[GraphReply] = Future()

    def work() -> None:
        try:
            reply.set_result(_ask(connection, text, parameters, limits))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=work, name="cypher", daemon=True).start()
    try:
        return reply.result(limits.seconds + _GRACE_SECONDS)
    except TimeoutError:
        raise BadRequest(
            f"Neo4j neither answered nor stopped the query within {limits.seconds:g} s"
        ) from None


def _ask(connection: Connection, text: str, parameters: Mapping[str, Any], limits: GraphLimits) -> GraphReply:
    with connection.session(default_access_mode=neo4j.READ_ACCESS, fetch_size=_ROWS_A_FETCH) as session:
        try:
            # Left uncommitted, so that it is rolled back whatever it did.
            with contextlib.closing(session.begin_transaction(timeout=limits.seconds)) as transaction:
                return _reply(transaction.run(text, dict(parameters)), limits.rows)
        except OverflowError as error:
            raise BadRequest(f"Neo4j cannot take a parameter: {error}") from None
        except Neo4jError as error:
            if not _is_the_querys_fault(error):
                raise
            # Neo4j's own message says that trying again will work.
            if "TransactionTimedOut" in (error.code or ""):
                raise BadRequest(
                    f"the query was stopped: it took over {limits.seconds:g} s (MISSTEP_CYPHER_SECONDS); "
                    "narrow it, for example by a Trace's start_ms"
                ) from None
            raise BadRequest(f"Neo4j refused or stopped the query: {error.message}") from None


def _is_the_querys_fault(error: Neo4jError) -> bool:
    if isinstance(error, ClientError):
        return not isinstance(error, AuthError) and ".Database." not in (error.code or "")
    return lacked_memory(error) or ".Statement." in (error.code or "")


def _reply(result: neo4j.Result, most_rows: int) -> GraphReply:
    rows, size = [], 0
    for record in islice(result, most_rows):
        rows.append(_plain(list(record)))
        if (size := size + len(msgspec.json.encode(rows[-1]))) > MAX_REPLY_BYTES:
            raise BadRequest(REPLY_TOO_LARGE)
    truncated = result.peek() is not None
    return GraphReply(columns=list(result.keys()), rows=rows, truncated=truncated, scope="All hot traces.")


def _plain(value: Any) -> Any:
    if isinstance(value, neo4j.graph.Node):
        # A pattern's fingerprints are kept for linking, and are no part of the graph that both modes show.
        return {name: item for name, item in value.items() if name != "fingerprints"}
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
