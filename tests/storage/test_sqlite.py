"""What is particular to the SQLite file."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from misstep_storage.collection import Collection
from misstep_storage.contract import StoreUnavailable, TraceFilter
from misstep_storage.sqlite import SqliteStore
from misstep_storage.sqlite.database import Database
from misstep_storage.sqlite.schema import MIGRATIONS
from tests.storage.samples import add, fragment


@pytest.fixture
def path(tmp_path):
    return tmp_path / "misstep.db"


def test_steps_and_the_mark_survive_a_reopening(path):
    SqliteStore(path).write([fragment("t")])
    reopened = SqliteStore(path)
    assert reopened.read(["t"])[0].content == fragment("t")
    assert reopened.pending(5) == ["t"]


def test_a_migration_applies_whole_or_not_at_all(path):
    SqliteStore(path).write([fragment("t")])
    add_column = "ALTER TABLE traces ADD COLUMN colour TEXT DEFAULT 'red'"
    with pytest.raises(StoreUnavailable, match="no such table"):
        Database(path, [*MIGRATIONS, [add_column, "DELETE FROM nowhere"]])
    assert SqliteStore(path).pending(5) == ["t"]
    assert Database(path, [*MIGRATIONS, [add_column]]).query("SELECT trace_id, colour FROM traces") == [
        ("t", "red")
    ]
    with pytest.raises(StoreUnavailable, match="upgrade Misstep"):
        SqliteStore(path)


def test_other_files_are_refused_and_left_alone(path):
    path.write_text("some notes " * 100)
    with pytest.raises(StoreUnavailable, match="not a database"):
        SqliteStore(path)
    path.unlink()
    sqlite3.connect(path).executescript("CREATE TABLE theirs (x)")
    before = path.read_bytes()
    with pytest.raises(StoreUnavailable, match="another program"):
        SqliteStore(path)
    assert path.read_bytes() == before


def test_no_byte_of_erased_text_stays_in_the_files(path):
    """Values of many sizes, rewritten in random order, make SQLite leave stale copies in its pages."""
    rng, store = random.Random(1), SqliteStore(path)
    notes = Collection(store.documents, "notes", str)
    words = {f"t{n}": f"{rng.random()}"[2:] + "zebrafish" * (n % 3 == 0) for n in range(1500)}
    for trace_id in list(words)[:30]:
        add(store, trace_id, text=words[trace_id], user_id=words[trace_id])
        store.catch_up()
    for _ in range(2):
        values = {key: words[key] * rng.randint(1, 30) for key in rng.sample(list(words), len(words))}
        notes.put_many(values, {key: [key] for key in values})

    def files():
        return b"".join(file.read_bytes() for file in path.parent.glob("misstep.db*"))

    assert b"zebrafish" in files()
    store.erase(list(words)[::3])
    store.scrub()
    assert b"zebrafish" not in files()
    assert (store.tally(TraceFilter())[0].count, notes.count()) == (20, 1000)


def test_a_writer_that_waits_goes_before_the_next_write_of_a_busy_one(tmp_path):
    busy, waiting = Database(tmp_path / "misstep.db"), Database(tmp_path / "misstep.db")
    written = threading.Event()

    def write_once():
        with waiting.writing():
            written.set()

    with ThreadPoolExecutor() as threads:
        with busy.writing():
            threads.submit(write_once)
        for _ in range(50):
            with busy.writing():
                written.wait(0.02)
        assert written.is_set()
