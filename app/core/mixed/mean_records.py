"""A fitted model reduced to one mean record for each animal and trait, which is all that reliabilities need."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from app.core.mixed.fixed import FixedDesign
from app.core.mixed.reml import Solution
from app.core.mixed.system import Term, added
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import incidence

MAX_LEVELS = 5000  # An effect with more classes is allowed for in the records' weights, and not exactly.


@dataclass(frozen=True, eq=False)
class MeanRecords:
    """In units that make the target's σ²g 1."""

    rows: np.ndarray  # Each mean's animal,
    traits: np.ndarray  # and its trait.
    genetic: np.ndarray  # Σg.
    noise: sparse.csr_array  # The covariance of the means about the genetic values.
    design: sparse.csr_array  # The mean design of the effects,
    precision: np.ndarray  # and what is known of those already: from priors, and from an animal's several records.
    exact: bool


def mean_records(traits: Traits, solution: Solution, *, max_levels: int | None = None) -> MeanRecords:
    max_levels = MAX_LEVELS if max_levels is None else max_levels
    variances = [variance / solution.variances[0][0, 0] for variance in solution.variances]
    classes = slice(1, 1 + len(traits.random_columns))
    class_terms = list(zip(solution.terms[classes], variances[classes], strict=True))
    listed = [(term, variance) for term, variance in class_terms if term.designs[0].shape[1] <= max_levels]
    unlisted = [(term, variance) for term, variance in class_terms if term.designs[0].shape[1] > max_levels]

    precisions = traits.weights / np.diag(variances[-1])[traits.traits]
    kept = _shares_kept(traits, precisions, unlisted, max_levels)
    precisions = precisions * kept
    n_rows = traits.rows.max() + 1
    cells, codes = np.unique(traits.traits * n_rows + traits.rows, return_inverse=True)
    by_cell = incidence(codes, len(cells))
    average = incidence(codes, len(cells), precisions / np.bincount(codes, precisions)[codes]).T.tocsr()

    noise = _covariance(average @ sparse.diags_array(kept**-0.5), solution.terms[-1], variances[-1])
    if traits.repeated:
        noise += _covariance(average, solution.terms[-2], variances[-2])
    X = _listed_fixed_effects(traits, max_levels)
    design = sparse.hstack([X, *(A for term, _ in listed for A in term.designs)], format="csr")
    priors = [np.kron(linalg.inv(variance), np.eye(term.designs[0].shape[1])) for term, variance in listed]
    mean_design = average @ design
    within = design - by_cell @ mean_design
    precision = (within.T @ sparse.diags_array(precisions) @ within).toarray()
    precision += linalg.block_diag(np.zeros((X.shape[1], X.shape[1])), *priors)
    exact = bool((kept == 1).all()) and not (traits.repeated and len(traits.parts) > 1)
    return MeanRecords(cells % n_rows, cells // n_rows, variances[0], noise, mean_design, precision, exact)


def _covariance(average: sparse.csr_array, term: Term, variance: np.ndarray) -> sparse.csr_array:
    designs = [average @ A for A in term.designs]
    return added(variance[s, t] * designs[s] @ designs[t].T for s, t in np.ndindex(variance.shape))


def _listed_fixed_effects(traits: Traits, max_levels: int) -> sparse.csr_array:
    parts = [
        replace(part, effects=tuple(effect for effect in part.effects if len(effect.levels) <= max_levels))
        for part in traits.parts
    ]
    return FixedDesign.stacked([FixedDesign.of(part.effects, len(part)) for part in parts]).X


def _shares_kept(
    traits: Traits, precisions: np.ndarray, random: list[tuple[Term, np.ndarray]], max_levels: int
) -> np.ndarray:
    """Return the share of each record's precision that is left once the effects with many classes are estimated.

    A record loses its own part in its class's precision: all of it if alone in a fixed class.
    """
    kept = np.ones(len(precisions))

    def discount(records: np.ndarray, codes: np.ndarray, prior: float) -> None:
        own = precisions[records]
        kept[records] *= 1 - own / (np.bincount(codes, own)[codes] + prior)

    for trait, part in enumerate(traits.parts):
        for effect in part.effects:
            if effect.kind == "fixed" and len(effect.levels) > max_levels:
                discount(traits.traits == trait, effect.codes, 0)
    for term, variance in random:
        for trait, A, class_variance in zip(term.traits, term.designs, np.diag(variance), strict=True):
            records = traits.traits == trait
            discount(records, A.indices[records], 1 / class_variance)
    return kept.clip(1e-6)
