"""A trained model: the evaluation of the animals that it knows, and GEBVs for new ones."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.fingerprints import Fingerprinter
from app.core.genotypes.sample_checks import disproved_parents
from app.core.genotypes.samples import KnownSamples, Samples
from app.core.genotypes.sets import Genotypes, Markers
from app.core.imputation.filling import Phaser, phase_pool
from app.core.scoring.evaluation import Evaluation
from app.core.scoring.scorer import Predictions, Scorer
from app.core.scoring.state import ModelState


class Model:
    """Safe to share between threads. Pedigree BLUP has no `scorer` and no `markers`."""

    def __init__(self, state: ModelState, phaser: Phaser = phase_pool) -> None:
        self.state = state
        self.predicts = state.predicts
        self.scorer = Scorer(state.scorer, phaser) if state.scorer else None
        self.markers = state.scorer.markers if state.scorer else None

    @classmethod
    def from_state(cls, plain: dict[str, Any], phaser: Phaser = phase_pool) -> Self:
        return cls(ModelState.from_plain(plain), phaser)

    def predict(self, genotypes: Genotypes) -> Predictions:
        if self.scorer is None:
            raise InputError(
                "The model was trained on a pedigree without genotypes, so it cannot score animals from their calls. "
                "Its evaluation has every animal of the pedigree; or train again with genotypes."
            )
        found = self.scorer.predict(genotypes)
        if self.state.evaluation is None:
            return found
        gebv, reliability = self.state.evaluation.completed(
            self._less_disproved(genotypes), found.gebv, found.reliability
        )
        return replace(found, gebv=gebv, reliability=reliability)

    @cached_property
    def checker(self) -> tuple[Fingerprinter, KnownSamples] | None:
        """What the sample checks need. None for pedigree BLUP, and for a model of format 1."""
        state = self.state
        if state.samples is None or state.scorer is None or state.evaluation is None:
            return None
        return Fingerprinter(state.samples.markers, state.scorer.chip), state.samples.known(state.evaluation)

    def _less_disproved(self, genotypes: Genotypes) -> Genotypes:
        """An animal inherits nothing from a stated parent that cannot be its own."""
        evaluation = self.state.evaluation
        if genotypes.parents is None or self.checker is None or evaluation is None or evaluation.polygenic is None:
            return genotypes
        fingerprinter, known = self.checker
        unknown = np.full(len(genotypes.animals), "")
        samples = Samples(genotypes.animals, fingerprinter(genotypes), genotypes.parents, unknown, unknown)
        return replace(genotypes, parents=np.where(disproved_parents(samples, known), "", genotypes.parents))

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """None for a model of format 1.

        Without a pedigree, training does not spend the time on reliabilities. They are worked out here, for the animals
        whose calls the model holds.
        """
        evaluation = self.state.evaluation
        if evaluation is None or evaluation.polygenic is not None or self.scorer is None:
            return evaluation
        reliability = np.full(len(evaluation.gebv), np.nan)
        reliability[self.scorer.state.rows] = self.scorer.reliabilities_of_kept()
        if imputed := self.scorer.state.imputed:
            reliability[imputed.rows] = imputed.reliability
        return replace(evaluation, reliability=reliability)

    def percentiles(self, gebv: np.ndarray) -> np.ndarray:
        """Return the percentage of the measured animals with a lower GEBV."""
        measured = self.state.measured_gebvs
        return np.where(np.isnan(gebv), np.nan, 100 * np.searchsorted(measured, gebv) / len(measured))

    def marker_effects(self) -> tuple[Markers, np.ndarray] | None:
        """Return the effect of one more counted allele at each marker, if the model is additive."""
        if self.scorer is None or self.predicts != "additive":
            return None
        effects = self.scorer.state.predictor.marker_effects
        return None if effects is None else (self.scorer.markers, effects)

    @property
    def excluded(self) -> list[dict[str, Any]]:
        """What quality control removed, each with its reason and the value that failed."""
        return self.scorer.excluded if self.scorer else []

    def overview(self) -> dict[str, np.ndarray]:
        """Return arrays to plot: `observed`, `predicted` and `fold` from validation, and those of `Scorer.overview`."""
        return self.state.held_out | (self.scorer.overview() if self.scorer else {})
