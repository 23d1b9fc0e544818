"""Keeps tool health in the store, reading again only the hours whose runs changed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from misstep_analysis.diagnosis import DIAGNOSIS_VERSION
from misstep_analysis.listing import NOTHING_ANALYSED, page_of
from misstep_analysis.tool_health.history import History, tally_calls
from misstep_analysis.tool_health.judging import judge
from misstep_analysis.tool_health.model import ToolHealth
from misstep_storage.collection import Collection
from misstep_storage.contract import HOUR_NS, Page, Store, TraceFilter
from misstep_storage.lease import lease

_EVERYTHING = TraceFilter()
_MOST_RUNS_AN_HOUR = 20_000
_MOST_RUNS_FILTERED = 10_000
# A late step can add a call and change no total, so each analysis reads the latest hours again.
_ALWAYS_READ_HOURS, _ALWAYS_READ_RUNS = 3, 5000
_WORST_FIRST = {"down": 0, "degraded": 1, "healthy": 2}
_KEY = "all"


def list_tools(
    store: Store, limit: int | None = None, cursor: str | None = None, where: TraceFilter = _EVERYTHING
) -> Page[ToolHealth]:
    """Worst first, as of the latest analysis. Under a filter, judged now from the matching runs."""
    if where != _EVERYTHING:
        hours = tally_calls(store.summaries(where, _MOST_RUNS_FILTERED))
        tools = _ordered(judge(History(name, {0: hour})) for name, hour in hours.items())
        covered = f"Covers the latest {_MOST_RUNS_FILTERED:,} matching runs at most."
        return page_of(tools, limit, cursor, covered if tools else "No matching run called a tool.")
    kept = _health(store).get(_KEY)
    note = (
        "Each state is as of that tool's latest call." if kept else "No run that was analysed called a tool."
    )
    return page_of(kept or [], limit, cursor, NOTHING_ANALYSED if kept is None else note)


def refresh_tools(store: Store, *, reread_latest: bool = True) -> int:
    """Brings every tool up to date with the diagnosed runs, and says how many changed."""
    with lease(store.documents, "tool_health"):
        seen = Collection(store.documents, "tool_hours", dict[int, str])
        runs, digests = _hours(store)
        before = seen.get(_KEY) or {}
        stale = {hour for hour in digests.keys() | before.keys() if digests.get(hour) != before.get(hour)}
        if reread_latest:
            stale |= {hour for hour in sorted(runs)[-_ALWAYS_READ_HOURS:] if runs[hour] <= _ALWAYS_READ_RUNS}
        changed = _update(store, {hour: runs[hour] for hour in stale})
        # Last, so that a refresh that is cut off is done again.
        if digests != before:
            seen.put(_KEY, digests)
        return changed


def _hours(store: Store) -> tuple[Counter[int], dict[int, str]]:
    """The runs of each hour, and a digest that differs when they do."""
    runs: Counter[int] = Counter()
    parts = defaultdict(list)
    for tally in store.tally(_EVERYTHING, ["hour", "outcome"], ["tokens"]):
        runs[tally.time_ns or 0] += tally.count
        parts[tally.time_ns or 0].append(f"{tally.outcome} {tally.count} {tally.tokens:.0f}")
    return runs, {hour: _digest(f"{DIAGNOSIS_VERSION} {sorted(part)}", 4) for hour, part in parts.items()}


def _update(store: Store, stale: dict[int, int]) -> int:
    records = Collection(store.documents, "tool_calls", History)
    before = {history.tool: history for _, history in records.items()}
    after = {
        name: History(name, {start: hour for start, hour in history.hours.items() if start not in stale})
        for name, history in before.items()
    }
    for start, runs in stale.items():
        where = TraceFilter(since_ns=start, until_ns=start + HOUR_NS)
        for name, hour in tally_calls(store.summaries(where, _MOST_RUNS_AN_HOUR), runs).items():
            after.setdefault(name, History(name, {})).hours[start] = hour
    after = {name: history for name, history in after.items() if history.hours}
    for history in after.values():
        history.thin()
    changed = {name: history for name, history in after.items() if history != before.get(name)}
    kept = _health(store).get(_KEY)
    known = {tool.name: tool for tool in kept or [] if tool.name not in changed}
    tools = _ordered(known.get(name) or judge(history) for name, history in after.items())
    if tools != kept:
        _health(store).put(_KEY, tools)
    records.put_many({_digest(name, 12): history for name, history in changed.items()})
    records.delete(*(_digest(name, 12) for name in before.keys() - after.keys()))
    return len(changed)


def _health(store: Store) -> Collection[list[ToolHealth]]:
    return Collection(store.documents, "tool_health", list[ToolHealth])


def _ordered(tools: Iterable[ToolHealth]) -> list[ToolHealth]:
    return sorted(tools, key=lambda tool: (_WORST_FIRST[tool.state], -tool.calls, tool.name))


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()
