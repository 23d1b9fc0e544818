"""Where cold files live. Names are relative, so a tier can be copied elsewhere whole."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from misstep_storage.contract import StoreUnavailable


class Objects(Protocol):
    """Any call may raise `StoreUnavailable`."""

    def put(self, name: str, content: bytes) -> None:
        """Creates or replaces, durably and all at once."""

    def get(self, name: str) -> bytes: ...

    def names(self, prefix: str) -> list[str]:
        """Everything whose name begins with the folder `prefix`."""

    def delete(self, name: str) -> None: ...


class Folder:
    """Cold files on this machine."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        # Erasure deletes what a crash leaves under this name.
        unfinished = path.with_suffix(".unfinished")
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
            for folder in path.parents[: name.count("/") + 2]:
                _sync_folder(folder)

    def get(self, name: str) -> bytes:
        with self._explained():
            return (self._root / name).read_bytes()

    def names(self, prefix: str) -> list[str]:
        paths = (self._root / prefix).rglob("*")
        return sorted(path.relative_to(self._root).as_posix() for path in paths if path.is_file())

    def delete(self, name: str) -> None:
        with self._explained():
            (self._root / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreUnavailable(f"the cold tier in {self._root} failed: {error}") from error


def _sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is. Windows has no such call, and needs none."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
