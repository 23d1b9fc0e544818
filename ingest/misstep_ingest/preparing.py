"""Makes input ready to store: decode, validate, redact and price."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from misstep.assembly import split_by_trace
from misstep.model import Fragment, Step, TraceInfo, Update
from misstep.redaction import Redactor
from misstep_ingest.batches import read_batch
from misstep_ingest.otlp.json import is_export_request
from misstep_ingest.otlp.requests import read_request
from misstep_ingest.pricing import Pricer
from misstep_ingest.rejection import Rejection
from misstep_ingest.settings import IngestSettings
from misstep_ingest.validation import MAX_ID_LENGTH, check_fragment
from misstep_ingest.values import load_json

Form = Literal["batch", "otlp-json", "otlp-protobuf"]


class Prepared(Struct):
    """What can be stored of some input, and why the rest cannot."""

    fragments: list[Fragment]
    rejections: list[Rejection]
    # sdk, otlp or file.
    source: str
    # Nothing could be made of it, and the one rejection says why.
    unreadable: bool = False
    sender: str | None = None
    drops: dict[str, int] = {}


class Preparer:
    """Preparing its own output again changes nothing, so workers may repeat what a server did."""

    def __init__(self, redactor: Redactor, settings: IngestSettings) -> None:
        self.redactor = redactor
        self.settings = settings
        self._pseudonym = lru_cache(maxsize=4096)(redactor.pseudonym)
        self._pricer = Pricer(settings.prices)

    def request(self, body: bytes, form: Form) -> Prepared:
        try:
            if form == "batch":
                return self._batch(body)
            return self._otlp(load_json(body or b"{}") if form == "otlp-json" else body)
        except ValueError as error:
            rejection = Rejection(f"{error} (a request of {len(body)} bytes)")
            return Prepared([], [rejection], "sdk" if form == "batch" else "otlp", unreadable=True)

    def decoded(self, content: Any) -> Prepared:
        """From the decoded JSON of either kind of request. Raises `ValueError` if it is neither."""
        return self._otlp(content) if is_export_request(content) else self._batch(content)

    def parts(
        self, steps: Iterable[Step], updates: Iterable[Update], source: str, earlier: Iterable[Rejection] = ()
    ) -> Prepared:
        """Takes the steps over, and changes them in place."""
        prepared = Prepared([], list(earlier), source)
        for fragment in split_by_trace(steps, updates):
            checked, rejections = check_fragment(fragment, self.settings)
            prepared.rejections += rejections
            if checked.steps or checked.updates:
                self._redact_and_price(checked)
                prepared.fragments.append(checked)
        return prepared

    def _batch(self, data: bytes | dict[str, Any]) -> Prepared:
        batch, rejections = read_batch(data)
        prepared = self.parts(batch.steps, batch.updates, "sdk", rejections)
        prepared.sender, prepared.drops = batch.sender, batch.drops
        return prepared

    def _otlp(self, request: Any) -> Prepared:
        steps, rejections = read_request(request)
        return self.parts(steps, (), "otlp", rejections)

    def _redact_and_price(self, fragment: Fragment) -> None:
        for step in fragment.steps:
            if step.usage and step.model:
                self._pricer.price(step.usage, step.model, step.start_ns)
            if step.trace:
                self._pseudonymise(step.trace)
            self.redactor.step(step)
        for update in fragment.updates:
            self._pseudonymise(update.trace)
            self.redactor.info(update.trace)
            update.extra = self.redactor.value(update.extra)

    def _pseudonymise(self, info: TraceInfo) -> None:
        if info.user_id:
            info.user_id = self._pseudonym(info.user_id[: 4 * MAX_ID_LENGTH])
        if info.session_id:
            info.session_id = self._pseudonym(info.session_id[: 4 * MAX_ID_LENGTH])
