"""Serves the application over HTTP."""

import contextlib
import logging
import socket
import threading
from collections.abc import Iterator

import uvicorn

from misstep_api.app import create_app
from misstep_api.wiring import Services
from misstep_storage.contract import BadRequest

log = logging.getLogger(__name__)


def serve(services: Services) -> None:
    """Runs until SIGINT or SIGTERM, then finishes the requests under way."""
    server, listener = _prepare(services)
    log.info("serving on %s in %s mode", _url(listener), services.mode)
    with contextlib.suppress(KeyboardInterrupt):
        server.run([listener])


@contextlib.contextmanager
def running_server(services: Services) -> Iterator[str]:
    """Serves from a thread for the length of the block, and yields the URL. Port 0 takes a free one."""
    server, listener = _prepare(services)
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        # The socket is already listening, so early requests wait in its queue.
        yield _url(listener)
    finally:
        server.should_exit = True
        thread.join()


def _prepare(services: Services) -> tuple[uvicorn.Server, socket.socket]:
    host, port = services.settings.host, services.settings.port
    app = create_app(services)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise BadRequest(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another with --port"
        ) from None
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=20
    )
    return uvicorn.Server(config), listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
