"""A simulated herd as a lab returns it: with an X chromosome, wrong calls and swapped samples."""

from dataclasses import replace

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import index_of

N_ON_X = 200
N_PSEUDOAUTOSOMAL = 20


def with_x(programme, seed=0):
    """Sons have one X, from their dams, but for its end. The pedigree must be in order of birth."""
    rng = np.random.default_rng(seed)
    known, genotypes = programme.pedigree, programme.genotypes
    strands = (rng.random((len(known), 2, N_ON_X)) < rng.uniform(0.1, 0.9, N_ON_X)).astype(np.uint8)
    own = slice(N_PSEUDOAUTOSOMAL, None)
    for row, (sire, dam) in enumerate(known.parents.tolist()):
        if dam >= 0:
            crossings = np.cumsum(rng.random(N_ON_X) < 1.3 / N_ON_X) + rng.integers(2)
            strands[row, 1] = strands[dam, crossings % 2, np.arange(N_ON_X)]
        if known.sex[row] == "M":
            strands[row, 0, own] = strands[row, 1, own]
        elif sire >= 0:
            strands[row, 0] = strands[sire, 1]
    on_x = strands.sum(axis=1)[index_of(genotypes.animals, known.animals)]
    old = genotypes.markers
    markers = Markers(
        np.r_[old.names, [f"x{k}" for k in range(N_ON_X)]],
        {naming: np.r_[pairs, pairs[:N_ON_X]] for naming, pairs in old.alleles.items()},
        np.r_[old.chromosomes, ["X"] * N_ON_X],
        np.r_[old.positions, 1 + 500_000 * np.arange(N_ON_X)],
    )
    calls = np.hstack([packed.unpack(genotypes.calls, len(old)), on_x])
    return Genotypes(genotypes.animals, markers, packed.pack(calls))


def with_errors(genotypes, rate, seed=0):
    """A wrong call is either of the other two, so opposite homozygotes are commoner than in a lab."""
    rng = np.random.default_rng(seed)
    calls = packed.unpack(genotypes.calls, len(genotypes.markers))
    wrong = (rng.random(calls.shape, np.float32) < rate) & (calls != packed.MISSING)
    calls[wrong] = (calls[wrong] + rng.integers(1, 3, wrong.sum())) % 3
    return replace(genotypes, calls=packed.pack(calls))


def swapped(genotypes, pairs):
    order = np.arange(len(genotypes.animals))
    pairs = np.asarray(pairs)
    order[pairs[:, 0]], order[pairs[:, 1]] = pairs[:, 1], pairs[:, 0]
    return replace(genotypes, calls=packed.take_rows(genotypes.calls, order))


def pairs_between_families(known, animals, n_pairs, seed=0):
    """Pairs of rows of `animals` that share neither parent."""
    parents = known.parents[index_of(animals, known.animals)]
    pairs = np.random.default_rng(seed).permutation(len(animals))[: len(animals) // 2 * 2].reshape(-1, 2)
    return pairs[(parents[pairs[:, 0]] != parents[pairs[:, 1]]).all(axis=1)][:n_pairs]
