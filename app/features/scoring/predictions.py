"""Each animal's GEBV under one model."""

from typing import Any

from app.contracts.predictions import CSV_COLUMNS, PredictionsRead, sheet_rows
from app.contracts.spreadsheets import to_csv
from app.core.scoring.scorer import Predictions
from app.features.models.notices import gebv_warnings
from app.features.models.service import LoadedModel
from app.features.scoring.animals import AnimalsToScore, parent_warnings


def predict(loaded: LoadedModel, animals: AnimalsToScore) -> PredictionsRead:
    found = loaded.model.predict(animals.genotypes)
    rows = _rows(found)
    return {
        "model": loaded.id,
        "predicts": loaded.model.predicts,
        "predictions": [row for row in rows if "reason" not in row],
        "rejected": [row for row in rows if "reason" in row],
        "imputation": [chip.model_dump() for chip in found.chips],
        "warnings": _warnings(loaded, animals, found),
    }


def predict_as_csv(loaded: LoadedModel, animals: AnimalsToScore) -> str:
    """The rejected animals keep their places among the others."""
    found = loaded.model.predict(animals.genotypes)
    return to_csv(sheet_rows(_rows(found), loaded.id, _warnings(loaded, animals, found)), CSV_COLUMNS)


def _rows(found: Predictions) -> list[Any]:
    """A `Prediction` or a `Rejection` for each animal, in the order sent."""
    rows: list[Any] = []
    for row, animal in enumerate(found.animals.tolist()):
        if row in found.reasons:
            rows.append({"animal_id": animal, "reason": found.reasons[row]})
            continue
        rows.append(
            {
                "animal_id": animal,
                "gebv": float(found.gebv[row]),
                "reliability": float(found.reliability[row]),
                "coverage": float(found.coverage[row]),
                "flags": found.flags[row],
            }
        )
    return rows


def _warnings(loaded: LoadedModel, animals: AnimalsToScore, found: Predictions) -> list[str]:
    return gebv_warnings(loaded.summary) + parent_warnings(loaded, animals) + animals.warnings + found.warnings
