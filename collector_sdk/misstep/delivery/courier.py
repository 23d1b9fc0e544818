"""Gets parcels to the server: sends, backs off, spools, and counts whatever is lost."""

import os
import time
from collections import Counter
from random import Random

from misstep import faults
from misstep.delivery.parcel import Parcel, Refused, Transport, TryLater
from misstep.delivery.spool import Spool

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0
_LONGEST_RETRY_AFTER = 300.0


class Courier:
    """Only `keep` and `keep_unfinished` may be called from outside the sending thread."""

    def __init__(self, transport: Transport, spool: Spool) -> None:
        self.transport, self.spool = transport, spool
        self.drops: Counter[str] = Counter()
        self.failures = 0
        self._reported: dict[str, int] = {}
        self._name = os.urandom(8).hex()
        # Taken from the queue, and not yet acknowledged or spooled.
        self.in_flight: Parcel | None = None
        self._resume_at = self._forbidden_until = 0.0
        self._jitter = Random()

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._resume_at

    def hurry(self) -> None:
        """Cuts a pause short, unless the server asked for it."""
        self._resume_at = self._forbidden_until

    def deliver(self, parcel: Parcel) -> None:
        """Sends the parcel now if it can, and spools it if not."""
        if self.paused or not self._try([parcel]):
            self.keep(parcel)
        self.in_flight = None

    def deliver_spooled(self) -> int:
        """Sends the oldest spooled entries as one parcel, and returns how many are now gone."""
        if self.paused or not self.spool:
            return 0
        entries, parcels = self.spool.oldest()
        readable = [parcel for parcel in parcels if parcel is not None]
        merged = Parcel(
            steps=[step for parcel in readable for step in parcel.steps],
            updates=[update for parcel in readable for update in parcel.updates],
        )
        if not self._try([merged, *(parcel for parcel in readable if parcel.drops)]):
            self.spool.postpone(entries)
            return 0
        self.spool.remove(entries)
        self._drop("damaged_spool_file", len(parcels) - len(readable), "A spool file could not be read.")
        return len(entries)

    def report_drops(self) -> None:
        report = self._unreported_drops()
        if report and not self.paused and self._try([report]):
            self._reported = report.drops

    def keep(self, parcel: Parcel) -> None:
        if not self.spool.put(parcel):
            self._drop("spool_full", parcel.count, "The spool is full, so new steps are being dropped.")

    def keep_unfinished(self) -> None:
        """Before exit, spools the parcel that awaits its answer, and the drops not yet reported."""
        if parcel := self.in_flight:
            self.keep(parcel)
        if report := self._unreported_drops():
            self.keep(report)
            self._reported = report.drops

    def _unreported_drops(self) -> Parcel | None:
        drops = dict(self.drops)
        return Parcel(sender=self._name, drops=drops) if drops != self._reported else None

    def _try(self, parcels: list[Parcel]) -> bool:
        try:
            for parcel in parcels:
                if parcel.count or parcel.drops:
                    self._send(parcel)
        except Exception as error:
            faults.warn_once(
                f"send {type(error)}", f"Steps could not be sent, and are kept for later: {error}"
            )
            asked = min(error.retry_after, _LONGEST_RETRY_AFTER) if isinstance(error, TryLater) else 0.0
            pause = min(_FIRST_PAUSE * 2 ** min(self.failures, 10), _LONGEST_PAUSE)
            self.failures += 1
            self._forbidden_until = time.monotonic() + asked
            self._resume_at = self._forbidden_until + pause * self._jitter.uniform(0.5, 1)
            return False
        self.failures = 0
        return True

    def _send(self, parcel: Parcel, is_whole: bool = True) -> None:
        try:
            self.transport.send(parcel)
        except Refused as refusal:
            if is_whole:
                # What refuses an empty parcel too, as a TLS port does plain HTTP, says nothing of the steps.
                self.transport.send(Parcel())
            if parcel.count > 1:
                for half in parcel.halves():
                    self._send(half, is_whole=False)
            else:
                self._drop("refused", parcel.count, f"The server refused a step: {refusal}")

    def _drop(self, reason: str, count: int, explanation: str) -> None:
        if count:
            self.drops[reason] += count
            faults.warn_once(reason, explanation)
