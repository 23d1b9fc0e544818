"""The functions that embedded Cypher offers, each written so that Ladybug gives Neo4j's result."""

import inspect
from collections.abc import Callable, Sequence

from misstep_storage.graph.embedded.terms import NUMERIC, SCALAR, Term, Unsupported, cast, unify, unless_null

AGGREGATES = ("count", "sum", "avg", "min", "max", "collect")

_ANY = (*SCALAR, "node", "relationship", "map", "list")


def aggregate(name: str, distinct: bool, term: Term) -> Term:
    kinds = {"count": (*_ANY, "path"), "collect": _ANY, "min": SCALAR, "max": SCALAR}.get(name, NUMERIC)
    if distinct and term.kind not in (*SCALAR, "node"):
        raise Unsupported(f"DISTINCT over values of type {term.kind} inside {name}()")
    text = f"{name}({'DISTINCT ' * distinct}{term.must_be(*kinds)})"
    kind = "integer" if term.kind == "null" else term.kind
    if name == "sum":
        return Term(cast(f"coalesce({text}, 0)", kind), kind)
    if name == "collect":
        return Term(text, "list", kind)
    return Term(text, {"count": "integer", "avg": "float"}.get(name, kind))


def call(name: str, arguments: Sequence[Term]) -> Term:
    if name not in _FUNCTIONS:
        raise Unsupported(f"the function {name}() (it has {', '.join(sorted([*AGGREGATES, *_FUNCTIONS]))})")
    try:
        inspect.signature(_FUNCTIONS[name]).bind(*arguments)
    except TypeError:
        raise Unsupported(f"{name}() with {len(arguments)} arguments") from None
    return _FUNCTIONS[name](*arguments)


def element(items: Term, index: int) -> Term:
    """Counts from 0, or back from -1, and gives null past either end."""
    text = items.must_be("list")
    if items.item not in SCALAR:
        raise Unsupported(f"picking from a list of {items.item}s")
    place = index + 1 if index >= 0 else index
    return Term(f"list_extract(CASE WHEN size({text}) >= {abs(place)} THEN {text} END, {place})", items.item)


def _as_float(number: Term) -> str:
    return cast(number.must_be(*NUMERIC), "float")


def _coalesce(first: Term, *rest: Term) -> Term:
    kind, texts = unify([first, *rest])
    return Term(f"coalesce({', '.join(texts)})", kind)


def _round(number: Term, digits: Term | None = None) -> Term:
    value, scale = _as_float(number), 10.0 ** digits.whole_number("a precision", 6) if digits else 1
    if scale == 1:
        return Term(f"floor({value} + 0.5)", "float")
    # Neo4j rounds the decimal spelling, in which 1.005 is a tie; the nudge makes up for the binary one.
    return Term(f"(round({value} * {scale} * 1.0000000000000004, 0) / {scale})", "float")


def _to_integer(term: Term) -> Term:
    value = term.must_be(*NUMERIC, "string")
    if term.kind in ("float", "number"):
        value = f"CASE WHEN {value} < 0 THEN ceil({value}) ELSE floor({value}) END"
    return Term(cast(value, "integer"), "integer")


def _range(first: Term, last: Term) -> Term:
    return Term(
        f"range({first.whole_number('a bound', 10**5)}, {last.whole_number('a bound', 10**5)})",
        "list",
        "integer",
    )


def _label(entity: Term, kind: str) -> str:
    return unless_null(entity.text, f"label({entity.must_be(kind)})")


_FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": lambda number: Term(f"abs({number.must_be(*NUMERIC)})", number.kind),
    "ceil": lambda number: Term(f"ceil({_as_float(number)})", "float"),
    "coalesce": _coalesce,
    "floor": lambda number: Term(f"floor({_as_float(number)})", "float"),
    "head": lambda items: element(items, 0),
    "labels": lambda node: Term(unless_null(node.text, f"[{_label(node, 'node')}]"), "list", "string"),
    "last": lambda items: element(items, -1),
    "length": lambda path: Term(f"length({path.must_be('path')})", "integer"),
    "nodes": lambda path: Term(f"nodes({path.must_be('path')})", "list", "node"),
    "range": _range,
    "round": _round,
    "size": lambda items: Term(f"size({items.must_be('list')})", "integer"),
    "tofloat": lambda number: Term(_as_float(number), "float"),
    "tointeger": _to_integer,
    "tolower": lambda text: Term(f"lower({text.must_be('string')})", "string"),
    "tostring": lambda term: Term(cast(term.must_be("string", "integer"), "string"), "string"),
    "type": lambda relationship: Term(_label(relationship, "relationship"), "string"),
}
