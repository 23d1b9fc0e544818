"""Which patterns went, came or grew between two releases."""

from collections import Counter, defaultdict
from typing import Literal, get_args

from msgspec import Struct

from misstep_analysis.patterns import PatternBook
from misstep_analysis.rates import excess, interval
from misstep_storage.contract import BadRequest, NotFound, Store, Tally, TraceFilter

Change = Literal["came", "grew", "went", "shrank", "same", "unclear"]

# Standard deviations.
_SURE = 2.5


class Release(Struct, kw_only=True):
    """Figures are of finished runs, corrected for sampling. `low` and `high` bound the failure rate."""

    name: str
    runs: int
    failures: int
    failure_rate: float
    low: float
    high: float
    # The start of the hour.
    first_seen_ns: int


class PatternChange(Struct, kw_only=True):
    """It is "unclear" if seen in one release only, too rarely for its absence to mean anything."""

    pattern_id: str
    title: str
    change: Change
    count_before: int
    count_after: int
    rate_before: float
    rate_after: float


class ReleaseComparison(Struct, kw_only=True):
    before: Release
    after: Release
    patterns: list[PatternChange]


def list_releases(store: Store, project: str | None = None) -> list[Release]:
    """Latest first."""
    grouped: dict[str, list[Tally]] = defaultdict(list)
    for tally in store.tally(TraceFilter(project=project), ["release", "hour", "outcome"]):
        if tally.release and tally.outcome in ("success", "failure"):
            grouped[tally.release].append(tally)
    releases = [_release(name, tallies) for name, tallies in grouped.items()]
    return sorted(releases, key=lambda one: (one.first_seen_ns, len(one.name), one.name), reverse=True)


def compare_releases(
    store: Store, before: str | None = None, after: str | None = None, project: str | None = None
) -> ReleaseComparison:
    """By default `after` is the latest release, and `before` the one that came before `after`."""
    releases = {release.name: release for release in list_releases(store, project)}
    for name in (before, after):
        if name and name not in releases:
            raise NotFound(f"no finished run that was analysed has the release {name}")
    names = list(releases)
    after = after or next(iter(names), None)
    before = before or (after and next(iter(names[names.index(after) + 1 :]), None))
    if not before or not after or before == after:
        raise BadRequest("a comparison needs runs of two releases; set `release` in misstep.init")
    old, new, book = releases[before], releases[after], PatternBook(store)
    counts_before, counts_after = (_failures(store, book, name, project) for name in (before, after))
    changes = [
        PatternChange(
            pattern_id=pattern.id,
            title=pattern.title,
            change=_change(counts_before[pattern.id], old.runs, counts_after[pattern.id], new.runs),
            count_before=counts_before[pattern.id],
            count_after=counts_after[pattern.id],
            rate_before=round(counts_before[pattern.id] / old.runs, 4),
            rate_after=round(counts_after[pattern.id] / new.runs, 4),
        )
        for pattern in book.ranked().items
        if counts_before[pattern.id] or counts_after[pattern.id]
    ]
    changes.sort(key=lambda one: (get_args(Change).index(one.change), -abs(one.rate_after - one.rate_before)))
    return ReleaseComparison(before=old, after=new, patterns=changes)


def _release(name: str, tallies: list[Tally]) -> Release:
    failures = round(sum(tally.weight for tally in tallies if tally.outcome == "failure"))
    runs = max(sum(tally.count for tally in tallies), failures)
    low, high = interval(failures, runs)
    return Release(
        name=name,
        runs=runs,
        failures=failures,
        failure_rate=round(failures / runs, 4),
        low=low,
        high=high,
        first_seen_ns=min(tally.time_ns or 0 for tally in tallies),
    )


def _failures(store: Store, book: PatternBook, release: str, project: str | None) -> Counter[str]:
    tallies = store.tally(
        TraceFilter(project=project, release=release, outcome="failure"), ["signature"], ["weight"]
    )
    pattern_ids = book.pattern_ids([tally.signature for tally in tallies if tally.signature])
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts[pattern_ids.get(tally.signature or "", "")] += round(tally.weight)
    return counts


def _change(before: int, runs_before: int, after: int, runs_after: int) -> Change:
    rise = float(excess(after, runs_after, before, runs_before))
    if abs(rise) < _SURE:
        return "same" if before and after else "unclear"
    if rise > 0:
        return "grew" if before else "came"
    return "shrank" if after else "went"
