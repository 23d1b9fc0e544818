"""Keeps unsent parcels on disk, where a later or neighbouring process finds them too."""

import os
import re
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from misstep import faults
from misstep.delivery.parcel import PARCEL_BYTES, Parcel

# Where the disk cannot be written, as in some serverless runtimes.
_MEMORY_BYTES = 32 << 20
_RESCAN_SECONDS = 2.0
# A process id can be reused, so a file is anyone's after this long.
_ABANDONED_NS = 120 * 10**9
_FILE_NAME = re.compile(r"[0-9]+-[0-9]{1,9}-([0-9]+)\.json")


class Entry(NamedTuple):
    """One parcel: a file called `TIME-PID-SIZE.json`, or `content` in memory."""

    name: str
    size: int
    content: bytes | None = None


class Spool:
    """Holds at most `limit` bytes; once full, it refuses what is new. Any thread may `put`."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._lock = threading.RLock()
        self._entries: deque[Entry] = deque()
        self._bytes = 0
        self._in_memory = 0
        self._next_scan = 0.0

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, parcel: Parcel) -> bool:
        """False if there is no room. A parcel that only reports drops is taken even then."""
        content = msgspec.json.encode(parcel)
        size = len(content)
        with self._lock:
            if not self._next_scan:
                self.scan()
            if parcel.count and self._bytes + size > self._limit:
                return False
            entry = Entry(f"{time.time_ns()}-{os.getpid()}-{size}.json", size)
            try:
                self._write(entry.name, content)
            except OSError as error:
                faults.warn_once("spool", f"Unsent steps are held in memory only: {error}")
                if parcel.count and self._in_memory + size > _MEMORY_BYTES:
                    return False
                entry = entry._replace(content=content)
                self._in_memory += size
            self._entries.append(entry)
            self._bytes += size
            return True

    def scan(self, now: bool = False) -> None:
        """Takes over the files of processes that have ended, and counts everyone's against the limit."""
        if not now and time.monotonic() < self._next_scan:
            return
        self._next_scan = time.monotonic() + _RESCAN_SECONDS
        # Callers wait for the lock, and after a long outage there are many files.
        files = self._list_files()
        with self._lock:
            entries = list(self._entries)
        known = {entry.name for entry in entries}
        abandoned = [file for file in files if file.name not in known and _is_abandoned(file.name)]
        total = sum(file.size for file in files)
        with self._lock:
            self._entries += abandoned
            self._bytes = total + self._in_memory

    def oldest(self) -> tuple[list[Entry], list[Parcel | None]]:
        """As many entries as fill one parcel, and what each holds: `None` if it is damaged."""
        entries: list[Entry] = []
        room = PARCEL_BYTES
        with self._lock:
            for entry in self._entries:
                room -= entry.size
                if entries and room < 0:
                    break
                entries.append(entry)
        return entries, [self._read(entry) for entry in entries]

    def remove(self, entries: list[Entry]) -> None:
        with self._lock:
            for entry in entries:
                self._entries.remove(entry)
                self._bytes -= entry.size
                self._in_memory -= len(entry.content or b"")
                with suppress(OSError):
                    (self._folder / entry.name).unlink()

    def postpone(self, entries: list[Entry]) -> None:
        """Moves the oldest entries to the back, so that one that keeps failing does not hold up the rest."""
        with self._lock:
            self._entries.rotate(-len(entries))

    def _write(self, name: str, content: bytes) -> None:
        if not self._folder.is_dir():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._folder / f"{name}.draft"
        try:
            draft.write_bytes(content)
            draft.rename(self._folder / name)
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def _list_files(self) -> list[Entry]:
        with suppress(OSError):
            matches = map(_FILE_NAME.fullmatch, sorted(os.listdir(self._folder)))  # noqa: PTH208 - far faster
            return [Entry(match[0], int(match[1])) for match in matches if match]
        return []

    def _read(self, entry: Entry) -> Parcel | None:
        try:
            return msgspec.json.decode(entry.content or (self._folder / entry.name).read_bytes(), type=Parcel)
        except FileNotFoundError:  # Another process has delivered it.
            return Parcel()
        except PermissionError, ValueError:
            return None


def _is_abandoned(name: str) -> bool:
    written_ns, pid = map(int, name.split("-")[:2])
    # On Windows, signal 0 is no harmless probe.
    if pid == os.getpid() or os.name != "posix" or time.time_ns() - written_ns > _ABANDONED_NS:
        return True
    try:
        os.kill(pid, 0)
    except OSError:
        return True
    return False
