"""Rendering pages. Jinja escapes every value, and the content policy allows nothing from outside the page."""

import re
import secrets
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from app.contracts import digits
from app.contracts.notices import CANNOT_RANK
from app.contracts.roles import Role
from app.features.keys.sign_ins import COOKIE
from app.formats.genotypes import FORMATS
from app.web.wording import LABELS, for_people

PAGE_PATHS = re.compile(
    r"/((activity|comparison|ranking|sign-in|sign-out)"
    r"|(herdbooks|jobs|models|releases)(/.*)?"
    r"|v1/(models|studies)/[^/]+/report)?"
)
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Viewer:
    """Decides what a page offers. What a request may do is decided by the roles of `ROUTERS`."""

    role: Role | None  # None before signing in.
    signed_in: bool

    def may(self, role: str) -> bool:
        return self.role is not None and self.role.includes(Role(role))


def address(*steps: str, **query: Any) -> str:
    """A path on this service. Names may be a user's text, and blank parts of the query are left out."""
    path = "/" + "/".join(quote(step, safe="") for step in steps)
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def _number(value: Any, pattern: str = ".4g") -> str:
    return "–" if value is None or isinstance(value, jinja2.Undefined) else format(value, pattern)


def _signed(value: float | None, decimals: int) -> str:
    return _number(value, f"+z,.{decimals}f")


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _setting(value: Any) -> str:
    """A request's field on one line, without what is empty."""
    if isinstance(value, dict):
        return " ".join(f"{name}={_setting(item)}" for name, item in value.items() if item not in (None, {}))
    return ", ".join(map(_setting, value)) if isinstance(value, list) else str(value)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters |= {
    "number": _number,
    "signed": _signed,
    "counted": _counted,
    "setting": _setting,
    "for_people": for_people,
}
_templates.globals |= {
    "address": address,
    "labels": LABELS,
    "formats": FORMATS,
    "digits": digits,
    "cannot_rank": CANNOT_RANK,
}


def page(request: Request, template: str, /, **values: Any) -> HTMLResponse:
    """A page with the service's menu."""
    caller = getattr(request.state, "caller", None)
    viewer = Viewer(caller.role if caller else None, signed_in=caller is not None and COOKIE in request.cookies)
    return document(template, viewer=viewer, **values)


def document(template: str, /, **values: Any) -> HTMLResponse:
    """Without a `viewer` it has no menu and no script, and so can be saved and sent on."""
    nonce = secrets.token_urlsafe(16)
    response = render(template, nonce=nonce, **values)
    response.headers["Content-Security-Policy"] = POLICY.format(nonce=nonce)
    return response


def render(template: str, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(**values))


def go_to(*steps: str, **query: Any) -> RedirectResponse:
    return RedirectResponse(address(*steps, **query), 303)


def is_page(request: Request) -> bool:
    """Whether the address is one that people open in a browser."""
    return bool(PAGE_PATHS.fullmatch(request.scope["path"].removeprefix(request.scope.get("root_path", ""))))
