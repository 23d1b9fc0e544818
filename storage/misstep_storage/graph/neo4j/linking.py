"""Keeps the pattern nodes and `MATCHES` in line with the latest analysis, at the cost of what changed.

Each pattern node lists the fingerprints whose traces are linked to it, so every process can tell what is due.
"""

import threading
from collections.abc import Iterable, Sequence
from itertools import batched

from misstep_storage.graph.contract import GraphSource
from misstep_storage.graph.neo4j import statements
from misstep_storage.graph.neo4j.connection import Connection
from misstep_storage.graph.shape import PatternNode

_BATCH = 1000

# A trace's id and its signature's fingerprint.
Failure = tuple[str, str]


class Linker:
    def __init__(self, connection: Connection, source: GraphSource) -> None:
        self._connection = connection
        self._source = source
        self._lock = threading.Lock()
        self._applied: list[PatternNode] | None = None
        self._owners: dict[str, str] = {}

    def link(self, written: Sequence[Failure] = (), *, recheck: bool = False) -> None:
        """Applies any change in the patterns, and links the failures that were just written.

        With `recheck`, it compares the patterns with the graph even if it has applied them before.
        """
        with self._lock:
            if recheck:
                self._applied = None
            elif self._applied is not None:
                self._link(written)
            # Reading after each write mends whatever this process wrote over another's newer work.
            while (patterns := self._source.patterns()) != self._applied:
                self._apply(patterns)
                self._link(written)

    def _apply(self, patterns: list[PatternNode]) -> None:
        run, self._applied, self._owners = self._connection.run, None, _owners(patterns)
        held = {PatternNode._make([*shown, tuple(listed)]) for *shown, listed in run(statements.PATTERNS)}
        changed = [pattern._asdict() for pattern in sorted(set(patterns) - held)]
        for batch in batched(changed, _BATCH):
            run(statements.NAME_PATTERNS, patterns=batch)
        moved = {fingerprint for fingerprint, _ in _owners(held).items() ^ self._owners.items()}
        for fingerprints in batched(moved, _BATCH):
            self._link([(row[0], row[1]) for row in run(statements.FAILURES, fingerprints=fingerprints)])
        # Last, so that a run that is cut off is finished by the next.
        for batch in batched(changed, _BATCH):
            run(statements.RECORD_FINGERPRINTS, patterns=batch)
        if gone := {pattern.id for pattern in held} - {pattern.id for pattern in patterns}:
            run(statements.REMOVE_PATTERNS, ids=list(gone))
        self._applied = patterns

    def _link(self, failures: Iterable[Failure]) -> None:
        # In order of id, as every writer takes its locks.
        for batch in batched(sorted(failures), _BATCH):
            links = [(*failure, self._owners.get(failure[1], "")) for failure in batch]
            self._connection.run(statements.LINK, links=links)


def _owners(patterns: Iterable[PatternNode]) -> dict[str, str]:
    return {fingerprint: pattern.id for pattern in patterns for fingerprint in pattern.fingerprints}
