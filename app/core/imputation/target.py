"""The choice of a target panel: whose markers a model is trained on, when its animals are on several chips.

A chip's markers are worth keeping if the relationships among the animals come closer to the true ones with the others
imputed to it than with everyone on fewer markers. Both are measured on held-out animals of that chip.
"""

from dataclasses import replace

import numpy as np

from app.core.genotypes.centred import Centred
from app.core.genotypes.chips import chip_numbers
from app.core.genotypes.sets import Genotypes
from app.core.imputation.filling import Trial
from app.core.imputation.pool import MIN_POOL_SIZE
from app.core.relationships.gram import gram

ABOUT_AS_DENSE = 0.8
PRICE = 0.02  # What imputing all animals must gain, as a share of the relationships' variance, to be worth the work.


def candidate_targets(sets: list[Genotypes]) -> list[int]:
    """Return a set of each chip that could be the target, the densest first.

    A chip is passed over if it has too few animals to impute from, or a commoner one is about as dense.
    """
    chips = chip_numbers(sets)
    firsts = [chips.index(chip) for chip in range(max(chips) + 1)]
    n_animals = np.bincount(chips, [len(one.animals) for one in sets])
    widths = np.array([len(sets[first].markers) for first in firsts])
    candidates = []
    for chip in np.lexsort((-n_animals, -widths)):
        as_dense = widths >= ABOUT_AS_DENSE * widths[chip]
        if n_animals[as_dense].sum() >= MIN_POOL_SIZE and n_animals[chip] == n_animals[as_dense].max():
            candidates.append(firsts[chip])
    return candidates


def losses(pool: Centred, trial: Trial) -> tuple[float, float]:
    """Return the share of the relationships' variance that is lost by imputing from a chip, and by using it alone."""
    animals = replace(pool, calls=trial.true)
    true = _relationships(animals)
    imputed = _relationships(replace(pool, calls=trial.imputed.calls))
    alone = _relationships(animals.on_markers(trial.chip))
    return min(1, np.var(imputed - true) / np.var(true)), 1 - np.corrcoef(alone, true)[0, 1] ** 2


def is_worth_imputing(shares: np.ndarray, by_imputing: np.ndarray, alone: np.ndarray) -> bool:
    """Each array has an entry for each sparse chip: its share of the animals, and its two `losses`."""
    keeping = shares @ (by_imputing + PRICE)
    for loss in alone:
        # With this chip as the target, sparser ones would still be imputed, and lose no less than now.
        sparser = alone > loss
        dropping = loss + shares[sparser] @ np.maximum(by_imputing[sparser] + PRICE - loss, 0)
        if dropping < keeping:
            return False
    return True


def _relationships(z: Centred) -> np.ndarray:
    return gram(z, dtype=np.float64)[np.triu_indices(len(z), 1)]
