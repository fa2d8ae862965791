"""Validation schemes: which animals each fold hides, and which of them it tests."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from app.core.errors import InputError
from app.core.phenotypes.folds import deal
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table, is_number, is_year
from app.core.population.population import Population

MAX_FOLDS = 100
YOUNGEST = 0.2  # The share of the animals that forward validation tests, unless given a cutoff,
ENOUGH_TESTED = 200  # or up to twice that share if this takes it.
MIN_YOUNGEST = 30
MIN_GENOTYPED = 100  # Young genotyped animals, for them alone to be scored.


@dataclass(frozen=True, eq=False)
class Fold:
    """Animals by their rows. Training sees nothing of the `hidden` ones, which include those tested."""

    label: str
    hidden: np.ndarray
    test: np.ndarray
    seen_table_rows: np.ndarray | None = None  # Marks the rows of the table that training may see, if not all.
    scored: np.ndarray | None = None  # Those of the tested animals that count, if not all.

    def split(self, records: Records) -> tuple[Records, Records]:
        """Return the records to train on, and those to test."""
        seen = records if self.seen_table_rows is None else records.within(self.seen_table_rows)
        return seen.without(self.hidden), records.only(self.test)


@dataclass(frozen=True, eq=False)
class Recorded:
    """What a scheme divides."""

    population: Population
    table: Table
    owners: np.ndarray  # For each row of the table, its animal's row, or −1.
    animals: np.ndarray  # Those with a record of the trait.
    groups: np.ndarray  # For every animal; duplicate genotypes share one.
    seed: int


class Scheme(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def divide(self, recorded: Recorded) -> tuple[list[Fold], np.ndarray]:
        """Return the folds, and for every animal the groups that inner folds keep together."""
        return [], recorded.groups

    def settled(self, recorded: Recorded) -> "Scheme":
        """Return the scheme with what it chose filled in."""
        return self


class NoValidation(Scheme):
    scheme: Literal["none"]


class KFold(Scheme):
    """Random folds that keep duplicate genotypes together."""

    scheme: Literal["kfold"] = "kfold"
    folds: int = Field(5, ge=2, le=MAX_FOLDS)

    def divide(self, recorded: Recorded) -> tuple[list[Fold], np.ndarray]:
        groups = recorded.groups[recorded.animals]
        folds = deal(groups, self.folds, np.random.default_rng([recorded.seed, 0]))
        hidden = [np.flatnonzero(np.isin(recorded.groups, groups[folds == k])) for k in range(self.folds)]
        return [Fold(str(k + 1), hidden[k], recorded.animals[folds == k]) for k in range(self.folds)], recorded.groups


class ByColumn(Scheme):
    """One fold for each value of a column. Animals without a value take no part in validation."""

    scheme: Literal["column"]
    column: str

    def divide(self, recorded: Recorded) -> tuple[list[Fold], np.ndarray]:
        labels = recorded.table.labels(self.column)
        known = np.flatnonzero((recorded.owners >= 0) & (labels != ""))
        values = np.full(len(recorded.groups), "", labels.dtype)
        values[recorded.owners[known]] = labels[known]
        conflicting = known[values[recorded.owners[known]] != labels[known]]
        if len(conflicting):
            row = conflicting[0]
            raise InputError(
                f"Column {self.column!r}, line {recorded.table.lines[row]}: animal {recorded.table.animals[row]} has "
                "records in more than one fold. Give all of an animal's records one value."
            )
        names = sorted(set(values[recorded.animals].tolist()) - {""}, key=lambda name: (len(name), name))
        if not 2 <= len(names) <= MAX_FOLDS:
            raise InputError(
                f"Column {self.column!r} has {len(names)} distinct values among the recorded animals, and validation "
                f"takes 2 to {MAX_FOLDS} folds. Choose a column that gives each animal its fold."
            )
        tests = [recorded.animals[values[recorded.animals] == name] for name in names]
        folds = [Fold(n, np.flatnonzero(np.isin(values, [n, ""])), test) for n, test in zip(names, tests, strict=True)]
        return folds, np.unique(values, return_inverse=True)[1]


def _year_as_its_first_day(value: Any) -> Any:
    if isinstance(value, int | float | str) and is_year(str(value).strip()):
        return f"{str(value).strip()}-01-01"
    if isinstance(value, int | float) or (isinstance(value, str) and is_number(value)):  # pydantic reads Unix times.
        raise ValueError("give a year such as 2024, or a date such as 2024-03-31")
    return value


Cutoff = Annotated[date, BeforeValidator(_year_as_its_first_day, json_schema_input_type=date | int)]


class Forward(Scheme):
    """Train on the records dated before the cutoff, and test the animals that have none so early.

    If enough of those are genotyped they alone are scored, as the calves to come will be genotyped.
    """

    scheme: Literal["forward"]
    column: str | None = Field(
        None, description="Each record's date. Unless given, its animal's birth in the pedigree."
    )
    cutoff: Cutoff | None = Field(None, description="A date or a year. Unless given, the youngest fifth are tested.")

    def divide(self, recorded: Recorded) -> tuple[list[Fold], np.ndarray]:
        dates, earliest = self._dates(recorded)
        cutoff = self._cutoff(recorded, earliest)
        name = "birth date" if self.column is None else f"first {self.column!r}"
        firsts = earliest[recorded.animals]
        if np.isnat(firsts).all():
            raise InputError(
                f"Forward validation needs dates, and no recorded animal has a {name}. Name a `column` of dates, or "
                "give a pedigree that has them."
            )
        for side, found in ("before", firsts < cutoff), ("on or after", firsts >= cutoff):
            if not found.any():
                raise InputError(
                    f"No recorded animal has a {name} {side} the cutoff {cutoff}. Those dates run from "
                    f"{np.fmin.reduce(firsts)} to {np.fmax.reduce(firsts)}; choose a cutoff between them."
                )
        test = recorded.animals[firsts >= cutoff]
        genotyped = test[test < recorded.population.n_genotyped]
        scored = genotyped if len(genotyped) >= MIN_GENOTYPED else None
        hidden = np.flatnonzero(~(earliest < cutoff))
        return [Fold(f"from {cutoff}", hidden, test, dates < cutoff, scored)], recorded.groups

    def settled(self, recorded: Recorded) -> "Forward":
        cutoff = self._cutoff(recorded, self._dates(recorded)[1])
        return self.model_copy(update={"cutoff": cutoff.item()})

    def suits(self, recorded: Recorded) -> bool:
        """Whether most recorded animals are dated, and a cutoff leaves enough to test and more to train on."""
        earliest = self._dates(recorded)[1]
        cutoff, firsts = self._cutoff(recorded, earliest), earliest[recorded.animals]
        n_before, n_after = np.sum(firsts < cutoff), np.sum(firsts >= cutoff)
        return bool(MIN_YOUNGEST <= n_after <= n_before and n_before + n_after > len(firsts) / 2)

    def _dates(self, recorded: Recorded) -> tuple[np.ndarray, np.ndarray]:
        """Return the date of each row of the table, and each animal's earliest."""
        if self.column is None:
            births = recorded.population.birth_dates
            return births[recorded.owners], births
        dates = recorded.table.dates(self.column)
        known = recorded.owners >= 0
        earliest = np.full(len(recorded.population), np.datetime64("NaT", "D"))
        np.fmin.at(earliest, recorded.owners[known], dates[known])
        return dates, earliest

    def _cutoff(self, recorded: Recorded, earliest: np.ndarray) -> np.datetime64:
        if self.cutoff:
            return np.datetime64(self.cutoff)
        dated = recorded.animals[~np.isnat(earliest[recorded.animals])]
        dates, counts = np.unique(earliest[dated], return_counts=True)
        if len(dates) < 2:
            return np.fmax.reduce(earliest)
        wanted = np.clip(ENOUGH_TESTED, YOUNGEST * len(dated), 2 * YOUNGEST * len(dated))
        n_from = len(dated) - np.cumsum(counts)[:-1]  # From each date but the first.
        misses = np.where(2 * n_from > len(dated), len(dated) + n_from, abs(n_from - wanted))
        return dates[1 + np.argmin(misses)]


def _kfold_unless_named(value: Any) -> Any:
    return {"scheme": "kfold"} | value if isinstance(value, dict) else value


AnyScheme = Annotated[
    KFold | ByColumn | Forward | NoValidation, Field(discriminator="scheme"), BeforeValidator(_kfold_unless_named)
]
