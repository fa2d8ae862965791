"""The animals of a herd book, whose pedigree comes in batches. A later row corrects an earlier one.

A row that names a parent replaces both parents. One that names neither leaves them, since herd software lists
ancestors that way. Any other blank leaves what was known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from app.core.population.population import UNKNOWN, Population
from app.core.population.rows import NO_ROW, Merged, PedigreeRows, merge_rows

PARTICULARS = ("sex", "born", "breed", "herd")


@dataclass(frozen=True, eq=False)
class Register:
    """Animals keep their rows as others are added. The pedigree is as it was stated, so it may have loops."""

    population: Population
    numbers: dict[str, int]  # Each ID's row.
    lines: np.ndarray  # Of each animal's last row in a pedigree, or NO_ROW.
    sources: np.ndarray  # Which of `files` that row is in.
    files: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.population)

    @classmethod
    def empty(cls) -> Self:
        return cls(Population.unrelated(np.empty(0, str)), {}, np.empty(0, int), np.empty(0, int), ())

    @property
    def has_row(self) -> np.ndarray:
        return self.lines != NO_ROW

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Return each ID's row, or −1."""
        found = [self.numbers.get(id, UNKNOWN) for id in ids.ravel().tolist()]
        return np.array(found, np.int64).reshape(ids.shape)

    def with_animals(self, ids: Sequence[np.ndarray]) -> "Register":
        named = dict.fromkeys(id for some in ids for id in some.ravel().tolist())
        new = [id for id in named if id and id not in self.numbers]
        if not new:
            return self
        population = self.population.followed_by(Population.unrelated(np.array(new)))
        numbers = self.numbers | {id: row for row, id in enumerate(new, len(self))}
        lines = np.r_[self.lines, np.full(len(new), NO_ROW)]
        sources = np.r_[self.sources, np.zeros(len(new), int)]
        return Register(population, numbers, lines, sources, self.files)

    def with_stated_parents(self, animals: np.ndarray, parent_ids: np.ndarray) -> "Register":
        """Take parents from a genotype file, for the animals that have no row in a pedigree."""
        register = self.with_animals([animals, parent_ids])
        rows = register.rows_of(animals)
        taken = ~register.has_row[rows] & (parent_ids != "").any(axis=1)
        parents = register.population.parents.copy()
        parents[rows[taken]] = register.rows_of(parent_ids[taken])
        return replace(register, population=replace(register.population, parents=parents))

    def with_pedigrees(self, pedigrees: Sequence[tuple[str, PedigreeRows]]) -> "Register":
        """Apply named files, in the order in which they came."""
        if not pedigrees:
            return self
        batches = [merge_rows(rows) for _, rows in pedigrees]
        register = self.with_animals([merged.population.animals for merged in batches])
        columns: dict[str, Any] = {name: _widened(register.population, batches, name) for name in PARTICULARS}
        parents = register.population.parents.copy()
        lines = register.lines.copy()
        sources = register.sources.copy()
        for source, merged in enumerate(batches, len(self.files)):
            given = merged.population
            rows = register.rows_of(given.animals)
            listed = merged.first_rows != NO_ROW
            replaced = listed & ((given.parents != UNKNOWN).any(axis=1) | (lines[rows] == NO_ROW))
            parents[rows[replaced]] = np.where(given.parents == UNKNOWN, UNKNOWN, rows[given.parents])[replaced]
            for name, column in columns.items():
                values = getattr(given, name)
                stated = values != ""
                if name == "born":
                    stated &= ~np.strings.startswith(column[rows], values)  # A bare year adds nothing to a date in it.
                column[rows[stated]] = values[stated]
            lines[rows[listed]] = merged.rows.lines[merged.first_rows[listed]]
            sources[rows[listed]] = source
        population = replace(register.population, parents=parents, **columns)
        return Register(population, register.numbers, lines, sources, self.files + tuple(name for name, _ in pedigrees))

    def pedigree_rows(self, among: np.ndarray) -> PedigreeRows:
        """Return one row for each of these animals that has any."""
        known = self.population
        rows = among[self.has_row[among]]
        sex, born, breed, herd = (getattr(known, name)[rows] for name in PARTICULARS)
        files = np.array(self.files, object)[self.sources[rows]]
        return PedigreeRows(
            known.animals[rows], known.parent_ids(rows), sex, born, breed, herd, self.lines[rows], files
        )

    def progeny_of(self, rows: np.ndarray) -> np.ndarray:
        is_wanted = np.zeros(len(self) + 1, bool)  # The extra entry is where UNKNOWN points.
        is_wanted[rows] = True
        sires, dams = self.population.parents.T
        return np.flatnonzero(is_wanted[sires] | is_wanted[dams])

    def with_ancestors(self, rows: np.ndarray) -> np.ndarray:
        seen = np.zeros(len(self) + 1, bool)
        seen[UNKNOWN] = True
        while len(rows):
            seen[rows] = True
            parents = np.unique(self.population.parents[rows])
            rows = parents[~seen[parents]]
        return np.flatnonzero(seen[:-1])


def _widened(known: Population, batches: list[Merged], name: str) -> np.ndarray:
    """Return a copy of a column of text, with room for the batches' longest."""
    column = getattr(known, name)
    return column.astype(max([column.dtype, *(getattr(merged.population, name).dtype for merged in batches)]))
