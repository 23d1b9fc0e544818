"""A step while it runs, and which one is current."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar, Token
from random import Random
from typing import Any, Self, TypedDict, Unpack

from msgspec.structs import replace

from misstep import exceptions, faults
from misstep.fields import assign
from misstep.model import Decision, Error, Event, Option, Step, TraceInfo, Usage
from misstep.recorder import Run, recorder
from misstep.snapshot import Snapshot

# What a step weighs in memory before any content.
STEP_OVERHEAD = 700
_MOST_EVENTS = 256
_NO_INFO = TraceInfo()

# Not the shared generator: a host that seeds it would repeat our ids, and we would disturb its sequence.
_random = Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)

current_step: ContextVar[LiveStep | None] = ContextVar("misstep_step", default=None)
# The step that started this thread. A worker started on first use outlives that run, and is then free.
thread_starter: ContextVar[LiveStep | None] = ContextVar("misstep_thread_starter", default=None)
# The innermost frame of `misstep.guards`. It is declared here so that steps and threads need not import them.
guard_scope: ContextVar[Any] = ContextVar("misstep_guard_scope", default=None)
# Each is called with the step and the tokens just counted, whether or not anything is being recorded.
usage_hooks: list[Callable[[LiveStep, Usage], None]] = []
# Each asks a framework which of its steps is running, for those that cannot be made current.
framework_steps: list[Callable[[], LiveStep | None]] = []


class StepFacts(TypedDict, total=False):
    input: Any
    output: Any
    reasoning: str | None
    purpose: str | None
    interpretation: str | None
    confidence: float | None
    agent: str | None
    tool: str | None
    model: str | None
    finish_reason: str | None
    attributes: Mapping[str, Any] | None


def current() -> LiveStep | None:
    """The innermost open step of this thread or task."""
    step = current_step.get()
    while step is not None and step.stale:
        step = step.displaced
    if step is not None:
        return step
    if (inherited := thread_starter.get()) and not inherited.run.ended:
        return inherited
    for ask in framework_steps:
        step = step or ask()
    return step


def check_limits() -> None:
    """Raises if a deadline or budget around the caller has run out."""
    if (frame := guard_scope.get()) is not None:
        frame.check()


class LiveStep:
    """Starts when made and is sent at `end`. As a block it is also the current step. Nothing here raises."""

    __slots__ = ("_token", "data", "displaced", "open", "outermost", "parent", "run", "snapshot", "stale")

    def __init__(self, name: str, kind: str, parent: LiveStep | None) -> None:
        step_id = _random.getrandbits(64).to_bytes(8).hex()
        if parent is None:
            run = Run(_random.randbytes(16).hex(), replace(recorder.defaults))
            data = Step(run.trace_id, step_id, None, name, kind)
        else:
            # Each step right under another process's step is the outermost of a run here.
            run = Run(parent.trace_id, TraceInfo()) if parent.run.remote else parent.run
            data = Step(run.trace_id, step_id, parent.data.step_id, name, kind, parent.data.agent)
        if kind == "agent":
            data.agent = name
        elif kind == "tool" or kind == "retrieval":
            data.tool = name
        data.sequence = run.started_steps
        run.started_steps += 1
        data.start_ns = recorder.clock()
        self.data: Step = data
        self.run: Run = run
        self.parent = parent
        self.outermost = data.sequence == 0
        self.snapshot = Snapshot()
        self.open = True
        # What was current before this step, and whether a context that still holds this one looks past it.
        self.displaced: LiveStep | None = None
        self.stale = False

    @classmethod
    def remote(cls, trace_id: str, step_id: str, agent: str | None = None) -> LiveStep:
        """Stands for a parent in another process. It is never sent."""
        step = cls("", "step", None)
        step.run, step.data = Run(trace_id, TraceInfo(), remote=True), Step(trace_id, step_id, agent=agent)
        step.open = False
        return step

    @property
    def id(self) -> str:
        return self.data.step_id

    @property
    def trace_id(self) -> str:
        return self.data.trace_id

    @faults.shielded
    def record(self, **facts: Unpack[StepFacts]) -> None:
        """Copies the facts as they are now. A later call replaces the fields that it names."""
        if self.open and recorder.sink:
            assign(self.data, {name: self.snapshot.take(value) for name, value in facts.items()})

    @faults.shielded
    def depends_on(self, *steps: LiveStep | str) -> None:
        """Says that this step used the results of others."""
        if self.open:
            self.data.depends_on += [step.id if isinstance(step, LiveStep) else str(step) for step in steps]

    @faults.shielded
    def decide(
        self, choice: str, options: Mapping[str, float] | Iterable[str] = (), reason: str | None = None
    ) -> None:
        """Records a branch point. `options` maps each branch to its score, or just names them."""
        scores = options if isinstance(options, Mapping) else dict.fromkeys(options)
        weighed = [Option(self._text(name), None if s is None else float(s)) for name, s in scores.items()]
        if self.open:
            self.data.decision = Decision(self._text(choice), weighed, self._text(reason) if reason else None)

    @faults.shielded
    def usage(
        self,
        input_tokens: int = 0,
        output_tokens: int = 0,
        *,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        cost_usd: float | None = None,
    ) -> None:
        """Adds to the step's tokens. `input_tokens` includes the cached ones."""
        counts = [int(n or 0) for n in (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)]
        used = Usage(
            counts[0], counts[1], counts[2], counts[3], None if cost_usd is None else float(cost_usd)
        )
        if self.open:
            total = self.data.usage = self.data.usage or Usage()
            for name in Usage.__struct_fields__:
                if (amount := getattr(used, name)) is not None:
                    setattr(total, name, (getattr(total, name) or 0) + amount)
        for hook in usage_hooks:
            hook(self, used)

    @faults.shielded
    def event(self, name: str, /, **attributes: Any) -> None:
        """Notes something that happened during the step."""
        if len(self.data.events) >= _MOST_EVENTS:
            self.snapshot.cut = True
        elif self.open and recorder.sink:
            self.data.events.append(Event(self._text(name), recorder.clock(), self.snapshot.take(attributes)))

    @faults.shielded
    def mark(self, mark: str) -> None:
        """Flags the step, as `degraded` or `incomplete` for example."""
        if self.open and mark not in self.data.marks:
            self.data.marks.append(str(mark))

    @faults.shielded
    def fail(self, error: BaseException | str) -> None:
        """Records an error that was handled, or returned rather than raised."""
        if not self.open:
            return
        if isinstance(error, BaseException):
            self.data.status = exceptions.status_after(error)
            self.data.error = exceptions.describe(error) if self.data.status == "error" else None
        else:
            self.data.status, self.data.error = "error", Error(message=self._text(error))
        if self.data.error:
            self.snapshot.size += len(self.data.error.message) + len(self.data.error.stack or "")

    def end(self, error: BaseException | None = None) -> None:
        """Ends the step and hands it over. Later calls do nothing."""
        if not self.open:
            return
        if error is not None:
            self.fail(error)
        if self.snapshot.cut:
            self.mark("cut")
        self.open = False
        data, run, sink = self.data, self.run, recorder.sink
        if self.outermost:
            run.ended = True
            data.trace = run.info if run.info != _NO_INFO else None
        if sink is None:
            return
        try:
            data.end_ns = max(recorder.clock(), data.start_ns)
            sink.add(data, self.snapshot.size + STEP_OVERHEAD, run)
            if self.outermost:
                sink.end_run(run)
        except Exception as fault:
            faults.report("Handing over a step", fault)

    def enter(self) -> Self:
        """Makes this the current step, until `leave`."""
        displaced = current_step.get()
        self.displaced = current() if displaced is not None and displaced.stale else displaced
        self._token: Token[LiveStep | None] = current_step.set(self)
        return self

    def leave(self) -> None:
        """A block in a generator may be left late, or from another context than the one that entered it."""
        step = current_step.get()
        while step is not None and step is not self:
            step = step.displaced
        try:
            if step is self:
                return current_step.reset(self._token)
        except ValueError, RuntimeError:
            pass
        self.stale = True
        return None

    __enter__ = enter

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        self.end(error)

    def _text(self, value: object) -> str:
        return str(self.snapshot.take(value))
