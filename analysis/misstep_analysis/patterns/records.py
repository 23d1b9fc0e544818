"""What the store keeps about patterns. Only specimens, patterns and reviews hold text from traces."""

from typing import Literal

from msgspec import Struct

from misstep_analysis.patterns.model import Impact, Pattern, Review, Status, Transition
from misstep_storage.collection import Collection
from misstep_storage.contract import Store
from misstep_storage.summary import Signature

# Whoever changes any of these records holds this lease.
LEASE = "patterns"

_RANKING = "ranking"


class Member(Struct):
    """A signature's place. It outlives the signature's traces, so that a fault that returns is known."""

    pattern_id: str
    family: str
    # The embedding model that placed it, or "".
    model: str


class Specimen(Struct):
    """A signature, and the trace it was read from."""

    signature: Signature
    trace_id: str


class Decision(Struct, kw_only=True):
    """What a person decided. Regrouping never moves the members of a pattern that has one."""

    status: Literal["open", "resolved", "regressed", "ignored"] = "open"
    at_ns: int = 0
    release: str | None = None
    # The releases seen when it was resolved, and those of them that do not have the fix.
    known_releases: list[str] = []
    unfixed_releases: list[str] = []
    merged_into: str | None = None


class Standing(Struct, kw_only=True, omit_defaults=True):
    """The figures of a pattern that depend on the other patterns or on the time."""

    id: str
    # Differs whenever the pattern's failures do.
    digest: str
    opened_ns: int
    count: int
    impact: Impact
    status: Status = "new"
    resolved_in: str | None = None


class Ranking(Struct, kw_only=True):
    """Every pattern, greatest impact first, as of the latest analysis."""

    standings: list[Standing] = []
    runs: int = 0
    failures: int = 0
    # Why paraphrases were not merged, if they were not.
    caveat: str = ""


class Records:
    def __init__(self, store: Store) -> None:
        documents = store.documents
        self.members = Collection(documents, "pattern_members", Member)
        self.specimens = Collection(documents, "pattern_specimens", Specimen)
        self.fingerprints = Collection(documents, "pattern_fingerprints", list[str])
        self.patterns = Collection(documents, "patterns", Pattern)
        self.reviews = Collection(documents, "pattern_reviews", Review)
        self.decisions = Collection(documents, "pattern_decisions", Decision)
        self.transitions = Collection(documents, "pattern_transitions", Transition)
        self._ranking = Collection(documents, "pattern_ranking", Ranking)

    def ranking(self) -> Ranking | None:
        """None before the first analysis."""
        return self._ranking.get(_RANKING)

    def save_ranking(self, ranking: Ranking) -> None:
        self._ranking.put(_RANKING, ranking)
