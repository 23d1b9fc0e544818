"""The one way into the store: validate, sanitise, redact, price, write."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

from msgspec import Struct

from misstep.assembly import split_by_trace
from misstep.model import Fragment, Step, TraceInfo, Update
from misstep.redaction import Redactor
from misstep_ingest import metrics
from misstep_ingest.batches import read_batch
from misstep_ingest.dead_letters import DeadLetters
from misstep_ingest.drops import DropLedger
from misstep_ingest.otlp.json import is_export_request
from misstep_ingest.otlp.requests import read_request
from misstep_ingest.pricing import Pricer
from misstep_ingest.rejection import Rejection
from misstep_ingest.settings import IngestSettings
from misstep_ingest.validation import MAX_ID_LENGTH, check_fragment, printable
from misstep_ingest.values import load_json
from misstep_storage.contract import BadRequest, Documents, Sink

_TURN_SECONDS = 0.1


class Receipt(Struct):
    """How many steps are durable, and the cause for each part that was rejected."""

    accepted: int
    rejected: list[str]


class Pipeline:
    """Running it again on its own output changes nothing, so workers may repeat what a server did.

    Each `accept` method returns once the good steps are durable, or raises `StoreUnavailable`. Bad steps
    become dead letters. A request that cannot be read at all becomes one too, and raises `BadRequest`.
    """

    def __init__(
        self, sink: Sink, documents: Documents, redactor: Redactor, settings: IngestSettings
    ) -> None:
        self.settings = settings
        self.dead_letters = DeadLetters(documents, redactor, settings.max_dead_letters)
        self.drops = DropLedger(documents)
        self._sink = sink
        self._redactor = redactor
        self._pseudonym = lru_cache(maxsize=4096)(redactor.pseudonym)
        self._pricer = Pricer(settings.prices)
        self._computing = Lock()

    def accept(self, fragments: Sequence[Fragment], source: str = "file") -> Receipt:
        """Takes the fragments over: their steps are changed in place."""
        steps = [step for fragment in fragments for step in fragment.steps]
        updates = [update for fragment in fragments for update in fragment.updates]
        return self._report(self._write(*self._checked(steps, updates)), source)

    def accept_batch(self, body: bytes) -> Receipt:
        """Takes the JSON of a `Batch`."""
        with self._turn():
            try:
                batch, rejections = read_batch(body)
            except ValueError as error:
                raise self._undecodable(error, body, "sdk") from None
            checked = self._checked(batch.steps, batch.updates, rejections)
        receipt = self._report(self._write(*checked), "sdk")
        if batch.sender and batch.drops:
            self.drops.record(batch.sender, batch.drops)
        return receipt

    def accept_otlp(self, body: bytes, *, is_json: bool) -> Receipt:
        """Takes an OTLP export request."""
        with self._turn():
            try:
                steps, rejections = read_request(load_json(body or b"{}") if is_json else body)
            except ValueError as error:
                raise self._undecodable(error, body, "otlp") from None
            checked = self._checked(steps, (), rejections)
        return self._report(self._write(*checked), "otlp")

    def replay(self, letter_id: str, corrected: Any = None) -> Receipt:
        """Sends a dead letter again, or its corrected content. The letter goes once all of it is stored."""
        letter = self.dead_letters.get(letter_id)
        if corrected is None and letter.content is None:
            return Receipt(0, [f"its content was not kept: {letter.cause}"])
        content = load_json(letter.content or "") if corrected is None else corrected
        try:
            if is_export_request(content):
                steps, rejections = read_request(content)
                checked = self._checked(steps, (), rejections)
            else:
                batch, rejections = read_batch(content)
                checked = self._checked(batch.steps, batch.updates, rejections)
            accepted, rejections = self._write(*checked)
        except ValueError as error:
            return Receipt(0, [str(error)])
        if not rejections:
            self.dead_letters.delete(letter_id)
        return Receipt(accepted, [rejection.cause for rejection in rejections])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Requests compute one after another, so that one computes while another is written.

        Sharing the interpreter, they would finish together and leave it idle. A long one is not waited out.
        """
        taken = self._computing.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if taken:
                self._computing.release()

    def _checked(
        self, steps: Iterable[Step], updates: Iterable[Update], earlier: Iterable[Rejection] = ()
    ) -> tuple[list[Fragment], list[Rejection]]:
        rejections, ready = list(earlier), []
        for fragment in split_by_trace(steps, updates):
            checked, rejected = check_fragment(fragment, self.settings)
            rejections += rejected
            if checked.steps or checked.updates:
                self._prepare(checked)
                ready.append(checked)
        return ready, rejections

    def _write(self, ready: list[Fragment], rejections: list[Rejection]) -> tuple[int, list[Rejection]]:
        if ready:
            with metrics.WRITE_SECONDS.time():
                self._sink.write(ready)
        return sum(len(fragment.steps) for fragment in ready), rejections

    def _prepare(self, fragment: Fragment) -> None:
        for step in fragment.steps:
            if step.usage and step.model:
                self._pricer.price(step.usage, step.model, step.start_ns)
            if step.trace:
                self._pseudonymise(step.trace)
            self._redactor.step(step)
        for update in fragment.updates:
            self._pseudonymise(update.trace)
            self._redactor.info(update.trace)
            update.extra = self._redactor.value(update.extra)

    def _pseudonymise(self, info: TraceInfo) -> None:
        if info.user_id:
            info.user_id = self._pseudonym(info.user_id[: 4 * MAX_ID_LENGTH])
        if info.session_id:
            info.session_id = self._pseudonym(info.session_id[: 4 * MAX_ID_LENGTH])

    def _report(self, written: tuple[int, list[Rejection]], source: str) -> Receipt:
        accepted, rejections = written
        metrics.ACCEPTED.labels(source).inc(accepted)
        if rejections:
            metrics.REJECTED.labels(source).inc(len(rejections))
            self.dead_letters.keep(rejections, source)
        return Receipt(accepted, [printable(rejection.cause) for rejection in rejections])

    def _undecodable(self, error: ValueError, body: bytes, source: str) -> BadRequest:
        rejection = Rejection(f"{error} (a request of {len(body)} bytes)")
        return BadRequest(self._report((0, [rejection]), source).rejected[0])
