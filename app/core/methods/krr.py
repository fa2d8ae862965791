"""Kernel ridge regression."""

import numpy as np
from pydantic import Field
from scipy import linalg

from app.core.methods.features import Features
from app.core.methods.predictor import Predictor
from app.core.methods.tuning import Path, Tuned, given_or


class Krr(Tuned):
    """x = (K + alpha / weight)⁻¹y, and predictions are Kx."""

    gamma: float | None = Field(None, ge=0, le=100, description="Relative to the mean squared distance; 0 is linear.")
    alpha: float | None = Field(None, ge=1e-2, le=1e6)

    @property
    def additive(self) -> bool:
        return self.gamma == 0

    def grid(self, features: Features, y: np.ndarray, weights: np.ndarray) -> list[Path]:
        penalties = given_or(self.alpha, [30, 10, 3, 1, 0.3, 0.1, 0.03])
        return [[{"gamma": g, "alpha": a} for a in penalties] for g in given_or(self.gamma, [0, 0.25, 1, 2.5])]

    def solve(self, features: Features, y: np.ndarray, weights: np.ndarray, path: Path) -> Predictor:
        K, solutions = features.kernel(path[0]["gamma"]), []
        for point in path:
            V = K.copy()
            V[np.diag_indices_from(V)] += point["alpha"] / weights
            factor = linalg.cho_factor(V.T, lower=True, overwrite_a=True, check_finite=False)
            solutions.append(linalg.cho_solve(factor, y.astype(np.float32), check_finite=False))
        return Predictor(
            np.zeros(len(path)), [features.part(path[0]["gamma"], np.column_stack(solutions).astype(float))]
        )
