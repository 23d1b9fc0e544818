"""However spans arrive, and whenever the server dies, the stored trace is the same."""

import contextlib
import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest

from benchmarks.ingest_servers import misstep_server
from benchmarks.ingest_workload import SPANS_PER_TRACE, Workload
from misstep_analysis.backlog import diagnose_pending
from misstep_api.wiring import ephemeral_services, open_services
from tests.ingest.spans import PROTOBUF, TRACE, agent, as_protobuf, chat, raised, request, tool

KEY = {"MISSTEP_REDACTION_KEY": "one key for both stores"}


def random_run(rng):
    spans = [agent(1, attributes={"gen_ai.usage.input_tokens": 999, "user.id": "ann@example.com"})]
    for number in range(2, rng.randint(3, 25)):
        parent, at = rng.randint(1, number - 1), (rng.randint(1, 5), rng.randint(6, 9))
        result = {"gen_ai.tool.call.result": f"mail bo{number}@example.com", "session.id": f"s{number % 2}"}
        spans.append(
            rng.choice(
                [
                    agent(number, parent, rng.choice("xyz"), at=at),
                    chat(number, parent, (rng.randint(1, 3), 1), at=at, scope=rng.choice("ab")),
                    tool(number, parent, attributes=result, at=at),
                    tool(number, parent, error="down", events=raised("TimeoutError", "down"), at=at),
                ]
            )
        )
    return spans


def stored_after(rng, requests):
    with ephemeral_services(KEY) as services:
        for spans in requests:
            body, is_json = (
                request(*spans, resource={"service.name": "shop", "host.name": "a"}),
                rng.random() < 0.5,
            )
            services.pipeline.accept_request(
                json.dumps(body).encode() if is_json else as_protobuf(body),
                "otlp-json" if is_json else "otlp-protobuf",
            )
            if rng.random() < 0.3:
                diagnose_pending(services.store)
        diagnose_pending(services.store)
        [stored] = services.store.read([TRACE])
        return stored.trace(), msgspec.to_builtins(stored.summary)


@pytest.mark.parametrize("seed", range(30))
def test_late_split_reordered_and_repeated_spans(seed):
    rng = random.Random(seed)
    spans = random_run(rng)
    arrivals = spans + rng.choices(spans, k=len(spans) // 2)
    rng.shuffle(arrivals)
    cuts = sorted(rng.choices(range(len(arrivals)), k=rng.randint(1, len(arrivals))))
    requests = [arrivals[start:end] for start, end in itertools.pairwise([0, *cuts, None])]
    assert stored_after(rng, requests) == stored_after(rng, [spans])


def test_killing_the_server_loses_no_acknowledged_span_and_repeats_none(tmp_path):
    rng, workload = random.Random(4), Workload()
    unsent = dict(enumerate(workload.requests(30_000, spans_per_request=100)))
    runs = [workload.trace_ids[index * 5 : index * 5 + 5] for index in unsent]
    acknowledged, under_way = [], threading.Event()

    def send(client, index):
        with contextlib.suppress(httpx.TransportError):
            client.post("/v1/traces", content=unsent[index], headers=PROTOBUF).raise_for_status()
            acknowledged.extend(runs[index])
            del unsent[index]
            under_way.set()

    for _ in range(4):
        under_way.clear()
        with misstep_server(tmp_path) as server, ThreadPoolExecutor(4) as senders:
            # Requests that were cut off are sent again, as an exporter would.
            sending = [senders.submit(send, server.client, index) for index in list(unsent)[:70]]
            assert under_way.wait(60)
            time.sleep(rng.uniform(0, 0.12))
            server.process.kill()
            for request_sent in sending:
                request_sent.result()
        with open_services(data_dir=tmp_path) as services:
            stored = services.store.read(acknowledged)
        assert [len(trace.content.steps) for trace in stored] == [SPANS_PER_TRACE] * len(acknowledged)
    with open_services(data_dir=tmp_path) as services:
        diagnose_pending(services.store)
        stored = services.store.read(workload.trace_ids)
    assert {(trace.summary.step_count, trace.summary.llm_calls) for trace in stored} == {
        (SPANS_PER_TRACE, 10)
    }
