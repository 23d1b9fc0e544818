"""Time and chance as guards see them, and a stand-in for tests and simulations."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random, SystemRandom


class Clock:
    def __init__(self) -> None:
        # Forked workers that shared a generator's state would retry in step.
        self.random: Random = SystemRandom()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def sleep_async(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class SimulatedClock(Clock):
    """Stands still until something sleeps on it."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.seconds = 0.0

    def now(self) -> float:
        return self.seconds

    def sleep(self, seconds: float) -> None:
        self.seconds += seconds

    async def sleep_async(self, seconds: float) -> None:
        self.sleep(seconds)
        await asyncio.sleep(0)


active = Clock()


@contextmanager
def simulated_clock(seed: int = 0) -> Iterator[SimulatedClock]:
    """In the block, retries, breakers and deadlines of every thread run on this clock, with seeded jitter."""
    global active
    before, simulated = active, SimulatedClock(seed)
    active = simulated
    try:
        yield simulated
    finally:
        active = before
