import json
from datetime import UTC, datetime

import pytest

from tests.api.runs import call, fetch, listed, run, send

MIDNIGHT = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp()) * 10**9


@pytest.fixture
def stocked(client):
    send(
        client,
        run("ok", start_ns=MIDNIGHT - 10**9, project="shop", release="v1", user_id="kim@example.com"),
        run("bad", start_ns=MIDNIGHT, error="no such order", question="我的退款到哪了", release="v2"),
        run("other", start_ns=MIDNIGHT + 10**9, tool="pay", session_id="s1"),
    )
    return client


def test_a_trace_has_its_verdict_and_every_step_field_as_soon_as_it_is_acknowledged(stocked):
    trace = fetch(stocked, "traces/bad")
    assert (trace["outcome"], trace["step_count"], trace["suspects"][0]["step_id"]) == ("failure", 2, "call")
    assert [(s["step_id"], s["parent_step_id"], s["output"]) for s in trace["steps"]] == [
        ("root", None, None),
        ("call", "root", None),
    ]
    assert [item["outcome"] for item in fetch(stocked, "traces")["items"]] == [
        "success",
        "failure",
        "success",
    ]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"outcome": "failure"}, ["bad"]),
        ({"project": "shop"}, ["ok"]),
        ({"tool": "pay", "agent": "support"}, ["other"]),
        ({"user": "kim@example.com"}, ["ok"]),
        ({"session": "s1"}, ["other"]),
        ({"release": "v2", "finding": "tool_error"}, ["bad"]),
        ({"since": "2026-03-01"}, ["other", "bad"]),
        ({"until": "2026-03-01T08:00:00+08:00"}, ["ok"]),
        ({"until": "2026-03-01T08:00:00 08:00"}, ["ok"]),
        ({"since": "1h"}, []),
        ({"since": "0001-01-01", "until": "9999-01-01"}, ["other", "bad", "ok"]),
    ],
)
def test_filters(stocked, parameters, expected):
    assert listed(stocked, **parameters) == expected


def test_traces_of_a_pattern(stocked):
    call(stocked, "analyze")
    [pattern] = fetch(stocked, "patterns")["items"]
    assert listed(stocked, pattern=pattern["id"]) == ["bad"]
    assert fetch(stocked, "traces/bad")["pattern_id"] == pattern["id"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("traces/absent", 404, "absent"),
        ("traces?since=yesterday", 400, "not a time"),
        ("traces?limit=1001", 400, "limit"),
        ("traces?outcome=bad", 400, "outcome"),
        ("traces?cursor=x", 400, "cursor"),
        ("search?q=%20", 400, "words"),
    ],
)
def test_a_bad_request_names_its_cause(client, path, status, cause):
    reply = client.get(f"/api/v1/{path}")
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_search(stocked):
    assert listed(stocked, "search", q="退款") == ["bad"]
    assert sorted(listed(stocked, "search", q="order", outcome="success")) == ["ok", "other"]


def test_feedback_changes_the_outcome_and_the_latest_word_wins(stocked):
    call(stocked, "traces/ok/feedback", score=0, comment="Wrong parcel; write to kim@example.com")
    trace = fetch(stocked, "traces/ok")
    assert trace["outcome"] == "failure"
    assert "kim@" not in json.dumps(trace)
    call(stocked, "traces/ok/feedback", outcome="success")
    assert listed(stocked, outcome="failure") == ["bad"]
    assert stocked.post("/api/v1/traces/ok/feedback", json={}).status_code == 400


def test_a_corrected_origin_leads_the_suspects(stocked):
    assert stocked.post("/api/v1/traces/bad/origin", json={"step_id": "absent"}).status_code == 400
    call(stocked, "traces/bad/origin", step_id="root")
    assert fetch(stocked, "traces/bad")["suspects"][0]["step_id"] == "root"


def test_an_export_imports_as_the_same_traces(stocked, run_misstep, tmp_path, monkeypatch):
    call(stocked, "traces/ok/feedback", outcome="failure")
    exported = tmp_path / "failures.jsonl"
    exported.write_bytes(stocked.get("/api/v1/export", params={"outcome": "failure"}).content)
    monkeypatch.setenv("MISSTEP_DATA_DIR", str(tmp_path / "elsewhere"))
    assert run_misstep("import", exported).returncode == 0
    assert (
        run_misstep("traces", "--json").json()["items"]
        == fetch(stocked, "traces", outcome="failure")["items"]
    )


def test_commands_work_beside_a_running_server(stocked, run_misstep):
    assert run_misstep("trace", "bad", "--json").json() == fetch(stocked, "traces/bad")
    assert "退款" in run_misstep("search", "退款").stdout
    assert run_misstep("feedback", "other", "--outcome", "failure").returncode == 0
    assert listed(stocked, outcome="failure") == ["other", "bad"]
    assert len(run_misstep("export").stdout.splitlines()) == 3
    missing = run_misstep("trace", "absent", "--json")
    assert (missing.returncode, missing.stdout, missing.stderr) == (
        1,
        "",
        "Error: no trace has the id absent\n",
    )


def test_trace_text_cannot_steer_the_terminal(client, run_misstep):
    send(client, run("t", question="[bold]hi\x1b]0;title\x07", error="[/oops]\x1b[2J"))
    printed = run_misstep("trace", "t").stdout + run_misstep("traces").stdout
    assert "[bold]hi" in printed
    assert "\x1b" not in printed


def test_cypher_by_rest_and_command_sees_new_traces(stocked, run_misstep):
    query = "MATCH (t:Trace)-[:HAS_STEP]->()-[:CALLS]->(:Tool {name: $tool}) RETURN count(t) AS runs"
    assert call(stocked, "cypher", query=query, parameters={"tool": "pay"})["rows"] == [[1]]
    send(stocked, run("new", tool="pay"))
    reply = call(stocked, "cypher", query=query, parameters={"tool": "pay"})
    assert (reply["columns"], reply["rows"], reply["scope"]) == (["runs"], [[2]], "All 4 hot traces.")
    assert run_misstep("cypher", query, "-p", "tool=pay", "--since", "1h", "--json").json()["rows"] == [[1]]
    assert stocked.post("/api/v1/cypher", json={"query": "MATCH (n) DELETE n"}).status_code == 400


def test_the_api_documents_itself_with_no_outside_assets(client):
    document = client.get("/openapi.json").json()
    reply = document["paths"]["/api/v1/traces/{trace_id}"]["get"]["responses"]["200"]
    assert reply["content"]["application/json"]["schema"]["$ref"].endswith("/TraceDetail")
    assert "suspects" in document["components"]["schemas"]["TraceDetail"]["properties"]
    assert "https://" not in client.get("/docs").text


def test_metrics_count_what_was_accepted(stocked):
    assert "misstep_diagnosis_backlog" in stocked.get("/metrics").text
