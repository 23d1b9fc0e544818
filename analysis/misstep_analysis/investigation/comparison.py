"""Sets a failed run beside the successful run most like it, and marks where they part."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import Struct

from misstep.model import Trace
from misstep_analysis.content import excerpt, text_of
from misstep_analysis.diagnosis.run import Node
from misstep_analysis.diagnosis.summaries import examine
from misstep_analysis.embedding import Embedder
from misstep_analysis.investigation.passages import RECENT, Passage, likeness
from misstep_storage.contract import NotFound, Store, TraceFilter
from misstep_storage.summary import Summary

# Alignment is quadratic in the worst case.
_MOST_STEPS = 1000
_SHORTLIST = 50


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
    found = {one.trace_id: one for where in filters for one in store.summaries(where, RECENT // 2)}
    successes = [one for one in found.values() if one.trace_id != summary.trace_id]
    if not successes:
        raise NotFound(f"project {summary.project} has no successful run to compare with")
    tasks = [Passage(one.trace_id, None, one.task or one.name) for one in successes]
    by_task, _ = likeness(store, embedder, summary.task or summary.name, tasks)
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
    """Takes resolved traces. Wording and values differ between any two runs, so they are no divergence."""
    mine, theirs = (examine(one).walk for one in (trace, other))
    rows = [
        Row(failed=_side(one), other=_side(two), difference=_difference(one, two))
        for one, two in _align(mine[:_MOST_STEPS], theirs[:_MOST_STEPS])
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


def _difference(one: Node | None, two: Node | None) -> str | None:
    if one is None or two is None:
        lone = one or two
        return f"only the {'failed' if one else 'other'} run has {lone.label}" if lone else None
    if _identity(one) != _identity(two):
        return f"{one.label} instead of {two.label}"
    chosen, expected = (node.step.decision.choice if node.step.decision else None for node in (one, two))
    if chosen != expected:
        return f"{one.label} chose {chosen} instead of {expected}"
    if one.is_call and one.arguments and (lacking := two.arguments.keys() - one.arguments.keys()):
        return f"{one.label} was called without {', '.join(sorted(lacking))}"
    # A step that only passes on trouble from within has not itself gone astray.
    passed_on = any(child.trouble for child in one.children)
    if one.trouble and not passed_on and (two.trouble is None or two.trouble.kind != one.trouble.kind):
        return f"{one.label} went wrong: {excerpt(one.trouble.message or one.trouble.kind, 100).rstrip('.')}"
    return None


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
