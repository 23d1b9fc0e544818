"""What every back end promises. The docstrings are the specification, held by one test suite."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, Protocol, get_args

from msgspec import Struct, structs

from misstep.assembly import assemble
from misstep.model import Fragment, Outcome, Trace
from misstep_storage.summary import Summary

HOUR_NS = 3600 * 10**9
DAY_NS = 24 * HOUR_NS
PARTITIONS = 16

Dimension = Literal["hour", "day", "project", "release", "outcome", "signature"]
Measure = Literal["weight", "tokens", "cost_usd", "wasted_tokens", "wasted_cost_usd", "wasted_seconds"]
MEASURES: tuple[Measure, ...] = get_args(Measure)


def partition_of(trace_id: str) -> int:
    """The share of the background work that a trace belongs to."""
    return zlib.crc32(trace_id.encode()) % PARTITIONS


class StoreUnavailable(Exception):
    """The store cannot work now (down, busy or full). The same call may succeed later."""


class Conflict(Exception):
    """A document changed after it was read."""


class BadRequest(ValueError):
    """The caller's input can never succeed. The message names the cause."""


class NotFound(LookupError):
    """No such trace, pattern or record. The message names it."""


class Page[T](Struct, kw_only=True):
    """Part of a list. `next` is the cursor of the following part, and `note` says what was covered."""

    items: list[T]
    next: str | None = None
    note: str | None = None


class TraceFilter(Struct, kw_only=True, frozen=True):
    """Conditions that must all hold. A trace's time is its start, or its arrival if it has no times."""

    project: str | None = None
    since_ns: int | None = None  # inclusive
    until_ns: int | None = None  # exclusive
    outcome: Outcome | None = None
    agent: str | None = None
    tool: str | None = None
    finding: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    release: str | None = None
    # Fingerprints, of which one must match. An empty tuple matches nothing.
    signatures: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        # Stores hold times as 64-bit integers, and arithmetic on a skewed clock's can leave that range.
        for name in ("since_ns", "until_ns"):
            if (bound := getattr(self, name)) is not None:
                structs.force_setattr(self, name, min(max(bound, 0), 2**63 - 1))


class StoredTrace(Struct, kw_only=True):
    """All that a store holds of one trace."""

    # Its steps and updates as written, each once and in order.
    content: Fragment
    # Changes with every write that may have changed the content.
    revision: int
    arrived_ns: int
    # None while the trace awaits diagnosis.
    summary: Summary | None = None
    # The cold file that holds its earlier steps, if it was moved.
    cold_location: str | None = None

    def trace(self) -> Trace:
        return assemble(self.content.trace_id, [self.content])


class TraceRow(Struct):
    """A line of a listing. `summary` is None while the trace awaits diagnosis."""

    trace_id: str
    summary: Summary | None


class SearchHit(Struct, kw_only=True):
    """A trace, and its steps that hold every word of the query."""

    trace_id: str
    step_ids: list[str]
    snippet: str


class Tally(Struct, kw_only=True):
    """Totals of one group of traces. Dimensions that were not asked for are None, and such sums 0."""

    # The start of the UTC hour or day.
    time_ns: int | None = None
    project: str | None = None
    release: str | None = None
    outcome: Outcome | None = None
    signature: str | None = None
    count: int = 0
    # These sums are multiplied by each trace's weight.
    weight: float = 0.0
    tokens: float = 0.0
    cost_usd: float = 0.0
    wasted_tokens: float = 0.0
    wasted_cost_usd: float = 0.0
    wasted_seconds: float = 0.0


class Audience(Struct):
    """Distinct users and sessions. Exact up to 10,000 each, and within 3% beyond."""

    users: int
    sessions: int


class Document(Struct):
    """A stored JSON value. `version` is opaque, and changes with each write."""

    key: str
    body: bytes
    version: str


class Sink(Protocol):
    """Where accepted steps go."""

    def write(self, fragments: Sequence[Fragment]) -> None:
        """Returns only once the fragments are durable, or raises `StoreUnavailable`.

        Idempotent on trace and step id, in any order and any split. The same durable write marks
        each changed trace as awaiting diagnosis. Fragments of erased traces or users are dropped.
        """


