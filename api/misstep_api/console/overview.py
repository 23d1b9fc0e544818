"""The first page: how things stand, and what to fix first."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from misstep_analysis.patterns import Pattern
from misstep_api.console.forms import FilterBar
from misstep_api.console.pages import FORM, go_to, page_router, render
from misstep_api.console.trends import trend
from misstep_api.heavy_work import analyze_and_index
from misstep_api.web.routing import ServicesDep
from misstep_storage.contract import DAY_NS, TraceFilter

router = page_router()

Tab = Literal["open", "resolved", "ignored"]

_PAGE = 50
_SPARK_DAYS = 14


@router.get("/")
def overview(
    request: Request,
    services: ServicesDep,
    filters: FilterBar,
    tab: Tab = "open",
    q: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    store, where = services.store, filters.resolve(services)
    choices, backlog = store.tally(TraceFilter(), ["project", "release"], sums=()), store.backlog()
    if not choices and not backlog:
        return render(request, "welcome")
    hours = store.tally(where, ["hour", "outcome", "release"])
    failures = [tally for tally in hours if tally.outcome == "failure"]
    ranked = services.patterns.ranked(where=where)
    tabs: dict[str, list[Pattern]] = {"open": [], "resolved": [], "ignored": []}
    for pattern in ranked.items:
        if all(word in f"{pattern.title} {pattern.description}".lower() for word in q.lower().split()):
            tabs.get(pattern.status, tabs["open"]).append(pattern)
    shown = tabs[tab][start : start + _PAGE]
    return render(
        request,
        "overview",
        projects=sorted({tally.project for tally in choices if tally.project}),
        releases=sorted({tally.release for tally in choices if tally.release}),
        hours=hours,
        failures=failures,
        trend=trend(hours, failures),
        backlog=backlog,
        ungrouped=sum(tally.count for tally in failures) - sum(pattern.count for pattern in ranked.items),
        note=ranked.note,
        tab=tab,
        tabs=tabs,
        patterns=shown,
        sparks=_sparks(shown),
        start=start,
        following=start + _PAGE if start + _PAGE < len(tabs[tab]) else None,
    )


@router.post("/analyze", **FORM)
def analyze_now(services: ServicesDep) -> Response:
    services.offload(analyze_and_index)
    return go_to()


def _sparks(patterns: Sequence[Pattern]) -> dict[str, list[int]]:
    """Each pattern's failures on the same latest days. Empty if there is only one day to show."""
    days = {day for pattern in patterns for day, _ in pattern.days}
    if len(days) < 2:
        return {}
    shown = range(max(min(days), max(days) - (_SPARK_DAYS - 1) * DAY_NS), max(days) + 1, DAY_NS)
    return {pattern.id: [dict(pattern.days).get(day, 0) for day in shown] for pattern in patterns}
