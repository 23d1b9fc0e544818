"""Tiers: a skeleton of every run, and full detail of the suspicious ones and of a random few."""

import threading
import time
from dataclasses import dataclass, field
from zlib import crc32

from misstep.live import STEP_OVERHEAD
from misstep.model import Step, Update
from misstep.recorder import Run, Sink
from misstep.warning_signs import is_suspicious

BUFFER_BYTES = 16 << 20
LONGEST_WAIT = 300.0
_DECIDED = "misstep.sampling.decided"


@dataclass
class _Undecided:
    since: float = field(default_factory=time.monotonic)
    steps: list[tuple[Step, int]] = field(default_factory=list)


class TieredSampler:
    """Holds each run's steps until it ends. A run that cannot be held any longer is kept in full."""

    def __init__(self, sink: Sink, rate: float) -> None:
        self._sink, self._rate = sink, rate
        self._start_empty()

    def add(self, item: Step | Update, size: int, run: Run | None = None) -> None:
        with self._lock:
            if run is None or isinstance(item, Update) or _DECIDED in run.state:
                self._sink.add(item, size)
                return
            if run not in self._runs:
                self._runs[run] = _Undecided()
            self._runs[run].steps.append((item, size))
            self._bytes += size
            overdue = time.monotonic() - LONGEST_WAIT
            while self._runs:
                oldest = next(iter(self._runs))
                if self._bytes <= BUFFER_BYTES and self._runs[oldest].since > overdue:
                    break
                self._release(oldest, weight=1.0)

    def end_run(self, run: Run) -> None:
        with self._lock:
            if run in self._runs:
                self._release(run, self._weight(run))
        self._sink.end_run(run)

    def flush(self, timeout: float) -> bool:
        self._release_all()
        return self._sink.flush(timeout)

    def close(self) -> None:
        self._release_all()
        self._sink.close()

    def after_fork(self) -> None:
        self._start_empty()
        self._sink.after_fork()

    def _start_empty(self) -> None:
        # Re-entrant, since the garbage collector can end a generator's step at any point.
        self._lock = threading.RLock()
        self._runs: dict[Run, _Undecided] = {}
        self._bytes = 0

    def _weight(self, run: Run) -> float:
        """How many runs this one's detail stands for: 0 for a skeleton."""
        if is_suspicious([step for step, _ in self._runs[run].steps], run.info):
            return 1.0
        drawn = crc32(run.trace_id.encode()) < self._rate * 2**32
        return 1 / self._rate if drawn else 0.0

    def _release_all(self) -> None:
        with self._lock:
            while self._runs:
                self._release(next(iter(self._runs)), weight=1.0)

    def _release(self, run: Run, weight: float) -> None:
        run.state[_DECIDED] = True
        run.info.sample_weight = weight
        for step, size in self._runs.pop(run).steps:
            self._bytes -= size
            if step.parent_step_id is None:
                step.trace = run.info
            if not weight:
                _strip(step)
            self._sink.add(step, size if weight else STEP_OVERHEAD)


def _strip(step: Step) -> None:
    step.input = step.output = step.reasoning = step.purpose = step.interpretation = None
    step.marks = [*step.marks, "skeleton"]
    if step.decision:
        step.decision.reason = None
    if step.trace:
        step.trace.context = None
