"""Reads a topic in batches, and commits a batch only after it has been handled."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kafka import KafkaConsumer
from kafka.structs import OffsetAndMetadata

from misstep_ingest.kafka.client import Client
from misstep_ingest.kafka.settings import KafkaSettings, group_of
from misstep_storage.contract import StoreUnavailable

_LONGEST_PAUSE_SECONDS = 5.0

log = logging.getLogger(__name__)


class Delivery(NamedTuple):
    """Messages, perhaps none, and which of the topic's partitions this consumer now has."""

    messages: Sequence[Any]
    owned: frozenset[int]
    partition_count: int


def consume(
    settings: KafkaSettings,
    topic: str,
    handle: Callable[[Delivery], None],
    batch_size: int,
    stopping: threading.Event,
) -> None:
    """Runs until `stopping` is set. A batch whose handling raises `StoreUnavailable` is read again.

    Batches are smaller after a failure, since size may be the cause: a server can refuse a large one every
    time, and Kafka refuses the commit of one that took over five minutes.
    """
    client = Client(
        lambda: _connect(settings, topic), lambda consumer: consumer.close(autocommit=False, timeout_ms=3000)
    )
    pause, size = 0.0, batch_size
    try:
        while not stopping.wait(pause):
            try:
                with client.use() as consumer:
                    _handle_batch(consumer, topic, handle, size)
            except StoreUnavailable as error:
                pause, size = min(pause * 2 + 0.2, _LONGEST_PAUSE_SECONDS), max(size // 4, 1)
                log.warning("%s waits, and will try again: %s", topic, error)
            else:
                pause, size = 0, min(size * 2, batch_size)
    finally:
        client.close()


def _handle_batch(consumer: Any, topic: str, handle: Callable[[Delivery], None], batch_size: int) -> None:
    # Asked first, since a group that forms without the topic's metadata gets no partitions for a while.
    if not (count := len(consumer.partitions_for_topic(topic))):
        raise StoreUnavailable(f"Kafka has no topic {topic}")
    polled = consumer.poll(timeout_ms=500, max_records=batch_size)
    owned = frozenset(partition.partition for partition in consumer.assignment())
    try:
        handle(Delivery([message for messages in polled.values() for message in messages], owned, count))
    except StoreUnavailable:
        # Going back, and not retrying in place, keeps this consumer in its group through a long outage.
        for partition, messages in polled.items():
            consumer.seek(partition, messages[0].offset)
        raise
    if polled:
        offsets = {p: OffsetAndMetadata(messages[-1].offset + 1, "", -1) for p, messages in polled.items()}
        consumer.commit(offsets, timeout_ms=10_000)


def _connect(settings: KafkaSettings, topic: str) -> KafkaConsumer:
    return KafkaConsumer(
        topic,
        **settings.client_options(),
        group_id=group_of(topic),
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        session_timeout_ms=10_000,
        heartbeat_interval_ms=1000,
        fetch_max_wait_ms=200,
        fetch_max_bytes=8 * 2**20,
        metadata_max_age_ms=30_000,
        metrics_enabled=False,
    )
