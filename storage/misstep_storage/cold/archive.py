"""Writes, reads and edits cold files."""

import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from misstep.model import Fragment
from misstep_storage.cold.objects import Objects
from misstep_storage.contract import StoredTrace, StoreUnavailable, partition_of


def folder_of(trace: StoredTrace) -> str:
    """Never changes for a trace, so every copy that was ever made of it is in this one folder."""
    day = datetime.fromtimestamp(trace.arrived_ns // 10**9, UTC)
    return f"arrived={day:%Y-%m-%d}/partition={partition_of(trace.content.trace_id):02}/"


class Archive:
    """Implements `ColdCopies`. pyarrow is slow to import, so it is loaded when a file is first touched."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    def add(self, folder: str, fragments: Sequence[Fragment]) -> str:
        """Stores the fragments, reads them back to be sure, and says where they are."""
        location = f"{folder}{secrets.token_hex(8)}.parquet"
        self._write(location, fragments)
        return location

    def read(self, location: str, trace_ids: Collection[str] | None = None) -> list[Fragment]:
        from misstep_storage.cold import parquet

        try:
            return parquet.decode(self.objects.get(location), trace_ids)
        except ValueError as error:
            raise StoreUnavailable(f"cannot read the cold file {location}: {error}") from error

    def purge(self, folder: str, trace_ids: Collection[str]) -> None:
        """Takes the traces out of every file in the folder. The caller holds the partition's lease."""
        for location in self.objects.names(folder):
            if not location.endswith(".parquet"):
                self.objects.delete(location)
            elif self.read(location, trace_ids):
                if kept := [copy for copy in self.read(location) if copy.trace_id not in trace_ids]:
                    self._write(location, kept)
                else:
                    self.objects.delete(location)

    def _write(self, location: str, fragments: Sequence[Fragment]) -> None:
        from misstep_storage.cold import parquet

        self.objects.put(location, parquet.encode(fragments))
        if self.read(location) != list(fragments):
            raise StoreUnavailable(f"the cold file {location} did not read back as it was written")
