"""Rewrites a Neo4j query so that Ladybug gives the same answer, or refuses it with the reason.

The text that Ladybug runs is built here from the parsed query, so nothing else can reach it.
"""

import functools
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, NamedTuple

import lark

from misstep_storage.contract import BadRequest
from misstep_storage.graph.embedded.expressions import Node, name_of
from misstep_storage.graph.embedded.patterns import Patterns
from misstep_storage.graph.embedded.terms import SCALAR, Term, Unsupported


class Translation(NamedTuple):
    text: str
    columns: list[str]


def translate(query: str, parameters: Mapping[str, Any], most_edges: Mapping[str, int]) -> Translation:
    try:
        parts = _parser().parse(query).children
        singles = [_Clauses(query, parameters, most_edges).single(part) for part in parts[::2]]
    except lark.UnexpectedInput as error:
        rest = query[error.pos_in_stream or 0 :][:30] if getattr(error, "token", None) != "" else "its end"
        raise BadRequest(
            f"the query is not valid at {rest!r}, or uses syntax that only cluster mode supports"
        ) from None
    except RecursionError:
        raise Unsupported("a query nested this deeply") from None
    text, columns = singles[0]
    for union, (following, other_columns) in zip(parts[1::2], singles[1:], strict=True):
        if other_columns != columns:
            raise Unsupported("a UNION whose parts differ in the names, order or types of their columns")
        text += f" UNION {union.children[0] or ''} {following}"
    return Translation(text, [name for name, _ in columns])


@functools.cache
def _parser() -> Any:
    return lark.Lark.open_from_package(
        __package__, "cypher.lark", parser="lalr", start="query", propagate_positions=True
    )


class _Clauses(Patterns):
    def __init__(self, query: str, parameters: Mapping[str, Any], most_edges: Mapping[str, int]) -> None:
        super().__init__(parameters, most_edges)
        self._query = query

    def single(self, single: Node) -> tuple[str, list[tuple[str, str]]]:
        """The text, and the name and kind of each column."""
        *clauses, returned = single.children
        texts = [getattr(self, f"_{clause.data}")(*clause.children) for clause in clauses]
        texts.append(f"RETURN {self._projection(returned)}")
        return " ".join(texts), [(name, term.kind) for name, term in self.scope.items()]

    def _match(self, optional: lark.Token | None, patterns: Node, where: Node | None) -> str:
        # Ladybug can lose a filter between two MATCH clauses unless a WITH parts them.
        barrier = f"WITH {', '.join(term.text for term in self.scope.values())} " if self.scope else ""
        if optional:
            self.check_outer_uses(where)
        text = self.match([pattern.children for pattern in patterns.children], where)
        return f"{barrier}{optional or ''} {text}"

    def _unwind(self, source: Node, name: Node) -> str:
        items = self.term(source)
        if items.item not in SCALAR:
            raise Unsupported(f"UNWIND over a list of {items.item}s")
        self.scope[name_of(name)] = item = Term(self.fresh(), items.item)
        return f"UNWIND {items.must_be('list')} AS {item.text}"

    def _with_clause(self, projection: Node, where: Node | None) -> str:
        _, _, order, _, limit = projection.children
        if order and not limit:
            raise Unsupported("ORDER BY in WITH unless it has a LIMIT")
        text = f"WITH {self._projection(projection)}"
        self.rows_are_ordered |= bool(order)
        return f"{text} WHERE {self.condition(where)}" if where else text

    def _projection(self, projection: Node) -> str:
        distinct, items, order, skip, limit = projection.children
        terms = self._items(items)
        aliases = {name: Term(self.fresh(), term.kind, term.item, term.holes) for name, term in terms.items()}
        text = (
            f"{distinct or ''} {', '.join(f'{terms[name].text} AS {aliases[name].text}' for name in terms)}"
        )
        if order:
            self.scope = self.scope.new_child(aliases)
            written = {self._source(item.children[0]): name for name, item in self._named(items)}
            text += f" ORDER BY {', '.join(self._sort(sort, written) for sort in order.children)}"
        self.scope = ChainMap(aliases)
        for word, amount in (("SKIP", skip), ("LIMIT", limit)):
            text += f" {word} {self.term(amount).whole_number(f'a {word}')}" if amount else ""
        return text

    def _items(self, items: Node) -> dict[str, Term]:
        terms = dict(sorted(self.scope.items())) if isinstance(items.children[0], lark.Token) else {}
        for name, item in self._named(items):
            if name in terms:
                raise BadRequest(f"two columns are named {name}")
            terms[name] = self.term(item.children[0])
        return terms

    def _named(self, items: Node) -> list[tuple[str, Node]]:
        return [
            (self._column_name(*item.children), item)
            for item in items.children
            if isinstance(item, lark.Tree)
        ]

    def _column_name(self, expression: Node, alias: Node | None) -> str:
        if alias or expression.data == "variable":
            return name_of(alias or expression.children[0])
        return self._source(expression)

    def _sort(self, sort: Node, written: Mapping[str, str]) -> str:
        """An expression that repeats a column means that column."""
        expression, direction = sort.children
        column = None if expression.data == "variable" else written.get(self._source(expression))
        term = self.scope[column] if column else self.term(expression)
        return f"{term.must_be(*SCALAR)} {direction or 'ASC'}"

    def _source(self, node: Node) -> str:
        return self._query[node.meta.start_pos : node.meta.end_pos]
