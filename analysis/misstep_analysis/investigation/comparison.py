"""Sets a failed run beside the successful run most like it, and marks where they part."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import Struct

from misstep.model import Trace
from misstep_analysis.content import excerpt, text_of
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.diagnosis.profiles import ANY_VALUE, category
from misstep_analysis.diagnosis.run import Node
from misstep_analysis.diagnosis.summaries import examine
from misstep_analysis.embedding import Embedder
from misstep_analysis.investigation.passages import Passage, latest, likeness
from misstep_storage.contract import NotFound, Store, TraceFilter
from misstep_storage.summary import Summary

# Alignment is quadratic in the worst case.
_MOST_STEPS = 1000
_CANDIDATES = 150
_SHORTLIST = 20
_SPEECH = ("llm", "user", "system")


class Side(Struct, kw_only=True):
    """One step, in brief."""

    step_id: str
    kind: str
    name: str
    agent: str | None
    input: str
    output: str


class Row(Struct, kw_only=True):
    """Steps that correspond, or one that the other run lacks. `difference` is null if they agree."""

    failed: Side | None
    other: Side | None
    difference: str | None


class Comparison(Struct, kw_only=True):
    """`first_divergence` is a position in `rows`, or null if the runs took the same course."""

    trace_id: str
    other_trace_id: str
    rows: list[Row]
    first_divergence: int | None
    note: str


def nearest_success(store: Store, embedder: Embedder, summary: Summary) -> str:
    """The success that was asked most nearly the same and took most nearly the same path."""
    tools = [summary.signature.tool] if summary.signature and summary.signature.tool else []
    filters = [TraceFilter(outcome="success", project=summary.project, tool=tool) for tool in (*tools, None)]
    found = latest(store, filters, _CANDIDATES)
    successes = [one for one in found if one.trace_id != summary.trace_id]
    if not successes:
        raise NotFound(f"project {summary.project} has no successful run to compare with")
    tasks = [Passage(one.trace_id, None, one.task or one.name) for one in successes]
    by_task, _ = likeness(store, embedder, summary.task or summary.name, tasks, len(found) >= _CANDIDATES)
    used = set(summary.profile.path)
    scores = {
        one.trace_id: asked
        + 0.2 * (one.name == summary.name)
        + 0.3 * len(used & set(one.profile.path)) / (len(used) or 1)
        for one, asked in zip(successes, by_task, strict=True)
    }
    shortlist = sorted(successes, key=lambda one: -scores[one.trace_id])[:_SHORTLIST]

    def nearness(one: Summary) -> float:
        return (
            scores[one.trace_id] + 0.3 * SequenceMatcher(None, summary.profile.path, one.profile.path).ratio()
        )

    return max(shortlist, key=nearness).trace_id


def compare(trace: Trace, other: Trace) -> Comparison:
    """Takes resolved traces. Wording, ids and turns of talk differ between any two runs, and do not count."""
    mine, theirs = (examine(one).walk for one in (trace, other))
    routine = _routine_reads(mine, theirs)
    rows = [
        Row(
            failed=_side(one),
            other=_side(two),
            difference=_difference(one, two) if one and two else _lone(one, two, routine),
        )
        for one, two in _align_by_actions(mine[:_MOST_STEPS], theirs[:_MOST_STEPS])
    ]
    first = next((place for place, row in enumerate(rows) if row.difference), None)
    note = "The runs took the same steps, and differ only in what they said."
    if first is not None:
        note = f"They first part at row {first + 1}: {rows[first].difference}."
    if max(len(mine), len(theirs)) > _MOST_STEPS:
        note += f" Only the first {_MOST_STEPS:,} steps of each are compared."
    return Comparison(
        trace_id=trace.trace_id, other_trace_id=other.trace_id, rows=rows, first_divergence=first, note=note
    )


def _align_by_actions(mine: list[Node], theirs: list[Node]) -> Iterator[tuple[Node | None, Node | None]]:
    """Actions are paired first, and then the talk that leads up to each."""
    talk: list[dict[Node | None, list[Node]]] = [_talk_before(nodes) for nodes in (mine, theirs)]
    for one, two in _align(*([node for node in side if node] for side in talk)):
        yield from _align(talk[0][one] if one else [], talk[1][two] if two else [])
        yield one, two
    yield from _align(talk[0][None], talk[1][None])


def _talk_before(nodes: list[Node]) -> dict[Node | None, list[Node]]:
    """By action, in order. What follows the last action is under None."""
    talk: dict[Node | None, list[Node]] = {}
    said: list[Node] = []
    for node in nodes:
        if node.step.kind in _SPEECH:
            said.append(node)
        else:
            talk[node], said = said, []
    return talk | {None: said}


def _align(mine: list[Node], theirs: list[Node]) -> Iterator[tuple[Node | None, Node | None]]:
    keys = [[_identity(node) for node in nodes] for nodes in (mine, theirs)]
    # Matching the common opening first keeps a repeated step from pairing with a later twin.
    same = next(
        (at for at, (one, two) in enumerate(zip(*keys, strict=False)) if one != two), min(map(len, keys))
    )
    yield from zip(mine[:same], theirs[:same], strict=True)
    matcher = SequenceMatcher(None, keys[0][same:], keys[1][same:], autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        yield from zip_longest(mine[same + start : same + end], theirs[same + other_start : same + other_end])


def _identity(node: Node) -> tuple[str, str | None]:
    """A model call is known by its agent, since its name often holds the model's."""
    return node.step.kind, node.step.agent if node.step.kind == "llm" else node.label


