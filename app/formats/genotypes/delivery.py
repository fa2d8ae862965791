"""Make one set of an upload's files of calls: split by chromosome, by sample, or both."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters, packed
from app.core.genotypes.marker_names import is_positional
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples, index_of
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.repeats import without_repeats

MIN_TABLE_MARKERS = 5  # A narrower table beside the calls is more likely one of yes/no records.
_APART = "Send each as a genotype set of its own; a model can be trained on several."


class _Part(NamedTuple):
    name: str
    genotypes: Genotypes


def assemble(files: list[CallFile], read: Callable[[CallFile], Genotypes]) -> tuple[Genotypes, list[str]]:
    """Read each file, and return the set without its unusable markers, and the warnings."""
    parts = _read_all(files, read)
    warnings = list(dict.fromkeys(warning for file in files for warning in file.warnings))
    warnings += _absent_files(files)
    skipped: dict[str, list[str]] = defaultdict(list)
    for file in files:
        for reason, names in file.skipped.items():
            skipped[reason] += names.tolist()
    # A marker that one file cannot use goes from all, so that they still list the same.
    parts = [_Part(name, without_repeats(_usable(name, one, skipped), name, warnings)) for name, one in parts]
    genotypes = parts[0].genotypes
    if len(parts) > 1:
        _check_codings(parts)
        panels = [_stack_animals(panel, skipped, warnings) for panel in _by_panel(parts)]
        genotypes = _usable(parts[0].name, _stack_markers(panels, warnings), skipped)
        files[0].source.limits.check_size("The upload", len(genotypes.animals), len(genotypes.markers))
    for reason, listed in skipped.items():
        distinct = list(dict.fromkeys(listed))
        warnings.append(f"Skipped {len(distinct):,} markers that {reason}: {examples(distinct)}.")
    return genotypes, warnings


def _read_all(files: list[CallFile], read: Callable[[CallFile], Genotypes]) -> list[_Part]:
    parts = []
    n_calls = 0
    for file in files:
        genotypes = read(file)
        if "" in genotypes.animals or "" in genotypes.markers.names:
            raise InputError(f"{file.source.name} has an animal or a marker whose name is only blanks. Give it a name.")
        n_calls += len(genotypes.animals) * len(genotypes.markers)
        file.source.limits.check("max_calls", n_calls, "The upload has too many calls (animals × markers)")
        parts.append(_Part(file.source.name, genotypes))
    return parts


def _absent_files(files: list[CallFile]) -> list[str]:
    n_expected = max(file.part[1] for file in files)
    absent = sorted(set(range(1, n_expected + 1)) - {file.part[0] for file in files})
    if not absent:
        return []
    listed = examples([str(number) for number in absent])
    return [f"The report was written as {n_expected} files, and the upload lacks file {listed}. Send all together."]


def _usable(name: str, genotypes: Genotypes, skipped: dict[str, list[str]]) -> Genotypes:
    if not skipped:
        return genotypes
    unusable = np.array([marker for names in skipped.values() for marker in names])
    kept = np.flatnonzero(index_of(genotypes.markers.names, unusable) < 0)
    if not len(kept):
        raise InputError(f"{name} has no usable marker: they {' or '.join(skipped)}. Send called, biallelic SNPs.")
    calls = packed.take(genotypes.calls, np.arange(len(genotypes.animals)), kept)
    return replace(genotypes, markers=genotypes.markers.take(kept), calls=calls)


def _check_codings(parts: list[_Part]) -> None:
    first = parts[0]
    for part in parts[1:]:
        if list(part.genotypes.markers.alleles) != list(first.genotypes.markers.alleles):
            raise InputError(
                f"{first.name} and {part.name} spell their calls in different ways. If they hold the same calls, send "
                f"only one. Otherwise: {_APART}"
            )


def _by_panel(parts: list[_Part]) -> list[list[_Part]]:
    """Group the files that have the same markers."""
    panels = defaultdict(list)
    for part in parts:
        panels[frozenset(part.genotypes.markers.names.tolist())].append(part)
    return list(panels.values())


def _stack_animals(parts: list[_Part], skipped: dict[str, list[str]], warnings: list[str]) -> _Part:
    """Put files of the same markers one under another. Each may have shown or counted other alleles."""
    if len(parts) == 1:
        return parts[0]
    name = f"The upload ({examples([part.name for part in parts])})"
    markers = parts[0].genotypes.markers
    if "numbered" in markers.alleles:
        raise InputError(f"{name} has alleles 1 and 2, which may differ from file to file. {_APART}")
    blocks = []
    for _, one in parts:
        columns = index_of(markers.names, one.markers.names)
        calls = packed.take(one.calls, np.arange(len(one.animals)), columns)
        if markers.alleles:
            markers, swapped, clashing = _merge_alleles(markers, one.markers.take(columns))
            letters.reverse(calls, swapped)
            if clashing.sum() > max(10, len(markers) / 10):
                raise InputError(f"{name} has other alleles in each file, as two strands do. {_APART}")
            if clashing.any():
                skipped["are multi-allelic"] += markers.names[clashing].tolist()
        blocks.append(calls)
    animals = np.concatenate([one.animals for _, one in parts])
    calls = np.concatenate(blocks, out=packed.empty(len(animals), len(markers)))
    parents = np.concatenate([one.parents_or_blanks() for _, one in parts])
    stacked = Genotypes(animals, markers, calls, parents if (parents != "").any() else None)
    return _Part(parts[0].name, without_repeats(_usable(name, stacked, skipped), name, warnings))


def _merge_alleles(ours: Markers, theirs: Markers) -> tuple[Markers, np.ndarray, np.ndarray]:
    """Return our markers with blanks filled from theirs, where they count the other allele, and where neither fits."""
    naming = next(iter(ours.alleles))
    straight = _compatible(ours.alleles[naming], theirs.alleles[naming])
    swapped = ~straight & _compatible(ours.alleles[naming], theirs.alleles[naming][:, ::-1])
    alleles = {}
    for naming, pairs in ours.alleles.items():
        offered = theirs.alleles[naming]
        offered = np.where(swapped[:, None], offered[:, ::-1], offered)
        alleles[naming] = np.where(pairs == "", offered, pairs)
    return replace(ours, alleles=alleles), swapped, ~straight & ~swapped


def _compatible(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    merged = np.where(ours == "", theirs, ours)
    agree = ((theirs == "") | (theirs == merged)).all(axis=1)
    return agree & ((merged[:, 0] != merged[:, 1]) | (merged[:, 0] == ""))


def _stack_markers(parts: list[_Part], warnings: list[str]) -> Genotypes:
    """Put files of the same animals side by side."""
    first = parts[0].genotypes
    if len(parts) == 1:
        return first
    listed = examples([part.name for part in parts])
    for name, one in parts[1:]:
        if set(one.animals.tolist()) != set(first.animals.tolist()):
            odd = np.setxor1d(one.animals, first.animals)
            raise InputError(
                f"{parts[0].name} and {name} have neither the same markers nor the same animals (only one has "
                f"{examples(odd)}), so they are not parts of one delivery. {_APART}"
            )
    narrowest = min(parts, key=lambda part: len(part.genotypes.markers))
    if not first.markers.alleles and len(narrowest.genotypes.markers) < MIN_TABLE_MARKERS:
        raise InputError(f"{narrowest.name} has so few columns that it may hold records. Send the calls without it.")
    if any(is_positional(one.markers.names) for _, one in parts):
        raise InputError(f"The files ({listed}) name no markers, so their order is unknown. Send a map with each.")
    markers = _concatenated([one.markers for _, one in parts])
    by_marker = []
    for _, one in parts:
        calls = packed.take_rows(one.calls, index_of(first.animals, one.animals))
        by_marker.append(packed.transpose(calls, len(one.markers)))
    calls = packed.transpose(np.concatenate(by_marker), len(first.animals))
    return without_repeats(replace(first, markers=markers, calls=calls), f"The upload ({listed})", warnings)


def _concatenated(lists: list[Markers]) -> Markers:
    names = np.concatenate([one.names for one in lists])
    alleles = {naming: np.concatenate([one.alleles[naming] for one in lists]) for naming in lists[0].alleles}
    chromosomes = [one.chromosomes for one in lists if one.chromosomes is not None]
    positions = [one.positions for one in lists if one.positions is not None]
    if len(chromosomes) < len(lists):
        return Markers(names, alleles)
    return Markers(names, alleles, np.concatenate(chromosomes), np.concatenate(positions))
