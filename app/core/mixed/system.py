"""The linear mixed model y = Xb + Σ random terms, and the operations that every way of fitting it needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import linalg, sparse

from app.core.errors import InputError
from app.core.genotypes.centred import Centred
from app.core.phenotypes.records import incidence


def added(arrays: Iterable[Any]) -> Any:
    """Sum one or more arrays, dense or sparse; one alone is not copied."""
    return reduce(add, arrays)


@dataclass(frozen=True, eq=False)
class Term:
    """A random term with covariance Σₛₜ Σ[s, t] · AₛKAₜ′, whose Σ is to be estimated.

    There is one design A of shape (n_records, n_levels) for each trait. K is a matrix, the G that centred calls imply,
    or None for the identity.
    """

    designs: list[sparse.csr_array]
    K: np.ndarray | Centred | None = None

    @classmethod
    def residual(cls, weights: np.ndarray) -> "Term":
        return cls([incidence(np.arange(len(weights)), len(weights), weights**-0.5)])

    def gather(self, B: np.ndarray) -> list[np.ndarray]:
        """Return KAₜ′B for each trait."""
        levels = np.hstack([A.T @ B for A in self.designs])
        if isinstance(self.K, Centred):
            levels = self.K.times(self.K.transposed_times(levels)) / self.K.scale
        elif self.K is not None:
            levels = (levels.T.astype(self.K.dtype) @ self.K).T.astype(float)  # K is symmetric; this way is quicker.
        return np.hsplit(levels, len(self.designs))

    def times(self, variance: np.ndarray, B: np.ndarray) -> np.ndarray:
        """Return the term's covariance, given Σ, times B."""
        gathered = self.gather(B)
        return added(
            A @ added(v * g for v, g in zip(variance[s], gathered, strict=True)) for s, A in enumerate(self.designs)
        )

    def dense(self, s: int = 0, t: int = 0) -> np.ndarray:
        """Return AₛKAₜ′."""
        if self.K is None:
            return (self.designs[s] @ self.designs[t].T).toarray()
        return self.designs[s] @ (self.designs[t] @ self.K).T


class System:
    """The model with each record scaled to unit residual variance, and X reduced to independent columns.

    REML works with what is left of y once X is projected out: M = I − X(X′X)⁻¹X′.
    """

    def __init__(self, y: np.ndarray, X: sparse.csr_array, terms: list[Term]) -> None:
        self.scaling = sum((A * A).sum(axis=1) for A in terms[-1].designs) ** -0.5
        scale = sparse.diags_array(self.scaling)
        self.terms = [Term([(scale @ A).tocsr() for A in term.designs], term.K) for term in terms]
        self.y, scaled = (self.scaling * y)[:, None], (scale @ X).tocsc()
        self.columns, self._factor = _independent_columns((scaled.T @ scaled).toarray())
        self.X = scaled[:, self.columns].tocsr()
        self.freedom = len(y) - len(self.columns)
        self.residuals = self.project(self.y)
        if self.freedom < 2 or np.sum(self.residuals**2) <= 1e-18 * np.sum(self.y**2):
            raise InputError(
                f"Nothing is left to learn from {len(y)} records once the mean and the fixed effects are fitted: the "
                "trait is constant within their classes. Use fewer fixed effects, or declare small classes as random."
            )

    @property
    def has_matrices(self) -> bool:
        return not any(isinstance(term.K, Centred) for term in self.terms)

    def regress(self, B: np.ndarray) -> np.ndarray:
        """Return (X′X)⁻¹X′B."""
        return linalg.cho_solve((self._factor, True), self.X.T @ B, check_finite=False)

    def project(self, B: np.ndarray) -> np.ndarray:
        return B - self.X @ self.regress(B)

    def covariance_times(self, variances: list[np.ndarray], B: np.ndarray) -> np.ndarray:
        return added(term.times(variance, B) for term, variance in zip(self.terms, variances, strict=True))

    def probes(self) -> np.ndarray:
        """Return projected random signs u, for which u′Au estimates the trace of MA (Hutchinson 1990).

        Their error is a fifth of REML's own sampling error or less. With y they fill whole vectors of 16.
        """
        n_probes = 31 if self.has_matrices else 15
        return self.project(np.random.default_rng(0).choice([-1.0, 1.0], (len(self.y), n_probes)))


def _independent_columns(XtX: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a largest independent set of columns, earlier ones winning ties, and the Cholesky factor of their X′X."""
    lengths = np.sqrt(np.diag(XtX)).clip(1e-150) * np.linspace(1, 1.001, len(XtX))
    factor, pivots, rank, _ = linalg.lapack.dpstrf(XtX / lengths / lengths[:, None], tol=1e-10, lower=1)
    columns = pivots[:rank] - 1
    return columns, np.asfortranarray(np.tril(factor[:rank, :rank]) * lengths[columns, None])
