"""Fill an animal's missing markers from the phased reference. No animal's result depends on another's.

The animal's phase is sampled a few times, with donors found anew as it improves. A marker's dosage is the mean, over
those samples, of the alleles of the donors that its two haplotypes are copying there.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from app.core.genotypes import packed
from app.core.imputation.copying import aligned_floats, allele_probabilities, look_back, make_steps, rephase
from app.core.imputation.donors import BARRED, WORD, donor_alleles, find_donors
from app.core.imputation.haplotypes import Chromosome, Haplotypes
from app.core.imputation.relatives import N_RELATIVES, closest_relatives, donor_prior
from app.core.kernels.parallel import in_parallel, inlined, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store

MEMORY = 0.96  # See `find_donors`.
RATE = 3.0  # Changes of donor a Morgan.
N_GROUPS = 4  # Of 32 donors each.
SWEEPS = (3, 3, 3)  # Samples of the phase after each search for donors. Those after the first are not counted.
CLEAR = 100  # With this many steps a Morgan the phase is clear, and less work does as well:
CLEAR_GROUPS = 2
CLEAR_SWEEPS = (1, 2, 0)
FIRST_TILES = 128  # The first search only roughs out the phase, so it looks at no more.
SINGLE_HETEROZYGOSITY = 0.04  # An animal with no more than this on X has one X.


@dataclass(frozen=True, eq=False)
class Imputed:
    """`dosages`, (n_animals, n_markers), are expected counts of the allele; `calls` are the nearest possible, packed.

    An animal's own calls are kept. Where it has no call on a whole chromosome, dosages are NaN and calls missing.
    """

    calls: np.ndarray
    dosages: np.ndarray
    variances: np.ndarray | None = None  # Of the count about its dosage. The projection has none.


class Imputer:
    """`reference` holds the calls that were phased. Only its `eligible` rows, by default all, are copied from."""

    def __init__(self, haplotypes: Haplotypes, reference: np.ndarray, eligible: np.ndarray | None = None) -> None:
        self._reference = reference
        self._chromosomes = haplotypes.chromosomes()
        self._n_markers = len(haplotypes.map.morgans)
        self._eligible = np.arange(len(reference)) if eligible is None else eligible
        self._barred = haplotypes.barring_all_but(self._eligible)
        self._single_copy = _single_copy_markers(haplotypes, reference)
        rng = np.random.default_rng(0)
        self._searched = np.array([rng.permutation(len(self._barred) // LANES) for _ in SWEEPS])
        longest = max(len(chromosome.columns) for chromosome in self._chromosomes)
        self._draws = rng.random((len(SWEEPS), max(SWEEPS), longest), np.float32)

    def impute(self, calls: np.ndarray) -> Imputed:
        """`calls` are packed, at the reference's markers."""
        dosages, variances = self.moments(calls)
        return Imputed(self.nearest_calls(calls, dosages), dosages, variances)

    def moments(self, calls: np.ndarray, own_rows: np.ndarray | None = None) -> np.ndarray:
        """Return the dosages and their variances, as (2, n_animals, n_markers).

        An animal that is in the reference does not copy from its row in `own_rows`; the others have −1.
        """
        own_rows = np.full(len(calls), -1) if own_rows is None else own_rows
        relatives = closest_relatives(calls, self._reference, self._eligible, own_rows)
        moments = np.full((2, len(calls), self._n_markers), np.nan, np.float32)

        def work(task: tuple[Chromosome, slice]) -> None:
            chromosome, span = task
            moments[:, span, chromosome.columns] = _moments(
                chromosome.tiles,
                self._searched,
                self._barred,
                chromosome.calls_of(calls[span]),
                own_rows[span],
                relatives.rows[span],
                relatives.shares[span],
                chromosome.morgans,
                chromosome.block_words,
                self._draws,
            )

        in_parallel(work, product(self._chromosomes, spans(len(calls), 64)))
        return moments

    def nearest_calls(self, calls: np.ndarray, dosages: np.ndarray) -> np.ndarray:
        """Return the packed calls that are nearest the dosages."""
        filled = packed.empty(len(calls), self._n_markers)

        def finish(span: slice) -> None:
            own = packed.unpack(calls[span], self._n_markers)
            codes = _rounded(dosages[span])
            for columns in self._single_copy:
                single = np.ix_(_has_one_copy(own[:, columns]), columns)
                is_imputed_heterozygous = (codes[single] == 1) & (own[single] != 1)
                codes[single] = np.where(is_imputed_heterozygous, 2 * (dosages[span][single] > 1), codes[single])
            filled[span] = packed.pack(codes)

        in_parallel(finish, spans(len(calls), 32))
        return filled


@kernel
def _rounded(dosages: np.ndarray) -> np.ndarray:
    codes = np.empty(dosages.shape, np.uint8)
    for i in range(len(dosages)):
        for marker, dosage in enumerate(dosages[i]):
            codes[i, marker] = packed.MISSING if np.isnan(dosage) else int(dosage > 0.5) + int(dosage > 1.5)
    return codes


