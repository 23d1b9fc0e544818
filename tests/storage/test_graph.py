"""Cypher on both engines."""

import random
import re
from pathlib import Path

import pytest

from misstep_api.settings import from_environment
from misstep_storage.contract import BadRequest, TraceFilter
from misstep_storage.graph.contract import GraphLimits
from misstep_storage.graph.cookbook import COOKBOOK
from misstep_storage.graph.embedded.graph import EmbeddedGraph
from misstep_storage.graph.neo4j.graph import Neo4jGraph
from misstep_storage.graph.neo4j.settings import Neo4jSettings
from misstep_storage.graph.shape import PatternNode
from tests.cluster.stack import running_stack
from tests.storage.graph_cases import ANSWERS, SAME_OR_REFUSED, Source
from tests.storage.random_cypher import random_query

LIMITS = GraphLimits(seconds=30, rows=500)


def open_graph(engine, source, limits=LIMITS):
    if engine == "embedded":
        return EmbeddedGraph(source, lambda: 0, limits)
    graph = Neo4jGraph(
        from_environment(Neo4jSettings, "MISSTEP_NEO4J_", running_stack().settings), source, limits
    )
    graph.rebuild()
    return graph


@pytest.fixture(scope="module")
def embedded():
    graph = open_graph("embedded", Source())
    yield graph
    graph.close()


@pytest.fixture(scope="module")
def neo4j():
    graph = open_graph("neo4j", Source())
    yield graph
    graph.close()


@pytest.fixture(params=["embedded", pytest.param("neo4j", marks=pytest.mark.cluster)])
def engine(request):
    return request.param


@pytest.fixture
def graph(request, engine):
    return request.getfixturevalue(engine)


def ask(graph, query, **parameters):
    return graph.query(query, parameters, TraceFilter())


@pytest.mark.parametrize("query", ANSWERS)
def test_a_query_has_neo4js_meaning(graph, query):
    assert repr(ask(graph, query).rows) == repr(ANSWERS[query])


def test_columns_are_named_as_written(graph):
    reply = ask(
        graph, "MATCH (t:Trace) RETURN t.outcome, count(*) AS `runs, all told`, max( t.name ) // note"
    )
    assert reply.columns == ["t.outcome", "runs, all told", "max( t.name )"]


def test_a_parameter_stays_a_value(graph):
    text = "x' }) RETURN 1; LOAD FROM \\' 你好 \n\" \\u0027"
    assert ask(graph, "RETURN $text, $numbers[1]", text=text, numbers=[1, 2]).rows == [[text, 2]]


def test_the_cookbook_answers_the_two_standard_questions(graph):
    calls, branches = (ask(graph, recipe.query, **recipe.parameters).rows for recipe in COOKBOOK[:2])
    assert calls == [["t1", 1]]
    assert branches == [["billing", 2, 0.5], ["orders", 1, 1.0]]


@pytest.mark.parametrize(
    "query",
    [
        "CREATE (:Tool {name: 'x'})",
        "MATCH (t) DETACH DELETE t",
        "MATCH (t:Trace) set t.outcome = 'x' RETURN t",
        "RETURN 1; MATCH (t) RETURN t",
        "LOAD FROM 'FILE' RETURN *",
        "WITH 1 AS x LOAD/**/CSV FROM 'file://FILE' AS line RETURN line",
        "WITH 1 AS x \\u004cOAD CSV FROM 'file://FILE' AS line RETURN line",
        "WITH '\\u0027 AS x LOAD CSV FROM \"file://FILE\" AS l RETURN l //' AS y RETURN y",
        "WITH 1.0LOAD CSV FROM 'file://FILE' AS line RETURN line",
        "COPY (MATCH (t:Trace) RETURN t.trace_id) TO 'FILE'",
        "CALL read_csv_serial('FILE') RETURN *",
        "CALL `db`.labels()",
        "RETURN apoc.text.join(['a'], '')",
        "RETURN 1 /* never closed",
        "RETURN " + "(" * 500 + "1" + ")" * 500,
        "RETURN 1" + " " * 20_000,
        "MATCH (t:Trace RETURN t",
        "RETURN $absent",
        "",
    ],
    ids=lambda query: query[:40],
)
def test_anything_but_one_valid_read_is_refused(graph, query, tmp_path):
    own_file = tmp_path / "own.csv"
    own_file.write_text("a\n1\n")
    with pytest.raises(BadRequest):
        ask(graph, query.replace("FILE", str(own_file)))
    assert own_file.read_text() == "a\n1\n"


