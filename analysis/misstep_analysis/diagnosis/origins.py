"""Follows errors and data back from where a failure showed to where it began."""

import re
from dataclasses import dataclass

from misstep_analysis.content import excerpt, parsed, text_of
from misstep_analysis.diagnosis.repetition import Loop, circling, most_repeated
from misstep_analysis.diagnosis.run import Node, Run, Trouble
from misstep_analysis.diagnosis.timing import STALL_SECONDS, holdup, outlives_caller
from misstep_analysis.faults import EXTERNAL, TRANSIENT

_FED_NOTHING = re.compile(
    r"index|empty|\bnone|null|\bno \w+|nothing|zero|keyerror|at least"
    r"|insufficient (data|context|evid)|为空|没有|^ ?'\w+'$",
    re.IGNORECASE,
)
_BLAMES_INPUT = re.compile(r"previous|earlier|depend|prerequisite|input|上一步|依赖", re.IGNORECASE)


@dataclass(slots=True)
class Source:
    """Where a failure began. `kind` becomes the kind of its signature."""

    node: Node
    kind: str
    reason: str
    # Where the failure showed.
    symptom: Node
    certain: bool = True
    attempts: int = 1


def is_wrapper(node: Node) -> bool:
    """Whether its error only passes on the failure of a step inside it."""
    return node.failed and _failed_child(node) is not None


def error_kind(node: Node) -> str:
    return "llm_error" if node.step.kind == "llm" else "tool_error" if node.call else "step_error"


def trace_back(run: Run, symptom: Node, loops: list[Loop]) -> Source:
    """The source of the trouble that `symptom` shows."""
    node = symptom
    while child := _failed_child(node):
        node = child
    fault = node.trouble.fault if node.trouble else "timeout"
    if fault == "turn_limit":
        return out_of_turns(run, symptom, loops)
    if node.children and (hang := _hang(run, node, fault, symptom)):
        return hang
    # A step that fails of its own accord while going in circles was stopped by a limit of some kind.
    own_accord = not node.call and node.step.kind != "llm" and fault not in EXTERNAL - {"timeout"}
    if own_accord and not _open_errors(run, before=node) and (repeats := circling(run, loops)):
        return _looped(repeats, symptom)
    node = _attempts(run, node)[0]
    # Each hop goes to an earlier step; the limit keeps a huge trace linear.
    for _ in range(50):
        earlier = _poisoned_by(run, node)
        if earlier is None:
            break
        node = _attempts(run, earlier)[0]
    return at_trouble(run, node, symptom)


def out_of_turns(run: Run, symptom: Node, loops: list[Loop]) -> Source:
    """The source of a run that never came to an answer."""
    repeats = next((loop.nodes for loop in loops if loop.stuck), None) or most_repeated(run)
    errors = [node for node in _open_errors(run) if node.trouble and node.trouble.fault != "turn_limit"]
    retried = repeats and sum(node.index > repeats[0].index for node in errors) >= len(repeats) - 1
    if errors and (not repeats or retried or any(repeats[-1].holds(node) for node in errors)):
        return at_trouble(run, _attempts(run, errors[-1])[0], symptom)
    if repeats:
        return _looped(repeats, symptom)
    return Source(symptom, "turn_limit", "The run used up its turns without an answer.", symptom)


def at_trouble(run: Run, node: Node, symptom: Node) -> Source:
    """Names `node` as the source, in the terms of its own trouble."""
    trouble = node.trouble or Trouble("error", "it was cancelled")
    said = excerpt(trouble.message or trouble.error_type or "no message was recorded")
    if trouble.kind == "error":
        kind = error_kind(node)
        reason = f"{node.label} {'returned an error as its result' if trouble.silent else 'failed'}: {said}"
    else:
        empty = "knowledge_gap" if node.call else "no_reply"
        kind = "partial_output" if trouble.kind == "truncated" else empty
        reason = f"{node.label} passed on a bad result: {said}"
    sequel = "A later call went through" if trouble.cure else "Nothing later made it good"
    attempts = sum(other.label == node.label and other.index >= node.index for other in run.troubled)
    return Source(node, kind, f"{reason.rstrip('.')}. {sequel}.", symptom, attempts=max(attempts, 1))


def _failed_child(node: Node) -> Node | None:
    """The last failure within `node` that was not made good, looking through steps that hid it."""
    found, stack = None, list(node.children)
    while stack:
        child = stack.pop()
        if child.trouble is None:
            stack += child.children if child.step.kind == "step" else []
        elif child.failed and _explains(child, node) and (found is None or _ends(child) > _ends(found)):
            found = child
    return found


