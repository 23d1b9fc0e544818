"""Going round in circles."""

from collections.abc import Iterator

from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.run import ids
from misstep_storage.summary import Finding


def loops(evidence: Evidence) -> Iterator[Finding]:
    run, source = evidence.run, evidence.verdict.source
    circles = [(loop.nodes, "with the same input and result") for loop in evidence.loops[:5]]
    if source and source.kind == "loop" and not any(source.node in nodes for nodes, _ in circles):
        repeats = [node for node in run.nodes[source.node.index :] if node.label == source.node.label]
        circles.append((repeats, "and the run got no further"))
    for nodes, how in circles:
        first, last = nodes[0], nodes[-1]
        yield Finding(
            kind="loop",
            step_ids=ids(nodes),
            message=f"{first.label} ran {len(nodes)} times {how}.",
            multiplier=len(nodes),
            waste=run.charge(
                run.nodes[first.index + 1 : last.index + 1], (last.step.end_ns - first.step.end_ns) / 1e9
            ),
        )
