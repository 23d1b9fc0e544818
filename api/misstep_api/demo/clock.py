"""Simulated time, so that days of traffic and 30-second timeouts take no real time."""

import time
from datetime import UTC, date, datetime
from random import Random


class Clock:
    """Call it for nanoseconds since the epoch."""

    def __init__(self, start_ns: int | None = None) -> None:
        self.now_ns = time.time_ns() if start_ns is None else start_ns
        self._jitter = Random(0)

    def __call__(self) -> int:
        self.now_ns += 50_000
        return self.now_ns

    def sleep(self, seconds: float) -> None:
        self.now_ns += int(seconds * 1e9)

    def work(self, typical_seconds: float) -> None:
        """Passes about that long, with the tail that real services have."""
        self.sleep(typical_seconds * self._jitter.lognormvariate(0, 0.25))

    def today(self) -> date:
        return datetime.fromtimestamp(self.now_ns / 1e9, UTC).date()
