"""Each animal's GEBV under one model."""

from dataclasses import replace
from typing import Any

from app.contracts.predictions import CSV_COLUMNS, PredictionsRead, sheet_rows
from app.contracts.roles import Role
from app.contracts.spreadsheets import to_csv
from app.core.scoring.scorer import Predictions
from app.features.models.notices import gebv_warnings
from app.features.models.service import LoadedModel
from app.features.scoring.animals import AnimalsToScore, parent_warnings
from app.features.scoring.sample_checks import SampleChecks, check_animals
from app.runtime.store.store import Store


def predict(store: Store, loaded: LoadedModel, animals: AnimalsToScore, *, role: Role) -> PredictionsRead:
    found, checks = _checked(store, loaded, animals, role)
    rows = _rows(found)
    return {
        "model": loaded.id,
        "predicts": loaded.model.predicts,
        "predictions": [row for row in rows if "reason" not in row],
        "rejected": [row for row in rows if "reason" in row],
        "imputation": [chip.model_dump() for chip in found.chips],
        "sample_checks": checks.findings,
        "warnings": _warnings(loaded, animals, found),
    }


def predict_as_csv(store: Store, loaded: LoadedModel, animals: AnimalsToScore, *, role: Role) -> str:
    """The rejected animals keep their places among the others."""
    found, _ = _checked(store, loaded, animals, role)
    return to_csv(sheet_rows(_rows(found), loaded.id, _warnings(loaded, animals, found)), CSV_COLUMNS)


def _checked(
    store: Store, loaded: LoadedModel, animals: AnimalsToScore, role: Role
) -> tuple[Predictions, SampleChecks]:
    found = loaded.model.predict(animals.genotypes)
    unusable = [row for row, flags in enumerate(found.flags) if row in found.reasons or "failed_sample" in flags]
    checks = check_animals(store, [loaded], animals.genotypes, role=role, skipped=unusable)
    flags = [own + checks.flags.get(id, []) for id, own in zip(found.animals.tolist(), found.flags, strict=True)]
    return replace(found, flags=flags, warnings=found.warnings + checks.warnings), checks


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
