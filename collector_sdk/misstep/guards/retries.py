"""Retries that do not multiply: an error that used up its attempts below is not tried again above."""

import sys
from collections.abc import AsyncIterator, Iterator
from time import perf_counter_ns
from typing import Any, overload

from misstep.guards import clock
from misstep.guards.deadlines import remaining
from misstep.guards.errors import DeadlineExceeded, Errors, Stopped, lineage, matcher, require
from misstep.guards.frames import Frame, enclosing, note
from misstep.guards.guard import Function, Guard, follow_threads
from misstep.guards.server_hints import asked_wait
from misstep.guards.streams import primed, primed_async, streaming, streaming_async

# Says when an error's retries ran out, in which guard and how deep. It travels with the error, through queues
# and between processes.
_SPENT = "_misstep_spent"
_JITTER = 0.5
_MOST_DOUBLINGS = 64


class Attempt(Frame):
    """One try. As a block it swallows an error that is to be retried, and `wait` then says after how long."""

    wait: float | None = None

    def __init__(self, guard: Retry, name: str | None, number: int) -> None:
        self.guard, self._name, self.number = guard, name, number
        self._started_ns, self._background = perf_counter_ns(), sys.exception()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.leave()
        if error is not None and self.guard.matches(error):
            self.wait = self._wait_after(error)
        return self.wait is not None

    def _wait_after(self, error: BaseException) -> float | None:
        guard, above = self.guard, list(enclosing(Attempt))
        facts: dict[str, Any] = {"of": self._name, "attempt": self.number, "error": type(error).__name__}
        links = lineage(error, self._background)
        if isinstance(error, Stopped) or any(self._is_final(link, len(above)) for link in links):
            note("retry_withheld", **facts)
            return None
        asked = next((wait for wait in map(asked_wait, links) if wait is not None), 0.0)
        if self.number >= guard.attempts or asked > guard.max_wait:
            if guard.attempts > 1:
                vars(error)[_SPENT] = perf_counter_ns(), id(guard), len(above)
            note("retry_exhausted", **facts)
            return None
        backoff, left = guard.backoff(self.number), remaining()
        if self.number + 1 == guard.attempts:
            # The retries above will be withheld, so the last attempt has their pauses instead of their calls.
            longer = backoff + sum(outer._next_pause(error) for outer in above)
            backoff = longer if left is None else max(backoff, min(longer, left / 2))
        jitter = _JITTER * clock.active.random.random()
        wait = max(min(backoff * (1 + jitter), guard.max_wait), asked + guard.wait * jitter if asked else 0)
        self.check()
        if left is not None and wait >= left:
            note("retry_out_of_time", **facts)
            raise DeadlineExceeded("The deadline leaves no time for another attempt.") from error
        note("retry", wait=round(wait, 3), **facts)
        return wait

    def _next_pause(self, error: BaseException) -> float:
        would_retry = self.number < self.guard.attempts and self.guard.matches(error)
        return self.guard.backoff(self.number) if would_retry else 0.0

    def _is_final(self, error: BaseException, depth: int) -> bool:
        """Only what happened during this attempt counts, so an error raised anew gets its retries."""
        if isinstance(error, Stopped):
            return error.raised_ns >= self._started_ns
        at_ns, guard, its_depth = vars(error).get(_SPENT, (-1, 0, 0))
        # The same guard at the same depth is another caller that met the same exception object.
        return bool(at_ns >= self._started_ns and (guard != id(self.guard) or its_depth > depth))


class Retry(Guard):
    """A decorator, or for a block: `for attempt in retry(...): with attempt: ...`."""

    def __init__(self, on: Errors, attempts: int, wait: float, max_wait: float) -> None:
        require("attempts", attempts, 1, whole=True)
        require("wait", wait, 0)
        require("max_wait", max_wait, 0)
        self.matches, self.attempts, self.wait, self.max_wait = matcher(on), attempts, wait, max_wait

    def backoff(self, number: int) -> float:
        """The pause after this attempt, before jitter."""
        return min(self.wait * 2.0 ** min(number - 1, _MOST_DOUBLINGS), self.max_wait)

    def longest_pauses(self) -> float:
        """All its pauses together, but no more than `max_wait`."""
        pauses = sum(map(self.backoff, range(1, min(self.attempts, _MOST_DOUBLINGS))))
        return min(pauses * (1 + _JITTER), self.max_wait)

    def __iter__(self) -> Iterator[Attempt]:
        follow_threads()
        for number in range(1, self.attempts + 1):
            yield (attempt := Attempt(self, None, number))
            if attempt.wait is None:
                return
            clock.active.sleep(attempt.wait)

    async def __aiter__(self) -> AsyncIterator[Attempt]:
        follow_threads()
        for number in range(1, self.attempts + 1):
            yield (attempt := Attempt(self, None, number))
            if attempt.wait is None:
                return
            await clock.active.sleep_async(attempt.wait)

    def _function(self, function: Function, name: str) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            number = 1
            while True:
                with Attempt(self, name, number) as attempt:
                    return function(*args, **kwargs)
                clock.active.sleep(attempt.wait or 0)
                number += 1

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            number = 1
            while True:
                with Attempt(self, name, number) as attempt:
                    return await function(*args, **kwargs)
                await clock.active.sleep_async(attempt.wait or 0)
                number += 1

        return call

    def _generator(self, function: Function, name: str) -> Function:
        return streaming(self._function(primed(function), name))

    def _async_generator(self, function: Function, name: str) -> Function:
        return streaming_async(self._coroutine(primed_async(function), name))


def patience() -> float:
    """The longest that a retry around the caller would pause in all, within the deadline."""
    longest = max((attempt.guard.longest_pauses() for attempt in enclosing(Attempt)), default=0.0)
    left = remaining()
    return longest if left is None else min(longest, left)


@overload
def retry[F: Function](function: F, /) -> F: ...
@overload
def retry(*, on: Errors = Exception, attempts: int = 3, wait: float = 0.1, max_wait: float = 60) -> Retry: ...
def retry(
    function: Any = None,
    /,
    *,
    on: Errors = Exception,
    attempts: int = 3,
    wait: float = 0.1,
    max_wait: float = 60,
) -> Any:
    """Makes up to `attempts` calls, then raises the last error itself.

    The pause starts at `wait` seconds and doubles, with jitter, up to `max_wait`. It is never shorter than a
    `Retry-After`; one beyond `max_wait` ends the retries.
    """
    return Retry(on, attempts, wait, max_wait).or_applied_to(function)
