"""Captures traces inside a test, with no server and no network."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from misstep import faults, propagation, wire
from misstep.assembly import assemble, split_by_trace
from misstep.delivery.sealing import Sealer
from misstep.model import Step, Trace, TraceInfo, Update
from misstep.recorder import Run, Sink, recorder
from misstep.sampling import TieredSampler
from misstep.settings import complete


class Captured:
    """What a server would have received. `steps` are in order of ending."""

    def __init__(self, sealer: Sealer) -> None:
        self.steps: list[Step] = []
        self.updates: list[Update] = []
        self._sealer = sealer

    @property
    def traces(self) -> list[Trace]:
        return [assemble(part.trace_id, [part]) for part in split_by_trace(self.steps, self.updates)]

    @property
    def trace(self) -> Trace:
        """The only trace."""
        traces = self.traces
        if len(traces) != 1:
            raise AssertionError(f"Expected one trace, but {len(traces)} were captured.")
        return traces[0]

    def step(self, name: str) -> Step:
        """The only step of this name."""
        named = [step for step in self.steps if step.name == name]
        if len(named) != 1:
            raise AssertionError(f"Expected one step named {name!r} among {[s.name for s in self.steps]}.")
        return named[0]

    def add(self, item: Step | Update, size: int, run: Run | None = None) -> None:
        sealed = self._sealer.seal(item)
        if isinstance(item, Step):
            self.steps.append(wire.decode(sealed, Step))
        else:
            self.updates.append(wire.decode(sealed, Update))

    def end_run(self, run: Run) -> None:
        """Steps are kept as they come."""

    def flush(self, timeout: float) -> bool:
        return True

    def close(self) -> None:
        """There is nothing to send."""

    def after_fork(self) -> None:
        """A child's steps stay in the child."""


@contextmanager
def capture(
    *,
    redact: bool = True,
    redaction_rules: Sequence[Any] = (),
    sampling: str = "all",
    sample_rate: float = 0.01,
    clock: Callable[[], int] = time.time_ns,
) -> Iterator[Captured]:
    """Collects the steps of every thread instead of sending them. The options are those of `init`.

    A fault inside the SDK, which production only logs, is raised when the block ends.
    """
    options = {"redact": redact, "redaction_rules": redaction_rules, "sampling": sampling}
    captured = Captured(Sealer(complete({**options, "sample_rate": sample_rate, "redaction_key": "test"})))
    sink: Sink = TieredSampler(captured, sample_rate) if sampling == "tiers" else captured
    swallowed: list[Exception] = []
    propagation.follow_threads()
    before = recorder.sink, recorder.defaults, recorder.clock
    recorder.sink, recorder.defaults, recorder.clock = sink, TraceInfo(), clock
    faults.listeners.append(swallowed.append)
    try:
        yield captured
    finally:
        sink.close()
        faults.listeners.pop()
        recorder.sink, recorder.defaults, recorder.clock = before
    if swallowed:
        raise swallowed[0]
