"""Cluster mode: CPU and disk for each step, the rates beside each server's own, and the time of each DAG.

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
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import httpx
import psutil

from benchmarks.cluster_bare import print_bare_rates, seconds
from benchmarks.ingest_workload import Workload
from deploy.local.airflow import MISSTEP, run_dag
from deploy.local.stack import Stack
from misstep_analysis.backlog import diagnose_pending
from misstep_api.server import running_server
from misstep_api.wiring import Services, open_services
from misstep_ingest.kafka.settings import KafkaSettings
from misstep_ingest.kafka.topics import Topics
from misstep_storage.cold.archive import Archive
from misstep_storage.cold.tiering import restore
from misstep_storage.contract import TraceFilter
from misstep_storage.elastic.connection import Connection
from misstep_storage.elastic.settings import SearchSettings

_JOBS_OF_DAG = {
    "analysis": ("diagnosis", "analysis"),
    "report": ("analysis", "report"),
    "tiering": ("tiering",),
}


@contextlib.contextmanager
def worker(settings: dict[str, str], consumer: str) -> Iterator[Callable[[], float]]:
    """Runs one consumer, and yields a reading of its CPU seconds."""
    command = [sys.executable, "-m", "misstep_api", "worker", "--only", consumer]
    with subprocess.Popen(command, env={**os.environ, **settings, "MISSTEP_LOG_LEVEL": "error"}) as process:
        try:
            yield lambda: sum(psutil.Process(process.pid).cpu_times()[:2])
        finally:
            process.terminate()


def print_rates(services: Services, settings: dict[str, str], steps: int) -> None:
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


def print_dag_times(stack: Stack, services: Services, settings: dict[str, str]) -> None:
    """Each side has the same work: every trace to diagnose, a report on them, or every trace to move."""
    store, settings = services.store, {**settings, "MISSTEP_HOT_DAYS": "0"}

    def run_jobs(names: Iterable[str]) -> None:
        for name in names:
            subprocess.run(
                [MISSTEP, "job", name], env={**os.environ, **settings}, check=True, capture_output=True
            )

    def make_hot() -> None:
        restore(store, [summary.trace_id for summary in store.summaries(TraceFilter())], lambda _: None)
        diagnose_pending(store)

    run_jobs(["analysis"])
    for dag, prepare in (("analysis", store.mark_all_pending), ("report", list), ("tiering", make_hot)):
        prepare()
        direct = seconds(functools.partial(run_jobs, _JOBS_OF_DAG[dag]))
        prepare()
        in_airflow = seconds(functools.partial(run_dag, stack, dag, settings))
        print(f"{dag} DAG: {in_airflow:.1f} s by `airflow dags test`, {direct:.1f} s by `misstep job`")


def print_hot_sizes(stack: Stack, services: Services, steps: int) -> None:
    """Of one copy."""
    topic = services.configured(KafkaSettings, "MISSTEP_KAFKA_").topic
    logs = stack.directory("kafka").glob(f"data/{topic}*/*.log")
    print(f"disk, Kafka: {_size(logs) / steps:.0f} bytes a step")

    search = services.configured(SearchSettings, "MISSTEP_SEARCH_")
    with contextlib.closing(Connection(search)) as connection:
        for kind in ("steps", "traces"):
            index = f"{search.index_prefix}-{kind}*"
            for operation in ("_forcemerge?only_expunge_deletes=true", "_flush"):
                connection.on_every_shard(index, operation)
            usage = connection.request("POST", f"/{index}/_disk_usage?run_expensive_tasks=true")
            # Elasticsearch keeps a second copy of each new document for replicas, until a later merge.
            size = sum(
                field["total_in_bytes"]
                for found in usage.values()
                for name, field in found.get("fields", {}).items()
                if name != "_recovery_source"
            )
            print(f"disk, search server's {kind}: {size / steps:.0f} bytes a step")

    # Its files are complete only once it has stopped. They hold whatever else this stack was sent, too.
    stack.stop("neo4j")
    size = _size(stack.directory("neo4j").glob("data/databases/neo4j/**/*"))
    print(f"disk, Neo4j: {size / steps:.0f} bytes a step")
    stack.start("neo4j")
    stack.wait_until_ready("neo4j")


def print_cold_size(archive: Archive) -> None:
    names = archive.objects.names("")
    steps = sum(len(copy.steps) for name in names for copy in archive.read(name))
    print(f"disk, S3: {sum(len(archive.objects.get(name)) for name in names) / steps:.0f} bytes a step")


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60_000)
    steps = parser.parse_args().steps
    stack = Stack.load() or sys.exit("Start the servers first: make cluster-up")
    name = f"bench_{secrets.token_hex(4)}"
    settings = {
        **stack.settings,
        "MISSTEP_SEARCH_INDEX_PREFIX": name,
        "MISSTEP_KAFKA_TOPIC": name,
        "MISSTEP_S3_URL": f"{stack.settings['MISSTEP_S3_URL']}/{name}",
    }
    print(f"{steps:,} steps of 1 KB, 20 a trace, after a warm-up; everything shares {os.cpu_count()} cores")
    with open_services(settings, port=0, scheduler=False) as services:
        print_rates(services, settings, steps)
        stored = sum(summary.step_count for summary in services.store.summaries(TraceFilter()))
        print_hot_sizes(stack, services, stored)
        print_bare_rates(services, steps)
        print_dag_times(stack, services, settings)
        print_cold_size(services.archive)


if __name__ == "__main__":
    main()
