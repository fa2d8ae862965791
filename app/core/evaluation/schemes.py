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

MAX_FOLDS = 100


@dataclass(frozen=True, eq=False)
class Fold:
    """Animals by their rows. Training sees nothing of the `hidden` ones, which include those tested."""

    label: str
    hidden: np.ndarray
    test: np.ndarray
    seen_table_rows: np.ndarray | None = None  # Marks the rows of the table that training may see, if not all.

    def split(self, records: Records) -> tuple[Records, Records]:
        """Return the records to train on, and those to test."""
        seen = records if self.seen_table_rows is None else records.within(self.seen_table_rows)
        return seen.without(self.hidden), records.only(self.test)


@dataclass(frozen=True, eq=False)
class Recorded:
    """What a scheme divides."""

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
    """Train on the records dated before the cutoff, and test the animals that have none so early."""

    scheme: Literal["forward"]
    column: str
    cutoff: Cutoff = Field(description="A date, or a year for its first day.")

    def divide(self, recorded: Recorded) -> tuple[list[Fold], np.ndarray]:
        dates = recorded.table.dates(self.column)
        known = recorded.owners >= 0
        earliest = np.full(len(recorded.groups), np.datetime64("NaT", "D"))
        np.fmin.at(earliest, recorded.owners[known], dates[known])
        cutoff = np.datetime64(self.cutoff)
        firsts = earliest[recorded.animals]
        for side, found in ("before", firsts < cutoff), ("on or after", firsts >= cutoff):
            if not found.any():
                raise InputError(
                    f"No recorded animal has a first {self.column!r} {side} the cutoff {cutoff}. Those dates run from "
                    f"{np.fmin.reduce(firsts)} to {np.fmax.reduce(firsts)}; choose a cutoff between them."
                )
        hidden = np.flatnonzero(~(earliest < cutoff))
        return [Fold(f"from {cutoff}", hidden, recorded.animals[firsts >= cutoff], dates < cutoff)], recorded.groups


def _kfold_unless_named(value: Any) -> Any:
    return {"scheme": "kfold"} | value if isinstance(value, dict) else value


AnyScheme = Annotated[
    KFold | ByColumn | Forward | NoValidation, Field(discriminator="scheme"), BeforeValidator(_kfold_unless_named)
]
