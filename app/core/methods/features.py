"""The two descriptions of an animal that learners work on, and Gaussian kernels over them."""

from functools import cached_property
from typing import Literal

import numpy as np

from app.core.methods.predictor import Gaussian, Part, Relatives
from app.core.relationships.reference import Reference

FeatureKind = Literal["markers", "relationships"]

ALWAYS_EXACT = 4000  # Animals. So small a kernel is worth forming even where the reference holds no G.


class Features:
    """Training animals as their centred calls, or as their rows of G against one another.

    A kernel's `gamma` is relative to the mean squared distance between two of them. gamma = 0 is the linear kernel,
    scaled to a mean diagonal of about 1.
    """

    def __init__(self, reference: Reference, rows: np.ndarray, kind: FeatureKind) -> None:
        self.reference = reference
        self.rows = rows
        self.kind = kind

    @property
    def too_many(self) -> bool:
        """Whether the animals are too many for a kernel matrix, so that a `LowRankKernel` stands in for it."""
        return self.kind == "markers" and len(self.rows) > ALWAYS_EXACT and not self.reference.covers(self.rows)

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
        if gamma:
            lengths = np.diag(self.products).astype(float)
            return Gaussian(self.rows, basis, lengths, gamma / self.mean_square_distance, weights)
        if basis is not None:
            weights = basis @ weights
        return Relatives(self.rows, 2 / self.mean_square_distance * weights)
