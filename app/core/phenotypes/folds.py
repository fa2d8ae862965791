"""Random folds of animals, for validation and for tuning inside a training set."""

from collections.abc import Sequence

import numpy as np

from app.core.phenotypes.records import Records

Splits = Sequence[tuple[Records, Records]]  # (train, test)


def deal(groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random fold for each item, keeping groups whole and folds near one size."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    folds = np.empty(len(sizes), int)
    filled = [0] * n_folds
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        fold = filled.index(min(filled))
        folds[group] = fold
        filled[fold] += sizes[group]
    return folds[codes]


def inner_splits(records: Records, n_folds: int = 5) -> Splits:
    """Split by the records' groups if no group holds over half of the animals, and otherwise by animal."""
    if records.splits:
        return records.splits
    animals = records.animals
    groups = animals if records.groups is None else records.groups[animals]
    if np.unique(groups, return_counts=True)[1].max() > len(animals) / 2:
        groups = animals
    folds = deal(groups, n_folds, np.random.default_rng([records.seed, 1]))
    splits = [(records.without(animals[folds == k]), records.only(animals[folds == k])) for k in np.unique(folds)]
    return [split for split in splits if np.ptp(split[0].y)] or splits  # One fold can hold every case of a rare trait.
