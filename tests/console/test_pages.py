"""The console over plain HTTP: what pages say, and who may see and change what."""

import re

import httpx
import pytest

from misstep.model import Error, Step
from misstep_api.keys import KeyRing
from misstep_api.server import running_server
from misstep_api.wiring import open_services
from misstep_storage.contract import DAY_NS
from tests.api.runs import call, fetch, post, run, send


def submit(client, page, action, /, **fields):
    token = re.search(r'name="token" value="([^"]+)"', client.get(page).text)[1]
    return client.post(action, data={"token": token, **fields})


@pytest.fixture
def patterns(client):
    faults = [("pay", "card declined"), ("pay", "card declined"), ("ship", "timed out")]
    send(
        client, run("fine"), *(run(f"t{n}", tool=tool, error=error) for n, (tool, error) in enumerate(faults))
    )
    call(client, "analyze")
    return {pattern["tool"]: pattern["id"] for pattern in fetch(client, "patterns")["items"]}


@pytest.fixture
def locked():
    with open_services(port=0, scheduler=False, require_keys=True, embedding_model="none") as services:
        ring = KeyRing(services.store.documents)
        keys = {role: ring.create(role, role)[1] for role in ("ingest", "read", "admin")}
        with running_server(services) as url, httpx.Client(base_url=url, trust_env=False) as client:
            yield client, keys


def test_the_overview_owns_up_to_failures_not_yet_grouped(client):
    assert "Send your first trace" in client.get("/").text
    send(client, run("t", error="timed out"))
    assert "Analyse now" in client.get("/").text
    assert submit(client, "/", "/analyze").status_code == 303
    page = client.get("/").text
    assert "lookup_order fails" in page
    assert "Analyse now" not in page


def test_filters_come_from_the_url_and_empty_ones_mean_any(client, patterns):
    page = client.get("/?q=DECLINED&project=&since=").text
    assert (patterns["pay"] in page, patterns["ship"] in page) == (True, False)
    assert client.get("/traces?outcome=&tool=ship&q=").text.count('href="/traces/t') == 1
    assert "not valid" in client.get("/traces?outcome=odd").text


def test_the_chart_marks_releases_and_ignores_a_clock_years_out(client):
    starts = {"v1": 10**18, "v2": 10**18 + 3 * DAY_NS, "wrong-clock": 9 * 10**18}
    send(client, *(run(name, error="boom", start_ns=start, release=name) for name, start in starts.items()))
    call(client, "analyze")
    assert re.findall(r'<text class="release"[^>]*>([^<]*)', client.get("/").text) == ["v1", "v2"]


def test_merging_splitting_ignoring_and_reopening(client, patterns):
    page = f"/patterns/{patterns['pay']}"
    submit(client, page, f"{page}/merge", other=patterns["ship"])
    [merged] = fetch(client, "patterns")["items"]
    assert merged["count"] == 3
    assert "must move some" in submit(client, page, f"{page}/split").text
    submit(client, page, f"{page}/split", fingerprint=merged["variants"][1]["fingerprint"])
    assert [pattern["count"] for pattern in fetch(client, "patterns")["items"]] == [2, 1]
    for action, ignored in (("ignore", True), ("reopen", False)):
        submit(client, page, f"{page}/status", action=action)
        assert (patterns["pay"] in client.get("/?tab=ignored").text) == ignored


def test_retry_storms_and_zombies_are_flagged_on_the_timeline(client):
    second = 10**9
    failed = {"status": "error", "error": Error("TimeoutError", "timed out")}
    steps = [Step("t", "root", name="desk", kind="agent", start_ns=second, end_ns=9 * second, **failed)]
    steps += [
        Step(
            "t",
            f"try{n}",
            "root",
            "pay",
            "tool",
            tool="pay",
            input="x",
            start_ns=n * second + 1,
            end_ns=n * second + 9,
            **failed,
        )
        for n in range(1, 5)
    ]
    steps.append(Step("t", "late", "root", "research", "agent", start_ns=6 * second, end_ns=60 * second))
    send(client, steps)
    marks = re.findall(r'<rect class="is-(\w+)[^>]*data-step="(\w+)"', client.get("/traces/t").text)
    assert sorted(marks) == [
        ("error", "root"),
        *(("retry", f"try{n}") for n in range(1, 5)),
        ("zombie", "late"),
    ]


def test_odd_traces_still_open(client):
    cycle = [Step("cycle", "a", "b"), Step("cycle", "b", "a", output="x" * 100_000), Step("cycle", "c", "c")]
    deep = [Step("deep", str(n), str(n - 1) if n else None) for n in range(3000)]
    send(client, cycle, deep, run("alone", error="boom"))
    assert client.get("/traces/cycle").text.count('class="row ') == 3
    assert "more characters" in client.get("/traces/cycle?step=b").text
    assert "Later steps" in client.get("/traces/deep").text
    assert "Nothing to show" in client.get("/traces/alone/comparison?other=absent").text
    assert client.get("/traces/absent").status_code == client.get("/patterns/absent").status_code == 404


def test_ingestion_shows_dead_letters_and_drops(client):
    post(client, [Step("t", "")])
    client.post("/api/v1/steps", json={"sender": "s", "drops": {"spool_full": 7}})
    [letter] = fetch(client, "dead-letters")["items"]
    assert "Spool full: <b>7</b>" in client.get("/ingestion").text
    action = f"/dead-letters/{letter['id']}"
    assert "rejected again" in submit(client, "/ingestion", action, action="replay").text
    submit(client, "/ingestion", action, action="delete")
    assert fetch(client, "dead-letters")["items"] == []


def test_a_form_needs_its_token_and_its_own_site(client, patterns):
    page = f"/patterns/{patterns['pay']}"
    assert "default-src 'none'" in client.get(page).headers["content-security-policy"]
    for token in ("", "guessed", "猜"):
        assert client.post(f"{page}/status", data={"action": "ignore", "token": token}).status_code == 403
    client.headers["sec-fetch-site"] = "same-site"
    assert submit(client, page, f"{page}/status", action="ignore").status_code == 403
    assert fetch(client, "patterns", status="ignored")["items"] == []


def test_signing_in_by_key(locked):
    client, keys = locked
    sign_in = client.get("/traces?q=x").headers["location"]
    assert sign_in == "/sign-in?next=%2Ftraces%3Fq%3Dx"
    for wrong in ("wrong", keys["ingest"]):
        assert submit(client, sign_in, sign_in, key=wrong).status_code == 401
    reply = submit(client, sign_in, sign_in, key=keys["read"])
    assert reply.headers["location"] == "/traces?q=x"
    assert "httponly" in reply.headers["set-cookie"].lower()
    assert keys["read"] not in reply.headers["set-cookie"]
    assert [client.get(path).status_code for path in ("/traces", "/api/v1/traces")] == [200, 200]
    assert submit(client, "/", "/analyze").status_code == 403
    submit(client, "/", "/sign-out")
    assert [client.get(path).status_code for path in ("/traces", "/api/v1/traces")] == [303, 401]


def test_an_admins_cookie_changes_nothing_through_the_api_and_never_leaves_the_site(locked):
    client, keys = locked
    for elsewhere in (
        "//elsewhere.example",
        "/\\elsewhere.example",
        "https://elsewhere.example",
        "/%09/elsewhere.example",
    ):
        assert (
            submit(client, "/sign-in", f"/sign-in?next={elsewhere}", key=keys["admin"]).headers["location"]
            == "/"
        )
    assert submit(client, "/", "/analyze").headers["location"] == "/"
    assert client.post("/api/v1/analyze").status_code == 401
