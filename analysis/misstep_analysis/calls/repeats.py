"""One model call recorded twice: by two instrumentations, or on each delivery of its reply."""

from typing import Any

from misstep.model import Step
from misstep_analysis.calls.wrappers import SCOPE, absorb

_RESPONSE_ID = "gen_ai.response.id"
_SIDES = ("input_tokens", "output_tokens")
_CLOCK_SLACK_NS = 2_000_000
# How far back to look among calls that run at once.
_NEIGHBOURS = 16


def collapse_repeats(steps: list[Step]) -> None:
    """Takes steps in order of start, and changes them in place. The first record of a call stays."""
    calls = [step for step in steps if step.kind == "llm"]
    if any(step.marks for step in calls):
        calls = _collapse_deliveries(calls)
    if len({str(step.attributes.get(SCOPE)) for step in calls}) > 1:
        _collapse_instrumentations(calls)


def _collapse_deliveries(calls: list[Step]) -> list[Step]:
    """Calls inferred from messages count once each, and not at all if the model has spans of its own."""
    observed = [step for step in calls if "implied" not in step.marks]
    firsts: dict[str, Step] = {}
    for step in calls:
        if "implied" in step.marks:
            first = firsts.setdefault(str(step.attributes.get(_RESPONSE_ID) or step.step_id), step)
            if observed or first is not step:
                step.kind, step.usage = "step", None
    return observed


def _collapse_instrumentations(calls: list[Step]) -> None:
    unmatched: list[Step] = []
    for step in calls:
        twin = next((other for other in reversed(unmatched) if _same_call(other, step)), None)
        if twin:
            absorb(twin, step)
            unmatched = [other for other in unmatched if other is not twin]
        else:
            unmatched = [*unmatched[-_NEIGHBOURS:], step]


def _same_call(outer: Step, inner: Step) -> bool:
    if outer.attributes.get(SCOPE) == inner.attributes.get(SCOPE) or outer.status != inner.status:
        return False
    if inner.start_ns >= outer.end_ns or inner.end_ns > outer.end_ns + _CLOCK_SLACK_NS:
        return False
    ids = outer.attributes.get(_RESPONSE_ID), inner.attributes.get(_RESPONSE_ID)
    if all(ids):
        return bool(ids[0] == ids[1])
    if outer.usage and inner.usage:
        return all(getattr(outer.usage, side) == getattr(inner.usage, side) for side in _SIDES)
    return outer.output is not None and bool(_gist(outer.output) == _gist(inner.output))


def _gist(reply: Any) -> Any:
    """A reply without the ids of its tool calls, which not every instrumentation records."""
    calls = reply.get("tool_calls") if isinstance(reply, dict) else None
    if not isinstance(calls, list):
        return reply
    return [(call.get("name"), call.get("arguments")) for call in calls if isinstance(call, dict)]
