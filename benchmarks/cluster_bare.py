"""The rate of each server alone, for `benchmarks.cluster`."""

import functools
import timeit
import types
from itertools import batched

import msgspec
from kafka import KafkaProducer

from misstep.model import Batch, Fragment
from misstep_api.graph_source import StoreSource
from misstep_api.wiring import Services
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics
from misstep_storage.codec import pack
from misstep_storage.contract import TraceFilter
from misstep_storage.elastic.connection import Action, Connection
from misstep_storage.elastic.settings import SearchSettings
from misstep_storage.graph.contract import GraphLimits
from misstep_storage.graph.neo4j.graph import Neo4jGraph
from misstep_storage.graph.neo4j.settings import Neo4jSettings
from misstep_storage.words import fragment_terms

seconds = functools.partial(timeit.timeit, number=1)


def print_bare_rates(services: Services, steps: int) -> None:
    """Each server alone, given the same content ready-made."""
    trace_ids = [summary.trace_id for summary in services.store.summaries(TraceFilter(), steps // 20)]
    fragments = [stored.content for stored in services.store.read(trace_ids)]
    kafka = services.configured(KafkaSettings, "MISSTEP_KAFKA_")
    kafka = msgspec.structs.replace(kafka, topic=f"{kafka.topic}_bare")
    Topics(kafka).create()
    producer = KafkaProducer(**kafka.client_options(), compression_type="zstd", batch_size=2**19, linger_ms=5)
    values = [msgspec.json.encode(Batch(steps=fragment.steps)) for fragment in fragments]
    taken = {
        "Kafka": seconds(lambda: ([producer.send(kafka.topic, value) for value in values], producer.flush()))
    }
    producer.close()

    search = services.configured(SearchSettings, "MISSTEP_SEARCH_")
    single_steps = [Fragment(fragment.trace_id, [step]) for fragment in fragments for step in fragment.steps]
    for unit, pieces in (("fragment", fragments), ("step", single_steps)):
        index, connection = f"{search.index_prefix}-steps-bare-{unit}", Connection(search)
        actions = [
            Action(
                "index",
                index,
                str(number),
                {"trace_id": piece.trace_id, "terms": fragment_terms(piece), "body": pack(piece)},
            )
            for number, piece in enumerate(pieces)
        ]
        taken[f"search server, a document a {unit}"] = seconds(functools.partial(connection.bulk, actions))
        connection.request("DELETE", f"/{index}")

    graphs = {
        graph.trace["trace_id"]: graph
        for ids in batched(trace_ids, 200)
        for graph in StoreSource(services.store).graphs(ids)
    }
    source = types.SimpleNamespace(
        graphs=lambda ids: [graphs[key] for key in ids if key in graphs], patterns=list
    )
    neo4j = Neo4jGraph(services.configured(Neo4jSettings, "MISSTEP_NEO4J_"), source, GraphLimits())
    held = graphs
    for _ in ("warm-up", "measured"):
        graphs = {}
        neo4j.refresh(trace_ids)  # Removes them, so that the timed run only creates.
        graphs = held
        taken["Neo4j"] = seconds(lambda: neo4j.refresh(trace_ids))
    neo4j.close()
    for server, duration in taken.items():
        print(f"bare {server}: {steps / duration:,.0f} steps/s")
