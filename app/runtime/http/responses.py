"""Tables as JSON or CSV."""

import re
from collections.abc import Sequence
from typing import Any

import pydantic_core
from fastapi import Request, Response

from app.contracts.spreadsheets import Row, to_csv

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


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
