"""Phase densely genotyped animals against each other.

Haplotypes start at random. In each round, every animal in turn finds its donors among the others' present haplotypes
and takes the phase that they make likeliest, which the next animal already sees. No-calls are filled on the way.
"""

from collections.abc import Callable, Iterator

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Markers
from app.core.imputation.copying import aligned_floats, look_back, make_steps, rephase
from app.core.imputation.donors import BARRED, donor_alleles, find_donors
from app.core.imputation.genetic_map import genetic_map
from app.core.imputation.haplotypes import Chromosome, Haplotypes
from app.core.imputation.relatives import N_RELATIVES, Relatives, closest_relatives, donor_prior
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.kernels.simd import LANES

ROUNDS = (2, 4, 6, 6)  # Each one's sets of groups, of 32 donors.
QUICK_ROUNDS = (2, 2, 3)  # From MANY_ANIMALS on, close relatives abound, and these do as well.
MANY_ANIMALS = 2500
MAX_TILES = 320  # A round searches no more, drawn afresh, so that time grows linearly with the animals.
MEMORY = 0.87  # See `find_donors`.
RATE = 15.0  # Changes of donor a Morgan. High, since the donors' own phase is still doubtful.
KINSHIP_MARKERS = 4096


def phase(markers: Markers, calls: np.ndarray, progress: Callable[[float], None] = lambda share: None) -> Haplotypes:
    """`calls` are packed, of more than N_RELATIVES animals, and the markers have a map."""
    everyone = np.arange(len(calls))
    haplotypes = Haplotypes.empty(genetic_map(markers, calls), len(calls))
    thinned = packed.take(calls, everyone, np.arange(0, len(markers), len(markers) // KINSHIP_MARKERS + 1))
    relatives = closest_relatives(thinned, thinned, everyone, everyone)
    chromosomes = sorted(haplotypes.chromosomes(), key=lambda chromosome: -len(chromosome.columns))
    rounds = ROUNDS if len(calls) < MANY_ANIMALS else QUICK_ROUNDS
    done: list[int] = []

    def work(chromosome: Chromosome) -> None:
        for _ in _rounds(chromosome, calls, haplotypes.barring_all_but(everyone), relatives, rounds):
            done.append(len(chromosome.columns))
            progress(sum(done) / (len(markers) * len(rounds)))

    in_parallel(work, chromosomes)
    return haplotypes


def _rounds(
    chromosome: Chromosome, calls: np.ndarray, barred: np.ndarray, relatives: Relatives, rounds: tuple[int, ...]
) -> Iterator[None]:
    """Phase one chromosome, pausing after each round."""
    rng = np.random.default_rng(0)
    words, tiles = chromosome.calls_of(calls), chromosome.tiles
    _start(tiles, words, rng.integers(2**32, size=words[:, 0].shape, dtype=np.uint32))
    for number, n_groups in enumerate(rounds):
        for span in spans(len(calls), 256):
            _phase_animals(
                tiles,
                rng.permutation(len(tiles))[:MAX_TILES],
                barred,
                words,
                np.arange(span.start, span.stop),
                relatives.rows,
                relatives.shares,
                chromosome.morgans,
                chromosome.block_words,
                n_groups,
                number > 0,
            )
        yield


@kernel
def _start(tiles: np.ndarray, calls: np.ndarray, noise: np.ndarray) -> None:
    for i in range(len(calls)):
        homozygous, high = calls[i, 0], calls[i, 1]
        tiles[2 * i // LANES, :, 2 * i % LANES] = homozygous & high | ~homozygous & noise[i]
        tiles[2 * i // LANES, :, 2 * i % LANES + 1] = homozygous & high | ~homozygous & ~noise[i]


@kernel
def _phase_animals(
    tiles: np.ndarray,
    searched: np.ndarray,
    barred: np.ndarray,
    calls: np.ndarray,
    animals: np.ndarray,
    relatives: np.ndarray,
    shares: np.ndarray,
    morgans: np.ndarray,
    block_words: int,
    n_groups: int,
    has_phase: bool,
) -> None:
    n_found = 2 * n_groups * LANES
    n_slots = n_found + 2 * N_RELATIVES
    later = aligned_floats(len(morgans) * 2 * n_slots).reshape(-1, 2, n_slots)
    no_draws, no_weights = np.empty(0, np.float32), np.empty((0, 0, n_slots), np.float32)
    for i in animals:
        stored = tiles[2 * i // LANES, :, 2 * i % LANES : 2 * i % LANES + 2].T
        own = np.ascontiguousarray(stored)
        phased = ~(calls[i, 0] | calls[i, 1]) if has_phase else np.zeros_like(own[0])
        barred[2 * i : 2 * i + 2] = BARRED
        donors = find_donors(
            tiles, searched, barred, calls[i, 0], phased, own[0], relatives[i], block_words, MEMORY, n_groups
        )
        barred[2 * i : 2 * i + 2] = 0
        alleles, prior = donor_alleles(tiles, donors, block_words), donor_prior(shares[i], n_found)
        steps = make_steps(calls[i], morgans, block_words, RATE, True)
        look_back(steps, donors, alleles, prior, phased, own[0], later)
        rephase(steps, donors, alleles, prior, later, own, no_draws, no_weights)
        stored[:] = own
