"""The server's memory, threads and open files under steady ingest and reads, with every job running."""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.ingest_servers import Server, misstep_server
from benchmarks.scale_workload import STEPS, Runs

_TRACES_A_SECOND = 100
_READS = (
    "/",
    "/api/v1/traces?outcome=failure",
    "/api/v1/patterns",
    "/api/v1/search?q=cannot",
    "/api/v1/tools",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    seconds = 60 * parser.parse_args().minutes
    runs = Runs(seconds * _TRACES_A_SECOND)
    print(f"{_TRACES_A_SECOND * STEPS:,} steps and {len(_READS) + 1} reads a second, for {seconds} s")
    with tempfile.TemporaryDirectory() as folder, misstep_server(Path(folder)) as server:
        client, began = server.client, time.monotonic()
        for second in range(seconds):
            first = second * _TRACES_A_SECOND
            client.post(
                "/api/v1/steps", content=runs.batch(range(first, first + _TRACES_A_SECOND))
            ).raise_for_status()
            for path in (*_READS, f"/traces/run-{first}"):
                client.get(path).raise_for_status()
            time.sleep(max(began + second + 1 - time.monotonic(), 0))
            if second % 60 == 59:
                print(f"minute {second // 60 + 1}: {_held(server)}", flush=True)
        stored = client.post("/api/v1/analyze").raise_for_status().json()["runs"]
        print(f"{stored:,} of {seconds * _TRACES_A_SECOND:,} runs are stored and diagnosed")


def _held(server: Server) -> str:
    processes = server.family()
    memory = [one.memory_info() for one in processes]
    # Pages of libraries come and go as the system sees fit, and can hide a trend or fake one.
    own = [(held.rss - held.shared) / 1e6 for held in memory]
    return (
        f"{sum(held.rss for held in memory) / 1e6:.0f} MB resident, "
        f"{sum(own):.0f} MB without mapped files ({' + '.join(f'{size:.0f}' for size in own)}), "
        f"{sum(one.num_threads() for one in processes)} threads, "
        f"{sum(one.num_fds() for one in processes)} open files"
    )


if __name__ == "__main__":
    main()
