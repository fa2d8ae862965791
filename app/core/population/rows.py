"""A pedigree's rows as they were written, and the animals that they describe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.names import first_occurrences
from app.core.population.population import UNKNOWN, Population

PARENTS = ("sire", "dam")
NO_ROW = -1


@dataclass(frozen=True, eq=False)
class PedigreeRows:
    """Text arrays with one entry a row, "" where unknown. An animal may have several rows, and a parent none."""

    animals: np.ndarray
    parents: np.ndarray  # (n_rows, 2): the sire's ID, then the dam's.
    sex: np.ndarray  # "M" or "F".
    born: np.ndarray  # As "2024-03-31" or "2024".
    breed: np.ndarray
    herd: np.ndarray
    lines: np.ndarray
    files: np.ndarray | None = None  # What each row came from, where that is not one file.

    def place(self, row: int) -> str:
        line = f"line {self.lines[row]}"
        return line if self.files is None else f"{line} of {self.files[row]}"


class Fault(NamedTuple):
    code: str
    animal: str
    line: int
    text: str


class Merged(NamedTuple):
    """One entry an animal: first those with rows, in order of their first, then the parents without any."""

    rows: PedigreeRows
    population: Population  # It may yet have loops.
    first_rows: np.ndarray  # NO_ROW for a parent without one.
    link_rows: np.ndarray  # (n_animals, 2): the row that names each parent.
    n_disputed_links: int
    conflicts: Iterator[Fault]

    def named(self, animal: int) -> str:
        """Return an animal's ID and place, for a message."""
        row = self.first_rows[animal]
        return f"{self.population.animals[animal]} ({'no row' if row == NO_ROW else self.rows.place(row)})"

    def link_fault(self, code: str, calf: int, side: int, text: str) -> Fault:
        row = self.link_rows[calf, side]
        animal = str(self.population.animals[calf])
        return Fault(code, animal, int(self.rows.lines[row]), f"Animal {animal}, {self.rows.place(row)}: {text}")


class _Field(NamedTuple):
    """What an animal's rows say of one thing."""

    sources: np.ndarray  # For each animal, the row to believe, or NO_ROW if none says or two disagree.
    disputes: np.ndarray  # (n, 2): pairs of rows that disagree, one for each animal that has any.


def merge_rows(rows: PedigreeRows) -> Merged:
    """Make one animal of its rows. They fill each other's blanks; what they disagree on becomes unknown."""
    n_rows = len(rows.animals)
    named = rows.parents != ""
    ids = np.concatenate([rows.animals, rows.parents[named]])
    firsts, numbers = np.unique(first_occurrences(ids), return_inverse=True)
    owners = numbers[:n_rows]
    parents_by_row = np.full((n_rows + 1, 2), UNKNOWN)  # The extra entry is where NO_ROW points.
    parents_by_row[:-1][named] = numbers[n_rows:]

    columns = {
        "sire": rows.parents[:, 0],
        "dam": rows.parents[:, 1],
        "sex": rows.sex,
        "birth": _without_redundant_years(rows.born, owners, len(firsts)),
        "breed": rows.breed,
        "herd": rows.herd,
    }
    fields = {name: _agree(column, owners, len(firsts)) for name, column in columns.items()}
    link_rows = np.column_stack([fields[parent].sources for parent in PARENTS])
    sex, born, breed, herd = [
        _values(columns[name], fields[name].sources) for name in ("sex", "birth", "breed", "herd")
    ]
    parents = np.take_along_axis(parents_by_row, link_rows, axis=0)
    population = Population(ids[firsts], parents, sex, born, breed, herd)
    first_rows = np.where(firsts < n_rows, firsts, NO_ROW)
    n_disputed_links = sum(len(fields[parent].disputes) for parent in PARENTS)
    return Merged(rows, population, first_rows, link_rows, n_disputed_links, _conflicts(rows, columns, fields))


def _agree(column: np.ndarray, owners: np.ndarray, n_animals: int) -> _Field:
    stating = np.flatnonzero(column != "")
    animals, firsts = np.unique(owners[stating], return_index=True)
    sources = np.full(n_animals, NO_ROW)
    sources[animals] = stating[firsts]
    repeats = stating[sources[owners[stating]] != stating]
    differing = repeats[column[repeats] != column[sources[owners[repeats]]]]
    disputed, firsts = np.unique(owners[differing], return_index=True)
    disputes = np.column_stack([sources[disputed], differing[firsts]])
    sources[disputed] = NO_ROW
    return _Field(sources, disputes)


def _values(column: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return np.where(sources == NO_ROW, "", column[sources])


def _without_redundant_years(born: np.ndarray, owners: np.ndarray, n_animals: int) -> np.ndarray:
    """Blank a bare year where another of the animal's rows has a date in it."""
    dated = np.strings.str_len(born) > 4
    years = np.full(n_animals, "", "U4")
    years[owners[dated]] = born[dated]
    return np.where(born == years[owners], "", born)


def _conflicts(rows: PedigreeRows, columns: dict[str, np.ndarray], fields: dict[str, _Field]) -> Iterator[Fault]:
    for name, field in fields.items():
        for first, other in field.disputes:
            animal = str(rows.animals[other])
            text = (
                f"Animal {animal}, {rows.place(other)}: conflicting rows give its {name} as {columns[name][other]} "
                f"here and as {columns[name][first]} on {rows.place(first)}, so it counts as unknown."
            )
            yield Fault("conflicting_rows", animal, int(rows.lines[other]), text)
