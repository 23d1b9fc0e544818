"""What a summary can be filtered and totalled by, the same on every back end."""

from collections.abc import Sequence

import msgspec

from misstep_storage.contract import MEASURES, StoredTrace, TraceFilter
from misstep_storage.summary import Summary

# The most selective first: the leading one drives a query.
_FILTERED = (
    "session_id",
    "user_id",
    "signatures",
    "finding",
    "tool",
    "agent",
    "release",
    "outcome",
    "project",
)
_MAX_TAG_LENGTH = 400


def tag(facet: str, value: str) -> str:
    return f"{facet}={value}"[:_MAX_TAG_LENGTH]


def tags_of(summary: Summary) -> set[str]:
    values: dict[str, Sequence[str | None]] = {
        "session_id": [summary.session_id],
        "user_id": [summary.user_id],
        "signatures": [summary.signature.fingerprint] if summary.signature else [],
        "finding": [finding.kind for finding in summary.findings],
        "tool": [call.tool for call in summary.tool_calls],
        "agent": summary.agents,
        "release": [summary.release],
        "outcome": [summary.outcome],
        "project": [summary.project],
    }
    return {tag(facet, value) for facet in _FILTERED for value in values[facet] if value}


def tags_wanted(where: TraceFilter) -> list[list[str]]:
    """A trace matches if it has one tag of each list."""
    return [
        [tag(facet, value) for value in ((wanted,) if isinstance(wanted, str) else wanted)]
        for facet in _FILTERED
        if (wanted := getattr(where, facet)) is not None
    ]


def measures_of(summary: Summary) -> dict[str, float]:
    waste = summary.waste
    amounts = (
        1,
        summary.input_tokens + summary.output_tokens,
        summary.cost_usd,
        waste.tokens,
        waste.cost_usd,
        waste.seconds,
    )
    return {name: summary.weight * amount for name, amount in zip(MEASURES, amounts, strict=True)}


def timed(summary: Summary, stored: StoredTrace) -> Summary:
    """The summary, at the trace's time of arrival if it has no times of its own."""
    if summary.start_ns:
        return summary
    return msgspec.structs.replace(summary, start_ns=stored.arrived_ns, end_ns=stored.arrived_ns)
