"""Works out once, for each set of attribute names, where a span's fields are.

An instrumentation sends the same few sets over and over, so spans are then read without searching.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from misstep.model import Step
from misstep_ingest.dialects import (
    autogen,
    frameworks,
    genai,
    general,
    haystack,
    langfuse,
    langgraph,
    logfire,
    mastra,
    mlflow,
    openinference,
    openllmetry,
    vercel,
)
from misstep_ingest.dialects.dialect import Dialect, Fields

# In order of precedence.
DIALECTS: list[Dialect] = [
    module.DIALECT
    for module in (
        general,
        openinference,
        genai,
        openllmetry,
        vercel,
        frameworks,
        haystack,
        logfire,
        mastra,
        mlflow,
        langfuse,
        langgraph,
        autogen,
    )
]
KINDS = {value: kind for dialect in DIALECTS for value, kind in dialect.kinds.items()}
NAMED_KINDS = {name: kind for dialect in DIALECTS for name, kind in dialect.names.items()}

_SOURCES = [(field, key) for dialect in DIALECTS for field, keys in dialect.fields.items() for key in keys]
_LISTS = {prefix: field for dialect in DIALECTS for field, keys in dialect.lists.items() for prefix in keys}
_LIST_ITEM = re.compile(rf"({'|'.join(map(re.escape, _LISTS))})\.(\d{{1,6}}(?:\.[^.]+){{1,9}})")
# Parts of a flattened name that only repeat what the item is.
_WRAPPERS = {"message", "tool_call", "message_content", "document"}


class Plan(Struct):
    """Where the fields of a span are."""

    kind_keys: list[str]
    sources: list[tuple[str, str]]
    # A tree of lists and objects for each flattened field, whose leaves are attribute names.
    templates: list[tuple[str, Any]]
    spent: list[str]
    refiners: list[Callable[[Step, Fields], None]]

    def take(self, attributes: dict[str, Any]) -> Fields:
        """Moves the fields out of the attributes."""
        pop = attributes.pop
        fields = {field: pop(key) for field, key in self.sources}
        for field, template in self.templates:
            fields[field] = _fill(template, pop)
        for key in self.spent:
            del attributes[key]
        return fields


@lru_cache(maxsize=512)
def plan_for(keys: tuple[str, ...]) -> Plan:
    present = set(keys)
    trees: dict[str, dict[str, Any]] = {}
    for key in keys:
        if item := _LIST_ITEM.fullmatch(key):
            _plant(trees.setdefault(_LISTS[item[1]], {}), item[2], key)
    sources: dict[str, str] = {}
    spent = [key for dialect in DIALECTS for key in dialect.spent if key in present]
    for field, key in _SOURCES:
        if key in present and (field in trees or sources.setdefault(field, key) != key):
            spent.append(key)
    return Plan(
        [key for dialect in DIALECTS for key in dialect.kind_keys if key in present],
        list(sources.items()),
        [(field, _as_lists(tree)) for field, tree in trees.items()],
        spent,
        [dialect.refine for dialect in DIALECTS if dialect.refine and present.intersection(dialect.markers)],
    )


def _plant(tree: dict[str, Any], path: str, key: str) -> None:
    """A name that clashes with another is left out, and so stays an attribute."""
    *branches, leaf = (
        "parts" if part == "contents" else part for part in path.split(".") if part not in _WRAPPERS
    )
    for branch in branches:
        tree = tree.setdefault(branch, {})
        if not isinstance(tree, dict):
            return
    tree.setdefault(leaf, key)


def _as_lists(tree: Any) -> Any:
    if isinstance(tree, str):
        return tree
    if all(name.isdecimal() and len(name) < 7 for name in tree):
        return [_as_lists(tree[name]) for name in sorted(tree, key=int)]
    return {name: _as_lists(branch) for name, branch in tree.items()}


def _fill(template: Any, pop: Callable[[str], Any]) -> Any:
    if type(template) is list:
        return [pop(item) if type(item) is str else _fill(item, pop) for item in template]
    return {name: pop(item) if type(item) is str else _fill(item, pop) for name, item in template.items()}
