"""The net beneath all formats: calls must fit the reference's frequencies and linkage, whatever their file says.

An animal is rejected on its own calls alone. What a file's animals show together can refuse the file or flag them, and
no check changes a call. So a GEBV never depends on its batch.
"""

from functools import cached_property

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import batch_check, frequency_check, linkage_check, packed
from app.core.genotypes.ancestry import Ancestry
from app.core.genotypes.batch_check import BatchFrequencies
from app.core.genotypes.centred import Centred
from app.core.genotypes.coding import Coding, Verdicts
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Markers
from app.core.names import examples

MAX_CONFLICTS = 0.35  # Of the chance rate, where no allele is named.
MIN_ANIMALS_TO_REFUSE = 3  # Two animals of a distant breed can look like wrong markers.
MAX_NO_CALLS = 0.1
MIN_CORRELATION = 0.975
SAMPLE_SIZE = 512  # Reference animals that linkage and ancestry are learnt from.

BROKEN_LINKAGE = (
    "Its calls do not fit the linkage between the reference's markers, so some markers seem to count the other allele "
    "or to be mislabelled. Send a format that names the markers and their alleles, such as VCF."
)
UNPROVEN_NUMBERS = (
    "Alleles 1 and 2 name nothing, and its calls are too few to show that they are the reference's. Send files that "
    "name the alleles, as nucleotides or as A and B."
)
OWN_MINOR_ALLELE = (
    "The file's alleles are labelled by their frequency among its own animals, as PLINK's `--recode 12` and `--recode "
    "A` do, so many markers count another allele than the reference's. Send files that name the nucleotides (`plink "
    "--make-bed`, or a VCF) for both, or write these again with `--a1-allele` and the reference's .bim."
)


class FitCheck:
    """`pool` is reference animals' calls at `markers`, with the reference's frequencies.

    `effects`, one a marker, say which markers matter most.
    """

    def __init__(self, markers: Markers, pool: Centred, effects: np.ndarray | None = None) -> None:
        self.markers = markers
        self.frequencies = pool.frequencies
        self.n_animals = len(pool)
        self._pool = pool
        self._effects = np.random.default_rng(0).choice([-1.0, 1.0], len(markers)) if effects is None else effects

    def check(self, calls: np.ndarray, coding: Coding, earlier: Verdicts) -> Verdicts:
        """Return the `earlier` verdicts on recoded calls together with those of these checks, or refuse the file."""
        flags, reasons = frequency_check.check(calls, self.frequencies, lambda: self._ancestry, named=coding.named)
        verdicts = Verdicts(earlier.flags | flags, reasons | earlier.rejections)
        sound = np.setdiff1d(np.flatnonzero(~flags["failed_sample"]), list(verdicts.rejections))
        disagree = np.zeros(len(calls), bool)
        disagree[sound] = self._check_batch(calls, sound, coding)

        conflicts = self._linkage.excess(calls)
        conflicts[flags["distant_from_reference"]] = 0  # Another breed has other haplotypes too, and its own flag.
        disagree[sound] |= conflicts[sound] > 0
        verdicts.flags["markers_disagree"] = disagree
        if not coding.named:
            broken = sound[conflicts[sound] > MAX_CONFLICTS]
            # A poor sample has many no-calls, and wrong calls that say nothing of the coding.
            no_calls = packed.row_counts(calls[broken], len(self.markers))[:, MISSING]
            verdicts.reject(broken[no_calls <= MAX_NO_CALLS * len(self.markers)], BROKEN_LINKAGE)
        if coding.numbered:
            verdicts.reject(np.flatnonzero(flags["alleles_unchecked"] & np.isnan(conflicts)), UNPROVEN_NUMBERS)
        return verdicts

    def changes_ranking(self, markers: np.ndarray, *, times: int) -> bool:
        """Say whether reference animals would rank otherwise with these markers left out (0) or reversed (−1)."""
        if not len(markers):
            return False
        changed = self._effects.copy()
        changed[markers] *= times
        before = self._sample.times(self._effects)
        after = self._sample.times(changed)
        covariances = np.cov(before, after, bias=True)
        return bool(covariances[0, 1] < MIN_CORRELATION * np.sqrt(covariances[0, 0] * covariances[1, 1]))

    def _check_batch(self, calls: np.ndarray, rows: np.ndarray, coding: Coding) -> bool:
        """Refuse a file with many wrong markers, and say whether one with fewer needs a flag."""
        opposite = coding.opposite
        # One animal's frequencies tell nothing more, unless it has only one kind of homozygote.
        if len(rows) == 0 or (len(rows) == 1 and not _may_be_folded(calls[rows], opposite)):
            return False
        batch = BatchFrequencies.of(calls, rows, self._ancestry, self.n_animals)
        if not len(batch.markers):
            return False
        if opposite is not None and batch.follows_own_minor_allele(opposite, numbered=coding.numbered):
            raise InputError(OWN_MINOR_ALLELE)
        suspects, share = batch.suspects()
        matters = self.changes_ranking(suspects, times=-1)
        if len(rows) >= MIN_ANIMALS_TO_REFUSE and batch.is_beyond_drift(share if matters else share / 2):
            raise InputError(
                f"At {len(suspects):,} markers the file's allele frequencies cannot be reconciled with the "
                f"reference's: {examples(self.markers.names[suspects])}. About {share:.0%} of its markers seem to "
                "count the other allele or to carry another marker's name. Check that the map belongs to these calls, "
                "and send the lab's own file, or one that names the alleles."
            )
        if matters or share > batch_check.TOLERATED:
            return True
        # Not every wrong marker shows, and under a model with a large gene one is enough.
        return share > batch_check.TOLERATED / 4 and self._has_large_gene

    @cached_property
    def _has_large_gene(self) -> bool:
        variances = self.frequencies * (1 - self.frequencies) * self._effects**2
        return self.changes_ranking(variances.argmax()[None], times=-1)

    @cached_property
    def _sample(self) -> Centred:
        rows = np.random.default_rng(0).permutation(len(self._pool))[:SAMPLE_SIZE]
        return self._pool.take(np.sort(rows))

    @cached_property
    def _ancestry(self) -> Ancestry:
        return Ancestry(self._sample)

    @cached_property
    def _linkage(self) -> linkage_check.Linkage:
        return linkage_check.Linkage(self._sample.calls, self.markers)


def _may_be_folded(calls: np.ndarray, opposite: np.ndarray | None) -> bool:
    """Say whether nearly all of one animal's homozygotes are for the same label."""
    if opposite is None:
        return False
    codes = packed.unpack(calls, len(opposite))[0]
    homozygous = codes & 1 == 0
    n_second = np.count_nonzero(homozygous & ((codes == 2) != opposite))
    n_homozygous = np.count_nonzero(homozygous)
    return bool(min(n_second, n_homozygous - n_second) < 0.01 * n_homozygous)
