"""Creates the topics, and measures how far the workers are behind."""

import time
from collections.abc import Mapping
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec

from misstep_ingest.kafka.client import Client
from misstep_ingest.kafka.settings import KafkaSettings, group_of
from misstep_storage.contract import BadRequest, StoreUnavailable

_DEAD_LETTER_BYTES = 64 * 2**20
_POLL_SECONDS = 0.1

Offsets = Mapping[TopicPartition, int]


class Topics:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._admin = Client(
            lambda: KafkaAdminClient(**settings.client_options(), request_timeout_ms=10_000),
            lambda admin: admin.close(),
        )
        self._created = False

    def create(self) -> None:
        """Creates those that are missing. One that exists is left as its owner made it."""
        if self._created:
            return
        settings = self._settings
        durable = {
            "min.insync.replicas": min(2, settings.replicas),
            "message.timestamp.type": "LogAppendTime",
        }
        flowing = {
            **durable,
            "retention.ms": int(settings.retention_hours * 3_600_000),
            "max.message.bytes": settings.max_message_bytes,
        }
        capped = {**durable, "retention.bytes": _DEAD_LETTER_BYTES, "segment.bytes": _DEAD_LETTER_BYTES // 8}
        wanted = {
            settings.topic: (settings.partitions, flowing),
            settings.graph_topic: (settings.partitions, flowing),
            settings.dead_letter_topic: (1, capped),
        }
        with self._admin.use() as admin:
            for name in wanted.keys() - set(admin.list_topics()):
                partitions, configs = wanted[name]
                shape = {
                    "num_partitions": partitions,
                    "replication_factor": settings.replicas,
                    "configs": {key: str(value) for key, value in configs.items()},
                }
                try:
                    admin.create_topics({name: shape}, wait_for_metadata=True)
                except errors.TopicAlreadyExistsError:
                    continue
                except errors.InvalidReplicationFactorError:
                    raise StoreUnavailable(
                        f"Kafka has fewer brokers than MISSTEP_KAFKA_REPLICAS ({settings.replicas})"
                    ) from None
        self._created = True

    def configuration(self, topic: str) -> dict[str, str]:
        with self._admin.use() as admin:
            described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
        return {name: entry["value"] for name, entry in described["topic"][topic].items()}

    def ends(self, topic: str) -> Offsets:
        return self._offsets(topic, OffsetSpec.LATEST)

    def check_settings(self) -> str:
        """Raises if the steps topic, as it really is, could lose or refuse steps."""
        self.create()
        settings, actual = self._settings, self.configuration(self._settings.topic)
        in_sync, largest = int(actual["min.insync.replicas"]), int(actual["max.message.bytes"])
        if in_sync < min(2, settings.replicas):
            raise BadRequest(
                f"{settings.topic} has min.insync.replicas={in_sync}, so one broker's loss can lose steps"
            )
        if "compact" in actual["cleanup.policy"]:
            raise BadRequest(f"{settings.topic} is compacted, which keeps only each trace's last message")
        if largest < settings.max_message_bytes:
            raise BadRequest(
                f"{settings.topic} takes at most {largest} bytes; set MISSTEP_KAFKA_MAX_MESSAGE_BYTES to that"
            )
        return f"topic {settings.topic}, min.insync.replicas={in_sync}"

    def check_lag(self, topic: str) -> str:
        """Raises once an unread message has used up half of its retention."""
        ends, positions = self.ends(topic), self._positions(topic)
        retention_ms = int(self.configuration(topic)["retention.ms"])
        young = self._offsets(topic, max(int(time.time() * 1000) - retention_ms // 2, 0))
        found = f"{_unread(ends, positions):,} messages wait in {topic}"
        if retention_ms > 0 and any(positions[p] < (ends[p] if young[p] < 0 else young[p]) for p in ends):
            raise StoreUnavailable(
                f"{found}, and some are past half of their retention; add or restart workers"
            )
        return found

    def wait_for_workers(self, topic: str, *, patience: float, at_most: float = 3600) -> int:
        """Waits until what the topic now holds is committed, or for `patience` seconds without progress.

        Returns how many of those messages are left.
        """
        ends, began = self.ends(topic), time.monotonic()
        least, progress_at = None, began
        while left := _unread(ends, self._positions(topic)):
            now = time.monotonic()
            if left != least:
                least, progress_at = left, now
            if now - progress_at > patience or now - began > at_most:
                break
            time.sleep(_POLL_SECONDS)
        return left

    def close(self) -> None:
        self._admin.close()

    def _positions(self, topic: str) -> Offsets:
        oldest = self._offsets(topic, OffsetSpec.EARLIEST)
        with self._admin.use() as admin:
            committed = admin.list_group_offsets(group_of(topic))[group_of(topic)]
        return {p: max(offset, committed[p].offset if p in committed else 0) for p, offset in oldest.items()}

    def _offsets(self, topic: str, when: Any) -> Offsets:
        self.create()
        with self._admin.use() as admin:
            [described] = admin.describe_topics([topic])
            partitions = [
                TopicPartition(topic, found["partition_index"]) for found in described["partitions"]
            ]
            if not partitions:
                raise errors.UnknownTopicOrPartitionError(topic)
            return {
                p: found.offset
                for p, found in admin.list_partition_offsets(dict.fromkeys(partitions, when)).items()
            }


def _unread(ends: Offsets, positions: Offsets) -> int:
    return sum(max(end - positions[partition], 0) for partition, end in ends.items())
