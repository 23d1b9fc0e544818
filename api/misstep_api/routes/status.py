"""Readiness and metrics."""

import prometheus_client
from fastapi import Response
from msgspec import Struct

from misstep_api.web.routing import Router, ServicesDep

router = Router("Status", prefix="")

_BACKLOG = prometheus_client.Gauge("misstep_diagnosis_backlog", "Traces that await diagnosis")


class Health(Struct):
    status: str
    mode: str


@router.get("/healthz", access="public")
async def health(services: ServicesDep) -> Health:
    """Answers once the server takes traces."""
    return Health("ok", services.mode)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(services: ServicesDep) -> Response:
    """Prometheus metrics."""
    _BACKLOG.set(services.store.backlog())
    return Response(prometheus_client.generate_latest(), media_type=prometheus_client.CONTENT_TYPE_LATEST)
