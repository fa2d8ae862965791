"""Tables as JSON or CSV, and lists in pages."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

import pydantic_core
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select

from app.contracts.spreadsheets import Row, to_csv
from app.runtime.http.deps import StoreDep
from app.runtime.store.tables import Resource

R = TypeVar("R", bound=Resource)
T = TypeVar("T", bound=BaseModel)

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


class ResourceRead(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    created_at: datetime


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


class Pager:
    """Lists, newest first."""

    def __init__(
        self,
        store: StoreDep,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        cursor: Annotated[str, Query(description="`next` from the page before.")] = "",
    ) -> None:
        self.store, self.limit, self.cursor = store, limit, cursor

    def page(self, table: type[Resource], schema: type[T]) -> Page[T]:
        found, following = self.rows(table)
        return Page(items=[schema.model_validate(row) for row in found], next=following)

    def rows(self, table: type[R]) -> tuple[Sequence[R], str | None]:
        """This page's rows, and the cursor of the next."""
        query = select(table).order_by(table.id.desc()).limit(self.limit + 1)
        with self.store.read() as db:
            found = db.scalars(query.where(table.id < self.cursor) if self.cursor else query).all()
        return found[: self.limit], found[self.limit - 1].id if len(found) > self.limit else None


PagerDep = Annotated[Pager, Depends()]


def wants_csv(request: Request) -> bool:
    return preferred(request, "text/csv", "application/json") == "text/csv"


def preferred(request: Request, *kinds: str) -> str | None:
    """Which of these media types Accept ranks first: by `q`, and then by its order."""
    ranks: dict[str, float] = {}
    for choice in request.headers.get("accept", "").lower().split(","):
        quality = re.search(r";\s*q=([01](\.\d*)?)", choice)
        ranks[choice.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    offered = [kind for kind in ranks if kind in kinds and ranks[kind] > 0]
    return max(offered, key=ranks.__getitem__, default=None)


def table_response(request: Request, body: object, rows: Sequence[Row], columns: Sequence[str] = ()) -> Response:
    """`body` as JSON, or `rows` as CSV."""
    return csv_response(rows, columns) if wants_csv(request) else json_response(body)


def json_response(body: object) -> Response:
    """Skips validation against the route's schema, which costs more than the answer for a long table. NaN is null."""
    content = pydantic_core.to_json(body, inf_nan_mode="null")
    return Response(content, media_type="application/json", headers={"Vary": "Accept"})


def csv_response(rows: Sequence[Row], columns: Sequence[str] = ()) -> Response:
    return Response(to_csv(rows, columns), media_type="text/csv", headers={"Vary": "Accept"})
