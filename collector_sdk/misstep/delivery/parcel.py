"""A batch whose steps are already redacted and encoded, and what can come of sending one."""

from typing import Protocol

from msgspec import Raw, Struct

from misstep.model import SCHEMA_VERSION

# With its envelope, a parcel fits Kafka's default limit of 1 MB a message.
PARCEL_BYTES = 900_000


class Parcel(Struct):
    """Encodes to the same JSON as `misstep.model.Batch`."""

    schema_version: int = SCHEMA_VERSION
    steps: list[Raw] = []
    updates: list[Raw] = []
    sender: str | None = None
    drops: dict[str, int] = {}

    @property
    def count(self) -> int:
        return len(self.steps) + len(self.updates)

    def halves(self) -> list[Parcel]:
        steps, updates = (len(self.steps) + 1) // 2, len(self.updates) // 2
        return [
            Parcel(steps=self.steps[:steps], updates=self.updates[:updates]),
            Parcel(steps=self.steps[steps:], updates=self.updates[updates:]),
        ]


class TryLater(Exception):
    """The parcel may be accepted another time, though not within `retry_after` seconds."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Refused(Exception):
    """The parcel will never be accepted as it is, though a part of it might."""


class Transport(Protocol):
    """Used by one thread, and never across a fork."""

    def send(self, parcel: Parcel) -> None:
        """Returns once the parcel is acknowledged. Any exception but `Refused` means "try later"."""

    def close(self) -> None: ...
