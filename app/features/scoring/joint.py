"""The same animals under several models."""

from collections.abc import Sequence

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.features.releases.service import Served

Index = list[tuple[Served, float]]  # Each model with its weight.


class Scored:
    """The animals that every model can score, with (n_models, n_animals) arrays. The others are `rejected`."""

    def __init__(self, models: Sequence[Served], genotypes: Genotypes) -> None:
        found, reasons = [], dict[int, str]()
        for served in models:
            whose = f"{served.name}: " if len(models) > 1 else ""
            try:
                found.append(served.model.predict(genotypes))
            except InputError as error:
                raise InputError(f"{whose}{error}") from None
            reasons = {row: whose + reason for row, reason in found[-1].reasons.items()} | reasons
        kept = np.setdiff1d(np.arange(len(genotypes.animals)), np.array(list(reasons), int))
        self.animals = genotypes.animals[kept]
        self.gebvs = np.array([predictions.gebv[kept] for predictions in found])
        self.reliabilities = np.array([predictions.reliability[kept] for predictions in found])
        self.flags = [sorted({flag for predictions in found for flag in predictions.flags[row]}) for row in kept]
        self.rejected = [{"animal_id": str(genotypes.animals[row]), "reason": reasons[row]} for row in sorted(reasons)]

    def merit(self, weights: Sequence[float]) -> np.ndarray:
        """Return Σ weight × GEBV. Not as a matrix product, whose rounding could set identical animals apart."""
        return (np.array(weights)[:, None] * self.gebvs).sum(axis=0)


def sign_of(better: str) -> float:
    return 1.0 if better == "higher" else -1.0


def places(merit: np.ndarray) -> np.ndarray:
    """Return each animal's rank, 1 for the highest. Equals keep the order in which they were sent."""
    return np.argsort(np.argsort(-merit, kind="stable")) + 1
