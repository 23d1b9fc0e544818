"""A trace's page: its timeline, the step player, and the comparison with a success."""

import contextlib
from collections import defaultdict
from typing import Annotated, Any

from fastapi import Form, Query, Request, Response

from misstep.model import TraceInfo
from misstep_analysis.patterns import Pattern
from misstep_api import investigations
from misstep_api.console.pages import FORM, go_to, page_router, render
from misstep_api.console.timeline import lanes_of, rows_of
from misstep_api.traces import TraceDetail, annotate, get_trace
from misstep_api.web.routing import ServicesDep
from misstep_api.wiring import Services
from misstep_storage.contract import NotFound

router = page_router()

# The list holds a page of steps, and the player fetches their details a few at a time.
_STEPS_A_PAGE = 500
_PANELS_A_FETCH = 25


@router.get("/traces/{trace_id}")
def trace_page(request: Request, services: ServicesDep, trace_id: str, step: str | None = None) -> Response:
    trace = get_trace(services, trace_id)
    view = _view(trace)
    rows, by_id = view["rows"], view["by_id"]
    lead = trace.suspects[0].step_id if trace.suspects and trace.outcome == "failure" else None
    selected = by_id.get(step) or by_id.get(lead) or rows[0]
    first = selected.position // _STEPS_A_PAGE * _STEPS_A_PAGE
    return render(
        request,
        "trace",
        **view,
        selected=selected,
        listed=rows[first : first + _STEPS_A_PAGE],
        lanes=lanes_of(rows),
        panels_a_fetch=_PANELS_A_FETCH,
        pattern=_pattern_of(services, trace),
    )


@router.get("/traces/{trace_id}/panels")
def panels(
    request: Request, services: ServicesDep, trace_id: str, first: Annotated[int, Query(ge=0)]
) -> Response:
    view = _view(get_trace(services, trace_id))
    return render(request, "panels", **view, wanted=view["rows"][first : first + _PANELS_A_FETCH])


@router.post("/traces/{trace_id}/origin", **FORM)
def mark_origin(services: ServicesDep, trace_id: str, step: Annotated[str, Form()]) -> Response:
    annotate(services, trace_id, TraceInfo(origin_step_id=step))
    services.settle()
    return go_to("traces", trace_id, step=step)


@router.get("/traces/{trace_id}/comparison")
def comparison(request: Request, services: ServicesDep, trace_id: str, other: str = "") -> Response:
    trace = get_trace(services, trace_id)
    try:
        counterpart = investigations.counterpart(services, trace, other.strip())
    except NotFound as error:
        return render(request, "comparison", trace=trace, problem=str(error))
    compared = investigations.align(trace, counterpart)
    steps = {run.trace_id: {step.step_id: step for step in run.steps} for run in (trace, counterpart)}
    return render(
        request, "comparison", problem=None, comparison=compared, trace=trace, other=counterpart, steps=steps
    )


def _pattern_of(services: Services, trace: TraceDetail) -> Pattern | None:
    # Its signature may be known while its pattern awaits the next analysis.
    with contextlib.suppress(NotFound):
        return services.patterns.get(trace.pattern_id) if trace.pattern_id else None
    return None


def _view(trace: TraceDetail) -> dict[str, Any]:
    rows, findings = rows_of(trace), defaultdict(list)
    for finding in trace.findings:
        for step_id in finding.step_ids:
            findings[step_id].append(finding)
    suspects = trace.suspects if trace.outcome == "failure" else []
    return {
        "trace": trace,
        "rows": rows,
        "by_id": {row.step.step_id: row for row in rows},
        "findings": findings,
        "suspects": {suspect.step_id: (rank, suspect) for rank, suspect in enumerate(suspects, 1)},
    }
