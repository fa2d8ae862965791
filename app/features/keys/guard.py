"""The key rule. It is middleware because FastAPI reads a body before it runs a route's dependencies."""

import re
from collections.abc import Callable, Sequence

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from app.contracts.errors import ForbiddenError, KeyRequiredError
from app.contracts.hosts import is_loopback
from app.contracts.roles import Caller, Role
from app.features.keys.service import UNKNOWN_KEY, find_caller, keys_exist
from app.features.keys.sign_ins import COOKIE, signed_in_caller
from app.runtime.http.access import Rule, needed_role
from app.runtime.store.store import Store

LOCAL_USER = Caller("local", Role.ADMIN)
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "cf-connecting-ip", "true-client-ip")
HOST = re.compile(r"(?:\[(?P<ipv6>[^]]+)]|(?P<name>[^:]+))(?::\d+)?")


class Guard:
    """Leaves the `Caller` in `request.state.caller`, on every route that needs a role."""

    def __init__(
        self, app: ASGIApp, *, store: Store, rules: Sequence[Rule], is_page: Callable[[Request], bool]
    ) -> None:
        self.app = app
        self.store = store
        self.rules = rules
        self.is_page = is_page
        self._keyed = False  # Keys are never deleted, so once true it stays true.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            role = needed_role(self.rules, request.method, scope["path"].removeprefix(scope.get("root_path", "")))
            # /health waits for neither a thread nor the database.
            if role is not None or (not self._keyed and foreign_sign(request)):
                request.state.caller = await run_in_threadpool(self._admit, request, role)
        await self.app(scope, receive, send)

    def _admit(self, request: Request, role: Role | None) -> Caller | None:
        self._keyed = self._keyed or keys_exist(self.store)
        if not self._keyed:
            if sign := foreign_sign(request):
                raise ForbiddenError(
                    f"The service has no key, so it answers only its own machine, and this request {sign}. "
                    "Make a key with `herdcast keys create`, or set HERDCAST_API_KEY."
                )
            return LOCAL_USER
        if role is None:
            return None
        caller = self._identify(request)
        if not caller.role.includes(role):
            raise ForbiddenError(f"This needs a key with the role {role}, and yours has the role {caller.role}.")
        return caller

    def _identify(self, request: Request) -> Caller:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            if COOKIE in request.cookies and self.is_page(request):  # A cookie opens pages, but not the API.
                check_own_page(request)
                return signed_in_caller(self.store, request.cookies[COOKIE])
            raise KeyRequiredError("This needs a key. Send it in the header `Authorization: Bearer KEY`.")
        caller = find_caller(self.store, secret.strip())
        if caller is None:
            raise KeyRequiredError(UNKNOWN_KEY)
        return caller


def foreign_sign(request: Request) -> str | None:
    """What shows that a request comes from another machine, or from another site's page in a local browser."""
    host = request.headers.get("host", "")
    parts = HOST.fullmatch(host)
    if not parts or not is_loopback(parts["ipv6"] or parts["name"]):
        return "has a foreign Host"
    if request.headers.get("origin", f"http://{host}").partition("://")[2] != host:
        return "has a foreign Origin"
    if any(name.startswith(PROXY_HEADERS) for name in request.headers):
        return "came through a proxy"
    if request.client and not is_loopback(request.client.host):
        return "came from another address"
    return None


def check_own_page(request: Request) -> None:
    """Refuse a form from another origin. SameSite alone would admit one from another port or subdomain."""
    headers = request.headers
    if "sec-fetch-site" in headers:  # It holds where a proxy rewrites Host, but is not sent over plain HTTP.
        own = headers["sec-fetch-site"] == "same-origin"
    else:
        own = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not own and request.method not in ("GET", "HEAD"):
        raise ForbiddenError("This form came from another site. Open herdcast's own page, and send it from there.")
