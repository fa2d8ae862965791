"""A trained model: GEBVs and reliabilities for new animals."""

from dataclasses import dataclass
from functools import cache, cached_property
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes, Markers
from app.core.imputation.projection import Projector
from app.core.kernels.parallel import spans
from app.core.relationships.gram import gram
from app.core.relationships.reference import Candidates, Reference
from app.core.scoring.state import ModelState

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


class Model:
    """Safe to share between threads."""

    def __init__(self, state: ModelState) -> None:
        self.state = state
        self.predicts = state.predicts
        self.markers = state.markers
        self._predictor = state.predictor
        self._reliability = state.reliability
        calls = packed.take_rows(state.calls, np.arange(len(state.rows)))
        self._kept = Centred(calls, np.array(state.frequencies))
        self._relatives = self._kept.take(slice(0, state.n_relatives))
        self._places = np.zeros(state.rows.max() + 1, int)
        self._places[state.rows] = np.arange(len(state.rows))
        self._aligner = Aligner(self.markers, self._kept, chip=state.chip, effects=self._predictor.marker_effects)
        self._projecting = Lock()  # A projection holds matrices of the pool's size squared, so one runs at a time.

    @classmethod
    def from_state(cls, plain: dict[str, Any]) -> Self:
        return cls(ModelState.from_plain(plain))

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
            gebv[rows], reliability[rows] = self._predictor(animals), self._reliability(animals)
        for rows in (partial[span] for span in spans(len(partial), BATCH)):
            with self._projecting:
                gebv[rows], blends = self._projector.project(z.take(rows))
                reliability[rows] = self._reliability(blends)
        for row in partial.tolist():
            aligned.flags[row].append("low_coverage")
        reliability[accepted] = _in_range(reliability[accepted])
        return Predictions(genotypes.animals, gebv, reliability, coverage, aligned.flags, reasons)

    def percentiles(self, gebv: np.ndarray) -> np.ndarray:
        """Return the percentage of the measured reference animals with a lower GEBV."""
        measured = self.state.measured_gebvs
        return np.where(np.isnan(gebv), np.nan, 100 * np.searchsorted(measured, gebv) / len(measured))

    def marker_effects(self) -> tuple[Markers, np.ndarray] | None:
        """Return the effect of one more counted allele at each marker, if the model is additive."""
        effects = self._predictor.marker_effects
        return (self.markers, effects) if self.predicts == "additive" and effects is not None else None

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
        """Return arrays to plot.

        `observed`, `predicted` and `fold` are from validation. For a sample of the reference there are `gebv`,
        `reliability` and two principal `components`, with `component_shares` of the variance.
        """
        sample = np.sort(np.random.default_rng(0).permutation(len(self.state.pool))[:OVERVIEW_SIZE])
        z = self._kept.take(self._places[self.state.pool[sample]])
        animals = self._candidates(z)
        G = gram(z)
        values, vectors = linalg.eigh(G, subset_by_index=[len(G) - 2, len(G) - 1])
        return self.state.held_out | {
            "gebv": self._predictor(animals),
            "reliability": _in_range(self._reliability(animals)),
            "components": (vectors * np.sqrt(abs(values)))[:, ::-1],
            "component_shares": values[::-1] / np.trace(G),
        }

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


def _in_range(reliability: np.ndarray) -> np.ndarray:
    return np.nan_to_num(reliability).clip(0, 0.999)
