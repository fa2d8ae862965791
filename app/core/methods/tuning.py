"""Learners whose hyperparameters are chosen by inner cross-validation."""

from typing import Any

import numpy as np

from app.core.kernels.parallel import in_parallel, one_blas_thread
from app.core.methods.base import Fit, Method
from app.core.methods.features import FeatureKind, Features
from app.core.methods.predictor import Predictor, combine
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.folds import inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

MAX_TUNING_ANIMALS = 3000  # Larger training folds are sampled down for the search; the final fit uses all.

Path = list[dict[str, Any]]  # Grid points that share their costly work, and start from one another's solutions.


class Tuned(Method):
    """A hyperparameter that is left out is searched for by mean squared error. All apply to the standardised trait."""

    features: FeatureKind = "markers"

    @property
    def needs_gram(self) -> bool:
        return True

    def grid(self, features: Features, y: np.ndarray, weights: np.ndarray) -> list[Path]:
        raise NotImplementedError

    def solve(self, features: Features, y: np.ndarray, weights: np.ndarray, path: Path) -> Predictor:
        """Fit each grid point of a path, as one column of the predictor."""
        raise NotImplementedError

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        problem, mean, unit = self._standardised(reference, records)
        grid = self.grid(*problem)
        points, best = [point for path in grid for point in path], 0
        if len(points) > 1:
            with one_blas_thread():
                errors = in_parallel(lambda split: self._errors(reference, *split, grid), inner_splits(records))
            best = int(np.argmin(np.sum(errors, axis=0)))
        predictor = combine(mean, [(unit, self.solve(*problem, [points[best]]).column(0))])
        return Fit(predictor, {"features": self.features, **points[best]}, settled=self.model_copy(update=points[best]))

    def _standardised(
        self, reference: Reference, records: Records
    ) -> tuple[tuple[Features, np.ndarray, np.ndarray], float, float]:
        mean, unit = float(np.average(records.y, weights=records.weights)), float(records.y.std(ddof=1)) or 1.0
        features = Features(reference, records.rows, self.features)
        return (features, (records.y - mean) / unit, records.weights / records.weights.mean()), mean, unit

    def _errors(self, reference: Reference, train: Records, test: Records, grid: list[Path]) -> np.ndarray:
        sample = np.random.default_rng(train.seed).permutation(len(train))[:MAX_TUNING_ANIMALS]
        problem, mean, unit = self._standardised(reference, train.take(np.sort(sample)))
        animals = reference.candidates(test.rows)
        predicted = mean + unit * np.hstack([self.solve(*problem, path)(animals) for path in grid])
        return test.weights @ (test.y[:, None] - predicted) ** 2


def given_or(value: float | None, choices: Any) -> list[float]:
    return [float(choice) for choice in choices] if value is None else [value]
