"""Limits and prices, each set by the variable `MISSTEP_` + its name in upper case."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(gt=0)]
Dollars = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens. Cached tokens cost as much as input unless priced."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class IngestSettings(Struct, kw_only=True, frozen=True):
    """What the pipeline and the receivers allow."""

    # Measured after inflating.
    max_request_bytes: Positive = 64 * 2**20
    max_step_bytes: Annotated[int, Meta(ge=4096)] = 4 * 2**20
    # The ceiling leaves room on Python's stack for the code that walks values.
    max_depth: Annotated[int, Meta(ge=8, le=200)] = 100
    max_steps_per_second: Positive = 100_000
    # Bodies that have been received and not yet written.
    max_waiting_bytes: Positive = 128 * 2**20
    max_dead_letters: Positive = 1000
    # By model name or glob pattern. These outrank the price library and a cost that the sender gave.
    prices: dict[str, Price] = {}
