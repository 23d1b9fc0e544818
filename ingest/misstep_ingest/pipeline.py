"""The one way into the store: what is prepared is written, and what is rejected is kept."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from misstep.model import Fragment
from misstep_ingest import metrics
from misstep_ingest.dead_letters import DeadLetters
from misstep_ingest.drops import DropLedger
from misstep_ingest.preparing import Form, Prepared, Preparer
from misstep_ingest.validation import printable
from misstep_ingest.values import load_json
from misstep_storage.contract import BadRequest, Documents, Sink


class Receipt(Struct):
    """How many steps are durable, and the cause for each part that was rejected."""

    accepted: int
    rejected: list[str]


class Written(Struct):
    """What became of one request. It may pass to the process whose metrics are scraped."""

    receipt: Receipt
    source: str
    seconds: float
    unreadable: bool = False
    new_drops: int = 0

    def acknowledge(self) -> Receipt:
        """Counts the request in this process's metrics. Raises `BadRequest` if none of it could be read."""
        metrics.ACCEPTED.labels(self.source).inc(self.receipt.accepted)
        metrics.REJECTED.labels(self.source).inc(len(self.receipt.rejected))
        metrics.SENDER_DROPS.inc(self.new_drops)
        if self.unreadable:
            raise BadRequest(self.receipt.rejected[0])
        if self.receipt.accepted:
            metrics.WRITE_SECONDS.observe(self.seconds)
        return self.receipt


class Pipeline:
    """Each `accept` method returns once the good steps are durable, or raises `StoreUnavailable`.

    Bad steps become dead letters. A request that cannot be read at all becomes one too, and raises
    `BadRequest`.
    """

    def __init__(self, sink: Sink, documents: Documents, preparer: Preparer) -> None:
        self.preparer = preparer
        self.dead_letters = DeadLetters(documents, preparer.redactor, preparer.settings.max_dead_letters)
        self.drops = DropLedger(documents)
        self._sink = sink

    def accept(self, fragments: Sequence[Fragment]) -> Receipt:
        """Takes the fragments over: their steps are changed in place."""
        steps = [step for fragment in fragments for step in fragment.steps]
        updates = [update for fragment in fragments for update in fragment.updates]
        return self.write(self.preparer.parts(steps, updates, "file")).acknowledge()

    def accept_request(self, body: bytes, form: Form) -> Receipt:
        return self.write(self.preparer.request(body, form)).acknowledge()

    def write(self, prepared: Prepared) -> Written:
        began = time.perf_counter()
        written = Written(self._store_steps(prepared), prepared.source, time.perf_counter() - began)
        written.unreadable = prepared.unreadable
        if prepared.rejections:
            self.dead_letters.keep(prepared.rejections, prepared.source)
        if prepared.sender and prepared.drops:
            written.new_drops = self.drops.record(prepared.sender, prepared.drops)
        return written

    def replay(self, letter_id: str, corrected: Any = None) -> Receipt:
        """Sends a dead letter again, or its corrected content. The letter goes once all of it is stored."""
        letter = self.dead_letters.get(letter_id)
        if corrected is None and letter.content is None:
            return Receipt(0, [f"its content was not kept: {letter.cause}"])
        content = load_json(letter.content or "") if corrected is None else corrected
        try:
            prepared = self.preparer.decoded(content)
        except ValueError as error:
            return Receipt(0, [str(error)])
        receipt = self._store_steps(prepared)
        if not receipt.rejected:
            self.dead_letters.delete(letter_id)
        return receipt

    def _store_steps(self, prepared: Prepared) -> Receipt:
        if prepared.fragments:
            self._sink.write(prepared.fragments)
        return Receipt(
            sum(len(fragment.steps) for fragment in prepared.fragments),
            [printable(rejection.cause) for rejection in prepared.rejections],
        )
