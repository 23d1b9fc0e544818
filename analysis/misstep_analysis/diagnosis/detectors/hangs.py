"""Time lost: work that outlives its caller, and waiting in which nothing happens."""

from collections.abc import Iterator
from itertools import islice

from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.run import Node, ids
from misstep_analysis.diagnosis.timing import STALL_SECONDS, outlives_caller
from misstep_storage.summary import Finding, Waste

# A model that writes at least this fast is slow, not stuck.
_TOKENS_A_SECOND = 5
# Each may hold the rest of the trace, so this keeps a huge one linear.
_MOST_ZOMBIES = 100


def zombies(evidence: Evidence) -> Iterator[Finding]:
    """Background work that a sound caller left running on purpose is none, unless it spends tokens."""
    run = evidence.run
    overdue = [node for node in run.nodes if node.parent and node.step.end_ns > node.parent.step.end_ns]
    for node in islice(filter(outlives_caller, overdue), _MOST_ZOMBIES):
        caller = node.parent
        assert caller
        late = [inner for inner in run.within(node) if inner.step.end_ns > caller.step.end_ns]
        overrun = (node.step.end_ns - caller.step.end_ns) / 1e9
        working = node.is_call or node.step.kind == "agent" or any(inner.step.usage for inner in late)
        streamed = node.step.kind == "llm"
        if caller.step.status in ("error", "cancelled") or (working and not streamed):
            message = f"{node.label} kept running for {overrun:.3g} s after {caller.label} had ended."
            yield Finding(
                kind="zombie", step_ids=ids([node, caller]), message=message, waste=run.charge(late, overrun)
            )


def stalls(evidence: Evidence) -> Iterator[Finding]:
    run, source = evidence.run, evidence.verdict.source
    blamed = source.node if source and source.kind == "stall" else None
    total = max((node.seconds for node in run.nodes if node.parent is None), default=0.0)
    if total < STALL_SECONDS and not blamed:
        return
    for node in run.nodes:
        idle = node.seconds if node is blamed else _longest_silence(node)
        if node is blamed or (idle >= STALL_SECONDS and idle >= 0.6 * total and not _has_excuse(node)):
            message = f"Nothing happened for {idle:.3g} s in {node.label}."
            yield Finding(
                kind="stall", step_ids=ids([node]), message=message, waste=Waste(seconds=round(idle, 3))
            )


def _longest_silence(node: Node) -> float:
    longest, busy_until = 0, node.step.start_ns
    for child in node.children:
        if child.step.kind != "user":
            longest = max(longest, child.step.start_ns - busy_until)
        busy_until = max(busy_until, child.step.end_ns)
    return max(longest, node.step.end_ns - busy_until) / 1e9 if node.step.start_ns else 0.0


def _has_excuse(node: Node) -> bool:
    step = node.step
    writing = step.usage is not None and step.usage.output_tokens >= _TOKENS_A_SECOND * node.seconds
    alone = node.parent is None and not node.children
    return writing or alone or step.status == "paused" or step.kind == "user"
