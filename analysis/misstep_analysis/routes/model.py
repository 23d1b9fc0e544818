"""Route advice as the API and the command line show it."""

from typing import Literal

from msgspec import Struct

from misstep_analysis.patterns.model import Advice


class Branch(Struct, kw_only=True):
    """One way through a fork. `low` and `high` bound its success rate with 95% confidence."""

    name: str
    runs: int
    success_rate: float
    low: float
    high: float
    # The probability that it is the best of its fork.
    weight: float
    # A branch that does better on the same kind of request.
    better: str | None = None
    example_trace_id: str


class Fork(Struct, kw_only=True):
    """The choices of one decision, or the paths of the runs that start at one agent."""

    kind: Literal["decision", "path"]
    name: str
    runs: int
    branches: list[Branch]
    # Of the kinds "route" and "check".
    advice: list[Advice]
