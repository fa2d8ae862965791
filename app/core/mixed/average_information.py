"""REML for any list of terms, by average information (Gilmour, Thompson and Cullis 1995).

With Vᵢ the derivative of V by one variance or covariance, the score is (y′PVᵢPy − tr PVᵢ) / 2 and the information
y′PVᵢPVⱼPy / 2. Small systems invert V. Large ones use conjugate gradients and estimate the traces from fixed probes.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize

from app.core.mixed.system import System

EXACT_SIZE = 2500
MAX_ROUNDS = 40
CONVERGED = 1e-4  # The gain in log-likelihood that one more round promises.

Solver = Callable[[np.ndarray], np.ndarray]


def fit_terms(system: System) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Return each term's Σ, the information matrix of their lower triangles, and Py."""
    unit = np.sum(system.residuals**2) / system.freedom
    typical_weight = np.mean(system.scaling**2)
    shares = [0.5 / (len(system.terms) - 1) / typical_weight] * (len(system.terms) - 1) + [0.5]
    variances = [unit * share * np.eye(len(term.designs)) for term, share in zip(system.terms, shares, strict=True)]
    floors = [1e-4 * variance for variance in variances[:-1]] + [1e-2 * variances[-1]]
    exact = system.has_matrices and len(system.y) <= EXACT_SIZE
    solver = _Inverse(system) if exact else _ConjugateGradients(system)
    stride, last_gain = 1.0, np.inf
    for round_ in range(MAX_ROUNDS):
        Py, traces, P_times = solver.at(variances)
        working = np.hstack(_derivatives_times(system, Py))
        information = working.T @ P_times(working) / 2
        information = (information + information.T) / 2
        proposal, gain = _newton_step(variances, floors, ((Py.T @ working)[0] - traces) / 2, information)
        if gain < (CONVERGED if exact else 100 * CONVERGED) or round_ == MAX_ROUNDS - 1:
            break
        stride, last_gain = stride / 2 if gain > last_gain else min(1.0, 1.5 * stride), gain  # Damps oscillation.
        variances = [old + stride * (new - old) for old, new in zip(variances, proposal, strict=True)]
    return variances, information, Py


def _pairs(n_traits: int) -> list[tuple[int, int]]:
    return list(zip(*np.tril_indices(n_traits), strict=True))


def _flat(matrices: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([matrix[np.tril_indices(len(matrix))] for matrix in matrices])


def _derivatives_times(system: System, B: np.ndarray) -> list[np.ndarray]:
    """Return VᵢB for each parameter."""
    products = []
    for term in system.terms:
        A, gathered = term.designs, term.gather(B)
        products += [A[s] @ gathered[t] + (A[t] @ gathered[s] if s != t else 0) for s, t in _pairs(len(A))]
    return products


def _newton_step(
    variances: list[np.ndarray], floors: list[np.ndarray], score: np.ndarray, information: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """Maximise the quadratic model over Σ = bound + RR′, the bound being a tenth of the way up from the floor.

    So every Σ stays positive definite, and one at its boundary does not hold back the others.
    """
    bounds = [floor + (variance - floor) / 10 for variance, floor in zip(variances, floors, strict=True)]
    roots = [np.sqrt(np.trace(variance)) * np.eye(len(variance)) for variance in variances]
    units = np.concatenate([np.full(len(_pairs(len(root))), root[0, 0]) for root in roots])
    ends, current = np.cumsum([len(_pairs(len(root))) for root in roots])[:-1], _flat(variances)

    def triangles(values: np.ndarray) -> list[np.ndarray]:
        matrices = [np.zeros_like(variance) for variance in variances]
        for matrix, part in zip(matrices, np.split(values, ends), strict=True):
            matrix[np.tril_indices(len(matrix))] = part
        return matrices

    def proposal(x: np.ndarray) -> list[np.ndarray]:
        return [bound + R @ R.T for bound, R in zip(bounds, triangles(x * units), strict=True)]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        step = _flat(proposal(x)) - current
        slopes = triangles(information @ step - score)
        gradient = _flat([(S + S.T) @ R for S, R in zip(slopes, triangles(x * units), strict=True)])
        return step @ information @ step / 2 - score @ step, gradient * units

    best = optimize.minimize(loss, 0.7 * _flat(roots) / units, jac=True, method="BFGS", options={"gtol": 1e-6})
    return proposal(best.x), -best.fun


class _Inverse:
    def __init__(self, system: System) -> None:
        self.system, self.X = system, system.X.toarray()
        blocks = [(s == t, term.dense(s, t)) for term in system.terms for s, t in _pairs(len(term.designs))]
        self.derivatives = np.array([block if diagonal else block + block.T for diagonal, block in blocks])

    def at(self, variances: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, Solver]:
        V = np.tensordot(_flat(variances), self.derivatives, 1)
        P = _inverse(V)
        PX = P @ self.X
        P -= PX @ np.linalg.solve(self.X.T @ PX, PX.T)
        return P @ self.system.y, np.tensordot(self.derivatives, P, 2), lambda B: P @ B


class _ConjugateGradients:
    def __init__(self, system: System) -> None:
        probes = system.probes()
        self.system, self.sides = system, np.hstack([system.residuals, probes])
        self.derivatives = _derivatives_times(system, probes)
        self.solutions = np.zeros_like(self.sides)

    def at(self, variances: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, Solver]:
        self.solutions = self._solve(variances, self.sides, self.solutions, 3e-4)
        traces = np.array([np.sum(self.solutions[:, 1:] * product) / product.shape[1] for product in self.derivatives])
        return self.solutions[:, :1], traces, lambda B: self._solve(variances, self.system.project(B), 0 * B, 1e-2)

    def _solve(self, variances: list[np.ndarray], B: np.ndarray, x: np.ndarray, tolerance: float) -> np.ndarray:
        """Solve MVMx = B for every column at once, starting from x. scipy's solver takes one column at a time."""

        def times(vectors: np.ndarray) -> np.ndarray:
            return self.system.project(self.system.covariance_times(variances, vectors))

        residual = B - times(x) if x.any() else B
        direction, squares, goal = residual, np.sum(residual**2, axis=0), tolerance**2 * np.sum(B**2, axis=0)
        for _ in range(len(B)):
            if (squares <= goal).all():
                break
            image = times(direction)
            step = squares / np.sum(direction * image, axis=0).clip(1e-300)
            x, residual = x + step * direction, residual - step * image
            previous, squares = squares, np.sum(residual**2, axis=0)
            direction = residual + squares / previous.clip(1e-300) * direction
        return x


def _inverse(V: np.ndarray) -> np.ndarray:
    factor = linalg.cholesky(V.T, lower=True, overwrite_a=True, check_finite=False)
    lower = linalg.lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    return lower + np.tril(lower, -1).T
