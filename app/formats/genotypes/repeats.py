"""Merge the animals and the markers that a file has twice."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters, packed
from app.core.genotypes.merging import merge_animals, merge_rows
from app.core.genotypes.sets import Genotypes
from app.core.names import examples, first_occurrences, has_repeats
from app.formats.tables import doubts


def without_repeats(genotypes: Genotypes, file: str, warnings: list[str]) -> Genotypes:
    """Repeats are merged where their calls agree, and refused where they do not."""
    animals = genotypes.animals
    names = genotypes.markers.names
    if has_repeats(names):
        genotypes = _merge_markers(genotypes, file, _first(names, "markers", warnings))
    if has_repeats(animals):
        first = _first(animals, "animals", warnings)
        rounded = doubts.about_ids(animals[first != np.arange(len(first))])
        if rounded:
            raise InputError(f"{file} has several animals with one ID. {rounded[0]}")
        genotypes = merge_animals(genotypes, first, lambda row: f"{file} has animal {animals[row]} twice")
    return genotypes


def _first(names: np.ndarray, kind: str, warnings: list[str]) -> np.ndarray:
    first = first_occurrences(names)
    repeated = np.unique(names[first != np.arange(len(names))])
    warnings.append(f"Repeated {kind} whose calls agree were merged ({len(repeated):,}): {examples(repeated)}.")
    return first


def _merge_markers(genotypes: Genotypes, file: str, first: np.ndarray) -> Genotypes:
    markers = genotypes.markers
    n_markers = len(markers)
    alleles = {naming: pairs.copy() for naming, pairs in markers.alleles.items()}
    if alleles:  # The two entries may count different alleles, or each show only one.
        pairs = next(iter(alleles.values()))
        repeats = np.flatnonzero(first != np.arange(n_markers))
        for j in repeats:
            pairs[first[j]] = letters.completed(pairs[[first[j]]], pairs[[j]])[0]
        table = np.tile(np.arange(3, dtype=np.uint8)[:, None], n_markers)
        table[:, repeats] = letters.readings(pairs[repeats], pairs[first[repeats]], same_strand=True)
        foreign = (table[1] & 3 == packed.MISSING) & (pairs != "").any(axis=1)
        if foreign.any():
            name = markers.names[foreign.argmax()]
            raise InputError(f"{file} has marker {name} twice, with different alleles. Keep one, or correct the name.")
        letters.recode(genotypes.calls, table)
    rows = packed.transpose(genotypes.calls, n_markers)
    rows = merge_rows(rows, first, lambda j: f"{file} has marker {markers.names[j]} twice")
    kept = replace(markers, alleles=alleles).take(np.unique(first))
    return replace(genotypes, markers=kept, calls=packed.transpose(rows, len(genotypes.animals)))
