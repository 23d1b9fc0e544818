"""A model, a flaky API and three agent topologies on a simulated clock, with several kinds of protection."""

import asyncio
import selectors
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import pybreaker
import tenacity

import misstep
from misstep import guards
from misstep.guards.clock import SimulatedClock

Work = Callable[[], Awaitable[str]]
# Given work, its number of attempts and whether it gets a breaker, returns the protected work.
Protect = Callable[[Work, int, bool], Work]

CONTEXT_TOKENS = 8000
API_SECONDS = 0.05
WAIT, PATIENT_WAIT, FAILURES, RESET = 0.5, 1.5, 5, 30


@dataclass
class World:
    clock: SimulatedClock
    is_down: Callable[[float], bool] = lambda now: True
    model_seconds: float = 0.15
    model_calls: int = 0
    api_calls: int = 0

    @misstep.step(kind="llm")
    async def model(self) -> str:
        self.model_calls += 1
        await asyncio.sleep(self.model_seconds)
        misstep.usage(CONTEXT_TOKENS)
        return "Look it up."

    @misstep.tool
    async def search(self) -> str:
        self.api_calls += 1
        await asyncio.sleep(API_SECONDS)
        if self.is_down(self.clock.seconds):
            raise ConnectionError("503 Service Unavailable")
        return "found"

    def run[T](self, main: Coroutine[Any, Any, T]) -> T:
        with asyncio.Runner(loop_factory=lambda: _SimulatedLoop(self.clock)) as runner:
            return runner.run(main)


class _SimulatedLoop(asyncio.SelectorEventLoop):
    """Jumps to its next timer instead of waiting for it."""

    def __init__(self, clock: SimulatedClock) -> None:
        selector = selectors.DefaultSelector()
        selector.select = lambda timeout: clock.sleep(timeout or 0) or []
        super().__init__(selector)
        self.time = clock.now


@contextmanager
def simulated_world(seed: int, **conditions: Any) -> Iterator[World]:
    with guards.simulated_clock(seed) as clock:
        clock.sleep_async = asyncio.sleep
        calendar = SimpleNamespace(now=lambda zone: datetime.fromtimestamp(clock.seconds, UTC))
        with patch("pybreaker.datetime", calendar), patch("tenacity.wait.random", clock.random):
            yield World(clock, **conditions)


def unguarded(work: Work, attempts: int, breaker: bool) -> Work:
    async def call() -> str:
        for _ in range(attempts - 1):
            try:
                return await work()
            except ConnectionError:
                pass
        return await work()

    return call


def _with_libraries(work: Work, attempts: int, breaker: bool, retry: Any) -> Work:
    wait = tenacity.wait_exponential_jitter(WAIT, jitter=WAIT / 2)
    retried = tenacity.retry(retry=retry, stop=tenacity.stop_after_attempt(attempts), wait=wait, reraise=True)
    attempt, circuit = retried(work), pybreaker.CircuitBreaker(FAILURES, RESET)

    async def call() -> str:
        with circuit.calling():
            return await attempt()

    return call if breaker else attempt


def libraries(work: Work, attempts: int, breaker: bool) -> Work:
    """tenacity as it comes, which retries an open breaker's error too."""
    return _with_libraries(work, attempts, breaker, tenacity.retry_if_exception_type())


def tuned_libraries(work: Work, attempts: int, breaker: bool) -> Work:
    return _with_libraries(work, attempts, breaker, tenacity.retry_if_exception_type(ConnectionError))


def guarded(work: Work, attempts: int, breaker: bool) -> Work:
    attempt = guards.retry(on=ConnectionError, attempts=attempts, wait=WAIT)(work)
    return guards.breaker(failures=FAILURES)(attempt) if breaker else attempt


def patient(work: Work, attempts: int, breaker: bool) -> Work:
    """Three attempts at every layer, so at the tool too, with pauses that outlast a longer fault."""
    attempt = guards.retry(on=ConnectionError, wait=PATIENT_WAIT)(work)
    return guards.breaker(failures=FAILURES)(attempt) if breaker else attempt


PROTECTIONS: dict[str, Protect] = {
    "unguarded": unguarded,
    "libraries": libraries,
    "libraries, tuned": tuned_libraries,
    "guarded": guarded,
    "guarded, patient": patient,
}


def _in_turn(*parts: Work) -> Work:
    async def call() -> str:
        return [await part() for part in parts][-1]

    return call


def _tool(world: World) -> Work:
    """tenacity keeps state on what it wraps, which a bound method does not allow."""
    return wraps(world.search)(_in_turn(world.search))


def vertical(world: World, protect: Protect) -> Work:
    """One agent that sends its whole context again for each of four tries at a tool."""
    turn = _in_turn(world.model, protect(_tool(world), 1, True))
    return misstep.agent("assistant")(protect(turn, 4, False))


def horizontal(world: World, protect: Protect) -> Work:
    """Five nested layers of three attempts: three stages, a model's turn, and its tool."""
    work = _in_turn(world.model, protect(_tool(world), 3, True))
    for stage in ("look up", "draft", "review", "publish"):
        work = protect(misstep.step(stage)(work), 3, True)
    return misstep.agent("pipeline")(work)


def recursive(world: World, protect: Protect) -> Work:
    """Three agents that each think and then delegate, and a tool, with three attempts at each."""
    work = protect(_tool(world), 3, True)
    for agent in ("researcher", "analyst", "lead"):
        work = protect(misstep.agent(agent)(_in_turn(world.model, work)), 3, True)
    return misstep.agent("desk")(work)


TOPOLOGIES = {"vertical": vertical, "horizontal": horizontal, "recursive": recursive}
