"""The animals of an evaluation. Records, relationships and GEBVs all know an animal by its row here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.core.names import first_occurrences, index_of

UNKNOWN = -1  # In place of a parent's row.


@dataclass(frozen=True, eq=False)
class Population:
    """Arrays with one row an animal; text is "" where unknown.

    The first `n_genotyped` animals are those with calls, and their rows are their rows among the calls too.
    """

    animals: np.ndarray  # Unique IDs.
    parents: np.ndarray  # (n_animals, 2): the sire's row, then the dam's. Nobody is its own ancestor.
    sex: np.ndarray  # "M" or "F".
    born: np.ndarray  # As "2024-03-31" or "2024".
    breed: np.ndarray
    herd: np.ndarray
    n_genotyped: int = 0

    def __len__(self) -> int:
        return len(self.animals)

    @cached_property
    def breed_in_capitals(self) -> np.ndarray:
        """What breeds are compared by: Holstein and HOLSTEIN are one."""
        firsts, codes = np.unique(first_occurrences(self.breed), return_inverse=True)
        return np.array([breed.upper() for breed in self.breed[firsts].tolist()], str)[codes]

    @classmethod
    def unrelated(cls, animals: np.ndarray) -> Self:
        """Animals of which nothing is known but their IDs."""
        blank = np.full(len(animals), "")
        return cls(animals, np.full((len(animals), 2), UNKNOWN), blank, blank, blank, blank)

    @classmethod
    def of_genotyped(cls, animals: np.ndarray, parent_ids: np.ndarray | None) -> Self:
        """Genotyped animals, linked to those of their named parents that are among them."""
        population = replace(cls.unrelated(animals), n_genotyped=len(animals))
        if parent_ids is None:
            return population
        return replace(population, parents=index_of(parent_ids.ravel(), animals).reshape(-1, 2))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def to_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def birth_dates(self) -> np.ndarray:
        """As datetime64[D], NaT where unknown. A bare year stands for its first day."""
        distinct, index = np.unique(self.born, return_inverse=True)
        return distinct.astype("datetime64[D]")[index]

    @cached_property
    def birth_years(self) -> np.ndarray:
        """As floats, NaN where unknown."""
        years = 1970 + self.birth_dates.astype("datetime64[Y]").astype(np.int64)
        return np.where(np.isnat(self.birth_dates), np.nan, years)

    def parent_ids(self, rows: np.ndarray) -> np.ndarray:
        """Return the IDs of some animals' sires and dams, as (len(rows), 2)."""
        parents = self.parents[rows]
        return np.where(parents == UNKNOWN, "", self.animals[parents])

    def followed_by(self, added: "Population") -> "Population":
        """Add animals at the end, none as genotyped. Their `parents` are rows of the result."""
        ours = self.to_state()
        theirs = added.to_state()
        return Population.from_state(
            {name: np.concatenate([ours[name], theirs[name]]) for name in ours if name != "n_genotyped"}
        )

    def take(self, rows: np.ndarray) -> "Population":
        """Return some animals in a new order, none as genotyped. A parent that is left out becomes unknown."""
        new_rows = np.full(len(self) + 1, UNKNOWN)  # The extra entry is where UNKNOWN points.
        new_rows[rows] = np.arange(len(rows))
        parents = new_rows[self.parents[rows]]
        return Population(
            self.animals[rows], parents, self.sex[rows], self.born[rows], self.breed[rows], self.herd[rows]
        )
