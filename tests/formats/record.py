"""Writes what this version stores into a new folder, for later versions to open.

When a format changes, run `python -m tests.formats.record tests/formats/version_N`. Never edit an old one.
"""

import json
import shutil
import socket
import sys
from pathlib import Path

import httpx

import misstep
from misstep.model import Step
from misstep_api.jobs import all_jobs
from misstep_api.keys import KeyRing
from misstep_api.server import running_server
from misstep_api.wiring import open_services
from misstep_storage.contract import PARTITIONS
from tests.api.runs import call, fetch, post, run, send


def record_store(folder):
    settings = {
        "data_dir": folder / "data",
        "port": 0,
        "hot_days": 0,
        "embedding_model": "none",
        "scheduler": False,
    }
    with (
        open_services({}, **settings) as services,
        running_server(services) as url,
        httpx.Client(base_url=url) as client,
    ):
        send(client, run("cold", error="timed out", question="我的退款到哪了", release="1.0"))
        call(client, "analyze")
        all_jobs()["tiering"].run(services, range(PARTITIONS))
        send(client, run("erased"), run("fine", user_id="kim@example.com"))
        send(client, run("failed", tool="pay", error="card declined", release="1.0"))
        post(client, [Step("rejected", "")])
        call(client, "traces/cold/feedback", comment="It never came")
        call(client, "traces/fine/feedback", score=1)
        call(client, "erase", trace_ids=["erased"])
        patterns = {pattern["tool"]: pattern["id"] for pattern in fetch(client, "patterns")["items"]}
        call(client, f"patterns/{patterns['pay']}/resolve", release="1.1")
        for job in ("tools", "alerts", "report"):
            all_jobs()[job].run(services, ())
        expected = {
            "traces": [json.loads(line) for line in client.get("/api/v1/export").text.splitlines()],
            "resolved": patterns["pay"],
            "key": KeyRing(services.store.documents).create("read", "opens only this fixture")[1],
        }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n")


def record_spool(folder):
    # Bound but not listening, so the SDK is refused and spools.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        misstep.init(f"http://127.0.0.1:{closed.getsockname()[1]}", state_dir=folder / "state")
        misstep.agent(name="spooled")(lambda question: "你好")("hello")
        misstep.shutdown()
    [versioned] = (folder / "state").glob("spool-*")
    shutil.move(next(versioned.iterdir()), folder / versioned.name)
    shutil.rmtree(folder / "state")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()
    record_store(target)
    record_spool(target)
