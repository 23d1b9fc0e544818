"""Keeps rejected input, redacted, so that it can be seen without server logs and sent again."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from misstep.redaction import Redactor
from misstep_ingest.rejection import Rejection
from misstep_ingest.validation import MAX_ID_LENGTH, printable
from misstep_storage.collection import Collection
from misstep_storage.contract import Documents, NotFound, Page

MAX_CONTENT_BYTES = 256 * 1024
MAX_LETTERS_PER_REQUEST = 100

_COLLECTION = "dead_letters"
_LONGEST_CAUSE = 2000


class DeadLetter(Struct, kw_only=True):
    """Input that was rejected."""

    id: str
    received_ns: int
    # otlp, sdk or file.
    source: str
    cause: str
    trace_ids: list[str]
    # JSON text. None if the input was too large to keep, or undecodable and so not safe to redact.
    content: str | None


class DeadLetters:
    """The newest letters, up to a limit."""

    def __init__(self, documents: Documents, redactor: Redactor, limit: int) -> None:
        self._documents = documents
        self._letters = Collection(documents, _COLLECTION, DeadLetter)
        self._redactor = redactor
        self._limit = limit

    def keep(self, rejections: Sequence[Rejection], source: str) -> None:
        letters = [self._letter(rejection, source) for rejection in rejections[:MAX_LETTERS_PER_REQUEST]]
        fresh = {letter.id: letter for letter in letters[: self._limit]}
        self._letters.put_many(fresh, {key: letter.trace_ids for key, letter in fresh.items()})
        if (excess := self._letters.count() - self._limit) > 0:
            oldest = [found.key for found in self._documents.page(_COLLECTION, excess + len(fresh))]
            self._letters.delete(*[key for key in oldest if key not in fresh][:excess])

    def page(self, limit: int, cursor: str | None = None) -> Page[DeadLetter]:
        """Oldest first, to the hour."""
        return self._letters.page(limit, cursor)

    def get(self, letter_id: str) -> DeadLetter:
        if letter := self._letters.get(letter_id):
            return letter
        raise NotFound(f"no dead letter has the id {letter_id}")

    def ids(self) -> list[str]:
        return [key for key, _ in self._letters.items()]

    def count(self) -> int:
        return self._letters.count()

    def delete(self, *letter_ids: str) -> None:
        self._letters.delete(*letter_ids)

    def _letter(self, rejection: Rejection, source: str) -> DeadLetter:
        cause = self._redactor.text(printable(rejection.cause[:_LONGEST_CAUSE]))
        content = self._redacted(rejection.content)
        trace_ids = [printable(trace_id[:MAX_ID_LENGTH]) for trace_id in rejection.trace_ids if trace_id]
        # The same input, resent within the hour, is one letter.
        digest = hashlib.sha256(msgspec.json.encode([cause, trace_ids, content])).hexdigest()[:12]
        return DeadLetter(
            id=f"{time.strftime('%Y%m%d%H', time.gmtime())}-{digest}",
            received_ns=time.time_ns(),
            source=source,
            cause=cause,
            trace_ids=trace_ids,
            content=content,
        )

    def _redacted(self, content: Any) -> str | None:
        if content is None:
            return None
        try:
            text = printable(json.dumps(content, ensure_ascii=False, default=msgspec.to_builtins))
            if len(text.encode()) > MAX_CONTENT_BYTES:
                return None
            plain = json.loads(text, object_hook=self._redact_attribute)
            return msgspec.json.encode(self._redactor.value(plain)).decode()
        except RecursionError, ValueError:
            return None

    def _redact_attribute(self, found: dict[str, Any]) -> dict[str, Any]:
        """OTLP keeps an attribute's name apart from its value, which hides that the value is a secret."""
        if isinstance(name := found.get("key"), str) and isinstance(held := found.get("value"), dict):
            for kind, value in held.items():
                [held[kind]] = self._redactor.value({name: value}).values()
        return found
