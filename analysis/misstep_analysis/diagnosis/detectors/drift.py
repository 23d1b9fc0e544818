"""How a run changes as it goes: its context, its confidence, and who is in charge."""

from collections import defaultdict
from collections.abc import Iterator

from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.run import Node, ids
from misstep_storage.summary import Finding

_GROWTH = 4
_LARGE_CONTEXT = 16_000


def context_growth(evidence: Evidence) -> Iterator[Finding]:
    sizes: dict[str | None, list[tuple[int, Node]]] = defaultdict(list)
    for node in evidence.run.replies:
        if node.step.usage and node.step.usage.input_tokens:
            sizes[node.step.agent].append((node.step.usage.input_tokens, node))
    for calls in sizes.values():
        (first, opening), (last, closing) = calls[0], calls[-1]
        if len(calls) >= 4 and last >= max(_GROWTH * first, _LARGE_CONTEXT):
            yield Finding(
                kind="context_growth",
                step_ids=ids([opening, closing]),
                message=f"The context grew from {first:,} to {last:,} tokens over {len(calls)} model calls.",
                multiplier=round(last / first, 1),
            )


def confidence_collapse(evidence: Evidence) -> Iterator[Finding]:
    """A fall from which the run never rose again."""
    rated = [(node.step.confidence, node) for node in evidence.run.nodes if node.step.confidence is not None]
    rated.sort(key=lambda pair: pair[1].step.end_ns)
    if len(rated) > 1:
        (peak, best), (end, last) = max(rated, key=lambda pair: pair[0]), rated[-1]
        if end < 0.5 and peak - end >= 0.3:
            message = f"Confidence fell from {peak:.2f} to {end:.2f}."
            yield Finding(kind="confidence_collapse", step_ids=ids([best, last]), message=message)


def handoffs(evidence: Evidence) -> Iterator[Finding]:
    passed = [node for node in evidence.run.nodes if node.step.kind == "handoff"]
    if passed:
        names = ", ".join(dict.fromkeys(node.label for node in passed[:5]))
        yield Finding(kind="handoff", step_ids=ids(passed), message=f"The job changed hands: {names}.")
