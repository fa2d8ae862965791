"""One trait's records under y = Xb + g + classes + permanent environment + e, with g ~ N(0, Gσ²g)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.contracts.summaries import Variances
from app.core.mixed.components import as_covariances, term_matrices
from app.core.mixed.reml import Solution
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Kinship


@dataclass(frozen=True, eq=False)
class AnimalModel:
    records: Records
    solution: Solution

    @cached_property
    def variances(self) -> list[float]:
        """Genetic first, then each random class, then permanent environment if records repeat, and residual last."""
        return [float(variance[0, 0]) for variance in self.solution.variances]

    @property
    def components(self) -> Variances:
        """The same by name."""
        random = [effect.column for effect in self.records.effects if effect.kind == "random"]
        return Variances(
            genetic=self.variances[0],
            random=dict(zip(random, self.variances[1:], strict=False)),
            permanent_environment=self.permanent_variance if self.records.repeated else None,
            residual=self.variances[-1],
        )

    @property
    def permanent_variance(self) -> float:
        return self.variances[-2] if self.records.repeated else 0.0

    @property
    def heritability(self) -> float:
        """σ²g over the sum of the variances, for a record of weight 1."""
        return self.variances[0] / sum(self.variances)

    @property
    def heritability_of_means(self) -> float:
        """The same for a typical animal's mean record, net of the effects."""
        return float(self.variances[0] / (self.variances[0] + self.variances[-1] / np.median(self.corrected.weights)))

    @property
    def heritability_se(self) -> float:
        gradient = (np.eye(len(self.variances))[0] - self.heritability) / sum(self.variances)
        return float(np.sqrt(abs(gradient @ self.solution.sampling_covariance @ gradient)))

    @cached_property
    def estimates(self) -> list[np.ndarray]:
        """Each effect's estimate by level, in the order of `records.effects`."""
        terms = iter(range(1, len(self.variances)))
        fixed = iter(self._by_fixed_effect(self.solution.coefficients))
        return [self.solution.dual(next(terms)) if e.kind == "random" else next(fixed) for e in self.records.effects]

    @property
    def confounded(self) -> list[str]:
        """The columns with a level that cannot be told apart from the mean or from other effects."""
        fixed = [effect for effect in self.records.effects if effect.kind != "random"]
        return [
            effect.column
            for effect, estimable in zip(fixed, self._by_fixed_effect(self.solution.estimable), strict=True)
            if estimable.sum() < np.count_nonzero(effect.counts) - (effect.kind == "fixed")
        ]

    def _by_fixed_effect(self, values: np.ndarray) -> list[np.ndarray]:
        sizes = [len(effect.levels) for effect in self.records.effects if effect.kind != "random"]
        return np.split(values[1:], np.cumsum(sizes, dtype=int))[:-1]

    def net_of_effects(self, records: Records) -> np.ndarray:
        """Return any records of the trait less this fit's estimates of their effects. The mean stays in."""
        return records.y - sum(e.design @ b for e, b in zip(records.effects, self.estimates, strict=True))

    @cached_property
    def corrected(self) -> Records:
        """One record an animal, net of the effects, weighted so that its residual variance is σ²e / weight."""
        records = self.records
        weights = 1 / (self.permanent_variance / self.variances[-1] + 1 / (records.by_animal.T @ records.weights))
        y = records.animal_means(self.net_of_effects(records))
        return records.derived(records.animals, y, weights)


def animal_model(kinship: Kinship, records: Records) -> AnimalModel:
    """Fit the records without their helper traits, once however many learners ask."""
    return kinship.fitted(_fit, records)


def _fit(kinship: Kinship, records: Records) -> AnimalModel:
    traits = Traits([records])
    given = term_matrices(as_covariances(records.given), traits, [0]) if records.given else None
    solution = traits.fit([kinship.among(records.animals)], given)
    return AnimalModel(replace(records), solution)  # A copy, or the fit would keep its own key alive.


def corrected(kinship: Kinship, records: Records) -> Records:
    """Return records for a learner that takes no effects and no repeats."""
    return animal_model(kinship, records).corrected if records.effects or records.repeated else records
