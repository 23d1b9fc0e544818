"""Tool health, routes and knowledge gaps."""

from fastapi import Request, Response

from misstep_analysis.gaps import list_gaps, ticket
from misstep_analysis.routes import list_routes
from misstep_analysis.tool_health import list_tools
from misstep_api.console.pages import page_router, render
from misstep_api.web.routing import Cursor, ServicesDep

router = page_router()


@router.get("/tools")
def tools(request: Request, services: ServicesDep, cursor: Cursor = None) -> Response:
    return render(request, "tools", page=list_tools(services.store, 100, cursor))


@router.get("/routes")
def routes(request: Request, services: ServicesDep, cursor: Cursor = None) -> Response:
    return render(request, "routes", page=list_routes(services.store, 20, cursor))


@router.get("/knowledge-gaps")
def knowledge_gaps(request: Request, services: ServicesDep, cursor: Cursor = None) -> Response:
    return render(
        request, "gaps", page=list_gaps(services.store, services.embedder, 25, cursor), ticket=ticket
    )
