"""ε-insensitive support vector regression."""

import numpy as np
from pydantic import Field

from app.core.methods import descent
from app.core.methods.low_rank import LowRankKernel
from app.core.methods.predictor import Predictor
from app.core.methods.tuning import Path, Point, Problem, Solved, Tuned, given_or


class Svr(Tuned):
    """Solves the dual, min x′Kx/2 − y′x + ε|x|₁ with |xᵢ| ≤ C·weightᵢ and Σx = 0 (Smola and Schölkopf 2004)."""

    gamma: float | None = Field(None, ge=0, le=100, description="Relative to the mean squared distance; 0 is linear.")
    C: float | None = Field(None, ge=1e-4, le=1e4)
    epsilon: float | None = Field(None, ge=0, le=2)

    @property
    def additive(self) -> bool:
        return self.gamma == 0

    @property
    def uses_kernels(self) -> bool:
        return True

    def grid(self, problem: Problem) -> list[Path]:
        costs = given_or(self.C, [0.03, 0.1, 0.3, 1] if self.additive else [0.1, 0.3, 1, 3, 10])
        tubes = given_or(self.epsilon, [0.5, 0.1])
        return [
            [{"gamma": gamma, "C": C, "epsilon": epsilon} for C in costs for epsilon in tubes]
            for gamma in given_or(self.gamma, [0.25, 1, 2.5])
        ]

    def solve(self, problem: Problem, point: Point) -> Solved:
        if not problem.features.too_many:
            return super().solve(problem, point)
        K = LowRankKernel(problem.features, point["gamma"])
        bounds = point["C"] * problem.weights
        return Solved(*K.solve(problem.y, ridge=np.zeros(len(bounds)), l1=point["epsilon"], bounds=bounds))

    def solve_path(self, problem: Problem, path: Path) -> Solved:
        gamma = path[0]["gamma"]
        K = problem.features.kernel(gamma)
        means = K.mean(axis=0)
        K -= means  # Centring changes nothing where Σx = 0, and removes the direction that slows descent most.
        K -= (means - means.mean())[:, None]
        tolerance = 1e-4 if len(path) == 1 else 1e-2  # Ranking grid points needs less precision.
        x = np.zeros(len(K))
        solutions = []
        intercepts = []
        for point in path:
            pull = 0.05 * float(np.diag(K).mean()) + 1 / (point["C"] * len(K))
            bounds = point["C"] * problem.weights
            multiplier, converged = descent.descend(
                K, problem.y, point["epsilon"], 0.0, bounds, pull, tolerance, descent.MAX_SWEEPS, x
            )
            solutions.append(x - x.mean())
            intercepts.append(multiplier - means @ solutions[-1])
        part = problem.features.part(gamma, np.column_stack(solutions))
        return Solved(Predictor(np.array(intercepts), [part]), converged)
