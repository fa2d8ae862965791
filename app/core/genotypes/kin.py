"""Comparing fingerprints. An animal is never the opposite homozygote to its parent, or to another sample of itself."""

import numpy as np

from app.core.genotypes.packed import ones
from app.core.kernels.parallel import in_parallel, inlined, kernel, spans

ERROR_RATE = 0.004  # Of opposite homozygotes between parent and offspring, when up to 1% of calls are wrong.
MAX_RATE = 0.018  # Unrelated animals are opposite at about 12% of a fingerprint's markers, and half sibs at 6%.
MIN_TO_DISPROVE = 50  # Markers that both samples have.
MIN_TO_FIND = 200
MAX_SCREENED = 5  # Opposite homozygotes at the first 128 markers, for a pair to be compared in full.
MAX_MATCHES = 200  # For one sample.
BLOCK = 64


@inlined
def _allowed(n_shared: int) -> float:
    errors = ERROR_RATE * n_shared
    return max(MAX_RATE * n_shared, errors + 4 * np.sqrt(errors) + 2)


@inlined
def _tally(a: np.ndarray, b: np.ndarray) -> tuple[int, int, int]:
    shared = opposite = unequal = 0
    for k in range(a.shape[1]):
        both = (a[0, k] | ~a[1, k]) & (b[0, k] | ~b[1, k])
        shared += ones(both)
        opposite += ones(a[0, k] & b[0, k] & (a[1, k] ^ b[1, k]))
        unequal += ones(((a[0, k] ^ b[0, k]) | (a[1, k] ^ b[1, k])) & both)
    return shared, opposite, unequal


@kernel
def compare(calls: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (4, n_pairs): markers shared, opposite homozygotes, unequal calls, and how many may be opposite."""
    counts = np.empty((4, len(first)), np.int64)
    for pair in range(len(first)):
        shared, opposite, unequal = _tally(calls[first[pair]], calls[second[pair]])
        counts[0, pair] = shared
        counts[1, pair] = opposite
        counts[2, pair] = unequal
        counts[3, pair] = int(_allowed(shared))
    return counts


def fit_together(calf: np.ndarray, parent: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the `others` that can be the second parent: two like homozygotes have no heterozygous calf."""
    alike = parent[0] & others[:, 0] & ~(parent[1] ^ others[:, 1])
    n_impossible = np.bitwise_count(alike & ~(calf[0] | calf[1])).sum(axis=1)
    return n_impossible <= 3 + 0.08 * np.bitwise_count(alike).sum(axis=1)


def screen_of(calls: np.ndarray) -> np.ndarray:
    """Return the first two words of each kind of homozygote, as (4, n_samples rounded up to whole blocks)."""
    screen = np.zeros((4, -(-len(calls) // BLOCK) * BLOCK), np.uint64)
    homozygous, high = np.ascontiguousarray(calls[:, :, :2].transpose(1, 2, 0))
    screen[:2, : len(calls)] = homozygous & ~high
    screen[2:, : len(calls)] = homozygous & high
    return screen


def close_kin(sought: np.ndarray, calls: np.ndarray, screen: np.ndarray) -> np.ndarray:
    """Return pairs of a row of `sought` and one of `calls` that may be one animal, or parent and offspring."""
    size = max(1, 2**23 // max(1, len(calls)))
    found = in_parallel(lambda span: _search(sought, calls, screen, span.start, span.stop), spans(len(sought), size))
    return np.concatenate([np.empty((0, 2), np.int64), *found])


@kernel
def _search(sought: np.ndarray, calls: np.ndarray, screen: np.ndarray, start: int, stop: int) -> np.ndarray:
    pairs = np.empty(((stop - start) * MAX_MATCHES, 2), np.int64)
    n_pairs = 0
    n_matches = np.zeros(stop - start, np.int64)
    opposite = np.empty(64 * BLOCK, np.int64)
    # A stretch of the screen stays in the cache for all that are sought.
    for first in range(0, len(calls), len(opposite)):
        zeros_a, zeros_b = screen[0, first : first + len(opposite)], screen[1, first : first + len(opposite)]
        twos_a, twos_b = screen[2, first : first + len(opposite)], screen[3, first : first + len(opposite)]
        for i in range(start, stop):
            own = sought[i]
            zero_a, zero_b = own[0, 0] & ~own[1, 0], own[0, 1] & ~own[1, 1]
            two_a, two_b = own[0, 0] & own[1, 0], own[0, 1] & own[1, 1]
            for j in range(len(zeros_a)):
                in_a = ones(zero_a & twos_a[j] | two_a & zeros_a[j])
                opposite[j] = in_a + ones(zero_b & twos_b[j] | two_b & zeros_b[j])
            for block in range(0, len(zeros_a), BLOCK):
                counts = opposite[block : block + BLOCK]
                n_passed = 0
                for j in range(len(counts)):
                    n_passed += counts[j] <= MAX_SCREENED
                for j in range(min(BLOCK, len(calls) - first - block) if n_passed else 0):
                    if counts[j] > MAX_SCREENED or n_matches[i - start] == MAX_MATCHES:
                        continue
                    shared, n_opposite, _ = _tally(own, calls[first + block + j])
                    if shared >= MIN_TO_DISPROVE and n_opposite <= _allowed(shared):
                        pairs[n_pairs, 0] = i
                        pairs[n_pairs, 1] = first + block + j
                        n_pairs += 1
                        n_matches[i - start] += 1
    return pairs[:n_pairs].copy()
