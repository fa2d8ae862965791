"""H, the relationships of single-step: genomic among the genotyped, and by pedigree given those for the rest.

    H = A + T(G* − A₂₂)T′,    T = A.₂A₂₂⁻¹,    G* = (1 − w)(bG₀ + a) + wA₂₂    (Legarra, Aguilar and Misztal 2009)

The polygenic share w is what the markers miss. G₀ is G on the pedigree's base: the calls are centred on the founders'
allele frequencies, as generalised least squares estimates them (Gengler, Mayeres and Szydlowski 2007), and a is that
estimate's error. Under selection this finds the trend where adding a constant to G overstates it. b matches A₂₂'s
spread. Groups of unknown parents are inside A, so they act on the ungenotyped, while the genotyped have their calls.
Only products with H are needed, so neither it nor any inverse of G is formed.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from app.core.relationships.additive import Additive, GenotypedBlock
from app.core.relationships.reference import Reference


@dataclass(frozen=True, eq=False)
class Parts:
    """Values Hv of the animals, and how those of the genotyped come about: G·`dual` + `level` + `polygenic`."""

    values: np.ndarray
    genotyped_dual: np.ndarray  # T′v.
    dual: np.ndarray
    level: float
    polygenic: np.ndarray  # For every animal: what its calves inherit beside their markers.


class Combined:
    """The genotyped animals are the first rows. `n_breeds` counts the groups that are breeds."""

    def __init__(
        self, additive: Additive, inbreeding: np.ndarray, reference: Reference, polygenic_share: float, n_breeds: int
    ) -> None:
        self.additive = additive
        self.reference = reference
        self.polygenic_share = polygenic_share
        self.n_animals = len(inbreeding)
        self.genotyped = np.arange(len(reference.z))
        self._block = GenotypedBlock(additive, len(self.genotyped))
        self._G = reference.among(self.genotyped)
        without_groups = np.where(np.arange(len(additive)) < self.n_animals, additive.variances, 0)
        self._plain = replace(additive, variances=without_groups)
        self._plain_ancestry = self._plain.ancestry(self.genotyped)[0]
        weights = self._block.inverse_times(np.ones((len(self.genotyped), 1)))[:, 0]
        self._base = weights / weights.sum()  # Its product with the calls is the founders' mean call.
        self._level = (1 - polygenic_share) / weights.sum()  # (1 − w)a
        self.marker_share = (1 - polygenic_share) * self._scale(inbreeding, n_breeds)  # (1 − w)b

    def times(self, B: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return H[:, rows] @ B."""
        return self._product(B, rows)[0]

    def parts(self, v: np.ndarray, rows: np.ndarray) -> Parts:
        values, by_pedigree, dual = (part[:, 0] for part in self._product(v[:, None], rows))
        beyond_the_genotyped = by_pedigree - self.additive.times(dual[:, None])[:, 0]
        polygenic = self.polygenic_share * (self._plain.times(dual[:, None])[:, 0] + beyond_the_genotyped)
        by_markers = self.marker_share * (dual - self._base * dual.sum())
        level = self._level * dual.sum() - self._base @ self._G.times(by_markers[:, None])[:, 0]
        return Parts(values[: self.n_animals], dual, by_markers, float(level), polygenic[: self.n_animals])

    def spread(self, B: np.ndarray) -> np.ndarray:
        """Return TB: what values of the genotyped imply for every animal."""
        return self.additive.times(self._block.inverse_times(B))[: self.n_animals]

    def block(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return H[rows, columns] for columns that are among the sorted rows, and H − A on the rows' diagonal."""
        inverse, difference = self._dense
        T = (self.additive.block(rows, self.genotyped) @ inverse).astype(np.float32)
        weighted = T @ difference
        block = weighted @ T[np.searchsorted(rows, columns)].T
        block += self.additive.block(rows, columns)
        return block, np.einsum("ij,ij->i", weighted, T, dtype=float)

    @cached_property
    def _dense(self) -> tuple[np.ndarray, np.ndarray]:
        """A₂₂⁻¹ and G* − A₂₂."""
        A22 = self.additive.block(self.genotyped, self.genotyped)
        G = self.reference.gram(self.genotyped).astype(float)
        G -= self._base @ G
        G -= (G @ self._base)[:, None]
        blended = self.marker_share * G + self._level
        blended += self.polygenic_share * self._plain.block(self.genotyped, self.genotyped)
        return linalg.cho_solve(linalg.cho_factor(A22), np.eye(len(A22))), (blended - A22).astype(np.float32)

    def _product(self, B: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return HB, AB and T′B."""
        by_pedigree = self.additive.times(B, rows)
        among_genotyped = by_pedigree[: len(self.genotyped)]
        dual = self._block.inverse_times(among_genotyped)
        by_markers = self._G.times(dual - np.outer(self._base, dual.sum(axis=0)))
        blended = self.marker_share * (by_markers - self._base @ by_markers) + self._level * dual.sum(axis=0)
        blended += self.polygenic_share * self._plain_times(dual)
        values = self.additive.times(self._block.inverse_times(blended - among_genotyped))
        values += by_pedigree
        return values, by_pedigree, dual

    def _plain_times(self, B: np.ndarray) -> np.ndarray:
        return self._plain_ancestry.times(B)[: len(B)]

    def _scale(self, inbreeding: np.ndarray, n_breeds: int) -> float:
        """Return b. It matches the variance within breeds, since A has none between them."""
        n = len(self.genotyped)
        ones = np.ones((n, 1))
        breeds = np.zeros((len(self.additive), n_breeds))
        breeds[self.n_animals : self.n_animals + n_breeds] = np.eye(n_breeds)
        basis = linalg.orth(self.additive.inherited(breeds)[:n] if n_breeds else ones, rcond=1e-8)
        by_pedigree = np.sum(1 + inbreeding[:n]) - np.sum(basis * self._plain_times(basis))
        by_markers = self.reference.z.diagonal.sum() - np.sum(basis * self._G.times(basis))
        return float(by_pedigree / by_markers)
