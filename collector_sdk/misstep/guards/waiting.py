"""Waits for a signal from any thread or task, no longer than the deadline allows."""

import asyncio
from concurrent.futures import Future, wait
from threading import TIMEOUT_MAX

from misstep.guards.deadlines import remaining
from misstep.live import check_limits


class Signal:
    """Wakes one waiter."""

    def __init__(self) -> None:
        self._future: Future[None] = Future()
        self._future.set_running_or_notify_cancel()

    def send(self) -> None:
        self._future.set_result(None)

    def wait(self, seconds: float = TIMEOUT_MAX) -> bool:
        wait([self._future], _patience(seconds))
        return self._arrived()

    async def wait_async(self, seconds: float = TIMEOUT_MAX) -> bool:
        future = asyncio.wrap_future(self._future)
        try:
            await asyncio.wait([future], timeout=_patience(seconds))
        finally:
            future.cancel()  # The signal may come after this loop has closed.
        return self._arrived()

    def _arrived(self) -> bool:
        check_limits()
        return self._future.done()


def _patience(seconds: float) -> float:
    left = remaining()
    return min(seconds, TIMEOUT_MAX if left is None else left)
