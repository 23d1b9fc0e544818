"""The one way into the store: what is prepared is priced and written, and what is rejected is kept."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from misstep.model import Fragment
from misstep_ingest import metrics
from misstep_ingest.dead_letters import DeadLetters
from misstep_ingest.drops import DropLedger
from misstep_ingest.preparing import Prepared, Preparer
from misstep_ingest.pricing import Pricer
from misstep_ingest.validation import printable
from misstep_ingest.values import load_json
from misstep_storage.contract import BadRequest, Documents, Sink


class Receipt(Struct):
    """How many steps are durable, and the cause for each part that was rejected."""

    accepted: int
    rejected: list[str]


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
        self._pricer = Pricer(preparer.settings.prices)

    def accept(self, fragments: Sequence[Fragment]) -> Receipt:
        """Takes the fragments over: their steps are changed in place."""
        steps = [step for fragment in fragments for step in fragment.steps]
        updates = [update for fragment in fragments for update in fragment.updates]
        return self.accept_prepared(self.preparer.parts(steps, updates, "file"))

    def accept_batch(self, body: bytes) -> Receipt:
        """Takes the JSON of a `Batch`."""
        return self.accept_prepared(self.preparer.request(body, "batch"))

    def accept_otlp(self, body: bytes, *, is_json: bool) -> Receipt:
        """Takes an OTLP export request."""
        return self.accept_prepared(self.preparer.request(body, "otlp-json" if is_json else "otlp-protobuf"))

    def accept_prepared(self, prepared: Prepared) -> Receipt:
        receipt = self._write(prepared)
        metrics.ACCEPTED.labels(prepared.source).inc(receipt.accepted)
        if prepared.rejections:
            metrics.REJECTED.labels(prepared.source).inc(len(prepared.rejections))
            self.dead_letters.keep(prepared.rejections, prepared.source)
        if prepared.unreadable:
            raise BadRequest(receipt.rejected[0])
        if prepared.sender and prepared.drops:
            self.drops.record(prepared.sender, prepared.drops)
        return receipt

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
        receipt = self._write(prepared)
        if not receipt.rejected:
            self.dead_letters.delete(letter_id)
        return receipt

    def _write(self, prepared: Prepared) -> Receipt:
        steps = [step for fragment in prepared.fragments for step in fragment.steps]
        for step in steps:
            if step.usage and step.model:
                self._pricer.price(step.usage, step.model, step.start_ns)
        if prepared.fragments:
            with metrics.WRITE_SECONDS.time():
                self._sink.write(prepared.fragments)
        return Receipt(len(steps), [printable(rejection.cause) for rejection in prepared.rejections])
