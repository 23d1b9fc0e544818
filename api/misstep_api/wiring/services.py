"""The parts that both modes have. Each is made, and its libraries imported, on first use."""

import contextlib
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from msgspec import Struct

from misstep_api.settings import Settings, from_environment
from misstep_storage.cold.archive import Archive
from misstep_storage.cold.objects import Folder
from misstep_storage.collection import Collection
from misstep_storage.contract import Sink, Store

if TYPE_CHECKING:
    from misstep.redaction import Redactor
    from misstep_analysis.embedding import Embedder
    from misstep_analysis.patterns import PatternBook
    from misstep_api.sidecar.handle import Sidecar
    from misstep_ingest.pipeline import Pipeline
    from misstep_ingest.preparing import Preparer
    from misstep_ingest.settings import IngestSettings
    from misstep_storage.graph.contract import Graph


class _Closable(Protocol):
    def close(self) -> None: ...


# Says what it found, or raises what is wrong.
Probe = Callable[[], str]


class Services(ABC):
    """Use it as a context manager."""

    mode: str
    # Otherwise workers do it.
    diagnoses_in_server: bool

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._closing = contextlib.ExitStack()
        self.settings = self.configured(Settings)
        self.sidecar: Sidecar | None = None

    def configured[S: Struct](self, settings_type: type[S], prefix: str = "MISSTEP_") -> S:
        """A feature's own settings."""
        return from_environment(settings_type, prefix, self._environment)

    @contextlib.contextmanager
    def with_sidecar(self) -> Iterator[None]:
        """For the length of the block, `offload` uses a second process."""
        from misstep_api.sidecar.handle import Sidecar

        with contextlib.closing(Sidecar(self._environment)) as self.sidecar:
            yield

    def offload[*A, T](self, task: Callable[[Services, *A], T], *arguments: *A) -> T:
        """Runs heavy work in the sidecar if there is one, and otherwise here."""
        return self.sidecar.run(task, *arguments) if self.sidecar else task(self, *arguments)

    @cached_property
    def store(self) -> Store:
        return self._owned(self._open_store())

    @cached_property
    def graph(self) -> Graph:
        return self._owned(self._open_graph())

    @cached_property
    def archive(self) -> Archive:
        if self._environment.get("MISSTEP_S3_URL"):
            from misstep_storage.cold.s3 import Bucket, S3Settings

            return Archive(Bucket(self.configured(S3Settings, "MISSTEP_S3_")))
        return Archive(Folder(self.settings.data_path / "cold"))

    @cached_property
    def redactor(self) -> Redactor:
        from misstep.redaction import Redactor

        return Redactor((self.settings.redaction_key or self.secret("redaction_key")).encode())

    def secret(self, name: str) -> str:
        """A random value, made once, that every process of the deployment shares."""
        kept = Collection(self.store.documents, "deployment", str)
        return kept.get(name) or kept.update(name, lambda value: value or secrets.token_hex(32))

    @cached_property
    def preparer(self) -> Preparer:
        from misstep_ingest.preparing import Preparer

        return Preparer(self.redactor, self._ingest_settings())

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.pipeline_into(self._open_sink())

    def pipeline_into(self, sink: Sink) -> Pipeline:
        from misstep_ingest.pipeline import Pipeline

        return Pipeline(sink, self.store.documents, self.preparer)

    @cached_property
    def embedder(self) -> Embedder:
        from misstep_analysis.embedding import load_embedder

        return load_embedder(self.settings.embedding_model)

    @cached_property
    def patterns(self) -> PatternBook:
        from misstep_analysis.patterns import PatternBook

        return PatternBook(self.store)

    @abstractmethod
    def settle(self) -> None:
        """Returns once everything acknowledged so far is in the store."""

    @abstractmethod
    def announce_changed(self, trace_ids: Sequence[str]) -> None:
        """Lets the graph know, without waiting for it, of traces that changed other than by ingest."""

    @abstractmethod
    def consumers(self) -> Mapping[str, Callable[[threading.Event], None]]:
        """What `misstep worker` runs, each until the event is set."""

    @abstractmethod
    def back_up(self, folder: Path) -> None:
        """Fills a new folder with a copy that can serve as the data folder."""

    @abstractmethod
    def server_probes(self) -> Iterator[tuple[str, Probe]]:
        """A check of each thing that this mode depends on."""

    @abstractmethod
    def _open_store(self) -> Store: ...

    @abstractmethod
    def _open_sink(self) -> Sink: ...

    @abstractmethod
    def _open_graph(self) -> Graph: ...

    def _ingest_settings(self) -> IngestSettings:
        from misstep_ingest.settings import IngestSettings

        return self.configured(IngestSettings)

    def _owned[C: _Closable](self, part: C) -> C:
        self._closing.callback(part.close)
        return part

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
