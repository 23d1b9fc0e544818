"""The queue between the host's threads and the one thread that sends."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from hashlib import sha256
from pathlib import Path
from queue import Empty, SimpleQueue

from msgspec import Raw

from misstep import faults
from misstep.delivery.courier import Courier
from misstep.delivery.parcel import PARCEL_BYTES, Parcel, Transport
from misstep.delivery.sealing import Sealer
from misstep.delivery.spool import Spool
from misstep.model import Step, Update
from misstep.recorder import Run
from misstep.settings import Settings

THREAD_NAME = "misstep-sender"
_INTERVAL = 0.5
_FLUSH_POLL = 0.25
# How much a caller moves to disk at once when the queue is full: a few milliseconds of work.
_SPILL_BYTES = 256 * 1024


class Sender:
    """A caller only appends to the queue. If it outruns the thread, it moves the overflow to the spool.

    `may_vanish` is for child processes, which are often ended without any hook being run. There, each run
    goes to the spool as it ends.
    """

    def __init__(self, settings: Settings, may_vanish: bool) -> None:
        self._settings = settings
        self._limit = settings["queue_bytes"]
        self._sealer = Sealer(settings)
        self._may_vanish = may_vanish
        self._start_empty()
        self._start_thread()

    def _start_empty(self) -> None:
        self._queue: deque[tuple[Step | Update, int]] = deque()
        self._bytes = self._wake_at = self._dropped_at_flush = 0
        # Both are re-entrant, since the garbage collector can end a generator's step at any point.
        self._sealing = threading.RLock()
        self._signals: SimpleQueue[threading.Event | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._closed = False
        endpoint = self._settings["endpoint"].rstrip("/")
        folder = Path(self._settings["state_dir"], "spool-1")
        spool = Spool(folder / sha256(endpoint.encode()).hexdigest()[:16], self._settings["spool_bytes"])
        self._courier = Courier(_open_transport(self._settings), spool)

    def add(self, item: Step | Update, size: int, run: Run | None = None) -> None:
        self._bytes += size  # First, so that another thread's flush never finds more queued than counted.
        self._queue.append((item, size))
        if self._bytes > self._wake_at:
            self._wake_at = self._limit
            self._wake()
            if self._bytes > self._limit:
                self._spill(self._bytes - self._limit + _SPILL_BYTES)
        if self._may_vanish and isinstance(item, Update):
            self._spill(self._bytes)

    def end_run(self, run: Run) -> None:
        if self._may_vanish:
            self._spill(self._bytes)
            self._start_thread()

    def flush(self, timeout: float) -> bool:
        delivered = self._await_delivery(timeout, patient=True)
        dropped, self._dropped_at_flush = self._dropped_at_flush, self._courier.drops.total()
        return delivered and dropped == self._dropped_at_flush

    def close(self) -> None:
        self._await_delivery(self._settings["exit_timeout"], patient=False)
        self._closed = True
        with self._sealing:
            self._spill(self._bytes)
            self._courier.keep_unfinished()
        self._signals.put(None)
        if self._thread:
            self._thread.join(0.1)

    def after_fork(self) -> None:
        self._may_vanish = True
        self._start_empty()

    def _start_thread(self) -> None:
        if self._thread is None:
            with self._sealing, suppress(RuntimeError):  # No thread can start while the interpreter exits.
                if self._thread is None:
                    thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
                    Context().run(thread.start)
                    self._thread = thread

    def _wake(self, when_delivered: threading.Event | None = None) -> None:
        self._start_thread()
        self._signals.put(when_delivered)

    def _await_delivery(self, timeout: float, patient: bool) -> bool:
        """An impatient wait ends at the first failure: an exit should not linger on a server that is down."""
        deadline = time.monotonic() + timeout
        failures = self._courier.failures
        while True:
            delivered = threading.Event()
            self._wake(delivered)
            # Each signal is one more attempt, so a new one is sent only after this one has failed.
            while not delivered.wait(max(0, min(_FLUSH_POLL, deadline - time.monotonic()))):
                if time.monotonic() >= deadline or self._thread is None:
                    return False
                if self._courier.paused:
                    break
            else:
                return True
            if not patient and self._courier.failures > failures:
                return False

    def _run(self) -> None:
        waiting: list[threading.Event] = []
        while not self._closed:
            with suppress(Empty):
                signals = [self._signals.get(timeout=_INTERVAL)]
                signals += [self._signals.get() for _ in range(self._signals.qsize())]
                if asking := [signal for signal in signals if signal]:
                    waiting = waiting[-1000:] + asking
                    self._courier.hurry()
            if not self._closed and self._deliver_backlog(urgent=bool(waiting)):
                while waiting:
                    waiting.pop().set()
        self._courier.transport.close()

    @faults.shielded
    def _deliver_backlog(self, urgent: bool) -> bool:
        """Whether all that was waiting at the start has been acknowledged."""
        courier = self._courier
        parcels = self._parcels(self._bytes)
        while not self._closed:
            with self._sealing:
                parcel = courier.in_flight = next(parcels, None)
            if parcel is None:
                break
            courier.deliver(parcel)
        courier.spool.scan(now=urgent)
        spooled = len(courier.spool)
        while spooled > 0 and not self._closed and (sent := courier.deliver_spooled()):
            spooled -= sent
        courier.report_drops()
        self._wake_at = min(PARCEL_BYTES, self._limit)
        return spooled <= 0

    def _spill(self, amount: int) -> None:
        with self._sealing:
            for parcel in self._parcels(amount):
                self._courier.keep(parcel)

    def _parcels(self, amount: int) -> Iterator[Parcel]:
        """Seals about `amount` bytes from the front of the queue. Advance it under the sealing lock."""
        while amount > 0 and self._queue:
            parcel, room = Parcel(), PARCEL_BYTES
            while amount > 0 and self._queue:
                if self._queue[0][1] > room and parcel.count:
                    break
                item, size = self._queue.popleft()
                sealed = self._sealer.seal(item)
                room -= len(sealed) + 1
                if room < 0 and parcel.count:  # Its size was only an estimate.
                    self._queue.appendleft((item, size))
                    break
                (parcel.steps if isinstance(item, Step) else parcel.updates).append(Raw(sealed))
                self._bytes -= size
                amount -= size
            yield parcel


def _open_transport(settings: Settings) -> Transport:
    endpoint = settings["endpoint"]
    if endpoint.startswith("kafka://"):
        from misstep.delivery.kafka import KafkaTransport

        return KafkaTransport(endpoint, settings["kafka"], settings["compress"])
    from misstep.delivery.http import HttpTransport

    return HttpTransport(endpoint, settings["api_key"], settings["compress"])
