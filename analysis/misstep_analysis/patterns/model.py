"""A pattern as the API and the command line show it."""

from typing import Literal

from msgspec import Struct, field

Status = Literal["new", "ongoing", "escalating", "resolved", "regressed", "ignored"]
# proven: the trace shows the origin. likely: a refused call in a run said to have failed. low: no error.
Certainty = Literal["proven", "likely", "low"]


class Impact(Struct, kw_only=True):
    """Sums are corrected for sampling; `users` and `sessions` are those seen.

    `score` is the sum of `parts`, times `trend` and `certainty`.
    """

    score: float = 0.0
    runs: float = 0.0
    users: int = 0
    sessions: int = 0
    wasted_tokens: int = 0
    wasted_cost_usd: float = 0.0
    wasted_seconds: float = 0.0
    # Both against comparable successes, summed over the runs.
    feedback_lost: float = 0.0
    value_lost: float = 0.0
    parts: dict[str, float] = {}
    trend: float = 1.0
    certainty: float = 1.0


class Cause(Struct, kw_only=True):
    """A hypothesis: a value far commoner in the pattern than in comparable successes."""

    attribute: str
    value: str
    explanation: str
    share_of_failures: float
    share_of_successes: float
    odds_ratio: float
    # The p-value, adjusted for all the values that were tried.
    q_value: float


class Onset(Struct, kw_only=True):
    """When a pattern began or jumped, and what was deployed then."""

    at_ns: int
    release: str | None = None
    commit: str | None = None
    explanation: str


class Advice(Struct, kw_only=True):
    """A change to make, and the traces that suggest it."""

    kind: str
    text: str
    trace_ids: list[str] = []


class Variant(Struct, kw_only=True):
    """One signature of a pattern. A split names these by fingerprint."""

    fingerprint: str
    agent: str | None
    message: str
    count: int


class Review(Struct, kw_only=True):
    """What the optional LLM made of a few examples. `suspects` maps trace ids to the step it blames."""

    model: str
    description: str
    suspects: dict[str, str] = {}


class Pattern(Struct, kw_only=True):
    """Failures with one origin. `count` is of stored traces, and `share` is of all failures."""

    id: str
    title: str
    description: str
    status: Status = "new"
    count: int = 0
    share: float = 0.0
    # The kind of its signatures, and the class of their error if it is a well-known one.
    kind: str
    fault: str | None = None
    certainty: Certainty = "proven"
    agent: str | None = None
    tool: str | None = None
    example_trace_ids: list[str] = []
    impact: Impact = field(default_factory=Impact)
    causes: list[Cause] = []
    onset: Onset | None = None
    advice: list[Advice] = []
    variants: list[Variant] = []
    first_seen_ns: int = 0
    last_seen_ns: int = 0
    # The start of each of the latest UTC days with a failure, and how many it had.
    days: list[tuple[int, int]] = []
    resolved_in: str | None = None
    review: Review | None = None


class Transition(Struct, kw_only=True):
    """A change of status. `before` is None when a pattern first appears."""

    # Sorts by time, and is the cursor for reading on from here.
    key: str
    at_ns: int
    pattern_id: str
    before: Status | None
    after: Status
    by_person: bool = False
