"""One deadline from the root, which inner ones can only tighten."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from typing import Any, Self

from misstep.guards import clock, tasks
from misstep.guards.errors import DeadlineExceeded, require
from misstep.guards.frames import Limit, note
from misstep.guards.guard import BlockGuard
from misstep.guards.server_hints import header
from misstep.live import guard_scope
from misstep.propagation import traceparent

_HEADER = "misstep-deadline-ms"
# How long cancelled tasks get to clean up before the block is left without them.
_CLEANUP_SECONDS = 0.1


class Countdown(Limit, tasks.Parent):
    """A deadline that is running."""

    _timer: asyncio.TimerHandle | None = None
    _cancelled = False

    def __init__(self, seconds: float, reserve: float) -> None:
        now = clock.active.now()
        ends, inherited = now + seconds, _earliest_end()
        self._ends = (ends if ends < inherited else inherited) - reserve
        self._allowed = self._ends - now

    def remaining(self) -> float:
        return max(self._ends - clock.active.now(), 0.0)

    def enforce(self) -> None:
        if clock.active.now() >= self._ends:
            raise self._exceeded()

    def __enter__(self) -> Self:
        if self._allowed <= 0:
            raise self._exceeded()
        Limit.__enter__(self)
        self._arm(self._allowed)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._finish(error):
            raise self._exceeded() from error

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        exceeded = self._finish(error)
        if self.tripped and self.children:
            await asyncio.wait(self.children, timeout=_CLEANUP_SECONDS)
        if exceeded:
            raise self._exceeded() from error

    def resume(self) -> None:
        self._arm(self.remaining())

    def _arm(self, seconds: float) -> None:
        self.loop = loop = asyncio._get_running_loop()
        tasks.follow(type(loop))  # type: ignore[arg-type]
        if loop is not None and seconds < inf and (task := asyncio.current_task(loop)):
            self._task, self._cancels_before = task, task.cancelling()
            self._timer = loop.call_at(loop.time() + seconds, self._expire)

    def pause(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _expire(self) -> None:
        self.spare_shielded()
        self._cancelled = self._task.cancel()

    def _finish(self, error: BaseException | None) -> bool:
        """Leaves the block, and says whether its outcome is to be replaced by `DeadlineExceeded`."""
        self.pause()
        overran = self._cancelled or clock.active.now() >= self._ends
        if error is None and not overran:
            self.leave()
            return False
        if self._cancelled:
            self._task.uncancel()
        self.tripped = isinstance(error, DeadlineExceeded) or (
            overran and not isinstance(error, GeneratorExit)
        )
        self.leave()
        if self.tripped:
            self._ends = min(self._ends, clock.active.now())
            self.cancel_children()
        if isinstance(error, asyncio.CancelledError):
            # Someone else's cancellation of this task must get through.
            return overran and (self._timer is None or self._task.cancelling() <= self._cancels_before)
        if self._cancelled and isinstance(error, Exception):
            return not isinstance(error, DeadlineExceeded)
        return error is None

    def _exceeded(self) -> DeadlineExceeded:
        allowed = round(max(self._allowed, 0), 3)
        note("deadline_exceeded", seconds=allowed)
        return DeadlineExceeded(f"The deadline of {allowed:g} s was exceeded.")


class Deadline(BlockGuard[Countdown]):
    def __init__(self, seconds: float, reserve: float) -> None:
        BlockGuard.__init__(self)
        self._seconds, self._reserve = seconds, reserve

    def _frame(self, name: str | None) -> Countdown:
        return Countdown(self._seconds, self._reserve)


def deadline(
    seconds: float | None = None, *, reserve: float = 0, headers: Mapping[str, Any] | None = None
) -> Deadline:
    """Gives a block or each call `seconds`, or what an outer deadline leaves, whichever is less.

    It ends `reserve` seconds sooner, which leaves that time for a fallback. `headers` are those of a request
    whose sender used `guards.headers()`.
    """
    allowed = inf if seconds is None else seconds
    require("seconds", allowed, -inf)
    if reserve != 0:
        require("reserve", reserve, 0)
    if headers is not None:
        with suppress(TypeError, ValueError, OverflowError):
            allowed = min(allowed, int(header(headers, _HEADER)) / 1000)
    return Deadline(allowed, reserve)


def remaining() -> float | None:
    """Seconds until the nearest deadline, to pass as a client's timeout. None if there is none."""
    ends = _earliest_end()
    return None if ends == inf else max(ends - clock.active.now(), 0.0)


def headers() -> dict[str, str]:
    """HTTP headers that carry the deadline and the trace. Time left is sent, so clocks need not agree."""
    left = remaining()
    values = {_HEADER: None if left is None else str(int(left * 1000)), "traceparent": traceparent()}
    return {name: value for name, value in values.items() if value}


def _earliest_end() -> float:
    ends, frame = inf, guard_scope.get()
    for limit in frame.limits if frame else ():
        if isinstance(limit, Countdown) and limit.binds():
            ends = min(ends, limit._ends)
    return ends
