"""Multi-trait GBLUP: genetic values ~ N(0, Σg ⊗ G) and residuals ~ N(0, Σe ⊗ I), with any pattern of records.

Each trait is first corrected for its effects by its own animal model, so the joint fit has only a mean for each trait.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from app.core.mixed.animal_model import corrected
from app.core.mixed.reml import Solution, fit_reml
from app.core.mixed.system import Term
from app.core.phenotypes.records import Records, incidence
from app.core.relationships.reference import Reference

MIN_HELPER_RECORDS = 10


@dataclass(frozen=True, eq=False)
class MultiTrait:
    """The target is trait 0. Traits are standardised; `mean` and `unit` restore the target's scale."""

    helpers: list[str]
    animals: np.ndarray  # Reference rows with a record of any trait.
    rows: np.ndarray  # Each record's reference row,
    traits: np.ndarray  # and its trait.
    solution: Solution
    mean: float
    unit: float

    @property
    def genetic_correlations(self) -> dict[str, float]:
        genetic = self.solution.variances[0]
        correlations = genetic[0] / np.sqrt(genetic[0, 0] * np.diag(genetic))
        return dict(zip(self.helpers, correlations[1:].tolist(), strict=True))


_fitted: WeakKeyDictionary[Records, MultiTrait] = WeakKeyDictionary()


def multi_trait(reference: Reference, records: Records) -> MultiTrait:
    """Fit the records with their helper traits, once however many learners ask."""
    if records not in _fitted:
        _fitted[records] = _fit(reference, records)
    return _fitted[records]


def _fit(reference: Reference, records: Records) -> MultiTrait:
    helpers = {name: h for name, h in records.helpers.items() if len(h.animals) >= MIN_HELPER_RECORDS and np.ptp(h.y)}
    parts = [corrected(reference, part) for part in (records, *helpers.values())]
    rows = np.concatenate([part.rows for part in parts])
    traits = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    y = np.concatenate([(part.y - part.y.mean()) / part.y.std() for part in parts])
    weights = np.concatenate([part.weights / part.weights.mean() for part in parts])
    animals, codes = np.unique(rows, return_inverse=True)
    genetic = [incidence(codes, len(animals), 1.0 * (traits == t)) for t in range(len(parts))]
    residual = [incidence(codes, len(animals), (traits == t) / np.sqrt(weights)) for t in range(len(parts))]
    solution = fit_reml(
        y, incidence(traits, len(parts)), [Term(genetic, reference.covariance(animals)), Term(residual)]
    )
    solution.terms[0] = Term(genetic)  # Lets go of the fold's copy of G.
    unit = float(parts[0].y.std())
    return MultiTrait(
        list(helpers), animals, rows, traits, solution, parts[0].y.mean() + unit * solution.coefficients[0], unit
    )
