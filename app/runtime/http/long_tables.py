"""Tables that may have millions of rows: JSON in pages, and CSV whole, made as it is sent."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.contracts.spreadsheets import as_rows, columns_to_csv
from app.runtime.http.responses import json_response, wants_csv

Columns = dict[str, list[Any]]
Describe = Callable[[np.ndarray], Columns]

ROWS_A_PIECE = 5000


class LongTable:
    def __init__(
        self,
        request: Request,
        limit: Annotated[int, Query(ge=1, le=1000, description="Rows in a page of JSON. CSV has all.")] = 100,
        cursor: Annotated[str, Query(pattern=r"^[0-9]{0,12}$", description="`next` from the page before.")] = "",
    ) -> None:
        self.as_csv = wants_csv(request)
        self.start = int(cursor or 0)
        self.end = self.start + limit

    def response(self, rows: np.ndarray, describe: Describe, **about: object) -> Response:
        """`describe` gives the columns for some of `rows`. `about` goes on each page of JSON."""
        if self.as_csv:
            return long_csv(rows, describe)
        columns = describe(rows[self.start : self.end])
        items = as_rows(columns)
        following = str(self.end) if self.end < len(rows) else None
        return json_response(about | {"total": len(rows), "items": items, "next": following})


LongTableDep = Annotated[LongTable, Depends()]


def long_csv(rows: np.ndarray, describe: Describe) -> Response:
    return StreamingResponse(_pieces(rows, describe), media_type="text/csv", headers={"Vary": "Accept"})


def _pieces(rows: np.ndarray, describe: Describe) -> Iterator[str]:
    for start in range(0, max(len(rows), 1), ROWS_A_PIECE):
        columns = describe(rows[start : start + ROWS_A_PIECE])
        yield columns_to_csv(columns, header=start == 0)
