"""Decides, before any work is done, whether a request is taken now, later or never."""

import time
import zlib
from collections.abc import Callable

from misstep_ingest.settings import IngestSettings

# zlib's code for a gzip or zlib header, whichever is there.
_ANY_HEADER = 32 + zlib.MAX_WBITS


class Refusal(Exception):
    """A request is turned away with an HTTP status. Senders retry after 429 and 503."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Admission:
    """Holds senders to a rate, and the server to a bounded amount of waiting input. For one thread."""

    def __init__(self, settings: IngestSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._waiting_bytes = 0
        # When the steps taken so far will have been paid for at the allowed rate.
        self._paid_at = 0.0

    def admit(self) -> None:
        """Allows a burst of one second's steps."""
        if self._paid_at > self._clock() + 1:
            limit = self._settings.max_steps_per_second
            raise Refusal(429, f"more than {limit} steps a second (MISSTEP_MAX_STEPS_PER_SECOND)")

    def charge(self, steps: int) -> None:
        self._paid_at = max(self._paid_at, self._clock()) + steps / self._settings.max_steps_per_second

    def hold(self, more: int, held: int) -> None:
        """Makes room for more bytes of a request that holds `held`. A request alone always fits."""
        check_size(held + more, self._settings)
        if self._waiting_bytes > held and self._waiting_bytes + more > self._settings.max_waiting_bytes:
            raise Refusal(503, "too much input is waiting to be written (MISSTEP_MAX_WAITING_BYTES)")
        self._waiting_bytes += more

    def release(self, held: int) -> None:
        self._waiting_bytes -= held


def check_size(size: int, settings: IngestSettings) -> None:
    if size > settings.max_request_bytes:
        limit = settings.max_request_bytes
        raise Refusal(413, f"the request is larger than {limit} bytes, inflated (MISSTEP_MAX_REQUEST_BYTES)")


def inflate(body: bytes, encoding: str, settings: IngestSettings) -> bytes:
    """Stops at the size limit, however much more the body would give."""
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise Refusal(415, f"the content encoding {encoding[:40]!r} is not supported; use gzip or none")
    inflated = bytearray()
    for _ in range(1000):  # A gzip stream may be several members, one after another.
        member = zlib.decompressobj(_ANY_HEADER)
        try:
            inflated += member.decompress(body, settings.max_request_bytes + 1 - len(inflated))
        except zlib.error as error:
            raise Refusal(400, f"the body is not valid {encoding}: {error}") from None
        check_size(len(inflated), settings)
        if not member.eof:
            raise Refusal(400, f"the {encoding} body is cut short")
        if not (body := member.unused_data):
            return bytes(inflated)
    raise Refusal(400, "the gzip body has more than 1000 members")
