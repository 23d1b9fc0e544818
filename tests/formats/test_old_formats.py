"""What each earlier version stored opens whole."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import misstep
from misstep_api.jobs import all_jobs
from misstep_api.keys import KeyRing
from misstep_storage.contract import PARTITIONS
from tests.api.runs import call, fetch, listed, run, send


@pytest.fixture(params=sorted(Path(__file__).parent.glob("version_*")), ids=lambda folder: folder.name)
def recorded(request, data_dir):
    shutil.copytree(request.param / "data", data_dir)
    return request.param


def test_the_store_and_its_cold_files(recorded, client, services):
    expected = json.loads((recorded / "expected.json").read_text())
    for _ in ("as it was stored", "after every job has run on it"):
        exported = [json.loads(line) for line in client.get("/api/v1/export").text.splitlines()]
        assert exported == expected["traces"]
        assert fetch(client, "traces/cold")["cold"]
        assert listed(client, "search", q="declined") == ["failed"]
        assert listed(client, user="kim@example.com") == ["fine"]
        assert [pattern["id"] for pattern in fetch(client, "patterns", status="resolved")["items"]] == [
            expected["resolved"]
        ]
        assert KeyRing(services.store.documents).role_of(expected["key"]) == "read"
        assert all(
            fetch(client, kept)["items"]
            for kept in ("dead-letters", "tools", "alerts", "reports", "transitions")
        )

        send(client, run("erased"))
        for name, job in all_jobs().items():
            if name != "tiering":
                job.run(services, range(PARTITIONS))
    assert call(client, "erase", trace_ids=["cold", "failed"]) == {"traces": 2}
    assert listed(client, "search", q="order") == ["fine"]


def test_the_sdks_spool(recorded, server_url, client, tmp_path):
    [spool] = recorded.glob("spool-*")
    shutil.copytree(spool, tmp_path / spool.name / hashlib.sha256(server_url.encode()).hexdigest()[:16])
    misstep.init(server_url, state_dir=tmp_path)
    try:
        assert misstep.flush(timeout=30)
    finally:
        misstep.shutdown()
    [trace_id] = listed(client, agent="spooled")
    assert fetch(client, f"traces/{trace_id}")["steps"][0]["output"] == "你好"
