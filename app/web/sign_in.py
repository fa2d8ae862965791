"""Signing in and out. Neither needs a key, so each checks for itself that its form is our own."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from app.features.keys import sign_ins
from app.features.keys.guard import check_own_page
from app.features.keys.service import keys_exist
from app.runtime.http.deps import StoreDep
from app.web.pages import PAGE_PATHS, go_to, page

router = APIRouter(include_in_schema=False)

COOKIE_SECONDS = 30 * 24 * 3600  # It outlasts its sign-in, so that the form can say why it is shown again.
PRINTABLE = re.compile(r"[!-~]{1,4000}")


@router.get("/sign-in")
def show_sign_in(request: Request, store: StoreDep, next: str = "/") -> Response:
    if not keys_exist(store):
        return go_to()
    return page(request, "sign_in.html", next=own_page(next))


@router.post("/sign-in")
def sign_in(request: Request, store: StoreDep, key: Annotated[str, Form()], next: str = "/") -> Response:
    check_own_page(request)
    response = RedirectResponse(own_page(next), 303)
    # Behind a proxy, only the browser knows that the page came over TLS.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    token = sign_ins.sign_in(store, key.strip())
    response.set_cookie(sign_ins.COOKIE, token, COOKIE_SECONDS, httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/sign-out")
def sign_out(request: Request, store: StoreDep) -> Response:
    check_own_page(request)
    sign_ins.sign_out(store, request.cookies.get(sign_ins.COOKIE, ""))
    response = go_to()
    response.delete_cookie(sign_ins.COOKIE)
    return response


def sign_in_again(request: Request, refusal: str) -> Response:
    """The form in place of a page that needs a key. It leads on to that page."""
    if request.url.path == "/sign-in":
        return page(request, "sign_in.html", refusal=refusal, next=own_page(request.query_params.get("next", "/")))
    ended = sign_ins.COOKIE in request.cookies
    asked = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]])).decode("latin-1")
    next = own_page(asked) if request.method == "GET" else "/"
    return page(request, "sign_in.html", refusal=refusal if ended else None, next=next)


def own_page(target: str) -> str:
    """Return the target if it is one of our pages, and otherwise the home page: a link must not lead off the site."""
    path = target.partition("?")[0]
    is_ours = PRINTABLE.fullmatch(target) and PAGE_PATHS.fullmatch(path) and not path.startswith("/sign-")
    return target if is_ours else "/"
