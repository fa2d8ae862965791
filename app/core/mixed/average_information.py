"""REML for any list of terms, by average information (Gilmour, Thompson and Cullis 1995).

With Vᵢ the derivative of V by one variance or covariance, the score is (y′PVᵢPy − tr PVᵢ) / 2 and the information
y′PVᵢPVⱼPy / 2.
"""

import numpy as np
from scipy import optimize

from app.core.mixed.solvers import Inverse, InverseInSpan, Iteration, derivatives_times
from app.core.mixed.system import Estimate, System, Term, lower_triangles

EXACT_SIZE = 2500
MAX_ROUNDS = 40
CONVERGED = 1e-4  # The gain in log-likelihood that one more round promises.
# At the last round a gain under this still counts as converged: it is a step of under half a standard error.
NEGLIGIBLE = 0.1


def fit_terms(system: System) -> Estimate:
    variances = [_start(term, 0.5 / (len(system.terms) - 1)) for term in system.terms[:-1]]
    variances.append(_start(system.terms[-1], 0.5))
    floors = [1e-4 * variance for variance in variances[:-1]] + [1e-2 * variances[-1]]
    solver = _solver(system)
    exact = not isinstance(solver, Iteration)
    stride = 1.0
    last_gain = np.inf
    for round_ in range(MAX_ROUNDS):
        Py, traces, P_times = solver.at(variances)
        working = np.hstack(derivatives_times(system, Py))
        information = working.T @ P_times(working) / 2
        information = (information + information.T) / 2
        score = (Py[:, 0] @ working - traces) / 2
        proposal, gain = _newton_step(variances, floors, score, information)
        if gain < (CONVERGED if exact else 100 * CONVERGED) or round_ == MAX_ROUNDS - 1:
            break
        stride = stride / 2 if gain > last_gain else min(1.0, 1.5 * stride)  # Damps oscillation.
        last_gain = gain
        variances = [old + stride * (new - old) for old, new in zip(variances, proposal, strict=True)]
    return Estimate(variances, information, Py, converged=gain < NEGLIGIBLE)


def _solver(system: System) -> Inverse | InverseInSpan | Iteration:
    n_records = len(system.y)
    if not system.has_matrices:
        return Iteration(system)
    if len(system.units) == 1 and InverseInSpan.n_levels(system) <= min(EXACT_SIZE, 0.7 * n_records):
        return InverseInSpan(system)
    return Inverse(system) if n_records <= EXACT_SIZE else Iteration(system)


def _start(term: Term, share: float) -> np.ndarray:
    """Return the Σ with which a term explains that share of each trait's variance."""
    return np.diag([share / np.mean(A.data[A.data != 0] ** 2) for A in term.designs])


def _newton_step(
    variances: list[np.ndarray], floors: list[np.ndarray], score: np.ndarray, information: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """Maximise the quadratic model over Σ = bound + RR′, the bound being a tenth of the way up from the floor.

    So every Σ stays positive definite, and one at its boundary does not hold back the others.
    """
    bounds = [floor + (variance - floor) / 10 for variance, floor in zip(variances, floors, strict=True)]
    current = lower_triangles(variances)
    units = lower_triangles([np.full_like(variance, np.sqrt(np.trace(variance))) for variance in variances])
    ends = np.cumsum([len(variance) * (len(variance) + 1) // 2 for variance in variances])[:-1]

    def triangles(values: np.ndarray) -> list[np.ndarray]:
        matrices = [np.zeros_like(variance) for variance in variances]
        for matrix, part in zip(matrices, np.split(values, ends), strict=True):
            matrix[np.tril_indices(len(matrix))] = part
        return matrices

    def proposal(x: np.ndarray) -> list[np.ndarray]:
        return [bound + R @ R.T for bound, R in zip(bounds, triangles(x * units), strict=True)]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        step = lower_triangles(proposal(x)) - current
        slopes = triangles(information @ step - score)
        gradient = lower_triangles([(S + S.T) @ R for S, R in zip(slopes, triangles(x * units), strict=True)])
        return step @ information @ step / 2 - score @ step, gradient * units

    start = 0.7 * lower_triangles([np.eye(len(variance)) for variance in variances])
    best = optimize.minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-6})
    return proposal(best.x), -best.fun
