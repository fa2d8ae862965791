"""Forms as people fill them in."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Request

from app.core.errors import InputError
from app.formats.tables.cells import as_number

WEIGHT_FIELD = "weight:"


async def _fields(request: Request) -> dict[str, str]:
    """The query, or a form that has no files. Browsers send blank fields too, which mean nothing."""
    sent = request.query_params if request.method == "GET" else await request.form(max_files=0)
    return {name: str(value).strip() for name, value in sent.items() if str(value).strip()}


FieldsDep = Annotated[dict[str, str], Depends(_fields)]


def prefixed(fields: Mapping[str, str], prefix: str) -> dict[str, str]:
    """The fields whose names start so, by the rest of their names."""
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}


def read_goal(fields: Mapping[str, str]) -> dict[str, Any]:
    """Return a ranking's fields as the API takes them. A chosen release leaves any typed weights aside."""
    others: dict[str, Any] = {name: value for name, value in fields.items() if not name.startswith(WEIGHT_FIELD)}
    if "release" in others:
        return others
    typed = {release: text for release, text in prefixed(fields, WEIGHT_FIELD).items() if text.strip()}
    if not typed:
        raise InputError("Give a weight to at least one release.")
    weights = {release: read_number(f"The weight of {release}", text) for release, text in typed.items()}
    return others | {"weights": weights, "better": None}


def read_number(what: str, typed: str) -> float:
    """Read a number as a table's cell is read: with either decimal mark, unless the two give different numbers."""
    text = typed.strip()
    readings = {float(number) for mark in ".," if (number := as_number(text, mark))}
    if not readings:
        raise InputError(f"{what}, {text!r}, is not a number. Write it like 0.5 or -40,5.")
    if len(readings) > 1:
        decimal, whole = sorted(readings, key=abs)
        raise InputError(
            f"{what}, {text!r}, could be {decimal:g} or {whole:g}. Write {decimal:.4f} for the first, "
            f"or {whole:.0f} for the second."
        )
    return readings.pop()
