"""Every animal that a model knows, with its GEBV."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from app.core.genotypes.sets import Genotypes
from app.core.names import first_occurrences
from app.core.population.population import UNKNOWN, Population

SAME_CALLS = 1e-3  # A GEBV this near the stored one, in standard deviations of them all, came from the same calls.


class Trend(NamedTuple):
    """One entry for each year of birth."""

    years: np.ndarray
    animals: np.ndarray
    gebv: np.ndarray  # Means.
    inbreeding: np.ndarray


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Arrays with one row an animal, NaN where unknown. The genotyped, and then the rest, are in order of ID."""

    population: Population
    gebv: np.ndarray
    reliability: np.ndarray
    inbreeding: np.ndarray  # By pedigree.
    records: np.ndarray  # How many of the trait.
    polygenic: np.ndarray | None = None  # With a pedigree: the part of a GEBV that markers do not explain.
    usual_polygenic: float = 0.0  # That of the youngest genotyped animals, which stands in for an unknown parent's.
    beyond_calls: np.ndarray | None = None  # The precision of an ungenotyped animal's own and its offspring's records.

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        values: dict[str, Any] = state | {"population": Population.from_state(state["population"])}
        return cls(**values)

    def to_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"population": self.population.to_state()}

    @cached_property
    def genotyped(self) -> np.ndarray:
        return np.arange(len(self.population)) < self.population.n_genotyped

    @cached_property
    def parent_average(self) -> np.ndarray:
        """NaN unless both parents are known."""
        parents = self.population.parents
        return np.where(parents == UNKNOWN, np.nan, self.gebv[parents]).mean(axis=1)

    @cached_property
    def progeny(self) -> np.ndarray:
        sires, dams = self.population.parents.T
        parents = np.r_[sires, dams[dams != sires]]
        return np.bincount(parents[parents != UNKNOWN], minlength=len(self.population))

    def trend(self) -> Trend:
        dated = ~np.isnan(self.population.birth_years)
        years, codes, counts = np.unique(self.population.birth_years[dated], return_inverse=True, return_counts=True)
        gebv = np.bincount(codes, self.gebv[dated]) / counts
        inbreeding = np.bincount(codes, self.inbreeding[dated]) / counts
        return Trend(years.astype(int), counts, gebv, inbreeding)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Return each ID's row, or −1."""
        animals, n_genotyped = self.population.animals, self.population.n_genotyped
        searched = ids.astype(animals.dtype)  # Or numpy would widen every stored ID.
        rows = np.full(ids.shape, UNKNOWN)
        for start, stop in (0, n_genotyped), (n_genotyped, len(animals)):
            places = (start + np.searchsorted(animals[start:stop], searched)).clip(max=len(animals) - 1)
            rows = np.where(animals[places] == ids, places, rows)
        return rows

    def completed(
        self, genotypes: Genotypes, gebv: np.ndarray, reliability: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add to what animals' calls say their polygenic part: their own if they are known, or else their parents'.

        An animal that was evaluated with these same calls has the reliability that it has here. One that was evaluated
        without calls keeps what its own records and its offspring's said, weighted by their precision.
        """
        if self.polygenic is None:
            return gebv, reliability
        parents = np.full((len(gebv), 2), UNKNOWN) if genotypes.parents is None else self.rows_of(genotypes.parents)
        inherited = np.where(parents == UNKNOWN, self.usual_polygenic, self.polygenic[parents]).mean(axis=1)
        rows = self.rows_of(genotypes.animals)
        gebv = gebv + np.where(rows == UNKNOWN, inherited, self.polygenic[rows])
        if self.beyond_calls is not None:
            precision = np.where(rows == UNKNOWN, 0, self.beyond_calls[rows])
            odds = (1 - reliability) * precision
            weight = odds / (1 + odds)
            proven = np.flatnonzero(precision)
            gebv[proven] += weight[proven] * (self._proofs(rows[proven], precision[proven]) - gebv[proven])
            reliability = reliability + weight * (1 - reliability)
            # Calls take nothing away, though this blend misses some of what ungenotyped parents told.
            reliability[proven] = np.maximum(reliability[proven], self.reliability[rows[proven]])
        same = (rows != UNKNOWN) & self.genotyped[rows] & (abs(gebv - self.gebv[rows]) < SAME_CALLS * self._spread)
        return gebv, np.where(same, self.reliability[rows], reliability)

    def _proofs(self, rows: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Undo the regression of some GEBVs toward their parent average (Garrick, Taylor and Fernando 2009)."""
        parents = self.population.parents[rows]
        known = parents != UNKNOWN
        average = np.where(known, self.gebv[parents], self._of_contemporaries[rows, None]).mean(axis=1)
        variance = 1 - np.where(known, self.reliability[parents], 0).sum(axis=1) / 4
        by_precision = variance * precision / (1 + variance * precision)
        by_reliability = 1 - (1 - self.reliability[rows]) / variance  # Larger if genotyped offspring told of it too.
        return average + (self.gebv[rows] - average) / np.maximum(by_precision, by_reliability)

    @cached_property
    def _of_contemporaries(self) -> np.ndarray:
        """For each animal, the mean GEBV of those of its breed and year of birth."""
        breeds = first_occurrences(self.population.breed_in_capitals)
        years = np.nan_to_num(self.population.birth_years).astype(int)
        _, codes, counts = np.unique(10_000 * breeds + years, return_inverse=True, return_counts=True)
        return (np.bincount(codes, self.gebv) / counts)[codes]

    @cached_property
    def _spread(self) -> float:
        return float(self.gebv.std())
