"""Cluster mode: Kafka in front of Elasticsearch, with Neo4j and S3 behind.

Each client takes longer to import than most commands take to run, so it is imported on first use.
"""

import functools
import importlib.util
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from misstep_api.wiring.services import Probe, Services
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.settings import IngestSettings
from misstep_storage.cold.s3 import S3Settings
from misstep_storage.contract import BadRequest, Sink, Store, StoreUnavailable
from misstep_storage.elastic.settings import SearchSettings
from misstep_storage.graph.neo4j.settings import Neo4jSettings

if TYPE_CHECKING:
    from misstep_ingest.kafka.graph_feed import FedGraph
    from misstep_ingest.kafka.producer import Producer
    from misstep_ingest.kafka.topics import Topics
    from misstep_storage.elastic.store import ElasticStore
    from misstep_storage.graph.contract import Graph
    from misstep_storage.graph.neo4j.graph import Neo4jGraph

_CLIENTS = ("kafka", "elastic_transport", "neo4j", "boto3")
_SETTLE_PATIENCE_SECONDS = 60


class ClusterServices(Services):
    mode = "cluster"
    diagnoses_in_server = False

    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__(environment)
        if missing := [name for name in _CLIENTS if not importlib.util.find_spec(name)]:
            raise BadRequest(f"cluster mode needs the [cluster] extra ({missing[0]} is missing)")
        self._kafka = self._server_settings(KafkaSettings, "MISSTEP_KAFKA_")
        self._search = self._server_settings(SearchSettings, "MISSTEP_SEARCH_")
        self._neo4j_settings = self._server_settings(Neo4jSettings, "MISSTEP_NEO4J_")
        # Required, since a folder on one host could not be read from the others.
        self._server_settings(S3Settings, "MISSTEP_S3_")

    def settle(self) -> None:
        if left := self._topics.wait_for_workers(self._kafka.topic, patience=_SETTLE_PATIENCE_SECONDS):
            raise StoreUnavailable(
                f"{left} messages wait in Kafka and no worker is storing them; see `misstep doctor`"
            )

    def announce_changed(self, trace_ids: Sequence[str]) -> None:
        self._producer.announce_changed(trace_ids)

    def consumers(self) -> Mapping[str, Callable[[threading.Event], None]]:
        from misstep_analysis.backlog import diagnose_batch
        from misstep_ingest.kafka.consumer import consume
        from misstep_ingest.kafka.worker import StepWorker

        self._topics.create()
        steps = StepWorker(
            self.store, self.pipeline_into, self._producer, functools.partial(diagnose_batch, self.store)
        )
        return {
            "steps": functools.partial(consume, self._kafka, self._kafka.topic, steps.handle, 500),
            "graph": functools.partial(
                consume, self._kafka, self._kafka.graph_topic, self._fed_graph.handle, 10
            ),
        }

    def back_up(self, folder: Path) -> None:
        raise BadRequest(
            "in cluster mode, back up with the search server's snapshots and a copy of the bucket"
        )

    def server_probes(self) -> Iterator[tuple[str, Probe]]:
        yield "kafka", self._topics.check_settings
        yield "step lag", functools.partial(self._topics.check_lag, self._kafka.topic)
        yield "graph lag", functools.partial(self._topics.check_lag, self._kafka.graph_topic)
        yield "search", lambda: self._elastic.check_health()
        yield "neo4j", lambda: self._neo4j.version()

    @cached_property
    def _topics(self) -> Topics:
        from misstep_ingest.kafka.topics import Topics

        return self._owned(Topics(self._kafka))

    @cached_property
    def _producer(self) -> Producer:
        from misstep_ingest.kafka.producer import Producer

        return self._owned(Producer(self._kafka, self._topics))

    @cached_property
    def _elastic(self) -> ElasticStore:
        from misstep_storage.elastic.store import ElasticStore

        return ElasticStore(self._search, self.archive, requeued=self.announce_changed)

    @cached_property
    def _neo4j(self) -> Neo4jGraph:
        from misstep_api.graph_source import StoreSource
        from misstep_storage.graph.contract import GraphLimits
        from misstep_storage.graph.neo4j.graph import Neo4jGraph

        source = StoreSource(self.store, self._elastic.read_hot_content)
        limits = self.configured(GraphLimits, "MISSTEP_CYPHER_")
        return self._owned(Neo4jGraph(self._neo4j_settings, source, limits))

    @cached_property
    def _fed_graph(self) -> FedGraph:
        from misstep_ingest.kafka.graph_feed import FedGraph

        return FedGraph(self._neo4j, self._topics, self._kafka)

    def _server_settings[S: Struct](self, settings_type: type[S], prefix: str) -> S:
        """Checks the certificate files, as each client would report a missing one as a failure to connect."""
        settings = self.configured(settings_type, prefix)
        for name, path in msgspec.structs.asdict(settings).items():
            if name.endswith("_file") and path and not os.access(path, os.R_OK):
                raise BadRequest(f"{prefix}{name.upper()} names {path}, which cannot be read")
        return settings

    def _open_store(self) -> Store:
        return self._elastic

    def _open_sink(self) -> Sink:
        return self._producer

    def _open_graph(self) -> Graph:
        return self._fed_graph

    def _ingest_settings(self) -> IngestSettings:
        settings = super()._ingest_settings()
        # A step must fit in a message, even after its placeholders have made it longer.
        fitting = min(settings.max_step_bytes, self._kafka.max_message_bytes // 4)
        return msgspec.structs.replace(settings, max_step_bytes=fitting)
