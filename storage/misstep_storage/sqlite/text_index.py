"""An FTS5 index with a row for each fragment, filled after the write is acknowledged.

It keeps no copy of the text, so removing a row needs the very terms that were added. A change to
`fragment_terms` therefore needs a migration that empties it.
"""

import itertools
import math
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence

from misstep.model import Fragment
from misstep_storage.codec import unpack
from misstep_storage.contract import TraceFilter
from misstep_storage.cursors import Position, make_cursor, read_cursor
from misstep_storage.sqlite.database import IN_LIST, Database, as_list
from misstep_storage.sqlite.selection import select
from misstep_storage.words import Candidates, fragment_terms

_PROGRESS = "(SELECT fragment FROM words_progress)"
# A slice holds up writers. One who waits for the whole backlog gets larger ones, which need less merging.
_SLICE_BYTES, _BULK_SLICE_BYTES = 400_000, 1_600_000
_SLICE_FRAGMENTS = 5000


class TextIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Two threads would pick the same slice.
        self._indexing = threading.Lock()

    def catch_up(self, seconds: float) -> bool:
        """Indexes one slice, and more until the time is up. True if more may remain."""
        deadline = time.monotonic() + seconds
        most_bytes = _BULK_SLICE_BYTES if math.isinf(seconds) else _SLICE_BYTES
        while True:
            with self._indexing:
                behind = self._index_slice(most_bytes)
            if not behind or time.monotonic() >= deadline:
                return behind

    def _index_slice(self, most_bytes: int) -> bool:
        terms, size = {}, 0
        with self._database.reading() as connection:
            rows = connection.execute(
                f"SELECT id, body FROM fragments WHERE id > {_PROGRESS} ORDER BY id LIMIT {_SLICE_FRAGMENTS}"
            )
            for fragment_id, body in rows:
                terms[fragment_id] = _terms(body)
                if (size := size + len(body)) > most_bytes:
                    break
            rows.close()
        if not terms:
            return False
        with self._database.writing() as connection:
            # Some may have been erased, or indexed by another process, since they were read.
            due = connection.execute(
                f"SELECT id FROM fragments WHERE id > {_PROGRESS} ORDER BY id LIMIT ?", (len(terms),)
            ).fetchall()
            if ready := list(itertools.takewhile(terms.__contains__, (row[0] for row in due))):
                connection.executemany(
                    "INSERT INTO words (rowid, terms) VALUES (?, ?)", [(row, terms[row]) for row in ready]
                )
                connection.execute("UPDATE words_progress SET fragment = ?", (ready[-1],))
        return size > most_bytes or len(terms) == _SLICE_FRAGMENTS

    def drop_fragments(self, connection: sqlite3.Connection, traces: Sequence[int]) -> None:
        """Deletes those traces' fragments and their index rows, within the caller's transaction."""
        indexed = connection.execute(
            f"SELECT id, body FROM fragments WHERE trace {IN_LIST} AND +id <= {_PROGRESS} ORDER BY +id",
            (as_list(traces),),
        )
        connection.executemany(
            "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)",
            ((fragment_id, _terms(body)) for fragment_id, body in indexed),
        )
        connection.execute(f"DELETE FROM fragments WHERE trace {IN_LIST}", (as_list(traces),))

    def candidates(
        self, terms: Sequence[str], where: TraceFilter, cursor: str | None, batch_size: int
    ) -> Iterator[Candidates]:
        """Each trace once, at its latest fragment that has every term."""
        match = " ".join(f'"{term}"' for term in terms)
        before = read_cursor(cursor, Position) if cursor else 2**63 - 1
        selection = select(where, joined=True)
        while True:
            rows = self._database.query(
                f"""SELECT t.trace_id, words.rowid
                    FROM words CROSS JOIN fragments f ON f.id = words.rowid
                               CROSS JOIN traces t ON t.id = f.trace
                    WHERE words MATCH ? AND words.rowid < ? AND t.cold_location IS NULL AND {selection.where}
                      AND NOT EXISTS (
                        SELECT 1 FROM fragments later WHERE later.trace = f.trace AND +later.id > f.id
                        AND EXISTS (
                          SELECT 1 FROM words again WHERE again.words MATCH ? AND again.rowid = later.id))
                    ORDER BY words.rowid DESC LIMIT ?""",
                (match, before, *selection.parameters, match, batch_size),
            )
            cursors = {trace_id: make_cursor(fragment_id) for trace_id, fragment_id in rows}
            yield Candidates(cursors, make_cursor(rows[-1][1]) if len(rows) == batch_size else None)
            before = rows[-1][1]

    def compact(self) -> None:
        """Merges every segment, which drops deleted terms. In slices, so that writes go on."""
        pages = -2000
        while True:
            with self._database.writing() as connection:
                before = connection.total_changes
                connection.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
                if connection.total_changes - before < 2:
                    return
            pages = abs(pages)

    def clear(self) -> None:
        with self._database.writing() as connection:
            connection.execute("INSERT INTO words (words) VALUES ('delete-all')")
            connection.execute("UPDATE words_progress SET fragment = 0")


def _terms(body: bytes) -> str:
    return fragment_terms(unpack(body, Fragment))
