"""Translates expressions. There is a method for each rule of the grammar."""

import itertools
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from lark import Token, Tree

from misstep_storage.contract import BadRequest
from misstep_storage.graph.embedded import functions
from misstep_storage.graph.embedded.terms import (
    NUMERIC,
    SCALAR,
    Term,
    Unsupported,
    cast,
    kind_of,
    list_term,
    literal,
    unify,
    unless_null,
)
from misstep_storage.graph.shape import PROPERTIES

Node = Tree[Any]

_PROPERTY_KINDS = {
    name: kind_of(held) for properties in PROPERTIES.values() for name, held in properties.items()
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "'": "'", '"': '"', "\\": "\\"}
# What Java's regexes and RE2 agree on: no set operations, and only the common escapes.
_PORTABLE_REGEX = re.compile(r"(\(\?i\))?(\\[dw\W]|\(\?:|(?!&&|\[\[|\[:|\(\?|\\).)*", re.DOTALL)


def name_of(node: Node) -> str:
    name = str(node.children[0])
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


class Expressions:
    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.scope: ChainMap[str, Term] = ChainMap()
        # Ladybug drops the order of WITH before collecting.
        self.rows_are_ordered = False
        self._parameters = parameters
        self._numbers = itertools.count()

    def term(self, node: Node) -> Term:
        term: Term = getattr(self, f"_{node.data}")(*node.children)
        return term

    def condition(self, node: Node) -> str:
        return self.term(node).must_be("boolean")

    def fresh(self) -> str:
        """A new name. Ladybug's names ignore case, so the user's are never used."""
        return f"v{next(self._numbers)}"

    def property_of(self, owner: Term, name: str) -> Term:
        if name not in _PROPERTY_KINDS:
            raise BadRequest(
                f"no node has the property {name}; there are {', '.join(sorted(_PROPERTY_KINDS))}"
            )
        return Term(f"{owner.must_be('node')}.`{name}`", _PROPERTY_KINDS[name])

    def compared(self, left: Term, operator: str, right: Term) -> Term:
        if left.kind == right.kind and left.kind in ("node", "relationship") and operator in ("=", "<>"):
            return Term(f"(id({left.text}) {operator} id({right.text}))", "boolean")
        return Term(f"({f' {operator} '.join(unify([left, right])[1])})", "boolean")

    def _integer(self, token: Token) -> Term:
        return literal(int(token))

    def _real(self, token: Token) -> Term:
        return literal(float(token))

    def _string(self, token: Token) -> Term:
        return literal(re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), token[1:-1]))

    def _keyword(self, token: Token) -> Term:
        return literal({"TRUE": True, "FALSE": False, "NULL": None}[token.upper()])

    def _parameter(self, token: Token) -> Term:
        if token[1:] not in self._parameters:
            raise BadRequest(f"the parameter {token} was not given")
        return literal(self._parameters[token[1:]])

    def _variable(self, name: Node) -> Term:
        if name_of(name) not in self.scope:
            raise BadRequest(f"the variable {name_of(name)} is not defined")
        return self.scope[name_of(name)]

    def _parenthesised(self, inner: Node) -> Term:
        return self.term(inner)

    def _property(self, owner: Node, name: Node) -> Term:
        return self.property_of(self.term(owner), name_of(name))

    def _has_label(self, owner: Node, label: Node) -> Term:
        node = self.term(owner).must_be("node")
        return Term(unless_null(node, f"label({node}) = {literal(name_of(label)).text}"), "boolean")

    def _logic(self, left: Node, operator: Token, right: Node) -> Term:
        return Term(f"({self.condition(left)} {operator} {self.condition(right)})", "boolean")

    def _negate(self, inner: Node) -> Term:
        return Term(f"(NOT {self.condition(inner)})", "boolean")

    def _compare(self, left: Node, operator: Token, right: Node) -> Term:
        return self.compared(self.term(left), operator, self.term(right))

    def _is_null(self, inner: Node, negated: Token | None) -> Term:
        text = self.term(inner).must_be(*SCALAR, "node", "relationship", "list")
        return Term(f"({text} IS {negated or ''} NULL)", "boolean")

    def _text_test(self, left: Node, operator: Token, right: Node) -> Term:
        whole, part = (self.term(side).must_be("string") for side in (left, right))
        if operator.upper() == "CONTAINS":
            # In Ladybug nothing contains the empty string.
            return Term(f"({whole} CONTAINS {part} OR {whole} STARTS WITH {part})", "boolean")
        return Term(f"({whole} {operator} {part})", "boolean")

    def _regex(self, left: Node, right: Node) -> Term:
        pattern = self.term(right)
        if not isinstance(pattern.constant, str) or not _PORTABLE_REGEX.fullmatch(pattern.constant):
            raise Unsupported(
                r"a regex that is not fixed text, or uses more than \d, \w, (?:) and a leading (?i)"
            )
        return Term(f"({self.term(left).must_be('string')} =~ {pattern.text})", "boolean")

    def _membership(self, left: Node, right: Node) -> Term:
        value, items = self.term(left), self.term(right)
        if items.constant == []:
            return literal(False)
        if items.holes:
            raise Unsupported("IN over a list that may hold null")
        kind, _ = unify([value, Term("", items.item)])
        haystack = f"CAST({items.text} AS DOUBLE[])" if kind == "number" else items.must_be("list")
        test = f"list_contains({haystack}, {cast(value.text, kind)})"
        return Term(test if items.is_constant else f"(size({items.text}) > 0 AND {test})", "boolean")

    def _arithmetic(self, left: Node, operator: Token, right: Node) -> Term:
        terms = self.term(left), self.term(right)
        kind, (first, second) = unify(terms)
        if kind == "string" and operator == "+":
            return Term(unless_null(first, unless_null(second, f"concat({first}, {second})")), kind)
        if any(term.kind == "float" for term in terms):
            kind = "float"
        if kind not in NUMERIC or (kind == "number" and operator == "/"):
            raise Unsupported(f"'{operator}' on values of type {kind} (try toFloat)")
        return Term(f"({first} {operator} {second})", kind)

    def _minus(self, inner: Node) -> Term:
        term = self.term(inner)
        text = term.must_be(*NUMERIC)
        return Term(f"(-{text})", term.kind) if term.constant is None else literal(-term.constant)

    def _index(self, items: Node, index: Node) -> Term:
        position = self.term(index).constant
        if type(position) is not int:
            raise Unsupported("a list index other than a fixed whole number")
        return functions.element(self.term(items), position)

    def _list_of(self, *items: Node) -> Term:
        return list_term([self.term(item) for item in items])

    def _map(self, *entries: Node) -> Term:
        keys = [name_of(key) for key in entries[::2]]
        if not keys or len({key.lower() for key in keys}) < len(keys) or not all(map(_is_plain, keys)):
            raise Unsupported("an empty map, or keys that are not plain and distinct words")
        values = [self.term(value).must_be(*SCALAR, "list", "map") for value in entries[1::2]]
        return Term(
            f"{{{', '.join(f'`{key}`: {value}' for key, value in zip(keys, values, strict=True))}}}", "map"
        )

    def _comprehension(self, name: Node, source: Node, where: Node | None, result: Node | None) -> Term:
        items = self.term(source)
        text, outer, item = items.must_be("list"), self.scope, Term(self.fresh(), items.item)
        # Only the item is in scope: Ladybug misreads other variables inside a lambda.
        self.scope = ChainMap({name_of(name): item})
        if where:
            text = f"list_filter({text}, {item.text} -> coalesce({self.condition(where)}, FALSE))"
        mapped = self.term(result) if result else item
        if result:
            text = f"list_transform({text}, {item.text} -> {mapped.must_be(*SCALAR)})"
        self.scope = outer
        return Term(text, "list", mapped.kind, holes=items.holes or result is not None)

    def _case(self, subject: Node | None, *rest: Node | None) -> Term:
        *branches, otherwise = rest
        pairs = [branch.children for branch in branches if branch]
        tests = [
            self.compared(self.term(subject), "=", self.term(test)).text if subject else self.condition(test)
            for test, _ in pairs
        ]
        results = [self.term(result) for _, result in pairs] + [
            self.term(otherwise) if otherwise else literal(None)
        ]
        kind, (*texts, last) = unify(results)
        whens = (f"WHEN coalesce({test}, FALSE) THEN {text}" for test, text in zip(tests, texts, strict=True))
        return Term(f"CASE {' '.join(whens)} ELSE {last} END", kind)

    def _call(self, name: Node, distinct: Token | None, *arguments: Node | Token) -> Term:
        function = name_of(name).lower()
        terms = [self.term(argument) for argument in arguments if isinstance(argument, Tree)]
        if function == "count" and not terms and not distinct:
            return Term("count(*)", "integer")
        if function == "exists" and len(terms) == 1 and getattr(arguments[0], "data", "") == "pattern_test":
            return terms[0]
        if function == "collect" and self.rows_are_ordered:
            raise Unsupported("collect() after ORDER BY")
        if function in functions.AGGREGATES and len(terms) == 1:
            return functions.aggregate(function, bool(distinct), terms[0])
        return functions.call(function, terms)


def _is_plain(key: str) -> bool:
    return key.isidentifier() and not key.startswith("_")
