"""Predictions inside a training set, and the weights that methods give their members by them."""

import numpy as np
from scipy.optimize import lsq_linear

from app.core.methods.base import Method
from app.core.phenotypes.folds import Splits
from app.core.relationships.reference import Reference


def enough(splits: Splits, n_animals: int) -> Splits:
    """Return the first splits, as many as it takes to test that number of animals."""
    n_tested = np.cumsum([len(test) for _, test in splits])
    return splits[: 1 + int(np.searchsorted(n_tested, n_animals))]


def held_out(method: Method, reference: Reference, splits: Splits) -> np.ndarray:
    """Return the method's predictions of each test set in turn, as deviations from that set's mean prediction.

    A training mean is lowest where the test mean is highest, which a meta-learner would mistake for a signal.
    """
    parts = []
    for train, test in splits:
        predictor = method.fit(reference, train).predictor
        values = predictor.of_rows(reference, test.rows)
        parts.append(values - np.average(values, weights=test.weights))
    return np.concatenate(parts)


def held_out_records(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Return the records that `held_out` predicts, centred in the same way, and their weights."""
    y = np.concatenate([test.y - np.average(test.y, weights=test.weights) for _, test in splits])
    weights = np.concatenate([test.weights for _, test in splits])
    return y, weights


def shrunk_weights(X: np.ndarray, y: np.ndarray, priors: np.ndarray, *, spread: float, highest: float) -> np.ndarray:
    """Regress y on X, with each weight between 0 and `highest` and under a normal prior of that mean and spread."""
    unit = y.std() or 1.0
    design = np.vstack([X / unit, np.eye(len(priors)) / spread])
    target = np.r_[y / unit, priors / spread]
    return lsq_linear(design, target, (0, highest), method="bvls").x
