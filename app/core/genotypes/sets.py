"""A genotype set: named animals, named markers and their packed calls."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from app.core.genotypes import packed


@dataclass(frozen=True, eq=False)
class Markers:
    """Arrays with one row a marker.

    `alleles` maps a naming to text of shape (n_markers, 2): the other allele, then the counted one, "" where the file
    never showed it. It is empty when the file names no alleles. Namings are "ab", a strand such as "top" or "forward",
    "unknown" for nucleotides of an unstated strand, "observed" where the file states no counted allele either,
    "coded" for Axiom's counts of allele B, and "numbered" for alleles 1 and 2, which are held as A and B.
    """

    names: np.ndarray
    alleles: dict[str, np.ndarray] = field(default_factory=dict)
    chromosomes: np.ndarray | None = None
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    def same_list(self, other: "Markers") -> bool:
        """Say whether both have the same names and places, in the same order."""
        parts = (self.names, other.names), (self.chromosomes, other.chromosomes), (self.positions, other.positions)
        return all(a is b or np.array_equal(np.asarray(a), np.asarray(b)) for a, b in parts)

    def same_coding(self, other: "Markers") -> bool:
        """Say whether both also name and count the same alleles."""
        if self.alleles.keys() != other.alleles.keys() or not self.same_list(other):
            return False
        return all(np.array_equal(pairs, other.alleles[naming]) for naming, pairs in self.alleles.items())

    def take(self, index: np.ndarray) -> "Markers":
        return Markers(
            self.names[index],
            {naming: pairs[index] for naming, pairs in self.alleles.items()},
            None if self.chromosomes is None else self.chromosomes[index],
            None if self.positions is None else self.positions[index],
        )


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Animal IDs and marker names are unique text. `parents` is (n_animals, 2), sire then dam, "" where unknown."""

    animals: np.ndarray
    markers: Markers
    calls: np.ndarray  # See `packed`.
    parents: np.ndarray | None = None

    def parents_or_blanks(self) -> np.ndarray:
        return np.full((len(self.animals), 2), "") if self.parents is None else self.parents

    def take(self, rows: np.ndarray) -> "Genotypes":
        parents = None if self.parents is None else self.parents[rows]
        return Genotypes(self.animals[rows], self.markers, packed.take_rows(self.calls, rows), parents)

    def to_state(self) -> dict[str, Any]:
        return {**vars(self), "markers": dict(vars(self.markers))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**{**state, "markers": Markers(**state["markers"])})
