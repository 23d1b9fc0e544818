"""Embedded mode: one SQLite file, and no servers."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from misstep_api.wiring.services import Probe, Services
from misstep_storage.cold.objects import Folder
from misstep_storage.contract import BadRequest, Sink, Store, StoreUnavailable
from misstep_storage.sqlite import SqliteStore

if TYPE_CHECKING:
    from misstep_storage.graph.contract import Graph

_LOW_DISK_BYTES = 500 * 2**20


class EmbeddedServices(Services):
    mode = "embedded"
    diagnoses_in_server = True

    def settle(self) -> None:
        """An acknowledgement already means that it is stored."""

    def announce_changed(self, trace_ids: Sequence[str]) -> None:
        """The embedded graph notices by itself."""

    def consumers(self) -> Mapping[str, Callable[[threading.Event], None]]:
        raise BadRequest("workers are for cluster mode; set MISSTEP_KAFKA_SERVERS and MISSTEP_SEARCH_URL")

    def back_up(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True)
        # The store comes first, so every cold file that it names exists already. It takes its
        # own name last, so a backup that was cut off cannot pass for a whole one.
        self._sqlite.copy_to(unfinished := folder / "unfinished.db")
        cold = Folder(folder / "cold")
        for name in self.archive.objects.names(""):
            if name.endswith(".parquet"):
                cold.put(name, self.archive.objects.get(name))
        unfinished.rename(folder / "misstep.db")

    def server_probes(self) -> Iterator[tuple[str, Probe]]:
        yield "disk", self._probe_disk

    @cached_property
    def _sqlite(self) -> SqliteStore:
        folder = self.settings.data_path
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreUnavailable(f"cannot use {folder} as MISSTEP_DATA_DIR: {error.strerror}") from error
        return SqliteStore(folder / "misstep.db", self.archive)

    def _open_store(self) -> Store:
        return self._sqlite

    def _open_sink(self) -> Sink:
        return self.store

    def _open_graph(self) -> Graph:
        from misstep_api.graph_source import StoreSource
        from misstep_storage.graph.contract import GraphLimits
        from misstep_storage.graph.embedded.graph import EmbeddedGraph

        limits = self.configured(GraphLimits, "MISSTEP_CYPHER_")
        return EmbeddedGraph(StoreSource(self.store), self._sqlite.generation, limits)

    def _probe_disk(self) -> str:
        folder = self.settings.data_path
        free = shutil.disk_usage(folder).free
        found = f"{free / 2**30:.1f} GiB free in {folder}"
        if free < _LOW_DISK_BYTES:
            raise StoreUnavailable(f"only {found}")
        return found


class EphemeralServices(EmbeddedServices):
    @cached_property
    def _sqlite(self) -> SqliteStore:
        return SqliteStore(None)
