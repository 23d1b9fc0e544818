"""The three states of a circuit breaker."""

from threading import RLock
from typing import Literal

from misstep.guards import clock

State = Literal["closed", "open", "half_open"]

# A probe that has not come back after this long, or after the longest pause if longer, is given up.
_PROBE_SECONDS = 60


class Circuit:
    """Each change of state begins an era. A call reports to the era that admitted it, or not at all."""

    def __init__(self, threshold: int, first_pause: float, longest_pause: float) -> None:
        self._threshold, self._first_pause, self._longest_pause = threshold, first_pause, longest_pause
        self._lock = RLock()  # The garbage collector can close a guarded generator at any point.
        self._era = self._failures = 0
        self._state: State = "closed"
        self._next_probe = self._pause = 0.0

    @property
    def state(self) -> State:
        return "half_open" if self._state == "open" and self.wait() == 0 else self._state

    def wait(self) -> float:
        """Seconds until a call may be tried."""
        return max(self._next_probe - clock.active.now(), 0.0)

    def admit(self) -> tuple[int, bool] | None:
        """The era and whether the call is the probe, or None if it is refused."""
        with self._lock:
            if self._state == "closed":
                return self._era, False
            if self.wait() > 0:
                return None
            self._become("half_open", max(self._longest_pause, _PROBE_SECONDS))
            return self._era, True

    def report(self, era: int, healthy: bool | None) -> State | None:
        """Returns the state that this led to, if any. `healthy` is None if the call showed nothing."""
        if healthy and not self._failures:
            return None
        with self._lock:
            if era != self._era:
                return None
            probing = self._state == "half_open"
            if healthy is None:
                if probing:
                    self._become("open", 0)
                return None
            self._failures = 0 if healthy else self._failures + 1
            if healthy:
                return self._become("closed", 0) if probing else None
            if self._failures < self._threshold:
                return None
            # Most faults are brief, and each second open after one has ended fails calls that would succeed.
            self._pause = min(2 * self._pause if probing else self._first_pause, self._longest_pause)
            return self._become("open", self._pause)

    def _become(self, state: State, seconds: float) -> State:
        self._state, self._next_probe = state, clock.active.now() + seconds
        self._era += 1
        return state
