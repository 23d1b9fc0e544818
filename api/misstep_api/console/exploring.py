"""Finding traces by filter, words or meaning, and asking the graph."""

from typing import Any, Literal

import msgspec
from fastapi import Request, Response

from misstep_analysis.backlog import summary_of
from misstep_api import investigations
from misstep_api.console.forms import FilterBar
from misstep_api.console.pages import page_router, render
from misstep_api.traces import list_traces, search_traces, with_patterns
from misstep_api.web.routing import Cursor, ServicesDep
from misstep_api.wiring import Services
from misstep_storage.contract import BadRequest, Page, TraceFilter
from misstep_storage.graph.cookbook import COOKBOOK
from misstep_storage.graph.shape import PROPERTIES, RELATIONSHIPS
from misstep_storage.summary import Summary

router = page_router()

_LISTED = 50
_FOUND = 20
_MOST_ROWS_SHOWN = 500


@router.get("/traces")
def find_traces(
    request: Request,
    services: ServicesDep,
    filters: FilterBar,
    q: str = "",
    by: Literal["words", "meaning"] = "words",
    like: str = "",
    cursor: Cursor = None,
) -> Response:
    """Each result is a summary, with the step and the text that matched if it was searched for."""
    page: Page[Any]
    if like or (q.strip() and by == "meaning"):
        page = (
            investigations.similar_failures(services, like, _FOUND)
            if like
            else investigations.search_meaning(services, q, filters, _FOUND)
        )
        results = _described(services, {match.trace_id: (match.step_id, match.text) for match in page.items})
    elif q.strip():
        page = search_traces(services, q, filters, _FOUND, cursor)
        results = _described(services, {hit.trace_id: (hit.step_ids[0], hit.snippet) for hit in page.items})
    else:
        page = list_traces(services, filters, _LISTED, cursor)
        results = [(summary, None, None) for summary in page.items]
    return render(request, "traces", page=page, results=results)


@router.get("/cypher")
def cypher(request: Request, services: ServicesDep, query: str = "", parameters: str = "") -> Response:
    reply = problem = None
    if query.strip():
        try:
            reply = services.graph.query(
                query, msgspec.json.decode(parameters or "{}", type=dict), TraceFilter()
            )
        except msgspec.DecodeError:
            problem = 'the parameters must be a JSON object, such as {"tool": "search"}'
        except BadRequest as error:
            problem = str(error)
    recipes = [
        (recipe, msgspec.json.encode(recipe.parameters).decode() if recipe.parameters else "")
        for recipe in COOKBOOK
    ]
    return render(
        request,
        "cypher",
        reply=reply,
        problem=problem,
        recipes=recipes,
        most=_MOST_ROWS_SHOWN,
        properties=PROPERTIES,
        relationships=RELATIONSHIPS,
    )


def _described(
    services: Services, matches: dict[str, tuple[str | None, str]]
) -> list[tuple[Summary, str | None, str | None]]:
    summaries = with_patterns(services, [summary_of(stored) for stored in services.store.read(list(matches))])
    return [(summary, *matches[summary.trace_id]) for summary in summaries]
