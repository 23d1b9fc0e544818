"""Concurrency slots, so that one busy caller cannot take them all."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Self

from misstep.guards.errors import Unavailable, require
from misstep.guards.frames import Frame, note
from misstep.guards.guard import BlockGuard
from misstep.guards.partitions import Partitions, Per
from misstep.guards.waiting import Signal


class Pool:
    """A semaphore that threads and the tasks of any loop can share. First come, first served."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._queue: deque[Signal] = deque()
        # Re-entrant, since the garbage collector can close a generator that holds a slot at any point.
        self._lock = RLock()

    def take(self) -> Signal | None:
        """None if a slot was free; otherwise a place in the queue."""
        with self._lock:
            signal = None if self._free else Signal()
            if signal and not self._free:  # Making it may have set off a collection.
                self._queue.append(signal)
                return signal
            self._free -= 1
            return None

    def release(self) -> None:
        with self._lock:
            if not self._queue:
                self._free += 1
                return
            signal = self._queue.popleft()
        signal.send()

    def withdraw(self, signal: Signal) -> None:
        with self._lock:
            if signal in self._queue:
                self._queue.remove(signal)
                return
        self.release()  # The slot came just as its waiter gave up.


class Slot(Frame):
    def __init__(self, pool: Pool, name: str, wait: float) -> None:
        self._pool, self._name, self._wait = pool, name, wait

    def __enter__(self) -> Self:
        Frame.__enter__(self)
        if signal := self._pool.take():
            with self._queueing(signal):
                self._require(signal.wait(self._wait))
        return self

    async def __aenter__(self) -> Self:
        Frame.__enter__(self)
        if signal := self._pool.take():
            with self._queueing(signal):
                self._require(await signal.wait_async(self._wait))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave()
        self._pool.release()

    @contextmanager
    def _queueing(self, signal: Signal) -> Iterator[None]:
        note("bulkhead_queued", of=self._name)
        try:
            yield
        except BaseException:
            self.leave()
            self._pool.withdraw(signal)
            raise

    def _require(self, got_slot: bool) -> None:
        if not got_slot:
            note("bulkhead_refused", of=self._name)
            raise Unavailable(f"{self._name} is unavailable: all its slots are busy.")


class Bulkhead(BlockGuard[Slot]):
    def __init__(self, slots: int, wait: float, per: Per, name: str | None) -> None:
        super().__init__()
        require("slots", slots, 1, whole=True)
        require("wait", wait, 0)
        self._name, self._wait = name, wait
        self._pools = Partitions(per, lambda: Pool(slots)).or_named(name, slots)

    def _frame(self, name: str | None) -> Slot:
        return Slot(self._pools.mine(), self._name or name or "The block", self._wait)


def bulkhead(slots: int, *, wait: float = 10, per: Per = "process", name: str | None = None) -> Bulkhead:
    """Lets `slots` calls run at once. Another waits up to `wait` seconds, then gets `Unavailable`."""
    return Bulkhead(slots, wait, per, name)
