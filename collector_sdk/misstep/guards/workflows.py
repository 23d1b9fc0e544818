"""A scope for idempotent calls that outlasts the process."""

from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Self
from uuid import UUID

from misstep.guards.checkpoints import Checkpoints, sweep
from misstep.guards.errors import require
from misstep.guards.frames import Frame
from misstep.guards.guard import BlockGuard
from misstep.guards.handles import Handles
from misstep.guards.memo import Memo
from misstep.recorder import recorder
from misstep.settings import state_dir

_LONGEST_KEEP = 100 * 365 * 86400
# Blocks that are open under one id at the same time share their running calls.
_visits: dict[Path, list[Visit]] = {}
_lock = Lock()


class Visit(Frame):
    """One entry into a workflow."""

    memo: Memo

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self.handles = Handles()

    def forget(self) -> None:
        """Deletes the workflow's checkpoints, so that its id starts afresh."""
        self.memo.executions.clear()
        self._checkpoints.delete()

    def __enter__(self) -> Self:
        sweep(self._checkpoints.folder.parent)
        Frame.__enter__(self)
        with _lock:
            others = _visits.setdefault(self._checkpoints.folder, [])
            self.memo = others[0].memo if others else Memo(self._checkpoints)
            others.append(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        with _lock:
            _visits[self._checkpoints.folder].remove(self)
            if not _visits[self._checkpoints.folder]:
                del _visits[self._checkpoints.folder]


class Workflow(BlockGuard[Visit]):
    def __init__(self, workflow_id: str, keep: float, directory: Path | None) -> None:
        super().__init__()
        self._id, self._keep, self._directory = workflow_id, keep, directory

    def _frame(self, name: str | None) -> Visit:
        # Looked up on entry, since a decorator is usually made before `init` is called.
        root = self._directory or Path(state_dir(recorder.state_dir), "checkpoints")
        return Visit(Checkpoints(root, self._id, self._keep))


def workflow(
    workflow_id: str | int | UUID, *, keep: float = 86400, directory: str | PathLike[str] | None = None
) -> Workflow:
    """Results of `idempotent` calls in the block are kept on disk for `keep` seconds.

    A later block with the same id, in any process, gets them instead of making the calls again.
    """
    if not isinstance(workflow_id, str | int | UUID) or not str(workflow_id).strip():
        raise ValueError(f"A workflow needs an id that is its own, such as an order's, not {workflow_id!r}.")
    require("keep", keep, 0)
    root = Path(directory).expanduser().absolute() if directory else None
    return Workflow(str(workflow_id), min(keep, _LONGEST_KEEP), root)
