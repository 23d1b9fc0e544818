"""The Neo4j graph, kept current from a topic of changed trace ids."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from misstep_ingest.kafka.consumer import Delivery
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics
from misstep_storage.contract import StoreUnavailable, TraceFilter
from misstep_storage.graph.contract import GraphReply
from misstep_storage.graph.neo4j.graph import Neo4jGraph
from misstep_storage.graph.screening import screen

_WAIT_SECONDS = 15
_PATIENCE_SECONDS = 5
_LINK_SECONDS = 60

log = logging.getLogger(__name__)


class FedGraph:
    """Implements `Graph`. Each trace is read from the store, so order and repeats do not matter."""

    def __init__(self, neo4j: Neo4jGraph, topics: Topics, settings: KafkaSettings) -> None:
        self._neo4j = neo4j
        self._topics = topics
        self._topic = settings.graph_topic
        self._linked_at = time.monotonic()

    def handle(self, delivery: Delivery) -> None:
        trace_ids = []
        for message in delivery.messages:
            try:
                trace_ids += msgspec.json.decode(message.value or b"", type=list[str])
            except msgspec.DecodeError:
                log.error("offset %s of %s is not a list of trace ids", message.offset, message.topic)
        self._neo4j.refresh(trace_ids)
        # For those who query Neo4j directly. One consumer is enough.
        if 0 in delivery.owned and time.monotonic() - self._linked_at > _LINK_SECONDS:
            self._linked_at = time.monotonic()
            self._neo4j.link_patterns()

    def query(self, text: str, parameters: Mapping[str, Any], where: TraceFilter) -> GraphReply:
        screen(text)  # Refuse before waiting.
        try:
            behind = self._topics.wait_for_workers(
                self._topic, patience=_PATIENCE_SECONDS, at_most=_WAIT_SECONDS
            )
            caveat = f" The graph is {behind} batches of changes behind." if behind else ""
        except StoreUnavailable:
            caveat = " Kafka is not answering, so the graph may be behind."
        reply = self._neo4j.query(text, parameters, where)
        reply.scope += caveat
        return reply

    def refresh(self, trace_ids: Sequence[str]) -> None:
        self._neo4j.refresh(trace_ids)

    def rebuild(self) -> None:
        self._neo4j.rebuild()

    def close(self) -> None:
        self._neo4j.close()
