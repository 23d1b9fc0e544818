"""Finds work that was done over and over without progress."""

import re
from collections import defaultdict
from dataclasses import dataclass

from misstep_analysis.content import canonical, parsed
from misstep_analysis.diagnosis.run import Node, Run

_REPEATS = 3
_VOLATILE = re.compile(r"(?:request|trace|call)_?id|timestamp|_at$|^ts$|elapsed|latency|took|attempt", re.I)


@dataclass(slots=True)
class Loop:
    """Steps that asked the same and got the same."""

    nodes: list[Node]
    # No later step of the same name got anything new.
    stuck: bool


def find_loops(run: Run) -> list[Loop]:
    """Longest first. Paging changes its request and polling its result, so neither is a loop."""
    by_name: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in run.nodes:
        if node.is_call or node.step.kind in ("agent", "handoff") or (run.flat and _is_speech(node)):
            by_name[node.step.kind, node.label].append(node)
    loops = []
    for nodes in by_name.values():
        if len(nodes) < _REPEATS:
            continue
        for repeats in _alike(nodes):
            moved_on = any(
                node.index > repeats[-1].index and node.request == repeats[0].request and not node.failed
                for node in nodes[-_REPEATS:]
            )
            polled = moved_on and repeats[0].is_call
            if not polled and repeats[-1].follows(repeats[0]):
                loops.append(Loop(repeats, stuck=repeats[-1] in nodes[-_REPEATS:]))
    return sorted(loops, key=lambda loop: (not loop.nodes[0].is_call, -len(loop.nodes), loop.nodes[0].index))


def _alike(nodes: list[Node]) -> list[list[Node]]:
    """Groups of steps with one request and one result. Results are read only where requests repeat."""
    asked: dict[bytes | None, list[Node]] = defaultdict(list)
    for node in nodes:
        known = node.step.output is not None and (node.step.input is not None or not node.is_call)
        if known and not node.failed:
            asked[node.request].append(node)
    same: dict[tuple[bytes | None, str | bytes], list[Node]] = defaultdict(list)
    for request, askers in asked.items():
        for node in askers if len(askers) >= _REPEATS else ():
            same[request, _substance(node.step.output)].append(node)
    return [repeats for repeats in same.values() if len(repeats) >= _REPEATS]


def circling(run: Run, loops: list[Loop]) -> list[Node]:
    """The steps that the run was repeating to no purpose when it ended, if there were any."""
    if stuck := next((loop for loop in loops if loop.stuck), None):
        return stuck.nodes
    repeats = most_repeated(run)
    # Where content is unknown it takes more rounds, each asked for by the model, up to the very end.
    rounds = len({node.turn for node in repeats})
    latest = {(node.request, node.failed, _substance(node.step.output)) for node in repeats[-_REPEATS:]}
    if rounds <= _REPEATS or len(latest) > 1:
        return []
    period = max(repeats[-1].turn - repeats[-2].turn, 1)
    return repeats if repeats[-1].turn >= len(run.replies) - period else []


def _is_speech(node: Node) -> bool:
    """Whether it is a message long enough that saying it again is no mere formula."""
    return node.step.kind == "llm" and isinstance(node.step.output, str) and len(node.step.output) > 80


def _substance(output: object) -> str | bytes:
    """A result without the fields that differ on every call."""
    result = parsed(output)
    if isinstance(result, str):
        return result
    if isinstance(result, dict):
        result = {key: value for key, value in result.items() if not _VOLATILE.search(str(key))}
    return canonical(result)


def most_repeated(run: Run) -> list[Node]:
    """What a run that ran out of turns spent them on, even if its content is unknown."""
    for kinds in (("tool", "retrieval"), ("handoff",), ("agent",)):
        by_name: dict[str, list[Node]] = defaultdict(list)
        for node in run.nodes:
            if node.step.kind in kinds:
                by_name[node.label].append(node)
        nodes = max(by_name.values(), key=len, default=[])
        if len(nodes) >= _REPEATS:
            return nodes
    return []
