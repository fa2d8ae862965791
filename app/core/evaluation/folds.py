"""Folds inside a training set, for tuning and stacking."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from app.core.genotypes.reference import Reference
from app.core.phenotypes.records import Records

if TYPE_CHECKING:
    from app.core.methods.base import Method

Splits = Sequence[tuple[Records, Records]]  # (train, test)


def deal(groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random fold for each item, keeping groups whole and folds near one size."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    folds, filled = np.empty(len(sizes), int), [0] * n_folds
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        folds[group] = fold = filled.index(min(filled))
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


def held_out(method: "Method", reference: Reference, splits: Splits) -> np.ndarray:
    """Return the method's predictions of each test set in turn, as deviations from that set's mean prediction.

    A training mean is lowest where the test mean is highest, which a meta-learner would mistake for a signal.
    """
    parts = [(method.fit(reference, train).predictor(reference.candidates(test.rows)), test) for train, test in splits]
    return np.concatenate([values - np.average(values, weights=test.weights) for values, test in parts])


def held_out_records(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Return the records that `held_out` predicts, centred in the same way, and their weights."""
    y = np.concatenate([test.y - np.average(test.y, weights=test.weights) for _, test in splits])
    return y, np.concatenate([test.weights for _, test in splits])
