"""Erasure, restoring from the cold tier, and the health checks."""

from typing import Annotated

from msgspec import Meta, Struct

from misstep_api.checks import Check, run_checks
from misstep_api.erasure import erase
from misstep_api.web.routing import Router, ServicesDep
from misstep_storage.cold.tiering import restore
from misstep_storage.contract import Page

router = Router("Upkeep")

TraceIds = Annotated[list[Annotated[str, Meta(min_length=1, max_length=256)]], Meta(max_length=10_000)]


class Erasure(Struct, forbid_unknown_fields=True):
    trace_ids: TraceIds = []
    user_id: str | None = None


class Restoration(Struct, forbid_unknown_fields=True):
    trace_ids: TraceIds


class Affected(Struct):
    traces: int


@router.post("/erase")
def erase_traces(services: ServicesDep, body: Erasure) -> Affected:
    """Erases traces, or all of a user's, from every store and for good."""
    return Affected(erase(services, body.trace_ids, body.user_id))


@router.delete("/traces/{trace_id}")
def erase_trace(services: ServicesDep, trace_id: str) -> Affected:
    """Erases one trace from every store and for good."""
    return Affected(erase(services, [trace_id]))


@router.post("/restore")
def restore_traces(services: ServicesDep, body: Restoration) -> Affected:
    """Brings cold traces back into lists, search and the graph."""
    return Affected(restore(services.store, body.trace_ids, services.announce_changed))


@router.get("/checks", access="admin")
def checks(services: ServicesDep) -> Page[Check]:
    """Connections, lag and settings, as `misstep doctor` sees them."""
    return Page(items=run_checks(services))
