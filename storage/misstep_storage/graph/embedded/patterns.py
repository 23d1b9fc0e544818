"""Translates graph patterns."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lark import Token

from misstep_storage.contract import BadRequest
from misstep_storage.graph.embedded.expressions import Expressions, Node, name_of
from misstep_storage.graph.embedded.terms import Term, Unsupported, literal
from misstep_storage.graph.shape import PROPERTIES, RELATIONSHIPS

MAX_HOPS = 20_000

_MAY_PASS_NULL = ("logic", "negate", "is_null", "case", "call", "list_of", "subquery", "pattern_test")


class _Edge(NamedTuple):
    variable: str
    types: frozenset[str]
    repeats: bool


class Patterns(Expressions):
    """`most_edges` bounds, for each type, how many such relationships one trace has."""

    def __init__(self, parameters: Mapping[str, Any], most_edges: Mapping[str, int]) -> None:
        super().__init__(parameters)
        self._most_edges = most_edges

    def match(self, patterns: Sequence[Sequence[Any]], where: Node | None) -> str:
        """`MATCH ... WHERE ...`. Each pattern is its name or None, then its nodes and relationships."""
        conditions: list[str] = []
        edges: list[_Edge] = []
        texts = []
        for name, *elements in patterns:
            text = "".join(
                self._relationship(element, edges) if position % 2 else self._node(element, conditions)
                for position, element in enumerate(elements)
            )
            texts.append(f"{self._declare(name, 'path').text} = {text}" if name else text)
        # On Neo4j one MATCH never uses a relationship twice.
        for first, second in itertools.combinations(edges, 2):
            if first.types & second.types:
                if first.repeats or second.repeats:
                    raise Unsupported(
                        "a variable-length relationship beside another of its type in one MATCH"
                    )
                conditions.append(f"id({first.variable}) <> id({second.variable})")
        if where:
            conditions.append(self.condition(where))
        return f"MATCH {', '.join(texts)}" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")

    def check_outer_uses(self, where: Node | None) -> None:
        """Ladybug joins an inner match on the outer values it reads, and so drops rows where one is null.

        That is right only for conditions that a null fails anyway.
        """
        if where is None:
            return
        if where.data == "parenthesised" or (
            where.data == "logic" and str(where.children[1]).upper() == "AND"
        ):
            for part in where.children[::2]:
                self.check_outer_uses(part)
            return
        parts = list(where.iter_subtrees())
        names = [part.children[0] for part in parts if part.data in ("variable", "node", "first_node")]
        if any(name and name_of(name) in self.scope for name in names) and any(
            part.data in _MAY_PASS_NULL for part in parts
        ):
            raise Unsupported(
                "more than a plain comparison on an outer variable in OPTIONAL MATCH or a subquery"
            )

    def _declare(self, name: Node | None, kind: str) -> Term:
        term = Term(self.fresh(), kind)
        if name:
            if name_of(name) in self.scope:
                raise Unsupported(f"using the {kind} variable {name_of(name)} in a second pattern")
            self.scope[name_of(name)] = term
        return term

    def _node(self, node: Node, conditions: list[str]) -> str:
        name, label_node, properties = node.children
        label = label_node and _known(name_of(label_node), PROPERTIES, "label")
        if name and name_of(name) in self.scope:
            term = self.scope[name_of(name)]
            text = f"({term.must_be('node')})"
            # Ladybug would widen a known node to the new label instead of testing for it.
            conditions += [f"label({term.text}) = {literal(label).text}"] if label else []
        else:
            term = self._declare(name, "node")
            text = f"({term.text}:`{label}`)" if label else f"({term.text})"
        entries = properties.children if properties else []
        for key, value in zip(entries[::2], entries[1::2], strict=True):
            conditions.append(self.compared(self.property_of(term, name_of(key)), "=", self.term(value)).text)
        return text

    def _relationship(self, relationship: Node, edges: list[_Edge]) -> str:
        left, detail, right = relationship.children
        name, type_nodes, hops = detail.children if detail else (None, None, None)
        names = [name_of(node) for node in type_nodes.children] if type_nodes else RELATIONSHIPS
        types = frozenset(_known(name, RELATIONSHIPS, "relationship type") for name in names)
        directed = bool(left) != bool(right)
        if hops and name:
            raise Unsupported("a name on a variable-length relationship (name the path instead)")
        term = self._declare(name, "relationship")
        edges.append(_Edge(term.text, types, bool(hops)))
        length = self._hops(hops, types, directed) if hops else ""
        inside = f"[{term.text}:{'|'.join(f'`{name}`' for name in sorted(types))}{length}]"
        return f"{left or ''}-{inside}-{right or ''}" if directed else f"-{inside}-"

    def _hops(self, hops: Node, types: frozenset[str], directed: bool) -> str:
        low, dots, high = (str(token or "") for token in hops.children)
        least = int(low or 1)
        if bound := high if dots else low:
            most = int(bound)
        elif directed or types <= {"HAS_STEP", "PARENT_OF", "NEXT", "FEEDS"}:
            # Such a walk stays in one trace, and no relationship repeats. Ladybug alone would stop at 30.
            most = max(least, sum(self._most_edges.get(name, 1) for name in types))
        else:
            raise Unsupported("an unbounded walk in both directions through agents, tools or patterns")
        if most > MAX_HOPS:
            raise Unsupported(f"a walk that could pass {MAX_HOPS:,} hops (give it an upper bound)")
        return f"* TRAIL {least}..{most}"

    def _subquery(self, opening: Token, patterns: Node, where: Node | None) -> Term:
        text = self._inner_match([pattern.children for pattern in patterns.children], where)
        if opening.upper().startswith("COUNT"):
            return Term(f"COUNT {{ {text} }}", "integer")
        return Term(f"EXISTS {{ {text} }}", "boolean")

    def _pattern_test(self, predicate: Node) -> Term:
        return Term(f"EXISTS {{ {self._inner_match([[None, *predicate.children]], None)} }}", "boolean")

    def _inner_match(self, patterns: Sequence[Sequence[Any]], where: Node | None) -> str:
        self.check_outer_uses(where)
        self.scope = self.scope.new_child()
        text = self.match(patterns, where)
        self.scope = self.scope.parents
        return text


def _known(name: str, known: Mapping[str, Any], what: str) -> str:
    if name not in known:
        raise BadRequest(f"the graph has no {what} {name}; there are {', '.join(known)}")
    return name
