"""Signing in with an API key, where keys are required."""

import re
from typing import Annotated

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from misstep_api.console.pages import FORM, go_to, page_router, render
from misstep_api.keys import digest
from misstep_api.web.sessions import Session

router = page_router(public=True)

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in", problem=None) if request.app.state.gate.required else go_to()


@router.post("/sign-in", **FORM)
def sign_in(
    request: Request, key: Annotated[str, Form()] = "", wanted: Annotated[str, Query(alias="next")] = "/"
) -> Response:
    session = Session(digest(key.strip()))
    if request.app.state.gate.role_of(session) not in ("read", "admin"):
        return render(request, "sign_in", 401, problem="That is not a key with the role read or admin.")
    request.state.session = session
    return RedirectResponse(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)


@router.post("/sign-out", **FORM)
def sign_out(request: Request) -> Response:
    request.state.session = Session()
    return go_to("sign-in")
