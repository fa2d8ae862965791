"""The same animals under several models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.contracts.answers import Rejection
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.features.models.service import LoadedModel

Index = list[tuple[LoadedModel, float]]  # Each model with its weight.


@dataclass(frozen=True, eq=False)
class JointScores:
    """The animals that every model can score, with (n_models, n_animals) arrays. The others are `rejected`."""

    animals: np.ndarray
    gebvs: np.ndarray
    reliabilities: np.ndarray
    flags: list[list[str]]
    rejected: list[Rejection]
    warnings: list[str]  # Of imputation, each with its model's name.

    def merit(self, weights: Sequence[float]) -> np.ndarray:
        """Return Σ weight × GEBV. Not as a matrix product, whose rounding could set identical animals apart."""
        return (np.array(weights)[:, None] * self.gebvs).sum(axis=0)


def score_jointly(models: Sequence[LoadedModel], genotypes: Genotypes) -> JointScores:
    """An animal that several models reject gets the first one's reason."""
    found = []
    reasons: dict[int, str] = {}
    for loaded in models:
        whose = f"{loaded.name}: " if len(models) > 1 else ""
        try:
            predictions = loaded.model.predict(genotypes)
        except InputError as error:
            raise InputError(f"{whose}{error}") from None
        found.append(predictions)
        for row, reason in predictions.reasons.items():
            reasons.setdefault(row, whose + reason)
    kept = np.setdiff1d(np.arange(len(genotypes.animals)), np.array(list(reasons), int))
    return JointScores(
        animals=genotypes.animals[kept],
        gebvs=np.array([predictions.gebv[kept] for predictions in found]),
        reliabilities=np.array([predictions.reliability[kept] for predictions in found]),
        flags=[sorted({flag for predictions in found for flag in predictions.flags[row]}) for row in kept],
        rejected=[{"animal_id": str(genotypes.animals[row]), "reason": reasons[row]} for row in sorted(reasons)],
        warnings=[f"{loaded.name}: {text}" for loaded, own in zip(models, found, strict=True) for text in own.warnings],
    )


def sign_of(better: str) -> float:
    return 1.0 if better == "higher" else -1.0


def places(merit: np.ndarray) -> np.ndarray:
    """Return each animal's rank, 1 for the highest. Equals keep the order in which they were sent."""
    return np.argsort(np.argsort(-merit, kind="stable")) + 1
