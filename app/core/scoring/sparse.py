"""GEBVs and reliabilities of animals that lack many of a model's markers."""

from dataclasses import replace
from threading import Lock
from typing import Protocol

import numpy as np
from cachetools import LRUCache

from app.contracts.imputation import ChipAccuracy
from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.imputation.filling import BATCH, Filler, Trial
from app.core.imputation.imputing import Imputed
from app.core.imputation.projection import Projector
from app.core.kernels.parallel import spans
from app.core.relationships.reference import Candidates, Scored
from app.core.scoring.state import ScorerState

PROJECTED_BATCH = 1024


class FullScorer(Protocol):
    state: ScorerState

    @property
    def projector(self) -> Projector: ...

    def candidates(self, z: Centred) -> Candidates: ...

    def reliabilities(self, animals: Scored) -> np.ndarray: ...


class SparseScorer:
    """Imputes by haplotypes and scores the result as any animal; or projects, where that measures better.

    Calls are in the model's own form. Safe to share between threads: each call fills every core, so they take turns.
    """

    def __init__(self, scorer: FullScorer, filler: Filler) -> None:
        self._scorer = scorer
        self._state = scorer.state
        self._filler = filler
        self._pool = filler.pool
        effects = self._state.predictor.marker_effects
        self._effects = None if effects is None else self._pool.standard_effects(effects).astype(np.float32)
        self._calibrations: dict[int, float] = {}
        self._accuracies: LRUCache[bytes, ChipAccuracy] = LRUCache(32)
        self._turn = Lock()

    def score(self, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the GEBVs and the reliabilities."""
        gebv, reliability = np.empty((2, len(calls)))
        standard = self._pool.to_standard(calls)
        self._filler.prepare()  # Outside the lock, so that the phaser knows of every caller that waits.
        with self._turn:
            by_haplotypes = self._filler.by_haplotypes(standard)
        imputed, projected = np.flatnonzero(by_haplotypes), np.flatnonzero(~by_haplotypes)
        for span in spans(len(imputed), BATCH):
            rows = imputed[span]
            with self._turn:
                gebv[rows], reliability[rows] = self._impute(packed.take_rows(standard, rows))
        for span in spans(len(projected), PROJECTED_BATCH):
            rows = projected[span]
            with self._turn:
                z = Centred(packed.take_rows(calls, rows), self._state.frequencies)
                gebv[rows], blends = self._scorer.projector.project(z)
                reliability[rows] = self._scorer.reliabilities(blends)
        return gebv, reliability

    def chip_accuracy(self, markers: np.ndarray, n_animals: int) -> ChipAccuracy:
        """Measure how well animals are scored from a chip that has these columns of the model's."""
        on_chip = np.isin(self._pool.order, markers)
        key = np.packbits(on_chip).tobytes()
        with self._turn:
            if key not in self._accuracies:
                trial = self._filler.trial(np.flatnonzero(on_chip))
                self._accuracies[key] = self.accuracy(trial, n_animals, rounded=trial.by_haplotypes)
            return self._accuracies[key].model_copy(update={"animals": n_animals})

    def map_doubts(self) -> list[str]:
        with self._turn:
            return self._filler.map_doubts()

    def accuracy(self, trial: Trial, n_animals: int, *, rounded: bool) -> ChipAccuracy:
        """Unless `rounded`, marker effects meet the dosages and not the calls, as they do in a projection."""
        found = self._gebvs(trial.imputed.calls)
        if not rounded and self._effects is not None:
            on_calls = replace(self._pool.z, calls=trial.imputed.calls).times(self._effects)
            found = found - on_calls + trial.imputed.dosages @ self._effects
        return ChipAccuracy(
            markers=len(trial.chip),
            animals=n_animals,
            method="haplotypes" if trial.by_haplotypes else "projection",
            concordance=round(trial.concordance, 4),
            gebv_correlation=round(_correlation(found, self._gebvs(trial.true)), 4),
        )

    def _impute(self, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        imputed = self._filler.imputer.impute(standard)
        assert imputed.variances is not None
        animals = self._animals(imputed.calls)
        calibrations = np.array([self._calibration(band) for band in self._filler.bands(standard).tolist()])
        r_squared = (1 - calibrations * self._doubts(imputed)).clip(0) ** 2
        # Imputed calls lack the variance that stays in doubt, which makes them seem better explained than real ones.
        in_doubt = np.nansum(imputed.variances, axis=1, dtype=float) / animals.z.scale
        kept = np.minimum(r_squared, animals.diagonal / (animals.diagonal + in_doubt))
        return self._state.predictor(animals), self._scorer.reliabilities(animals) * kept

    def _doubts(self, imputed: Imputed) -> np.ndarray:
        """Return each animal's Σ effect² × the call's expected squared error, which is large if no marker is near a
        large gene. Its GEBV's error variance is about proportional to that.
        """
        frequencies = self._pool.z.frequencies.astype(np.float32)
        errors = np.square(imputed.dosages - packed.unpack(imputed.calls, len(frequencies))) + imputed.variances
        np.copyto(errors, 2 * frequencies * (1 - frequencies), where=np.isnan(errors))
        weights = np.ones(len(frequencies)) if self._effects is None else self._effects.astype(float) ** 2
        return np.einsum("ij,j->i", errors, weights)

    def _calibration(self, band: int) -> float:
        """Return the c that makes 1 − c × doubt the correlation of held-out animals' GEBVs with their full chip's."""
        if band not in self._calibrations:
            trial = self._filler.random_trial(band)
            correlation = _correlation(self._gebvs(trial.imputed.calls), self._gebvs(trial.true))
            doubt = self._doubts(trial.imputed).mean()
            self._calibrations[band] = (1 - correlation) / doubt if doubt else 0.0
        return self._calibrations[band]

    def _gebvs(self, standard: np.ndarray) -> np.ndarray:
        return self._state.predictor(self._animals(standard))

    def _animals(self, standard: np.ndarray) -> Candidates:
        return self._scorer.candidates(Centred(self._pool.from_standard(standard), self._state.frequencies))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """A model that gives all animals one GEBV loses nothing by imputation."""
    return float(np.corrcoef(a, b)[0, 1]) if a.std() and b.std() else 1.0
