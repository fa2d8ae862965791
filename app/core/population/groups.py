"""Groups that stand in for unknown parents, which are no founders if they are of another breed or a later year.

A group is a random effect that is passed on as an ancestor's value is (Quaas 1988). Each breed has one. Within a breed,
unknown sires and unknown dams each have one a year, a small step from the one before: so a year with few animals
leans on its neighbours, and no groups need merging.
"""

from dataclasses import dataclass

import numpy as np

from app.core.population.order import generations
from app.core.population.population import UNKNOWN, Population

# In units of the genetic variance.
BREED_VARIANCE = 4.0
YEARLY_VARIANCE = 0.05
MIN_PARENTS = 20  # Unknown ones, for a breed to count, and for later years to count.
PARENTS_AGE = 3  # Years, for an animal whose birth is known only from its relatives'.


@dataclass(frozen=True, eq=False)
class Groups:
    """Group k has the row n_animals + k. The breeds' groups come first."""

    parents: np.ndarray  # Of the animals and then of the groups, with groups in place of unknown parents.
    variances: np.ndarray  # Of each group about its parent.
    breeds: list[str]  # Empty if there is only one.

    @classmethod
    def none(cls, population: Population) -> "Groups":
        return cls(population.parents, np.empty(0), [])


def unknown_parent_groups(population: Population) -> Groups:
    animals, sides = np.nonzero(population.parents == UNKNOWN)
    breeds, breed_codes = _breeds(_inherited_breeds(population)[animals])
    years = _years_after_the_base(population)[animals]
    if np.count_nonzero(years) < MIN_PARENTS:
        years[:] = 0
    roots = len(population) + np.arange(len(breeds)) if breeds else np.array([UNKNOWN])

    later = years > 0
    cells, cell_codes = np.unique(np.column_stack([breed_codes, sides, years])[later], axis=0, return_inverse=True)
    rows = len(population) + len(breeds) + np.arange(len(cells))
    follows = np.zeros(len(cells), bool)  # The cell before is the same chain's, in an earlier year.
    follows[1:] = (cells[1:, :2] == cells[:-1, :2]).all(axis=1)
    earlier = np.where(follows, rows - 1, roots[cells[:, 0]])
    elapsed = cells[:, 2] - np.where(follows, np.roll(cells[:, 2], 1), 0)

    stand_ins = roots[breed_codes]
    stand_ins[later] = rows[cell_codes.ravel()]
    parents = population.parents.copy()
    parents[animals, sides] = stand_ins
    of_groups = np.r_[np.full(len(breeds), UNKNOWN), earlier]
    variances = np.r_[np.full(len(breeds), BREED_VARIANCE), YEARLY_VARIANCE * elapsed]
    return Groups(np.vstack([parents, np.column_stack([of_groups, of_groups])]), variances, breeds)


def _breeds(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the breeds and each label's index among them. Rare ones count as unknown, which is a breed too."""
    names, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    names[counts < MIN_PARENTS] = ""
    if np.count_nonzero(names) < 2:
        return [], np.zeros(len(labels), int)
    breeds, merged = np.unique(names, return_inverse=True)
    return breeds.tolist(), merged[codes]


def _inherited_breeds(population: Population) -> np.ndarray:
    """Give a parent of no stated breed, such as one without a row of its own, that of one of its offspring."""
    breeds = population.breed_in_capitals.copy()
    for rows in reversed(_by_generation(population)):
        offspring = np.repeat(rows, 2)
        parents = population.parents[rows].ravel()
        told = (parents != UNKNOWN) & (breeds[parents] == "") & (breeds[offspring] != "")
        breeds[parents[told]] = breeds[offspring[told]]
    return breeds


def _years_after_the_base(population: Population) -> np.ndarray:
    """Return 0 for animals born before any with a known parent, or that cannot be dated, and otherwise 1, 2, ..."""
    years = population.birth_years.copy()
    undated = np.isnan(years)
    cohorts = _by_generation(population)
    for rows in reversed(cohorts):
        offspring = np.repeat(rows, 2)
        parents = population.parents[rows].ravel()
        told = (parents != UNKNOWN) & undated[parents]
        np.fmin.at(years, parents[told], years[offspring[told]] - PARENTS_AGE)
    for rows in cohorts:
        rows = rows[np.isnan(years[rows])]
        parents = population.parents[rows]
        years[rows] = np.fmax.reduce(np.where(parents == UNKNOWN, np.nan, years[parents]), axis=1) + PARENTS_AGE
    bred = (population.parents != UNKNOWN).any(axis=1)
    first = np.fmin.reduce(years[bred], initial=np.inf)
    return np.nan_to_num(years - first + 1, nan=0, neginf=0).clip(0).astype(int)


def _by_generation(population: Population) -> list[np.ndarray]:
    generation = generations(population.parents)
    return np.split(np.argsort(generation, kind="stable"), np.cumsum(np.bincount(generation))[:-1])
