"""The terms of y = Xb + g + classes + permanent environment + e, for one trait's records or for several traits'."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.mixed.fixed import FixedDesign
from app.core.mixed.reml import Solution, fit_reml
from app.core.mixed.system import Term
from app.core.phenotypes.records import Effect, Records, incidence
from app.core.relationships.relationship import Relationship


@dataclass(frozen=True, eq=False)
class Traits:
    """The records of each trait, one trait after another. The target is trait 0."""

    parts: list[Records]

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def weights(self) -> np.ndarray:
        return np.concatenate([part.weights for part in self.parts])

    @cached_property
    def traits(self) -> np.ndarray:
        """Each record's trait."""
        return np.repeat(np.arange(len(self.parts)), [len(part) for part in self.parts])

    @cached_property
    def animals(self) -> np.ndarray:
        """The rows with a record of any trait, in order."""
        return np.flatnonzero(np.bincount(self.rows))

    @property
    def repeated(self) -> bool:
        return any(part.repeated for part in self.parts)

    @cached_property
    def random_columns(self) -> list[str]:
        effects = [effect for part in self.parts for effect in part.effects if effect.kind == "random"]
        return list(dict.fromkeys(effect.column for effect in effects))

    def having(self, column: str) -> dict[int, Effect]:
        """Return a random column's effect in each trait that has it."""
        return {
            trait: effect
            for trait, part in enumerate(self.parts)
            for effect in part.effects
            if effect.kind == "random" and effect.column == column
        }

    def fit(self, kernels: list[Relationship], given: list[np.ndarray] | None = None) -> Solution:
        """Fit a genetic term for each of the `kernels` among `animals`, then the random columns, then the rest."""
        by_animal = np.searchsorted(self.animals, self.rows)
        terms = [self._term(by_animal, K=K) for K in kernels]
        terms += [self._classes(column) for column in self.random_columns]
        if self.repeated:
            terms.append(self._term(by_animal))
        terms.append(self._term(self._occasions(), values=self.weights**-0.5))
        fixed = FixedDesign.stacked([FixedDesign.of(part.effects, len(part)) for part in self.parts])
        return fit_reml(np.concatenate([part.y for part in self.parts]), fixed, terms, given, rough=self.parts[0].rough)

    def _occasions(self) -> np.ndarray:
        """Number what residuals are correlated within: an animal, or a row of the table if records repeat."""
        if len(self.parts) == 1:
            return np.arange(len(self.rows))
        if not self.repeated:
            return np.searchsorted(self.animals, self.rows)
        table_rows = np.concatenate([part.table_rows for part in self.parts])
        return np.unique(table_rows, return_inverse=True)[1]

    def _term(self, codes: np.ndarray, *, K: Relationship | None = None, values: np.ndarray | float = 1.0) -> Term:
        traits = tuple(range(len(self.parts)))
        return Term([incidence(codes, codes.max() + 1, values * (self.traits == t)) for t in traits], K, traits)

    def _classes(self, column: str) -> Term:
        """One random column, for the traits that have it. Its classes are matched across traits by label."""
        effects = self.having(column)
        levels = np.unique(np.concatenate([effect.levels for effect in effects.values()]))
        codes = np.zeros(len(self.rows), int)
        for trait, effect in effects.items():
            codes[self.traits == trait] = np.searchsorted(levels, effect.levels)[effect.codes]
        return Term([incidence(codes, len(levels), 1.0 * (self.traits == t)) for t in effects], None, tuple(effects))
