"""Queries worth starting from. Tests run each on both engines and compare the answers."""

from typing import Any

from msgspec import Struct


class Recipe(Struct):
    title: str
    query: str
    # Values that fit the demo's traces.
    parameters: dict[str, Any] = {}


COOKBOOK = (
    Recipe(
        "Failed runs that called a tool",
        "MATCH (t:Trace {outcome: 'failure'})-[:HAS_STEP]->(s:Step)-[:CALLS]->(:Tool {name: $tool})\n"
        "RETURN t.trace_id AS trace_id, count(s) AS calls\n"
        "ORDER BY calls DESC, trace_id LIMIT 50",
        {"tool": "get_order"},
    ),
    Recipe(
        "Success rate by branch at a decision",
        "MATCH (t:Trace)-[:HAS_STEP]->(s:Step {name: $decision})\n"
        "WHERE s.choice IS NOT NULL\n"
        "WITH DISTINCT t, s.choice AS branch\n"
        "RETURN branch, count(t) AS runs,\n"
        "       round(avg(CASE t.outcome WHEN 'success' THEN 1.0 ELSE 0.0 END), 3) AS success_rate\n"
        "ORDER BY success_rate, branch",
        {"decision": "choose_specialist"},
    ),
    Recipe(
        "Error rate of each tool",
        "MATCH (s:Step)-[:CALLS]->(tool:Tool)\n"
        "RETURN tool.name AS tool, count(s) AS calls,\n"
        "       round(avg(CASE s.status WHEN 'error' THEN 1.0 ELSE 0.0 END), 3) AS error_rate\n"
        "ORDER BY error_rate DESC, tool",
    ),
    Recipe(
        "What agents do right after an error",
        "MATCH (failed:Step {status: 'error', kind: 'tool'})-[:NEXT]->(following:Step)\n"
        "RETURN failed.name AS failed_step, following.name AS next_step, count(*) AS times\n"
        "ORDER BY times DESC, failed_step, next_step LIMIT 20",
    ),
    Recipe(
        "Who delegates to whom",
        "MATCH (caller:Step)-[:PARENT_OF]->(callee:Step {kind: 'agent'})\n"
        "RETURN caller.agent AS delegator, callee.agent AS delegate, count(*) AS times\n"
        "ORDER BY times DESC, delegator, delegate",
    ),
    Recipe(
        "Steps that fed a failed one, at any distance",
        "MATCH (source:Step)-[:FEEDS*]->(failed:Step {status: 'error'})\n"
        "RETURN source.name AS source_step, failed.name AS failed_step, count(*) AS paths\n"
        "ORDER BY paths DESC, source_step, failed_step LIMIT 20",
    ),
    Recipe(
        "Patterns by release",
        "MATCH (t:Trace)-[:MATCHES]->(p:Pattern)\n"
        "RETURN p.title AS pattern, t.release AS release, count(t) AS runs\n"
        "ORDER BY runs DESC, pattern, release LIMIT 50",
    ),
)
