"""Reading patterns and acting on them, for the REST API, the command line and the console alike."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import batched

from msgspec.structs import replace

from misstep_analysis.listing import NOTHING_ANALYSED, page_of
from misstep_analysis.patterns import lifecycle
from misstep_analysis.patterns.descriptions import share_sentence
from misstep_analysis.patterns.model import Pattern, Status, Transition
from misstep_analysis.patterns.records import LEASE, Decision, Member, Ranking, Records, Standing
from misstep_storage.contract import BadRequest, NotFound, Page, Store, TraceFilter
from misstep_storage.lease import lease

_EVERYTHING = TraceFilter()
_BATCH = 1000


class PatternBook:
    """The patterns as of the latest analysis. An action shows at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = Records(store)

    def ranked(
        self,
        limit: int | None = None,
        cursor: str | None = None,
        *,
        where: TraceFilter = _EVERYTHING,
        status: Status | None = None,
    ) -> Page[Pattern]:
        """Greatest impact first. Under a filter, counts and shares are of the matching failures."""
        ranking = self._records.ranking()
        standings = ranking.standings if ranking else []
        if where != _EVERYTHING:
            standings = self._narrowed(standings, where)
        failures = sum(standing.impact.runs for standing in standings)
        listed = [standing for standing in standings if status in (None, standing.status)]
        page = page_of(listed, limit, cursor, _coverage(ranking, len(listed)))
        return Page(items=self._patterns(page.items, failures), next=page.next, note=page.note)

    def get(self, pattern_id: str) -> Pattern:
        """The id of a pattern that was merged away gives the one that took it in."""
        standings = (self._records.ranking() or Ranking()).standings
        current = self._current_id(pattern_id)
        mine = [standing for standing in standings if standing.id == current]
        found = self._patterns(mine, sum(standing.impact.runs for standing in standings))
        if not found:
            raise NotFound(f"no pattern has the id {pattern_id}")
        return found[0]

    def pattern_ids(self, fingerprints: Sequence[str]) -> dict[str, str]:
        """The pattern of each fingerprint that has been grouped."""
        return {key: member.pattern_id for key, member in self._members(fingerprints).items()}

    def fingerprints(self, pattern_id: str) -> list[str]:
        found = self._records.fingerprints.get(self._current_id(pattern_id))
        if found is None:
            raise NotFound(f"no pattern has the id {pattern_id}")
        return found

    def transitions(self, limit: int, cursor: str | None = None) -> Page[Transition]:
        """Changes of status, oldest first, after the one whose key is `cursor`."""
        return self._records.transitions.page(limit, cursor)

    def resolve(self, pattern_id: str, release: str | None = None) -> Pattern:
        """Marks it fixed, now or from `release` on. It regresses if a run with the fix fails this way."""
        return self._decide(pattern_id, lifecycle.resolution(self._store, release or None, time.time_ns()))

    def ignore(self, pattern_id: str) -> Pattern:
        return self._decide(pattern_id, Decision(status="ignored", at_ns=time.time_ns()))

    def reopen(self, pattern_id: str) -> Pattern:
        return self._decide(pattern_id, Decision(at_ns=time.time_ns()))

    def merge(self, pattern_id: str, others: Sequence[str]) -> Pattern:
        """Moves the failures of `others`, past and future, into this pattern."""
        with lease(self._store.documents, LEASE):
            target = self.get(pattern_id).id
            sources = {self.get(other).id for other in others} - {target}
            if not sources:
                raise BadRequest("name at least one other pattern to merge into this one")
            decisions = {source: Decision(merged_into=target) for source in sources}
            self._move([key for source in sources for key in self.fingerprints(source)], target, decisions)
        return self.get(target)

    def split(self, pattern_id: str, fingerprints: Sequence[str]) -> Pattern:
        """Moves some of its variants into a new pattern, which is returned."""
        from misstep_analysis.grouping.identities import new_id

        with lease(self._store.documents, LEASE):
            source = self.get(pattern_id).id
            held, leaving = set(self.fingerprints(source)), set(fingerprints)
            if strangers := leaving - held:
                raise BadRequest(f"pattern {source} has no variant with the fingerprint {min(strangers)}")
            if not all(
                self._store.tally(TraceFilter(signatures=tuple(part))) for part in (leaving, held - leaving)
            ):
                raise BadRequest("a split must move some of the pattern's failures, and leave some")
            in_use = {member.pattern_id for _, member in self._records.members.items()}
            target = new_id(min(leaving), in_use | {key for key, _ in self._records.decisions.items()})
            self._move(sorted(leaving), target, {source: self._records.decisions.get(source) or Decision()})
        return self.get(target)

    def _decide(self, pattern_id: str, decision: Decision) -> Pattern:
        with lease(self._store.documents, LEASE):
            current = self.get(pattern_id).id
            self._record({current: decision})
        return self.get(current)

    def _move(self, fingerprints: Sequence[str], target: str, decisions: dict[str, Decision]) -> None:
        moved = {
            key: replace(member, pattern_id=target) for key, member in self._members(fingerprints).items()
        }
        self._records.members.put_many(moved)
        self._record({target: self._records.decisions.get(target) or Decision(), **decisions})

    def _record(self, decisions: Mapping[str, Decision]) -> None:
        # Imported here, so that only reading patterns does not load the numerical libraries.
        from misstep_analysis.patterns.publishing import Publisher, tally_signatures

        self._records.decisions.put_many(decisions)
        members = dict(self._records.members.items())
        Publisher(self._store, tally_signatures(self._store), members, time.time_ns()).publish(
            touched=decisions
        )

    def _current_id(self, pattern_id: str) -> str:
        while (decision := self._records.decisions.get(pattern_id)) and decision.merged_into:
            pattern_id = decision.merged_into
        return pattern_id

    def _members(self, fingerprints: Sequence[str]) -> dict[str, Member]:
        members: dict[str, Member] = {}
        for batch in batched(dict.fromkeys(fingerprints), _BATCH):
            members |= self._records.members.get_many(batch)
        return members

    def _narrowed(self, standings: Sequence[Standing], where: TraceFilter) -> list[Standing]:
        """Scores shrink with the runs; the other figures of impact stay those of the whole pattern."""
        tallies = self._store.tally(replace(where, outcome="failure"), ["signature"], sums=())
        # Either record tells which pattern has a signature, so the fewer are read.
        if len(tallies) > len(standings):
            listed = self._records.fingerprints.get_many([standing.id for standing in standings])
            pattern_ids = {key: owner for owner, keys in listed.items() for key in keys}
        else:
            pattern_ids = self.pattern_ids([tally.signature for tally in tallies if tally.signature])
        counts: Counter[str | None] = Counter()
        for tally in tallies:
            counts[pattern_ids.get(tally.signature or "")] += tally.count
        narrowed = []
        for standing in standings:
            if count := counts[standing.id]:
                impact, part = standing.impact, count / standing.count
                parts = {name: round(value * part, 4) for name, value in impact.parts.items()}
                impact = replace(
                    impact, score=round(impact.score * part, 4), runs=impact.runs * part, parts=parts
                )
                narrowed.append(replace(standing, count=count, impact=impact))
        return sorted(narrowed, key=lambda standing: -standing.impact.score)

    def _patterns(self, standings: Sequence[Standing], failures: float) -> list[Pattern]:
        patterns = []
        for batch in batched(standings, _BATCH):
            keys = [standing.id for standing in batch]
            stored, reviews = self._records.patterns.get_many(keys), self._records.reviews.get_many(keys)
            for standing in batch:
                if pattern := stored.get(standing.id):
                    pattern.status, pattern.resolved_in = standing.status, standing.resolved_in
                    pattern.count, pattern.impact = standing.count, standing.impact
                    pattern.share = standing.impact.runs / failures
                    pattern.review = reviews.get(standing.id)
                    pattern.description += f" {share_sentence(pattern.count, pattern.share)}"
                    patterns.append(pattern)
        return patterns


def _coverage(ranking: Ranking | None, listed: int) -> str:
    if ranking is None or not ranking.runs:
        return NOTHING_ANALYSED
    if not ranking.failures:
        return f"None of the {ranking.runs:,} runs analysed failed."
    found = f"{ranking.failures:,} of {ranking.runs:,} runs failed, in {len(ranking.standings):,} patterns."
    matching = f" {listed:,} match the filter." if listed < len(ranking.standings) else ""
    return f"{found}{matching} {ranking.caveat}".strip()
