"""The whole way, on the stack's own topics and two workers."""

import pytest

import misstep
from deploy.local.airflow import run_dag
from misstep_api.demo.clock import Clock
from misstep_api.demo.traffic import serve_customers
from misstep_storage.graph.cookbook import COOKBOOK
from tests.api.runs import call, every_item, fetch, listed

pytestmark = pytest.mark.cluster

RUNS = 200


def grouping(client):
    members = {}
    for trace in every_item(client, "traces", outcome="failure"):
        members.setdefault(trace["pattern_id"], set()).add(trace["trace_id"])
    return [(p["id"], p["title"], p["count"], members[p["id"]]) for p in every_item(client, "patterns")]


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("own_workers")
def test_from_the_sdk_through_every_server_and_back(stack, deploy, client, services, run_misstep, tmp_path):
    cluster = deploy(workers=0, settings=stack.settings).client
    clock = Clock()
    misstep.init(
        f"kafka://{stack.settings['MISSTEP_KAFKA_SERVERS']}/misstep", state_dir=tmp_path, clock=clock
    )
    try:
        list(serve_customers(RUNS, 0, clock))
        assert misstep.flush(timeout=60)
    finally:
        misstep.shutdown()

    run_dag(stack, "analysis", {})
    patterns = grouping(cluster)
    assert len(listed(cluster)) == RUNS
    assert len(patterns) >= 4

    # The same traces, embedded, give the same patterns and the same graph.
    (tmp_path / "demo.jsonl").write_bytes(cluster.get("/api/v1/export").content)
    assert run_misstep("import", tmp_path / "demo.jsonl").returncode == 0
    call(client, "analyze")
    assert grouping(client) == patterns
    deploy(workers=0, settings=stack.settings).services.graph.rebuild()  # Other tests share this Neo4j.
    for recipe in COOKBOOK:
        answers = [
            call(side, "cypher", query=recipe.query, parameters=recipe.parameters)
            for side in (cluster, client)
        ]
        assert answers[0]["rows"] == answers[1]["rows"] != [], recipe.title

    run_dag(stack, "report", {})
    assert len(fetch(cluster, "reports")["items"]) == 1

    example = min(patterns[0][3])
    pages = ["/", f"/patterns/{patterns[0][0]}", f"/traces/{example}", f"/traces/{example}/comparison"]
    for path in [*pages, "/traces?q=refund", "/traces?q=refund&by=meaning", "/routes", "/ingestion"]:
        assert cluster.get(path).status_code == 200, path
    for path in ("tools", "knowledge-gaps"):
        assert fetch(cluster, path)["items"] == fetch(client, path)["items"] != []
    before = fetch(cluster, f"traces/{example}")
    run_dag(stack, "tiering", {"MISSTEP_HOT_DAYS": "0"})
    assert fetch(cluster, f"traces/{example}") == {**before, "cold": True}
    assert listed(cluster) == []
    assert call(cluster, "cypher", query="MATCH (s:Step) RETURN count(s)")["rows"] == [[0]]
    call(cluster, "analyze")
    assert [(p["id"], p["count"]) for p in every_item(cluster, "patterns")] == [
        (p[0], p[2]) for p in patterns
    ]
