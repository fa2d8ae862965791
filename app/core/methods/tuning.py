"""Learners whose hyperparameters are chosen by inner cross-validation."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from app.contracts.notices import NOT_CONVERGED, Notice
from app.core.kernels.parallel import in_parallel, one_blas_thread
from app.core.methods.base import Fit, Method
from app.core.methods.features import FeatureKind, Features
from app.core.methods.predictor import Predictor, combine
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

MAX_TUNING_ANIMALS = 3750  # Of more, a sample is searched on; the final fit uses all.

Point = dict[str, Any]
Path = list[Point]  # Grid points that share their costly work, and start from one another's solutions.


@dataclass(frozen=True, eq=False)
class Problem:
    """Records with y less its `mean` and over its `unit`, and with weights that average 1."""

    features: Features
    y: np.ndarray
    weights: np.ndarray
    mean: float
    unit: float

    @classmethod
    def of(cls, reference: Reference, records: Records, kind: FeatureKind) -> Self:
        mean = float(np.average(records.y, weights=records.weights))
        unit = float(records.y.std(ddof=1)) or 1.0
        features = Features(reference, records.rows, kind)
        return cls(features, (records.y - mean) / unit, records.weights / records.weights.mean(), mean, unit)


class Solved(NamedTuple):
    predictor: Predictor
    converged: bool


class Tuned(Method):
    """A hyperparameter that is left out is searched for by mean squared error. All apply to the standardised trait."""

    features: FeatureKind = "markers"

    @property
    def needs_gram(self) -> bool:
        return self.features == "relationships"

    def grid(self, problem: Problem) -> list[Path]:
        raise NotImplementedError

    def solve_path(self, problem: Problem, path: Path) -> Solved:
        """Fit each grid point of a path, as one column of the predictor."""
        raise NotImplementedError

    def solve(self, problem: Problem, point: Point) -> Solved:
        """Make the final fit."""
        predictor, converged = self.solve_path(problem, [point])
        return Solved(predictor.column(0), converged)

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        problem = Problem.of(reference, records, self.features)
        best = self._best(reference, records, self.grid(problem))
        standardised, converged = self.solve(problem, best)
        notices = []
        if not converged:
            settings = ", ".join(f"{name} {value:.3g}" for name, value in best.items())
            text = (
                f"The learner had not converged when it reached its limit of sweeps ({settings}), so the GEBVs may be "
                "off. Train again with a stronger penalty: a smaller `C`, or a larger `alpha`."
            )
            notices.append(Notice.for_all(NOT_CONVERGED, text))
        predictor = combine(problem.mean, [(problem.unit, standardised)])
        return Fit(predictor, {"features": self.features, **best}, notices, settled=self.model_copy(update=best))

    def _best(self, reference: Reference, records: Records, grid: list[Path]) -> Point:
        points = [point for path in grid for point in path]
        if len(points) == 1:
            return points[0]
        sample = tuning_sample(records)
        among_sample = reference.covering(sample.rows)
        splits: Splits = inner_splits(records)
        if sample is not records:
            splits = [(train.only(sample.rows), test.only(sample.rows)) for train, test in splits]
        with one_blas_thread():
            errors = in_parallel(lambda split: self._errors(among_sample, *split, grid), splits)
        return points[int(np.argmin(np.sum(errors, axis=0)))]

    def _errors(self, reference: Reference, train: Records, test: Records, grid: list[Path]) -> np.ndarray:
        """Return each grid point's weighted sum of squared errors."""
        problem = Problem.of(reference, train, self.features)
        animals = reference.candidates(test.rows)
        standardised = np.hstack([self.solve_path(problem, path).predictor(animals) for path in grid])
        predicted = problem.mean + problem.unit * standardised
        return test.weights @ (test.y[:, None] - predicted) ** 2


def tuning_sample(records: Records) -> Records:
    """Return the records themselves, or a random sample if they are more than a search needs."""
    if len(records) <= MAX_TUNING_ANIMALS:
        return records
    chosen = np.random.default_rng(records.seed).permutation(len(records))[:MAX_TUNING_ANIMALS]
    return records.take(np.sort(chosen))


def given_or(value: float | None, choices: Any) -> list[float]:
    return [float(choice) for choice in choices] if value is None else [value]
