"""Stores the patterns and their ranking, rebuilding only those whose failures changed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import batched

from msgspec.structs import replace

from misstep_analysis.patterns import lifecycle
from misstep_analysis.patterns.baseline import Baseline
from misstep_analysis.patterns.building import Failures, build
from misstep_analysis.patterns.causes import LEAST_FAILURES
from misstep_analysis.patterns.impact import score
from misstep_analysis.patterns.records import Member, Ranking, Records, Standing
from misstep_analysis.patterns.samples import all_of_the_rare
from misstep_analysis.patterns.trends import Trends
from misstep_storage.contract import Store, Tally, TraceFilter
from misstep_storage.summary import Summary

Tallies = dict[str, Tally]

# Late feedback changes no total, so the leading patterns are rebuilt whether or not they seem changed.
_ALWAYS_REBUILT = 10
# The largest patterns get the larger sample, which can show a weaker cause.
_LARGEST, _LARGE_SAMPLE, _SMALL_SAMPLE = 12, 300, 50
_BATCH = 200


def tally_signatures(store: Store) -> Tallies:
    found = store.tally(TraceFilter(outcome="failure"), ["signature"])
    return {tally.signature: tally for tally in found if tally.signature}


class Publisher:
    """Use it once, under the lease."""

    def __init__(self, store: Store, tallies: Tallies, members: Mapping[str, Member], now_ns: int) -> None:
        self._store, self._members, self._now_ns = store, members, now_ns
        self._records = Records(store)
        self._groups: dict[str, Tallies] = defaultdict(dict)
        self._fingerprints: dict[str, list[str]] = defaultdict(list)
        for fingerprint in sorted(members):
            self._fingerprints[members[fingerprint].pattern_id].append(fingerprint)
            if fingerprint in tallies:
                self._groups[members[fingerprint].pattern_id][fingerprint] = tallies[fingerprint]
        self._counts = Counter(
            {key: sum(one.count for one in group.values()) for key, group in self._groups.items()}
        )
        self._largest = {key for key, _ in self._counts.most_common(_LARGEST)}
        self._outcomes = {one.outcome: one.count for one in store.tally(TraceFilter(), ["outcome"], sums=())}
        self.rebuilt = 0

    def publish(self, caveat: str | None = None, touched: Collection[str] = ()) -> Ranking:
        """`touched` names patterns that a person just acted on. With no `caveat`, the last one holds."""
        records = self._records
        stored = records.ranking()
        last = stored or Ranking()
        before = {standing.id: standing for standing in last.standings}
        digests = {pattern_id: self._digest(group) for pattern_id, group in self._groups.items()}
        standings = {
            key: replace(standing, impact=replace(standing.impact))
            for key, standing in before.items()
            if standing.digest == digests.get(key)
        }
        changed = digests.keys() - standings.keys()
        stale = changed | (digests.keys() & list(before)[:_ALWAYS_REBUILT]) | self._erased(before)
        for standing in self._rebuild(sorted(stale), digests):
            standing.opened_ns = before[standing.id].opened_ns if standing.id in before else self._now_ns
            standings[standing.id] = standing
        self._judge(standings, before, changed, touched)
        score([standing.impact for standing in standings.values()])
        ranking = Ranking(
            standings=sorted(standings.values(), key=lambda standing: (-standing.impact.score, standing.id)),
            runs=sum(self._outcomes.values()),
            failures=self._outcomes.get("failure", 0),
            caveat=last.caveat if caveat is None else caveat,
        )
        gone = before.keys() - standings.keys()
        for collection in (records.patterns, records.reviews, records.fingerprints):
            collection.delete(*gone)
        if ranking != stored:
            records.save_ranking(ranking)
        return ranking

    def _digest(self, group: Tallies) -> str:
        parts = [(key, tally.count, round(tally.weight), round(tally.tokens)) for key, tally in group.items()]
        # Causes are worth seeking again once there are twice the successes to compare with.
        contrasted = sum(part[1] for part in parts) >= LEAST_FAILURES
        successes = self._outcomes.get("success", 0).bit_length() if contrasted else 0
        return hashlib.blake2b(repr((parts, successes)).encode(), digest_size=6).hexdigest()

    def _erased(self, before: Mapping[str, Standing]) -> set[str]:
        """Patterns whose document went with an erased trace."""
        if self._records.patterns.count() == len(before):
            return set()
        held = {key for key, _ in self._records.patterns.items()}
        self._records.patterns.delete(*(held - self._groups.keys()))
        return self._groups.keys() - held

    def _rebuild(self, pattern_ids: list[str], digests: Mapping[str, str]) -> Iterator[Standing]:
        baseline = Baseline(self._store)
        for batch in batched(pattern_ids, _BATCH):
            patterns, cites = {}, {}
            # One sample at a time, since Python keeps the memory of its fullest moment.
            for key, found in self._failures(batch):
                if found.sample:
                    patterns[key] = build(key, self._groups[key], found, baseline)
                    cites[key] = [one.trace_id for one in found.sample]
            self._records.fingerprints.put_many({key: self._fingerprints[key] for key in patterns})
            self._records.patterns.put_many(patterns, cites)
            self.rebuilt += len(patterns)
            for key, pattern in patterns.items():
                yield Standing(
                    id=key, digest=digests[key], opened_ns=0, count=pattern.count, impact=pattern.impact
                )

    def _failures(self, pattern_ids: Collection[str]) -> Iterator[tuple[str, Failures]]:
        small: list[str] = []
        for pattern_id in pattern_ids:
            group = self._groups[pattern_id]
            size = _LARGE_SAMPLE if pattern_id in self._largest else _SMALL_SAMPLE
            if self._counts[pattern_id] > size:
                yield pattern_id, Failures.sampled(self._store, list(group), size)
            else:
                small += group
        summaries: dict[str, list[Summary]] = defaultdict(list)
        for summary in all_of_the_rare(self._store, small):
            if summary.signature:
                summaries[self._members[summary.signature.fingerprint].pattern_id].append(summary)
        yield from ((pattern_id, Failures.from_all(found)) for pattern_id, found in summaries.items())

    def _judge(
        self,
        standings: Mapping[str, Standing],
        before: Mapping[str, Standing],
        changed: Collection[str],
        touched: Collection[str],
    ) -> None:
        """Sets each trend and status, and records the changes of status."""
        decisions = dict(self._records.decisions.items())
        trends = Trends(self._store, self._members, self._now_ns)
        transitions = []
        for key, standing in standings.items():
            decision = decisions.get(key)
            fixed = decision and decision.status == "resolved" and key in changed
            if decision and fixed and lifecycle.has_returned(self._store, self._fingerprints[key], decision):
                decision = replace(decision, status="regressed", at_ns=self._now_ns)
                self._records.decisions.put(key, decision)
            trend = trends.of(key)
            standing.impact.trend = trend.factor
            standing.status = lifecycle.status_of(standing, decision, trend.escalating, self._now_ns)
            standing.resolved_in = decision.release if decision else None
            was = before[key].status if key in before else None
            if was != standing.status:
                transitions.append(
                    lifecycle.transition(key, was, standing.status, self._now_ns, key in touched)
                )
        self._records.transitions.put_many({one.key: one for one in transitions})
