"""A consumer keeps moving, whatever waits."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from misstep_api.settings import from_environment
from misstep_ingest.kafka import worker
from misstep_ingest.kafka.consumer import Delivery, consume
from misstep_ingest.kafka.producer import Producer
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics
from misstep_storage.contract import StoreUnavailable
from tests.cluster.stack import isolated_settings


@pytest.mark.cluster
def test_a_batch_that_fails_for_its_size_is_taken_in_pieces():
    environment = {**isolated_settings(), "MISSTEP_KAFKA_PARTITIONS": "1"}
    settings = from_environment(KafkaSettings, "MISSTEP_KAFKA_", environment)
    offsets, stopping = [], threading.Event()

    def handle(delivery):
        if len(delivery.messages) > 4:
            raise StoreUnavailable("too large")
        offsets.extend(message.offset for message in delivery.messages)

    with (
        contextlib.closing(Topics(settings)) as topics,
        contextlib.closing(Producer(settings, topics)) as producer,
        ThreadPoolExecutor() as pool,
    ):
        for number in range(20):
            producer.announce_changed([f"t{number}"])
        pool.submit(consume, settings, settings.graph_topic, handle, 10, stopping)
        try:
            assert topics.wait_for_workers(settings.graph_topic, patience=30) == 0
        finally:
            stopping.set()
    assert offsets == list(range(20))


def test_an_endless_backlog_of_diagnosis_is_taken_in_short_turns(services, monkeypatch):
    batches = []

    def diagnose_batch(partitions):
        batches.append(partitions)
        return 100

    # Each batch takes 0.4 s on this clock.
    monkeypatch.setattr(worker, "time", type("Clock", (), {"monotonic": lambda: 1000 + 0.4 * len(batches)}))
    steps = worker.StepWorker(services.store, services.pipeline_into, None, diagnose_batch)
    for _ in range(2):
        steps.handle(Delivery([], frozenset({1}), 4))
    assert batches == [[1, 5, 9, 13]] * 6
