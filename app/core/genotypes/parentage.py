"""Whether calls bear out recorded parents. A parent and its offspring are never opposite homozygotes on an autosome."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.packed import ones
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import kernel
from app.core.names import index_of

MAX_OPPOSING = 0.01


def parent_conflicts(genotypes: Genotypes) -> list[tuple[int, int, float]]:
    """Return (row, parent's row, rate) for the parents that the set itself names and its calls disprove."""
    if genotypes.parents is None:
        return []
    parents = index_of(genotypes.parents.ravel(), genotypes.animals)
    links = np.flatnonzero(parents >= 0)
    offspring, parents = links // 2, parents[links]
    rates = opposing_rates(genotypes, offspring, parents)
    wrong = rates > MAX_OPPOSING
    return list(zip(offspring[wrong].tolist(), parents[wrong].tolist(), rates[wrong].tolist(), strict=True))


def opposing_rates(genotypes: Genotypes, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return, for pairs of rows, the share of the autosomal markers that both have where they are opposite."""
    if not len(first):
        return np.empty(0)
    return _opposing_rates(genotypes.calls, first, second, packed.mask(marker_kinds(genotypes).autosomal))


@kernel
def _opposing_rates(calls: np.ndarray, first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> np.ndarray:
    rates = np.empty(len(first))
    for pair in range(len(first)):
        a, b = calls[first[pair]], calls[second[pair]]
        both = opposing = 0
        for k in range(len(mask)):
            both += ones((a[0, k] | ~a[1, k]) & (b[0, k] | ~b[1, k]) & mask[k])
            opposing += ones(a[0, k] & b[0, k] & (a[1, k] ^ b[1, k]) & mask[k])
        rates[pair] = opposing / max(both, 1)
    return rates
