"""Nothing acknowledged is lost, doubled or left undiagnosed, whatever stops."""

import os
import secrets
import signal
import threading
import time

import pytest

from misstep_storage.contract import TraceFilter
from tests.api.runs import call, every_item, post, run
from tests.cluster.stack import wait_until

pytestmark = pytest.mark.cluster


class Load(threading.Thread):
    """Sends each root a request after its child, and resends what is refused, as exporters do."""

    def __init__(self, client):
        super().__init__(daemon=True)
        self.client, self.prefix = client, secrets.token_hex(4)
        self.acknowledged, self.statuses, self.stopping = [], set(), threading.Event()

    def run(self):
        deadline = time.monotonic() + 280
        while not self.stopping.wait(0.1) and time.monotonic() < deadline:
            trace_ids = [f"{self.prefix}-{len(self.acknowledged) + n}" for n in range(5)]
            runs = [run(trace_id, error="boom" if n == 0 else None) for n, trace_id in enumerate(trace_ids)]
            for steps in zip(*runs, strict=True):
                while time.monotonic() < deadline:
                    self.statuses.add(status := post(self.client, steps).status_code)
                    if status == 200:
                        break
                    time.sleep(0.5)
            self.acknowledged += trace_ids

    def wait_for_more(self, count=100):
        wanted, deadline = len(self.acknowledged) + count, time.monotonic() + 120
        while len(self.acknowledged) < wanted:
            assert time.monotonic() < deadline, "nothing is being acknowledged"
            time.sleep(0.1)


def stored(deployment):
    return sum(row.count for row in deployment.services.store.tally(TraceFilter()))


def verify(deployment, load):
    load.stopping.set()
    load.join()
    count, store = len(load.acknowledged), deployment.services.store
    deployment.services.settle()
    wait_until(lambda: store.backlog() == 0, "the workers left traces undiagnosed")
    traces = every_item(deployment.client, "traces")
    assert sorted(trace["trace_id"] for trace in traces) == sorted(load.acknowledged)
    assert {trace["step_count"] for trace in traces} == {2}
    totals = {row.outcome: row.count for row in store.tally(TraceFilter(), ["outcome"])}
    assert totals == {"failure": count // 5, "success": count * 4 // 5}
    query = (
        "MATCH (t:Trace)-[:HAS_STEP]->(s) WHERE t.trace_id STARTS WITH $prefix AND t.outcome <> 'incomplete' "
        "RETURN count(DISTINCT t), count(s)"
    )
    graph = lambda: call(deployment.client, "cypher", query=query, parameters={"prefix": load.prefix})  # noqa: E731
    wait_until(lambda: "behind" not in graph()["scope"], "the graph did not catch up")
    assert graph()["rows"] == [[count, 2 * count]]


def test_workers_killed_in_mid_batch(deploy, stack):
    deployment = deploy(workers=2)
    load = Load(deployment.client)
    load.start()
    for _ in range(2):
        before = stored(deployment)
        wait_until(lambda before=before: stored(deployment) > before + 50, "no worker is storing")
        # With the search server frozen, the worker is caught between reading a batch and committing it.
        os.killpg(search_group := stack.running("search").pid, signal.SIGSTOP)
        try:
            load.wait_for_more(30)
            deployment.kill_worker()
        finally:
            os.killpg(search_group, signal.SIGCONT)
        deployment.start_worker()
    load.wait_for_more()
    verify(deployment, load)
    assert load.statuses == {200}


@pytest.mark.parametrize("server", ["kafka", "search", "neo4j"])
def test_a_server_stopped_and_restarted_under_load(deploy, stack, server):
    deployment = deploy(workers=2)
    load = Load(deployment.client)
    load.start()
    wait_until(lambda: stored(deployment) > 50, "no worker is storing")
    stack.stop(server, signal.SIGKILL)
    try:
        if server == "kafka":
            wait_until(lambda: 503 in load.statuses, "a send was acknowledged with Kafka down")
        else:
            load.wait_for_more()
        if server == "neo4j":
            before = stored(deployment)
            wait_until(lambda: stored(deployment) > before + 50, "Neo4j's outage held up the store")
            assert deployment.client.post("/api/v1/cypher", json={"query": "RETURN 1"}).status_code == 503
        if server == "search":
            assert deployment.client.get("/api/v1/traces").status_code == 503
    finally:
        stack.start(server)
        stack.wait_until_ready(server)
    load.wait_for_more()
    wait_until(
        lambda: deployment.client.get("/api/v1/traces").status_code == 200, "the store did not come back"
    )
    verify(deployment, load)
    assert load.statuses == ({200, 503} if server == "kafka" else {200})
    assert [worker.poll() for worker in deployment.workers] == [None, None]
