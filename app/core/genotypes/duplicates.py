"""Samples of one animal, or of identical twins, found in time about linear in the number of animals.

Pairs are screened on 256 informative markers, and only those that pass are compared in full. Animals with many
no-calls are screened against all. The others are sorted by their calls at a few of those markers, again and again with
other markers, and screened against those that have the same: two samples of one animal soon meet.
"""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING, ones
from app.core.kernels.parallel import in_parallel, inlined, kernel, spans

CONCORDANCE = 0.9
MAX_PARTNERS = 20  # Later rows that a row is paired with, so that many clones stay connected without filling memory.
SCREEN_WORDS = 4
MAX_AGAINST_ALL = 1000
PATCHY = 0.05  # A share of no-calls with which a sample would too often miss its twin in a sort.
N_SORTS = 40  # Among a million animals, a pair with 90% of its calls the same meets in one of five.
MAX_NEIGHBOURS = 1000  # That a row is screened against in one sort.

Pairs = list[tuple[int, int, float]]


def duplicate_pairs(calls: np.ndarray, n_markers: int, rows: np.ndarray) -> Pairs:
    """Return (row, later row, concordance) for the pairs among `rows` that agree at over 0.9 of their joint markers."""
    rows = np.asarray(rows, np.int64)
    if len(rows) < 2:
        return []
    columns = _informative_markers(calls, n_markers, rows)
    screen = np.ascontiguousarray(packed.take(calls, rows, columns)[:, :, :SCREEN_WORDS])
    n_missing = np.bitwise_count(screen[:, 1] & ~screen[:, 0]).sum(axis=1, dtype=np.int64)
    order = np.argsort(-n_missing, kind="stable")
    rows, screen = rows[order], screen[order]

    def against_all(span: slice) -> Pairs:
        return _search(calls, n_markers, rows, screen, np.zeros(len(rows), np.int64), span.start, span.stop, len(rows))

    n_patchy = int(np.sum(n_missing - np.sum(columns < 0) > PATCHY * np.sum(columns >= 0)))
    n_first = len(rows) if len(rows) <= MAX_AGAINST_ALL else min(n_patchy, MAX_AGAINST_ALL)
    found = in_parallel(against_all, spans(n_first, 128))
    if n_first < len(rows):
        found += _by_sorting(calls, n_markers, rows[n_first:], screen[n_first:], int(np.sum(columns >= 0)))
    return sorted({(min(a, b), max(a, b), share) for pairs in found for a, b, share in pairs})


def _informative_markers(calls: np.ndarray, n_markers: int, rows: np.ndarray) -> np.ndarray:
    """Return the best marker of each stretch of the map, since relatives share long stretches; −1 past the last."""
    sample = rows[:: len(rows) // 512 + 1]
    counts = packed.column_counts(calls, n_markers, sample)[:, :MISSING].astype(np.float64)
    disagreeing = counts.sum(axis=1) ** 2 - (counts**2).sum(axis=1)
    stretches = np.array_split(np.arange(n_markers), min(n_markers, 64 * SCREEN_WORDS))
    columns = np.full(64 * SCREEN_WORDS, -1)
    columns[: len(stretches)] = [stretch[disagreeing[stretch].argmax()] for stretch in stretches]
    return columns


def _by_sorting(calls: np.ndarray, n_markers: int, rows: np.ndarray, screen: np.ndarray, n_usable: int) -> list[Pairs]:
    n_key_markers = max(1, round(np.log(len(rows) / 4) / np.log(2.5)))  # Leaves a row about four chance neighbours.
    rng = np.random.default_rng(0)
    found = []
    for _ in range(N_SORTS):
        keys = _keys(screen, rng.permutation(n_usable)[:n_key_markers])
        order = np.sort(keys << 32 | np.arange(len(keys))) & 0xFFFFFFFF  # A stable argsort, ten times as quick.
        pairs = _search(calls, n_markers, rows[order], screen[order], keys[order], 0, len(rows), MAX_NEIGHBOURS)
        found.append(pairs)
        if pairs:  # A row with an earlier twin needs no more search: the twin stands for it.
            unpaired = ~np.isin(rows, [later for _, later, _ in pairs])
            rows, screen = rows[unpaired], screen[unpaired]
    return found


@kernel
def _keys(screen: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Return each row's calls at some markers as one number."""
    keys = np.zeros(len(screen), np.int64)
    for i in range(len(screen)):
        for marker in markers:
            for plane in range(2):
                keys[i] = 2 * keys[i] + np.int64(screen[i, plane, marker >> 6] >> np.uint64(marker & 63) & np.uint64(1))
    return keys


@inlined
def _compare(calls: np.ndarray, a: int, b: int) -> tuple[int, int]:
    """Count the places where either of two rows has no call, and those where their calls differ."""
    absent = differing = 0
    for k in range(calls.shape[2]):
        called = (calls[a, 0, k] | ~calls[a, 1, k]) & (calls[b, 0, k] | ~calls[b, 1, k])
        absent += ones(~called)
        differing += ones(((calls[a, 0, k] ^ calls[b, 0, k]) | (calls[a, 1, k] ^ calls[b, 1, k])) & called)
    return absent, differing


@kernel
def _search(
    calls: np.ndarray,
    n_markers: int,
    rows: np.ndarray,
    screen: np.ndarray,
    keys: np.ndarray,
    start: int,
    stop: int,
    max_neighbours: int,
) -> Pairs:
    """Pair some rows with those after them that have their key. A pair passes the screen if at most 25% differ."""
    pairs = [(0, 0, 0.0) for _ in range(0)]
    for i in range(start, stop):
        n_partners = 0
        for j in range(i + 1, min(i + 1 + max_neighbours, len(rows))):
            if keys[j] != keys[i] or n_partners == MAX_PARTNERS:
                break
            absent, differing = _compare(screen, i, j)
            if 4 * differing > 64 * SCREEN_WORDS - absent:
                continue
            absent, differing = _compare(calls, rows[i], rows[j])
            shared = n_markers - absent
            if shared >= min(50, n_markers // 2 + 1) and shared - differing > CONCORDANCE * shared:
                pairs.append((rows[i], rows[j], 1 - differing / shared))
                n_partners += 1
    return pairs
