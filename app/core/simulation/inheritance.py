"""Gene dropping. An animal's haplotypes are uint64 of shape (2, n_words), one bit a locus."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Markers
from app.core.kernels.parallel import kernel

N_CHROMOSOMES = 20  # Of one Morgan each.
N_FOUNDERS = 100
HISTORY = 30  # Generations of random mating among the founders' descendants, which build linkage disequilibrium.


def founders(n_loci: int, rng: np.random.Generator) -> np.ndarray:
    alleles = rng.random((2 * N_FOUNDERS, n_loci), np.float32) < rng.uniform(0.1, 0.9, n_loci)
    return drifted(packed.pack(2 * alleles.view(np.uint8))[:, 1].reshape(N_FOUNDERS, 2, -1), HISTORY, n_loci, rng)


def drifted(haplotypes: np.ndarray, n_generations: int, n_loci: int, rng: np.random.Generator) -> np.ndarray:
    for _ in range(n_generations):
        pairs = rng.integers(len(haplotypes), size=(len(haplotypes), 2))
        haplotypes = offspring(haplotypes, pairs, crossovers(len(pairs), n_loci, rng))
    return haplotypes


def crossovers(n_offspring: int, n_loci: int, rng: np.random.Generator) -> np.ndarray:
    """Return the loci at which each of an offspring's two gametes changes haplotype, as (n_offspring, 2, ·)."""
    starts = -(-np.arange(N_CHROMOSOMES) * n_loci // N_CHROMOSOMES)
    assortment = np.where(rng.random((2 * n_offspring, N_CHROMOSOMES)) < 0.5, starts, n_loci)
    within = rng.integers(n_loci, size=(2 * n_offspring, N_CHROMOSOMES))
    return np.hstack([assortment, within]).reshape(n_offspring, 2, -1)


def offspring(haplotypes: np.ndarray, pairs: np.ndarray, switches: np.ndarray) -> np.ndarray:
    """Return one offspring's two haplotypes for each pair of parents."""
    gametes = _gametes(haplotypes, pairs.ravel(), switches.reshape(-1, switches.shape[2]))
    return gametes.reshape(len(pairs), 2, haplotypes.shape[2])


def as_calls(haplotypes: np.ndarray, n_loci: int) -> np.ndarray:
    calls = packed.empty(len(haplotypes), n_loci)
    calls[:, 0] = ~(haplotypes[:, 0] ^ haplotypes[:, 1]) & packed.mask(np.ones(n_loci, bool))
    calls[:, 1] = haplotypes[:, 0] & haplotypes[:, 1]
    return calls


def marker_map(loci: np.ndarray, n_loci: int) -> Markers:
    return Markers(
        np.array([f"snp{k + 1}" for k in range(len(loci))]),
        {"unknown": np.tile(["A", "G"], (len(loci), 1))},
        (1 + loci * N_CHROMOSOMES // n_loci).astype("U2"),
        1 + loci * N_CHROMOSOMES % n_loci * 10**8 // n_loci,
    )


@kernel
def _gametes(haplotypes: np.ndarray, parents: np.ndarray, switches: np.ndarray) -> np.ndarray:
    """Copy each parent's first haplotype, changing to the other at every switch."""
    out = np.empty((len(parents), haplotypes.shape[2]), np.uint64)
    for i, parent in enumerate(parents):
        second = np.zeros(haplotypes.shape[2] + 1, np.uint64)
        for marker in switches[i]:
            second[marker >> 6] ^= ~np.uint64(0) << np.uint64(marker & 63)
            for word in range((marker >> 6) + 1, len(second)):
                second[word] = ~second[word]
        for word in range(out.shape[1]):
            out[i, word] = haplotypes[parent, 0, word] & ~second[word] | haplotypes[parent, 1, word] & second[word]
    return out
