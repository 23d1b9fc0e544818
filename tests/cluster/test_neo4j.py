"""Neo4j's own limits, and the links to patterns."""

import random

import pytest

from misstep.model import Step, Trace, TraceInfo
from misstep_api.jobs import all_jobs
from misstep_storage.contract import PARTITIONS, BadRequest
from misstep_storage.graph.contract import GraphLimits
from misstep_storage.graph.shape import PatternNode, graph_of
from misstep_storage.summary import Signature, Summary
from tests.api.runs import call, run, send
from tests.cluster.stack import wait_until
from tests.storage.graph_cases import Source
from tests.storage.samples import add
from tests.storage.test_graph import ask, open_graph

pytestmark = pytest.mark.cluster


@pytest.fixture
def source():
    source = Source()
    source.content.clear()
    return source


@pytest.fixture
def graph(source):
    graph = open_graph("neo4j", source)
    yield graph
    graph.close()


def put(source, trace_id, steps=1, fingerprint=None):
    signature = fingerprint and Signature(fingerprint=fingerprint, kind="tool_error")
    trace = Trace(trace_id, TraceInfo(), [Step(trace_id, str(n), "0", agent="a") for n in range(steps)])
    source.content[trace_id] = graph_of(
        trace, Summary(trace_id=trace_id, outcome="failure", signature=signature)
    )


def test_links_follow_any_mix_of_writes_and_regroupings_by_two_processes(source, graph):
    rng, fingerprints, other = random.Random(0), "abcdef", open_graph("neo4j", source)
    for _ in range(40):
        if rng.random() < 0.5:
            put(source, trace_id := f"t{rng.randrange(8)}", fingerprint=rng.choice([*fingerprints, None]))
            rng.choice([graph, other]).refresh([trace_id])
        else:
            places = {fingerprint: rng.choice(["p", "q", "r", None]) for fingerprint in fingerprints}
            source.pattern_nodes = [
                PatternNode(
                    key, f"title {rng.randrange(2)}", "new", tuple(f for f in places if places[f] == key)
                )
                for key in sorted(set(places.values()) - {None})
            ]
        expected = [
            [trace_id, {"id": pattern.id, "title": pattern.title, "status": "new"}]
            for trace_id, one in sorted(source.content.items())
            for pattern in source.pattern_nodes
            if one.trace.get("signature") in pattern.fingerprints
        ]
        query = "MATCH (t)-[:MATCHES]->(p) RETURN t.trace_id, p ORDER BY t.trace_id"
        assert ask(rng.choice([graph, other]), query).rows == expected
    other.close()


def test_a_query_rewrites_no_link_that_still_holds(source, graph):
    put(source, "t", fingerprint="f1")
    graph.refresh(["t"])
    query = "MATCH ()-[link:MATCHES]->() RETURN elementId(link)"
    before = ask(graph, query).rows
    source.pattern_nodes = [PatternNode("p1", "Grown", "new", ("f1", "f2"))]
    assert ask(graph, query).rows == before != []


def test_long_traces_are_written_and_removed_in_several_transactions(source, graph):
    sizes = {"a": 21_000, "b": 2, "c": 3}
    for trace_id, steps in sizes.items():
        put(source, trace_id, steps)
    graph.refresh(list(sizes))
    assert dict(ask(graph, "MATCH (t)-[:HAS_STEP]->(s) RETURN t.trace_id, count(s)").rows) == sizes
    source.content.clear()
    graph.refresh(list(sizes))
    assert ask(graph, "MATCH (n:Trace|Step|Agent) RETURN count(n)").rows == [[0]]


def test_a_trace_that_neo4j_has_no_memory_for_holds_up_no_other(source, graph, caplog):
    put(source, "endless", 400_000)
    put(source, "next")
    graph.refresh(["endless", "next"])
    assert ask(graph, "MATCH (t:Trace) RETURN t.trace_id").rows == [["next"]]
    assert "endless is too long" in caplog.text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("UNWIND range(1, 200000000) AS n WITH collect(toString(n)) AS c RETURN size(c)", "memory"),
        ("UNWIND range(1, 400) AS n RETURN $text", "larger than 32 MiB"),
    ],
)
def test_a_query_that_is_too_big_is_refused_and_is_no_outage(graph, query, cause):
    with pytest.raises(BadRequest, match=cause):
        ask(graph, query, text="x" * 100_000)


def test_a_query_that_neo4j_never_answers_ends(source):
    graph = open_graph("neo4j", source, GraphLimits(seconds=1))
    with pytest.raises(BadRequest, match="stopped"):
        ask(graph, "RETURN $text =~ '(a|b)*'", text="ab" * 20_000)
    assert ask(graph, "RETURN 1").rows == [[1]]
    graph.close()


def test_cold_traces_leave_the_graph_without_their_files(deploy):
    deployment = deploy(MISSTEP_HOT_DAYS="0")
    client, services = deployment.client, deployment.services
    send(client, run("going-cold"))
    call(client, "analyze")
    query = "MATCH (t:Trace {trace_id: 'going-cold'}) RETURN count(t)"
    assert call(client, "cypher", query=query)["rows"] == [[1]]
    deployment.kill_workers()
    all_jobs()["tiering"].run(services, range(PARTITIONS))
    for name in services.archive.objects.names(""):
        services.archive.objects.delete(name)
    services.graph.refresh(["going-cold"])
    assert call(client, "cypher", query=query)["rows"] == [[0]]


def test_the_graph_follows_a_new_diagnosis_of_old_traces(deploy):
    deployment = deploy(workers=0)
    services, query = deployment.services, "MATCH (t:Trace {trace_id: 'judged-again'}) RETURN t.outcome"
    add(services.store, "judged-again", outcome="paused")
    services.graph.refresh(["judged-again"])
    assert call(deployment.client, "cypher", query=query)["rows"] == [["paused"]]
    services.store.mark_all_pending()
    deployment.start_worker()
    wait_until(lambda: call(deployment.client, "cypher", query=query)["rows"] == [["success"]], "it stayed")
