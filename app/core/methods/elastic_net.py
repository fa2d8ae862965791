"""The elastic net (Zou and Hastie 2005)."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.core.kernels.parallel import kernel
from app.core.methods import descent
from app.core.methods.columns import Columns, columns_of, dot, padded, subtract
from app.core.methods.descent import shuffle, soft_threshold
from app.core.methods.predictor import MarkerEffects, Predictor, Relatives
from app.core.methods.tuning import Path, Problem, Solved, Tuned, given_or


class Penalty(NamedTuple):
    """On the sum of squares, not on its mean."""

    l1: float
    l2: float
    tolerance: float


class ElasticNet(Tuned):
    """Minimises Σ weight·residual² / 2n + alpha·l1_ratio·|x|₁ + alpha·(1 − l1_ratio)·|x|² / 2, with an intercept."""

    alpha: float | None = Field(None, ge=1e-6, le=1e6)
    l1_ratio: float | None = Field(None, ge=1e-3, le=1)

    def grid(self, problem: Problem) -> list[Path]:
        features = problem.features
        weighted = problem.weights * problem.y
        if self.features == "markers":
            gradient = features.reference.z.take(features.rows).transposed_times(weighted)
            shares = np.geomspace(0.8, 0.05, 8)
        else:
            gradient = features.G @ weighted
            shares = np.geomspace(0.8, 0.02, 8)
        largest = max(abs(gradient).max() / len(weighted), 1e-6)  # The L1 penalty at which no effect is left.
        return [
            [{"l1_ratio": ratio, "alpha": alpha} for alpha in given_or(self.alpha, largest * shares / ratio)]
            for ratio in given_or(self.l1_ratio, [0.02, 0.2, 0.8])
        ]

    def solve_path(self, problem: Problem, path: Path) -> Solved:
        precision = 1e-4 if len(path) == 1 else 2e-2  # Relative to the L1 penalty. Ranking grid points needs less.
        penalties = []
        for point in path:
            strength = len(problem.y) * point["alpha"]
            l1 = strength * point["l1_ratio"]
            penalties.append(Penalty(l1, strength - l1, precision * l1))
        if self.features == "markers":
            return _on_markers(problem, penalties)
        return _on_relationships(problem, penalties)


def _on_relationships(problem: Problem, penalties: list[Penalty]) -> Solved:
    G = problem.features.G
    roots = np.sqrt(problem.weights)
    means = problem.weights @ G / len(G)
    X = ((G - means) * roots[:, None]).astype(np.float32)
    H = X.T @ X
    c = (roots * problem.y) @ X
    unbounded = np.full(len(G), np.inf)
    x = np.zeros(len(G))
    solutions = []
    for l1, l2, tolerance in penalties:
        _, converged = descent.descend(H, c, l1, l2, unbounded, 0.0, tolerance, descent.MAX_SWEEPS, x)
        solutions.append(x.copy())
    weights = np.column_stack(solutions)
    return Solved(Predictor(-means @ weights, [Relatives(problem.features.rows, weights)]), converged)


def _on_markers(problem: Problem, penalties: list[Penalty]) -> Solved:
    z = problem.features.reference.z.take(problem.features.rows)
    columns = columns_of(z, problem.weights)
    residuals = padded(problem.weights * problem.y)
    x = np.zeros(z.n_markers)
    solutions = []
    shifts = []
    for penalty in penalties:
        shift, converged = _descend_on_markers(columns, residuals, penalty, descent.MAX_SWEEPS, x)
        shifts.append(shift)
        solutions.append(x.copy())
    return Solved(Predictor(np.cumsum(shifts), [MarkerEffects(np.column_stack(solutions))]), converged)


@kernel
def _descend_on_markers(
    columns: Columns, residuals: np.ndarray, penalty: Penalty, max_sweeps: int, x: np.ndarray
) -> tuple[float, bool]:
    """Update x and the weighted residuals in place. Return the change in the intercept, and whether x converged.

    Sweeps visit only the nonzero effects until those settle, and then all again.
    """
    bits, centres, weights, squares = columns
    l1, l2, tolerance = penalty
    state = 1
    intercept = 0.0
    everything = True
    for _ in range(max_sweeps):
        worst = 0.0
        order = np.arange(len(x)) if everything else np.flatnonzero(x)
        state = shuffle(order, state)
        for j in order:
            curvature = squares[j] + l2 + 1e-12
            change = soft_threshold(dot(bits, j, centres[j], residuals) + squares[j] * x[j], l1) / curvature - x[j]
            size = abs(change) * curvature
            if size > tolerance / 4:
                subtract(bits, j, centres[j], change, weights, residuals)
                x[j] += change
                worst = max(worst, size)
        shift = residuals.sum() / weights.sum()
        residuals -= shift * weights
        intercept += shift
        if everything and worst < tolerance:
            return intercept, True
        everything = worst < tolerance
    return intercept, False
