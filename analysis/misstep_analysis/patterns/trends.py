"""Compares each pattern's recent rate with its rate in the week before."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from misstep_analysis.patterns.records import Member
from misstep_analysis.rates import excess
from misstep_storage.contract import DAY_NS, HOUR_NS, Store, TraceFilter

_WINDOWS_NS = (DAY_NS, 2 * HOUR_NS)
_LEAST_RUNS = 20
_LEAST_FAILURES = 5
# Standard deviations. High, since each pattern is tested every minute.
_LEAST_SURPRISE = 4.0


@dataclass(slots=True)
class Trend:
    """`factor` runs from 0.5 (it has stopped) to 2 (it has at least quadrupled)."""

    factor: float = 1.0
    escalating: bool = False


class Trends:
    """Rates are per run, so more traffic is no escalation. "Recent" ends with the latest run up to now."""

    def __init__(self, store: Store, members: Mapping[str, Member], now_ns: int) -> None:
        hours = store.tally(TraceFilter(until_ns=(now_ns // HOUR_NS + 1) * HOUR_NS), ["hour"], ["weight"])
        end = max((hour.time_ns or 0 for hour in hours), default=0) + HOUR_NS
        self._periods: list[tuple[int, Counter[str]]] = []
        for length in (8 * DAY_NS, *_WINDOWS_NS):
            where = TraceFilter(outcome="failure", since_ns=max(end - length, 0), until_ns=end)
            failures: Counter[str] = Counter()
            for tally in store.tally(where, ["signature"], ["weight"]):
                if member := members.get(tally.signature or ""):
                    failures[member.pattern_id] += round(tally.weight)
            runs = sum(hour.weight for hour in hours if (hour.time_ns or 0) >= end - length)
            self._periods.append((round(runs), failures))

    def of(self, pattern_id: str) -> Trend:
        (all_runs, all_failures), *windows = self._periods
        trend = Trend()
        for place, (runs, failures) in enumerate(windows):
            recent, earlier = failures[pattern_id], all_failures[pattern_id] - failures[pattern_id]
            if min(runs, all_runs - runs) < _LEAST_RUNS:
                continue
            expected = earlier * runs / (all_runs - runs)
            if place == 0:
                # Two runs are added to each side, so that rare patterns do not swing.
                trend.factor = round(min(max(math.sqrt((recent + 2) / (expected + 2)), 0.5), 2.0), 2)
            if earlier and recent >= max(_LEAST_FAILURES, 2 * expected):
                trend.escalating |= bool(excess(recent, runs, earlier, all_runs - runs) >= _LEAST_SURPRISE)
        return trend
