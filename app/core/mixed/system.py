"""The linear mixed model y = Xb + Σ random terms, and the operations that every way of fitting it needs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from app.core.errors import InputError
from app.core.mixed.fixed import FixedDesign, LeastSquares
from app.core.phenotypes.records import incidence
from app.core.relationships.relationship import Relationship

MANY_RECORDS = 200_000


def added(arrays: Iterable[Any]) -> Any:
    """Sum one or more arrays, dense or sparse; one alone is not copied."""
    return reduce(add, arrays)


@dataclass(frozen=True, eq=False)
class Term:
    """A random term with covariance Σₛₜ Σ[s, t] · AₛKAₜ′, whose Σ is to be estimated.

    There is one design A of shape (n_records, n_levels) for each of its `traits`. K is None for the identity.
    """

    designs: list[sparse.csr_array]
    K: Relationship | None = None
    traits: tuple[int, ...] = (0,)

    @classmethod
    def residual(cls, weights: np.ndarray) -> "Term":
        return cls([incidence(np.arange(len(weights)), len(weights), weights**-0.5)])

    @property
    def places(self) -> np.ndarray:
        """For each record, which of the designs it is in; 0 if in none."""
        return np.argmax([abs(A).sum(axis=1) for A in self.designs], axis=0)

    def gather(self, B: np.ndarray) -> list[np.ndarray]:
        """Return KAₜ′B for each trait."""
        levels = np.hstack([A.T @ B for A in self.designs])
        if self.K is not None:
            levels = self.K.times(levels)
        return np.hsplit(levels, len(self.designs))

    def times(self, variance: np.ndarray, B: np.ndarray) -> np.ndarray:
        """Return the term's covariance, given Σ, times B."""
        gathered = self.gather(B)
        mixed = (added(v * levels for v, levels in zip(row, gathered, strict=True)) for row in variance)
        return added(A @ levels for A, levels in zip(self.designs, mixed, strict=True))

    def dense(self) -> np.ndarray:
        """Return the term's covariance if Σ were all ones."""
        A = added(self.designs)
        if self.K is None:
            return (A @ A.T).toarray()
        return A @ (A @ self.K.matrix).T


class System:
    """The model with each record scaled for its weight, and each trait by its `units` to a variance near 1.

    REML works with what is left of y once X is projected out: M = I − X(X′X)⁻¹X′. The last term is the residual.
    """

    def __init__(self, y: np.ndarray, fixed: FixedDesign, terms: list[Term]) -> None:
        self.scaling = added((A * A).sum(axis=1) for A in terms[-1].designs) ** -0.5
        scale = sparse.diags_array(self.scaling)
        self.terms = [replace(term, designs=[(scale @ A).tocsr() for A in term.designs]) for term in terms]
        self.fixed = LeastSquares((scale @ fixed.X).tocsr(), fixed.absorbed)
        self.freedom = len(y) - len(self.fixed.columns)
        weighted = (self.scaling * y)[:, None]
        residuals = self.project(weighted)
        self.traits = terms[-1].places
        squares = np.bincount(self.traits, residuals[:, 0] ** 2)
        if self.freedom < 2 or (squares <= 1e-18 * np.bincount(self.traits, weighted[:, 0] ** 2)).any():
            raise InputError(
                f"Nothing is left to learn from {len(y)} records once the mean and the fixed effects are fitted: the "
                "trait is constant within their classes. Use fewer fixed effects, or declare small classes as random."
            )
        self.units = np.sqrt(squares / np.bincount(self.traits) * len(y) / self.freedom)
        self.y = weighted / self.units[self.traits, None]
        self.residuals = residuals / self.units[self.traits, None]

    @property
    def has_matrices(self) -> bool:
        return all(term.K is None or term.K.matrix is not None for term in self.terms)

    @property
    def variance_units(self) -> list[np.ndarray]:
        """What turns each term's Σ here into the traits' own units."""
        return [np.outer(self.units[list(term.traits)], self.units[list(term.traits)]) for term in self.terms]

    def project(self, B: np.ndarray) -> np.ndarray:
        return self.fixed.project(B)

    def covariance_times(self, variances: list[np.ndarray], B: np.ndarray) -> np.ndarray:
        return added(term.times(variance, B) for term, variance in zip(self.terms, variances, strict=True))

    def probes(self) -> np.ndarray:
        """Return projected random signs u, for which u′Au estimates the trace of MA (Hutchinson 1990)."""
        shape = len(self.y), n_probes(len(self.y), has_matrices=self.has_matrices)
        return self.project(np.random.default_rng(0).choice([-1.0, 1.0], shape))


def n_probes(n_records: int, *, has_matrices: bool) -> int:
    """k probes add 1 / k to the variance of REML's estimates, which hardly vary when records are many.

    With y, 15 or 31 fill whole vectors of 16.
    """
    if n_records > MANY_RECORDS:
        return 3
    return 31 if has_matrices else 15


def lower_triangles(matrices: list[np.ndarray]) -> np.ndarray:
    """Return the parameters in the terms' Σ as one vector."""
    return np.concatenate([matrix[np.tril_indices(len(matrix))] for matrix in matrices])


@dataclass(frozen=True, eq=False)
class Estimate:
    """What a way of fitting a system returns, in the system's units."""

    variances: list[np.ndarray]
    information: np.ndarray  # Of their lower triangles.
    Py: np.ndarray  # (n_records, 1)
    converged: bool
