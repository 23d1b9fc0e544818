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
        except (FileNotFoundError, NotADirectoryError):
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

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def _path(self, key: object) -> Path:
        return self.folder / f"{_digest(key)}.json"

    def _write(self, path: Path, text: str) -> None:
        for folder in reversed((self.folder, *self.folder.parents)):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(".draft", dir=self.folder)
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
            file.flush()
            os.utime(draft, (time.time(), time.time() + self._keep))
            os.fsync(descriptor)
        Path(draft).replace(path)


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


def _is_mine(status: os.stat_result) -> bool:
    return not hasattr(os, "geteuid") or status.st_uid == os.geteuid()


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()
