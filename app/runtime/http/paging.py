"""Lists in pages, newest first."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Query
from sqlalchemy import ColumnElement, select

from app.contracts.answers import Page
from app.runtime.http.deps import StoreDep
from app.runtime.store.tables import Resource

R = TypeVar("R", bound=Resource)
T = TypeVar("T")


class Pager:
    def __init__(
        self,
        store: StoreDep,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        cursor: Annotated[str, Query(description="`next` from the page before.")] = "",
    ) -> None:
        self.store = store
        self.limit = limit
        self.cursor = cursor

    def page(self, table: type[R], describe: Callable[[R], T], *, where: ColumnElement[bool] | None = None) -> Page[T]:
        query = select(table).order_by(table.id.desc()).limit(self.limit + 1)
        if where is not None:
            query = query.where(where)
        if self.cursor:
            query = query.where(table.id < self.cursor)
        with self.store.read() as db:
            found = db.scalars(query).all()
        shown = found[: self.limit]
        return {"items": [describe(row) for row in shown], "next": shown[-1].id if len(found) > self.limit else None}


PagerDep = Annotated[Pager, Depends()]
