"""Finds what sets a pattern's runs apart from comparable successes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from misstep_analysis.diagnosis.profiles import ANY_VALUE
from misstep_analysis.grouping.points import fault_of
from misstep_analysis.patterns.baseline import ABSENT, Baseline, Fact, Population
from misstep_analysis.patterns.model import Cause
from misstep_analysis.rates import fisher
from misstep_storage.summary import Signature, Summary

LEAST_FAILURES = 5

# Strict, because every pattern is tested at every analysis.
_FALSE_DISCOVERY_RATE = 0.0005
_LEAST_ODDS_RATIO = 3.0
_LEAST_GAP = 0.2
_MOST_CAUSES = 3
# The share of its time in use for which a pattern must have lasted, for a value to be blamed for it.
_BRIEF = 0.25


@dataclass
class _Contrast:
    """The runs on each side that have a fact, and those that could have had it."""

    fact: Fact
    failures: int
    all_failures: int
    successes: int
    all_successes: int
    q_value: float = 1.0

    def within(self, failures: int, successes: int) -> _Contrast:
        return _Contrast(
            self.fact,
            self.failures & failures,
            self.all_failures & failures,
            self.successes & successes,
            self.all_successes & successes,
        )

    @property
    def counts(self) -> list[int]:
        return [
            runs.bit_count()
            for runs in (self.failures, self.all_failures, self.successes, self.all_successes)
        ]

    @property
    def shares(self) -> tuple[float, float]:
        failures, all_failures, successes, all_successes = self.counts
        return failures / max(all_failures, 1), successes / max(all_successes, 1)

    @property
    def odds_ratio(self) -> float:
        """Half a run is added to each cell, so that an empty one gives a finite ratio."""
        failures, all_failures, successes, all_successes = self.counts
        return ((failures + 0.5) * (all_successes - successes + 0.5)) / (
            (all_failures - failures + 0.5) * (successes + 0.5)
        )

    @cached_property
    def p_value(self) -> float:
        return fisher(*self.counts)

    @property
    def is_large(self) -> bool:
        return self.shares[0] - self.shares[1] >= _LEAST_GAP and self.odds_ratio >= _LEAST_ODDS_RATIO


def find_causes(sample: Sequence[Summary], first_seen_ns: int, baseline: Baseline) -> list[Cause]:
    """Strongest first. A fact that only travels with a stronger one is not listed."""
    # Runs of one session are not independent evidence.
    independent = list({one.session_id or one.trace_id: one for one in sample}.values())
    comparable = baseline.comparable(independent) if len(independent) >= LEAST_FAILURES else 0
    if not comparable:
        return []
    signature = sample[0].signature
    tools = {tool for one in independent for tool in one.profile.arguments}
    contrasts = [
        contrast
        for contrast in _contrasts(Population(independent), baseline.successes, comparable)
        if signature and _is_candidate(contrast.fact, signature, tools)
    ]
    if found := _discoveries(contrasts):
        meanwhile = baseline.successes.between(first_seen_ns, max(one.start_ns for one in sample))
        found = [one for one in found if not _was_merely_live(one, meanwhile)]
    chosen: list[_Contrast] = []
    causes = []
    # An argument is often the way by which a prompt or a model does harm, so it must not crowd those out.
    for contrast in sorted(found, key=lambda one: one.fact[0].rpartition(".")[0] in tools):
        if len(chosen) < _MOST_CAUSES and all(_adds_to(contrast, stronger) for stronger in chosen):
            chosen.append(contrast)
            twins = [
                other.fact
                for other in contrasts
                if other.fact[1] != contrast.fact[1]
                and (other.failures, other.successes) == (contrast.failures, contrast.successes)
            ]
            causes.append(_cause(contrast, twins))
    return causes


def _was_merely_live(contrast: _Contrast, meanwhile: int) -> bool:
    """An outage falls within some release, which all runs had then, and which mostly ran without it."""
    then = contrast.within(contrast.all_failures, meanwhile)
    mostly_fine = then.successes.bit_count() < _BRIEF * contrast.successes.bit_count()
    return mostly_fine and bool(then.all_successes) and not then.is_large


def _is_candidate(fact: Fact, signature: Signature, tools: set[str]) -> bool:
    """Of arguments, only the failing tool's count, and not those that merely restate the failure."""
    tool, _, argument = fact[0].rpartition(".")
    restated = argument == signature.subject or signature.kind == "knowledge_gap"
    restated |= fact[1] == ABSENT and fault_of(signature) == "missing"
    return tool not in tools or (tool == signature.tool and not restated)


