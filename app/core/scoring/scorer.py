"""GEBVs and reliabilities from animals' calls."""

from dataclasses import dataclass
from functools import cache, cached_property
from threading import Lock
from typing import Any

import numpy as np
from scipy import linalg

from app.contracts.imputation import ChipAccuracy
from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, MIN_SHARED, Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.chips import sparse_chips
from app.core.genotypes.sets import Genotypes
from app.core.imputation.filling import Filler, Phaser, phase_pool
from app.core.imputation.pool import Pool
from app.core.imputation.projection import Projector
from app.core.kernels.parallel import spans
from app.core.mixed.reliability import in_range
from app.core.relationships.gram import gram
from app.core.relationships.reference import Candidates, Reference, Scored
from app.core.scoring.sparse import SparseScorer
from app.core.scoring.state import ScorerState

BATCH = 1024
MAX_CHIPS = 5  # Measured for one file.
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
    chips: list[ChipAccuracy]  # For each sparse chip among the animals.
    warnings: list[str]


class Scorer:
    """Safe to share between threads."""

    def __init__(self, state: ScorerState, phaser: Phaser = phase_pool) -> None:
        self.state = state
        self.markers = state.markers
        self._predictor = state.predictor
        self._kept = Centred(state.calls, state.frequencies)
        self._relatives = self._kept.take(slice(0, state.n_relatives))
        self._places = np.zeros(state.rows.max() + 1, int)
        self._places[state.rows] = np.arange(len(state.rows))
        self._aligner = Aligner(self.markers, self._kept, chip=state.chip, effects=self._predictor.marker_effects)
        self._phaser = phaser
        self._sparse: SparseScorer | None = None
        self._making_sparse = Lock()

    def predict(self, genotypes: Genotypes) -> Predictions:
        aligned = self._aligner.align(genotypes)
        z = Centred(aligned.calls, self._kept.frequencies)
        n_markers = len(self.markers)
        n_called = n_markers - packed.row_counts(z.calls, n_markers)[:, packed.MISSING]
        coverage = n_called / n_markers
        reasons = dict(aligned.rejections)
        for row in np.flatnonzero(coverage < MIN_SHARED).tolist():
            reasons[row] = aligned.unshared or (
                f"It has usable calls at {n_called[row]:,} of the model's {n_markers:,} markers, a coverage under "
                f"{MIN_SHARED:.0%}. Check that its markers are named as the model's are, such as "
                f"{self.markers.names[0]}."
            )
        accepted = ~np.isin(np.arange(len(z)), list(reasons))
        full = np.flatnonzero(accepted & (coverage >= FULL_COVERAGE))
        partial = np.flatnonzero(accepted & (coverage < FULL_COVERAGE))
        gebv, reliability = np.full((2, len(z)), np.nan)
        gebv[full], reliability[full] = self.score_full(z, full)
        chips, warnings = [], []
        if len(partial):
            calls = z.take(partial).calls
            gebv[partial], reliability[partial] = self._score_partial(calls)
            chips = self._chip_accuracies(calls, aligned.listed)
            warnings = [chip.sentence() for chip in chips] + self.sparse.map_doubts()
        for row in partial.tolist():
            aligned.flags[row] += ["low_coverage", "imputed"]
        return Predictions(genotypes.animals, gebv, reliability, coverage, aligned.flags, reasons, chips, warnings)

    def score_full(self, z: Centred, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the GEBVs and reliabilities of some rows, taking no-calls as means."""
        gebv, reliability = np.empty((2, len(rows)))
        for span in spans(len(rows), BATCH):
            animals = self.candidates(z.take(rows[span]))
            gebv[span] = self._predictor(animals)
            reliability[span] = self.reliabilities(animals)
        return gebv, reliability

    @property
    def sparse(self) -> SparseScorer:
        """Made when first needed, so that a model that never meets a sparse chip pays nothing."""
        with self._making_sparse:
            if self._sparse is None:
                pool = Pool.of(self.markers, self._kept.take(self._places[self.state.pool]).calls)
                self._sparse = SparseScorer(self, Filler(pool, self._phaser))
            return self._sparse

    def reliabilities_of_kept(self) -> np.ndarray:
        """Return the reliability of each animal in `state.rows`."""
        batches = (self._kept.take(span) for span in spans(len(self._kept), BATCH))
        return np.concatenate([self.reliabilities(self.candidates(z)) for z in batches])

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
        animals = self.candidates(z)
        G = gram(z)
        values, vectors = linalg.eigh(G, subset_by_index=[len(G) - 2, len(G) - 1])
        return {
            "gebv": self._predictor(animals),
            "reliability": self.reliabilities(animals),
            "components": (vectors * np.sqrt(abs(values)))[:, ::-1],
            "component_shares": values[::-1] / np.trace(G),
        }

    def _score_partial(self, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        imputed = self.state.imputed
        if imputed is None:
            return self.sparse.score(calls)
        entries = imputed.find(calls)
        gebv, reliability = imputed.gebv[entries], imputed.reliability[entries]
        new = np.flatnonzero(entries < 0)
        gebv[new], reliability[new] = self.sparse.score(packed.take_rows(calls, new))
        return gebv, reliability

    def _chip_accuracies(self, calls: np.ndarray, listed: np.ndarray) -> list[ChipAccuracy]:
        """A file that lists few markers is one chip. In one that lists all, chips show in the pattern of no-calls."""
        if listed.mean() < FULL_COVERAGE:
            return [self.sparse.chip_accuracy(np.flatnonzero(listed), len(calls))]
        chips = sparse_chips(calls, len(listed))[:MAX_CHIPS]
        return [self.sparse.chip_accuracy(markers, len(rows)) for rows, markers in chips]

    def reliabilities(self, animals: Scored) -> np.ndarray:
        reliability = self.state.reliability(animals)
        if self.state.calf:
            reliability = self.state.calf.reliability(reliability, animals.diagonal)
        return in_range(reliability) * self.state.imputation_r_squared

    def candidates(self, z: Centred) -> Candidates:
        G = cache(lambda: gram(z, self._relatives))

        def relationships(rows: np.ndarray) -> np.ndarray:
            places = self._places[rows]
            return G() if np.array_equal(places, np.arange(len(self._relatives))) else G().take(places, axis=1)

        return Candidates(z, relationships)

    @cached_property
    def projector(self) -> Projector:
        rows = self.state.pool
        pool = self.candidates(self._kept.take(self._places[rows]))
        if len(self._kept) < 1.4 * len(rows):  # G among them all is symmetric, and so the smaller job.
            among = Reference(self._kept)
            pool = Candidates(pool.z, lambda columns: among.gram(self._places[rows], self._places[columns]))
        return Projector(pool, rows, self._predictor, self.state.heritability)
