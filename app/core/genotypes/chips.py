"""Which chip each animal is on. A chip is a list of markers, whatever file or set its animals came in."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.names import set_key

SPARSE = 0.8  # An animal with calls at more of a file's markers than this is on the file's own chip.
LEAST_OVERLAP = 0.85  # Of two animals' called markers, if they are on one chip. Failed samples fail at random.
MIN_ANIMALS = 3
MAX_TRIES = 50


def chip_numbers(sets: list[Genotypes]) -> list[int]:
    """Number the sets' chips from 0, in order of appearance."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(set_key(one.markers.names), len(numbers)) for one in sets]


def split_by_chip(genotypes: Genotypes) -> list[Genotypes]:
    """Undo a merge of chips into one file, where the animals of a sparse chip have no-calls at all other markers."""
    chips = sparse_chips(genotypes.calls, len(genotypes.markers))
    if not chips:
        return [genotypes]
    others = np.setdiff1d(np.arange(len(genotypes.animals)), np.concatenate([rows for rows, _ in chips]))
    if len(others):
        chips.insert(0, (others, np.arange(len(genotypes.markers))))
    return [_part(genotypes, rows, columns) for rows, columns in chips]


def sparse_chips(calls: np.ndarray, n_markers: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the rows and the markers of each group of animals whose few calls are at the same markers."""
    n_called = n_markers - packed.row_counts(calls, n_markers)[:, packed.MISSING]
    waiting = np.flatnonzero((n_called > 0) & (n_called < SPARSE * n_markers))
    waiting = waiting[np.argsort(n_called[waiting], kind="stable")]
    called = (calls[waiting, 0] | ~calls[waiting, 1]) & packed.mask(np.ones(n_markers, bool))
    chips = []
    for _ in range(MAX_TRIES):
        if len(waiting) < MIN_ANIMALS:
            break
        middle = len(waiting) // 2
        shared = np.bitwise_count(called & called[middle]).sum(axis=1, dtype=np.int64)
        alike = shared >= LEAST_OVERLAP * (n_called[waiting] + n_called[waiting[middle]] - shared)
        if alike.sum() >= MIN_ANIMALS:
            any_call = np.bitwise_or.reduce(called[alike], axis=0)
            columns = np.flatnonzero(np.unpackbits(any_call.view(np.uint8), bitorder="little"))
            chips.append((np.sort(waiting[alike]), columns))
        waiting, called = waiting[~alike], called[~alike]
    return chips


def _part(genotypes: Genotypes, rows: np.ndarray, columns: np.ndarray) -> Genotypes:
    parents = None if genotypes.parents is None else genotypes.parents[rows]
    calls = packed.take(genotypes.calls, rows, columns)
    return Genotypes(genotypes.animals[rows], genotypes.markers.take(columns), calls, parents)
