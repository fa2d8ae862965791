"""Predictions inside a training set, for methods that choose among fits or weight them."""

import numpy as np

from app.core.methods.base import Method
from app.core.phenotypes.folds import Splits
from app.core.relationships.reference import Reference


def held_out(method: Method, reference: Reference, splits: Splits) -> np.ndarray:
    """Return the method's predictions of each test set in turn, as deviations from that set's mean prediction.

    A training mean is lowest where the test mean is highest, which a meta-learner would mistake for a signal.
    """
    parts = []
    for train, test in splits:
        predictor = method.fit(reference, train).predictor
        values = predictor(reference.candidates(test.rows))
        parts.append(values - np.average(values, weights=test.weights))
    return np.concatenate(parts)


def held_out_records(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Return the records that `held_out` predicts, centred in the same way, and their weights."""
    y = np.concatenate([test.y - np.average(test.y, weights=test.weights) for _, test in splits])
    weights = np.concatenate([test.weights for _, test in splits])
    return y, weights
