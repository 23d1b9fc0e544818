"""Seeded runs, written straight into a deployment's pipeline."""

import math
import time
from itertools import count
from random import Random

from misstep.model import Decision, Error, Fragment, Step, TraceInfo
from misstep_analysis.jobs import analyze
from misstep_storage.contract import DAY_NS

LONG_AGO = (time.time_ns() // DAY_NS - 40) * DAY_NS
SECOND = 10**9

_numbers = count()


def run(*calls, at_ns=LONG_AGO, task="Where is my order?", answer="It ships today.", choice=None, **info):
    """An agent that makes `calls`, and fails if the last of them does."""
    trace_id = f"{next(_numbers):032x}"
    steps, now = [], at_ns
    if choice:
        steps.append(Step(trace_id, "pick", "root", "pick", "decision", "support", decision=Decision(choice)))
        steps[0].start_ns = steps[0].end_ns = now
    for place, (tool, ms, fields) in enumerate(calls):
        step = Step(trace_id, f"call{place}", "root", tool, agent="support", tool=tool, **fields)
        step.start_ns, step.end_ns = now + 1000, now + 1000 + int(ms * 1e6)
        steps.append(step)
        now = step.end_ns
    error = steps[-1].error if steps else None
    root = Step(trace_id, "root", None, "support", "agent", "support", input=task, trace=TraceInfo(**info))
    root.start_ns, root.end_ns = at_ns, now + 1000
    root.status, root.error, root.output = ("error", error, None) if error else ("ok", None, answer)
    return Fragment(trace_id, steps=[*steps, root])


def call(tool, ms=100, *, error=None, error_type="RuntimeError", output="done", kind="tool", **arguments):
    ending = {"status": "error", "error": Error(error_type, error)} if error else {"output": output}
    return tool, ms, {"kind": kind, "input": arguments, **ending}


def unanswered(question, **options):
    search = call("search_docs", kind="retrieval", output=[], query=question)
    return run(search, task=question, answer="Sorry, I couldn't find anything about that.", **options)


def analysed(services, runs):
    runs = list(runs)
    services.pipeline.accept(runs)
    analyze(services.store, services.embedder)
    return runs


class Gateway:
    """Calls of one tool, with log-normal latency and a daily cycle."""

    def __init__(self, seed=0, *, gap_seconds=1.0, spread=0.5, cycle=0.0, errors=0.01):
        self.now_ns, self._random = LONG_AGO, Random(seed)
        self._gap, self._spread, self._cycle, self._errors = gap_seconds, spread, cycle, errors

    def runs(self, calls, slower=(1, 1), errors=None):
        for place in range(calls):
            self.now_ns += int(self._random.expovariate(1 / self._gap) * SECOND)
            factor = slower[0] + (slower[1] - slower[0]) * place / calls
            factor *= 1 + self._cycle * math.sin(2 * math.pi * self.now_ns / DAY_NS)
            failed = self._random.random() < (self._errors if errors is None else errors)
            ms = 200 * factor * self._random.lognormvariate(0, self._spread)
            yield run(call("gateway", ms, error="upstream timed out" if failed else None), at_ns=self.now_ns)
