"""Reduces the source of a failure to what its recurrences have in common."""

import hashlib

from misstep_analysis.content import canonical
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.masking import mask
from misstep_analysis.diagnosis.origins import Source
from misstep_analysis.diagnosis.ranking.reading import activity
from misstep_analysis.diagnosis.run import Node, Run
from misstep_analysis.faults import subject_of
from misstep_storage.summary import Signature

# The kind of a failure with no error in it. Its message is the request. Its tool is the last action, and
# where no tool was called, its step is what the top suspect was doing.
UNEXPLAINED = "unexplained"


def signature_of(run: Run, source: Source, task: str) -> Signature:
    node, trouble = source.node, source.node.trouble
    signature = Signature(fingerprint="", kind=source.kind, agent=node.step.agent, tool=node.tool)
    if source.kind == UNEXPLAINED:
        signature.tool, signature.message = _last_action(run), mask(task)
        if signature.tool is None:
            signature.step = (
                activity(run, node) if len({reply.step.agent for reply in run.replies}) > 1 else "replying"
            )
    elif trouble and trouble.kind == "error" and source.kind.endswith("_error"):
        signature.error_type, signature.status_code = trouble.error_type, trouble.status_code
        signature.message = mask(trouble.message, _values(node.call or node))
        signature.subject = subject_of(signature.message) if trouble.fault == "missing" else None
    elif trouble and source.kind == "partial_output":
        signature.message = trouble.message
    if signature.tool is None and node.step.kind not in ("llm", "user") and source.kind != UNEXPLAINED:
        signature.step = node.label
    signature.fingerprint = hashlib.blake2b(canonical(signature), digest_size=8).hexdigest()
    return signature


def _last_action(run: Run) -> str | None:
    """The last tool that changed something, or else the last that looked something up."""
    changes = [node.label for node in run.calls if tool_names.writes(node.label) and not node.failed]
    # Handing over to a person is how a run ends, and what it changed before is what may be wrong.
    own = [label for label in changes if not tool_names.hands_over(label)]
    last = (
        own
        or changes
        or [node.label for node in run.calls if tool_names.reads(node.label)]
        or [node.label for node in run.calls]
    )
    return last[-1] if last else None


def _values(node: Node) -> tuple[str, ...]:
    """Arguments made of words. Those with digits are masked anyway, and alike whether quoted or not."""
    names = node.arguments.keys()
    return tuple(
        value
        for value in node.arguments.values()
        if isinstance(value, str) and 2 < len(value) < 200 and value not in names
        if " " in value or not any(map(str.isdigit, value))
    )
