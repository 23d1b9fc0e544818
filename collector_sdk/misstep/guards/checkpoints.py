"""The finished steps of one workflow, as files that only their owner can read."""

import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from misstep import faults
from misstep.guards.frames import note
from misstep.guards.stored_values import decode, encode

_VERSION = 1
_SWEEP_SECONDS = 600
_swept: dict[Path, float] = {}


class Checkpoints:
    """A file's modification time is set to its expiry, so that a sweep need not open it."""

    def __init__(self, root: Path, workflow_id: str, keep: float) -> None:
        self.folder = root / _digest(workflow_id)
        self._keep = keep

    def load(self, key: object) -> Any:
        """Raises `KeyError` if there is none that can be used."""
        path = self._path(key)
        try:
            status = path.stat()
            if status.st_mtime > time.time() and _is_mine(status):
                stored = json.loads(path.read_bytes())
                if stored["version"] == _VERSION:
                    return decode(stored["result"])
        except FileNotFoundError, NotADirectoryError:
            pass
        except Exception as error:
            note("checkpoint_unreadable")
            faults.warn_once("checkpoint read", f"{path} cannot be read, so its step is done again.", error)
        raise KeyError(key)

    def save(self, key: object, result: Any, name: str) -> None:
        """Returns once it is on disk. The step has had its effects, so a fault here does not fail it."""
        try:
            self._write(self._path(key), json.dumps({"version": _VERSION, "result": encode(result)}))
        except Exception as error:
            note("checkpoint_failed", of=name, error=str(error))
            faults.warn_once(f"checkpoint {name}", f"{name} has no checkpoint, and would be redone: {error}")
        else:
            note("checkpoint_saved", of=name)

    def claim(self, key: object) -> Claim:
        return Claim(self._path(key), self._keep)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def _path(self, key: object) -> Path:
        return self.folder / f"{_digest(key)}.json"

    def _write(self, path: Path, text: str) -> None:
        _make_private(self.folder)
        descriptor, draft = tempfile.mkstemp(".draft", dir=self.folder)
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
            file.flush()
            os.utime(draft, (time.time(), time.time() + self._keep))
            os.fsync(descriptor)
        Path(draft).replace(path)


class Claim:
    """Keeps other processes from making the same call. The system frees it if its holder dies."""

    _descriptor: int | None = None

    def __init__(self, checkpoint: Path, keep: float) -> None:
        self._checkpoint, self._path, self._keep = checkpoint, checkpoint.with_suffix(".lock"), keep

    def held_elsewhere(self) -> bool:
        """Takes it if it is free. Where files cannot be locked, the call is made all the same."""
        with suppress(OSError, AttributeError):
            if self._descriptor is None:
                _make_private(self._path.parent)
                self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                os.utime(self._path, (time.time(), time.time() + self._keep))
            try:
                os.lockf(self._descriptor, os.F_TLOCK, 0)
            except BlockingIOError, PermissionError:
                return True
        return False

    def release(self) -> None:
        if self._descriptor is not None:
            # Until there is a checkpoint, those who wait and those who come later must lock the same file.
            with suppress(OSError):
                if self._checkpoint.stat().st_mtime > time.time():
                    self._path.unlink()
            os.close(self._descriptor)


def sweep(root: Path) -> None:
    """Deletes the expired checkpoints of every workflow, at most every ten minutes."""
    now = time.time()
    if now - _swept.get(root, 0) < _SWEEP_SECONDS:
        return
    _swept[root] = now
    for folder in root.glob("[0-9a-f]" * 64):
        with suppress(OSError):
            # What was touched a moment ago may be in the middle of another process's write.
            idle = now - folder.stat().st_mtime > _SWEEP_SECONDS
            for path in folder.iterdir():
                if path.stat().st_mtime < now and (idle or path.suffix == ".json"):
                    path.unlink()
            if idle:
                folder.rmdir()


def _make_private(innermost: Path) -> None:
    for folder in reversed((innermost, *innermost.parents)):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)


def _is_mine(status: os.stat_result) -> bool:
    return not hasattr(os, "geteuid") or status.st_uid == os.geteuid()


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()
