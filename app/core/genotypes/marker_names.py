"""Which of a file's markers is which of a reference's: by name or, where a name says nothing, by place on the map."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Markers
from app.core.names import index_of

_DOTS = str.maketrans("-_: ", "....")
_CHROMOSOME_PREFIX = re.compile(r"^(?:chr(?:om(?:osome)?)?|bta|ssc|oar)?_?0*", re.I)

Keyed = Iterable[tuple[str, int]]  # Keys to match on, each with the index of its marker.


def positional_names(n_markers: int) -> np.ndarray:
    """Name markers that a file left unnamed. The width is part of each name, so other widths share none."""
    return np.array([f"#{k + 1}/{n_markers}" for k in range(n_markers)])


def is_positional(names: np.ndarray) -> bool:
    return _positional_width(names) > 0


def named_after(given: Markers, wanted: Markers, chip: np.ndarray | None) -> Markers:
    """Return `given`, under the names of `chip` if just one side has no names and the widths agree.

    `chip` is the names that `wanted` had before any filter, in their file's order; joined sets have none.
    """
    names = wanted.names if chip is None else chip
    wanted_width = _positional_width(names)
    if _positional_width(given.names) == wanted_width:
        return given
    if chip is not None and len(given) == len(chip):
        return replace(given, names=chip)
    raise InputError(
        "The markers of one side have no names, so they can be matched only by position, to a single set of the same "
        f"width; the widths are {len(given):,} and {wanted_width or len(names):,}. Send a map file with the genotypes."
    )


def match_markers(wanted: Markers, given: Markers) -> np.ndarray:
    """Return where each wanted marker is among the given ones, or −1. No marker is matched twice."""
    mapped = is_mapped(wanted) and is_mapped(given)
    if mapped and (_only_numbered(wanted.names) or _only_numbered(given.names)):
        return _match_numbered(wanted, given)
    columns = index_of(wanted.names, given.names)
    for keys_of in (_aliases, _loose_names):
        absent, spare = _left_over(columns, len(given))
        if len(absent) and len(spare):
            _pair(columns, keys_of(wanted, absent), keys_of(given, spare))
    absent, spare = _left_over(columns, len(given))
    if mapped and len(absent) and len(spare):
        _pair(columns, _places(wanted, _nameless(wanted, absent)), _places(given, spare))
        absent, spare = _left_over(columns, len(given))
        _pair(columns, _places(wanted, absent), _places(given, _nameless(given, spare)))
    return columns


def _match_numbered(wanted: Markers, given: Markers) -> np.ndarray:
    """A running number changes when an earlier marker is left out, so the place on the map decides."""
    columns = index_of(wanted.names, given.names)
    found = columns >= 0
    same_positions = np.asarray(wanted.positions)[found] == np.asarray(given.positions)[columns[found]]
    if found.any() and same_positions.all():  # The numbers hold, and tell apart markers that share a place.
        return columns
    columns[:] = -1
    _pair(columns, _places(wanted, np.arange(len(wanted))), _places(given, np.arange(len(given))))
    return columns


def _pair(columns: np.ndarray, wanted: Keyed, given: Keyed) -> None:
    """Enter in `columns` the markers that share a key, unless that leaves a choice."""
    ours = _unique(wanted)
    theirs = _unique(given)
    pairs = {(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()}
    rows = Counter(row for row, _ in pairs)
    targets = Counter(column for _, column in pairs)
    for row, column in pairs:
        if rows[row] == 1 and targets[column] == 1:
            columns[row] = column


def _unique(keyed: Keyed) -> dict[str, int]:
    entries = set(keyed)
    counts = Counter(key for key, _ in entries)
    return {key: index for key, index in entries if counts[key] == 1}


def _left_over(columns: np.ndarray, n_given: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the wanted markers that have no match yet, and the given ones."""
    spare = np.ones(n_given, bool)
    spare[columns[columns >= 0]] = False
    return np.flatnonzero(columns < 0), np.flatnonzero(spare)


def _aliases(markers: Markers, index: np.ndarray) -> Keyed:
    """A VCF's ID is a list separated by semicolons, and PLINK copies it whole into its own files."""
    for name, k in zip(markers.names[index].tolist(), index.tolist(), strict=True):
        for alias in name.split(";"):
            if alias not in ("", "."):
                yield alias, k


def _loose_names(markers: Markers, index: np.ndarray) -> Keyed:
    """Letter case and punctuation may change on the way: R turns ARS-1 into ARS.1."""
    return ((alias.lower().translate(_DOTS), k) for alias, k in _aliases(markers, index))


def _places(markers: Markers, index: np.ndarray) -> Keyed:
    chromosomes = np.asarray(markers.chromosomes)[index].tolist()
    positions = np.asarray(markers.positions)[index].tolist()
    plain = {name: _CHROMOSOME_PREFIX.sub("", name).upper() for name in set(chromosomes)}
    for chromosome, position, k in zip(chromosomes, positions, index.tolist(), strict=True):
        if plain[chromosome] and position > 0:
            yield f"{plain[chromosome]}:{position}", k


def _nameless(markers: Markers, index: np.ndarray) -> np.ndarray:
    """Keep the markers that are named only after their place, as a VCF's with the ID "." are."""
    places = np.asarray(markers.chromosomes)[index] + ":" + np.asarray(markers.positions)[index].astype(str)
    return index[markers.names[index] == places]


def is_mapped(markers: Markers) -> bool:
    return markers.chromosomes is not None and markers.positions is not None and bool(markers.positions.any())


def _only_numbered(names: np.ndarray) -> bool:
    """Say whether the names are running numbers, as in BLUPF90's map. Filters may have left gaps."""
    if not names[0].isdecimal() or not np.strings.isdecimal(names).all():
        return False
    return bool(np.strings.str_len(names).max() <= len(str(len(names))) + 1)


def _positional_width(names: np.ndarray) -> int:
    match = re.fullmatch(r"#[0-9]+/([0-9]+)", str(names[0]))
    return int(match[1]) if match else 0
