"""A full store: how long it takes to fill, and how quickly each interface then answers."""

import argparse
import contextlib
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.ingest_servers import Server, misstep_server
from benchmarks.scale_workload import STEPS, Runs
from deploy.local.stack import Stack

_TRACES_A_REQUEST = 50
_SAMPLES = 40
_ANALYSES = 5
# Well under what each mode can take on two cores.
_BUSY_STEPS_A_SECOND = {"embedded": 5000, "cluster": 1000}
_ERRORS_BY_CALL = "MATCH (s:Step {status: 'error'})-[:CALLS]->(t:Tool) RETURN t.name, count(s)"
_CYPHER = {
    "errors by tool, through CALLS": _ERRORS_BY_CALL,
    "the same again": _ERRORS_BY_CALL,
    "errors by tool, from the step alone": "MATCH (s:Step {status: 'error'}) RETURN s.tool, count(s)",
    "calls by tool in the last hour": (
        "MATCH (t:Trace)-[:HAS_STEP]->(s:Step)-[:CALLS]->(tool:Tool) WHERE t.start_ms > $since "
        "RETURN tool.name, count(s)"
    ),
}
_COMMANDS = (
    "--help",
    "traces",
    "trace run-1",
    "patterns",
    "search cannot",
    "semantic-search cannot",
    "compare run-1",
    "tools",
    "report",
    "doctor",
    "import 5000-runs.jsonl",
    "analyze",
    "diagnose 5000-runs.jsonl",
    "export --since 24h",
    "erase --yes --trace run-2",
    "job tiering --partition 0",
)
_OTHER_PAGES = ("/traces", "/tools", "/routes", "/knowledge-gaps", "/cypher", "/ingestion")

Reads = dict[str, Callable[[], str]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=100_000)
    parser.add_argument("--cluster", action="store_true", help="use the empty stack of `make cluster-up`")
    options = parser.parse_args()
    settings = (Stack.load() or sys.exit("Run `make cluster-up` first")).settings if options.cluster else {}
    runs, mode = Runs(options.traces), "cluster" if options.cluster else "embedded"
    print(f"{options.traces:,} traces of {STEPS} steps, 10% failing; {mode}, default settings")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with misstep_server(folder, settings) as server:
            _fill(server, runs, options.traces)
        if not options.cluster:
            print(f"disk: {_disk_bytes(folder) / options.traces / STEPS:.0f} bytes a step")
        with misstep_server(folder, settings) as server:
            _measure(server, runs, options.traces, _BUSY_STEPS_A_SECOND[mode])
        _time_commands(runs, folder, settings)


def _fill(server: Server, runs: Runs, traces: int) -> None:
    client, began = server.client, time.perf_counter()

    def report(stage: str) -> None:
        cpu = sum(sum(member.cpu_times()[:2]) for member in server.family())
        print(
            f"{stage} after {time.perf_counter() - began:,.0f} s ({cpu:,.0f} s of the server's CPU)",
            flush=True,
        )

    _send(client, runs, range(traces))
    report("acknowledged")
    found = client.post("/api/v1/analyze", timeout=None).raise_for_status().json()
    report(
        f"{found['failures']:,} failures, {found['signatures']:,} signatures, {found['patterns']:,} patterns"
    )
    print(f"peak memory while filling: {server.peak_bytes / 1e6:,.0f} MB")


