"""Seeded runs of 20 steps, one in ten failing, whose error messages have a long tail."""

import itertools
import random
import time

import msgspec

from misstep.model import Batch, Decision, Error, Option, Step, TraceInfo, Usage

STEPS = 20
SPAN_NS = 6 * 86_400 * 10**9

_AGENTS = ("orders", "billing", "returns", "accounts")
_TOOLS = [
    f"{verb}_{thing}"
    for verb in ("get", "list", "check")
    for thing in ("order", "stock", "invoice", "parcel")
]
_FAULTS = (
    ("TimeoutError", "request {number} timed out after {small} s"),
    ("HTTPError", "HTTP 429: too many requests, retry in {small} s"),
    ("HTTPError", "HTTP 503: upstream {number} is unavailable"),
    ("ValueError", "the date {number} is not valid"),
)
_STEP_NS = 200_000_000


class Runs:
    """The same number always gives the same run. `total` runs span six days, ending now."""

    def __init__(self, total: int) -> None:
        rng = random.Random(0)
        syllables = [a + b for a in "bdfgklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "or")]
        self.words = list({"".join(rng.choices(syllables, k=rng.randint(2, 4))): 0 for _ in range(20_000)})
        weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self._phrases = [" ".join(rng.choices(self.words, cum_weights=weights, k=10)) for _ in range(50_000)]
        self._total, self.ended_ns = total, time.time_ns()

    def batch(self, numbers: range) -> bytes:
        return msgspec.json.encode(Batch(steps=[step for number in numbers for step in self._run(number)]))

    def _run(self, number: int) -> list[Step]:
        rng, trace_id = random.Random(number), f"run-{number}"
        agent = rng.choice(_AGENTS)
        start = self.ended_ns - SPAN_NS * max(self._total - number, 0) // self._total
        texts = iter(rng.choices(self._phrases, k=3 * STEPS))
        info = TraceInfo(
            user_id=f"user-{rng.randrange(50_000)}",
            session_id=f"session-{number // 3}",
            release=f"1.{4 * min(number, self._total - 1) // self._total}",
        )
        root = Step(
            trace_id, "0", None, "support", "agent", agent, input=next(texts), output=next(texts), trace=info
        )
        root.start_ns, root.end_ns = start, start + STEPS * _STEP_NS
        choice = Decision(agent, [Option(name) for name in _AGENTS])
        steps = [Step(trace_id, "1", "0", "route", "decision", agent, decision=choice)]
        for index in range(2, STEPS):
            step = Step(trace_id, str(index), "0", "chat", "llm", agent, model="gpt-4o-mini")
            step.input, step.output = next(texts), f"{next(texts)} {next(texts)}"
            if index % 2:
                step.kind, step.model, step.name = "tool", None, rng.choice(_TOOLS)
                step.tool, step.input = step.name, {"query": step.input, "id": rng.randrange(10**6)}
            else:
                step.usage = Usage(rng.randint(900, 1100), rng.randint(20, 200))
            steps.append(step)
        for index, step in enumerate(steps, 1):
            step.start_ns = start + index * _STEP_NS
            step.end_ns = step.start_ns + rng.randrange(_STEP_NS // 2, _STEP_NS)
        if rng.random() < 0.1:
            error = self._error(rng)
            for step in (steps[-1], root):
                step.status, step.error, step.output = "error", error, None
        return [*steps, root]

    def _error(self, rng: random.Random) -> Error:
        """Four in five are common faults; the rest draw on ever rarer wordings that no mask can merge."""
        if rng.random() < 0.8:
            kind, message = rng.choice(_FAULTS)
            return Error(kind, message.format(number=rng.randrange(10**8), small=rng.randint(2, 60)))
        rank = int(len(self._phrases) ** rng.random()) - 1
        return Error("RuntimeError", f"cannot {' '.join(self._phrases[rank].split()[:5])}")
