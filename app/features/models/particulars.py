"""What is recorded of animals beside their GEBVs, and choosing animals by it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.population.population import UNKNOWN, Population
from app.features.models.schemas import AnimalFilter


@dataclass(frozen=True, eq=False)
class Particulars:
    """Text with one row an animal, and "" where unknown."""

    sex: np.ndarray
    born: np.ndarray
    herd: np.ndarray
    sire: np.ndarray
    dam: np.ndarray

    @classmethod
    def of(cls, population: Population, rows: np.ndarray) -> Self:
        """A row of −1 stands for an animal that the population lacks."""
        sires, dams = population.parent_ids(rows).T
        columns = population.sex[rows], population.born[rows], population.herd[rows], sires, dams
        return cls(*(np.where(rows == UNKNOWN, "", column) for column in columns))

    @classmethod
    def of_parents(cls, parent_ids: np.ndarray) -> Self:
        """Animals of which only the sire's and the dam's ID are known, as (n_animals, 2)."""
        blank = np.full(len(parent_ids), "")
        return cls(blank, blank, blank, parent_ids[:, 0], parent_ids[:, 1])

    def or_else(self, other: "Particulars") -> "Particulars":
        """Fill the gaps from another source about the same animals."""
        filled = {name: np.where(own == "", getattr(other, name), own) for name, own in vars(self).items()}
        return Particulars(**filled)

    def row(self, row: int) -> dict[str, str | None]:
        return {name: str(column[row]) or None for name, column in vars(self).items()}

    def matching(self, wanted: AnimalFilter) -> np.ndarray:
        """Mark the animals that pass every filter. What is unknown passes none."""
        passed = np.ones(len(self.sex), bool)
        for name in ("sex", "herd", "sire", "dam"):
            if value := getattr(wanted, name):
                passed &= getattr(self, name) == value
        # ISO dates sort as text, and a bare year, which stands for its first day, sorts just before that day.
        if wanted.born_from:
            passed &= self.born >= wanted.born_from.removesuffix("-01-01")
        if wanted.born_to:
            last_day = wanted.born_to if "-" in wanted.born_to else f"{wanted.born_to}-12-31"
            passed &= (self.born != "") & (self.born <= last_day)
        return passed

    def unknown(self, wanted: AnimalFilter) -> dict[str, int]:
        """Count the animals that each filter cannot judge, by the particular that they lack."""
        asked = {name.partition("_")[0] for name in wanted.filters}
        counts = {name: int(np.sum(column == "")) for name, column in vars(self).items() if name in asked}
        return {name: count for name, count in counts.items() if count}
