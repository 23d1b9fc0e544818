"""Connections, transactions and migrations of one SQLite file."""

import contextlib
import queue
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from misstep_storage.contract import StoreUnavailable
from misstep_storage.sqlite.schema import APPLICATION_ID, MIGRATIONS

_BUSY_SECONDS = 20
_READ_SECONDS = 60
_SETTINGS = (
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -16000",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 33554432",
)

# With `as_list`, stands for any number of values in one parameter.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def as_list(values: Iterable[Any]) -> str:
    return msgspec.json.encode(list(values)).decode()


def _open(path: Path | None, *settings: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    for setting in settings:
        connection.execute(f"PRAGMA {setting}")
    return connection


class Database:
    """One writer at a time, and readers that never wait for it. `path` None keeps it in memory."""

    def __init__(self, path: Path | None, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self._path = path
        self._write_lock = threading.RLock()
        self._turnstile: sqlite3.Connection | None = None
        self._readers: queue.LifoQueue[sqlite3.Connection] = queue.LifoQueue()
        with self._explained():
            self._writer = _open(path, *_SETTINGS)
            self._migrate(migrations)

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends. A nested block joins the outer one."""
        with self.maintaining() as connection:
            if connection.in_transaction:
                yield connection
                return
            with connection:
                with self._next_in_line():
                    connection.execute("BEGIN IMMEDIATE")
                yield connection

    @contextlib.contextmanager
    def maintaining(self) -> Iterator[sqlite3.Connection]:
        """The writer's connection outside any transaction."""
        if not self._write_lock.acquire(timeout=_BUSY_SECONDS):
            raise StoreUnavailable(f"the store {self._path} is busy with a long write")
        try:
            with self._explained():
                yield self._writer
        finally:
            self._write_lock.release()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A consistent view, with a time limit."""
        if self._path is None:
            with self.maintaining() as connection:
                yield connection
            return
        with self._explained():
            try:
                connection = self._readers.get_nowait()
            except queue.Empty:
                connection = _open(self._path, *_SETTINGS)
            deadline = time.monotonic() + _READ_SECONDS
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 5_000_000)
            try:
                with connection:
                    connection.execute("BEGIN")
                    yield connection
            finally:
                self._readers.put(connection)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        with self._write_lock:
            while not self._readers.empty():
                self._readers.get().close()
            self._writer.close()
            if self._turnstile:
                self._turnstile.close()

    @contextlib.contextmanager
    def _next_in_line(self) -> Iterator[None]:
        """Holds the lock of an empty database while waiting for the store's, so that processes take turns.

        SQLite's waiters only poll, and would seldom find a gap between another process's writes.
        """
        self._turnstile = self._turnstile or _open(
            self._path and Path(f"{self._path}-turn"), "journal_mode = MEMORY"
        )
        self._turnstile.execute("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            self._turnstile.rollback()

    def _migrate(self, migrations: Sequence[Sequence[str]]) -> None:
        if self._version(len(migrations)) == len(migrations):
            return
        # A fragment seldom fills its last page, and with the default size that wastes a seventh of the file.
        self._writer.execute("PRAGMA page_size = 2048")
        self._writer.execute("PRAGMA journal_mode = WAL")
        # One transaction, so a crash leaves the old format whole. Another process may have come first.
        with self.writing() as connection:
            for migration in migrations[self._version(len(migrations)) :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(migrations)}")

    def _version(self, newest: int) -> int:
        version, application, tables = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise StoreUnavailable(f"{self._path} is another program's database, not a Misstep store")
        if version > newest:
            raise StoreUnavailable(
                f"{self._path} has format {version} and this Misstep reads up to {newest}; upgrade Misstep"
            )
        return int(version)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(f"the store {self._path or 'in memory'} failed: {error}") from error
