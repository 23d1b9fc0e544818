"""Errors, each reported once, at the step where it arose."""

from collections import defaultdict
from collections.abc import Iterator

from misstep_analysis.content import excerpt
from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.origins import error_kind, is_wrapper
from misstep_analysis.diagnosis.run import Node, ids
from misstep_storage.summary import Finding


def errors(evidence: Evidence) -> Iterator[Finding]:
    groups: dict[tuple[str, str, bool], list[Node]] = defaultdict(list)
    for node in evidence.run.troubled:
        if node.trouble and node.failed and not is_wrapper(node):
            kind = "turn_limit" if node.trouble.fault == "turn_limit" and not node.call else error_kind(node)
            groups[kind, node.tool or node.label, bool(node.trouble.cure)].append(node)
    for (kind, name, cured), nodes in sorted(groups.items(), key=lambda group: group[0][2]):
        trouble = nodes[0].trouble
        said = excerpt(trouble.message or trouble.error_type or "", 120) if trouble else ""
        times = f" {len(nodes)} times" if len(nodes) > 1 else ""
        message = f"{name} failed{times}{', and the run recovered' if cured else ''}"
        yield Finding(kind=kind, step_ids=ids(nodes), message=f"{message}: {said}" if said else f"{message}.")
