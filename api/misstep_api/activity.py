"""Lets diagnosis and the requests that bring steps give way to each other."""

import time


class Activity:
    """A context manager, entered on the event loop for each such request."""

    def __init__(self) -> None:
        self._under_way = 0
        # Diagnosis has given way for long enough, and now has the sidecar to itself.
        self.diagnosis_is_overdue = False
        self._ended_at = 0.0

    def needs_help(self) -> bool:
        """Whether the sidecar should take one of the requests."""
        return self._under_way > 1 and not self.diagnosis_is_overdue

    def quiet_for(self, seconds: float) -> bool:
        return not self._under_way and time.monotonic() - self._ended_at >= seconds

    def __enter__(self) -> None:
        self._under_way += 1

    def __exit__(self, *_: object) -> None:
        self._ended_at = time.monotonic()
        self._under_way -= 1
