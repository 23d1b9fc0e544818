"""A sample of successful runs, to set failures against."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from misstep_analysis.patterns.samples import spread
from misstep_storage.contract import Store, TraceFilter
from misstep_storage.summary import Signature, Summary

# An attribute and its value.
Fact = tuple[str, str]

ABSENT = "(missing)"

_SIZE = 4000
_LEAST_COMPARABLE = 10


def facts_of(summary: Summary) -> Iterator[Fact]:
    """Those that can be changed most directly come first, and win a tie between causes."""
    profile = summary.profile
    if profile.prompt_version:
        yield "prompt_version", profile.prompt_version
    if len(set(profile.models.values())) == 1:
        yield "model", next(iter(profile.models.values()))
    if summary.release:
        yield "release", summary.release
    if profile.commit:
        yield "commit", profile.commit
    yield from ((f"model.{agent}", model) for agent, model in profile.models.items() if agent)
    yield from ((f"decision.{name}", choice) for name, choice in profile.decisions.items())
    yield from profile.attributes.items()
    for tool, arguments in profile.arguments.items():
        yield from ((f"{tool}.{name}", value or ABSENT) for name, value in arguments.items())


class Population:
    """Runs indexed by their facts. A set of runs is an integer with one bit for each."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self.summaries = summaries
        self.everyone = (1 << len(summaries)) - 1
        self.with_fact: dict[Fact, int] = defaultdict(int)
        self.with_attribute: dict[str, int] = defaultdict(int)
        # Keyed by ("tool" or "agent" or "project" or "arguments", name).
        self.involving: dict[tuple[str, str], int] = defaultdict(int)
        for place, summary in enumerate(summaries):
            bit = 1 << place
            for fact in facts_of(summary):
                self.with_fact[fact] |= bit
                self.with_attribute[fact[0]] |= bit
            marks = {("tool", call.tool) for call in summary.tool_calls} | {("project", summary.project)}
            marks |= {("agent", agent) for agent in summary.agents}
            for mark in marks | {("arguments", tool) for tool in summary.profile.arguments}:
                self.involving[mark] |= bit

    def any_of(self, role: str, names: Iterable[str | None]) -> int:
        runs = 0
        for name in set(names):
            runs |= self.involving.get((role, name or ""), 0)
        return runs

    def between(self, first_ns: int, last_ns: int) -> int:
        marks = ("01"[first_ns <= one.start_ns <= last_ns] for one in reversed(self.summaries))
        return int("0" + "".join(marks), 2)

    def members(self, runs: int) -> list[Summary]:
        bits = f"{runs:0{len(self.summaries)}b}"[::-1]
        return [summary for summary, bit in zip(self.summaries, bits, strict=False) if bit == "1"]


@dataclass(slots=True)
class Usual:
    """Some successes, and their mean feedback (1, the best, if none was rated) and business value."""

    runs: list[Summary]
    feedback: float
    value: float


class Baseline:
    """Read from the store on first use."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._usual: dict[int, Usual] = {}

    @cached_property
    def successes(self) -> Population:
        where = TraceFilter(outcome="success")
        return Population(spread(self._store, where, self._store.tally(where, ["hour"], sums=()), _SIZE))

    def usual(self, runs: int) -> Usual:
        """Remembered, since thousands of rare patterns may share their comparable runs."""
        if runs not in self._usual:
            members = self.successes.members(runs)
            scores = [one.profile.feedback for one in members if one.profile.feedback is not None]
            values = [one.profile.business_value or 0.0 for one in members]
            self._usual[runs] = Usual(members, fmean(scores or [1.0]), fmean(values or [0.0]))
        return self._usual[runs]

    def comparable(self, failures: Sequence[Summary]) -> int:
        """The project's successes that used the failing tool, or else the failing agent, or else all."""
        signatures: list[Signature] = [one.signature for one in failures if one.signature]
        successes = self.successes
        project = successes.any_of("project", (one.project for one in failures))
        choices = (
            project & successes.any_of("tool", (signature.tool for signature in signatures)),
            project & successes.any_of("agent", (signature.agent for signature in signatures)),
            project,
        )
        return next((runs for runs in choices if runs.bit_count() >= _LEAST_COMPARABLE), project)
