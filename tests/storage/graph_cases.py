"""A small graph, and queries on which Ladybug and Neo4j are known to differ, with Neo4j's answers."""

from misstep.model import Decision, Error, Step, Trace, TraceInfo
from misstep_storage.graph.shape import PatternNode, graph_of
from misstep_storage.summary import Signature, Summary


def support_run(trace_id, choice, outcome):
    failed = outcome == "failure"
    steps = [
        Step(trace_id, "root", name="support", kind="agent", agent="router"),
        Step(
            trace_id,
            "pick",
            "root",
            "choose_specialist",
            "decision",
            "router",
            decision=Decision(choice),
            confidence=0.5,
        ),
        Step(trace_id, "sub", "root", choice, "agent", choice, depends_on=["pick"]),
        Step(
            *(trace_id, "call", "sub", "get_order", "tool", choice, "get_order"),
            status="error" if failed else "ok",
            error=Error("Timeout") if failed else None,
            depends_on=["sub", "sub", "absent"],
        ),
        Step(trace_id, "say", "sub", "回答", "llm", choice, depends_on=["call", "pick"]),
    ]
    signature = Signature(fingerprint="f1", kind="tool_error") if failed else None
    summary = Summary(trace_id=trace_id, outcome=outcome, signature=signature, step_count=5)
    return graph_of(Trace(trace_id, TraceInfo(), steps), summary)


class Source:
    def __init__(self):
        chain = Trace("long", TraceInfo(), [Step("long", str(n), name="link") for n in range(50)])
        graphs = [
            support_run("t1", "billing", "failure"),
            support_run("t2", "billing", "success"),
            support_run("t3", "orders", "success"),
            graph_of(chain, Summary(trace_id="long", outcome="success", step_count=50)),
        ]
        self.content = {graph.trace["trace_id"]: graph for graph in graphs}
        self.pattern_nodes = [PatternNode("p1", "Lookups time out", "new", ("f1",))]

    def graphs(self, trace_ids):
        return [self.content[trace_id] for trace_id in trace_ids if trace_id in self.content]

    def hot_trace_ids(self, where):
        return [list(self.content)]

    def patterns(self):
        return self.pattern_nodes


