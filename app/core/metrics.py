"""Accuracy with its sampling error. Each score carries every animal's influence on it, so scores can be paired."""

from dataclasses import dataclass

import numpy as np

Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Score:
    """`value` is off by about the sum of `influence`, whose entries are independent and have mean 0."""

    value: float
    influence: np.ndarray

    @property
    def error(self) -> float:
        return float(np.sqrt(np.sum(self.influence**2)))

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - Z_95 * self.error, self.value + Z_95 * self.error

    def __neg__(self) -> "Score":
        return Score(-self.value, -self.influence)

    def __sub__(self, other: "Score") -> "Score":
        """The paired difference of two scores on the same animals."""
        return Score(self.value - other.value, self.influence - other.influence)


def correlation(observed: np.ndarray, predicted: np.ndarray) -> Score:
    """Pearson's r; 0 where either side is constant."""
    if _constant(observed) or _constant(predicted):
        return Score(0.0, np.zeros(len(observed)))
    x, y = ((values - values.mean()) / values.std() for values in (predicted, observed))
    r = float(np.mean(x * y))
    return Score(r, (x * y - r * (x**2 + y**2) / 2) / max(len(x) - 3, 1))


def mean_square(observed: np.ndarray, predicted: np.ndarray) -> Score:
    squares = (observed - predicted) ** 2
    return Score(float(squares.mean()), (squares - squares.mean()) / len(squares))


def slope(observed: np.ndarray, predicted: np.ndarray) -> Score:
    """The regression of observed on predicted: below 1, predictions are too spread out. 0 if they are constant."""
    if _constant(predicted):
        return Score(0.0, np.zeros(len(observed)))
    x, y = predicted - predicted.mean(), observed - observed.mean()
    b = float(x @ y / (x @ x))
    return Score(b, x * (y - b * x) / (x @ x))


def over_folds(scores: list[Score]) -> Score:
    """The mean of scores on separate animals."""
    return Score(float(np.mean([s.value for s in scores])), np.concatenate([s.influence for s in scores]) / len(scores))


def over_replicates(scores: list[Score]) -> Score:
    """The mean of scores on the same animals, whose error adds the spread between replicates to the animals' own."""
    values = np.array([score.value for score in scores])
    between = (values - values.mean()) / np.sqrt(len(values) * max(len(values) - 1, 1))
    return Score(float(values.mean()), np.r_[np.mean([score.influence for score in scores], axis=0), between])


def _constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())
