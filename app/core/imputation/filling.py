"""Imputation from one pool, by haplotypes or by projection, and trials of both on held-out animals of the pool.

All calls and markers here are in the pool's standard form.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.imputation.genetic_map import has_map
from app.core.imputation.haplotypes import Haplotypes
from app.core.imputation.imputing import Imputed, Imputer
from app.core.imputation.phasing import phase
from app.core.imputation.pool import MIN_POOL_SIZE, Pool
from app.core.imputation.projection import USUAL_HERITABILITY, ChipProjection, coverage_bands, typical_coverage
from app.core.kernels.parallel import spans
from app.core.names import examples
from app.core.relationships.gram import gram

Phaser = Callable[[Pool, Callable[[float], None]], Haplotypes]  # Takes a function to report the share done to.
BATCH = 256  # Animals whose dosages are held at once.
N_HELD_OUT = 128
MAX_HELD_OUT = 0.15  # Of the pool, at one time.
N_TRAITS = 32
N_RECORDS = 1000
NOTABLE = 0.005  # The share of misplaced markers that good maps stay under.
SMALL_LOSS = 0.01  # Of the GEBVs' variance. The projection is not tried against haplotypes that lose less.


def phase_pool(pool: Pool, progress: Callable[[float], None]) -> Haplotypes:
    return phase(pool.markers, pool.calls, progress)


@dataclass(frozen=True, eq=False)
class Trial:
    """Held-out animals' packed calls as they are, as a chip would give them, and as then imputed."""

    chip: np.ndarray  # Its markers.
    by_haplotypes: bool
    true: np.ndarray
    masked: np.ndarray
    imputed: Imputed

    @property
    def concordance(self) -> float:
        """The share of the masked calls to which the imputed dosage is nearest."""
        n_markers = self.imputed.dosages.shape[1]
        true = packed.unpack(self.true, n_markers)
        hidden = (true != packed.MISSING) & (packed.unpack(self.masked, n_markers) == packed.MISSING)
        return float(np.mean(self.imputed.dosages[hidden].round().clip(0, 2) == true[hidden])) if hidden.any() else 1.0


