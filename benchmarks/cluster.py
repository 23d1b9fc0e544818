"""Cluster ingest: a worker's CPU for each step, and the rate beside each server's bare bulk rate.

It needs the servers of `make cluster-up`, and uses topics and indices of its own.
"""

import argparse
import contextlib
import functools
import os
import secrets
import subprocess
import sys
import time
import types
from collections.abc import Callable, Iterator

import httpx
import msgspec
import psutil
from kafka import KafkaProducer

from benchmarks.ingest_workload import Workload
from deploy.local.stack import Stack
from misstep.model import Batch, Fragment
from misstep_api.graph_source import StoreSource
from misstep_api.server import running_server
from misstep_api.wiring import Services, open_services
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics
from misstep_storage.batching import batched
from misstep_storage.codec import pack
from misstep_storage.contract import TraceFilter
from misstep_storage.elastic.connection import Action, Connection
from misstep_storage.elastic.settings import SearchSettings
from misstep_storage.graph.contract import GraphLimits
from misstep_storage.graph.neo4j.graph import Neo4jGraph
from misstep_storage.graph.neo4j.settings import Neo4jSettings
from misstep_storage.words import fragment_terms


@contextlib.contextmanager
def worker(settings: dict[str, str], consumer: str) -> Iterator[Callable[[], float]]:
    """Runs one consumer, and yields a reading of its CPU seconds."""
    command = [sys.executable, "-m", "misstep_api", "worker", "--only", consumer]
    with subprocess.Popen(command, env={**os.environ, **settings, "MISSTEP_LOG_LEVEL": "error"}) as process:
        try:
            yield lambda: sum(psutil.Process(process.pid).cpu_times()[:2])
        finally:
            process.terminate()


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def through_misstep(services: Services, settings: dict[str, str], steps: int) -> None:
    kafka = services.configured(KafkaSettings, "MISSTEP_KAFKA_")
    topics, workload = Topics(kafka), Workload()
    warm_up, measured = list(workload.requests(steps // 2)), list(workload.requests(steps))
    with (
        running_server(services) as url,
        httpx.Client(base_url=url, headers={"content-type": "application/x-protobuf"}, timeout=60) as client,
        worker(settings, "steps") as step_cpu,
        worker(settings, "graph") as graph_cpu,
    ):
        for requests in (warm_up, measured):
            began, cpu_before = time.perf_counter(), (step_cpu(), graph_cpu())
            for body in requests:
                client.post("/v1/traces", content=body).raise_for_status()
            reached = {"acknowledged by Kafka": time.perf_counter()}
            for stage, topic in (
                ("stored and diagnosed", kafka.topic),
                ("in the graph too", kafka.graph_topic),
            ):
                assert not topics.wait_for_workers(topic, patience=120)
                reached[stage] = time.perf_counter()
        costs = [
            (cpu() - before) / steps * 1e6
            for cpu, before in zip((step_cpu, graph_cpu), cpu_before, strict=True)
        ]
    assert services.store.tally(TraceFilter())[0].count == len(workload.trace_ids)
    print(f"worker CPU a step: {costs[0]:.0f} µs to store and diagnose, {costs[1]:.0f} µs for the graph")
    for stage, moment in reached.items():
        print(f"Misstep, {stage}: {steps / (moment - began):,.0f} steps/s")


def bare(services: Services, steps: int) -> None:
    """Each server alone, given the same content ready-made."""
    trace_ids = [summary.trace_id for summary in services.store.summaries(TraceFilter(), steps // 20)]
    fragments = [stored.content for stored in services.store.read(trace_ids)]
    kafka = services.configured(KafkaSettings, "MISSTEP_KAFKA_")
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

    graphs = {
        graph.trace["trace_id"]: graph
        for ids in batched(trace_ids, 200)
        for graph in StoreSource(services.store).graphs(ids)
    }
    source = types.SimpleNamespace(graphs=lambda ids: [graphs[key] for key in ids if key in graphs])
    neo4j = Neo4jGraph(services.configured(Neo4jSettings, "MISSTEP_NEO4J_"), source, GraphLimits())
    held, graphs = graphs, {}
    neo4j.refresh(trace_ids)  # Removes them, so that the timed run only creates.
    graphs = held
    taken["Neo4j"] = seconds(lambda: neo4j.refresh(trace_ids))
    neo4j.close()
    for server, duration in taken.items():
        print(f"bare {server}: {steps / duration:,.0f} steps/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60_000)
    steps = parser.parse_args().steps
    stack = Stack.load() or sys.exit("Start the servers first: make cluster-up")
    name = f"bench_{secrets.token_hex(4)}"
    settings = {**stack.settings, "MISSTEP_SEARCH_INDEX_PREFIX": name, "MISSTEP_KAFKA_TOPIC": name}
    print(f"{steps:,} steps of 1 KB, 20 a trace, after a warm-up; everything shares {os.cpu_count()} cores")
    with open_services(settings, port=0, scheduler=False) as services:
        through_misstep(services, settings, steps)
        bare(services, steps)


if __name__ == "__main__":
    main()
