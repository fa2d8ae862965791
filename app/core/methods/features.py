"""The two descriptions of an animal that learners work on, and Gaussian kernels over them."""

from functools import cached_property
from typing import Literal

import numpy as np

from app.core.methods.predictor import Gaussian, Part, Relatives
from app.core.relationships.reference import Reference

FeatureKind = Literal["markers", "relationships"]


class Features:
    """Training animals as their centred calls, or as their rows of G against one another.

    A kernel's `gamma` is relative to the mean squared distance between two of them. gamma = 0 is the linear kernel,
    scaled to a mean diagonal of about 1.
    """

    def __init__(self, reference: Reference, rows: np.ndarray, kind: FeatureKind) -> None:
        self.reference, self.rows, self.kind = reference, rows, kind

    @cached_property
    def G(self) -> np.ndarray:
        return self.reference.gram(self.rows)

    @cached_property
    def products(self) -> np.ndarray:
        return self.G if self.kind == "markers" else self.G @ self.G.T

    @cached_property
    def mean_square_distance(self) -> float:
        return max(2 * float(np.diag(self.products).mean() - self.products.mean(dtype=float)), 1e-9)

    def kernel(self, gamma: float) -> np.ndarray:
        """Return a new float32 kernel matrix among the training animals."""
        scale = (gamma or 1) / self.mean_square_distance
        K = self.products * (2 * scale)
        if gamma:
            lengths = np.diag(K) / 2
            K -= lengths
            K -= lengths[:, None]
            np.exp(K, out=K)
        return K

    def part(self, gamma: float, weights: np.ndarray) -> Part:
        """Return the part that evaluates `kernel(gamma) @ weights` for any animal."""
        basis = None if self.kind == "markers" else self.G
        if not gamma:
            return Relatives(self.rows, 2 / self.mean_square_distance * (weights if basis is None else basis @ weights))
        lengths = np.diag(self.products).astype(float)
        return Gaussian(self.rows, basis, lengths, gamma / self.mean_square_distance, weights)
