"""A trace as a tree, with what every detector needs to know about each step."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from misstep.model import Step, Trace
from misstep_analysis.content import calls_in, canonical, parsed, text_of
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.faults import classify
from misstep_storage.summary import Waste

CALL_KINDS = ("tool", "retrieval")


@dataclass(slots=True)
class Trouble:
    """Something wrong with one step."""

    kind: Literal["error", "truncated", "empty"]
    message: str
    error_type: str | None = None
    status_code: int | None = None
    # The step reported success all the same.
    silent: bool = False
    # The recorder may be to blame, so it explains a failure but never makes one.
    doubtful: bool = False
    # "sure" if the very same work later succeeded; "likely" if something like it did.
    cure: Literal["sure", "likely"] | None = None

    @property
    def fault(self) -> str | None:
        return classify(self.error_type, self.message, self.status_code) if self.kind == "error" else None


class Node:
    """A step in its place. `index` is its rank by start, and `turn` counts the model calls before it."""

    def __init__(self, step: Step, index: int, turn: int) -> None:
        self.step = step
        self.index = index
        self.turn = turn
        self.is_call = step.kind in CALL_KINDS
        self.label: str = (step.tool if self.is_call else None) or step.name or step.agent or step.kind
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.trouble: Trouble | None = None
        # Whether its trouble is an error.
        self.failed = False
        # The tool call that this step is, or is a mere part of.
        self.call: Node | None = self if self.is_call else None
        # Its subtree is `Run.walk[enter:leave]`.
        self.enter = self.leave = -1
        self._request: bytes | None = None
        self._arguments: dict[str, Any] | None = None

    @property
    def seconds(self) -> float:
        return max(self.step.end_ns - self.step.start_ns, 0) / 1e9 if self.step.start_ns else 0.0

    @property
    def tool(self) -> str | None:
        return self.call.label if self.call else None

    @property
    def seeks_knowledge(self) -> bool:
        return self.step.kind == "retrieval" or (self.is_call and tool_names.seeks_knowledge(self.label))

    @property
    def request(self) -> bytes | None:
        """Equal for equal inputs, and None if the input is unknown."""
        if self._request is None and self.step.input is not None:
            self._request = canonical(self.step.input)
        return self._request

    @property
    def arguments(self) -> dict[str, Any]:
        if self._arguments is None:
            given = parsed(self.step.input)
            self._arguments = given if isinstance(given, dict) else {} if given is None else {"input": given}
        return self._arguments

    def holds(self, other: Node) -> bool:
        """Whether `other` is this step or runs within it."""
        return self.enter <= other.enter < self.leave

    def follows(self, other: Node) -> bool:
        """Whether this step began once `other` was over. Clocks get a millisecond's grace."""
        later = self.index > other.index and self.step.start_ns >= other.step.end_ns - 10**6
        return later and not other.holds(self)


@dataclass
class Run:
    """Build it with `Run.of`."""

    trace: Trace
    nodes: list[Node]
    by_id: dict[str, Node]
    # Parents before their children.
    walk: list[Node] = field(default_factory=list)
    troubled: list[Node] = field(default_factory=list)
    wasted: set[Node] = field(default_factory=set)

    @classmethod
    def of(cls, trace: Trace) -> Run:
        nodes, turn = [], 0
        for index, step in enumerate(trace.steps):
            nodes.append(Node(step, index, turn))
            turn += step.kind == "llm"
        run = cls(trace, nodes, {node.step.step_id: node for node in nodes})
        run._link()
        return run

    def _link(self) -> None:
        claimed: dict[str | None, list[Node]] = defaultdict(list)
        for node in self.nodes:
            claimed[node.step.parent_step_id].append(node)
        tops = [node for node in self.nodes if node.step.parent_step_id not in self.by_id]
        # Going on to every node reaches those whose parents form a ring.
        for top in tops + self.nodes:
            if len(self.walk) == len(self.nodes):
                break
            stack = [top] if top.enter < 0 else []
            while stack:
                node = stack.pop()
                node.enter, node.leave = len(self.walk), len(self.walk) + 1
                self.walk.append(node)
                if node.step.step_id not in claimed:
                    continue
                node.children = [child for child in claimed[node.step.step_id] if child.enter < 0]
                for child in reversed(node.children):
                    child.parent = node
                    if child.step.kind == "step":
                        child.call = node.call
                    stack.append(child)
        for node in reversed(self.walk):
            if node.children:
                node.leave = node.children[-1].leave

    def release(self) -> None:
        """Cuts the tree's cycles, so that it is freed at once and not by the garbage collector."""
        for node in self.nodes:
            node.parent = node.call = None

    @cached_property
    def top(self) -> Node | None:
        """The root that ended last. In a flat log, that is the last message."""
        roots = [node for node in self.nodes if node.step.parent_step_id is None]
        return max(roots, key=lambda node: (node.step.end_ns, node.index), default=None)

    @cached_property
    def flat(self) -> bool:
        return not any(node.parent for node in self.nodes)

    @cached_property
    def calls(self) -> list[Node]:
        return [node for node in self.nodes if node.is_call]

    @cached_property
    def replies(self) -> list[Node]:
        """The model calls, but for those of work that went on after the run was over."""
        over = self.top.step.end_ns if self.top and self.top.children else 0
        return [node for node in self.nodes if node.step.kind == "llm" and not 0 < over < node.step.start_ns]

    @cached_property
    def cut_short(self) -> bool:
        """Whether the model's last word was a request for tools, and so no answer."""
        last = self.replies[-1].step if self.replies else None
        if last is None or (self.calls and tool_names.gives_answer(self.calls[-1].label)):
            return False
        return last.finish_reason == "tool_calls" or bool(calls_in(last.output))

    @cached_property
    def answer(self) -> str:
        """What the run said in the end, or "" if that is unknown."""
        given = self.top.step.output if self.top and self.top.children else None
        if isinstance(given, str) and given[:1] not in "{[":
            return given
        if self.calls and tool_names.gives_answer(self.calls[-1].label):
            return text_of(self.calls[-1].step.input)
        said = next(filter(None, (text_of(node.step.output) for node in reversed(self.replies))), "")
        stale = self.cut_short or (
            self.replies and self.calls and self.calls[-1].index > self.replies[-1].index
        )
        return (text_of(given) or said) if stale else (said or text_of(given))

    def answer_after(self, node: Node) -> str:
        """In a conversation, the reply that ended the turn of `node`. Otherwise the run's answer."""
        said = ""
        for later in self.nodes[node.index + 1 :]:
            if later.step.kind == "user" and said:
                return said
            if later.step.kind == "llm":
                said = text_of(later.step.output) or said
        return self.answer

    def within(self, node: Node) -> list[Node]:
        return self.walk[node.enter : node.leave]

    def charge(self, nodes: Iterable[Node], seconds: float) -> Waste:
        """Counts steps as spent for nothing, and says what they cost."""
        spent = set(nodes)
        self.wasted |= spent
        return waste_of(spent, seconds)


def waste_of(nodes: Iterable[Node], seconds: float) -> Waste:
    usages = [node.step.usage for node in nodes if node.step.usage]
    return Waste(
        tokens=sum(usage.input_tokens + usage.output_tokens for usage in usages),
        cost_usd=round(sum(usage.cost_usd or 0.0 for usage in usages), 8),
        seconds=round(max(seconds, 0.0), 3),
    )


def ids(nodes: Iterable[Node], limit: int = 20) -> list[str]:
    """The first ids, so that a storm of retries does not swell a summary."""
    return [node.step.step_id for node in nodes][:limit]
