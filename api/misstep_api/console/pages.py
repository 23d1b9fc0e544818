"""What every page shares: signing in, form tokens, security headers and errors."""

import secrets
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException as Refusal

from misstep_api.console.templating import address, templates
from misstep_api.web.access import Gate
from misstep_api.web.errors import as_refusal
from misstep_api.web.routing import MAX_JSON_BODY_BYTES
from misstep_api.web.sessions import Session
from misstep_storage.contract import BadRequest, NotFound, StoreUnavailable

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_page(request: Request) -> Response:
            gate: Gate = request.app.state.gate
            known = gate.sessions.read(request)
            request.state.session, request.state.role = known or Session(), None
            try:
                response = await handle(request)
            except (Refusal, RequestValidationError, BadRequest, NotFound, StoreUnavailable) as error:
                response = _explain(request, as_refusal(error))
            if request.state.session != known:
                gate.sessions.write(request, response, request.state.session)
            response.headers.update(_HEADERS)
            return response

        return handle_page


def _explain(request: Request, refusal: Refusal) -> Response:
    if refusal.status_code == 401:
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return go_to("sign-in", next=wanted if request.method == "GET" else None)
    return render(request, "error", refusal.status_code, refusal=refusal)


def _admit(request: Request) -> None:
    """Reading takes a read key, and any change an admin key."""
    gate: Gate = request.app.state.gate
    request.state.role = gate.role_of(request.state.session)
    gate.admit(request.state.role, "read" if request.method == "GET" else "admin")


def _check_form(request: Request, token: Annotated[str, Form()] = "") -> None:
    own_page = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not own_page or not secrets.compare_digest(token.encode(), request.state.session.form_token.encode()):
        raise HTTPException(
            403, "This form has expired, or came from another site. Reload the page and try again."
        )


# Give these to every POST route.
FORM: dict[str, Any] = {"dependencies": [Depends(_check_form)], "max_body_size": MAX_JSON_BODY_BYTES}


def page_router(*, public: bool = False) -> APIRouter:
    return APIRouter(
        route_class=_PageRoute, include_in_schema=False, dependencies=[] if public else [Depends(_admit)]
    )


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    html = templates.get_template(f"{template}.html").render(
        request=request,
        query=request.query_params,
        may_change=request.state.role == "admin",
        signed_in=request.app.state.gate.required and request.state.role is not None,
        **values,
    )
    return HTMLResponse(html, status)


def go_to(*segments: str, **parameters: str | None) -> RedirectResponse:
    return RedirectResponse(address(*segments, **parameters), 303)
