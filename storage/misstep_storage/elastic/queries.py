"""Filters and totals as Elasticsearch queries over the traces index."""

from collections.abc import Sequence
from itertools import batched

from misstep_storage.contract import Audience, Dimension, Measure, Tally, TraceFilter
from misstep_storage.elastic.connection import Connection, Json
from misstep_storage.facets import tags_wanted

HOT = {"bool": {"must_not": {"exists": {"field": "cold_location"}}}}
DIAGNOSED = {"exists": {"field": "facets.outcome"}}
PENDING = {"exists": {"field": "pending_ns"}}
NEWEST_FIRST = [{"time_ns": "desc"}, {"trace_id": "desc"}]

_MAX_TERMS = 65_536
_GROUPS_A_PAGE = 5000


def matching(where: TraceFilter, *conditions: Json) -> Json:
    period = {"gte": where.since_ns or 0} | ({} if where.until_ns is None else {"lt": where.until_ns})
    return {
        "bool": {"filter": [{"range": {"time_ns": period}}, *map(_any_tag, tags_wanted(where)), *conditions]}
    }


def tally(
    connection: Connection, index: str, where: TraceFilter, by: Sequence[Dimension], sums: Sequence[Measure]
) -> list[Tally]:
    totals = {name: {"sum": {"field": f"facets.{name}"}} for name in sums}
    sources = [
        {
            "time_ns" if name in ("hour", "day") else name: {
                "terms": {"field": f"facets.{name}", "missing_bucket": True}
            }
        }
        for name in by
    ]
    grouping: Json = (
        {"composite": {"sources": sources, "size": _GROUPS_A_PAGE}} if by else {"filter": DIAGNOSED}
    )
    body = {"query": matching(where, DIAGNOSED), "size": 0, "aggs": {"groups": {**grouping, "aggs": totals}}}
    tallies = []
    connection.refresh(index)
    while True:
        groups = connection.search(index, body)["aggregations"]["groups"]
        buckets = groups["buckets"] if by else [groups]
        tallies += [
            Tally(
                **bucket.get("key", {}),
                count=bucket["doc_count"],
                **{name: bucket[name]["value"] for name in sums},
            )
            for bucket in buckets
            if bucket["doc_count"]
        ]
        if len(buckets) < _GROUPS_A_PAGE:
            return tallies
        grouping["composite"]["after"] = groups["after_key"]


def audience(connection: Connection, index: str, where: TraceFilter) -> Audience:
    counts = {
        name: {"cardinality": {"field": f"facets.{name}", "precision_threshold": 10_000}}
        for name in ("user_id", "session_id")
    }
    connection.refresh(index)
    found = connection.search(index, {"query": matching(where), "size": 0, "aggs": counts})["aggregations"]
    return Audience(found["user_id"]["value"], found["session_id"]["value"])


def _any_tag(tags: list[str]) -> Json:
    chunks = list(batched(tags, _MAX_TERMS)) or [()]
    return {"bool": {"should": [{"terms": {"tags": chunk}} for chunk in chunks]}}
