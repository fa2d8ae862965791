"""The reference population, and animals to be scored against it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from app.core.genotypes.centred import Centred
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.relationships.gram import gram
from app.core.relationships.relationship import Dense, Genomic, Relationship

T = TypeVar("T")
R = TypeVar("R")


class Scored(Protocol):
    """What kernels, trees and reliabilities need of the animals being scored, from any chip."""

    @property
    def diagonal(self) -> np.ndarray:
        """Gᵢᵢ."""

    @property
    def relationships(self) -> Callable[[np.ndarray], np.ndarray]:
        """Their rows of G against some reference rows."""

    def sampled(self, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Z as floats at some markers, and Gᵢᵢ as those markers alone give it."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Animals to score that have the reference's own markers."""

    z: Centred
    relationships: Callable[[np.ndarray], np.ndarray]

    @property
    def diagonal(self) -> np.ndarray:
        return self.z.diagonal

    def sampled(self, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self.z.on_markers(markers)
        return z.dense(), z.diagonal


class Kinship:
    """What the mixed model needs of the animals that it is fitted to. It owns those fits, as they depend on it."""

    def __init__(self) -> None:
        self._fits: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()

    def among(self, rows: np.ndarray) -> Relationship:
        raise NotImplementedError

    def fitted(self, fit: Callable[["Kinship", T], R], records: T) -> R:
        """Return `fit(self, records)`, computed once for as long as the records live. It must not refer to them."""
        fits = self._fits.setdefault(records, {})
        if fit not in fits:
            fits[fit] = fit(self, records)
        return fits[fit]


class Reference(Kinship):
    """Every genotyped animal that passed quality control; an animal is known by its row.

    G is computed once among the `covered` rows (all by default), and serves every fold, grid point and learner.
    Nothing of size n × n is held for other rows.
    """

    def __init__(self, z: Centred, covered: np.ndarray | None = None) -> None:
        super().__init__()
        self.z = z
        self.covered = np.arange(len(z)) if covered is None else np.unique(covered)
        self._places = np.full(len(z), -1)
        self._places[self.covered] = np.arange(len(self.covered))
        self._last_genomic: tuple[np.ndarray, Genomic] | None = None

    @cached_property
    def _G(self) -> np.ndarray:
        G = gram(self.z.take(self.covered))
        G.flags.writeable = False
        return G

    def covers(self, rows: np.ndarray) -> bool:
        return bool((self._places[rows] >= 0).all())

    def covering(self, rows: np.ndarray) -> "Reference":
        """Return this reference if it holds G among some animals, and otherwise one that does."""
        return self if self.covers(rows) else Reference(self.z, rows)

    def gram(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return G[rows, columns] as float32, not to be written to. `columns` defaults to `rows`."""
        other = rows if columns is None else columns
        if not (self.covers(rows) and self.covers(other)):
            return gram(self.z.take(rows), None if columns is None else self.z.take(columns))
        if np.array_equal(rows, self.covered) and np.array_equal(other, self.covered):
            return self._G
        return submatrix(self._G, self._places[rows], self._places[other])

    def among(self, rows: np.ndarray) -> Relationship:
        return Dense(self.gram(rows)) if self.covers(rows) else self.genomic(rows)

    def genomic(self, rows: np.ndarray) -> Genomic:
        """Return G among some animals as their calls. The last is kept, as a fit's steps each ask for the same."""
        last = self._last_genomic
        if last is None or not np.array_equal(rows, last[0]):
            last = self._last_genomic = None  # So that two copies of the calls are never held.
            last = self._last_genomic = rows, Genomic(self.z.take(rows))
        return last[1]

    def candidates(self, rows: np.ndarray) -> Candidates:
        return Candidates(self.z.take(rows), lambda columns: self.gram(rows, columns))


def submatrix(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `matrix[np.ix_(rows, columns)]`, several times faster."""
    out = np.empty((len(rows), len(columns)), matrix.dtype)
    in_parallel(lambda span: _gather(matrix, rows[span], columns, out[span]), spans(len(rows), 1024))
    return out


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            out[i, j] = matrix[row, np.uint64(column)]
