"""BayesR (Erbe et al. 2012)."""

import numpy as np

from app.core.methods.gibbs import Prior, Sampler

CLASSES = np.array([0, 1e-4, 1e-3, 1e-2])  # An effect's variance, as a share of the genetic variance.


class BayesR(Sampler):
    """Effects come from a spike at 0 or one of three normals. The classes' shares and common scale are drawn."""

    def start(self, n_markers: int, total: float) -> Prior:
        shares = np.minimum(np.array([0.6, 0.25, 0.15]) / (CLASSES[1:] * n_markers), 0.3)
        return Prior(np.r_[1 - shares.sum(), shares], total * CLASSES, np.ones(n_markers))

    def update(
        self, prior: Prior, total: float, effects: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> None:
        counts = np.bincount(classes, minlength=len(CLASSES))
        squares = np.bincount(classes, effects**2, len(CLASSES))[1:] @ (1 / CLASSES[1:])
        prior.variances = CLASSES * (squares + 2 * total) / rng.chisquare(counts[1:].sum() + 4)
        prior.shares = rng.dirichlet(counts + 1.0)