class Filler:
    """Phases when first needed. Not safe to share between threads."""

    def __init__(self, pool: Pool, phaser: Phaser, progress: Callable[[float], None] = lambda share: None) -> None:
        self.pool = pool
        self.can_phase = has_map(pool.markers) and len(pool) >= MIN_POOL_SIZE
        self.phaser = phaser
        self._progress = progress
        self._haplotypes: Haplotypes | None = None
        self._choices: dict[int, bool] = {}
        self._random_trials: dict[int, Trial] = {}

    def prepare(self) -> None:
        """Phase now, if there is a map. Several threads may do this one thing at once."""
        if self.can_phase and self._haplotypes is None:
            self._haplotypes = self.phaser(self.pool, self._progress)

    @property
    def haplotypes(self) -> Haplotypes:
        self.prepare()
        assert self._haplotypes is not None
        return self._haplotypes

    @cached_property
    def imputer(self) -> Imputer:
        return Imputer(self.haplotypes, self.pool.calls)

    def uses_haplotypes(self, band: int) -> bool:
        """Say whether haplotypes beat the projection in this band of coverage. A wrong map makes them lose."""
        if not self.can_phase:
            return False
        if band not in self._choices:
            self._choices[band] = self._haplotypes_win(band)
        return self._choices[band]

    def by_haplotypes(self, calls: np.ndarray) -> np.ndarray:
        """Mark the animals to impute by haplotypes, each by its own coverage."""
        bands = self.bands(calls)
        return np.isin(bands, [band for band in np.unique(bands).tolist() if self.uses_haplotypes(band)])

    def bands(self, calls: np.ndarray) -> np.ndarray:
        n_markers = len(self.pool.markers)
        n_called = n_markers - packed.row_counts(calls, n_markers)[:, packed.MISSING]
        return coverage_bands(n_called.clip(1) / n_markers)

    def map_doubts(self) -> list[str]:
        """Return a sentence if the phasing found that the map contradicts the linkage."""
        if not self.can_phase:
            return []
        if self.haplotypes.map.scrambled:
            return [
                "The map contradicts the linkage: its neighbours are hardly more alike than markers taken at random. "
                "Check that it is of one genome build and belongs to these calls."
            ]
        moved = self.pool.markers.names[self.haplotypes.map.moved]
        if len(moved) < NOTABLE * len(self.pool.markers):
            return []
        return [
            f"The map contradicts the linkage at {len(moved):,} markers, which were imputed where their linkage puts "
            f"them: {examples(moved)}. Check that the map is of one genome build."
        ]

    def trial(self, chip: np.ndarray) -> Trial:
        """Try a chip, by the method that its animals get."""
        band = int(coverage_bands(np.array(len(chip) / len(self.pool.markers))))
        return self._trial(chip, haplotypes=self.uses_haplotypes(band))

    def _trial(self, chip: np.ndarray, *, haplotypes: bool) -> Trial:
        """Impute some of the pool from `chip`, a few at a time, each time from the others."""
        n_markers = len(self.pool.markers)
        held_out = np.random.default_rng(0).permutation(len(self.pool))[:N_HELD_OUT]
        on_chip = np.full(n_markers, -1)
        on_chip[chip] = chip
        masked = packed.take(self.pool.calls, held_out, on_chip)
        parts = []
        for span in spans(len(held_out), max(1, int(MAX_HELD_OUT * len(self.pool)))):
            others = np.setdiff1d(np.arange(len(self.pool)), held_out[span])
            if haplotypes:
                parts.append(Imputer(self.haplotypes, self.pool.calls, others).impute(masked[span]))
            else:
                parts.append(ChipProjection(self.pool.z.take(others), chip).impute(masked[span]))
        calls = np.concatenate([part.calls for part in parts], out=packed.empty(len(held_out), n_markers))
        dosages = np.concatenate([part.dosages for part in parts])
        variances = np.concatenate([part.variances for part in parts]) if haplotypes else None
        true = packed.take_rows(self.pool.calls, held_out)
        return Trial(chip, haplotypes, true, masked, Imputed(calls, dosages, variances))

    def random_trial(self, band: int) -> Trial:
        """The trial of haplotypes on a random chip of this band."""
        if band not in self._random_trials:
            self._random_trials[band] = self._trial(self._random_chip(band), haplotypes=True)
        return self._random_trials[band]

    def _random_chip(self, band: int) -> np.ndarray:
        n_markers = len(self.pool.markers)
        size = int(np.ceil(typical_coverage(band) * n_markers))
        return np.sort(np.random.default_rng(1).permutation(n_markers)[:size])

    def _haplotypes_win(self, band: int) -> bool:
        """Judge by GEBVs of simulated traits, so that every model of the pool imputes an animal alike."""
        trial = self.random_trial(band)
        z = self.pool.z
        effects = self._simulated_effects
        true = replace(z, calls=trial.true).times(effects)
        loss = _loss(replace(z, calls=trial.imputed.calls).times(effects), true)
        if loss < SMALL_LOSS:
            return True
        projected = self._trial(self._random_chip(band), haplotypes=False).imputed.dosages
        return loss < _loss(projected @ effects, true)

    @cached_property
    def _simulated_effects(self) -> np.ndarray:
        """GBLUP's marker effects for random records of animals that are not held out, one trait a column."""
        rng = np.random.default_rng(0)
        recorded = self.pool.z.take(rng.permutation(len(self.pool))[min(N_HELD_OUT, len(self.pool) // 2) :][:N_RECORDS])
        V = gram(recorded, dtype=np.float64) + (1 / USUAL_HERITABILITY - 1) * np.eye(len(recorded))
        duals = linalg.solve_triangular(linalg.cholesky(V), rng.normal(size=(len(V), N_TRAITS)))
        return recorded.transposed_times(duals, np.float32)


def _loss(found: np.ndarray, true: np.ndarray) -> float:
    """Return the variance of the errors as a share of the true values', over all columns."""
    return float(np.var(found - true, axis=0).sum() / np.var(true, axis=0).sum())
