"""The elastic net (Zou and Hastie 2005)."""

import numpy as np
from pydantic import Field

from app.core.kernels.parallel import kernel
from app.core.methods.columns import Columns, columns_of, dot, padded, subtract
from app.core.methods.descent import MAX_SWEEPS, descend, soft_threshold
from app.core.methods.features import Features
from app.core.methods.predictor import MarkerEffects, Predictor, Relatives
from app.core.methods.tuning import Path, Tuned, given_or


class ElasticNet(Tuned):
    """Minimises Σ weight·residual² / 2n + alpha·l1_ratio·|x|₁ + alpha·(1 − l1_ratio)·|x|² / 2, with an intercept."""

    alpha: float | None = Field(None, ge=1e-6, le=1e6)
    l1_ratio: float | None = Field(None, ge=1e-3, le=1)

    @property
    def needs_gram(self) -> bool:
        return self.features == "relationships"

    def grid(self, features: Features, y: np.ndarray, weights: np.ndarray) -> list[Path]:
        on_markers = self.features == "markers"
        z = features.reference.z
        gradient = z.take(features.rows).transposed_times(weights * y) if on_markers else features.G @ (weights * y)
        largest = max(abs(gradient).max() / len(y), 1e-6)  # The L1 penalty at which no effect is left.
        shares = np.geomspace(0.8, 0.05 if on_markers else 0.02, 8)
        return [
            [{"l1_ratio": ratio, "alpha": alpha} for alpha in given_or(self.alpha, largest * shares / ratio)]
            for ratio in given_or(self.l1_ratio, [0.02, 0.2, 0.8])
        ]

    def solve(self, features: Features, y: np.ndarray, weights: np.ndarray, path: Path) -> Predictor:
        penalties = [len(y) * p["alpha"] * np.array([p["l1_ratio"], 1 - p["l1_ratio"]]) for p in path]
        precision = 1e-4 if len(path) == 1 else 2e-2  # Relative to the L1 penalty. Ranking grid points needs less.
        solve = _on_markers if self.features == "markers" else _on_relationships
        return solve(features, y, weights, penalties, precision)


def _on_relationships(
    features: Features, y: np.ndarray, weights: np.ndarray, penalties: list[np.ndarray], precision: float
) -> Predictor:
    means = weights @ features.G / len(y)
    X = ((features.G - means) * np.sqrt(weights)[:, None]).astype(np.float32)
    H, c, x, solutions = X.T @ X, (np.sqrt(weights) * y) @ X, np.zeros(len(y)), []
    for l1, l2 in penalties:
        descend(H, c, l1, l2, np.full(len(y), np.inf), 0.0, precision * l1, x)
        solutions.append(x.copy())
    return Predictor(-np.array(solutions) @ means, [Relatives(features.rows, np.column_stack(solutions))])


def _on_markers(
    features: Features, y: np.ndarray, weights: np.ndarray, penalties: list[np.ndarray], precision: float
) -> Predictor:
    columns = columns_of(features.reference.z.take(features.rows), weights)
    residuals, x, solutions, shifts = padded(weights * y), np.zeros(len(columns.squares)), [], []
    for l1, l2 in penalties:
        shifts.append(_descend_on_markers(columns, residuals, l1, l2, precision * l1, x))
        solutions.append(x.copy())
    return Predictor(np.cumsum(shifts), [MarkerEffects(np.column_stack(solutions))])


@kernel
def _descend_on_markers(
    columns: Columns, residuals: np.ndarray, l1: float, l2: float, tolerance: float, x: np.ndarray
) -> float:
    """Update x and the weighted residuals in place, and return the change in the intercept.

    Sweeps visit only the nonzero effects until those settle, and then all again.
    """
    bits, centres, weights, squares = columns
    intercept, everything = 0.0, True
    for _ in range(MAX_SWEEPS):
        worst = 0.0
        for j in range(len(x)):
            if everything or x[j] != 0:
                curvature = squares[j] + l2 + 1e-12
                change = soft_threshold(dot(bits, j, centres[j], residuals) + squares[j] * x[j], l1) / curvature - x[j]
                if change != 0:
                    subtract(bits, j, centres[j], change, weights, residuals)
                    x[j], worst = x[j] + change, max(worst, abs(change) * curvature)
        shift = residuals.sum() / weights.sum()
        residuals -= shift * weights
        intercept += shift
        if everything and worst < tolerance:
            break
        everything = worst < tolerance
    return intercept
