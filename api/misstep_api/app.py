"""The ASGI application."""

import contextlib
import functools
from collections.abc import AsyncIterator
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool

from misstep.delivery.loopback import is_loopback
from misstep_api import routes
from misstep_api.activity import Activity
from misstep_api.console import add_console
from misstep_api.discovery import exported_by
from misstep_api.keys import KeyRing
from misstep_api.receiving import Receiver
from misstep_api.scheduler import Scheduler
from misstep_api.web.access import Gate, LocalOnly
from misstep_api.web.errors import explain_errors
from misstep_api.web.openapi import describe
from misstep_api.web.routing import Router
from misstep_api.web.sessions import Sessions
from misstep_api.wiring import Services
from misstep_storage.contract import BadRequest


def create_app(services: Services) -> FastAPI:
    """Raises `BadRequest` for a bad setting, or if other machines could call it with no keys."""

    activity = Activity()
    scheduler = Scheduler(services, activity)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        yield
        await run_in_threadpool(scheduler.stop)

    app = FastAPIOffline(
        title="Misstep",
        version=version("misstep"),
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
        # A receiver that traced its own requests could feed itself without end.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services
    # Built now, so that a bad setting stops the start, and sends need no store in cluster mode.
    app.state.receiver = Receiver(services, activity)
    app.state.gate = gate = _gate(services)
    if not gate.required:
        app.add_middleware(LocalOnly)
    explain_errors(app)
    routers: list[Router] = exported_by(routes, "router")
    for router in routers:
        app.include_router(router.routes)
    add_console(app)
    operations = [operation for router in routers for operation in router.operations]
    app.openapi = functools.partial(describe, app, operations)  # type: ignore[method-assign]
    return app


def _gate(services: Services) -> Gate:
    settings = services.settings
    keys = KeyRing(services.store.documents, settings.api_keys)
    required = settings.require_keys or bool(settings.api_keys) or not is_loopback(settings.host)
    if required and keys.is_empty():
        raise BadRequest(
            f"serving on {settings.host} needs API keys here, and there are none; "
            "make one with `misstep keys create --role admin`, or set MISSTEP_API_KEYS"
        )
    return Gate(keys, Sessions(services.secret("session_key")), required=required)
