"""The fingerprints of the animals that a model was trained on, by which new samples are checked."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from app.core.genotypes.fingerprints import Fingerprints, PrintMarkers
from app.core.genotypes.samples import KnownSamples
from app.core.scoring.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class ModelSamples:
    """One row for each genotyped animal of the evaluation."""

    markers: PrintMarkers
    prints: Fingerprints
    parents: np.ndarray  # Rows of the evaluation, as recorded: with the links that training cut.

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(PrintMarkers.from_state(state["markers"]), Fingerprints(*state["prints"]), state["parents"])

    def to_state(self) -> dict[str, Any]:
        return {"markers": self.markers.to_state(), "prints": list(self.prints), "parents": self.parents}

    def known(self, evaluation: Evaluation) -> KnownSamples:
        population = evaluation.population
        owners = np.arange(population.n_genotyped)
        parents = np.concatenate([self.parents, population.parents[len(owners) :]])
        standing = np.r_[owners, np.full(len(population) - len(owners), -1)]
        return KnownSamples(replace(population, parents=parents), evaluation.rows_of, self.prints, owners, standing)
