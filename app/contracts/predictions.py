"""Predictions, and their form as a spreadsheet, which the API and the command line share."""

from collections.abc import Iterable, Mapping
from typing import Any

from typing_extensions import TypedDict

from app.contracts.answers import Rejection, documented
from app.contracts.samples import Finding

CSV_COLUMNS = ("animal_id", "gebv", "reliability", "coverage", "flags", "reason", "model", "warnings")


@documented
class Prediction(TypedDict):
    animal_id: str
    gebv: float
    """In the trait's units, from the model's `base`, or else the mean of the animals with records."""
    reliability: float | None
    coverage: float
    """The share of the model's markers that the animal has a call for."""
    flags: list[str]


@documented
class PredictionsRead(TypedDict):
    model: str
    predicts: str
    predictions: list[Prediction]
    rejected: list[Rejection]
    imputation: list[dict[str, Any]]
    """For each sparse chip: its `markers` and `animals`, the `method`, and the measured `concordance` and
    `gebv_correlation`."""
    sample_checks: list[Finding]
    """Conflicts, swaps, duplicates and the parents that fit. A predict key gets only swaps, beside the flags."""
    warnings: list[str]
    """What the model says against itself, then what came of reading the file and of imputing."""


def sheet_rows(rows: Iterable[Mapping[str, Any]], model: str, warnings: list[str]) -> list[dict[str, Any]]:
    """Every row has the model and the warnings, since rows get copied alone."""
    about = {"model": model, "warnings": " ".join(warnings)}
    return [{**row, **about} for row in rows]
