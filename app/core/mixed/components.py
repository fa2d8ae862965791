"""Variance components by name, as users give and read them, and as the list of matrices that a fit works with."""

import numpy as np

from app.contracts.summaries import Covariances, Variances
from app.core.errors import InputError
from app.core.mixed.reml import Solution
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records


def as_covariances(given: Variances) -> Covariances:
    """Return one trait's variances as matrices of one entry."""
    permanent = given.permanent_environment
    return Covariances(
        genetic=[[given.genetic]],
        random={column: [[variance]] for column, variance in given.random.items()},
        permanent_environment=None if permanent is None else [[permanent]],
        residual=[[given.residual]],
    )


def term_matrices(given: Covariances, traits: Traits, places: list[int]) -> list[np.ndarray]:
    """Return each term's Σ. `places` says where each of the traits stands in the given matrices."""

    def among(matrix: list[list[float]] | np.ndarray, wanted: list[int]) -> np.ndarray:
        return np.array(matrix)[np.ix_(wanted, wanted)]

    matrices = [among(given.genetic, places)]
    for column in traits.random_columns:
        matrices.append(among(given.random[column], [places[trait] for trait in traits.having(column)]))
    permanent = np.array(given.permanent_environment or 0.0)
    if traits.repeated:
        return [*matrices, among(permanent, places), among(given.residual, places)]
    return [*matrices, among(permanent + given.residual, places)]  # With one record each, the two are one.


def named(traits: Traits, solution: Solution) -> Covariances:
    matrices = []
    for term, variance in zip(solution.terms, solution.variances, strict=True):
        matrix = np.zeros((len(traits.parts), len(traits.parts)))
        matrix[np.ix_(term.traits, term.traits)] = variance
        matrices.append(matrix.tolist())
    return Covariances(
        genetic=matrices[0],
        random=dict(zip(traits.random_columns, matrices[1:], strict=False)),
        permanent_environment=matrices[-2] if traits.repeated else None,
        residual=matrices[-1],
    )


def check_given(given: Variances, records: Records) -> None:
    """Refuse variances that do not fit the model's terms."""
    _check_terms("variances", as_covariances(given), Traits([records]))
    if not records.helpers:
        return
    if given.with_helpers is None:
        raise InputError(
            "With helper traits, `variances` needs `with_helpers` too, as a model trained with those helpers gives it. "
            "Or leave `variances` out to have them estimated."
        )
    _check_terms("variances.with_helpers", given.with_helpers, Traits([records, *records.helpers.values()]))


def _check_terms(field: str, given: Covariances, traits: Traits) -> None:
    if lacking := [column for column in traits.random_columns if column not in given.random]:
        raise InputError(f"`{field}.random` has no variance for the random effect {lacking[0]!r}. Add it.")
    if traits.repeated and given.permanent_environment is None:
        raise InputError(f"Animals have several records, so `{field}` needs `permanent_environment` too.")
    n = len(traits.parts)
    matrices = [given.genetic, given.residual, *given.random.values(), given.permanent_environment or given.genetic]
    if any(len(matrix) != n or any(len(row) != n for row in matrix) for matrix in matrices):
        raise InputError(f"Each matrix in `{field}` must be {n} by {n}: the trait first, then its helpers in order.")
    for matrix in term_matrices(given, traits, list(range(n))):
        if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix).min() <= 0:
            raise InputError(f"A matrix in `{field}` is not symmetric and positive definite: {matrix.tolist()}.")
