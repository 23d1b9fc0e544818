"""Spans that only surround a call, and parents that repeat their children's tokens."""

from misstep.model import Step

SCOPE = "otel.scope.name"

# A model call below one of these is another call, not the inside of a model call above it.
_OWN_WORK = {"tool", "agent", "handoff", "retrieval"}


def unwrap(lineage: list[tuple[Step, Step | None]]) -> None:
    """Takes each step with its parent, parents first, and changes the steps in place."""
    inner_calls: dict[str, list[Step]] = {}
    counted_below: set[str] = set()
    for step, parent in reversed(lineage):
        if step.usage or step.kind == "llm":
            _settle(step, inner_calls, counted_below)
        if parent is None:
            continue
        if step.usage or step.step_id in counted_below:
            counted_below.add(parent.step_id)
        if step.kind == "llm":
            _note_calls(inner_calls, parent, [step])
        elif step.kind not in _OWN_WORK:
            if step.step_id in inner_calls:
                _note_calls(inner_calls, parent, inner_calls[step.step_id])
        elif step.kind == "tool" == parent.kind and _same_execution(step, parent):
            absorb(step, parent)


def absorb(call: Step, copy: Step) -> None:
    """Leaves one call where two steps recorded it, with whatever only the copy knew."""
    for field in ("input", "output", "usage", "model", "finish_reason", "reasoning"):
        if getattr(call, field) is None:
            setattr(call, field, getattr(copy, field))
    copy.kind, copy.usage, copy.tool = "step", None, None


def _note_calls(inner_calls: dict[str, list[Step]], parent: Step, calls: list[Step]) -> None:
    """Only none, one or many matters, so two are enough."""
    known = inner_calls.setdefault(parent.step_id, [])
    if len(known) < 2:
        known += calls[:2]


def _settle(step: Step, inner_calls: dict[str, list[Step]], counted_below: set[str]) -> None:
    if step.kind == "llm":
        inside = inner_calls.get(step.step_id)
        # A child that starts once its parent is over follows it, as in a chain of turns.
        if not inside or all(call.start_ns >= step.end_ns > step.start_ns for call in inside):
            return
        step.kind = "step"
        if len(inside) == 1 and inside[0].status == step.status:
            absorb(inside[0], step)
            if inside[0].usage:
                counted_below.add(step.step_id)
    if step.usage and step.step_id in counted_below:
        step.usage = None


def _same_execution(step: Step, parent: Step) -> bool:
    if step.tool != parent.tool or step.status != parent.status:
        return False
    return step.attributes.get(SCOPE) != parent.attributes.get(SCOPE)
