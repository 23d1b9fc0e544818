"""Turns a filter into SQL whose plan does not depend on statistics."""

from dataclasses import dataclass, field
from typing import Any

from misstep_storage.contract import TraceFilter
from misstep_storage.facets import tags_wanted
from misstep_storage.sqlite.database import IN_LIST, as_list


@dataclass
class Selection:
    """`FROM {tables} WHERE {where}` gives the matching traces as `t`; `order` is an index's order."""

    tables: str = "traces t"
    time: str = "t.time_ns"
    identity: str = "t.id"
    conditions: list[str] = field(default_factory=list)
    parameters: list[Any] = field(default_factory=list)

    def require(self, condition: str, *parameters: Any) -> None:
        self.conditions.append(condition)
        self.parameters.extend(parameters)

    @property
    def where(self) -> str:
        return " AND ".join(self.conditions)

    @property
    def order(self) -> str:
        return f"{self.time} DESC, {self.identity} DESC"


def select(where: TraceFilter, *, joined: bool = False) -> Selection:
    """Walks the most selective tag in order of time. With `joined`, the caller's table leads instead."""
    selection = Selection()
    wanted = tags_wanted(where)
    if wanted and not joined:
        selection = Selection(
            "tags lead CROSS JOIN traces t ON t.id = lead.trace", "lead.time_ns", "lead.trace"
        )
        test, value = _one_of(wanted.pop(0))
        selection.require(f"lead.tag {test}", value)
    for test, value in map(_one_of, wanted):
        selection.require(
            f"EXISTS (SELECT 1 FROM tags WHERE tag {test} AND time_ns = t.time_ns AND trace = t.id)", value
        )
    selection.require(f"{selection.time} >= ?", where.since_ns or 0)
    if where.until_ns is not None:
        selection.require(f"{selection.time} < ?", where.until_ns)
    return selection


def _one_of(tags: list[str]) -> tuple[str, str]:
    return ("= ?", tags[0]) if len(tags) == 1 else (IN_LIST, as_list(tags))
