"""Training animals on sparse chips: whether to impute them, their calls, and what the model says of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from app.contracts.imputation import ChipAccuracy
from app.contracts.notices import Notice
from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.chips import LEAST_OVERLAP
from app.core.imputation.filling import Filler, Trial
from app.core.imputation.target import is_worth_imputing, losses
from app.core.imputation.training_animals import impute_training_animals
from app.core.scoring.imputed_animals import ImputedAnimals, digests_of
from app.core.scoring.scorer import Scorer
from app.core.scoring.state import ModelState

MIN_RECORDED = 30


@dataclass(frozen=True, eq=False)
class SparseChip:
    rows: np.ndarray  # Its animals.
    digests: np.ndarray  # Of their own calls.
    share: float  # Theirs, of the animals that the model learns from.
    trial: Trial


@dataclass(frozen=True, eq=False)
class Imputation:
    filler: Filler
    chips: list[SparseChip]

    @classmethod
    def tried(
        cls, filler: Filler, calls: np.ndarray, chips: np.ndarray, chip_markers: np.ndarray, recorded: np.ndarray
    ) -> "Imputation":
        """`chips` numbers each animal's row of `chip_markers`, and is −1 for an animal that needs no imputing."""
        counted = recorded if recorded.sum() >= MIN_RECORDED else np.ones(len(chips), bool)
        tried = []
        for group in _alike(np.unique(chips[chips >= 0]).tolist(), chip_markers):
            on_chip = np.isin(chips, group)
            markers = np.flatnonzero(chip_markers[np.ix_(np.array(group), filler.pool.order)].any(axis=0))
            rows = np.flatnonzero(on_chip)
            digests = digests_of(calls[row] for row in rows)
            tried.append(SparseChip(rows, digests, float(on_chip[counted].mean()), filler.trial(markers)))
        return cls(filler, sorted(tried, key=lambda chip: -len(chip.trial.chip)))

    @property
    def is_worthwhile(self) -> bool:
        by_imputing, alone = np.transpose([losses(self.filler.pool.z, chip.trial) for chip in self.chips])
        return is_worth_imputing(np.array([chip.share for chip in self.chips]), by_imputing, alone)

    def fill(self, calls: np.ndarray, progress: Callable[[float], None]) -> None:
        """Impute in place."""
        pool = self.filler.pool
        for chip in self.chips:
            standard = pool.to_standard(packed.take_rows(calls, chip.rows))
            filled = impute_training_animals(self.filler, standard, chip.trial.chip, progress)
            calls[chip.rows] = pool.from_standard(filled)

    def measured(self, state: ModelState, z: Centred) -> tuple[ModelState, list[ChipAccuracy], list[Notice]]:
        """Measure each chip by the model's own GEBVs, and lower the reliabilities by what imputation loses.

        `z` holds every animal's calls after imputation.
        """
        assert state.scorer is not None and state.evaluation is not None
        scorer = Scorer(state.scorer)
        accuracies = [scorer.sparse.accuracy(chip.trial, len(chip.rows), rounded=True) for chip in self.chips]
        of_chips = np.array([max(accuracy.gebv_correlation, 0) ** 2 for accuracy in accuracies])
        of_training = 1 - np.array([chip.share for chip in self.chips]) @ (1 - of_chips)
        of_animals = np.repeat(of_chips, [len(chip.rows) for chip in self.chips])
        rows = np.concatenate([chip.rows for chip in self.chips])
        digests = np.concatenate([chip.digests for chip in self.chips])
        gebv, reliability = scorer.score_full(z, rows)
        imputed = ImputedAnimals(rows, digests, gebv, reliability * of_animals)
        evaluated = state.evaluation.reliability.copy()
        evaluated[rows] *= of_animals
        state = replace(
            state,
            scorer=replace(state.scorer, imputed=imputed, imputation_r_squared=float(of_training)),
            evaluation=replace(state.evaluation, reliability=evaluated),
        )
        notices = [Notice("imputed", accuracy.sentence()) for accuracy in accuracies]
        notices += [Notice("doubtful_map", doubt) for doubt in self.filler.map_doubts()]
        return state, accuracies, notices


def _alike(chips: list[int], chip_markers: np.ndarray) -> list[list[int]]:
    """Group the lists of markers that differ only by what a lab filtered out."""
    groups: list[list[int]] = []
    for chip in chips:
        for group in groups:
            own, theirs = chip_markers[chip], chip_markers[group[0]]
            if np.sum(own & theirs) >= LEAST_OVERLAP * np.sum(own | theirs):
                group.append(chip)
                break
        else:
            groups.append([chip])
    return groups
