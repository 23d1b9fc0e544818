"""Where finished steps go, and the state that the steps of one run share in a process."""

import time
from collections.abc import Callable
from os import PathLike
from typing import Any, Protocol

from misstep.model import Step, TraceInfo, Update


class Run:
    """One trace as this process sees it. `state` is free for guards and the like, and ends with the run."""

    __slots__ = ("ended", "info", "remote", "started_steps", "state", "trace_id")

    def __init__(self, trace_id: str, info: TraceInfo, remote: bool = False) -> None:
        self.trace_id = trace_id
        self.info = info
        self.remote = remote
        self.state: dict[Any, Any] = {}
        self.started_steps = 0
        self.ended = False


class Sink(Protocol):
    """Takes what was recorded. No method waits on the network, except `flush` and `close` up to a limit."""

    def add(self, item: Step | Update, size: int, run: Run | None = None) -> None:
        """Takes ownership of the item, whose content is about `size` characters."""

    def end_run(self, run: Run) -> None:
        """The run's outermost step in this process has been added."""

    def flush(self, timeout: float) -> bool: ...

    def close(self) -> None: ...

    def after_fork(self) -> None:
        """Runs in a new child process, and forgets what is the parent's to send."""


class Recorder:
    """Without a sink, steps still nest and share a run, but nothing is copied or kept."""

    __slots__ = ("clock", "defaults", "sink", "state_dir")

    def __init__(self) -> None:
        self.sink: Sink | None = None
        self.defaults = TraceInfo()
        self.clock: Callable[[], int] = time.time_ns
        self.state_dir: str | PathLike[str] | None = None


recorder = Recorder()
