"""The Cypher that keeps Neo4j's copy of the graph."""

from typing import Any

from misstep_storage.graph.shape import NAMED_BY, RELATIONSHIPS, TraceGraph

# Queries start from these, since a scan of twenty million steps outlasts the time limit.
_INDEXED = {"Trace": ("signature", "outcome", "start_ms"), "Step": ("status", "choice")}

SCHEMA = (
    *(
        f"CREATE CONSTRAINT {label.lower()}_key IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
        for label, key in (("Trace", "trace_id"), ("Agent", "name"), ("Tool", "name"), ("Pattern", "id"))
    ),
    *(
        f"CREATE INDEX {label.lower()}_{key} IF NOT EXISTS FOR (n:{label}) ON (n.{key})"
        for label, keys in _INDEXED.items()
        for key in keys
    ),
)

# Setting a property takes the node's lock, even if the value stays.
LOCK = """
    UNWIND $trace_ids AS trace_id
    MERGE (t:Trace {trace_id: trace_id})
    SET t.trace_id = trace_id
    WITH t
    RETURN sum(COUNT { (t)-[:HAS_STEP]->() })
"""
CLEAR = """
    MATCH (t:Trace) WHERE t.trace_id IN $trace_ids
    CALL (t) { MATCH (t)-[:HAS_STEP]->(step) DETACH DELETE step }
    CALL (t) { MATCH (t)-[link:MATCHES]->() DELETE link }
"""

_BETWEEN_STEPS = """
    CALL (row, steps) {{
        UNWIND row.{0} AS pair
        WITH steps[pair[0]] AS source, steps[pair[1]] AS target
        CREATE (source)-[:{0}]->(target)
    }}"""
_TO_NAMED = """
    CALL (row, steps) {{
        UNWIND row.{0} AS named
        MERGE (target:{1} {{name: named[0]}})
        WITH target, named UNWIND named[1] AS position
        WITH target, steps[position] AS source
        CREATE (source)-[:{0}]->(target)
    }}"""

CREATE = f"""
    UNWIND $traces AS row
    MATCH (t:Trace {{trace_id: row.trace.trace_id}})
    SET t = row.trace
    WITH t, row
    CALL (t, row) {{
        UNWIND row.steps AS properties
        CREATE (t)-[:HAS_STEP]->(step:Step) SET step = properties
        RETURN collect(step) AS steps
    }}
    {"".join(_BETWEEN_STEPS.format(name) for name, ends in RELATIONSHIPS.items() if ends == ("Step", "Step"))}
    {"".join(_TO_NAMED.format(name, RELATIONSHIPS[name][1]) for name in NAMED_BY)}
"""

REMOVE = "MATCH (t:Trace) WHERE t.trace_id IN $trace_ids DETACH DELETE t"
REMOVE_UNUSED_NAMES = "MATCH (n:Agent|Tool) WHERE NOT (n)<--() DELETE n"
TRACE_IDS = "MATCH (t:Trace) WHERE t.trace_id > $after RETURN t.trace_id ORDER BY t.trace_id LIMIT 1000"

PATTERNS = "MATCH (p:Pattern) RETURN p.id, p.title, p.status, coalesce(p.fingerprints, [])"
NAME_PATTERNS = """
    UNWIND $patterns AS pattern
    MERGE (p:Pattern {id: pattern.id})
    SET p.title = pattern.title, p.status = pattern.status
"""
RECORD_FINGERPRINTS = """
    UNWIND $patterns AS pattern
    MATCH (p:Pattern {id: pattern.id})
    SET p.fingerprints = pattern.fingerprints
"""
REMOVE_PATTERNS = "MATCH (p:Pattern) WHERE p.id IN $ids DETACH DELETE p"
FAILURES = "MATCH (t:Trace) WHERE t.signature IN $fingerprints RETURN t.trace_id, t.signature"
# Each link is a trace's id, its fingerprint, and its pattern's id or "".
LINK = """
    UNWIND $links AS link
    MATCH (t:Trace {trace_id: link[0]})
    SET t.trace_id = link[0]
    WITH t, link WHERE t.signature = link[1]
    CALL (t) { MATCH (t)-[stale:MATCHES]->() DELETE stale }
    MATCH (p:Pattern {id: link[2]})
    CREATE (t)-[:MATCHES]->(p)
"""


def row_of(graph: TraceGraph) -> dict[str, Any]:
    """One item of `$traces` in `CREATE`."""
    row: dict[str, Any] = {"trace": graph.trace, "steps": graph.steps, **graph.links}
    for relationship, field in NAMED_BY.items():
        positions: dict[str, list[int]] = {}
        for position, step in enumerate(graph.steps):
            if field in step:
                positions.setdefault(step[field], []).append(position)
        row[relationship] = sorted(positions.items())
    return row
