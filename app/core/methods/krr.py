"""Kernel ridge regression."""

import numpy as np
from pydantic import Field
from scipy import linalg

from app.core.methods.low_rank import LowRankKernel
from app.core.methods.predictor import Predictor
from app.core.methods.tuning import Path, Point, Problem, Solved, Tuned, given_or


class Krr(Tuned):
    """x = (K + alpha / weight)⁻¹y, and predictions are Kx."""

    gamma: float | None = Field(None, ge=0, le=100, description="Relative to the mean squared distance; 0 is linear.")
    alpha: float | None = Field(None, ge=1e-2, le=1e6)

    @property
    def additive(self) -> bool:
        return self.gamma == 0

    @property
    def uses_kernels(self) -> bool:
        return True

    def grid(self, problem: Problem) -> list[Path]:
        penalties = given_or(self.alpha, [30, 10, 3, 1, 0.3, 0.1, 0.03])
        return [
            [{"gamma": gamma, "alpha": alpha} for alpha in penalties]
            for gamma in given_or(self.gamma, [0, 0.25, 1, 2.5])
        ]

    def solve(self, problem: Problem, point: Point) -> Solved:
        if not problem.features.too_many:
            return super().solve(problem, point)
        K = LowRankKernel(problem.features, point["gamma"])
        ridge = point["alpha"] / problem.weights
        return Solved(*K.solve(problem.y, ridge=ridge, l1=0.0, bounds=np.full(len(ridge), np.inf)))

    def solve_path(self, problem: Problem, path: Path) -> Solved:
        gamma = path[0]["gamma"]
        K = problem.features.kernel(gamma)
        solutions = []
        for point in path:
            V = K.copy()
            V[np.diag_indices_from(V)] += point["alpha"] / problem.weights
            factor = linalg.cho_factor(V.T, lower=True, overwrite_a=True, check_finite=False)
            solutions.append(linalg.cho_solve(factor, problem.y.astype(np.float32), check_finite=False))
        part = problem.features.part(gamma, np.column_stack(solutions).astype(float))
        return Solved(Predictor(np.zeros(len(path)), [part]), converged=True)
