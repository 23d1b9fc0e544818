"""Sends each system to a server as OTLP, and scores what the REST API says of it."""

import random
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from sklearn.metrics import adjusted_rand_score

from benchmarks.simulated.outside.newsroom import NEWSROOM, SCRIPTS
from benchmarks.simulated.outside.scripts import FAULTS, HEALTHY, perform
from benchmarks.simulated.outside.spans import export
from benchmarks.simulated.outside.worlds import WORLDS
from misstep_api.server import running_server
from misstep_api.wiring import open_services

_LABELS = {
    "release": ["4.1.0", "4.1.1", "4.2.0"],
    "model": ["large-1", "small-2", "mid-3"],
    "app.region": ["cn-north", "eu", "us"],
    "app.tier": ["free", "pro"],
    "prompt.version": ["v7", "v8", "v9"],
    "user.id": [f"u{number}" for number in range(200)],
}
_BATCH = 700


def simulate(world, scripts, seed):
    """All spans, and by trace id the script's name, the origin's id and the findings due."""
    rng, spans, truths = random.Random(seed), [], {}
    for script, findings, runs in scripts:
        for _ in range(runs):
            labels = {key: rng.choice(values) for key, values in _LABELS.items()}
            labels |= dict([world.cause]) if script.__name__ == "caused" else {}
            root, origin = perform(script, world, rng, time.time() - rng.uniform(1000, 200_000))
            spans += export(root, world.dialect, labels)
            truths[f"{spans[-1].context.trace_id:032x}"] = (
                script.__name__,
                origin and origin.span_id,
                findings,
            )
    return spans, truths


def analyse(spans):
    with (
        TemporaryDirectory() as folder,
        open_services(data_dir=Path(folder), port=0) as services,
        running_server(services) as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        for start in range(0, len(spans), _BATCH):
            body = encode_spans(spans[start : start + _BATCH]).SerializeToString()
            client.post(
                "/v1/traces", content=body, headers={"content-type": "application/x-protobuf"}
            ).raise_for_status()
        client.post("/api/v1/analyze").raise_for_status()
        return [client.get(f"/api/v1/{what}?limit=1000").json()["items"] for what in ("traces", "patterns")]


def report(world, truths, traces, patterns):
    runs = [(trace, *truths[trace["trace_id"]]) for trace in traces]
    caught = [
        (trace, name, origin) for trace, name, origin, _ in runs if origin and trace["outcome"] == "failure"
    ]
    placed = [(name, trace["pattern_id"]) for trace, name, _ in caught]
    misplaced = [name for trace, name, origin in caught if trace["suspects"][0]["step_id"] != origin]
    found = [kind in {one["kind"] for one in trace["findings"]} for trace, *_, due in runs for kind in due]
    script_of = {pattern_id: name for name, pattern_id in placed}
    causes = [
        (script_of.get(one["id"]), cause["attribute"], cause["value"])
        for one in patterns
        for cause in one["causes"]
    ]
    print(
        f"{world.name} ({len(runs)} runs): "
        f"precision {len(caught) / sum(trace['outcome'] == 'failure' for trace in traces):.3f}, "
        f"recall {len(caught) / sum(bool(origin) for _, origin, _ in truths.values()):.3f}, "
        f"adjusted Rand {adjusted_rand_score(*zip(*placed, strict=True)):.3f}, "
        f"origin {1 - len(misplaced) / len(caught):.3f}, findings {sum(found) / len(found):.3f}\n"
        f"  planted cause {world.cause}, reported {causes}"
    )
    mistakes = {
        "wrong outcome": [
            name for trace, name, origin, _ in runs if bool(origin) != (trace["outcome"] == "failure")
        ],
        "wrong origin": misplaced,
        "patterns beyond one": list(
            (Counter(name for name, _ in set(placed)) - Counter(set(dict(placed)))).elements()
        ),
    }
    for what, names in mistakes.items():
        if names:
            print(f"  {what}: {dict(Counter(names))}")


@click.command()
@click.option("--seed", default=1, show_default=True)
def main(seed):
    for world, scripts in [*((world, FAULTS + HEALTHY) for world in WORLDS), (NEWSROOM, SCRIPTS)]:
        spans, truths = simulate(world, scripts, seed)
        report(world, truths, *analyse(spans))


if __name__ == "__main__":
    main()
