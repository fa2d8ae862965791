"""Distinct populations, such as breeds or lines, found from the calls alone.

Large families stand out on the principal components too. What tells a population from a family is that its members'
parents both come from it: they are less heterozygous than a cross with the other side would be (Wahlund 1928).
"""

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred

N_MARKERS = 2000
N_SAMPLED = 400  # Animals that the components are found from.
N_COMPONENTS = 3
MIN_FST = 0.04  # Hudson's. Cattle and sheep breeds differ by about 0.05 to 0.15.
MIN_ANIMALS = 10  # Sampled, in a population.
MAX_POPULATIONS = 12


def distinct_populations(z: Centred) -> np.ndarray:
    """Label each animal's population from 0, the largest first. Crosses between two count as a population."""
    markers = np.unique(np.linspace(0, z.n_markers - 1, N_MARKERS).astype(int))
    z = z.on_markers(markers)
    waiting = [np.arange(len(z))]
    found: list[np.ndarray] = []
    while waiting:
        rows = waiting.pop(0)
        parts = _split(z.take(rows)) if len(found) + len(waiting) + 3 <= MAX_POPULATIONS else []
        if parts:
            waiting += [rows[part] for part in parts]
        else:
            found.append(rows)
    labels = np.empty(len(z), int)
    for label, rows in enumerate(sorted(found, key=len, reverse=True)):
        labels[rows] = label
    return labels


def _split(z: Centred) -> list[np.ndarray]:
    """Return the two ends of a component and any animals between them, if the ends are distinct populations."""
    if len(z) < 2 * MIN_ANIMALS:
        return []
    sample = np.unique(np.linspace(0, len(z) - 1, N_SAMPLED).astype(int))
    codes = packed.unpack(z.calls[sample], z.n_markers)
    calls = np.where(codes == packed.MISSING, np.nan, codes.astype(np.float32))
    Z = np.nan_to_num(calls - _means(calls)).astype(np.float32)
    vectors = linalg.eigh(Z @ Z.T, subset_by_index=[len(Z) - N_COMPONENTS, len(Z) - 1])[1]
    for scores in z.times(Z.T @ vectors).T[::-1]:
        ordered = np.sort(scores[sample])
        low, high = ordered[MIN_ANIMALS // 2], ordered[-1 - MIN_ANIMALS // 2]
        first = scores < low + (high - low) / 3
        second = scores > high - (high - low) / 3
        if not _are_distinct(calls[first[sample]], calls[second[sample]]):
            continue
        between = ~first & ~second
        if between[sample].sum() >= MIN_ANIMALS:
            return [np.flatnonzero(part) for part in (first, between, second)]
        lower = scores < (low + high) / 2
        return [np.flatnonzero(lower), np.flatnonzero(~lower)]
    return []


def _are_distinct(first: np.ndarray, second: np.ndarray) -> bool:
    if min(len(first), len(second)) < MIN_ANIMALS:
        return False
    p, q = _means(first) / 2, _means(second) / 2
    of_a_cross = np.mean(p * (1 - q) + q * (1 - p))
    expected = np.mean([np.mean(2 * f * (1 - f)) / (1 - 0.5 / len(side)) for f, side in ((p, first), (q, second))])
    observed = np.mean([np.sum(side == 1) / max(np.sum(~np.isnan(side)), 1) for side in (first, second)])
    return bool(max(expected, observed) < (1 - MIN_FST) * of_a_cross)


def _means(calls: np.ndarray) -> np.ndarray:
    return np.nansum(calls, axis=0) / np.sum(~np.isnan(calls), axis=0).clip(1)
