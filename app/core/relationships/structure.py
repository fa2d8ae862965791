"""Distinct populations, such as breeds or lines, found from the calls alone.

Large families stand out on the principal components too. What tells a population from a family is that its members'
parents both come from it: they are less heterozygous than a cross with the other side would be (Wahlund 1928).
"""

import numpy as np
from scipy import linalg, ndimage

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sampling import evenly_spaced

N_MARKERS = 2000
N_SAMPLED = 400  # Animals that the components are found from.
N_COMPONENTS = 3
N_BINS = 16
DEPTH = 0.08  # Of a valley, as a share of the lower of the peaks on its two sides,
MIN_WIDTH = 2  # and in bins.
MIN_FST = 0.04  # Hudson's. Cattle and sheep breeds differ by about 0.05 to 0.15.
MIN_FST_WITHOUT_GAP = 0.09  # Between the outer thirds, where crosses and backcrosses fill the space between.
MIN_ANIMALS = 10  # Sampled, in a population.
MAX_POPULATIONS = 12


def distinct_populations(z: Centred) -> np.ndarray:
    """Label each animal's population from 0, the largest first. Crosses between two count as a population."""
    markers = evenly_spaced(z.n_markers, N_MARKERS)
    z = z.on_markers(markers)
    waiting = [np.arange(len(z))]
    found: list[np.ndarray] = []
    while waiting:
        rows = waiting.pop(0)
        parts = _split(z.take(rows)) if len(found) + len(waiting) < MAX_POPULATIONS else []
        if parts:
            waiting += [rows[part] for part in parts]
        else:
            found.append(rows)
    labels = np.empty(len(z), int)
    for label, rows in enumerate(sorted(found, key=len, reverse=True)):
        labels[rows] = label
    return labels


def _split(z: Centred) -> list[np.ndarray]:
    """Return the clusters along a component, if the first and the last are distinct populations."""
    if len(z) < 2 * MIN_ANIMALS:
        return []
    sample = evenly_spaced(len(z), N_SAMPLED)
    codes = packed.unpack(z.calls[sample], z.n_markers)
    calls = np.where(codes == packed.MISSING, np.nan, codes.astype(np.float32))
    Z = np.nan_to_num(calls - _means(calls)).astype(np.float32)
    vectors = linalg.eigh(Z @ Z.T, subset_by_index=[len(Z) - N_COMPONENTS, len(Z) - 1])[1]
    least = MIN_ANIMALS * len(z) // len(sample)
    for scores in z.times(Z.T @ vectors).T[::-1]:
        ordered = np.sort(scores)
        scores = scores.clip(ordered[least // 2], ordered[-1 - least // 2])
        thirds = np.linspace(scores.min(), scores.max(), 4)[1:3].tolist()
        for cuts, min_fst in (_valleys(scores, least), MIN_FST), (thirds, MIN_FST_WITHOUT_GAP):
            clusters = np.digitize(scores, cuts)
            last = clusters.max()
            if last and _fst(calls[clusters[sample] == 0], calls[clusters[sample] == last]) >= min_fst:
                return [np.flatnonzero(clusters == k) for k in np.unique(clusters)]
    return []


def _valleys(scores: np.ndarray, least: int) -> list[float]:
    """Return the scores that part clusters of `least` animals or more: wide stretches with few animals in them."""
    counts, edges = np.histogram(scores, N_BINS)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    runs = ndimage.find_objects(ndimage.label(counts <= DEPTH * peaks)[0])
    valleys = [-np.inf]
    for (run,) in runs:
        middle = (edges[run.start] + edges[run.stop]) / 2
        n_below = np.sum((valleys[-1] < scores) & (scores < middle))
        n_above = np.sum(scores > middle)
        if run.stop - run.start >= MIN_WIDTH and min(n_below, n_above) >= least:
            valleys.append(middle)
    return valleys[1:]


def _fst(first: np.ndarray, second: np.ndarray) -> float:
    """Return Fst between two groups' calls, by their frequencies or by their heterozygosity, whichever is less."""
    if min(len(first), len(second)) < MIN_ANIMALS:
        return 0.0
    p, q = _means(first) / 2, _means(second) / 2
    of_a_cross = np.mean(p * (1 - q) + q * (1 - p))
    expected = np.mean([np.mean(2 * f * (1 - f)) / (1 - 0.5 / len(side)) for f, side in ((p, first), (q, second))])
    observed = np.mean([np.sum(side == 1) / max(np.sum(~np.isnan(side)), 1) for side in (first, second)])
    return float(1 - max(expected, observed) / of_a_cross)


def _means(calls: np.ndarray) -> np.ndarray:
    return np.nansum(calls, axis=0) / np.sum(~np.isnan(calls), axis=0).clip(1)
