"""Join genotype sets: on the markers of one of them, or on those that all have."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, recode
from app.core.genotypes.centred import Centred
from app.core.genotypes.chips import chip_numbers
from app.core.genotypes.coding import Coding, Verdicts
from app.core.genotypes.fit import FitCheck
from app.core.genotypes.joined_markers import joined_markers
from app.core.genotypes.marker_names import named_after
from app.core.genotypes.merging import merge_animals
from app.core.genotypes.packed import MISSING
from app.core.genotypes.regenotyped import believed, erase_disputed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples, first_occurrences, grouped

MIN_POOL = 30  # Fewer animals give frequencies too rough for a last word on another set.
MAX_POOL = 2000


@dataclass(frozen=True, eq=False)
class Joined:
    """`call_rates` are counted on each animal's own chip, which `chips` numbers: one list of markers is one chip."""

    genotypes: Genotypes
    call_rates: np.ndarray
    chips: np.ndarray
    chip_markers: np.ndarray  # (n_chips, n_markers): which of the joined markers each chip has.
    warnings: list[str]
    set_aside: tuple[str, ...] = ()  # Animals whose samples disagree.


@dataclass(frozen=True, eq=False)
class _Part:
    """One set on the joined markers. Its `number` counts from 1, and it is `sparse` if it lacks many of them."""

    number: int
    sparse: bool
    animals: np.ndarray
    calls: np.ndarray
    call_rates: np.ndarray
    coding: Coding
    verdicts: Verdicts


def join(sets: list[Genotypes], *, target: int | None = None, numbers: list[int] | None = None) -> Joined:
    """Put the sets' animals together on the markers of `sets[target]`, or without one on those that all have.

    That set's alleles are counted, or else the first set's. Messages name the sets by `numbers`, by default from 1.
    """
    if len(sets) == 1:
        everything = np.ones((1, len(sets[0].markers)), bool)
        return Joined(sets[0], _call_rates(sets[0]), np.zeros(len(sets[0].animals), np.int64), everything, [])
    base = sets[target or 0]
    numbers = numbers or list(range(1, len(sets) + 1))
    markers, columns = joined_markers(sets, base.markers, shared_only=target is None)
    parts = [_recoded(*given, markers, base) for given in zip(numbers, sets, columns, strict=True)]
    warnings = _check_parts(parts, markers)

    n_animals = [len(one.animals) for one in sets]
    animals = np.concatenate([one.animals for one in sets])
    calls = np.concatenate([part.calls for part in parts], out=packed.empty(len(animals), len(markers)))
    parents = np.concatenate([one.parents_or_blanks() for one in sets])
    genotypes = Genotypes(animals, markers, calls, parents)
    call_rates = np.concatenate([part.call_rates for part in parts])
    set_chips = chip_numbers(sets)
    chips = np.repeat(set_chips, n_animals)
    chip_markers = np.array([columns[set_chips.index(chip)] >= 0 for chip in range(max(set_chips) + 1)])
    return _one_row_each(Joined(genotypes, call_rates, chips, chip_markers, warnings))


def _one_row_each(joined: Joined) -> Joined:
    """Merge each regenotyped animal's samples, in place. It counts as on the chip of the one with most calls."""
    animals, calls = joined.genotypes.animals, joined.genotypes.calls
    n_markers = len(joined.genotypes.markers)
    first = first_occurrences(animals)
    repeated = np.flatnonzero(np.bincount(first)[first] > 1)
    if not len(repeated):
        return joined
    call_rates, chips = joined.call_rates.copy(), joined.chips.copy()
    widths = joined.chip_markers.sum(axis=1)[chips]
    no_calls = packed.pack(np.full((1, n_markers), MISSING))
    merged: list[str] = []
    disputed: list[str] = []
    set_aside: list[str] = []
    for rows in grouped(repeated, first[repeated]):
        used = believed(calls[rows], n_markers, call_rates[rows])
        calls[rows[~used]] = no_calls
        call_rates[rows[~used]] = 0
        calls[rows[used]] = erase_disputed(calls[rows[used]], n_markers, widths[rows[used]])
        chips[rows[0]] = chips[rows[np.argmax(call_rates[rows] * widths[rows])]]
        call_rates[rows[0]] = call_rates[rows].max()
        outcome = merged if used.all() else disputed if used.any() else set_aside
        outcome.append(str(animals[rows[0]]))
    outcomes = {
        "in more than one set were merged": merged,
        "in more than one set have a poor or outvoted sample, which was set aside": disputed,
        "were set aside, since their samples in different sets disagree": set_aside,
    }
    warnings = [f"{len(ids):,} animals {outcome}: {examples(ids)}." for outcome, ids in outcomes.items() if ids]
    genotypes = merge_animals(joined.genotypes, first, lambda row: f"Animal {animals[row]} is in two genotype sets")
    kept = np.unique(first)
    return Joined(
        genotypes, call_rates[kept], chips[kept], joined.chip_markers, joined.warnings + warnings, tuple(set_aside)
    )


