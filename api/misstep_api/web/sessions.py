"""The console's signed cookie: who signed in, and the token that its forms must send back."""

import contextlib
import secrets

import itsdangerous
import msgspec
from fastapi import Request, Response
from msgspec import Struct, field

_COOKIE = "misstep_session"
_LIFETIME_SECONDS = 12 * 3600


class Session(Struct):
    """It names the key by its hash, so revoking the key ends the session."""

    key_digest: str = ""
    form_token: str = field(default_factory=lambda: secrets.token_urlsafe(24))


class Sessions:
    def __init__(self, secret: str) -> None:
        self._signer = itsdangerous.URLSafeTimedSerializer(secret)

    def read(self, request: Request) -> Session | None:
        with contextlib.suppress(itsdangerous.BadData):
            fields = self._signer.loads(request.cookies.get(_COOKIE, ""), max_age=_LIFETIME_SECONDS)
            return msgspec.convert(fields, Session)
        return None

    def write(self, request: Request, response: Response, session: Session) -> None:
        secure = request.headers.get("x-forwarded-proto", request.url.scheme) == "https"
        value = self._signer.dumps(msgspec.to_builtins(session))
        # Lax, so that a link in an alert opens signed in.
        response.set_cookie(_COOKIE, value, _LIFETIME_SECONDS, secure=secure, httponly=True, samesite="lax")
