"""Steps diagnosed per CPU second, on one core."""

import os
import time

import click
import msgspec

from benchmarks.labelled import TAU_BENCH, read_traces, shared_data
from benchmarks.simulated import SYSTEMS
from misstep_analysis.diagnosis import diagnose
from misstep_api.wiring import ephemeral_services


def simulated(system, runs):
    with ephemeral_services() as services:
        for request, _ in system.runs(runs, seed=1):
            services.pipeline.accept_request(request, "otlp-json")
        return [stored.trace() for stored in services.store.read(services.store.pending(runs))]


def measure(name, traces):
    began = time.process_time()
    summaries = [diagnose(trace) for trace in traces]
    seconds = time.process_time() - began
    steps = sum(len(trace.steps) for trace in traces)
    failed = sum(summary.outcome == "failure" for summary in summaries) / len(traces)
    size = len(msgspec.json.encode(summaries)) / len(traces)
    print(
        f"{name}: {steps / seconds:,.0f} steps/s ({len(traces):,} runs of {steps / len(traces):.0f} steps, "
        f"{failed:.0%} failed, {size:,.0f} bytes a summary)"
    )


@click.command()
@click.option("--runs", default=2000, show_default=True, help="For each simulated system.")
def main(runs):
    for name, system in SYSTEMS.items():
        measure(name, simulated(system, runs))
    if os.environ.get("MISSTEP_SHARED_DATA"):
        measure("tau-bench", read_traces(shared_data() / TAU_BENCH, outcome_field="reward"))
        measure("Who&When", read_traces(shared_data() / "who-and-when", failed=True))


if __name__ == "__main__":
    main()
