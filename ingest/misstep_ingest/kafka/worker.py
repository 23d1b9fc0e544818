"""What a worker does with a batch of steps."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from misstep.model import Fragment
from misstep_ingest.kafka.consumer import Delivery
from misstep_ingest.kafka.producer import Producer
from misstep_ingest.pipeline import Pipeline
from misstep_ingest.rejection import Rejection
from misstep_storage.contract import PARTITIONS, BadRequest, Sink, StoreUnavailable

MAX_CRASHES_A_MINUTE = 20

_SWEEP_SECONDS = 2.0
_DIAGNOSIS_SECONDS = 20.0
_BACKLOG_SECONDS = 1.0
# Bounds the memory that a batch of large messages takes once decoded.
_WRITE_BYTES = 16 * 2**20

log = logging.getLogger(__name__)


class Poison(Struct):
    """A record of the dead-letter topic. It points at the message, whose text may not be safe to copy."""

    topic: str
    partition: int
    offset: int
    cause: str


class _Gathered(list[Fragment]):
    """A sink that holds what the pipeline passes, so that many messages make one bulk write."""

    def write(self, fragments: Sequence[Fragment]) -> None:
        self.extend(fragments)


class StepWorker:
    """Validates and redacts each message, stores the steps, diagnoses, and tells the graph."""

    def __init__(
        self,
        store: Sink,
        pipeline_into: Callable[[Sink], Pipeline],
        producer: Producer,
        diagnose_batch: Callable[[Sequence[int]], int],
    ) -> None:
        self._store = store
        self._gathered = _Gathered()
        self._pipeline = pipeline_into(self._gathered)
        self._producer = producer
        self._diagnose_batch = diagnose_batch
        self._swept_at = 0.0
        self._crashes: deque[float] = deque(maxlen=MAX_CRASHES_A_MINUTE)

    def handle(self, delivery: Delivery) -> None:
        changed, poisons = self._store_steps(delivery.messages)
        if delivery.owned and (changed or time.monotonic() - self._swept_at > _SWEEP_SECONDS):
            self._diagnose_share(delivery, len(changed))
        if delivery.messages:
            self._producer.announce_changed(sorted(changed))
            self._producer.divert(poisons)

    def _diagnose_share(self, delivery: Delivery, changed: int) -> None:
        """The marks in the store say what is due, so this also finishes what a dead worker left."""
        partitions = [p for p in range(PARTITIONS) if p % delivery.partition_count in delivery.owned]
        began, done = time.monotonic(), 0
        try:
            while count := self._diagnose_batch(partitions):
                done += count
                # An older backlog, such as an upgrade's, gets short turns, or steps would expire in Kafka.
                if time.monotonic() - began > (_DIAGNOSIS_SECONDS if done < changed else _BACKLOG_SECONDS):
                    return
        except StoreUnavailable as error:
            log.warning("diagnosis waits, and will try again: %s", error)
        self._swept_at = time.monotonic()

    def _store_steps(self, messages: Sequence[Any]) -> tuple[set[str], list[Poison]]:
        changed: set[str] = set()
        poisons, size = [], 0
        self._gathered.clear()
        for message in messages:
            if cause := self._accept(message.value or b""):
                poisons.append(Poison(message.topic, message.partition, message.offset, cause))
            size += len(message.value or b"")
            if size > _WRITE_BYTES or message is messages[-1]:
                self._store.write(self._gathered)
                changed.update(fragment.trace_id for fragment in self._gathered)
                self._gathered.clear()
                size = 0
        return changed, poisons

    def _accept(self, value: bytes) -> str | None:
        """Why the message, or part of it, can never be stored."""
        try:
            rejected = self._pipeline.accept_request(value, "batch").rejected
        except BadRequest:
            return "not a readable batch"
        except StoreUnavailable:
            raise
        except Exception as error:
            # This is Misstep's own fault. Many of them mean a bad release, which should stop, not divert.
            self._crashes.append(now := time.monotonic())
            if len(self._crashes) == MAX_CRASHES_A_MINUTE and now - self._crashes[0] < 60:
                raise
            log.exception("a message could not be processed")
            cause = f"the worker raised {type(error).__name__}"
            self._pipeline.dead_letters.keep([Rejection(cause)], "sdk")
            return cause
        return f"{len(rejected)} of its steps are not valid" if rejected else None
