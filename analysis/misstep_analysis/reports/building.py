"""Gathers what a report says."""

from msgspec import Struct
from msgspec.structs import replace

from misstep_analysis.embedding import Embedder
from misstep_analysis.gaps import KnowledgeGap, list_gaps
from misstep_analysis.patterns import Pattern, PatternBook
from misstep_analysis.patterns.model import Advice
from misstep_analysis.routes import list_routes
from misstep_analysis.tool_health import ToolHealth, list_tools
from misstep_storage.contract import DAY_NS, HOUR_NS, Store, Tally, TraceFilter

_MOST_PATTERNS, _MOST_TOOLS, _MOST_GAPS = 10, 15, 10
_MOST_HOURLY_BARS = 72


class Totals(Struct, kw_only=True):
    """`failures` and waste are corrected for sampling."""

    runs: int
    failures: int
    failure_rate: float
    wasted_tokens: int
    wasted_cost_usd: float


class Bar(Struct):
    start_ns: int
    runs: int
    failures: int


class Report(Struct, kw_only=True):
    """Tools and routes are as of `made_ns`; the rest is of the period."""

    version: int = 1
    made_ns: int
    since_ns: int | None
    until_ns: int | None
    project: str | None
    note: str
    totals: Totals
    # The period of the same length before this one, if it had runs.
    previous: Totals | None
    bar_ns: int
    bars: list[Bar]
    patterns: list[Pattern]
    tools: list[ToolHealth]
    gaps: list[KnowledgeGap]
    route_advice: list[Advice]


def build_report(store: Store, embedder: Embedder, where: TraceFilter, now_ns: int) -> Report:
    hours = store.tally(where, ["hour", "outcome"])
    times = [tally.time_ns or 0 for tally in hours]
    bar_ns = (
        HOUR_NS if max(times, default=0) - min(times, default=0) < _MOST_HOURLY_BARS * HOUR_NS else DAY_NS
    )
    ranked = PatternBook(store).ranked(where=where)
    timeless = replace(where, since_ns=None, until_ns=None)
    return Report(
        made_ns=now_ns,
        since_ns=where.since_ns,
        until_ns=where.until_ns,
        project=where.project,
        note="" if hours else "No run of this period has been analysed.",
        totals=_totals(hours),
        previous=_previous(store, where, now_ns),
        bar_ns=bar_ns,
        bars=_bars(hours, bar_ns),
        patterns=[pattern for pattern in ranked.items if pattern.status != "ignored"][:_MOST_PATTERNS],
        tools=list_tools(store, _MOST_TOOLS, where=timeless).items,
        gaps=list_gaps(store, embedder, _MOST_GAPS, where=where).items,
        route_advice=[advice for fork in list_routes(store, where=timeless).items for advice in fork.advice],
    )


def _totals(tallies: list[Tally]) -> Totals:
    runs = sum(tally.count for tally in tallies)
    failures = min(round(sum(tally.weight for tally in tallies if tally.outcome == "failure")), runs)
    return Totals(
        runs=runs,
        failures=failures,
        failure_rate=round(failures / max(runs, 1), 4),
        wasted_tokens=round(sum(tally.wasted_tokens for tally in tallies)),
        wasted_cost_usd=round(sum(tally.wasted_cost_usd for tally in tallies), 2),
    )


def _previous(store: Store, where: TraceFilter, now_ns: int) -> Totals | None:
    if not where.since_ns:
        return None
    start_ns = max(2 * where.since_ns - (where.until_ns or now_ns), 0)
    tallies = store.tally(replace(where, since_ns=start_ns, until_ns=where.since_ns), ["outcome"])
    return _totals(tallies) if tallies else None


def _bars(hours: list[Tally], bar_ns: int) -> list[Bar]:
    grouped: dict[int, list[Tally]] = {}
    for tally in hours:
        grouped.setdefault((tally.time_ns or 0) // bar_ns * bar_ns, []).append(tally)
    totals = {start: _totals(tallies) for start, tallies in sorted(grouped.items())}
    return [Bar(start, total.runs, total.failures) for start, total in totals.items()]
