"""Ways to apply P = V⁻¹ − V⁻¹X(X′V⁻¹X)⁻¹X′V⁻¹: small systems invert V, and large ones use conjugate gradients.

Vᵢ is the derivative of V by one variance or covariance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from app.core.kernels import conjugate_gradients
from app.core.mixed.fixed import independent_columns
from app.core.mixed.system import System, added, lower_triangles

SOLVED = 1e-5  # The relative residual of a final solution. The error in fitted values is no larger.
ROUGH = 3e-3  # That of a trial, whose held-out predictions only weigh one method against another.


class Products(NamedTuple):
    """What a round of REML needs at given variances."""

    Py: np.ndarray
    traces: np.ndarray  # tr PVᵢ for each parameter.
    P_times: Callable[[np.ndarray], np.ndarray]


class Inverse:
    def __init__(self, system: System) -> None:
        self.system = system
        self.X = system.fixed.X.toarray()
        self.patterns = [term.dense() for term in system.terms]
        self.places = [term.places for term in system.terms]

    def at(self, variances: list[np.ndarray]) -> Products:
        V = np.zeros_like(self.patterns[-1])
        for variance, pattern, places in zip(variances, self.patterns, self.places, strict=True):
            V += pattern * (variance if len(variance) == 1 else variance[places][:, places])
        P = _projector(V, self.X)
        traces = []
        for variance, pattern, places in zip(variances, self.patterns, self.places, strict=True):
            by_trait = np.eye(len(variance))[places]
            blocks = by_trait.T @ (P * pattern) @ by_trait
            traces.append(blocks * (2 - np.eye(len(variance))))  # A covariance stands in two blocks of V.
        return Products(P @ self.system.y, lower_triangles(traces), lambda B: P @ B)


class InverseInSpan:
    """For one trait with more records than levels, as when records repeat.

    Outside the span of the designs, records are pure residual. So V is inverted only in an orthonormal basis U of that.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        designs = [term.designs[0] for term in system.terms[:-1]]
        W = sparse.hstack([system.fixed.X, *designs], format="csc")
        kept, self.root = independent_columns((W.T @ W).toarray())
        self.W = W[:, kept]  # U = W root′⁻¹
        self.X = self._into_span(system.fixed.X)
        self.patterns = []
        for term, design in zip(system.terms[:-1], designs, strict=True):
            A = self._into_span(design)
            self.patterns.append(A @ A.T if term.K is None else A @ term.K.matrix @ A.T)
        self.patterns.append(np.eye(len(kept)))

    @staticmethod
    def n_levels(system: System) -> int:
        """Return a bound on the span's size. A permanent environment adds nothing to the animals' own."""
        designs = [term.designs[0] for term in system.terms[:-1]]
        others = [A for A in designs[1:] if A.shape != designs[0].shape or (designs[0] != A).nnz]
        return system.fixed.X.shape[1] + sum(A.shape[1] for A in [designs[0], *others])

    def at(self, variances: list[np.ndarray]) -> Products:
        V = added(variance * pattern for variance, pattern in zip(variances, self.patterns, strict=True))
        P = _projector(V, self.X)
        residual_variance = variances[-1].item()

        def P_times(B: np.ndarray) -> np.ndarray:
            inside = self._into_span(B)
            change = linalg.solve_triangular(self.root, P @ inside - inside / residual_variance, lower=True, trans="T")
            return B / residual_variance + self.W @ change

        traces = np.array([np.sum(P * pattern) for pattern in self.patterns])
        traces[-1] += (len(self.system.y) - len(P)) / residual_variance
        return Products(P_times(self.system.y), traces, P_times)

    def _into_span(self, B: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Return U′B."""
        products = self.W.T @ B
        return linalg.solve_triangular(self.root, products.toarray() if sparse.issparse(B) else products, lower=True)


class Iteration:
    """Estimates the traces from fixed probes, and starts each round from the last one's solutions."""

    def __init__(self, system: System) -> None:
        probes = system.probes()
        self.system = system
        self.sides = np.hstack([system.residuals, probes])
        self.derivatives = derivatives_times(system, probes)
        self.solutions: np.ndarray | None = None

    def at(self, variances: list[np.ndarray]) -> Products:
        self.solutions = solve(self.system, variances, self.sides, tolerance=3e-4, start=self.solutions)[0]
        Py, probed = np.hsplit(self.solutions, [1])
        traces = np.array([np.sum(probed * product) / probed.shape[1] for product in self.derivatives])
        return Products(Py, traces, lambda B: solve(self.system, variances, self.system.project(B), tolerance=1e-2)[0])


def solve(
    system: System, variances: list[np.ndarray], B: np.ndarray, *, tolerance: float, start: np.ndarray | None = None
) -> tuple[np.ndarray, bool]:
    """Return PB for B = MB, by solving MVMx = B, and whether the solver converged."""

    def times(vectors: np.ndarray) -> np.ndarray:
        return system.project(system.covariance_times(variances, vectors))

    return conjugate_gradients.solve(times, B, tolerance=tolerance, start=start)


def derivatives_times(system: System, B: np.ndarray) -> list[np.ndarray]:
    """Return VᵢB for each parameter."""
    products = []
    for term in system.terms:
        gathered = term.gather(B)
        for s, t in zip(*np.tril_indices(len(term.designs)), strict=True):
            product = term.designs[s] @ gathered[t]
            if s != t:
                product += term.designs[t] @ gathered[s]
            products.append(product)
    return products


def _projector(V: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return P. V is overwritten."""
    factor = linalg.cholesky(V.T, lower=True, overwrite_a=True, check_finite=False)
    lower = linalg.lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    P = lower + np.tril(lower, -1).T
    PX = P @ X
    P -= PX @ np.linalg.solve(X.T @ PX, PX.T)
    return P
