"""The child process that holds Ladybug, so that a crash or a runaway query harms nothing else.

It reads pickled tables, then pickled (query, row limit) pairs, and answers each with a line of JSON.
"""

import contextlib
import pickle
import sys
from decimal import Decimal
from typing import Any

import ladybug
import msgspec

from misstep_storage.graph.contract import MAX_REPLY_BYTES, REPLY_TOO_LARGE
from misstep_storage.graph.embedded.tables import KEY
from misstep_storage.graph.shape import PROPERTIES, RELATIONSHIPS

_MEMORY_BYTES = 2**30
_COLUMN_TYPES = {str: "STRING", int: "INT64", float: "DOUBLE"}


def main() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    connection = _load(*pickle.load(requests))
    if sys.platform != "win32":
        import resource

        # No file or socket can be opened from here on.
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
    reply = b"{}"
    with contextlib.suppress(EOFError):
        while True:
            replies.write(reply + b"\n")
            replies.flush()
            reply = _answer(connection, *pickle.load(requests))


def _load(tables: dict[str, Any], max_hops: int) -> Any:
    database = ladybug.Database(
        ":memory:", buffer_pool_size=_MEMORY_BYTES, max_db_size=4 * _MEMORY_BYTES, max_num_threads=1
    )
    connection = ladybug.Connection(database)
    for label, properties in PROPERTIES.items():
        columns = ", ".join(f"`{name}` {_COLUMN_TYPES[held]}" for name, held in properties.items())
        connection.execute(f"CREATE NODE TABLE `{label}` ({KEY} INT64 PRIMARY KEY, {columns})")
    for name, (source, target) in RELATIONSHIPS.items():
        connection.execute(f"CREATE REL TABLE `{name}` (FROM `{source}` TO `{target}`)")
    for name, table in tables.items():
        if table.num_rows:
            connection.execute(f"COPY `{name}` FROM $rows", {"rows": table})
    connection.execute(f"CALL var_length_extend_max_depth = {max_hops}")
    return connection


def _answer(connection: Any, query: str, limit: int) -> bytes:
    try:
        connection.execute("BEGIN TRANSACTION READ ONLY")
        reply = msgspec.json.encode({"rows": _plain(connection.execute(query).get_n(limit))})
    except RuntimeError as error:
        reply = msgspec.json.encode({"error": str(error).splitlines()[0][:300]})
    # A failed query has already ended the transaction.
    with contextlib.suppress(RuntimeError):
        connection.execute("ROLLBACK")
    return reply if len(reply) <= MAX_REPLY_BYTES else msgspec.json.encode({"error": REPLY_TOO_LARGE})


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return int(value) if isinstance(value, Decimal) else value
    if "_NODES" in value:
        path = [None] * (2 * len(value["_NODES"]) - 1)
        path[::2], path[1::2] = _plain(value["_NODES"]), _plain(value["_RELS"])
        return path
    if "_SRC" in value:
        return {"type": value["_LABEL"]}
    if "_LABEL" in value:
        return {name: value[name] for name in PROPERTIES[value["_LABEL"]] if value.get(name) is not None}
    return {name: _plain(item) for name, item in value.items()}


if __name__ == "__main__":
    main()
