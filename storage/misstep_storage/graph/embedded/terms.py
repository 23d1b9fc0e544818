"""Typed pieces of a translated query.

Ladybug converts between types where Neo4j does not, so mixing them is refused rather than passed on.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from misstep_storage.contract import BadRequest

# A "number" is an integer in some rows and a float in others. Ladybug holds it as a float.
NUMERIC = ("integer", "float", "number")
SCALAR = (*NUMERIC, "string", "boolean")

_MAX_TEXT_LENGTH = 200_000
_LADYBUG_TYPES = {
    "integer": "INT64",
    "float": "DOUBLE",
    "number": "DOUBLE",
    "string": "STRING",
    "boolean": "BOOL",
}
_KINDS: dict[type, str] = {bool: "boolean", int: "integer", float: "float", str: "string", type(None): "null"}


class Unsupported(BadRequest):
    def __init__(self, what: str) -> None:
        super().__init__(f"embedded Cypher refuses {what}, since it could not promise Neo4j's answer")


class Term(NamedTuple):
    """Ladybug text, and the kind of value that it has on Neo4j."""

    text: str
    kind: str
    # For a list: the kind of its items, and whether any may be null.
    item: str = "null"
    holes: bool = False
    is_constant: bool = False
    constant: Any = None

    def must_be(self, *kinds: str) -> str:
        """The text, if the kind is one of these."""
        if len(self.text) > _MAX_TEXT_LENGTH:
            raise Unsupported("an expression this large")
        if self.kind == "null" and kinds[0] in _LADYBUG_TYPES:
            return cast("NULL", kinds[0])
        if self.kind not in kinds:
            raise Unsupported(f"a value of type {self.kind} where it expects {' or '.join(kinds)}")
        return self.text

    def whole_number(self, use: str, most: int = 2**32 - 1) -> int:
        if type(self.constant) is not int or not 0 <= self.constant <= most:
            raise Unsupported(f"{use} other than a fixed whole number from 0 to {most:,}")
        return self.constant


def kind_of(python_type: type) -> str:
    return _KINDS[python_type]


def cast(text: str, kind: str) -> str:
    return f"CAST({text} AS {_LADYBUG_TYPES[kind]})"


def unless_null(subject: str, text: str) -> str:
    return f"CASE WHEN {subject} IS NOT NULL THEN {text} END"


def unify(terms: Sequence[Term]) -> tuple[str, list[str]]:
    """The one scalar kind that the terms share, and their texts in it."""
    kinds = {term.kind for term in terms} - {"null"} or {"string"}
    if len(kinds) > 1 and kinds <= set(NUMERIC):
        return "number", [cast(term.must_be(*NUMERIC), "number") for term in terms]
    if len(kinds) > 1 or not kinds <= set(SCALAR):
        raise Unsupported(f"comparing or mixing values of type {' and '.join(sorted(kinds))}")
    [kind] = kinds
    return kind, [term.must_be(kind) for term in terms]


def list_term(items: Sequence[Term]) -> Term:
    kind, texts = unify(items)
    fixed = all(item.is_constant and item.constant is not None for item in items)
    text = f"[{', '.join(texts)}]" if items else "CAST([] AS STRING[])"
    return Term(text, "list", kind, not fixed, fixed, [item.constant for item in items] if fixed else None)


def literal(value: Any) -> Term:
    """A value of the query or a parameter. This is the only way that a user's text reaches Ladybug."""
    if isinstance(value, list):
        return list_term([literal(item) for item in value])
    if type(value) not in _KINDS:
        raise Unsupported("a map as a parameter")
    if isinstance(value, str):
        text = "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    elif value is None or isinstance(value, bool):
        text = {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    elif abs(value) < 2**63 or (isinstance(value, float) and math.isfinite(value)):
        text = f"({value})" if isinstance(value, int) else cast(f"'{value!r}'", "float")
    else:
        raise BadRequest("a number in the query is too large")
    return Term(text, _KINDS[type(value)], is_constant=True, constant=value)
