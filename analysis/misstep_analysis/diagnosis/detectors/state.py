"""Changes that were left half made, or made twice."""

from collections import Counter
from collections.abc import Iterator

from misstep_analysis.content import parsed
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.run import Node, ids
from misstep_storage.summary import Finding

_RECEIPTS = ({"ok": True}, {"success": True})


def _changes_state(node: Node) -> bool:
    """By its name, or else by returning a bare receipt."""
    if tool_names.hands_over(node.label):
        return False
    return tool_names.writes(node.label) or (
        not tool_names.reads(node.label) and parsed(node.step.output) in _RECEIPTS
    )


def half_finished_writes(evidence: Evidence) -> Iterator[Finding]:
    run = evidence.run
    if not run.troubled:
        return
    writes = [node for node in run.calls if _changes_state(node)]
    done = [node for node in writes if not node.trouble and node.step.status == "ok"]
    broken = next((node for node in writes if node.trouble and not node.trouble.cure), None)
    if broken and not any(node.index > broken.index and tool_names.undoes(node.label) for node in done):
        kept = [node for node in done if node.index < broken.index]
        if kept:
            message = (
                f"{kept[-1].label} took effect, then {broken.label} failed, and nothing undid the first."
            )
            yield Finding(kind="inconsistent_state", step_ids=ids([*kept[-5:], broken]), message=message)
        elif not broken.failed:
            message = f"{broken.label} wrote only part of what it was given."
            yield Finding(kind="inconsistent_state", step_ids=ids([broken]), message=message)
    for (label, request), count in Counter((node.label, node.request) for node in done).items():
        if count > 1 and request is not None:
            twice = [node for node in done if (node.label, node.request) == (label, request)]
            message = f"{label} took effect {count} times with the same arguments."
            yield Finding(kind="inconsistent_state", step_ids=ids(twice), message=message)
            return