def _has_one_copy(codes: np.ndarray) -> np.ndarray:
    """Sex is read from the calls, so that it is known for every animal and the same in every file format."""
    return (codes == 1).sum(axis=1) <= SINGLE_HETEROZYGOSITY * (codes != packed.MISSING).sum(axis=1)


def _single_copy_markers(haplotypes: Haplotypes, reference: np.ndarray) -> list[np.ndarray]:
    """Return the markers of X, of Y and of MT, less the pseudo-autosomal ones, at which males are heterozygous too."""
    found = []
    for columns in haplotypes.map.columns():
        if haplotypes.map.single_copy[columns[0]]:
            codes = packed.unpack(packed.take(reference, np.arange(len(reference)), columns), len(columns))
            males = codes[(codes == 1).mean(axis=1) <= 2 * SINGLE_HETEROZYGOSITY]
            found.append(columns[(males == 1).sum(axis=0) <= SINGLE_HETEROZYGOSITY * len(males)])
    return found


@kernel
def _moments(
    tiles: np.ndarray,
    searched: np.ndarray,
    not_eligible: np.ndarray,
    calls: np.ndarray,
    own_rows: np.ndarray,
    relatives: np.ndarray,
    shares: np.ndarray,
    morgans: np.ndarray,
    block_words: int,
    draws: np.ndarray,
) -> np.ndarray:
    moments = np.zeros((2, len(calls), len(morgans)), np.float32)
    for i in range(len(calls)):
        steps = make_steps(calls[i], morgans, block_words, RATE, False)
        if not len(steps):
            moments[:, i] = np.nan
            continue
        is_clear = len(steps) > CLEAR * (morgans[-1] - morgans[0])
        n_groups, sweeps = (CLEAR_GROUPS, CLEAR_SWEEPS) if is_clear else (N_GROUPS, SWEEPS)
        n_rounds = np.count_nonzero(np.array(sweeps))
        n_found = 2 * n_groups * LANES
        n_slots = n_found + 2 * N_RELATIVES
        later = aligned_floats(len(steps) * 2 * n_slots).reshape(-1, 2, n_slots)
        weights = aligned_floats(2 * len(steps) * n_slots).reshape(2, -1, n_slots)
        mean_weights = aligned_floats(len(steps) * n_slots).reshape(-1, n_slots)
        prior = donor_prior(shares[i], n_found)
        barred = not_eligible.copy()
        if own_rows[i] >= 0:
            barred[2 * own_rows[i] : 2 * own_rows[i] + 2] = BARRED
        own = np.stack((calls[i, 0] & calls[i, 1], calls[i, 0] & calls[i, 1]))
        phased = np.zeros_like(own[0])
        for number in range(n_rounds):
            donors = find_donors(
                tiles,
                searched[number] if number else searched[0, :FIRST_TILES],
                barred,
                calls[i, 0],
                phased,
                own[0],
                relatives[i],
                block_words,
                MEMORY,
                n_groups,
            )
            alleles = donor_alleles(tiles, donors, block_words)
            mean_weights[:] = 0
            for sweep in range(sweeps[number]):
                look_back(steps, donors, alleles, prior, phased, own[0], later)
                rephase(steps, donors, alleles, prior, later, own, draws[number, sweep], weights[: 2 * number])
                if number:
                    _add(mean_weights, weights, 0.5 / sweeps[number])
                phased = ~(calls[i, 0] | calls[i, 1])
            if number:
                moments[0, i] += allele_probabilities(steps, alleles, prior, mean_weights, morgans)
        moments[0, i] *= 2 / (n_rounds - 1)
        for chain in range(2):  # Of the last sample alone: another may have the two haplotypes the other way round.
            probabilities = allele_probabilities(steps, alleles, prior, weights[chain], morgans)
            moments[1, i] += probabilities * (1 - probabilities)
        _keep_own_calls(calls[i], moments[0, i], moments[1, i])
    return moments


@inlined
def _keep_own_calls(calls: np.ndarray, dosages: np.ndarray, variances: np.ndarray) -> None:
    for marker in range(len(dosages)):
        homozygous = np.int64(calls[0, marker // WORD] >> marker % WORD & 1)
        high = np.int64(calls[1, marker // WORD] >> marker % WORD & 1)
        if homozygous or not high:
            dosages[marker] = 1 - homozygous + 2 * high
            variances[marker] = 0


@inlined
def _add(sums: np.ndarray, weights: np.ndarray, share: float) -> None:
    """sums += share × (weights[0] + weights[1])"""
    for k in range(0, sums.size, LANES):
        store(sums, k, load(sums, k) + splat(share) * (load(weights, k) + load(weights, sums.size + k)))
