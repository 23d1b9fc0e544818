"""Tool health, route advice and knowledge gaps."""

from typing import Annotated

from fastapi import Depends, Response

from misstep_analysis import gaps, routes, tool_health
from misstep_api.filters import Scope
from misstep_api.web.routing import Cursor, Limit, Router, ServicesDep
from misstep_storage.contract import Page

router = Router("Tools, routes and gaps")

ScopeDep = Annotated[Scope, Depends()]


@router.get("/tools", access="agent")
def list_tools(
    services: ServicesDep, scope: ScopeDep, limit: Limit = 100, cursor: Cursor = None
) -> Page[tool_health.ToolHealth]:
    """Each tool's latency and errors against its own baseline, worst first."""
    return tool_health.list_tools(services.store, limit, cursor, scope.resolve(services))


@router.get("/routes", access="agent")
def list_routes(
    services: ServicesDep, scope: ScopeDep, limit: Limit = 100, cursor: Cursor = None
) -> Page[routes.Fork]:
    """Success rates and weights of each decision's branches and each agent's paths."""
    return routes.list_routes(services.store, limit, cursor, scope.resolve(services))


@router.get("/knowledge-gaps")
def list_knowledge_gaps(
    services: ServicesDep, scope: ScopeDep, limit: Limit = 100, cursor: Cursor = None
) -> Page[gaps.KnowledgeGap]:
    """Unanswered questions by topic, most asked first."""
    return gaps.list_gaps(services.store, services.embedder, limit, cursor, scope.resolve(services))


@router.get("/knowledge-gaps/{gap_id}/ticket")
def get_gap_ticket(services: ServicesDep, scope: ScopeDep, gap_id: str) -> Response:
    """A gap as Markdown, with examples and a draft entry."""
    gap = gaps.get_gap(services.store, services.embedder, gap_id, scope.resolve(services))
    return Response(gaps.ticket(gap), media_type="text/markdown")
