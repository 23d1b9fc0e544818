"""Totals over time, as the bars of a chart."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from misstep_analysis.formats import utc
from misstep_storage.contract import DAY_NS, HOUR_NS, Tally

# The finest that gives no more than this many bars.
_WIDTHS_NS = (HOUR_NS, 3 * HOUR_NS, 6 * HOUR_NS, DAY_NS, 7 * DAY_NS)
_MOST_BARS = 60
_MOST_LABELS = 8
_MOST_RELEASES = 6


class Bar(NamedTuple):
    start_ns: int
    runs: float
    failures: float
    # Its text on the axis, if it has any.
    label: str
    release: str | None

    @property
    def rate(self) -> float:
        return self.failures / self.runs if self.runs else 0.0


class Trend(NamedTuple):
    bars: list[Bar]
    width_ns: int


def trend(runs: Sequence[Tally], failures: Sequence[Tally]) -> Trend | None:
    """From hourly tallies, with releases. None if everything happened within one hour."""
    hours = {tally.time_ns or 0 for tally in runs}
    # A sender whose clock is years out must not squeeze the rest into one bar.
    hours = {hour for hour in hours if hour < time.time_ns() + DAY_NS} or hours
    latest = max(hours, default=0)
    hours = {hour for hour in hours if hour > latest - (_MOST_BARS - 1) * _WIDTHS_NS[-1]}
    if len(hours) < 2:
        return None
    first, last = min(hours), max(hours)
    width = next(width for width in _WIDTHS_NS if last // width - first // width < _MOST_BARS)
    all_runs, failed = (_by_bar(tallies, width) for tallies in (runs, failures))
    places = range(first // width, last // width + 1)
    releases = _arrivals(runs, width)
    per_day = max(DAY_NS // width, 1)
    stride = -(-len(places) // _MOST_LABELS)
    stride = -(-stride // per_day) * per_day if width > HOUR_NS else stride
    form = "%b %d %H:%M" if width == HOUR_NS else "%b %d"
    bars = [
        Bar(
            place * width,
            all_runs[place],
            failed[place],
            "" if place % stride else utc(place * width, form),
            releases.get(place),
        )
        for place in places
    ]
    return Trend(bars, width)


def _by_bar(tallies: Sequence[Tally], width: int) -> Counter[int]:
    totals: Counter[int] = Counter()
    for tally in tallies:
        totals[(tally.time_ns or 0) // width] += round(tally.weight)
    return totals


def _arrivals(runs: Sequence[Tally], width: int) -> dict[int, str]:
    """The bar in which each of the latest releases was first seen."""
    first_seen: dict[str, int] = {}
    for tally in sorted(runs, key=lambda tally: tally.time_ns or 0):
        if tally.release:
            first_seen.setdefault(tally.release, (tally.time_ns or 0) // width)
    return {place: release for release, place in list(first_seen.items())[-_MOST_RELEASES:]}
