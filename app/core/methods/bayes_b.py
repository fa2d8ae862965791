"""BayesB (Meuwissen, Hayes and Goddard 2001)."""

import numpy as np
from pydantic import Field

from app.core.kernels.parallel import kernel
from app.core.methods.gibbs import PRIOR_FREEDOM, Prior, Sampler

PRIOR_COUNT = 10  # Markers' worth of belief in `share_with_effect`.
STRIDE = 8  # Markers without an effect are seldom visited, so one in this many gets a new scale in an iteration.


class BayesB(Sampler):
    """A marker has no effect with probability π, or else its own variance. π and the variances' scale are drawn."""

    share_with_effect: float = Field(0.05, gt=0, lt=1, description="The prior mean of 1 − π.")

    def start(self, n_markers: int, total: float) -> Prior:
        share = self.share_with_effect
        return Prior(np.array([1 - share, share]), np.array([0, total / (share * n_markers)]), np.ones(n_markers))

    def update(
        self, prior: Prior, total: float, effects: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> None:
        # A marker's variance is variances[1] × its scale, and scales are inverse χ² with a prior mean of 1.
        squares = _draw_scales(prior.scales, effects, prior.variances[1], rng)
        count = classes.sum()
        typical = total / (self.share_with_effect * len(effects))
        prior.variances[1] = (squares + 2 * typical) / rng.chisquare(count + 4)
        belief = PRIOR_COUNT * np.array([1 - self.share_with_effect, self.share_with_effect])
        prior.shares = rng.dirichlet(belief + np.array([len(effects) - count, count]))


@kernel
def _draw_scales(scales: np.ndarray, effects: np.ndarray, variance: float, rng: np.random.Generator) -> float:
    """Draw scales given their effects, in place, and return Σ effect² / scale."""
    squares = 0.0
    turn = rng.integers(0, STRIDE)
    for j, effect in enumerate(effects):
        if effect or j % STRIDE == turn:
            scales[j] = (PRIOR_FREEDOM - 2 + effect**2 / variance) / rng.chisquare(PRIOR_FREEDOM + (effect != 0))
            squares += effect**2 / scales[j]
    return squares
