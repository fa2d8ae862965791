"""Records with heavy tails, made safe for learners that minimise squared error."""

from dataclasses import replace

import numpy as np

from app.core.metrics import slope
from app.core.mixed.animal_model import animal_model
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Kinship

LIMITS = (1.5, 2, 3)  # In residual standard deviations.
MIN_GAIN = 0.02  # In efficiency.
SCALE_SPREAD = 0.6
SCALE_BOUNDS = (0.5, 2.5)
MAX_SCORES = 10  # A trait with so few values has no outliers: its rare values are the point.


def with_outliers_tamed(kinship: Kinship, records: Records) -> tuple[Records, int]:
    """Return Huber's pseudo-records (Huber 1964), and how many residuals were clipped.

    A residual is clipped, and divided by the share that was not, which keeps the scale of a signal that shifts the
    whole distribution. The limit is the one that leaves the least noise; for normal residuals that is none, and the
    records are returned as they are.
    """
    return kinship.fitted(_tamed, records) or (records, 0)


def _tamed(kinship: Kinship, records: Records) -> tuple[Records, int] | None:
    residuals = animal_model(kinship, records).solution.dual(-1)
    spread = residuals.std()
    trials = []
    for limit in spread * np.array(LIMITS):
        clipped = residuals.clip(-limit, limit)
        inside = abs(residuals) <= limit
        trials.append(((clipped - clipped.mean()) / inside.mean(), int((~inside).sum())))
    tamed, count = min(trials, key=lambda trial: trial[0].var())
    if tamed.var() > (1 - MIN_GAIN) * spread**2 or len(np.unique(records.y)) <= MAX_SCORES:
        return None
    return replace(records, y=records.y + (tamed - residuals) / np.sqrt(records.weights)), count


def restoring_scale(clipped_off: np.ndarray, held_out: np.ndarray, weights: np.ndarray) -> float:
    """Return the factor that brings predictions of tamed records to the scale of the records themselves.

    In a skewed trait, better animals have a longer tail too, so what was clipped off follows the predictions. The
    factor is 1 plus that slope on held-out predictions, shrunk by its own error: a few wild records leave it near 1.
    """
    estimate = slope(np.sqrt(weights) * clipped_off, np.sqrt(weights) * held_out)
    belief = SCALE_SPREAD**2 / (SCALE_SPREAD**2 + estimate.error**2)
    return float(np.clip(1 + belief * estimate.value, *SCALE_BOUNDS))
