"""The markers of several genotype sets as one list, with the alleles and the map that any of the sets gives."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters
from app.core.genotypes.marker_names import is_mapped, match_markers, named_after
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples


def joined_markers(sets: list[Genotypes], base: Markers, *, shared_only: bool) -> tuple[Markers, list[np.ndarray]]:
    """Return the markers with all that the sets tell of them, and each set's columns of them: −1 where it has none."""
    columns = [_columns(base, one.markers) for one in sets]
    kept = np.arange(len(base))
    if shared_only:
        kept = np.flatnonzero(np.all([found >= 0 for found in columns], axis=0))
    columns = [found[kept] for found in columns]
    if not all((found >= 0).any() for found in columns):
        listed = "; ".join(f"set {k} has {examples(one.markers.names)}" for k, one in enumerate(sets[:10], 1))
        raise InputError(f"The genotype sets have no marker name in common: {listed}. Use one naming of the markers.")
    markers = base.take(kept)
    others = [(one.markers, found) for one, found in zip(sets, columns, strict=True) if one.markers is not base]
    # Sets with several namings go first, since they may be the link between two others.
    for theirs, found in sorted(others, key=lambda other: -len(other[0].alleles)):
        markers = _with_alleles(markers, theirs, found)
    return _with_map(markers, others), columns


def _columns(base: Markers, given: Markers) -> np.ndarray:
    if given is base:
        return np.arange(len(base), dtype=np.int32)
    return match_markers(base, named_after(given, base, base.names)).astype(np.int32)


def _with_map(markers: Markers, others: list[tuple[Markers, np.ndarray]]) -> Markers:
    """Markers with no map borrow that of the set which places most of them."""
    lenders = [(theirs, found) for theirs, found in others if is_mapped(theirs)]
    if is_mapped(markers) or not lenders:
        return markers
    theirs, found = max(lenders, key=lambda lender: np.count_nonzero(lender[1] >= 0))
    chromosomes = np.where(found < 0, "", np.asarray(theirs.chromosomes)[found])
    positions = np.where(found < 0, 0, np.asarray(theirs.positions)[found])
    return replace(markers, chromosomes=chromosomes, positions=positions)


def _with_alleles(ours: Markers, theirs: Markers, columns: np.ndarray) -> Markers:
    """Learn from another set at the markers that it has."""
    shared = np.flatnonzero(columns >= 0)
    learnt = _learn_alleles(ours.take(shared), theirs.take(columns[shared]))
    alleles = dict(ours.alleles)
    for naming, pairs in learnt.alleles.items():
        known = ours.alleles.get(naming, np.full((len(ours), 2), ""))
        alleles[naming] = known.astype(np.result_type(known, pairs))
        alleles[naming][shared] = pairs
    return replace(ours, alleles=alleles)


def _learn_alleles(ours: Markers, theirs: Markers) -> Markers:
    """Add the alleles that only the other set showed, and the namings that only it has."""
    known = letters.namings_against(ours, theirs)
    offered = letters.namings_against(theirs, ours)
    if not known or not offered or ("numbered" in ours.alleles and len(offered) == 1):
        return ours
    options = []
    for their_naming, our_naming in letters.comparable(offered, known):
        same_strand = their_naming == our_naming and our_naming in letters.FIXED_NAMINGS
        pairs = letters.completed(known[our_naming], offered[their_naming])
        table = letters.readings(offered[their_naming], pairs, same_strand=same_strand)
        n_misfits = np.count_nonzero((table[1] & letters.FLIPPED > 0) | (table[1] & 3 == MISSING))
        options.append((n_misfits, our_naming, pairs, table))
    _, naming, pairs, table = min(options, key=lambda option: option[0])
    alleles = known | {naming: pairs}
    if len(offered) > 1:
        swapped = table[0] & 3 == 2
        unsure = table[1] & 3 == MISSING
        if (table[1] & letters.FLIPPED).any():
            unsure |= (table[0] | table[2]) & letters.DOUBTFUL > 0
        for name, other in offered.items():
            turned = np.where(swapped[:, None], other[:, ::-1], other)
            alleles.setdefault(name, np.where(unsure[:, None], "", turned))
    return replace(ours, alleles=alleles)