def _call_rates(genotypes: Genotypes) -> np.ndarray:
    n_markers = len(genotypes.markers)
    return 1 - packed.row_counts(genotypes.calls, n_markers)[:, MISSING] / n_markers


def _recoded(number: int, one: Genotypes, columns: np.ndarray, markers: Markers, base: Genotypes) -> _Part:
    coding = Coding.between(one.markers, markers)
    sparse = bool(np.mean(columns >= 0) < FULL_COVERAGE)
    if one is base:
        calls = packed.take(one.calls, np.arange(len(one.animals)), columns)
        return _Part(number, sparse, one.animals, calls, _call_rates(one), coding, Verdicts())
    with _blaming(number):
        calls, verdicts = recode(one.calls, columns, coding)
    by_position = named_after(one.markers, base.markers, base.markers.names) is not one.markers
    verdicts.flags["matched_by_position"] = np.full(len(calls), by_position)
    return _Part(number, sparse, one.animals, calls, _call_rates(one), coding, verdicts)


def _check_parts(parts: list[_Part], markers: Markers) -> list[str]:
    """Judge each set against the larger ones together, which must not hold it: it would pass for a breed of its own.

    Sparse sets come last, and are never pooled. The pool is drawn anew only when it has doubled, so the work
    grows in proportion to the sets.
    """
    largest, *others = sorted(parts, key=lambda part: (part.sparse, -len(part.animals)))
    warnings = _enforce(largest, largest.verdicts, len(markers))
    pooled = [largest]
    n_pooled = len(largest.animals)
    fit = _fit_check(pooled, markers)
    judged_early = []
    for part in others:
        if not largest.coding.named:
            part = replace(part, coding=replace(part.coding, named=False))
        if fit.n_animals >= MIN_POOL:
            warnings += _judge(part, fit)
        else:
            judged_early.append(part)
            if not _seems_to_fit(part, fit):
                continue
        if part.sparse:
            continue
        pooled.append(part)
        n_pooled += len(part.animals)
        if fit.n_animals < MAX_POOL / 2 and n_pooled >= 2 * fit.n_animals:
            fit = _fit_check(pooled, markers)
    for part in judged_early:
        warnings += _judge(part, fit)
    return warnings


def _fit_check(parts: list[_Part], markers: Markers) -> FitCheck:
    calls = np.concatenate([part.calls[:: len(part.calls) // MAX_POOL + 1] for part in parts])
    frequencies, _ = frequencies_of(calls, len(markers))
    return FitCheck(markers, Centred(packed.take_rows(calls, np.arange(len(calls))), frequencies))


def _seems_to_fit(part: _Part, fit: FitCheck) -> bool:
    with suppress(InputError):
        return not fit.check(part.calls, part.coding, part.verdicts).rejections
    return False


def _judge(part: _Part, fit: FitCheck) -> list[str]:
    with _blaming(part.number):
        verdicts = fit.check(part.calls, part.coding, part.verdicts)
    warnings = _enforce(part, verdicts, len(fit.markers))
    own, n_calls = frequencies_of(part.calls, len(fit.markers))
    mirrored = (n_calls >= 20) & (abs(own - fit.frequencies) > 0.5) & (abs(own + fit.frequencies - 1) < 0.1)
    if mirrored.any():
        warnings.append(
            f"At {mirrored.sum():,} markers, genotype set {part.number} has the mirror image of the other sets' allele "
            f"frequency: {examples(fit.markers.names[mirrored])}. Unless the breeds differ, check that all count one "
            "allele."
        )
    return warnings


def _enforce(part: _Part, verdicts: Verdicts, n_markers: int) -> list[str]:
    """Refuse a set that mostly does not fit. Otherwise a rejected animal loses its calls and its call rate."""
    warnings = []
    rows = np.array(sorted(verdicts.rejections), np.int64)
    if len(rows):
        found = f"{len(rows):,} of the {len(part.animals):,} animals of genotype set {part.number} do not fit the rest"
        example = f"{examples(part.animals[rows])}. For {part.animals[rows[0]]}: {verdicts.rejections[rows[0]]}"
        if 2 * len(rows) > len(part.animals):
            raise InputError(f"{found}: {example}")
        warnings.append(f"{found} and were left out: {example}")
        part.calls[rows] = packed.pack(np.full((1, n_markers), MISSING))
        part.call_rates[rows] = 0
    for flag, marked in verdicts.flags.items():
        if marked.any():
            warnings.append(
                f"Against the other sets, {marked.sum():,} animals of genotype set {part.number} are flagged {flag}."
            )
    return warnings


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Genotype set {number} cannot be joined to the others, its reference. {error}") from None


def frequencies_of(calls: np.ndarray, n_markers: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each marker's allele frequency, and its number of calls."""
    counts = packed.column_counts(calls, n_markers, np.arange(len(calls)))
    n_calls = counts[:, :MISSING].sum(axis=1)
    return (counts[:, 1] + 2 * counts[:, 2] + 0.5) / (2 * n_calls + 1), n_calls
