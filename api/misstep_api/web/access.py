"""Who may call what: keys with roles, or, on loopback, the machine's own programs and pages."""

import base64
from collections.abc import Mapping
from typing import Literal

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from misstep.delivery.loopback import is_loopback
from misstep_api.keys import KeyRing, Role
from misstep_api.web.sessions import Session, Sessions

# "agent" is for what running agents read back, which an ingest key may too.
Access = Literal["public", "ingest", "agent", "read", "admin"]

_ROLES: Mapping[Access, tuple[Role, ...]] = {
    "ingest": ("ingest", "admin"),
    "agent": ("ingest", "read", "admin"),
    "read": ("read", "admin"),
    "admin": ("admin",),
}


class Gate:
    """Checks keys, where they are required."""

    def __init__(self, keys: KeyRing, sessions: Sessions, *, required: bool) -> None:
        self.keys = keys
        self.sessions = sessions
        self.required = required

    def check(self, request: Request, access: Access) -> None:
        """The console's cookie is good for reading, so that its download links work, and no more."""
        if not self.required or access == "public":
            return
        if (authorization := request.headers.get("authorization")) or request.method != "GET":
            self.admit(self.keys.role_of(_key_in(authorization or "")), access)
        else:
            self.admit(self.role_of(self.sessions.read(request)), access)

    def role_of(self, session: Session | None) -> Role | None:
        if not self.required:
            return "admin"
        return self.keys.role_of_digest(session.key_digest) if session else None

    def admit(self, role: Role | None, access: Access) -> None:
        if role is None:
            raise HTTPException(
                401, "send a valid API key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
            )
        if role not in _ROLES[access]:
            raise HTTPException(403, f"this needs the role {' or '.join(_ROLES[access])}; the key has {role}")


def _key_in(authorization: str) -> str:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    # Langfuse's SDK can only send Basic; its secret key is then the Misstep key.
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""


class LocalOnly:
    """Keeps web pages out of a server with no keys: by DNS rebinding (Host) or directly (Origin)."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (header := _foreign_header(Headers(scope=scope))):
            message = f"a foreign {header} header is refused without API keys; see MISSTEP_REQUIRE_KEYS"
            app = JSONResponse({"detail": message}, 403)
        await app(scope, receive, send)


def _foreign_header(headers: Headers) -> str | None:
    authority = headers.get("host", "localhost")
    host, _, port = authority.rpartition(":")
    if not is_loopback(host if port.isdigit() else authority):
        return "Host"
    return None if headers.get("origin") in (None, f"http://{authority}") else "Origin"
