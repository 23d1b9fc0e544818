"""Gathers trace graphs into the Arrow tables that Ladybug loads."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from misstep_storage.graph.shape import NAMED_BY, PROPERTIES, RELATIONSHIPS, PatternNode, TraceGraph

# Ladybug needs a key on every node. Here it is the node's row number, and replies leave it out.
KEY = "row_key"
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}


class Tables:
    def __init__(self, patterns: Iterable[PatternNode]) -> None:
        self.nodes: dict[str, list[dict[str, Any]]] = {label: [] for label in PROPERTIES}
        self.most_edges: dict[str, int] = defaultdict(int)
        self._edges: dict[str, list[tuple[int, int]]] = {name: [] for name in RELATIONSHIPS}
        self._named_rows: dict[tuple[str, str], int] = {}
        self._pattern_rows = {}
        for pattern in patterns:
            self._pattern_rows.update(
                dict.fromkeys(pattern.fingerprints, self._add("Pattern", pattern._asdict()))
            )

    def add(self, graph: TraceGraph) -> None:
        trace, first = self._add("Trace", graph.trace), len(self.nodes["Step"])
        if (pattern := self._pattern_rows.get(graph.trace.get("signature", ""))) is not None:
            self._edges["MATCHES"].append((trace, pattern))
        for step in graph.steps:
            row = self._add("Step", step)
            self._edges["HAS_STEP"].append((trace, row))
            for relationship, field in NAMED_BY.items():
                if field in step:
                    self._edges[relationship].append(
                        (row, self._named(RELATIONSHIPS[relationship][1], step[field]))
                    )
        for name, links in graph.links.items():
            self._edges[name] += ((first + source, first + target) for source, target in links)
            self.most_edges[name] = max(self.most_edges[name], len(links))
        self.most_edges["HAS_STEP"] = 2

    def arrow(self) -> dict[str, pa.Table]:
        """A table for each label, then for each relationship type."""
        tables = {}
        for label, rows in self.nodes.items():
            schema = pa.schema((name, _ARROW_TYPES[held]) for name, held in PROPERTIES[label].items())
            keys = pa.array(range(len(rows)), pa.int64())
            tables[label] = pa.Table.from_pylist(rows, schema).add_column(0, KEY, keys)
        for name, pairs in self._edges.items():
            tables[name] = pa.table(
                {
                    end: pa.array((pair[side] for pair in pairs), pa.int64())
                    for side, end in enumerate(("source", "target"))
                }
            )
        return tables

    def _add(self, label: str, properties: dict[str, Any]) -> int:
        self.nodes[label].append(properties)
        return len(self.nodes[label]) - 1

    def _named(self, label: str, name: str) -> int:
        if (label, name) not in self._named_rows:
            self._named_rows[label, name] = self._add(label, {"name": name})
        return self._named_rows[label, name]
