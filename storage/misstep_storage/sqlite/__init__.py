"""The embedded store: one SQLite file."""

from misstep_storage.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
