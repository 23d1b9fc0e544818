"""Keyed JSON in SQLite."""

import secrets
from collections.abc import Mapping, Sequence

from misstep_storage.contract import Conflict, Document
from misstep_storage.sqlite.database import IN_LIST, Database, as_list

_UPSERT = """INSERT INTO documents VALUES (?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET version = excluded.version, body = excluded.body"""


class SqliteDocuments:
    """Implements `misstep_storage.contract.Documents`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, collection: str, keys: Sequence[str]) -> list[Document]:
        rows = self._database.query(
            f"SELECT key, body, version FROM documents WHERE collection = ? AND key {IN_LIST}",
            (collection, as_list(keys)),
        )
        found = {row[0]: Document(*row) for row in rows}
        return [found[key] for key in keys if key in found]

    def page(self, collection: str, limit: int, after: str | None = None) -> list[Document]:
        rows = self._database.query(
            f"""SELECT key, body, version FROM documents
                WHERE collection = ? AND key {">=" if after is None else ">"} ? ORDER BY key LIMIT ?""",
            (collection, after or "", limit),
        )
        return [Document(*row) for row in rows]

    def count(self, collection: str) -> int:
        return int(
            self._database.query("SELECT count(*) FROM documents WHERE collection = ?", (collection,))[0][0]
        )

    def put(self, collection: str, bodies: Mapping[str, bytes], cites: Mapping[str, Sequence[str]]) -> None:
        version = secrets.token_hex(8)
        with self._database.writing() as connection:
            connection.executemany(
                _UPSERT, [(collection, key, version, body) for key, body in bodies.items()]
            )
            connection.execute(
                f"DELETE FROM citations WHERE collection = ? AND key {IN_LIST}", (collection, as_list(bodies))
            )
            connection.executemany(
                "INSERT OR IGNORE INTO citations VALUES (?, ?, ?)",
                [(collection, key, trace_id) for key in bodies for trace_id in cites.get(key, ())],
            )

    def swap(self, collection: str, key: str, body: bytes, version: str | None) -> str:
        new_version = secrets.token_hex(8)
        with self._database.writing() as connection:
            current = connection.execute(
                "SELECT max(version) FROM documents WHERE collection = ? AND key = ?", (collection, key)
            ).fetchone()[0]
            if current != version:
                raise Conflict(f"{collection}/{key}")
            connection.execute(_UPSERT, (collection, key, new_version, body))
        return new_version

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(
                f"DELETE FROM documents WHERE collection = ? AND key {IN_LIST}", (collection, as_list(keys))
            )

    def delete_citing(self, trace_ids: Sequence[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(
                f"""DELETE FROM documents WHERE (collection, key) IN
                    (SELECT collection, key FROM citations WHERE trace_id {IN_LIST})""",
                (as_list(trace_ids),),
            )
