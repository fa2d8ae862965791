"""A whole herd as the mixed model sees it: related by pedigree, and by their calls where they have any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.population.groups import Groups
from app.core.population.population import Population
from app.core.relationships.additive import Additive
from app.core.relationships.combined import Combined
from app.core.relationships.reference import Kinship, Reference
from app.core.relationships.relationship import Dense, Relationship

MAX_DENSE = 2500  # Animals, recorded or genotyped, whose relationships are held as a matrix.


class HerdKinship(Kinship):
    """H, or A if `reference` is None. The reference's animals are the population's genotyped ones."""

    def __init__(
        self,
        population: Population,
        inbreeding: np.ndarray,
        groups: Groups,
        reference: Reference | None,
        polygenic_share: float,
    ) -> None:
        super().__init__()
        self.population = population
        self.inbreeding = inbreeding
        self.groups = groups
        self.additive = Additive.of(population, inbreeding, groups)
        self.combined = None
        if reference is not None:
            self.combined = Combined(self.additive, inbreeding, reference, polygenic_share, len(groups.breeds))

    @cached_property
    def pedigree_alone(self) -> Additive:
        """A without groups."""
        return Additive.of(self.population, self.inbreeding, Groups.none(self.population))

    def without_groups(self) -> "HerdKinship":
        if not len(self.groups.variances):
            return self
        reference, share = (self.combined.reference, self.combined.polygenic_share) if self.combined else (None, 0.0)
        return HerdKinship(self.population, self.inbreeding, Groups.none(self.population), reference, share)

    def among(self, rows: np.ndarray) -> Relationship:
        if max(len(rows), self.population.n_genotyped) <= MAX_DENSE:
            return Dense(self.block(rows, rows)[0])
        return _Among(self, rows)

    def times(self, B: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return H[:, rows] @ B."""
        return (self.combined or self.additive).times(B, rows)[: len(self.population)]

    def block(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return H[rows, columns] for columns that are among the sorted rows, and Hᵢᵢ of the rows without groups."""
        if self.combined is None:
            return self.additive.block(rows, columns), 1 + self.inbreeding[rows]
        block, from_calls = self.combined.block(rows, columns)
        return block, 1 + self.inbreeding[rows] + from_calls


@dataclass(frozen=True, eq=False)
class _Among:
    herd: HerdKinship
    rows: np.ndarray
    matrix: None = None

    def times(self, B: np.ndarray) -> np.ndarray:
        return self.herd.times(B, self.rows)[self.rows]
