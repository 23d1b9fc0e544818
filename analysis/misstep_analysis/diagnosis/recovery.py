"""Decides which troubles were made good later in the run."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Literal

from misstep.model import Event
from misstep_analysis.content import name_parts, overlap, text_of, words
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.run import Node, Run
from misstep_analysis.faults import REFUSALS

Cure = Literal["sure", "likely"] | None

# How many later steps are tried as the cure of one trouble. Keeps huge traces linear.
_REACH = 40
_FAN_OUT = 3


def mark_cures(run: Run) -> None:
    if not run.troubled:
        return
    cures = _Cures(run)
    # Parents come first: redoing a step makes good whatever went wrong inside it.
    inherited: dict[Node | None, Cure] = {}
    for node in run.walk:
        cure = "sure" if cures.was_fallen_back_from(node) else inherited.get(node.parent)
        if node.trouble:
            own = cures.of(node)
            cure = node.trouble.cure = own if own == "sure" else cure or own
        inherited[node] = cure
    # And a step that only passed on its last child's error is made good with that child.
    for node in reversed(run.walk):
        if node.trouble and node.failed and node.parent and node.children and not node.trouble.cure:
            last = max(node.children, key=lambda child: child.step.end_ns)
            node.trouble.cure = last.trouble.cure if last.trouble and last.failed else None


def alike(first: Node, second: Node) -> float:
    """How much of their input two steps share, from 0 to 1."""
    one, other = (words(text_of(list(node.arguments.values()))[:1000]) for node in (first, second))
    return overlap(one, other)


class _Cures:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._sound: dict[tuple[str, str], list[Node]] = defaultdict(list)
        self._requests: dict[tuple[str, int], set[bytes | None]] = defaultdict(set)
        self._fallbacks: dict[Node | None, list[Event]] = {}
        for node in run.nodes:
            if node.step.events:
                fallbacks = (event for event in node.step.events if event.name.endswith("fallback"))
                self._fallbacks[node] = sorted(fallbacks, key=lambda event: event.at_ns)
            if node.step.status == "ok" and not node.failed:
                self._sound[node.step.kind, node.label].append(node)
        for node in run.calls:
            self._requests[node.label, node.turn].add(node.request)

    def of(self, node: Node) -> Cure:
        if node.step.kind == "llm":
            return self._asked_again(node)
        return self._absorbed(node) or self._redone(node) or self._replaced(node)

    def was_fallen_back_from(self, node: Node) -> bool:
        """Whether it ran under a guard of its caller's that then fell back."""
        events = self._fallbacks.get(node.parent)
        if not events:
            return False
        start = bisect_left(events, node.step.start_ns, key=lambda event: event.at_ns)
        guarded_from = (event.attributes.get("since_sequence") for event in events[start : start + _REACH])
        return any(not isinstance(since, int) or node.step.sequence >= since for since in guarded_from)

    def _asked_again(self, node: Node) -> Cure:
        """A failed model call is cured by the next that works; a cut one only if nothing used it first."""
        for later in _after(self._run.nodes, node):
            if later.is_call and not node.failed:
                return None
            if later.step.kind == "llm" and not later.trouble and later.step.status == "ok":
                if later.step.agent == node.step.agent and (node.failed or _asks_the_same(node, later)):
                    return "sure"
                if not node.failed:
                    return None
        return None

    def _absorbed(self, node: Node) -> Cure:
        """An error inside a call that went on to give a sound result was that call's own business."""
        outer = node.parent and (node.parent if node.parent.step.kind == "llm" else node.parent.call)
        return "sure" if outer and not outer.trouble and outer.step.status == "ok" else None

    def _redone(self, node: Node) -> Cure:
        cure: Cure = None
        for later in _after(self._sound[node.step.kind, node.label], node):
            if later.trouble and (later.trouble.kind != "empty" or not node.failed):
                continue
            if later.request == node.request and (node.request is not None or later.follows(node)):
                return "sure"
            # Another item of one batch says nothing about this item.
            batch = later.turn == node.turn and len(self._requests[node.label, node.turn]) >= _FAN_OUT
            if later.follows(node) and not (batch and not self._only_success(later, node)):
                cure = "likely"
        return cure

    def _only_success(self, later: Node, node: Node) -> bool:
        """Tells trying variants until one works from working through a batch."""
        sound = self._sound[node.step.kind, node.label]
        return sum(other.turn == later.turn and not other.trouble for other in sound[:_REACH]) == 1

    def _replaced(self, node: Node) -> Cure:
        """Another tool or agent did the job."""
        peers = self._run.calls if node.is_call else node.parent.children if node.parent else []
        others = [
            later
            for later in _after(peers, node)
            if later.label != node.label
            and later.follows(node)
            and not later.trouble
            and later.step.status == "ok"
            and (node.is_call or later.step.kind == node.step.kind or tool_names.stands_in(later.label))
        ]
        if any(_does_same_job(node, later, is_next=not place) for place, later in enumerate(others)):
            return "likely"
        # A cache that fails only costs time.
        went_on = any(later.follows(node) for later in _after(self._run.nodes, node))
        return "likely" if went_on and not node.is_call and tool_names.stands_in(node.label) else None


