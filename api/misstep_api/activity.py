"""Lets background work give way to requests that bring steps."""

import time


class Activity:
    """A context manager, entered on the event loop for each such request."""

    def __init__(self) -> None:
        self.under_way = 0
        self._ended_at = 0.0

    def quiet_for(self, seconds: float) -> bool:
        return not self.under_way and time.monotonic() - self._ended_at >= seconds

    def __enter__(self) -> None:
        self.under_way += 1

    def __exit__(self, *_: object) -> None:
        self._ended_at = time.monotonic()
        self.under_way -= 1
