"""Join genotype sets, and merge animals or markers that occur twice."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters, packed
from app.core.genotypes.alleles import Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.marker_names import match_markers, named_after
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples, first_occurrences, index_of


@dataclass(frozen=True, eq=False)
class Joined:
    """`call_rates` are counted on each animal's own chip, and `chips` is the index of the set that it came from."""

    genotypes: Genotypes
    call_rates: np.ndarray
    chips: np.ndarray
    warnings: list[str]


def join(sets: list[Genotypes]) -> Joined:
    """Put the sets' animals together on the markers that all of them have, counting the first set's alleles."""
    rates = [1 - packed.row_counts(one.calls, len(one.markers))[:, MISSING] / len(one.markers) for one in sets]
    if len(sets) == 1:
        return Joined(sets[0], rates[0], np.zeros(len(rates[0]), np.int64), [])
    markers, frequencies, warnings = _shared_markers(sets)
    chip = sets[0].markers.names
    blocks = [packed.take(sets[0].calls, np.arange(len(sets[0].animals)), index_of(markers.names, chip))]
    aligner = Aligner(markers, Centred(blocks[0], frequencies), chip=chip)
    for k in range(1, len(sets)):
        blocks.append(_aligned(sets[k], k + 1, aligner, rates[k], warnings))
    animals = np.concatenate([one.animals for one in sets])
    chips = np.repeat(np.arange(len(sets)), [len(one.animals) for one in sets])
    parents = np.concatenate([np.full((len(o.animals), 2), "") if o.parents is None else o.parents for o in sets])
    calls, call_rates = packed.empty(len(animals), len(markers)), np.concatenate(rates)
    np.concatenate(blocks, out=calls)
    first = first_occurrences(animals)
    repeats = np.flatnonzero(first != np.arange(len(first)))
    if len(repeats):
        calls = merge_rows(
            calls,
            first,
            lambda row: f"Animal {animals[row]} is in genotype sets {chips[first[row]] + 1} and {chips[row] + 1}",
        )
        np.maximum.at(call_rates, first, call_rates.copy())
        for row in repeats:
            parents[first[row]] = np.where(parents[first[row]] == "", parents[row], parents[first[row]])
        warnings.append(f"{len(repeats):,} animals in more than one set were merged: {examples(animals[repeats])}.")
    kept = np.unique(first)
    return Joined(Genotypes(animals[kept], markers, calls, parents[kept]), call_rates[kept], chips[kept], warnings)


def merge_rows(calls: np.ndarray, first: np.ndarray, describe: Callable[[int], str]) -> np.ndarray:
    """Fold each packed row into the row `first[row]`, one's calls filling the other's gaps, and drop it."""
    for row in np.flatnonzero(first != np.arange(len(first))).tolist():
        kept, extra = calls[first[row]], calls[row]
        gaps = kept[1] & ~kept[0]
        differ = np.bitwise_count(((kept[0] ^ extra[0]) | (kept[1] ^ extra[1])) & ~gaps & (extra[0] | ~extra[1])).sum()
        if differ:
            raise InputError(f"{describe(row)}, and {differ:,} of its calls differ. Keep one, or correct the name.")
        kept[:] = kept & ~gaps | extra & gaps
    rows = np.unique(first)
    return np.take(calls, rows, axis=0, out=packed.empty(len(rows), 64 * calls.shape[2]), mode="clip")


def _shared_markers(sets: list[Genotypes]) -> tuple[Markers, np.ndarray, list[str]]:
    """Return the shared markers with all that the sets tell of their alleles, and the first set's frequencies."""
    base = sets[0]
    names = base.markers.names
    columns = np.array([match_markers(base.markers, named_after(one.markers, base.markers, names)) for one in sets])
    shared = np.flatnonzero((columns >= 0).all(axis=0))
    if not len(shared):
        listed = "; ".join(f"set {k} has {examples(one.markers.names)}" for k, one in enumerate(sets, 1))
        raise InputError(f"The genotype sets have no marker name in common: {listed}. Use one naming of the markers.")
    markers = base.markers.take(shared)
    # Sets with several namings go first, since they may be the link between two others.
    for k in sorted(range(1, len(sets)), key=lambda k: -len(sets[k].markers.alleles)):
        markers = _learn_alleles(markers, sets[k].markers.take(columns[k, shared]))
    frequencies = _frequencies(base.calls, len(names))[0][shared]
    widths = [len(one.markers) for one in sets]
    warnings = []
    if len(shared) < max(widths):
        sizes = ", ".join(f"{width:,}" for width in widths)
        warnings.append(
            f"The genotype sets have {sizes} markers, and were joined on the {len(shared):,} shared markers."
        )
    return markers, frequencies, warnings


