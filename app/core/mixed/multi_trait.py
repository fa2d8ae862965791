"""A trait with its helpers: genetic values ~ N(0, Σg ⊗ G), and likewise each other term, with any pattern of records.

All traits' effects are fitted in the one model. Records corrected beforehand would pass for more than they are worth.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.mixed.animal_model import animal_model
from app.core.mixed.components import term_matrices
from app.core.mixed.reml import Solution
from app.core.mixed.system import lower_triangles
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Kinship

MIN_HELPER_RECORDS = 10


@dataclass(frozen=True, eq=False)
class MultiTrait:
    helpers: list[str]
    traits: Traits
    solution: Solution

    @property
    def genetic_correlations(self) -> dict[str, float]:
        genetic = self.solution.variances[0]
        correlations = genetic[0] / np.sqrt(genetic[0, 0] * np.diag(genetic))
        return dict(zip(self.helpers, correlations[1:].tolist(), strict=True))

    @property
    def without_heritability(self) -> list[str]:
        """The helpers whose genetic variance is within its standard error of 0."""
        genetic = self.solution.variances[0]
        on_diagonal = np.flatnonzero(lower_triangles([np.eye(len(genetic))]))
        errors = np.sqrt(abs(np.diag(self.solution.sampling_covariance)[on_diagonal]))
        return [name for name, doubtful in zip(self.helpers, (np.diag(genetic) < errors)[1:], strict=True) if doubtful]

    @cached_property
    def belief(self) -> float:
        """How far to trust the helpers: 1 − k / χ², by Wald's test of their k covariances with the trait, or 0."""
        solution = self.solution
        marks = []
        for term in solution.terms:
            traits = np.array(term.traits)
            marks.append(np.outer(traits > 0, traits == 0))
        tested = np.flatnonzero(lower_triangles(marks))
        covariances = lower_triangles(solution.variances)[tested]
        sampling = solution.sampling_covariance[np.ix_(tested, tested)]
        errors = np.sqrt(abs(np.diag(sampling)))
        if not errors.all():  # The covariances were given.
            return 1.0
        ratios = covariances / errors
        chi_square = ratios @ np.linalg.pinv(sampling / np.outer(errors, errors), hermitian=True) @ ratios
        return float(1 - len(tested) / chi_square) if chi_square > len(tested) else 0.0


def multi_trait(kinship: Kinship, records: Records) -> MultiTrait:
    """Fit the records with any helper traits, once however many learners ask."""
    return kinship.fitted(_fit, records)


def _fit(kinship: Kinship, records: Records) -> MultiTrait:
    helpers = {name: helper for name, helper in records.helpers.items() if _is_usable(helper)}
    traits = Traits([replace(records), *helpers.values()])  # A copy, or the fit would keep its own key alive.
    if not helpers:
        return MultiTrait([], traits, animal_model(kinship, records).solution)
    given = None
    if records.given and records.given.with_helpers:
        places = [0, *(1 + list(records.helpers).index(name) for name in helpers)]
        given = term_matrices(records.given.with_helpers, traits, places)
    return MultiTrait(list(helpers), traits, traits.fit([kinship.among(traits.animals)], given))


def _is_usable(helper: Records) -> bool:
    """A fold may leave a helper too few records, or all of one value."""
    n_levels = sum(np.count_nonzero(effect.counts) for effect in helper.effects if effect.kind != "random")
    return len(helper.animals) >= MIN_HELPER_RECORDS and bool(len(helper) > n_levels + 1 and np.ptp(helper.y))
