"""Cypher."""

from typing import Any

from msgspec import Struct

from misstep_api.filters import Filters
from misstep_api.web.routing import Router, ServicesDep
from misstep_storage.contract import Page
from misstep_storage.graph.contract import GraphReply
from misstep_storage.graph.cookbook import COOKBOOK, Recipe

router = Router("Graph")


class CypherQuery(Struct, forbid_unknown_fields=True):
    """In embedded mode, `project`, `since` and `until` choose which traces the graph holds."""

    query: str
    parameters: dict[str, Any] | None = None
    project: str | None = None
    since: str | None = None
    until: str | None = None


@router.post("/cypher", access="read")
def cypher(services: ServicesDep, body: CypherQuery) -> GraphReply:
    """One read-only statement over the step graph, with limits on time and rows."""
    where = Filters(project=body.project, since=body.since, until=body.until).resolve(services)
    return services.graph.query(body.query, body.parameters or {}, where)


@router.get("/cypher/cookbook")
def cookbook() -> Page[Recipe]:
    """Queries that give the same answers in both modes."""
    return Page(items=list(COOKBOOK))
