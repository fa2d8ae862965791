"""A relationship matrix behind one interface, so that REML and the solvers need not know which it is."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from app.core.genotypes.centred import Centred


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


@dataclass(frozen=True, eq=False)
class Genomic:
    """G = ZZ′ / scale, by two passes over the calls."""

    z: Centred
    matrix: None = None

    def times(self, B: np.ndarray) -> np.ndarray:
        return self.z.times(self.z.transposed_times(B)) / self.z.scale
