"""Completes traces from the cold tier."""

from collections import defaultdict

from misstep.assembly import merge
from misstep_storage.contract import ColdCopies, StoredTrace, StoreUnavailable


def with_cold_copies(traces: list[StoredTrace], cold: ColdCopies | None) -> list[StoredTrace]:
    """Merges each cold trace's file copy with whatever arrived after it was moved."""
    by_location: dict[str, dict[str, StoredTrace]] = defaultdict(dict)
    for trace in traces:
        if trace.cold_location:
            by_location[trace.cold_location][trace.content.trace_id] = trace
    for location, wanted in by_location.items():
        if cold is None:
            raise StoreUnavailable(f"a trace is in the cold file {location}, but no cold tier is set")
        for copy in cold.read(location, list(wanted)):
            trace = wanted[copy.trace_id]
            trace.content = merge(copy.trace_id, [copy, trace.content])
    return traces
