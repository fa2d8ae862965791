"""GEBVs and reliabilities from animals' calls."""

from dataclasses import dataclass
from functools import cache, cached_property
from threading import Lock
from typing import Any

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes
from app.core.imputation.projection import Projector
from app.core.kernels.parallel import spans
from app.core.mixed.reliability import in_range
from app.core.relationships.gram import gram
from app.core.relationships.reference import Candidates, Reference, Scored
from app.core.scoring.state import ScorerState

MIN_COVERAGE = 0.05
BATCH = 1024
OVERVIEW_SIZE = 1000


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry an animal, in the order sent. A rejected animal has NaN values and its row in `reasons`."""

    animals: np.ndarray
    gebv: np.ndarray
    reliability: np.ndarray
    coverage: np.ndarray
    flags: list[list[str]]
    reasons: dict[int, str]


class Scorer:
    """Safe to share between threads."""

    def __init__(self, state: ScorerState) -> None:
        self.state = state
        self.markers = state.markers
        self._predictor = state.predictor
        calls = packed.take_rows(state.calls, np.arange(len(state.rows)))
        self._kept = Centred(calls, np.array(state.frequencies))
        self._relatives = self._kept.take(slice(0, state.n_relatives))
        self._places = np.zeros(state.rows.max() + 1, int)
        self._places[state.rows] = np.arange(len(state.rows))
        self._aligner = Aligner(self.markers, self._kept, chip=state.chip, effects=self._predictor.marker_effects)
        self._projecting = Lock()  # A projection holds matrices of the pool's size squared, so one runs at a time.

    def predict(self, genotypes: Genotypes) -> Predictions:
        aligned = self._aligner.align(genotypes)
        z = Centred(aligned.calls, self._kept.frequencies)
        n_markers = len(self.markers)
        n_called = n_markers - packed.row_counts(z.calls, n_markers)[:, packed.MISSING]
        coverage = n_called / n_markers
        reasons = dict(aligned.rejections)
        for row in np.flatnonzero(coverage < MIN_COVERAGE).tolist():
            reasons[row] = aligned.unshared or (
                f"It has usable calls at {n_called[row]:,} of the model's {n_markers:,} markers, a coverage under "
                f"{MIN_COVERAGE:.0%}. Check that its markers are named as the model's are, such as "
                f"{self.markers.names[0]}."
            )
        accepted = ~np.isin(np.arange(len(z)), list(reasons))
        full = np.flatnonzero(accepted & (coverage >= FULL_COVERAGE))
        partial = np.flatnonzero(accepted & (coverage < FULL_COVERAGE))
        gebv, reliability = np.full((2, len(z)), np.nan)
        for rows in (full[span] for span in spans(len(full), BATCH)):
            animals = self._candidates(z.take(rows))
            gebv[rows], reliability[rows] = self._predictor(animals), self._reliabilities(animals)
        for rows in (partial[span] for span in spans(len(partial), BATCH)):
            with self._projecting:
                gebv[rows], blends = self._projector.project(z.take(rows))
                reliability[rows] = self._reliabilities(blends)
        for row in partial.tolist():
            aligned.flags[row].append("low_coverage")
        return Predictions(genotypes.animals, gebv, reliability, coverage, aligned.flags, reasons)

    def reliabilities_of_kept(self) -> np.ndarray:
        """Return the reliability of each animal in `state.rows`."""
        batches = (self._kept.take(span) for span in spans(len(self._kept), BATCH))
        return np.concatenate([self._reliabilities(self._candidates(z)) for z in batches])

    @property
    def excluded(self) -> list[dict[str, Any]]:
        """What quality control removed, each with its reason and the value that failed."""
        return [
            {"kind": kind.removesuffix("s"), "name": name, "reason": reason, "value": value}
            for kind, items in self.state.excluded.items()
            for name, reason, value in zip(
                *(items[key].tolist() for key in ("names", "reasons", "values")), strict=True
            )
        ]

    def overview(self) -> dict[str, np.ndarray]:
        """Return the `gebv`, `reliability` and two principal `components` of a sample of the reference.

        `component_shares` are of the variance.
        """
        sample = np.sort(np.random.default_rng(0).permutation(len(self.state.pool))[:OVERVIEW_SIZE])
        z = self._kept.take(self._places[self.state.pool[sample]])
        animals = self._candidates(z)
        G = gram(z)
        values, vectors = linalg.eigh(G, subset_by_index=[len(G) - 2, len(G) - 1])
        return {
            "gebv": self._predictor(animals),
            "reliability": self._reliabilities(animals),
            "components": (vectors * np.sqrt(abs(values)))[:, ::-1],
            "component_shares": values[::-1] / np.trace(G),
        }

    def _reliabilities(self, animals: Scored) -> np.ndarray:
        reliability = self.state.reliability(animals)
        if self.state.calf:
            reliability = self.state.calf.reliability(reliability, animals.diagonal)
        return in_range(reliability)

    def _candidates(self, z: Centred) -> Candidates:
        G = cache(lambda: gram(z, self._relatives))

        def relationships(rows: np.ndarray) -> np.ndarray:
            places = self._places[rows]
            return G() if np.array_equal(places, np.arange(len(self._relatives))) else G().take(places, axis=1)

        return Candidates(z, relationships)

    @cached_property
    def _projector(self) -> Projector:
        rows = self.state.pool
        pool = self._candidates(self._kept.take(self._places[rows]))
        if len(self._kept) < 1.4 * len(rows):  # G among them all is symmetric, and so the smaller job.
            among = Reference(self._kept)
            pool = Candidates(pool.z, lambda columns: among.gram(self._places[rows], self._places[columns]))
        return Projector(pool, rows, self._predictor, self.state.heritability)
