"""Records with heavy tails, made safe for learners that minimise squared error."""

from dataclasses import replace

import numpy as np

from app.core.mixed.animal_model import animal_model
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Kinship

LIMITS = (1.5, 2, 3)  # In residual standard deviations.
MIN_GAIN = 0.02  # In efficiency.
MAX_SCORES = 10  # A trait with so few values has no outliers: its rare values are the point.


def with_outliers_tamed(kinship: Kinship, records: Records) -> tuple[Records, int]:
    """Return Huber's pseudo-records (Huber 1964), and how many residuals were clipped.

    A residual is clipped, and divided by the share that was not, which keeps the scale of a signal that shifts the
    whole distribution. The limit is the one that leaves the least noise; for normal residuals that is none, and the
    records are returned as they are.
    """
    residuals = animal_model(kinship, records).solution.dual(-1)
    spread = residuals.std()
    trials = []
    for limit in spread * np.array(LIMITS):
        clipped = residuals.clip(-limit, limit)
        inside = abs(residuals) <= limit
        trials.append(((clipped - clipped.mean()) / inside.mean(), int((~inside).sum())))
    tamed, count = min(trials, key=lambda trial: trial[0].var())
    if tamed.var() > (1 - MIN_GAIN) * spread**2 or len(np.unique(records.y)) <= MAX_SCORES:
        return records, 0
    return replace(records, y=records.y + (tamed - residuals) / np.sqrt(records.weights)), count
