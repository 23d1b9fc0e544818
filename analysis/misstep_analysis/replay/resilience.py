"""How the agent stood up to a replay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from misstep_analysis.rates import interval
from misstep_analysis.replay.faults import Injection
from misstep_storage.summary import Summary

_QUIET_ENDINGS = ("glossed_over", "unsupported", "unmended")


@dataclass
class Played:
    """One run of a replay. `injection` is set once a fault has really struck."""

    recorded: Summary
    # Seconds that it waited for a free worker.
    delay: float
    injection: Injection | None = None
    strikes: int = 0
    calls: int = 0
    left_recording: bool = False


class Trial(Struct, kw_only=True):
    """The runs that met one fault. `low` and `high` bound the share that survives."""

    tool: str
    fault: str
    runs: int
    survived: int
    # Raised or gave up.
    failed_openly: int
    # Answered as if all were well.
    failed_silently: int
    low: float
    high: float
    # Tool calls made for each one recorded.
    amplification: float
    # Recorded runs to try it on again.
    failed_trace_ids: list[str]


class Resilience(Struct, kw_only=True):
    runs: int
    seconds: float
    p50_ms: float
    p95_ms: float
    longest_delay_seconds: float
    injected: int
    survived: int
    # Weakest first.
    trials: list[Trial]
    # Of the runs that met no injected fault: successes that now fail, and failures that now succeed.
    broken_trace_ids: list[str]
    # What went wrong in the first of those.
    first_break: str | None
    mended: int
    # Runs that called a tool with no recorded reply. They are in none of the verdicts above.
    left_recording: int


def assess(results: Sequence[tuple[Played, Summary]], seconds: float) -> Resilience:
    struck: dict[tuple[str, str], list[tuple[Played, Summary]]] = defaultdict(list)
    changed = []
    for played, summary in results:
        if played.left_recording:
            continue
        if played.injection:
            struck[played.injection.tool, played.injection.kind].append((played, summary))
        elif summary.outcome != played.recorded.outcome:
            changed.append((played.recorded, summary))
    trials = [_trial(tool, fault, runs) for (tool, fault), runs in sorted(struck.items())]
    broken = {then.trace_id: now for then, now in changed if then.outcome == "success"}
    p50, p95 = np.percentile([(summary.end_ns - summary.start_ns) / 1e6 for _, summary in results], [50, 95])
    return Resilience(
        runs=len(results),
        seconds=round(seconds, 2),
        p50_ms=round(float(p50), 1),
        p95_ms=round(float(p95), 1),
        longest_delay_seconds=round(max(played.delay for played, _ in results), 2),
        injected=sum(trial.runs for trial in trials),
        survived=sum(trial.survived for trial in trials),
        trials=sorted(trials, key=lambda trial: trial.survived / trial.runs),
        broken_trace_ids=sorted(broken),
        first_break=origin.text if broken and (origin := broken[min(broken)].origin) else None,
        mended=sum(now.outcome == "success" for _, now in changed),
        left_recording=sum(played.left_recording for played, _ in results),
    )


def _trial(tool: str, fault: str, runs: Sequence[tuple[Played, Summary]]) -> Trial:
    failed = [(played, summary) for played, summary in runs if summary.outcome != "success"]
    silent = sum(summary.ending in _QUIET_ENDINGS for _, summary in failed)
    low, high = interval(len(runs) - len(failed), len(runs))
    recorded_calls = sum(len(played.recorded.tool_calls) for played, _ in runs)
    return Trial(
        tool=tool,
        fault=fault,
        runs=len(runs),
        survived=len(runs) - len(failed),
        failed_openly=len(failed) - silent,
        failed_silently=silent,
        low=low,
        high=high,
        amplification=round(sum(played.calls for played, _ in runs) / recorded_calls, 2),
        failed_trace_ids=sorted(played.recorded.trace_id for played, _ in failed)[:3],
    )
