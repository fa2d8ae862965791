"""Simulated herds with known breeding values, for demonstrations, tests and benchmarks."""

from dataclasses import dataclass

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import kernel, spans

N_CHROMOSOMES = 20  # Of one Morgan each.
N_FOUNDERS = 100
HISTORY = 30  # Generations of random mating among the founders' descendants, which build linkage disequilibrium.
N_MAJOR_GENES = 5


@dataclass(frozen=True)
class Herd:
    """Animals in order of birth. The trait has a mean near 0 and a variance near 1."""

    genotypes: Genotypes
    phenotypes: np.ndarray
    breeding_values: np.ndarray
    generations: np.ndarray
    litters: np.ndarray


def simulate_herd(
    n_animals: int,
    n_markers: int,
    *,
    seed: int = 0,
    h2: float = 0.4,
    missing: float = 0.0,
    n_genes: int = 1000,
    major: float = 0.0,
    dominance: float = 0.0,
    litter: float = 0.0,
    litter_size: int = 4,
    n_generations: int = 5,
) -> Herd:
    """Breed a herd by gene dropping, one male in ten being a sire. The genes are among the markers.

    `h2`, `dominance` and `litter` are shares of the trait's variance, `major` the share of the additive variance that
    five large genes explain, and `missing` the share of no-calls. The seed alone settles the animals and their calls.
    """
    rng = np.random.default_rng(seed)
    generations = np.arange(n_animals) * n_generations // n_animals
    calls, parents, litters = _breed(np.bincount(generations), n_markers, litter_size, rng)

    genes = rng.choice(n_markers, min(n_genes, n_markers), replace=False)
    X = packed.take(calls, np.arange(n_animals), genes)
    p = packed.column_counts(X, len(genes), np.arange(n_animals))[:, :3] @ [0, 0.5, 1] / n_animals
    Z, effects = Centred(X, p), rng.normal(size=len(genes))
    large = np.isin(np.arange(len(genes)), np.flatnonzero(abs(p - 0.5) < 0.35)[:N_MAJOR_GENES])
    additive = _scaled(Z.times(effects), 1 - major) + _scaled(Z.times(np.sign(effects) * large), major)
    breeding_values = _scaled(additive, h2)
    deviations = np.column_stack([-2 * p**2, 2 * p * (1 - p), -2 * (1 - p) ** 2]) * rng.normal(size=(len(p), 1))
    dominant = [deviations[np.arange(len(p)), packed.unpack(X[s], len(p))].sum(axis=1) for s in spans(n_animals, 4096)]
    phenotypes = (
        breeding_values
        + _scaled(np.concatenate(dominant), dominance)
        + _scaled(rng.normal(size=n_animals)[litters], litter)
        + _scaled(rng.normal(size=n_animals), 1 - h2 - dominance - litter)
    )

    for rows in spans(n_animals, 1024) if missing else []:
        size = (rows.stop - rows.start) * n_markers
        _erase(calls[rows], *np.divmod(rng.integers(size, size=round(-np.log1p(-missing) * size)), n_markers))
    animals = np.array([f"A{i + 1:06d}" for i in range(n_animals)])
    markers = Markers(
        np.array([f"snp{k + 1}" for k in range(n_markers)]),
        {"unknown": np.tile(["A", "G"], (n_markers, 1))},
        (1 + np.arange(n_markers) * N_CHROMOSOMES // n_markers).astype("U2"),
        1 + np.arange(n_markers) * N_CHROMOSOMES % n_markers * 10**8 // n_markers,
    )
    genotypes = Genotypes(animals, markers, calls, np.where(parents < 0, "", animals[parents]))
    return Herd(genotypes, phenotypes, breeding_values, generations, litters)


def _scaled(values: np.ndarray, variance: float) -> np.ndarray:
    return (values - values.mean()) * np.sqrt(variance) / (values.std() or 1)


def _breed(
    sizes: np.ndarray, n_markers: int, litter_size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the packed calls, each animal's parents (−1 for the first generation) and its litter."""
    alleles = rng.random((2 * N_FOUNDERS, n_markers), np.float32) < rng.uniform(0.1, 0.9, n_markers)
    haplotypes = packed.pack(2 * alleles.view(np.uint8))[:, 1].reshape(N_FOUNDERS, 2, -1)
    for _ in range(HISTORY):
        haplotypes = _mate(haplotypes, rng.integers(N_FOUNDERS, size=(N_FOUNDERS, 2)), n_markers, rng)
    calls, parents = packed.empty(int(sizes.sum()), n_markers), np.full((sizes.sum(), 2), -1)
    litters, born = np.empty(sizes.sum(), np.int64), 0
    for size in sizes[sizes > 0]:
        n, rows, family = len(haplotypes), slice(born, born + size), np.arange(size) // litter_size
        sires = rng.choice(rng.permutation(max(n // 2, 1))[: max(10, n // 20)], size)
        pairs = np.column_stack([sires, rng.integers(n // 2, n, size)])[family]
        haplotypes = _mate(haplotypes, pairs, n_markers, rng)
        calls[rows, 1] = haplotypes[:, 0] & haplotypes[:, 1]
        calls[rows, 0] = ~(haplotypes[:, 0] ^ haplotypes[:, 1]) & packed.pack(np.zeros((1, n_markers)))[0, 0]
        parents[rows], litters[rows] = pairs + born - n if born else -1, born + family
        born += size
    return calls, parents, litters


def _mate(haplotypes: np.ndarray, pairs: np.ndarray, n_markers: int, rng: np.random.Generator) -> np.ndarray:
    """Return one offspring's two haplotypes for each pair of parents."""
    starts = -(-np.arange(N_CHROMOSOMES) * n_markers // N_CHROMOSOMES)
    assortment = np.where(rng.random((pairs.size, N_CHROMOSOMES)) < 0.5, starts, n_markers)
    switches = np.hstack([assortment, rng.integers(n_markers, size=(pairs.size, N_CHROMOSOMES))])
    return _gametes(haplotypes, pairs.ravel(), switches).reshape(len(pairs), 2, -1)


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


@kernel
def _erase(calls: np.ndarray, animals: np.ndarray, markers: np.ndarray) -> None:
    for k in range(len(animals)):
        bit = np.uint64(1) << np.uint64(markers[k] & 63)
        calls[animals[k], 0, markers[k] >> 6] &= ~bit
        calls[animals[k], 1, markers[k] >> 6] |= bit
