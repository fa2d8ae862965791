"""Accuracy on animals that a fit did not see."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from app.core.errors import InputError
from app.core.methods.base import Method
from app.core.methods.single_step import Fitted, fit_method
from app.core.metrics import Score, correlation, mean_square, over_folds, slope
from app.core.mixed.animal_model import animal_model
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Kinship

MIN_TESTED = 3
METRICS = {"correlation": correlation, "mse": mean_square, "slope": slope}

Scores = dict[str, Score]  # By metric.


@dataclass(frozen=True, eq=False)
class Outcome:
    """One value for each test animal that can be scored."""

    animals: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray

    @property
    def scores(self) -> Scores:
        return {name: metric(self.observed, self.predicted) for name, metric in METRICS.items()}

    def only(self, animals: np.ndarray | None) -> "Outcome":
        """Keep some animals, or all for None."""
        kept = np.isin(self.animals, self.animals if animals is None else animals)
        return Outcome(self.animals[kept], self.observed[kept], self.predicted[kept])

    def within(self, populations: np.ndarray) -> "Outcome":
        """Return deviations from each population's own means; `populations` has a label for every animal."""
        _, codes, sizes = np.unique(populations[self.animals], return_inverse=True, return_counts=True)
        observed = self.observed - (np.bincount(codes, self.observed) / sizes)[codes]
        predicted = self.predicted - (np.bincount(codes, self.predicted) / sizes)[codes]
        return Outcome(self.animals, observed, predicted)


def scorable(train: Records, test: Records) -> tuple[Records, sparse.csr_array | None]:
    """Return the test records that can be scored, and the design of their fixed classes that training never saw.

    Such a class has no estimate, so its animals are compared with one another; one alone in it cannot be scored.
    """
    fixed = [(k, np.flatnonzero(e.counts == 0)) for k, e in enumerate(train.effects) if e.kind == "fixed"]
    if not any(test.effects[k].counts[unseen].any() for k, unseen in fixed):
        return test, None
    design = sparse.hstack([test.effects[k].design[:, unseen] for k, unseen in fixed], format="csr")
    alone = ((test.by_animal.T @ design) > 0).sum(axis=0) == 1
    kept = np.flatnonzero(design @ alone == 0)
    return test.take(kept), design[kept]


def evaluate(method: Method, kinship: Kinship, train: Records, test: Records) -> Outcome:
    return outcome_of(fit_method(method, kinship, train), kinship, train, test)


def outcome_of(fitted: Fitted, kinship: Kinship, train: Records, test: Records) -> Outcome:
    """Predict `test`, whose records are taken net of the training records' estimates of effects."""
    test, unseen = scorable(train, test)
    if len(test.animals) < MIN_TESTED:
        raise InputError(f"A fold has fewer than {MIN_TESTED} animals that can be scored; use fewer fixed effects.")
    observed = animal_model(kinship, train).net_of_effects(test) if test.effects else test.y
    predicted = test.by_animal @ fitted.values(test.animals)
    if unseen is not None:
        centre = predicted.mean()
        observed = observed - unseen @ lsqr(unseen, observed - centre)[0]
        predicted = predicted - unseen @ lsqr(unseen, predicted - centre)[0]
    return Outcome(test.animals, test.animal_means(observed), test.animal_means(predicted))


def pooled(outcomes: list[Outcome]) -> Scores:
    """Return each metric's mean over the folds."""
    scores = [outcome.scores for outcome in outcomes]
    return {name: over_folds([fold[name] for fold in scores]) for name in METRICS}
