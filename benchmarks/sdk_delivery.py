"""Whether a burst, and traffic through an outage, arrive whole, and at what cost in memory.

Every step has its own 1 KB in and 1 KB out, which nothing but the SDK keeps alive. Settings are the defaults.
"""

import argparse
import tempfile
import threading
import time
from random import Random

import psutil

import misstep
from benchmarks.sdk_payloads import prose
from benchmarks.sdk_sink import Sink, running_sink

random = Random(1)


@misstep.tool
def look_up(query: str) -> str:
    return prose(random, 1024)


def record(sink: Sink, label: str, steps: int, outage: float, baseline: int) -> None:
    """During an outage the steps are spread over its length."""
    before, peak, slowest, done = sink.received.value, 0, 0.0, threading.Event()

    def watch_memory() -> None:
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, psutil.Process().memory_info().rss)

    threading.Thread(target=watch_memory).start()
    started, cpu = time.time(), time.thread_time()
    sink.down_until.value = started + outage
    for number in range(0, steps, 10):
        if outage:
            time.sleep(max(0, started + outage * number / steps - time.time()))
        run_started = time.perf_counter()
        with misstep.agent("support", input=prose(random, 1024), output=prose(random, 1024)):
            for _ in range(9):
                look_up(prose(random, 1024))
        slowest = max(slowest, time.perf_counter() - run_started)
    cpu = time.thread_time() - cpu
    flushed = misstep.flush(60)
    done.set()
    print(
        f"{label}: {sink.received.value - before:,} of {steps:,} arrived in {time.time() - started:.1f} s,"
        f" flush said {flushed}; {(peak - baseline) / 2**20:.0f} MB more than before init;"
        f" caller CPU {cpu / steps * 1e6:.0f} µs a step, slowest run {slowest * 1000:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--burst", type=int, default=50_000)
    parser.add_argument("--outage-steps", type=int, default=10_000)
    parser.add_argument("--outage", type=float, default=10)
    options = parser.parse_args()
    with running_sink() as sink, tempfile.TemporaryDirectory() as state_dir:
        baseline = psutil.Process().memory_info().rss
        misstep.init(sink.url, state_dir=state_dir)
        record(sink, f"{options.outage:g} s outage", options.outage_steps, options.outage, baseline)
        record(sink, "burst", options.burst, 0, baseline)
        misstep.shutdown()


if __name__ == "__main__":
    main()
