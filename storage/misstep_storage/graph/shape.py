"""The nodes and relationships that a trace becomes, on either engine."""

from typing import Any, NamedTuple

from misstep.model import Step, Trace
from misstep_storage.summary import Summary

# A property has the same type on every label that has it.
PROPERTIES: dict[str, dict[str, type]] = {
    "Trace": {
        **dict.fromkeys(("trace_id", "outcome", "name", "project", "release", "user_id", "session_id"), str),
        "signature": str,
        **dict.fromkeys(("start_ms", "step_count", "input_tokens", "output_tokens"), int),
    },
    "Step": {
        **dict.fromkeys(("step_id", "kind", "name", "agent", "tool", "status", "choice", "model"), str),
        "error_type": str,
        "position": int,
        "duration_ms": float,
        "confidence": float,
    },
    "Agent": {"name": str},
    "Tool": {"name": str},
    "Pattern": {"id": str, "title": str, "status": str},
}
RELATIONSHIPS = {
    "HAS_STEP": ("Trace", "Step"),
    "PARENT_OF": ("Step", "Step"),
    "NEXT": ("Step", "Step"),
    "FEEDS": ("Step", "Step"),
    "BY": ("Step", "Agent"),
    "CALLS": ("Step", "Tool"),
    "MATCHES": ("Trace", "Pattern"),
}
# The step property that names the node at the other end.
NAMED_BY = {"BY": "agent", "CALLS": "tool"}

_MAX_INT = 2**63 - 1
# Neo4j refuses to index a longer string.
_MAX_NAME_LENGTH = 1000


class PatternNode(NamedTuple):
    id: str
    title: str
    status: str
    fingerprints: tuple[str, ...]


class TraceGraph(NamedTuple):
    """Properties leave out what is unknown. `links` pairs positions in `steps`, by relationship type."""

    trace: dict[str, Any]
    steps: list[dict[str, Any]]
    links: dict[str, list[tuple[int, int]]]


def graph_of(trace: Trace, summary: Summary) -> TraceGraph:
    positions = {step.step_id: position for position, step in enumerate(trace.steps)}
    links: dict[str, list[tuple[int, int]]] = {"PARENT_OF": [], "NEXT": [], "FEEDS": []}
    for position, step in enumerate(trace.steps):
        if position:
            links["NEXT"].append((position - 1, position))
        if (parent := positions.get(step.parent_step_id or "", position)) != position:
            links["PARENT_OF"].append((parent, position))
        if step.depends_on:
            sources = {positions.get(step_id, position) for step_id in step.depends_on} - {position}
            links["FEEDS"] += ((source, position) for source in sorted(sources))
    properties = {
        **{name: getattr(summary, name) for name in ("trace_id", "outcome", "name", "project", "release")},
        **{name: getattr(summary, name) for name in ("user_id", "session_id", "step_count")},
        **{name: min(getattr(summary, name), _MAX_INT) for name in ("input_tokens", "output_tokens")},
        "signature": summary.signature.fingerprint if summary.signature else None,
        "start_ms": summary.start_ns // 10**6,
    }
    return TraceGraph(_known(properties), [_step_properties(*item) for item in enumerate(trace.steps)], links)


def _step_properties(position: int, step: Step) -> dict[str, Any]:
    return _known(
        {
            "step_id": step.step_id,
            "kind": step.kind,
            "name": step.name,
            "agent": step.agent[:_MAX_NAME_LENGTH] if step.agent else None,
            "tool": step.tool[:_MAX_NAME_LENGTH] if step.tool else None,
            "status": step.status,
            "choice": step.decision.choice if step.decision else None,
            "model": step.model,
            "error_type": step.error.type if step.error else None,
            "position": position,
            "duration_ms": (step.end_ns - step.start_ns) / 1e6 if step.start_ns and step.end_ns else None,
            "confidence": None if step.confidence is None else float(step.confidence),
        }
    )


def _known(properties: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in properties.items() if value is not None}
