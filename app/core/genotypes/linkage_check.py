"""Whether an animal's calls fit the linkage between the reference's markers.

Neighbouring markers often show only three of their four possible haplotypes (the four-gamete test of Hudson and Kaplan
1985). An animal from the same population seldom has calls that need the fourth. One whose markers are reversed or
mislabelled has them at about the chance rate, wherever the fault lies, and at any allele frequency.
"""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.packed import ones
from app.core.genotypes.sets import Markers
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.names import numbered

REACH = 6  # How many markers further on a partner is sought.
MAX_PAIRS = 4096
MAX_STRETCH = 32  # Markers that one pair is chosen among.
MIN_EXPECTED = 15  # Carriers that a haplotype would have by chance, for its absence to mean anything.
MIN_CONFLICTS = 8
# A share f of reversed markers brings the GEBVs' correlation with the right ones to about 1 − 2f, and conflicts to over
# 2f of the chance rate.
TOLERATED = 0.03


class Linkage:
    """Pairs of markers, spread over the map, each with a haplotype that no animal of `calls` must carry."""

    def __init__(self, calls: np.ndarray, markers: Markers) -> None:
        n_animals = len(calls)
        searched = _searched(markers)
        by_marker = packed.transpose(packed.take(calls, np.arange(n_animals), searched), len(searched))
        order = np.arange(len(searched))
        animals = packed.pack(np.zeros((1, n_animals)))[0, 0]
        found = _absent_haplotypes(by_marker, order, animals, n_animals)
        merits, expected, partners, haplotypes, n_absent, n_single = found
        # Breeds and families leave haplotypes absent between distant markers too, and a new cross brings those in.
        scattered = np.random.default_rng(0).permutation(order)[:MAX_PAIRS]
        distant_merits = _absent_haplotypes(by_marker, scattered, animals, n_animals)[0]
        if np.mean(merits > 0) < 2 * np.mean(distant_merits > 0):
            merits[:] = 0
        stretches = spans(len(order), -(-len(order) // MAX_PAIRS))
        best = np.array([span.start + merits[span].argmax() for span in stretches])
        best = best[merits[best] > 0]
        self.pairs = np.column_stack([searched[best], searched[partners[best]], haplotypes[best]])
        self.chances = np.rint(1024 * expected[best] / n_animals).astype(np.int64)  # Integers sum alike in any batch.
        # Good and Turing: haplotypes that one animal alone carries tell how often a new animal brings a new one.
        self.novelty = (n_single + 1) / (n_absent + 1) / n_animals

    def excess(self, calls: np.ndarray) -> np.ndarray:
        """Return each animal's conflicts as a share of the chance rate.

        It is 0 if the animal has no more than a sound one may, and NaN if too few pairs are called to tell.
        """
        parts = in_parallel(lambda rows: _conflicts(calls[rows], self.pairs, self.chances), spans(len(calls), 256))
        conflicts, n_pairs, chance = np.concatenate(parts).T
        chance = np.maximum(chance / 1024, 1)
        # New haplotypes come in stretches, so their number varies more than a Poisson count.
        sound = 3 * self.novelty * n_pairs
        limit = MIN_CONFLICTS + sound + 4 * np.sqrt(sound) + TOLERATED * chance
        excess = np.where(conflicts > limit, conflicts / chance, 0)
        excess[chance < 2 * limit] = np.nan
        return excess


def _searched(markers: Markers) -> np.ndarray:
    """Return the markers in map order: on a dense chip, only the start of each stretch that a pair is taken from."""
    order = np.arange(len(markers))
    if markers.chromosomes is not None and markers.positions is not None:
        order = np.lexsort((markers.positions, numbered(markers.chromosomes)[1]))
    stretch = -(-len(order) // MAX_PAIRS)
    return order[np.arange(len(order)) % stretch < MAX_STRETCH]


@kernel
def _absent_haplotypes(
    by_marker: np.ndarray, order: np.ndarray, animals: np.ndarray, n_animals: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Find, for each marker in `order`, the absent haplotype with a later neighbour that best exposes a fault.

    Haplotype 2a + b has the counted allele at the first marker if a is 1, and at the second if b is. An animal must
    carry it if it is homozygous for one of those alleles and has the other. Return the merits, the carriers expected by
    chance, the partners and the haplotypes; then how many haplotypes have no carrier, and how many have one.
    """
    n_markers, n_words = len(order), len(animals)
    both = np.empty((REACH + 1, 2, n_words), np.uint64)  # For the last few markers and each allele: who has two,
    some = np.empty((REACH + 1, 2, n_words), np.uint64)  # and who has any.
    n_both = np.zeros((REACH + 1, 2), np.int64)
    n_some = np.zeros((REACH + 1, 2), np.int64)
    merits = np.zeros(n_markers)
    expected = np.zeros(n_markers)
    partners = np.zeros(n_markers, np.int64)
    haplotypes = np.zeros(n_markers, np.int64)
    n_absent = n_single = 0
    for k in range(n_markers):
        second = k % (REACH + 1)
        n_both[second] = 0
        n_some[second] = 0
        for word in range(n_words):
            homozygous, high = by_marker[order[k], 0, word], by_marker[order[k], 1, word]
            heterozygous = ~(homozygous | high) & animals[word]
            both[second, 0, word] = homozygous & ~high
            both[second, 1, word] = homozygous & high
            for b in range(2):
                some[second, b, word] = both[second, b, word] | heterozygous
                n_both[second, b] += ones(both[second, b, word])
                n_some[second, b] += ones(some[second, b, word])
        for j in range(max(0, k - REACH), k):
            first = j % (REACH + 1)
            for haplotype in range(4):
                a, b = haplotype >> 1, haplotype & 1
                by_chance = n_both[first, a] * n_some[second, b] + n_some[first, a] * n_both[second, b]
                by_chance = (by_chance - n_both[first, a] * n_both[second, b]) / n_animals
                if by_chance < MIN_EXPECTED:
                    continue
                carriers = opposite = 0
                for word in range(n_words):
                    one_way = both[first, a, word] & some[second, b, word]
                    carriers += ones(one_way | (some[first, a, word] & both[second, b, word]))
                    one_way = both[first, 1 - a, word] & some[second, 1 - b, word]
                    opposite += ones(one_way | (some[first, 1 - a, word] & both[second, 1 - b, word]))
                    if carriers > 1:
                        break
                n_single += carriers == 1
                n_absent += carriers == 0
                # Reversing a whole block turns the opposite haplotype into the absent one.
                merit = by_chance + opposite
                if carriers == 0 and merit > merits[j]:
                    merits[j], expected[j] = merit, by_chance
                    partners[j], haplotypes[j] = order[k], haplotype
    return merits, expected, partners, haplotypes, n_absent, n_single


@kernel
def _conflicts(calls: np.ndarray, pairs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return each animal's absent haplotypes, the pairs at which it has both calls, and the sum of their `chances`."""
    sums = np.zeros((len(calls), 3), np.int64)
    for i in range(len(calls)):
        n_conflicts = n_pairs = chance = 0
        for k in range(len(pairs)):
            first = _call(calls[i], pairs[k, 0])
            second = _call(calls[i], pairs[k, 1])
            called = (first != packed.MISSING) & (second != packed.MISSING)
            distance = abs(first - (pairs[k, 2] & 2)) + abs(second - 2 * (pairs[k, 2] & 1))
            n_conflicts += called & (distance <= 1)
            n_pairs += called
            chance += called * chances[k]
        sums[i, 0], sums[i, 1], sums[i, 2] = n_conflicts, n_pairs, chance
    return sums


@kernel
def _call(row: np.ndarray, marker: int) -> np.int64:
    word, bit = np.uint64(marker >> 6), np.uint64(marker & 63)
    homozygous = np.int64(row[0, word] >> bit & np.uint64(1))
    high = np.int64(row[1, word] >> bit & np.uint64(1))
    return 1 - homozygous + 2 * high
