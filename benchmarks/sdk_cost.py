"""CPU per step and import time, beside opentelemetry-sdk with its batch processor and OTLP exporter.

Each measurement has a new process and a collector that counts what arrived. Runs are one agent step over
nine tool steps; Misstep redacts, and OpenTelemetry does not. Both flush after each round, which keeps
OpenTelemetry's queue from dropping spans; the caller's time leaves the flush out.
The two alternate, and the median of the repeats is shown.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from random import Random
from typing import Any

from benchmarks.sdk_payloads import PAYLOADS
from benchmarks.sdk_sink import Sink, running_sink

STEPS_A_RUN = 10
CASES = [*((payload, "") for payload in PAYLOADS), ("1 KB", "gzip"), ("1 KB", "in a worker")]
OTEL_IMPORTS = (
    "import opentelemetry.sdk.trace, opentelemetry.sdk.trace.export,"
    " opentelemetry.exporter.otlp.proto.http.trace_exporter"
)
Decorate = Callable[[Callable[..., Any]], Callable[..., Any]]


def misstep_sdk(url: str, variant: str, state_dir: str) -> tuple[Decorate, Decorate, Callable[[], bool]]:
    import misstep

    # Every measurement runs in a child, where the SDK would otherwise spool each run as it ends.
    if variant != "in a worker":
        multiprocessing.current_process().name = "MainProcess"
    misstep.init(url, compress=variant == "gzip", state_dir=state_dir)
    return misstep.agent, misstep.tool, lambda: misstep.flush(60)


def opentelemetry_sdk(
    url: str, variant: str, state_dir: str
) -> tuple[Decorate, Decorate, Callable[[], bool]]:
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    exporter = OTLPSpanExporter(
        f"{url}/v1/traces", compression=Compression.Gzip if variant == "gzip" else None
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("benchmark")

    def traced(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(value: Any) -> Any:
            with tracer.start_as_current_span(function.__name__) as span:
                span.set_attribute("input.value", value if isinstance(value, str) else json.dumps(value))
                result = function(value)
                span.set_attribute("output.value", result if isinstance(result, str) else json.dumps(result))
                return result

        return call

    return traced, traced, provider.force_flush


def measure(
    sdk: Callable[..., Any], url: str, payload: str, variant: str, rounds: int
) -> tuple[float, float, int]:
    """Microseconds a step in the caller's thread and in the process, and how many steps were recorded."""
    random = Random(1)
    runs_a_round = 5 if payload == "100 KB" else 100
    values = [PAYLOADS[payload](random) for _ in range(2 * STEPS_A_RUN * runs_a_round)]
    with tempfile.TemporaryDirectory() as state_dir:
        agent, tool, flush = sdk(url, variant, state_dir)

        @tool
        def look_up(query: Any) -> Any:
            return next(supply)

        @agent
        def support(question: Any) -> Any:
            for _ in range(STEPS_A_RUN - 1):
                look_up(next(supply))
            return next(supply)

        caller = 0.0
        for number in range(rounds + 1):
            if number == 1:  # The first round warms both up.
                caller, process = 0.0, time.process_time()
            supply = iter(values)
            caller -= time.thread_time()
            for _ in range(runs_a_round):
                support(next(supply))
            caller += time.thread_time()
            flush()
        steps = runs_a_round * STEPS_A_RUN
        scale = 1e6 / (rounds * steps)
        return (
            caller * scale,
            (time.process_time() - process) * scale,
            (rounds + 1) * steps,
        )


def in_new_process(sink: Sink, sdk: Callable[..., Any], *case: Any) -> tuple[float, float]:
    before = sink.received.value
    with ProcessPoolExecutor(1, mp_context=sink.context) as pool:
        caller, process, recorded = pool.submit(measure, sdk, sink.url, *case).result()
    if sink.received.value - before != recorded:
        raise SystemExit(f"{sdk.__name__} delivered {sink.received.value - before} of {recorded} steps.")
    return caller, process


def import_milliseconds(statement: str) -> float:
    program = f"import time; t = time.process_time(); {statement}; print(time.process_time() - t)"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", program]))


def compared(ours: list[float], theirs: list[float]) -> str:
    mine, other = statistics.median(ours), statistics.median(theirs)
    return f"{mine:8.1f} / {other:8.1f} = {mine / other:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8, help="of 1,000 steps (50 at 100 KB)")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"rounds={options.rounds} repeats={options.repeats}; sizes are each way; Misstep / OpenTelemetry")
    print(f"{'':26}{'caller CPU, µs a step':32}process CPU, µs a step")
    with running_sink() as sink:
        for payload, variant in CASES:
            pairs = [
                [
                    in_new_process(sink, sdk, payload, variant, options.rounds)
                    for sdk in (misstep_sdk, opentelemetry_sdk)
                ]
                for _ in range(options.repeats)
            ]
            cells = [compared([p[0][cpu] for p in pairs], [p[1][cpu] for p in pairs]) for cpu in (0, 1)]
            print(f"{payload + ' ' + variant:22}{cells[0]:32}{cells[1]}", flush=True)
    delivery = "import misstep, misstep.delivery.sender, misstep.delivery.http, concurrent.futures.thread"
    for label, statement in (("import, ms", "import misstep"), ("with init's imports", delivery)):
        times = [(import_milliseconds(statement), import_milliseconds(OTEL_IMPORTS)) for _ in range(7)]
        print(f"{label:22}{compared([each[0] for each in times], [each[1] for each in times])}")


if __name__ == "__main__":
    main()
