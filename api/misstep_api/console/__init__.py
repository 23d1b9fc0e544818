"""The console: server-rendered pages over the same functions as the REST API."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from misstep_api.console import exploring, guidance, ingestion, overview, patterns, signing_in, traces


def add_console(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(packages=[(__name__, "static")]), name="static")
    for module in (overview, patterns, traces, exploring, guidance, ingestion, signing_in):
        app.include_router(module.router)