def _explains(child: Node, parent: Node) -> bool:
    assert child.trouble
    # A cure that the parent shares came from outside, and says nothing about what happened within.
    if child.trouble.cure is None or (parent.trouble and parent.trouble.cure):
        return True
    quoted = parent.trouble and child.trouble.message and child.trouble.message in parent.trouble.message
    return child.trouble.cure == "likely" and bool(quoted)


def _ends(node: Node) -> tuple[int, int]:
    return node.step.end_ns, node.index


def _open_errors(run: Run, before: Node | None = None) -> list[Node]:
    return [
        node
        for node in run.troubled
        if node.failed
        and node.trouble
        and not node.trouble.cure
        and node is not before
        and not is_wrapper(node)
    ]


def _attempts(run: Run, node: Node) -> list[Node]:
    """The unmended tries at the same thing, up to `node`. A passing outage before a refusal is none."""
    last = node.trouble
    if last is None or last.cure:
        return [node]
    tries = [
        other
        for other in run.troubled
        if other.index <= node.index
        and (other.label, other.step.kind, other.tool) == (node.label, node.step.kind, node.tool)
        and (other.step.kind != "llm" or other.step.agent == node.step.agent)
        and other.trouble
        and other.trouble.kind == last.kind
        and not other.trouble.cure
        and (other is node or not (other.holds(node) or is_wrapper(other)))
    ]
    lasting = [other for other in tries if other.trouble and other.trouble.fault not in TRANSIENT]
    return lasting if last.fault not in TRANSIENT and last.message else tries


def _poisoned_by(run: Run, node: Node) -> Node | None:
    """The earlier unmended trouble that best explains why `node` failed."""
    own = node.trouble
    if own is None or own.kind == "truncated":
        return None
    suspects = []
    for other in run.troubled:
        trouble = other.trouble
        earlier = node.follows(other) or (node.holds(other) and other is not node)
        if not earlier or trouble is None or (other.label == node.label and trouble.kind == own.kind):
            continue
        if trouble.cure and not (trouble.kind == "truncated" and own.fault == "malformed"):
            continue
        linked = _feeds(other, node)
        if own.fault in EXTERNAL and not (linked and other.failed) and not _BLAMES_INPUT.search(own.message):
            continue
        if trouble.kind == "empty":
            starved = own.kind == "error" and _FED_NOTHING.search(f"{own.error_type or ''} {own.message}")
            if not (starved or (own.kind == "error" and (linked or not node.is_call))):
                continue
        if trouble.doubtful and own.fault != "malformed":
            continue
        if not is_wrapper(other):
            suspects.append((linked, trouble.kind != "empty", other.index, other))
    return max(suspects)[-1] if suspects else None


def _feeds(earlier: Node, later: Node) -> bool:
    if earlier.step.step_id in later.step.depends_on:
        return True
    # An empty result has no text to look for, but may have been handed on whole.
    if later.is_call and (result := parsed(earlier.step.output)) in ([], {}):
        return result in later.arguments.values()
    passed = (
        earlier.trouble.message if earlier.failed and earlier.trouble else text_of(earlier.step.output)
    )[:80]
    # A model is shown everything, so what its input holds proves nothing.
    seen = "" if later.step.kind == "llm" else text_of(later.step.input)[:20_000]
    return len(passed) > 12 and passed in seen


def _hang(run: Run, node: Node, fault: str | None, symptom: Node) -> Source | None:
    """Blames what `node` was waiting for when its time ran out."""
    slow = holdup(node)
    if slow is node or slow.failed:
        return None
    if any(outlives_caller(inner) for inner in run.within(node)[1:] if inner.holds(slow)):
        reason = f"{slow.label} ran for {slow.seconds:.3g} s, and went on after its caller gave up."
        return Source(slow, "zombie", reason, symptom)
    # A wrapper may have replaced the timeout, but a long wait that ends in a vague error is still a hang.
    if fault == "timeout" or (fault is None and not slow.trouble and slow.seconds >= STALL_SECONDS):
        return Source(slow, "stall", f"{slow.label} held up the run for {slow.seconds:.3g} s.", symptom)
    return None


def _looped(repeats: list[Node], symptom: Node) -> Source:
    reason = f"{repeats[0].label} ran {len(repeats)} times from here on, and the run got no further."
    return Source(repeats[0], "loop", reason, symptom, attempts=len(repeats))