def _measure(server: Server, runs: Runs, traces: int, rate: int) -> None:
    client = server.client
    client.post("/api/v1/analyze", timeout=None).raise_for_status()
    fresh = itertools.count(traces, 1000)
    reads = _reads(client, runs, traces)
    quiet = _latencies(client, reads)
    analyses = []
    for first in itertools.islice(fresh, _ANALYSES):
        _send(client, runs, range(first, first + 1000))
        analyses.append(f"{_seconds(client.post, '/api/v1/analyze'):.1f}")
    print(f"analyses, each after 1,000 new traces: {', '.join(analyses)} s")
    with _ingest_and_analysis(client, runs, fresh, rate):
        busy = _latencies(client, reads)
    print(f"{'p95, ms':34}{'quiet':>8}{'busy':>8}   (busy: beside {rate:,} steps/s and constant analysis)")
    for name in reads:
        print(f"{name:34}{quiet[name]:8.0f}{busy[name]:8.0f}")
    print(f"peak memory: {server.peak_bytes / 1e6:,.0f} MB")
    client.post("/api/v1/analyze").raise_for_status()
    for name, query in _CYPHER.items():
        parameters = {"since": runs.ended_ns // 10**6 - 3_600_000} if "$since" in query else {}
        reply = client.post("/api/v1/cypher", json={"query": query, "parameters": parameters})
        # Passing the time limit is a result. Any other error is a fault.
        stopped = reply.status_code == httpx.codes.BAD_REQUEST and "was stopped" in reply.text
        if not stopped:
            reply.raise_for_status()
        print(f"Cypher, {name}: {reply.elapsed.total_seconds():.2f} s{', stopped' if stopped else ''}")


def _reads(client: httpx.Client, runs: Runs, traces: int) -> Reads:
    rng = random.Random(1)
    patterns = [item["id"] for item in client.get("/api/v1/patterns", params={"limit": 20}).json()["items"]]
    failures = client.get("/api/v1/traces", params={"outcome": "failure"}).json()["items"]
    return {
        "list traces": lambda: f"/api/v1/traces?until={rng.randrange(120)}h",
        "list by outcome and tool": lambda: "/api/v1/traces?outcome=failure&tool=get_order",
        "list by user": lambda: f"/api/v1/traces?user=user-{rng.randrange(50_000)}",
        "list by pattern": lambda: f"/api/v1/traces?pattern={rng.choice(patterns)}",
        "get a trace": lambda: f"/api/v1/traces/run-{rng.randrange(traces)}",
        "list patterns": lambda: "/api/v1/patterns",
        "list patterns of a day": lambda: "/api/v1/patterns?since=24h",
        "get a pattern": lambda: f"/api/v1/patterns/{rng.choice(patterns)}",
        "search, a common word": lambda: f"/api/v1/search?q={rng.choice(runs.words[:50])}",
        "search, two rarer words": lambda: (
            f"/api/v1/search?q={'+'.join(rng.sample(runs.words[100:3000], 2))}"
        ),
        "search by meaning": lambda: f"/api/v1/semantic-search?q={'+'.join(rng.sample(runs.words[:500], 3))}",
        "tool health": lambda: "/api/v1/tools",
        "knowledge gaps": lambda: "/api/v1/knowledge-gaps",
        "console: overview": lambda: "/",
        "console: overview of a day": lambda: "/?since=24h",
        "console: a pattern": lambda: f"/patterns/{rng.choice(patterns)}",
        "console: a trace": lambda: f"/traces/{rng.choice(failures)['trace_id']}",
        "console: comparison": lambda: f"/traces/{rng.choice(failures)['trace_id']}/comparison",
        "console: search": lambda: f"/traces?q={rng.choice(runs.words[:50])}",
        "console: traces, tools, routes...": lambda: rng.choice(_OTHER_PAGES),
    }


def _latencies(client: httpx.Client, reads: Reads) -> dict[str, float]:
    return {
        name: 1000 * statistics.quantiles([_seconds(client.get, path()) for _ in range(_SAMPLES)], n=20)[-1]
        for name, path in reads.items()
    }


@contextlib.contextmanager
def _ingest_and_analysis(client: httpx.Client, runs: Runs, fresh: Iterator[int], rate: int) -> Iterator[None]:
    done = threading.Event()

    def ingest() -> None:
        while not done.is_set():
            began, first = time.perf_counter(), next(fresh)
            _send(client, runs, range(first, first + _TRACES_A_REQUEST))
            done.wait(began + _TRACES_A_REQUEST * STEPS / rate - time.perf_counter())

    def analyse() -> None:
        while not done.is_set():
            client.post("/api/v1/analyze").raise_for_status()

    with ThreadPoolExecutor() as pool:
        background = [pool.submit(ingest), pool.submit(analyse)]
        try:
            yield
        finally:
            done.set()
    for work in background:
        work.result()


def _time_commands(runs: Runs, folder: Path, settings: dict[str, str]) -> None:
    unsent = range(10**8, 10**8 + 5000)
    batches = (
        unsent[start : start + _TRACES_A_REQUEST] for start in range(0, len(unsent), _TRACES_A_REQUEST)
    )
    (folder / "5000-runs.jsonl").write_bytes(b"\n".join(map(runs.batch, batches)))
    # With no days hot, tiering has a whole partition to move.
    environment = {**os.environ, **settings, "MISSTEP_DATA_DIR": str(folder), "MISSTEP_HOT_DAYS": "0"}
    for arguments in _COMMANDS:
        began = time.perf_counter()
        command = [sys.executable, "-m", "misstep_api", *arguments.split()]
        subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        print(f"misstep {arguments}: {time.perf_counter() - began:.2f} s", flush=True)


def _send(client: httpx.Client, runs: Runs, numbers: range) -> None:
    def post(start: int) -> None:
        body = runs.batch(numbers[start : start + _TRACES_A_REQUEST])
        while True:
            reply = client.post("/api/v1/steps", content=body, headers={"content-type": "application/json"})
            # A fast machine outruns the default limit on steps a second.
            if reply.status_code != httpx.codes.TOO_MANY_REQUESTS:
                break
            time.sleep(float(reply.headers["retry-after"]))
        reply.raise_for_status()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(post, range(0, len(numbers), _TRACES_A_REQUEST)))


def _seconds(request: Callable[..., httpx.Response], path: str, **options: object) -> float:
    began = time.perf_counter()
    request(path, **options).raise_for_status()
    return time.perf_counter() - began


def _disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


if __name__ == "__main__":
    main()
