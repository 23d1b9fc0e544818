"""Builds one pattern from its failures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from misstep_analysis.advice import Case, advise
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_analysis.grouping.points import fault_of
from misstep_analysis.patterns.baseline import Baseline, Usual
from misstep_analysis.patterns.causes import LEAST_FAILURES, find_causes
from misstep_analysis.patterns.descriptions import EXAMPLES, describe, leading_agent
from misstep_analysis.patterns.impact import CERTAINTY, losses
from misstep_analysis.patterns.model import Certainty, Impact, Pattern, Variant
from misstep_analysis.patterns.onsets import find_onset
from misstep_analysis.patterns.samples import spread
from misstep_storage.contract import DAY_NS, Audience, Store, Tally, TraceFilter
from misstep_storage.summary import Summary

_VARIANTS = 20
_DAYS = 30


@dataclass(slots=True)
class Failures:
    """What is known of a pattern's runs. All of its text comes from `sample`."""

    sample: list[Summary]
    audience: Audience
    days: Counter[int]
    first_seen_ns: int

    @classmethod
    def from_all(cls, summaries: list[Summary]) -> Failures:
        users, sessions = {one.user_id for one in summaries}, {one.session_id for one in summaries}
        return cls(
            summaries,
            Audience(len(users - {None}), len(sessions - {None})),
            Counter(one.start_ns // DAY_NS * DAY_NS for one in summaries),
            min(one.start_ns for one in summaries),
        )

    @classmethod
    def sampled(cls, store: Store, fingerprints: Sequence[str], size: int) -> Failures:
        where = TraceFilter(signatures=tuple(fingerprints))
        hours = store.tally(where, ["hour"], sums=())
        days: Counter[int] = Counter()
        for hour in hours:
            days[(hour.time_ns or 0) // DAY_NS * DAY_NS] += hour.count
        first = min((hour.time_ns or 0 for hour in hours), default=0)
        return cls(spread(store, where, hours, size), store.audience(where), days, first)


def build(pattern_id: str, tallies: Mapping[str, Tally], failures: Failures, baseline: Baseline) -> Pattern:
    """`tallies` holds the totals of each of its fingerprints. Status, share and score come later."""
    sample = _typical_first(failures.sample, tallies)
    signature = sample[0].signature
    assert signature
    proven = 2 * sum(bool(one.origin and one.origin.certain) for one in sample) >= len(sample)
    certainty: Certainty = "proven" if proven else "low" if signature.kind == UNEXPLAINED else "likely"
    title, description = describe(signature, sample)
    usual = baseline.usual(baseline.comparable(sample))
    causes = find_causes(sample, failures.first_seen_ns, baseline)
    return Pattern(
        id=pattern_id,
        title=title,
        description=description,
        count=sum(tally.count for tally in tallies.values()),
        kind=signature.kind,
        fault=fault_of(signature),
        certainty=certainty,
        agent=leading_agent(sample),
        tool=signature.tool,
        example_trace_ids=[one.trace_id for one in sample[:EXAMPLES]],
        impact=_impact(list(tallies.values()), failures, usual, certainty),
        causes=causes,
        onset=find_onset(sample, usual.runs) if len(sample) >= LEAST_FAILURES else None,
        advice=advise(Case(signature, sample, usual.runs, causes)),
        variants=_variants(sample, tallies),
        first_seen_ns=failures.first_seen_ns,
        last_seen_ns=max(one.start_ns for one in sample),
        days=sorted(failures.days.items())[-_DAYS:],
    )


def _typical_first(sample: list[Summary], tallies: Mapping[str, Tally]) -> list[Summary]:
    """Commonest signature first; within it, runs with proof and text, and then the latest."""

    def order(one: Summary) -> tuple[int, str, bool, int, str]:
        fingerprint = one.signature.fingerprint if one.signature else ""
        telling = bool(one.origin and one.origin.certain and one.origin.text)
        return -tallies[fingerprint].count, fingerprint, not telling, -(one.start_ns // DAY_NS), one.trace_id

    return sorted(sample, key=order)


def _impact(tallies: list[Tally], failures: Failures, usual: Usual, certainty: Certainty) -> Impact:
    runs = sum(tally.weight for tally in tallies)
    feedback_lost, value_lost = losses(failures.sample, runs, usual)
    return Impact(
        runs=round(runs, 2),
        users=failures.audience.users,
        sessions=failures.audience.sessions,
        wasted_tokens=round(sum(tally.wasted_tokens for tally in tallies)),
        wasted_cost_usd=round(sum(tally.wasted_cost_usd for tally in tallies), 6),
        wasted_seconds=round(sum(tally.wasted_seconds for tally in tallies), 1),
        feedback_lost=feedback_lost,
        value_lost=value_lost,
        certainty=CERTAINTY[certainty],
    )


def _variants(sample: list[Summary], tallies: Mapping[str, Tally]) -> list[Variant]:
    signatures = {one.signature.fingerprint: one.signature for one in sample if one.signature}
    return [
        Variant(fingerprint=key, agent=signature.agent, message=signature.message, count=tallies[key].count)
        for key, signature in list(signatures.items())[:_VARIANTS]
    ]
