"""One document for each trace: where its steps are, whether it awaits diagnosis, and its summary.

Steps are found through this list and not by searching, so a read sees every write without a refresh.
"""

from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec import Struct

from misstep_storage.codec import pack
from misstep_storage.contract import DAY_NS, HOUR_NS, StoreUnavailable, partition_of
from misstep_storage.elastic.connection import Action, Connection, Json, version_of
from misstep_storage.elastic.parts import Part
from misstep_storage.facets import measures_of, tags_of
from misstep_storage.summary import Summary

_ATTEMPTS = 20
# Lucene refuses a longer keyword, and with it the whole document.
_MAX_KEYWORD_LENGTH = 8000


class Entry(Struct, omit_defaults=True):
    trace_id: str
    partition: int
    arrived_ns: int
    revision: int = 0
    # None while only updates have come.
    time_ns: int | None = None
    # None while it has no hot content.
    written_ns: int | None = None
    pending_ns: int | None = None
    cold_location: str | None = None
    # The index of each part, by its id.
    parts: dict[str, str] = {}
    summary: bytes | None = None
    tags: list[str] = []
    facets: Json | None = None

    def set_summary(self, summary: Summary) -> None:
        names = {
            "outcome": summary.outcome,
            "project": summary.project,
            "release": summary.release,
            "signature": summary.signature.fingerprint if summary.signature else None,
            "user_id": summary.user_id,
            "session_id": summary.session_id,
        }
        self.pending_ns, self.time_ns = None, summary.start_ns
        self.summary, self.tags = pack(summary), list(tags_of(summary))
        self.facets = {
            **{facet: name[:_MAX_KEYWORD_LENGTH] for facet, name in names.items() if name},
            "hour": summary.start_ns // HOUR_NS * HOUR_NS,
            "day": summary.start_ns // DAY_NS * DAY_NS,
            **measures_of(summary),
        }


def with_parts(trace_id: str, entry: Entry | None, parts: Sequence[Part], now_ns: int) -> Entry:
    """The entry after those parts were written: changed, and awaiting diagnosis once it has a step."""
    entry = entry or Entry(trace_id, partition_of(trace_id), now_ns)
    entry.parts.update((part.id, part.index_name) for part in parts)
    entry.revision += 1
    entry.written_ns = now_ns
    starts = [step.start_ns or now_ns for part in parts for step in part.fragment.steps]
    if starts and entry.summary is None:
        entry.time_ns = min(entry.time_ns or starts[0], *starts)
    if entry.time_ns is not None:
        entry.pending_ns = entry.pending_ns or now_ns
    return entry


Versioned = dict[str, tuple[Entry, str]]


class Ledger:
    def __init__(self, connection: Connection, index: str) -> None:
        self._connection = connection
        self._index = index

    def get(self, trace_ids: Iterable[str]) -> Versioned:
        """The entries that exist, in the order asked, each with its version."""
        hits = self._connection.get(
            [(self._index, trace_id) for trace_id in dict.fromkeys(trace_ids) if trace_id]
        )
        return {hit["_id"]: (msgspec.convert(hit["_source"], Entry), version_of(hit)) for hit in hits if hit}

    def change(
        self,
        trace_ids: Iterable[str],
        edit: Callable[[str, Entry | None], Entry | None],
        known: Versioned | None = None,
    ) -> list[str]:
        """Writes what `edit` returns, asking it again after a conflict. Gives the ids that were written.

        `known` saves the first read where the caller has just made it.
        """
        left, written = list(trace_ids), []
        for _ in range(_ATTEMPTS):
            current = self.get(left) if known is None else known
            actions = []
            for trace_id in left:
                entry, version = current.get(trace_id, (None, None))
                if edited := edit(trace_id, entry):
                    actions.append(
                        Action("index" if version else "create", self._index, trace_id, edited, version)
                    )
            versions = self._connection.bulk(actions)
            written += [action.id for action, version in zip(actions, versions, strict=True) if version]
            left, known = (
                [action.id for action, version in zip(actions, versions, strict=True) if not version],
                None,
            )
            if not left:
                return written
        raise StoreUnavailable(f"trace {left[0]} keeps being changed by other writers")

    def delete(self, trace_ids: Sequence[str]) -> None:
        self._connection.bulk([Action("delete", self._index, trace_id) for trace_id in trace_ids if trace_id])
