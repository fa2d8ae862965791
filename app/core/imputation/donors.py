"""The search for donors: the few reference haplotypes that an animal's own resemble at each place on a chromosome.

A chromosome's haplotypes are uint32 `tiles` of shape (n_tiles, n_words, 16). Bit k of `tiles[t, w, lane]` is the
allele of haplotype 16t + lane at marker 32w + k, and haplotypes 2i and 2i + 1 are animal i's.

Haplotypes are dealt into groups, and each group sends its best match for each of the animal's two haplotypes. That
finds nearly what sorting would, at one vector instruction for 16 haplotypes, and a donor keeps its slot along the
chromosome for as long as it matches.
"""

import numpy as np

from app.core.kernels.parallel import inlined, kernel
from app.core.kernels.simd import LANES, load, minimum, popcount, splat, store

WORD = 32  # Markers.
BARRED = 0xFFFF0000  # Set in a score, this loses to every other.
MAX_MISMATCHES = 4  # In a block. Past this a haplotype is simply unrelated there, and may match well next door.
MAX_PHASE_MISMATCHES = 3  # One wrong switch of phase can make any number of these.


@inlined
def _words(value: int) -> np.ndarray:
    return splat(np.uint32(value))


@kernel
def find_donors(
    tiles: np.ndarray,
    searched: np.ndarray,
    barred: np.ndarray,
    homozygous: np.ndarray,
    phased: np.ndarray,
    haplotype: np.ndarray,
    relatives: np.ndarray,
    block_words: int,
    memory: float,
    n_groups: int,
) -> np.ndarray:
    """Return haplotype numbers of shape (n_blocks, n_slots), a block being `block_words` words.

    `homozygous` and `phased` mark the animal's homozygous calls and the heterozygous ones whose phase is estimated, and
    `haplotype` is its first. A haplotype's score in block b is Σ_c memory^|b − c| × its mismatches in block c. Only the
    `searched` tiles take part, and no haplotype whose entry in `barred` is BARRED. Each of the
    `n_groups` sets of 16 groups fills 32 slots, and the last slots hold the haplotypes of the `relatives`.
    """
    n_words = tiles.shape[1]
    n_blocks = -(-n_words // block_words)
    n_found = 2 * n_groups * LANES
    n_slots = n_found + 2 * len(relatives)
    best = np.full((n_blocks, n_slots), 0xFFFFFFFF, np.uint32)
    costs = np.empty((n_blocks, 4, LANES), np.uint32)  # For each side: the block's own, and that of the blocks before.
    kept, byte = _words(int(256 * memory)), _words(8)
    for place, tile in enumerate(searched):
        first = second = _words(0)
        for block in range(n_blocks):
            # The block's words are laid over one another. Mismatches that coincide count once, but few are counted.
            opposed = not_first = not_second = _words(0)
            for word in range(block * block_words, min((block + 1) * block_words, n_words)):
                differ = load(tiles, (tile * n_words + word) * LANES) ^ splat(haplotype[word])
                crossed = differ & splat(phased[word])
                opposed = opposed | differ & splat(homozygous[word])
                not_first = not_first | crossed
                not_second = not_second | crossed ^ splat(phased[word])
            n_opposed = popcount(opposed)
            own_first = _cost(n_opposed, popcount(not_first))
            own_second = _cost(n_opposed, popcount(not_second))
            store(costs, 4 * block * LANES, own_first)
            store(costs, (4 * block + 1) * LANES, first)
            store(costs, (4 * block + 2) * LANES, own_second)
            store(costs, (4 * block + 3) * LANES, second)
            first = (first + own_first) * kept >> byte
            second = (second + own_second) * kept >> byte
        label = load(barred, tile * LANES) | _words(tile)
        for side in range(2):
            slot = (2 * (place % n_groups) + side) * LANES
            after = _words(0)
            for block in range(n_blocks - 1, -1, -1):
                after = (after * kept >> byte) + load(costs, (4 * block + 2 * side) * LANES)
                scores = (after + load(costs, (4 * block + 2 * side + 1) * LANES)) << _words(16) | label
                store(best, block * n_slots + slot, minimum(scores, load(best, block * n_slots + slot)))
    for block in range(n_blocks):
        for slot in range(n_found):
            score = best[block, slot]
            if score < BARRED:
                best[block, slot] = (score & 0xFFFF) * LANES + slot % LANES
            else:  # A small reference leaves some groups empty.
                best[block, slot] = 2 * relatives[slot // 2 % len(relatives)] + slot % 2
        for k in range(2 * len(relatives)):
            best[block, n_found + k] = 2 * relatives[k // 2] + k % 2
    return best


@inlined
def _cost(opposed: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """Count a block's mismatches in 64ths. One that rests on an estimated phase counts half."""
    halves = opposed + opposed + minimum(crossed, _words(MAX_PHASE_MISMATCHES))
    return minimum(halves, _words(2 * MAX_MISMATCHES)) << _words(5)


@kernel
def donor_alleles(tiles: np.ndarray, donors: np.ndarray, block_words: int) -> np.ndarray:
    """Return each slot's alleles, as words of shape (n_words, n_slots)."""
    alleles = np.empty((tiles.shape[1], donors.shape[1]), np.uint32)
    for word in range(len(alleles)):
        chosen = donors[word // block_words]
        for slot in range(len(chosen)):
            alleles[word, slot] = tiles[chosen[slot] >> 4, word, chosen[slot] & 15]
    return alleles
