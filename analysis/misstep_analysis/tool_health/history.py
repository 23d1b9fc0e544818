"""A bounded record of each tool's calls, by the hour in which their runs began."""

from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from misstep_analysis.blame import blamed_arguments, refusal_class
from misstep_analysis.faults import REFUSALS
from misstep_storage.contract import DAY_NS
from misstep_storage.summary import Summary

# A call that the tool refused for its arguments has not failed: the tool is working.
CALL = np.dtype([("at_ns", "<i8"), ("ms", "<f4"), ("failed", "?"), ("refused", "?")])
Calls = NDArray[np.void]

_KEPT_NS = 8 * DAY_NS
# The latest calls are kept whole, and about as many again are spread over the earlier hours.
_LATEST = 4000
_LEAST_AN_HOUR = 30
# One run that keeps retrying says little more about the tool than its first failure did.
_RETRIES_PER_FAILURE = 10


class Hour(Struct, array_like=True):
    """Totals, and the calls that count as evidence, packed as `CALL`."""

    calls: int
    errors: int
    refusals: int
    sample: bytes


class History(Struct):
    tool: str
    hours: dict[int, Hour]

    def calls(self) -> Calls:
        """In order of time."""
        calls = np.frombuffer(b"".join(self.hours[hour].sample for hour in sorted(self.hours)), CALL)
        return calls[np.argsort(calls["at_ns"], kind="stable")]

    def thin(self) -> None:
        newest_first = sorted(self.hours, reverse=True)
        recent = sum(hour > newest_first[0] - _KEPT_NS for hour in newest_first)
        kept = 0
        for place, start in enumerate(newest_first):
            hour = self.hours[start]
            calls = np.frombuffer(hour.sample, CALL)
            whole = min(max(_LATEST - kept, 0), len(calls))
            earlier, latest = calls[: len(calls) - whole], calls[len(calls) - whole :]
            room = max(_LATEST // recent, _LEAST_AN_HOUR) if place < recent else 0
            if len(earlier) > room:
                earlier = earlier[np.linspace(0, len(earlier) - 1, room).astype(int)]
                hour.sample = earlier.tobytes() + latest.tobytes()
            kept += whole


def tally_calls(summaries: Iterable[Summary], runs: int | None = None) -> dict[str, Hour]:
    """The calls of each tool. If the summaries are a sample of `runs`, totals are scaled up."""
    evidence: dict[str, list[tuple[tuple[int, str], tuple[int, float, bool, bool]]]] = defaultdict(list)
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    read = 0
    for summary in summaries:
        read += 1
        misused = _misused_tool(summary)
        streaks: dict[str, int] = {}
        for call in summary.tool_calls:
            total = totals[call.tool]
            total[0] += 1
            total[1] += call.failed
            total[2] += (refused := call.failed and call.tool == misused)
            streak = streaks[call.tool] = streaks.get(call.tool, 0) + 1 if call.failed else 0
            if not call.failed or streak % _RETRIES_PER_FAILURE == 1:
                at_ns, duration = call.start_ns or summary.start_ns, 0 if call.failed else call.duration_ms
                # Stores list runs of equal times in different orders, so the id settles ties.
                row = (at_ns, duration, call.failed and not refused, refused)
                evidence[call.tool].append(((at_ns, summary.trace_id), row))
    scale = max((runs or 0) / max(read, 1), 1)
    return {
        tool: Hour(
            round(calls * scale),
            round(errors * scale),
            round(refusals * scale),
            np.array([row for _, row in sorted(evidence[tool], key=itemgetter(0))], CALL).tobytes(),
        )
        for tool, (calls, errors, refusals) in totals.items()
    }


def _misused_tool(summary: Summary) -> str | None:
    """Only on firm evidence, since a broken tool can speak of something invalid or missing too."""
    signature, origin = summary.signature, summary.origin
    if not (signature and origin) or signature.error_type == "KeyError":
        return None
    refusal = refusal_class(summary)
    named = refusal in REFUSALS and any(
        name in origin.text or origin.arguments.get(name, name) in origin.text
        for name in blamed_arguments(summary)
    )
    return signature.tool if named or refusal in ("no_funds", "sold_out") else None
