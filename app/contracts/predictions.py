"""Predictions in a spreadsheet, from the API and from the command line alike."""

from collections.abc import Iterable, Mapping
from typing import Any

CSV_COLUMNS = ("animal_id", "gebv", "reliability", "coverage", "flags", "reason", "model", "warnings")


def sheet_rows(rows: Iterable[Mapping[str, Any]], model: str, warnings: list[str]) -> list[dict[str, Any]]:
    """Every row has the model and the warnings, since rows get copied alone."""
    about = {"model": model, "warnings": " ".join(warnings)}
    return [{**row, **about} for row in rows]
