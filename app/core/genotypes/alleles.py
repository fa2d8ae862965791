"""Bring a file's calls to a reference's markers and counted alleles."""

import re
from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import frequency_check, letters, packed
from app.core.genotypes.letters import DOUBTFUL, FLIPPED, PRESUMED
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import index_of

MIN_STRAND_CALLS = 100
MAX_FLIPPED = 0.01
MAX_FOREIGN = 0.01
MAX_PRESUMED = 0.05
MAX_OPPOSITE = 0.2

OTHER_STRAND = (
    "Its calls are on another strand than the reference's, whose file named only one allele of each marker. Send the "
    "calls on the reference's strand, or train on a file that names both alleles."
)

_DOTS = str.maketrans("-_: ", "....")

# For each reference's markers, the last file's names and where they matched: a lab sends the same list every week.
_last_match: WeakKeyDictionary[Markers, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Aligned:
    """Packed calls in the reference's marker order, with each animal's flags and the reasons for rejected rows."""

    calls: np.ndarray
    flags: list[list[str]]
    rejections: dict[int, str]


def align(
    genotypes: Genotypes, markers: Markers, frequencies: np.ndarray, *, chip: np.ndarray | None = None
) -> Aligned:
    """Count the alleles of `markers`, whose frequencies are given. Absent and unusable calls become missing.

    Each animal's outcome depends on its own calls alone. `chip` is the reference's marker names before any filter, in
    its file's order: a file that names no markers is matched to them by position.
    """
    n_animals = len(genotypes.animals)
    names = names_against(genotypes.markers.names, markers.names if chip is None else chip, whole=chip is not None)
    columns = _cached_columns(names, markers)
    calls = packed.take(genotypes.calls, np.arange(n_animals), columns)
    flags = {"matched_by_position": np.full(n_animals, names is not genotypes.markers.names)}
    unresolved: list[int] = []
    theirs, ours = letters.facing(genotypes.markers, markers), letters.facing(markers, genotypes.markers)
    named = bool(theirs.alleles and ours.alleles)
    if named:
        found, unresolved = _translate(calls, theirs, columns, ours)
        flags |= found
    elif theirs.alleles and not {"ab", "unknown"} & set(theirs.alleles):
        raise InputError(
            "The genotypes are nucleotide pairs, but the reference came as counts that name no alleles, so nothing "
            "says which nucleotide to count. Send counts of the same allele, or train on a file that names its alleles."
        )
    fit, rejections = frequency_check.check(calls, frequencies, named=named)
    animals: list[list[str]] = [[] for _ in range(n_animals)]
    for flag, marked in (flags | fit).items():
        for row in np.flatnonzero(marked):
            animals[row].append(flag)
    return Aligned(calls, animals, rejections | dict.fromkeys(unresolved, OTHER_STRAND))


def positional_names(n_markers: int) -> np.ndarray:
    """Name markers that a file left unnamed. The width is part of each name, so other widths share none."""
    return np.array([f"#{k + 1}/{n_markers}" for k in range(n_markers)])


def names_against(names: np.ndarray, chip: np.ndarray, *, whole: bool = True) -> np.ndarray:
    """Return `names`, or `chip` where one side has only positions and the widths agree."""
    widths = [_positional_width(side) for side in (names, chip)]
    if widths[0] == widths[1]:
        return names
    if whole and len(names) == len(chip):
        return chip
    raise InputError(
        f"The markers of one side have no names, so they can be matched only by position, to a single set of the same "
        f"width; the widths are {len(names):,} and {widths[1] or len(chip):,}. Send a map file with the genotypes."
    )


def marker_columns(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Like `index_of`, but a name left over may differ in letter case or punctuation: R turns ARS-1 into ARS.1."""
    columns = index_of(wanted, names)
    absent, spare = np.flatnonzero(columns < 0), np.flatnonzero(~np.isin(np.arange(len(names)), columns))
    if len(absent) and len(spare):
        ours, theirs = _by_loose_name(wanted, absent), _by_loose_name(names, spare)
        for name in ours.keys() & theirs.keys():
            columns[ours[name]] = theirs[name]
    return columns


def _by_loose_name(names: np.ndarray, index: np.ndarray) -> dict[str, int]:
    """Index names in lower case with dots for punctuation, leaving out any that then are the same."""
    loose = "\n".join(names[index].tolist()).lower().translate(_DOTS).split("\n")
    counts = Counter(loose)
    return {name: k for name, k in zip(loose, index.tolist(), strict=True) if counts[name] == 1}


def _positional_width(names: np.ndarray) -> int:
    match = re.fullmatch(r"#[0-9]+/([0-9]+)", str(names[0]))
    return int(match[1]) if match else 0


def _cached_columns(names: np.ndarray, markers: Markers) -> np.ndarray:
    last = _last_match.get(markers)
    if last is None or not (last[0] is names or np.array_equal(last[0], names)):
        last = names, marker_columns(markers.names, names)
    _last_match[markers] = names, last[1]
    return last[1]


def _translate(
    calls: np.ndarray, theirs: Markers, columns: np.ndarray, ours: Markers
) -> tuple[dict[str, np.ndarray], list[int]]:
    """Recode `calls` in place, each animal in the pair of namings that needs the fewest strand flips for it.

    Return each flag's animals, and the rows whose strand cannot be resolved.
    """
    tables, counts = [], []
    for their_naming, our_naming in letters.comparable(theirs, ours):
        same_strand = their_naming == our_naming and our_naming in letters.STRANDS
        pairs = theirs.alleles[their_naming].take(columns, axis=0)
        table = letters.readings(pairs, ours.alleles[our_naming], same_strand=same_strand)
        foreign, doubtful = table & 3 == MISSING, table & DOUBTFUL > 0
        kinds = [~foreign & ~doubtful, table & FLIPPED > 0, doubtful, table & PRESUMED > 0, foreign]
        # Between two PLINK .raw files no call shows a flip. Their one letters are opposite at swapped A/T and C/G
        # markers too, but never at this many.
        opposite = doubtful[0] & ~doubtful[1] & doubtful[2] & (columns >= 0)
        if their_naming == "unknown" and opposite.sum() > MAX_OPPOSITE * (columns >= 0).sum():
            return {}, list(range(len(calls)))
        tables.append(table)
        counts.append(letters.count(calls, np.array(kinds)))
    choice = np.argmin([count[1] for count in counts], axis=0)
    clear, flipped, doubtful, presumed, foreign = np.array(counts)[choice, :, np.arange(len(calls))].T
    other_strand = flipped >= MAX_FLIPPED * clear
    unproven = (doubtful > 0) & (other_strand | (clear < MIN_STRAND_CALLS))
    for k, drop in set(zip(choice.tolist(), unproven.tolist(), strict=True)):
        rows = np.flatnonzero((choice == k) & (unproven == drop))
        block = calls if len(rows) == len(calls) else calls[rows]
        letters.recode(block, np.where(tables[k] & DOUBTFUL, MISSING, tables[k]) if drop else tables[k])
        if block is not calls:
            calls[rows] = block
    flags = {"ambiguous_strand": unproven, "allele_mismatch": foreign > MAX_FOREIGN * (clear + doubtful + foreign)}
    return flags, np.flatnonzero(other_strand & (presumed > MAX_PRESUMED * clear)).tolist()