def _routine_reads(mine: list[Node], theirs: list[Node]) -> set[Node]:
    """Look-ups of one more item, with a tool that both runs use."""
    shared = {node.label for node in mine} & {node.label for node in theirs}
    return {
        node
        for nodes in (mine, theirs)
        for node in {(node.label, node.request): node for node in reversed(nodes) if node.is_call}.values()
        if node.label in shared and not tool_names.writes(node.label)
    }


def _lone(one: Node | None, two: Node | None, routine: set[Node]) -> str | None:
    if one and (trouble := _own_trouble(one)):
        return trouble
    node = one or two
    if node is None or node.step.kind in _SPEECH or node in routine:
        return None
    if one:
        return f"the failed run {'called' if one.is_call else 'ran'} {one.label}, and the other did not"
    return f"the failed run did not {'call' if node.is_call else 'run'} {node.label} here"


def _difference(one: Node, two: Node) -> str | None:
    if _identity(one) != _identity(two):
        if one.step.kind not in _SPEECH:
            return f"the failed run {'called' if one.is_call else 'ran'} {one.label} instead of {two.label}"
        changed_hands = one.step.kind == two.step.kind == "llm"
        return f"{one.step.agent} spoke instead of {two.step.agent}" if changed_hands else _own_trouble(one)
    chosen, expected = (node.step.decision.choice if node.step.decision else None for node in (one, two))
    if chosen != expected:
        return f"{one.label} chose {chosen} instead of {expected}"
    if one.is_call and one.arguments and (lacking := two.arguments.keys() - one.arguments.keys()):
        return f"{one.label} was called without {', '.join(sorted(lacking))}"
    if one.trouble and (two.trouble is None or two.trouble.kind != one.trouble.kind):
        return _own_trouble(one)
    # Two look-ups are expected to ask for different things, while two changes may differ in a choice.
    for key in one.arguments if one.is_call and tool_names.writes(one.label) else ():
        given, usual = (category(key, node.arguments.get(key)) for node in (one, two))
        if given != usual and not {given, usual} & {ANY_VALUE, ""}:
            return f"{one.label} was called with {key} {given} instead of {usual}"
    return None


def _own_trouble(node: Node) -> str | None:
    """A step that only passes on trouble from within has not itself gone astray."""
    if node.trouble is None or any(child.trouble for child in node.children):
        return None
    return f"{node.label} went wrong: {excerpt(node.trouble.message or node.trouble.kind, 100).rstrip('.')}"


def _side(node: Node | None) -> Side | None:
    if node is None:
        return None
    step = node.step
    return Side(
        step_id=step.step_id,
        kind=step.kind,
        name=node.label,
        agent=step.agent,
        input="" if step.kind == "llm" else excerpt(text_of(step.input), 200),
        output=excerpt(step.error.message if step.error else text_of(step.output), 200),
    )
