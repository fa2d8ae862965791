"""Bring a file's calls to a reference's markers and counted alleles."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed, strands
from app.core.genotypes.centred import Centred
from app.core.genotypes.coding import Coding, Verdicts
from app.core.genotypes.fit import FitCheck
from app.core.genotypes.marker_names import match_markers, named_after
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples

FULL_COVERAGE = 0.9  # From here up, no-calls are filled with means; below it, the animal is imputed and flagged.
MIN_SHARED = 0.05  # With a smaller share of the reference's markers, nothing else about a file matters.
MAX_KEPT_BYTES = 2**24  # Of the last file's marker names, beyond twice the reference's own.

OTHER_STRAND = (
    "Its calls are on another strand than the reference's, whose file named only one allele of each marker. Send the "
    "calls on the reference's strand, or train on a file that names both alleles."
)


@dataclass(frozen=True, eq=False)
class Aligned:
    """Packed calls in the reference's marker order, with each animal's flags and the reasons for rejected rows.

    `unshared` is a sentence if the file has next to none of the reference's markers, and otherwise empty.
    """

    calls: np.ndarray
    flags: list[list[str]]
    rejections: dict[int, str]
    unshared: str
    listed: np.ndarray  # Which of the reference's markers the file has.


@dataclass(frozen=True, eq=False)
class _Match:
    given: Markers
    columns: np.ndarray
    lacks_key_markers: bool


class Aligner:
    """Aligns files to a reference, and checks that they then fit it. Safe to share between threads.

    `pool` and `effects` are as for `FitCheck`. `chip` is the reference's marker names before any filter, in its file's
    order: a file that names no markers is matched to them by position.
    """

    def __init__(
        self, markers: Markers, pool: Centred, *, chip: np.ndarray | None = None, effects: np.ndarray | None = None
    ) -> None:
        self._markers = markers
        self._chip = chip
        self._fit = FitCheck(markers, pool, effects)
        self._last_match: _Match | None = None  # A lab sends the same list every week.

    def align(self, genotypes: Genotypes) -> Aligned:
        """Count the reference's alleles. Absent and unusable calls become missing."""
        n_animals = len(genotypes.animals)
        given = named_after(genotypes.markers, self._markers, self._chip)
        match = self._match(given)
        unshared = self._unshared(given, match.columns)
        coding = Coding.between(given, self._markers)
        try:
            calls, verdicts = recode(genotypes.calls, match.columns, coding)
        except InputError as error:
            raise InputError(unshared or str(error)) from None
        verdicts.flags["matched_by_position"] = np.full(n_animals, given is not genotypes.markers)
        verdicts.flags["key_markers_absent"] = np.full(n_animals, match.lacks_key_markers)
        if not unshared:
            verdicts = self._fit.check(calls, coding, verdicts)
        flags: list[list[str]] = [[] for _ in range(n_animals)]
        for flag, marked in verdicts.flags.items():
            for row in np.flatnonzero(marked):
                flags[row].append(flag)
        return Aligned(calls, flags, verdicts.rejections, unshared, match.columns >= 0)

    def _match(self, given: Markers) -> _Match:
        match = self._last_match
        if match is not None and match.given.same_list(given):
            return match
        columns = match_markers(self._markers, given)
        absent = np.flatnonzero(columns < 0)
        is_sparser_chip = len(absent) > (1 - FULL_COVERAGE) * len(columns)  # It is flagged for its coverage.
        lacks_key_markers = not is_sparser_chip and self._fit.changes_ranking(absent, times=0)
        match = _Match(replace(given, alleles={}), columns, lacks_key_markers)
        if given.names.nbytes <= MAX_KEPT_BYTES + 2 * self._markers.names.nbytes:
            self._last_match = match
        return match

    def _unshared(self, given: Markers, columns: np.ndarray) -> str:
        n_shared = np.count_nonzero(columns >= 0)
        if n_shared >= MIN_SHARED * len(columns):
            return ""
        shared = f"only {n_shared:,} markers" if n_shared else "no markers"
        return (
            f"The file shares {shared} with the model, a coverage under {MIN_SHARED:.0%}, so it may be from another "
            f"chip or species, or name its markers otherwise. It has {examples(given.names)}; the model has "
            f"{examples(self._markers.names)}."
        )


def recode(calls: np.ndarray, columns: np.ndarray, coding: Coding) -> tuple[np.ndarray, Verdicts]:
    """Return a file's calls at `columns`, counting the reference's alleles as far as the file names its own."""
    calls = packed.take(calls, np.arange(len(calls)), columns)
    if coding.theirs and coding.ours:
        flags, unresolved = strands.translate(calls, coding.theirs, columns, coding.ours)
        return calls, Verdicts(flags, dict.fromkeys(unresolved, OTHER_STRAND))
    if coding.theirs and not {"ab", "unknown"} & set(coding.theirs):
        raise InputError(
            "The genotypes are nucleotide pairs, but the reference came as counts that name no alleles, so nothing "
            "says which nucleotide to count. Send counts of the same allele, or train on a file that names its alleles."
        )
    return calls, Verdicts()
