"""Merge animals, or markers, that occur twice."""

from collections.abc import Callable

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes


def merge_animals(genotypes: Genotypes, first: np.ndarray, describe: Callable[[int], str]) -> Genotypes:
    """Fold each animal into the row `first[row]`, filling its no-calls and its unknown parents."""
    kept = np.unique(first)
    calls = merge_rows(genotypes.calls, first, describe)
    if genotypes.parents is None:
        return Genotypes(genotypes.animals[kept], genotypes.markers, calls)
    parents = genotypes.parents.copy()
    for row in np.flatnonzero(first != np.arange(len(first))):
        known = parents[first[row]]
        known[known == ""] = parents[row][known == ""]
    return Genotypes(genotypes.animals[kept], genotypes.markers, calls, parents[kept])


def merge_rows(calls: np.ndarray, first: np.ndarray, describe: Callable[[int], str]) -> np.ndarray:
    """Fold each packed row, in place, into the row `first[row]`, and return the rows that remain.

    One's calls fill the other's gaps. Calls that differ are refused, with `describe(row)` to say where.
    """
    for row in np.flatnonzero(first != np.arange(len(first))).tolist():
        kept, extra = calls[first[row]], calls[row]
        gaps = kept[1] & ~kept[0]
        both_called = ~gaps & (extra[0] | ~extra[1])
        unequal = (kept[0] ^ extra[0]) | (kept[1] ^ extra[1])
        n_unequal = np.bitwise_count(unequal & both_called).sum()
        if n_unequal:
            raise InputError(f"{describe(row)}, and {n_unequal:,} of its calls differ. Keep one, or correct the name.")
        kept[:] = kept & ~gaps | extra & gaps
    return packed.take_rows(calls, np.unique(first))
