"""`misstep_storage.contract.Store` on Elasticsearch or OpenSearch."""

import base64
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import batched

from msgspec.structs import replace

from misstep.assembly import merge
from misstep.model import Fragment
from misstep_storage.codec import unpack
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
from misstep_storage.elastic import queries
from misstep_storage.elastic.candidates import LARGEST_BATCH, CandidateSearch
from misstep_storage.elastic.connection import UNSTORED, Connection, Json
from misstep_storage.elastic.documents import ElasticDocuments
from misstep_storage.elastic.indices import Indices
from misstep_storage.elastic.ledger import Entry, Ledger, with_parts
from misstep_storage.elastic.parts import Part, Parts
from misstep_storage.elastic.queries import DIAGNOSED, HOT, NEWEST_FIRST, PENDING, matching
from misstep_storage.elastic.settings import SearchSettings
from misstep_storage.facets import timed
from misstep_storage.summary import Summary
from misstep_storage.tombstones import Tombstones
from misstep_storage.words import TextQuery

_CHUNK = 500
_THROTTLE = "index.merge.scheduler.auto_throttle"

log = logging.getLogger(__name__)


class ElasticStore:
    """The server has no transactions, so each method orders its writes to be safe when cut off."""

    def __init__(
        self,
        settings: SearchSettings,
        cold: ColdCopies | None = None,
        clock: Callable[[], int] = time.time_ns,
        requeued: Callable[[Sequence[str]], None] = lambda _: None,
    ) -> None:
        """`requeued` is told of the traces that `mark_all_pending` marks, as their outcomes may change."""
        self._connection = Connection(settings)
        self._indices = Indices(settings)
        self._indices.install(self._connection)
        self._cold = cold
        self._clock = clock
        self._requeued = requeued
        self._ledger = Ledger(self._connection, self._indices.traces)
        self._parts = Parts(self._connection, self._indices)
        self.documents = ElasticDocuments(self._connection, self._indices.documents)
        self._tombstones = Tombstones(self.documents)

    def write(self, fragments: Sequence[Fragment]) -> None:
        now_ns, erased = self._clock(), self._screen(fragments)
        kept = [fragment for fragment in fragments if fragment.trace_id not in erased]
        known = self._ledger.get(fragment.trace_id for fragment in kept)
        new: dict[str, list[Part]] = defaultdict(list)
        for fragment in kept:
            listed = known[fragment.trace_id][0].parts if fragment.trace_id in known else {}
            new[fragment.trace_id] += (part for part in self._parts.split(fragment) if part.id not in listed)
        self._parts.put(part for parts in new.values() for part in parts)
        changed = [trace_id for trace_id, parts in new.items() if parts]
        self._ledger.change(changed, lambda key, entry: with_parts(key, entry, new[key], now_ns), known)
        # An erasure that began meanwhile may have looked before these were written.
        self._screen(kept)

    def read(self, trace_ids: Sequence[str]) -> list[StoredTrace]:
        return with_cold_copies(self.read_hot_content(trace_ids), self._cold)

    def read_hot_content(self, trace_ids: Sequence[str]) -> list[StoredTrace]:
        """As `read`, without opening the file of any trace that is cold."""
        entries = self._entries(trace_ids)
        parts = self._parts_of(entries)
        if lost := [entry for entry in entries if entry.parts.keys() - parts.keys()]:
            if self._entries(trace_ids) != entries:
                return self.read_hot_content(trace_ids)  # Moved or erased between the two reads.
            if not all(entry.cold_location for entry in lost):
                log.error("steps of trace %s are missing; was a steps index deleted?", lost[0].trace_id)
        return [
            StoredTrace(
                content=merge(entry.trace_id, [parts[key].fragment for key in entry.parts if key in parts]),
                revision=entry.revision,
                arrived_ns=entry.arrived_ns,
                summary=unpack(entry.summary, Summary)
                if entry.summary and entry.pending_ns is None
                else None,
                cold_location=entry.cold_location,
            )
            for entry in entries
        ]

    def pending(self, limit: int, partitions: Sequence[int] | None = None) -> list[str]:
        shares = [] if partitions is None else [{"terms": {"partition": list(partitions)}}]
        return list(self._ids([PENDING, *shares], "pending_ns", limit))

    def backlog(self) -> int:
        return self._connection.count(self._indices.traces, PENDING)

    def save_summaries(self, diagnosed: Iterable[tuple[StoredTrace, Summary]]) -> None:
        results = {
            summary.trace_id: (stored.revision, timed(summary, stored)) for stored, summary in diagnosed
        }

        def save(trace_id: str, entry: Entry | None) -> Entry | None:
            revision, summary = results[trace_id]
            if entry is None or entry.revision != revision:
                return None
            entry.set_summary(summary)
            return entry

        self._ledger.change(results, save)

    def mark_all_pending(self) -> None:
        now_ns = self._clock()
        for chunk in batched(self._ids([DIAGNOSED], "arrived_ns"), _CHUNK):
            self._ledger.change(chunk, lambda _, entry: entry and replace(entry, pending_ns=now_ns))
            self._requeued(chunk)

    def list_traces(self, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[TraceRow]:
        after = {"search_after": read_cursor(cursor, tuple[Position, str])} if cursor else {}
        hits = list(
            self._connection.scan(self._indices.traces, _newest(matching(where, HOT)) | after, limit + 1)
        )
        return Page(
            items=[
                TraceRow(hit["_id"], None if "pending_ns" in hit["_source"] else _summary(hit))
                for hit in hits[:limit]
            ],
            next=make_cursor(hits[limit - 1]["sort"]) if len(hits) > limit else None,
        )

    def summaries(self, where: TraceFilter, limit: int | None = None) -> Iterator[Summary]:
        hits = self._connection.scan(self._indices.traces, _newest(matching(where, DIAGNOSED)), limit)
        return map(_summary, hits)

    def summaries_of_each(self, asked: Sequence[tuple[TraceFilter, int]]) -> list[list[Summary]]:
        bodies = [_newest(matching(where, DIAGNOSED)) | {"size": limit} for where, limit in asked]
        return [
            list(map(_summary, hits)) for hits in self._connection.search_each(self._indices.traces, bodies)
        ]

    def search(self, text: str, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[SearchHit]:
        def covered(trace_ids: Collection[str]) -> Collection[str]:
            if not filtered:
                return trace_ids
            return set(self._ids([matching(where), {"ids": {"values": list(trace_ids)}}], "time_ns"))

        def read_hot(trace_ids: Sequence[str]) -> list[StoredTrace]:
            return [trace for trace in self.read_hot_content(trace_ids) if not trace.cold_location]

        query, filtered = TextQuery(text), where != TraceFilter()
        found = CandidateSearch(self._connection, self._indices.all_steps, self._parts, query, covered)
        return query.page(found.batches(cursor, LARGEST_BATCH if filtered else limit + 1), read_hot, limit)

    def tally(
        self, where: TraceFilter, by: Sequence[Dimension] = (), sums: Sequence[Measure] = MEASURES
    ) -> list[Tally]:
        return queries.tally(self._connection, self._indices.traces, where, by, sums)

    def audience(self, where: TraceFilter) -> Audience:
        return queries.audience(self._connection, self._indices.traces, where)

    def aged(self, written_before_ns: int, partition: int, limit: int) -> list[str]:
        old = {"range": {"written_ns": {"lt": written_before_ns}}}
        settled = {"bool": {"must_not": PENDING}}
        return list(
            self._ids([old, {"term": {"partition": partition}}, DIAGNOSED, settled], "written_ns", limit)
        )

    def retire(self, traces: Sequence[StoredTrace], location: str) -> list[str]:
        revisions = {trace.content.trace_id: trace.revision for trace in traces}
        parts = {}

        def move(trace_id: str, entry: Entry | None) -> Entry | None:
            if entry is None or entry.revision != revisions[trace_id]:
                return None
            parts[trace_id] = entry.parts
            return replace(entry, cold_location=location)

        def forget(trace_id: str, entry: Entry | None) -> Entry | None:
            left = (
                {key: index for key, index in entry.parts.items() if key not in parts[trace_id]}
                if entry
                else {}
            )
            return entry and replace(entry, parts=left, written_ns=entry.written_ns if left else None)

        # The parts stay listed until they are gone, so a run that is cut off is finished by the next.
        moved = self._ledger.change(revisions, move)
        self._parts.delete({key: index for trace_id in moved for key, index in parts[trace_id].items()})
        self._ledger.change(moved, forget)
        return moved

    def reinstate(self, traces: Sequence[StoredTrace]) -> None:
        # A move that was cut off leaves parts listed yet gone, so the list is not consulted.
        parts = {trace.content.trace_id: list(self._parts.split(trace.content)) for trace in traces}
        now_ns = self._clock()
        self._parts.put(part for listed in parts.values() for part in listed)
        self._ledger.change(
            parts,
            lambda key, entry: (
                entry and replace(with_parts(key, entry, parts[key], now_ns), cold_location=None)
            ),
        )
        self._screen([trace.content for trace in traces])

    def erase(self, trace_ids: Sequence[str]) -> None:
        for chunk in batched(trace_ids, _CHUNK):
            self.documents.delete_citing(chunk)
            self._parts.delete_all_of(chunk)
            self._ledger.delete(chunk)

    def scrub(self, *, long_pause: bool = False) -> None:
        indices = self._indices.everything
        # The server takes this for a background merge, and would hold it to as little as 5 MB a second.
        self._connection.request("PUT", f"/{indices}/_settings", {_THROTTLE: False})
        try:
            for step in ("_flush", "_forcemerge?only_expunge_deletes=true", "_refresh"):
                self._connection.on_every_shard(indices, step, timeout=3600)
        finally:
            self._connection.request("PUT", f"/{indices}/_settings", {_THROTTLE: None})

    def catch_up(self, seconds: float = math.inf) -> bool:
        return False

    def reindex(self) -> None:
        for chunk in batched(self._ids([{"exists": {"field": "written_ns"}}], "arrived_ns"), _CHUNK):
            parts = self._parts_of(self._entries(chunk))
            self._parts.put(parts.values())
            self._screen([part.fragment for part in parts.values()])

    def check_health(self) -> str:
        status = self._connection.request("GET", f"/_cluster/health/{self._indices.everything}")["status"]
        if status == "red":
            raise StoreUnavailable("some shards of Misstep's indices have no copy available")
        return f"indices are {status}"

    def close(self) -> None:
        self._connection.close()

    def _screen(self, fragments: Sequence[Fragment]) -> set[str]:
        """Erases whatever is stored of the erased traces among these, and names them."""
        erased = self._tombstones.screen(fragments, self._clock())
        self.erase(list(erased))
        return erased

    def _entries(self, trace_ids: Sequence[str]) -> list[Entry]:
        return [entry for entry, _ in self._ledger.get(trace_ids).values() if entry.time_ns is not None]

    def _parts_of(self, entries: Sequence[Entry]) -> dict[str, Part]:
        return self._parts.get({key: index for entry in entries for key, index in entry.parts.items()})

    def _ids(self, conditions: list[Json], order: str, limit: int | None = None) -> Iterator[str]:
        body = {"query": {"bool": {"filter": conditions}}, "sort": [order, "trace_id"], **UNSTORED}
        return (hit["sort"][1] for hit in self._connection.scan(self._indices.traces, body, limit))


def _newest(query: Json) -> Json:
    return {"query": query, "sort": NEWEST_FIRST, "_source": ["summary", "pending_ns"]}


def _summary(hit: Json) -> Summary:
    return unpack(base64.b64decode(hit["_source"]["summary"]), Summary)
