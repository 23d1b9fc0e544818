"""`misstep_storage.contract.Store` on SQLite."""

import contextlib
import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from misstep.assembly import merge
from misstep.model import Fragment
from misstep_storage.codec import pack, unpack
from misstep_storage.cold.reading import with_cold_copies
from misstep_storage.contract import (
    MEASURES,
    Audience,
    ColdCopies,
    Dimension,
    Measure,
    Page,
    SearchHit,
    StoredTrace,
    StoreUnavailable,
    Tally,
    TraceFilter,
    TraceRow,
)
from misstep_storage.cursors import Position, make_cursor, read_cursor
from misstep_storage.facets import timed
from misstep_storage.sqlite import totals, writing
from misstep_storage.sqlite.database import IN_LIST, Database, as_list
from misstep_storage.sqlite.documents import SqliteDocuments
from misstep_storage.sqlite.selection import Selection, select
from misstep_storage.sqlite.text_index import TextIndex
from misstep_storage.summary import Summary
from misstep_storage.tombstones import Tombstones
from misstep_storage.words import TextQuery

_STREAM_PAGE = 2000
_QUICK_REWRITE_BYTES = 2**30
_INDEX_WAIT_SECONDS = 0.3


class SqliteStore:
    """`path` None keeps everything in memory. Several processes may open one file."""

    def __init__(
        self, path: Path | None, cold: ColdCopies | None = None, clock: Callable[[], int] = time.time_ns
    ) -> None:
        self._database = Database(path)
        self._cold = cold
        self._clock = clock
        self._text = TextIndex(self._database)
        self.documents = SqliteDocuments(self._database)
        self._tombstones = Tombstones(self.documents)

    def write(self, fragments: Sequence[Fragment]) -> None:
        now_ns = self._clock()
        packed = writing.packed(fragments, now_ns)
        with self._database.writing() as connection:
            # Earlier steps of an erased user's run may have come before the one that names the user.
            if erased := self._tombstones.screen(fragments, now_ns):
                self.erase(list(erased))
            writing.add_fragments(
                connection, [item for item in packed if item.trace_id not in erased], now_ns
            )

    def read(self, trace_ids: Sequence[str]) -> list[StoredTrace]:
        with self._database.reading() as connection:
            rows = connection.execute(
                f"""SELECT trace_id, id, revision, arrived_ns, cold_location,
                           iif(pending_ns IS NULL, s.body, NULL)
                    FROM traces LEFT JOIN summaries s ON s.trace = id
                    WHERE trace_id {IN_LIST} AND time_ns IS NOT NULL""",
                (as_list(trace_ids),),
            ).fetchall()
            bodies = connection.execute(
                f"SELECT trace, body FROM fragments WHERE trace {IN_LIST}", (as_list(row[1] for row in rows),)
            ).fetchall()
        fragments = defaultdict(list)
        for row_id, body in bodies:
            fragments[row_id].append(unpack(body, Fragment))
        found = {
            trace_id: StoredTrace(
                content=merge(trace_id, fragments[row_id]),
                revision=revision,
                arrived_ns=arrived_ns,
                summary=summary and unpack(summary, Summary),
                cold_location=cold_location,
            )
            for trace_id, row_id, revision, arrived_ns, cold_location, summary in rows
        }
        return with_cold_copies([found[key] for key in dict.fromkeys(trace_ids) if key in found], self._cold)

    def pending(self, limit: int, partitions: Sequence[int] | None = None) -> list[str]:
        return self._trace_ids(
            f"pending_ns IS NOT NULL AND (? OR partition {IN_LIST}) ORDER BY pending_ns LIMIT ?",
            partitions is None,
            as_list(partitions or ()),
            limit,
        )

    def backlog(self) -> int:
        return int(self._database.query("SELECT count(*) FROM traces WHERE pending_ns IS NOT NULL")[0][0])

    def save_summaries(self, diagnosed: Iterable[tuple[StoredTrace, Summary]]) -> None:
        revisions, summaries = {}, {}
        for stored, summary in diagnosed:
            revisions[summary.trace_id] = stored.revision
            summary = timed(summary, stored)
            summaries[summary.trace_id] = summary, pack(summary)
        with self._database.writing() as connection:
            rows = writing.unchanged(connection, revisions)
            writing.add_summaries(connection, {row: summaries[trace_id] for trace_id, row in rows.items()})

    def mark_all_pending(self) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE traces SET pending_ns = ? WHERE pending_ns IS NULL AND time_ns IS NOT NULL",
                (self._clock(),),
            )

    def list_traces(self, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[TraceRow]:
        selection = select(where)
        # The floor stops the last page from walking every cold trace.
        selection.require(
            f"""t.cold_location IS NULL AND {selection.time} >=
                (SELECT min(time_ns) FROM traces INDEXED BY hot_traces WHERE cold_location IS NULL)"""
        )
        rows = self._newest(
            selection, limit + 1, read_cursor(cursor, tuple[Position, Position]) if cursor else None
        )
        return Page(
            items=[
                TraceRow(trace_id, None if pending else unpack(body, Summary))
                for _, _, trace_id, pending, body in rows[:limit]
            ],
            next=make_cursor(rows[limit - 1][:2]) if len(rows) > limit else None,
        )

    def summaries(self, where: TraceFilter, limit: int | None = None) -> Iterator[Summary]:
        left, after = 2**63 if limit is None else limit, None
        while left > 0:
            selection = select(where)
            selection.require("t.outcome IS NOT NULL")
            rows = self._newest(selection, min(left, _STREAM_PAGE), after)
            yield from (unpack(row[4], Summary) for row in rows)
            if len(rows) < _STREAM_PAGE:
                return
            left, after = left - len(rows), rows[-1][:2]

    def summaries_of_each(self, asked: Sequence[tuple[TraceFilter, int]]) -> list[list[Summary]]:
        return [list(self.summaries(where, limit)) for where, limit in asked]

    def search(self, text: str, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[SearchHit]:
        query = TextQuery(text)
        behind = self._text.catch_up(_INDEX_WAIT_SECONDS)
        page = query.page(
            self._text.candidates(query.terms, where, cursor, min(limit + 1, 200)), self.read, limit
        )
        if behind:
            page.note = "The newest steps are still being indexed."
        return page

    def tally(
        self, where: TraceFilter, by: Sequence[Dimension] = (), sums: Sequence[Measure] = MEASURES
    ) -> list[Tally]:
        return totals.tally(self._database, where, by, sums)

    def audience(self, where: TraceFilter) -> Audience:
        selection = select(where)
        [counts] = self._database.query(
            f"""SELECT count(DISTINCT t.user_id), count(DISTINCT t.session_id)
                FROM {selection.tables} WHERE {selection.where}""",
            selection.parameters,
        )
        return Audience(*counts)

    def aged(self, written_before_ns: int, partition: int, limit: int) -> list[str]:
        return self._trace_ids(
            "written_ns < ? AND partition = ? AND pending_ns IS NULL AND outcome IS NOT NULL "
            "ORDER BY written_ns LIMIT ?",
            written_before_ns,
            partition,
            limit,
        )

    def retire(self, traces: Sequence[StoredTrace], location: str) -> list[str]:
        with self._database.writing() as connection:
            rows = writing.unchanged(connection, {trace.content.trace_id: trace.revision for trace in traces})
            self._text.drop_fragments(connection, list(rows.values()))
            connection.execute(
                f"UPDATE traces SET cold_location = ?, written_ns = NULL WHERE id {IN_LIST}",
                (location, as_list(rows.values())),
            )
        return list(rows)

    def reinstate(self, traces: Sequence[StoredTrace]) -> None:
        with self._database.writing() as connection:
            self.write([trace.content for trace in traces])
            connection.execute(
                f"UPDATE traces SET cold_location = NULL WHERE trace_id {IN_LIST}",
                (as_list(trace.content.trace_id for trace in traces),),
            )

    def erase(self, trace_ids: Sequence[str]) -> None:
        with self._database.writing() as connection:
            deleted = connection.execute(
                f"DELETE FROM traces WHERE trace_id {IN_LIST} RETURNING id", (as_list(trace_ids),)
            )
            rows = [row for (row,) in deleted]
            writing.drop_summaries(connection, rows)
            self._text.drop_fragments(connection, rows)
            self.documents.delete_citing(trace_ids)

    def scrub(self, *, long_pause: bool = False) -> None:
        self._text.compact()
        with self._database.maintaining() as connection:
            [size] = connection.execute(
                "SELECT page_size * (page_count - freelist_count) "
                "FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
            ).fetchone()
            # Deleting zeroes a row, but not the copies that moving it between pages has left behind.
            if long_pause or size < _QUICK_REWRITE_BYTES:
                connection.execute("PRAGMA temp_store = FILE")
                connection.execute("VACUUM")
                connection.execute("PRAGMA temp_store = MEMORY")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreUnavailable("a long read keeps erased data in the write-ahead log; erase again")

    def catch_up(self, seconds: float = math.inf) -> bool:
        return self._text.catch_up(seconds)

    def reindex(self) -> None:
        totals.recount(self._database)
        self._text.clear()
        self.catch_up()

    def generation(self) -> tuple[int, int]:
        """Changes whenever hot content is added or removed."""
        [[added, kept]] = self._database.query(
            """SELECT (SELECT seq FROM sqlite_sequence WHERE name = 'fragments'),
                      (SELECT count(*) FROM traces WHERE written_ns IS NOT NULL)"""
        )
        return added, kept

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy while writes go on."""
        with self._database.reading() as connection, contextlib.closing(sqlite3.connect(path)) as copy:
            connection.backup(copy)

    def close(self) -> None:
        self._database.close()

    def _trace_ids(self, condition: str, *parameters: object) -> list[str]:
        return [
            row[0]
            for row in self._database.query(f"SELECT trace_id FROM traces WHERE {condition}", parameters)
        ]

    def _newest(
        self, selection: Selection, limit: int, after: tuple[int, int] | None
    ) -> list[tuple[int, int, str, bool, bytes]]:
        if after:
            selection.require(f"({selection.time}, {selection.identity}) < (?, ?)", *after)
        return self._database.query(
            f"""SELECT time_ns, id, trace_id, pending_ns IS NOT NULL, s.body FROM (
                    SELECT t.time_ns, t.id, t.trace_id, t.pending_ns FROM {selection.tables}
                    WHERE {selection.where} ORDER BY {selection.order} LIMIT ?
                ) LEFT JOIN summaries s ON s.trace = id ORDER BY time_ns DESC, id DESC""",
            (*selection.parameters, limit),
        )
