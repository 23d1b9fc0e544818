"""One erasure story, told to either mode."""

from misstep.model import Step
from misstep_api.jobs import all_jobs
from misstep_storage.contract import PARTITIONS
from tests.api.runs import call, fetch, listed, post, run, send

MARKER = "zebrafish"
USER = f"{MARKER}@example.com"


def doomed_runs():
    marked = {
        "question": f"my {MARKER} is ill",
        "error": f"the {MARKER} tank is unknown",
        "tool": f"{MARKER}_care",
    }
    return [run(f"doomed-{name}", start_ns=10**18, user_id=USER, **marked) for name in ("cold", "hot")]


def plant(client, services):
    """Marks a cold trace, a hot one, patterns, the graph and a dead letter. Needs `hot_days=0`."""
    cold, hot = doomed_runs()
    send(client, cold, run("kept-cold", error="out of stock"))
    call(client, "analyze")
    assert all_jobs()["tiering"].run(services, range(PARTITIONS)) == {"moved": 2}
    send(client, hot, run("kept-hot"))
    post(client, [Step("doomed-hot", "", output=MARKER)])
    call(client, "analyze")
    assert listed(client, "search", q=MARKER) == ["doomed-hot"]
    assert all(MARKER in str(view) for view in _views(client))


def erase_and_resend(client):
    assert call(client, "erase", user_id=USER) == {"traces": 2}
    send(client, *doomed_runs())
    call(client, "analyze")


def assert_gone_from_the_api(client):
    assert not any(MARKER in str(view) for view in _views(client))
    assert [client.get(f"/api/v1/traces/doomed-{name}").status_code for name in ("cold", "hot")] == [404, 404]
    assert (listed(client), listed(client, "search", q=MARKER)) == (["kept-hot"], [])
    assert fetch(client, "traces/kept-cold")["step_count"] == 2
    assert [pattern["count"] for pattern in fetch(client, "patterns")["items"]] == [1]


def cold_content(services):
    return [services.archive.read(name) for name in services.archive.objects.names("")]


def _views(client):
    graph = call(
        client,
        "cypher",
        query="MATCH (n) WHERE NOT n:Step OR n.tool IS NOT NULL RETURN DISTINCT n.name, n.title",
    )
    return [
        fetch(client, "patterns"),
        fetch(client, "dead-letters"),
        graph["rows"],
        client.get("/api/v1/export").text,
    ]
