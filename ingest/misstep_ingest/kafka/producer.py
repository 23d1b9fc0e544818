"""Writes to the topics, and returns only once Kafka has everything."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import msgspec
from kafka import KafkaProducer

from misstep.model import Batch, Fragment
from misstep_ingest.kafka.client import Client
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics

_USUAL_MESSAGE_BYTES = 512 * 1024
_DELIVERY_SECONDS = 8
_IDS_A_MESSAGE = 200


class Producer:
    """A `Sink`. Safe to share between threads."""

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self._settings = settings
        self._topics = topics
        self._message_bytes = min(_USUAL_MESSAGE_BYTES, settings.max_message_bytes // 2)
        self._producer = Client(self._connect, lambda producer: producer.close(timeout=0))

    def write(self, fragments: Sequence[Fragment]) -> None:
        """Keyed by trace id, so that one worker gets all of a trace."""
        messages = ((f.trace_id.encode(), value) for f in fragments for value in self._values(f))
        self._send(self._settings.topic, messages)

    def announce_changed(self, trace_ids: Iterable[str]) -> None:
        """Tells the graph's consumers which traces to read again."""
        batches = batched(trace_ids, _IDS_A_MESSAGE)
        self._send(self._settings.graph_topic, ((None, msgspec.json.encode(ids)) for ids in batches))

    def divert(self, records: Iterable[object]) -> None:
        self._send(self._settings.dead_letter_topic, ((None, msgspec.json.encode(item)) for item in records))

    def close(self) -> None:
        self._producer.close()

    def _values(self, fragment: Fragment) -> Iterator[bytes]:
        """Halves the fragment until each message is of the usual size, or is a single step."""
        steps, updates = fragment.steps, fragment.updates
        value = msgspec.json.encode(Batch(steps=steps, updates=updates))
        if len(value) <= self._message_bytes or len(steps) + len(updates) == 1:
            yield value
            return
        step_half, update_half = (len(steps) + 1) // 2, len(updates) // 2
        yield from self._values(Fragment(fragment.trace_id, steps[:step_half], updates[:update_half]))
        yield from self._values(Fragment(fragment.trace_id, steps[step_half:], updates[update_half:]))

    def _send(self, topic: str, messages: Iterable[tuple[bytes | None, bytes]]) -> None:
        with self._producer.use() as producer:
            for receipt in [producer.send(topic, value, key) for key, value in messages]:
                receipt.get(_DELIVERY_SECONDS + 2)

    def _connect(self) -> KafkaProducer:
        self._topics.create()
        return KafkaProducer(
            **self._settings.client_options(),
            acks="all",
            compression_type="zstd",
            batch_size=self._message_bytes,
            linger_ms=5,
            max_request_size=self._settings.max_message_bytes,
            max_block_ms=5000,
            request_timeout_ms=5000,
            delivery_timeout_ms=_DELIVERY_SECONDS * 1000,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
