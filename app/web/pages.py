"""Rendering pages. Jinja escapes every value, and the content policy allows nothing from outside the page."""

import re
import secrets
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

PAGE_PATHS = re.compile(r"/(ranking|sign-in|sign-out|v1/(models|studies)/[^/]+/report)?")
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def _number(value: Any, pattern: str = ".4g") -> str:
    return "–" if value is None or isinstance(value, jinja2.Undefined) else format(value, pattern)


def _setting(value: Any) -> str:
    """A request's field on one line, without what is empty."""
    if isinstance(value, dict):
        return " ".join(f"{name}={_setting(item)}" for name, item in value.items() if item not in (None, {}))
    return ", ".join(map(_setting, value)) if isinstance(value, list) else str(value)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters |= {"number": _number, "setting": _setting}


def page(template: str, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe(16)
    html = _templates.get_template(template).render(nonce=nonce, **values)
    return HTMLResponse(html, headers={"Content-Security-Policy": POLICY.format(nonce=nonce)})


def is_page(request: Request) -> bool:
    """Whether the address is one that people open in a browser."""
    return bool(PAGE_PATHS.fullmatch(request.scope["path"].removeprefix(request.scope.get("root_path", ""))))
