"""The phased reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.genotypes import packed
from app.core.imputation.donors import BARRED, WORD
from app.core.imputation.genetic_map import GeneticMap
from app.core.kernels.parallel import aligned_zeros
from app.core.kernels.simd import LANES

BLOCK = 0.07  # Morgans over which the donors stay the same.


@dataclass(frozen=True, eq=False)
class Chromosome:
    columns: np.ndarray  # Its markers, in order.
    morgans: np.ndarray
    tiles: np.ndarray  # See `donors`.

    @property
    def block_words(self) -> int:
        return max(1, round(BLOCK * self.tiles.shape[1] / max(float(np.ptp(self.morgans)), BLOCK)))

    def calls_of(self, calls: np.ndarray) -> np.ndarray:
        """Return packed calls at this chromosome's markers as uint32 words, the padding being no-calls."""
        columns = np.full(self.tiles.shape[1] * WORD, -1)
        columns[: len(self.columns)] = self.columns
        words = packed.take(calls, np.arange(len(calls)), columns).view(np.uint32)
        return np.ascontiguousarray(words[:, :, : self.tiles.shape[1]])


@dataclass(frozen=True, eq=False)
class Haplotypes:
    """`tiles` holds the chromosomes one after another, each as `donors` describes."""

    map: GeneticMap
    n_animals: int
    tiles: np.ndarray

    @classmethod
    def empty(cls, genetic_map: GeneticMap, n_animals: int) -> Self:
        n_words = sum(-(-len(columns) // WORD) for columns in genetic_map.columns())
        return cls(genetic_map, n_animals, aligned_zeros((_n_tiles(n_animals) * n_words * LANES,), np.uint32))

    def chromosomes(self) -> list[Chromosome]:
        chromosomes, start = [], 0
        for columns in self.map.columns():
            shape = (_n_tiles(self.n_animals), -(-len(columns) // WORD), LANES)
            stop = start + shape[0] * shape[1] * LANES
            chromosomes.append(Chromosome(columns, self.map.morgans[columns], self.tiles[start:stop].reshape(shape)))
            start = stop
        return chromosomes

    def barring_all_but(self, rows: np.ndarray) -> np.ndarray:
        """Return the `barred` array of a search for donors among these animals."""
        barred = np.full((_n_tiles(self.n_animals) * LANES // 2, 2), BARRED, np.uint32)
        barred[rows] = 0
        return barred.ravel()

    def to_arrays(self) -> dict[str, np.ndarray]:
        values = vars(self.map) | {"n_animals": self.n_animals, "tiles": self.tiles}
        return {name: np.asarray(value) for name, value in values.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        genetic_map = GeneticMap(
            arrays["chromosomes"], arrays["morgans"], arrays["single_copy"], arrays["moved"], bool(arrays["scrambled"])
        )
        haplotypes = cls.empty(genetic_map, int(arrays["n_animals"]))
        haplotypes.tiles[:] = arrays["tiles"]
        return haplotypes


def _n_tiles(n_animals: int) -> int:
    return -(-2 * n_animals // LANES)