def _does_same_job(node: Node, later: Node, is_next: bool) -> bool:
    if node.seeks_knowledge and later.seeks_knowledge:
        return True
    if tool_names.hands_over(later.label):
        return False
    fault = node.trouble and node.trouble.fault
    if fault == "not_found" and tool_names.creates_what_is_read(node.label, later.label):
        return True
    if tool_names.writes(node.label) or tool_names.writes(later.label):
        return tool_names.same_write(node.label, later.label)
    topic, other_topic = tool_names.topic(node.label), tool_names.topic(later.label)
    if tool_names.stands_in(node.label) or tool_names.stands_in(later.label):
        return is_next or bool(topic & other_topic)
    if topic and topic == other_topic:
        # "Step 2" is the next round after "Step 1", and makes good no call that failed in it.
        numbered = not node.is_call and name_parts(node.label) == name_parts(later.label)
        return not (numbered and any(child.is_call and child.failed for child in node.children))
    if tool_names.reads_other_record(node.label, later.label):
        return False
    if node.is_call and tool_names.processes(later.label) and not tool_names.processes(node.label):
        return False
    # What is left is weak evidence, as a plan's next tool often has the same topic or arguments. It counts
    # only where an agent plainly saw a breakdown, or an empty result, and turned straight to another source.
    trouble = node.trouble
    seen = trouble and (not node.failed or not (trouble.silent or trouble.fault in REFUSALS))
    if not (is_next and seen and (not node.is_call or _in_one_stage(node, later))):
        return False
    return bool(topic & other_topic) or (node.is_call and bool(node.arguments) and alike(node, later) >= 0.8)


def _in_one_stage(node: Node, later: Node) -> bool:
    """Whether two calls are by one agent, and not in two stages of a pipeline. Rounds are one stage."""
    first, second = (one.parent.label if one.parent else "" for one in (node, later))
    wrapped = node.label in first and later.label in second
    alike_stages = wrapped or name_parts(first) == name_parts(second) or tool_names.stands_in(second)
    return later.step.agent == node.step.agent and alike_stages


def _asks_the_same(first: Node, second: Node) -> bool:
    """Tells a second try or a continuation from the next stage of a pipeline."""
    stages = [node.parent.label if node.parent else None for node in (first, second)]
    if stages[0] != stages[1]:
        return False
    before, after = (words(text_of(node.step.input)[:20_000]) for node in (first, second))
    if not (before and after):
        return first.label == second.label
    return len(before & after) >= 0.9 * len(before) or bool(after & {"continue", "继续"})


def _after(nodes: list[Node], node: Node) -> list[Node]:
    start = bisect_right(nodes, node.index, key=lambda other: other.index)
    return nodes[start : start + _REACH]
