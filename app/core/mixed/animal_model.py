"""One trait's records under y = Xb + g + classes + permanent environment + e, with g ~ N(0, Gσ²g)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from app.core.mixed.reml import Solution, fit_reml
from app.core.mixed.system import Term
from app.core.phenotypes.records import Effect, Records
from app.core.relationships.reference import Reference


def fixed_design(effects: tuple[Effect, ...], n_records: int) -> sparse.csr_array:
    """Return X: the mean, then each fixed effect and covariate. A class's first level is its baseline, and is 0."""
    blocks = [sparse.csr_array(np.ones((n_records, 1)))]
    for effect in effects:
        if effect.kind != "random":
            baseline = np.argmax(effect.counts > 0) if effect.kind == "fixed" else -1
            blocks.append(effect.design @ sparse.diags_array(1.0 * (np.arange(len(effect.levels)) != baseline)))
    return sparse.hstack(blocks, format="csr")


def fit_with_effects(records: Records, kernels: list[Any]) -> Solution:
    """Fit genetic terms with the given covariances among `records.animals`, beside all of the records' effects."""
    terms = [Term([records.by_animal], K) for K in kernels]
    terms += [Term([effect.design]) for effect in records.effects if effect.kind == "random"]
    terms += [Term([records.by_animal])] * records.repeated
    return fit_reml(records.y, fixed_design(records.effects, len(records)), [*terms, Term.residual(records.weights)])


@dataclass(frozen=True, eq=False)
class AnimalModel:
    records: Records
    solution: Solution

    @cached_property
    def variances(self) -> list[float]:
        """Genetic first, then each random class, then permanent environment if records repeat, and residual last."""
        return [float(variance[0, 0]) for variance in self.solution.variances]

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
        terms, fixed = iter(range(1, len(self.variances))), iter(self._by_fixed_effect(self.solution.coefficients))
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
        return replace(records, rows=records.animals, y=y, weights=weights, effects=())


_fitted: WeakKeyDictionary[Records, AnimalModel] = WeakKeyDictionary()


def animal_model(reference: Reference, records: Records) -> AnimalModel:
    """Fit the records, once however many learners ask."""
    if records not in _fitted:
        solution = fit_with_effects(records, [reference.covariance(records.animals)])
        solution.terms[0] = Term([records.by_animal])  # Lets go of the fold's copy of G.
        _fitted[records] = AnimalModel(replace(records), solution)  # A copy, or the entry would keep its own key alive.
    return _fitted[records]


def corrected(reference: Reference, records: Records) -> Records:
    """Return records for a learner that takes no effects and no repeats."""
    return animal_model(reference, records).corrected if records.effects or records.repeated else records
