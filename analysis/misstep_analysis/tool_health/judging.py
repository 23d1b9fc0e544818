"""Judges one tool by its own calls. The wall clock plays no part."""

import numpy as np
from numpy.typing import NDArray

from misstep_analysis.tool_health.episodes import Rule, open_episode
from misstep_analysis.tool_health.history import Calls, History
from misstep_analysis.tool_health.model import State, Stretch, ToolHealth
from misstep_storage.contract import DAY_NS, HOUR_NS

_LEAST_BASELINE = 20
_WINDOWS = (20, 40, 80, 160, 400)
_OUTAGE_WINDOWS = (5, 10, 20, 50)
_OUTAGE_RATE = 0.75
_LEAST_ERROR_RATE = 0.05
_LEAST_SLOW_RATE = 0.08
_NOTABLE_ERROR_RATE = 0.1
# A call is slow at this multiple of the usual P95.
_SLOW = 1.4
# On a tool's first day, a rise of this pace and size may be its daily cycle.
_DRIFT_AN_HOUR, _MOST_DRIFT = 0.04, 1.3
_LIMIT_DOUBT = 0.008
_LEAST_DELAY_MS = 10
_LEAST_AT_AN_HOUR = 20
_RECENT = 100
_CHART_POINTS = 24

Trouble = tuple[State, str, int | None]


def judge(history: History) -> ToolHealth:
    calls = history.calls()
    split = _baseline_size(calls)
    usual, later = calls[:split], calls[split:]
    trouble = _outage(calls, usual) or _errors(usual, later) or _slowness(usual, later)
    calm = "It works as it usually does." if split else "There are too few calls for a baseline."
    if split and (rate := usual["failed"].mean()) >= _NOTABLE_ERROR_RATE:
        calm = f"It is no worse than usual, but {rate:.0%} of its calls fail as a rule."
    state, reason, since_ns = trouble or ("healthy", calm, None)
    if refusals := sum(hour.refusals for hour in history.hours.values()):
        reason += f" It refused {refusals:,} calls for their arguments, which is the caller's fault."
    points = min(max(len(calls) // _LEAST_BASELINE, 1), _CHART_POINTS)
    return ToolHealth(
        name=history.tool,
        state=state,
        reason=reason,
        since_ns=since_ns,
        calls=sum(hour.calls for hour in history.hours.values()),
        errors=sum(hour.errors for hour in history.hours.values()),
        refusals=refusals,
        recent=_stretch(later[-_RECENT:]),
        baseline=_stretch(usual) if split else None,
        history=[_stretch(part) for part in np.array_split(calls, points)],
    )


def _baseline_size(calls: Calls) -> int:
    """The oldest third, which a slow creep has not reached."""
    return max(len(calls) // 3, _LEAST_BASELINE) if len(calls) >= 2 * _LEAST_BASELINE else 0


def _outage(calls: Calls, usual: Calls) -> Trouble | None:
    rate = float(usual["failed"].mean()) if len(usual) else 1.0
    # A tool that has never worked is down too, so an outage is no baseline.
    rate = min(rate, 0.5) if rate < _OUTAGE_RATE else _LEAST_ERROR_RATE
    start = open_episode(calls["failed"], Rule(rate, max(len(usual), 100), _OUTAGE_RATE, _OUTAGE_WINDOWS))
    if start is None:
        return None
    latest = calls[max(start + 1 - _OUTAGE_WINDOWS[0], 0) :][-_RECENT:]
    reason = f"{latest['failed'].sum()} of the latest {len(latest)} calls failed."
    return "down", reason, int(calls["at_ns"][start])


def _errors(usual: Calls, later: Calls) -> Trouble | None:
    if not len(usual):
        return None
    rate = float(usual["failed"].mean())
    least = max(min(2 * rate, rate + 0.2), _LEAST_ERROR_RATE)
    start = open_episode(later["failed"], Rule(rate, len(usual), least, _WINDOWS))
    if start is None:
        return None
    reason = (
        f"{_since(later, start)['failed'].mean():.0%} of recent calls failed, against {rate:.0%} as a rule."
    )
    return "degraded", reason, int(later["at_ns"][start])


def _slowness(usual: Calls, later: Calls) -> Trouble | None:
    usual, later = _timed(usual), _timed(later)
    if len(usual) < _LEAST_BASELINE or not len(later):
        return None
    p95 = float(np.percentile(usual["ms"], 95))
    limits = np.maximum(_limits(usual, later, p95), p95 + _LEAST_DELAY_MS)
    rate = float((usual["ms"] > np.median(limits)).mean())
    # The limits are estimates, so more calls pass them by chance than did in the baseline.
    doubt = _LIMIT_DOUBT + 1 / len(usual)
    rule = Rule(rate + doubt, len(usual), max(2.5 * rate, _LEAST_SLOW_RATE), _WINDOWS)
    start = open_episode(later["ms"] > limits, rule)
    if start is None:
        return None
    now, then = _stretch(_since(later, start)).p95_ms, _stretch(usual).p95_ms
    return (
        "degraded",
        f"P95 latency is {now:,.0f} ms, against {then:,.0f} ms as a rule.",
        int(later["at_ns"][start]),
    )


def _limits(usual: Calls, later: Calls, p95: float) -> NDArray[np.float64]:
    """The duration past which each later call is slow, allowing for hours at which the tool always is."""
    first_ns = usual["at_ns"][0]
    on_first_day = later["at_ns"] < first_ns + DAY_NS - HOUR_NS
    known = np.concatenate([usual, later[on_first_day]])
    by_hour, hours = np.full(24, p95), _hour_of_day(known)
    for hour in range(24):
        near = known["ms"][(hours - hour + 1) % 24 <= 2]
        if len(near) >= _LEAST_AT_AN_HOUR:
            by_hour[hour] = max(p95, np.percentile(near, 95))
    drift = np.minimum(1 + _DRIFT_AN_HOUR * (later["at_ns"] - first_ns) / HOUR_NS, _MOST_DRIFT)
    expected: NDArray[np.float64] = np.where(on_first_day, p95 * drift, by_hour[_hour_of_day(later)])
    return _SLOW * expected


def _hour_of_day(calls: Calls) -> NDArray[np.int64]:
    hours: NDArray[np.int64] = calls["at_ns"] // HOUR_NS % 24
    return hours


def _timed(calls: Calls) -> Calls:
    timed: Calls = calls[calls["ms"] > 0]
    return timed


def _since(calls: Calls, start: int) -> Calls:
    return calls[max(start + 1 - _WINDOWS[1], 0) :][-_RECENT:]


def _stretch(calls: Calls) -> Stretch:
    times, durations = calls["at_ns"], _timed(calls)["ms"]
    stretch = Stretch(
        start_ns=int(times[0]),
        end_ns=int(times[-1]),
        error_rate=round(float((calls["failed"] | calls["refused"]).mean()), 4),
    )
    if len(durations):
        percentiles = (round(float(value), 1) for value in np.percentile(durations, [50, 95, 99]))
        stretch.p50_ms, stretch.p95_ms, stretch.p99_ms = percentiles
    return stretch
