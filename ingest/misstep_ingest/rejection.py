"""Input that can never be stored as it is."""

from typing import Any

from msgspec import Struct


class Rejection(Struct):
    """One part of a request that was left out, and why."""

    cause: str
    trace_ids: list[str] = []
    # The part as a request of its own, a batch or OTLP JSON. None where it could not be decoded.
    content: Any = None
