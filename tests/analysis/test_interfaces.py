"""Patterns and investigation through the REST API and the command line."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from misstep.model import Context, Decision
from misstep_analysis.investigation import passages, search
from misstep_storage.contract import TraceFilter
from tests.analysis.runs import agent, failure, fragment, llm, step, success, tool

HOSTILE = "[bold red]x[/nope] \x1b[2J"


def asked(trace_id, task, *steps):
    return fragment(agent("desk", *steps), trace_id, context=Context(task=task))


@pytest.fixture
def stocked(services):
    def route(choice):
        return step("decision", "route", decision=Decision(choice=choice))

    sorry = llm("Sorry, I couldn't.")
    services.store.write(
        [
            asked(
                "refund", "I want my money back", llm(), route("orders"), tool("pay", error=HOSTILE), sorry
            ),
            asked("refunded", "Please refund me", llm(), route("billing"), tool("pay"), llm("Done.")),
            asked("weather", "Will it rain?", llm("Sunny.", reasoning="The barometer is rising steadily.")),
            failure("twin", "pay", HOSTILE),
            failure("other", "ship", "no van"),
            success("plain"),
        ]
    )
    return services


def test_patterns_over_rest(stocked, client):
    assert client.post("/api/v1/analyze").json()["patterns"] == 2
    first = client.get("/api/v1/patterns", params={"limit": 1}).json()
    rest = client.get("/api/v1/patterns", params={"cursor": first["next"]}).json()
    [pattern] = first["items"]
    assert ([one["tool"] for one in rest["items"]], rest["next"]) == (["ship"], None)
    assert client.get(f"/api/v1/patterns/{pattern['id']}").json() == pattern
    assert client.get("/api/v1/traces/twin").json()["pattern_id"] == pattern["id"]
    client.post(f"/api/v1/patterns/{pattern['id']}/resolve", json={"release": "2.0"})
    assert (
        client.get("/api/v1/patterns", params={"status": "resolved"}).json()["items"][0]["id"]
        == pattern["id"]
    )
    assert client.get("/api/v1/transitions").json()["items"][-1]["after"] == "resolved"
    assert client.get("/api/v1/patterns/nope").status_code == 404
    assert client.get("/api/v1/patterns", params={"cursor": "-1"}).status_code == 400


def test_the_report_shows_trace_text_as_text(stocked, run_misstep):
    report = run_misstep("analyze").stdout
    assert "[bold red]x[/nope]" in report
    assert "\x1b" not in report
    pattern_id = run_misstep("patterns", "--json").json()["items"][0]["id"]
    assert "Status: ignored" in run_misstep("ignore", pattern_id).stdout
    assert "no pattern has the id nope" in run_misstep("pattern", "nope").stderr


def test_search_by_meaning_reaches_tasks_and_reasoning(stocked, client, embedder):
    client.post("/api/v1/analyze")
    page = client.get("/api/v1/semantic-search", params={"q": "air pressure going up"}).json()
    assert (page["items"][0]["trace_id"], page["items"][0]["step_id"]) == ("weather", "chat")
    assert page["note"].startswith("Covers")
    found = client.get("/api/v1/semantic-search", params={"q": "reimbursement", "outcome": "failure"}).json()
    assert found["items"][0]["trace_id"] == "refund"
    assert client.get("/api/v1/semantic-search", params={"q": " "}).status_code == 400


def test_search_without_a_model_says_so(stocked, run_misstep, monkeypatch):
    monkeypatch.setenv("MISSTEP_EMBEDDING_MODEL", "none")
    page = run_misstep("semantic-search", "barometer rising", "--json").json()
    assert page["items"][0]["trace_id"] == "weather"
    assert "compared by their words" in page["note"]


def test_similar_failures_and_comparison(stocked, client, run_misstep, embedder):
    client.post("/api/v1/analyze")
    assert client.get("/api/v1/traces/refund/similar").json()["items"][0]["trace_id"] == "twin"
    assert client.get("/api/v1/traces/plain/similar").status_code == 400
    comparison = client.get("/api/v1/traces/refund/comparison").json()
    assert comparison["other_trace_id"] == "refunded"
    assert (
        comparison["rows"][comparison["first_divergence"]]["difference"]
        == "route chose orders instead of billing"
    )
    assert "took the same steps" in run_misstep("compare", "plain", "plain").stdout


def test_the_airline_is_told_what_to_fix_first(shared_data, run_misstep):
    path = shared_data / "tau-bench" / "gpt-4o-airline.json"
    patterns = run_misstep("diagnose", path, "--outcome-field", "reward", "--json").json()["patterns"]
    assert (sum(one["count"] for one in patterns), len(patterns) <= 40) == (116, True)
    assert max(one["share"] for one in patterns) <= 0.4
    assert patterns[0]["title"].startswith("book_reservation fails: payment amount does not add up")
    run_misstep("import", path, "--outcome-field", "reward")
    run_misstep("analyze")
    stored = run_misstep("patterns", "--json").json()["items"]
    assert [(one["id"], one["description"]) for one in stored] == [
        (one["id"], one["description"]) for one in patterns
    ]


def test_background_embedding_waits_until_diagnosis_is_nearly_caught_up(desk, embedder):
    desk.fail(1, "pay", "no funds")
    desk.analyze()
    desk.succeed(passages.RECENT + 1)
    assert passages.embed_recent(desk.store, embedder) == 0
    desk.analyze()
    assert passages.embed_recent(desk.store, embedder) > 0


def test_the_hub_is_asked_for_the_model_however_long_its_timeout_is_set(monkeypatch, tmp_path):
    asked = []

    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
        subprocess.run([sys.executable, "-m", "deploy.fetch_model"], capture_output=True, check=False)
        hub.shutdown()
    assert asked[0].endswith("/tokenizer.json")


def test_searches_of_a_full_store_embed_the_likeliest_texts_first_and_forget_what_is_erased(desk, embedder):
    desk.succeed(passages.RECENT)
    tasks = {f"t-{n}": f"water plant number {n}" for n in range(20)} | {"lamp": "return the broken desk lamp"}
    desk.store.write([asked(trace_id, task, llm()) for trace_id, task in tasks.items()])
    desk.analyze()

    def found(query):
        return search.search(desk.store, embedder, query, TraceFilter(), 3)

    assert "not embedded yet" in found("lamp").note
    assert found("faulty light").items[0].trace_id == "lamp"
    passages.embed_recent(desk.store, embedder)
    first = found("faulty light")
    assert "not embedded yet" not in first.note
    assert found("faulty light") == first
    desk.store.erase(["lamp"])
    assert "lamp" not in [match.trace_id for match in found("faulty light").items]
