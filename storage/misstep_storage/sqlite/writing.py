"""The statements that change traces. Each function runs inside its caller's transaction."""

import sqlite3
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from misstep.model import Fragment
from misstep_storage.codec import digest, pack_many, unpack
from misstep_storage.contract import MEASURES, partition_of
from misstep_storage.facets import measures_of, tags_of
from misstep_storage.sqlite.database import IN_LIST, as_list
from misstep_storage.summary import Summary

# Each call into SQLite gives up the interpreter lock, so rows go in many to a statement.
_ROWS_PER_STATEMENT = 500


class Packed(NamedTuple):
    """A fragment made ready before the write lock is taken."""

    trace_id: str
    partition: int
    time_ns: int | None
    digest: bytes
    body: bytes


def packed(fragments: Sequence[Fragment], now_ns: int) -> list[Packed]:
    return [
        Packed(
            fragment.trace_id,
            partition_of(fragment.trace_id),
            min([step.start_ns or now_ns for step in fragment.steps], default=None),
            digest(body),
            body,
        )
        for fragment, body in zip(fragments, pack_many(fragments), strict=True)
    ]


def add_fragments(connection: sqlite3.Connection, fragments: Sequence[Packed], now_ns: int) -> None:
    """Stores those not seen before, and marks their traces for diagnosis."""
    for chunk in batched(fragments, _ROWS_PER_STATEMENT):
        given = f"""WITH clock (now_ns) AS (VALUES (?)), given (trace_id, partition, time_ns, digest, body) AS
                    (VALUES {", ".join(["(?, ?, ?, ?, ?)"] * len(chunk))})"""
        values = [now_ns, *(value for fragment in chunk for value in fragment)]
        # A diagnosed trace keeps its time until the next diagnosis, since its tags hold that time.
        connection.execute(
            f"""{given}
                INSERT INTO traces (trace_id, partition, arrived_ns, written_ns, time_ns, pending_ns)
                SELECT trace_id, partition, now_ns, now_ns, time_ns, iif(time_ns IS NULL, NULL, now_ns)
                FROM clock, given WHERE NOT EXISTS (
                    SELECT 1 FROM traces t JOIN fragments f ON f.trace = t.id
                    WHERE t.trace_id = given.trace_id AND f.digest = given.digest)
                ON CONFLICT (trace_id) DO UPDATE SET
                    revision = revision + 1,
                    written_ns = excluded.written_ns,
                    time_ns = iif(outcome IS NOT NULL, time_ns,
                                  coalesce(min(time_ns, excluded.time_ns), time_ns, excluded.time_ns)),
                    pending_ns = coalesce(pending_ns,
                                          iif(time_ns IS NULL, excluded.pending_ns, excluded.written_ns))""",
            values,
        )
        connection.execute(
            f"""{given}
                INSERT OR IGNORE INTO fragments (trace, digest, body)
                SELECT t.id, digest, body FROM given CROSS JOIN traces t USING (trace_id)""",
            values,
        )


def unchanged(connection: sqlite3.Connection, revisions: dict[str, int]) -> dict[str, int]:
    """Row ids, by trace id, of the traces still at those revisions."""
    rows = connection.execute(
        f"SELECT trace_id, id, revision FROM traces WHERE trace_id {IN_LIST}", (as_list(revisions),)
    )
    return {trace_id: row_id for trace_id, row_id, revision in rows if revisions[trace_id] == revision}


def add_summaries(connection: sqlite3.Connection, summaries: dict[int, tuple[Summary, bytes]]) -> None:
    drop_summaries(connection, list(summaries))
    connection.executemany(
        "INSERT INTO summaries VALUES (?, ?)", [(row, body) for row, (_, body) in summaries.items()]
    )
    tags = [
        (tag, summary.start_ns, row) for row, (summary, _) in summaries.items() for tag in tags_of(summary)
    ]
    connection.execute(
        """INSERT INTO tags SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
                                   json_extract(value, '$[2]') FROM json_each(?)""",
        (as_list(tags),),
    )
    connection.executemany(
        f"""UPDATE traces SET pending_ns = NULL, time_ns = ?, outcome = ?, project = ?, release = ?,
                signature = ?, user_id = ?, session_id = ?,
                {", ".join(f"{name} = ?" for name in MEASURES)}
            WHERE id = ?""",
        [
            (
                summary.start_ns,
                summary.outcome,
                summary.project,
                summary.release or "",
                summary.signature.fingerprint if summary.signature else "",
                summary.user_id,
                summary.session_id,
                *measures_of(summary).values(),
                row,
            )
            for row, (summary, _) in summaries.items()
        ],
    )


def drop_summaries(connection: sqlite3.Connection, rows: Sequence[int]) -> None:
    dropped = connection.execute(
        f"DELETE FROM summaries WHERE trace {IN_LIST} RETURNING trace, body", (as_list(rows),)
    ).fetchall()
    for row, body in dropped:
        summary = unpack(body, Summary)
        connection.execute(
            f"DELETE FROM tags WHERE tag {IN_LIST} AND time_ns = ? AND trace = ?",
            (as_list(tags_of(summary)), summary.start_ns, row),
        )
