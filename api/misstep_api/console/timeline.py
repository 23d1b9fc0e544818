"""Lays a trace's steps out: in the order of their tree, in time, and by agent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from misstep.model import Step
from misstep_api.traces import TraceDetail

_MOST_LANES = 12
_MOST_INDENT = 8
# Marks closer together than this share of the width are drawn as one.
_RESOLUTION = 0.2
_RETRIES = ("vertical_amplification", "horizontal_amplification", "recursive_amplification", "shadow_retry")
_FLAGS = {
    **dict.fromkeys(_RETRIES, "retry"),
    "tool_error": "error",
    "llm_error": "error",
    "zombie": "zombie",
    "loop": "loop",
    "stall": "stall",
}
_NOTABLE_FIRST = ("zombie", "retry", "loop", "error", "stall", "cancelled", "paused")


class Row(NamedTuple):
    """`left` and `width` are percentages of the run."""

    position: int
    step: Step
    indent: int
    left: float
    width: float
    # What stands out about it, most notable first.
    flags: list[str]
    has_children: bool

    @property
    def look(self) -> str:
        return self.flags[0] if self.flags else "span" if self.has_children else self.step.kind


def rows_of(trace: TraceDetail) -> list[Row]:
    flags = defaultdict(set)
    for finding in trace.findings:
        # A zombie's finding names the caller that it outlived as well, last.
        for step_id in finding.step_ids[:1] if finding.kind == "zombie" else finding.step_ids:
            flags[step_id].add(_FLAGS.get(finding.kind))
    parents = {step.parent_step_id for step in trace.steps}
    timed = [step for step in trace.steps if step.start_ns]
    began = min((step.start_ns for step in timed), default=0)
    length = max((max(step.end_ns, step.start_ns) for step in timed), default=0) - began
    rows = []
    for position, (step, depth) in enumerate(_in_tree_order(trace.steps)):
        left, width = position / len(trace.steps), 0.85 / len(trace.steps)
        if length and step.start_ns:
            left, width = (step.start_ns - began) / length, max(step.end_ns - step.start_ns, 0) / length
        notable = [
            flag for flag in _NOTABLE_FIRST if flag == step.status or flag in flags.get(step.step_id, ())
        ]
        place = round(min(100 * left, 99.6), 2), round(max(100 * width, 0.4), 2)
        rows.append(Row(position, step, min(depth, _MOST_INDENT), *place, notable, step.step_id in parents))
    return rows


def lanes_of(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Each agent's steps, thinned to what can be seen. Those drawn on top come last."""
    lanes: dict[str, dict[tuple[int, str], Row]] = {}
    for row in rows:
        name = row.step.agent or row.step.kind
        lane = lanes.setdefault(name if name in lanes or len(lanes) < _MOST_LANES else "others", {})
        key = int(row.left / _RESOLUTION), row.look
        if key not in lane or lane[key].width < row.width:
            lane[key] = row
    return {
        name: sorted(lane.values(), key=lambda row: (not row.has_children, bool(row.flags), -row.width))
        for name, lane in lanes.items()
    }


def _in_tree_order(steps: Sequence[Step]) -> Iterator[tuple[Step, int]]:
    children = defaultdict(list)
    for step in steps:
        children[step.parent_step_id].append(step)
    known, seen = {step.step_id for step in steps}, set()
    # Every step may start a walk, roots first, so that a cycle of parents hides none.
    for start in sorted(steps, key=lambda step: step.parent_step_id in known):
        stack = [(start, 0)]
        while stack:
            step, depth = stack.pop()
            if step.step_id not in seen:
                seen.add(step.step_id)
                yield step, depth
                stack += ((child, depth + 1) for child in reversed(children[step.step_id]))
