"""Samples with what is recorded of their animals, which is what the sample checks compare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.genotypes.fingerprints import Fingerprints
from app.core.genotypes.kin import screen_of
from app.core.population.population import UNKNOWN, Population


@dataclass(frozen=True, eq=False)
class Samples:
    """One row a sample; text is "" where unknown."""

    animals: np.ndarray
    prints: Fingerprints
    parents: np.ndarray  # (n_samples, 2): the IDs of the recorded sire and dam.
    sex: np.ndarray  # As recorded.
    born: np.ndarray

    def __len__(self) -> int:
        return len(self.animals)

    def followed_by(self, others: "Samples") -> "Samples":
        return Samples(
            np.concatenate([self.animals, others.animals]),
            Fingerprints.joined([self.prints, others.prints]),
            np.concatenate([self.parents, others.parents]),
            np.concatenate([self.sex, others.sex]),
            np.concatenate([self.born, others.born]),
        )


@dataclass(frozen=True, eq=False)
class KnownSamples:
    """All that a herd book or a model knows."""

    population: Population
    rows_of: Callable[[np.ndarray], np.ndarray]  # From IDs to rows of the population, or −1.
    prints: Fingerprints
    owners: np.ndarray  # Each fingerprint's row of the population.
    standing: np.ndarray  # For each animal, the fingerprint that stands for it, or −1.

    @cached_property
    def screen(self) -> np.ndarray:
        return screen_of(self.prints.calls)

    def prints_of(self, ids: np.ndarray) -> np.ndarray:
        """Return the fingerprint that stands for each ID, or −1."""
        rows = self.rows_of(ids)
        return np.where(rows == UNKNOWN, -1, self.standing[rows])

    def take(self, prints: np.ndarray) -> Samples:
        rows = self.owners[prints]
        known = self.population
        parents = known.parent_ids(rows)
        return Samples(known.animals[rows], self.prints.take(prints), parents, known.sex[rows], known.born[rows])

    def recorded(self, animals: np.ndarray, prints: Fingerprints, parents: np.ndarray | None = None) -> Samples:
        """Put new samples with what is known of their animals. Stated `parents` come before recorded ones."""
        rows = self.rows_of(animals)
        is_known = rows != UNKNOWN
        recorded = np.where(is_known[:, None], self.population.parent_ids(rows), "")
        if parents is not None:
            recorded = np.where(parents == "", recorded, parents)
        sex = np.where(is_known, self.population.sex[rows], "")
        return Samples(animals, prints, recorded, sex, np.where(is_known, self.population.born[rows], ""))
