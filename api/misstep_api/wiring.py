"""Builds the program's parts from its settings. Nothing else knows which mode is running.

Each part is made, and its libraries imported, on first use, so that commands start quickly.
"""

import contextlib
import os
import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

from misstep_api.settings import S, Settings, from_environment
from misstep_storage.collection import Collection
from misstep_storage.contract import Sink, Store, StoreUnavailable

if TYPE_CHECKING:
    from misstep_analysis.embedding import Embedder
    from misstep_analysis.patterns import PatternBook
    from misstep_ingest.pipeline import Pipeline

    from misstep.redaction import Redactor


class Services:
    """The parts of embedded mode. Use it as a context manager."""

    mode = "embedded"
    diagnoses_in_server = True

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._closing = contextlib.ExitStack()
        self.settings = self.configured(Settings)

    def configured(self, settings_type: type[S], prefix: str = "MISSTEP_") -> S:
        """A feature's own settings."""
        return from_environment(settings_type, prefix, self._environment)

    @cached_property
    def store(self) -> Store:
        store = self._open_store()
        self._closing.callback(store.close)
        return store

    @cached_property
    def sink(self) -> Sink:
        """Where acknowledged steps go."""
        return self.store

    @cached_property
    def redactor(self) -> "Redactor":
        from misstep.redaction import Redactor

        keys = Collection(self.store.documents, "deployment", str)
        key = (
            self.settings.redaction_key
            or keys.get("redaction_key")
            or keys.update("redaction_key", lambda key: key or secrets.token_hex(32))
        )
        return Redactor(key.encode())

    @cached_property
    def pipeline(self) -> "Pipeline":
        return self.pipeline_into(self.sink)

    def pipeline_into(self, sink: Sink) -> "Pipeline":
        from misstep_ingest.pipeline import Pipeline
        from misstep_ingest.settings import IngestSettings

        return Pipeline(sink, self.store.documents, self.redactor, self.configured(IngestSettings))

    @cached_property
    def embedder(self) -> "Embedder":
        from misstep_analysis.embedding import load_embedder

        return load_embedder(self.settings.embedding_model)

    @cached_property
    def patterns(self) -> "PatternBook":
        from misstep_analysis.patterns import PatternBook

        return PatternBook(self.store)

    def settle(self) -> None:
        """Returns once everything acknowledged so far is in the store."""

    def _open_store(self) -> Store:
        from misstep_storage.sqlite import SqliteStore

        folder = self.settings.data_path
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreUnavailable(f"cannot use {folder} as MISSTEP_DATA_DIR: {error.strerror}") from error
        return SqliteStore(folder / "misstep.db")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()


class _EphemeralServices(Services):
    def _open_store(self) -> Store:
        from misstep_storage.sqlite import SqliteStore

        return SqliteStore(None)


def open_services(environment: Mapping[str, str] = os.environ, **overrides: object) -> Services:
    """The parts for the configured mode. `overrides` name settings in lower case, without the prefix."""
    given = {f"MISSTEP_{name.upper()}": str(value) for name, value in overrides.items() if value is not None}
    return Services({**environment, **given})


def ephemeral_services(environment: Mapping[str, str] = os.environ) -> Services:
    """Parts that keep everything in memory and store nothing."""
    return _EphemeralServices(environment)
