import json
import re
import signal
import subprocess
import sys

import httpx
import pytest

from misstep_api.erasure import erase, finish_erasures
from misstep_api.wiring import open_services
from misstep_storage.contract import StoreUnavailable
from tests.api import erasing
from tests.api.runs import call, fetch, listed, run, send


@pytest.fixture
def services(monkeypatch):
    monkeypatch.setenv("MISSTEP_HOT_DAYS", "0")
    with open_services(port=0, scheduler=False) as services:
        yield services


def test_erasing_a_user_leaves_no_trace_of_their_text(client, services, data_dir):
    erasing.plant(client, services)
    assert erasing.MARKER in str(erasing.cold_content(services))
    erasing.erase_and_resend(client)
    erasing.assert_gone_from_the_api(client)
    assert erasing.MARKER not in str(erasing.cold_content(services))
    files = [path for path in data_dir.rglob("*") if path.is_file()]
    assert [path.name for path in files if erasing.MARKER.encode() in path.read_bytes()] == []


def test_an_erasure_that_is_cut_off_is_finished_later(client, services, monkeypatch):
    erasing.plant(client, services)

    def outage(*_):
        raise StoreUnavailable("the cold tier is down")

    with monkeypatch.context() as patch:
        patch.setattr(services.archive.objects, "names", outage)
        with pytest.raises(StoreUnavailable):
            erase(services, ["doomed-cold", "doomed-hot"])
    assert erasing.MARKER in str(erasing.cold_content(services))
    assert finish_erasures(services) == 2
    assert erasing.MARKER not in str(erasing.cold_content(services))
    erasing.assert_gone_from_the_api(client)


def test_tiering_restoring_and_erasing_by_command(client, run_misstep):
    send(client, run("t", error="boom"), run("u"))
    call(client, "analyze")
    assert run_misstep("job", "tiering", "--json").json() == {"moved": 2}
    assert (listed(client), fetch(client, "traces/t")["cold"]) == ([], True)
    assert call(client, "cypher", query="MATCH (t:Trace) RETURN count(t)")["rows"] == [[0]]
    assert fetch(client, "patterns")["items"][0]["count"] == 1
    assert run_misstep("restore", "--outcome", "failure", "--json").json() == {"traces": 1}
    assert listed(client) == ["t"]
    assert run_misstep("erase", "--trace", "t", input="n\n").returncode == 1
    assert run_misstep("erase", "--trace", "t", "--yes", "--json").json() == {"traces": 1}
    assert listed(client) == []


def test_a_backup_taken_beside_the_server_opens_whole(client, run_misstep, tmp_path, monkeypatch):
    send(client, run("cold", error="boom"))
    call(client, "analyze")
    assert run_misstep("job", "tiering", "--json").json() == {"moved": 1}
    send(client, run("hot"))
    assert run_misstep("backup", tmp_path / "copy").returncode == 0
    assert "exists" in run_misstep("backup", tmp_path / "copy").stderr
    monkeypatch.setenv("MISSTEP_DATA_DIR", str(tmp_path / "copy"))
    for trace_id in ("cold", "hot"):
        assert run_misstep("trace", trace_id, "--json").json() == fetch(client, f"traces/{trace_id}")


def test_a_rebuild_gives_back_what_was_there(client, run_misstep):
    send(client, run("t", error="boom"), run("u"))
    call(client, "analyze")

    def views():
        patterns = [(pattern["id"], pattern["count"]) for pattern in fetch(client, "patterns")["items"]]
        return fetch(client, "traces"), listed(client, "search", q="boom"), patterns

    before = views()
    assert run_misstep("rebuild").returncode == 0
    assert views() == before


def test_doctor_passes_and_names_a_bad_setting(run_misstep, monkeypatch):
    assert {check["name"] for check in run_misstep("doctor", "--json").json()["items"]} >= {"store", "disk"}
    monkeypatch.setenv("MISSTEP_MAX_DEPTH", "deep")
    result = run_misstep("doctor", "--json")
    [failing] = [check for check in json.loads(result.stdout)["items"] if not check["ok"]]
    assert result.returncode == 1
    assert "MISSTEP_MAX_DEPTH" in failing["detail"]


def test_a_bad_setting_of_a_job_stops_the_server_with_one_message(run_misstep, monkeypatch):
    monkeypatch.setenv("MISSTEP_REPORT_INTERVAL_HOURS", "daily")
    [message] = run_misstep("serve", "--port", "0", timeout=100).stderr.splitlines()
    assert message.startswith("Error: MISSTEP_REPORT_INTERVAL_HOURS")


def test_a_half_configured_cluster_is_refused(run_misstep, monkeypatch):
    monkeypatch.setenv("MISSTEP_KAFKA_SERVERS", "unused.invalid:1")
    assert run_misstep("patterns").stderr == "Error: MISSTEP_SEARCH_URL must be set\n"


def test_the_server_logs_json_and_stops_cleanly(run_misstep, data_dir):
    command = [sys.executable, "-m", "misstep_api", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", json.loads(server.stderr.readline())["event"])[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                send(client, run("t"))
            assert "--port" in run_misstep("serve", "--port", url.rpartition(":")[2]).stderr
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
    assert [path.name for path in data_dir.iterdir() if path.stat().st_size] == ["misstep.db"]
    assert run_misstep("trace", "t", "--json").json()["outcome"] == "success"


def test_erasure_does_not_wait_for_steps_that_are_held_up(client, services, monkeypatch):
    def outage():
        raise StoreUnavailable("Kafka is down")

    send(client, run("t", error="boom"))
    monkeypatch.setattr(services, "settle", outage)
    assert (erase(services, ["t"]), listed(client)) == (1, [])
