"""The records of one trait, as methods see them. A fold is a subset of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from app.contracts.summaries import Variances


def incidence(codes: np.ndarray, n_levels: int, values: np.ndarray | float = 1.0) -> sparse.csr_array:
    """Return the (len(codes), n_levels) matrix with `values` at each row's code."""
    data = np.broadcast_to(values, len(codes)).astype(float)
    return sparse.csr_array((data, codes, np.arange(len(codes) + 1)), shape=(len(codes), n_levels))


@dataclass(frozen=True, eq=False)
class Effect:
    """A column of the phenotype table as a design matrix of shape (n_records, n_levels)."""

    column: str
    kind: Literal["fixed", "covariate", "random"]
    levels: np.ndarray
    design: sparse.csr_array

    @classmethod
    def of_classes(cls, column: str, kind: Literal["fixed", "random"], labels: np.ndarray) -> "Effect":
        levels, codes = np.unique(labels, return_inverse=True)
        return cls(column, kind, levels, incidence(codes, len(levels)))

    @classmethod
    def of_covariate(cls, column: str, values: np.ndarray) -> "Effect":
        centred = values - values.mean() if np.ptp(values) else 0 * values
        return cls(column, "covariate", np.array([""]), incidence(np.zeros(len(values), int), 1, centred))

    @property
    def codes(self) -> np.ndarray:
        """Each record's level."""
        return self.design.indices

    @property
    def counts(self) -> np.ndarray:
        """The number of records at each level."""
        return np.bincount(self.codes, minlength=len(self.levels))


@dataclass(frozen=True, eq=False)
class Records:
    """`rows`, `y` and `weights` have one entry a record; an animal's row in the population recurs if it has several.

    A record's residual variance is σ²e / weight.
    """

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    effects: tuple[Effect, ...] = ()
    helpers: dict[str, "Records"] = field(default_factory=dict)  # Correlated traits, by name.
    unrecorded: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # Rows to pseudo-label, shuffled.
    groups: np.ndarray | None = None  # By reference row: animals that inner folds keep together.
    splits: tuple[tuple["Records", "Records"], ...] = ()  # (train, test) pairs to tune on in place of inner folds.
    seed: int = 0
    given: Variances | None = None  # In place of REML.
    rough: bool = False  # With `given`: the fit is a trial, so its equations need not be solved closely.
    table_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # Where the records stand in their table.

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def animals(self) -> np.ndarray:
        """The rows with a record, in order."""
        return np.flatnonzero(np.bincount(self.rows))

    @cached_property
    def by_animal(self) -> sparse.csr_array:
        """The (n_records, n_animals) incidence of `animals`."""
        return incidence(np.searchsorted(self.animals, self.rows), len(self.animals))

    @property
    def repeated(self) -> bool:
        return len(self.animals) < len(self)

    def animal_means(self, values: np.ndarray) -> np.ndarray:
        """Average one value a record into one an animal, by weight."""
        return self.by_animal.T @ (self.weights * values) / (self.by_animal.T @ self.weights)

    def take(self, index: np.ndarray) -> "Records":
        effects = tuple(replace(effect, design=effect.design[index]) for effect in self.effects)
        table_rows = self.table_rows[index] if len(self.table_rows) else self.table_rows
        taken = replace(self, rows=self.rows[index], y=self.y[index], weights=self.weights[index])
        return replace(taken, effects=effects, table_rows=table_rows, splits=())

    def derived(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "Records":
        """Return records that were worked out from these, and so have no effects and stand in no table."""
        given = self.given and Variances(genetic=self.given.genetic, residual=self.given.residual)
        return replace(self, rows=rows, y=y, weights=weights, effects=(), table_rows=self.table_rows[:0], given=given)

    def within(self, table_rows: np.ndarray) -> "Records":
        """Keep the records, of helper traits too, that stand in the marked rows of the table."""
        helpers = {name: helper.within(table_rows) for name, helper in self.helpers.items()}
        return replace(self.take(np.flatnonzero(table_rows[self.table_rows])), helpers=helpers)

    def without(self, rows: np.ndarray) -> "Records":
        """Hide some animals altogether, their records of helper traits too."""
        helpers = {name: helper.without(rows) for name, helper in self.helpers.items()}
        return replace(self.take(np.flatnonzero(~np.isin(self.rows, rows))), helpers=helpers)

    def without_helpers(self) -> "Records":
        return replace(self, helpers={}) if self.helpers else self

    def only(self, rows: np.ndarray) -> "Records":
        return self.take(np.flatnonzero(np.isin(self.rows, rows)))

    def sample(self, size: int, rng: np.random.Generator) -> "Records":
        """Keep the records of `size` random animals; the others come first among the unrecorded."""
        measured, others = np.split(rng.permutation(self.animals), [size])
        return replace(self.only(measured), unrecorded=np.r_[others, self.unrecorded], seed=int(rng.integers(2**63)))
