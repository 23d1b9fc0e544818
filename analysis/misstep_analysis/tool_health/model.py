"""A tool's health as the API and the command line show it."""

from typing import Literal

from msgspec import Struct

State = Literal["healthy", "degraded", "down"]


class Stretch(Struct, kw_only=True):
    """Consecutive calls. Latencies are of those that succeeded, and None if none has a duration.

    `error_rate` leaves out a run's retries.
    """

    start_ns: int
    end_ns: int
    error_rate: float
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None


class ToolHealth(Struct, kw_only=True):
    """The state as of the tool's latest call. `calls` and `errors` are totals."""

    name: str
    state: State
    reason: str
    # When the trouble was first evident. None while healthy.
    since_ns: int | None
    calls: int
    errors: int
    # The errors that were refusals of the call's arguments. They do not count against the tool.
    refusals: int
    recent: Stretch
    # None until there are enough calls.
    baseline: Stretch | None
    # Oldest first, for a chart.
    history: list[Stretch]