T1 = "MATCH (t:Trace {trace_id: 't1'})-[:HAS_STEP]->(s:Step)"
ANSWERS = {
    "MATCH (:Step {step_id: '0'})-[:NEXT*]->(s) RETURN count(s)": [[49]],
    "MATCH (:Step {step_id: '5'})-[:NEXT*0..2]-(s) RETURN s.position ORDER BY s.position": [
        [3],
        [4],
        [5],
        [6],
        [7],
    ],
    "MATCH (a:Step)-[:NEXT]->(b)<-[:NEXT]-(c) RETURN count(*)": [[0]],
    "MATCH (t:Trace {trace_id: 't1'})-[:HAS_STEP]->(a), (t)-[:HAS_STEP]->(b) RETURN count(*)": [[20]],
    "RETURN [10, 20][0], [10, 20][-1], [10, 20][2], head([1, 2])": [[10, 20, None, 1]],
    "WITH 1 AS a, 2 AS A RETURN a, A": [[1, 2]],
    "MATCH (s:Step {name: 'none'}) RETURN sum(s.position), avg(s.position), collect(s.name), max(s.name)": [
        [0, None, [], None]
    ],
    "MATCH (t:Trace) RETURN sum(t.step_count), sum(t.step_count) / 2, -7 / 2, -7 % 2": [[65, 32, -3, -1]],
    "RETURN round(-2.5), round(2.5), round(1.005, 2), toInteger(-2.7), toInteger('7'), toString(7)": [
        [-2.0, 3.0, 1.01, -2, 7, "7"]
    ],
    "RETURN CASE null WHEN null THEN 1 ELSE 2 END, CASE WHEN false THEN 1 ELSE 2.5 END": [[2, 2.5]],
    "RETURN 'a' CONTAINS '', 'a' + null, 'a' + 'b', null IN [], 1 IN [1.0], 'it\\'s \\\\'": [
        [True, None, "ab", False, True, "it's \\"]
    ],
    "MATCH (s:Step) WITH s MATCH (s:Agent) RETURN count(*)": [[0]],
    "MATCH (n) WHERE n:Tool RETURN n, labels(n)": [[{"name": "get_order"}, ["Tool"]]],
    "MATCH (t:Trace {trace_id: 't2'}) OPTIONAL MATCH (t)-[r:MATCHES]->(p) RETURN type(r), p, p.id": [
        [None] * 3
    ],
    "MATCH (t:Trace)-[r]->(p:Pattern) RETURN t.trace_id, r, p.title": [
        ["t1", {"type": "MATCHES"}, "Lookups time out"]
    ],
    "MATCH (t:Trace) WHERE NOT (t)-[:MATCHES]->() RETURN count(t)": [[3]],
    "MATCH (t:Trace) WHERE EXISTS { (t)-[:HAS_STEP]->(s) WHERE s.status = 'error' } RETURN t.trace_id": [
        ["t1"]
    ],
    f"{T1} RETURN s.choice ORDER BY s.choice DESC SKIP 3 LIMIT 2": [[None], ["billing"]],
    f"{T1} WHERE s.name =~ '(?i)GET\\\\w+' OR s.name STARTS WITH '回' RETURN count(*)": [[2]],
    f"{T1} WHERE s.kind = 'llm' MATCH p = (:Step {{kind: 'agent', agent: 'router'}})-[:PARENT_OF*]->(s) "
    "RETURN [n IN nodes(p) | n.name], length(p)": [[["support", "billing", "回答"], 2]],
    "MATCH (:Step)-[:BY]->(a)<-[:BY]-(s) WHERE a.name <> 'x' MATCH (s)-[:CALLS]->() RETURN count(*)": [[12]],
    "RETURN 1 AS n UNION RETURN 1 AS n": [[1]],
}
# Embedded mode may refuse these, but must not answer differently.
SAME_OR_REFUSED = [
    "RETURN substring('你好吗', 1, 1)",
    "MATCH (a:Step) WHERE EXISTS { (a)-->(b) WHERE a.tool IS NULL OR b.position > 99 } RETURN count(*)",
    "MATCH (s:Step) WHERE s.step_id = 5 RETURN count(*)",
    "MATCH (s:Step) WHERE NOT s.name IN ['link', null] RETURN count(*)",
    f"{T1} WITH s ORDER BY s.position DESC LIMIT 3 RETURN collect(s.name)",
    f"{T1} WITH s ORDER BY s.position DESC LIMIT 3 RETURN s.name",
    "MATCH (a:Step)-[:NEXT*1..2]-(b)-[:NEXT]-(c) RETURN count(*)",
    "MATCH (s:Step {name: 'none'}) RETURN 1, count(*)",
    "RETURN size('e\u0301'), toString(2.0), toUpper('ß'), 1 = '1', [1, 'a'], 2 ^ 3",
    "RETURN range(3, 1), range(0, 2), 1.0 / 0 > 1, toInteger('7.9'), toInteger('x')",
    "RETURN CASE WHEN true THEN 1 ELSE 0.5 END / 2",
    "RETURN 9223372036854775807 + 1 > 0",
    "MATCH p = (:Trace)-[:MATCHES]->() RETURN p",
    "MATCH p = (:Pattern)<-[:MATCHES]-() RETURN p",
    "MATCH p = (a:Step {step_id: '3'})-[:NEXT*0..1]->() RETURN p, length(p) AS n ORDER BY n",
    "MATCH p = shortestPath((a:Step {step_id: '0'})-[:NEXT*]->(b:Step {step_id: '4'})) RETURN length(p)",
    "MATCH (t:Trace) RETURN t {.outcome} AS m, t.trace_id ORDER BY t.trace_id",
    "MATCH (t:trace) RETURN count(t)",
    "MATCH (t:Trace) RETURN t.OUTCOME, t.trace_id ORDER BY t.trace_id",
    "MATCH (a:Agent) RETURN a.outcome, a.name ORDER BY a.name",
    "MATCH (n) OPTIONAL MATCH (n)-[:CALLS]->(tool) RETURN count(n), count(tool)",
    "MATCH (n) WHERE NOT (n)-[:BY]->() RETURN count(n)",
    "MATCH ()-[r]-() RETURN type(r) AS kind, count(*) ORDER BY kind",
    "MATCH (t:Trace {trace_id: 't1'})-[*]->(n) RETURN count(DISTINCT n), count(*)",
    "MATCH (t:Trace) RETURN t.trace_id, COUNT { (t)-->(:Step {kind: 'agent'}) } ORDER BY t.trace_id",
    "MATCH (t:Trace) WITH collect(t) AS ts UNWIND ts AS t MATCH (t)-[:MATCHES]->(p) RETURN t.trace_id, p.id",
    "MATCH (t:Trace) WITH collect(t.trace_id) AS ids RETURN 't1' IN ids, 'x' IN ids, size(ids)",
    "MATCH (t:Trace) RETURN t.outcome AS t, count(*) AS n ORDER BY t",
    "MATCH (t:Trace) RETURN DISTINCT t.outcome ORDER BY t.outcome",
    "MATCH (t:Trace {trace_id: 't1'})-[:MATCHES]->(p) RETURN *",
    "MATCH (t:Trace {trace_id: 't1'}) RETURN {id: t.trace_id, v: t.release}, (t.name), count( * )",
    "UNWIND [] AS x RETURN count(x)",
    "UNWIND [3, 1] AS x WITH x WHERE x > 1 RETURN x * 1.5, [n IN [1, 2, 3] WHERE n > 1 | n * 2]",
    "MATCH (a:Agent), (b:Agent) WHERE a <> b RETURN count(*)",
    "OPTIONAL MATCH (t:Trace {trace_id: 'none'}) RETURN t, count(t), t IS NULL",
]