def _frequencies(calls: np.ndarray, n_markers: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each marker's allele frequency, and its number of calls."""
    counts = packed.column_counts(calls, n_markers, np.arange(len(calls)))
    n_calls = counts[:, :MISSING].sum(axis=1)
    return (counts[:, 1] + 2 * counts[:, 2] + 0.5) / (2 * n_calls + 1), n_calls


def _learn_alleles(ours: Markers, theirs: Markers) -> Markers:
    """Add the alleles that only the other set showed, and the namings that only it has."""
    known, offered = letters.namings_against(ours, theirs), letters.namings_against(theirs, ours)
    if not known or not offered or ("numbered" in ours.alleles and len(offered) == 1):
        return ours
    ours, theirs = replace(ours, alleles=known), replace(theirs, alleles=offered)
    options = []
    for a, b in letters.comparable(offered, known):
        same_strand = a == b and a in letters.FIXED_NAMINGS
        pairs = letters.completed(ours.alleles[b], theirs.alleles[a])
        table = letters.readings(theirs.alleles[a], pairs, same_strand=same_strand)
        options.append(((table[1] & letters.FLIPPED > 0).mean(), b, pairs, table))
    flipped, naming, pairs, table = min(options, key=lambda option: option[0])
    swapped = (table[0] & 3 == 2)[:, None]
    unsure = ((table[1] & 3 == MISSING) | ((table[0] | table[2]) & letters.DOUBTFUL > 0) & (flipped > 0))[:, None]
    learnt = {
        name: np.where(unsure, "", np.where(swapped, other[:, ::-1], other))
        for name, other in theirs.alleles.items()
        if len(theirs.alleles) > 1
    }
    return replace(
        ours, alleles=ours.alleles | {naming: pairs} | {k: learnt[k] for k in learnt if k not in ours.alleles}
    )


def _aligned(one: Genotypes, number: int, aligner: Aligner, rates: np.ndarray, warnings: list[str]) -> np.ndarray:
    """Return a set's calls on the shared markers. An animal that does not fit loses its calls and its call rate."""
    markers, frequencies = aligner.markers, aligner.frequencies
    try:
        aligned = aligner.align(one)
    except InputError as error:
        raise InputError(f"Genotype set {number} cannot be joined to set 1, its reference. {error}") from None
    rows = np.array(list(aligned.rejections), np.int64)
    if len(rows):
        found = f"{len(rows):,} of the {len(one.animals):,} animals of genotype set {number} do not fit set 1"
        example = f"{examples(one.animals[rows])}. For {one.animals[rows[0]]}: {aligned.rejections[rows[0]]}"
        if 2 * len(rows) > len(one.animals):
            raise InputError(f"{found}: {example}")
        warnings.append(f"{found} and were left out: {example}")
        aligned.calls[rows], rates[rows] = packed.pack(np.full((1, len(markers)), MISSING)), 0
    for flag, n_animals in Counter(flag for flags in aligned.flags for flag in flags).items():
        warnings.append(f"Against set 1, {n_animals:,} animals of genotype set {number} are flagged {flag}.")
    own, n_calls = _frequencies(aligned.calls, len(markers))
    mirrored = (n_calls >= 20) & (abs(own - frequencies) > 0.5) & (abs(own + frequencies - 1) < 0.1)
    if mirrored.any():
        warnings.append(
            f"At {mirrored.sum():,} markers, genotype set {number} has the mirror image of set 1's allele frequency: "
            f"{examples(markers.names[mirrored])}. Unless the breeds differ, check that both count one allele."
        )
    return aligned.calls