class Documents(Protocol):
    """Keyed JSON for all that is not a trace. Use it through `misstep_storage.collection`."""

    def get(self, collection: str, keys: Sequence[str]) -> list[Document]:
        """The documents that exist, in the order asked. Sees every completed write."""

    def page(self, collection: str, limit: int, after: str | None = None) -> list[Document]:
        """Documents in order of key, starting past `after`."""

    def count(self, collection: str) -> int: ...

    def put(self, collection: str, bodies: Mapping[str, bytes], cites: Mapping[str, Sequence[str]]) -> None:
        """Creates or overwrites, durably. Erasing a trace deletes each document that cites it."""

    def swap(self, collection: str, key: str, body: bytes, version: str | None) -> str:
        """Writes only over `version` (None: only if absent), else raises `Conflict`. Gives the new one."""

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        """Missing keys are ignored."""


class Store(Sink, Protocol):
    """The authoritative store. Safe to share between threads; any call may raise `StoreUnavailable`."""

    @property
    def documents(self) -> Documents: ...

    def read(self, trace_ids: Sequence[str]) -> list[StoredTrace]:
        """The traces that have a step or a cold copy, in the order asked. Sees every completed write."""

    def pending(self, limit: int, partitions: Sequence[int] | None = None) -> list[str]:
        """Ids awaiting diagnosis, longest waiting first, optionally of some of the `PARTITIONS`."""

    def backlog(self) -> int:
        """How many traces await diagnosis."""

    def save_summaries(self, diagnosed: Iterable[tuple[StoredTrace, Summary]]) -> None:
        """Stores each summary and clears the mark, unless the trace was written since it was read.

        A trace counts once in every total, however often it is saved. A summary with no times is
        given the time of arrival.
        """

    def mark_all_pending(self) -> None:
        """Asks for every trace to be diagnosed again."""

    def list_traces(self, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[TraceRow]:
        """Hot traces, newest first. One never diagnosed matches conditions on time and no other.

        Raises `BadRequest` for a cursor that this store did not give.
        """

    def summaries(self, where: TraceFilter, limit: int | None = None) -> Iterator[Summary]:
        """The latest summary of each diagnosed trace, hot or cold, newest first, as a stream."""

    def summaries_of_each(self, asked: Sequence[tuple[TraceFilter, int]]) -> list[list[Summary]]:
        """`summaries` for several filters in one round trip, each with a limit of at most 10,000."""

    def search(self, text: str, where: TraceFilter, limit: int, cursor: str | None = None) -> Page[SearchHit]:
        """Hot traces with a step that holds every word of `text`, whatever the case.

        A run of Chinese, Japanese or Korean characters matches anywhere inside a longer run.
        """

    def tally(
        self, where: TraceFilter, by: Sequence[Dimension] = (), sums: Sequence[Measure] = MEASURES
    ) -> list[Tally]:
        """Totals over diagnosed traces, hot or cold, for each group that has any, in no set order.

        Fastest when `where` names only dimensions and whole hours, and few `sums` are asked for.
        """

    def audience(self, where: TraceFilter) -> Audience:
        """Who had the matching traces, hot or cold."""

    def aged(self, written_before_ns: int, partition: int, limit: int) -> list[str]:
        """Ids of diagnosed traces with hot content, none of which arrived at or after that time."""

    def retire(self, traces: Sequence[StoredTrace], location: str) -> list[str]:
        """Drops the hot content of traces now held at `location`, unless written since they were read.

        Returns the ids that were retired. Their summaries stay.
        """

    def reinstate(self, traces: Sequence[StoredTrace]) -> None:
        """Makes cold traces hot again, with the content given, as if it had just arrived."""

    def erase(self, trace_ids: Sequence[str]) -> None:
        """Removes the traces, their index entries and totals, and the documents that cite them.

        Tombstones and cold files are the job of `misstep_api.erasure`, which calls this.
        """

    def scrub(self, *, long_pause: bool = False) -> None:
        """Removes what the engine's own files still hold of erased data.

        Without `long_pause`, it leaves out any step that would hold up writes for more than seconds.
        """

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Does the indexing that writes defer, at least a short slice of it. True if time ran out first."""

    def reindex(self) -> None:
        """Makes the text index and the totals again from the stored traces."""

    def close(self) -> None: ...


class ColdCopies(Protocol):
    """Reads what was moved to the cold tier."""

    def read(self, location: str, trace_ids: Sequence[str]) -> list[Fragment]: ...
