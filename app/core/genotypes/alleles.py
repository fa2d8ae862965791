"""Bring a file's calls to a reference's markers and counted alleles, and check that they then fit the reference."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import batch_check, frequency_check, letters, linkage_check, packed, strands
from app.core.genotypes.ancestry import Ancestry
from app.core.genotypes.batch_check import Batch
from app.core.genotypes.centred import Centred
from app.core.genotypes.marker_names import match_markers, named_after
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples

MIN_SHARED = 0.05  # With a smaller share of the reference's markers, nothing else about a file matters.
MAX_CONFLICTS = 0.35  # Of the chance rate, where no allele is named.
FULL_COVERAGE = 0.9  # From here up, no-calls are filled with means; below it, the animal is projected and flagged.
MIN_CORRELATION = 0.97
SAMPLE_SIZE = 512  # Reference animals that linkage and ancestry are learnt from.

OTHER_STRAND = (
    "Its calls are on another strand than the reference's, whose file named only one allele of each marker. Send the "
    "calls on the reference's strand, or train on a file that names both alleles."
)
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


@dataclass(frozen=True, eq=False)
class Aligned:
    """Packed calls in the reference's marker order, with each animal's flags and the reasons for rejected rows."""

    calls: np.ndarray
    flags: list[list[str]]
    rejections: dict[int, str]


@dataclass(frozen=True, eq=False)
class _Match:
    given: Markers
    columns: np.ndarray
    lacks_key_markers: bool


@dataclass
class _Verdicts:
    flags: dict[str, np.ndarray] = field(default_factory=dict)  # For each flag, which animals have it.
    rejections: dict[int, str] = field(default_factory=dict)

    def reject(self, rows: np.ndarray, reason: str) -> None:
        self.rejections = dict.fromkeys(rows.tolist(), reason) | self.rejections


class _Coding:
    """What a file and the reference say of their alleles."""

    def __init__(self, given: Markers, reference: Markers) -> None:
        self.theirs = letters.namings_against(given, reference)
        self.ours = letters.namings_against(reference, given)
        self.numbered = "numbered" in given.alleles or "numbered" in reference.alleles
        self.named = bool(self.theirs and self.ours) and not self.numbered
        # Where the aligned calls count the file's first label. None for nucleotides, which no program relabels.
        self.opposite: np.ndarray | None = None
        if "ab" in self.theirs and "ab" in self.ours:
            self.opposite = self.ours["ab"][:, 1] == "A"
        elif not (self.theirs and self.ours):
            self.opposite = np.zeros(len(reference), bool)


class Aligner:
    """Aligns files to a reference. Safe to share between threads.

    `pool` is reference animals' calls at `markers`, with the reference's frequencies. `chip` is the reference's marker
    names before any filter, in its file's order: a file that names no markers is matched to them by position.
    `effects`, one a marker, say which markers matter most.
    """

    def __init__(
        self, markers: Markers, pool: Centred, *, chip: np.ndarray | None = None, effects: np.ndarray | None = None
    ) -> None:
        self.markers = markers
        self.frequencies = pool.frequencies
        self._pool = pool
        self._chip = chip
        self._effects = np.random.default_rng(0).choice([-1.0, 1.0], len(markers)) if effects is None else effects
        self._last_match: _Match | None = None  # A lab sends the same list every week.

    def align(self, genotypes: Genotypes) -> Aligned:
        """Count the reference's alleles. Absent and unusable calls become missing.

        An animal's calls, and its rejection, depend on that animal alone. What the animals show together can only
        refuse the whole file, or flag them all.
        """
        n_animals = len(genotypes.animals)
        given = named_after(genotypes.markers, self.markers, self._chip)
        match = self._match(given)
        calls = packed.take(genotypes.calls, np.arange(n_animals), match.columns)
        verdicts = _Verdicts()
        verdicts.flags["matched_by_position"] = np.full(n_animals, given is not genotypes.markers)
        verdicts.flags["key_markers_absent"] = np.full(n_animals, match.lacks_key_markers)
        coding = _Coding(given, self.markers)
        try:
            self._recode(calls, match.columns, coding, verdicts)
        except InputError:
            self._check_overlap(given, match.columns)
            raise
        self._check_fit(calls, coding, verdicts)
        flags: list[list[str]] = [[] for _ in range(n_animals)]
        for flag, marked in verdicts.flags.items():
            for row in np.flatnonzero(marked):
                flags[row].append(flag)
        return Aligned(calls, flags, verdicts.rejections)

    @staticmethod
    def _recode(calls: np.ndarray, columns: np.ndarray, coding: _Coding, verdicts: _Verdicts) -> None:
        if coding.theirs and coding.ours:
            flags, unresolved = strands.translate(calls, coding.theirs, columns, coding.ours)
            verdicts.flags |= flags
            verdicts.reject(np.array(unresolved, int), OTHER_STRAND)
        elif coding.theirs and not {"ab", "unknown"} & set(coding.theirs):
            raise InputError(
                "The genotypes are nucleotide pairs, but the reference came as counts that name no alleles, so nothing "
                "says which nucleotide to count. Send counts of the same allele, or train on a file that names its "
                "alleles."
            )

    def _check_fit(self, calls: np.ndarray, coding: _Coding, verdicts: _Verdicts) -> None:
        """Check the calls against the reference's frequencies and linkage, whatever the file said of them."""
        flags, reasons = frequency_check.check(calls, self.frequencies, lambda: self._ancestry, named=coding.named)
        verdicts.flags |= flags
        verdicts.rejections = reasons | verdicts.rejections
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
            verdicts.reject(broken[no_calls <= (1 - FULL_COVERAGE) * len(self.markers)], BROKEN_LINKAGE)
        if coding.numbered:
            verdicts.reject(np.flatnonzero(flags["alleles_unchecked"] & np.isnan(conflicts)), UNPROVEN_NUMBERS)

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

    def _match(self, given: Markers) -> _Match:
        match = self._last_match
        if match is None or not _same_markers(match.given, given):
            columns = match_markers(self.markers, given)
            absent = np.flatnonzero(columns < 0)
            # A sparser chip is projected, and flagged for its coverage.
            is_full_chip = len(absent) <= (1 - FULL_COVERAGE) * len(columns)
            match = _Match(given, columns, is_full_chip and self._changes_ranking(absent, times=0))
            self._last_match = match
        return match

    def _changes_ranking(self, markers: np.ndarray, *, times: int) -> bool:
        """Say whether reference animals would rank otherwise with these markers left out (0) or reversed (−1)."""
        if not len(markers):
            return False
        changed = self._effects.copy()
        changed[markers] *= times
        before = self._sample.times(self._effects)
        after = self._sample.times(changed)
        covariances = np.cov(before, after, bias=True)
        return bool(covariances[0, 1] < MIN_CORRELATION * np.sqrt(covariances[0, 0] * covariances[1, 1]))

    def _check_overlap(self, given: Markers, columns: np.ndarray) -> None:
        n_shared = np.count_nonzero(columns >= 0)
        if n_shared < MIN_SHARED * len(columns):
            shared = f"only {n_shared:,} of its {len(given):,} markers" if n_shared else "no markers"
            raise InputError(
                f"The file shares {shared} with the model, so it may be from another chip or species. It has "
                f"{examples(given.names)}; the model has {examples(self.markers.names)}."
            ) from None

    def _check_batch(self, calls: np.ndarray, rows: np.ndarray, coding: _Coding) -> bool:
        """Refuse a file with many wrong markers, and say whether one with fewer needs a flag."""
        opposite = coding.opposite
        # One animal's frequencies tell nothing more, unless it has only one kind of homozygote.
        if len(rows) == 0 or (len(rows) == 1 and not _may_be_folded(calls[rows], opposite)):
            return False
        batch = Batch.of(calls, rows, self._ancestry, len(self._pool))
        if not len(batch.markers):
            return False
        if opposite is not None and batch.follows_own_minor_allele(opposite, numbered=coding.numbered):
            raise InputError(OWN_MINOR_ALLELE)
        suspects, share = batch.suspects()
        matters = self._changes_ranking(suspects, times=-1)
        if batch.is_beyond_drift(share if matters else share / 2):
            raise InputError(
                f"At {len(suspects):,} markers the file's allele frequencies cannot be reconciled with the "
                f"reference's: {examples(self.markers.names[suspects])}. About {share:.0%} of its markers seem to "
                "count the other allele or to carry another marker's name. Check that the map belongs to these calls, "
                "and send the lab's own file, or one that names the alleles."
            )
        return share > batch_check.TOLERATED or matters


def _same_markers(a: Markers, b: Markers) -> bool:
    parts = (a.names, b.names), (a.chromosomes, b.chromosomes), (a.positions, b.positions)
    return all(x is y or np.array_equal(np.asarray(x), np.asarray(y)) for x, y in parts)


def _may_be_folded(calls: np.ndarray, opposite: np.ndarray | None) -> bool:
    """Say whether nearly all of one animal's homozygotes are for the same label."""
    if opposite is None:
        return False
    codes = packed.unpack(calls, len(opposite))[0]
    homozygous = codes & 1 == 0
    n_second = np.count_nonzero(homozygous & ((codes == 2) != opposite))
    n_homozygous = np.count_nonzero(homozygous)
    return min(n_second, n_homozygous - n_second) < 0.01 * n_homozygous
