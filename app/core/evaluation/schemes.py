"""Validation schemes: which animals each fold hides, and which of them it tests."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from app.core.errors import InputError
from app.core.phenotypes.folds import deal
from app.core.phenotypes.table import Table

MAX_FOLDS = 100


@dataclass(frozen=True, eq=False)
class Fold:
    """Reference rows. Training sees nothing of the `hidden` ones, which include those tested."""

    label: str
    hidden: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Layout:
    """What a scheme divides."""

    table: Table
    table_rows: np.ndarray  # Each table row's reference row, or −1.
    recorded: np.ndarray  # The reference rows with a record of the trait.
    groups: np.ndarray  # By reference row; duplicate genotypes share one.
    seed: int


class Scheme(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def divide(self, layout: Layout) -> tuple[list[Fold], np.ndarray]:
        """Return the folds, and by reference row the groups that inner folds keep together."""
        return [], layout.groups


class NoValidation(Scheme):
    scheme: Literal["none"]


class KFold(Scheme):
    """Random folds that keep duplicate genotypes together."""

    scheme: Literal["kfold"] = "kfold"
    folds: int = Field(5, ge=2, le=MAX_FOLDS)

    def divide(self, layout: Layout) -> tuple[list[Fold], np.ndarray]:
        groups = layout.groups[layout.recorded]
        folds = deal(groups, self.folds, np.random.default_rng([layout.seed, 0]))
        hidden = [np.flatnonzero(np.isin(layout.groups, groups[folds == k])) for k in range(self.folds)]
        return [Fold(str(k + 1), hidden[k], layout.recorded[folds == k]) for k in range(self.folds)], layout.groups


class ByColumn(Scheme):
    """One fold for each value of a column. Animals without a value take no part in validation."""

    scheme: Literal["column"]
    column: str

    def divide(self, layout: Layout) -> tuple[list[Fold], np.ndarray]:
        labels = layout.table.labels(self.column)
        known = np.flatnonzero((layout.table_rows >= 0) & (labels != ""))
        values = np.full(len(layout.groups), "", labels.dtype)
        values[layout.table_rows[known]] = labels[known]
        for row in known[values[layout.table_rows[known]] != labels[known]][:1]:
            raise InputError(
                f"Column {self.column!r}, line {layout.table.lines[row]}: animal {layout.table.animals[row]} has "
                "records in more than one fold. Give all of an animal's records one value."
            )
        names = sorted(set(values[layout.recorded].tolist()) - {""}, key=lambda name: (len(name), name))
        if not 2 <= len(names) <= MAX_FOLDS:
            raise InputError(
                f"Column {self.column!r} has {len(names)} distinct values among the recorded animals, and validation "
                f"takes 2 to {MAX_FOLDS} folds. Choose a column that gives each animal its fold."
            )
        tests = [layout.recorded[values[layout.recorded] == name] for name in names]
        folds = [Fold(n, np.flatnonzero(np.isin(values, [n, ""])), test) for n, test in zip(names, tests, strict=True)]
        return folds, np.unique(values, return_inverse=True)[1]


class Forward(Scheme):
    """Train on the animals dated before the cutoff and test on the rest. An animal's earliest date counts."""

    scheme: Literal["forward"]
    column: str
    cutoff: date

    def divide(self, layout: Layout) -> tuple[list[Fold], np.ndarray]:
        known, born = layout.table_rows >= 0, np.full(len(layout.groups), np.datetime64("NaT", "D"))
        np.fmin.at(born, layout.table_rows[known], layout.table.dates(self.column)[known])
        dates, cutoff = born[layout.recorded], np.datetime64(self.cutoff)
        for side, found in ("before", dates < cutoff), ("on or after", dates >= cutoff):
            if not found.any():
                raise InputError(
                    f"No recorded animal has a {self.column!r} {side} the cutoff {self.cutoff}. The dates run from "
                    f"{np.fmin.reduce(dates)} to {np.fmax.reduce(dates)}; choose a cutoff between them."
                )
        fold = Fold(f"from {self.cutoff}", np.flatnonzero(~(born < cutoff)), layout.recorded[dates >= cutoff])
        return [fold], layout.groups


def _kfold_unless_named(value: Any) -> Any:
    return {"scheme": "kfold"} | value if isinstance(value, dict) else value


Validation = Annotated[
    KFold | ByColumn | Forward | NoValidation, Field(discriminator="scheme"), BeforeValidator(_kfold_unless_named)
]
