"""Grouping by signature against DBSCAN over every failure, and a later, incremental analysis."""

import random
import resource
import tempfile
import time
from itertools import batched
from pathlib import Path

import click
from sklearn.cluster import DBSCAN

from misstep.model import Error, Fragment, Step, TraceInfo
from misstep_analysis.backlog import diagnose_pending
from misstep_analysis.embedding import load_embedder
from misstep_analysis.guidance import refresh_guidance
from misstep_analysis.jobs import analyze, group_failures
from misstep_api.entry import tune_interpreter
from misstep_api.settings import Settings
from misstep_storage.contract import DAY_NS
from misstep_storage.sqlite import SqliteStore

_COMMON = [
    "429 Too Many Requests, retry in {n}s",
    "upstream timed out after {n} ms",
    "order A{n} not found",
    "date is required for booking {n}",
    "payment of {n} does not match the total",
    "connection to 10.0.0.{n} refused",
    "订单{n}余额不足",
    "invalid postal code {n}",
]
_THINGS = (
    "invoice seat coupon ledger shipment profile badge quota policy voucher tenant region cart plan draft"
)
_STATES = "frozen archived unsigned stale oversized disputed unverified retired suspended unbalanced"
_PLACES = "checkout renewal import audit sync review export migration onboarding settlement"


def runs(rng, count, failing, tail, first=0):
    """Two-step runs over 30 days. A `tail` share of failures draws on 1,500 wordings that no mask unites."""
    now = time.time_ns()
    for number in range(first, first + count):
        at, name = now - rng.randrange(DAY_NS if first else 30 * DAY_NS), f"tool_{rng.randrange(12)}"
        facts = TraceInfo(user_id=f"u{rng.randrange(20_000)}", prompt_version=rng.choice("abc"))
        timing = {"start_ns": at, "end_ns": at + 10**9}
        root = Step(f"t{number}", "1", name="desk", kind="agent", agent="desk", trace=facts, **timing)
        call = Step(f"t{number}", "2", parent_step_id="1", name=name, kind="tool", tool=name, **timing)
        if rng.random() < failing:
            rare = "the {} is {} during {}".format(
                *(rng.choice(one.split()) for one in (_THINGS, _STATES, _PLACES))
            )
            message = (
                rare if rng.random() < tail else rng.choice(_COMMON).format(n=rng.randrange(1000, 99_999))
            )
            call.status, call.error = "error", Error(type="ToolError", message=message)
        yield Fragment(root.trace_id, [root, call])


def load(store, fragments):
    """Stores and diagnoses the runs, and returns their error messages."""
    messages = []
    for batch in batched(fragments, 2000):
        store.write(batch)
        messages += [
            f"{step.tool}: {step.error.message}" for one in batch for step in one.steps if step.error
        ]
    diagnose_pending(store)
    return messages


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@click.command()
@click.option("--failures", default=40_000, show_default=True)
@click.option("--failing", default=1.0, show_default=True, help="The share of runs that fail.")
@click.option("--tail", default=0.02, show_default=True, help="The share of failures with a rare wording.")
@click.option("--peer/--no-peer", default=True, help="The peer needs several GB at 40,000.")
def main(failures, failing, tail, peer):
    # As every misstep command does. The peer runs under it too.
    tune_interpreter()
    rng, embedder, count = (
        random.Random(1),
        load_embedder(Settings().embedding_model),
        round(failures / failing),
    )
    if not embedder.available():
        raise click.ClickException(embedder.problem)
    with tempfile.TemporaryDirectory() as folder:
        store = SqliteStore(Path(folder, "misstep.db"))
        messages = load(store, runs(rng, count, failing, tail))
        report, ours = timed(lambda: group_failures(store, embedder, time.time_ns()))
        print(
            f"{report.failures:,} failures in {report.runs:,} runs: {report.signatures:,} signatures, "
            f"{report.patterns:,} described patterns, {ours:.1f} CPU s, peak {peak_megabytes():,.0f} MB"
        )
        _, guidance = timed(lambda: refresh_guidance(store, embedder))
        print(f"Tool health, routes and gaps, the rest of an analysis: {guidance:.1f} CPU s")
        load(store, runs(rng, 1000, failing, tail, first=count))
        report, seconds = timed(lambda: analyze(store, embedder))
        print(f"1,000 more runs: {seconds:.1f} CPU s, {report.rebuilt:,} patterns rebuilt")
        print(f"Nothing new: {timed(lambda: analyze(store, embedder))[1]:.1f} CPU s")
        store.close()
    if peer:
        _, theirs = timed(lambda: DBSCAN(eps=0.2, metric="cosine").fit(embedder.embed(messages)))
        print(f"Embedding each, then DBSCAN: {theirs:.0f} CPU s, peak {peak_megabytes():,.0f} MB")
        print(f"Grouping by signature is {theirs / ours:.0f}x faster")
        print(f"A whole analysis is {theirs / (ours + guidance):.0f}x faster")


if __name__ == "__main__":
    main()