def _contrasts(failures: Population, successes: Population, comparable: int) -> list[_Contrast]:
    """Only runs that have an attribute are compared on it, or every branch of a workflow would stand out."""
    contrasts = [
        _Contrast(
            fact,
            runs,
            failures.with_attribute[fact[0]],
            successes.with_fact.get(fact, 0) & comparable,
            successes.with_attribute.get(fact[0], 0) & comparable,
        )
        for fact, runs in failures.with_fact.items()
        if fact[1] not in (ANY_VALUE, ABSENT)
    ]
    for (role, tool), called in failures.involving.items():
        peers = successes.any_of(role, [tool]) & comparable if role == "arguments" else 0
        for attribute in successes.with_attribute if peers else ():
            if attribute.startswith(f"{tool}."):
                lacking = called & ~_given(failures, attribute), peers & ~_given(successes, attribute)
                contrasts.append(_Contrast((attribute, ABSENT), lacking[0], called, lacking[1], peers))
    least = max(LEAST_FAILURES, len(failures.summaries) // 4)
    return [one for one in contrasts if one.failures.bit_count() >= least and one.all_successes]


def _given(population: Population, attribute: str) -> int:
    return population.with_attribute.get(attribute, 0) & ~population.with_fact.get((attribute, ABSENT), 0)


def _discoveries(contrasts: list[_Contrast]) -> list[_Contrast]:
    """Fisher's exact test, one-sided, under the Benjamini-Hochberg procedure."""
    if not any(one.is_large for one in contrasts):
        return []
    ordered = sorted(contrasts, key=lambda one: one.p_value)
    q_value = 1.0
    for rank in range(len(ordered), 0, -1):
        q_value = ordered[rank - 1].q_value = min(q_value, ordered[rank - 1].p_value * len(ordered) / rank)
    return [one for one in ordered if one.is_large and one.q_value <= _FALSE_DISCOVERY_RATE]


def _adds_to(contrast: _Contrast, stronger: _Contrast) -> bool:
    """Whether it still stands out among the runs that have the stronger fact, or among those that lack it."""
    sides = [(stronger.failures, stronger.successes), (~stronger.failures, ~stronger.successes)]
    parts = [
        part for part in (contrast.within(*side) for side in sides) if part.all_successes and part.is_large
    ]
    return any(part.p_value <= _FALSE_DISCOVERY_RATE / 2 for part in parts)


def _cause(contrast: _Contrast, twins: list[Fact]) -> Cause:
    attribute, value = contrast.fact
    failures, all_failures, successes, all_successes = contrast.counts
    here, there = contrast.shares
    explanation = (
        f"{attribute} is {'missing' if value == ABSENT else value} in {here:.0%} of these runs "
        f"({failures} of {all_failures} sampled), against {there:.0%} of comparable successes "
        f"({successes} of {all_successes})."
    )
    if twins:
        explanation += f" It cannot be told apart from {', '.join(' '.join(twin) for twin in twins[:3])}."
    return Cause(
        attribute=attribute,
        value=value,
        explanation=explanation,
        share_of_failures=round(here, 3),
        share_of_successes=round(there, 3),
        odds_ratio=round(contrast.odds_ratio, 1),
        q_value=contrast.q_value,
    )
