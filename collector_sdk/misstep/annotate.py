"""Adds facts to the current step and its run. Outside a step these do nothing, and none of them raises."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from misstep import faults
from misstep.decorators import step
from misstep.fields import assign
from misstep.live import STEP_OVERHEAD, LiveStep, StepFacts, current
from misstep.model import Outcome, TraceInfo, Update
from misstep.recorder import recorder
from misstep.snapshot import Snapshot


class RunFacts(TypedDict, total=False):
    user_id: str | None
    session_id: str | None
    release: str | None
    commit: str | None
    prompt_version: str | None
    business_value: float | None
    outcome: Outcome | None
    attributes: Mapping[str, Any] | None


def trace_id() -> str | None:
    """The id of the current run. Keep it to send `feedback` later."""
    running = current()
    return running.trace_id if running else None


def record(**facts: Unpack[StepFacts]) -> None:
    """Sets facts of the current step, such as `reasoning` and `confidence`."""
    if running := current():
        running.record(**facts)


def depends_on(*steps: LiveStep | str) -> None:
    """Says that the current step used the results of others."""
    if running := current():
        running.depends_on(*steps)


def usage(input_tokens: int = 0, output_tokens: int = 0, **details: Any) -> None:
    """Adds tokens to the current step. `details` are those of `LiveStep.usage`."""
    if running := current():
        running.usage(input_tokens, output_tokens, **details)


def event(name: str, /, **attributes: Any) -> None:
    """Notes something that happened during the current step."""
    if running := current():
        running.event(name, **attributes)


def decide(
    name: str,
    choice: str,
    options: Mapping[str, float] | Iterable[str] = (),
    *,
    reason: str | None = None,
    confidence: float | None = None,
) -> None:
    """Records a branch point as a step of its own. `options` maps each branch to its score."""
    if current():
        decision = step(name, kind="decision", confidence=confidence).start()
        decision.decide(choice, options, reason)
        decision.end()


def describe_run(**facts: Unpack[RunFacts]) -> None:
    """Sets facts of the current run. An `outcome` stated here is never overruled by diagnosis."""
    _describe_current_run(dict(facts))


def context(
    *,
    task: str | None = None,
    role: str | None = None,
    instructions: str | None = None,
    tools: Sequence[Any] = (),
    history: Sequence[Any] = (),
) -> None:
    """Records what the agent knew when the current run began."""
    known = {"task": task, "role": role, "instructions": instructions, "tools": tools, "history": history}
    _describe_current_run({"context": known})


def feedback(
    trace_id: str | None,
    score: float | None = None,
    comment: str | None = None,
    **facts: Unpack[RunFacts],
) -> None:
    """Sends a verdict on a run, at any time and from any process. `score` runs from 0 (bad) to 1 (good)."""
    if isinstance(score, bool):  # A thumb up or down.
        score = float(score)
    verdict = None if score is None and comment is None else {"score": score, "comment": comment}
    if trace_id:
        _send_update(trace_id, {"feedback": verdict, **facts})


@faults.shielded
def _describe_current_run(facts: dict[str, Any]) -> None:
    running = current()
    if running is None:
        return
    if recorder.sink is None:
        # Guards tell conversations apart by it.
        running.run.info.session_id = facts.get("session_id", running.run.info.session_id)
    elif running.run.ended or running.run.remote:
        _send_update(running.trace_id, facts)
    else:
        assign(running.run.info, running.snapshot.take(facts))


@faults.shielded
def _send_update(trace_id: str, facts: dict[str, Any]) -> None:
    if recorder.sink:
        info, snapshot = TraceInfo(), Snapshot()
        assign(info, snapshot.take(facts))
        recorder.sink.add(Update(str(trace_id), recorder.clock(), info), snapshot.size + STEP_OVERHEAD)
