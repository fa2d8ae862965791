"""Predictions as rows, and as an answer."""

from typing import Any

from fastapi import Request, Response

from app.contracts.predictions import CSV_COLUMNS, sheet_rows
from app.core.genotypes.sets import Genotypes
from app.core.scoring.model import Model
from app.features.models.notices import gebv_warnings
from app.features.scoring.animals import Candidates
from app.runtime.http.responses import csv_response, json_response, wants_csv


def prediction_rows(model: Model, genotypes: Genotypes) -> list[dict[str, Any]]:
    """A row for each animal, in the order sent. A rejected one has only `animal_id` and `reason`."""
    found = model.predict(genotypes)
    columns = (found.animals, found.gebv, found.reliability, found.coverage)
    return [
        {"animal_id": animal, "reason": found.reasons[row]}
        if row in found.reasons
        else {"animal_id": animal, "gebv": gebv, "reliability": reliability, "coverage": coverage, "flags": flags}
        for row, (flags, animal, gebv, reliability, coverage) in enumerate(
            zip(found.flags, *(column.tolist() for column in columns), strict=True)
        )
    ]


def prediction_response(
    request: Request, model_id: str, summary: dict[str, Any], model: Model, candidates: Candidates
) -> Response:
    warnings = gebv_warnings(summary) + candidates.warnings
    rows = prediction_rows(model, candidates.genotypes)
    if wants_csv(request):
        return csv_response(sheet_rows(rows, model_id, warnings), CSV_COLUMNS)
    return json_response(
        {
            "model": model_id,
            "predicts": model.predicts,
            "predictions": [row for row in rows if "reason" not in row],
            "rejected": [row for row in rows if "reason" in row],
            "warnings": warnings,
        }
    )
