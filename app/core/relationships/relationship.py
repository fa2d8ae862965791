"""A relationship matrix behind one interface, so that REML and the solvers need not know which it is."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from app.core.genotypes.centred import Centred
from app.core.relationships.cross import cross_product


class Relationship(Protocol):
    """K among some animals: symmetric, and in units of the genetic variance."""

    @property
    def matrix(self) -> np.ndarray | None:
        """K itself, where it is held."""

    def times(self, B: np.ndarray) -> np.ndarray:
        """Return KB, for B of shape (n_animals, k)."""


@dataclass(frozen=True, eq=False)
class Dense:
    matrix: np.ndarray

    def times(self, B: np.ndarray) -> np.ndarray:
        return (B.T.astype(self.matrix.dtype) @ self.matrix).T.astype(float)  # K is symmetric; this way is quicker.


class Genomic:
    """G = ZZ′ / scale, by two passes over the calls."""

    matrix = None

    def __init__(self, z: Centred) -> None:
        self.z = z
        self._last_cross: tuple[np.ndarray, np.ndarray] | None = None

    def times(self, B: np.ndarray) -> np.ndarray:
        return self.z.times(self.z.transposed_times(B)) / self.z.scale

    def cross(self, weights: np.ndarray) -> np.ndarray:
        """Return Z′ diag(weights) Z / scale. REML and reliabilities ask for it with weights in the same proportions."""
        relative = weights / weights.max()
        last = self._last_cross
        if last is None or not np.allclose(relative, last[0], rtol=1e-9, atol=0):
            last = self._last_cross = relative, cross_product(self.z, relative)
        return last[1] * np.float32(weights.max() / self.z.scale)
