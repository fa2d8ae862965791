"""The quality of a genotype set: call rates, heterozygosity, duplicate samples and conflicts with recorded parents."""

from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING, ones
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.names import index_of

MIN_CALL_RATE = 0.9
DUPLICATE_CONCORDANCE = 0.9
MAX_OPPOSING = 0.01
MAX_PARTNERS = 20
_SCREEN_WORDS = 4


def quality_report(genotypes: Genotypes) -> dict[str, Any]:
    """Return `animals`, `duplicates` and `parent_conflicts`, each a list of dicts ready for JSON."""
    ids, n_markers = genotypes.animals.tolist(), len(genotypes.markers)
    counts = packed.row_counts(genotypes.calls, n_markers)
    called = n_markers - counts[:, MISSING]
    heterozygosity = counts[:, 1] / np.maximum(called, 1)
    duplicates = duplicate_pairs(genotypes.calls, n_markers, np.arange(len(ids)))
    conflicts = parent_conflicts(genotypes)
    flags = {
        "low_call_rate": called / n_markers < MIN_CALL_RATE,
        "unusual_heterozygosity": _outlying(heterozygosity, called > 0),
        "duplicate": np.isin(np.arange(len(ids)), [row for pair in duplicates for row in pair[:2]]),
        "parent_conflict": np.isin(np.arange(len(ids)), [row for row, _, _ in conflicts]),
    }
    animals = [
        {
            "animal_id": animal,
            "call_rate": float(called[row] / n_markers),
            "heterozygosity": float(heterozygosity[row]) if called[row] else None,
            "flags": [flag for flag, marked in flags.items() if marked[row]],
        }
        for row, animal in enumerate(ids)
    ]
    return {
        "animals": animals,
        "duplicates": [{"animal_ids": [ids[a], ids[b]], "concordance": share} for a, b, share in duplicates],
        "parent_conflicts": [{"animal_id": ids[a], "parent_id": ids[b], "rate": rate} for a, b, rate in conflicts],
    }


def duplicate_pairs(calls: np.ndarray, n_markers: int, rows: np.ndarray) -> list[tuple[int, int, float]]:
    """Return (row, row, concordance) for the pairs among `rows` that agree at over 0.9 of the markers both have.

    Pairs are screened on 256 informative markers, and only those that pass are compared in full. A row is paired with
    at most 20 later ones, so a large group of clones stays connected without filling memory.
    """
    rows = np.asarray(rows, np.int64)
    if len(rows) < 2:
        return []
    sample = rows[:: len(rows) // 512 + 1]
    counts = packed.column_counts(calls, n_markers, sample)[:, :MISSING].astype(np.float64)
    disagreeing = counts.sum(axis=1) ** 2 - (counts**2).sum(axis=1)
    # The best marker of each stretch of the map: relatives share long stretches.
    stretches = np.array_split(np.arange(n_markers), min(n_markers, 64 * _SCREEN_WORDS))
    columns = np.full(64 * _SCREEN_WORDS, -1)
    columns[: len(stretches)] = [stretch[disagreeing[stretch].argmax()] for stretch in stretches]
    homozygous, high = packed.take(calls, rows, columns)[:, :, :_SCREEN_WORDS].transpose(1, 2, 0)
    screen = np.ascontiguousarray([homozygous, high, homozygous | ~high])
    found = in_parallel(
        lambda span: _duplicates(calls, n_markers, rows, screen, span.start, span.stop), spans(len(rows), 512)
    )
    return [pair for pairs in found for pair in pairs]


def parent_conflicts(genotypes: Genotypes) -> list[tuple[int, int, float]]:
    """Return (row, parent's row, rate) where over 1% of the markers that both have are opposing homozygotes."""
    if genotypes.parents is None:
        return []
    parents = index_of(genotypes.parents.ravel(), genotypes.animals)
    conflicts = []
    for k in np.flatnonzero(parents >= 0).tolist():
        both, _, opposing = _compare(genotypes.calls[k // 2], genotypes.calls[parents[k]], len(genotypes.markers))
        if opposing > MAX_OPPOSING * both:
            conflicts.append((k // 2, int(parents[k]), opposing / both))
    return conflicts


def _outlying(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Mark what is over four standard deviations from the mean: a mixed sample if high, another breed if low."""
    if not usable.any():
        return usable
    return usable & (np.abs(values - values[usable].mean()) > 4 * values[usable].std() + 1e-9)


@kernel
def _compare(a: np.ndarray, b: np.ndarray, n_markers: int) -> tuple[int, int, int]:
    """Count the markers that both animals have, those where they differ, and the opposing homozygotes."""
    absent, differ, opposing = 0, 0, 0
    for k in range(a.shape[1]):
        called = (a[0, k] | ~a[1, k]) & (b[0, k] | ~b[1, k])
        absent += ones(~called)
        differ += ones(((a[0, k] ^ b[0, k]) | (a[1, k] ^ b[1, k])) & called)
        opposing += ones(a[0, k] & b[0, k] & (a[1, k] ^ b[1, k]))
    return n_markers - absent, differ, opposing


@kernel
def _duplicates(
    calls: np.ndarray, n_markers: int, rows: np.ndarray, screen: np.ndarray, start: int, stop: int
) -> list[tuple[int, int, float]]:
    """`screen` is (homozygous, high, called) by word by row. A pair passes it if at most 30% of its calls differ."""
    pairs = [(0, 0, 0.0) for _ in range(0)]
    partners, differences = np.zeros(stop - start, np.int64), np.empty(512, np.int64)
    for first in range(start, len(rows), 512):
        last = min(first + 512, len(rows))
        others = np.ascontiguousarray(screen[:, :, first:last])
        for i in range(start, stop):
            differences[:] = 0
            for word in range(_SCREEN_WORDS):
                homozygous, high, called = screen[0, word, i], screen[1, word, i], screen[2, word, i]
                a, b, c = others[0, word], others[1, word], others[2, word]
                for k in range(last - first):
                    differences[k] += ones(((homozygous ^ a[k]) | (high ^ b[k])) & called & c[k])
            for j in range(max(first, i + 1), last):
                if 10 * differences[j - first] > 3 * 64 * _SCREEN_WORDS or partners[i - start] == MAX_PARTNERS:
                    continue  # Nearly every pair, and without counting the calls that both have.
                both = 0
                for word in range(_SCREEN_WORDS):
                    both += ones(screen[2, word, i] & screen[2, word, j])
                if 10 * differences[j - first] <= 3 * both:
                    shared, differing, _ = _compare(calls[rows[i]], calls[rows[j]], n_markers)
                    if shared >= min(50, n_markers // 2 + 1) and shared - differing > DUPLICATE_CONCORDANCE * shared:
                        pairs.append((rows[i], rows[j], 1 - differing / shared))
                        partners[i - start] += 1
    return pairs
