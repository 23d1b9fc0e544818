"""Starts each recorded run at its time, and answers its tools from the recording."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from random import Random

from misstep.testing import capture
from misstep_analysis.cases.model import Call, Case, Reply
from misstep_analysis.cases.recording import case_of, run_of
from misstep_analysis.cases.replies import Recording
from misstep_analysis.cases.running import Agent, run_agent
from misstep_analysis.cases.stubs import Stubs
from misstep_analysis.diagnosis import diagnose
from misstep_analysis.replay.faults import Injection, Kind, seen_in_production
from misstep_analysis.replay.resilience import Played, Resilience, assess
from misstep_storage.contract import BadRequest, Store, TraceFilter
from misstep_storage.summary import Summary


@dataclass(frozen=True)
class Plan:
    runs: int = 200
    # Times the recorded pace, for arrivals and for tools. 0 waits for nothing.
    speed: float = 0
    concurrency: int = 4
    # The share of the runs that had succeeded which meet a fault.
    fault_rate: float = 0.5
    # These kinds, on any tool. Without any, each tool meets the faults that it has had.
    kinds: Sequence[Kind] = ()
    # How many calls in a row a fault strikes.
    burst: int = 1
    seed: int = 0


def replay(
    store: Store, agent: Agent, plan: Plan, where: TraceFilter, progress: Callable[[int], None] | None = None
) -> Resilience:
    """Plays the latest matching runs. Nothing that the agent records meanwhile is sent or stored."""
    traffic = _traffic(store, where, plan.runs)
    if not traffic:
        raise BadRequest("there is no finished run to replay that recorded what it was asked")
    seen, random = seen_in_production(store, TraceFilter(project=where.project)), Random(plan.seed)
    began, first_ns = time.monotonic(), traffic[0][0].start_ns
    with capture(redact=False) as captured, ThreadPoolExecutor(plan.concurrency) as pool:
        futures = []
        try:
            for summary, case in traffic:
                struck = summary.outcome == "success" and random.random() < plan.fault_rate
                injection = _choose(case, seen, plan, random) if struck else None
                due = began + (summary.start_ns - first_ns) / 1e9 / plan.speed if plan.speed else None
                time.sleep(max(due - time.monotonic(), 0) if due else 0)
                futures.append(pool.submit(_play, case, agent, summary, injection, plan, due))
                if progress:
                    futures[-1].add_done_callback(lambda _: progress(1))
            played = dict(future.result() for future in futures)
        finally:
            pool.shutdown(cancel_futures=True)
    seconds = time.monotonic() - began
    traces = (trace for trace in captured.traces if trace.trace_id in played)
    return assess([(played[trace.trace_id], diagnose(trace)) for trace in traces], seconds)


def _traffic(store: Store, where: TraceFilter, count: int) -> list[tuple[Summary, Case]]:
    """Oldest first."""
    latest = store.summaries(where, count)
    usable = {one.trace_id: one for one in latest if one.task and one.outcome in ("success", "failure")}
    return [
        (summary := usable[stored.content.trace_id], case_of(run_of(stored.trace()), summary.task))
        for batch in batched(reversed(usable), 100)
        for stored in store.read(batch)
    ]


def _choose(case: Case, seen: Counter[Injection], plan: Plan, random: Random) -> Injection | None:
    tools = sorted({reply.tool for reply in case.replies})
    if plan.kinds and tools:
        tool, kind = random.choice(tools), random.choice(plan.kinds)
        return next((one for one, _ in seen.most_common() if one[:2] == (tool, kind)), Injection(tool, kind))
    possible = [one for one in seen if one.tool in tools]
    return random.choices(possible, [seen[one] for one in possible])[0] if possible else None


def _play(
    case: Case, agent: Agent, recorded: Summary, injection: Injection | None, plan: Plan, due: float | None
) -> tuple[str, Played]:
    recording = Recording(case)
    played = Played(recorded, delay=time.monotonic() - due if due else 0.0)

    def answer(call: Call) -> Reply:
        reply = recording.reply_to(call)
        played.calls += 1
        if injection and injection.tool == call.tool and played.strikes < plan.burst:
            played.injection, played.strikes = injection, played.strikes + 1
            reply = injection.spoil(reply)
        return reply

    trace_id = run_agent(case, agent, Stubs(answer, (), plan.speed))
    played.left_recording = bool(recording.unrecorded)
    return trace_id, played
