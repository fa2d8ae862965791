"""ε-insensitive support vector regression with a Gaussian kernel."""

import numpy as np
from pydantic import Field

from app.core.methods.descent import descend
from app.core.methods.features import Features
from app.core.methods.predictor import Predictor
from app.core.methods.tuning import Path, Tuned, given_or


class Svr(Tuned):
    """Solves the dual, min x′Kx/2 − y′x + ε|x|₁ with |xᵢ| ≤ C·weightᵢ and Σx = 0 (Smola and Schölkopf 2004)."""

    gamma: float | None = Field(None, gt=0, le=100, description="Relative to the mean squared distance.")
    C: float | None = Field(None, ge=1e-4, le=1e4)
    epsilon: float | None = Field(None, ge=0, le=2)

    @property
    def additive(self) -> bool:
        return False

    def grid(self, features: Features, y: np.ndarray, weights: np.ndarray) -> list[Path]:
        costs, tubes = given_or(self.C, [0.1, 0.3, 1, 3, 10]), given_or(self.epsilon, [0.5, 0.1])
        return [
            [{"gamma": gamma, "C": C, "epsilon": epsilon} for C in costs for epsilon in tubes]
            for gamma in given_or(self.gamma, [0.25, 1, 2.5])
        ]

    def solve(self, features: Features, y: np.ndarray, weights: np.ndarray, path: Path) -> Predictor:
        K = features.kernel(path[0]["gamma"])
        means = K.mean(axis=0)
        K -= means  # Centring changes nothing where Σx = 0, and removes the direction that slows descent most.
        K -= (means - means.mean())[:, None]
        x, solutions, intercepts = np.zeros(len(y)), [], []
        tolerance = 1e-4 if len(path) == 1 else 1e-2  # Ranking grid points needs less precision.
        for point in path:
            pull = 0.05 * float(np.diag(K).mean()) + 1 / (point["C"] * len(y))
            multiplier = descend(K, y, point["epsilon"], 0.0, point["C"] * weights, pull, tolerance, x)
            solutions.append(x - x.mean())
            intercepts.append(multiplier - means @ solutions[-1])
        return Predictor(np.array(intercepts), [features.part(path[0]["gamma"], np.column_stack(solutions))])
