"""Quality control: which animals and markers a model is trained on, and why the others are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import chdtrc

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, MIN_SHARED
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.joining import Joined

MIN_CHIP_ANIMALS = 100


class Thresholds(BaseModel):
    """Limits of quality control. Monomorphic markers and animals without a call are always left out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min_maf: float = Field(0.01, ge=0, le=0.5, description="Least minor allele frequency of a marker.")
    min_marker_call_rate: float = Field(0.9, ge=0, le=1)
    min_animal_call_rate: float = Field(0.9, ge=0, le=1)
    min_hwe_p: float | None = Field(None, ge=0, le=1, description="Least Hardy-Weinberg p-value, on autosomes.")


@dataclass(frozen=True)
class Selection:
    """Indices of what passed, and for "animals" and "markers" the `names`, `reasons` and `values` of what did not."""

    animals: np.ndarray
    markers: np.ndarray
    frequencies: np.ndarray
    excluded: dict[str, Any]


def select(joined: Joined, limits: Thresholds) -> Selection:
    """Filter animals, then markers among the animals that remain on chips with nearly all the markers.

    A marker must be called well among those animals, and on each of their chips that has it and is common enough to
    judge by. So animals on a sparse chip change nothing about the markers.
    """
    genotypes, call_rates = joined.genotypes, joined.call_rates
    coverage = joined.chip_markers.mean(axis=1)[joined.chips]
    animal_tests = {
        "samples_disagree": (call_rates, np.isin(genotypes.animals, joined.set_aside)),
        "call_rate": (call_rates, (call_rates < limits.min_animal_call_rate) | (call_rates == 0)),
        "coverage": (coverage, coverage < MIN_SHARED),
    }
    animals, animals_out = _sift(genotypes.animals, animal_tests)
    dense = animals[coverage[animals] >= FULL_COVERAGE]
    if not len(dense):
        raise InputError(
            f"No animal has a call rate of {limits.min_animal_call_rate:g} (the best is {call_rates.max():.3f}); "
            "lower qc.min_animal_call_rate."
        )
    counts, call_rate = _count_calls(joined, dense)
    n_alleles = 2 * counts.sum(axis=1).clip(1)
    counted = counts @ [0, 1, 2]
    maf = np.minimum(counted, 2 * counts.sum(axis=1) - counted) / n_alleles
    tests = {
        "call_rate": (call_rate, (call_rate < limits.min_marker_call_rate) | (call_rate == 0)),
        "monomorphic": (maf, counts.max(axis=1) == counts.sum(axis=1)),
        "maf": (maf, maf < limits.min_maf),
    }
    if limits.min_hwe_p is not None:
        expected = (n_alleles * maf * (1 - maf)).clip(1e-9)
        p_values = chdtrc(1, n_alleles / 2 * (1 - counts[:, 1] / expected) ** 2)
        tests["hardy_weinberg"] = (p_values, (p_values < limits.min_hwe_p) & marker_kinds(genotypes).autosomal)
    markers, markers_out = _sift(genotypes.markers.names, tests)
    if not len(markers):
        raise InputError(f"No marker passes quality control ({tally(markers_out)}); lower the limits in qc.")
    return Selection(animals, markers, (counted / n_alleles)[markers], {"animals": animals_out, "markers": markers_out})


def _count_calls(joined: Joined, animals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each marker's numbers of calls of 0, 1 and 2, and its lowest call rate: overall, or on a chip."""
    n_markers = len(joined.genotypes.markers)
    counts = np.zeros((n_markers, 3), np.int64)
    lowest = np.ones(n_markers)
    for chip in np.unique(joined.chips[animals]):
        rows = animals[joined.chips[animals] == chip]
        own = packed.column_counts(joined.genotypes.calls, n_markers, rows)[:, :3]
        counts += own
        if len(rows) >= MIN_CHIP_ANIMALS:
            np.minimum(lowest, own.sum(axis=1) / len(rows), out=lowest, where=joined.chip_markers[chip])
    return counts, np.minimum(lowest, counts.sum(axis=1) / len(animals))


def tally(excluded: dict[str, np.ndarray]) -> dict[str, int]:
    """Count what was left out, by reason."""
    reasons, counts = np.unique(excluded["reasons"], return_counts=True)
    return dict(zip(reasons.tolist(), counts.tolist(), strict=True))


def _sift(
    names: np.ndarray, tests: dict[str, tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Apply tests of (values, failed); the first that an item fails is its reason."""
    values, failed = (np.array(part) for part in zip(*tests.values(), strict=True))
    out = np.flatnonzero(failed.any(axis=0))
    first = failed[:, out].argmax(axis=0)
    excluded = {"names": names[out], "reasons": np.array(list(tests))[first], "values": values[first, out]}
    return np.flatnonzero(~failed.any(axis=0)), excluded
