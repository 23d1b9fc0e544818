"""OTLP ingest beside MLflow: spans a second until queryable, disk, memory and start-up.

Both servers get the same traffic from the same client, with their default settings: for Misstep,
redaction on and each request acknowledged after a durable write. MLflow gets the first part of the
traffic only, which favours it, since its store stays smaller.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.ingest_servers import Server, misstep_server, mlflow_server
from benchmarks.ingest_workload import SPANS_PER_TRACE, TEXT_BYTES, Workload

SPANS_PER_REQUEST = 500

_HEADERS = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
_CHECKED_TRACES = 20

Figures = dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=100_000)
    parser.add_argument("--peer-spans", type=int, default=20_000, help="0 leaves MLflow out")
    parser.add_argument("--senders", type=int, default=2)
    options = parser.parse_args()
    print(
        f"{options.spans} spans ({options.peer_spans} to MLflow) as OTLP protobuf, "
        f"{SPANS_PER_REQUEST} a request, "
        f"{SPANS_PER_TRACE} a trace, {TEXT_BYTES} bytes of text a span, {options.senders} senders"
    )
    workload = Workload()
    # The first request warms each server up, and is not timed.
    requests = list(workload.requests(options.spans + SPANS_PER_REQUEST, SPANS_PER_REQUEST))
    results = {"Misstep": _measure_misstep(requests, workload.trace_ids, options.senders)}
    if options.peer_spans:
        share = requests[: options.peer_spans // SPANS_PER_REQUEST + 1]
        trace_ids = workload.trace_ids[: len(share) * SPANS_PER_REQUEST // SPANS_PER_TRACE]
        results["MLflow"] = _measure_mlflow(share, trace_ids, options.senders)
    _report(results)


def _measure_misstep(requests: Sequence[bytes], trace_ids: Sequence[str], senders: int) -> Figures:
    def count_spans(trace_id: str) -> int:
        return len(server.client.get(f"/api/v1/traces/{trace_id}").raise_for_status().json()["steps"])

    with tempfile.TemporaryDirectory() as folder:
        with misstep_server(Path(folder)) as server:
            began, figures = _load(server, requests, trace_ids, senders, count_spans)
            timed_spans = (len(requests) - 1) * SPANS_PER_REQUEST
            server.client.post("/api/v1/analyze").raise_for_status()
            figures["spans/s until analysed and searchable"] = timed_spans / (time.perf_counter() - began)
        return figures | _footprint(server, Path(folder), len(requests))


def _measure_mlflow(requests: Sequence[bytes], trace_ids: Sequence[str], senders: int) -> Figures:
    def count_spans(trace_id: str) -> int:
        reply = server.client.get("/api/3.0/mlflow/traces/get", params={"trace_id": f"tr-{trace_id}"})
        return len(reply.raise_for_status().json()["trace"]["spans"])

    with tempfile.TemporaryDirectory() as folder:
        with mlflow_server(Path(folder)) as server:
            print("MLflow", server.client.get("/version").text)
            _, figures = _load(server, requests, trace_ids, senders, count_spans)
        return figures | _footprint(server, Path(folder), len(requests))


def _load(
    server: Server,
    requests: Sequence[bytes],
    trace_ids: Sequence[str],
    senders: int,
    count_spans: Callable[[str], int],
) -> tuple[float, Figures]:
    """Times until every request is acknowledged and the last trace reads back whole."""

    def send(body: bytes) -> None:
        server.client.post("/v1/traces", content=body, headers=_HEADERS).raise_for_status()

    def check(trace_id: str) -> None:
        if (count := count_spans(trace_id)) != SPANS_PER_TRACE:
            raise RuntimeError(f"trace {trace_id} has {count} spans, not {SPANS_PER_TRACE}")

    send(requests[0])
    check(trace_ids[0])
    began = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, requests[1:]))
    check(trace_ids[-1])
    seconds = time.perf_counter() - began
    for trace_id in trace_ids[:: max(len(trace_ids) // _CHECKED_TRACES, 1)]:
        check(trace_id)
    return began, {"spans/s until queryable": (len(requests) - 1) * SPANS_PER_REQUEST / seconds}


def _footprint(server: Server, folder: Path, requests: int) -> Figures:
    on_disk = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return {
        "disk bytes a span": on_disk / (requests * SPANS_PER_REQUEST),
        "peak memory, MB": server.peak_bytes / 1e6,
        "ready after, ms": server.ready_seconds * 1000,
    }


def _report(results: dict[str, Figures]) -> None:
    print(f"{'':38}" + "".join(f"{name:>10}" for name in results))
    for label in results["Misstep"]:
        cells = (
            f"{figures[label]:10,.0f}" if label in figures else f"{'-':>10}" for figures in results.values()
        )
        print(f"{label:38}" + "".join(cells))
    if "MLflow" in results:
        ours, theirs = (figures["spans/s until queryable"] for figures in results.values())
        print(f"Misstep ingests at {ours / theirs:.1f}x MLflow's rate")


if __name__ == "__main__":
    main()
