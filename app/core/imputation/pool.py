"""The pool: the densely genotyped animals that others are imputed from."""

import hashlib
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Markers
from app.core.names import index_of

POOL_SIZE = 5000
MIN_POOL_SIZE = 30
PHASING_VERSION = b"1"  # Change it with the form of `Haplotypes`, so that none kept from before are read.


def pool_rows(animals: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Choose among dense animals: first these `parents`, then others by a hash of their IDs.

    No trait or seed has a say, so every model of the same animals has the same pool, and phases it once.
    """
    if len(animals) <= POOL_SIZE:
        return np.arange(len(animals))
    is_other = index_of(animals, parents) < 0
    hashes = np.array([zlib.crc32(animal.encode()) for animal in animals.tolist()])
    return np.sort(np.lexsort((hashes, is_other))[:POOL_SIZE])


@dataclass(frozen=True, eq=False)
class Pool:
    """The pool's calls in a standard form, so that nothing imputed depends on how a file ordered or coded its markers.

    Markers are in the order of their names: `order` holds their own columns. Those `flipped` count the other allele,
    so that at every marker the first homozygous animal has 0.
    """

    markers: Markers
    calls: np.ndarray
    order: np.ndarray
    flipped: np.ndarray

    def __len__(self) -> int:
        return len(self.calls)

    @classmethod
    def of(cls, markers: Markers, calls: np.ndarray) -> Self:
        order = np.argsort(markers.names, kind="stable")
        ordered = packed.take(calls, np.arange(len(calls)), order)
        seen, flipped = np.zeros((2, ordered.shape[2]), np.uint64)
        for homozygous, high in ordered:
            flipped |= homozygous & high & ~seen
            seen |= homozygous
        ordered[:, 1] ^= ordered[:, 0] & flipped
        return cls(
            Markers(markers.names, {}, markers.chromosomes, markers.positions).take(order), ordered, order, flipped
        )

    @cached_property
    def z(self) -> Centred:
        counts = packed.column_counts(self.calls, len(self.markers), np.arange(len(self)))[:, :3]
        return Centred(self.calls, (counts @ [0, 1, 2] + 0.5) / (2 * counts.sum(axis=1) + 1))

    @cached_property
    def digest(self) -> str:
        """Names all that phasing reads."""
        digest = hashlib.sha256(PHASING_VERSION)
        digest.update(self.calls.data)
        for values in self.markers.chromosomes, self.markers.positions:
            digest.update(repr(np.asarray(values).tolist()).encode())
        return digest.hexdigest()

    def to_standard(self, calls: np.ndarray) -> np.ndarray:
        standard = packed.take(calls, np.arange(len(calls)), self.order)
        standard[:, 1] ^= standard[:, 0] & self.flipped
        return standard

    def from_standard(self, standard: np.ndarray) -> np.ndarray:
        calls = standard.copy()
        calls[:, 1] ^= calls[:, 0] & self.flipped
        return packed.take(calls, np.arange(len(calls)), np.argsort(self.order))

    def standard_effects(self, effects: np.ndarray) -> np.ndarray:
        """Return marker effects for calls in the standard form."""
        flipped = np.unpackbits(self.flipped.view(np.uint8), count=len(effects), bitorder="little")
        return np.where(flipped, -effects[self.order], effects[self.order])
