"""Which role each route needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from re import Pattern

from fastapi import APIRouter
from fastapi.routing import APIRoute

from app.contracts.roles import Role

DOCS_ASSETS = "/docs/assets"
DOCS_PAGES = ("/docs", "/openapi.json")


@dataclass(frozen=True)
class Access:
    """The roles for a router's GET routes and for its POST and PUT routes; None for no key. DELETE needs admin."""

    router: APIRouter
    read: Role | None = Role.ADMIN
    write: Role | None = Role.ADMIN


@dataclass(frozen=True)
class Rule:
    method: str
    path: str
    pattern: Pattern[str]
    role: Role | None


def rules(routers: Sequence[Access]) -> Iterator[Rule]:
    for access in routers:
        roles = {"GET": access.read, "POST": access.write, "PUT": access.write}
        for route in access.router.routes:
            assert isinstance(route, APIRoute), "List each router in app/main.py; do not nest them."
            for method in route.methods or ():
                yield Rule(method, route.path_format, route.path_regex, roles.get(method, Role.ADMIN))


def needed_role(known: Sequence[Rule], method: str, path: str) -> Role | None:
    """An unknown address needs a key too, so that strangers learn nothing from it."""
    method = "GET" if method == "HEAD" else method
    if method == "GET" and (path in DOCS_PAGES or path.startswith(f"{DOCS_ASSETS}/")):
        return None
    return next((rule.role for rule in known if rule.method == method and rule.pattern.match(path)), Role.PREDICT)
