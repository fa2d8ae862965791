"""A checked pedigree, as it is stored."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from app.core.population.inbreeding import inbreeding
from app.core.population.population import Population


@dataclass(frozen=True, eq=False)
class Pedigree:
    """Every parent has a row. Rows are in no particular order, and none counts as genotyped."""

    population: Population
    inbreeding: np.ndarray  # (n_animals,), from 0 to 1.

    def __len__(self) -> int:
        return len(self.population)

    @classmethod
    def of(cls, population: Population) -> Self:
        return cls(population, inbreeding(population.parents))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Population.from_state(state["population"]), state["inbreeding"])

    def to_state(self) -> dict[str, Any]:
        return {"population": self.population.to_state(), "inbreeding": self.inbreeding}