def test_rows_and_time_are_limited_and_the_engine_recovers(engine):
    graph = open_graph(engine, Source(), GraphLimits(seconds=2, rows=10))
    slow = "MATCH (a:Step), (b:Step), (c:Step), (d:Step), (e:Step), (f:Step) RETURN max(" + " + ".join(
        f"{name}.position" for name in "abcdef"
    )
    with pytest.raises(BadRequest, match="stopped: it took over 2 s"):
        ask(graph, slow + ")")
    reply = ask(graph, "MATCH (s:Step) RETURN s.step_id")
    assert (len(reply.rows), reply.truncated) == (10, True)
    graph.close()


def test_the_graph_follows_the_store(engine):
    source = Source()
    graph = open_graph(engine, source)
    counts = "MATCH (n) RETURN head(labels(n)) AS label, count(*) ORDER BY label"
    graph.refresh(["t1", "t3"])
    assert dict(ask(graph, counts).rows) == {"Agent": 3, "Pattern": 1, "Step": 65, "Tool": 1, "Trace": 4}
    del source.content["t3"]
    graph.refresh(["t3"])
    assert dict(ask(graph, counts).rows) == {"Agent": 2, "Pattern": 1, "Step": 60, "Tool": 1, "Trace": 3}
    source.pattern_nodes = [PatternNode("p2", "Regrouped", "new", ("f1",))]
    graph.rebuild()
    assert ask(graph, "MATCH (t)-[:MATCHES]->(p) RETURN t.trace_id, p.id").rows == [["t1", "p2"]]
    graph.close()
    open_graph(engine, Source()).close()


def test_a_partial_embedded_graph_says_so():
    graph = open_graph("embedded", Source(), GraphLimits(steps=7))
    reply = ask(graph, "MATCH (t:Trace) RETURN count(t)")
    graph.close()
    assert reply.rows == [[2]]
    assert reply.scope.startswith("Only the newest 2 hot traces")


@pytest.mark.cluster
@pytest.mark.parametrize("recipe", COOKBOOK, ids=lambda recipe: recipe.title)
def test_the_cookbook_agrees(embedded, neo4j, recipe):
    ours, theirs = (ask(graph, recipe.query, **recipe.parameters) for graph in (embedded, neo4j))
    assert theirs.rows
    assert (ours.columns, ours.rows) == (theirs.columns, theirs.rows)


@pytest.mark.cluster
def test_embedded_answers_as_neo4j_does_or_refuses(embedded, neo4j):
    rng, answered, differing = random.Random(1), 0, []
    for query in [*SAME_OR_REFUSED, *(random_query(rng) for _ in range(300))]:
        try:
            ours = ask(embedded, query)
        except BadRequest:
            continue
        theirs, answered = ask(neo4j, query), answered + 1
        if not theirs.truncated and (ours.columns, ours.rows) != (theirs.columns, theirs.rows):
            differing.append(query)
    assert differing == []
    assert answered > 200


def test_the_manual_shows_the_cookbook_that_is_tested():
    manual = (Path(__file__).parents[2] / "docs/cypher.md").read_text()
    assert re.findall(r"```cypher\n(.*?)\n```", manual, re.DOTALL) == [recipe.query for recipe in COOKBOOK]
