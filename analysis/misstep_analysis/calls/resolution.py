"""Reads a trace's spans as the calls that really happened."""

from msgspec.structs import replace

from misstep.model import Context, Step, Trace, TraceInfo
from misstep_analysis.calls.repeats import collapse_repeats
from misstep_analysis.calls.tool_calls import pair_tool_calls
from misstep_analysis.calls.wrappers import unwrap


def resolve(trace: Trace) -> Trace:
    """A copy of the trace in which every llm or tool step is one call, and each token is on one step.

    No step is removed: wrappers and repeats become plain steps. Steps marked "implied" may be added.
    Each step has the agent of its nearest ancestor that names one, and the context has a task.
    """
    steps = list(map(replace, trace.steps))
    lineage = _parents_first(steps)
    _inherit_agents(steps, lineage)
    unwrap(lineage)
    collapse_repeats(steps)
    return Trace(trace.trace_id, _with_task(trace.info, steps), pair_tool_calls(steps))


def _parents_first(steps: list[Step]) -> list[tuple[Step, Step | None]]:
    """Each step with its parent, if that has come. Steps on a cycle of parents are left out."""
    known = {step.step_id for step in steps}
    children: dict[str, list[Step]] = {}
    lineage: list[tuple[Step, Step | None]] = []
    for step in steps:
        if step.parent_step_id in known:
            children.setdefault(step.parent_step_id, []).append(step)
        else:
            lineage.append((step, None))
    for parent, _ in lineage:  # Grows as it is read.
        if parent.step_id in children:
            lineage += [(child, parent) for child in children.pop(parent.step_id)]
    return lineage


def _inherit_agents(steps: list[Step], lineage: list[tuple[Step, Step | None]]) -> None:
    if len(lineage) > 1 and not any(step.agent for step in steps):
        # With no agent named, the application's outermost span stands for one, unless it is a web request.
        root = lineage[0][0]
        if root.kind == "step" and root.parent_step_id is None and " " not in root.name:
            root.agent = root.name or None
    for step, parent in lineage:
        if step.agent is None and parent:
            step.agent = parent.agent


def _with_task(info: TraceInfo, steps: list[Step]) -> TraceInfo:
    context = info.context or Context()
    if context.task:
        return info
    task = next(filter(None, map(_request_in, steps[:50])), None)
    return replace(info, context=replace(context, task=task)) if task else info


def _request_in(step: Step) -> str | None:
    given = step.input
    if isinstance(given, list):
        asked = [
            item.get("content") for item in given if isinstance(item, dict) and item.get("role") == "user"
        ]
        given = asked[-1] if asked else None
    elif step.kind != "agent" and step.parent_step_id is not None:
        return None
    elif isinstance(given, dict):
        keys = ("task", "question", "query", "input", "prompt") if len(given) > 1 else given
        given = next((given[key] for key in keys if key in given), None)
    return given if isinstance(given, str) else None
