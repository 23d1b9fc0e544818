"""How long a trace of 10,000 steps takes to open, by REST and in Chromium."""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from benchmarks.ingest_servers import misstep_server
from misstep.model import Batch, Error, Step
from tests.console.browsing import chromium

STEPS = 10_000
_REPEATS = 5


def long_run(trace_id: str, deep: bool) -> list[Step]:
    """Calls of 1 KB by eight agents, ending in an error; all under the root, or each under the last."""
    rng, start = random.Random(0), time.time_ns() - 3600 * 10**9
    words = [f"word{number}x" for number in range(5000)]
    failed = {"status": "error", "error": Error("TimeoutError", "the search timed out")}
    steps = [
        Step(trace_id, "0", name="desk", kind="agent", start_ns=start, end_ns=start + STEPS * 10**8, **failed)
    ]
    for number in range(1, STEPS):
        step = Step(
            trace_id, str(number), str(number - 1) if deep else "0", agent=f"agent-{number // 50 % 8}"
        )
        step.kind, step.name, step.tool = (
            ("tool", "search", "search") if number % 2 else ("llm", "chat", None)
        )
        step.input, step.output = (" ".join(rng.choices(words, k=50)) for _ in range(2))
        step.start_ns = start + number * 10**8
        step.end_ns = steps[0].end_ns - number if deep else step.start_ns + 9 * 10**7
        steps.append(step)
    steps[-1] = msgspec.structs.replace(steps[-1], output=None, **failed)
    return steps


def median_seconds(work: Callable[..., object], *arguments: object) -> float:
    durations = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        work(*arguments)
        durations.append(time.perf_counter() - began)
    return statistics.median(durations)


def main() -> None:
    print(f"one trace of {STEPS:,} steps of 1 KB; median of {_REPEATS}")
    with (
        tempfile.TemporaryDirectory() as folder,
        misstep_server(Path(folder)) as server,
        chromium() as browser,
    ):
        client = server.client
        page = browser.new_page(base_url=str(client.base_url))

        def open_page(path: str) -> None:
            page.goto(path)
            page.locator("#detail h2").wait_for()

        for shape in ("wide", "deep"):
            body = msgspec.json.encode(Batch(steps=long_run(shape, shape == "deep")))
            client.post("/api/v1/steps", content=body).raise_for_status()
            client.post("/api/v1/analyze").raise_for_status()
            rest = median_seconds(lambda path: client.get(path).raise_for_status(), f"/api/v1/traces/{shape}")
            shown = median_seconds(open_page, f"/traces/{shape}")
            print(f"{shape}: REST {rest:.2f} s; shown in Chromium {shown:.2f} s")


if __name__ == "__main__":
    main()
