"""The server's second process changes no result, is replaced if it dies, and never outlives the server."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import psutil
import pytest
from prometheus_client import REGISTRY

from benchmarks.ingest_servers import misstep_server
from benchmarks.ingest_workload import Workload
from misstep.model import Batch, Step
from misstep_api import heavy_work
from misstep_api.jobs import run_job
from misstep_api.wiring import open_services
from misstep_storage.contract import BadRequest, StoreUnavailable
from tests.api.runs import call, fetch, run, send

KEY = "one key for both stores"


def test_what_it_writes_is_kept_here_and_counted_here(services):
    def counts():
        labelled = [f"misstep_ingest_{name}_total" for name in ("steps", "rejections")]
        values = [REGISTRY.get_sample_value(name, {"source": "sdk"}) or 0 for name in labelled]
        return [*values, REGISTRY.get_sample_value("misstep_sender_drops_total")]

    steps = [*run("t", question="Write to ada@example.com"), Step("t", "")]
    batch, before = msgspec.json.encode(Batch(steps=steps, sender="s", drops={"full": 7})), counts()
    with services.with_sidecar():
        services.offload(heavy_work.write_request, batch, "batch").acknowledge()
        with pytest.raises(BadRequest, match="a request of 1 bytes"):
            services.offload(heavy_work.write_request, b"{", "batch").acknowledge()
    assert [now - earlier for now, earlier in zip(counts(), before, strict=True)] == [2, 2, 7]
    assert services.pipeline.dead_letters.count() == 2
    [stored] = services.store.read(["t"])
    assert stored.content.steps[0].input == services.redactor.text("Write to ada@example.com")


def test_senders_side_by_side_store_what_one_sender_does(tmp_path):
    workload = Workload()
    requests = list(workload.requests(4000, 200))
    with open_services(data_dir=tmp_path / "alone", redaction_key=KEY) as services:
        for request in requests:
            services.pipeline.accept_request(request, "otlp-protobuf")
        expected = [stored.content for stored in services.store.read(workload.trace_ids)]

    def post(request):
        server.client.post("/v1/traces", content=request, headers={"content-type": "application/x-protobuf"})

    with misstep_server(tmp_path, {"MISSTEP_REDACTION_KEY": KEY}) as server, ThreadPoolExecutor(4) as senders:
        call(server.client, "analyze")
        list(senders.map(post, requests))
        assert call(server.client, "analyze")["runs"] == 200
        assert 'misstep_ingest_steps_total{source="otlp"} 4000.0' in server.client.get("/metrics").text
    with open_services(data_dir=tmp_path) as services:
        assert [stored.content for stored in services.store.read(workload.trace_ids)] == expected


def process_id(_):
    return os.getpid()


def die(_):
    os._exit(3)


def fail(_):
    print("a library's chatter")
    raise KeyError("a bug")


def test_errors_come_back_and_a_dead_sidecar_is_replaced(services, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)
    with services.with_sidecar():
        first = services.offload(process_id)
        with pytest.raises(BadRequest, match="there is no job"):
            services.offload(run_job, "dusting")
        with pytest.raises(RuntimeError, match=r"(?s)in fail.*KeyError: 'a bug'"):
            services.offload(fail)
        with pytest.raises(StoreUnavailable, match="ended with status 3"):
            services.offload(die)
        second = services.offload(process_id)
    assert len({os.getpid(), first, second}) == 3
    assert not psutil.pid_exists(second)


def test_the_server_outlives_its_sidecar_but_not_the_reverse(tmp_path):
    with misstep_server(tmp_path) as server:
        family = psutil.Process(server.process.pid)
        [sidecar] = family.children()
        sidecar.kill()
        sidecar.wait(60)
        send(server.client, run("t", error="timed out"))
        call(server.client, "analyze")
        assert [pattern["count"] for pattern in fetch(server.client, "patterns")["items"]] == [1]
        [replacement] = family.children()
        server.process.kill()
        # An orphan stays a zombie in a container whose first process reaps nothing.
        with contextlib.suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 60
            while replacement.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
