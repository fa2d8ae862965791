"""A herd without selection, in which every animal is genotyped and recorded."""

from dataclasses import dataclass

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import kernel, spans
from app.core.simulation import inheritance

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
    Z = Centred(X, p)
    effects = rng.normal(size=len(genes))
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

    if missing:
        erase_calls(calls, n_markers, missing, rng)
    animals = np.array([f"A{i + 1:06d}" for i in range(n_animals)])
    markers = inheritance.marker_map(np.arange(n_markers), n_markers)
    genotypes = Genotypes(animals, markers, calls, np.where(parents < 0, "", animals[parents]))
    return Herd(genotypes, phenotypes, breeding_values, generations, litters)


def erase_calls(calls: np.ndarray, n_markers: int, share: float, rng: np.random.Generator) -> None:
    for rows in spans(len(calls), 1024):
        size = (rows.stop - rows.start) * n_markers
        cells = rng.integers(size, size=round(-np.log1p(-share) * size))
        _erase(calls[rows], *np.divmod(cells, n_markers))


def _scaled(values: np.ndarray, variance: float) -> np.ndarray:
    return (values - values.mean()) * np.sqrt(variance) / (values.std() or 1)


def _breed(
    sizes: np.ndarray, n_markers: int, litter_size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the packed calls, each animal's parents (−1 for the first generation) and its litter."""
    haplotypes = inheritance.founders(n_markers, rng)
    calls = packed.empty(int(sizes.sum()), n_markers)
    parents = np.full((sizes.sum(), 2), -1)
    litters = np.empty(sizes.sum(), np.int64)
    born = 0
    for size in sizes[sizes > 0]:
        n = len(haplotypes)
        rows = slice(born, born + size)
        family = np.arange(size) // litter_size
        sires = rng.choice(rng.permutation(max(n // 2, 1))[: max(10, n // 20)], size)
        pairs = np.column_stack([sires, rng.integers(n // 2, n, size)])[family]
        haplotypes = inheritance.offspring(haplotypes, pairs, inheritance.crossovers(size, n_markers, rng))
        calls[rows] = inheritance.as_calls(haplotypes, n_markers)
        if born:
            parents[rows] = pairs + born - n
        litters[rows] = born + family
        born += size
    return calls, parents, litters


@kernel
def _erase(calls: np.ndarray, animals: np.ndarray, markers: np.ndarray) -> None:
    for k in range(len(animals)):
        bit = np.uint64(1) << np.uint64(markers[k] & 63)
        calls[animals[k], 0, markers[k] >> 6] &= ~bit
        calls[animals[k], 1, markers[k] >> 6] |= bit
